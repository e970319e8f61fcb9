//! The values of one column.
//!
//! Each row has a slot of eight bytes, which holds an integer or says where the value's bytes lie: in which buffer, and
//! at which offset. Buffers are shared between vectors, so a filter, a join or a sort that moves or repeats a large
//! payload copies only its slot.

use std::sync::Arc;

use pgaq_values::Result;

use super::packed::Packed;
use crate::context::memory::MemoryReservation;

/// A row number that no row has. [`Vector::take`] gives NULL for it.
pub(crate) const NO_ROW: u32 = u32::MAX;

/// Each buffer is twice as large as the one before, between these sizes.
const MIN_BUFFER_BYTES: usize = 256;
const MAX_BUFFER_BYTES: usize = 256 << 10;

/// A value of this size that does not fit the open buffer gets one of its own, and so many bytes are worth sharing instead of copying.
const LARGE_BYTES: usize = 32 << 10;

/// In a buffer, a value follows its length: one byte, or this byte and then four.
const LONG_LENGTH: u8 = u8::MAX;

pub(crate) type SharedVector = Arc<Vector>;

type BufferList = Arc<Vec<Arc<Vec<u8>>>>;

#[derive(Default)]
pub(crate) struct Vector {
    slots: Vec<u64>,
    /// Whether each row is NULL. It ends early if the rest are not.
    nulls: Vec<bool>,
    /// Whether slots point into buffers. A vector holds integers or bytes, never both.
    holds_bytes: bool,
    full_buffers: BufferList,
    full_bytes: usize,
    /// The buffer that is being filled. Its number follows those of the full ones.
    open_buffer: Vec<u8>,
    /// The buffers that it last took over from another vector, and what that added to their slots. All batches of a
    /// sort or a join have one list, which would otherwise be counted again with each.
    last_shared: Option<(BufferList, u64)>,
}

/// The room that a value takes in a buffer.
#[inline]
fn room_for(value: Packed) -> usize {
    match value {
        Packed::Bytes(bytes) if bytes.len() < LONG_LENGTH.into() => 1 + bytes.len(),
        Packed::Bytes(bytes) => 1 + size_of::<u32>() + bytes.len(),
        _ => 0,
    }
}

impl Vector {
    pub(crate) fn with_capacity(rows: usize) -> Vector {
        Vector { slots: Vec::with_capacity(rows), ..Vector::default() }
    }

    pub(crate) fn len(&self) -> usize {
        self.slots.len()
    }

    /// The memory that it keeps alive, shared or not.
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.slots.capacity() * size_of::<u64>() + self.nulls.capacity() + self.full_bytes + self.open_buffer.capacity()
    }

    #[inline]
    fn is_null(&self, row: usize) -> bool {
        self.nulls.get(row) == Some(&true)
    }

    #[inline]
    pub(crate) fn get(&self, row: usize) -> Packed<'_> {
        let slot = self.slots[row];
        if self.is_null(row) {
            return Packed::Null;
        }
        if !self.holds_bytes {
            return Packed::Integer(slot.cast_signed());
        }
        let buffer = self.full_buffers.get((slot >> 32) as usize).map_or(&self.open_buffer, |buffer| &**buffer);
        Packed::Bytes(match &buffer[slot as u32 as usize..] {
            [LONG_LENGTH, a, b, c, d, rest @ ..] => &rest[..u32::from_le_bytes([*a, *b, *c, *d]) as usize],
            [length, rest @ ..] => &rest[..usize::from(*length)],
            [] => unreachable!("a slot points at a length"),
        })
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Packed<'_>> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// These rows, in this order. The bytes are shared, so the vector should be finished first.
    pub(crate) fn take(&self, rows: &[u32]) -> SharedVector {
        let slots = rows.iter().map(|&row| if row == NO_ROW { 0 } else { self.slots[row as usize] }).collect();
        let nulls = if self.nulls.is_empty() && !rows.contains(&NO_ROW) {
            Vec::new()
        } else {
            rows.iter().map(|&row| row == NO_ROW || self.is_null(row as usize)).collect()
        };
        let (full_buffers, open_buffer) = (self.full_buffers.clone(), self.open_buffer.clone());
        Arc::new(Vector { slots, nulls, full_buffers, open_buffer, last_shared: None, ..*self })
    }

    /// Adds a value without counting it, for a vector that is no larger than a batch.
    #[inline]
    pub(crate) fn push(&mut self, value: Packed) {
        let slot = match value {
            Packed::Integer(number) => number.cast_unsigned(),
            Packed::Bytes(bytes) => self.store(bytes),
            Packed::Null => {
                self.nulls.resize(self.len(), false);
                self.nulls.push(true);
                0
            }
        };
        self.slots.push(slot);
    }

    /// Adds a value. `memory` counts all of the vector's [`bytes`](Vector::bytes), before and after.
    #[inline]
    pub(crate) fn keep(&mut self, value: Packed, memory: &MemoryReservation) -> Result<()> {
        self.change(self.slot_growth(1) + self.new_buffer(room_for(value)).unwrap_or(0), memory, |it| it.push(value))
    }

    /// Like [`Vector::keep`], for all values of a finished vector.
    ///
    /// What a filter or a sort gives refers to all the buffers of its input, so its bytes are copied and the rest can
    /// go. Buffers that are nearly all in use, or whose values are repeated, are shared instead.
    pub(crate) fn keep_all(&mut self, other: &Vector, memory: &MemoryReservation) -> Result<()> {
        let used: usize = if other.holds_bytes { other.iter().map(room_for).sum() } else { 0 };
        let is_held = self.renumbering_of(other).is_some();
        let is_worth_sharing = used >= LARGE_BYTES && other.full_bytes <= used + used / 8;
        let shares = (is_held || is_worth_sharing) && other.open_buffer.is_empty();
        let new_bytes = match (shares, is_held) {
            (true, true) => 0,
            (true, false) => other.full_bytes,
            (false, _) => used,
        };
        let growth = self.slot_growth(other.len()) + new_bytes;
        self.change(growth, memory, |it| {
            it.slots.reserve(other.len());
            if shares || !other.holds_bytes {
                it.append_sharing(other);
            } else {
                other.iter().for_each(|value| it.push(value));
            }
        })
    }

    /// Ends the filling, so that all bytes can be shared.
    pub(crate) fn finish(mut self) -> SharedVector {
        self.close_buffer();
        Arc::new(self)
    }

    /// Counts the expected growth before `change` allocates, and the true size afterwards.
    #[inline]
    fn change(&mut self, growth: usize, memory: &MemoryReservation, change: impl FnOnce(&mut Vector)) -> Result<()> {
        let before = self.bytes();
        memory.exchange(before, before + growth)?;
        change(self);
        memory.exchange(before + growth, self.bytes())
    }

    #[inline]
    fn slot_growth(&self, rows: usize) -> usize {
        let (needed, capacity) = (self.len() + rows, self.slots.capacity());
        if needed <= capacity { 0 } else { (needed.max(2 * capacity) - capacity) * size_of::<u64>() }
    }

    /// The size of the next buffer, if the open one lacks this much room.
    #[inline]
    fn new_buffer(&self, room: usize) -> Option<usize> {
        let capacity = self.open_buffer.capacity();
        let doubled = || (2 * capacity).clamp(MIN_BUFFER_BYTES, MAX_BUFFER_BYTES).max(room);
        (room > capacity - self.open_buffer.len()).then(|| if room >= LARGE_BYTES { room } else { doubled() })
    }

    /// Gives the slot that points at the bytes.
    fn store(&mut self, bytes: &[u8]) -> u64 {
        if let Some(capacity) = self.new_buffer(room_for(Packed::Bytes(bytes))) {
            self.close_buffer();
            self.open_buffer = Vec::with_capacity(capacity);
        }
        self.holds_bytes = true;
        let slot = (self.full_buffers.len() as u64) << 32 | self.open_buffer.len() as u64;
        if bytes.len() < LONG_LENGTH.into() {
            self.open_buffer.push(bytes.len() as u8);
        } else {
            self.open_buffer.push(LONG_LENGTH);
            self.open_buffer.extend((bytes.len() as u32).to_le_bytes());
        }
        self.open_buffer.extend_from_slice(bytes);
        slot
    }

    fn close_buffer(&mut self) {
        let mut buffer = std::mem::take(&mut self.open_buffer);
        if buffer.is_empty() {
            return;
        }
        // A copy, because an allocator may shrink a block in place and keep all of it.
        if buffer.capacity() > buffer.len() + buffer.len() / 8 + MIN_BUFFER_BYTES {
            buffer = buffer.to_vec();
        }
        self.full_bytes += buffer.capacity();
        Arc::make_mut(&mut self.full_buffers).push(Arc::new(buffer));
    }

    /// What to add to the slots of `other`, if its buffers are the ones that were last taken over.
    fn renumbering_of(&self, other: &Vector) -> Option<u64> {
        let (buffers, renumbering) = self.last_shared.as_ref()?;
        Arc::ptr_eq(buffers, &other.full_buffers).then_some(*renumbering)
    }

    /// Takes over the buffers of `other`, and returns what to add to its slots.
    fn share_buffers(&mut self, other: &Vector) -> u64 {
        self.close_buffer();
        let renumbering = (self.full_buffers.len() as u64) << 32;
        Arc::make_mut(&mut self.full_buffers).extend_from_slice(&other.full_buffers);
        self.full_bytes += other.full_bytes;
        self.holds_bytes = true;
        self.last_shared = Some((other.full_buffers.clone(), renumbering));
        renumbering
    }

    fn append_sharing(&mut self, other: &Vector) {
        let renumbering = match self.renumbering_of(other) {
            Some(renumbering) => renumbering,
            None if other.holds_bytes => self.share_buffers(other),
            None => 0,
        };
        if !other.nulls.is_empty() {
            self.nulls.resize(self.len(), false);
            self.nulls.extend(&other.nulls);
        }
        self.slots.extend(other.slots.iter().map(|slot| slot + renumbering));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::context::memory::QueryMemory;

    fn vector_of(values: &[Packed]) -> SharedVector {
        let mut vector = Vector::default();
        values.iter().for_each(|&value| vector.push(value));
        vector.finish()
    }

    #[test]
    fn values_of_every_length_survive_copying_and_sharing() {
        let texts = [0, 1, 254, 255, 256, LARGE_BYTES, 3, 2 * MAX_BUFFER_BYTES].map(|length| vec![255; length]);
        let values: Vec<_> = texts.iter().flat_map(|text| [Packed::Null, Packed::Bytes(text)]).collect();
        let (source, memory) = (vector_of(&values), QueryMemory::new(usize::MAX).reserve());
        let mut held = Vector::default();
        for part in [source.take(&[7, NO_ROW, 1]), source.clone(), vector_of(&[Packed::Null]), source.take(&[5])] {
            held.keep_all(&part, &memory).unwrap();
        }
        let expected = [&[values[7], Packed::Null, values[1]], &values[..], &[Packed::Null, values[5]]].concat();
        assert!(held.iter().eq(expected));
    }

    #[test]
    fn a_repeated_value_is_held_once_and_an_unused_one_not_at_all() {
        let large = vec![7; 1 << 20];
        let source = vector_of(&[Packed::Bytes(&large), Packed::Bytes(b"small")]);
        let fits = |rows: &[u32], limit| {
            Vector::default().keep_all(&source.take(rows), &QueryMemory::new(limit).reserve()).is_ok()
        };
        assert!(fits(&[0; 100], 2 << 20));
        assert!(!fits(&[0], 1 << 20));
        assert!(fits(&[1], 1 << 10));
    }
}
