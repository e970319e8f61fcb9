//! Writes that become durable together, and what the store's caches must learn of them.

use rocksdb::{ColumnFamily, WriteBatch};
use serde::Serialize;

use super::{Families, Store};
use crate::format::encode_into;
use crate::format::keys::Key;

/// Only one exists at a time.
pub struct Batch<'a> {
    pub(super) writes: WriteBatch,
    pub(super) dedup_hashes: Vec<u64>,
    store: &'a Store,
    /// The store's, until this batch is written.
    version: u64,
    families: Families<'a>,
    value: Vec<u8>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(store: &'a Store) -> Batch<'a> {
        Batch {
            writes: WriteBatch::with_capacity_bytes(16 << 10),
            dedup_hashes: Vec::new(),
            store,
            version: store.version(),
            families: store.families(),
            value: Vec::with_capacity(128),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.writes.size_in_bytes()
    }

    pub fn put<T: Serialize>(&mut self, key: Key<'_>, value: &T) {
        self.value.clear();
        encode_into(value, &mut self.value);
        let family = self.note(key);
        self.writes.put_cf(family, key.encode(), &self.value);
    }

    pub fn delete(&mut self, key: Key<'_>) {
        let family = self.note(key);
        self.writes.delete_cf(family, key.encode());
    }

    /// The key must not exist. See [`Batch::delete_contents`].
    pub fn put_contents(&mut self, key: Key<'_>, bytes: &[u8]) {
        let family = self.note(key);
        self.writes.put_cf(family, key.encode(), bytes);
    }

    /// A single delete vanishes together with the one put that it cancels, so a message consumed before the next
    /// flush leaves nothing in any table file.
    pub fn delete_contents(&mut self, key: Key<'_>) {
        let family = self.note(key);
        self.writes.single_delete_cf(family, key.encode());
    }

    /// Notes that the key changes, and returns its family.
    fn note(&mut self, key: Key<'_>) -> &'a ColumnFamily {
        match key {
            Key::Entry(_, address) => self.store.entries.note_write(address, self.version),
            Key::Header(run) => self.store.headers.note_write(run, self.version),
            Key::Dedup { .. } => self.dedup_hashes.push(self.store.sieve.hash(&key.encode())),
            _ => {}
        }
        self.families[key.kind().family() as usize]
    }
}
