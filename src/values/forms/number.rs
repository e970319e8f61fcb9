//! Integers, floats and numerics as text, and numerics in binary.

use std::fmt::{self, LowerExp, Write};
use std::num::IntErrorKind;
use std::str::FromStr;

use bigdecimal::num_bigint::{BigInt, Sign};
use bigdecimal::{BigDecimal, Zero};
use bytes::{Buf, BufMut, BytesMut};

use crate::limits::{MAX_SCALE, MAX_WHOLE_DIGITS};
use crate::text::invalid;
use crate::{Error, Kind, Result, Type, Value};

/// Keeps short input from making a huge number, since an exponent and the binary form both leave these out.
const MAX_LAST_ZEROS: i64 = 1000;

const BINARY_POSITIVE: u16 = 0;
const BINARY_NEGATIVE: u16 = 0x4000;

/// The value of an unquoted number in SQL: an int4 or an int8 if it fits, else a numeric.
pub fn literal(text: &str) -> Result<Value> {
    match parse_integer::<i64>(text, Type::Int8) {
        Ok(number) => Ok(i32::try_from(number).map_or(Value::Int8(number), Value::Int4)),
        Err(_) => parse_numeric(text).map(Value::Numeric),
    }
}

pub(crate) fn parse_integer<T: TryFrom<i64>>(text: &str, ty: Type) -> Result<T> {
    let too_large =
        || Error::new(Kind::NumericValueOutOfRange, format!("value \"{text}\" is out of range for type {ty}"));
    let trimmed = text.trim_ascii();
    match trimmed.parse::<i64>().or_else(|_| parse_decorated_integer(trimmed)) {
        Ok(number) => T::try_from(number).map_err(|_| too_large()),
        Err(error) if matches!(error.kind(), IntErrorKind::PosOverflow | IntErrorKind::NegOverflow) => Err(too_large()),
        Err(_) => Err(invalid(text, ty)),
    }
}

/// Reads `1_000`, `0x1F`, `0o17` and `0b11`.
fn parse_decorated_integer(text: &str) -> Result<i64, std::num::ParseIntError> {
    let (sign, rest) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    let (radix, digits) = match rest.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ => (10, rest),
    };
    if digits.starts_with(['+', '-']) || digits.split('_').any(str::is_empty) {
        return text.parse();
    }
    i64::from_str_radix(&format!("{sign}{}", digits.replace('_', "")), radix)
}

pub(crate) fn parse_float<T: FromStr + Into<f64> + Copy>(text: &str, ty: Type) -> Result<T> {
    let number: T = text.trim_ascii().parse().map_err(|_| invalid(text, ty))?;
    let mantissa = text.split(['e', 'E']).next().unwrap_or(text);
    let wide: f64 = number.into();
    if (wide.is_infinite() || wide == 0.0) && mantissa.contains(|c| matches!(c, '1'..='9')) {
        return Err(Error::new(Kind::NumericValueOutOfRange, format!("\"{text}\" is out of range for type {ty}")));
    }
    Ok(number)
}

/// Writes a float whose type is exact to `digits` decimal digits, as C's `%g` lays it out.
pub(crate) fn write_float<T>(number: T, digits: i32, extra_digits: i32, out: &mut impl Write) -> fmt::Result
where
    T: LowerExp + Into<f64> + Copy,
{
    let wide: f64 = number.into();
    if !wide.is_finite() {
        let infinity = if wide < 0.0 { "-Infinity" } else { "Infinity" };
        return out.write_str(if wide.is_nan() { "NaN" } else { infinity });
    }
    let precision = (digits + extra_digits.min(0)).max(1);
    let scientific = match extra_digits {
        1.. => format!("{number:e}"),
        _ => format!("{number:.*e}", precision as usize - 1),
    };
    let (mantissa, exponent) = scientific.split_once('e').ok_or(fmt::Error)?;
    let exponent: i32 = exponent.parse().map_err(|_| fmt::Error)?;
    let mantissa = if mantissa.contains('.') { mantissa.trim_end_matches('0').trim_end_matches('.') } else { mantissa };
    if exponent < -4 || exponent >= precision {
        return write!(out, "{mantissa}e{exponent:+03}");
    }
    let sign = if wide.is_sign_negative() { "-" } else { "" };
    let figures = mantissa.replace(['-', '.'], "");
    match usize::try_from(exponent + 1) {
        Ok(0) | Err(_) => write!(out, "{sign}0.{}{figures}", "0".repeat(exponent.unsigned_abs() as usize - 1)),
        Ok(whole) if whole >= figures.len() => write!(out, "{sign}{figures:0<whole$}"),
        Ok(whole) => write!(out, "{sign}{}.{}", &figures[..whole], &figures[whole..]),
    }
}

pub fn parse_numeric(text: &str) -> Result<BigDecimal> {
    let trimmed = text.trim_ascii();
    let unsigned = trimmed.strip_prefix(['+', '-']).unwrap_or(trimmed);
    if ["nan", "inf", "infinity"].iter().any(|word| unsigned.eq_ignore_ascii_case(word)) {
        return Err(not_finite());
    }
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat().replace('_', "");
    let well_formed = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) && !whole.starts_with('_');
    let exponent: i32 = exponent.parse().ok().filter(|_| well_formed).ok_or_else(|| invalid(text, Type::Numeric))?;
    let scale = fraction.bytes().filter(u8::is_ascii_digit).count() as i64 - i64::from(exponent);
    numeric_of(trimmed.starts_with('-'), &digits, (-scale).max(0), scale.max(0))
}

/// The number whose unscaled value is `digits` followed by `padding` zeros.
fn numeric_of(negative: bool, digits: &str, padding: i64, scale: i64) -> Result<BigDecimal> {
    let digits = digits.trim_start_matches('0');
    let length = digits.len() as i64 + padding;
    if scale > MAX_SCALE || length - scale > MAX_WHOLE_DIGITS {
        return Err(overflow());
    }
    let last_zeros = if digits.is_empty() { scale } else { length - digits.trim_end_matches('0').len() as i64 };
    if last_zeros > MAX_LAST_ZEROS {
        return Err(overflow().with_hint(format!("A numeric may end in at most {MAX_LAST_ZEROS} zeros.")));
    }
    let magnitude = BigInt::parse_bytes(digits.as_bytes(), 10).unwrap_or_default();
    Ok(BigDecimal::new(if negative { -magnitude } else { magnitude }, scale - padding).with_scale(scale))
}

pub fn overflow() -> Error {
    Error::new(Kind::NumericValueOutOfRange, "value overflows numeric format")
}

fn not_finite() -> Error {
    Error::unsupported("a numeric cannot be NaN or infinite", "Use double precision.")
}

/// A numeric's sign, and its digits before and after the point. Those before have no leading zero.
fn numeric_digits(number: &BigDecimal) -> (bool, String, String) {
    let (unscaled, scale) = number.with_scale(number.fractional_digit_count().max(0)).into_bigint_and_exponent();
    let scale = scale as usize;
    let digits = if unscaled.is_zero() { String::new() } else { unscaled.magnitude().to_string() };
    let mut whole = "0".repeat(scale.saturating_sub(digits.len())) + &digits;
    let fraction = whole.split_off(whole.len() - scale);
    (unscaled.sign() == Sign::Minus, whole, fraction)
}

pub(crate) fn write_numeric(number: &BigDecimal, out: &mut impl Write) -> fmt::Result {
    let (negative, whole, fraction) = numeric_digits(number);
    write!(out, "{}{whole:0>1}", if negative { "-" } else { "" })?;
    if fraction.is_empty() { Ok(()) } else { write!(out, ".{fraction}") }
}

/// The binary form is a count, a weight, a sign and a scale, then digits in base 10,000.
pub(crate) fn write_binary_numeric(number: &BigDecimal, out: &mut BytesMut) {
    let (negative, whole, fraction) = numeric_digits(number);
    let padding = |digits: &str| "0".repeat(digits.len().next_multiple_of(4) - digits.len());
    let padded = [padding(&whole), whole.clone(), fraction.clone(), padding(&fraction)].concat();
    let group = |digits: &[u8]| digits.iter().fold(0, |sum, digit| sum * 10 + u16::from(digit - b'0'));
    let groups: Vec<u16> = padded.as_bytes().chunks(4).map(group).collect();
    let start = groups.iter().position(|&group| group != 0).unwrap_or(0);
    let end = groups.iter().rposition(|&group| group != 0).map_or(0, |last| last + 1);
    let weight = if end == 0 { 0 } else { whole.len().div_ceil(4) as i64 - 1 - start as i64 };
    out.put_u16((end - start) as u16);
    out.put_i16(weight as i16);
    out.put_u16(if negative { BINARY_NEGATIVE } else { BINARY_POSITIVE });
    out.put_u16(fraction.len() as u16);
    groups[start..end].iter().for_each(|&group| out.put_u16(group));
}

/// `None` if the bytes are not a numeric.
pub(crate) fn read_binary_numeric(mut bytes: &[u8]) -> Option<Result<BigDecimal>> {
    let (count, weight) = (bytes.try_get_u16().ok()?, bytes.try_get_i16().ok()?);
    let (sign, scale) = (bytes.try_get_u16().ok()?, i64::from(bytes.try_get_u16().ok()?));
    if sign != BINARY_POSITIVE && sign != BINARY_NEGATIVE {
        return Some(Err(not_finite()));
    }
    if bytes.len() != usize::from(count) * 2 || scale > MAX_SCALE {
        return None;
    }
    let mut digits = String::new();
    while bytes.has_remaining() {
        write!(digits, "{:04}", Some(bytes.get_u16()).filter(|&group| group < 10_000)?).ok()?;
    }
    let padding = scale - 4 * (i64::from(count) - 1 - i64::from(weight));
    digits.truncate(digits.len().saturating_sub((-padding).max(0) as usize));
    Some(numeric_of(sign == BINARY_NEGATIVE, &digits, padding.max(0), scale))
}
