//! Finds the `END;` that balances a block, one piece at a time and without parsing, so that a block with a syntax
//! error still has bounds.

use crate::sql::lexer::{Lexer, Token};

/// Far beyond what the parser accepts. It only bounds this scanner's memory.
const MAX_FRAMES: usize = 10_000;
/// How many unclosed constructs an `END IF`, `END LOOP` or `END CASE` may close on the way to its own.
const MAX_SKIPPED_FRAMES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Construct {
    /// Declarations, which a BEGIN turns into a body.
    Declarations,
    Body,
    If,
    Loop,
    Case,
    CaseExpression,
}

/// What ended the scan of a piece.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScanEnd {
    Balanced,
    /// A `/` line, which begins at this offset.
    Slash(usize),
    EndOfText,
}

/// What the scan of one piece found.
pub struct Scanned {
    pub stop: ScanEnd,
    pub end: usize,
    /// Semicolons outside parentheses, where psql would have cut.
    pub semicolons: usize,
    pub ends_in_semicolon: bool,
}

#[derive(Default)]
pub struct BlockBounds {
    frames: Vec<Construct>,
    /// PROCEDURE, FUNCTION or PACKAGE has been read, and its IS has not.
    in_heading: bool,
    in_statement: bool,
    /// The constructs do not nest properly, so the block's real end is in doubt.
    pub is_malformed: bool,
    is_too_deep: bool,
}

impl BlockBounds {
    pub fn scan(&mut self, text: &str, position: usize) -> Scanned {
        let mut lexer = Lexer::plsql(text, position);
        let (mut semicolons, mut parentheses, mut previous) = (0, 0usize, Token::Other);
        let stop = loop {
            let Some(token) = lexer.next() else { break ScanEnd::EndOfText };
            match token {
                Token::Symbol(b'/') if lexer.is_alone_on_line() => break ScanEnd::Slash(lexer.start),
                Token::Symbol(b';') => {
                    semicolons += usize::from(parentheses == 0);
                    if self.end_statement() {
                        break ScanEnd::Balanced;
                    }
                }
                Token::Symbol(b'(') => parentheses += 1,
                Token::Symbol(b')') => parentheses = parentheses.saturating_sub(1),
                Token::Symbol(b'>') if previous == token => self.in_statement = false,
                Token::Word(_) if previous != Token::Symbol(b'.') => self.word(token, &mut lexer, parentheses),
                _ => self.in_statement = true,
            }
            previous = token;
        };
        Scanned { stop, end: lexer.position, semicolons, ends_in_semicolon: previous == Token::Symbol(b';') }
    }

    /// Takes a semicolon, written or implied, and tells whether it ends the block.
    pub fn end_statement(&mut self) -> bool {
        while self.frames.pop_if(|frame| *frame == Construct::CaseExpression).is_some() {}
        (self.in_heading, self.in_statement) = (false, false);
        self.frames.is_empty() && !self.is_too_deep
    }

    fn word(&mut self, word: Token<'_>, rest: &mut Lexer<'_>, parentheses: usize) {
        let starts_statement = !std::mem::replace(&mut self.in_statement, true);
        let top = self.frames.last().copied();
        if word.is("end") {
            self.end(rest);
        } else if word.is("begin") {
            self.frames.pop_if(|frame| *frame == Construct::Declarations);
            self.push(Construct::Body);
            (self.in_heading, self.in_statement) = (false, false);
        } else if word.is("declare") {
            self.push(Construct::Declarations);
        } else if word.is("if") && starts_statement {
            self.push(Construct::If);
        } else if word.is("loop") {
            self.push(Construct::Loop);
            self.in_statement = false;
        } else if word.is("case") {
            self.push(if starts_statement { Construct::Case } else { Construct::CaseExpression });
        } else if word.is_any(&["then", "else"]) {
            self.in_statement = top == Some(Construct::CaseExpression);
        } else if word.is_any(&["procedure", "function", "package"]) || (word.is("body") && top.is_none()) {
            self.in_heading = matches!(top, None | Some(Construct::Declarations));
        } else if word.is("compound") && top.is_none() && rest.eat(&["trigger"]) {
            self.push(Construct::Body);
        } else if self.in_heading && parentheses == 0 && word.is_any(&["is", "as"]) {
            self.in_heading = false;
            // PostgreSQL's routines have a string for a body, and external ones have none.
            if !rest.peek().is_some_and(|next| next == Token::Text || next.is_any(&["language", "external"])) {
                self.push(Construct::Declarations);
            }
        }
    }

    fn push(&mut self, frame: Construct) {
        if self.frames.len() < MAX_FRAMES {
            self.frames.push(frame);
        } else {
            (self.is_too_deep, self.is_malformed) = (true, true);
        }
    }

    fn end(&mut self, rest: &mut Lexer<'_>) {
        if self.frames.pop_if(|frame| *frame == Construct::CaseExpression).is_some() {
            return;
        }
        let kinds = [("if", Construct::If), ("loop", Construct::Loop), ("case", Construct::Case)];
        let Some((_, kind)) = kinds.into_iter().find(|(keyword, _)| rest.eat(&[keyword])) else {
            // A bare END inside an IF is a mistake: either END IF was meant, or the block ends with its IF open.
            // The first is the safe guess, since the block then stays open and no piece of it runs as SQL.
            self.is_malformed |= matches!(self.frames.pop(), Some(Construct::If | Construct::Loop | Construct::Case));
            return;
        };
        let nearest = self.frames.iter().rev().take(MAX_SKIPPED_FRAMES).take_while(|frame| **frame != Construct::Body);
        if let Some(skipped) = nearest.copied().position(|frame| frame == kind) {
            self.frames.truncate(self.frames.len() - skipped - 1);
        }
    }
}
