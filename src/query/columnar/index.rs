//! Finds held rows by their key, for joins and correlated subqueries.

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use pgaq_values::Result;

use super::BATCH_ROWS;
use super::groups::table_bytes;
use super::held::HeldRows;
use super::packed::{Packed, hash_key};
use super::vector::{NO_ROW, SharedVector};
use crate::context::QueryContext;

/// Integers are looked up in an array if it needs at most so many places for each row.
const MAX_PLACES_PER_ROW: u64 = 4;

/// The rows with one key form a chain, in the order in which they came. A key with a NULL in it equals none.
pub(crate) struct KeyIndex {
    pub(crate) held: HeldRows,
    heads: ChainHeads,
    /// For each row, the next with the same key, or [`NO_ROW`].
    next: Vec<u32>,
}

/// The first row with each key.
enum ChainHeads {
    /// There are no keys, so every row matches.
    All,
    /// The key is one integer, and few are missing between the least and the greatest.
    Dense {
        least: i64,
        rows: Vec<u32>,
    },
    Hashed {
        state: RandomState,
        rows: HashTable<u32>,
    },
}

#[inline]
fn key_of(keys: &[SharedVector], row: u32) -> impl Iterator<Item = Packed<'_>> {
    keys.iter().map(move |values| values.get(row as usize))
}

impl KeyIndex {
    pub(crate) fn new(held: HeldRows, cx: &QueryContext) -> Result<KeyIndex> {
        if held.keys.is_empty() {
            return Ok(KeyIndex { held, heads: ChainHeads::All, next: Vec::new() });
        }
        let (keys, count) = (&held.keys[..], held.batch.rows);
        held.memory.grow(count * size_of::<u32>())?;
        let (mut heads, mut next) = (ChainHeads::empty_for(&held)?, vec![NO_ROW; count]);
        // Each row goes to the front of its chain, so the last goes in first.
        for start in (0..count).step_by(BATCH_ROWS).rev() {
            cx.check_interrupt()?;
            let rows = (start as u32..count.min(start + BATCH_ROWS) as u32).rev();
            let rows = Vec::from_iter(rows.filter(|&row| key_of(keys, row).all(|part| part != Packed::Null)));
            heads.add(keys, &rows, &mut next);
        }
        Ok(KeyIndex { held, heads, next })
    }

    /// Whether no key can find a row.
    pub(crate) fn is_empty(&self) -> bool {
        match &self.heads {
            ChainHeads::All => self.held.batch.rows == 0,
            ChainHeads::Dense { .. } => false,
            ChainHeads::Hashed { rows, .. } => rows.is_empty(),
        }
    }

    /// The first held row whose key is that of `row` in `keys`, or [`NO_ROW`].
    #[inline]
    pub(crate) fn first(&self, keys: &[SharedVector], row: u32) -> u32 {
        let found = match &self.heads {
            ChainHeads::All => (self.held.batch.rows > 0).then_some(&0),
            ChainHeads::Dense { least, rows } => place(*least, keys, row).and_then(|place| rows.get(place)),
            ChainHeads::Hashed { state, rows } => rows
                .find(hash_key(state, key_of(keys, row)), |&head| key_of(&self.held.keys, head).eq(key_of(keys, row))),
        };
        found.copied().unwrap_or(NO_ROW)
    }

    /// [`KeyIndex::first`] for each of so many rows.
    ///
    /// A large table is not in the processor's cache. In a short loop whose steps do not depend on each other, the
    /// processor waits for many of its places at once. So hashing, finding and comparing each get a loop of their own.
    pub(crate) fn firsts(&self, keys: &[SharedVector], count: usize) -> Vec<u32> {
        let all = 0..count as u32;
        let ChainHeads::Hashed { state, rows } = &self.heads else {
            return all.map(|row| self.first(keys, row)).collect();
        };
        let hashes = Vec::from_iter(all.clone().map(|row| hash_key(state, key_of(keys, row))));
        let mut heads = Vec::from_iter(hashes.iter().map(|&hash| rows.find(hash, |_| true).map_or(NO_ROW, |it| *it)));
        for (row, head) in all.zip(&mut heads) {
            // A few bits of the hash have matched, which now and then is chance.
            if *head != NO_ROW && !key_of(&self.held.keys, *head).eq(key_of(keys, row)) {
                *head = self.first(keys, row);
            }
        }
        heads
    }

    /// The held row after this one that has the same key, or [`NO_ROW`].
    #[inline]
    pub(crate) fn after(&self, row: u32) -> u32 {
        match self.heads {
            ChainHeads::All if row as usize + 1 < self.held.batch.rows => row + 1,
            ChainHeads::All => NO_ROW,
            _ => self.next[row as usize],
        }
    }
}

/// Where a row's key is in an array that starts at `least`.
#[inline]
fn place(least: i64, keys: &[SharedVector], row: u32) -> Option<usize> {
    let Packed::Integer(number) = keys[0].get(row as usize) else { return None };
    usize::try_from(number.checked_sub(least)?).ok()
}

/// The least and the greatest key, if the key is one integer.
fn integer_range(keys: &[SharedVector]) -> Option<(i64, i64)> {
    let [values] = keys else { return None };
    let present = values.iter().filter(|&value| value != Packed::Null);
    let numbers = present.map_while(|value| if let Packed::Integer(number) = value { Some(number) } else { None });
    numbers.map(|number| (number, number)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

impl ChainHeads {
    /// With room for all rows, so that it never grows.
    fn empty_for(held: &HeldRows) -> Result<ChainHeads> {
        let count = held.batch.rows;
        if let Some((least, greatest)) = integer_range(&held.keys)
            && greatest.abs_diff(least) < MAX_PLACES_PER_ROW * count as u64
        {
            let places = greatest.abs_diff(least) as usize + 1;
            held.memory.grow(places * size_of::<u32>())?;
            return Ok(ChainHeads::Dense { least, rows: vec![NO_ROW; places] });
        }
        held.memory.grow(table_bytes::<u32>(count))?;
        Ok(ChainHeads::Hashed { state: RandomState::default(), rows: HashTable::with_capacity(count) })
    }

    /// Makes each row in turn the first with its key, and notes in `next` the one that was.
    fn add(&mut self, keys: &[SharedVector], added: &[u32], next: &mut [u32]) {
        let mut link = |head: &mut u32, row: u32| next[row as usize] = std::mem::replace(head, row);
        match self {
            ChainHeads::All => unreachable!("rows without keys form no chains"),
            ChainHeads::Dense { least, rows } => {
                for &row in added {
                    link(&mut rows[place(*least, keys, row).expect("the range has every key")], row);
                }
            }
            ChainHeads::Hashed { state, rows } => {
                let hash = |&row: &u32| hash_key(state, key_of(keys, row));
                // Hashing comes first for the reason that `KeyIndex::firsts` gives.
                for (&row, hashed) in added.iter().zip(Vec::from_iter(added.iter().map(hash))) {
                    let entry = rows.entry(hashed, |&head| key_of(keys, head).eq(key_of(keys, row)), hash);
                    link(entry.or_insert(NO_ROW).into_mut(), row);
                }
            }
        }
    }
}
