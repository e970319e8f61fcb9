//! LIKE, SIMILAR TO and regular expressions.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use foldhash::fast::RandomState;
use pgaq_values::Type::{Bool, Bytea, Int4, Text, TextArray};
use pgaq_values::{Error, Kind, Result, Value, like};
use quick_cache::UnitWeighter;
use quick_cache::sync::Cache;
use regex::{Captures, Regex, RegexBuilder};

use super::arrays::count;
use super::strings::lower;
use super::{TypedArguments, check_size, invalid};
use crate::context::QueryContext;
use crate::tree::function::SqlFunction;

const CACHED_EXPRESSIONS: usize = 128;
const MAX_COMPILED_BYTES: usize = 2 << 20;

/// By the text given to the regex crate.
static COMPILED: LazyLock<Cache<String, Arc<Regex>, UnitWeighter, RandomState>> = LazyLock::new(|| {
    Cache::with(CACHED_EXPRESSIONS, CACHED_EXPRESSIONS as u64, UnitWeighter, RandomState::default(), Default::default())
});

pub(super) fn functions() -> Vec<SqlFunction> {
    let mut all = vec![
        SqlFunction::new("like_escape", &[Text, Text], Text, |_, a| {
            Ok(like::with_backslashes(a.text(0), escape(a.text(1))?).into())
        }),
        SqlFunction::new("similar_to_escape", &[Text], Text, |_, a| Ok(similar(a.text(0), Some('\\')).into())),
        SqlFunction::new("similar_to_escape", &[Text, Text], Text, |_, a| {
            Ok(similar(a.text(0), escape(a.text(1))?).into())
        }),
        SqlFunction::new("regexp_count", &[Text, Text], Int4, |_, a| {
            Ok(count(compile(a.text(1), "")?.find_iter(a.text(0)).count()))
        }),
        SqlFunction::new("substring", &[Text, Text], Text, |_, a| {
            let found = compile(a.text(1), "")?.captures(a.text(0));
            Ok(found.and_then(|groups| groups.get(usize::from(groups.len() > 1))).map(|it| it.as_str()).into())
        }),
    ];
    for (negated, [sensitive, folded, regex, folded_regex]) in
        [(false, ["~~", "~~*", "~", "~*"]), (true, ["!~~", "!~~*", "!~", "!~*"])]
    {
        let fold = |text: &str| text.chars().map(lower).collect::<String>();
        all.extend([(Text, true), (Bytea, false)].map(|(ty, is_text)| {
            SqlFunction::new(sensitive, &[ty, ty], Bool, move |cx, a| {
                Ok((like::matches(a.bytes(0), a.bytes(1), is_text, |bytes| cx.spend(bytes))? != negated).into())
            })
        }));
        all.push(SqlFunction::new(folded, &[Text, Text], Bool, move |cx, a| {
            let (text, pattern) = (fold(a.text(0)), fold(a.text(1)));
            Ok((like::matches(text.as_bytes(), pattern.as_bytes(), true, |bytes| cx.spend(bytes))? != negated).into())
        }));
        all.extend([(regex, ""), (folded_regex, "i")].map(|(name, flags)| {
            SqlFunction::new(name, &[Text, Text], Bool, move |_, a| {
                Ok((compile(a.text(1), flags)?.is_match(a.text(0)) != negated).into())
            })
        }));
    }
    for parameters in [&[Text; 2][..], &[Text; 3]] {
        all.extend([
            SqlFunction::new("regexp_like", parameters, Bool, |_, a| {
                Ok(compile(a.text(1), a.text(2))?.is_match(a.text(0)).into())
            }),
            SqlFunction::new("regexp_match", parameters, TextArray, |_, a| {
                Ok(compile(a.text(1), a.text(2))?.captures(a.text(0)).map(groups).into())
            }),
            SqlFunction::new("regexp_replace", &[parameters, &[Text]].concat(), Text, replace),
            SqlFunction::new("regexp_split_to_array", parameters, TextArray, |_, a| split(a).map(Value::Array)),
            SqlFunction::table("regexp_split_to_table", parameters, &[("", Text)], |_, a| {
                Ok(split(a)?.into_iter().map(|it| vec![it]).collect())
            }),
            SqlFunction::table("regexp_matches", parameters, &[("", TextArray)], |_, a| {
                let most = if a.text(2).contains('g') { usize::MAX } else { 1 };
                bounded(
                    compile(a.text(1), a.text(2))?.captures_iter(a.text(0)).take(most).map(|found| vec![groups(found)]),
                )
            }),
        ]);
    }
    for given in 2..=4 {
        let parameters = &[Text, Text, Int4, Int4][..given];
        all.extend([
            SqlFunction::new("regexp_substr", parameters, Text, |_, a| {
                Ok(nth_match(a)?.map(|at| &a.text(0)[at]).into())
            }),
            SqlFunction::new("regexp_instr", parameters, Int4, |_, a| {
                Ok(count(nth_match(a)?.map_or(0, |at| 1 + a.text(0)[..at.start].chars().count())))
            }),
        ]);
    }
    all.into_iter().map(SqlFunction::slow).collect()
}

/// The arguments are a text and a pattern, then perhaps the character to start from and which match is wanted.
fn nth_match(arguments: &[Value]) -> Result<Option<Range<usize>>> {
    let number = |at: usize, name: &str| {
        let given = arguments.get(at).map_or(1, |_| arguments.int(at));
        usize::try_from(given - 1).map_err(|_| invalid(format!("invalid value for parameter \"{name}\": {given}")))
    };
    let (text, regex, mut skipped) = (arguments.text(0), compile(arguments.text(1), "")?, number(3, "n")?);
    let mut start = text.char_indices().map(|(at, _)| at).chain([text.len()]).nth(number(2, "start")?);
    while let Some(found) = start.and_then(|start| regex.find_at(text, start)) {
        if skipped == 0 {
            return Ok(Some(found.range()));
        }
        skipped -= 1;
        let after_empty = || text[found.end()..].chars().next().map(|next| found.end() + next.len_utf8());
        start = if found.is_empty() { after_empty() } else { Some(found.end()) };
    }
    Ok(None)
}

fn escape(written: &str) -> Result<Option<char>> {
    let mut characters = written.chars();
    match (characters.next(), characters.next()) {
        (escape, None) => Ok(escape),
        _ => Err(Error::new(Kind::InvalidEscapeSequence, "invalid escape string")),
    }
}

/// A SIMILAR TO pattern as a regular expression.
fn similar(pattern: &str, escape: Option<char>) -> String {
    let (mut out, mut characters, mut in_class) = (String::from("^(?:"), pattern.chars(), false);
    while let Some(character) = characters.next() {
        match character {
            _ if Some(character) == escape => out.extend(characters.next().into_iter().flat_map(|next| ['\\', next])),
            '%' if !in_class => out += ".*",
            '_' if !in_class => out.push('.'),
            '(' if !in_class => out += "(?:",
            '.' | '^' | '$' | '\\' if !in_class => out.extend(['\\', character]),
            _ => {
                in_class = character == '[' || in_class && character != ']';
                out.push(character);
            }
        }
    }
    out + ")$"
}

/// Writes one of PostgreSQL's regular expressions in the regex crate's syntax.
fn translate(pattern: &str, out: &mut String) {
    let (mut characters, mut class_start) = (pattern.char_indices().peekable(), None);
    while let Some((at, character)) = characters.next() {
        match (character, class_start) {
            ('\\', _) => match characters.next().map(|(_, escaped)| escaped) {
                Some('y') => *out += r"\b",
                Some('Y') => *out += r"\B",
                Some('m') => *out += r"\b{start}",
                Some('M') => *out += r"\b{end}",
                Some('Z') => *out += r"\z",
                Some('b') => *out += r"\x08",
                Some('B') => *out += r"\\",
                Some('d') => *out += "[0-9]",
                Some(letter) if letter.is_ascii_alphanumeric() => out.extend(['\\', letter]),
                Some(other) => *out += &regex::escape(other.encode_utf8(&mut [0; 4])),
                None => out.push('\\'),
            },
            ('[', None) => {
                out.push('[');
                out.extend(characters.next_if(|&(_, next)| next == '^').map(|(_, caret)| caret));
                class_start = characters.peek().map(|&(first, _)| first);
            }
            ('[', Some(_)) if pattern[at..].starts_with("[:") => {
                out.push('[');
                out.extend(characters.by_ref().map(|(_, next)| next).take_while(|&next| next != ']'));
                out.push(']');
            }
            (']', Some(start)) if at > start => {
                out.push(']');
                class_start = None;
            }
            ('[' | ']' | '&' | '~', Some(_)) => out.extend(['\\', character]),
            ('{', None) if !pattern[at + 1..].starts_with(|next: char| next.is_ascii_digit()) => *out += r"\{",
            _ => out.push(character),
        }
    }
}

fn compile(pattern: &str, flags: &str) -> Result<Arc<Regex>> {
    let mut source = String::from("(?s)");
    for flag in flags.chars() {
        source += match flag {
            'i' => "(?i)",
            'c' => "(?-i)",
            'n' | 'm' => "(?m-s)",
            'x' => "(?x)",
            'g' | 's' => "",
            _ => return Err(invalid(format!("invalid regular expression option: \"{flag}\""))),
        };
    }
    translate(pattern, &mut source);
    if let Some(regex) = COMPILED.get(&source) {
        return Ok(regex);
    }
    let regex = RegexBuilder::new(&source).size_limit(MAX_COMPILED_BYTES).build().map(Arc::new).map_err(|cause| {
        let cause = cause.to_string();
        let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
        let kind =
            if cause.contains("not supported") { Kind::FeatureNotSupported } else { Kind::InvalidRegularExpression };
        Error::new(kind, format!("invalid regular expression: {cause}"))
    })?;
    COMPILED.insert(source, regex.clone());
    Ok(regex)
}

/// What each group matched, or the whole match if there are none.
fn groups(found: Captures) -> Value {
    Value::Array(
        found.iter().skip(usize::from(found.len() > 1)).map(|group| group.map(|it| it.as_str()).into()).collect(),
    )
}

/// Collects matches, unless there are so many that they would outgrow a value.
fn bounded<T>(items: impl Iterator<Item = T>) -> Result<Vec<T>> {
    items.enumerate().map(|(count, item)| check_size(count * size_of::<Value>()).map(|()| item)).collect()
}

fn replace(cx: &QueryContext, arguments: &[Value]) -> Result<Value> {
    let (text, flags) = (arguments.text(0), arguments.text(3));
    let (mut out, mut copied) = (String::new(), 0);
    for found in
        compile(arguments.text(1), flags)?.captures_iter(text).take(if flags.contains('g') { usize::MAX } else { 1 })
    {
        cx.spend(arguments.text(2).len())?;
        let whole = found.get_match();
        out += &text[copied..whole.start()];
        copied = whole.end();
        let mut template = arguments.text(2).chars().peekable();
        while let Some(character) = template.next() {
            match template.next_if(|next| character == '\\' && matches!(next, '1'..='9' | '&' | '\\')) {
                None | Some('\\') => out.push(character),
                Some(group) => {
                    out += found.get(group.to_digit(10).unwrap_or(0) as usize).map_or_default(|it| it.as_str())
                }
            }
            check_size(out.len())?;
        }
    }
    Ok((out + &text[copied..]).into())
}

/// An empty match at either end, or right after another match, does not split.
fn split(arguments: &[Value]) -> Result<Vec<Value>> {
    let (text, regex, mut start) = (arguments.text(0), compile(arguments.text(1), arguments.text(2))?, 0);
    let mut pieces = bounded(regex.find_iter(text).filter_map(|found| {
        let splits = found.start() < text.len() && found.end() > start;
        splits.then(|| text[std::mem::replace(&mut start, found.end())..found.start()].into())
    }))?;
    pieces.push(text[start..].into());
    Ok(pieces)
}
