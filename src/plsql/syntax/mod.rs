//! A block's text to its syntax tree.

pub mod ast;
mod declarations;
mod expressions;
mod json;
mod parser;
mod statements;
pub mod stored_types;
pub mod tokens;

use std::borrow::Cow;

use pgaq_values::{Error, Kind};

pub use parser::Parser;

use crate::sql::lexer::{Lexer, Token};

const MAX_QUOTED_CHARACTERS: usize = 120;

/// A byte offset into the block's text.
pub type Offset = u32;

/// An error in a block's text, and where it is.
#[derive(Debug)]
pub struct SourceError {
    pub at: Offset,
    pub error: Error,
}

pub type Checked<T> = Result<T, SourceError>;

impl SourceError {
    pub fn new(at: Offset, kind: Kind, message: impl Into<String>) -> SourceError {
        SourceError { at, error: Error::new(kind, message) }
    }

    pub fn syntax(at: Offset, message: impl std::fmt::Display) -> SourceError {
        SourceError::new(at, Kind::SyntaxError, format!("syntax error: {message}"))
    }

    pub fn unsupported(at: Offset, message: impl Into<String>, hint: &str) -> SourceError {
        SourceError { at, error: Error::unsupported(message, hint) }
    }

    /// psql drops blank lines and indentation, so the line itself is quoted as well as numbered.
    pub fn into_error(self, text: &str) -> Error {
        let position = LineColumn::of(text, self.at);
        let quoted = position.quote();
        let error = self.error.prefixed(position);
        if quoted.is_empty() { error } else { error.with_detail(format!("The line reads: {quoted}")) }
    }
}

pub struct LineColumn<'a> {
    line: usize,
    column: usize,
    from_line_start: &'a str,
}

impl<'a> LineColumn<'a> {
    pub fn of(text: &'a str, at: Offset) -> Self {
        let before = &text[..text.floor_char_boundary(at as usize)];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        LineColumn {
            line: 1 + memchr::memchr_iter(b'\n', before.as_bytes()).count(),
            column: 1 + before[line_start..].chars().count(),
            from_line_start: &text[line_start..],
        }
    }

    fn quote(&self) -> String {
        let line = self.from_line_start.lines().next().unwrap_or_default();
        let skipped = self.column.saturating_sub(MAX_QUOTED_CHARACTERS - 20);
        line.chars().skip(skipped).take(MAX_QUOTED_CHARACTERS).collect::<String>().trim().to_owned()
    }
}

impl std::fmt::Display for LineColumn<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}

/// The code inside `DO $$ ... $$`, or else the text as it is.
pub fn without_do(text: &str) -> pgaq_values::Result<Cow<'_, str>> {
    let mut lexer = Lexer::sql(text, 0);
    if !lexer.eat(&["do"]) {
        return Ok(Cow::Borrowed(text));
    }
    let mut body = None;
    while let Some(token) = lexer.next().filter(|token| *token != Token::Symbol(b';')) {
        if token.is("language") {
            if !lexer.eat(&["plsql"]) {
                return Err(Error::unsupported("DO runs only PL/SQL", "Leave out the LANGUAGE clause."));
            }
        } else if token != Token::Text || body.replace(&text[lexer.start..lexer.position]).is_some() {
            return Err(Error::syntax("syntax error: DO takes one quoted block"));
        }
    }
    body.and_then(tokens::string_value).map(Cow::Owned).ok_or(Error::syntax("syntax error: DO takes one quoted block"))
}
