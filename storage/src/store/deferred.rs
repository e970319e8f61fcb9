//! Batches that are in the log and not yet in RocksDB.
//!
//! Most messages are gone within milliseconds, and dequeues find them in memory. So RocksDB is given only the net effect
//! of many batches, by a background task or by whoever next reads from it.
//!
//! Three numbers say where each batch is. With `applied` at 7, `taken` at 9 and `committed` at 12:
//!
//! ```text
//!  ... 6  7 |  8  9                 | 10  11  12
//!  RocksDB  |  `applying`: one      | `waiting`
//!  has them |  thread is at them    |
//! ```
//!
//! Invariants:
//! - RocksDB always shows the state after some whole batch, and only one that is synced.
//! - A read of RocksDB goes through [`Store::current`] or [`Store::if_current_for`], and so sees every batch that was
//!   committed before it began.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use rocksdb::{DB, WriteOptions};
use tokio::sync::Notify;

use super::net_effect::net_effect;
use super::{Store, from_rocksdb};
use crate::failure::ensure;
use crate::format::writes::Writes;
use crate::{Error, HashMap, Result};

/// Writing a key costs about as much as this many bytes of value.
pub const WRITE_WEIGHT: usize = 2 << 10;
/// At this many times the weight that calls the background task, commits wait for it. That bounds memory when RocksDB
/// holds writes back.
const MAX_LAG: usize = 4;
/// A reader applies batches on a thread that serves connections only up to this share of the weight that calls the
/// background task, as a divisor. More would hold those connections up.
const IN_PLACE_DIVISOR: usize = 2;
/// How long a thread that serves connections waits for another that is applying batches.
const MAX_WAIT_IN_PLACE: Duration = Duration::from_millis(1);

pub struct Deferred {
    waiting: Mutex<DeferredBatches>,
    /// Locked after `waiting`.
    keys: Mutex<DeferredKeys>,
    /// Locked before `waiting`, and for as long as batches are applied. They stay in it until RocksDB has taken them,
    /// so after a refusal the next thread tries them again.
    applying: Mutex<DeferredBatches>,
    /// Changes only while `waiting` is locked.
    committed: AtomicU64,
    /// Changes only while `applying` is locked.
    applied: AtomicU64,
    due_weight: usize,
    due: Notify,
    /// Why a reader could not apply batches. The background task takes it, and stops the server.
    fault: Mutex<Option<Error>>,
}

#[derive(Default)]
struct DeferredBatches {
    batches: Vec<Writes>,
    weight: usize,
}

/// The keys that the batches after `from` write, up to batch `to`. Only a look-up lists them, so a flow of messages
/// pays nothing for it.
#[derive(Default)]
struct DeferredKeys {
    /// The last batch to write each, by its hash. Keys that share a hash only cost a needless apply.
    written_at: HashMap<u64, u64>,
    from: u64,
    to: u64,
}

impl DeferredKeys {
    fn restart_after(&mut self, batch: u64) {
        self.written_at.clear();
        (self.from, self.to) = (batch, batch);
    }

    /// `batches` are the ones that follow `to`.
    fn extend(&mut self, batches: &[Writes]) {
        let hasher = self.written_at.hasher().clone();
        for batch in batches {
            self.to += 1;
            self.written_at.extend(batch.keys().map(|key| (hasher.hash_one(key), self.to)));
        }
    }

    fn is_written_after(&self, key: &[u8], batch: u64) -> bool {
        self.written_at.get(&self.written_at.hasher().hash_one(key)).is_some_and(|written_at| *written_at > batch)
    }
}

impl Deferred {
    /// RocksDB has every batch up to `applied`.
    pub fn new(applied: u64, due_weight: usize) -> Deferred {
        let (waiting, keys, applying, due, fault) = Default::default();
        Deferred { waiting, keys, applying, committed: applied.into(), applied: applied.into(), due_weight, due, fault }
    }

    fn applied(&self) -> u64 {
        self.applied.load(Ordering::SeqCst)
    }

    /// Whether a batch that RocksDB lacks may write `key`. In doubt it says yes, which costs only time.
    fn may_change(&self, key: &[u8]) -> bool {
        let waiting = self.waiting.lock();
        let mut keys = self.keys.lock();
        let taken = self.committed.load(Ordering::SeqCst) - waiting.batches.len() as u64;
        let applied = self.applied();

        // Only waiting batches can be listed. If some were taken before that, the list cannot go on from its end.
        let has_missed_batches = keys.to < taken;
        // What RocksDB has need not stay listed. But a restart during an apply would forget that apply's keys.
        let is_outdated = keys.from < applied && applied == taken;
        if has_missed_batches || is_outdated {
            keys.restart_after(taken);
        }

        // Some batches are neither in RocksDB nor in the list.
        let has_blind_spot = applied < keys.from;
        // They are about to be applied anyway, and listing so many would keep the committer from `waiting`.
        let is_too_much_to_list = waiting.weight > self.due_weight;
        if has_blind_spot || is_too_much_to_list {
            return true;
        }
        let listed = (keys.to - taken) as usize;
        keys.extend(&waiting.batches[listed..]);
        keys.is_written_after(key, applied)
    }
}

impl Store {
    /// The number of the last batch that readers can see.
    pub fn version(&self) -> u64 {
        self.deferred.committed.load(Ordering::SeqCst)
    }

    /// Makes the next batch visible. The log must have synced it.
    pub fn defer(&self, batch: Writes) {
        let Deferred { waiting, committed, due_weight, due, .. } = &self.deferred;
        let mut waiting = waiting.lock();
        let was_due = waiting.weight >= *due_weight;
        waiting.weight += batch.bytes.capacity() + batch.count * WRITE_WEIGHT;
        waiting.batches.push(batch);
        committed.fetch_add(1, Ordering::SeqCst);
        if !was_due && waiting.weight >= *due_weight {
            due.notify_one();
        }
    }

    /// Applies what waits if the background task has fallen far behind, as it does when RocksDB holds writes back.
    pub fn limit_lag(&self) -> Result<()> {
        let is_behind = self.deferred.waiting.lock().weight > MAX_LAG * self.deferred.due_weight;
        if is_behind { tokio::task::block_in_place(|| self.apply_deferred()) } else { Ok(()) }
    }

    /// Rings when [`Store::keep_up`] is worth calling.
    pub fn deferred_are_due(&self) -> &Notify {
        &self.deferred.due
    }

    /// The background task's work. It blocks.
    pub fn keep_up(&self) -> Result<()> {
        let fault = self.deferred.fault.lock().take();
        fault.map_or_else(|| self.apply_deferred(), Err)
    }

    /// Gives RocksDB all that it lacks. It blocks.
    pub fn apply_deferred(&self) -> Result<()> {
        self.apply(&mut self.deferred.applying.lock(), true).map(drop)
    }

    /// RocksDB, brought up to date. If that takes more than a moment, this thread's connections are handed over first.
    pub fn current(&self) -> Result<&DB> {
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

    /// RocksDB, if it can be brought up to date without a wait.
    pub fn current_at_once(&self) -> Option<&DB> {
        self.catch_up_within(Duration::ZERO).then_some(&self.db)
    }

    /// RocksDB, if it is up to date already. For a read of one `key`, only that key need be.
    #[inline]
    pub fn if_current_for(&self, key: Option<&[u8]>) -> Option<&DB> {
        let has_all = self.deferred.applied() >= self.version();
        (has_all || key.is_some_and(|key| !self.deferred.may_change(key))).then_some(&self.db)
    }

    /// RocksDB as it stands, for a read at a snapshot. Taking that snapshot brought it up to date.
    pub fn for_snapshot_read(&self) -> &DB {
        &self.db
    }

    /// Applies what waits if that is little, and nobody else takes longer than `patience` over it.
    fn catch_up_within(&self, patience: Duration) -> bool {
        let version = self.version();
        let is_current = || self.deferred.applied() >= version;
        // Whoever had the lock may have done the work.
        let apply = |mut applying: MutexGuard<DeferredBatches>| {
            is_current() || matches!(self.apply(&mut applying, false), Ok(true))
        };
        is_current() || self.deferred.applying.try_lock_for(patience).is_some_and(apply)
    }

    /// Unless it `may_take_long`, it returns false if there is much, and fails if RocksDB is holding writes back.
    fn apply(&self, applying: &mut DeferredBatches, may_take_long: bool) -> Result<bool> {
        let taken = {
            let mut waiting = self.deferred.waiting.lock();
            if !may_take_long && applying.weight + waiting.weight > self.deferred.due_weight / IN_PLACE_DIVISOR {
                return Ok(false);
            }
            applying.batches.append(&mut waiting.batches);
            applying.weight += std::mem::take(&mut waiting.weight);
            self.version()
        };
        let is_all_between = self.deferred.applied() + applying.batches.len() as u64 == taken;
        ensure(is_all_between, "RocksDB is given each batch exactly once")?;
        if !applying.batches.is_empty() {
            self.write_to_rocksdb(&applying.batches, may_take_long)?;
        }
        self.deferred.applied.store(taken, Ordering::SeqCst);
        applying.batches.clear();
        applying.weight = 0;
        Ok(true)
    }

    /// One atomic write, so that no reader and no flush sees part of a batch.
    pub(super) fn write_to_rocksdb(&self, batches: &[Writes], may_stall: bool) -> Result<()> {
        let mut options = WriteOptions::default();
        options.disable_wal(true);
        options.set_no_slowdown(!may_stall);
        self.db.write_opt(net_effect(batches, self.families()), &options).map_err(from_rocksdb)
    }
}
