//! A batch's writes as bytes, and what several batches come to.
//!
//! A write is its verb, its family, the lengths of its key (two bytes) and value (four), and then those two.

use std::collections::hash_map::Entry;

use bytes::Buf;
use rocksdb::WriteBatch;

use super::Families;
use crate::format::keys::Family;
use crate::{Error, HashMap, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    /// A put of a key that does not exist.
    Insert,
    Put,
    Delete,
}

#[derive(Default)]
pub struct Writes {
    pub bytes: Vec<u8>,
    pub count: usize,
}

#[derive(Clone, Copy)]
struct Write<'a> {
    verb: Verb,
    family: Family,
    key: &'a [u8],
    value: &'a [u8],
}

impl Writes {
    /// `value` appends the value's bytes.
    pub fn push(&mut self, verb: Verb, family: Family, key: &[u8], value: impl FnOnce(&mut Vec<u8>)) {
        let ([high, low], start) = ((key.len() as u16).to_be_bytes(), self.bytes.len());
        self.bytes.extend_from_slice(&[verb as u8, family as u8, high, low, 0, 0, 0, 0]);
        self.bytes.extend_from_slice(key);
        let value_start = self.bytes.len();
        value(&mut self.bytes);
        let value_bytes = (self.bytes.len() - value_start) as u32;
        self.bytes[start + 4..start + 8].copy_from_slice(&value_bytes.to_be_bytes());
        self.count += 1;
    }

    pub fn decode(bytes: Vec<u8>) -> Result<Writes> {
        let (mut rest, mut count) = (&bytes[..], 0);
        while !rest.is_empty() {
            take_write(&mut rest).ok_or_else(|| Error::Damaged("a record of the log is malformed".into()))?;
            count += 1;
        }
        Ok(Writes { bytes, count })
    }

    /// The same, with no key taken to be new.
    pub fn repeatable(&self) -> Writes {
        let mut writes = Writes::default();
        for Write { verb, family, key, value } in self.each() {
            let verb = if verb == Verb::Insert { Verb::Put } else { verb };
            writes.push(verb, family, key, |bytes| bytes.extend_from_slice(value));
        }
        writes
    }

    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.each().map(|write| write.key)
    }

    fn each(&self) -> impl Iterator<Item = Write<'_>> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(move || take_write(&mut rest))
    }
}

fn take_write<'a>(bytes: &mut &'a [u8]) -> Option<Write<'a>> {
    let mut head = bytes.split_off(..8)?;
    let verb = *[Verb::Insert, Verb::Put, Verb::Delete].get(usize::from(head.get_u8()))?;
    let family = *Family::ALL.get(usize::from(head.get_u8()))?;
    let key = bytes.split_off(..usize::from(head.get_u16()))?;
    Some(Write { verb, family, key, value: bytes.split_off(..head.get_u32() as usize)? })
}

/// One batch with the effect of all these in turn. A key that they insert and then delete is not in it.
pub fn net_effect(batches: &[Writes], families: Families<'_>) -> WriteBatch {
    let count = batches.iter().map(|batch| batch.count).sum();
    let mut places = HashMap::with_capacity_and_hasher(count, Default::default());
    // For each key: whether it may have existed before, and its last write.
    let mut fates = Vec::<(bool, Write<'_>)>::with_capacity(count);
    for write in batches.iter().flat_map(Writes::each) {
        match places.entry((write.family as u8, write.key)) {
            Entry::Occupied(place) => fates[*place.get() as usize].1 = write,
            Entry::Vacant(place) => {
                place.insert(fates.len() as u32);
                fates.push((write.verb != Verb::Insert, write));
            }
        }
    }
    fates.retain(|(existed, last)| *existed || last.verb != Verb::Delete);
    let bytes = fates.iter().map(|(_, last)| last.key.len() + last.value.len() + 16).sum();
    let mut net = WriteBatch::with_capacity_bytes(bytes);
    for (existed, Write { verb, family, key, value }) in fates {
        let handle = families[family as usize];
        // A single delete vanishes together with the put that it cancels, but must meet only one.
        if family == Family::Contents && existed {
            net.single_delete_cf(handle, key);
        } else if verb == Verb::Delete {
            net.delete_cf(handle, key);
        }
        if verb != Verb::Delete {
            net.put_cf(handle, key, value);
        }
    }
    net
}
