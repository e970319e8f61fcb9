//! The operators on numbers.

use bigdecimal::BigDecimal;
use pgaq_values::Type::{Float4, Float8, Int2, Int4, Int8, Numeric};
use pgaq_values::{Error, Kind, Result, Type, Value};

use super::TypedArguments;
use super::numeric::{self, division_by_zero};
use crate::tree::function::SqlFunction;

pub(super) const INTEGERS: [Type; 3] = [Int4, Int8, Int2];

type Operator<T, R> = (&'static str, fn(T, T) -> R);

/// On integers twice as wide as any operand, so that only the result's range needs a check. None divides by zero.
const INTEGER_OPERATORS: [Operator<i128, Option<i128>>; 9] = [
    ("+", i128::checked_add),
    ("-", i128::checked_sub),
    ("*", i128::checked_mul),
    ("/", i128::checked_div),
    ("%", i128::checked_rem),
    ("mod", i128::checked_rem),
    ("&", |a, b| Some(a & b)),
    ("|", |a, b| Some(a | b)),
    ("#", |a, b| Some(a ^ b)),
];

type NumericOperator = fn(&BigDecimal, &BigDecimal) -> Result<BigDecimal>;

const NUMERIC_OPERATORS: [(&str, NumericOperator); 7] = [
    ("+", numeric::add),
    ("-", numeric::subtract),
    ("*", numeric::multiply),
    ("/", numeric::divide),
    ("%", numeric::remainder),
    ("mod", numeric::remainder),
    ("div", |a, b| numeric::truncated_quotient(a, b, 0)),
];

pub(super) fn functions() -> Vec<SqlFunction> {
    let mut all = Vec::new();
    for ty in INTEGERS {
        all.extend(INTEGER_OPERATORS.map(|(name, operator)| {
            SqlFunction::new(name, &[ty, ty], ty, move |_, a| {
                integer(operator(a.int(0).into(), a.int(1).into()).ok_or_else(division_by_zero)?, ty)
            })
        }));
        all.extend([
            SqlFunction::new("-", &[ty], ty, move |_, a| integer(-i128::from(a.int(0)), ty)),
            SqlFunction::new("~", &[ty], ty, move |_, a| integer((!a.int(0)).into(), ty)),
            SqlFunction::new("<<", &[ty, Int4], ty, |_, a| Ok(shift(a, i32::wrapping_shl, i64::wrapping_shl))),
            SqlFunction::new(">>", &[ty, Int4], ty, |_, a| Ok(shift(a, i32::wrapping_shr, i64::wrapping_shr))),
        ]);
        all.extend(
            ["abs", "@"]
                .map(|name| SqlFunction::new(name, &[ty], ty, move |_, a| integer(i128::from(a.int(0)).abs(), ty))),
        );
    }
    all.extend(NUMERIC_OPERATORS.map(|(name, operator)| {
        SqlFunction::new(name, &[Numeric, Numeric], Numeric, move |_, a| {
            operator(a.numeric(0), a.numeric(1)).map(Value::from)
        })
    }));
    all.push(SqlFunction::new("-", &[Numeric], Numeric, |_, a| Ok((-a.numeric(0)).into())));
    all.extend(
        ["abs", "@"].map(|name| SqlFunction::new(name, &[Numeric], Numeric, |_, a| Ok(a.numeric(0).abs().into()))),
    );
    for (left, right, ty) in
        [(Float8, Float8, Float8), (Float4, Float4, Float4), (Float4, Float8, Float8), (Float8, Float4, Float8)]
    {
        all.extend(["+", "-", "*", "/"].map(|name| {
            SqlFunction::new(name, &[left, right], ty, move |_, a| float_operation(name, a.float(0), a.float(1), ty))
        }));
    }
    for ty in [Float8, Float4] {
        all.push(SqlFunction::new("-", &[ty], ty, move |_, a| Ok(float(-a.float(0), ty))));
        all.extend(
            ["abs", "@"].map(|name| SqlFunction::new(name, &[ty], ty, move |_, a| Ok(float(a.float(0).abs(), ty)))),
        );
    }
    all.extend(
        [Int4, Int8, Int2, Numeric, Float8, Float4].map(|ty| SqlFunction::new("+", &[ty], ty, |_, a| Ok(a[0].clone()))),
    );
    all
}

pub(super) fn integer(number: i128, ty: Type) -> Result<Value> {
    let value = match ty {
        Int2 => number.try_into().map(Value::Int2),
        Int4 => number.try_into().map(Value::Int4),
        _ => number.try_into().map(Value::Int8),
    };
    value.map_err(|_| Error::new(Kind::NumericValueOutOfRange, format!("{ty} out of range")))
}

fn shift(arguments: &[Value], narrow: fn(i32, u32) -> i32, wide: fn(i64, u32) -> i64) -> Value {
    let places = arguments.int(1) as u32;
    match arguments[0] {
        Value::Int2(number) => Value::Int2(narrow(number.into(), places) as i16),
        Value::Int4(number) => Value::Int4(narrow(number, places)),
        _ => Value::Int8(wide(arguments.int(0), places)),
    }
}

fn float(number: f64, ty: Type) -> Value {
    if ty == Float4 { Value::Float4(number as f32) } else { Value::Float8(number) }
}

/// Refuses an infinity that came of finite operands, and a zero that came of a result too small.
pub(super) fn in_range(result: f64, may_be_infinite: bool, may_be_zero: bool) -> Result<f64> {
    let fault = match result {
        _ if result.is_infinite() && !may_be_infinite => "overflow",
        0.0 if !may_be_zero => "underflow",
        _ => return Ok(result),
    };
    Err(Error::new(Kind::NumericValueOutOfRange, format!("value out of range: {fault}")))
}

pub(super) fn float_operation(symbol: &str, a: f64, b: f64, ty: Type) -> Result<Value> {
    let (result, may_be_zero) = match symbol {
        "+" => (a + b, true),
        "-" => (a - b, true),
        "*" => (a * b, a == 0.0 || b == 0.0),
        _ if b == 0.0 && !a.is_nan() => return Err(division_by_zero()),
        _ => (a / b, a == 0.0 || b.is_infinite()),
    };
    let result = if ty == Float4 { f64::from(result as f32) } else { result };
    Ok(float(in_range(result, a.is_infinite() || b.is_infinite(), may_be_zero)?, ty))
}
