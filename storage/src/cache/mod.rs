//! The store as one engine sees it: typed reads, behind caches that this engine's own batches keep up to date.
//!
//! The caches and the Bloom filter learn of a write only through a [`Batch`]. They would be wrong after a batch that
//! reached the store another way, and a duplicate would then get past the filter. So each engine starts with new ones.

mod batch;
mod bloom;
mod damage;
mod fetchers;
pub mod reader;
mod reads;
mod values;
pub mod walker;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use rocksdb::ReadOptions;

pub use self::batch::Batch;
use self::bloom::BloomFilter;
use self::fetchers::Fetchers;
use self::reader::{Reach, Reader};
use self::values::{BodyCache, Recent};
use crate::Tuning;
use crate::format::body::Body;
use crate::format::entry::{Entry, Header};
use crate::format::ids::{Address, RunId};
use crate::store::Store;

pub struct CachedStore {
    store: Arc<Store>,
    bodies: BodyCache,
    entries: Recent<Address, Option<Arc<Entry>>>,
    headers: Recent<RunId, Option<Header>>,
    bloom: BloomFilter,
    fetchers: Fetchers,
    /// For point reads without a snapshot, by [`Reach`]. Making them anew would cost each read an allocation.
    point_reads: [ReadOptions; 2],
    last_batch_bytes: AtomicUsize,
}

impl CachedStore {
    pub fn new(store: Arc<Store>, tuning: &Tuning) -> CachedStore {
        CachedStore {
            store,
            bodies: values::bodies(tuning.body_cache_bytes),
            entries: Recent::new(),
            headers: Recent::new(),
            bloom: BloomFilter::new(tuning.bloom_bytes),
            fetchers: Fetchers::new(),
            point_reads: [Reach::Memory, Reach::Disk].map(Reach::options),
            last_batch_bytes: AtomicUsize::new(0),
        }
    }

    pub fn uncached(&self) -> &Arc<Store> {
        &self.store
    }

    /// The number of the last batch that readers can see.
    pub fn version(&self) -> u64 {
        self.store.version()
    }

    /// Reads the newest state, from disk if need be. For threads that may block.
    pub fn reader(&self) -> Reader<'_> {
        Reader::new(self, Reach::Disk)
    }

    pub fn cache_body(&self, run: RunId, body: Arc<Body>) {
        self.bodies.insert(run, body);
    }

    /// Only between commits, and by whoever makes them.
    pub fn cache_entry(&self, address: Address, entry: Arc<Entry>) {
        self.entries.insert(address, self.version(), Some(entry));
    }

    pub fn evict_body(&self, run: RunId) {
        self.bodies.remove(&run);
    }
}
