//! Telling every part in memory of a batch that has been synced.

use std::sync::Arc;

use crate::cache::CachedStore;
use crate::jobs::sweep::Sweeper;
use crate::jobs::trim::Trimmer;
use crate::live::alarm::Alarm;
use crate::live::registry::Registry;
use crate::live::waits::Waits;
use crate::machine::{CatalogEffect, Effects};
use crate::storage::disk::DiskReserve;
use crate::storage::reclaim::Reclaimer;

/// The parts that hear of each batch. The committer knows none of them.
pub struct Publisher {
    pub registry: Arc<Registry>,
    pub waits: Arc<Waits>,
    pub alarm: Arc<Alarm>,
    pub store: Arc<CachedStore>,
    pub sweeper: Arc<Sweeper>,
    pub trimmer: Arc<Trimmer>,
    pub reserve: Arc<DiskReserve>,
    pub reclaimer: Arc<Reclaimer>,
}

impl Publisher {
    pub fn publish(&self, effects: Effects) {
        self.reserve.note_written(effects.written_bytes);
        // The catalog goes first, since the batch may have made the queues that its other effects are for.
        if !effects.catalog.is_empty() {
            for effect in &effects.catalog {
                if let CatalogEffect::ConsumerRetired { consumer, .. } = effect {
                    self.sweeper.add(*consumer);
                }
            }
            self.registry.publish_catalog(effects.catalog);
        }
        if effects.narrowed {
            self.registry.wake_all();
            self.waits.recheck_rights();
        }
        self.registry.publish_lanes(effects.lanes);
        if let Some(moment) = effects.earliest_timer {
            self.alarm.set(moment);
        }
        effects.freed.iter().for_each(|run| self.store.evict_body(*run));
        self.trimmer.note_batch(&effects.thinned, &effects.freed);
        self.reclaimer.note_batch(effects.totals.live_bytes, effects.freed_bytes);
    }
}
