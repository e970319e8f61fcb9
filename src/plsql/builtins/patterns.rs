//! The REGEXP functions.

use std::sync::LazyLock;

use pgaq_values::{Error, Kind, Result};
use quick_cache::sync::Cache;
use regex::{Regex, RegexBuilder};

use super::texts::byte_offset;
use super::{Builtin, BuiltinArguments, lenient, out_of_range, slow, strict};
use crate::plsql::data::Datum;
use crate::plsql::limits::{self, MAX_DECLARED_BYTES};

const MAX_PATTERN_BYTES: usize = 512;
const MAX_COMPILED_BYTES: usize = 256 * 1024;

pub static ALL: &[Builtin] = &[
    slow(lenient("regexp_like", 2..=3, |a| {
        RegexSearch::run(a, None, 2, |search| Ok(Datum::Bool(search.regex.is_match(search.text))))
    })),
    slow(strict("regexp_count", 2..=4, |a| {
        RegexSearch::run(a, Some(2), 3, |search| Ok(search.regex.find_iter(search.text).count().into()))
    })),
    slow(lenient("regexp_substr", 2..=6, |a| RegexSearch::run(a, Some(2), 4, |search| search.substring(a)))),
    slow(lenient("regexp_replace", 2..=6, |a| RegexSearch::run(a, Some(3), 5, |search| search.replace(a)))),
];

struct RegexSearch<'a> {
    regex: Regex,
    /// The text before the starting position, and from it.
    skipped: &'a str,
    text: &'a str,
}

impl RegexSearch<'_> {
    /// The indexes are those of the arguments that give the starting position and the flags.
    fn run(
        a: &BuiltinArguments<'_>,
        position: Option<usize>,
        flags: usize,
        work: impl Fn(RegexSearch<'_>) -> Result<Datum>,
    ) -> Result<Datum> {
        let (text, pattern) = (a.text(0)?, a.text(1)?);
        if text.is_empty() || pattern.is_empty() {
            // Only regexp_replace has its position fourth, and it replaces nothing.
            return Ok(if position == Some(3) { Datum::text(text) } else { Datum::Null });
        }
        // Nothing can interrupt a search once it has begun, so its text is limited.
        if text.len() > MAX_DECLARED_BYTES {
            return Err(limits::exceeded("the text to search", MAX_DECLARED_BYTES, "bytes"));
        }
        let start = position.map_or(Ok(1), |index| a.integer(index, 1))? - 1;
        let (skipped, text) =
            text.split_at(byte_offset(&text, start.try_into().map_err(|_| out_of_range("the position"))?));
        work(RegexSearch { regex: compile(&pattern, &a.text(flags)?)?, skipped, text })
    }

    fn substring(&self, a: &BuiltinArguments<'_>) -> Result<Datum> {
        let occurrence = usize::try_from(a.integer(3, 1)? - 1).map_err(|_| out_of_range("the occurrence"))?;
        let group = usize::try_from(a.integer(5, 0)?).map_err(|_| out_of_range("the group"))?;
        let found = self.regex.captures_iter(self.text).nth(occurrence).and_then(|groups| groups.get(group));
        Ok(found.map_or(Datum::Null, |found| Datum::text(found.as_str())))
    }

    fn replace(&self, a: &BuiltinArguments<'_>) -> Result<Datum> {
        let occurrence = usize::try_from(a.integer(4, 0)?).map_err(|_| out_of_range("the occurrence"))?;
        let (template, mut result, mut copied) = (a.text(2)?, self.skipped.to_owned(), 0);
        Datum::check_length(template.len().saturating_mul(self.text.len()))?;
        let matches = self.regex.captures_iter(self.text).skip(occurrence.saturating_sub(1));
        for groups in matches.take(if occurrence == 0 { usize::MAX } else { 1 }) {
            let whole = groups.get_match();
            result.push_str(&self.text[copied..whole.start()]);
            copied = whole.end();
            let mut characters = template.chars().peekable();
            while let Some(character) = characters.next() {
                let escaped = characters.next_if(|next| character == '\\' && matches!(next, '1'..='9' | '\\'));
                match escaped.and_then(|digit| digit.to_digit(10)) {
                    Some(group) => result.push_str(groups.get(group as usize).map_or_default(|group| group.as_str())),
                    None => result.push(character),
                }
            }
        }
        Ok(Datum::text(result + &self.text[copied..]))
    }
}

fn compile(pattern: &str, flags: &str) -> Result<Regex> {
    static COMPILED: LazyLock<Cache<(String, String), Regex>> = LazyLock::new(|| Cache::new(32));
    if pattern.len() > MAX_PATTERN_BYTES || flags.len() > MAX_PATTERN_BYTES {
        return Err(limits::exceeded("the pattern", MAX_PATTERN_BYTES, "bytes"));
    }
    COMPILED.get_or_insert_with(&(pattern.to_owned(), flags.to_owned()), || {
        let mut builder = RegexBuilder::new(pattern);
        for flag in flags.chars() {
            match flag {
                'i' | 'c' => builder.case_insensitive(flag == 'i'),
                'n' => builder.dot_matches_new_line(true),
                'm' => builder.multi_line(true),
                'x' => builder.ignore_whitespace(true),
                _ => return Err(out_of_range("the flag")),
            };
        }
        let invalid = |error| {
            Error::new(Kind::InvalidRegularExpression, "invalid regular expression").with_detail(format!("{error}"))
        };
        builder.size_limit(MAX_COMPILED_BYTES).build().map_err(invalid)
    })
}
