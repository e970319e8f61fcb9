//! Backing up a running store, and restoring one. A directory holds many backups, which share the files they have in common.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::Progress;
use super::new_store::NewStore;
use crate::storage::disk::{free_bytes, tree_bytes};
use crate::store::backups::{Backup, Backups};
use crate::{Error, Result, Session};

/// Each report lists the directory.
const REPORT_PERIOD: Duration = Duration::from_millis(500);
const COPYING: &str = "copying";

impl Session {
    /// The backup holds all that was acknowledged before the call. An interrupted one goes on to its end unobserved.
    pub async fn backup(&mut self, directory: &Path, report: &mut (dyn FnMut(Progress) + Send)) -> Result<Backup> {
        self.access().existing()?.check_superuser("take a backup")?;
        let (cached, reserved) = (self.engine().store().clone(), self.engine().limits().free_disk_bytes);
        let store = cached.uncached().clone();
        let (mut backups, before, total) = tokio::task::block_in_place(|| {
            let backups = Backups::for_writing(directory, &store)?;
            let total = backups.missing_bytes(&store)?;
            let shares_disk = directory.metadata()?.dev() == store.directory().metadata()?.dev();
            let (free, needed) = (free_bytes(directory)?, total + if shares_disk { reserved } else { 0 });
            if free < needed {
                Err(Error::DiskFull { free, needed })
            } else {
                Ok((backups, tree_bytes(directory), total))
            }
        })?;
        report(Progress { step: COPYING, done: 0, total });
        // RocksDB copies files unread, and a backup of a damaged one could not be restored.
        let copy = move || super::check::verify_checksums(&cached, &mut |_| {}).and_then(|()| backups.add(&store));
        let mut copying = tokio::task::spawn_blocking(copy);
        loop {
            match self.interrupt().unless_fired(tokio::time::timeout(REPORT_PERIOD, &mut copying)).await? {
                Ok(outcome) => return outcome.map_err(|error| Error::Io(error.to_string()))?,
                Err(_) => {
                    let done = tokio::task::block_in_place(|| tree_bytes(directory)).saturating_sub(before);
                    report(Progress { step: COPYING, done: done.min(total), total });
                }
            }
        }
    }
}

/// Restores the newest backup into `data`, which must be empty or missing, and verifies the result.
pub fn restore(from: &Path, data: &Path, report: &mut dyn FnMut(Progress)) -> Result<Backup> {
    let mut backups = Backups::for_reading(from)?;
    let backup = backups.newest()?;
    let new = NewStore::begin(data)?;
    std::thread::scope(|scope| {
        let (done, outcome) = mpsc::channel();
        scope.spawn(move || done.send(backups.restore(backup.number, data)));
        loop {
            report(Progress { step: COPYING, done: tree_bytes(data).min(backup.bytes), total: backup.bytes });
            match outcome.recv_timeout(REPORT_PERIOD) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(Error::Io("the copy ended unexpectedly".into())),
            }
        }
    })?;
    report(Progress { step: COPYING, done: backup.bytes, total: backup.bytes });
    new.finish(|store, _| super::check::verify(store, report))?;
    Ok(backup)
}
