//! What an engine is opened with.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::{Clock, SystemClock};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

pub const MAX_CORRELATION_CHARS: usize = 128;
pub(crate) const MAX_SENDER_BYTES: usize = 128;
pub(crate) const MAX_DEDUP_KEY_BYTES: usize = 256;
pub(crate) const MAX_SUBSCRIBERS: usize = 1024;
pub const MAX_GID_BYTES: usize = 199;
pub const MAX_PREPARED: usize = 10_000;
pub const MAX_TYPE_DEPTH: usize = 16;
pub(crate) const MAX_TYPE_ATTRIBUTES: usize = 4096;
/// The most that one of RocksDB's compactions reads. It needs as much free room for its output.
pub(crate) const MAX_COMPACTION_BYTES: u64 = 384 << 20;

#[derive(Clone)]
pub struct Config {
    pub directory: PathBuf,
    pub clock: Arc<dyn Clock>,
    pub limits: Limits,
    pub tuning: Tuning,
}

impl Config {
    pub fn new(directory: impl Into<PathBuf>) -> Config {
        Config {
            directory: directory.into(),
            clock: Arc::new(SystemClock),
            limits: Limits::default(),
            tuning: Tuning::default(),
        }
    }
}

/// Past these a call is refused.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub payload_bytes: usize,
    pub array_messages: usize,
    /// An array dequeue stops taking messages once it has this many bytes of payload.
    pub array_bytes: usize,
    pub transaction_bytes: usize,
    pub transaction_entries: usize,
    /// With less free space than this, enqueues are refused.
    pub free_disk_bytes: u64,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            payload_bytes: 16 * MIB,
            array_messages: 100_000,
            array_bytes: 64 * MIB,
            transaction_bytes: 1024 * MIB,
            transaction_entries: 1_000_000,
            free_disk_bytes: working_room_bytes().max(1 << 30),
        }
    }
}

/// RocksDB's threads for flushes and compactions.
pub(crate) fn background_jobs() -> u64 {
    std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 8) as u64)
}

/// What RocksDB may write before it frees anything. A quarter of its jobs flush, and the others compact.
fn working_room_bytes() -> u64 {
    let compactions = background_jobs() - (background_jobs() / 4).max(1);
    (compactions + 1) * MAX_COMPACTION_BYTES
}

/// Runs before each write to the log, so that a test can slow it, block it or make it fail.
pub type WriteHook = Arc<dyn Fn() -> std::io::Result<()> + Send + Sync>;

/// Sizes that change speed and memory, never results or durability.
#[derive(Clone)]
pub struct Tuning {
    /// Messages in a run, at most 128. Keys cost RocksDB more than bytes do, and a run's messages share theirs.
    pub run_places: usize,
    /// A run is closed once its body is this large, since dequeuing one of its messages reads all of it.
    pub run_bytes: usize,
    /// Larger payloads are stored apart from the body, so that only the dequeue that wants one reads it.
    pub inline_payload_bytes: usize,
    /// A transaction that holds more than this in memory writes its bodies ahead of its commit. That bounds its memory,
    /// and keeps its commit from holding up everyone else's.
    pub stage_bytes: usize,
    /// Once all transactions together hold this much, small ones do so too.
    pub buffered_bytes: usize,
    /// Entries in one consumer's window, and arrivals in its list of recent ones. A consumer that is no further behind
    /// than this never reads its entries from the store.
    pub window_entries: usize,
    /// Entries and arrivals in all windows and lists together, so that memory does not grow with the consumers.
    pub total_window_entries: usize,
    /// For decoded bodies. An enqueue puts its body there, and a dequeue that follows soon reads nothing.
    pub body_cache_bytes: usize,
    /// For RocksDB's blocks, with its indexes and filters.
    pub block_cache_bytes: usize,
    /// Each of RocksDB's memtables. It is larger than a file of the log, so that it is the log that calls for flushes.
    pub memtable_bytes: usize,
    /// Each of the log's files. RocksDB flushes whenever one is full, and a start replays at most all three.
    pub log_bytes: usize,
    /// How much RocksDB is left behind the log, if nobody reads from it. A key counts as 2 KiB, so this is a few
    /// thousand writes: long enough for a message that is dequeued within milliseconds never to reach RocksDB.
    pub deferred_bytes: usize,
    /// For the filter that spares a new dedup key its look-up. It helps less once there is a key for each byte.
    pub bloom_bytes: usize,
    /// Whether to fill the log's files at the first start, so that commits overwrite instead of appending.
    pub prime_log: bool,
    /// How long a sparse run is left alone before its body is rewritten. One that is being consumed goes sooner.
    pub trim_after: Duration,
    /// Freed messages or expired dedup keys that make a compaction worth its cost.
    pub reclaim_bytes: usize,
    pub write_hook: Option<WriteHook>,
}

impl Default for Tuning {
    fn default() -> Tuning {
        Tuning {
            run_places: 128,
            run_bytes: 32 * KIB,
            inline_payload_bytes: 4 * KIB,
            stage_bytes: 4 * MIB,
            buffered_bytes: 256 * MIB,
            window_entries: 4096,
            total_window_entries: 200_000,
            body_cache_bytes: 32 * MIB,
            block_cache_bytes: 64 * MIB,
            memtable_bytes: 48 * MIB,
            log_bytes: 32 * MIB,
            deferred_bytes: 8 * MIB,
            bloom_bytes: 16 * MIB,
            prime_log: true,
            trim_after: Duration::from_secs(60),
            reclaim_bytes: 16 * MIB,
            write_hook: None,
        }
    }
}

impl Tuning {
    /// For tests that start many engines.
    pub fn small() -> Tuning {
        Tuning {
            body_cache_bytes: 4 * MIB,
            block_cache_bytes: 8 * MIB,
            memtable_bytes: 4 * MIB,
            log_bytes: 4 * MIB,
            bloom_bytes: 64 * KIB,
            prime_log: false,
            ..Tuning::default()
        }
    }
}
