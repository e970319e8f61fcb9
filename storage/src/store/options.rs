//! How RocksDB is set up, and why.

use std::path::Path;

use rocksdb::{
    BlockBasedIndexType, BlockBasedOptions, Cache, ColumnFamilyDescriptor, DB, DBCompressionType, LogLevel, Options,
};

use super::expiry::DedupExpiry;
use super::from_rocksdb;
use crate::config::{MAX_COMPACTION_BYTES, background_jobs};
use crate::format::keys::Family;
use crate::{Result, Tuning};

/// Table files that stay open. The rest of the process's descriptors are for connections.
const MAX_OPEN_FILES: i32 = 512;
/// Bodies are read whole and mostly in order, so their blocks are large. Other keys are looked up one at a time.
const CONTENTS_BLOCK_BYTES: usize = 16 << 10;
const KEYS_BLOCK_BYTES: usize = 4 << 10;
/// About one look-up in a hundred then reads a table file in vain.
const FILTER_BITS_PER_KEY: f64 = 10.0;
/// One takes writes and one is being flushed. The third lets writes go on when a flush is slow.
const MEMTABLES: i32 = 3;
/// A table file is compacted if three quarters of any stretch of this many keys are deletions, as the head of a queue
/// soon is. Not at half: keys that come and go at random are that, and each flush would rewrite a whole level.
const DELETION_WINDOW_KEYS: usize = 32_768;
const DELETIONS_TO_COMPACT: usize = DELETION_WINDOW_KEYS / 4 * 3;

pub fn family_name(family: Family) -> &'static str {
    match family {
        Family::Index => rocksdb::DEFAULT_COLUMN_FAMILY_NAME,
        Family::Contents => "contents",
        Family::Dedup => "dedup",
    }
}

pub fn open(database: &Options, path: &Path, tuning: &Tuning, expiry: Option<&DedupExpiry>) -> Result<DB> {
    DB::open_cf_descriptors(database, path, families(tuning, expiry)).map_err(from_rocksdb)
}

pub fn database() -> Options {
    // The log has whatever a memtable does, so a stop need not wait for the disk.
    let mut options = with_setting("avoid_flush_during_shutdown=true");
    options.create_if_missing(true);
    options.create_missing_column_families(true);
    // RocksDB writes no log of its own, so all families must reach the disk at the same batch.
    options.set_atomic_flush(true);
    // There is one writer.
    options.set_allow_concurrent_memtable_write(false);
    options.set_max_background_jobs(background_jobs() as i32);
    // Background writes trickle out, and do not pile up in front of a commit's sync.
    options.set_bytes_per_sync(1 << 20);
    options.set_avoid_unnecessary_blocking_io(true);
    options.set_max_open_files(MAX_OPEN_FILES);
    options.set_log_level(LogLevel::Warn);
    options.set_keep_log_file_num(4);
    options.set_stats_dump_period_sec(0);
    options
}

/// Without `expiry` they are only to be read, and RocksDB does not compact them.
pub fn families(tuning: &Tuning, expiry: Option<&DedupExpiry>) -> [ColumnFamilyDescriptor; Family::ALL.len()] {
    // Bodies have a cache of their own, and their large blocks would push the index out of a shared one.
    let [for_contents, for_keys] = [1, 3].map(|quarters| Cache::new_lru_cache(tuning.block_cache_bytes / 4 * quarters));
    Family::ALL.map(|family| {
        let mut table = BlockBasedOptions::default();
        table.set_block_cache(if family == Family::Contents { &for_contents } else { &for_keys });
        table.set_block_size(if family == Family::Contents { CONTENTS_BLOCK_BYTES } else { KEYS_BLOCK_BYTES });
        table.set_bloom_filter(FILTER_BITS_PER_KEY, false);
        // Index and filter blocks are split and charged to the cache, so memory does not grow with the backlog.
        table.set_cache_index_and_filter_blocks(true);
        table.set_pin_l0_filter_and_index_blocks_in_cache(true);
        table.set_index_type(BlockBasedIndexType::TwoLevelIndexSearch);
        table.set_partition_filters(true);

        // Keys of one kind are mostly written in order, so each insert can start where the last of its kind ended.
        let mut options = with_setting("memtable_insert_with_hint_prefix_extractor=rocksdb.FixedPrefix.1");
        options.set_disable_auto_compactions(expiry.is_none());
        options.set_block_based_table_factory(&table);
        options.set_write_buffer_size(tuning.memtable_bytes);
        options.set_max_write_buffer_number(MEMTABLES);
        // What is looked up in a deep queue is seldom in a memtable, and searching one costs as much as a table file.
        options.set_memtable_whole_key_filtering(true);
        options.set_memtable_prefix_bloom_ratio(0.02);
        // A compaction needs room for its output before it frees its input.
        options.set_max_compaction_bytes(MAX_COMPACTION_BYTES);
        // Most messages are gone before they reach the last level, so only that one is worth compressing.
        options.set_compression_type(DBCompressionType::None);
        options.set_bottommost_compression_type(DBCompressionType::Lz4);
        options.add_compact_on_deletion_collector_factory(DELETION_WINDOW_KEYS, DELETIONS_TO_COMPACT, 0.0);
        // What is looked up is nearly always there, so the last level needs no filter.
        options.set_optimize_filters_for_hits(family != Family::Dedup);
        if let Some(expiry) = expiry.filter(|_| family == Family::Dedup) {
            tune_for_dedup_keys(&mut options, expiry.clone());
        }
        ColumnFamilyDescriptor::new(family_name(family), options)
    })
}

/// For those that have no setter.
fn with_setting(setting: &str) -> Options {
    Options::default().get_options_from_string(setting).expect("RocksDB knows this option")
}

/// They come in random order, and are never deleted.
fn tune_for_dedup_keys(options: &mut Options, expiry: DedupExpiry) {
    // Every flush overlaps all of the next level, so levels that are closer in size are rewritten less.
    options.set_level_zero_file_num_compaction_trigger(8);
    options.set_max_bytes_for_level_base(64 << 20);
    options.set_max_bytes_for_level_multiplier(4.0);
    options.set_compaction_filter("pgaq.lapse", move |_, key: &[u8], value: &[u8]| expiry.judge(key, value));
}
