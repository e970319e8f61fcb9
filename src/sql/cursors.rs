//! The grammar of DECLARE, FETCH and MOVE.

use pgaq_values::{Error, Result};

use super::lexer::Token;
use super::rest_as_query;
use super::statement::{CursorDeclaration, FetchStatement, Statement};
use super::words::Words;

const FORWARD_ONLY_HINT: &str = "Cursors only go forward. Use NEXT, ALL or a number of rows.";

pub fn declare(words: &mut Words<'_>) -> Result<Statement> {
    let name = words.name()?;
    let mut binary = false;
    while !words.eat("cursor") {
        // SCROLL is let through, as drivers send it by habit. Going backward is what gets refused.
        if !words.eat("no scroll") && !words.eat_any(&["scroll", "insensitive", "asensitive"]) {
            words.expect("binary")?;
            binary = true;
        }
    }
    let hold = !words.eat("without hold") && words.eat("with hold");
    words.expect("for")?;
    Ok(Statement::Declare { cursor: CursorDeclaration { name, binary, hold }, query: rest_as_query(words)? })
}

pub fn fetch(words: &mut Words<'_>, skips: bool) -> Result<Statement> {
    let mut after_one = words.clone();
    let is_only_a_name = after_one.name().is_ok() && after_one.peek().is_none();
    let rows = if is_only_a_name { Some(1) } else { row_count(words)? };
    words.eat_any(&["from", "in"]);
    Ok(Statement::Fetch(FetchStatement { cursor: words.name()?, rows, skips }))
}

fn row_count(words: &mut Words<'_>) -> Result<Option<usize>> {
    words.eat_any(&["forward", "next"]);
    if words.eat("all") {
        return Ok(None);
    }
    if words.eat_any(&["prior", "first", "last", "absolute", "relative", "backward"]) || words.eat_symbol(b'-') {
        return Err(Error::unsupported("this direction of FETCH or MOVE is not supported", FORWARD_ONLY_HINT));
    }
    match words.take(|token, text| (token == Token::Other).then(|| text.parse().ok())?) {
        Some(0) => Err(Error::unsupported("a cursor cannot read its current row again", FORWARD_ONLY_HINT)),
        count => Ok(count.or(Some(1))),
    }
}
