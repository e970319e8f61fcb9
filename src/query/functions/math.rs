//! Rounding, powers and logarithms.

use bigdecimal::{BigDecimal, RoundingMode, Signed, ToPrimitive, Zero};
use pgaq_values::Type::{Float8, Int4, Numeric, Text};
use pgaq_values::number::overflow;
use pgaq_values::{Error, Formatting, Kind, Result, Value, cast};

use super::arithmetic::in_range;
use super::{TypedArguments, numeric};
use crate::tree::function::SqlFunction;
use crate::tree::scalar::Traits;

type Unary = fn(f64) -> f64;

const ROUNDINGS: [(&str, Unary, RoundingMode); 5] = [
    ("round", f64::round_ties_even, RoundingMode::HalfUp),
    ("trunc", f64::trunc, RoundingMode::Down),
    ("floor", f64::floor, RoundingMode::Floor),
    ("ceil", f64::ceil, RoundingMode::Ceiling),
    ("ceiling", f64::ceil, RoundingMode::Ceiling),
];

type Fallible = fn(f64) -> Result<f64>;

const TRANSCENDENTALS: [(&str, Fallible); 4] = [
    ("exp", |x| in_range(x.exp(), x.is_infinite(), x.is_infinite())),
    ("ln", |x| logarithm(x, f64::ln)),
    ("log", |x| logarithm(x, f64::log10)),
    ("log10", |x| logarithm(x, f64::log10)),
];

pub(super) fn functions() -> Vec<SqlFunction> {
    let mut all = vec![
        SqlFunction::new("pi", &[], Float8, |_, _| Ok(std::f64::consts::PI.into())),
        SqlFunction::new("random", &[], Float8, |_, _| Ok(rand::random::<f64>().into())).with(Traits::VOLATILE),
        SqlFunction::new("sign", &[Float8], Float8, |_, a| {
            Ok(f64::from(i8::from(a.float(0) > 0.0) - i8::from(a.float(0) < 0.0)).into())
        }),
        SqlFunction::new("sign", &[Numeric], Numeric, |_, a| Ok(a.numeric(0).signum().into())),
        SqlFunction::new("sqrt", &[Numeric], Numeric, |_, a| numeric::square_root(a.numeric(0)).map(Value::from))
            .slow(),
        SqlFunction::new("sqrt", &[Float8], Float8, |_, a| {
            if a.float(0) < 0.0 { Err(numeric::negative_root()) } else { Ok(a.float(0).sqrt().into()) }
        }),
        SqlFunction::new("scale", &[Numeric], Int4, |_, a| Ok(Value::Int4(numeric::scale(a.numeric(0)) as i32))),
        SqlFunction::new("width_bucket", &[Float8, Float8, Float8, Int4], Int4, bucket),
        SqlFunction::new("width_bucket", &[Numeric, Numeric, Numeric, Int4], Int4, bucket),
        SqlFunction::new("to_number", &[Text], Numeric, |cx, a| Value::from_text(a.text(0), Numeric, cx.formatting())),
        SqlFunction::new("type modifier", &[Numeric, Int4], Numeric, fit),
        SqlFunction::new("type modifier", &[Numeric, Int4, Int4], Numeric, fit),
    ];
    for (name, of_float, mode) in ROUNDINGS {
        let of_numeric = move |_: &_, a: &[Value]| Ok(numeric::round(a.numeric(0), a.int(1), mode).into());
        all.push(SqlFunction::new(name, &[Float8], Float8, move |_, a| Ok(of_float(a.float(0)).into())));
        all.push(SqlFunction::new(name, &[Numeric], Numeric, of_numeric));
        all.extend(
            matches!(name, "round" | "trunc").then(|| SqlFunction::new(name, &[Numeric, Int4], Numeric, of_numeric)),
        );
    }
    for (name, function) in TRANSCENDENTALS {
        all.push(SqlFunction::new(name, &[Float8], Float8, move |_, a| function(a.float(0)).map(Value::from)));
        all.push(SqlFunction::new(name, &[Numeric], Numeric, move |_, a| {
            numeric::approximate(function(to_float(a.numeric(0))?)?, &[a.numeric(0)]).map(Value::from)
        }));
    }
    for name in ["^", "power", "pow"] {
        all.push(SqlFunction::new(name, &[Float8, Float8], Float8, |_, a| {
            power(a.float(0), a.float(1)).map(Value::from)
        }));
        all.push(
            SqlFunction::new(name, &[Numeric, Numeric], Numeric, |_, a| numeric_power(a.numeric(0), a.numeric(1)))
                .slow(),
        );
    }
    all
}

fn fit(_: &crate::context::QueryContext, arguments: &[Value]) -> Result<Value> {
    numeric::fit(arguments.numeric(0), arguments.int(1), arguments.int(2)).map(Value::from)
}

fn bucket(_: &crate::context::QueryContext, arguments: &[Value]) -> Result<Value> {
    let exact =
        arguments.iter().map(|it| cast(it.clone(), Numeric, &Formatting::DEFAULT)).collect::<Result<Vec<_>>>()?;
    let from_low = |at| numeric::subtract(exact.numeric(at), exact.numeric(1));
    let (offset, width, buckets) = (from_low(0)?, from_low(2)?, exact.numeric(3));
    if width.is_zero() || !buckets.is_positive() {
        let message = "width_bucket needs bounds that differ and a count greater than zero";
        return Err(Error::new(Kind::InvalidArgumentForWidthBucketFunction, message));
    }
    let passed = numeric::truncated_quotient(&numeric::multiply(&offset, buckets)?, &width, 0)?.min(buckets.clone());
    let is_below = !offset.is_zero() && offset.sign() != width.sign();
    cast(if is_below { BigDecimal::zero() } else { passed + 1 }.into(), Int4, &Formatting::DEFAULT)
}

fn to_float(number: &BigDecimal) -> Result<f64> {
    number.to_f64().filter(|float| float.is_finite() && (*float != 0.0 || number.is_zero())).ok_or_else(overflow)
}

fn logarithm(number: f64, function: Unary) -> Result<f64> {
    if number <= 0.0 {
        let of = if number == 0.0 { "zero" } else { "a negative number" };
        return Err(Error::new(Kind::InvalidArgumentForLogarithm, format!("cannot take logarithm of {of}")));
    }
    Ok(function(number))
}

fn power(base: f64, exponent: f64) -> Result<f64> {
    let undefined = |message| Err(Error::new(Kind::InvalidArgumentForPowerFunction, message));
    if base == 0.0 && exponent < 0.0 {
        return undefined("zero raised to a negative power is undefined");
    }
    if base < 0.0 && exponent.is_finite() && exponent.fract() != 0.0 {
        return undefined("a negative number raised to a non-integer power yields a complex result");
    }
    let infinite = base.is_infinite() || exponent.is_infinite();
    in_range(base.powf(exponent), infinite, infinite || base == 0.0)
}

fn numeric_power(base: &BigDecimal, exponent: &BigDecimal) -> Result<Value> {
    let exact = (!base.is_zero() || !exponent.is_negative()).then(|| numeric::whole_power(base, exponent)).flatten();
    let inexact = || numeric::approximate(power(to_float(base)?, to_float(exponent)?)?, &[base, exponent]);
    exact.unwrap_or_else(inexact).map(Value::from)
}
