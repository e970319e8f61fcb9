//! The log: every batch since RocksDB last flushed, in three files that are overwritten in turn.
//!
//! Overwriting a file syncs faster than growing one, and faster still past the page cache. A frame is a tag, the batch's
//! number and length, a CRC-32 of those two and of the batch, and then the batch.
//!
//! Invariants:
//! - A file is overwritten only once RocksDB has flushed all its batches, so its stale frames have old numbers.
//! - The tag is random, new at each start, and part of the files' names. So no frame of an earlier start is taken for
//!   a later one's, and no payload can pass for a frame.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use bytes::Buf;
use uuid::Uuid;

use super::directory;
use crate::Result;

const FILES: usize = 3;
/// Direct writes are of whole blocks, from memory that is aligned to one.
const BLOCK_BYTES: usize = 4096;
const BUFFER_BYTES: usize = 1 << 20;
const TAG_BYTES: usize = 8;
const HEAD_BYTES: usize = TAG_BYTES + 20;

type LogTag = [u8; TAG_BYTES];

pub struct Log {
    /// The one being written, and then the others from the oldest.
    files: Vec<LogFile>,
    file_bytes: u64,
    tag: LogTag,
    /// It begins with what the last block of the log holds so far.
    buffer: Aligned,
    end: u64,
}

struct LogFile {
    file: File,
    /// The store's version once its last batch was committed.
    version: u64,
}

struct Aligned(Vec<u8>);

impl Aligned {
    fn new() -> Aligned {
        Aligned(vec![0; BUFFER_BYTES + BLOCK_BYTES])
    }

    fn bytes(&mut self) -> &mut [u8] {
        let start = self.0.as_ptr().addr().wrapping_neg() % BLOCK_BYTES;
        &mut self.0[start..start + BUFFER_BYTES]
    }
}

impl Log {
    /// Takes over the files that are there, and so discards their frames.
    pub fn start(data: &Path, file_bytes: usize) -> Result<Log> {
        let (folder, file_bytes) = (directory::log(data), file_bytes.next_multiple_of(BLOCK_BYTES) as u64);
        directory::create(&folder)?;
        let (tag, mut old, mut files) = (Uuid::new_v4().as_u64_pair().1, files_in(data)?, Vec::new());
        for index in 0..FILES {
            let path = folder.join(format!("{index}-{tag:016x}.log"));
            if let Some((old, _)) = old.pop() {
                fs::rename(old, &path)?;
            }
            let file = File::options().write(true).create(true).truncate(false).open(path)?;
            // Not every file system has direct writes, and the others are only slower.
            #[cfg(target_os = "linux")]
            let _ = rustix::fs::fcntl_setfl(&file, rustix::fs::OFlags::DIRECT);
            shorten(&file, file_bytes)?;
            file.sync_all()?;
            files.push(LogFile { file, version: 0 });
        }
        directory::sync(&folder)?;
        Ok(Log { files, file_bytes, tag: tag.to_be_bytes(), buffer: Aligned::new(), end: 0 })
    }

    /// Fills the files to their size, so that the first commits already overwrite.
    pub fn prime(&self, spare_bytes: u64) -> Result<()> {
        if spare_bytes <= FILES as u64 * self.file_bytes {
            return Ok(());
        }
        let mut zeros = Aligned::new();
        for LogFile { file, .. } in &self.files {
            let length = file.metadata()?.len().next_multiple_of(BLOCK_BYTES as u64);
            for at in (length..self.file_bytes).step_by(BUFFER_BYTES) {
                file.write_all_at(&zeros.bytes()[..BUFFER_BYTES.min((self.file_bytes - at) as usize)], at)?;
            }
            if length < self.file_bytes {
                file.sync_data()?;
            }
        }
        Ok(())
    }

    /// If a batch of this size needs the next file: the version that must be flushed before [`Log::turn`].
    pub fn needs_turn(&self, batch_bytes: usize) -> Option<u64> {
        (self.end > 0 && self.end + (HEAD_BYTES + batch_bytes) as u64 > self.file_bytes).then(|| self.files[1].version)
    }

    /// Leaves the current file, which holds the batches up to `version`.
    pub fn turn(&mut self, version: u64) -> Result<()> {
        (self.files[0].version, self.end) = (version, 0);
        self.files.rotate_left(1);
        shorten(&self.files[0].file, self.file_bytes)
    }

    /// Returns once the frame is synced.
    pub fn append(&mut self, number: u64, batch: &[u8]) -> Result<()> {
        let numbers = [number, batch.len() as u64].map(u64::to_be_bytes);
        let checksum = checksum(numbers.as_flattened(), batch).to_be_bytes();
        let (file, buffer) = (&self.files[0].file, self.buffer.bytes());
        let mut filled = self.end as usize % BLOCK_BYTES;
        let mut at = self.end - filled as u64;
        for mut part in [&self.tag, numbers.as_flattened(), &checksum, batch] {
            while let Some(piece) = part.split_off(..part.len().min(BUFFER_BYTES - filled)).filter(|it| !it.is_empty())
            {
                buffer[filled..filled + piece.len()].copy_from_slice(piece);
                filled += piece.len();
                if filled == BUFFER_BYTES {
                    file.write_all_at(buffer, at)?;
                    (at, filled) = (at + BUFFER_BYTES as u64, 0);
                }
            }
        }
        let padded = filled.next_multiple_of(BLOCK_BYTES);
        buffer[filled..padded].fill(0);
        file.write_all_at(&buffer[..padded], at)?;
        file.sync_data()?;
        if filled > BLOCK_BYTES {
            buffer.copy_within(filled - filled % BLOCK_BYTES..filled, 0);
        }
        self.end = at + filled as u64;
        Ok(())
    }
}

/// One large batch makes its file longer than the others.
fn shorten(file: &File, bytes: u64) -> Result<()> {
    if file.metadata()?.len() > bytes {
        file.set_len(bytes)?;
    }
    Ok(())
}

fn checksum(numbers: &[u8], batch: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(numbers);
    hasher.update(batch);
    hasher.finalize()
}

fn files_in(data: &Path) -> Result<Vec<(PathBuf, LogTag)>> {
    let (folder, mut files) = (directory::log(data), Vec::new());
    for entry in folder.try_exists()?.then(|| folder.read_dir()).transpose()?.into_iter().flatten() {
        let path = entry?.path();
        let tag = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".log")?.split_once('-'));
        if let Some(tag) = tag.and_then(|(_, tag)| u64::from_str_radix(tag, 16).ok()) {
            files.push((path, tag.to_be_bytes()));
        }
    }
    Ok(files)
}

/// The whole batches that are numbered above `flushed`. There are gaps if the log is damaged.
///
/// A file that does not begin with its tag is unused, or else damaged there, and is read only if `thorough`.
pub fn read(data: &Path, flushed: u64, thorough: bool) -> Result<BTreeMap<u64, Vec<u8>>> {
    let mut batches = BTreeMap::new();
    for (path, tag) in files_in(data)? {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        (&file).take(TAG_BYTES as u64).read_to_end(&mut bytes)?;
        if thorough || bytes == tag {
            file.read_to_end(&mut bytes)?;
        }
        let (tags, mut rest, mut last) = (memchr::memmem::Finder::new(&tag), &bytes[..], 0);
        while let Some(at) = tags.find(rest) {
            rest = &rest[at + TAG_BYTES..];
            if let Some((number, batch, after)) = frame(rest) {
                // The rest is of an earlier lap.
                if number < std::mem::replace(&mut last, number) {
                    break;
                }
                batches.extend((number > flushed).then(|| (number, batch.to_vec())));
                rest = after;
            }
        }
        // Each direct write would have to drop what the page cache has of its blocks.
        #[cfg(target_os = "linux")]
        let _ = rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed);
    }
    Ok(batches)
}

/// `bytes` follow a tag. Returns the batch's number, the batch, and the bytes after it.
fn frame(bytes: &[u8]) -> Option<(u64, &[u8], &[u8])> {
    let (mut head, rest) = bytes.split_at_checked(HEAD_BYTES - TAG_BYTES)?;
    let (number, length, stored) = (head.get_u64(), head.get_u64(), head.get_u32());
    let (batch, after) = rest.split_at_checked(length.try_into().ok()?)?;
    (checksum(&bytes[..16], batch) == stored).then_some((number, batch, after))
}
