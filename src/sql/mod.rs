//! Text to [`Statement`]. Queries and calls go to sqlparser, and a session's own commands are read here.

pub mod block;
mod commands;
mod copy;
mod cursors;
pub(crate) mod lexer;
mod passwords;
mod prepared;
mod refusals;
mod roles;
mod statement;
mod template;
mod words;

use std::ops::Range;

use pgaq_query::syntax;
use pgaq_values::{Error, Kind, Result};
use sqlparser::ast;

use lexer::{Lexer, Token};
pub use passwords::mask_passwords;
pub use statement::{
    CopyOptions, CursorDeclaration, ExecuteArgument, FetchStatement, ForceQuote, Isolation, Password, RoleAttributes,
    RoleCommand, SqlCommand, Statement, TransactionModes,
};
pub use template::CallTemplate;
use words::Words;

/// Parsing takes about a kilobyte a token. This leaves room for several inlined arrays of the largest size.
const MAX_TOKENS: usize = 1_000_000;
const QUERY_VERBS: &[&str] = &["select", "call", "with", "values", "table"];

/// Where the statements are in `text`, from `start` on. Each has a token at least, and lacks its semicolon.
pub fn split(text: &str, start: usize) -> impl Iterator<Item = Range<usize>> + Clone + Send {
    let mut lexer = Lexer::sql(text, start);
    let end = text.trim_end_matches(|c: char| c == ';' || c.is_ascii_whitespace()).len();
    let last_semicolon = memchr::memrchr(b';', &text.as_bytes()[..end]);
    std::iter::from_fn(move || {
        lexer.find(|token| *token != Token::Symbol(b';'))?;
        let start = lexer.start;
        if last_semicolon.is_none_or(|last| last < start) {
            lexer.position = text.len();
            return Some(start..end);
        }
        lexer.find(|token| *token == Token::Symbol(b';'));
        Some(start..lexer.start)
    })
}

/// Parses one of the statements that [`split`] found. An error's position counts from the start of `text`.
pub fn parse(text: &str, statement: Range<usize>) -> Result<Statement> {
    match read(&mut Words::new(&text[..statement.end], statement.start)) {
        Err(error) if error.kind() == Kind::FeatureNotSupported => Ok(Statement::Refused(error)),
        parsed => parsed,
    }
}

fn read(words: &mut Words<'_>) -> Result<Statement> {
    let at_start = words.clone();
    if words.peek() == Some(Token::Symbol(b'(')) || words.eat_any(QUERY_VERBS) {
        return query_at(words.text(), at_start.position()).map(Statement::Sql);
    }
    let Some(Token::Word(_)) = words.peek() else { return Err(words.unexpected()) };
    let verb = words.name()?;
    let statement = match (commands::parse(&verb, words)?, verb.as_str()) {
        (Some(command), _) => Statement::Command(command),
        (None, "show") => Statement::Show(commands::setting_or_all(words)?),
        (None, "prepare") => prepared::prepare(words)?,
        (None, "execute") => prepared::execute(words)?,
        (None, "declare") => cursors::declare(words)?,
        (None, "fetch" | "move") => cursors::fetch(words, verb == "move")?,
        (None, "copy") => copy::parse(words)?,
        (None, _) => return Err(refusals::refusal(&verb, words).unwrap_or_else(|| at_start.unexpected())),
    };
    words.expect_end()?;
    Ok(statement)
}

/// Parses the query or call that runs from `start` to the end of `text`.
fn query_at(text: &str, start: usize) -> Result<Box<ast::Statement>> {
    let mut words = Words::new(text, start);
    if !words.peek().is_some_and(|token| token == Token::Symbol(b'(') || token.is_any(QUERY_VERBS)) {
        let unexpected = words.unexpected();
        return Err(refusals::refusal(&words.name()?, &mut words).unwrap_or(unexpected));
    }
    if words.eat("table") {
        return sql(&format!("SELECT * FROM {}", &text[words.position()..]));
    }
    sql(&text[start..]).map_err(|error| match error.position() {
        Some(position) => error.with_position(text[..start].chars().count() + position),
        None => error,
    })
}

fn rest_as_query(words: &mut Words<'_>) -> Result<Box<ast::Statement>> {
    let start = words.position();
    words.until(&[]);
    query_at(words.text(), start)
}

fn sql(text: &str) -> Result<Box<ast::Statement>> {
    syntax::parse_statement(syntax::tokenize(text)?, text).map(Box::new)
}

/// Counts a statement's tokens, which tells what parsing it will cost, and refuses one that has too many.
pub fn count_tokens(statement: &str) -> Result<usize> {
    let tokens = Lexer::sql(statement, 0).take(MAX_TOKENS + 1).count();
    if tokens > MAX_TOKENS {
        return Err(Error::new(Kind::StatementTooComplex, format!("a statement may have {MAX_TOKENS} tokens at most"))
            .with_hint("Pass long lists as parameters."));
    }
    Ok(tokens)
}
