//! JSON text: checking it, writing it as jsonb does, and making it from SQL values.

use serde_json::Value as Json;

use crate::number::parse_numeric;
use crate::{Error, Formatting, Kind, Result, Value};

/// What the parser reads. It also keeps a tree from overflowing the stack.
pub const MAX_DEPTH: usize = 127;
/// Parsed, a value takes some forty times the two bytes in which it can be written.
const MAX_SEPARATORS: usize = 2_000_000;

pub fn parse(text: &str) -> Result<Json> {
    check_size(text.as_bytes())?;
    serde_json::from_str(text).map_err(invalid)
}

pub(crate) fn check_size(text: &[u8]) -> Result<()> {
    if text.len() > MAX_SEPARATORS && memchr::memchr3_iter(b',', b'[', b'{', text).count() > MAX_SEPARATORS {
        let message = format!("JSON with more than {MAX_SEPARATORS} commas and brackets is too large to take apart");
        return Err(Error::new(Kind::ProgramLimitExceeded, message));
    }
    Ok(())
}

pub(crate) fn check(text: &str) -> Result<&str> {
    serde_json::from_str::<serde::de::IgnoredAny>(text).map(|_| text).map_err(invalid)
}

fn invalid(cause: serde_json::Error) -> Error {
    if let Some(problem) = too_deep(&cause) {
        return Error::new(Kind::StatementTooComplex, format!("JSON {problem}"));
    }
    Error::new(Kind::InvalidTextRepresentation, "invalid input syntax for type json").with_detail(cause.to_string())
}

pub(crate) fn too_deep(cause: &serde_json::Error) -> Option<String> {
    cause.to_string().starts_with("recursion limit").then(|| format!("is nested more than {MAX_DEPTH} levels deep"))
}

/// What `jsonb_typeof` calls a valid JSON text.
pub fn kind(json: &str) -> &'static str {
    match json.trim_start().as_bytes().first() {
        Some(b'{') => "object",
        Some(b'[') => "array",
        Some(b'"') => "string",
        Some(b't' | b'f') => "boolean",
        Some(b'n') => "null",
        _ => "number",
    }
}

/// Rewrites JSON text as jsonb shows it.
pub fn normalize(text: &str) -> Result<String> {
    let json = parse(text)?;
    if text.contains("\\u0000") && holds_nul(&json) {
        let error = Error::new(Kind::UntranslatableCharacter, "unsupported Unicode escape sequence");
        return Err(error.with_detail("\\u0000 cannot be converted to text."));
    }
    Ok(to_jsonb(&json))
}

fn holds_nul(json: &Json) -> bool {
    match json {
        Json::String(text) => text.contains('\0'),
        Json::Array(items) => items.iter().any(holds_nul),
        Json::Object(members) => members.iter().any(|(key, member)| key.contains('\0') || holds_nul(member)),
        _ => false,
    }
}

/// Writes JSON as jsonb shows it: shorter keys first, numbers with no exponent, a space after `,` and `:`.
pub fn to_jsonb(json: &Json) -> String {
    let mut out = String::new();
    write_jsonb(json, &mut out);
    out
}

fn write_jsonb(json: &Json, out: &mut String) {
    match json {
        Json::Array(items) => write_list(['[', ']'], items, out, write_jsonb),
        Json::Object(members) => {
            let mut members: Vec<_> = members.iter().collect();
            members.sort_by_key(|(key, _)| (key.len(), key.as_str()));
            write_list(['{', '}'], members, out, |(key, member), out| {
                out.push_str(&quote(key));
                out.push_str(": ");
                write_jsonb(member, out);
            });
        }
        Json::Number(number) if let Some(plain) = without_exponent(number.as_str()) => out.push_str(&plain),
        scalar => out.push_str(&scalar.to_string()),
    }
}

/// `None` if the number is best left as it is. An exponent of four digits stays, so that short input has short output.
fn without_exponent(number: &str) -> Option<String> {
    let expands =
        number.split_once(['e', 'E']).is_some_and(|(_, power)| power.trim_start_matches(['+', '-']).len() < 4);
    let number = (expands || number.starts_with("-0")).then(|| parse_numeric(number).ok())??;
    Some(Value::Numeric(number).to_text(&Formatting::DEFAULT))
}

pub(crate) fn write_list<T>(
    ends: [char; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut String,
    each: impl Fn(T, &mut String),
) {
    out.push(ends[0]);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push_str(", ");
        }
        each(item, out);
    }
    out.push(ends[1]);
}

/// A JSON string that holds the text.
pub fn quote(text: &str) -> String {
    Json::from(text).to_string()
}

/// The JSON that PostgreSQL's `to_json` makes of a value. A record's fields are named `f1`, `f2` and so on.
pub fn to_json(value: &Value, formatting: &Formatting) -> String {
    let text = || value.to_text(formatting);
    match value {
        Value::Null => "null".into(),
        Value::Bool(truth) => truth.to_string(),
        Value::Float4(number) if !number.is_finite() => quote(&text()),
        Value::Float8(number) if !number.is_finite() => quote(&text()),
        _ if value.ty().is_number() => text(),
        Value::Json(json) | Value::Jsonb(json) => json.clone(),
        Value::Timestamp(_) => quote(&text().replacen(' ', "T", 1)),
        Value::Timestamptz(_) => {
            let text = text().replacen(' ', "T", 1);
            let whole_hours = matches!(text.as_bytes(), [.., b'+' | b'-', _, _]);
            quote(&if whole_hours { text + ":00" } else { text })
        }
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|item| to_json(item, formatting)).collect::<Vec<_>>().join(","))
        }
        Value::Record(fields) => {
            let member = |(field, number)| format!("\"f{number}\":{}", to_json(field, formatting));
            format!("{{{}}}", fields.iter().zip(1u32..).map(member).collect::<Vec<_>>().join(","))
        }
        _ => quote(&text()),
    }
}
