//! Keeps some of the disk free, because getting rid of messages takes room too.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::{Error, Result};

/// Free space is measured again after this much has been written, and every second.
const MEASURE_AFTER_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Disk {
    /// The files of the data directory.
    pub store_bytes: u64,
    /// The messages that are stored.
    pub live_bytes: u64,
    pub free_bytes: u64,
    /// Whether enqueues are being refused.
    pub is_low: bool,
}

pub struct DiskReserve {
    directory: PathBuf,
    bytes: u64,
    is_low: AtomicBool,
    unmeasured_bytes: AtomicUsize,
}

impl DiskReserve {
    pub fn new(directory: PathBuf, bytes: u64) -> DiskReserve {
        let reserve = DiskReserve { directory, bytes, is_low: false.into(), unmeasured_bytes: 0.into() };
        reserve.measure();
        reserve
    }

    /// Returns the free bytes. A file system that does not tell is taken to have room.
    pub fn measure(&self) -> u64 {
        let free_bytes = free_bytes(&self.directory).unwrap_or(u64::MAX);
        match (self.is_low.swap(free_bytes < self.bytes, Ordering::Relaxed), free_bytes < self.bytes) {
            (false, true) => tracing::warn!(free_bytes, "the disk is nearly full, so enqueues are refused"),
            (true, false) => tracing::info!(free_bytes, "the disk has room again, and enqueues are accepted"),
            _ => {}
        }
        free_bytes
    }

    pub fn note_written(&self, bytes: usize) {
        if self.unmeasured_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes >= MEASURE_AFTER_BYTES {
            self.unmeasured_bytes.store(0, Ordering::Relaxed);
            self.measure();
        }
    }

    pub fn is_low(&self) -> bool {
        self.is_low.load(Ordering::Relaxed)
    }

    /// Fails if new messages must be refused.
    pub fn check(&self) -> Result<()> {
        match self.is_low().then(|| self.measure()) {
            Some(free) if free < self.bytes => Err(Error::DiskFull { free, needed: self.bytes }),
            _ => Ok(()),
        }
    }
}

pub fn free_bytes(path: &Path) -> std::io::Result<u64> {
    let stats = rustix::fs::statvfs(path)?;
    Ok(stats.f_bavail.saturating_mul(stats.f_frsize))
}

/// The size of all files below `path`, but for those that vanish meanwhile.
pub fn tree_bytes(path: &Path) -> u64 {
    let entries = path.read_dir().into_iter().flatten().flatten();
    let size = |entry: std::fs::DirEntry| match entry.metadata() {
        Ok(metadata) if metadata.is_dir() => tree_bytes(&entry.path()),
        metadata => metadata.map_or(0, |metadata| metadata.len()),
    };
    entries.map(size).sum()
}
