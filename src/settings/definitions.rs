//! Every setting, with its default and the values that it takes.

use pgaq_storage::{MAX_PREPARED, Name};
use pgaq_values::limits::MAX_IDENTIFIER_BYTES;
use pgaq_values::{Error, Kind, Result, TimeZone, text};

use crate::encoding::ClientEncoding;
use crate::sql::Isolation;

pub struct SettingDefinition {
    pub name: &'static str,
    pub default: &'static str,
    domain: Domain,
    pub description: &'static str,
}

enum Domain {
    Fixed,
    Text,
    /// Text that other sessions see. As in PostgreSQL, it is cut short.
    Name,
    Bool,
    Integer(i32, i32),
    Milliseconds,
    Choice(&'static [&'static str]),
    /// PostgreSQL takes other values, but pgaq has only built the default.
    OnlyDefault,
    DateStyle,
    Encoding,
    Isolation,
    TimeZone,
}

// A default is text, so `max_identifier_length` and `max_prepared_transactions` spell these out.
const _: () = assert!(Name::MAX_BYTES == 122 && MAX_PREPARED == 10_000);

const NO_EFFECT: &str = "Accepted for clients that set it. It has no effect.";
const FACT: &str = "A fact about the server that clients ask for.";
const LEVELS: &[&str] =
    &["debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "notice", "warning", "error"];
const SYNC_LEVELS: &[&str] = &["on", "off", "local", "remote_write", "remote_apply"];

const fn setting(
    name: &'static str,
    default: &'static str,
    domain: Domain,
    description: &'static str,
) -> SettingDefinition {
    SettingDefinition { name, default, domain, description }
}

/// In alphabetical order, as SHOW ALL lists them.
pub static DEFINITIONS: &[SettingDefinition] = &[
    setting("application_name", "", Domain::Name, "The name that pg_stat_activity shows for this session."),
    setting("bytea_output", "hex", Domain::Choice(&["hex", "escape"]), "How bytea is written as text."),
    setting("check_function_bodies", "on", Domain::Bool, NO_EFFECT),
    setting("client_encoding", "UTF8", Domain::Encoding, "The client's character set."),
    setting("client_min_messages", "notice", Domain::Choice(LEVELS), "The least severe message that is sent."),
    setting("DateStyle", "ISO, MDY", Domain::DateStyle, "How dates are written. Always ISO."),
    setting("default_table_access_method", "heap", Domain::Text, NO_EFFECT),
    setting("default_tablespace", "", Domain::Text, NO_EFFECT),
    setting("default_transaction_deferrable", "off", Domain::Bool, NO_EFFECT),
    setting("default_transaction_isolation", "read committed", Domain::Isolation, "A new transaction's isolation."),
    setting("default_transaction_read_only", "off", Domain::Bool, "Whether a new transaction is read-only."),
    setting("escape_string_warning", "on", Domain::Bool, NO_EFFECT),
    setting("extra_float_digits", "1", Domain::Integer(-15, 3), "Above 0, floats are written exactly."),
    setting("geqo", "on", Domain::Bool, NO_EFFECT),
    setting("idle_in_transaction_session_timeout", "0", Domain::Milliseconds, "Ends a session idle in a transaction."),
    setting("idle_session_timeout", "0", Domain::Milliseconds, "Ends a session idle outside a transaction."),
    setting("in_hot_standby", "off", Domain::Fixed, FACT),
    setting("integer_datetimes", "on", Domain::Fixed, FACT),
    setting("IntervalStyle", "postgres", Domain::OnlyDefault, "How intervals are written."),
    setting("is_superuser", "off", Domain::Fixed, "Whether the user is a superuser."),
    setting("jit", "off", Domain::Bool, NO_EFFECT),
    setting("lc_collate", "C", Domain::Fixed, "Text sorts by its bytes."),
    setting("lc_ctype", "C.UTF-8", Domain::Fixed, FACT),
    setting("lc_messages", "C", Domain::Text, NO_EFFECT),
    setting("lc_monetary", "C", Domain::Text, NO_EFFECT),
    setting("lock_timeout", "0", Domain::Milliseconds, NO_EFFECT),
    setting("max_connections", "", Domain::Fixed, "The most sessions that the server takes."),
    setting("max_identifier_length", "122", Domain::Fixed, "The longest name of a queue, in bytes."),
    setting("max_index_keys", "32", Domain::Fixed, FACT),
    setting("max_prepared_transactions", "10000", Domain::Fixed, FACT),
    setting("password_encryption", "scram-sha-256", Domain::OnlyDefault, "How passwords are stored."),
    setting("role", "none", Domain::OnlyDefault, "A session keeps the role that it logged in with."),
    setting("row_security", "on", Domain::Bool, NO_EFFECT),
    setting("scram_iterations", "4096", Domain::OnlyDefault, "How often a password is hashed."),
    setting("search_path", "\"$user\", public", Domain::Text, NO_EFFECT),
    setting("server_encoding", "UTF8", Domain::Fixed, FACT),
    setting("server_version", "17.0", Domain::Fixed, "The version of PostgreSQL whose protocol pgaq speaks."),
    setting("server_version_num", "170000", Domain::Fixed, "server_version as a number."),
    setting("session_authorization", "", Domain::OnlyDefault, "The user who logged in."),
    setting("standard_conforming_strings", "on", Domain::OnlyDefault, "A backslash in '...' is itself."),
    setting("statement_timeout", "0", Domain::Milliseconds, "Cancels a statement that takes longer."),
    setting("synchronous_commit", "on", Domain::Choice(SYNC_LEVELS), "It has no effect: every commit is synced."),
    setting("TimeZone", "UTC", Domain::TimeZone, "The zone in which timestamps are read and written."),
    setting("transaction_deferrable", "off", Domain::Bool, NO_EFFECT),
    setting("transaction_isolation", "read committed", Domain::Isolation, "This transaction's isolation."),
    setting("transaction_read_only", "off", Domain::Bool, "Whether this transaction is read-only."),
    setting("transaction_timeout", "0", Domain::OnlyDefault, "Transactions have no time limit."),
    setting("work_mem", "4MB", Domain::Text, NO_EFFECT),
    setting("xmloption", "content", Domain::Choice(&["content", "document"]), NO_EFFECT),
];

pub fn find(name: &str) -> Option<&'static SettingDefinition> {
    DEFINITIONS.iter().find(|definition| definition.name.eq_ignore_ascii_case(name))
}

impl SettingDefinition {
    pub fn check_changeable(&self) -> Result<()> {
        match self.domain {
            Domain::Fixed => {
                Err(Error::new(Kind::CantChangeRuntimeParam, format!("parameter \"{}\" cannot be changed", self.name)))
            }
            _ => Ok(()),
        }
    }

    /// Checks a new value, and returns it as SHOW will give it.
    pub fn canonical(&self, value: &str, current: &str) -> Result<String> {
        let canonical = match self.domain {
            Domain::Fixed | Domain::Text => Some(value.to_owned()),
            Domain::Name => Some(value[..value.floor_char_boundary(MAX_IDENTIFIER_BYTES)].to_owned()),
            Domain::Bool => text::parse_bool(value).map(|on| on_or_off(on).to_owned()),
            Domain::Integer(min, max) => {
                value.trim().parse().ok().filter(|number| (min..=max).contains(number)).map(|n: i32| n.to_string())
            }
            Domain::Milliseconds => milliseconds(value).map(duration_text),
            Domain::Choice(choices) => {
                choices.iter().find(|choice| choice.eq_ignore_ascii_case(value)).map(|choice| (*choice).to_owned())
            }
            Domain::OnlyDefault if is_same(value, current) => Some(current.to_owned()),
            Domain::OnlyDefault => return Err(self.unsupported(value, current)),
            Domain::DateStyle => Some(date_style(value, current).ok_or_else(|| self.unsupported(value, "ISO"))?),
            Domain::Encoding => ClientEncoding::from_name(value).map(|encoding| encoding.name().to_owned()),
            Domain::Isolation => Isolation::from_name(value).transpose()?.map(|level| level.name().to_owned()),
            Domain::TimeZone => TimeZone::parse(value).ok().map(|zone| zone.to_string()),
        };
        canonical.ok_or_else(|| self.invalid(value))
    }

    fn invalid(&self, value: &str) -> Error {
        let message = format!("invalid value for parameter \"{}\": \"{value}\"", self.name);
        Error::new(Kind::InvalidParameterValue, message).with_hint(match self.domain {
            Domain::Bool => "Use on or off.".to_owned(),
            Domain::Integer(min, max) => format!("Use a whole number from {min} to {max}."),
            Domain::Milliseconds => "Use a number that is not negative, with us, ms, s, min, h or d.".to_owned(),
            Domain::Choice(choices) => format!("Available values: {}.", choices.join(", ")),
            Domain::Encoding => "Use UTF8, or another encoding that the manual lists.".to_owned(),
            Domain::TimeZone => "Use a name such as UTC or Asia/Seoul.".to_owned(),
            _ => format!("The default is \"{}\".", self.default),
        })
    }

    fn unsupported(&self, value: &str, supported: &str) -> Error {
        Error::unsupported(
            format!("setting \"{}\" to \"{value}\" is not supported", self.name),
            format!("Leave it at \"{supported}\"."),
        )
    }
}

pub fn on_or_off(on: bool) -> &'static str {
    if on { "on" } else { "off" }
}

fn is_same(value: &str, current: &str) -> bool {
    value.eq_ignore_ascii_case(current) || text::parse_bool(value).is_some_and(|on| on_or_off(on) == current)
}

const UNITS: [(&str, u64); 5] = [("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1_000), ("ms", 1)];

pub fn milliseconds(value: &str) -> Option<u64> {
    let value = value.trim();
    let number = value.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let scale = match &value[number.len()..] {
        "" => 1.0,
        "us" => 0.001,
        unit => UNITS.iter().find(|(name, _)| *name == unit)?.1 as f64,
    };
    let total = (number.trim_end().parse::<f64>().ok()? * scale).round();
    (0.0..=f64::from(i32::MAX)).contains(&total).then_some(total as u64)
}

fn duration_text(milliseconds: u64) -> String {
    match UNITS.iter().find(|(_, scale)| milliseconds > 0 && milliseconds.is_multiple_of(*scale)) {
        Some((unit, scale)) => format!("{}{unit}", milliseconds / scale),
        None => "0".to_owned(),
    }
}

fn date_style(value: &str, current: &str) -> Option<String> {
    let mut order = current.strip_prefix("ISO, ")?;
    for word in value.split(',') {
        order = match word.trim().to_ascii_uppercase().as_str() {
            "ISO" => order,
            "MDY" | "US" | "NONEURO" | "NONEUROPEAN" => "MDY",
            "DMY" | "EURO" | "EUROPEAN" => "DMY",
            "YMD" => "YMD",
            _ => return None,
        };
    }
    Some(format!("ISO, {order}"))
}
