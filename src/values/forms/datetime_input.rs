//! Reads dates, times and timestamps as PostgreSQL does with DateStyle `ISO, MDY`.

use chrono::{Month, NaiveDate, NaiveTime, Weekday};

use crate::datetime::{self, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};
use crate::time::zone::parse_offset;
use crate::{Error, Kind, Result, TimeZone, Type, Value};

const MAX_TEXT_BYTES: usize = 128;

enum Fault {
    Syntax,
    Range,
}

/// What a text said, before it is checked against the calendar.
#[derive(Default)]
struct Fields<'a> {
    /// The parts of the date that are numbers, as written.
    numbers: Vec<&'a str>,
    month: Option<u32>,
    time: Option<i64>,
    zone: Option<TimeZone>,
    before_common_era: bool,
}

/// `ty` is date, time, timestamp or timestamptz.
pub(crate) fn read(text: &str, ty: Type, session_zone: TimeZone) -> Result<Value> {
    let lower = text.trim().to_ascii_lowercase();
    if matches!(lower.as_str(), "now" | "today" | "tomorrow" | "yesterday") {
        return Err(Error::unsupported(format!("the {ty} \"{text}\" is not supported"), "Use now() or current_date."));
    }
    let name = if ty == Type::Timestamptz { ty.sql_name() } else { ty.name() };
    interpret(&lower, ty, session_zone).map_err(|fault| match fault {
        Fault::Syntax => {
            Error::new(Kind::InvalidDatetimeFormat, format!("invalid input syntax for type {name}: \"{text}\""))
        }
        Fault::Range => {
            Error::new(Kind::DatetimeFieldOverflow, format!("date/time field value out of range: \"{text}\""))
        }
    })
}

fn interpret(text: &str, ty: Type, session_zone: TimeZone) -> Result<Value, Fault> {
    let (midnight, time, zone) = match text {
        "infinity" | "+infinity" if ty != Type::Time => (i64::MAX, 0, TimeZone::UTC),
        "-infinity" if ty != Type::Time => (i64::MIN, 0, TimeZone::UTC),
        "epoch" if ty != Type::Time => (0, 0, TimeZone::UTC),
        _ => {
            let fields = Fields::read(text)?;
            if ty == Type::Time {
                return fields.time.map(Value::Time).ok_or(Fault::Syntax);
            }
            let midnight = datetime::micros(fields.date()?.and_time(NaiveTime::MIN));
            (midnight, fields.time.unwrap_or(0), fields.zone.unwrap_or(session_zone))
        }
    };
    Ok(match ty {
        Type::Date => Value::Date(datetime::timestamp_to_date(midnight)),
        Type::Timestamp => Value::Timestamp(midnight + time),
        _ => Value::Timestamptz(zone.to_utc(midnight + time)),
    })
}

impl<'a> Fields<'a> {
    fn read(text: &'a str) -> Result<Fields<'a>, Fault> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(Fault::Syntax);
        }
        let mut fields = Fields::default();
        for word in text.split([' ', ',', '\t', '\n']).filter(|word| !word.is_empty()) {
            match word.split_once('t') {
                Some((date, time)) if date.ends_with(is_digit) && time.starts_with(is_digit) => {
                    fields.add_date(date)?;
                    fields.add_time(time)?;
                }
                _ => fields.add_word(word)?,
            }
        }
        Ok(fields)
    }

    fn add_word(&mut self, word: &'a str) -> Result<(), Fault> {
        match word {
            "bc" | "ad" => self.before_common_era = word == "bc",
            "am" | "pm" => {
                let time = self.time.ok_or(Fault::Syntax)?;
                if time >= 13 * MICROS_PER_HOUR {
                    return Err(Fault::Range);
                }
                self.time = Some(time % (12 * MICROS_PER_HOUR) + if word == "pm" { 12 * MICROS_PER_HOUR } else { 0 });
            }
            _ if word.starts_with(is_digit) && word.contains(':') => self.add_time(word)?,
            _ if word.starts_with(is_digit) => self.add_date(word)?,
            _ if word.split('-').next().is_some_and(|first| first.parse::<Month>().is_ok()) => self.add_date(word)?,
            _ if word.parse::<Weekday>().is_ok() => {}
            _ if word.starts_with(['+', '-']) && self.zone.is_none() => {
                self.zone = Some(TimeZone::Fixed(parse_offset(word).ok_or(Fault::Syntax)?));
            }
            _ if self.zone.is_none() => {
                self.zone = Some(TimeZone::from_abbreviation_or_name(word).ok_or(Fault::Syntax)?)
            }
            _ => return Err(Fault::Syntax),
        }
        Ok(())
    }

    fn add_date(&mut self, word: &'a str) -> Result<(), Fault> {
        if word.len() == 8 && word.chars().all(is_digit) {
            self.numbers.extend([&word[..4], &word[4..6], &word[6..]]);
            return Ok(());
        }
        for part in word.split(['-', '/', '.']) {
            match part.parse::<Month>() {
                Ok(month) if self.month.is_none() => self.month = Some(month.number_from_month()),
                _ => self.numbers.push(part),
            }
        }
        Ok(())
    }

    /// Reads `H:M[:S[.fraction]]` and whatever is glued to it, such as a zone.
    fn add_time(&mut self, word: &'a str) -> Result<(), Fault> {
        let (clock, rest) = word.split_at(word.find(|c| !is_digit(c) && c != ':' && c != '.').unwrap_or(word.len()));
        let (hours, minutes, seconds) = match clock.split(':').collect::<Vec<_>>()[..] {
            [hours, minutes] if self.time.is_none() => (hours, minutes, "0"),
            [hours, minutes, seconds] if self.time.is_none() => (hours, minutes, seconds),
            _ => return Err(Fault::Syntax),
        };
        let (hours, minutes) = (i64::from(number(hours)?), i64::from(number(minutes)?));
        let seconds = seconds.parse::<f64>().map_err(|_| Fault::Syntax)?;
        if hours > 24 || minutes > 59 || seconds >= 61.0 {
            return Err(Fault::Range);
        }
        let fraction = (seconds * MICROS_PER_SECOND as f64).round_ties_even() as i64;
        let time = hours * MICROS_PER_HOUR + minutes * MICROS_PER_MINUTE + fraction;
        if time > MICROS_PER_DAY {
            return Err(Fault::Range);
        }
        self.time = Some(time);
        if rest.is_empty() { Ok(()) } else { self.add_word(rest) }
    }

    fn date(&self) -> Result<NaiveDate, Fault> {
        let (year, month, day) = match (&self.numbers[..], self.month) {
            (&[year, month, day], None) if year.len() > 2 => (year, number(month)?, day),
            (&[month, day, year], None) => (year, number(month)?, day),
            (&[year, day], Some(month)) if year.len() > 2 => (year, month, day),
            (&[day, year], Some(month)) => (year, month, day),
            _ => return Err(Fault::Syntax),
        };
        let year = match i32::try_from(number(year)?).map_err(|_| Fault::Range)? {
            short @ 0..70 if year.len() <= 2 && !self.before_common_era => 2000 + short,
            short if year.len() <= 2 && !self.before_common_era => 1900 + short,
            0 => return Err(Fault::Range),
            year if self.before_common_era => 1 - year,
            year => year,
        };
        NaiveDate::from_ymd_opt(year, month, number(day)?).ok_or(Fault::Range)
    }
}

fn is_digit(c: char) -> bool {
    c.is_ascii_digit()
}

fn number(digits: &str) -> Result<u32, Fault> {
    digits.parse().map_err(|_| Fault::Syntax)
}
