//! The parser's place in the tokens. The grammar is in `declarations`, `statements` and `expressions`.

use super::ast::{Block, Identifier};
use super::tokens::{BlockToken, Spanned};
use super::{Checked, Offset, SourceError};
use crate::plsql::limits::{self, MAX_NESTING};

/// Words that never name anything, so that a missing name is reported where it is missing.
const RESERVED: &[&str] = &[
    "and",
    "begin",
    "between",
    "case",
    "declare",
    "else",
    "elsif",
    "end",
    "exception",
    "for",
    "from",
    "if",
    "in",
    "into",
    "is",
    "like",
    "loop",
    "not",
    "null",
    "or",
    "select",
    "then",
    "when",
    "where",
    "while",
];

pub struct Parser<'a> {
    text: &'a str,
    tokens: &'a [Spanned],
    pub position: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// The last of the tokens is `BlockToken::End`.
    pub fn new(text: &'a str, tokens: &'a [Spanned], position: usize) -> Self {
        Parser { text, tokens, position, depth: 0 }
    }

    /// A whole block, or one statement after EXEC or CALL.
    pub fn script(&mut self) -> Checked<Block> {
        let block = if self.eat_any(&["exec", "execute", "call"]) {
            Block { statements: vec![self.statement()?], ..Block::default() }
        } else {
            self.label()?;
            self.block()?
        };
        self.eat(";");
        if *self.peek() == BlockToken::End { Ok(block) } else { Err(self.expected("the end of the block")) }
    }

    fn spanned(&self, ahead: usize) -> &'a Spanned {
        &self.tokens[(self.position + ahead).min(self.tokens.len() - 1)]
    }

    pub(super) fn peek(&self) -> &'a BlockToken {
        self.ahead(0)
    }

    pub(super) fn ahead(&self, count: usize) -> &'a BlockToken {
        &self.spanned(count).token
    }

    pub(super) fn at(&self) -> Offset {
        self.spanned(0).start
    }

    /// The next token as it was written.
    pub(super) fn written(&self) -> &'a str {
        &self.text[self.spanned(0).start as usize..self.spanned(0).end as usize]
    }

    pub(super) fn advance(&mut self) {
        self.position = (self.position + 1).min(self.tokens.len() - 1);
    }

    pub(super) fn eat(&mut self, word: &str) -> bool {
        self.eat_any(&[word])
    }

    pub(super) fn eat_any(&mut self, words: &[&str]) -> bool {
        let found = self.peek().is_any(words);
        self.position += usize::from(found);
        found
    }

    pub(super) fn eat_all(&mut self, words: &[&str]) -> bool {
        let found = words.iter().enumerate().all(|(index, word)| self.ahead(index).is(word));
        self.position += if found { words.len() } else { 0 };
        found
    }

    pub(super) fn expect(&mut self, word: &str) -> Checked<()> {
        self.eat(word).ok_or_else(|| self.expected(&format!("\"{}\"", word.to_uppercase())))
    }

    pub(super) fn expected(&self, what: &str) -> SourceError {
        let found = match self.peek() {
            BlockToken::End => "the end of the text".to_owned(),
            _ => format!("\"{}\"", self.written().chars().take(40).collect::<String>()),
        };
        let fault = SourceError::syntax(self.at(), format!("expected {what}, found {found}"));
        if self.peek().is("&") {
            return SourceError { error: fault.error.with_hint("Write SQL*Plus's &name as psql's :name."), ..fault };
        }
        fault
    }

    pub(super) fn is_at_name(&self) -> bool {
        self.is_name_ahead(0)
    }

    pub(super) fn is_name_ahead(&self, count: usize) -> bool {
        self.ahead(count).name().is_some() && !self.ahead(count).is_any(RESERVED)
    }

    pub(super) fn name(&mut self) -> Checked<Identifier> {
        if self.is_at_name() { self.any_word() } else { Err(self.expected("a name")) }
    }

    /// After a point, reserved words are names too.
    pub(super) fn any_word(&mut self) -> Checked<Identifier> {
        let text = self.peek().name().ok_or_else(|| self.expected("a name"))?.to_owned();
        let name = Identifier { at: self.at(), text };
        self.advance();
        Ok(name)
    }

    pub(super) fn qualified_name(&mut self) -> Checked<Identifier> {
        let mut name = self.name()?;
        while self.eat(".") {
            name.text.push('.');
            name.text.push_str(&self.any_word()?.text);
        }
        Ok(name)
    }

    pub(super) fn integer(&mut self) -> Checked<i64> {
        let sign = if self.eat("-") { -1 } else { 1 };
        let number: i64 = self.written().parse().map_err(|_| self.expected("a whole number"))?;
        self.advance();
        Ok(sign * number)
    }

    pub(super) fn label(&mut self) -> Checked<Option<String>> {
        if !self.eat("<<") {
            return Ok(None);
        }
        let name = self.name()?;
        self.expect(">>")?;
        Ok(Some(name.text))
    }

    pub(super) fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Checked<T>) -> Checked<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Items up to the closing symbol, whose opening one has been taken.
    pub(super) fn enclosed<T>(&mut self, close: &str, item: impl FnMut(&mut Self) -> Checked<T>) -> Checked<Vec<T>> {
        let items = if self.peek().is(close) { Vec::new() } else { self.separated(item)? };
        self.expect(close)?;
        Ok(items)
    }

    /// Every rule that can lead back to itself goes through here.
    pub(super) fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        if self.depth == MAX_NESTING {
            return Err(SourceError { at: self.at(), error: limits::too_deep("the block nests", MAX_NESTING) });
        }
        self.depth += 1;
        let outcome = rule(self);
        self.depth -= 1;
        outcome
    }
}
