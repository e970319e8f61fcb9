//! A batch's writes as bytes, which is how the log holds them.
//!
//! A write is its verb, its family, the lengths of its key (two bytes) and value (four), and then those two.

use bytes::Buf;

use super::keys::Family;
use crate::{Error, Result};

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
pub struct Write<'a> {
    pub verb: Verb,
    pub family: Family,
    pub key: &'a [u8],
    pub value: &'a [u8],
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

    pub fn each(&self) -> impl Iterator<Item = Write<'_>> {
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
