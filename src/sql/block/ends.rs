//! Where a statement or a SQL*Plus command ends. The end of a block is in `bounds`.

use super::opening::{Opening, classify};
use crate::sql::lexer::{Lexer, Token};

/// After a `/` on a line of its own, one of these shows that it ends a statement and is not a division.
const STATEMENT_WORDS: &[&str] =
    &["select", "with", "call", "commit", "rollback", "begin", "declare", "create", "drop", "grant", "start"];

/// Where the statement or command ends whose first token the lexer has just read. A block's end is found later.
pub fn end_of(opening: Opening, text: &str, lexer: &Lexer<'_>) -> usize {
    match opening {
        Opening::Block | Opening::Stored(_) => lexer.start,
        Opening::Slash => lexer.position,
        Opening::Sql | Opening::Do | Opening::Call => sql_end(text, lexer.start),
        Opening::Definition => definition_end(text, lexer.start),
        Opening::Prompt | Opening::Remark => {
            text[lexer.position..].find('\n').map_or(text.len(), |at| lexer.position + at)
        }
        _ => command_end(text, lexer.position),
    }
}

/// Where a SQL*Plus command that began before `position` ends: after its semicolon, or else with its line. An open
/// parenthesis or a trailing hyphen carries it over to the next line.
fn command_end(text: &str, position: usize) -> usize {
    let mut lexer = Lexer::plsql(text, position);
    let (mut end, mut depth, mut continued) = (position, 0usize, false);
    while let Some(token) = lexer.next() {
        if depth == 0 && !continued && text[end..lexer.start].contains('\n') {
            break;
        }
        end = lexer.position;
        continued = token == Token::Symbol(b'-');
        match token {
            Token::Symbol(b';') => break,
            Token::Symbol(b'(') => depth += 1,
            Token::Symbol(b')') => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    end
}

/// Where the SQL statement at `position` ends: after its semicolon, or before a `/` line that cannot be a division.
pub fn sql_end(text: &str, position: usize) -> usize {
    let mut lexer = Lexer::sql(text, position);
    while let Some(token) = lexer.next() {
        if token == Token::Symbol(b';') {
            return lexer.position;
        }
        if token == Token::Symbol(b'/') && lexer.is_alone_on_line() && !has_divisor(lexer.clone()) {
            return lexer.start;
        }
    }
    text.len()
}

/// Where a statement on a type ends: after its semicolon, or before a `/` line.
fn definition_end(text: &str, position: usize) -> usize {
    let mut lexer = Lexer::plsql(text, position);
    while let Some(token) = lexer.next() {
        match token {
            Token::Symbol(b';') => return lexer.position,
            Token::Symbol(b'/') if lexer.is_alone_on_line() => return lexer.start,
            _ => {}
        }
    }
    text.len()
}

fn has_divisor(mut rest: Lexer<'_>) -> bool {
    rest.next().is_some_and(|first| !first.is_any(STATEMENT_WORDS) && classify(first, &rest) == Opening::Sql)
}

/// Blanks each hyphen that carries a SQL*Plus command over to the next line.
pub fn without_continuations(command: &str) -> String {
    let (mut text, mut lexer) = (command.to_owned(), Lexer::plsql(command, 0));
    while let Some(token) = lexer.next() {
        if token == Token::Symbol(b'-')
            && command[lexer.position..].trim_start_matches([' ', '\t', '\r']).starts_with('\n')
        {
            text.replace_range(lexer.start..lexer.position, " ");
        }
    }
    text
}
