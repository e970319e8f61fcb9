//! Lets go of dedup keys whose window has ended, and keeps the filter of the others fresh.

use std::time::Duration;

use super::reclaim::has_room_to_compact;
use crate::Result;
use crate::engine::Core;
use crate::format::keys::Family;

const PERIOD: Duration = Duration::from_secs(30);

pub async fn run(core: &Core) -> Result<()> {
    loop {
        run_due(core);
        core.stop.unless_fired(tokio::time::sleep(PERIOD)).await?;
    }
}

/// Compacts when most keys have expired, or when the disk is so full that fewer are worth it.
pub fn run_due(core: &Core) {
    let (store, tuning) = (&core.services.store, &core.services.tuning);
    tokio::task::block_in_place(|| {
        let expired = store.expired_dedup_bytes();
        let live = store.file_bytes(Family::Dedup).saturating_sub(expired);
        if expired >= tuning.reclaim_bytes as u64
            && (expired > live || core.reserve.is_low())
            && has_room_to_compact(core, live)
        {
            store.compact(Family::Dedup);
        }
        store.refresh_bloom(tuning.bloom_bytes, &core.stop);
    });
}
