//! A stand-in for a store that must not be changed, so that its log can be replayed all the same.
//!
//! It is a temporary folder with copies of RocksDB's small files, and links to its table files, which are never written
//! again. What is replayed stays in memory.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rocksdb::DB;
use tempfile::TempDir;

use super::{Store, from_rocksdb, options};
use crate::{Error, HashSet, Result, Tuning, directory};

pub struct Mirror {
    folder: TempDir,
    original: PathBuf,
}

impl Mirror {
    pub fn of(data: &Path) -> Result<Mirror> {
        let folder = tempfile::Builder::new().prefix("pgaq-").permissions(fs::Permissions::from_mode(0o700)).tempdir();
        let unusable = |error| format!("a temporary folder is needed there, or wherever TMPDIR says: {error}");
        let folder = folder.map_err(|error| Error::unusable(&std::env::temp_dir(), unusable(error)))?;
        let original = directory::database(data);
        for file in original.canonicalize()?.read_dir()? {
            let file = file?;
            let (from, to) = (file.path(), folder.path().join(file.file_name()));
            if from.extension().is_some_and(|extension| extension == "sst") {
                symlink(from, to)?;
            } else if from.is_file() {
                fs::write(to, fs::read(from)?)?;
            }
        }
        Ok(Mirror { folder, original })
    }

    pub fn open(&self, tuning: &Tuning, rebuild: bool) -> Result<DB> {
        let mut database = options::database();
        database.set_paranoid_checks(false);
        if rebuild {
            DB::repair(&database, self.folder.path()).map_err(from_rocksdb)?;
        }
        let tuning = Tuning { memtable_bytes: 4 << 30, ..tuning.clone() };
        options::open(&database, self.folder.path(), &tuning, None)
    }
}

impl Store {
    /// Whether the directory has table files that RocksDB's list of files has lost track of.
    pub fn has_unlisted_tables(&self) -> Result<bool> {
        let listed = self.db.live_files().map_err(from_rocksdb)?;
        let listed: HashSet<_> = listed.iter().map(|file| file.name.trim_prefix('/')).collect();
        let mut names = directory::database(self.directory()).read_dir()?.flatten().map(|entry| entry.file_name());
        Ok(names.any(|name| name.to_str().is_some_and(|name| name.ends_with(".sst") && !listed.contains(name))))
    }

    /// `text`, naming the store's own files where it names their stand-ins.
    pub fn with_true_paths(&self, text: &str) -> String {
        let Some(Mirror { folder, original }) = &self.mirror else { return text.to_owned() };
        text.replace(&*folder.path().to_string_lossy(), &original.to_string_lossy())
    }
}
