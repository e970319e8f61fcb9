//! A Bloom filter of a fixed size over all dedup keys, which says of nearly every new key that it is new.
//!
//! RocksDB has a filter in each table file, but a random key must ask ten of them. This one is only in memory, so it is
//! built by a scan after each start, and passes every key until then. It is built anew as keys expire and others come.
//!
//! No key is missed: each is added after its write, so either a scan sees it or it is added while that scan's filter exists.

use std::hash::BuildHasher;

use parking_lot::{Mutex, RwLock};

use super::CachedStore;
use super::reader::Reach;
use crate::format::keys::{Family, KeyKind};
use crate::store::from_rocksdb;
use crate::{Interrupt, Result};

/// With fewer bits for each key, a filter is worth building anew.
const AMPLE_BITS_PER_KEY: usize = 8;
/// A scan adds this many under one lock, which enqueues and the committer need too.
const KEYS_PER_STEP: usize = 256;

pub struct BloomFilter {
    bytes: usize,
    hasher: foldhash::quality::RandomState,
    filters: RwLock<Filters>,
    refresh_turn: Mutex<()>,
}

#[derive(Default)]
struct Filters {
    whole: Option<BloomBits>,
    growing: Option<BloomBits>,
    /// The keys that `whole` had when it was built.
    built_with: usize,
}

/// Each key sets three bits of one word.
struct BloomBits {
    words: Vec<u64>,
    keys: usize,
}

impl BloomBits {
    /// The word, from the high half of the hash, and its bits, from the lowest three groups of six.
    fn locate(&self, hash: u64) -> (usize, u64) {
        let bits = [0, 6, 12].into_iter().fold(0, |bits, shift| bits | 1 << ((hash >> shift) & 63));
        ((hash >> 32) as usize % self.words.len(), bits)
    }

    fn add(&mut self, hashes: &[u64]) {
        for &hash in hashes {
            let (word, bits) = self.locate(hash);
            self.words[word] |= bits;
        }
        self.keys += hashes.len();
    }
}

impl BloomFilter {
    pub fn new(bytes: usize) -> BloomFilter {
        BloomFilter { bytes, hasher: Default::default(), filters: RwLock::default(), refresh_turn: Mutex::default() }
    }

    pub fn hash(&self, key: &[u8]) -> u64 {
        self.hasher.hash_one(key)
    }

    pub fn may_have(&self, key: &[u8]) -> bool {
        self.filters.read().whole.as_ref().is_none_or(|filter| {
            let (word, bits) = filter.locate(self.hash(key));
            filter.words[word] & bits == bits
        })
    }

    /// Call once readers of the store can see the keys.
    pub fn add(&self, hashes: &[u64]) {
        if !hashes.is_empty() {
            let Filters { whole, growing, .. } = &mut *self.filters.write();
            whole.iter_mut().chain(growing).for_each(|filter| filter.add(hashes));
        }
    }

    /// A scan must be paid for by as many new keys as the last one found.
    fn begin_if_due(&self) -> bool {
        let mut filters = self.filters.write();
        let most_keys = (8 * self.bytes / AMPLE_BITS_PER_KEY).max(2 * filters.built_with);
        let is_due = filters.whole.as_ref().is_none_or(|filter| filter.keys > most_keys);
        if is_due {
            filters.growing = Some(BloomBits { words: vec![0; self.bytes.div_ceil(8)], keys: 0 });
        }
        is_due
    }
}

impl CachedStore {
    /// Builds a filter if there is none or it is crowded. It blocks for a time proportional to the keys.
    pub fn refresh_bloom(&self, stop: &Interrupt) {
        let _turn = self.bloom.refresh_turn.lock();
        if self.bloom.begin_if_due() {
            let is_whole = self.scan_into_bloom(stop).is_ok();
            let mut filters = self.bloom.filters.write();
            // After a fault every key passes, so that whoever needs the one that cannot be read is told.
            let filter = filters
                .growing
                .take()
                .filter(|_| is_whole)
                .unwrap_or_else(|| BloomBits { words: vec![u64::MAX], keys: 0 });
            (filters.built_with, filters.whole) = (filter.keys, Some(filter));
        }
    }

    fn scan_into_bloom(&self, stop: &Interrupt) -> Result<()> {
        let mut options = Reach::Disk.options();
        options.fill_cache(false);
        let mut keys = self.store.current()?.raw_iterator_cf_opt(self.store.family(Family::Dedup), options);
        keys.seek([KeyKind::Dedup as u8]);
        let mut hashes = Vec::with_capacity(KEYS_PER_STEP);
        while keys.valid() {
            stop.check()?;
            while let Some(key) = keys.key().filter(|_| hashes.len() < KEYS_PER_STEP) {
                hashes.push(self.bloom.hash(key));
                keys.next();
            }
            self.bloom.filters.write().growing.iter_mut().for_each(|filter| filter.add(&hashes));
            hashes.clear();
        }
        keys.status().map_err(from_rocksdb)
    }
}
