//! An open data directory: its log and its store, and the tasks that look after them.
//!
//! An engine is built on it and borrows its [`BatchWriter`]. That engine can be closed and dropped while the storage stays
//! open, and another started. Nothing here runs timers or commits anything by itself.

pub mod disk;
pub mod reclaim;
pub mod recovery;
mod upkeep;
mod writer;

use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};

use self::disk::{Disk, DiskReserve};
use self::reclaim::Reclaimer;
pub use self::writer::BatchWriter;
use crate::failure::StorageFailure;
use crate::log::mark::HighWaterMark;
use crate::store::Store;
use crate::tasks::TaskGroup;
use crate::{Config, Error, Result, directory};

/// Clones share it. The directory stays locked until the last one, and every engine and snapshot, has gone.
#[derive(Clone)]
pub struct Storage {
    pub(crate) config: Config,
    pub(crate) store: Arc<Store>,
    pub(crate) failure: Arc<StorageFailure>,
    pub(crate) reserve: Arc<DiskReserve>,
    pub(crate) reclaimer: Arc<Reclaimer>,
    /// An engine's committer holds this lock for its whole life.
    writer: Arc<Mutex<BatchWriter>>,
    mark: Arc<HighWaterMark>,
    upkeep: Arc<TaskGroup>,
}

impl Storage {
    /// Replays the log into the store. It creates the directory, with mode 0700, if that is missing.
    pub async fn open(config: Config) -> Result<Storage> {
        tokio::task::block_in_place(|| {
            let Config { directory, clock, limits, tuning } = &config;
            directory::create(directory)?;
            let failure = Arc::new(StorageFailure::default());
            let writer = recovery::open_to_write(directory, directory::lock_data(directory)?, tuning, failure.clone())?;
            let (store, mark) = (writer.store().clone(), writer.log().mark().clone());
            store.let_keys_expire(clock.clone());
            let reserve = Arc::new(DiskReserve::new(directory.clone(), limits.free_disk_bytes));
            if tuning.prime_log {
                writer.log().prime(reserve.measure().saturating_sub(limits.free_disk_bytes))?;
            }
            let reclaimer = Arc::new(Reclaimer::new(store.clone(), reserve.clone(), tuning.reclaim_bytes as u64)?);
            let mut tasks = TaskGroup::new(failure.clone());
            upkeep::start(&mut tasks, &writer, &reserve, &reclaimer);
            let (writer, upkeep) = (Arc::new(Mutex::new(writer)), Arc::new(tasks));
            Ok(Storage { config, store, failure, reserve, reclaimer, writer, mark, upkeep })
        })
    }

    /// Waits until no engine runs on it, and then ends its background work for good.
    pub async fn close(&self) -> Result<()> {
        let _writer = self.writer.lock().await;
        self.upkeep.ask_to_stop();
        self.store.stop_background_work();
        self.upkeep.join().await;
        self.mark.sync()
    }

    /// The right to commit, which one engine has at a time.
    pub(crate) fn lend_writer(&self) -> Result<OwnedMutexGuard<BatchWriter>> {
        let writer = self.writer.clone().try_lock_owned().map_err(|_| Error::Locked(self.config.directory.clone()))?;
        self.upkeep.stop_signal().check().map_err(|_| Error::Closed)?;
        self.failure.check()?;
        Ok(writer)
    }

    /// It lists the data directory, and so may block.
    pub(crate) fn disk(&self) -> Disk {
        let free_bytes = self.reserve.measure();
        let store_bytes = disk::tree_bytes(&self.config.directory);
        Disk { store_bytes, live_bytes: self.reclaimer.live_bytes(), free_bytes, is_low: self.reserve.is_low() }
    }
}
