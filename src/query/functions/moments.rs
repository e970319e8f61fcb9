//! Arithmetic on dates, times and intervals.

use chrono::{Datelike, Months, NaiveDateTime};
use pgaq_values::Type::{Bool, Date, Float8, Int4, Interval as Span, Text, Time, Timestamp, Timestamptz};
use pgaq_values::datetime::{MICROS_PER_DAY, date_to_timestamp, is_finite, micros, naive, round_to_digits};
use pgaq_values::{Error, Interval, Kind, Result, TimeZone, Type, Value};

use super::{TypedArguments, arithmetic, invalid, numeric};
use crate::context::QueryContext;
use crate::tree::function::SqlFunction;
use crate::tree::scalar::Traits;

pub(super) fn functions() -> Vec<SqlFunction> {
    let mut all = vec![
        SqlFunction::new("+", &[Span, Span], Span, |_, a| add_intervals(a.interval(0), a.interval(1)).map(Value::from)),
        SqlFunction::new("-", &[Span, Span], Span, |_, a| {
            add_intervals(a.interval(0), negate(a.interval(1))?).map(Value::from)
        }),
        SqlFunction::new("-", &[Span], Span, |_, a| negate(a.interval(0)).map(Value::from)),
        SqlFunction::new("*", &[Span, Float8], Span, |_, a| {
            scale(a.interval(0), |part| part * a.float(1)).map(Value::from)
        }),
        SqlFunction::new("*", &[Float8, Span], Span, |_, a| {
            scale(a.interval(1), |part| part * a.float(0)).map(Value::from)
        }),
        SqlFunction::new("/", &[Span, Float8], Span, |_, a| match a.float(1) {
            0.0 => Err(numeric::division_by_zero()),
            divisor => scale(a.interval(0), |part| part / divisor).map(Value::from),
        }),
        SqlFunction::new("+", &[Date, Int4], Date, |_, a| add_days(a.int(0), a.int(1))),
        SqlFunction::new("+", &[Int4, Date], Date, |_, a| add_days(a.int(1), a.int(0))),
        SqlFunction::new("-", &[Date, Int4], Date, |_, a| add_days(a.int(0), -a.int(1))),
        SqlFunction::new("-", &[Date, Date], Int4, |_, a| {
            difference(count(&a[0]), count(&a[1])).and_then(|span| arithmetic::integer(span.days.into(), Int4))
        }),
        SqlFunction::new("+", &[Date, Time], Timestamp, |_, a| advance(&a[0], of_micros(a.int(1)), TimeZone::UTC)),
        SqlFunction::new("-", &[Time, Time], Span, |_, a| Ok(of_micros(a.int(0) - a.int(1)).into())),
        SqlFunction::new("timezone", &[Text, Timestamptz], Timestamp, |_, a| {
            Ok(Value::Timestamp(zone(a.text(0))?.to_local(a.int(1))))
        }),
        SqlFunction::new("timezone", &[Text, Timestamp], Timestamptz, |_, a| {
            Ok(Value::Timestamptz(zone(a.text(0))?.to_utc(a.int(1))))
        }),
        SqlFunction::new("justify_hours", &[Span], Span, |_, a| justify(a.interval(0), true, false)),
        SqlFunction::new("justify_days", &[Span], Span, |_, a| justify(a.interval(0), false, true)),
        SqlFunction::new("justify_interval", &[Span], Span, |_, a| justify(a.interval(0), true, true)),
        SqlFunction::new("type modifier", &[Time, Int4], Time, |_, a| {
            Ok(Value::Time(round_to_digits(a.int(0), a.int(1))))
        }),
    ];
    for (ty, result) in [(Timestamptz, Timestamptz), (Timestamp, Timestamp), (Date, Timestamp), (Time, Time)] {
        let zone = |cx: &QueryContext| cx.formatting().time_zone;
        all.extend([
            SqlFunction::new("+", &[ty, Span], result, move |cx, a| advance(&a[0], a.interval(1), zone(cx))),
            SqlFunction::new("+", &[Span, ty], result, move |cx, a| advance(&a[1], a.interval(0), zone(cx))),
            SqlFunction::new("-", &[ty, Span], result, move |cx, a| advance(&a[0], negate(a.interval(1))?, zone(cx))),
        ]);
    }
    for ty in [Timestamptz, Timestamp] {
        all.extend([
            SqlFunction::new("-", &[ty, ty], Span, |_, a| difference(a.int(0), a.int(1)).map(Value::from)),
            SqlFunction::new("age", &[ty, ty], Span, |cx, a| age(local(cx, &a[0]), local(cx, &a[1]))),
            SqlFunction::new("age", &[ty], Span, |cx, a| {
                let now = cx.formatting().time_zone.to_local(cx.environment().transaction_start.0);
                age(now - now.rem_euclid(MICROS_PER_DAY), local(cx, &a[0]))
            })
            .with(Traits::CLOCK),
            SqlFunction::new("isfinite", &[ty], Bool, |_, a| Ok(is_finite(a.int(0)).into())),
            SqlFunction::new("date_bin", &[Span, ty, ty], ty, move |_, a| {
                bin(a.interval(0), a.int(1), a.int(2)).map(|at| moment(at, ty))
            }),
            SqlFunction::new("type modifier", &[ty, Int4], ty, move |_, a| {
                Ok(moment(round_to_digits(a.int(0), a.int(1)), ty))
            }),
        ]);
    }
    all
}

pub(super) fn out_of_range(what: &str) -> Error {
    Error::new(Kind::DatetimeFieldOverflow, format!("{what} out of range"))
}

pub(super) fn zone(name: &str) -> Result<TimeZone> {
    TimeZone::from_abbreviation_or_name(name).ok_or_else(|| invalid(format!("time zone \"{name}\" not recognized")))
}

pub(super) fn moment(micros: i64, ty: Type) -> Value {
    if ty == Timestamptz { Value::Timestamptz(micros) } else { Value::Timestamp(micros) }
}

/// The microseconds of a date or a timestamp.
pub(super) fn count(value: &Value) -> i64 {
    if let Value::Date(days) = value { date_to_timestamp(*days) } else { std::slice::from_ref(value).int(0) }
}

/// A date or a timestamp as the session's clocks show it.
pub(super) fn local(cx: &QueryContext, value: &Value) -> i64 {
    if let Value::Timestamptz(at) = value { cx.formatting().time_zone.to_local(*at) } else { count(value) }
}

pub(super) fn civil(micros: i64) -> Result<NaiveDateTime> {
    naive(micros).ok_or_else(|| out_of_range("timestamp"))
}

fn of_micros(micros: i64) -> Interval {
    Interval { micros, ..Interval::default() }
}

pub(super) fn interval(months: i128, days: i128, micros: i128) -> Result<Interval> {
    match (months.try_into(), days.try_into(), micros.try_into()) {
        (Ok(months), Ok(days), Ok(micros)) => Ok(Interval { months, days, micros }),
        _ => Err(out_of_range("interval")),
    }
}

fn parts(interval: Interval) -> (i128, i128, i128) {
    (interval.months.into(), interval.days.into(), interval.micros.into())
}

pub(super) fn add_intervals(a: Interval, b: Interval) -> Result<Interval> {
    let (a, b) = (parts(a), parts(b));
    interval(a.0 + b.0, a.1 + b.1, a.2 + b.2)
}

pub(super) fn negate(span: Interval) -> Result<Interval> {
    let (months, days, micros) = parts(span);
    interval(-months, -days, -micros)
}

/// Multiplies or divides each field. A fraction of a month flows down into days, and one of a day into the time.
pub(super) fn scale(span: Interval, by: impl Fn(f64) -> f64) -> Result<Interval> {
    let to_micros = |number: f64| (number * 1e6).round_ties_even() / 1e6;
    let (months, days) = (by(span.months.into()), by(span.days.into()));
    let spilled_days = to_micros(months.fract() * 30.0);
    let seconds = to_micros((days.fract() + spilled_days.fract()) * 86_400.0);
    let micros = (by(span.micros as f64) + seconds % 86_400.0 * 1e6).round_ties_even();
    if !micros.is_finite() {
        return Err(out_of_range("interval"));
    }
    interval(
        months as i128,
        (days.trunc() + spilled_days.trunc() + (seconds / 86_400.0).trunc()) as i128,
        micros as i128,
    )
}

fn add_days(date: i64, days: i64) -> Result<Value> {
    let sum =
        if is_finite(date_to_timestamp(date as i32)) { date + days } else { return Ok(Value::Date(date as i32)) };
    let sum = i32::try_from(sum).ok().filter(|&sum| naive(date_to_timestamp(sum)).is_some());
    sum.map(Value::Date).ok_or_else(|| out_of_range("date"))
}

/// Months and days are added on the zone's calendar, so a day is not always 24 hours.
pub(super) fn advance(value: &Value, span: Interval, zone: TimeZone) -> Result<Value> {
    if let Value::Time(time) = value {
        return Ok(Value::Time((time + span.micros % MICROS_PER_DAY).rem_euclid(MICROS_PER_DAY)));
    }
    let (mut at, zone) = (count(value), if value.ty() == Timestamptz { zone } else { TimeZone::UTC });
    if is_finite(at) {
        let in_range = |at: Option<i64>| at.filter(|&at| naive(at).is_some()).ok_or_else(|| out_of_range("timestamp"));
        if span.months != 0 {
            let (start, months) = (civil(zone.to_local(at))?, Months::new(span.months.unsigned_abs()));
            let moved =
                if span.months > 0 { start.checked_add_months(months) } else { start.checked_sub_months(months) };
            at = zone.to_utc(in_range(moved.map(micros))?);
        }
        if span.days != 0 {
            at = zone.to_utc(in_range(zone.to_local(at).checked_add(date_to_timestamp(span.days)))?);
        }
        at = in_range(at.checked_add(span.micros))?;
    }
    Ok(moment(at, value.ty()))
}

fn difference(a: i64, b: i64) -> Result<Interval> {
    if !is_finite(a) || !is_finite(b) {
        return Err(Error::new(Kind::DatetimeFieldOverflow, "cannot subtract infinite timestamps"));
    }
    let (gap, day) = (i128::from(a) - i128::from(b), i128::from(MICROS_PER_DAY));
    interval(0, gap / day, gap % day)
}

/// Carries hours into days or days into months, and gives the fields one sign.
fn justify(span: Interval, hours: bool, days: bool) -> Result<Value> {
    let ((months, whole_days, micros), day) = (parts(span), i128::from(MICROS_PER_DAY));
    let total_days = whole_days + if days { 30 * months } else { 0 };
    let (total_days, micros) = if hours {
        ((total_days * day + micros) / day, (total_days * day + micros) % day)
    } else {
        (total_days, micros)
    };
    if days { interval(total_days / 30, total_days % 30, micros) } else { interval(months, total_days, micros) }
        .map(Value::from)
}

/// Subtracts field by field, borrowing days from the earlier date's month.
fn age(a: i64, b: i64) -> Result<Value> {
    let (later, earlier) = (civil(a.max(b))?, civil(a.min(b))?);
    let time = a.max(b).rem_euclid(MICROS_PER_DAY) - a.min(b).rem_euclid(MICROS_PER_DAY);
    let mut months = (later.year() - earlier.year()) * 12 + later.month() as i32 - earlier.month() as i32;
    let mut days = later.day() as i32 - earlier.day() as i32 - i32::from(time < 0);
    if days < 0 {
        days += i32::from(earlier.num_days_in_month());
        months -= 1;
    }
    let span = Interval { months, days, micros: time.rem_euclid(MICROS_PER_DAY) };
    if a < b { negate(span) } else { Ok(span) }.map(Value::from)
}

fn bin(stride: Interval, at: i64, origin: i64) -> Result<i64> {
    if stride.months != 0 {
        return Err(Error::unsupported("timestamps cannot be binned into months or years", "Use date_trunc."));
    }
    match crate::order::interval_micros(&stride) {
        ..=0 => Err(Error::new(Kind::DatetimeFieldOverflow, "stride must be greater than zero")),
        _ if !is_finite(at) => Ok(at),
        stride => {
            let start = i128::from(at) - (i128::from(at) - i128::from(origin)).rem_euclid(stride);
            start.try_into().map_err(|_| out_of_range("timestamp"))
        }
    }
}
