//! An exact encoding of any value, for the types that a vector cannot hold as they are. It never leaves the process.

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use bytes::{Buf, BufMut, Bytes};
use pgaq_values::{Interval, Result, Type, Value};

use crate::functions::check_size;
use crate::order;

/// Appends a value, which starts with the OID of its kind.
pub(crate) fn encode(value: &Value, out: &mut Vec<u8>) -> Result<()> {
    let kind = match value {
        Value::Unknown(_) => Type::Text,
        Value::Array(_) => Type::RecordArray,
        _ => value.ty(),
    };
    out.put_u16(kind.oid() as u16);
    let write_bytes = |bytes: &[u8], out: &mut Vec<u8>| {
        out.put_u32(bytes.len() as u32);
        out.put_slice(bytes);
    };
    match value {
        Value::Null => {}
        Value::Bool(truth) => out.put_u8(u8::from(*truth)),
        Value::Float4(number) => out.put_f32(*number),
        Value::Float8(number) => out.put_f64(*number),
        Value::Numeric(number) => {
            let (digits, scale) = number.as_bigint_and_scale();
            write_bytes(&digits.to_signed_bytes_le(), out);
            out.put_i64(scale);
        }
        Value::Unknown(text) | Value::Text(text) | Value::Json(text) | Value::Jsonb(text) => {
            write_bytes(text.as_bytes(), out)
        }
        Value::Bytea(bytes) => write_bytes(bytes, out),
        Value::Uuid(bytes) => out.put_u128(u128::from_be_bytes(*bytes)),
        Value::Interval(interval) => {
            out.put_i32(interval.months);
            out.put_i32(interval.days);
            out.put_i64(interval.micros);
        }
        Value::Array(items) | Value::Record(items) => {
            out.put_u32(items.len() as u32);
            items.iter().try_for_each(|item| encode(item, out))?;
        }
        other => out.put_i64(order::integer(other).unwrap_or_default()),
    }
    check_size(out.len())
}

pub(super) fn decode(input: &mut &[u8]) -> Value {
    fn bytes<'a>(input: &mut &'a [u8]) -> &'a [u8] {
        let length = input.get_u32() as usize;
        input.split_off(..length).unwrap_or_default()
    }
    let text = |input: &mut &[u8]| String::from_utf8_lossy(bytes(input)).into_owned();
    let items = |input: &mut &[u8]| (0..input.get_u32()).map(|_| decode(input)).collect();
    match Type::from_oid(input.get_u16().into()).unwrap_or(Type::Unknown) {
        Type::Unknown => Value::Null,
        Type::Bool => Value::Bool(input.get_u8() == 1),
        Type::Float4 => Value::Float4(input.get_f32()),
        Type::Float8 => Value::Float8(input.get_f64()),
        Type::Numeric => Value::Numeric(BigDecimal::new(BigInt::from_signed_bytes_le(bytes(input)), input.get_i64())),
        Type::Text => Value::Text(text(input)),
        Type::Json => Value::Json(text(input)),
        Type::Jsonb => Value::Jsonb(text(input)),
        Type::Bytea => Value::Bytea(Bytes::copy_from_slice(bytes(input))),
        Type::Uuid => Value::Uuid(input.get_u128().to_be_bytes()),
        Type::Interval => {
            Value::Interval(Interval { months: input.get_i32(), days: input.get_i32(), micros: input.get_i64() })
        }
        Type::RecordArray => Value::Array(items(input)),
        Type::Record => Value::Record(items(input)),
        ty => order::from_integer(input.get_i64(), ty),
    }
}
