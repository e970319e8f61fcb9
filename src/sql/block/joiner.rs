//! One connection's block in the making.

use std::fmt::Write;
use std::mem::take;

use pgaq_values::limits::MAX_PARAMETERS;
use pgaq_values::{Type, Value, footprint};

use super::bounds::{BlockBounds, ScanEnd, Scanned};
use super::ends::{end_of, sql_end, without_continuations};
use super::opening::{Opening, classify};
use crate::sql::lexer::{Lexer, Token};

pub const PSQL_SAVEPOINT: &str = "pg_psql_temporary_savepoint";
/// Blocks, SQL*Plus lines and the stretches of SQL between them, in one message.
const MAX_PARTS: usize = 100_000;

/// A stretch of a Query message.
#[derive(Debug)]
pub enum ScriptPart<'a> {
    /// One or more ordinary statements, which begin at this byte offset.
    Sql {
        text: &'a str,
        offset: usize,
    },
    Step(ScriptStep),
}

/// Something for the session to do that is not a SQL statement.
#[derive(Debug)]
pub enum ScriptStep {
    /// A whole block, `DO`, `EXEC` or `CALL`.
    Run {
        text: String,
        binds: Vec<Value>,
        tag: &'static str,
    },
    /// A statement on a type, or on the privilege EXECUTE.
    Define(String),
    /// A block that can never be whole, as far as it came.
    Broken(String),
    /// A block past the size limit, in bytes.
    TooLarge(usize),
    /// A message with more parts than this.
    TooMany(usize),
    /// Stored code, with the plural that names its kind.
    Stored(&'static str),
    /// An Execute of SQL that was prepared with a block, or as a piece of one.
    Stray,
    /// One of the commands that psql's ON_ERROR_ROLLBACK puts between pieces, by its tag.
    PsqlSavepoint(&'static str),
    /// The `/` that ends a block, in one Query with the ROLLBACK after it.
    SlashBeforeRollback,
    /// A SQL*Plus command that is refused.
    Foreign {
        command: String,
        hint: &'static str,
    },
    Prompt(String),
    ServerOutput(bool),
    Whenever,
    Exit {
        commit: bool,
    },
}

/// What the text of a Parse message is.
#[derive(Debug, PartialEq, Eq)]
pub enum Parsed {
    /// An ordinary statement, which begins at this byte offset.
    Sql { offset: usize },
    /// With a type for each parameter, which is `Unknown` unless it is cast.
    Piece { types: Vec<Type> },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Protocol {
    Simple,
    Extended,
}

#[derive(Default)]
struct OpenBlock {
    bounds: BlockBounds,
    text: String,
    binds: Vec<Value>,
    /// Text and binds together.
    bytes: usize,
    stored: Option<&'static str>,
    /// Its error has been sent, and what remains of it is dropped.
    is_reported: bool,
}

pub struct Joiner {
    max_bytes: usize,
    open: Option<OpenBlock>,
    /// Follows Parse messages since the last Execute or Sync, for a driver that describes every piece first.
    parsing: Option<BlockBounds>,
    has_executed: bool,
}

impl Joiner {
    pub fn new(max_bytes: usize) -> Self {
        Joiner { max_bytes, open: None, parsing: None, has_executed: false }
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// What the open block takes so far.
    pub fn held_bytes(&self) -> usize {
        self.open.as_ref().filter(|block| !block.is_reported).map_or(0, |block| block.bytes)
    }

    /// Drops the open block and the rest of it, for a caller that reports why.
    pub fn give_up(&mut self) {
        if let Some(block) = &mut self.open {
            (block.text, block.binds, block.is_reported) = (String::new(), Vec::new(), true);
        }
    }

    /// Takes a Query message. `None` means that it is all ordinary SQL.
    pub fn query<'a>(&mut self, text: &'a str) -> Option<Vec<ScriptPart<'a>>> {
        if self.is_open() {
            if let Some(command) = psql_savepoint(text) {
                return Some(vec![ScriptPart::Step(ScriptStep::PsqlSavepoint(command))]);
            }
        } else if is_all_sql(text) {
            return None;
        }
        Some(self.split(text, Vec::new(), Protocol::Simple))
    }

    /// Takes a Parse message.
    pub fn parse(&mut self, text: &str) -> Parsed {
        let mut position = 0;
        if !self.is_open() && self.parsing.is_none() {
            let (mut opening, mut start) = skip_script_lines(text, 0);
            let is_step = matches!(opening, Some(Opening::Definition | Opening::Exec));
            // Neither needs a semicolon, so a block may start in the same piece.
            while let Some(step @ (Opening::Definition | Opening::Exec)) = opening {
                let mut lexer = Lexer::sql(text, start);
                lexer.next();
                (opening, start) = skip_script_lines(text, end_of(step, text, &lexer));
            }
            match opening {
                Some(Opening::Sql) if !is_step => return Parsed::Sql { offset: start },
                None if start == 0 => return Parsed::Sql { offset: 0 },
                Some(Opening::Block | Opening::Stored(_)) => {
                    (self.parsing, position) = (Some(BlockBounds::default()), start)
                }
                _ => {}
            }
        }
        self.parsing.take_if(|bounds| bounds.scan(text, position).stop != ScanEnd::EndOfText || bounds.end_statement());
        Parsed::Piece { types: parameter_types(text, position) }
    }

    /// Takes the Execute of a piece, or of any statement while a block is open.
    pub fn execute(&mut self, text: &str, binds: Vec<Value>) -> Vec<ScriptStep> {
        (self.parsing, self.has_executed) = (None, true);
        let steps = self.split(text, binds, Protocol::Extended).into_iter().map(|part| match part {
            ScriptPart::Step(step) => Some(step),
            ScriptPart::Sql { .. } => None,
        });
        steps.collect::<Option<_>>().unwrap_or_else(|| vec![ScriptStep::Stray])
    }

    /// Takes a Sync, which no block that came in Execute messages may outlive.
    pub fn sync(&mut self) -> Option<ScriptStep> {
        self.parsing = None;
        if !take(&mut self.has_executed) {
            return None;
        }
        self.open.take().filter(|block| !block.is_reported).map(|mut block| block.failure())
    }

    fn split<'a>(&mut self, text: &'a str, mut binds: Vec<Value>, protocol: Protocol) -> Vec<ScriptPart<'a>> {
        let mut parts = Vec::new();
        let (mut position, mut statements) = (0, 0);
        loop {
            if parts.len() > MAX_PARTS {
                self.open = None;
                return vec![ScriptPart::Step(ScriptStep::TooMany(MAX_PARTS))];
            }
            if let Some(block) = self.open.take() {
                let binds = take(&mut binds);
                let piece = BlockPiece { text, start: position, binds, protocol, is_first_statement: statements == 0 };
                let (step, end) = self.extend(block, piece);
                parts.extend(step.map(ScriptPart::Step));
                if self.is_open() {
                    return parts;
                }
                statements += usize::from(text[position..end].contains(';'));
                position = end;
            }
            let mut lexer = Lexer::sql(text, position);
            let Some(first) = lexer.find(|token| *token != Token::Symbol(b';')) else { return parts };
            let (start, opening) = (lexer.start, classify(first, &lexer));
            position = end_of(opening, text, &lexer);
            let statement = &text[start..position];
            statements +=
                usize::from(matches!(opening, Opening::Sql | Opening::Definition) && statement.ends_with(';'));
            let step = match opening {
                Opening::Sql | Opening::UnknownSetting => {
                    push_sql(&mut parts, text, start, position);
                    continue;
                }
                Opening::Block | Opening::Stored(_) => {
                    let stored = if let Opening::Stored(kind) = opening { Some(kind) } else { None };
                    self.open = Some(OpenBlock { stored, ..OpenBlock::default() });
                    continue;
                }
                Opening::Slash if is_rollback(lexer.clone()) => ScriptStep::SlashBeforeRollback,
                Opening::Slash | Opening::Remark | Opening::Display => continue,
                Opening::Definition => ScriptStep::Define(statement.to_owned()),
                Opening::Do => ScriptStep::Run { text: statement.to_owned(), binds: take(&mut binds), tag: "DO" },
                Opening::Call => ScriptStep::Run { text: statement.to_owned(), binds: take(&mut binds), tag: "CALL" },
                Opening::Exec => {
                    ScriptStep::Run { text: without_continuations(statement), binds: take(&mut binds), tag: "DO" }
                }
                Opening::Foreign(hint) => {
                    ScriptStep::Foreign { command: text[start..lexer.position].to_uppercase(), hint }
                }
                Opening::Prompt => {
                    ScriptStep::Prompt(text[lexer.position..position].trim().trim_end_matches(';').to_owned())
                }
                Opening::ServerOutput(on) => ScriptStep::ServerOutput(on),
                Opening::Whenever => ScriptStep::Whenever,
                Opening::Exit => {
                    position = text.len();
                    ScriptStep::Exit { commit: !Lexer::sql(statement, 0).any(|token| token.is("rollback")) }
                }
            };
            parts.push(ScriptPart::Step(step));
        }
    }

    /// Adds a piece to the block, and keeps the block open if more may follow. Returns where the block's text ended.
    fn extend(&mut self, mut block: OpenBlock, piece: BlockPiece<'_>) -> (Option<ScriptStep>, usize) {
        let scanned = block.bounds.scan(piece.text, piece.start);
        let is_whole = scanned.stop == ScanEnd::Balanced || block.bounds.end_statement();
        let may_stay_open = scanned.stop == ScanEnd::EndOfText && piece.may_leave_open(&scanned, &block);
        // A driver's COMMIT must fail even if the block's own error has been sent.
        let is_cut_short = !is_whole && !may_stay_open && scanned.stop == ScanEnd::EndOfText;
        if !block.is_reported {
            block.append(piece, &scanned);
        }
        let step = if block.is_reported {
            is_cut_short.then(|| block.failure())
        } else if block.bytes > self.max_bytes {
            (block.text, block.binds) = Default::default();
            Some(ScriptStep::TooLarge(self.max_bytes))
        } else if is_whole && block.stored.is_none() {
            Some(ScriptStep::Run { text: take(&mut block.text), binds: take(&mut block.binds), tag: "DO" })
        } else {
            // The end of a malformed block may never be recognised, so its error cannot wait for that.
            (is_whole || !may_stay_open || block.bounds.is_malformed).then(|| block.failure())
        };
        if !is_whole && may_stay_open {
            block.is_reported |= step.is_some();
            self.open = Some(block);
        }
        (step, scanned.end)
    }
}

impl Drop for Joiner {
    fn drop(&mut self) {
        if self.open.as_ref().is_some_and(|block| !block.is_reported) {
            tracing::warn!("a client left in the middle of a block, so none of that block ran");
        }
    }
}

struct BlockPiece<'a> {
    text: &'a str,
    start: usize,
    binds: Vec<Value>,
    protocol: Protocol,
    is_first_statement: bool,
}

impl BlockPiece<'_> {
    fn may_leave_open(&self, scanned: &Scanned, block: &OpenBlock) -> bool {
        // psql follows BEGIN and END within CREATE PROCEDURE, so it sends several of those statements at a time.
        let is_one_statement = self.is_first_statement && (scanned.semicolons <= 1 || block.stored.is_some());
        self.protocol == Protocol::Extended || (is_one_statement && scanned.ends_in_semicolon)
    }
}

impl OpenBlock {
    fn append(&mut self, piece: BlockPiece<'_>, scanned: &Scanned) {
        let end = if let ScanEnd::Slash(start) = scanned.stop { start } else { scanned.end };
        let text = &piece.text[piece.start..end];
        let length_before = self.text.len();
        // psql drops the white space between pieces, which is nearly always a line break.
        if piece.protocol == Protocol::Simple && length_before > 0 && !text.starts_with(char::is_whitespace) {
            self.text.push('\n');
        }
        let mut lexer = Lexer::plsql(text, 0);
        let (mut copied, mut last_end) = (0, 0);
        while let Some(token) = lexer.next() {
            last_end = lexer.position;
            if let Token::Parameter(digits) = token
                && let Ok(number @ 1..=MAX_PARAMETERS) = digits.parse::<usize>()
            {
                // Each piece counts its parameters from 1.
                let _ = write!(self.text, "{}${}", &text[copied..lexer.start], number + self.binds.len());
                copied = lexer.position;
            }
        }
        self.text.push_str(&text[copied..last_end]);
        if piece.protocol == Protocol::Extended && scanned.stop == ScanEnd::EndOfText && !scanned.ends_in_semicolon {
            self.text.push(';');
        }
        self.text.push_str(&text[last_end..]);
        if text[last_end..].rsplit('\n').next().is_some_and(|line| line.contains("--")) {
            self.text.push('\n');
        }
        self.bytes += self.text.len() - length_before + footprint(&piece.binds);
        self.binds.extend(piece.binds);
    }

    fn failure(&mut self) -> ScriptStep {
        self.binds.clear();
        let text = take(&mut self.text);
        self.stored.map_or(ScriptStep::Broken(text), ScriptStep::Stored)
    }
}

/// The type that `$1::type` gives each parameter, for drivers that encode by what Describe says.
fn parameter_types(text: &str, position: usize) -> Vec<Type> {
    let (mut types, mut lexer) = (Vec::new(), Lexer::plsql(text, position));
    while let Some(token) = lexer.next() {
        let Token::Parameter(digits) = token else { continue };
        let Ok(number @ 1..=MAX_PARAMETERS) = digits.parse() else { continue };
        types.resize(types.len().max(number), Type::Unknown);
        let mut rest = lexer.clone();
        if text[lexer.position..].starts_with("::")
            && let Some(Token::Word(name)) = rest.nth(2)
            && let Some(ty) = Type::from_name(name)
        {
            let is_array = rest.next() == Some(Token::Symbol(b'['));
            types[number - 1] = ty.array().filter(|_| is_array).unwrap_or(ty);
        }
    }
    types
}

fn psql_savepoint(text: &str) -> Option<&'static str> {
    match text.strip_suffix(PSQL_SAVEPOINT)? {
        "SAVEPOINT " => Some("SAVEPOINT"),
        "RELEASE " => Some("RELEASE"),
        "ROLLBACK TO " => Some("ROLLBACK"),
        _ => None,
    }
}

fn is_rollback(mut lexer: Lexer<'_>) -> bool {
    lexer.eat(&["rollback"]) && lexer.find(|token| !token.is("work")).is_none_or(|token| token == Token::Symbol(b';'))
}

fn is_all_sql(text: &str) -> bool {
    let last_cut = memchr::memrchr2(b';', b'/', text.trim_end().trim_end_matches(';').as_bytes());
    let mut lexer = Lexer::sql(text, 0);
    while let Some(first) = lexer.next() {
        if classify(first, &lexer) != Opening::Sql {
            return false;
        }
        if last_cut.is_none_or(|last| last < lexer.start) {
            break;
        }
        lexer.position = sql_end(text, lexer.start);
    }
    !text.starts_with('\u{feff}')
}

/// Passes the SQL*Plus lines that are glued to the front of a statement. Returns what follows them, and where.
fn skip_script_lines(text: &str, start: usize) -> (Option<Opening>, usize) {
    let mut position = text.len() - text[start..].trim_start_matches('\u{feff}').len();
    loop {
        let mut lexer = Lexer::sql(text, position);
        let Some(first) = lexer.next() else { return (None, position) };
        match classify(first, &lexer) {
            Opening::Sql | Opening::UnknownSetting => return (Some(Opening::Sql), position),
            opening @ (Opening::Slash
            | Opening::Prompt
            | Opening::Remark
            | Opening::Display
            | Opening::ServerOutput(_)
            | Opening::Whenever) => position = end_of(opening, text, &lexer),
            opening => return (Some(opening), lexer.start),
        }
    }
}

/// Neighbouring statements stay together, so that a syntax error in one keeps all of them from running.
fn push_sql<'a>(parts: &mut Vec<ScriptPart<'a>>, text: &'a str, mut start: usize, end: usize) {
    if let Some(ScriptPart::Sql { text: previous, offset }) = parts.last()
        && previous.ends_with(';')
        && Lexer::sql(&text[..start], offset + previous.len()).next().is_none()
    {
        start = *offset;
        parts.pop();
    }
    parts.push(ScriptPart::Sql { text: &text[start..end], offset: start });
}
