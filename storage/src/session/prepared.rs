//! Two-phase commit. A prepared transaction is stored as the work that it will commit, and keeps its holds and
//! dedup keys in memory, where a restart puts them back.

use std::collections::btree_map::Entry as Slot;
use std::sync::Arc;

use super::Session;
use super::navigation::Navigator;
use super::skipped::Gap;
use crate::config::MAX_PREPARED;
use crate::engine::Core;
use crate::format::entry::MessageCounts;
use crate::format::ids::Id;
use crate::format::record::{Consumer, PreparedInfo, PreparedWork, Record};
use crate::live::guards::{Hold, KeyLock};
use crate::live::locks::Owner;
use crate::machine::StateMachine;
use crate::transaction::Transaction;
use crate::{Error, Result};

/// A prepared transaction in memory. Dropping it lets go of what it holds.
pub struct ParkedTransaction {
    pub info: PreparedInfo,
    transaction: Transaction,
    finishing: Arc<tokio::sync::Mutex<()>>,
    /// Of its connection's positions, which have passed what a rollback would let go.
    gaps: Vec<Gap>,
    /// Keeps the lanes of recipients that have no other message.
    _recipients: Vec<Arc<Consumer>>,
}

impl Session {
    /// On an error the transaction is rolled back. The caller holds `gid` to [`crate::MAX_GID_BYTES`].
    pub async fn prepare(&mut self, gid: &str) -> Result<()> {
        let outcome = self.try_prepare(gid).await;
        if outcome.is_err() {
            self.rollback().await?;
        }
        outcome
    }

    async fn try_prepare(&mut self, gid: &str) -> Result<()> {
        let (core, current) = (self.engine.core(), &mut self.transactions.current);
        // They stay in memory, and belong to no connection whose limits could bound them.
        let (count, entries) =
            core.prepared.lock().values().fold((1, current.entries()), |(count, entries), parked| {
                (count + 1, entries + parked.transaction.entries())
            });
        Error::check_limit(count, MAX_PREPARED, "the number of prepared transactions", "transactions")?;
        let limit = core.limits.transaction_entries.saturating_mul(2);
        Error::check_limit(entries, limit, "the sum of all prepared transactions", "index entries")?;
        current.stage(core).await?;
        let (id, prepared_at) = (core.services.new_id(), core.clock.now());
        let info = PreparedInfo { id, gid: gid.to_owned(), owner: self.access.existing()?.name.clone(), prepared_at };
        core.commits.commit(Record::Prepare(PreparedWork { info: info.clone(), work: current.work() })).await?;

        let owner = Owner::new(current.owner.pid.lock().take());
        self.transactions.immediate.owner = owner.clone();
        let next = Transaction::new(core, owner, current.runs_opened());
        let parked = ParkedTransaction {
            info,
            transaction: std::mem::replace(current, next),
            finishing: Arc::default(),
            gaps: self.navigators.values().filter_map(Navigator::gap).collect(),
            _recipients: Vec::new(),
        };
        let finished = core.prepared.lock().insert(gid.to_owned(), parked);
        drop(finished);
        Ok(())
    }

    pub async fn finish_prepared(&mut self, gid: &str, commit: bool) -> Result<()> {
        let core = self.engine.core();
        let missing = || Error::NoSuchPrepared(gid.to_owned());
        let found = core.prepared.lock().get(gid).map(|parked| (parked.info.clone(), parked.finishing.clone()));
        let ((info, finishing), role) = (found.ok_or_else(missing)?, self.access.existing()?);
        role.check_acts_for(&info.owner, "finish another role's prepared transaction")?;
        // Until its end is durable it stays listed, and nobody is told that it does not exist.
        let _turn = finishing.lock().await;
        let is_it = |parked: &ParkedTransaction| parked.info.id == info.id;
        if !core.prepared.lock().get(gid).is_some_and(is_it) {
            return Err(missing());
        }
        core.commits.commit(Record::FinishPrepared { gid: gid.to_owned(), commit }).await?;
        // Another transaction may have taken the identifier already.
        let parked = match core.prepared.lock().entry(gid.to_owned()) {
            Slot::Occupied(slot) if is_it(slot.get()) => Some(slot.remove()),
            _ => None,
        };
        if !commit {
            parked.iter().flat_map(|parked| &parked.gaps).for_each(Gap::open);
        }
        drop(parked);
        Ok(())
    }
}

impl ParkedTransaction {
    pub fn is_on(&self, queue: Id) -> bool {
        self.transaction.ticket(queue).is_some()
    }

    pub fn recover(
        core: &Core,
        machine: &StateMachine,
        PreparedWork { info, work }: &PreparedWork,
    ) -> Result<ParkedTransaction> {
        let damaged = || Error::Damaged(format!("prepared transaction \"{}\" names what is not there", info.gid));
        let queue = |id| core.queue_by_id(id).ok_or_else(damaged);
        let owner = Owner::new(None);
        let mut transaction = Transaction::new(core, owner.clone(), 0);
        for (id, _) in &work.queues {
            let queue = queue(*id)?;
            transaction.join(&queue, &mut queue.lock());
        }
        for change in work.changes.iter().filter(|change| change.address.position.uncommitted_run().is_none()) {
            let Some(consumer) = machine.consumers.get(&change.address.consumer) else { continue };
            let (reader, holder) = (core.services.store.reader(), (Some(&owner), info.prepared_at));
            let hold = Hold::pick_unread(&queue(consumer.queue)?, reader, change.address, holder, |_| change.places)?;
            transaction.record_change(*change, hold);
        }
        for key in &work.keys {
            let lock = KeyLock::try_new(&queue(key.queue)?, &key.key, &owner).map_err(|_| damaged())?;
            transaction.record_key(key.queue, lock, key.message);
        }
        let mut recipients = Vec::new();
        for summary in work.runs.iter().map(|run| &run.summary) {
            let queue = queue(summary.queue)?;
            for claim in summary.claims.iter().filter(|claim| !machine.retired.contains_key(&claim.consumer.id)) {
                recipients.push(queue.lock().add_lane(
                    claim.consumer.clone(),
                    MessageCounts::default(),
                    0,
                    &core.services,
                ));
            }
        }
        Ok(ParkedTransaction {
            info: info.clone(),
            transaction,
            finishing: Arc::default(),
            gaps: Vec::new(),
            _recipients: recipients,
        })
    }
}
