//! The grammar of transaction control, settings and alerts.

use pgaq_values::text::quoted_name;
use pgaq_values::{Error, Result};

use super::lexer::Token;
use super::roles;
use super::statement::{Isolation, SqlCommand, TransactionModes};
use super::words::Words;

const TRANSACTION_NOISE: &[&str] = &["work", "transaction"];

/// Parses the command that starts with `verb`, which has been taken and is in lower case. `None` if there is none.
pub fn parse(verb: &str, words: &mut Words<'_>) -> Result<Option<SqlCommand>> {
    Ok(Some(match verb {
        "begin" => {
            words.eat_any(TRANSACTION_NOISE);
            SqlCommand::Begin { modes: transaction_modes(words)?, tag: "BEGIN" }
        }
        "start" => {
            words.expect("transaction")?;
            SqlCommand::Begin { modes: transaction_modes(words)?, tag: "START TRANSACTION" }
        }
        "commit" | "rollback" if words.eat("prepared") => {
            SqlCommand::FinishPrepared { gid: words.string()?, commit: verb == "commit" }
        }
        "commit" | "end" => {
            words.eat_any(TRANSACTION_NOISE);
            SqlCommand::Commit { chain: chain(words) }
        }
        "rollback" | "abort" => {
            words.eat_any(TRANSACTION_NOISE);
            if verb == "rollback" && words.eat("to") {
                SqlCommand::RollbackTo(savepoint_name(words)?)
            } else {
                SqlCommand::Rollback { chain: chain(words) }
            }
        }
        "savepoint" => SqlCommand::Savepoint(words.name()?),
        "release" => SqlCommand::Release(savepoint_name(words)?),
        "prepare" if is_prepare_transaction(words.clone()) => {
            words.expect("transaction")?;
            SqlCommand::PrepareTransaction(words.string()?)
        }
        "set" => set(words)?,
        "reset" => SqlCommand::Reset(setting_or_all(words)?),
        "discard" => discard(words)?,
        "deallocate" => {
            eat_before_name(words, "prepare");
            SqlCommand::Deallocate(name_or_all(words)?)
        }
        "close" => SqlCommand::Close(name_or_all(words)?),
        "listen" => SqlCommand::Listen(dotted_name(words)?),
        "unlisten" if words.eat_symbol(b'*') => SqlCommand::Unlisten(None),
        "unlisten" => SqlCommand::Unlisten(Some(dotted_name(words)?)),
        "notify" => {
            let channel = words.name()?;
            SqlCommand::Notify {
                channel,
                payload: if words.eat_symbol(b',') { words.string()? } else { String::new() },
            }
        }
        "create" | "alter" | "drop" if !is_user_mapping(words.clone()) && words.eat_any(&["role", "user"]) => {
            SqlCommand::Role(roles::parse(verb, words)?)
        }
        _ => return Ok(None),
    }))
}

/// What follows SHOW or RESET. `None` is ALL.
pub fn setting_or_all(words: &mut Words<'_>) -> Result<Option<String>> {
    let spelled_out = [
        ("time zone", "timezone"),
        ("transaction isolation level", "transaction_isolation"),
        ("session authorization", "session_authorization"),
    ];
    if let Some((_, name)) = spelled_out.into_iter().find(|(phrase, _)| words.eat(phrase)) {
        return Ok(Some(name.to_owned()));
    }
    if words.eat("all") { Ok(None) } else { setting_name(words).map(Some) }
}

fn is_prepare_transaction(mut words: Words<'_>) -> bool {
    words.eat("transaction") && words.peek() == Some(Token::Text)
}

fn is_user_mapping(mut words: Words<'_>) -> bool {
    words.eat("user mapping") && words.eat_any(&["for", "if"])
}

fn chain(words: &mut Words<'_>) -> bool {
    words.peek().is_some() && !words.eat("and no chain") && words.eat("and chain")
}

fn savepoint_name(words: &mut Words<'_>) -> Result<String> {
    eat_before_name(words, "savepoint");
    words.name()
}

/// Takes an optional keyword, unless it is itself the name that must follow.
fn eat_before_name(words: &mut Words<'_>, keyword: &str) {
    let mut ahead = words.clone();
    if ahead.eat(keyword) && ahead.peek().is_some() {
        *words = ahead;
    }
}

fn name_or_all(words: &mut Words<'_>) -> Result<Option<String>> {
    if words.eat("all") { Ok(None) } else { words.name().map(Some) }
}

fn transaction_modes(words: &mut Words<'_>) -> Result<TransactionModes> {
    let mut modes = TransactionModes::default();
    while words.peek().is_some() {
        if words.eat("isolation level") {
            let levels = ["read committed", "read uncommitted", "repeatable read", "serializable"];
            let level = levels.into_iter().find(|level| words.eat(level)).and_then(Isolation::from_name);
            modes.isolation = Some(level.ok_or_else(|| words.unexpected())??);
        } else if words.eat("read only") {
            modes.read_only = Some(true);
        } else if words.eat("read write") {
            modes.read_only = Some(false);
        } else if !words.eat("not deferrable") {
            // DEFERRABLE only matters to SERIALIZABLE transactions.
            words.expect("deferrable")?;
        }
        words.eat_symbol(b',');
    }
    Ok(modes)
}

fn set(words: &mut Words<'_>) -> Result<SqlCommand> {
    if words.eat("session characteristics as transaction") {
        return transaction_modes(words).map(SqlCommand::SetSessionCharacteristics);
    }
    let local = !is_dotted(words.clone()) && words.eat("local");
    if !local && !is_dotted(words.clone()) && !words.clone().eat("session authorization") {
        words.eat("session");
    }
    if is_dotted(words.clone()) {
        return assignment(setting_name(words)?, false, local, words);
    }
    if words.eat("transaction snapshot") {
        return Err(Error::unsupported("SET TRANSACTION SNAPSHOT is not supported", "Use REPEATABLE READ."));
    } else if words.eat("transaction") {
        return transaction_modes(words).map(SqlCommand::SetTransaction);
    } else if words.eat("constraints") {
        words.until(&[]);
        return Ok(SqlCommand::Nothing("SET CONSTRAINTS"));
    } else if words.eat("time zone") {
        return Ok(SqlCommand::Set { name: "timezone".to_owned(), value: time_zone(words)?, local });
    }
    let spelled_out = [
        ("names", "client_encoding"),
        ("schema", "search_path"),
        ("session authorization", "session_authorization"),
        ("role", "role"),
    ];
    let spelled_out = spelled_out.into_iter().find(|(phrase, _)| words.eat(phrase));
    let name = spelled_out.map_or_else(|| setting_name(words), |(_, name)| Ok(name.to_owned()))?;
    assignment(name, spelled_out.is_some(), local, words)
}

/// Whether an application's setting comes next, whose first part may be a keyword: `session.user_id`.
fn is_dotted(mut words: Words<'_>) -> bool {
    words.take(|_, _| Some(())).is_some() && words.eat_symbol(b'.')
}

fn assignment(name: String, is_spelled_out: bool, local: bool, words: &mut Words<'_>) -> Result<SqlCommand> {
    if !words.eat("to") && !words.eat_symbol(b'=') && !is_spelled_out {
        return Err(words.unexpected());
    }
    let value = if words.eat("default") { None } else { Some(setting_value(&name, words)?) };
    Ok(SqlCommand::Set { name, value, local })
}

fn setting_name(words: &mut Words<'_>) -> Result<String> {
    dotted_name(words).map(|name| name.to_ascii_lowercase())
}

fn dotted_name(words: &mut Words<'_>) -> Result<String> {
    let mut name = words.name()?;
    while words.eat_symbol(b'.') {
        name.extend([".", &words.name()?]);
    }
    Ok(name)
}

fn setting_value(name: &str, words: &mut Words<'_>) -> Result<String> {
    let mut items = words.comma_separated(Words::option_value)?;
    if name == "search_path" {
        let is_plain = |schema: &str| schema.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        for schema in items.iter_mut().filter(|schema| schema.is_empty() || !is_plain(schema)) {
            *schema = quoted_name(schema);
        }
    }
    Ok(items.join(", "))
}

fn time_zone(words: &mut Words<'_>) -> Result<Option<String>> {
    if words.eat_any(&["local", "default"]) {
        return Ok(None);
    }
    if !words.eat("interval") {
        return words.option_value().map(Some);
    }
    // An interval counts east of Greenwich, as a bare number of hours does. In a string, the sign is POSIX's.
    let hours = pgaq_values::Interval::parse(&words.string()?)?.seconds() / 3600.0;
    words.eat("hour to minute");
    Ok(Some(hours.to_string()))
}

fn discard(words: &mut Words<'_>) -> Result<SqlCommand> {
    if words.eat("all") {
        return Ok(SqlCommand::DiscardAll);
    }
    let kinds = [
        ("plans", "DISCARD PLANS"),
        ("sequences", "DISCARD SEQUENCES"),
        ("temp", "DISCARD TEMP"),
        ("temporary", "DISCARD TEMP"),
    ];
    let kind = kinds.into_iter().find(|(keyword, _)| words.eat(keyword));
    kind.map(|(_, tag)| SqlCommand::Nothing(tag)).ok_or_else(|| words.unexpected())
}
