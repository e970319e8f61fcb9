//! One SQL value.

use bigdecimal::BigDecimal;
use bytes::Bytes;

use crate::{Interval, Type};

/// A SQL value. The largest and smallest `Date`, `Timestamp` and `Timestamptz` are `infinity` and `-infinity`.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    /// The text of a quoted literal or of an undeclared parameter, to be read once its use gives it a type.
    Unknown(String),
    Bool(bool),
    Int2(i16),
    Int4(i32),
    Int8(i64),
    /// Any type for which [`Type::is_oid`] holds.
    Oid(u32),
    Float4(f32),
    Float8(f64),
    /// Its scale is the number of decimals shown.
    Numeric(BigDecimal),
    /// Any type for which [`Type::is_text`] holds. Void is the empty text.
    Text(String),
    Bytea(Bytes),
    /// Valid JSON, as it was written.
    Json(String),
    /// JSON as [`crate::json::normalize`] writes it.
    Jsonb(String),
    Uuid([u8; 16]),
    /// Days since 1970-01-01.
    Date(i32),
    /// Microseconds since midnight.
    Time(i64),
    /// Microseconds since 1970-01-01 00:00, in no zone.
    Timestamp(i64),
    /// Microseconds since 1970-01-01 00:00 UTC.
    Timestamptz(i64),
    Interval(Interval),
    Array(Vec<Value>),
    /// Fields by position.
    Record(Vec<Value>),
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    /// The type that this value has by itself. That of NULL is `Unknown`, and an array with no typed element is `text[]`.
    pub fn ty(&self) -> Type {
        match self {
            Value::Null | Value::Unknown(_) => Type::Unknown,
            Value::Bool(_) => Type::Bool,
            Value::Int2(_) => Type::Int2,
            Value::Int4(_) => Type::Int4,
            Value::Int8(_) => Type::Int8,
            Value::Oid(_) => Type::Oid,
            Value::Float4(_) => Type::Float4,
            Value::Float8(_) => Type::Float8,
            Value::Numeric(_) => Type::Numeric,
            Value::Text(_) => Type::Text,
            Value::Bytea(_) => Type::Bytea,
            Value::Json(_) => Type::Json,
            Value::Jsonb(_) => Type::Jsonb,
            Value::Uuid(_) => Type::Uuid,
            Value::Date(_) => Type::Date,
            Value::Time(_) => Type::Time,
            Value::Timestamp(_) => Type::Timestamp,
            Value::Timestamptz(_) => Type::Timestamptz,
            Value::Interval(_) => Type::Interval,
            Value::Array(items) => items.iter().find_map(|item| item.ty().array()).unwrap_or(Type::TextArray),
            Value::Record(_) => Type::Record,
        }
    }

    /// The text of an `Unknown`, `Text`, `Json` or `Jsonb`.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Value::Unknown(text) | Value::Text(text) | Value::Json(text) | Value::Jsonb(text) => Some(text),
            _ => None,
        }
    }

    /// The number in an `Int2`, `Int4`, `Int8` or `Oid`.
    pub fn as_i64(&self) -> Option<i64> {
        match *self {
            Value::Int2(number) => Some(number.into()),
            Value::Int4(number) => Some(number.into()),
            Value::Int8(number) => Some(number),
            Value::Oid(number) => Some(number.into()),
            _ => None,
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {
        $(impl From<$source> for Value {
            fn from(value: $source) -> Value {
                Value::$variant(value.into())
            }
        })*
    };
}

value_from!(
    bool => Bool, i16 => Int2, i32 => Int4, i64 => Int8, u32 => Oid, f64 => Float8, BigDecimal => Numeric,
    String => Text, &str => Text, Bytes => Bytea, Vec<u8> => Bytea, Interval => Interval
);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::Null, Into::into)
    }
}

impl From<pgaq_common::Timestamp> for Value {
    fn from(moment: pgaq_common::Timestamp) -> Value {
        Value::Timestamptz(moment.0)
    }
}

impl From<pgaq_common::MessageId> for Value {
    fn from(id: pgaq_common::MessageId) -> Value {
        Value::Bytea(Bytes::copy_from_slice(&id.0))
    }
}
