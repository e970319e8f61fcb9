//! Writes that become durable together, and what the store's caches must learn of them.

use std::sync::atomic::Ordering;

use serde::Serialize;

use super::CachedStore;
use crate::Result;
use crate::format::encode_into;
use crate::format::keys::Key;
use crate::format::writes::{Verb, Writes};
use crate::storage::BatchWriter;

/// A batch starts with room for a quarter more than the last one took, so that it seldom has to grow. One huge batch
/// counts only for this much, since the room stays taken until RocksDB has the batch.
const MAX_EXPECTED_BYTES: usize = 1 << 20;

/// Only one exists at a time.
pub struct Batch<'a> {
    writes: Writes,
    dedup_hashes: Vec<u64>,
    store: &'a CachedStore,
    /// The store's, until this batch is written.
    version: u64,
}

impl<'a> Batch<'a> {
    pub fn new(store: &'a CachedStore) -> Batch<'a> {
        let expected_bytes = store.last_batch_bytes.load(Ordering::Relaxed) * 5 / 4;
        let writes = Writes { bytes: Vec::with_capacity(expected_bytes), count: 0 };
        Batch { writes, dedup_hashes: Vec::new(), store, version: store.version() }
    }

    pub fn is_empty(&self) -> bool {
        self.writes.count == 0
    }

    pub fn bytes(&self) -> usize {
        self.writes.bytes.len()
    }

    pub fn put<T: Serialize>(&mut self, key: Key<'_>, value: &T) {
        self.write(Verb::Put, key, |bytes| encode_into(value, bytes));
    }

    /// The key must not exist. If it is deleted soon, RocksDB never sees it.
    pub fn insert<T: Serialize>(&mut self, key: Key<'_>, value: &T) {
        self.write(Verb::Insert, key, |bytes| encode_into(value, bytes));
    }

    /// As [`Batch::insert`]. It is the only way to put a body or a payload.
    pub fn insert_contents(&mut self, key: Key<'_>, contents: &[u8]) {
        self.write(Verb::Insert, key, |bytes| bytes.extend_from_slice(contents));
    }

    pub fn delete(&mut self, key: Key<'_>) {
        self.write(Verb::Delete, key, |_| {});
    }

    /// As [`BatchWriter::commit`].
    pub fn commit(self, writer: &mut BatchWriter, number: u64) -> Result<()> {
        if !self.is_empty() {
            self.store.last_batch_bytes.store(self.bytes().min(MAX_EXPECTED_BYTES), Ordering::Relaxed);
        }
        writer.commit(number, self.writes)?;
        self.store.bloom.add(&self.dedup_hashes);
        Ok(())
    }

    fn write(&mut self, verb: Verb, key: Key<'_>, value: impl FnOnce(&mut Vec<u8>)) {
        let encoded = key.encode();
        match key {
            Key::Entry(_, address) => self.store.entries.note_write(address, self.version),
            Key::Header(run) => self.store.headers.note_write(run, self.version),
            Key::Dedup { .. } => self.dedup_hashes.push(self.store.bloom.hash(&encoded)),
            _ => {}
        }
        self.writes.push(verb, key.kind().family(), &encoded, value);
    }
}
