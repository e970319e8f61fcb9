//! PL/SQL's values and types, and what its operators do with them.

mod collection;
mod datum;
pub mod jms;
pub mod json;
pub mod moment;
pub mod number;
pub mod objects;
mod operators;
pub mod supplied;
mod types;

pub use collection::{Collection, Method};
pub use datum::{Datum, RecordValue};
pub use operators::{BinaryOperator, compare, like, negate};
pub use types::{CollectionKind, CollectionType, RecordField, RecordOrigin, RecordType, Ty};
