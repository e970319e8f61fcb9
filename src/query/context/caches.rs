//! Where a run keeps what it computes once, such as the index of a subquery or the rows of a WITH query.

use std::any::Any;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use pgaq_values::{Error, Result};

use super::memory::MemoryReservation;

pub(crate) struct RunCaches {
    /// By the identity of a relation or a scalar.
    entries: Mutex<HashMap<usize, Arc<dyn Any + Send + Sync>>>,
    /// Counts the entries that do not count themselves.
    pub(crate) memory: MemoryReservation,
}

impl RunCaches {
    pub(super) fn new(memory: MemoryReservation) -> RunCaches {
        RunCaches { entries: Mutex::default(), memory }
    }

    /// `make` may use the caches too, so it runs with no lock held.
    pub(crate) fn entry<T: Any + Send + Sync>(
        &self,
        identity: usize,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let known = self.entries.lock().get(&identity).cloned();
        let entry = match known {
            Some(entry) => entry,
            None => {
                let entry: Arc<dyn Any + Send + Sync> = Arc::new(make()?);
                self.entries.lock().insert(identity, entry.clone());
                entry
            }
        };
        entry.downcast().map_err(|_| Error::internal("two caches have one key"))
    }

    /// The entries are dropped with no lock held, since one may hold a suspended query.
    pub(super) fn clear(&self) {
        let entries = std::mem::take(&mut *self.entries.lock());
        drop(entries);
    }
}
