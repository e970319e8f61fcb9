//! Writes that become durable together, and what the store's caches must learn of them.

use serde::Serialize;

use super::Store;
use crate::format::encode_into;
use crate::format::keys::Key;
use crate::format::writes::{Verb, Writes};

/// Only one exists at a time.
pub struct Batch<'a> {
    pub(super) writes: Writes,
    pub(super) dedup_hashes: Vec<u64>,
    store: &'a Store,
    /// The store's, until this batch is written.
    version: u64,
}

impl<'a> Batch<'a> {
    pub(super) fn new(store: &'a Store, expected_bytes: usize) -> Batch<'a> {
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
