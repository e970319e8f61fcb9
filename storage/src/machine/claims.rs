//! Counting the entries that claim a run, and checking that count.
//!
//! The last claim to go deletes the run's body. A count that is too low therefore loses messages, and it does so before
//! any subtraction fails: with two entries and a count of one, the first dequeue reaches zero quite legally. So the
//! count is checked against the entries themselves, in two ways.
//!
//! - Each record must change the claims by as much as it changes the number of entries. The [`ClaimLedger`] adds up
//!   both, where each is written. This keeps the count of every run that this engine has committed right.
//! - A run from before this engine's start has a count that it can only take on trust. Before such a run is freed, the
//!   addresses at which another entry could lie are looked up. And its count may never exceed the messages that its
//!   queue table has left, which finds one that is too high, at the latest when the table has drained.

use std::collections::BTreeSet;

use super::Applier;
use super::state::ConsumerState;
use crate::failure::ensure;
use crate::format::entry::Header;
use crate::format::ids::{Address, Id, Position, RunId};
use crate::{Error, QueueTable, Result};

/// A look-up may wait for the disk, and holds up the batch. This many cover a usual fan-out, and keep a queue with
/// thousands of recipients from paying for them all with each run.
const MAX_LOOK_UPS: usize = 16;

/// What one batch has added, less what it has removed.
#[derive(Default)]
pub struct ClaimLedger {
    entries: i64,
    claims: i64,
}

impl ClaimLedger {
    pub fn note_entry(&mut self, existed: bool, exists: bool) {
        self.entries += i64::from(exists) - i64::from(existed);
    }

    pub fn note_claims(&mut self, old: u32, new: u32) {
        self.claims += i64::from(new) - i64::from(old);
    }

    pub fn check(&self) -> Result<()> {
        ensure(self.entries == self.claims, "a run has one claim for each entry that names it")
    }
}

/// `how` is "fewer" or "more".
pub fn miscounted(run: RunId, how: &str) -> Error {
    Error::Damaged(format!("run {} has {how} claims than entries", run.message(0)))
}

impl Applier<'_> {
    fn claimed_header(&self, run: RunId) -> Result<Header> {
        self.header(run)?.ok_or_else(|| Error::Damaged(format!("run {} has no header", run.message(0))))
    }

    pub(super) fn add_claim(&mut self, run: RunId) -> Result<()> {
        let header = self.claimed_header(run)?;
        let claims = header.claims.checked_add(1).ok_or_else(|| miscounted(run, "more"))?;
        self.replace_header(run, &header, Header { claims, ..header });
        Ok(())
    }

    /// The entry at `deleted` has gone. Returns whether the run lives on.
    pub(super) fn release_claim(&mut self, run: RunId, deleted: Address) -> Result<bool> {
        let header = self.claimed_header(run)?;
        let claims = header.claims.checked_sub(1).ok_or_else(|| miscounted(run, "fewer"))?;
        if header.sequence <= self.machine.inherited_until {
            self.check_inherited(run, deleted, claims)?;
        }
        if claims > 0 {
            self.replace_header(run, &header, Header { claims, ..header });
        } else {
            self.free(run, &header)?;
        }
        Ok(claims > 0)
    }

    /// `claims` is what the count has just fallen to.
    fn check_inherited(&self, run: RunId, deleted: Address, claims: u32) -> Result<()> {
        // Nothing says which table a retired consumer was of.
        let Some(consumer) = self.machine.consumers.get(&deleted.consumer) else { return Ok(()) };
        let table = &*self.machine.queues[&consumer.queue].table;
        if claims == 0 {
            for address in self.other_addresses(run, deleted, table) {
                if self.entry(address)?.is_some() {
                    return Err(miscounted(run, "fewer"));
                }
            }
        } else if !self.may_have_entries(table, consumer, claims) {
            return Err(miscounted(run, "more"));
        }
        Ok(())
    }

    /// A run is claimed only within its queue table: by its queue's consumers, and by exception queues.
    fn consumers_of(&self, table: &QueueTable) -> impl Iterator<Item = (Id, &ConsumerState)> {
        let machine = &*self.machine;
        let ids = machine.table_queues.of(table.id).flat_map(|queue| machine.queue_consumers.of(queue));
        ids.map(|id| (id, &machine.consumers[&id]))
    }

    /// Whether the table can have so many entries, each of which has a message. `likeliest` is one of its consumers.
    fn may_have_entries(&self, table: &QueueTable, likeliest: &ConsumerState, entries: u32) -> bool {
        // The entries of retired consumers are in no count.
        if self.machine.unswept > 0 || likeliest.stored.counts.stored() >= entries.into() {
            return true;
        }
        let mut messages = 0;
        for (_, consumer) in self.consumers_of(table) {
            messages += consumer.stored.counts.stored();
            if messages >= entries.into() {
                return true;
            }
        }
        false
    }

    /// Where other entries of the run could lie, as far as that is cheap to say. They have its sequence number, and
    /// differ in their consumer, their priority or their origin.
    fn other_addresses(&self, run: RunId, deleted: Address, table: &QueueTable) -> Vec<Address> {
        let mut priorities = BTreeSet::from([deleted.position.priority]);
        // A dequeue has just read the body. For a purge or a timer it is not worth a read.
        if let Some(body) = self.store.cached_body(run) {
            let messages = body.places().iter().filter_map(|place| body.properties(place));
            priorities.extend(messages.map(|message| table.sort_priority(message.priority)));
        }
        let consumers = || self.consumers_of(table).take(MAX_LOOK_UPS);
        let with_dead = consumers().filter(|(_, state)| state.stored.counts.dead > 0);
        let failed: Vec<Id> = with_dead.map(|(id, _)| id).collect();

        let mut addresses = Vec::new();
        for (consumer, state) in consumers().filter(|(_, state)| state.stored.counts.stored() > 0) {
            let origins = if self.machine.queues[&state.queue].exception { &failed[..] } else { &[0] };
            for &priority in &priorities {
                for &origin in origins {
                    let position = Position { priority, sequence: deleted.position.sequence, origin };
                    // A consumer nearly always takes its entries in order, so its earlier ones have gone. Making sure
                    // of that would cost every run of a draining backlog a look-up for each priority.
                    if consumer != deleted.consumer || position > deleted.position {
                        addresses.push(Address { consumer, position });
                    }
                }
            }
        }
        addresses.truncate(MAX_LOOK_UPS);
        addresses
    }
}
