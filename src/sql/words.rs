//! Reads a session's commands word by word. They are short and frequent (ODBC wraps every statement in a savepoint),
//! and sqlparser lacks many of them.

use pgaq_values::{Error, Result, Value, number};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{self, Tokenizer};

use super::lexer::{Lexer, Token};

#[derive(Clone)]
pub struct Words<'a> {
    text: &'a str,
    lexer: Lexer<'a>,
}

impl<'a> Words<'a> {
    /// Reads `text` from `position` on. Errors point into the whole of it.
    pub fn new(text: &'a str, position: usize) -> Words<'a> {
        Words { text, lexer: Lexer::sql(text, position) }
    }

    pub fn text(&self) -> &'a str {
        self.text
    }

    /// Where the last token taken ended.
    pub fn position(&self) -> usize {
        self.lexer.position
    }

    pub fn peek(&self) -> Option<Token<'a>> {
        self.lexer.peek()
    }

    /// Takes the next token if `read` makes something of it and of its text.
    pub fn take<T>(&mut self, read: impl FnOnce(Token<'a>, &'a str) -> Option<T>) -> Option<T> {
        let mut ahead = self.lexer.clone();
        let token = ahead.next()?;
        let value = read(token, &self.text[ahead.start..ahead.position])?;
        self.lexer = ahead;
        Some(value)
    }

    /// Takes a keyword, or several separated by spaces, if all of them come next.
    pub fn eat(&mut self, phrase: &str) -> bool {
        let mut ahead = self.lexer.clone();
        let found = phrase.split(' ').all(|keyword| ahead.next().is_some_and(|token| token.is(keyword)));
        if found {
            self.lexer = ahead;
        }
        found
    }

    pub fn eat_any(&mut self, keywords: &[&str]) -> bool {
        self.lexer.eat(keywords)
    }

    pub fn eat_symbol(&mut self, symbol: u8) -> bool {
        self.take(|token, _| (token == Token::Symbol(symbol)).then_some(())).is_some()
    }

    pub fn expect(&mut self, phrase: &str) -> Result<()> {
        self.eat(phrase).ok_or_else(|| self.unexpected())
    }

    pub fn expect_symbol(&mut self, symbol: u8) -> Result<()> {
        self.eat_symbol(symbol).ok_or_else(|| self.unexpected())
    }

    pub fn expect_end(&self) -> Result<()> {
        self.peek().map_or(Ok(()), |_| Err(self.unexpected()))
    }

    /// An identifier, in lower case unless it is quoted.
    pub fn name(&mut self) -> Result<String> {
        self.take(name).ok_or_else(|| self.unexpected())
    }

    pub fn string(&mut self) -> Result<String> {
        self.take(string).ok_or_else(|| self.unexpected())
    }

    /// A string, a name or a signed number, as its text.
    pub fn option_value(&mut self) -> Result<String> {
        let sign = if self.eat_symbol(b'-') { "-" } else { "" };
        self.eat_symbol(b'+');
        let value = self.take(|token, text| match token {
            Token::Other if is_number(text) => Some(format!("{sign}{text}")),
            _ if sign.is_empty() => string(token, text).or_else(|| name(token, text)),
            _ => None,
        });
        value.ok_or_else(|| self.unexpected())
    }

    pub fn comma_separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat_symbol(b',') {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Passes over tokens up to one of `ends` that is outside all brackets, and returns their text.
    pub fn until(&mut self, ends: &[u8]) -> &'a str {
        let (start, mut depth) = (self.position(), 0usize);
        while let Some(token) = self.peek() {
            match token {
                Token::Symbol(symbol) if depth == 0 && ends.contains(&symbol) => break,
                Token::Symbol(b'(' | b'[') => depth += 1,
                Token::Symbol(b')' | b']') => depth = depth.saturating_sub(1),
                _ => {}
            }
            self.lexer.next();
        }
        &self.text[start..self.position()]
    }

    /// The syntax error at the next token.
    pub fn unexpected(&self) -> Error {
        let mut ahead = self.lexer.clone();
        let error = match ahead.next() {
            Some(_) => {
                let near: String = self.text[ahead.start..ahead.position].chars().take(60).collect();
                Error::syntax(format!("syntax error at or near \"{near}\""))
            }
            None => Error::syntax("syntax error at end of input"),
        };
        error.with_position(self.text[..ahead.start].chars().count() + 1)
    }
}

/// The value of a quoted string or an unsigned number.
pub fn literal(token: Token<'_>, text: &str) -> Option<Value> {
    match token {
        Token::Other if is_number(text) => number::literal(text).ok(),
        _ => string(token, text).map(Value::Unknown),
    }
}

fn is_number(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

fn name(token: Token<'_>, text: &str) -> Option<String> {
    match token {
        Token::Word(word) => Some(word.to_ascii_lowercase()),
        Token::QuotedName => unquote(text, '"').filter(|name| !name.is_empty()),
        _ => None,
    }
}

fn string(token: Token<'_>, text: &str) -> Option<String> {
    if token != Token::Text {
        return None;
    }
    if text.starts_with('\'') {
        return unquote(text, '\'');
    }
    match Tokenizer::new(&PostgreSqlDialect {}, text).tokenize().ok()?.pop()? {
        tokenizer::Token::EscapedStringLiteral(value) => Some(value),
        tokenizer::Token::DollarQuotedString(quoted) => Some(quoted.value),
        _ => None,
    }
}

/// `None` if the closing quote is missing.
fn unquote(text: &str, quote: char) -> Option<String> {
    let mut rest = text.strip_prefix(quote)?;
    let mut value = String::with_capacity(rest.len());
    loop {
        let (before, after) = rest.split_once(quote)?;
        value.push_str(before);
        let Some(after_doubled) = after.strip_prefix(quote) else { return Some(value) };
        value.push(quote);
        rest = after_doubled;
    }
}
