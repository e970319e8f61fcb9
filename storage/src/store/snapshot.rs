//! Snapshots that own their store, so that a query can keep one.

use std::sync::Arc;

use rocksdb::DB;

use super::Store;
use crate::{Error, Result};

/// Or why RocksDB could not be brought up to date.
type RawSnapshot<'a> = Result<rocksdb::Snapshot<'a>, String>;

self_cell::self_cell!(
    struct OwnedSnapshot {
        owner: Arc<Store>,
        #[covariant]
        dependent: RawSnapshot,
    }
);

/// The store as it was at one moment. Space is not reclaimed while it lives.
#[derive(Clone)]
pub struct Snapshot(Arc<OwnedSnapshot>);

impl Snapshot {
    pub(crate) fn new(store: Arc<Store>) -> Snapshot {
        Snapshot(Arc::new(OwnedSnapshot::new(store, |store| {
            store
                .current()
                .map(DB::snapshot)
                .map_err(|error| if let Error::Failed(cause) = error { cause } else { error.to_string() })
        })))
    }

    pub(crate) fn raw(&self) -> Result<&rocksdb::Snapshot<'_>> {
        self.0.borrow_dependent().as_ref().map_err(|cause| Error::Failed(cause.clone()))
    }
}
