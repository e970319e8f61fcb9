//! The stored format. A change to any type here that alters its bytes needs a new [`FORMAT_VERSION`] and a
//! migration. Values are postcard, which is positional: the order of fields and of variants is the format.
//!
//! Names, ids, timestamps and payload types are stored too, and are defined in `pgaq_common`.

pub mod body;
pub mod catalog;
pub mod entry;
pub mod ids;
pub mod keys;
pub mod new_message;
pub mod places;
pub mod record;
pub mod roles;
pub mod writes;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

pub const FORMAT_VERSION: u32 = 1;

/// The counters of the store as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// How many batches have been committed. The mark is compared with it.
    pub batches: u64,
    /// The last number given to a committed run, or to messages that became ready.
    pub sequence: u64,
    /// The greatest id of a queue table, queue, consumer, role, type or prepared transaction ever stored.
    pub last_id: u64,
    /// The size of all runs that something still claims.
    pub live_bytes: u64,
}

/// Appends `value` to `buffer`.
pub fn encode_into<T: Serialize + ?Sized>(value: &T, buffer: &mut Vec<u8>) {
    postcard::to_io(value, buffer).expect("stored types serialise, and a vector takes any write");
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    Ok(decode_prefix(bytes)?.0)
}

/// Decodes the start of `bytes`, and returns the rest too.
fn decode_prefix<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<(T, &'a [u8])> {
    postcard::take_from_bytes(bytes)
        .map_err(|error| Error::Damaged(format!("unreadable {}: {error}", std::any::type_name::<T>())))
}
