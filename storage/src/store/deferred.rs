//! Batches that are in the log and not yet in RocksDB.
//!
//! Most messages are gone within milliseconds, and dequeues find them in memory. So RocksDB is given only the net effect
//! of many batches, by a background job or by whoever next reads from it.
//!
//! Invariants:
//! - RocksDB always shows the state after some whole batch, and only one that is synced.
//! - A read of RocksDB goes through [`Store::current`] or [`Store::current_for`], and so sees every batch that was
//!   committed before it began.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use rocksdb::{DB, WriteOptions};
use tokio::sync::Notify;

use super::net_effect::net_effect;
use super::reader::{Reach, Read, ReadError};
use super::{Store, from_rocksdb};
use crate::format::writes::Writes;
use crate::{Error, HashMap, Result};

/// Writing a key costs about as much as this many bytes of value.
pub const WRITE_WEIGHT: usize = 2 << 10;
/// At this many times the weight that calls the job, commits wait for it.
const MAX_LAG: usize = 4;
/// How long a thread that serves connections waits for another that is applying batches.
const MAX_WAIT_IN_PLACE: Duration = Duration::from_millis(1);

pub struct Deferred {
    waiting: Mutex<DeferredBatches>,
    /// Locked after `waiting`.
    keys: Mutex<DeferredKeys>,
    /// Held while batches are applied. They stay in it until RocksDB has taken them.
    turn: Mutex<DeferredBatches>,
    committed: AtomicU64,
    applied: AtomicU64,
    due_weight: usize,
    due: Notify,
    /// What a reader has met. The job takes it, and stops the engine.
    fault: Mutex<Option<Error>>,
}

#[derive(Default)]
struct DeferredBatches {
    batches: Vec<Writes>,
    weight: usize,
}

/// The keys of the batches after `from`, up to `to`. Only a look-up lists them, so a flow of messages pays nothing.
#[derive(Default)]
struct DeferredKeys {
    /// The last version to write each, by its hash.
    written_at: HashMap<u64, u64>,
    from: u64,
    to: u64,
}

impl Deferred {
    fn may_change(&self, key: &[u8]) -> bool {
        let (waiting, keys) = (self.waiting.lock(), &mut *self.keys.lock());
        let (committed, applied) = (self.committed.load(Ordering::SeqCst), self.applied.load(Ordering::SeqCst));
        let taken = committed - waiting.batches.len() as u64;
        if keys.to < taken || (keys.from < applied && applied == taken) {
            keys.written_at.clear();
            (keys.from, keys.to) = (taken, taken);
        }
        if applied < keys.from || waiting.weight > self.due_weight {
            return true;
        }
        let hasher = keys.written_at.hasher().clone();
        for batch in &waiting.batches[(keys.to - taken) as usize..] {
            keys.to += 1;
            keys.written_at.extend(batch.keys().map(|key| (hasher.hash_one(key), keys.to)));
        }
        keys.written_at.get(&hasher.hash_one(key)).is_some_and(|version| *version > applied)
    }

    pub fn new(due_weight: usize) -> Deferred {
        let (waiting, keys, turn, committed, applied, due, fault) = Default::default();
        Deferred { waiting, keys, turn, committed, applied, due_weight, due, fault }
    }
}

impl Store {
    /// Rises with each batch that readers can see.
    pub fn version(&self) -> u64 {
        self.deferred.committed.load(Ordering::SeqCst)
    }

    /// Makes a synced batch visible.
    pub(super) fn defer(&self, batch: Writes) {
        let Deferred { waiting, committed, due_weight, due, .. } = &self.deferred;
        let mut waiting = waiting.lock();
        let before = waiting.weight;
        waiting.weight += batch.bytes.capacity() + batch.count * WRITE_WEIGHT;
        waiting.batches.push(batch);
        committed.fetch_add(1, Ordering::SeqCst);
        if (before + 1..=waiting.weight).contains(due_weight) {
            due.notify_one();
        }
    }

    /// Applies what waits if the job has fallen far behind, as it does when RocksDB holds writes back.
    pub(super) fn limit_lag(&self) -> Result<()> {
        let is_behind = self.deferred.waiting.lock().weight > MAX_LAG * self.deferred.due_weight;
        if is_behind { tokio::task::block_in_place(|| self.apply_deferred()) } else { Ok(()) }
    }

    /// Rings when [`Store::keep_up`] is worth calling.
    pub fn deferred_are_due(&self) -> &Notify {
        &self.deferred.due
    }

    /// The job's work. It blocks.
    pub fn keep_up(&self) -> Result<()> {
        let fault = self.deferred.fault.lock().take();
        fault.map_or_else(|| self.apply_deferred(), Err)
    }

    pub(super) fn apply_deferred(&self) -> Result<()> {
        self.apply(&mut self.deferred.turn.lock(), true).map(drop)
    }

    /// RocksDB, brought up to date. If that takes more than a moment, this thread's connections are handed over first.
    pub(super) fn current(&self) -> Result<&DB> {
        if !self.catch_up_within(MAX_WAIT_IN_PLACE) {
            tokio::task::block_in_place(|| self.apply_deferred()).map_err(|fault| {
                let failed = Error::Failed(fault.to_string());
                *self.deferred.fault.lock() = Some(fault);
                self.deferred.due.notify_one();
                failed
            })?;
        }
        Ok(&self.db)
    }

    /// As [`Store::current`], for a read of this reach. If it is of one `key`, only that need be up to date.
    #[inline]
    pub(super) fn current_for(&self, reach: Reach, key: Option<&[u8]>) -> Read<&DB> {
        if self.deferred.applied.load(Ordering::SeqCst) >= self.version()
            || key.is_some_and(|key| !self.deferred.may_change(key))
            || (reach == Reach::Memory && self.catch_up_within(Duration::ZERO))
        {
            return Ok(&self.db);
        }
        match reach {
            Reach::Memory => Err(ReadError::Cold(Some(Box::new(|reader| Ok(reader.store.current().map(|_| true)?))))),
            Reach::Disk => Ok(self.current()?),
        }
    }

    /// Applies what waits if that is little, and nobody else takes longer than `patience` over it.
    fn catch_up_within(&self, patience: Duration) -> bool {
        let version = self.version();
        let is_current = || self.deferred.applied.load(Ordering::SeqCst) >= version;
        let apply =
            |mut turn: MutexGuard<DeferredBatches>| is_current() || matches!(self.apply(&mut turn, false), Ok(true));
        is_current() || self.deferred.turn.try_lock_for(patience).is_some_and(apply)
    }

    /// Unless it `may_take_long`, it returns false if there is much, and fails if RocksDB is holding writes back.
    fn apply(&self, taken: &mut DeferredBatches, may_take_long: bool) -> Result<bool> {
        let version = {
            let mut waiting = self.deferred.waiting.lock();
            if !may_take_long && taken.weight + waiting.weight > self.deferred.due_weight / 2 {
                return Ok(false);
            }
            taken.batches.append(&mut waiting.batches);
            taken.weight += std::mem::take(&mut waiting.weight);
            self.version()
        };
        if !taken.batches.is_empty() {
            let mut options = WriteOptions::default();
            options.disable_wal(true);
            options.set_no_slowdown(!may_take_long);
            self.db.write_opt(net_effect(&taken.batches, self.families()), &options).map_err(from_rocksdb)?;
        }
        self.deferred.applied.store(version, Ordering::SeqCst);
        taken.batches.clear();
        taken.weight = 0;
        Ok(true)
    }
}
