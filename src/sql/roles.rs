//! The grammar of CREATE, ALTER and DROP ROLE.

use pgaq_values::{Error, Kind, Result};

use super::lexer::Token;
use super::statement::{Password, RoleAttributes, RoleCommand};
use super::words::Words;

/// Options that say what holds for every role anyway. `createuser` spells them out.
const IMPLIED: &[&str] =
    &["login", "inherit", "noinherit", "nocreatedb", "nocreaterole", "noreplication", "nobypassrls", "encrypted"];
const NOT_BUILT: &[&str] = &[
    "createdb",
    "createrole",
    "replication",
    "bypassrls",
    "connection",
    "valid",
    "in",
    "role",
    "admin",
    "user",
    "sysid",
    "unencrypted",
    "rename",
    "set",
    "reset",
    "default",
    "temporary",
    "quota",
    "profile",
    "account",
];
const OPTIONS_HINT: &str = "A role's options are SUPERUSER or NOSUPERUSER, and PASSWORD 'text' or PASSWORD NULL.";

/// Parses what follows ROLE or USER. A syntax error quotes nothing, since any token may be a misplaced password.
pub fn parse(verb: &str, words: &mut Words<'_>) -> Result<RoleCommand> {
    let command = read(verb, words).and_then(|command| words.expect_end().map(|()| command));
    command.map_err(|error| match (error.kind(), error.position()) {
        (Kind::SyntaxError, Some(position)) => {
            let error = Error::syntax(format!("syntax error in {} ROLE", verb.to_ascii_uppercase()));
            let error = error.with_position(position);
            if verb == "drop" { error } else { error.with_hint(OPTIONS_HINT) }
        }
        _ => error,
    })
}

fn read(verb: &str, words: &mut Words<'_>) -> Result<RoleCommand> {
    Ok(match verb {
        "create" => RoleCommand::Create { name: name(words)?, change: options(words, true)? },
        "alter" => {
            let is_own = words.eat_any(&["current_user", "current_role", "session_user"]);
            RoleCommand::Alter { name: if is_own { None } else { Some(name(words)?) }, change: options(words, false)? }
        }
        _ => RoleCommand::Drop { if_exists: words.eat("if exists"), names: words.comma_separated(name)? },
    })
}

fn name(words: &mut Words<'_>) -> Result<String> {
    if words.peek().is_some_and(|token| token.is_any(&["current_user", "current_role", "session_user"])) {
        return Err(Error::new(Kind::ReservedName, "a role must be given by its name here"));
    }
    words.name()
}

fn options(words: &mut Words<'_>, is_new: bool) -> Result<RoleAttributes> {
    let (mut change, mut is_barred) = (RoleAttributes::default(), false);
    words.eat("with");
    while let Some(token) = words.peek() {
        let is_repeated = if words.eat_any(&["superuser", "nosuperuser"]) {
            change.superuser.replace(token.is("superuser")).is_some()
        } else if words.eat("password") {
            let password = if words.eat("null") { None } else { Some(Password(words.string()?)) };
            change.password.replace(password).is_some()
        } else if words.eat("identified by") {
            change.password.replace(Some(oracle_password(words)?)).is_some()
        } else if words.eat("nologin") {
            std::mem::replace(&mut is_barred, true)
        } else if words.eat_any(IMPLIED) {
            false
        } else if let Some(option) = NOT_BUILT.iter().find(|option| token.is(option)) {
            let message = format!("{} is not supported for a role", option.to_ascii_uppercase());
            return Err(Error::unsupported(message, OPTIONS_HINT));
        } else {
            return Err(words.unexpected());
        };
        if is_repeated {
            return Err(Error::syntax("conflicting or redundant options"));
        }
    }
    let has_no_password = change.password.as_ref().map_or(is_new, Option::is_none);
    if is_barred && !has_no_password {
        let hint = "A role can log in exactly when it has a password. Use PASSWORD NULL.";
        return Err(Error::unsupported("NOLOGIN is not supported for a role that may have a password", hint));
    }
    Ok(change)
}

/// Oracle writes a password as a name, and keeps its case. Tibero also takes a string.
fn oracle_password(words: &mut Words<'_>) -> Result<Password> {
    if words.peek().is_some_and(|token| token.is("values")) {
        return Err(Error::unsupported("Oracle's password hashes cannot be used", "Give the password itself."));
    }
    let bare = words.take(|token, text| matches!(token, Token::Word(_)).then(|| text.to_owned()));
    bare.map_or_else(|| words.string().or_else(|_| words.name()), Ok).map(Password)
}
