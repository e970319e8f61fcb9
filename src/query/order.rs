//! PostgreSQL's order of values, in the C collation.

use std::cmp::Ordering;

use bigdecimal::{BigDecimal, num_bigint::Sign};
use pgaq_values::datetime::MICROS_PER_DAY;
use pgaq_values::{Interval, Type, Value, json};
use serde_json::Value as Json;

/// Compares two values of one type. NULL, alone or as an element or field, equals NULL and follows everything else.
pub(crate) fn compare(a: &Value, b: &Value) -> Ordering {
    match (a, b) {
        (Value::Text(a), Value::Text(b)) => a.cmp(b),
        (Value::Bytea(a), Value::Bytea(b)) => a.cmp(b),
        (Value::Numeric(a), Value::Numeric(b)) => a.cmp(b),
        (Value::Bool(a), Value::Bool(b)) => a.cmp(b),
        (Value::Float8(a), Value::Float8(b)) => float_rank(*a).cmp(&float_rank(*b)),
        _ => match (integer(a), integer(b)) {
            (Some(a), Some(b)) => a.cmp(&b),
            _ => key([a]).cmp(&key([b])),
        },
    }
}

/// The number by which an integer, an OID, a date, a time or a timestamp is stored and ordered. None for other types.
#[inline]
pub(crate) fn integer(value: &Value) -> Option<i64> {
    match *value {
        Value::Date(days) => Some(days.into()),
        Value::Time(micros) | Value::Timestamp(micros) | Value::Timestamptz(micros) => Some(micros),
        _ => value.as_i64(),
    }
}

/// The value of type `ty` whose [`integer`] this is.
pub(crate) fn from_integer(number: i64, ty: Type) -> Value {
    match ty {
        Type::Int2 => Value::Int2(number as i16),
        Type::Int4 => Value::Int4(number as i32),
        Type::Int8 => Value::Int8(number),
        Type::Date => Value::Date(number as i32),
        Type::Time => Value::Time(number),
        Type::Timestamp => Value::Timestamp(number),
        Type::Timestamptz => Value::Timestamptz(number),
        _ => Value::Oid(number as u32),
    }
}

/// Bytes that compare as the values do, and are equal just when they are: `1.0` and `1.00` have one key.
pub(crate) fn key<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<u8> {
    let mut out = Vec::new();
    values.into_iter().for_each(|value| write(value, &mut out));
    out
}

/// Appends the [`key`] of one value.
pub(crate) fn write(value: &Value, out: &mut Vec<u8>) {
    out.push(if value.is_null() { 2 } else { 1 });
    match value {
        Value::Null => {}
        Value::Bool(flag) => out.push(u8::from(*flag)),
        Value::Float4(number) => out.extend(float_rank((*number).into()).to_be_bytes()),
        Value::Float8(number) => out.extend(float_rank(*number).to_be_bytes()),
        Value::Numeric(number) => write_numeric(number, out),
        Value::Unknown(text) | Value::Text(text) | Value::Json(text) => write_bytes(text.as_bytes(), out),
        Value::Bytea(bytes) => write_bytes(bytes, out),
        Value::Jsonb(text) => write_jsonb(&json::parse(text).unwrap_or_default(), out),
        Value::Uuid(bytes) => out.extend(bytes),
        Value::Interval(interval) => out.extend((interval_micros(interval) ^ i128::MIN).to_be_bytes()),
        Value::Array(items) | Value::Record(items) => {
            items.iter().for_each(|item| write(item, out));
            out.push(0);
        }
        other => write_integer(integer(other).unwrap_or_default(), out),
    }
}

fn write_integer(number: i64, out: &mut Vec<u8>) {
    out.extend((number ^ i64::MIN).to_be_bytes());
}

/// Ends in two zeros, and escapes a zero within, so that a prefix sorts first whatever follows.
fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    for piece in bytes.split_inclusive(|&byte| byte == 0) {
        out.extend(piece);
        if piece.ends_with(&[0]) {
            out.push(1);
        }
    }
    out.extend([0, 0]);
}

/// Both zeros are equal, and NaN is the largest.
fn float_rank(number: f64) -> u64 {
    match (number + 0.0).to_bits() {
        _ if number.is_nan() => u64::MAX,
        bits if bits >> 63 == 1 => !bits,
        bits => bits | 1 << 63,
    }
}

fn write_numeric(number: &BigDecimal, out: &mut Vec<u8>) {
    let (whole, scale) = number.as_bigint_and_exponent();
    out.push(whole.sign() as u8);
    if whole.sign() == Sign::NoSign {
        return;
    }
    let (start, digits) = (out.len(), whole.magnitude().to_string());
    write_integer(digits.len() as i64 - scale, out);
    out.extend(digits.trim_end_matches('0').as_bytes());
    out.push(0);
    if whole.sign() == Sign::Minus {
        out[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}

/// A month counts as 30 days.
pub(crate) fn interval_micros(interval: &Interval) -> i128 {
    (i128::from(interval.months) * 30 + i128::from(interval.days)) * i128::from(MICROS_PER_DAY)
        + i128::from(interval.micros)
}

fn write_jsonb(json: &Json, out: &mut Vec<u8>) {
    // PostgreSQL keeps a quirk: an empty array at the top sorts before every scalar.
    if json.as_array().is_some_and(Vec::is_empty) { out.push(0) } else { write_json(json, out) }
}

pub(crate) fn json_key(json: &Json) -> Vec<u8> {
    let mut out = Vec::new();
    write_json(json, &mut out);
    out
}

fn write_json(json: &Json, out: &mut Vec<u8>) {
    match json {
        Json::Null => out.push(1),
        Json::String(text) => {
            out.push(2);
            write_bytes(text.as_bytes(), out);
        }
        Json::Number(number) => {
            out.push(3);
            write_numeric(&number.as_str().parse().unwrap_or_default(), out);
        }
        Json::Bool(flag) => out.extend([4, u8::from(*flag)]),
        Json::Array(items) => {
            out.push(5);
            write_integer(items.len() as i64, out);
            items.iter().for_each(|item| write_json(item, out));
        }
        Json::Object(members) => {
            out.push(6);
            write_integer(members.len() as i64, out);
            for (name, member) in members {
                write_bytes(name.as_bytes(), out);
                write_json(member, out);
            }
        }
    }
}
