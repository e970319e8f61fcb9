//! Opening RocksDB: a look that touches nothing, and then the open itself.

use std::fs::File;
use std::path::Path;
use std::sync::atomic::AtomicU64;

use rocksdb::DB;

use super::deferred::Deferred;
use super::expiry::DedupExpiry;
use super::mirror::Mirror;
use super::{Store, from_rocksdb, options};
use crate::format::keys::{Family, Key};
use crate::format::writes::{Verb, Writes};
use crate::format::{FORMAT_VERSION, Totals, decode, encode_into};
use crate::{Error, Result, Tuning, directory};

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
    /// Whether damage is an error.
    pub fn is_strict(self) -> bool {
        matches!(self, Purpose::Write | Purpose::Check)
    }
}

impl Store {
    /// `lock` is the directory's, and `flushed` is what [`inspect`] has returned. The caller then replays the log.
    ///
    /// Only [`Purpose::Write`] changes the directory, and creates a store if there is none.
    pub fn open(directory: &Path, lock: File, tuning: &Tuning, purpose: Purpose, flushed: u64) -> Result<Store> {
        let expiry = DedupExpiry::default();
        let mirror = (purpose != Purpose::Write).then(|| Mirror::of(directory)).transpose()?;
        let db = match &mirror {
            Some(mirror) => mirror.open(tuning, purpose == Purpose::Rebuild)?,
            None => options::open(&options::database(), &directory::database(directory), tuning, Some(&expiry))?,
        };
        if purpose == Purpose::Rebuild {
            // It could not be inspected before it was rebuilt.
            format_of(&db, purpose)?;
        }
        Ok(Store {
            identity: db.get_db_identity().map_err(from_rocksdb)?,
            db,
            deferred: Deferred::new(flushed, tuning.deferred_bytes),
            flushed: AtomicU64::new(flushed),
            expiry,
            directory: directory.to_owned(),
            mirror,
            _lock: lock,
        })
    }

    /// Writes the format version, which is the one write that is in no batch. It goes into every family, because a
    /// repair finds only the families that have a table file.
    pub fn write_format(&self) -> Result<()> {
        let mut format = Writes::default();
        for family in Family::ALL {
            format.push(Verb::Put, family, &Key::Format.encode(), |bytes| encode_into(&FORMAT_VERSION, bytes));
        }
        self.apply_deferred()?;
        self.write_to_rocksdb(&[format], true)
    }

    pub fn totals(&self) -> Result<Totals> {
        totals_of(self.current()?)
    }
}

/// Refuses a store that a writable open would harm. Returns how many batches RocksDB has.
pub fn inspect(directory: &Path, tuning: &Tuning, purpose: Purpose) -> Result<u64> {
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
        _ => totals_of(&db)
            .map(|totals| totals.batches)
            .or_else(|error| if purpose.is_strict() { Err(error) } else { Ok(0) }),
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

fn totals_of(db: &DB) -> Result<Totals> {
    let totals = db.get(Key::Totals.encode()).map_err(from_rocksdb)?;
    totals.map_or(Ok(Totals::default()), |bytes| decode(&bytes))
}
