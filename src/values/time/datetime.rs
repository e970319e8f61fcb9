//! Dates and times as counts from 1970, and their ISO text.

use std::fmt::{self, Write};

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime};

use super::zone::UtcOffset;
use crate::TimeZone;

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
pub const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;
pub const MICROS_PER_DAY: i64 = 24 * MICROS_PER_HOUR;

/// The calendar date and time of a timestamp, unless it is infinite or beyond the calendar.
pub fn naive(micros: i64) -> Option<NaiveDateTime> {
    DateTime::from_timestamp_micros(micros).map(|moment| moment.naive_utc())
}

pub fn micros(moment: NaiveDateTime) -> i64 {
    moment.and_utc().timestamp_micros()
}

pub fn is_finite(micros: i64) -> bool {
    micros != i64::MIN && micros != i64::MAX
}

/// Keeps so many digits of the second.
pub fn round_to_digits(micros: i64, digits: i64) -> i64 {
    let unit = MICROS_PER_SECOND / 10i64.pow(digits.clamp(0, 6) as u32);
    if is_finite(micros) { (micros + unit / 2).div_euclid(unit) * unit } else { micros }
}

/// The midnight that starts a date.
pub fn date_to_timestamp(days: i32) -> i64 {
    i64::from(days).saturating_mul(MICROS_PER_DAY)
}

pub fn timestamp_to_date(micros: i64) -> i32 {
    match micros {
        i64::MIN => i32::MIN,
        i64::MAX => i32::MAX,
        _ => micros.div_euclid(MICROS_PER_DAY) as i32,
    }
}

pub(crate) fn write_date(days: i32, out: &mut impl Write) -> fmt::Result {
    let midnight = date_to_timestamp(days);
    write_with_date(midnight, out, |_| Ok(()))
}

/// Writes a timestamp, with the zone's time and offset if it has one.
pub(crate) fn write_timestamp(micros: i64, zone: Option<TimeZone>, out: &mut impl Write) -> fmt::Result {
    let local = zone.map_or(micros, |zone| zone.to_local(micros));
    write_with_date(local, out, |out| {
        out.write_char(' ')?;
        write_time(local.rem_euclid(MICROS_PER_DAY).unsigned_abs(), out)?;
        zone.map_or(Ok(()), |zone| write!(out, "{}", UtcOffset(zone.offset_at(micros))))
    })
}

fn write_with_date<W: Write>(micros: i64, out: &mut W, rest: impl FnOnce(&mut W) -> fmt::Result) -> fmt::Result {
    let Some(date): Option<NaiveDate> = naive(micros).map(|moment| moment.date()) else {
        return out.write_str(if micros < 0 { "-infinity" } else { "infinity" });
    };
    let (common_era, year) = date.year_ce();
    write!(out, "{year:04}-{:02}-{:02}", date.month(), date.day())?;
    rest(out)?;
    if common_era { Ok(()) } else { out.write_str(" BC") }
}

/// Writes `HH:MM:SS`, and a fraction without its trailing zeros. Hours may pass 24.
pub(crate) fn write_time(micros: u64, out: &mut impl Write) -> fmt::Result {
    let (seconds, mut fraction) = (micros / 1_000_000, micros % 1_000_000);
    write!(out, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
    if fraction == 0 {
        return Ok(());
    }
    let mut digits = 6;
    while fraction.is_multiple_of(10) {
        fraction /= 10;
        digits -= 1;
    }
    write!(out, ".{fraction:0digits$}")
}
