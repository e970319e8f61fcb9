//! What each action does to a message.
//!
//! ```text
//!            delay ends                consume, acknowledge
//!  Waiting ─────────────► Ready ─────► Leased ─────► Processed (if retained), then gone
//!     ▲                   │ ▲ │          │
//!     └── fail, with a ───┘ │ │          └── fail or time out: Ready or Waiting again
//!         retry delay       │ └── too many attempts, or expired ──► an exception queue
//!                           └────────────────── redrive ◄───────────────┘
//! ```

use std::sync::Arc;
use std::time::Duration;

use super::Applier;
use crate::format::entry::{Death, Entry, Origin, Phase, PlaceState};
use crate::format::ids::{Address, Position};
use crate::format::places::Places;
use crate::format::record::{Action, Change};
use crate::{Error, Queue, Result};

enum Fate {
    Unchanged,
    Becomes(PlaceState),
    Gone,
    Dies(PlaceState, Death),
    Returns,
}

impl Applier<'_> {
    /// Returns how many messages changed.
    pub(super) fn change(&mut self, Change { address, places, action }: Change) -> Result<u64> {
        let Some(consumer) = self.machine.consumers.get(&address.consumer) else { return Ok(0) };
        let queue = self.machine.queues[&consumer.queue].clone();
        let Some(old) = self.entry(address)? else { return Ok(0) };
        let mut new = Entry::clone(&old);
        let mut changed = 0;
        let mut ready_sequence = None;
        for group in old.groups.iter().filter(|group| group.places.meets(places)) {
            let places = group.places & places;
            let fate = self.fate(&queue, address, group.state, action, &mut ready_sequence);
            if !matches!(fate, Fate::Unchanged) {
                new.remove(places);
                changed += places.len() as u64;
            }
            // A move claims the run anew before the old entry lets go of it.
            match fate {
                Fate::Unchanged | Fate::Gone => {}
                Fate::Becomes(state) => new.insert(places, state),
                Fate::Dies(state, death) => self.bury(&queue, address, &old, places, state, death)?,
                Fate::Returns => self.revive(address, &old, places)?,
            }
        }
        if changed > 0 {
            self.replace_entry(address, Some(&old), new)?;
            if matches!(action, Action::Consume | Action::Acknowledge)
                && let Some(counts) = self.counts(address.consumer)
            {
                counts.dequeued += changed;
            }
        }
        Ok(changed)
    }

    /// `sequence` is shared by all that become ready in one change, so that they can share a group.
    fn fate(
        &mut self,
        queue: &Queue,
        address: Address,
        state: PlaceState,
        action: Action,
        sequence: &mut Option<u64>,
    ) -> Fate {
        let now = self.now;
        let enter = |phase| Fate::Becomes(PlaceState { phase, since: now, ..state });
        match (action, state.phase) {
            (Action::Lock, _) => Fate::Unchanged,
            (Action::Purge, _) => Fate::Gone,
            (Action::Advance, _) if state.deadline() > now => Fate::Unchanged,
            (Action::Advance, Phase::Processed { .. }) => Fate::Gone,
            (_, Phase::Processed { .. }) => Fate::Unchanged,
            (Action::Advance, Phase::Leased { .. }) => self.fail(queue, state, None, sequence),
            (Action::Advance, _) => self.make_ready(state, sequence),
            (Action::Consume | Action::Acknowledge, _) if queue.settings.retention.is_zero() => Fate::Gone,
            (Action::Consume | Action::Acknowledge, _) => {
                enter(Phase::Processed { until: now.after(queue.settings.retention) })
            }
            (Action::Fail { delay }, _) => self.fail(queue, state, delay, sequence),
            (Action::Lease { duration, token }, _) => enter(Phase::Leased { until: now.after(duration), token }),
            (Action::Extend { duration, token }, _) if state.is_leased_with(token, now) => {
                Fate::Becomes(PlaceState { phase: Phase::Leased { until: now.after(duration), token }, ..state })
            }
            (Action::Redrive, _) if self.machine.consumers.contains_key(&address.position.origin) => Fate::Returns,
            (Action::Extend { .. } | Action::Redrive, _) => Fate::Unchanged,
        }
    }

    fn fail(&mut self, queue: &Queue, state: PlaceState, delay: Option<Duration>, sequence: &mut Option<u64>) -> Fate {
        // With no limit on retries, a client can fail one message for ever.
        let state = PlaceState { attempts: state.attempts.saturating_add(1), ..state };
        if !queue.exception && queue.settings.max_retries.is_some_and(|limit| state.attempts > limit) {
            return Fate::Dies(state, Death::MaxRetryExceeded);
        }
        let mut until = self.now.after(delay.unwrap_or(queue.settings.retry_delay));
        if let Phase::Waiting { until: delayed } = state.phase {
            until = until.max(delayed);
        }
        if until > self.now && !state.has_expired(self.now) {
            Fate::Becomes(PlaceState { phase: Phase::Waiting { until }, since: self.now, ..state })
        } else {
            self.make_ready(state, sequence)
        }
    }

    /// A message that was only held stays in the navigation snapshots that had it.
    fn make_ready(&mut self, state: PlaceState, sequence: &mut Option<u64>) -> Fate {
        if state.has_expired(self.now) {
            Fate::Dies(state, Death::TimeExpiration)
        } else if state.is_ready() {
            Fate::Becomes(state)
        } else {
            let sequence = *sequence.get_or_insert_with(|| self.next_sequence());
            Fate::Becomes(PlaceState { phase: Phase::Ready { sequence }, since: self.now, ..state })
        }
    }

    /// Moves places to the exception queue that each names, or else to the table's own.
    fn bury(
        &mut self,
        queue: &Queue,
        from: Address,
        entry: &Entry,
        places: Places,
        state: PlaceState,
        death: Death,
    ) -> Result<()> {
        let body = self.body(entry.run)?;
        let default = self.machine.queue_named(&queue.table.name.default_exception_queue()).map(|queue| queue.id);
        let default = default.ok_or_else(|| Error::Damaged(format!("\"{}\" has no exception queue", queue.name)))?;
        let target = |place| {
            let named = self.machine.queue_named(body.rare(place)?.exception_queue.as_ref()?)?;
            (named.exception && named.table.id == queue.table.id).then_some(named.id)
        };
        let targets = group_places(places, |place| target(place).unwrap_or(default));

        let consumer = self.machine.consumers[&from.consumer].stored.name.clone();
        let origin = Arc::new(Origin { queue_id: queue.id, queue: queue.name.clone(), consumer });
        let phase = Phase::Ready { sequence: self.next_sequence() };
        let state = PlaceState { phase, since: self.now, expires_at: None, death: Some(death), ..state };
        for (consumer, places) in targets {
            let address = Address { consumer, position: Position { origin: from.consumer, ..from.position } };
            self.add_places(address, entry.emptied(Some(origin.clone())), places, state)?;
            if let Some(counts) = self.counts(consumer) {
                counts.enqueued += places.len() as u64;
            }
        }
        Ok(())
    }

    /// Gives dead places back to the consumer that failed them, with attempts and expiration restarted.
    fn revive(&mut self, from: Address, entry: &Entry, places: Places) -> Result<()> {
        let body = self.body(entry.run)?;
        let address = Address { consumer: from.position.origin, position: Position { origin: 0, ..from.position } };
        let phase = Phase::Ready { sequence: self.next_sequence() };
        for (expiration, places) in group_places(places, |place| body.rare(place).and_then(|rare| rare.expiration)) {
            let expires_at = expiration.map(|expiration| self.now.after(expiration));
            let state = PlaceState { phase, since: self.now, attempts: 0, expires_at, death: None };
            self.add_places(address, entry.emptied(None), places, state)?;
        }
        Ok(())
    }

    fn add_places(&mut self, address: Address, empty: Entry, places: Places, state: PlaceState) -> Result<()> {
        let old = self.entry(address)?;
        let mut new = old.as_deref().cloned().unwrap_or(empty);
        new.insert(places, state);
        self.replace_entry(address, old.as_deref(), new)
    }
}

fn group_places<K: PartialEq>(places: Places, key: impl Fn(u8) -> K) -> Vec<(K, Places)> {
    let mut groups: Vec<(K, Places)> = Vec::new();
    for place in places.iter() {
        let key = key(place);
        match groups.iter_mut().find(|(other, _)| *other == key) {
            Some((_, places)) => *places |= Places::one(place),
            None => groups.push((key, Places::one(place))),
        }
    }
    groups
}
