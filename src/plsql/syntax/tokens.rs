//! Tokens, by sqlparser's tokenizer.
//!
//! That tokenizer spends a large token on each blank, and reads `1..6` as two numbers. So it is handed only the runs of
//! text between blanks, comments and `..`, and what it returns is kept in a smaller form.

use std::collections::HashMap;

use sqlparser::dialect::Dialect;
use sqlparser::tokenizer::{Location, Token as SqlToken, Tokenizer};

use super::ast::BIND_PREFIX;
use super::{Checked, Offset, SourceError};
use crate::plsql::limits::{self, MAX_TOKENS};
use crate::sql::lexer::Lexer;

const MAX_RUN_TOKENS: usize = 1_024;
const MAX_BINDS: usize = 1 << 20;
const SYMBOLS: &[&str] = &[
    ";", ",", "(", ")", ".", ":=", "=>", "||", "=", "<>", "!=", "<", ">", "<=", ">=", "+", "-", "*", "/", "%", "<<",
    ">>", "::", ":", "[", "]", "^", "~", "&",
];

#[derive(Clone, Debug, PartialEq)]
pub enum BlockToken {
    /// In lower case.
    Word(Box<str>),
    /// In lower case too: no name in a block depends on case.
    QuotedName(Box<str>),
    Number,
    Text(Box<str>),
    /// `$n` or `:name`, counted from 0.
    Bind(usize),
    Symbol(&'static str),
    /// An operator that only SQL has.
    Other,
    End,
}

#[derive(Debug)]
pub struct Spanned {
    pub token: BlockToken,
    pub start: Offset,
    pub end: Offset,
}

pub struct Tokens {
    /// The last is `BlockToken::End`.
    pub list: Vec<Spanned>,
    pub binds: usize,
}

/// Oracle's words and strings, and PostgreSQL's `E'...'`, which drivers write when they inline a value.
#[derive(Debug)]
struct BlockDialect;

impl Dialect for BlockDialect {
    fn is_identifier_start(&self, character: char) -> bool {
        character.is_alphabetic() || character == '_'
    }

    fn is_identifier_part(&self, character: char) -> bool {
        character.is_alphanumeric() || matches!(character, '_' | '$' | '#')
    }

    fn is_delimited_identifier_start(&self, character: char) -> bool {
        character == '"'
    }

    fn supports_quote_delimited_string(&self) -> bool {
        true
    }

    fn supports_string_escape_constant(&self) -> bool {
        true
    }
}

impl BlockToken {
    pub fn is(&self, keyword_or_symbol: &str) -> bool {
        match self {
            BlockToken::Word(word) => **word == *keyword_or_symbol,
            BlockToken::Symbol(symbol) => *symbol == keyword_or_symbol,
            _ => false,
        }
    }

    pub fn is_any(&self, options: &[&str]) -> bool {
        options.iter().any(|option| self.is(option))
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            BlockToken::Word(name) | BlockToken::QuotedName(name) => Some(name),
            _ => None,
        }
    }
}

pub fn tokenize(text: &str) -> Checked<Tokens> {
    let mut list = Vec::new();
    let mut lexer = Lexer::plsql(text, 0);
    let (mut run, mut run_tokens) = (0..0, 0);
    while lexer.next().is_some() {
        let piece = &text[lexer.start..lexer.position];
        let is_long = run_tokens >= MAX_RUN_TOKENS && matches!(piece, "," | ";" | "(" | ")" | "*");
        if lexer.start > run.end || piece == ".." || is_long {
            tokenize_run(text, run, &mut list)?;
            (run, run_tokens) = (lexer.start..lexer.start, 0);
        }
        if piece == ".." {
            list.push(Spanned {
                token: BlockToken::Symbol(".."),
                start: lexer.start as Offset,
                end: lexer.position as Offset,
            });
            run.start = lexer.position;
        }
        (run.end, run_tokens) = (lexer.position, run_tokens + 1);
        if list.len() + run_tokens > MAX_TOKENS {
            return Err(SourceError {
                at: lexer.start as Offset,
                error: limits::exceeded("the block", MAX_TOKENS, "tokens"),
            });
        }
    }
    let end = run.end as Offset;
    tokenize_run(text, run, &mut list)?;
    let mut list = number_named_binds(list, text);
    let binds =
        list.iter().map(|spanned| if let BlockToken::Bind(index) = spanned.token { index + 1 } else { 0 }).max();
    list.push(Spanned { token: BlockToken::End, start: end, end });
    Ok(Tokens { list, binds: binds.unwrap_or(0) })
}

/// The content of a quoted string of any kind.
pub fn string_value(quoted: &str) -> Option<String> {
    text_of(Tokenizer::new(&BlockDialect, quoted).tokenize().ok()?.pop()?)
}

fn text_of(token: SqlToken) -> Option<String> {
    match token {
        SqlToken::SingleQuotedString(text)
        | SqlToken::NationalStringLiteral(text)
        | SqlToken::EscapedStringLiteral(text) => Some(text),
        SqlToken::QuoteDelimitedStringLiteral(quoted) | SqlToken::NationalQuoteDelimitedStringLiteral(quoted) => {
            Some(quoted.value)
        }
        SqlToken::DollarQuotedString(quoted) => Some(quoted.value),
        _ => None,
    }
}

fn tokenize_run(text: &str, run: std::ops::Range<usize>, list: &mut Vec<Spanned>) -> Checked<()> {
    let mut tokens = Vec::new();
    let outcome = Tokenizer::new(&BlockDialect, &text[run.clone()]).tokenize_with_location_into_buf(&mut tokens);
    let mut cursor = OffsetTracker { text: &text[..run.end], offset: run.start, location: Location::new(1, 1) };
    for located in tokens {
        let start = cursor.offset;
        cursor.advance_to(located.span.end);
        let written = &text[start..cursor.offset];
        let token = match located.token {
            SqlToken::Whitespace(_) => continue,
            SqlToken::Word(word) if word.value.starts_with(BIND_PREFIX) => BlockToken::Other,
            SqlToken::Word(word) if word.quote_style.is_some() => {
                BlockToken::QuotedName(word.value.to_lowercase().into())
            }
            SqlToken::Word(word) => BlockToken::Word(word.value.to_lowercase().into()),
            SqlToken::Number(..) => BlockToken::Number,
            SqlToken::Placeholder(_) => match written.strip_prefix('$').map(str::parse) {
                Some(Ok(number @ 1..=MAX_BINDS)) => BlockToken::Bind(number - 1),
                _ => BlockToken::Other,
            },
            other => match text_of(other) {
                // A string that spans lines is the same whichever way its file ends them.
                Some(value) if written.contains("\r\n") => BlockToken::Text(value.replace("\r\n", "\n").into()),
                Some(value) => BlockToken::Text(value.into()),
                None => SYMBOLS
                    .iter()
                    .find(|symbol| **symbol == written)
                    .map_or(BlockToken::Other, |found| BlockToken::Symbol(found)),
            },
        };
        list.push(Spanned { token, start: start as Offset, end: cursor.offset as Offset });
    }
    outcome.map_err(|error| {
        SourceError::syntax(cursor.offset as Offset, error.message.to_lowercase().trim_end_matches('.'))
    })
}

/// Turns the tokenizer's lines and columns back into byte offsets.
struct OffsetTracker<'a> {
    text: &'a str,
    offset: usize,
    location: Location,
}

impl OffsetTracker<'_> {
    fn advance_to(&mut self, location: Location) {
        for character in self.text[self.offset..].chars() {
            if self.location == location {
                break;
            }
            self.offset += character.len_utf8();
            self.location = match character {
                '\n' => Location::new(self.location.line + 1, 1),
                _ => Location::new(self.location.line, self.location.column + 1),
            };
        }
    }
}

/// Joins `:` and `name` into one bind. Names are numbered in the order in which they first appear.
fn number_named_binds(mut list: Vec<Spanned>, text: &str) -> Vec<Spanned> {
    let mut numbers = HashMap::new();
    list.dedup_by(|name, colon| {
        // After a string, as in json_object('id':7), a colon is only a colon.
        let is_bind = colon.token.is(":")
            && colon.end == name.start
            && matches!(name.token, BlockToken::Word(_) | BlockToken::Number)
            && !text[..colon.start as usize].ends_with('\'');
        if is_bind {
            let next = numbers.len();
            let name_text = text[name.start as usize..name.end as usize].to_lowercase();
            (colon.token, colon.end) = (BlockToken::Bind(*numbers.entry(name_text).or_insert(next)), name.end);
        }
        is_bind
    });
    list
}
