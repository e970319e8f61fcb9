//! Two-phase commit: preparing a transaction, and finishing it from any connection.

use std::collections::btree_map::Entry;

use super::Session;
use super::navigation::Navigator;
use crate::config::MAX_PREPARED;
use crate::format::record::{PreparedInfo, PreparedWork, Record};
use crate::live::locks::Owner;
use crate::transaction::Transaction;
use crate::transaction::parked::ParkedTransaction;
use crate::{Error, Result};

/// All prepared transactions together may have this many times the entries of one, so that the largest fits beside others.
const ENTRIES_FACTOR: usize = 2;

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
        let (engine, current) = (&self.engine, &mut self.transactions.current);
        // They stay in memory, and belong to no connection whose limits could bound them.
        let (count, entries) = engine
            .parked()
            .lock()
            .values()
            .fold((1, current.entries()), |(count, entries), parked| (count + 1, entries + parked.entries()));
        Error::check_limit(count, MAX_PREPARED, "the number of prepared transactions", "transactions")?;
        let limit = engine.limits().transaction_entries.saturating_mul(ENTRIES_FACTOR);
        Error::check_limit(entries, limit, "the sum of all prepared transactions", "index entries")?;
        current.stage(engine.commits(), engine.tuning().stage_bytes).await?;
        let (id, prepared_at) = (engine.new_id(), engine.clock().now());
        let info = PreparedInfo { id, gid: gid.to_owned(), owner: self.access.existing()?.name.clone(), prepared_at };
        engine.commits().commit(Record::Prepare(PreparedWork { info: info.clone(), work: current.work() })).await?;

        let owner = Owner::new(current.owner.pid.lock().take());
        self.transactions.immediate.owner = owner.clone();
        let next = Transaction::new(engine.buffered(), owner, current.runs_opened());
        let gaps = self.navigators.values().filter_map(Navigator::gap).collect();
        let parked = ParkedTransaction::new(info, std::mem::replace(current, next), gaps);
        // An earlier one of this name may be finished and still listed. Its holds must go after the lock has.
        let finished = engine.parked().lock().insert(gid.to_owned(), parked);
        drop(finished);
        Ok(())
    }

    pub async fn finish_prepared(&mut self, gid: &str, commit: bool) -> Result<()> {
        let engine = &self.engine;
        let missing = || Error::NoSuchPrepared(gid.to_owned());
        let found = engine.parked().lock().get(gid).map(|parked| (parked.info.clone(), parked.finishing.clone()));
        let ((info, finishing), role) = (found.ok_or_else(missing)?, self.access.existing()?);
        role.check_acts_for(&info.owner, "finish another role's prepared transaction")?;
        // Until its end is durable it stays listed, and nobody is told that it does not exist.
        let _turn = finishing.lock().await;
        let is_it = |parked: &ParkedTransaction| parked.info.id == info.id;
        if !engine.parked().lock().get(gid).is_some_and(is_it) {
            return Err(missing());
        }
        engine.commits().commit(Record::FinishPrepared { gid: gid.to_owned(), commit }).await?;
        // Another transaction may have taken the identifier already.
        let parked = match engine.parked().lock().entry(gid.to_owned()) {
            Entry::Occupied(slot) if is_it(slot.get()) => Some(slot.remove()),
            _ => None,
        };
        if !commit {
            parked.iter().for_each(ParkedTransaction::open_gaps);
        }
        drop(parked);
        Ok(())
    }
}
