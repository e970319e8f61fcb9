//! Time zones: those of the IANA database, and fixed offsets.

use std::fmt;

use chrono::{Offset, TimeZone as _};
use chrono_tz::Tz;

use crate::datetime::{MICROS_PER_DAY, MICROS_PER_SECOND, naive};
use crate::{Error, Kind, Result};

const MAX_OFFSET_HOURS: i32 = 167;

/// Abbreviations that a timestamp may end in, with their minutes east of Greenwich.
const ABBREVIATIONS: &[(&str, i32)] = &[
    ("z", 0),
    ("utc", 0),
    ("gmt", 0),
    ("bst", 60),
    ("cet", 60),
    ("cest", 120),
    ("eet", 120),
    ("eest", 180),
    ("msk", 180),
    ("hkt", 480),
    ("jst", 540),
    ("kst", 540),
    ("aest", 600),
    ("aedt", 660),
    ("edt", -240),
    ("est", -300),
    ("cdt", -300),
    ("cst", -360),
    ("mdt", -360),
    ("mst", -420),
    ("pdt", -420),
    ("pst", -480),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TimeZone {
    Named(Tz),
    /// Seconds east of Greenwich.
    Fixed(i32),
}

impl TimeZone {
    pub const UTC: TimeZone = TimeZone::Named(Tz::UTC);

    /// Reads a zone as `SET TIME ZONE` does: a name, a number of hours east, or a POSIX offset such as `GMT-09:00`,
    /// which counts west.
    pub fn parse(text: &str) -> Result<TimeZone> {
        let text = text.trim();
        let hours = || {
            let hours = text.parse::<f64>().ok().filter(|hours| hours.abs() <= f64::from(MAX_OFFSET_HOURS))?;
            Some(TimeZone::Fixed((hours * 3600.0) as i32))
        };
        hours().or_else(|| TimeZone::from_name(text)).ok_or_else(|| {
            Error::new(Kind::InvalidParameterValue, format!("invalid value for parameter \"TimeZone\": \"{text}\""))
        })
    }

    /// Reads a zone as a timestamp or `AT TIME ZONE` names it, where an abbreviation such as `KST` comes first.
    pub fn from_abbreviation_or_name(text: &str) -> Option<TimeZone> {
        let abbreviation = ABBREVIATIONS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        abbreviation.map(|(_, minutes)| TimeZone::Fixed(minutes * 60)).or_else(|| TimeZone::from_name(text))
    }

    fn from_name(text: &str) -> Option<TimeZone> {
        if let Ok(zone) = Tz::from_str_insensitive(text) {
            return Some(TimeZone::Named(zone));
        }
        let offset = match text.strip_prefix('<') {
            Some(bracketed) => bracketed.split_once('>')?.1,
            None => text.trim_start_matches(|c: char| c.is_ascii_alphabetic()),
        };
        parse_offset(offset).map(|west| TimeZone::Fixed(-west))
    }

    /// Seconds east of Greenwich at a moment.
    pub fn offset_at(self, utc_micros: i64) -> i32 {
        match self {
            TimeZone::Named(Tz::UTC) => 0,
            TimeZone::Named(zone) => {
                naive(utc_micros).map_or(0, |moment| zone.offset_from_utc_datetime(&moment).fix().local_minus_utc())
            }
            TimeZone::Fixed(seconds) => seconds,
        }
    }

    /// What this zone's clocks show at a moment. Infinities stay as they are.
    pub fn to_local(self, utc_micros: i64) -> i64 {
        shift(utc_micros, self.offset_at(utc_micros))
    }

    /// The moment at which this zone's clocks show a time. As in PostgreSQL, a time that a change of clocks skips takes
    /// the offset before the change, and one that it repeats the offset after.
    pub fn to_utc(self, local_micros: i64) -> i64 {
        let after = self.offset_at(local_micros.saturating_add(MICROS_PER_DAY));
        let moment = shift(local_micros, -after);
        if self.offset_at(moment) == after {
            return moment;
        }
        shift(local_micros, -self.offset_at(local_micros.saturating_sub(MICROS_PER_DAY)))
    }
}

fn shift(micros: i64, seconds: i32) -> i64 {
    match micros {
        i64::MIN | i64::MAX => micros,
        _ => micros.saturating_add(i64::from(seconds) * MICROS_PER_SECOND),
    }
}

/// Reads `+9`, `-0330` or `05:30:00` as seconds.
pub(crate) fn parse_offset(text: &str) -> Option<i32> {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b':') {
        return None;
    }
    let parts = digits.split(':').map(|part| part.parse().ok()).collect::<Option<Vec<i32>>>()?;
    let (hours, minutes, seconds) = match parts[..] {
        [packed] if digits.len() > 2 => (packed / 100, packed % 100, 0),
        [hours] => (hours, 0, 0),
        [hours, minutes] => (hours, minutes, 0),
        [hours, minutes, seconds] => (hours, minutes, seconds),
        _ => return None,
    };
    let sign = if text.starts_with('-') { -1 } else { 1 };
    (hours <= MAX_OFFSET_HOURS && minutes < 60 && seconds < 60).then(|| sign * (hours * 3600 + minutes * 60 + seconds))
}

/// Seconds east of Greenwich, displayed as `+09`, `-03:30` or `+08:27:52`.
pub(crate) struct UtcOffset(pub i32);

impl fmt::Display for UtcOffset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.unsigned_abs();
        write!(f, "{}{:02}", if self.0 < 0 { '-' } else { '+' }, seconds / 3600)?;
        match (seconds / 60 % 60, seconds % 60) {
            (0, 0) => Ok(()),
            (minutes, 0) => write!(f, ":{minutes:02}"),
            (minutes, seconds) => write!(f, ":{minutes:02}:{seconds:02}"),
        }
    }
}

impl fmt::Display for TimeZone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            TimeZone::Named(zone) => f.write_str(zone.name()),
            TimeZone::Fixed(0) => f.write_str("<+00>-00"),
            TimeZone::Fixed(east) => write!(f, "<{}>{}", UtcOffset(east), UtcOffset(-east)),
        }
    }
}
