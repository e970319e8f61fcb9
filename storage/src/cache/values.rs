//! What is kept decoded, in front of RocksDB's own cache.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::fast::RandomState;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, UnitWeighter, Weighter};

use super::reader::Read;
use crate::format::body::Body;
use crate::format::ids::RunId;

/// Only sizes the cache's table.
const TYPICAL_BODY_BYTES: usize = 1024;
/// The rest is for bodies that have just been fetched, which must last until their dequeue has committed.
const SHARE_OF_REUSED_BODIES: f64 = 0.5;
/// A value need last only from its dequeue to the commit, so this is about how many dequeues may be open at once.
const RECENT_VALUES: usize = 4096;

pub type BodyCache = Cache<RunId, Arc<Body>, BodyWeight, RandomState>;

#[derive(Clone)]
pub struct BodyWeight;

impl Weighter<RunId, Arc<Body>> for BodyWeight {
    fn weight(&self, _: &RunId, body: &Arc<Body>) -> u64 {
        body.memory_bytes() as u64
    }
}

pub fn bodies(bytes: usize) -> BodyCache {
    let options = OptionsBuilder::new()
        .estimated_items_capacity(bytes / TYPICAL_BODY_BYTES)
        .weight_capacity(bytes as u64)
        .hot_allocation(SHARE_OF_REUSED_BODIES)
        .build();
    Cache::with_options(
        options.expect("both sizes are set"),
        BodyWeight,
        RandomState::default(),
        DefaultLifecycle::default(),
    )
}

/// Values that were read lately. A dequeue reads an entry to find it, to hold it and to commit.
///
/// A value counts only if it was read at a version of the store that has the last write to its key. Writes are noted
/// before they are made, so no reader can put back an old value. Keys share those notes, which only costs a read.
pub struct Recent<K, V> {
    values: Cache<K, (u64, V), UnitWeighter, RandomState>,
    written_at: Box<[AtomicU64]>,
    hasher: RandomState,
}

impl<K: Copy + Eq + Hash, V: Clone> Recent<K, V> {
    pub fn new() -> Self {
        let (hasher, lifecycle) = (RandomState::default(), DefaultLifecycle::default());
        let values = Cache::with(RECENT_VALUES, RECENT_VALUES as u64, UnitWeighter, hasher.clone(), lifecycle);
        Recent { values, written_at: (0..RECENT_VALUES).map(|_| AtomicU64::new(0)).collect(), hasher }
    }

    fn written_at(&self, key: K) -> &AtomicU64 {
        &self.written_at[self.hasher.hash_one(key) as usize % RECENT_VALUES]
    }

    /// The store, which is at `version`, is about to change the key.
    pub fn note_write(&self, key: K, version: u64) {
        self.written_at(key).store(version + 1, Ordering::SeqCst);
    }

    /// `value` is the key's at `version`, which the store has reached.
    pub fn insert(&self, key: K, version: u64, value: V) {
        self.values.insert(key, (version, value));
    }

    /// `version` was taken before this call.
    pub fn get_or_read(&self, key: K, version: u64, read: impl FnOnce() -> Read<V>) -> Read<V> {
        match self.values.get(&key) {
            Some((read_at, value)) if read_at >= self.written_at(key).load(Ordering::SeqCst) => Ok(value),
            _ => read().inspect(|value| self.insert(key, version, value.clone())),
        }
    }
}
