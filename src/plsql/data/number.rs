//! NUMBER: exact decimals of 38 digits, below 1e126. Whole numbers that fit 64 bits skip the decimal arithmetic.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::num::NonZeroU64;
use std::sync::Arc;

use bigdecimal::{BigDecimal, Context, RoundingMode, ToPrimitive, Zero};
use pgaq_values::limits::{MAX_NUMBER_TEXT_BYTES, NUMBER_DIGITS, NUMBER_MAGNITUDES};
use pgaq_values::text::excerpt;
use pgaq_values::{Error, Kind, Result};

use super::{BinaryOperator, Datum, json};
use crate::plsql::exceptions::{ZERO_DIVIDE, value_error};

const DIGITS: NonZeroU64 = NonZeroU64::new(NUMBER_DIGITS as u64).unwrap();

pub fn overflow() -> Error {
    Error::new(Kind::NumericValueOutOfRange, "numeric overflow").with_ora(1426)
}

pub fn parse(text: &str) -> Result<Datum> {
    let trimmed = text.trim_ascii();
    if let Ok(integer) = trimmed.parse() {
        return Ok(Datum::Integer(integer));
    }
    let invalid = || value_error(Kind::InvalidTextRepresentation, format!("\"{}\" is not a number", excerpt(text)));
    let (mantissa, exponent) = trimmed.split_once(['e', 'E']).unwrap_or((trimmed, "0"));
    let unsigned = mantissa.trim_prefix(['+', '-']);
    if trimmed.len() > MAX_NUMBER_TEXT_BYTES || !unsigned.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
        return Err(invalid());
    }
    exponent.parse::<i32>().map_err(|_| invalid())?;
    from_decimal(trimmed.parse().map_err(|_| invalid())?)
}

pub fn from_decimal(mut decimal: BigDecimal) -> Result<Datum> {
    if decimal.is_zero() || decimal.order_of_magnitude() < *NUMBER_MAGNITUDES.start() {
        return Ok(Datum::Integer(0));
    }
    if decimal.digits() > DIGITS.get() {
        decimal = decimal.with_precision_round(DIGITS, RoundingMode::HalfUp);
    }
    if decimal.order_of_magnitude() > *NUMBER_MAGNITUDES.end() {
        return Err(overflow());
    }
    let decimal = decimal.normalized();
    let integer = if decimal.fractional_digit_count() <= 0 { decimal.to_i64() } else { None };
    Ok(integer.map_or_else(|| Datum::Decimal(Arc::new(decimal)), Datum::Integer))
}

pub fn from_float(float: f64) -> Result<Datum> {
    if float.is_finite() { parse(&format!("{float:.14e}")) } else { Err(overflow()) }
}

/// As Oracle writes it, with no zero before the point.
pub fn to_text(decimal: &BigDecimal) -> String {
    let text = decimal.to_plain_string();
    if text.trim_start_matches('-').starts_with("0.") { text.replacen('0', "", 1) } else { text }
}

pub fn without_exponent(decimal: &BigDecimal) -> BigDecimal {
    decimal.with_scale(decimal.fractional_digit_count().max(0))
}

/// An `Integer` or a `Decimal`.
pub fn of(value: &Datum) -> Result<Datum> {
    match value {
        Datum::Integer(_) | Datum::Decimal(_) => Ok(value.clone()),
        Datum::Text(text) => parse(text),
        Datum::Json(text) => of(&json::scalar(text)?),
        _ => Err(value.mismatch("a number")),
    }
}

pub fn decimal(value: &Datum) -> Result<Cow<'_, BigDecimal>> {
    match value {
        Datum::Integer(integer) => Ok(Cow::Owned((*integer).into())),
        Datum::Decimal(decimal) => Ok(Cow::Borrowed(decimal)),
        _ => Ok(Cow::Owned(decimal(&of(value)?)?.into_owned())),
    }
}

pub fn float(value: &Datum) -> Result<f64> {
    decimal(value)?.to_f64().ok_or_else(overflow)
}

pub fn integer(value: &Datum, mode: RoundingMode) -> Result<i64> {
    match value {
        Datum::Integer(integer) => Ok(*integer),
        _ => decimal(value)?.with_scale_round(0, mode).to_i64().ok_or_else(overflow),
    }
}

/// Rounds to the range of PLS_INTEGER.
pub fn small_integer(value: &Datum) -> Result<i64> {
    integer(value, RoundingMode::HalfUp)
        .and_then(|integer| i32::try_from(integer).map(i64::from).map_err(|_| overflow()))
}

pub fn round(value: &Datum, scale: i64, mode: RoundingMode) -> Result<Datum> {
    if matches!(value, Datum::Integer(_)) && scale >= 0 {
        return Ok(value.clone());
    }
    let scale = scale.clamp(-NUMBER_MAGNITUDES.end() - 2, NUMBER_DIGITS - NUMBER_MAGNITUDES.start());
    from_decimal(decimal(value)?.with_scale_round(scale, mode))
}

pub fn compare(left: &Datum, right: &Datum) -> Result<Ordering> {
    Ok(decimal(left)?.cmp(&decimal(right)?))
}

pub fn calculate(operator: BinaryOperator, left: &Datum, right: &Datum) -> Result<Datum> {
    let (a, b) = (decimal(left)?, decimal(right)?);
    let (a, b) = (a.as_ref(), b.as_ref());
    from_decimal(match operator {
        BinaryOperator::Add => a + b,
        BinaryOperator::Subtract => a - b,
        BinaryOperator::Multiply => a * b,
        BinaryOperator::Divide if b.is_zero() => return Err(ZERO_DIVIDE.error()),
        BinaryOperator::Divide => a / b,
        BinaryOperator::Modulo if b.is_zero() => a.clone(),
        BinaryOperator::Modulo => a % b,
        _ => return power(left, &of(right)?),
    })
}

fn power(base: &Datum, exponent: &Datum) -> Result<Datum> {
    let (exact, (a, b)) = (decimal(base)?, (float(base)?, float(exponent)?));
    match exponent {
        _ if exact.is_zero() && b < 0.0 => Err(ZERO_DIVIDE.error()),
        Datum::Integer(exponent @ -1_000..=1_000) => {
            let context = Context::new(DIGITS.saturating_add(10), RoundingMode::HalfUp);
            from_decimal(exact.powi_with_context(*exponent, &context))
        }
        _ if a < 0.0 && b.fract() != 0.0 => {
            Err(value_error(Kind::InvalidArgumentForPowerFunction, "a negative number has no fractional power"))
        }
        _ => from_float(a.powf(b)),
    }
}
