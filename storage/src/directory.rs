//! The data directory: where its parts lie, and its lock.

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

const LOCK_FILE: &str = "lock";
/// Present while a restore or salvage fills the directory, so that half a store is never served.
pub const UNFINISHED_FILE: &str = "unfinished";

pub fn database(directory: &Path) -> PathBuf {
    directory.join("rocksdb")
}

pub fn log(directory: &Path) -> PathBuf {
    directory.join("log")
}

pub fn has_store(directory: &Path) -> Result<bool> {
    Ok(database(directory).join("CURRENT").try_exists()?)
}

pub fn create(directory: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory).map_err(|error| Error::unusable(directory, error))
}

/// A file system's root counts as empty.
pub fn is_empty(directory: &Path) -> Result<bool> {
    let mut entries = directory.read_dir().map_err(|error| Error::unusable(directory, error))?;
    Ok(entries.all(|entry| entry.is_ok_and(|entry| entry.file_name() == "lost+found")))
}

pub fn lock(file: File, taken: impl FnOnce() -> Error) -> Result<File> {
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(taken()),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

/// Takes the directory for this process alone.
pub fn lock_data(directory: &Path) -> Result<File> {
    let file = File::open(directory.join(LOCK_FILE)).or_else(|_| File::create(directory.join(LOCK_FILE)));
    let lock = lock(file.map_err(|error| Error::unusable(directory, error))?, || Error::Locked(directory.to_owned()))?;
    if directory.join(UNFINISHED_FILE).try_exists()? {
        return Err(Error::unusable(
            directory,
            "a restore or salvage into it did not finish. Empty it and start again",
        ));
    }
    Ok(lock)
}

/// A power cut must not take away the names of files whose contents are synced.
pub fn sync(directory: &Path) -> Result<()> {
    let directory = directory.canonicalize()?;
    File::open(&directory)?.sync_all()?;
    if let Some(Ok(parent)) = directory.parent().map(File::open) {
        parent.sync_all()?;
    }
    Ok(())
}
