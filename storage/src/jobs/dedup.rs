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

pub fn run_due(core: &Core) {
    let (store, tuning) = (&core.services.store, &core.services.tuning);
    store.let_lapse(core.clock.now());
    tokio::task::block_in_place(|| {
        let bytes = store.file_bytes(Family::Dedup);
        if bytes >= tuning.reclaim_bytes as u64 && store.lapsed_bytes() > bytes / 2 && has_room_to_compact(core, bytes)
        {
            store.compact(Family::Dedup);
        }
        store.refresh_sieve(tuning.sieve_bytes, &core.stop);
    });
}
