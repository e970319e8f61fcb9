//! The store: RocksDB, which follows the log at a distance.
//!
//! It is given each batch once the log has synced it, and keeps nothing that only an engine could keep up to date. So
//! it stays open from one engine to the next. Typed reads and their caches are in `crate::cache`.
//!
//! A batch passes three numbers in turn: readers see it from `version` on, RocksDB's memtables have it once it is
//! applied, and its table files have it from `flushed` on. Only then may the log overwrite it.

pub mod backups;
mod deferred;
mod expiry;
mod mirror;
mod net_effect;
pub mod open;
mod options;
mod snapshot;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use rocksdb::{ColumnFamily, CompactOptions, DB, ErrorKind, FlushOptions};

use self::deferred::Deferred;
pub use self::deferred::WRITE_WEIGHT;
use self::expiry::DedupExpiry;
use self::mirror::Mirror;
pub use self::snapshot::Snapshot;
use crate::format::keys::Family;
use crate::{Error, Result};

pub struct Store {
    db: DB,
    deferred: Deferred,
    flushed: AtomicU64,
    expiry: DedupExpiry,
    directory: PathBuf,
    identity: Vec<u8>,
    /// These two come last, so that they stay until RocksDB has closed.
    mirror: Option<Mirror>,
    _lock: File,
}

type Families<'a> = [&'a ColumnFamily; Family::ALL.len()];

impl Store {
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Random, and fixed when the store was made.
    pub fn identity(&self) -> &[u8] {
        &self.identity
    }

    pub fn family(&self, family: Family) -> &ColumnFamily {
        self.db.cf_handle(options::family_name(family)).expect("every family is opened with the store")
    }

    fn families(&self) -> Families<'_> {
        Family::ALL.map(|family| self.family(family))
    }

    /// The last batch that RocksDB's table files are known to have.
    pub fn flushed(&self) -> u64 {
        self.flushed.load(Ordering::SeqCst)
    }

    /// Moves all that is committed into table files. It blocks.
    pub fn flush(&self) -> Result<()> {
        let version = self.version();
        self.apply_deferred()?;
        self.db.flush_cfs_opt(&self.families(), &FlushOptions::default()).map_err(from_rocksdb)?;
        self.flushed.fetch_max(version, Ordering::SeqCst);
        Ok(())
    }

    /// The size of a family's table files.
    pub fn file_bytes(&self, family: Family) -> u64 {
        let bytes = self.db.property_int_value_cf(self.family(family), "rocksdb.live-sst-files-size");
        bytes.ok().flatten().unwrap_or(0)
    }

    /// Flushes, and compacts a whole family. It blocks for a time proportional to the live data.
    pub fn compact(&self, family: Family) {
        let mut options = CompactOptions::default();
        options.set_exclusive_manual_compaction(false);
        if let Ok(db) = self.current() {
            db.compact_range_cf_opt(self.family(family), None::<&[u8]>, None::<&[u8]>, &options);
        }
    }

    /// Cuts a running flush or compaction short. RocksDB cannot start them again, so no batch may follow.
    pub fn stop_background_work(&self) {
        self.db.cancel_all_background_work(false);
    }
}

pub fn from_rocksdb(error: rocksdb::Error) -> Error {
    match error.kind() {
        ErrorKind::Corruption => {
            tracing::error!(%error, "the store is damaged");
            Error::Damaged(error.into_string())
        }
        // RocksDB looks only for files that its own records name.
        ErrorKind::IOError if error.as_ref().contains("No such file") => Error::Damaged(error.into_string()),
        _ => Error::Io(error.into_string()),
    }
}
