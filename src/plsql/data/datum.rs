//! One value of a block. Copies share their content until one of them changes.

use core::fmt::NumBuffer;
use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use pgaq_values::datetime::date_to_timestamp;
use pgaq_values::{BigDecimal, Error, Formatting, Interval, Kind, Result, Value, functions, text};

use super::json::{self, JsonNodeKind, Tree};
use super::{Collection, CollectionType, RecordField, RecordType, Ty, moment, number, objects};
use crate::plsql::exceptions::{ACCESS_INTO_NULL, CONSTRUCT_FIRST, value_error};
use crate::plsql::limits::{self, MAX_VALUE_BYTES};

/// Text and RAW are never empty, for in PL/SQL that is NULL. The one exception is an empty payload, which stays
/// distinct from NULL on its way from one queue to another.
#[derive(Clone, Debug, Default)]
pub enum Datum {
    #[default]
    Null,
    Bool(bool),
    /// Every whole number that fits.
    Integer(i64),
    Decimal(Arc<BigDecimal>),
    Text(Arc<String>),
    Raw(Bytes),
    /// Microseconds since 1970 in the session's zone, in whole seconds.
    Date(i64),
    /// Microseconds since 1970 in the session's zone.
    Timestamp(i64),
    /// Microseconds since 1970 in UTC.
    Timestamptz(i64),
    Interval(Interval),
    /// Valid JSON, as it was written.
    Json(Arc<String>),
    Tree(Arc<Tree>),
    /// A record or an object.
    Record(Arc<RecordValue>),
    Collection(Arc<Collection>),
}

#[derive(Clone, Debug)]
pub struct RecordValue {
    pub ty: Arc<RecordType>,
    pub fields: Vec<Datum>,
    /// The sum of the fields' weights.
    pub weight: usize,
}

impl RecordValue {
    /// Gives the fields exactly the types that a routine declares, so that it need not convert the record again.
    fn to_value(&self, formatting: &Formatting) -> Value {
        let values = self.fields.iter().zip(&self.ty.fields).map(|(value, field)| match (value, &field.ty) {
            (Datum::Null, _) => Value::Null,
            (Datum::Integer(seconds), Ty::Seconds) => Value::Float8(*seconds as f64),
            _ => value.to_value(formatting),
        });
        Value::Record(values.collect())
    }
}

impl Datum {
    pub fn text(text: impl Into<String>) -> Datum {
        let text = text.into();
        if text.is_empty() { Datum::Null } else { Datum::Text(Arc::new(text)) }
    }

    pub fn record(ty: Arc<RecordType>, fields: Vec<Datum>) -> Datum {
        let weight = fields.iter().map(Datum::weight).fold(0, usize::saturating_add);
        Datum::Record(Arc::new(RecordValue { ty, fields, weight }))
    }

    /// Lets `change` work on a field of a record, and keeps the record's weight up to date.
    pub fn update_field(
        &mut self,
        index: usize,
        change: impl FnOnce(&mut Datum, &RecordField) -> Result<()>,
    ) -> Result<()> {
        let Datum::Record(record) = self else { return Err(ACCESS_INTO_NULL.error().with_hint(CONSTRUCT_FIRST)) };
        let RecordValue { ty, fields, weight } = Arc::make_mut(record);
        let before = fields[index].weight();
        let outcome = change(&mut fields[index], &ty.fields[index]);
        *weight = weight.saturating_sub(before).saturating_add(fields[index].weight());
        outcome
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Datum::Null)
    }

    /// About the bytes that it would take if it shared nothing. Found in constant time.
    #[inline]
    pub fn weight(&self) -> usize {
        size_of::<Datum>().saturating_add(match self {
            Datum::Text(text) | Datum::Json(text) => text.len(),
            Datum::Tree(tree) => tree.weight(),
            Datum::Raw(bytes) => bytes.len(),
            Datum::Decimal(_) => 2 * size_of::<BigDecimal>(),
            Datum::Record(record) => record.weight,
            Datum::Collection(collection) => collection.weight(),
            _ => 0,
        })
    }

    pub fn type_name(&self) -> &str {
        match self {
            Datum::Null => "NULL",
            Datum::Bool(_) => "BOOLEAN",
            Datum::Integer(_) | Datum::Decimal(_) => "NUMBER",
            Datum::Text(_) => "VARCHAR2",
            Datum::Raw(_) => "RAW",
            Datum::Date(_) => "DATE",
            Datum::Timestamp(_) | Datum::Timestamptz(_) => "TIMESTAMP",
            Datum::Interval(_) => "INTERVAL",
            Datum::Json(_) => "JSON",
            Datum::Tree(tree) => JsonNodeKind::of(tree.json()).name(),
            Datum::Record(record) => &record.ty.name,
            Datum::Collection(collection) => &collection.ty.name,
        }
    }

    pub fn mismatch(&self, wanted: &str) -> Error {
        value_error(Kind::DatatypeMismatch, format!("expected {wanted}, but got {}", self.type_name()))
    }

    /// Refuses a text or RAW of this length before it is made.
    pub fn check_length(bytes: usize) -> Result<()> {
        if bytes > MAX_VALUE_BYTES { Err(limits::exceeded("a value", MAX_VALUE_BYTES, "bytes")) } else { Ok(()) }
    }

    /// NULL is empty.
    pub fn to_text(&self, formatting: &Formatting) -> Result<Cow<'_, str>> {
        Ok(Cow::Owned(match self {
            Datum::Null => return Ok(Cow::Borrowed("")),
            Datum::Text(text) => return Ok(Cow::Borrowed(text)),
            Datum::Bool(truth) => return Ok(Cow::Borrowed(if *truth { "TRUE" } else { "FALSE" })),
            Datum::Integer(integer) => integer.format_into(&mut NumBuffer::new()).to_owned(),
            Datum::Decimal(decimal) => number::to_text(decimal),
            Datum::Raw(bytes) => {
                Datum::check_length(2 * bytes.len())?;
                functions::rawtohex(bytes)
            }
            Datum::Date(_) | Datum::Timestamp(_) | Datum::Timestamptz(_) => moment::to_text(self, formatting)?,
            Datum::Interval(interval) => moment::interval_text(interval),
            Datum::Json(text) => json::scalar(text)?.to_text(formatting)?.into_owned(),
            Datum::Tree(tree) => tree.json().to_string(),
            Datum::Record(_) | Datum::Collection(_) => objects::encode(self).ok_or_else(|| self.mismatch("text"))?,
        }))
    }

    /// Text is read as hex, with or without the `\x` by which drivers send bytes as text.
    pub fn to_raw(&self) -> Result<Bytes> {
        match self {
            Datum::Raw(bytes) => Ok(bytes.clone()),
            Datum::Json(text) => Ok(Bytes::copy_from_slice(text.as_bytes())),
            Datum::Text(hex) => functions::hextoraw(hex.trim_prefix("\\x")).map(Bytes::from).map_err(|_| {
                let message = format!("\"{}\" is not hex, so it cannot become RAW", text::excerpt(hex));
                value_error(Kind::InvalidTextRepresentation, message)
                    .with_hint("Use utl_raw.cast_to_raw for the bytes of a text, or json() for a typed payload.")
            }),
            _ => Err(self.mismatch("RAW")),
        }
    }

    pub fn to_truth(&self) -> Result<Option<bool>> {
        match self {
            Datum::Null => Ok(None),
            Datum::Bool(truth) => Ok(Some(*truth)),
            Datum::Text(word) if let Some(truth) = text::parse_bool(word) => Ok(Some(truth)),
            Datum::Json(text) => json::scalar(text)?.to_truth(),
            _ => Err(self.mismatch("BOOLEAN")),
        }
    }

    /// As SQL and the packages take it. A DATE or TIMESTAMP becomes a moment, since all their times are moments.
    pub fn to_value(&self, formatting: &Formatting) -> Value {
        match self {
            Datum::Null => Value::Null,
            Datum::Bool(truth) => Value::Bool(*truth),
            Datum::Integer(integer) => i32::try_from(*integer).map_or(Value::Int8(*integer), Value::Int4),
            Datum::Decimal(decimal) => Value::Numeric(number::without_exponent(decimal)),
            Datum::Text(text) => Value::Text(String::clone(text)),
            Datum::Raw(bytes) => Value::Bytea(bytes.clone()),
            Datum::Date(local) | Datum::Timestamp(local) => Value::Timestamptz(formatting.time_zone.to_utc(*local)),
            Datum::Timestamptz(utc) => Value::Timestamptz(*utc),
            Datum::Interval(interval) => Value::Interval(*interval),
            Datum::Json(text) => Value::Json(String::clone(text)),
            Datum::Tree(tree) => Value::Json(tree.json().to_string()),
            Datum::Record(record) => objects::encode(self).map_or_else(|| record.to_value(formatting), Value::Json),
            Datum::Collection(items) => Value::Array(items.values().map(|item| item.to_value(formatting)).collect()),
        }
    }

    /// Takes a value of SQL with the type that it has there.
    pub fn from_value(value: &Value, formatting: &Formatting) -> Result<Datum> {
        Ok(match value {
            Value::Null => Datum::Null,
            Value::Bool(truth) => Datum::Bool(*truth),
            Value::Jsonb(text) if text == "null" => Datum::Null,
            Value::Json(text) | Value::Jsonb(text) => json::written(text.clone())?,
            _ if let Some(integer) = value.as_i64() => Datum::Integer(integer),
            _ if let Some(text) = value.as_str() => Datum::text(text),
            Value::Numeric(decimal) => number::from_decimal(decimal.clone())?,
            Value::Float4(float) => number::parse(&format!("{float:e}"))?,
            Value::Float8(float) if float.fract() == 0.0 && float.abs() < 1e15 => Datum::Integer(*float as i64),
            Value::Float8(float) => number::parse(&format!("{float:e}"))?,
            Value::Bytea(bytes) => Datum::Raw(bytes.clone()),
            Value::Uuid(bytes) => Datum::Raw(Bytes::copy_from_slice(bytes)),
            Value::Date(days) => Datum::Date(moment::checked(date_to_timestamp(*days))?),
            Value::Timestamp(local) => Datum::Timestamp(moment::checked(*local)?),
            Value::Timestamptz(utc) => Datum::Timestamptz(moment::checked(*utc)?),
            Value::Interval(interval) => Datum::Interval(*interval),
            Value::Array(items) => {
                let items = items.iter().map(|item| Datum::from_value(item, formatting));
                Collection::of(CollectionType::sql_array(), items)?
            }
            _ => Datum::text(value.to_text(formatting)),
        })
    }
}

impl From<Option<bool>> for Datum {
    fn from(truth: Option<bool>) -> Datum {
        truth.map_or(Datum::Null, Datum::Bool)
    }
}

impl From<usize> for Datum {
    fn from(count: usize) -> Datum {
        Datum::Integer(count as i64)
    }
}
