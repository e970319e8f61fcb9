//! The current time, and taking dates and times apart and putting them together.

use bigdecimal::BigDecimal;
use chrono::{Datelike, NaiveDate, NaiveTime};
use pgaq_values::Type::{Date, Float8, Int4, Interval as Span, Numeric, Text, Time, Timestamp, Timestamptz};
use pgaq_values::datetime::{
    MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, is_finite, micros, round_to_digits,
    timestamp_to_date,
};
use pgaq_values::{Error, Interval, Kind, Result, TimeZone, Value, cast};

use super::moments::{self, civil, count, local, out_of_range};
use super::{TypedArguments, invalid};
use crate::context::QueryContext;
use crate::tree::function::SqlFunction;
use crate::tree::scalar::Traits;

pub(super) fn functions() -> Vec<SqlFunction> {
    let mut all = vec![
        SqlFunction::new("date_trunc", &[Text, Timestamptz], Timestamptz, |cx, a| {
            truncate_in(a.text(0), a.int(1), cx.formatting().time_zone)
        }),
        SqlFunction::new("date_trunc", &[Text, Timestamptz, Text], Timestamptz, |_, a| {
            truncate_in(a.text(0), a.int(1), moments::zone(a.text(2))?)
        }),
        SqlFunction::new("date_trunc", &[Text, Timestamp], Timestamp, |_, a| {
            truncate(&unit(a.text(0)), a.int(1)).map(Value::Timestamp)
        }),
        SqlFunction::new("trunc", &[Timestamptz], Timestamptz, |cx, a| {
            truncate_in("day", a.int(0), cx.formatting().time_zone)
        }),
        SqlFunction::new("numtodsinterval", &[Float8, Text], Span, |_, a| {
            let unit = unit(a.text(1));
            let micros =
                if unit == "day" { MICROS_PER_DAY } else { time_unit(&unit).ok_or_else(|| unknown_unit(&unit))? };
            moments::scale(Interval { micros, ..Interval::default() }, |part| part * a.float(0)).map(Value::from)
        }),
        SqlFunction::new("date_trunc", &[Text, Span], Span, |_, a| truncate_interval(&unit(a.text(0)), a.interval(1))),
        SqlFunction::new("to_timestamp", &[Float8], Timestamptz, |_, a| {
            let at = (a.float(0) * 1e6).round_ties_even() as i64;
            let is_valid = a.float(0).is_infinite() || a.float(0).is_finite() && civil(at).is_ok();
            is_valid.then_some(Value::Timestamptz(at)).ok_or_else(|| out_of_range("timestamp"))
        }),
        SqlFunction::new("make_date", &[Int4; 3], Date, |_, a| make(a).map(timestamp_to_date).map(Value::Date)),
        SqlFunction::new("make_timestamp", &[Int4, Int4, Int4, Int4, Int4, Float8], Timestamp, |_, a| {
            make(a).map(Value::Timestamp)
        }),
        SqlFunction::new("make_timestamptz", &[Int4, Int4, Int4, Int4, Int4, Float8], Timestamptz, |cx, a| {
            Ok(Value::Timestamptz(cx.formatting().time_zone.to_utc(make(a)?)))
        }),
        SqlFunction::new("make_interval", &[Int4, Int4, Int4, Int4, Int4, Int4, Float8], Span, |_, a| {
            let whole = |position| i128::from(a.int(position));
            let seconds = Some((a.float(6) * 1e6).round_ties_even())
                .filter(|it| it.abs() < 1e19)
                .ok_or_else(|| out_of_range("interval"))?;
            let micros = (whole(4) * 60 + whole(5)) * i128::from(MICROS_PER_MINUTE) + seconds as i128;
            moments::interval(whole(0) * 12 + whole(1), whole(2) * 7 + whole(3), micros).map(Value::from)
        }),
    ];
    for ty in [Timestamptz, Timestamp, Date, Time, Span] {
        all.push(SqlFunction::new("extract", &[Text, ty], Numeric, |cx, a| {
            extract(cx, &unit(a.text(0)), &a[1]).map(Value::from)
        }));
        all.push(SqlFunction::new("date_part", &[Text, ty], Float8, move |cx, a| {
            let value = if ty == Date { Value::Timestamp(count(&a[1])) } else { a[1].clone() };
            cast(extract(cx, &unit(a.text(0)), &value)?.into(), Float8, cx.formatting())
        }));
    }
    all.extend(clocks().map(|function| function.with(Traits::CLOCK)));
    all
}

fn clocks() -> impl Iterator<Item = SqlFunction> {
    let of_transaction = [
        ("now", Timestamptz),
        ("transaction_timestamp", Timestamptz),
        ("current_timestamp", Timestamptz),
        ("localtimestamp", Timestamp),
        ("localtime", Time),
        ("current_date", Date),
    ];
    let mut all = Vec::new();
    for (name, ty) in of_transaction {
        let now = move |cx: &QueryContext, a: &[Value]| {
            let digits = if a.is_empty() { 6 } else { a.int(0) };
            cast(Value::Timestamptz(round_to_digits(cx.environment().transaction_start.0, digits)), ty, cx.formatting())
        };
        all.push(SqlFunction::new(name, &[], ty, now));
        all.extend(
            matches!(name, "current_timestamp" | "localtimestamp" | "localtime")
                .then(|| SqlFunction::new(name, &[Int4], ty, now)),
        );
    }
    for name in ["statement_timestamp", "sysdate", "systimestamp"] {
        all.push(SqlFunction::new(name, &[], Timestamptz, |cx, _| Ok(cx.environment().statement_start.into())));
    }
    all.push(
        SqlFunction::new("clock_timestamp", &[], Timestamptz, |cx, _| Ok(cx.engine().clock().now().into()))
            .with(Traits::VOLATILE),
    );
    all.into_iter()
}

/// A unit's name in the singular and in full.
fn unit(written: &str) -> String {
    let lower = written.to_ascii_lowercase();
    let full = match lower.as_str() {
        "us" | "usec" => "microsecond",
        "ms" | "msec" => "millisecond",
        "s" | "sec" | "secs" => "second",
        "m" | "min" | "mins" => "minute",
        "h" | "hr" => "hour",
        "d" => "day",
        "mon" | "mons" => "month",
        "y" | "yr" => "year",
        other => other.trim_suffix('s'),
    };
    full.to_owned()
}

fn unknown_unit(unit: &str) -> Error {
    invalid(format!("unit \"{unit}\" not recognized for this type"))
}

fn time_unit(unit: &str) -> Option<i64> {
    Some(match unit {
        "microsecond" => 1,
        "millisecond" => 1000,
        "second" => MICROS_PER_SECOND,
        "minute" => MICROS_PER_MINUTE,
        "hour" => MICROS_PER_HOUR,
        _ => return None,
    })
}

fn seconds(micros: i128) -> BigDecimal {
    BigDecimal::new(micros.into(), 6)
}

fn time_field(unit: &str, micros: i64) -> Option<BigDecimal> {
    let within_minute = micros % MICROS_PER_MINUTE;
    Some(match unit {
        "hour" => (micros / MICROS_PER_HOUR).into(),
        "minute" => (micros / MICROS_PER_MINUTE % 60).into(),
        "second" => seconds(within_minute.into()),
        "millisecond" => BigDecimal::new(within_minute.into(), 3),
        "microsecond" => within_minute.into(),
        _ => return None,
    })
}

fn extract(cx: &QueryContext, unit: &str, value: &Value) -> Result<BigDecimal> {
    let field = match (value, unit) {
        (Value::Interval(span), _) => interval_field(unit, *span),
        (Value::Time(time), "epoch") => Some(seconds((*time).into())),
        (Value::Time(time), _) => time_field(unit, *time),
        _ if !is_finite(count(value)) => {
            return Err(Error::unsupported("an infinite time has no fields", "Test it with isfinite."));
        }
        (Value::Date(days), "epoch") => Some((i64::from(*days) * 86_400).into()),
        (Value::Date(_), _) if time_unit(unit).is_some() => {
            return Err(Error::unsupported(
                format!("unit \"{unit}\" not supported for type date"),
                "Cast it to timestamp.",
            ));
        }
        (_, "epoch") => Some(seconds(count(value).into())),
        (Value::Timestamptz(at), "timezone") => Some(cx.formatting().time_zone.offset_at(*at).into()),
        (Value::Timestamptz(at), "timezone_hour") => Some((cx.formatting().time_zone.offset_at(*at) / 3600).into()),
        (Value::Timestamptz(at), "timezone_minute") => {
            Some((cx.formatting().time_zone.offset_at(*at) / 60 % 60).into())
        }
        _ => {
            let (at, date) = (local(cx, value), civil(local(cx, value))?.date());
            time_field(unit, at.rem_euclid(MICROS_PER_DAY)).or_else(|| date_field(unit, date).map(BigDecimal::from))
        }
    };
    field.ok_or_else(|| unknown_unit(unit))
}

fn date_field(unit: &str, date: NaiveDate) -> Option<i32> {
    // There is no year 0, and no century 0.
    let era = |year: i32, length: i32| if year > 0 { (year - 1) / length + 1 } else { year / length - 1 };
    Some(match unit {
        "day" => date.day() as i32,
        "month" => date.month() as i32,
        "quarter" => date.quarter() as i32,
        "week" => date.iso_week().week() as i32,
        "dow" => date.weekday().num_days_from_sunday() as i32,
        "isodow" => date.weekday().number_from_monday() as i32,
        "doy" => date.ordinal() as i32,
        "year" => era(date.year(), 1),
        "isoyear" => era(date.iso_week().year(), 1),
        "decade" => date.year().div_euclid(10),
        "century" => era(date.year(), 100),
        "millennium" => era(date.year(), 1000),
        _ => return None,
    })
}

fn interval_field(unit: &str, span: Interval) -> Option<BigDecimal> {
    let years = span.months / 12;
    Some(match unit {
        "epoch" => {
            let quarter_days =
                1461 * i128::from(years) + 120 * i128::from(span.months % 12) + 4 * i128::from(span.days);
            seconds(quarter_days * i128::from(MICROS_PER_DAY / 4) + i128::from(span.micros))
        }
        "day" => span.days.into(),
        "month" => (span.months % 12).into(),
        "year" => years.into(),
        "decade" => (years / 10).into(),
        "century" => (years / 100).into(),
        _ => return time_field(unit, span.micros),
    })
}

fn truncate(unit: &str, at: i64) -> Result<i64> {
    if !is_finite(at) {
        return Ok(at);
    }
    if let Some(length) = time_unit(unit) {
        return Ok(at - at.rem_euclid(length));
    }
    let date = civil(at)?.date();
    let new_year = |year: i32| NaiveDate::from_ymd_opt(year, 1, 1);
    let start = match unit {
        "day" => Some(date),
        "week" => date.week(chrono::Weekday::Mon).checked_first_day(),
        "month" => date.with_day(1),
        "quarter" => NaiveDate::from_ymd_opt(date.year(), date.quarter() * 3 - 2, 1),
        "year" => new_year(date.year()),
        "decade" => new_year(date.year() - date.year().rem_euclid(10)),
        "century" => new_year(date.year() - (date.year() - 1).rem_euclid(100)),
        "millennium" => new_year(date.year() - (date.year() - 1).rem_euclid(1000)),
        _ => return Err(unknown_unit(unit)),
    };
    start.map(|date| micros(date.and_time(NaiveTime::MIN))).ok_or_else(|| out_of_range("timestamp"))
}

/// Within a day the offset stays that of the moment, so the two 01:00s of a change of clocks stay apart.
fn truncate_in(written: &str, at: i64, zone: TimeZone) -> Result<Value> {
    let unit = unit(written);
    let zone = if time_unit(&unit).is_some() { TimeZone::Fixed(zone.offset_at(at)) } else { zone };
    Ok(Value::Timestamptz(zone.to_utc(truncate(&unit, zone.to_local(at))?)))
}

fn truncate_interval(unit: &str, span: Interval) -> Result<Value> {
    let months = |length: i32| Interval { months: span.months - span.months % length, ..Interval::default() };
    Ok(Value::Interval(match unit {
        _ if let Some(length) = time_unit(unit) => Interval { micros: span.micros - span.micros % length, ..span },
        "day" => Interval { micros: 0, ..span },
        "month" => months(1),
        "quarter" => months(3),
        "year" => months(12),
        _ => return Err(unknown_unit(unit)),
    }))
}

/// From a year, month and day, and perhaps an hour, minute and second.
pub(super) fn make(fields: &[Value]) -> Result<i64> {
    let year = fields.int(0) as i32;
    let date = NaiveDate::from_ymd_opt(year + i32::from(year < 0), fields.int(1) as u32, fields.int(2) as u32);
    let time = fields.int(3) * MICROS_PER_HOUR + fields.int(4) * MICROS_PER_MINUTE;
    let time = time.saturating_add((fields.float(5) * 1e6).round_ties_even() as i64);
    let is_time = fields.int(3) >= 0 && (0..60).contains(&fields.int(4)) && (0.0..=60.0).contains(&fields.float(5));
    let date = date.filter(|_| year != 0 && is_time && time <= MICROS_PER_DAY);
    let date = date.ok_or_else(|| Error::new(Kind::DatetimeFieldOverflow, "date/time field value out of range"))?;
    Ok(micros(date.and_time(NaiveTime::MIN)) + time)
}
