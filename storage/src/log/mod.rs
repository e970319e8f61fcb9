//! The write-ahead log: every batch since RocksDB last flushed, in three files that are overwritten in turn.
//!
//! It knows a batch only as a number and some bytes, and knows nothing of the store.
//!
//! Invariants:
//! - Batches are numbered one by one, with no gap.
//! - A file is overwritten only once RocksDB has flushed all its batches, so its stale frames have old numbers.
//! - The tag is random, new at each start, and part of the files' names. So no frame of an earlier start is taken for
//!   a later one's, and no payload can pass for a frame.

mod frame;
pub mod mark;
mod replay;
mod segment;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use uuid::Uuid;

use self::frame::{HEAD_BYTES, LogTag};
use self::mark::HighWaterMark;
pub use self::replay::read_batches;
use self::segment::{AlignedBuffer, BLOCK_BYTES, Segment};
use crate::failure::ensure;
use crate::{Result, directory};

/// One file is written and one is being flushed. The third lets commits go on when a flush is slow.
const SEGMENTS: usize = 3;

pub struct Log {
    /// The one being written, and then the others from the oldest.
    segments: Vec<Segment>,
    segment_bytes: u64,
    tag: LogTag,
    /// It begins with what the last block of the log holds so far, since the next append writes that block again.
    buffer: AlignedBuffer,
    /// Where the next frame goes in the first of `segments`.
    end: u64,
    last_batch: u64,
    mark: Arc<HighWaterMark>,
}

impl Log {
    /// Takes over the files that are there, and so discards their frames. RocksDB must have flushed every batch up to
    /// `last_batch`, after which this log goes on.
    pub fn start(data: &Path, segment_bytes: usize, last_batch: u64) -> Result<Log> {
        let mark = Arc::new(HighWaterMark::open(data)?);
        mark.write(last_batch)?;
        mark.sync()?;

        let (folder, segment_bytes) = (directory::log(data), segment_bytes.next_multiple_of(BLOCK_BYTES) as u64);
        directory::create(&folder)?;
        let tag = Uuid::new_v4().as_u64_pair().1.to_be_bytes();
        let (mut old_files, mut segments) = (segment::list(data)?, Vec::new());
        for index in 0..SEGMENTS {
            let path = folder.join(segment::file_name(index, tag));
            if let Some((old_path, _)) = old_files.pop() {
                fs::rename(old_path, &path)?;
            }
            segments.push(Segment::open(&path, segment_bytes)?);
        }
        directory::sync(&folder)?;
        Ok(Log { segments, segment_bytes, tag, buffer: AlignedBuffer::new(), end: 0, last_batch, mark })
    }

    /// Fills the files to their size, so that the first commits already overwrite. It does nothing if that would take
    /// more than `spare_bytes` of the disk.
    pub fn prime(&self, spare_bytes: u64) -> Result<()> {
        if spare_bytes <= SEGMENTS as u64 * self.segment_bytes {
            return Ok(());
        }
        self.segments.iter().try_for_each(|segment| segment.fill_to(self.segment_bytes))
    }

    /// Each append writes the mark, and leaves it to be synced through this.
    pub fn mark(&self) -> &Arc<HighWaterMark> {
        &self.mark
    }

    /// If a batch of this size needs the next file: the last batch in that file, which RocksDB must have flushed
    /// before [`Log::turn`]. An empty file takes a batch of any size.
    pub fn needs_turn(&self, batch_bytes: usize) -> Option<u64> {
        let overflows = self.end + (HEAD_BYTES + batch_bytes) as u64 > self.segment_bytes;
        (self.end > 0 && overflows).then(|| self.segments[1].last_batch)
    }

    /// Goes on to the oldest file. RocksDB has `flushed` every batch up to that one.
    pub fn turn(&mut self, flushed: u64) -> Result<()> {
        ensure(self.segments[1].last_batch <= flushed, "a file of the log is overwritten only once it is flushed")?;
        self.segments[0].last_batch = self.last_batch;
        self.segments.rotate_left(1);
        self.end = 0;
        self.segments[0].shorten_to(self.segment_bytes)
    }

    /// Returns once the batch is synced. After an error the log's end is unknown, and it must not be used again.
    pub fn append(&mut self, number: u64, batch: &[u8]) -> Result<()> {
        ensure(number == self.last_batch + 1, "the log numbers its batches one by one")?;
        let head = frame::head(self.tag, number, batch);
        self.end = self.segments[0].write_and_sync(self.end, [&head, batch], &mut self.buffer)?;
        self.last_batch = number;
        self.mark.write(number)
    }
}
