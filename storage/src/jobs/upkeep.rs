//! Follows the log: gives RocksDB what has been committed, and has it flush what a full file holds.

use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot};

use crate::engine::Core;
use crate::store::Store;
use crate::{Error, Result};

pub async fn apply(core: &Core) -> Result<()> {
    on_a_thread(core, Store::deferred_are_due, Store::keep_up).await
}

pub async fn flush(core: &Core) -> Result<()> {
    on_a_thread(core, Store::log_has_turned, Store::flush).await
}

/// Does `work` each time that `signal` rings. The thread is kept, since a new one would have to fault its heap in.
async fn on_a_thread(core: &Core, signal: fn(&Store) -> &Notify, work: fn(&Store) -> Result<()>) -> Result<()> {
    let (store, runtime) = (core.services.store.clone(), Handle::current());
    let (wanted, mut unwanted) = oneshot::channel::<()>();
    let mut thread = tokio::task::spawn_blocking(move || {
        while runtime.block_on(async {
            tokio::select! {
                biased;
                _ = &mut unwanted => false,
                () = signal(&store).notified() => true,
            }
        }) {
            work(&store)?;
        }
        Ok(())
    });
    let outcome = core.stop.unless_fired(&mut thread).await;
    drop(wanted);
    if outcome.is_err() {
        let _ = thread.await;
    }
    // Stopping cuts a flush short, and the log still has its batches.
    core.stop.check()?;
    outcome?.map_err(|error| Error::Io(error.to_string()))?
}
