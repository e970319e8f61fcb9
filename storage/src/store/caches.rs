//! What is kept decoded, in front of RocksDB's own cache.

use std::sync::Arc;

use foldhash::fast::RandomState;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, UnitWeighter, Weighter};

use crate::format::body::Body;
use crate::format::entry::Entry;
use crate::format::ids::{Address, RunId};

const TYPICAL_BODY_BYTES: usize = 1024;
/// The rest is for bodies that have just been fetched, which must last until their dequeue has committed.
const SHARE_OF_REUSED_BODIES: f64 = 0.5;
const ENTRIES: usize = 1024;

pub type BodyCache = Cache<RunId, Arc<Body>, BodyWeight, RandomState>;
/// Each with the store's version when it was read, at which alone it is valid.
pub type EntryCache = Cache<Address, (u64, Option<Arc<Entry>>), UnitWeighter, RandomState>;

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

pub fn entries() -> EntryCache {
    Cache::with(ENTRIES, ENTRIES as u64, UnitWeighter, RandomState::default(), DefaultLifecycle::default())
}
