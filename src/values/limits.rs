//! The limits of PostgreSQL's and Oracle's types and statements that more than one layer applies.

use std::ops::{Range, RangeInclusive};

use crate::datetime::MICROS_PER_DAY;

/// The protocol counts a statement's parameters in 16 bits.
pub const MAX_PARAMETERS: usize = u16::MAX as usize;
/// PostgreSQL's limit on a row's width, which its clients rely on.
pub const MAX_COLUMNS: usize = 1664;
/// What PostgreSQL's type `name` holds.
pub const MAX_IDENTIFIER_BYTES: usize = 63;
/// An element may be sent in two bytes and take fifty, so the size of a message does not bound an array's.
pub const MAX_ARRAY_ELEMENTS: usize = 1_000_000;

/// PostgreSQL's bounds on a numeric: digits before and after the point.
pub const MAX_WHOLE_DIGITS: i64 = 131_072;
pub const MAX_SCALE: i64 = 16_383;

/// What Oracle's NUMBER holds: this many digits, the first of them at one of these powers of ten.
pub const NUMBER_DIGITS: i64 = 38;
pub const NUMBER_MAGNITUDES: RangeInclusive<i64> = -130..=125;
pub const MAX_NUMBER_TEXT_BYTES: usize = 300;
/// What Oracle's DATE and TIMESTAMP hold: the years 1 to 9999.
pub const MOMENTS: Range<i64> = -719_162 * MICROS_PER_DAY..2_932_897 * MICROS_PER_DAY;
pub const MAX_AGENT_ADDRESS_CHARS: usize = 1024;
