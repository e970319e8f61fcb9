//! The functions on RAW that only blocks have.

use pgaq_values::{Result, functions};

use super::texts::sized;
use super::{Builtin, BuiltinArguments, lenient, out_of_range, strict};
use crate::plsql::data::{Datum, number};

pub static ALL: &[Builtin] = &[
    strict("utl_raw.copies", 2..=2, copies),
    strict("utl_raw.reverse", 1..=1, |a| Ok(raw(a.values[0].to_raw()?.iter().rev().copied()))),
    strict("utl_raw.bit_complement", 1..=1, |a| Ok(raw(a.values[0].to_raw()?.iter().map(|byte| !byte)))),
    strict("utl_raw.bit_and", 2..=2, |a| combine(a, |x, y| x & y)),
    strict("utl_raw.bit_or", 2..=2, |a| combine(a, |x, y| x | y)),
    strict("utl_raw.bit_xor", 2..=2, |a| combine(a, |x, y| x ^ y)),
    strict("utl_raw.cast_from_binary_integer", 1..=1, |a| {
        Ok(raw((number::small_integer(&a.values[0])? as i32).to_be_bytes()))
    }),
    strict("utl_raw.cast_to_binary_integer", 1..=1, to_integer),
    lenient("utl_i18n.string_to_raw", 1..=2, string_to_raw),
    lenient("utl_i18n.raw_to_char", 1..=2, raw_to_char),
];

fn raw(bytes: impl IntoIterator<Item = u8>) -> Datum {
    Datum::Raw(bytes.into_iter().collect())
}

fn copies(a: &BuiltinArguments<'_>) -> Result<Datum> {
    let count =
        usize::try_from(a.integer(1, 0)?).ok().filter(|count| *count > 0).ok_or_else(|| out_of_range("the count"))?;
    let bytes = a.values[0].to_raw()?;
    Datum::check_length(bytes.len().saturating_mul(count))?;
    Ok(Datum::Raw(bytes.repeat(count).into()))
}

/// The rest of the longer one follows unchanged.
fn combine(a: &BuiltinArguments<'_>, operation: fn(u8, u8) -> u8) -> Result<Datum> {
    let (one, other) = (a.values[0].to_raw()?, a.values[1].to_raw()?);
    let (long, short) = if one.len() < other.len() { (other, one) } else { (one, other) };
    Ok(raw(long
        .iter()
        .enumerate()
        .map(|(index, byte)| short.get(index).map_or(*byte, |other| operation(*byte, *other)))))
}

fn to_integer(a: &BuiltinArguments<'_>) -> Result<Datum> {
    let bytes = a.values[0].to_raw()?;
    if bytes.len() > size_of::<i32>() {
        return Err(out_of_range("a RAW of more than 4 bytes"));
    }
    Ok(Datum::Integer(bytes.iter().fold(0i32, |whole, byte| whole << 8 | i32::from(*byte)).into()))
}

/// PostgreSQL's name for one of Oracle's character sets.
fn encoding(a: &BuiltinArguments<'_>) -> Result<String> {
    Ok(match a.text(1)?.to_uppercase().as_str() {
        "" | "AL32UTF8" => "UTF8",
        "WE8ISO8859P1" => "LATIN1",
        other => other,
    }
    .to_owned())
}

fn string_to_raw(a: &BuiltinArguments<'_>) -> Result<Datum> {
    let bytes = functions::convert_to(&a.text(0)?, &encoding(a)?)?.into_owned();
    Ok(if bytes.is_empty() { Datum::Null } else { Datum::Raw(bytes.into()) })
}

fn raw_to_char(a: &BuiltinArguments<'_>) -> Result<Datum> {
    if a.values[0].is_null() {
        return Ok(Datum::Null);
    }
    sized(functions::convert_from(&a.values[0].to_raw()?, &encoding(a)?)?.into_owned())
}
