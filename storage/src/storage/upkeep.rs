//! The tasks that an open log and store need whether or not an engine runs on them: apply, flush, sync and reclaim.
//! None of them commits anything, or changes what a read answers.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot};

use super::BatchWriter;
use super::disk::DiskReserve;
use super::reclaim::Reclaimer;
use crate::log::mark::HighWaterMark;
use crate::store::Store;
use crate::tasks::TaskGroup;
use crate::{Error, Interrupt, Result};

/// Syncing the mark with each commit would double the syncs. After a power cut it may be this far behind, and damage
/// to the very end of the log then passes for a torn write.
const MARK_SYNC_PERIOD: Duration = Duration::from_secs(1);
/// Others may fill the disk too, so its free space is measured even while nothing is written.
const SPACE_PERIOD: Duration = Duration::from_secs(1);
/// Dedup windows are mostly hours long, and each look reads a key at both ends of every table file.
const DEDUP_PERIOD: Duration = Duration::from_secs(30);

pub fn start(tasks: &mut TaskGroup, writer: &BatchWriter, reserve: &Arc<DiskReserve>, reclaimer: &Arc<Reclaimer>) {
    let store = writer.store();
    tasks.spawn(|stop| apply(store.clone(), stop));
    tasks.spawn(|stop| flush(store.clone(), writer.log_turned().clone(), stop));
    tasks.spawn(|stop| sync_mark(store.clone(), store.version(), writer.log().mark().clone(), stop));
    tasks.spawn(|stop| watch_space(reserve.clone(), reclaimer.clone(), stop));
    tasks.spawn(|stop| drop_dedup_keys(reclaimer.clone(), stop));
}

/// Gives RocksDB what has been committed.
async fn apply(store: Arc<Store>, stop: Interrupt) -> Result<()> {
    on_a_thread(store, |store| store.deferred_are_due(), |store| store.keep_up(), stop).await
}

/// Has RocksDB flush what a full file of the log holds, so that the file is free when its turn comes again.
async fn flush(store: Arc<Store>, log_turned: Arc<Notify>, stop: Interrupt) -> Result<()> {
    on_a_thread((store, log_turned), |(_, log_turned)| log_turned, |(store, _)| store.flush(), stop).await
}

async fn sync_mark(store: Arc<Store>, mut synced: u64, mark: Arc<HighWaterMark>, stop: Interrupt) -> Result<()> {
    loop {
        stop.sleep(MARK_SYNC_PERIOD).await?;
        let version = store.version();
        if version != synced {
            tokio::task::block_in_place(|| mark.sync())?;
            synced = version;
        }
    }
}

async fn watch_space(reserve: Arc<DiskReserve>, reclaimer: Arc<Reclaimer>, stop: Interrupt) -> Result<()> {
    loop {
        stop.sleep(SPACE_PERIOD).await?;
        reserve.measure();
        reclaimer.reclaim_messages_if_quiet();
    }
}

async fn drop_dedup_keys(reclaimer: Arc<Reclaimer>, stop: Interrupt) -> Result<()> {
    loop {
        reclaimer.reclaim_dedup_keys();
        stop.sleep(DEDUP_PERIOD).await?;
    }
}

/// Does `work` each time that `signal` rings. The thread is kept, since a new one would have to fault its heap in.
async fn on_a_thread<T: Send + Sync + 'static>(
    subject: T,
    signal: fn(&T) -> &Notify,
    work: fn(&T) -> Result<()>,
    stop: Interrupt,
) -> Result<()> {
    let runtime = Handle::current();
    // Dropping `wanted` ends the thread, and so does aborting this task.
    let (wanted, mut unwanted) = oneshot::channel::<()>();
    let mut thread = tokio::task::spawn_blocking(move || {
        loop {
            let is_wanted = runtime.block_on(async {
                tokio::select! {
                    biased;
                    _ = &mut unwanted => false,
                    () = signal(&subject).notified() => true,
                }
            });
            if !is_wanted {
                return Ok(());
            }
            work(&subject)?;
        }
    });
    let outcome = stop.unless_fired(&mut thread).await;
    drop(wanted);
    if outcome.is_err() {
        let _ = thread.await;
    }
    // Stopping cuts a flush short, and the log still has its batches.
    stop.check()?;
    outcome?.map_err(|error| Error::Io(error.to_string()))?
}
