//! Gives disk space back after a backlog has drained, or dedup keys have expired.
//!
//! Under load RocksDB compacts by itself. Once the load has ended, nothing would make it. A compaction costs as much as
//! there is live data, so one is started only when most of the files are garbage, or when the disk is so full that any
//! gain is worth it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::disk::DiskReserve;
use crate::Result;
use crate::config::MAX_COMPACTION_BYTES;
use crate::format::keys::Family;
use crate::store::Store;

/// Less than this share of what is worth reclaiming, as a divisor, counts as next to nothing.
const LITTLE_DIVISOR: u64 = 16;
/// What was freed before a start is not known, so it is taken to be a lot. This leaves room to add to it.
const UNKNOWN_FREED_BYTES: u64 = u64::MAX / 2;

pub struct Reclaimer {
    store: Arc<Store>,
    reserve: Arc<DiskReserve>,
    /// Garbage that makes a compaction worth its cost.
    worthwhile_bytes: u64,
    live_bytes: AtomicU64,
    freed_since_last_look: AtomicU64,
    freed_since_compaction: AtomicU64,
}

impl Reclaimer {
    pub fn new(store: Arc<Store>, reserve: Arc<DiskReserve>, worthwhile_bytes: u64) -> Result<Reclaimer> {
        Ok(Reclaimer {
            live_bytes: store.totals()?.live_bytes.into(),
            store,
            reserve,
            worthwhile_bytes,
            freed_since_last_look: 0.into(),
            freed_since_compaction: UNKNOWN_FREED_BYTES.into(),
        })
    }

    pub fn live_bytes(&self) -> u64 {
        self.live_bytes.load(Ordering::Relaxed)
    }

    /// A batch has freed `freed_bytes` of messages, and left `live_bytes`.
    pub fn note_batch(&self, live_bytes: u64, freed_bytes: u64) {
        self.live_bytes.store(live_bytes, Ordering::Relaxed);
        self.freed_since_last_look.fetch_add(freed_bytes, Ordering::Relaxed);
    }

    /// Does nothing while a drain is still going on, since that would soon call for another compaction. It may block.
    pub fn reclaim_messages_if_quiet(&self) {
        let (store, little) = (&self.store, self.worthwhile_bytes / LITTLE_DIVISOR);
        let lately = self.freed_since_last_look.swap(0, Ordering::Relaxed);
        let freed = self.freed_since_compaction.fetch_add(lately, Ordering::Relaxed) + lately;
        if lately >= little {
            return;
        }
        let is_mostly_garbage = freed >= self.worthwhile_bytes
            && store.file_bytes(Family::Contents) > 2 * self.live_bytes() + self.worthwhile_bytes;
        let is_needed = freed >= little && self.reserve.is_low();
        if (is_mostly_garbage || is_needed) && self.has_room_to_compact(self.live_bytes()) {
            self.freed_since_compaction.store(0, Ordering::Relaxed);
            tokio::task::block_in_place(|| {
                store.compact(Family::Contents);
                // A larger index is mostly of other things, such as another queue's correlations.
                if store.file_bytes(Family::Index) <= freed || self.reserve.is_low() {
                    store.compact(Family::Index);
                }
            });
        }
    }

    /// It may block.
    pub fn reclaim_dedup_keys(&self) {
        tokio::task::block_in_place(|| {
            let expired = self.store.expired_dedup_bytes();
            // A compaction may end between the two reads, and make the second the smaller.
            let live = self.store.file_bytes(Family::Dedup).saturating_sub(expired);
            let is_worth_it = expired >= self.worthwhile_bytes && (expired > live || self.reserve.is_low());
            if is_worth_it && self.has_room_to_compact(live) {
                self.store.compact(Family::Dedup);
            }
        });
    }

    /// A compaction writes its output before it frees its input. One that might fill the disk is left until more has
    /// been freed.
    fn has_room_to_compact(&self, live_bytes: u64) -> bool {
        self.reserve.measure() > 2 * live_bytes.min(MAX_COMPACTION_BYTES)
    }
}
