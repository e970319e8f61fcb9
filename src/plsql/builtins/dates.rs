//! Functions on dates and intervals.

use bigdecimal::{BigDecimal, RoundingMode};
use chrono::{Datelike, NaiveDateTime, NaiveTime, Timelike};
use pgaq_values::datetime::{self, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};
use pgaq_values::{Interval, Result};

use super::{Builtin, BuiltinArguments, date_format, out_of_range, strict};
use crate::plsql::data::{BinaryOperator, Datum, moment, number};

pub static ALL: &[Builtin] = &[
    strict("sysdate", 0..=0, |a| moment::date(local_now(a))),
    strict("current_date", 0..=0, |a| moment::date(local_now(a))),
    strict("systimestamp", 0..=0, |a| Ok(Datum::Timestamptz((a.now)()))),
    strict("current_timestamp", 0..=0, |a| Ok(Datum::Timestamptz((a.now)()))),
    strict("localtimestamp", 0..=0, |a| Ok(Datum::Timestamp(local_now(a)))),
    strict("sys_extract_utc", 1..=1, |a| moment::utc(&a.values[0], a.formatting).map(Datum::Timestamp)),
    strict("to_date", 1..=2, |a| moment::date(read(a)?)),
    strict("to_timestamp", 1..=2, |a| moment::checked(read(a)?).map(Datum::Timestamp)),
    strict("add_months", 2..=2, add_months),
    strict("months_between", 2..=2, months_between),
    strict("last_day", 1..=1, |a| last_day(calendar(a)?).and_then(to_date)),
    strict("numtodsinterval", 2..=2, to_interval),
    strict("extract", 2..=2, extract),
];

fn local_now(a: &BuiltinArguments<'_>) -> i64 {
    a.formatting.time_zone.to_local((a.now)())
}

fn calendar(a: &BuiltinArguments<'_>) -> Result<NaiveDateTime> {
    moment::calendar(&a.values[0], a.formatting)
}

fn to_date(moment: NaiveDateTime) -> Result<Datum> {
    moment::date(datetime::micros(moment))
}

fn read(a: &BuiltinArguments<'_>) -> Result<i64> {
    match a.values {
        [value] => moment::local(value, a.formatting),
        _ => {
            let today = datetime::naive(local_now(a)).ok_or_else(moment::out_of_range)?;
            date_format::read(&a.text(0)?, &a.text(1)?, today.date()).map(datetime::micros)
        }
    }
}

fn last_day(moment: NaiveDateTime) -> Result<NaiveDateTime> {
    moment.with_day(moment.num_days_in_month().into()).ok_or_else(moment::out_of_range)
}

/// The last day of a month stays the last.
fn add_months(a: &BuiltinArguments<'_>) -> Result<Datum> {
    let from = calendar(a)?;
    let moved = moment::add_months(from, a.integer(1, 0)?)?;
    to_date(if from == last_day(from)? { last_day(moved)? } else { moved })
}

/// Whole between the same day of two months, or their last days. Otherwise a month has 31 days.
fn months_between(a: &BuiltinArguments<'_>) -> Result<Datum> {
    const MONTH_SECONDS: i64 = 31 * 86_400;
    let (late, early) = (calendar(a)?, moment::calendar(&a.values[1], a.formatting)?);
    let months = |at: NaiveDateTime| i64::from(at.year()) * 12 + i64::from(at.month());
    let seconds = |at: NaiveDateTime| i64::from(at.day() * 86_400 + at.num_seconds_from_midnight());
    let is_whole = late.day() == early.day() || (late == last_day(late)? && early == last_day(early)?);
    let span =
        (months(late) - months(early)) * MONTH_SECONDS + if is_whole { 0 } else { seconds(late) - seconds(early) };
    number::calculate(BinaryOperator::Divide, &Datum::Integer(span), &Datum::Integer(MONTH_SECONDS))
}

fn unit_micros(unit: &str) -> Option<i64> {
    match unit {
        "" | "dd" | "ddd" | "j" => Some(MICROS_PER_DAY),
        "hh" | "hh12" | "hh24" => Some(MICROS_PER_HOUR),
        "mi" => Some(MICROS_PER_MINUTE),
        _ => None,
    }
}

/// ROUND and TRUNC.
pub fn round(a: &BuiltinArguments<'_>, to_nearest: bool) -> Result<Datum> {
    let (unit, from) = (a.text(1)?.to_lowercase(), calendar(a)?);
    if let Some(step) = unit_micros(&unit) {
        let micros = datetime::micros(from) + if to_nearest { step / 2 } else { 0 };
        return moment::date(micros - micros.rem_euclid(step));
    }
    let (months_back, step, is_late) = match unit.as_str() {
        "mm" | "mon" | "month" => (0, 1, from.day() > 15),
        "yyyy" | "yy" | "y" | "year" => (from.month0(), 12, from.month() > 6),
        _ => return Err(out_of_range("the unit").with_hint("Use YYYY, MM, DD, HH or MI.")),
    };
    let month_start = from.date().with_day(1).ok_or_else(moment::out_of_range)?.and_time(NaiveTime::MIN);
    to_date(moment::add_months(month_start, if to_nearest && is_late { step } else { 0 } - i64::from(months_back))?)
}

fn to_interval(a: &BuiltinArguments<'_>) -> Result<Datum> {
    let unit = match a.text(1)?.to_lowercase().as_str() {
        "day" => MICROS_PER_DAY,
        "hour" => MICROS_PER_HOUR,
        "minute" => MICROS_PER_MINUTE,
        "second" => MICROS_PER_SECOND,
        _ => return Err(out_of_range("the unit").with_hint("Use DAY, HOUR, MINUTE or SECOND.")),
    };
    let micros = number::calculate(BinaryOperator::Multiply, &a.values[0], &Datum::Integer(unit))?;
    moment::interval(0, number::integer(&micros, RoundingMode::HalfUp)?.into())
}

fn extract(a: &BuiltinArguments<'_>) -> Result<Datum> {
    let (years, months, days, micros) = match &a.values[0] {
        Datum::Interval(span @ Interval { months, .. }) => {
            let (micros, day) = (moment::interval_micros(span), i128::from(MICROS_PER_DAY));
            (months / 12, months % 12, (micros / day) as i64, (micros % day) as i64)
        }
        other => {
            let at = moment::calendar(other, a.formatting)?;
            let micros =
                i64::from(at.num_seconds_from_midnight()) * MICROS_PER_SECOND + i64::from(at.nanosecond() / 1_000);
            (at.year(), at.month() as i32, at.day().into(), micros)
        }
    };
    Ok(Datum::Integer(match &*a.text(1)? {
        "year" => years.into(),
        "month" => months.into(),
        "day" => days,
        "hour" => micros / MICROS_PER_HOUR,
        "minute" => micros % MICROS_PER_HOUR / MICROS_PER_MINUTE,
        "second" => return number::from_decimal(BigDecimal::new((micros % MICROS_PER_MINUTE).into(), 6)),
        _ => return Err(out_of_range("the field").with_hint("Use YEAR, MONTH, DAY, HOUR, MINUTE or SECOND.")),
    }))
}
