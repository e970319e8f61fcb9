//! Gives disk space back after a backlog has drained.
//!
//! Under load RocksDB compacts by itself. Once the load has ended, nothing would make it.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::config::MAX_COMPACTION_BYTES;
use crate::engine::Core;
use crate::format::keys::Family;

/// The store is quiet if a tick has freed less than this share of what is worth reclaiming, as a divisor.
const QUIET_DIVISOR: u64 = 16;

pub struct Space {
    live_bytes: AtomicU64,
    freed_this_tick: AtomicU64,
    freed_since_compaction: AtomicU64,
}

impl Space {
    /// What was freed before this start is not known, so it is taken to be a lot.
    pub fn new(live_bytes: u64) -> Space {
        Space {
            live_bytes: live_bytes.into(),
            freed_this_tick: 0.into(),
            freed_since_compaction: (u64::MAX / 2).into(),
        }
    }

    pub fn live_bytes(&self) -> u64 {
        self.live_bytes.load(Ordering::Relaxed)
    }

    pub fn note(&self, live_bytes: u64, freed_bytes: u64) {
        self.live_bytes.store(live_bytes, Ordering::Relaxed);
        self.freed_this_tick.fetch_add(freed_bytes, Ordering::Relaxed);
    }
}

pub fn has_room_to_compact(core: &Core, live_bytes: u64) -> bool {
    core.reserve.measure() > 2 * live_bytes.min(MAX_COMPACTION_BYTES)
}

/// Compacts only when most of the files are garbage, so the cost stays in proportion to what is gained, or when the
/// disk is so full that any gain is worth it. A compaction that would fill the disk is left until more has been freed.
pub fn run_if_quiet(core: &Core) {
    let (space, store) = (&core.space, &core.services.store);
    let worthwhile = core.services.tuning.reclaim_bytes as u64;
    let lately = space.freed_this_tick.swap(0, Ordering::Relaxed);
    let freed = space.freed_since_compaction.fetch_add(lately, Ordering::Relaxed) + lately;
    let mostly_garbage = || store.file_bytes(Family::Contents) > 2 * space.live_bytes() + worthwhile;
    if lately < worthwhile / QUIET_DIVISOR
        && (freed >= worthwhile && mostly_garbage() || freed >= worthwhile / QUIET_DIVISOR && core.reserve.is_low())
        && has_room_to_compact(core, space.live_bytes())
    {
        space.freed_since_compaction.store(0, Ordering::Relaxed);
        tokio::task::block_in_place(|| {
            store.compact(Family::Contents);
            // A larger index is mostly of other things, such as another queue's correlations.
            if store.file_bytes(Family::Index) <= freed || core.reserve.is_low() {
                store.compact(Family::Index);
            }
        });
    }
}
