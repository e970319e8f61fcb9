//! The one way that a batch is written: to the log, and once that is synced, to the store.

use std::sync::Arc;

use tokio::sync::Notify;

use crate::failure::{StorageFailure, ensure};
use crate::format::writes::Writes;
use crate::log::Log;
use crate::store::Store;
use crate::{Result, WriteHook};

pub struct BatchWriter {
    log: Log,
    store: Arc<Store>,
    failure: Arc<StorageFailure>,
    log_turned: Arc<Notify>,
    hook: Option<WriteHook>,
}

impl BatchWriter {
    pub fn new(log: Log, store: Arc<Store>, failure: Arc<StorageFailure>, hook: Option<WriteHook>) -> BatchWriter {
        BatchWriter { log, store, failure, log_turned: Arc::default(), hook }
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.store
    }

    /// Rings when a file of the log is full, and [`Store::flush`] would free it.
    pub fn log_turned(&self) -> &Arc<Notify> {
        &self.log_turned
    }

    /// Returns once batch `number` is synced, and readers see it only then. An empty batch is not written, and uses
    /// no number. After an error the caller must report a [`StorageFailure`], which keeps every later batch out of the log.
    pub fn commit(&mut self, number: u64, batch: Writes) -> Result<()> {
        self.failure.check()?;
        if batch.count == 0 {
            return Ok(());
        }
        ensure(number == self.store.version() + 1, "the store takes batches in the order of their numbers")?;
        self.store.limit_lag()?;
        if let Some(overwritten) = self.log.needs_turn(batch.bytes.len()) {
            // The background flush has had a whole file's time, so this wait is rare.
            if self.store.flushed() < overwritten {
                tokio::task::block_in_place(|| self.store.flush())?;
            }
            self.log.turn(self.store.flushed())?;
            self.log_turned.notify_one();
        }
        if let Some(hook) = &self.hook {
            hook()?;
        }
        self.log.append(number, &batch.bytes)?;
        self.store.defer(batch);
        Ok(())
    }
}
