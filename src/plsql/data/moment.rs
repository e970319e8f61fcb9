//! DATE, TIMESTAMP and INTERVAL.

use bigdecimal::RoundingMode;
use chrono::{Datelike, Months, NaiveDateTime};
use pgaq_values::datetime::{self, MICROS_PER_DAY, MICROS_PER_SECOND};
use pgaq_values::limits::MOMENTS;
use pgaq_values::{Error, Formatting, Interval, Kind, Result, Type, Value};

use super::{BinaryOperator, Datum, number};

const SECONDS_PER_DAY: Datum = Datum::Integer(86_400);

pub fn out_of_range() -> Error {
    Error::new(Kind::DatetimeFieldOverflow, "the date is outside the years 1 to 9999").with_ora(1841)
}

pub fn checked(micros: i64) -> Result<i64> {
    if MOMENTS.contains(&micros) { Ok(micros) } else { Err(out_of_range()) }
}

pub fn is_moment(value: &Datum) -> bool {
    matches!(value, Datum::Date(_) | Datum::Timestamp(_) | Datum::Timestamptz(_))
}

pub fn date(local: i64) -> Result<Datum> {
    checked(local).map(|local| Datum::Date(local - local.rem_euclid(MICROS_PER_SECOND)))
}

/// Microseconds since 1970 on the session's clock. Text is read as PostgreSQL reads a timestamp.
pub fn local(value: &Datum, formatting: &Formatting) -> Result<i64> {
    match value {
        Datum::Date(local) | Datum::Timestamp(local) => Ok(*local),
        _ => utc(value, formatting).map(|utc| formatting.time_zone.to_local(utc)),
    }
}

pub fn utc(value: &Datum, formatting: &Formatting) -> Result<i64> {
    match value {
        Datum::Date(local) | Datum::Timestamp(local) => Ok(formatting.time_zone.to_utc(*local)),
        Datum::Timestamptz(utc) => Ok(*utc),
        Datum::Text(text) => match Value::from_text(text, Type::Timestamptz, formatting) {
            Ok(Value::Timestamptz(utc)) => checked(utc),
            Ok(_) => Err(out_of_range()),
            Err(error) => {
                Err(error.with_ora(1861).with_hint("Write YYYY-MM-DD HH24:MI:SS, or use to_date with a format."))
            }
        },
        _ => Err(value.mismatch("a date")),
    }
}

pub fn calendar(value: &Datum, formatting: &Formatting) -> Result<NaiveDateTime> {
    datetime::naive(local(value, formatting)?).ok_or_else(out_of_range)
}

/// Seconds east of UTC.
pub fn offset(value: &Datum, formatting: &Formatting) -> Result<i32> {
    Ok(formatting.time_zone.offset_at(utc(value, formatting)?))
}

pub fn to_text(value: &Datum, formatting: &Formatting) -> Result<String> {
    let moment = calendar(value, formatting)?;
    let text = moment.format(if matches!(value, Datum::Date(_)) { "%F %T" } else { "%F %T%.6f" });
    if !matches!(value, Datum::Timestamptz(_)) {
        return Ok(text.to_string());
    }
    let minutes = offset(value, formatting)? / 60;
    Ok(format!("{text} {}{:02}:{:02}", if minutes < 0 { '-' } else { '+' }, minutes.abs() / 60, minutes.abs() % 60))
}

/// The days and time of an interval, without its months.
pub fn interval_micros(interval: &Interval) -> i128 {
    i128::from(interval.days) * i128::from(MICROS_PER_DAY) + i128::from(interval.micros)
}

pub fn interval_text(interval: &Interval) -> String {
    let micros = interval_micros(interval);
    if interval.months != 0 {
        return interval.to_string();
    }
    let (seconds, fraction) = (micros.abs() / 1_000_000, micros.abs() % 1_000_000);
    let (days, hours, minutes) = (seconds / 86_400, seconds / 3_600 % 24, seconds / 60 % 60);
    format!("{}{days:02} {hours:02}:{minutes:02}:{:02}.{fraction:06}", if micros < 0 { '-' } else { '+' }, seconds % 60)
}

pub fn interval(months: i128, micros: i128) -> Result<Datum> {
    let day = i128::from(MICROS_PER_DAY);
    match (i32::try_from(months), i32::try_from(micros / day)) {
        (Ok(months), Ok(days)) => Ok(Datum::Interval(Interval { months, days, micros: (micros % day) as i64 })),
        _ => Err(number::overflow()),
    }
}

/// A day past the end of the new month becomes its last.
pub fn add_months(moment: NaiveDateTime, months: i64) -> Result<NaiveDateTime> {
    let count = Months::new(u32::try_from(months.unsigned_abs()).map_err(|_| out_of_range())?);
    let moved = if months < 0 { moment.checked_sub_months(count) } else { moment.checked_add_months(count) };
    moved.filter(|moved| (1..=9999).contains(&moved.year())).ok_or_else(out_of_range)
}

fn add_interval(value: &Datum, months: i64, micros: i128, formatting: &Formatting) -> Result<Datum> {
    let shift = |from: i64| i64::try_from(i128::from(from) + micros).map_err(|_| out_of_range()).and_then(checked);
    let local = datetime::micros(add_months(calendar(value, formatting)?, months)?);
    match value {
        Datum::Date(_) => date(shift(local)?),
        Datum::Timestamptz(utc) if months == 0 => shift(*utc).map(Datum::Timestamptz),
        Datum::Timestamptz(_) => shift(formatting.time_zone.to_utc(local)).map(Datum::Timestamptz),
        _ => shift(local).map(Datum::Timestamp),
    }
}

fn scale(span: &Interval, operator: BinaryOperator, factor: &Datum) -> Result<Datum> {
    let scaled = |part: i128| -> Result<i128> {
        let product = number::calculate(operator, &number::from_decimal(part.into())?, factor)?;
        number::integer(&product, RoundingMode::HalfUp).map(i128::from)
    };
    interval(scaled(span.months.into())?, scaled(interval_micros(span))?)
}

/// Arithmetic with a moment or an interval on either side. Numbers count days.
pub fn calculate(operator: BinaryOperator, left: &Datum, right: &Datum, formatting: &Formatting) -> Result<Datum> {
    use BinaryOperator::{Add, Divide, Multiply, Subtract};
    let sign = if operator == Subtract { -1 } else { 1 };
    match (left, operator, right) {
        (Datum::Date(a), Subtract, Datum::Date(b)) => {
            number::calculate(Divide, &Datum::Integer((a - b) / MICROS_PER_SECOND), &SECONDS_PER_DAY)
        }
        (_, Subtract, _) if is_moment(left) && is_moment(right) => {
            interval(0, (utc(left, formatting)? - utc(right, formatting)?).into())
        }
        (Datum::Interval(a), Add | Subtract, Datum::Interval(b)) => {
            interval(i128::from(a.months) + sign * i128::from(b.months), interval_micros(a) + sign * interval_micros(b))
        }
        (Datum::Interval(span), Multiply | Divide, factor) | (factor, Multiply, Datum::Interval(span)) => {
            scale(span, operator, factor)
        }
        (_, Add | Subtract, Datum::Interval(span)) if is_moment(left) => {
            add_interval(left, sign as i64 * i64::from(span.months), sign * interval_micros(span), formatting)
        }
        (_, Add | Subtract, _) if is_moment(left) && !is_moment(right) => {
            let seconds =
                number::integer(&number::calculate(Multiply, right, &SECONDS_PER_DAY)?, RoundingMode::HalfUp)?;
            let micros = sign * i128::from(seconds) * i128::from(MICROS_PER_SECOND);
            add_interval(&date(local(left, formatting)?)?, 0, micros, formatting)
        }
        (_, Add, _) if is_moment(right) && !is_moment(left) => calculate(Add, right, left, formatting),
        _ => {
            let message = format!("this operator does not take {} and {}", left.type_name(), right.type_name());
            Err(crate::plsql::exceptions::value_error(Kind::DatatypeMismatch, message))
        }
    }
}
