//! The SQL types, values and errors that every layer above the engine shares, with PostgreSQL's text and binary
//! forms for each type.

pub mod constants;
mod error;
mod formatting;
mod forms;
pub mod functions;
pub mod json_path;
pub mod like;
pub mod limits;
pub mod payload;
mod rows;
mod storage_error;
#[cfg(test)]
mod tests;
mod time;
mod types;
mod value;

pub use bigdecimal::BigDecimal;
pub use error::{Error, Kind, Notice, Result};
pub use formatting::{ByteaOutput, Formatting};
pub use forms::array::{for_each_element, parse_array};
pub use forms::cast::{cast, coerce};
pub use forms::composite::parse_composite;
pub use forms::{json, number, text};
pub use rows::{Column, Rows, footprint};
pub use time::datetime;
pub use time::interval::Interval;
pub use time::zone::TimeZone;
pub use types::Type;
pub use value::Value;
