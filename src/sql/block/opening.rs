//! Tells from its first words what a statement is.

use crate::sql::lexer::{Lexer, Token};

/// SQL*Plus settings that only shape its own display. PostgreSQL has none of these names.
const DISPLAY_SETTINGS: &[&str] = &[
    "arraysize",
    "colsep",
    "def",
    "define",
    "echo",
    "escape",
    "feed",
    "feedback",
    "head",
    "heading",
    "lin",
    "lines",
    "linesize",
    "long",
    "longchunksize",
    "newpage",
    "numwidth",
    "pages",
    "pagesize",
    "pause",
    "scan",
    "sqlbl",
    "sqlblanklines",
    "tab",
    "term",
    "termout",
    "timing",
    "trim",
    "trimout",
    "trims",
    "trimspool",
    "ver",
    "verify",
    "wrap",
];
const DISPLAY_COMMANDS: &[&str] = &["spool", "col", "column", "clear", "ttitle", "btitle"];
/// SQL*Plus commands that matter and cannot be honoured, each with what to do instead.
const FOREIGN_COMMANDS: &[(&[&str], &str)] = &[
    (&["connect", "conn", "disconnect"], "Log in from the client, or use psql's \\connect."),
    (&["variable", "var", "print"], "Declare the variable in the block, and print it with dbms_output."),
    (&["define", "def", "undefine", "accept"], "Use psql's \\set and :name."),
    (&["describe", "desc"], "Use psql's \\d."),
    (&["host", "pause", "break", "compute"], "Remove the line."),
];
/// After SET, PostgreSQL wants `=` or TO unless one of these comes first.
const SET_WORDS: &[&str] =
    &["session", "local", "time", "transaction", "role", "schema", "names", "constraints", "xml"];
const BLOCK_PACKAGES: &[&str] = &["dbms_output", "dbms_lock", "dbms_session"];
const TRANSACTION_WORDS: &[&str] = &["work", "transaction", "isolation", "read", "not", "deferrable"];
const CURSOR_OPTIONS: &[&str] = &["binary", "asensitive", "insensitive", "no", "scroll"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opening {
    Sql,
    Block,
    /// `CREATE PROCEDURE` and its like, with the plural that names the kind.
    Stored(&'static str),
    /// A statement on a type, or on the privilege EXECUTE.
    Definition,
    Do,
    /// A CALL of a package that only blocks have.
    Call,
    Exec,
    Slash,
    Prompt,
    Remark,
    ServerOutput(bool),
    Whenever,
    Exit,
    /// A SQL*Plus command that has no effect here.
    Display,
    /// A SQL*Plus command that is refused, with a hint.
    Foreign(&'static str),
    /// A SET in SQL*Plus's syntax of something unknown. It ends with its line, and SQL will say what is wrong.
    UnknownSetting,
}

/// What the text of an EXECUTE IMMEDIATE is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dynamic {
    Block,
    Definition,
    Sql,
}

/// For stored code, the error is the plural that names its kind.
pub fn classify_dynamic(text: &str) -> Result<Dynamic, &'static str> {
    let mut lexer = Lexer::sql(text, 0);
    match lexer.next().map(|first| classify(first, &lexer)) {
        Some(Opening::Stored(kind)) => Err(kind),
        Some(Opening::Block | Opening::Do | Opening::Call) => Ok(Dynamic::Block),
        Some(Opening::Definition) => Ok(Dynamic::Definition),
        _ => Ok(Dynamic::Sql),
    }
}

/// `rest` stands just after `first`.
pub fn classify(first: Token<'_>, rest: &Lexer<'_>) -> Opening {
    let mut rest = rest.clone();
    match first {
        Token::Symbol(b'/') => Opening::Slash,
        Token::Symbol(b'@') => Opening::Foreign("Use psql's \\i."),
        Token::Symbol(b'<') if rest.next() == Some(first) => Opening::Block,
        Token::Word(_) if first.is("call") && rest.eat(BLOCK_PACKAGES) => Opening::Call,
        Token::Word(_) if first.is_any(&["call", "select", "commit"]) => Opening::Sql,
        Token::Word(_) => classify_word(first, rest).unwrap_or(Opening::Sql),
        _ => Opening::Sql,
    }
}

fn classify_word(word: Token<'_>, mut rest: Lexer<'_>) -> Option<Opening> {
    Some(match word {
        _ if word.is("begin") && !begins_transaction(rest.clone()) => Opening::Block,
        _ if word.is("declare") && !declares_cursor(rest.clone()) => Opening::Block,
        _ if word.is("create") => creation(rest)?,
        _ if word.is_any(&["drop", "alter"]) && rest.eat(&["type"]) => Opening::Definition,
        _ if word.is_any(&["grant", "revoke"]) && rest.eat(&["execute"]) => Opening::Definition,
        _ if word.is("set") => setting(rest)?,
        _ if word.is("do") => Opening::Do,
        _ if word.is("exec") => Opening::Exec,
        // PostgreSQL's EXECUTE names a prepared statement, which has no package.
        _ if word.is("execute") && rest.nth(1) == Some(Token::Symbol(b'.')) => Opening::Exec,
        _ if word.is_any(&["prompt", "pro"]) => Opening::Prompt,
        _ if word.is_any(&["rem", "remark"]) => Opening::Remark,
        _ if word.is_any(&["show", "sho"]) && rest.eat(&["errors", "error", "err"]) => Opening::Display,
        _ if word.is("whenever") => Opening::Whenever,
        _ if word.is_any(&["exit", "quit"]) && !rest.eat(&["when"]) => Opening::Exit,
        _ if word.is_any(DISPLAY_COMMANDS) => Opening::Display,
        _ => Opening::Foreign(FOREIGN_COMMANDS.iter().find(|(names, _)| word.is_any(names))?.1),
    })
}

/// No PL/SQL statement starts with one of BEGIN's options followed by another word.
fn begins_transaction(mut rest: Lexer<'_>) -> bool {
    match rest.next() {
        None | Some(Token::Symbol(b';')) => true,
        Some(token) => {
            token.is_any(TRANSACTION_WORDS)
                && matches!(rest.next(), None | Some(Token::Word(_) | Token::Symbol(b';' | b',')))
        }
    }
}

fn declares_cursor(mut rest: Lexer<'_>) -> bool {
    rest.next();
    while rest.eat(CURSOR_OPTIONS) {}
    rest.eat(&["cursor"])
}

fn creation(mut rest: Lexer<'_>) -> Option<Opening> {
    while rest.eat(&["or", "replace", "editionable", "noneditionable", "constraint"]) {}
    let kind = rest.next()?;
    if kind.is("type") {
        return Some(if rest.eat(&["body"]) { Opening::Stored("type bodies") } else { Opening::Definition });
    }
    [
        ("procedure", "stored procedures"),
        ("function", "stored functions"),
        ("package", "packages"),
        ("trigger", "triggers"),
    ]
    .into_iter()
    .find_map(|(keyword, plural)| kind.is(keyword).then_some(Opening::Stored(plural)))
}

fn setting(mut rest: Lexer<'_>) -> Option<Opening> {
    let (name, value) = (rest.next()?, rest.next()?);
    if name.is_any(&["serveroutput", "serverout"]) {
        return Some(Opening::ServerOutput(!value.is("off")));
    }
    if name.is_any(DISPLAY_SETTINGS) || (name.is("time") && value.is_any(&["on", "off"])) {
        return (!matches!(value, Token::Symbol(b'.' | b'='))).then_some(Opening::Display);
    }
    if name.is_any(SET_WORDS) || value.is_any(&["to", "from"]) || matches!(value, Token::Symbol(b'.' | b'=')) {
        return None;
    }
    let hint = "Statements commit by themselves unless START TRANSACTION comes first.";
    Some(if name.is_any(&["autocommit", "auto"]) { Opening::Foreign(hint) } else { Opening::UnknownSetting })
}
