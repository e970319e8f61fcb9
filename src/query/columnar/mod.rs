//! Rows in columns, and the structures that sort, index and group them. Nothing here evaluates an expression.
//!
//! A value takes eight bytes in its [`Vector`], and its own bytes if it has any, so holding a row allocates nothing. A
//! **key** is a list of vectors with an entry for each row, packed by [`Packed::key`] so that comparing or hashing
//! entries gives PostgreSQL's order and equality.

mod batch;
mod codec;
mod groups;
mod held;
mod index;
mod packed;
mod sorted;
mod vector;

pub(crate) use batch::{BATCH_BYTES, BATCH_ROWS, FIRST_BATCH_ROWS, RowBatch, batch_sizes};
pub(crate) use codec::encode;
pub(crate) use groups::{GroupTable, first_rows};
pub(crate) use held::{HeldRows, RowCollector};
pub(crate) use index::KeyIndex;
pub(crate) use packed::{Packed, is_own_key};
pub(crate) use sorted::{SortedRows, compare_rows};
pub(crate) use vector::{NO_ROW, SharedVector, Vector};
