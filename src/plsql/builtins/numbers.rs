//! Functions on numbers.

use bigdecimal::RoundingMode;
use pgaq_values::Result;

use super::{Builtin, BuiltinArguments, dates, number_format, out_of_range, slow, strict};
use crate::plsql::data::{BinaryOperator, Datum, moment, negate, number};
use crate::plsql::limits::MAX_DECLARED_BYTES;

pub static ALL: &[Builtin] = &[
    strict("to_number", 1..=2, |a| match a.values {
        [value] => number::of(value),
        _ => number_format::read(&a.text(0)?, &a.text(1)?),
    }),
    strict("mod", 2..=2, |a| apply(a, BinaryOperator::Modulo)),
    slow(strict("power", 2..=2, |a| apply(a, BinaryOperator::Power))),
    strict("abs", 1..=1, |a| if sign(a)? < 0 { negate(&a.values[0], a.formatting) } else { number::of(&a.values[0]) }),
    strict("sign", 1..=1, |a| sign(a).map(Datum::Integer)),
    strict("ceil", 1..=1, |a| number::round(&a.values[0], 0, RoundingMode::Ceiling)),
    strict("floor", 1..=1, |a| number::round(&a.values[0], 0, RoundingMode::Floor)),
    strict("round", 1..=2, |a| round(a, RoundingMode::HalfUp)),
    strict("trunc", 1..=2, |a| round(a, RoundingMode::Down)),
    slow(strict("sqrt", 1..=1, |a| {
        number::from_decimal(number::decimal(&a.values[0])?.sqrt().ok_or_else(|| out_of_range("a negative number"))?)
    })),
    strict("bitand", 2..=2, |a| {
        let whole = |index: usize| number::integer(&a.values[index], RoundingMode::Down);
        Ok(Datum::Integer(whole(0)? & whole(1)?))
    }),
    strict("dbms_random.value", 0..=2, random_value),
    strict("dbms_random.random", 0..=0, |_| Ok(Datum::Integer(rand::random::<i32>().into()))),
    strict("dbms_random.string", 2..=2, random_string),
];

fn apply(a: &BuiltinArguments<'_>, operator: BinaryOperator) -> Result<Datum> {
    let mut result = number::of(&a.values[0])?;
    operator.apply(&mut result, &number::of(&a.values[1])?, a.formatting).map(|()| result)
}

fn sign(a: &BuiltinArguments<'_>) -> Result<i64> {
    number::compare(&a.values[0], &Datum::Integer(0)).map(|order| order as i64)
}

fn round(a: &BuiltinArguments<'_>, mode: RoundingMode) -> Result<Datum> {
    if moment::is_moment(&a.values[0]) {
        return dates::round(a, mode == RoundingMode::HalfUp);
    }
    number::round(&a.values[0], a.integer(1, 0)?, mode)
}

fn random_value(a: &BuiltinArguments<'_>) -> Result<Datum> {
    let fraction = number::from_decimal(bigdecimal::BigDecimal::new(rand::random_range(0..10u64.pow(18)).into(), 18))?;
    match a.values {
        [] => Ok(fraction),
        [low, high] => {
            let span = number::calculate(BinaryOperator::Subtract, high, low)?;
            number::calculate(BinaryOperator::Add, low, &number::calculate(BinaryOperator::Multiply, &span, &fraction)?)
        }
        _ => Err(out_of_range("a single bound")),
    }
}

fn random_string(a: &BuiltinArguments<'_>) -> Result<Datum> {
    let is_wanted: fn(&u8) -> bool = match a.text(0)?.to_lowercase().as_str() {
        "l" => u8::is_ascii_lowercase,
        "a" => u8::is_ascii_alphabetic,
        "x" => |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit(),
        "p" => |_| true,
        _ => u8::is_ascii_uppercase,
    };
    let alphabet: Vec<u8> = (b' '..=b'~').filter(is_wanted).collect();
    let length = a.integer(1, 0)?.min(MAX_DECLARED_BYTES as i64);
    Ok(Datum::text(
        (0..length).map(|_| char::from(alphabet[rand::random_range(0..alphabet.len())])).collect::<String>(),
    ))
}
