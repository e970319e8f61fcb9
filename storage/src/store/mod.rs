//! RocksDB, behind typed keys. Nothing outside this folder names it.

pub mod backups;
mod batch;
mod caches;
mod damage;
pub mod directory;
mod lapse;
pub mod mark;
pub mod open;
mod options;
pub mod reader;
mod reads;
mod sieve;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rocksdb::{ColumnFamily, CompactOptions, DB, ErrorKind, FlushOptions, ReadOptions, WriteOptions, properties};
use tokio::sync::Semaphore;

pub use self::batch::Batch;
use self::caches::{BodyCache, Recent};
use self::lapse::Lapse;
use self::mark::Mark;
pub use self::options::MAX_COMPACTION_BYTES;
use self::reader::{Reach, Reader};
use self::sieve::Sieve;
use crate::format::body::Body;
use crate::format::entry::{Entry, Header};
use crate::format::ids::{Address, RunId};
use crate::format::keys::Family;
use crate::{Error, Result, WriteHook};

pub struct Store {
    db: DB,
    directory: PathBuf,
    pub identity: Vec<u8>,
    /// `None` if the store is open only for reading.
    mark: Option<Mark>,
    synced_writes: WriteOptions,
    /// For point reads without a snapshot, by [`Reach`].
    point_reads: [ReadOptions; 2],
    bodies: BodyCache,
    entries: Recent<Address, Option<Arc<Entry>>>,
    headers: Recent<RunId, Option<Header>>,
    lapse: Lapse,
    sieve: Sieve,
    /// Bounds the threads that slow reads occupy.
    slow_reads: Semaphore,
    syncs: AtomicU64,
    write_hook: Option<WriteHook>,
    /// Last, so that the directory stays locked until RocksDB has closed.
    _lock: File,
}

type Families<'a> = [&'a ColumnFamily; Family::ALL.len()];

impl Store {
    fn family(&self, family: Family) -> &ColumnFamily {
        self.db.cf_handle(options::family_name(family)).expect("every family is opened with the store")
    }

    fn families(&self) -> Families<'_> {
        Family::ALL.map(|family| self.family(family))
    }

    /// Reads the newest state, from disk if need be. For threads that may block.
    pub fn reader(&self) -> Reader<'_> {
        Reader::new(self, Reach::Disk)
    }

    pub fn batch(&self) -> Batch<'_> {
        Batch::new(self)
    }

    /// Returns once the batch, which is the store's `number`th, is synced. RocksDB shows it to readers only then.
    pub fn commit(&self, batch: Batch<'_>, number: u64) -> Result<()> {
        if batch.is_empty() { Ok(()) } else { self.write(batch).and_then(|()| self.write_mark(number)) }
    }

    fn write(&self, batch: Batch<'_>) -> Result<()> {
        if let Some(hook) = &self.write_hook {
            hook()?;
        }
        self.db.write_opt(batch.writes, &self.synced_writes).map_err(from_rocksdb)?;
        self.sieve.add(&batch.dedup_hashes);
        self.syncs.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    fn write_mark(&self, batches: u64) -> Result<()> {
        self.mark.as_ref().map_or(Ok(()), |mark| mark.write(batches))
    }

    /// Moves the log into table files, and starts a new one.
    fn flush(&self) -> Result<()> {
        self.db.flush_cfs_opt(&self.families(), &FlushOptions::default()).map_err(from_rocksdb)
    }

    /// Whether RocksDB is holding writes back until its flushes and compactions catch up.
    pub fn is_throttling(&self) -> bool {
        let is_set = |property| self.db.property_int_value(property).is_ok_and(|value| value > Some(0));
        is_set(properties::IS_WRITE_STOPPED) || is_set(properties::ACTUAL_DELAYED_WRITE_RATE)
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Rises with each write that readers can see.
    pub fn version(&self) -> u64 {
        self.db.latest_sequence_number()
    }

    pub fn syncs(&self) -> u64 {
        self.syncs.load(Ordering::Relaxed)
    }

    pub fn sync_mark(&self) -> Result<()> {
        self.mark.as_ref().map_or(Ok(()), Mark::sync)
    }

    pub fn cache_body(&self, run: RunId, body: Arc<Body>) {
        self.bodies.insert(run, body);
    }

    pub fn evict_body(&self, run: RunId) {
        self.bodies.remove(&run);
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
        self.db.compact_range_cf_opt(self.family(family), None::<&[u8]>, None::<&[u8]>, &options);
    }

    /// Cuts a running [`Store::compact`] short. No write may follow.
    pub fn stop_compacting(&self) {
        self.db.cancel_all_background_work(false);
    }
}

type RawSnapshot<'a> = rocksdb::Snapshot<'a>;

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
        Snapshot(Arc::new(OwnedSnapshot::new(store, |store| store.db.snapshot())))
    }
}

fn from_rocksdb(error: rocksdb::Error) -> Error {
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
