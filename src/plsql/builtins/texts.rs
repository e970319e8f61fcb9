//! Functions on text. Positions count characters from 1, and a negative one counts from the end.

use std::collections::HashSet;

use pgaq_values::{Result, functions};

use super::{Builtin, BuiltinArguments, lenient, out_of_range, slow, strict};
use crate::plsql::data::{BinaryOperator, Datum};
use crate::plsql::limits::MAX_DECLARED_BYTES;

pub static ALL: &[Builtin] = &[
    strict("length", 1..=1, |a| Ok(a.text(0)?.chars().count().into())),
    strict("lengthb", 1..=1, |a| Ok(a.text(0)?.len().into())),
    strict("upper", 1..=1, |a| sized(a.text(0)?.to_uppercase())),
    strict("lower", 1..=1, |a| sized(a.text(0)?.to_lowercase())),
    strict("initcap", 1..=1, |a| sized(initial_capitals(&a.text(0)?))),
    strict("substr", 2..=3, |a| Ok(substring(&a.text(0)?, a.integer(1, 1)?, a.integer(2, i64::MAX)?))),
    slow(strict("instr", 2..=4, find)),
    strict("trim", 1..=2, |a| trim(a, true, true)),
    strict("ltrim", 1..=2, |a| trim(a, true, false)),
    strict("rtrim", 1..=2, |a| trim(a, false, true)),
    strict("lpad", 2..=3, |a| pad(a, true)),
    strict("rpad", 2..=3, |a| pad(a, false)),
    lenient("replace", 2..=3, replace),
    strict("translate", 3..=3, |a| sized(functions::translate(&a.text(0)?, &a.text(1)?, &a.text(2)?))),
    lenient("concat", 2..=2, concat),
    strict("ascii", 1..=1, |a| Ok(a.text(0)?.chars().next().map_or(Datum::Null, |first| (first as usize).into()))),
    strict("chr", 1..=1, character),
    strict("dbms_lob.getlength", 1..=1, |a| match &a.values[0] {
        Datum::Raw(bytes) => Ok(bytes.len().into()),
        _ => Ok(a.text(0)?.chars().count().into()),
    }),
    strict("dbms_lob.substr", 1..=3, lob_substring),
];

pub fn sized(text: String) -> Result<Datum> {
    Datum::check_length(text.len()).map(|()| Datum::text(text))
}

/// The byte at which the character with this index starts, or else the length.
pub fn byte_offset(text: &str, characters: usize) -> usize {
    match text.as_bytes().get(..characters) {
        Some(head) if head.is_ascii() => characters,
        _ => text.char_indices().nth(characters).map_or(text.len(), |(offset, _)| offset),
    }
}

/// The index from 0 that a position stands for, unless it lies before the text.
fn index_of(text: &str, position: i64) -> Option<usize> {
    match position {
        0.. => Some((position as usize).saturating_sub(1)),
        _ => text.chars().count().checked_sub(position.unsigned_abs() as usize),
    }
}

fn substring(text: &str, position: i64, length: i64) -> Datum {
    let (Some(start), Ok(length)) = (index_of(text, position), usize::try_from(length)) else { return Datum::Null };
    let rest = &text[byte_offset(text, start)..];
    Datum::text(&rest[..byte_offset(rest, length)])
}

fn lob_substring(a: &BuiltinArguments<'_>) -> Result<Datum> {
    let (length, position) = (a.integer(1, MAX_DECLARED_BYTES as i64)?, a.integer(2, 1)?);
    Ok(match &a.values[0] {
        _ if length < 1 || position < 1 => Datum::Null,
        Datum::Raw(bytes) if position as usize > bytes.len() => Datum::Null,
        Datum::Raw(bytes) => {
            Datum::Raw(bytes.slice(position as usize - 1..bytes.len().min((position - 1 + length) as usize)))
        }
        _ => substring(&a.text(0)?, position, length),
    })
}

/// INSTR. Occurrences may overlap.
fn find(a: &BuiltinArguments<'_>) -> Result<Datum> {
    let (text, wanted, position, occurrence) = (a.text(0)?, a.text(1)?, a.integer(2, 1)?, a.integer(3, 1)?);
    if occurrence < 1 || (occurrence as usize).min(text.len()).saturating_mul(wanted.len()) > 1 << 28 {
        return Err(out_of_range("the occurrence"));
    }
    let Some(start) = index_of(&text, position).filter(|_| position != 0) else { return Ok(Datum::Integer(0)) };
    let start = byte_offset(&text, start);
    let (bytes, wanted) = (text.as_bytes(), wanted.as_bytes());
    let forward = |from: usize| memchr::memmem::find(bytes.get(from..)?, wanted).map(|at| from + at);
    let backward = |from: usize| memchr::memmem::rfind(&bytes[..bytes.len().min(from + wanted.len())], wanted);
    let first = if position > 0 { forward(start) } else { backward(start) };
    let mut all =
        std::iter::successors(first, |at| if position > 0 { forward(at + 1) } else { backward(at.checked_sub(1)?) });
    Ok(all.nth(occurrence as usize - 1).map_or(0, |at| text[..at].chars().count() + 1).into())
}

fn trim(a: &BuiltinArguments<'_>, leading: bool, trailing: bool) -> Result<Datum> {
    let (text, given) = (a.text(0)?, a.text(1)?);
    let set: HashSet<char> = given.chars().collect();
    let is_trimmed = |character: char| if set.is_empty() { character == ' ' } else { set.contains(&character) };
    let text = if leading { text.trim_start_matches(is_trimmed) } else { &text };
    Ok(Datum::text(if trailing { text.trim_end_matches(is_trimmed) } else { text }))
}

fn pad(a: &BuiltinArguments<'_>, on_left: bool) -> Result<Datum> {
    let (text, width, given) = (a.text(0)?, usize::try_from(a.integer(1, 0)?).unwrap_or(0), a.text(2)?);
    let (text, fill) = (&text[..byte_offset(&text, width)], if given.is_empty() { " " } else { &given });
    let (missing, period) = (width - text.chars().count(), fill.chars().count());
    let (whole, part) = (missing / period, &fill[..byte_offset(fill, missing % period)]);
    Datum::check_length(text.len() + whole.saturating_mul(fill.len()) + part.len())?;
    let padding = fill.repeat(whole);
    Ok(Datum::text(if on_left { [&padding, part, text] } else { [text, &padding, part] }.concat()))
}

fn replace(a: &BuiltinArguments<'_>) -> Result<Datum> {
    let (text, from, to) = (a.text(0)?, a.text(1)?, a.text(2)?);
    if from.is_empty() {
        return Ok(Datum::text(text));
    }
    let count = text.matches(&*from).count();
    Datum::check_length((text.len() - count * from.len()).saturating_add(count.saturating_mul(to.len())))?;
    Ok(Datum::text(text.replace(&*from, &to)))
}

fn concat(a: &BuiltinArguments<'_>) -> Result<Datum> {
    let mut whole = a.values[0].clone();
    BinaryOperator::Concatenate.apply(&mut whole, &a.values[1], a.formatting).map(|()| whole)
}

fn initial_capitals(text: &str) -> String {
    let (mut result, mut starts_word) = (String::with_capacity(text.len()), true);
    for character in text.chars() {
        if starts_word {
            result.extend(character.to_uppercase())
        } else {
            result.extend(character.to_lowercase())
        }
        starts_word = !character.is_alphanumeric();
    }
    result
}

/// No text in the protocol can hold character 0.
fn character(a: &BuiltinArguments<'_>) -> Result<Datum> {
    let code = u32::try_from(a.integer(0, 0)?).ok().filter(|code| *code > 0);
    code.and_then(char::from_u32).map(Datum::text).ok_or_else(|| out_of_range("the character's code"))
}
