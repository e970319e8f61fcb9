//! How one batch lies in the log: the tag, the batch's number and length, a CRC-32 of those two and of the batch, and
//! then the batch. Numbers are big-endian.

use bytes::{Buf, BufMut};

pub const TAG_BYTES: usize = 8;
/// The number and the length.
const NUMBERS_BYTES: usize = 16;
pub const HEAD_BYTES: usize = TAG_BYTES + NUMBERS_BYTES + size_of::<u32>();

/// What every frame of one start begins with.
pub type LogTag = [u8; TAG_BYTES];

/// All of a frame that comes before its batch.
pub fn head(tag: LogTag, number: u64, batch: &[u8]) -> [u8; HEAD_BYTES] {
    let numbers = [number, batch.len() as u64].map(u64::to_be_bytes);
    let mut head = [0; HEAD_BYTES];
    let mut rest = &mut head[..];
    rest.put_slice(&tag);
    rest.put_slice(numbers.as_flattened());
    rest.put_u32(checksum(numbers.as_flattened(), batch));
    head
}

/// `bytes` follow a tag. Returns the batch's number, the batch, and the bytes after it, if the frame is whole.
pub fn parse(bytes: &[u8]) -> Option<(u64, &[u8], &[u8])> {
    let (mut head, rest) = bytes.split_at_checked(HEAD_BYTES - TAG_BYTES)?;
    let (number, length, stored) = (head.get_u64(), head.get_u64(), head.get_u32());
    let (batch, after) = rest.split_at_checked(length.try_into().ok()?)?;
    (checksum(&bytes[..NUMBERS_BYTES], batch) == stored).then_some((number, batch, after))
}

fn checksum(numbers: &[u8], batch: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(numbers);
    hasher.update(batch);
    hasher.finalize()
}
