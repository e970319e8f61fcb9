//! Writing an entry together with all that follows from it: its key, timers, correlation keys, counters and claims.

use std::sync::Arc;

use super::{Applier, LaneChange, LaneEffect};
use crate::cache::Batch;
use crate::format::body::Body;
use crate::format::entry::{Entry, Phase, Readiness};
use crate::format::ids::{Address, Id};
use crate::format::keys::Key;
use crate::format::places::Places;
use crate::{Error, Result};

impl Applier<'_> {
    pub(super) fn entry(&self, address: Address) -> Result<Option<Arc<Entry>>> {
        match self.machine.recent_entries.get(&address) {
            Some(entry) => Ok(Some(entry.clone())),
            None if self.deleted_entries.contains(&address) => Ok(None),
            None => Ok(self.store.reader().entry(address)?),
        }
    }

    /// Replaces `old` with `new`, which is deleted if it has no places, and adjusts the run's claims to match.
    pub(super) fn replace_entry(&mut self, address: Address, old: Option<&Entry>, new: Entry) -> Result<()> {
        let run = new.run;
        let body = new.correlated.then(|| self.body(run)).transpose()?;
        let (existed, remains) = (old.is_some(), !new.groups.is_empty());
        let thinned = old.is_none_or(|old| old.places() != new.places());
        self.write_entry(address, old, new, body.as_deref())?;
        let lives = match (existed, remains) {
            (false, true) => self.add_claim(run).map(|()| true)?,
            (true, false) => self.release_claim(run)?,
            _ => true,
        };
        if lives && thinned {
            self.effects.thinned.push((run, address.consumer, address.position.origin));
        }
        Ok(())
    }

    /// `body` is needed if the run has correlations.
    pub(super) fn write_entry(
        &mut self,
        address: Address,
        old: Option<&Entry>,
        new: Entry,
        body: Option<&Body>,
    ) -> Result<()> {
        let new = (!new.groups.is_empty()).then(|| Arc::new(new));
        let queue = self.machine.consumers.get(&address.consumer).map(|consumer| consumer.queue);

        self.ledger.note_entry(old.is_some(), new.is_some());
        let stays = old.map(Entry::readiness) == new.as_deref().map(Entry::readiness);
        if let Some(readiness) = old.map(Entry::readiness).filter(|_| !stays) {
            self.batch.delete(Key::Entry(readiness, address));
        }
        if let Some(new) = &new {
            let write = if stays { Batch::put } else { Batch::insert };
            write(&mut self.batch, Key::Entry(new.readiness(), address), new);
            self.machine.recent_entries.insert(address, new.clone());
        } else {
            self.machine.recent_entries.remove(&address);
            self.deleted_entries.insert(address);
        }
        self.move_timers(address, queue, old, new.as_deref());
        if let Some(body) = body {
            self.index_correlations(address, body, old, new.as_deref());
        }
        self.count(address, new.as_deref(), u64::checked_add)?;
        self.count(address, old, u64::checked_sub)?;

        if let Some(queue) = queue {
            let arrived = new.as_deref().map_or_default(Entry::ready) - old.map_or_default(Entry::ready);
            self.effects.lanes.push(LaneEffect { queue, change: LaneChange::Entry { address, entry: new, arrived } });
        }
        Ok(())
    }

    fn move_timers(&mut self, address: Address, queue: Option<Id>, old: Option<&Entry>, new: Option<&Entry>) {
        let [old, new] = [old, new].map(|entry| entry.map(|entry| entry.deadlines(Places::ALL)).unwrap_or_default());
        for &moment in old.iter().filter(|moment| new.binary_search(moment).is_err()) {
            self.batch.delete(Key::Timer(moment, address));
        }
        for &moment in new.iter().filter(|moment| old.binary_search(moment).is_err()) {
            self.batch.insert(Key::Timer(moment, address), &queue.unwrap_or_default());
            self.note_timer(moment);
        }
    }

    fn index_correlations(&mut self, address: Address, body: &Body, old: Option<&Entry>, new: Option<&Entry>) {
        for readiness in Readiness::BOTH {
            let [old, new] = [old, new].map(|entry| entry.map_or_default(|entry| entry.places_with(readiness)));
            for (correlation, places) in body.correlations((old - new) | (new - old)) {
                let key = Key::Correlation { readiness, correlation, address };
                match (places.meets(old), places.meets(new)) {
                    (false, true) => self.batch.insert(key, &()),
                    (true, false) => self.batch.delete(key),
                    _ => {}
                }
            }
        }
    }

    /// Adds the entry's messages to the counts that they belong in, or takes them away, as `adjust` does.
    fn count(
        &mut self,
        address: Address,
        entry: Option<&Entry>,
        adjust: impl Fn(u64, u64) -> Option<u64>,
    ) -> Result<()> {
        let Some(entry) = entry else { return Ok(()) };
        let update = |consumer: Id, count: &mut u64, places: Places| {
            let wrong = || Error::Damaged(format!("the counters of consumer {consumer} disagree with its entries"));
            adjust(*count, places.len() as u64).map(|adjusted| *count = adjusted).ok_or_else(wrong)
        };
        if let Some(counts) = self.counts(address.consumer) {
            for group in &entry.groups {
                update(address.consumer, counts.of_phase(group.state.phase), group.places)?;
            }
        }
        if entry.origin.is_some()
            && let Some(counts) = self.counts(address.position.origin)
        {
            let dead = entry.places_where(|state| !matches!(state.phase, Phase::Processed { .. }));
            update(address.position.origin, &mut counts.dead, dead)?;
        }
        Ok(())
    }

    pub(super) fn sweep(&mut self, consumer: Id, entries: Vec<Address>, done: bool) -> Result<()> {
        for address in entries {
            if let Some(old) = self.entry(address)? {
                self.replace_entry(address, Some(&old), old.emptied(None))?;
            }
        }
        if done {
            self.put_retired(consumer, true);
        }
        Ok(())
    }
}
