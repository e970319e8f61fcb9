//! The SQL types, values and errors that every layer above the engine shares, with PostgreSQL's text and binary
//! forms for each type.

mod array;
mod binary;
mod cast;
mod composite;
pub mod constants;
pub mod datetime;
mod datetime_input;
mod error;
mod formatting;
pub mod functions;
mod interval;
pub mod json;
pub mod json_path;
pub mod like;
pub mod limits;
pub mod number;
pub mod payload;
mod rows;
mod storage_error;
#[cfg(test)]
mod tests;
pub mod text;
mod types;
mod value;
mod zone;

pub use array::{for_each_element, parse_array};
pub use bigdecimal::BigDecimal;
pub use cast::{cast, coerce};
pub use composite::parse_composite;
pub use error::{Error, Kind, Notice, Result};
pub use formatting::{ByteaOutput, Formatting};
pub use interval::Interval;
pub use rows::{Column, Rows, footprint};
pub use types::Type;
pub use value::Value;
pub use zone::TimeZone;
