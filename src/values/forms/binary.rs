//! PostgreSQL's binary form of each type.

use bytes::{Buf, BufMut, Bytes, BytesMut};

use super::array;
use super::cast::cast;
use crate::datetime::{self, MICROS_PER_DAY};
use crate::number::{read_binary_numeric, write_binary_numeric};
use crate::text::{self, utf8};
use crate::{Error, Formatting, Interval, Kind, Result, Type, Value};

/// The binary forms count from 2000-01-01.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * MICROS_PER_DAY;
const JSONB_VERSION: u8 = 1;
const NULL_LENGTH: i32 = -1;

pub(crate) fn read(bytes: Bytes, ty: Type) -> Result<Value> {
    let from_text = |bytes: &[u8]| text::read(utf8(bytes)?, ty, &Formatting::DEFAULT);
    Ok(match ty {
        Type::Bytea => Value::Bytea(bytes),
        Type::Unknown | Type::Void | Type::Json => from_text(&bytes)?,
        Type::Jsonb => from_text(bytes.strip_prefix(&[JSONB_VERSION]).ok_or_else(|| malformed(ty))?)?,
        Type::Bool => Value::Bool(exactly(&bytes, ty)? != [0]),
        Type::Int2 => Value::Int2(i16::from_be_bytes(exactly(&bytes, ty)?)),
        Type::Int4 => Value::Int4(i32::from_be_bytes(exactly(&bytes, ty)?)),
        Type::Int8 => Value::Int8(i64::from_be_bytes(exactly(&bytes, ty)?)),
        Type::Float4 => Value::Float4(f32::from_be_bytes(exactly(&bytes, ty)?)),
        Type::Float8 => Value::Float8(f64::from_be_bytes(exactly(&bytes, ty)?)),
        Type::Numeric => Value::Numeric(read_binary_numeric(&bytes).ok_or_else(|| malformed(ty))??),
        Type::Uuid => Value::Uuid(exactly(&bytes, ty)?),
        Type::Date => {
            let midnight = datetime::date_to_timestamp(i32::from_be_bytes(exactly(&bytes, ty)?));
            Value::Date(datetime::timestamp_to_date(from_epoch(midnight, ty)?))
        }
        Type::Time => match i64::from_be_bytes(exactly(&bytes, ty)?) {
            micros @ 0..=MICROS_PER_DAY => Value::Time(micros),
            _ => return Err(out_of_range(ty)),
        },
        Type::Timestamp => Value::Timestamp(from_epoch(i64::from_be_bytes(exactly(&bytes, ty)?), ty)?),
        Type::Timestamptz => Value::Timestamptz(from_epoch(i64::from_be_bytes(exactly(&bytes, ty)?), ty)?),
        Type::Interval => {
            let mut fields = &exactly::<16>(&bytes, ty)?[..];
            Value::Interval(Interval { micros: fields.get_i64(), days: fields.get_i32(), months: fields.get_i32() })
        }
        Type::Record => {
            return Err(Error::unsupported("a record cannot be sent in binary format", "Send it as text."));
        }
        _ if ty.is_text() => from_text(&bytes)?,
        _ if ty.is_oid() => Value::Oid(u32::from_be_bytes(exactly(&bytes, ty)?)),
        _ => Value::Array(read_array(bytes, ty)?),
    })
}

fn read_array(mut bytes: Bytes, ty: Type) -> Result<Vec<Value>> {
    let int = |bytes: &mut Bytes| bytes.try_get_i32().map_err(|_| malformed(ty));
    let (dimensions, _has_nulls, element_oid) = (int(&mut bytes)?, int(&mut bytes)?, int(&mut bytes)?);
    let element = Type::from_oid(element_oid as u32)
        .filter(|sent| ty.element().is_some_and(|element| element == *sent || element.is_text() && sent.is_text()))
        .ok_or_else(|| {
            Error::new(
                Kind::DatatypeMismatch,
                format!("binary data has array element type {element_oid}, not that of {ty}"),
            )
        })?;
    let count = match dimensions {
        0 => 0,
        1 => (int(&mut bytes)?, int(&mut bytes)?).0,
        _ => return Err(array::multidimensional()),
    };
    // Each element has at least its length, so a count that the data cannot hold sizes no allocation.
    let count = usize::try_from(count).ok().filter(|&count| count <= bytes.len() / 4).ok_or_else(|| malformed(ty))?;
    array::check_length(count)?;
    let mut items = Vec::with_capacity(count);
    for _ in 0..count {
        items.push(match int(&mut bytes)? {
            NULL_LENGTH => Value::Null,
            length if (length as usize) <= bytes.len() => read(bytes.split_to(length as usize), element)?,
            _ => return Err(malformed(ty)),
        });
    }
    if bytes.is_empty() { Ok(items) } else { Err(malformed(ty)) }
}

fn exactly<const N: usize>(bytes: &[u8], ty: Type) -> Result<[u8; N]> {
    bytes.try_into().map_err(|_| malformed(ty))
}

fn from_epoch(micros: i64, ty: Type) -> Result<i64> {
    match micros {
        i64::MIN | i64::MAX => Ok(micros),
        _ => {
            micros.checked_add(EPOCH_MICROS).filter(|&at| datetime::naive(at).is_some()).ok_or_else(|| out_of_range(ty))
        }
    }
}

fn malformed(ty: Type) -> Error {
    Error::new(Kind::InvalidBinaryRepresentation, format!("incorrect binary data format for type {ty}"))
}

fn out_of_range(ty: Type) -> Error {
    Error::new(Kind::DatetimeFieldOverflow, format!("{ty} out of range"))
}

pub(crate) fn write(value: &Value, ty: Type, out: &mut BytesMut) -> Result<()> {
    match (value, ty) {
        (Value::Null, _) | (_, Type::Void) => {}
        (Value::Bytea(bytes), Type::Bytea) => out.put_slice(bytes),
        (Value::Bool(truth), Type::Bool) => out.put_u8(u8::from(*truth)),
        (Value::Int2(number), Type::Int2) => out.put_i16(*number),
        (Value::Int4(number), Type::Int4) => out.put_i32(*number),
        (Value::Int8(number), Type::Int8) => out.put_i64(*number),
        (Value::Oid(number), _) if ty.is_oid() => out.put_u32(*number),
        (Value::Float4(number), Type::Float4) => out.put_f32(*number),
        (Value::Float8(number), Type::Float8) => out.put_f64(*number),
        (Value::Numeric(number), Type::Numeric) => write_binary_numeric(number, out),
        (Value::Text(text), Type::Char) => out.put_u8(text.bytes().next().unwrap_or(0)),
        (Value::Text(text) | Value::Unknown(text), _) if ty.is_text() => out.put_slice(text.as_bytes()),
        (Value::Json(text), Type::Json) => out.put_slice(text.as_bytes()),
        (Value::Jsonb(text), Type::Jsonb) => {
            out.put_u8(JSONB_VERSION);
            out.put_slice(text.as_bytes());
        }
        (Value::Uuid(bytes), Type::Uuid) => out.put_slice(bytes),
        (&Value::Date(infinite @ (i32::MIN | i32::MAX)), Type::Date) => out.put_i32(infinite),
        (Value::Date(days), Type::Date) => out.put_i32(days.saturating_sub(EPOCH_DAYS)),
        (Value::Time(micros), Type::Time) => out.put_i64(*micros),
        (&Value::Timestamp(micros), Type::Timestamp) | (&Value::Timestamptz(micros), Type::Timestamptz) => {
            out.put_i64(if micros == i64::MAX { micros } else { micros.saturating_sub(EPOCH_MICROS) });
        }
        (Value::Interval(interval), Type::Interval) => {
            out.put_i64(interval.micros);
            out.put_i32(interval.days);
            out.put_i32(interval.months);
        }
        (Value::Array(items), _) if let Some(element) = ty.element() => write_array(items, element, out)?,
        (Value::Record(fields), Type::Record) => write_record(fields, out)?,
        (_, Type::Unknown) => value.write_text(&Formatting::DEFAULT, out),
        _ => write(&cast(value.clone(), ty, &Formatting::DEFAULT)?, ty, out)?,
    }
    Ok(())
}

fn write_array(items: &[Value], element: Type, out: &mut BytesMut) -> Result<()> {
    out.put_i32(i32::from(!items.is_empty()));
    out.put_i32(i32::from(items.iter().any(Value::is_null)));
    out.put_u32(element.oid());
    if !items.is_empty() {
        out.put_u32(items.len() as u32);
        out.put_i32(1);
    }
    items.iter().try_for_each(|item| write_with_length(item, element, out))
}

fn write_record(fields: &[Value], out: &mut BytesMut) -> Result<()> {
    out.put_u32(fields.len() as u32);
    fields.iter().try_for_each(|field| {
        let ty = if field.ty() == Type::Unknown { Type::Text } else { field.ty() };
        out.put_u32(ty.oid());
        write_with_length(field, ty, out)
    })
}

fn write_with_length(value: &Value, ty: Type, out: &mut BytesMut) -> Result<()> {
    out.put_i32(NULL_LENGTH);
    if !value.is_null() {
        let start = out.len();
        write(value, ty, out)?;
        let length = (out.len() - start) as u32;
        out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    }
    Ok(())
}
