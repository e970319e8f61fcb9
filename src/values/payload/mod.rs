//! Typed payloads. Each is UTF-8 JSON, checked at enqueue and stored as it was sent.
//!
//! | Type | JSON | [`Value`] |
//! |---|---|---|
//! | Object | An object with a lower-case key per attribute. One that is left out is NULL | `Record`, in the type's order |
//! | VARRAY, TABLE OF | An array | `Array` |
//! | NUMBER | A number | `Numeric` |
//! | VARCHAR2, CHAR, CLOB | A string | `Text` |
//! | RAW, BLOB | A string of hex pairs | `Bytea` |
//! | BOOLEAN | `true` or `false` | `Bool` |
//! | DATE, TIMESTAMP | `"2030-01-31T09:30:00"` | `Timestamp` |
//! | TIMESTAMP WITH TIME ZONE | `"2030-01-31T09:30:00.25+00:00"` | `Timestamptz` |
//!
//! No number or text is rounded or cut to fit, so every reader of a stored payload finds the same values.

mod jms;
mod misfit;
mod objects;
mod path;
mod reading;
mod scalars;
mod stream;

use pgaq_common::{AttributeType, PayloadType, UserType};

pub use jms::{JMS_HEADER, JmsText};
use misfit::Misfit;
pub use path::AttributePath;
use reading::Reading;

use crate::{Result, Type, Value, json};

/// Refuses a payload that does not fit (22P02), naming the attribute. What passes can be shown as jsonb.
pub fn check(ty: &PayloadType, payload: &[u8]) -> Result<()> {
    match ty {
        PayloadType::Raw => Ok(()),
        PayloadType::Json => read(ty.name(), payload, stream::check_any),
        PayloadType::JmsText => read(ty.name(), payload, |json| JmsText::read(json, &Reading::to_check()).map(drop)),
        PayloadType::User(user) => {
            read(ty.name(), payload, |json| objects::read(user, json, &Reading::to_check()).map(drop))
        }
    }
}

/// The value of an object or a collection.
pub fn decode(ty: &UserType, payload: &[u8]) -> Result<Value> {
    read(&ty.name, payload, |json| objects::read(ty, json, &Reading::to_build()))
}

/// The payload for a value shaped as [`decode`] gives it, with any kind of number. [`check`] says whether it fits.
pub fn encode(ty: &UserType, value: &Value) -> String {
    let mut out = String::new();
    objects::write(ty, value, &mut out);
    out
}

/// The type that an attribute has in SQL.
pub fn sql_type(ty: &AttributeType) -> Type {
    match ty {
        AttributeType::Number { .. } => Type::Numeric,
        AttributeType::Text { .. } => Type::Text,
        AttributeType::Raw { .. } => Type::Bytea,
        AttributeType::Boolean => Type::Bool,
        AttributeType::Date | AttributeType::Timestamp { zoned: false } => Type::Timestamp,
        AttributeType::Timestamp { zoned: true } => Type::Timestamptz,
        AttributeType::User(_) => Type::Jsonb,
    }
}

fn read<T>(type_name: &str, payload: &[u8], reader: impl FnOnce(&str) -> Result<T, Misfit>) -> Result<T> {
    json::check_size(payload)?;
    stream::document(payload).and_then(reader).map_err(|misfit| misfit.into_error(type_name))
}
