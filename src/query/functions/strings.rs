//! Text and bytes.

use std::ops::Range;

use pgaq_values::Type::{Bool, Bpchar, Bytea, Int4, Int8, Text, Uuid, Varchar};
use pgaq_values::{Error, Kind, Result, Value, functions as shared};

use super::arrays::count;
use super::{TypedArguments, check_size, invalid};
use crate::context::QueryContext;
use crate::schema::keywords::quote_identifier;
use crate::tree::function::SqlFunction;
use crate::tree::function::TypePattern::{Any, Exact};
use crate::tree::scalar::Traits;

pub(super) fn functions() -> Vec<SqlFunction> {
    [of_text(), measures(), of_bytes(), joins(), raw()].into_iter().flatten().collect()
}

fn mapping(name: &'static str, map: fn(&str) -> String) -> SqlFunction {
    SqlFunction::new(name, &[Text], Text, move |_, a| Ok(map(a.text(0)).into()))
}

fn of_text() -> Vec<SqlFunction> {
    let mut all = vec![
        mapping("upper", |text| text.chars().map(upper).collect()),
        mapping("lower", |text| text.chars().map(lower).collect()),
        mapping("initcap", |text| {
            let before = [' '].into_iter().chain(text.chars());
            text.chars()
                .zip(before)
                .map(|(this, before)| if before.is_alphanumeric() { lower(this) } else { upper(this) })
                .collect()
        }),
        mapping("reverse", |text| text.chars().rev().collect()),
        mapping("quote_ident", |text| quote_identifier(text).into_owned()),
        SqlFunction::new("left", &[Text, Int4], Text, |_, a| Ok(split_after(a.text(0), a.int(1)).0.into())),
        SqlFunction::new("right", &[Text, Int4], Text, |_, a| {
            Ok(if a.int(1) == 0 { "" } else { split_after(a.text(0), -a.int(1)).1 }.into())
        }),
        SqlFunction::new("repeat", &[Text, Int4], Text, |_, a| {
            let times = a.int(1).max(0) as usize;
            check_size(a.text(0).len().saturating_mul(times)).map(|()| a.text(0).repeat(times).into())
        })
        .slow(),
        SqlFunction::new("replace", &[Text; 3], Text, |_, a| replace(a.text(0), a.text(1), a.text(2))).slow(),
        SqlFunction::new("translate", &[Text; 3], Text, |_, a| {
            Ok(shared::translate(a.text(0), a.text(1), a.text(2)).into())
        })
        .slow(),
        SqlFunction::new("split_part", &[Text, Text, Int4], Text, |_, a| split_part(a.text(0), a.text(1), a.int(2))),
        SqlFunction::new("chr", &[Int4], Text, |_, a| {
            let character = u32::try_from(a.int(0)).ok().filter(|&code| code != 0).and_then(char::from_u32);
            character
                .map(|it| it.to_string().into())
                .ok_or_else(|| Error::new(Kind::ProgramLimitExceeded, "requested character is not valid"))
        }),
        SqlFunction::new("to_hex", &[Int4], Text, |_, a| Ok(format!("{:x}", a.int(0) as i32).into())),
        SqlFunction::new("to_hex", &[Int8], Text, |_, a| Ok(format!("{:x}", a.int(0)).into())),
        SqlFunction::new("overlay", &[Text, Text, Int4], Text, overlay),
        SqlFunction::new("overlay", &[Text, Text, Int4, Int4], Text, overlay),
        SqlFunction::new("type modifier", &[Varchar, Int4], Varchar, |_, a| {
            Ok(split_after(a.text(0), a.int(1)).0.into())
        }),
        SqlFunction::new("type modifier", &[Bpchar, Int4], Bpchar, |_, a| pad(a.text(0), a.int(1), " ", false)).slow(),
        SqlFunction::new("gen_random_uuid", &[], Uuid, |_, _| Ok(Value::Uuid(uuid::Uuid::new_v4().into_bytes())))
            .with(Traits::VOLATILE),
    ];
    all.extend(
        ["starts_with", "^@"].map(|name| {
            SqlFunction::new(name, &[Text, Text], Bool, |_, a| Ok(a.text(0).starts_with(a.text(1)).into()))
        }),
    );
    for extra in [0, 1] {
        let optional =
            move |a: &[Value], position| if extra == 0 { " ".to_owned() } else { a.text(position).to_owned() };
        for (name, start, end) in [("btrim", true, true), ("ltrim", true, false), ("rtrim", false, true)] {
            all.push(SqlFunction::new(name, &[Text; 2][..1 + extra], Text, move |_, a| {
                Ok(trim(a.text(0), &optional(a, 1), start, end).into())
            }));
        }
        for (name, before) in [("lpad", true), ("rpad", false)] {
            let parameters = &[Text, Int4, Text][..2 + extra];
            all.push(
                SqlFunction::new(name, parameters, Text, move |_, a| pad(a.text(0), a.int(1), &optional(a, 2), before))
                    .slow(),
            );
        }
        for name in ["substr", "substring"] {
            all.push(SqlFunction::new(name, &[Text, Int4, Int4][..2 + extra], Text, |_, a| {
                let range = stretch(a)?;
                Ok(split_after(split_after(a.text(0), range.start).1, range.end - range.start).0.into())
            }));
            all.push(SqlFunction::new(name, &[Bytea, Int4, Int4][..2 + extra], Bytea, |_, a| {
                let (bytes, range) = (a.bytes(0), stretch(a)?);
                Ok(bytes[bytes.len().min(range.start as usize)..bytes.len().min(range.end as usize)].to_vec().into())
            }));
        }
    }
    all
}

fn measures() -> Vec<SqlFunction> {
    let mut all = vec![
        SqlFunction::new("length", &[Bytea], Int4, |_, a| Ok(count(a.bytes(0).len()))),
        SqlFunction::new("ascii", &[Text], Int4, |_, a| {
            Ok(Value::Int4(a.text(0).chars().next().map_or(0, |first| first as i32)))
        }),
        SqlFunction::new("position", &[Bytea, Bytea], Int4, |_, a| {
            let (bytes, sought) = (a.bytes(0), a.bytes(1));
            Ok(count(if sought.is_empty() {
                1
            } else {
                bytes.windows(sought.len()).position(|it| it == sought).map_or(0, |at| at + 1)
            }))
        })
        .slow(),
    ];
    for name in ["length", "char_length", "character_length"] {
        all.push(SqlFunction::new(name, &[Text], Int4, |_, a| Ok(count(a.text(0).chars().count()))));
    }
    for name in ["position", "strpos", "instr"] {
        all.push(SqlFunction::new(name, &[Text, Text], Int4, |_, a| {
            Ok(count(a.text(0).find(a.text(1)).map_or(0, |at| a.text(0)[..at].chars().count() + 1)))
        }));
    }
    all.extend(
        [Text, Bpchar, Bytea]
            .map(|ty| SqlFunction::new("octet_length", &[ty], Int4, |_, a| Ok(count(a.bytes(0).len())))),
    );
    all.extend(
        [Text, Bytea].map(|ty| SqlFunction::new("bit_length", &[ty], Int4, |_, a| Ok(count(8 * a.bytes(0).len())))),
    );
    all
}

fn of_bytes() -> Vec<SqlFunction> {
    use ring::digest::{SHA256, SHA384, SHA512, digest};
    let mut all = vec![SqlFunction::new("get_byte", &[Bytea, Int4], Int4, |_, a| {
        let byte = usize::try_from(a.int(1)).ok().and_then(|at| a.bytes(0).get(at));
        let outside = || Error::new(Kind::ArraySubscriptError, format!("index {} out of valid range", a.int(1)));
        byte.map(|&byte| Value::Int4(byte.into())).ok_or_else(outside)
    })];
    all.push(SqlFunction::new("message id", &[Bytea], Bytea, |_, a| {
        let digits = str::from_utf8(a.bytes(0)).ok().and_then(pgaq_values::text::hex_pairs);
        Ok(digits.filter(|id| id.len() == 16).map_or_else(|| a[0].clone(), Value::from))
    }));
    all.extend([("sha256", &SHA256), ("sha384", &SHA384), ("sha512", &SHA512)].map(|(name, algorithm)| {
        SqlFunction::new(name, &[Bytea], Bytea, move |_, a| Ok(digest(algorithm, a.bytes(0)).as_ref().to_vec().into()))
    }));
    all.extend(
        [Text, Bytea].map(|ty| {
            SqlFunction::new("md5", &[ty], Text, |_, a| Ok(format!("{:x}", md5::compute(a.bytes(0))).into()))
        }),
    );
    all
}

fn joins() -> Vec<SqlFunction> {
    let text = Exact(Text);
    let as_text = |cx: &QueryContext, value: &Value| pgaq_values::cast(value.clone(), Text, cx.formatting());
    let join = move |cx: &QueryContext, a: &[Value]| {
        let both = [as_text(cx, &a[0])?, as_text(cx, &a[1])?];
        Ok([both.text(0), both.text(1)].concat().into())
    };
    vec![
        SqlFunction::new("||", &[Text, Text], Text, |_, a| Ok([a.text(0), a.text(1)].concat().into())),
        SqlFunction::new("||", &[Bytea, Bytea], Bytea, |_, a| Ok([a.bytes(0), a.bytes(1)].concat().into())),
        SqlFunction::generic("||", &[text, Any], text, join),
        SqlFunction::generic("||", &[Any, text], text, join),
        SqlFunction::generic("concat", &[Any, Any], text, |cx, a| concatenate(cx, "", a)).lenient().variadic(),
        SqlFunction::generic("concat_ws", &[text, Any, Any], text, |cx, a| {
            a[0].as_str().map_or(Ok(Value::Null), |separator| concatenate(cx, separator, &a[1..]))
        })
        .lenient()
        .variadic(),
        SqlFunction::generic("format", &[text, Any], text, format).lenient().variadic(),
        SqlFunction::generic("quote_literal", &[Any], text, move |cx, a| Ok(quote(cx, &as_text(cx, &a[0])?).into())),
        SqlFunction::generic("quote_nullable", &[Any], text, move |cx, a| Ok(quote(cx, &as_text(cx, &a[0])?).into()))
            .lenient(),
    ]
}

/// The functions that blocks have too.
fn raw() -> Vec<SqlFunction> {
    let overloads = |function: &'static shared::Function| {
        (function.required..=function.parameters.len()).map(move |given| {
            SqlFunction::new(function.name, &function.parameters[..given], function.returns, |_, a| function.call(a))
                .lenient()
        })
    };
    shared::ALL.iter().flat_map(overloads).collect()
}

/// A character that has no single counterpart, such as ß, stays as it is.
fn upper(character: char) -> char {
    let mut mapped = character.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(character) } else { character }
}

pub(super) fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

/// Splits after so many characters, or if that is negative before so many at the end.
fn split_after(text: &str, characters: i64) -> (&str, &str) {
    let mut starts = text.char_indices().map(|(at, _)| at);
    let count = characters.unsigned_abs() as usize;
    text.split_at(if characters < 0 {
        starts.nth_back(count - 1).unwrap_or(0)
    } else {
        starts.nth(count).unwrap_or(text.len())
    })
}

/// The part, counted from 0, that `substring`'s position and optional length stand for.
fn stretch(arguments: &[Value]) -> Result<Range<i64>> {
    let start = arguments.int(1) - 1;
    match arguments.get(2).and_then(Value::as_i64) {
        Some(..0) => Err(Error::new(Kind::SubstringError, "negative substring length not allowed")),
        length => Ok(start.max(0)..length.map_or(i64::MAX, |length| (start + length).max(0))),
    }
}

fn overlay(_: &QueryContext, arguments: &[Value]) -> Result<Value> {
    let (text, inserted, start) = (arguments.text(0), arguments.text(1), arguments.int(2) - 1);
    if start < 0 {
        return Err(Error::new(Kind::SubstringError, "negative substring length not allowed"));
    }
    let length = arguments.get(3).and_then(Value::as_i64).unwrap_or(inserted.chars().count() as i64);
    Ok([split_after(text, start).0, inserted, split_after(text, (start + length).max(0)).1].concat().into())
}

fn trim<'a>(text: &'a str, characters: &str, start: bool, end: bool) -> &'a str {
    let text = text.trim_start_matches(|it| start && characters.contains(it));
    text.trim_end_matches(|it| end && characters.contains(it))
}

fn pad(text: &str, length: i64, fill: &str, before: bool) -> Result<Value> {
    let (length, (text, _)) = (length.max(0) as usize, split_after(text, length.max(0)));
    check_size(length)?;
    let padding: String = fill.chars().cycle().take(length - text.chars().count()).collect();
    Ok(if before { padding + text } else { text.to_owned() + &padding }.into())
}

fn replace(text: &str, from: &str, to: &str) -> Result<Value> {
    if from.is_empty() {
        return Ok(text.into());
    }
    check_size(text.matches(from).count().saturating_mul(to.len()))?;
    Ok(text.replace(from, to).into())
}

fn split_part(text: &str, separator: &str, position: i64) -> Result<Value> {
    let from_start = match position {
        0 => return Err(invalid("field position must not be zero")),
        _ if separator.is_empty() => return Ok(if position.abs() == 1 { text } else { "" }.into()),
        1.. => position - 1,
        _ => text.split(separator).count() as i64 + position,
    };
    Ok(usize::try_from(from_start).ok().and_then(|at| text.split(separator).nth(at)).unwrap_or_default().into())
}

fn concatenate(cx: &QueryContext, separator: &str, values: &[Value]) -> Result<Value> {
    check_size(separator.len().saturating_mul(values.len()))?;
    let texts: Vec<_> =
        values.iter().filter(|value| !value.is_null()).map(|value| value.to_text(cx.formatting())).collect();
    Ok(texts.join(separator).into())
}

fn quote(cx: &QueryContext, value: &Value) -> String {
    let text = value.to_text(cx.formatting());
    let prefix = if text.contains('\\') { "E" } else { "" };
    if value.is_null() {
        "NULL".to_owned()
    } else {
        format!("{prefix}'{}'", text.replace('\'', "''").replace('\\', "\\\\"))
    }
}

/// Each specifier is `%[position$][-][width]` and then `s`, `I` or `L`.
fn format(cx: &QueryContext, arguments: &[Value]) -> Result<Value> {
    let Some(mut rest) = arguments[0].as_str() else { return Ok(Value::Null) };
    let (mut out, mut position) = (String::new(), 0);
    while let Some((plain, after)) = rest.split_once('%') {
        out += plain;
        let length = after.find(|it: char| !it.is_ascii_digit() && !matches!(it, '$' | '-')).unwrap_or(after.len());
        let (options, mut after) = (&after[..length], after[length..].chars());
        let (kind, (named, width)) = (after.next(), options.split_once('$').unwrap_or(("", options)));
        rest = after.as_str();
        if (kind, options) == (Some('%'), "") {
            out.push('%');
            continue;
        }
        position = named.parse().unwrap_or(position + 1);
        let value = arguments
            .get(position)
            .filter(|_| position > 0)
            .ok_or_else(|| invalid("too few arguments for format()"))?;
        let text = match kind {
            Some('s') => value.to_text(cx.formatting()),
            Some('L') => quote(cx, value),
            Some('I') if value.is_null() => {
                return Err(Error::new(
                    Kind::NullValueNotAllowed,
                    "null values cannot be formatted as an SQL identifier",
                ));
            }
            Some('I') => quote_identifier(&value.to_text(cx.formatting())).into_owned(),
            _ => return Err(invalid("unrecognized format() type specifier")),
        };
        let width = width.parse::<i32>().unwrap_or(0);
        let padded = pad(&text, i64::from(width).abs().max(text.chars().count() as i64), " ", width > 0)?;
        out += padded.as_str().unwrap_or_default();
        check_size(out.len())?;
    }
    Ok((out + rest).into())
}
