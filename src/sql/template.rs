//! Lifts the literals out of a routine call, so that calls which differ only in their values are parsed and bound once.
//!
//! `CALL dbms_aq.enqueue('q', '\x01'::bytea, priority => -2)` has the template
//! `CALL dbms_aq.enqueue($1, $2::bytea, priority => $3)`. Only a literal that is a whole argument, or a whole element
//! of an `ARRAY[...]` argument, is lifted, since there a parameter means just the same. Any other stays in the
//! template.

use core::fmt::NumBuffer;

use pgaq_values::limits::MAX_PARAMETERS;
use pgaq_values::{Type, Value, number};

use super::lexer::{Lexer, Token};
use super::words;

const PACKAGE: &str = "dbms_aq";
const KEPT_TEXT_BYTES: usize = 16 << 10;

/// A session keeps one, so that its buffers serve every statement.
#[derive(Default)]
pub struct CallTemplate {
    pub text: String,
    pub types: Vec<Type>,
}

impl CallTemplate {
    /// Becomes the template of `statement` and returns its literals, if it is a call of dbms_aq with no parameters.
    pub fn lift(&mut self, statement: &str) -> Option<Vec<Value>> {
        let mut lexer = Lexer::sql(statement, 0);
        if !lexer.next()?.is_any(&["call", "select"]) || !skip_to_arguments(&mut lexer) {
            return None;
        }
        self.text.clear();
        self.types.clear();
        let mut values = Vec::new();
        let mut copied = 0;
        let mut position = ArgumentPosition::default();
        while !position.is_past_arguments {
            let token = lexer.next()?;
            let start = lexer.start;
            if position.starts_value()
                && let Some(value) = whole_literal(token, statement, &mut lexer)
            {
                if values.len() == MAX_PARAMETERS {
                    return None;
                }
                self.types.push(value.ty());
                values.push(value);
                self.text.extend([&statement[copied..start], "$", values.len().format_into(&mut NumBuffer::new())]);
                copied = lexer.position;
                position.pass(Token::Other);
            } else if matches!(token, Token::Parameter(_)) {
                return None;
            } else {
                position.pass(token);
            }
        }
        self.text.push_str(&statement[copied..]);
        (!lexer.any(|token| matches!(token, Token::Parameter(_)))).then_some(values)
    }

    /// Gives back what a long statement made its buffers grow by.
    pub fn trim(&mut self) {
        if self.text.capacity() > KEPT_TEXT_BYTES {
            *self = CallTemplate::default();
        }
    }
}

/// Moves past `dbms_aq.routine(`.
fn skip_to_arguments(lexer: &mut Lexer<'_>) -> bool {
    while let Some(token) = lexer.next() {
        if matches!(token, Token::Parameter(_)) {
            return false;
        }
        if token.is(PACKAGE) && lexer.next() == Some(Token::Symbol(b'.')) && lexer.nth(1) == Some(Token::Symbol(b'(')) {
            return true;
        }
    }
    false
}

/// Takes the literal that begins with `token`, if nothing but a cast stands between it and the end of its argument.
fn whole_literal(token: Token<'_>, statement: &str, lexer: &mut Lexer<'_>) -> Option<Value> {
    let mut ahead = lexer.clone();
    let is_negative = token == Token::Symbol(b'-');
    let token = if is_negative { ahead.next()? } else { token };
    if !matches!(token, Token::Text | Token::Other) {
        return None;
    }
    let text = &statement[ahead.start..ahead.position];
    let value = match ahead.peek()? {
        Token::Symbol(b',' | b')' | b']') if is_negative => number::literal(&format!("-{text}")).ok()?,
        Token::Symbol(b',' | b')' | b']' | b':') if !is_negative => words::literal(token, text)?,
        _ => return None,
    };
    *lexer = ahead;
    Some(value)
}

/// Where a token stands within a call's parentheses.
#[derive(Default)]
struct ArgumentPosition<'a> {
    /// The last two tokens, the latest first.
    previous: [Option<Token<'a>>; 2],
    /// The open brackets, not counting those of an array argument.
    depth: usize,
    in_array: bool,
    array_may_open: bool,
    is_past_arguments: bool,
}

impl<'a> ArgumentPosition<'a> {
    fn starts_value(&self) -> bool {
        use Token::Symbol;
        self.depth == 0
            && matches!(
                self.previous,
                [None | Some(Symbol(b',' | b'[')), _]
                    | [Some(Symbol(b'>')), Some(Symbol(b'='))]
                    | [Some(Symbol(b'=')), Some(Symbol(b':'))]
            )
    }

    fn pass(&mut self, token: Token<'a>) {
        match token {
            Token::Symbol(b'[') if self.array_may_open => self.in_array = true,
            Token::Symbol(b'(' | b'[') => self.depth += 1,
            Token::Symbol(b')' | b']') if self.depth > 0 => self.depth -= 1,
            Token::Symbol(b']') => self.in_array = false,
            Token::Symbol(b')') => self.is_past_arguments = true,
            _ => {}
        }
        self.array_may_open = token.is("array") && !self.in_array && self.starts_value();
        self.previous = [Some(token), self.previous[0]];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn template_of(statement: &str) -> Option<(String, Vec<Value>)> {
        let mut template = CallTemplate::default();
        template.lift(statement).map(|values| (template.text, values))
    }

    #[test]
    fn whole_arguments_and_array_elements_are_lifted() {
        let (text, values) =
            template_of(r"CALL dbms_aq.f('it''s', ARRAY['a', E'\\'::bytea], p =>  -2, q:=1.5) -- 'x'").unwrap();
        assert_eq!(text, "CALL dbms_aq.f($1, ARRAY[$2, $3::bytea], p =>  $4, q:=$5) -- 'x'");
        let unknown = |text: &str| Value::Unknown(text.to_owned());
        assert_eq!(values[..4], [unknown("it's"), unknown("a"), unknown("\\"), Value::Int4(-2)]);
    }

    #[test]
    fn literals_within_expressions_stay() {
        let statement =
            "SELECT 1, 'a' FROM dbms_aq.f(g('b', 2), 'c' || 'd', interval '5 s', x[3], -1::int, 1e3) LIMIT 4";
        assert_eq!(template_of(statement), Some((statement.to_owned(), Vec::new())));
    }

    #[test]
    fn other_statements_have_no_template() {
        for statement in ["SELECT f('a')", "CALL dbms_aq.f('a', $1)", "CALL dbms_aq.f('a", "SELECT dbms_aq.no_wait"] {
            assert_eq!(template_of(statement), None, "{statement}");
        }
    }
}
