//! Keeps long computations from holding up the other connections of a serving thread, of which there may be only one.

use pgaq_values::Rows;

use crate::memory::weight;

/// Each of these takes about a millisecond or two, beside which a change of thread costs little.
const LONG_TEXT_BYTES: usize = 16 << 10;
const LARGE_RESULT_BYTES: usize = 1 << 20;

/// If `is_heavy`, another thread takes over this one's connections while `work` runs.
#[inline]
pub fn block_in_place_if<T>(is_heavy: bool, work: impl FnOnce() -> T) -> T {
    if is_heavy { tokio::task::block_in_place(work) } else { work() }
}

/// Whether parsing and binding it is heavy.
pub fn is_long(text: &str) -> bool {
    text.len() > LONG_TEXT_BYTES
}

/// Whether encoding them is heavy.
pub fn are_large(rows: &Rows) -> bool {
    weight(rows.values()) > LARGE_RESULT_BYTES
}
