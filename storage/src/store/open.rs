//! Opening a directory: lock it, look before touching anything, then open it for writing.

use std::fs::File;
use std::path::Path;
use std::sync::atomic::AtomicU64;

use rocksdb::{DB, DBRecoveryMode, WriteBatch, WriteOptions};
use tokio::sync::Semaphore;

use super::lapse::Lapse;
use super::mark::Mark;
use super::reader::Reach;
use super::{Store, caches, directory, from_rocksdb, options};
use crate::format::keys::{Family, Key};
use crate::format::{FORMAT_VERSION, Totals, decode};
use crate::{Error, Result, Tuning};

const SLOW_READ_THREADS: usize = 32;
/// The kernel caches a file in pieces as large as its first writes, and later walks a whole piece on each sync.
const PRIMING_WRITE_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Write,
    Check,
    /// Reads past damage.
    Salvage,
}

impl Store {
    /// Only [`Purpose::Write`] changes the directory, and creates a store if there is none.
    pub fn open(directory: &Path, tuning: &Tuning, purpose: Purpose) -> Result<Store> {
        if purpose == Purpose::Write {
            directory::create(directory)?;
        } else if !directory::database(directory).try_exists()? {
            return Err(Error::unusable(directory, "it holds no store"));
        }
        Store::open_claimed(directory, directory::claim(directory)?, tuning, purpose)
    }

    pub(super) fn open_claimed(directory: &Path, lock: File, tuning: &Tuning, purpose: Purpose) -> Result<Store> {
        // A writable open discards the log beyond a damaged record, and with it the evidence.
        let exists = purpose != Purpose::Write || directory::has_store(directory)?;
        let inspected = exists.then(|| open_read_only(directory, tuning, purpose)).transpose()?;
        let mut recovered = 0;
        if purpose != Purpose::Salvage {
            recovered = inspected.as_ref().map_or(Ok(0), recovered_batches)?;
            Mark::check(directory, recovered)?;
        }
        let lapse = Lapse::default();
        let (db, mark) = match inspected.filter(|_| purpose != Purpose::Write) {
            Some(db) => (db, None),
            None => {
                let path = directory::database(directory);
                let db = DB::open_cf_descriptors(&options::database(tuning), path, options::families(tuning, &lapse));
                (db.map_err(from_rocksdb)?, Some(Mark::open(directory)?))
            }
        };
        let mut synced_writes = WriteOptions::default();
        synced_writes.set_sync(true);
        let store = Store {
            identity: db.get_db_identity().map_err(from_rocksdb)?,
            db,
            directory: directory.to_owned(),
            mark,
            synced_writes,
            point_reads: [Reach::Memory, Reach::Disk].map(Reach::options),
            bodies: caches::bodies(tuning.body_cache_bytes),
            entries: caches::Recent::new(),
            headers: caches::Recent::new(),
            lapse,
            sieve: Default::default(),
            slow_reads: Semaphore::new(SLOW_READ_THREADS),
            syncs: AtomicU64::new(0),
            write_hook: tuning.write_hook.clone(),
            _lock: lock,
        };
        if purpose == Purpose::Write {
            store.write_format()?;
            store.flush()?;
            store.write_mark(recovered)?;
            store.sync_mark()?;
            directory::sync(directory)?;
        }
        Ok(store)
    }

    fn write_format(&self) -> Result<()> {
        let mut batch = self.batch();
        batch.put(Key::Format, &FORMAT_VERSION);
        // A repair finds only the families that have a table file, so none may ever be empty.
        for family in [Family::Contents, Family::Dedup] {
            batch.writes.put_cf(self.family(family), Key::Format.encode(), []);
        }
        self.write(batch)
    }

    /// RocksDB recycles only logs that this process has started after a flush, and then alternates between two.
    pub fn prime_logs(&self, tuning: &Tuning) -> Result<()> {
        for _ in 0..2 {
            for _ in 0..(tuning.memtable_bytes + tuning.memtable_bytes / 8) / PRIMING_WRITE_BYTES {
                let mut padding = WriteBatch::default();
                padding.put_log_data([0; PRIMING_WRITE_BYTES]);
                self.db.write(padding).map_err(from_rocksdb)?;
            }
            self.write_format()?;
            self.flush()?;
        }
        Ok(())
    }
}

fn open_read_only(directory: &Path, tuning: &Tuning, purpose: Purpose) -> Result<DB> {
    let (path, mut database) = (directory::database(directory), options::database(tuning));
    if purpose == Purpose::Salvage {
        database.set_wal_recovery_mode(DBRecoveryMode::SkipAnyCorruptedRecord);
        database.set_paranoid_checks(false);
    }
    // A first start that was killed may not have made every family.
    let present = DB::list_cf(&database, &path).map_err(from_rocksdb)?;
    let (families, absent): (Vec<_>, Vec<_>) = options::families(tuning, &Lapse::default())
        .into_iter()
        .partition(|family| present.iter().any(|name| name == family.name()));
    let db = DB::open_cf_descriptors_read_only(&database, &path, families, false).map_err(from_rocksdb)?;
    let format =
        db.get(Key::Format.encode()).or_else(|error| if purpose == Purpose::Salvage { Ok(None) } else { Err(error) });
    match format.map_err(from_rocksdb)?.map(|bytes| decode(&bytes)).transpose()? {
        Some(found) if found > FORMAT_VERSION => Err(Error::NewerFormat { found, supported: FORMAT_VERSION }),
        // Opening it for writing would make an empty one.
        Some(_) if !absent.is_empty() => {
            Err(Error::Damaged(format!("it has no column family \"{}\"", absent[0].name())))
        }
        None if purpose != Purpose::Write && !absent.is_empty() => {
            Err(Error::unusable(directory, "its store was never fully created"))
        }
        _ => Ok(db),
    }
}

fn recovered_batches(db: &DB) -> Result<u64> {
    let totals = db.get(Key::Totals.encode()).map_err(from_rocksdb)?;
    totals.map_or(Ok(0), |bytes| Ok(decode::<Totals>(&bytes)?.batches))
}
