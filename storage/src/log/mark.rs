//! The high-water mark: how far the log had got, kept outside the log.
//!
//! Recovery stops at the first batch that the log lacks. That is right for a torn last write, which was never
//! acknowledged, and wrong for anything before it. A store that recovers to less than its mark has lost acknowledged
//! commits.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::{Error, Result};

pub const MARK_FILE: &str = "mark";

pub struct HighWaterMark(File);

impl HighWaterMark {
    pub fn open(directory: &Path) -> Result<HighWaterMark> {
        Ok(HighWaterMark(
            File::options().read(true).write(true).create(true).truncate(false).open(directory.join(MARK_FILE))?,
        ))
    }

    /// Fails unless a store that has `recovered` so many batches has all that were acknowledged, and all that
    /// its log shows were `written`.
    pub fn check(directory: &Path, recovered: u64, written: u64) -> Result<()> {
        let bytes = match std::fs::read(directory.join(MARK_FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            bytes => bytes?,
        };
        let mark =
            bytes.first_chunk().map(|batches| u64::from_be_bytes(*batches)).filter(|mark| bytes == encode(*mark));
        let fault = match mark.map(|mark| mark.max(written)) {
            Some(mark) if recovered >= mark => return Ok(()),
            Some(mark) => format!("its log ends at commit {recovered}, but commits up to {mark} were acknowledged"),
            // A first start was cut short before it synced the file, and so before any commit.
            None if recovered == 0 && written == 0 && bytes.iter().all(|byte| *byte == 0) => return Ok(()),
            None => format!("the file \"{MARK_FILE}\" is missing or fails its checksum"),
        };
        Err(Error::Damaged(fault))
    }

    /// Call only after the log is synced up to that batch.
    pub fn write(&self, batches: u64) -> Result<()> {
        Ok(self.0.write_all_at(&encode(batches), 0)?)
    }

    pub fn sync(&self) -> Result<()> {
        Ok(self.0.sync_data()?)
    }
}

fn encode(batches: u64) -> [u8; 12] {
    let mut bytes = [0; 12];
    bytes[..8].copy_from_slice(&batches.to_be_bytes());
    bytes[8..].copy_from_slice(&crc32fast::hash(&batches.to_be_bytes()).to_be_bytes());
    bytes
}
