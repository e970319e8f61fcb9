//! Intervals, read as PostgreSQL's and ISO 8601's text and written in PostgreSQL's style.

use std::fmt;

use crate::datetime::{self, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};
use crate::{Error, Kind, Result};

const DAYS_PER_MONTH: f64 = 30.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

impl Interval {
    pub fn parse(text: &str) -> Result<Interval> {
        let lower = text.trim().to_ascii_lowercase();
        let sum = match lower.strip_prefix('p') {
            Some(fields) => Sum::of_iso(fields),
            None => Sum::of_words(&lower),
        };
        let sum = sum.ok_or_else(|| {
            Error::new(Kind::InvalidDatetimeFormat, format!("invalid input syntax for type interval: \"{text}\""))
        })?;
        match (sum.months.try_into(), sum.days.try_into(), sum.micros.try_into()) {
            (Ok(months), Ok(days), Ok(micros)) => Ok(Interval { months, days, micros }),
            _ => Err(Error::new(Kind::IntervalFieldOverflow, format!("interval field value out of range: \"{text}\""))),
        }
    }

    /// Its length, as `extract(epoch FROM ...)` counts it: 365.25 days to a year and 30 to a month.
    pub fn seconds(&self) -> f64 {
        let days = f64::from(self.months / 12) * 365.25 + f64::from(self.months % 12) * DAYS_PER_MONTH;
        (days + f64::from(self.days)) * 86_400.0 + self.micros as f64 / MICROS_PER_SECOND as f64
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut separator, mut after_negative) = ("", false);
        for (count, unit) in [(self.months / 12, "year"), (self.months % 12, "mon"), (self.days, "day")] {
            if count != 0 {
                let sign = if after_negative && count > 0 { "+" } else { "" };
                write!(f, "{separator}{sign}{count} {unit}{}", if count == 1 { "" } else { "s" })?;
                (separator, after_negative) = (" ", count < 0);
            }
        }
        if self.micros == 0 && !separator.is_empty() {
            return Ok(());
        }
        let positive = if after_negative { "+" } else { "" };
        write!(f, "{separator}{}", if self.micros < 0 { "-" } else { positive })?;
        datetime::write_time(self.micros.unsigned_abs(), f)
    }
}

#[derive(Clone, Copy)]
enum Unit {
    Years(i32),
    Month,
    Days(i32),
    Micros(i64),
}

impl Unit {
    fn from_word(word: &str) -> Option<Unit> {
        Some(match word {
            "us" | "usec" | "usecs" | "microsecond" | "microseconds" => Unit::Micros(1),
            "ms" | "msec" | "msecs" | "millisecond" | "milliseconds" => Unit::Micros(1000),
            "s" | "sec" | "secs" | "second" | "seconds" => Unit::Micros(MICROS_PER_SECOND),
            "m" | "min" | "mins" | "minute" | "minutes" => Unit::Micros(MICROS_PER_MINUTE),
            "h" | "hr" | "hrs" | "hour" | "hours" => Unit::Micros(MICROS_PER_HOUR),
            "d" | "day" | "days" => Unit::Days(1),
            "w" | "week" | "weeks" => Unit::Days(7),
            "mon" | "mons" | "month" | "months" => Unit::Month,
            "y" | "yr" | "yrs" | "year" | "years" => Unit::Years(1),
            "decade" | "decades" => Unit::Years(10),
            "century" | "centuries" => Unit::Years(100),
            "millennium" | "millennia" => Unit::Years(1000),
            _ => return None,
        })
    }
}

/// The fields read so far, wide enough that their range is checked only at the end.
#[derive(Default)]
struct Sum {
    months: i128,
    days: i128,
    micros: i128,
}

impl Sum {
    /// Reads `1 year 2 mons`, `1-2 3 04:05:06` or `90s ago`.
    fn of_words(text: &str) -> Option<Sum> {
        let (text, ago) = text.strip_suffix(" ago").map_or((text, false), |text| (text, true));
        let mut rest = text.trim_start_matches('@').trim_start();
        let mut sum = Sum::default();
        loop {
            let (number, unit, after) = split_field(rest);
            rest = after.trim_start_matches([' ', ',']);
            let (sign, digits) = number.strip_prefix('-').map_or((1.0, number), |digits| (-1.0, digits));
            if number.contains(':') && unit.is_empty() {
                sum.add_clock(sign, digits)?;
            } else if let (Some((years, months)), "") = (digits.split_once('-'), unit) {
                sum.add(sign * amount(years)?, Unit::Years(1));
                sum.add(sign * amount(months)?, Unit::Month);
            } else if unit.is_empty() {
                let before_clock = split_field(rest).0.contains(':');
                (before_clock || rest.is_empty()).then_some(())?;
                sum.add(amount(number)?, if before_clock { Unit::Days(1) } else { Unit::Micros(MICROS_PER_SECOND) });
            } else {
                sum.add(amount(number)?, Unit::from_word(unit)?);
            }
            if rest.is_empty() {
                return Some(if ago { Sum { months: -sum.months, days: -sum.days, micros: -sum.micros } } else { sum });
            }
        }
    }

    /// Reads what follows the `P` of `P1Y2M3DT4H5M6S`.
    fn of_iso(text: &str) -> Option<Sum> {
        let (date, time) = text.split_once('t').unwrap_or((text, ""));
        let mut sum = Sum::default();
        for (mut rest, in_date) in [(date, true), (time, false)] {
            while !rest.is_empty() {
                let (number, unit, after) = split_field(rest);
                sum.add(amount(number)?, if in_date && unit == "m" { Unit::Month } else { Unit::from_word(unit)? });
                rest = after;
            }
        }
        (!text.is_empty()).then_some(sum)
    }

    fn add_clock(&mut self, sign: f64, clock: &str) -> Option<()> {
        let parts = clock.split(':').map(amount).collect::<Option<Vec<f64>>>()?;
        let (hours, minutes, seconds) = match parts[..] {
            [minutes, seconds] if clock.contains('.') => (0.0, minutes, seconds),
            [hours, minutes] => (hours, minutes, 0.0),
            [hours, minutes, seconds] => (hours, minutes, seconds),
            _ => return None,
        };
        self.add(sign * hours, Unit::Micros(MICROS_PER_HOUR));
        self.add(sign * minutes, Unit::Micros(MICROS_PER_MINUTE));
        self.add(sign * seconds, Unit::Micros(MICROS_PER_SECOND));
        ((0.0..60.0).contains(&minutes) && (0.0..61.0).contains(&seconds)).then_some(())
    }

    /// A fraction of a month or a day spills into the smaller fields; that of a year is rounded to months.
    fn add(&mut self, amount: f64, unit: Unit) {
        match unit {
            Unit::Years(years) => self.months += (amount * f64::from(years * 12)).round() as i128,
            Unit::Month => {
                self.months += amount as i128;
                self.add(amount.fract() * DAYS_PER_MONTH, Unit::Days(1));
            }
            Unit::Days(days) => {
                let days = amount * f64::from(days);
                self.days += days as i128;
                self.add(days.fract(), Unit::Micros(MICROS_PER_DAY));
            }
            Unit::Micros(micros) => {
                self.micros += amount as i128 * i128::from(micros) + (amount.fract() * micros as f64).round() as i128;
            }
        }
    }
}

/// Splits off a number and the unit after it.
fn split_field(text: &str) -> (&str, &str, &str) {
    let (number, rest) =
        text.split_at(text.find(|c| !matches!(c, '0'..='9' | '+' | '-' | '.' | ':')).unwrap_or(text.len()));
    let rest = rest.trim_start();
    let (unit, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(rest.len()));
    (number, unit, rest)
}

fn amount(number: &str) -> Option<f64> {
    number.parse().ok().filter(|amount: &f64| amount.abs() < 1e19)
}
