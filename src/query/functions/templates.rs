//! `to_char`, `to_timestamp` and `to_date`, with the template patterns in common use. The others are refused.

use chrono::{Datelike, Month, NaiveDateTime, Timelike};
use pgaq_values::Type::{Date, Text, Timestamp, Timestamptz};
use pgaq_values::datetime::{is_finite, timestamp_to_date};
use pgaq_values::{Error, Kind, Result, Value};

use super::moments::{civil, local};
use super::{TypedArguments, calendar};
use crate::context::QueryContext;
use crate::tree::function::SqlFunction;

/// Longer ones come before their prefixes.
const PATTERNS: &[&str] = &[
    "HH24", "HH12", "HH", "MI", "SSSSS", "SSSS", "SS", "MS", "US", "FF1", "FF2", "FF3", "FF4", "FF5", "FF6", "AM",
    "PM", "YYYY", "YYY", "YY", "IYYY", "MONTH", "MON", "MM", "DAY", "DY", "DDD", "DD", "IW", "ID", "WW", "TZH", "TZM",
    "OF", "FM", "Q", "D",
];

/// PostgreSQL's other patterns, which must not pass for plain text.
const REFUSED: &[&str] =
    &["A.M.", "P.M.", "A.D.", "B.C.", "AD", "BC", "CC", "FX", "IDDD", "RM", "SP", "TH", "TM", "TZ", "I", "J", "W", "Y"];

enum TemplatePiece<'a> {
    /// A pattern in upper case, and as it was written.
    Pattern(&'static str, &'a str),
    Literal(&'a str),
}

pub(super) fn functions() -> Vec<SqlFunction> {
    vec![
        SqlFunction::new("to_char", &[Timestamptz, Text], Text, write),
        SqlFunction::new("to_char", &[Timestamp, Text], Text, write),
        SqlFunction::new("to_timestamp", &[Text, Text], Timestamptz, |cx, a| {
            Ok(Value::Timestamptz(cx.formatting().time_zone.to_utc(read(a.text(0), a.text(1))?)))
        }),
        SqlFunction::new("to_date", &[Text, Text], Date, |_, a| {
            read(a.text(0), a.text(1)).map(timestamp_to_date).map(Value::Date)
        }),
    ]
}

fn refuse(pattern: &str) -> Error {
    Error::unsupported(
        format!("the template pattern \"{pattern}\" is not supported"),
        "Put plain text in double quotes.",
    )
}

fn pieces(mut template: &str) -> Result<Vec<TemplatePiece<'_>>> {
    let mut pieces = Vec::new();
    while let Some(first) = template.chars().next() {
        let starts =
            |pattern: &&&str| template.get(..pattern.len()).is_some_and(|start| start.eq_ignore_ascii_case(pattern));
        let length = match (PATTERNS.iter().find(starts), REFUSED.iter().find(starts)) {
            (known, Some(refused)) if known.is_none_or(|known| known.len() < refused.len()) => {
                return Err(refuse(refused));
            }
            (Some(pattern), _) => {
                pieces.push(TemplatePiece::Pattern(pattern, &template[..pattern.len()]));
                pattern.len()
            }
            _ if first == '"' => {
                let quoted = template[1..].split('"').next().unwrap_or_default();
                pieces.push(TemplatePiece::Literal(quoted));
                template.len().min(quoted.len() + 2)
            }
            _ => {
                pieces.push(TemplatePiece::Literal(&template[..first.len_utf8()]));
                first.len_utf8()
            }
        };
        template = &template[length..];
    }
    Ok(pieces)
}

/// A numeric pattern's value and width.
fn number(pattern: &str, at: NaiveDateTime) -> Option<(u32, usize)> {
    let micros = at.nanosecond() / 1000;
    Some(match pattern {
        "HH24" => (at.hour(), 2),
        "HH12" | "HH" => (at.hour12().1, 2),
        "MI" => (at.minute(), 2),
        "SS" => (at.second(), 2),
        "SSSS" | "SSSSS" => (at.num_seconds_from_midnight(), 1),
        "MS" => (micros / 1000, 3),
        "US" => (micros, 6),
        "YYYY" => (at.year_ce().1, 4),
        "YYY" => (at.year_ce().1 % 1000, 3),
        "YY" => (at.year_ce().1 % 100, 2),
        "IYYY" => (at.iso_week().year().unsigned_abs(), 4),
        "MM" => (at.month(), 2),
        "DDD" => (at.ordinal(), 3),
        "DD" => (at.day(), 2),
        "D" => (at.weekday().number_from_sunday(), 1),
        "ID" => (at.weekday().number_from_monday(), 1),
        "IW" => (at.iso_week().week(), 2),
        "WW" => (at.ordinal0() / 7 + 1, 2),
        "Q" => (at.quarter(), 1),
        _ => pattern
            .strip_prefix("FF")?
            .parse()
            .ok()
            .map(|digits: u32| (micros / 10u32.pow(6 - digits), digits as usize))?,
    })
}

fn write(cx: &QueryContext, arguments: &[Value]) -> Result<Value> {
    if !is_finite(arguments.int(0)) || arguments.text(1).is_empty() {
        return Ok(Value::Null);
    }
    let at = civil(local(cx, &arguments[0]))?;
    let offset = (local(cx, &arguments[0]) - arguments.int(0)) / 60_000_000;
    let hours = format!("{}{:02}", if offset < 0 { '-' } else { '+' }, offset.abs() / 60);
    let (mut out, mut compact) = (String::new(), false);
    for piece in pieces(arguments.text(1))? {
        let (pattern, written) = match piece {
            TemplatePiece::Pattern(pattern, written) => (pattern, written),
            TemplatePiece::Literal(text) => ("", text),
        };
        let word = |format: &str, width: usize| {
            let word = format!("{:width$}", at.format(format).to_string(), width = if compact { 0 } else { width });
            match written.as_bytes() {
                [_, second, ..] if second.is_ascii_uppercase() => word.to_uppercase(),
                [first, ..] if first.is_ascii_uppercase() => word,
                _ => word.to_lowercase(),
            }
        };
        out += &match pattern {
            "" => written.to_owned(),
            "MONTH" => word("%B", 9),
            "MON" => word("%b", 0),
            "DAY" => word("%A", 9),
            "DY" => word("%a", 0),
            "AM" | "PM" => word("%p", 0),
            "OF" if offset % 60 != 0 => format!("{hours}:{:02}", offset.abs() % 60),
            "OF" | "TZH" => hours.clone(),
            "TZM" => format!("{:02}", offset.abs() % 60),
            _ => {
                let is_fraction = matches!(pattern, "MS" | "US") || pattern.starts_with("FF");
                let text = |(number, width)| {
                    format!("{number:0width$}", width = if compact && !is_fraction { 0 } else { width })
                };
                number(pattern, at).map(text).unwrap_or_default()
            }
        };
        compact = pattern == "FM";
    }
    Ok(out.into())
}

fn read(mut text: &str, template: &str) -> Result<i64> {
    let mut fields = [-1, 1, 1, 0, 0, 0];
    let (mut fraction, mut afternoon) = (0.0, None);
    for piece in pieces(template)? {
        let pattern = match piece {
            TemplatePiece::Pattern(pattern, _) => pattern,
            TemplatePiece::Literal(literal) => {
                text = literal.chars().fold(text, skip);
                continue;
            }
        };
        text = text.trim_start();
        let bad = || {
            Error::new(
                Kind::InvalidDatetimeFormat,
                format!("invalid value \"{}\" for \"{pattern}\"", pgaq_values::text::excerpt(text)),
            )
        };
        let run = |is_part: fn(&u8) -> bool, most: usize| &text[..text.bytes().take(most).take_while(is_part).count()];
        let token = match pattern {
            _ if text.is_empty() => break,
            "FM" => "",
            "MONTH" | "MON" => {
                let name = run(u8::is_ascii_alphabetic, if pattern == "MON" { 3 } else { 9 });
                fields[1] = name.parse::<Month>().map_err(|_| bad())?.number_from_month() as i32;
                name
            }
            "AM" | "PM" => {
                let half = run(u8::is_ascii_alphabetic, 2);
                afternoon = Some(
                    ["am", "pm"].iter().position(|known| half.eq_ignore_ascii_case(known)).ok_or_else(bad)? as i32,
                );
                half
            }
            "MS" | "US" | "FF3" | "FF6" => {
                let digits = run(u8::is_ascii_digit, 6);
                fraction = format!("0.{digits}").parse().map_err(|_| bad())?;
                digits
            }
            _ => {
                let position = ["YYYY", "MM", "DD", "HH", "MI", "SS"]
                    .iter()
                    .position(|known| *known == pattern.trim_end_matches(['1', '2', '4']));
                let digits = run(u8::is_ascii_digit, if pattern == "YYYY" { 4 } else { 2 });
                fields[position.ok_or_else(|| refuse(pattern))?] = digits.parse().map_err(|_| bad())?;
                if matches!(pattern, "HH" | "HH12") && !(1..=12).contains(&fields[3]) {
                    return Err(bad());
                }
                afternoon = afternoon.or(matches!(pattern, "HH" | "HH12").then_some(0));
                digits
            }
        };
        text = &text[token.len()..];
    }
    fields[3] = afternoon.map_or(fields[3], |half| fields[3] % 12 + 12 * half);
    let mut values = fields.map(Value::Int4);
    values[5] = Value::Float8(f64::from(fields[5]) + fraction);
    calendar::make(&values)
}

/// Skips the input that answers one plain character of a template. As in PostgreSQL it need not be the same character:
/// a letter or digit skips anything, and a separator skips any separator.
fn skip(text: &str, expected: char) -> &str {
    text.trim_prefix(|found: char| expected.is_alphanumeric() || !found.is_alphanumeric())
}
