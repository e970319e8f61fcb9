//! A log and RocksDB, behind typed keys. Nothing outside this folder uses either directly.

pub mod backups;
mod batch;
mod bloom;
mod caches;
mod damage;
mod deferred;
pub mod directory;
mod expiry;
mod fetchers;
mod log;
pub mod mark;
mod mirror;
mod net_effect;
pub mod open;
mod options;
pub mod reader;
mod reads;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use parking_lot::Mutex;
use rocksdb::{ColumnFamily, CompactOptions, DB, ErrorKind, FlushOptions, ReadOptions};
use tokio::sync::{Notify, Semaphore};

pub use self::batch::Batch;
use self::bloom::BloomFilter;
use self::caches::{BodyCache, Recent};
use self::deferred::Deferred;
pub use self::deferred::WRITE_WEIGHT;
use self::expiry::DedupExpiry;
use self::fetchers::Fetchers;
use self::log::Log;
use self::mark::HighWaterMark;
use self::mirror::Mirror;
use self::reader::{Reach, Reader};
use crate::format::body::Body;
use crate::format::entry::{Entry, Header};
use crate::format::ids::{Address, RunId};
use crate::format::keys::Family;
use crate::{Error, Result, WriteHook};

const MAX_EXPECTED_BATCH_BYTES: usize = 1 << 20;

pub struct Store {
    db: DB,
    directory: PathBuf,
    pub identity: Vec<u8>,
    /// `None` if the store is open only for reading.
    writer: Option<(Mutex<Log>, HighWaterMark)>,
    deferred: Deferred,
    /// The version that RocksDB's table files are known to have.
    flushed: AtomicU64,
    log_turned: Notify,
    last_batch_bytes: AtomicUsize,
    /// For point reads without a snapshot, by [`Reach`].
    point_reads: [ReadOptions; 2],
    bodies: BodyCache,
    entries: Recent<Address, Option<Arc<Entry>>>,
    headers: Recent<RunId, Option<Header>>,
    expiry: DedupExpiry,
    bloom: BloomFilter,
    fetchers: Fetchers,
    /// Bounds the threads that slow reads occupy.
    slow_reads: Semaphore,
    syncs: AtomicU64,
    write_hook: Option<WriteHook>,
    /// These two come last, so that they stay until RocksDB has closed.
    mirror: Option<Mirror>,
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
        Batch::new(self, self.last_batch_bytes.load(Ordering::Relaxed) * 5 / 4)
    }

    /// Returns once the batch, which is the store's `number`th, is synced. Readers see it only then.
    pub fn commit(&self, batch: Batch<'_>, number: u64) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        let (log, mark) = self.writer.as_ref().ok_or_else(|| Error::Io("the store is open only for reading".into()))?;
        self.limit_lag()?;
        let mut log = log.lock();
        if let Some(overwritten) = log.needs_turn(batch.bytes()) {
            if self.flushed.load(Ordering::SeqCst) < overwritten {
                tokio::task::block_in_place(|| self.flush())?;
            }
            log.turn(self.version())?;
            self.log_turned.notify_one();
        }
        if let Some(hook) = &self.write_hook {
            hook()?;
        }
        log.append(number, &batch.writes.bytes)?;
        self.last_batch_bytes.store(batch.bytes().min(MAX_EXPECTED_BATCH_BYTES), Ordering::Relaxed);
        self.defer(batch.writes);
        self.bloom.add(&batch.dedup_hashes);
        self.syncs.fetch_add(1, Ordering::Relaxed);
        mark.write(number)
    }

    /// Rings when a file of the log is full, and [`Store::flush`] would free it.
    pub fn log_has_turned(&self) -> &Notify {
        &self.log_turned
    }

    /// Moves all that is committed into table files. It blocks.
    pub fn flush(&self) -> Result<()> {
        let version = self.version();
        self.apply_deferred()?;
        self.db.flush_cfs_opt(&self.families(), &FlushOptions::default()).map_err(from_rocksdb)?;
        self.flushed.fetch_max(version, Ordering::SeqCst);
        Ok(())
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn syncs(&self) -> u64 {
        self.syncs.load(Ordering::Relaxed)
    }

    pub fn sync_mark(&self) -> Result<()> {
        self.writer.as_ref().map_or(Ok(()), |(_, mark)| mark.sync())
    }

    pub fn cache_body(&self, run: RunId, body: Arc<Body>) {
        self.bodies.insert(run, body);
    }

    /// Only between commits, and by whoever makes them.
    pub fn cache_entry(&self, address: Address, entry: Arc<Entry>) {
        self.entries.insert(address, self.version(), Some(entry));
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
        if let Ok(db) = self.current() {
            db.compact_range_cf_opt(self.family(family), None::<&[u8]>, None::<&[u8]>, &options);
        }
    }

    /// Cuts a running [`Store::compact`] short. No commit may follow.
    pub fn stop_compacting(&self) {
        self.db.cancel_all_background_work(false);
    }
}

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
