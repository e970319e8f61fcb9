//! Conversions between types, by PostgreSQL's rules.

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};

use super::{array, json, text};
use crate::datetime::{MICROS_PER_DAY, date_to_timestamp, timestamp_to_date};
use crate::number::parse_numeric;
use crate::{Error, Formatting, Interval, Kind, Result, Type, Value};

/// Converts as `value::ty` does. Type modifiers are the caller's to apply.
pub fn cast(value: Value, ty: Type, formatting: &Formatting) -> Result<Value> {
    let source = value.ty();
    match value {
        Value::Null => Ok(Value::Null),
        Value::Array(items) if let Some(element) = ty.element() => {
            if items.iter().any(|item| matches!(item, Value::Array(_))) {
                return Err(array::multidimensional());
            }
            items.into_iter().map(|item| cast(item, element, formatting)).collect::<Result<_>>().map(Value::Array)
        }
        Value::Unknown(text) | Value::Text(text) | Value::Json(text) | Value::Jsonb(text)
            if ty.is_text() && ty != Type::Char =>
        {
            Ok(Value::Text(text))
        }
        _ if source == ty || ty == Type::Unknown => Ok(value),
        Value::Unknown(text) | Value::Text(text) => text::read(&text, ty, formatting),
        Value::Bool(truth) if ty.is_text() => text::read(if truth { "true" } else { "false" }, ty, formatting),
        _ if ty.is_text() => text::read(&value.to_text(formatting), ty, formatting),
        Value::Bool(truth) if ty == Type::Int4 => Ok(Value::Int4(truth.into())),
        Value::Int4(number) if ty == Type::Bool => Ok(Value::Bool(number != 0)),
        Value::Json(text) if ty == Type::Jsonb => json::normalize(&text).map(Value::Jsonb),
        Value::Jsonb(text) if ty == Type::Json => Ok(Value::Json(text)),
        Value::Jsonb(text) if ty == Type::Bool || ty.is_number() => from_jsonb(&text, ty),
        _ if ty.is_number() || ty.is_oid() => to_number(&value, ty).unwrap_or_else(|| Err(no_cast(source, ty))),
        _ => to_datetime(&value, ty, formatting).ok_or_else(|| no_cast(source, ty)),
    }
}

/// Converts as an argument or an assignment does: within a family of types, from text, or to text.
pub fn coerce(value: Value, ty: Type, formatting: &Formatting) -> Result<Value> {
    let source = value.ty();
    let needs_cast = match source {
        Type::Bool | Type::Jsonb if ty.is_number() => true,
        Type::Int4 | Type::Jsonb => ty == Type::Bool,
        _ => ty.is_text() && (source == Type::Bytea || source == Type::Record || source.element().is_some()),
    };
    let mismatch = || Error::new(Kind::DatatypeMismatch, format!("a value of type {source} was given for type {ty}"));
    if needs_cast {
        return Err(mismatch());
    }
    cast(value, ty, formatting).map_err(|error| if error.kind() == Kind::CannotCoerce { mismatch() } else { error })
}

fn no_cast(source: Type, ty: Type) -> Error {
    Error::new(Kind::CannotCoerce, format!("cannot cast type {source} to {ty}"))
}

fn out_of_range(ty: Type) -> Error {
    Error::new(Kind::NumericValueOutOfRange, format!("{ty} out of range"))
}

fn from_jsonb(text: &str, ty: Type) -> Result<Value> {
    let kind = match json::kind(text) {
        "boolean" if ty == Type::Bool => return Ok(Value::Bool(text == "true")),
        "number" if ty != Type::Bool => return cast(Value::Numeric(parse_numeric(text)?), ty, &Formatting::DEFAULT),
        "number" => "numeric",
        other => other,
    };
    Err(Error::new(Kind::InvalidParameterValue, format!("cannot cast jsonb {kind} to type {ty}")))
}

/// `None` if there is no such cast.
fn to_number(value: &Value, ty: Type) -> Option<Result<Value>> {
    Some(match *value {
        Value::Int4(number) if ty.is_oid() => Ok(Value::Oid(number as u32)),
        Value::Oid(number) if ty == Type::Int4 => Ok(Value::Int4(number as i32)),
        _ if let Some(number) = value.as_i64() => from_integer(number, ty),
        _ if ty.is_oid() => return None,
        Value::Float4(number) if ty != Type::Numeric => from_float(number.into(), ty),
        Value::Float8(number) if ty != Type::Numeric => from_float(number, ty),
        Value::Float4(_) | Value::Float8(_) => {
            let exact_digits_only = Formatting { extra_float_digits: 0, ..Formatting::DEFAULT };
            parse_numeric(&value.to_text(&exact_digits_only)).map(Value::Numeric)
        }
        Value::Numeric(_) if matches!(ty, Type::Float4 | Type::Float8) => {
            text::read(&value.to_text(&Formatting::DEFAULT), ty, &Formatting::DEFAULT)
        }
        Value::Numeric(ref number) => match number.with_scale_round(0, RoundingMode::HalfUp).to_i64() {
            Some(number) => from_integer(number, ty),
            None => Err(out_of_range(ty)),
        },
        _ => return None,
    })
}

fn from_integer(number: i64, ty: Type) -> Result<Value> {
    match ty {
        Type::Int2 => number.try_into().map(Value::Int2),
        Type::Int4 => number.try_into().map(Value::Int4),
        Type::Int8 => Ok(Value::Int8(number)),
        Type::Float4 => Ok(Value::Float4(number as f32)),
        Type::Float8 => Ok(Value::Float8(number as f64)),
        Type::Numeric => Ok(Value::Numeric(BigDecimal::from(number))),
        _ => number.try_into().map(Value::Oid),
    }
    .map_err(|_| out_of_range(ty))
}

fn from_float(number: f64, ty: Type) -> Result<Value> {
    let range_fault = |which| Err(Error::new(Kind::NumericValueOutOfRange, format!("value out of range: {which}")));
    match ty {
        Type::Float8 => Ok(Value::Float8(number)),
        Type::Float4 if number.is_finite() && (number as f32).is_infinite() => range_fault("overflow"),
        Type::Float4 if number != 0.0 && number as f32 == 0.0 => range_fault("underflow"),
        Type::Float4 => Ok(Value::Float4(number as f32)),
        _ => from_integer(number.round_ties_even().to_i64().ok_or_else(|| out_of_range(ty))?, ty),
    }
}

/// `None` if there is no such cast.
fn to_datetime(value: &Value, ty: Type, formatting: &Formatting) -> Option<Value> {
    let local = match (value, ty) {
        (&Value::Time(micros), Type::Interval) => {
            return Some(Value::Interval(Interval { micros, ..Interval::default() }));
        }
        (Value::Interval(interval), Type::Time) => interval.micros,
        (Value::Date(_), Type::Time) => return None,
        (Value::Date(days), _) => date_to_timestamp(*days),
        (Value::Timestamp(micros), _) => *micros,
        (Value::Timestamptz(micros), _) => formatting.time_zone.to_local(*micros),
        _ => return None,
    };
    match ty {
        Type::Date => Some(Value::Date(timestamp_to_date(local))),
        Type::Time => Some(Value::Time(local.rem_euclid(MICROS_PER_DAY))),
        Type::Timestamp => Some(Value::Timestamp(local)),
        Type::Timestamptz => Some(Value::Timestamptz(formatting.time_zone.to_utc(local))),
        _ => None,
    }
}
