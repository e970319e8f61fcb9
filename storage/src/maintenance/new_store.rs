//! A data directory that a restore or a salvage is filling. Until that has succeeded, it cannot be opened.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::cache::CachedStore;
use crate::directory::{self, UNFINISHED_FILE};
use crate::log::mark::HighWaterMark;
use crate::storage::{BatchWriter, recovery};
use crate::{Error, Result, Tuning};

pub struct NewStore {
    data: PathBuf,
    lock: File,
}

impl NewStore {
    pub fn begin(data: &Path) -> Result<NewStore> {
        directory::create(data)?;
        if !directory::is_empty(data)? {
            return Err(Error::unusable(data, "it is not empty"));
        }
        let lock = directory::lock_data(data)?;
        File::create(data.join(UNFINISHED_FILE))?;
        HighWaterMark::open(data)?.write(0)?;
        directory::sync(data)?;
        Ok(NewStore { data: data.to_owned(), lock })
    }

    /// Opens it, and lets it be served if `complete` succeeds.
    pub fn finish<T>(self, complete: impl FnOnce(&CachedStore, &mut BatchWriter) -> Result<T>) -> Result<T> {
        let tuning = Tuning::default();
        let mut writer = recovery::open_to_write(&self.data, self.lock, &tuning, Arc::default())?;
        let outcome = complete(&CachedStore::new(writer.store().clone(), &tuning), &mut writer)?;
        writer.store().flush()?;
        writer.log().mark().sync()?;
        fs::remove_file(self.data.join(UNFINISHED_FILE))?;
        directory::sync(&self.data)?;
        Ok(outcome)
    }
}
