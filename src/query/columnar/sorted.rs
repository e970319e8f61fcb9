//! Puts held rows in order.
//!
//! Only row numbers move. They are sorted in **chunks**, each small enough for the processor's cache and quick enough
//! that a cancel need not wait, and the chunks are merged as rows are asked for. Rows with equal keys keep their order.

use std::cmp::Ordering;
use std::ops::Range;

use pgaq_values::Result;

use super::held::HeldRows;
use super::packed::Packed;
use super::vector::SharedVector;
use crate::context::QueryContext;
use crate::tree::relation::SortKey;

/// A chunk ends at so many rows, or once its keys have so many bytes.
const CHUNK_ROWS: usize = 1 << 17;
const CHUNK_KEY_BYTES: usize = 32 << 20;

/// How many bytes of a value one [`digit`] holds.
const DIGIT_BYTES: usize = 10;

/// Rows that agree in so many digits, or that are this few, are compared whole.
const MAX_DIGITS: usize = 8;
const FEW_ROWS: usize = 4;

/// Which of two rows comes first. Each is given as its keys and its number.
#[inline]
pub(crate) fn compare_rows(order: &[SortKey], a: (&[SharedVector], u32), b: (&[SharedVector], u32)) -> Ordering {
    for (key, (a_values, b_values)) in order.iter().zip(a.0.iter().zip(b.0)) {
        let (a, b) = (a_values.get(a.1 as usize), b_values.get(b.1 as usize));
        let ordering = a.cmp(&b);
        if ordering.is_ne() {
            let reversed = if a == Packed::Null || b == Packed::Null { key.nulls_first } else { key.descending };
            return if reversed { ordering.reverse() } else { ordering };
        }
    }
    Ordering::Equal
}

pub(crate) struct SortedRows {
    pub(crate) held: HeldRows,
    order: Vec<SortKey>,
    /// The row numbers, sorted within each chunk.
    numbers: Vec<u32>,
    /// What is left of each chunk in `numbers`. The chunk whose next row comes first is the last.
    chunks: Vec<Range<usize>>,
}

impl SortedRows {
    pub(crate) fn new(held: HeldRows, order: &[SortKey], cx: &QueryContext) -> Result<SortedRows> {
        let rows = held.batch.rows;
        // For the entries, and for the copy of them that a stable sort makes.
        let scratch_bytes = 2 * rows.min(CHUNK_ROWS) * size_of::<u128>();
        held.memory.grow(rows * size_of::<u32>() + scratch_bytes)?;
        let mut entries: Vec<u128> = Vec::with_capacity(rows.min(CHUNK_ROWS));
        let mut sorted =
            SortedRows { held, order: order.to_vec(), numbers: Vec::with_capacity(rows), chunks: Vec::new() };
        while sorted.numbers.len() < rows {
            cx.check_interrupt()?;
            let chunk = sorted.chunk_from(sorted.numbers.len());
            entries.clear();
            entries.extend(chunk.clone().map(|row| row as u128));
            sorted.sort_entries(&mut entries, 0, 0, MAX_DIGITS);
            sorted.numbers.extend(entries.iter().map(|&entry| entry as u32));
            sorted.queue_chunk(chunk);
        }
        sorted.held.memory.exchange(scratch_bytes, 0)?;
        Ok(sorted)
    }

    /// The numbers of the next rows. It is empty at the end.
    pub(crate) fn next_rows(&mut self, most: usize, cx: &QueryContext) -> Result<Vec<u32>> {
        let mut rows = Vec::with_capacity(most.min(self.numbers.len()));
        while rows.len() < most
            && let Some(mut chunk) = self.chunks.pop()
        {
            cx.check_interrupt()?;
            rows.extend(chunk.next().map(|at| self.numbers[at]));
            if !chunk.is_empty() {
                self.queue_chunk(chunk);
            }
        }
        Ok(rows)
    }

    fn chunk_from(&self, start: usize) -> Range<usize> {
        let (limit, mut end, mut bytes) = (self.held.batch.rows.min(start + CHUNK_ROWS), start, 0);
        while end < limit && bytes < CHUNK_KEY_BYTES {
            bytes += self.held.keys.iter().map(|values| values.get(end).extra_bytes()).sum::<usize>();
            end += 1;
        }
        start..end
    }

    #[inline]
    fn queue_chunk(&mut self, chunk: Range<usize>) {
        let next = self.numbers[chunk.start];
        let comes_later = |other: &Range<usize>| self.compare(self.numbers[other.start], next).is_gt();
        // Where many rows have one key, or the input was nearly in order, a chunk stays first for row after row.
        match self.chunks.split_last() {
            Some((first, rest)) if !comes_later(first) => self.chunks.insert(rest.partition_point(comes_later), chunk),
            _ => self.chunks.push(chunk),
        }
    }

    #[inline]
    fn compare(&self, a: u32, b: u32) -> Ordering {
        compare_rows(&self.order, (&self.held.keys, a), (&self.held.keys, b)).then(a.cmp(&b))
    }

    /// Sorts rows that agree in all keys before `key`, and in that one's first `offset` bytes.
    ///
    /// An entry has a row's number in its low 32 bits. The next digit of the row's keys is put above that, so that the
    /// entries sort as plain numbers, which is several times faster than looking up two rows for each comparison.
    /// Rows with the same digit are then sorted by the one after.
    fn sort_entries(&self, entries: &mut [u128], key: usize, offset: usize, digits_left: usize) {
        let Some(values) = self.held.keys.get(key) else { return };
        if entries.len() <= FEW_ROWS || digits_left == 0 {
            return entries.sort_unstable_by(|&a, &b| self.compare(a as u32, b as u32));
        }
        for entry in entries.iter_mut() {
            let row = *entry as u32;
            *entry = digit(values.get(row as usize), offset, &self.order[key]) << 32 | u128::from(row);
        }
        // The rows came in order and a stable sort keeps it. Such a sort is also much quicker on few distinct digits.
        entries.sort_by_key(|entry| entry >> 32);
        for tied in entries.chunk_by_mut(|a, b| a >> 32 == b >> 32).filter(|tied| tied.len() > 1) {
            if values.get(tied[0] as u32 as usize).extra_bytes() > offset + DIGIT_BYTES {
                self.sort_entries(tied, key, offset + DIGIT_BYTES, digits_left - 1);
            } else {
                self.sort_entries(tied, key + 1, 0, digits_left - 1);
            }
        }
    }
}

/// Twelve bytes that order values which agree before `offset`, or are equal if the difference comes later.
///
/// The first byte puts NULL before or after the rest. Then comes an integer, or the value's next ten bytes and how many
/// it has left, up to eleven. That count puts a prefix before its continuations, even those that go on with zeros.
#[inline]
fn digit(value: Packed, offset: usize, key: &SortKey) -> u128 {
    const VALUE_BITS: u32 = 8 * (DIGIT_BYTES as u32 + 1);
    let ascending = match value {
        Packed::Null => return if key.nulls_first { 0 } else { 2 << VALUE_BITS },
        Packed::Integer(number) => u128::from((number ^ i64::MIN).cast_unsigned()),
        Packed::Bytes(bytes) => {
            let (rest, mut digit) = (&bytes[offset..], [0; 16]);
            let taken = rest.len().min(DIGIT_BYTES);
            digit[15 - DIGIT_BYTES..][..taken].copy_from_slice(&rest[..taken]);
            digit[15] = rest.len().min(DIGIT_BYTES + 1) as u8;
            u128::from_be_bytes(digit)
        }
    };
    1 << VALUE_BITS | if key.descending { (1 << VALUE_BITS) - 1 - ascending } else { ascending }
}
