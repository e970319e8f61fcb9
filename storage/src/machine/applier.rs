//! One batch in the making: each record is sent to the code for its kind, and the counters are written last.

use std::sync::Arc;

use super::claims::ClaimLedger;
use super::state::ConsumerState;
use super::{Effects, LaneChange, LaneEffect, StateMachine};
use crate::cache::{Batch, CachedStore};
use crate::format::body::Body;
use crate::format::entry::{MessageCounts, StoredConsumer};
use crate::format::ids::{Address, Id, RunId};
use crate::format::keys::Key;
use crate::format::record::Record;
use crate::{HashMap, HashSet, Name, Result, Timestamp};

/// Entries and headers remembered from one batch to the next, so that a message that is dequeued soon costs no read.
/// They are dropped all at once, and only between batches, since they also stand for the batch's own writes.
const MAX_RECENT: usize = 16_384;

/// Applies the records of one batch.
///
/// A record is checked before it changes anything, so a refused one leaves no trace. Only a failed read or a
/// broken invariant can stop one halfway, and that ends the committer.
pub struct Applier<'a> {
    pub(super) machine: &'a mut StateMachine,
    pub(super) store: &'a CachedStore,
    pub(super) now: Timestamp,
    pub(super) batch: Batch<'a>,
    pub(super) effects: Effects,
    /// What this batch has deleted or written and the store does not show yet.
    pub(super) deleted_entries: HashSet<Address>,
    pub(super) deleted_headers: HashSet<RunId>,
    pub(super) written_bodies: HashMap<RunId, Arc<Body>>,
    pub(super) ledger: ClaimLedger,
    touched_consumers: Vec<Id>,
}

impl<'a> Applier<'a> {
    pub fn new(machine: &'a mut StateMachine, store: &'a CachedStore, now: Timestamp) -> Applier<'a> {
        if machine.recent_entries.len().max(machine.recent_headers.len()) > MAX_RECENT {
            machine.recent_entries = HashMap::default();
            machine.recent_headers = HashMap::default();
        }
        Applier {
            machine,
            store,
            now,
            batch: Batch::new(store),
            effects: Effects::default(),
            deleted_entries: HashSet::default(),
            deleted_headers: HashSet::default(),
            written_bodies: HashMap::default(),
            ledger: ClaimLedger::default(),
            touched_consumers: Vec::new(),
        }
    }

    /// Returns how many messages the record's changes applied to.
    pub fn apply(&mut self, record: Record) -> Result<u64> {
        let changed = self.dispatch(record)?;
        // After each record, so that the errors of two cannot cancel out.
        self.ledger.check()?;
        Ok(changed)
    }

    fn dispatch(&mut self, record: Record) -> Result<u64> {
        match record {
            Record::Commit(work) => return self.commit(work),
            Record::FinishPrepared { gid, commit } => return self.finish_prepared(gid, commit),
            Record::Stage(runs) => runs.into_iter().for_each(|(run, contents)| self.stage(run, &contents)),
            Record::Prepare(prepared) => self.prepare(prepared)?,
            Record::Catalog { by, change } => self.change_catalog(by, change)?,
            Record::Superuser { id, name, verifier } => self.set_superuser(id, name, verifier),
            Record::Sweep { consumer, entries, done } => self.sweep(consumer, entries, done)?,
            Record::Trim { run, claimants } => self.trim(run, &claimants)?,
        }
        Ok(0)
    }

    pub fn finish(mut self) -> Result<(Batch<'a>, Effects)> {
        self.ledger.check()?;
        for consumer in std::mem::take(&mut self.touched_consumers) {
            self.write_consumer(consumer);
        }
        if !self.batch.is_empty() {
            self.machine.totals.batches += 1;
            self.batch.put(Key::Totals, &self.machine.totals);
        }
        self.effects.written_bytes = self.batch.bytes();
        self.effects.totals = self.machine.totals;
        Ok((self.batch, self.effects))
    }

    fn write_consumer(&mut self, consumer: Id) {
        let Some(state) = self.machine.consumers.get_mut(&consumer) else { return };
        state.touched = false;
        let (queue, counts) = (state.queue, state.stored.counts);
        self.effects.lanes.push(LaneEffect { queue, change: LaneChange::Counts { consumer, counts } });
        if counts.is_empty() && !self.machine.queues[&queue].keeps_consumer(consumer) {
            self.remove_consumer(queue, consumer);
        } else {
            self.batch.put(Key::Consumer { queue, consumer }, &state.stored);
        }
    }

    pub(super) fn remove_consumer(&mut self, queue: Id, consumer: Id) {
        self.machine.consumers.remove(&consumer);
        self.machine.queue_consumers.0.remove(&(queue, consumer));
        self.batch.delete(Key::Consumer { queue, consumer });
    }

    /// A consumer's counts, to be changed. `None` if it has been retired.
    pub(super) fn counts(&mut self, consumer: Id) -> Option<&mut MessageCounts> {
        let state = self.machine.consumers.get_mut(&consumer)?;
        if !state.touched {
            state.touched = true;
            self.touched_consumers.push(consumer);
        }
        Some(&mut state.stored.counts)
    }

    /// Makes sure that a consumer exists. False if it has been retired.
    pub(super) fn declare_consumer(&mut self, queue: Id, consumer: Id, name: Option<&Name>) -> bool {
        if !self.machine.consumers.contains_key(&consumer) && !self.machine.retired.contains_key(&consumer) {
            let stored = StoredConsumer { name: name.cloned(), counts: MessageCounts::default() };
            self.machine.consumers.insert(consumer, ConsumerState { queue, stored, touched: false });
            self.machine.queue_consumers.0.insert((queue, consumer));
            self.use_id(consumer);
        }
        self.counts(consumer).is_some()
    }

    pub(super) fn use_id(&mut self, id: Id) {
        self.machine.totals.last_id = self.machine.totals.last_id.max(id);
    }

    pub(super) fn next_sequence(&mut self) -> u64 {
        self.machine.totals.sequence += 1;
        self.machine.totals.sequence
    }

    pub(super) fn note_timer(&mut self, moment: Timestamp) {
        self.effects.earliest_timer = Some(self.effects.earliest_timer.map_or(moment, |other| other.min(moment)));
    }
}
