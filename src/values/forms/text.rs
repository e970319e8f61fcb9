//! PostgreSQL's text form of each type.

use core::fmt::NumBuffer;
use std::fmt::Write;

use bytes::{BufMut, BytesMut};
use pgaq_common::MessageId;

use super::{array, composite, datetime_input, json};
use crate::datetime;
use crate::number::{parse_float, parse_integer, parse_numeric, write_float, write_numeric};
use crate::{ByteaOutput, Error, Formatting, Interval, Kind, Result, Type, Value};

/// How much of a bad value an error repeats.
const MAX_QUOTED_BYTES: usize = 200;

pub(crate) fn read(text: &str, ty: Type, formatting: &Formatting) -> Result<Value> {
    Ok(match ty {
        Type::Unknown => Value::Unknown(text.into()),
        Type::Void => Value::Null,
        Type::Text | Type::Varchar | Type::Bpchar | Type::Name => Value::Text(text.into()),
        Type::Char => Value::Text(text.chars().take(1).collect()),
        Type::Bool => Value::Bool(parse_bool(text).ok_or_else(|| invalid(text, ty))?),
        Type::Int2 => Value::Int2(parse_integer(text, ty)?),
        Type::Int4 => Value::Int4(parse_integer(text, ty)?),
        Type::Int8 => Value::Int8(parse_integer(text, ty)?),
        Type::Float4 => Value::Float4(parse_float(text, ty)?),
        Type::Float8 => Value::Float8(parse_float(text, ty)?),
        Type::Numeric => Value::Numeric(parse_numeric(text)?),
        Type::Bytea => parse_bytea(text)?.into(),
        Type::Json => Value::Json(json::check(text)?.into()),
        Type::Jsonb => Value::Jsonb(json::normalize(text)?),
        Type::Uuid => Value::Uuid(uuid::Uuid::try_parse(text).map_err(|_| invalid(text, ty))?.into_bytes()),
        Type::Date | Type::Time | Type::Timestamp | Type::Timestamptz => {
            datetime_input::read(text, ty, formatting.time_zone)?
        }
        Type::Interval => Value::Interval(Interval::parse(text)?),
        Type::Record => Value::Record(composite::parse_composite(text)?),
        _ => match ty.element() {
            Some(element) => Value::Array(array::read_text(text, element, formatting)?),
            None => Value::Oid(parse_integer(text, ty)?),
        },
    })
}

pub(crate) fn write(value: &Value, formatting: &Formatting, out: &mut BytesMut) {
    let mut put = |text: &str| out.put_slice(text.as_bytes());
    match value {
        Value::Null => {}
        Value::Unknown(text) | Value::Text(text) | Value::Json(text) | Value::Jsonb(text) => put(text),
        Value::Bool(truth) => put(if *truth { "t" } else { "f" }),
        Value::Int2(number) => put(number.format_into(&mut NumBuffer::new())),
        Value::Int4(number) => put(number.format_into(&mut NumBuffer::new())),
        Value::Int8(number) => put(number.format_into(&mut NumBuffer::new())),
        Value::Oid(number) => put(number.format_into(&mut NumBuffer::new())),
        Value::Bytea(bytes) => write_bytea(bytes, formatting.bytea_output, out),
        Value::Array(items) => array::write_text(items, formatting, out),
        Value::Record(fields) => composite::write(fields, formatting, out),
        _ => write_formatted(value, formatting, out).expect("a buffer that grows takes any text"),
    }
}

fn write_formatted(value: &Value, formatting: &Formatting, out: &mut BytesMut) -> std::fmt::Result {
    match value {
        Value::Float4(number) => write_float(*number, f32::DIGITS as i32, formatting.extra_float_digits, out),
        Value::Float8(number) => write_float(*number, f64::DIGITS as i32, formatting.extra_float_digits, out),
        Value::Numeric(number) => write_numeric(number, out),
        Value::Uuid(bytes) => write!(out, "{}", uuid::Uuid::from_bytes(*bytes)),
        Value::Date(days) => datetime::write_date(*days, out),
        Value::Time(micros) => datetime::write_time(micros.unsigned_abs(), out),
        Value::Timestamp(micros) => datetime::write_timestamp(*micros, None, out),
        Value::Timestamptz(micros) => datetime::write_timestamp(*micros, Some(formatting.time_zone), out),
        Value::Interval(interval) => write!(out, "{interval}"),
        _ => Ok(()),
    }
}

pub(crate) fn invalid(text: &str, ty: Type) -> Error {
    Error::new(Kind::InvalidTextRepresentation, format!("invalid input syntax for type {ty}: \"{}\"", excerpt(text)))
}

/// As much of a text as an error should repeat.
pub fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_QUOTED_BYTES)]
}

/// A name in double quotes, as SQL reads it back unchanged.
pub fn quoted_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Checks that bytes are text: UTF-8 with no NUL.
pub fn utf8(bytes: &[u8]) -> Result<&str> {
    let fault = match (std::str::from_utf8(bytes), memchr::memchr(0, bytes)) {
        (Ok(text), None) => return Ok(text),
        (Ok(_), Some(nul)) => nul,
        (Err(error), nul) => error.valid_up_to().min(nul.unwrap_or(usize::MAX)),
    };
    let length = match bytes[fault].leading_ones() {
        length @ 2..=4 => length as usize,
        _ => 1,
    };
    let sequence: Vec<String> = bytes[fault..].iter().take(length).map(|byte| format!("{byte:#04x}")).collect();
    let message = format!("invalid byte sequence for encoding \"UTF8\": {}", sequence.join(" "));
    Err(Error::new(Kind::CharacterNotInRepertoire, message))
}

/// Reads `true`, `yes`, `on`, `1` or their opposites, or a prefix that tells which.
pub fn parse_bool(text: &str) -> Option<bool> {
    let text = text.trim_ascii();
    let abbreviates = |word: &str| word.get(..text.len()).is_some_and(|prefix| prefix.eq_ignore_ascii_case(text));
    match (
        ["true", "yes", "on", "1"].into_iter().any(abbreviates),
        ["false", "no", "off", "0"].into_iter().any(abbreviates),
    ) {
        (truth, falsehood) if truth != falsehood => Some(truth),
        _ => None,
    }
}

/// Reads a bytea in either of its forms: `\x` and hex, or bytes with backslash escapes.
fn parse_bytea(text: &str) -> Result<Vec<u8>> {
    text.strip_prefix("\\x").map_or_else(|| parse_escaped(text), parse_hex)
}

/// The bytes of a text that is hex pairs and nothing else.
pub fn hex_pairs(text: &str) -> Option<Vec<u8>> {
    // The decoder would skip a leading `0x`.
    if matches!(text.as_bytes(), [_, b'x' | b'X', ..]) { None } else { const_hex::decode(text).ok() }
}

/// Reads a msgid as SQL shows one: 32 hex digits, perhaps after `\x`, or a UUID.
pub fn parse_message_id(text: &[u8]) -> Option<MessageId> {
    let id = uuid::Uuid::try_parse_ascii(text.strip_prefix(b"\\x").unwrap_or(text)).ok()?;
    Some(MessageId(id.into_bytes()))
}

/// Reads hex pairs, between which there may be white space.
pub(crate) fn parse_hex(text: &str) -> Result<Vec<u8>> {
    if let Some(bytes) = hex_pairs(text) {
        return Ok(bytes);
    }
    let fault = |message: String| Error::new(Kind::InvalidParameterValue, message);
    if let Some(stray) = text.chars().find(|c| !c.is_ascii_hexdigit() && !c.is_ascii_whitespace()) {
        return Err(fault(format!("invalid hexadecimal digit: \"{stray}\"")));
    }
    let words: Option<Vec<Vec<u8>>> = text.split_ascii_whitespace().map(hex_pairs).collect();
    words.map(|words| words.concat()).ok_or_else(|| fault("invalid hexadecimal data: odd number of digits".into()))
}

pub(crate) fn parse_escaped(text: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    while let Some(backslash) = memchr::memchr(b'\\', rest) {
        bytes.extend_from_slice(&rest[..backslash]);
        let byte;
        (byte, rest) = match &rest[backslash + 1..] {
            [b'\\', rest @ ..] => (b'\\', rest),
            [high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', rest @ ..] => {
                ((high - b'0') << 6 | (middle - b'0') << 3 | (low - b'0'), rest)
            }
            _ => return Err(Error::new(Kind::InvalidTextRepresentation, "invalid input syntax for type bytea")),
        };
        bytes.push(byte);
    }
    bytes.extend_from_slice(rest);
    Ok(bytes)
}

fn write_bytea(bytes: &[u8], style: ByteaOutput, out: &mut BytesMut) {
    match style {
        ByteaOutput::Hex => {
            out.put_slice(b"\\x");
            let start = out.len();
            out.resize(start + 2 * bytes.len(), 0);
            const_hex::encode_to_slice(bytes, &mut out[start..]).expect("there are two digits for each byte");
        }
        ByteaOutput::Escape => write_escaped(bytes, |byte| !(b' '..=b'~').contains(&byte), out),
    }
}

/// Writes bytes with backslashes doubled, and those that `in_octal` picks as `\ooo`.
pub(crate) fn write_escaped(bytes: &[u8], in_octal: impl Fn(u8) -> bool, out: &mut BytesMut) {
    for &byte in bytes {
        match byte {
            b'\\' => out.put_slice(b"\\\\"),
            _ if in_octal(byte) => {
                out.put_slice(&[b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)])
            }
            _ => out.put_u8(byte),
        }
    }
}

/// Writes text in double quotes. `escape` gives the byte that goes before a quote or a backslash.
pub(crate) fn write_quoted(text: &[u8], escape: impl Fn(u8) -> u8, out: &mut BytesMut) {
    out.put_u8(b'"');
    let mut written = 0;
    for special in memchr::memchr2_iter(b'"', b'\\', text) {
        out.put_slice(&text[written..special]);
        out.put_u8(escape(text[special]));
        written = special;
    }
    out.put_slice(&text[written..]);
    out.put_u8(b'"');
}
