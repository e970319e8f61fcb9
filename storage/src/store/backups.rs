//! A directory of RocksDB's incremental backups.

use std::fs::File;
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use rocksdb::backup::{BackupEngine, BackupEngineOptions, RestoreOptions};
use rocksdb::{Env, ErrorKind};

use super::{Store, from_rocksdb};
use crate::{Error, HashSet, Result, directory};

/// The file that shows a directory to be one of backups, and names their store. It is locked while one is written or read.
const LOCK_FILE: &str = "pgaq-backups";
/// Where RocksDB keeps table files, as `<number>_<origin>_<size>.sst`.
const TABLES_FOLDER: &str = "shared_checksum";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backup {
    /// Counts from 1 in each directory.
    pub number: u32,
    /// The size of its files, shared ones included.
    pub bytes: u64,
}

pub struct Backups {
    engine: BackupEngine,
    path: PathBuf,
    lock: File,
}

impl Backups {
    /// Creates the directory if it is missing. RocksDB deletes files that it takes for stale, so any other is refused.
    pub fn for_writing(path: &Path, store: &Store) -> Result<Backups> {
        if path.components().any(|part| part == Component::ParentDir) {
            return Err(Error::unusable(path, "it has \"..\" in it"));
        }
        let data = store.directory();
        let existing = std::path::absolute(path)?.ancestors().find_map(|ancestor| ancestor.canonicalize().ok());
        if existing.is_some_and(|existing| data.canonicalize().is_ok_and(|data| existing.starts_with(data))) {
            return Err(Error::unusable(path, "it is inside the data directory"));
        }
        directory::create(path)?;
        if !path.join(LOCK_FILE).exists() && !directory::is_empty(path)? {
            return Err(Error::unusable(path, "it is not empty, and holds no backups"));
        }
        let file = File::options().create(true).append(true).open(path.join(LOCK_FILE));
        let mut backups = Backups::open(path, file.map_err(|error| Error::unusable(path, error))?)?;
        match std::fs::read(path.join(LOCK_FILE))? {
            owner if owner.is_empty() => {
                backups.lock.write_all(&store.identity).and_then(|()| backups.lock.sync_all())?
            }
            owner if owner != store.identity => return Err(Error::unusable(path, "it holds another store's backups")),
            _ => {}
        }
        Ok(backups)
    }

    pub fn for_reading(path: &Path) -> Result<Backups> {
        let file = File::open(path.join(LOCK_FILE));
        Backups::open(
            path,
            file.map_err(|error| Error::unusable(path, format!("no backup can be read there: {error}")))?,
        )
    }

    fn open(path: &Path, file: File) -> Result<Backups> {
        let lock = directory::lock(file, || Error::unusable(path, "another backup or restore is using it"))?;
        let options = BackupEngineOptions::new(path).map_err(from_rocksdb)?;
        let engine = BackupEngine::open(&options, &Env::new().map_err(from_rocksdb)?).map_err(from_rocksdb)?;
        Ok(Backups { engine, path: path.to_owned(), lock })
    }

    /// Flushes the store, and returns about how much a backup would copy.
    pub fn missing_bytes(&self, store: &Store) -> Result<u64> {
        store.flush()?;
        let identity = |name: &str| {
            let (number, rest) = name.strip_suffix(".sst")?.split_once('_')?;
            Some((format!("{number}.sst"), rest.rsplit_once('_')?.1.parse::<usize>().ok()?))
        };
        let entries = self.path.join(TABLES_FOLDER).read_dir().into_iter().flatten().flatten();
        let present: HashSet<_> = entries.filter_map(|entry| identity(entry.file_name().to_str()?)).collect();
        let files = store.db.live_files().map_err(from_rocksdb)?.into_iter();
        let files = files.map(|file| (file.name.trim_prefix('/').to_owned(), file.size));
        Ok(files.filter(|file| !present.contains(file)).map(|(_, size)| size as u64).sum())
    }

    pub fn add(&mut self, store: &Store) -> Result<Backup> {
        self.engine.create_new_backup_flush(store.current()?, true).map_err(|error| match error.kind() {
            ErrorKind::Corruption => {
                Error::unusable(&self.path, format!("an earlier backup there is damaged: {error}"))
            }
            _ => from_rocksdb(error),
        })?;
        directory::sync(&self.path)?;
        self.newest()
    }

    pub fn newest(&self) -> Result<Backup> {
        let newest = self.engine.get_backup_info().into_iter().max_by_key(|info| info.backup_id);
        let newest = newest.ok_or_else(|| Error::unusable(&self.path, "it holds no finished backup"))?;
        // RocksDB leaves a backup whose description is damaged out of its list.
        let described = self.path.join("meta").read_dir()?.flatten();
        match described.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok()).max() {
            Some(number) if number > newest.backup_id => Err(Error::Damaged(format!(
                "backup {number} cannot be read. To use backup {} instead, delete the file meta/{number}",
                newest.backup_id
            ))),
            _ => Ok(Backup { number: newest.backup_id, bytes: newest.size }),
        }
    }

    /// RocksDB compares each file with the checksum that it had when it was backed up.
    pub fn restore(&mut self, number: u32, data: &Path) -> Result<()> {
        let database = directory::database(data);
        self.engine.restore_from_backup(&database, &database, &RestoreOptions::default(), number).map_err(from_rocksdb)
    }
}
