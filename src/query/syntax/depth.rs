//! Bounds the depth of a syntax tree before it is built.
//!
//! The parser limits its own recursion, but builds `1+1+1+...` and `... UNION ... UNION ...` in a loop, and whatever
//! walks or drops such a tree would overflow the stack.

use pgaq_values::{Error, Kind, Result};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

/// The most operators on one path through an expression, counting set operations.
pub const MAX_DEPTH: usize = 1000;

/// The most brackets that may be open at once.
pub const MAX_NESTING: usize = 100;

/// The parser recurses up to three times for a bracket.
pub(super) const PARSER_RECURSION: usize = 4 * MAX_NESTING;

/// What is between one pair of brackets.
#[derive(Default)]
struct BracketContents {
    set_operations: usize,
    /// In the current list item: its operators, and the deepest pair of brackets.
    operators: usize,
    inner: usize,
    deepest_item: usize,
}

impl BracketContents {
    fn end_item(&mut self) {
        self.deepest_item = self.deepest_item.max(self.operators + self.inner);
        (self.operators, self.inner) = (0, 0);
    }

    fn depth(&self) -> usize {
        self.set_operations + self.deepest_item.max(self.operators + self.inner)
    }
}

pub(super) fn check(tokens: &[TokenWithSpan]) -> Result<()> {
    let mut outer = Vec::new();
    let mut level = BracketContents::default();
    for token in tokens {
        match &token.token {
            Token::LParen => outer.push(std::mem::take(&mut level)),
            Token::LBracket => {
                level.operators += 1;
                outer.push(std::mem::take(&mut level));
            }
            Token::RParen | Token::RBracket => {
                let depth = level.depth() + 1;
                level = outer.pop().unwrap_or_default();
                level.inner = level.inner.max(depth);
            }
            // No keyword can end an item, since the parser takes any of them for a name.
            Token::Comma => level.end_item(),
            Token::SemiColon if outer.is_empty() => level = BracketContents::default(),
            Token::Word(word) => match word.keyword {
                Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT | Keyword::MINUS => level.set_operations += 1,
                keyword => level.operators += usize::from(is_operator(keyword)),
            },
            token => level.operators += usize::from(!is_operand(token)),
        }
        if level.depth() > MAX_DEPTH || outer.len() > MAX_NESTING {
            return Err(too_deep());
        }
    }
    Ok(())
}

fn is_operator(keyword: Keyword) -> bool {
    use Keyword::*;
    const OPERATORS: &[Keyword] = &[
        AND, ARRAY, AT, BETWEEN, CASE, COLLATE, DIV, GLOB, ILIKE, IN, IS, LIKE, MATCH, MEMBER, NOT, NOTNULL, OPERATOR,
        OR, OVERLAPS, PIVOT, REGEXP, RLIKE, SIMILAR, UNPIVOT, XOR,
    ];
    OPERATORS.contains(&keyword)
}

fn is_operand(token: &Token) -> bool {
    matches!(
        token,
        Token::Number(..)
            | Token::SingleQuotedString(_)
            | Token::EscapedStringLiteral(_)
            | Token::DollarQuotedString(_)
            | Token::Placeholder(_)
            | Token::Period
    )
}

pub(super) fn too_deep() -> Error {
    Error::new(Kind::StatementTooComplex, "the statement is too complex").with_hint(format!(
        "An expression may chain {MAX_DEPTH} operators and nest {MAX_NESTING} brackets. Use IN or = ANY for a long list."
    ))
}
