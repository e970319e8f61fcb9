//! Reads one JSON value as a number, a text, bytes or a moment.

use chrono::{NaiveDate, NaiveTime};

use super::{Misfit, Reading, stream};
use crate::Value;
use crate::datetime::{self, MICROS_PER_SECOND};
use crate::limits::{MAX_NUMBER_TEXT_BYTES, MOMENTS, NUMBER_DIGITS, NUMBER_MAGNITUDES};
use crate::number::parse_numeric;
use crate::text::hex_pairs;
use crate::time::zone::parse_offset;

const MAX_EXPONENT: i64 = 1000;

pub(super) fn number(json: &str, precision: Option<u8>, scale: Option<i8>, reading: &Reading) -> Result<Value, Misfit> {
    if !json.starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
        return Err(Misfit::expected("a number", json));
    }
    let out_of_range = || Misfit::new("is outside the range of a NUMBER");
    let (mantissa, exponent) = json.split_once(['e', 'E']).unwrap_or((json, "0"));
    let exponent = exponent.parse::<i64>().ok().filter(|power| (-MAX_EXPONENT..=MAX_EXPONENT).contains(power));
    let exponent = exponent.filter(|_| json.len() <= MAX_NUMBER_TEXT_BYTES).ok_or_else(out_of_range)?;
    let point = mantissa.find('.').unwrap_or(mantissa.len());
    let power_at = |index: usize| exponent + point as i64 - index as i64 - i64::from(index < point);
    let significant = |digit: char| matches!(digit, '1'..='9');
    if let (Some(first), Some(last)) = (mantissa.find(significant), mantissa.rfind(significant)) {
        let (highest, lowest) = (power_at(first), power_at(last));
        if precision.is_some() || scale.is_some() {
            let (precision, scale) = (precision.map_or(NUMBER_DIGITS, i64::from), i64::from(scale.unwrap_or(0)));
            if highest >= precision - scale {
                return Err(Misfit::new(format!("is too large for NUMBER({precision},{scale})")));
            }
            if lowest < -scale {
                let problem = format!("has more decimal places than NUMBER({precision},{scale}) holds");
                return Err(Misfit::new(problem).with_hint("Round it first. A payload is stored as it is sent."));
            }
        }
        if highest - lowest >= NUMBER_DIGITS {
            return Err(Misfit::new(format!("has more than {NUMBER_DIGITS} significant digits")));
        }
        if !NUMBER_MAGNITUDES.contains(&highest) {
            return Err(out_of_range());
        }
    }
    if reading.builds { parse_numeric(json).map(Value::Numeric).map_err(|_| out_of_range()) } else { Ok(Value::Null) }
}

pub(super) fn text(
    json: &str,
    limit: Option<u32>,
    counts_chars: bool,
    padded: bool,
    reading: &Reading,
) -> Result<Value, Misfit> {
    let text = stream::string(json)?;
    let (length, unit) = if counts_chars { (text.chars().count(), "characters") } else { (text.len(), "bytes") };
    let room = room(length, limit, unit)?;
    let padding = if padded && length > 0 { room } else { 0 };
    reading.spend(padding)?;
    Ok((reading.builds && length > 0).then(|| text.into_owned() + " ".repeat(padding).as_str()).into())
}

pub(super) fn raw(json: &str, limit: Option<u32>, reading: &Reading) -> Result<Value, Misfit> {
    let digits = stream::string(json)?;
    if !digits.len().is_multiple_of(2) || !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return Err(Misfit::new("must be pairs of hex digits").with_hint("Write bytes as in \"00FF\", with no prefix."));
    }
    room(digits.len() / 2, limit, "bytes")?;
    Ok(if reading.builds && !digits.is_empty() { hex_pairs(&digits).into() } else { Value::Null })
}

/// How much of its limit a length leaves.
fn room(length: usize, limit: Option<u32>, unit: &str) -> Result<usize, Misfit> {
    limit.map_or(Ok(0), |limit| {
        let too_long = || Misfit::new(format!("has {length} {unit}, and its limit is {limit}"));
        (limit as usize).checked_sub(length).ok_or_else(too_long)
    })
}

pub(super) fn date(json: &str) -> Result<Value, Misfit> {
    match timestamp(json, false)? {
        Value::Timestamp(micros) if micros % MICROS_PER_SECOND != 0 => {
            Err(Misfit::new("has a fraction of a second, which a DATE cannot hold")
                .with_hint("Leave out the fraction, or make the attribute a TIMESTAMP."))
        }
        date => Ok(date),
    }
}

pub(super) fn timestamp(json: &str, zoned: bool) -> Result<Value, Misfit> {
    let example = if zoned { "2030-01-31T09:30:00+00:00" } else { "2030-01-31T09:30:00" };
    let refuse = |problem| Err(Misfit::new(problem).with_hint(format!("Write it as in \"{example}\".")));
    let moment = iso_moment(&stream::string(json)?)
        .map(|(local, east)| (local - i64::from(east.unwrap_or(0)) * MICROS_PER_SECOND, east.is_some()));
    match (moment.filter(|(micros, _)| MOMENTS.contains(micros)), zoned) {
        (Some((local, false)), false) => Ok(Value::Timestamp(local)),
        (Some((utc, true)), true) => Ok(Value::Timestamptz(utc)),
        (Some(_), false) => refuse("has a time zone, which its type cannot hold"),
        (Some(_), true) => refuse("needs a time zone"),
        (None, _) => refuse("is not a date and time of the years 1 to 9999 in ISO 8601"),
    }
}

/// Reads `YYYY-MM-DD[THH:MM[:SS[.fraction]][zone]]`, to the microsecond, and the zone's seconds east of UTC.
fn iso_moment(text: &str) -> Option<(i64, Option<i32>)> {
    let (day, rest) = text.split_at_checked(10)?;
    let day = NaiveDate::from_ymd_opt(field(day, "", 0, 4)? as i32, field(day, "-", 4, 2)?, field(day, "-", 7, 2)?)?;
    if rest.is_empty() {
        return Some((datetime::micros(day.and_time(NaiveTime::MIN)), None));
    }
    let rest = rest.strip_prefix(['T', ' '])?;
    let (clock, zone) = rest.split_at(rest.find(['Z', '+', '-']).unwrap_or(rest.len()));
    let (seconds, micros) = match clock.len() {
        5 => (0, 0),
        8 => (field(clock, ":", 5, 2)?, 0),
        length @ 10..=18 => {
            let nanos = field(clock, ".", 8, length - 9)? * 10u32.pow(18 - length as u32);
            (field(clock, ":", 5, 2)?, nanos / 1000)
        }
        _ => return None,
    };
    let time = NaiveTime::from_hms_micro_opt(field(clock, "", 0, 2)?, field(clock, ":", 2, 2)?, seconds, micros)?;
    let east = match zone {
        "" => None,
        "Z" => Some(0),
        offset => Some(parse_offset(offset)?),
    };
    Some((datetime::micros(day.and_time(time)), east))
}

/// The number of `width` digits that follows `separator`, which stands at `start`.
fn field(text: &str, separator: &str, start: usize, width: usize) -> Option<u32> {
    let digits = text.get(start..)?.strip_prefix(separator)?.get(..width)?;
    digits.bytes().try_fold(0, |number, digit| digit.is_ascii_digit().then(|| number * 10 + u32::from(digit - b'0')))
}
