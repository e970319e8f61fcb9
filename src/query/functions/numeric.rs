//! Exact decimal arithmetic, with the number of decimals that PostgreSQL shows for each result.

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, Signed, ToPrimitive, Zero};
use pgaq_values::limits::{MAX_SCALE, MAX_WHOLE_DIGITS};
use pgaq_values::number::overflow;
use pgaq_values::{Error, Kind, Result};

/// An inexact result gets at least this many significant digits, and at most this many decimals.
const SIGNIFICANT_DIGITS: i64 = 16;
const MAX_INEXACT_SCALE: i64 = 1000;

pub(super) fn division_by_zero() -> Error {
    Error::new(Kind::DivisionByZero, "division by zero")
}

pub(super) fn scale(number: &BigDecimal) -> i64 {
    number.fractional_digit_count().max(0)
}

fn whole_digits(number: &BigDecimal) -> i64 {
    if number.is_zero() { 0 } else { number.digits() as i64 - number.fractional_digit_count() }
}

fn ten_to(power: i64) -> BigInt {
    BigInt::from(10).pow(power as u32)
}

fn checked(number: BigDecimal, decimals: i64) -> Result<BigDecimal> {
    let (digits, _) = number.as_bigint_and_scale();
    if digits.bits() as i64 > 3 * MAX_WHOLE_DIGITS && whole_digits(&number) > MAX_WHOLE_DIGITS {
        return Err(overflow());
    }
    Ok(round(&number, decimals, RoundingMode::HalfUp))
}

/// Negative `decimals` round to tens, hundreds and so on.
pub(super) fn round(number: &BigDecimal, decimals: i64, mode: RoundingMode) -> BigDecimal {
    let decimals = decimals.clamp(-MAX_WHOLE_DIGITS, MAX_SCALE);
    number.with_scale_round(decimals, mode).with_scale(decimals.max(0))
}

pub(super) fn add(a: &BigDecimal, b: &BigDecimal) -> Result<BigDecimal> {
    checked(a + b, scale(a).max(scale(b)))
}

pub(super) fn subtract(a: &BigDecimal, b: &BigDecimal) -> Result<BigDecimal> {
    checked(a - b, scale(a).max(scale(b)))
}

pub(super) fn multiply(a: &BigDecimal, b: &BigDecimal) -> Result<BigDecimal> {
    checked(a * b, scale(a) + scale(b))
}

/// PostgreSQL counts in base 10,000: the power of that at which a number starts, and its digit there.
fn leading(number: &BigDecimal) -> (i64, i64) {
    if number.is_zero() {
        return (0, 0);
    }
    let weight = (whole_digits(number) - 1).div_euclid(4);
    (weight, number.abs().with_scale(-4 * weight).into_bigint_and_exponent().0.to_i64().unwrap_or_default())
}

pub(super) fn quotient_scale(a: &BigDecimal, b: &BigDecimal) -> i64 {
    let ((weight_a, first_a), (weight_b, first_b)) = (leading(a), leading(b));
    let weight = weight_a - weight_b - i64::from(first_a <= first_b);
    (SIGNIFICANT_DIGITS - 4 * weight).max(scale(a)).max(scale(b)).min(MAX_INEXACT_SCALE)
}

pub(super) fn divide(a: &BigDecimal, b: &BigDecimal) -> Result<BigDecimal> {
    divide_to(a, b, quotient_scale(a, b))
}

fn divide_to(a: &BigDecimal, b: &BigDecimal, decimals: i64) -> Result<BigDecimal> {
    checked(truncated_quotient(a, b, decimals + 1)?, decimals)
}

pub(super) fn truncated_quotient(a: &BigDecimal, b: &BigDecimal, decimals: i64) -> Result<BigDecimal> {
    if b.is_zero() {
        return Err(division_by_zero());
    }
    let ((a, scale_a), (b, scale_b)) = (a.as_bigint_and_exponent(), b.as_bigint_and_exponent());
    let shift = decimals + scale_b - scale_a;
    Ok(BigDecimal::new(a * ten_to(shift.max(0)) / (b * ten_to((-shift).max(0))), decimals))
}

pub(super) fn remainder(a: &BigDecimal, b: &BigDecimal) -> Result<BigDecimal> {
    checked(a - truncated_quotient(a, b, 0)? * b, scale(a).max(scale(b)))
}

pub(super) fn negative_root() -> Error {
    Error::new(Kind::InvalidArgumentForPowerFunction, "cannot take square root of a negative number")
}

pub(super) fn square_root(number: &BigDecimal) -> Result<BigDecimal> {
    let decimals = (SIGNIFICANT_DIGITS - 2 * leading(number).0 - 1).max(scale(number)).min(MAX_INEXACT_SCALE);
    if number.is_negative() { Err(negative_root()) } else { Ok(square_root_to(number, decimals)) }
}

pub(super) fn square_root_to(number: &BigDecimal, decimals: i64) -> BigDecimal {
    let (digits, _) = number.with_scale(2 * (decimals + 1)).into_bigint_and_exponent();
    round(&BigDecimal::new(digits.sqrt(), decimals + 1), decimals, RoundingMode::HalfUp)
}

/// The decimals of an inexact result whose decimal logarithm is about `magnitude`.
fn inexact_scale(magnitude: f64, operands: &[&BigDecimal]) -> i64 {
    let decimals = operands.iter().map(|operand| scale(operand)).max().unwrap_or(0);
    SIGNIFICANT_DIGITS.saturating_sub(magnitude as i64).max(decimals).min(MAX_INEXACT_SCALE)
}

/// `base` to a whole power, exactly and then rounded. None if that would take too many digits.
pub(super) fn whole_power(base: &BigDecimal, exponent: &BigDecimal) -> Option<Result<BigDecimal>> {
    let times = exponent.abs().to_u32().filter(|_| exponent.is_integer())?;
    let (digits, decimals) = base.as_bigint_and_exponent();
    if digits.bits().saturating_mul(times.into()) > 4 * MAX_WHOLE_DIGITS as u64 {
        return None;
    }
    let power = BigDecimal::new(digits.pow(times), decimals * i64::from(times));
    let magnitude = if base.is_zero() { 0.0 } else { base.abs().to_f64()?.log10() * exponent.to_f64()? };
    let decimals = inexact_scale(magnitude, &[base, exponent]);
    Some(if exponent.is_negative() {
        divide_to(&BigDecimal::from(1), &power, decimals)
    } else {
        checked(power, decimals)
    })
}

/// A result that was computed in double precision, unless digits before the point would be wrong.
pub(super) fn approximate(result: f64, operands: &[&BigDecimal]) -> Result<BigDecimal> {
    if result.abs() >= 1e15 {
        return Err(Error::unsupported("a numeric result this large cannot be computed", "Cast to double precision."));
    }
    let decimals = inexact_scale(if result == 0.0 { 0.0 } else { result.abs().log10() }, operands);
    checked(format!("{result:e}").parse().map_err(|_| overflow())?, decimals)
}

/// A cast to `numeric(precision, decimals)`.
pub(super) fn fit(number: &BigDecimal, precision: i64, decimals: i64) -> Result<BigDecimal> {
    let rounded = round(number, decimals, RoundingMode::HalfUp);
    if !rounded.is_zero() && whole_digits(&rounded) > precision - decimals {
        return Err(Error::new(Kind::NumericValueOutOfRange, "numeric field overflow"));
    }
    Ok(rounded)
}
