//! The words that the queue engine and the SQL layers of pgaq share: names, ids, times, payload types and the engine's
//! errors. It lies below both, so that neither has to depend on the other.
//!
//! A type that says it is stored is part of the stored format, as those of `storage/src/format` are. A change to its
//! bytes needs a new format version, and `storage/tests/engine/fixture.rs` fails until it has one.

mod error;
mod ids;
mod interruption;
mod name;
mod payload;
mod time;

pub use error::{ConditionError, Error, Result};
pub use ids::{MessageId, RunId};
pub use interruption::Interruption;
pub use name::Name;
pub use payload::{Attribute, AttributeType, PayloadType, TypeShape, UserType};
pub use time::Timestamp;
