//! One file of the log.
//!
//! Overwriting a file syncs faster than growing one, because its size and its blocks need not be synced too. It is
//! faster still with direct writes, which go past the page cache.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::frame::LogTag;
use crate::{Result, directory};

/// Direct writes are of whole blocks, from memory that is aligned to one.
pub const BLOCK_BYTES: usize = 4096;
/// Nearly every batch fits, and so takes one write. A larger one goes out in pieces of this size.
const BUFFER_BYTES: usize = 1 << 20;

pub struct AlignedBuffer(Vec<u8>);

impl AlignedBuffer {
    pub fn new() -> AlignedBuffer {
        AlignedBuffer(vec![0; BUFFER_BYTES + BLOCK_BYTES])
    }

    fn bytes(&mut self) -> &mut [u8] {
        let address = self.0.as_ptr().addr();
        let start = address.next_multiple_of(BLOCK_BYTES) - address;
        &mut self.0[start..start + BUFFER_BYTES]
    }
}

pub struct Segment {
    file: File,
    /// The last batch that it held when the log left it, or zero if that has not happened since the start.
    pub last_batch: u64,
}

impl Segment {
    pub fn open(path: &Path, max_bytes: u64) -> Result<Segment> {
        let file = File::options().write(true).create(true).truncate(false).open(path)?;
        // Not every file system has direct writes, and the others are only slower.
        #[cfg(target_os = "linux")]
        let _ = rustix::fs::fcntl_setfl(&file, rustix::fs::OFlags::DIRECT);
        let segment = Segment { file, last_batch: 0 };
        segment.shorten_to(max_bytes)?;
        segment.file.sync_all()?;
        Ok(segment)
    }

    /// Undoes the growth that one large batch has caused.
    pub fn shorten_to(&self, bytes: u64) -> Result<()> {
        if self.file.metadata()?.len() > bytes {
            self.file.set_len(bytes)?;
        }
        Ok(())
    }

    /// Appends zeros until the file has this size.
    pub fn fill_to(&self, bytes: u64) -> Result<()> {
        let length = self.file.metadata()?.len().next_multiple_of(BLOCK_BYTES as u64);
        if length < bytes {
            let mut zeros = AlignedBuffer::new();
            for at in (length..bytes).step_by(BUFFER_BYTES) {
                self.file.write_all_at(&zeros.bytes()[..BUFFER_BYTES.min((bytes - at) as usize)], at)?;
            }
            self.file.sync_data()?;
        }
        Ok(())
    }

    /// Writes `parts` one after the other from `start`, and returns where they end.
    ///
    /// Only whole blocks can be written. So `buffer` must begin with the part of the block that lies before `start`,
    /// and it is left so for the next call.
    pub fn write_and_sync(&self, start: u64, parts: [&[u8]; 2], buffer: &mut AlignedBuffer) -> Result<u64> {
        let buffer = buffer.bytes();
        let mut filled = start as usize % BLOCK_BYTES;
        let mut at = start - filled as u64;
        for mut part in parts {
            while !part.is_empty() {
                let (piece, rest) = part.split_at(part.len().min(BUFFER_BYTES - filled));
                buffer[filled..filled + piece.len()].copy_from_slice(piece);
                (filled, part) = (filled + piece.len(), rest);
                if filled == BUFFER_BYTES {
                    self.file.write_all_at(buffer, at)?;
                    (at, filled) = (at + BUFFER_BYTES as u64, 0);
                }
            }
        }
        let padded = filled.next_multiple_of(BLOCK_BYTES);
        buffer[filled..padded].fill(0);
        self.file.write_all_at(&buffer[..padded], at)?;
        self.file.sync_data()?;
        if filled > BLOCK_BYTES {
            buffer.copy_within(filled - filled % BLOCK_BYTES..filled, 0);
        }
        Ok(at + filled as u64)
    }
}

pub fn file_name(index: usize, tag: LogTag) -> String {
    format!("{index}-{:016x}.log", u64::from_be_bytes(tag))
}

/// The log's files in a data directory, each with the tag that its name has.
pub fn list(data: &Path) -> Result<Vec<(PathBuf, LogTag)>> {
    let (folder, mut files) = (directory::log(data), Vec::new());
    if !folder.try_exists()? {
        return Ok(files);
    }
    for entry in folder.read_dir()? {
        let path = entry?.path();
        let parts = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".log")?.split_once('-'));
        if let Some(tag) = parts.and_then(|(_, tag)| u64::from_str_radix(tag, 16).ok()) {
            files.push((path, tag.to_be_bytes()));
        }
    }
    Ok(files)
}
