//! Oracle's formats for dates, such as `YYYY-MM-DD HH24:MI:SS`.

use chrono::{Datelike, Month, NaiveDate, NaiveDateTime, Timelike};
use pgaq_values::text::excerpt;
use pgaq_values::{Error, Formatting, Kind, Result};

use crate::plsql::data::{Datum, moment};
use crate::plsql::limits;

const MAX_FORMAT_BYTES: usize = 512;
/// The first match is taken, so each stands before any that is a prefix of it.
const ELEMENTS: &[&str] = &[
    "YYYY", "RRRR", "YY", "RR", "MONTH", "MON", "MM", "MI", "DDD", "DD", "DAY", "DY", "D", "HH24", "HH12", "HH",
    "SSSSS", "SS", "FF1", "FF2", "FF3", "FF4", "FF5", "FF6", "FF7", "FF8", "FF9", "FF", "FM", "AM", "PM", "TZH", "TZM",
    "TZR", "IW", "Q", "X",
];

enum FormatItem<'a> {
    Literal(&'a str),
    /// In capitals, and as written.
    Element(&'static str, &'a str),
}

fn items(mut format: &str) -> Result<Vec<FormatItem<'_>>> {
    if format.len() > MAX_FORMAT_BYTES {
        return Err(limits::exceeded("the format", MAX_FORMAT_BYTES, "bytes"));
    }
    let mut items = Vec::new();
    while let Some(first) = format.chars().next() {
        let starts =
            |element: &&&str| format.get(..element.len()).is_some_and(|head| head.eq_ignore_ascii_case(element));
        let (item, length) = match (ELEMENTS.iter().find(starts), format[first.len_utf8()..].split_once('"')) {
            (Some(element), _) => (FormatItem::Element(element, &format[..element.len()]), element.len()),
            (None, Some((quoted, _))) if first == '"' => (FormatItem::Literal(quoted), quoted.len() + 2),
            _ if !first.is_ascii_alphanumeric() => (FormatItem::Literal(&format[..first.len_utf8()]), first.len_utf8()),
            _ => return Err(unknown(format)),
        };
        items.push(item);
        format = &format[length..];
    }
    Ok(items)
}

fn unknown(rest: &str) -> Error {
    Error::new(Kind::InvalidDatetimeFormat, format!("the date format is not recognized at \"{}\"", excerpt(rest)))
        .with_ora(1821)
}

pub fn write(value: &Datum, format: &str, formatting: &Formatting) -> Result<String> {
    let (at, zone_minutes) = (moment::calendar(value, formatting)?, moment::offset(value, formatting)? / 60);
    let zone_hours = format!("{}{:02}", if zone_minutes < 0 { '-' } else { '+' }, zone_minutes.abs() / 60);
    let (mut text, mut pads) = (String::new(), true);
    for item in items(format)? {
        let (element, written) = match item {
            FormatItem::Element(element, written) => (element, written),
            FormatItem::Literal(literal) => {
                text.push_str(literal);
                continue;
            }
        };
        pads ^= element == "FM";
        let number = |number: u32, width: usize| format!("{number:0width$}", width = if pads { width } else { 0 });
        let name = |code: &str, width: usize| {
            format!("{:width$}", in_case_of(written, at.format(code).to_string()), width = if pads { width } else { 0 })
        };
        text += &match element {
            "YYYY" | "RRRR" => number(at.year_ce().1, 4),
            "YY" | "RR" => number(at.year_ce().1 % 100, 2),
            "Q" => number(at.quarter(), 1),
            "MM" => number(at.month(), 2),
            "MONTH" => name("%B", 9),
            "MON" => name("%b", 3),
            "IW" => number(at.iso_week().week(), 2),
            "DDD" => number(at.ordinal(), 3),
            "DD" => number(at.day(), 2),
            "D" => number(at.weekday().number_from_sunday(), 1),
            "DAY" => name("%A", 9),
            "DY" => name("%a", 3),
            "HH24" => number(at.hour(), 2),
            "HH12" | "HH" => number(at.hour12().1, 2),
            "AM" | "PM" => name("%p", 2),
            "MI" => number(at.minute(), 2),
            "SS" => number(at.second(), 2),
            "SSSSS" => number(at.num_seconds_from_midnight(), 5),
            "X" => ".".to_owned(),
            "FM" => String::new(),
            "TZH" => zone_hours.clone(),
            "TZM" => format!("{:02}", zone_minutes.abs() % 60),
            "TZR" => format!("{zone_hours}:{:02}", zone_minutes.abs() % 60),
            fraction => format!("{:09}", at.nanosecond())[..fraction[2..].parse().unwrap_or(6)].to_owned(),
        };
    }
    Ok(text)
}

/// `MON` gives JAN, `Mon` gives Jan and `mon` gives jan.
fn in_case_of(written: &str, name: String) -> String {
    match written.as_bytes() {
        [first, ..] if first.is_ascii_lowercase() => name.to_lowercase(),
        [_, second, ..] if second.is_ascii_lowercase() => name,
        _ => name.to_uppercase(),
    }
}

/// What has been read of a date. What the format leaves out is the start of the current month.
struct DateFields {
    year: u32,
    month: u32,
    day: u32,
    time: [u32; 3],
    nanos: u32,
    is_afternoon: Option<bool>,
}

pub fn read(text: &str, format: &str, today: NaiveDate) -> Result<NaiveDateTime> {
    let mismatch = || {
        let message = format!("\"{}\" is not a date in the format \"{format}\"", excerpt(text));
        Error::new(Kind::InvalidDatetimeFormat, message).with_ora(1861)
    };
    let mut fields = DateFields {
        year: today.year_ce().1,
        month: today.month(),
        day: 1,
        time: [0; 3],
        nanos: 0,
        is_afternoon: None,
    };
    let mut rest = text.trim();
    for item in items(format)? {
        rest = rest.trim_start();
        match item {
            // The time may be left off the end.
            FormatItem::Element(element, _)
                if rest.is_empty()
                    && !element.starts_with(['Y', 'R', 'D'])
                    && !matches!(element, "MM" | "MON" | "MONTH") => {}
            FormatItem::Element("FM", _) | FormatItem::Literal(" ") => {}
            FormatItem::Literal(literal) if literal.contains(char::is_alphanumeric) => {
                rest = rest.strip_prefix(literal).ok_or_else(mismatch)?
            }
            FormatItem::Literal(_) | FormatItem::Element("X", _) => {
                rest = rest.trim_prefix(|symbol: char| !symbol.is_alphanumeric())
            }
            FormatItem::Element(element @ ("DDD" | "D" | "IW" | "Q" | "SSSSS" | "TZH" | "TZM" | "TZR"), _) => {
                return Err(unknown(element));
            }
            FormatItem::Element(element, _) => fields.take(element, &mut rest).ok_or_else(mismatch)?,
        }
    }
    fields.moment().filter(|_| rest.is_empty()).ok_or_else(mismatch)
}

impl DateFields {
    fn take(&mut self, element: &str, rest: &mut &str) -> Option<()> {
        let (most, is_part): (usize, fn(&u8) -> bool) = match element {
            "MONTH" | "MON" | "DAY" | "DY" | "AM" | "PM" => (9, u8::is_ascii_alphabetic),
            "YYYY" | "RRRR" => (4, u8::is_ascii_digit),
            _ if element.starts_with("FF") => (9, u8::is_ascii_digit),
            _ => (2, u8::is_ascii_digit),
        };
        let (part, after) = rest.split_at(rest.bytes().take(most).take_while(is_part).count());
        *rest = after;
        match element {
            "MONTH" | "MON" => self.month = part.parse::<Month>().ok()?.number_from_month(),
            "DAY" | "DY" => drop(part.parse::<chrono::Weekday>().ok()?),
            "AM" | "PM" => {
                self.is_afternoon = Some(["am", "pm"].iter().position(|half| part.eq_ignore_ascii_case(half))? == 1)
            }
            "YY" => self.year = self.year / 100 * 100 + part.parse::<u32>().ok()?,
            "RR" | "RRRR" if part.len() <= 2 => {
                self.year = part.parse().ok().map(|year: u32| year + if year < 50 { 2000 } else { 1900 })?
            }
            "YYYY" | "RRRR" => self.year = part.parse().ok()?,
            "MM" => self.month = part.parse().ok()?,
            "DD" => self.day = part.parse().ok()?,
            "HH24" | "HH12" | "HH" => {
                self.time[0] = part.parse().ok().filter(|hour| element == "HH24" || (1..=12).contains(hour))?
            }
            "MI" => self.time[1] = part.parse().ok()?,
            "SS" => self.time[2] = part.parse().ok()?,
            _ => self.nanos = format!("{part:0<9}").parse().ok()?,
        }
        Some(())
    }

    fn moment(&self) -> Option<NaiveDateTime> {
        let [hour, minute, second] = self.time;
        let hour = self.is_afternoon.map_or(hour, |is_afternoon| hour % 12 + 12 * u32::from(is_afternoon));
        NaiveDate::from_ymd_opt(self.year as i32, self.month, self.day)?
            .and_hms_nano_opt(hour, minute, second, self.nanos)
    }
}
