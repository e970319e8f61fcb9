//! Numbers the distinct keys of a stream of rows, for grouping, DISTINCT and set operations.

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use pgaq_values::Result;

use super::packed::{Packed, hash_key};
use super::vector::{NO_ROW, SharedVector, Vector};
use crate::context::memory::{MemoryReservation, out_of_memory};

/// Groups are numbered from 0 in the order in which they first appear. NULL is a key like any other.
pub(crate) struct GroupTable {
    /// The key of each group.
    keys: Vec<Vector>,
    table: HashTable<HashedGroup>,
    state: RandomState,
    memory: MemoryReservation,
}

/// With its hash at hand, the table grows without reading any key again.
#[derive(Clone, Copy)]
struct HashedGroup {
    hash: u32,
    number: u32,
}

/// The table looks at the lowest and the highest bits of a hash.
fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// The bytes of a hash table with room for so many entries: an eighth stays free, and each has a control byte.
pub(super) fn table_bytes<T>(entries: usize) -> usize {
    (entries * 8 / 7).next_power_of_two() * (size_of::<T>() + 1)
}

impl GroupTable {
    /// For keys of `width` values.
    pub(crate) fn new(width: usize, memory: MemoryReservation) -> GroupTable {
        let keys = (0..width).map(|_| Vector::default()).collect();
        GroupTable { keys, table: HashTable::new(), state: RandomState::default(), memory }
    }

    pub(crate) fn len(&self) -> usize {
        self.table.len()
    }

    /// The group of each row.
    pub(crate) fn assign(&mut self, keys: &[SharedVector], rows: usize) -> Result<Vec<u32>> {
        let key = |row| keys.iter().map(move |values| values.get(row));
        // Hashing first lets the processor wait for several rows' places in the table at once.
        let mut groups: Vec<_> = (0..rows).map(|row| self.hash(key(row))).collect();
        for (row, group) in groups.iter_mut().enumerate() {
            *group = self.find_or_add(*group, key(row))?;
        }
        Ok(groups)
    }

    /// Adds one key, and tells whether it is new.
    pub(crate) fn insert(&mut self, key: &[Packed]) -> Result<bool> {
        let (known, key) = (self.len(), key.iter().copied());
        Ok(self.find_or_add(self.hash(key.clone()), key)? as usize == known)
    }

    /// The key of each group, and the reservation that counts them.
    pub(crate) fn into_keys(self) -> Result<(Vec<SharedVector>, MemoryReservation)> {
        self.memory.exchange(self.table.allocation_size(), 0)?;
        Ok((self.keys.into_iter().map(Vector::finish).collect(), self.memory))
    }

    #[inline]
    fn hash<'a>(&self, key: impl Iterator<Item = Packed<'a>>) -> u32 {
        let hash = hash_key(&self.state, key);
        (hash ^ hash >> 32) as u32
    }

    #[inline]
    fn find_or_add<'a>(&mut self, hash: u32, key: impl Iterator<Item = Packed<'a>> + Clone) -> Result<u32> {
        let has_key = |group: &HashedGroup| {
            group.hash == hash
                && self.keys.iter().zip(key.clone()).all(|(values, part)| values.get(group.number as usize) == part)
        };
        match self.table.find(widen(hash), has_key) {
            Some(group) => Ok(group.number),
            None => self.add(hash, key),
        }
    }

    fn add<'a>(&mut self, hash: u32, key: impl Iterator<Item = Packed<'a>>) -> Result<u32> {
        let (number, rehash) = (self.len() as u32, |group: &HashedGroup| widen(group.hash));
        (number < NO_ROW).ok_or_else(out_of_memory)?;
        if self.len() == self.table.capacity() {
            // The old table and the new one are both alive while the entries move.
            let (old, expected) = (self.table.allocation_size(), table_bytes::<HashedGroup>(self.len() + 1));
            self.memory.grow(expected)?;
            self.table.reserve(1, rehash);
            self.memory.exchange(old + expected, self.table.allocation_size())?;
        }
        for (values, part) in self.keys.iter_mut().zip(key) {
            values.keep(part, &self.memory)?;
        }
        self.table.insert_unique(widen(hash), HashedGroup { hash, number }, rehash);
        Ok(number)
    }
}

/// The rows that opened a new group, given each row's group and how many groups there were before.
pub(crate) fn first_rows(groups: &[u32], mut known: usize) -> Vec<u32> {
    let mut rows = Vec::new();
    for (row, &group) in (0..).zip(groups) {
        if group as usize == known {
            rows.push(row);
            known += 1;
        }
    }
    rows
}
