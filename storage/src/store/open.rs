//! Opening a directory: lock it, look before touching anything, open it for writing, and replay the log.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use parking_lot::Mutex;
use rocksdb::DB;
use tokio::sync::{Notify, Semaphore};

use super::deferred::Deferred;
use super::expiry::DedupExpiry;
use super::log::{self, Log};
use super::mark::HighWaterMark;
use super::mirror::Mirror;
use super::reader::Reach;
use super::{Store, caches, directory, fetchers, from_rocksdb, options};
use crate::format::keys::{Family, Key};
use crate::format::writes::{Verb, Writes};
use crate::format::{FORMAT_VERSION, Totals, decode, encode_into};
use crate::{Error, Result, Tuning};

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Write,
    Check,
    /// Reads past damage.
    Salvage,
    /// As `Salvage`, with a list of files that RocksDB rebuilds from the files.
    Rebuild,
}

impl Purpose {
    fn is_strict(self) -> bool {
        matches!(self, Purpose::Write | Purpose::Check)
    }
}

impl Store {
    /// Only [`Purpose::Write`] changes the directory, and creates a store if there is none.
    pub fn open(directory: &Path, tuning: &Tuning, purpose: Purpose) -> Result<Store> {
        if purpose == Purpose::Write {
            directory::create(directory)?;
        } else if !directory::database(directory).try_exists()? {
            return Err(Error::unusable(directory, "it holds no store"));
        }
        Store::open_locked(directory, directory::lock_data(directory)?, tuning, purpose)
    }

    pub(super) fn open_locked(directory: &Path, lock: File, tuning: &Tuning, purpose: Purpose) -> Result<Store> {
        let is_new = purpose == Purpose::Write && !directory::has_store(directory)?;
        // Rebuilt families may be of different moments, so all of the log is replayed over them.
        let flushed = if is_new || purpose == Purpose::Rebuild { 0 } else { inspect(directory, tuning, purpose)? };
        let expiry = DedupExpiry::default();
        let mirror = (purpose != Purpose::Write).then(|| Mirror::of(directory)).transpose()?;
        let mirrored = mirror.as_ref().map(|mirror| mirror.open(tuning, purpose == Purpose::Rebuild)).transpose()?;
        if let Some(db) = mirrored.as_ref().filter(|_| purpose == Purpose::Rebuild) {
            format_of(db, purpose)?;
        }
        // A store that has lost its list of files looks new, and the mark must refuse it.
        let logged = if is_new { BTreeMap::new() } else { log::read(directory, flushed, !purpose.is_strict())? };
        let recovered = (flushed + 1..).take_while(|number| logged.contains_key(number)).last().unwrap_or(flushed);
        if purpose.is_strict() {
            // A batch is written only once the one before it is synced, so no torn write leaves a gap.
            let last_written = logged.last_key_value().map_or(0, |(number, _)| *number);
            HighWaterMark::check(directory, recovered, last_written)?;
        }
        let db = match mirrored {
            Some(db) => db,
            None => options::open(&options::database(), &directory::database(directory), tuning, Some(&expiry))?,
        };
        let mut store = Store {
            identity: db.get_db_identity().map_err(from_rocksdb)?,
            db,
            directory: directory.to_owned(),
            writer: None,
            deferred: Deferred::new(tuning.deferred_bytes),
            flushed: AtomicU64::new(0),
            log_turned: Notify::new(),
            last_batch_bytes: AtomicUsize::new(0),
            point_reads: [Reach::Memory, Reach::Disk].map(Reach::options),
            bodies: caches::bodies(tuning.body_cache_bytes),
            entries: caches::Recent::new(),
            headers: caches::Recent::new(),
            expiry,
            bloom: Default::default(),
            fetchers: fetchers::Fetchers::new(),
            slow_reads: Semaphore::new(fetchers::MAX_THREADS),
            syncs: AtomicU64::new(0),
            write_hook: tuning.write_hook.clone(),
            mirror,
            _lock: lock,
        };
        for batch in logged.into_values() {
            let batch = Writes::decode(batch)?;
            // A damaged store's table files may have some of it already.
            store.defer(if purpose.is_strict() { batch } else { batch.repeatable() });
            store.limit_lag()?;
        }
        if purpose == Purpose::Write {
            store.start_writing(tuning, recovered)?;
        }
        store.apply_deferred()?;
        Ok(store)
    }

    fn start_writing(&mut self, tuning: &Tuning, batches: u64) -> Result<()> {
        // A repair finds only the families that have a table file, so none may ever be empty.
        let mut format = Writes::default();
        for family in Family::ALL {
            format.push(Verb::Put, family, &Key::Format.encode(), |bytes| encode_into(&FORMAT_VERSION, bytes));
        }
        self.defer(format);
        self.flush()?;
        let mark = HighWaterMark::open(&self.directory)?;
        mark.write(batches).and_then(|()| mark.sync())?;
        self.writer = Some((Mutex::new(Log::start(&self.directory, tuning.log_bytes)?), mark));
        directory::sync(&self.directory)
    }

    /// Spends disk space on faster commits, unless that takes more than `spare_bytes`.
    pub fn prime(&self, spare_bytes: u64) -> Result<()> {
        self.writer.as_ref().map_or(Ok(()), |(log, _)| log.lock().prime(spare_bytes))
    }
}

/// Refuses a store that a writable open would harm. Returns how many batches RocksDB has.
fn inspect(directory: &Path, tuning: &Tuning, purpose: Purpose) -> Result<u64> {
    let (path, mut database) = (directory::database(directory), options::database());
    database.set_paranoid_checks(purpose.is_strict());
    // A first start that was killed may not have made every family.
    let present = DB::list_cf(&database, &path).map_err(from_rocksdb)?;
    let (families, absent): (Vec<_>, Vec<_>) = options::families(tuning, None)
        .into_iter()
        .partition(|family| present.iter().any(|name| name == family.name()));
    let db = DB::open_cf_descriptors_read_only(&database, &path, families, false).map_err(from_rocksdb)?;
    match format_of(&db, purpose)? {
        // Opening it for writing would make an empty one.
        Some(_) if !absent.is_empty() => {
            Err(Error::Damaged(format!("it has no column family \"{}\"", absent[0].name())))
        }
        None if purpose != Purpose::Write && !absent.is_empty() => {
            Err(Error::unusable(directory, "its store was never fully created"))
        }
        _ => flushed_batches(&db).or_else(|error| if purpose.is_strict() { Err(error) } else { Ok(0) }),
    }
}

/// Refuses a newer one.
fn format_of(db: &DB, purpose: Purpose) -> Result<Option<u32>> {
    let format = db.get(Key::Format.encode()).or_else(|error| if purpose.is_strict() { Err(error) } else { Ok(None) });
    match format.map_err(from_rocksdb)?.map(|bytes| decode(&bytes)).transpose()? {
        Some(found) if found > FORMAT_VERSION => Err(Error::NewerFormat { found, supported: FORMAT_VERSION }),
        format => Ok(format),
    }
}

fn flushed_batches(db: &DB) -> Result<u64> {
    let totals = db.get(Key::Totals.encode()).map_err(from_rocksdb)?;
    totals.map_or(Ok(0), |bytes| Ok(decode::<Totals>(&bytes)?.batches))
}
