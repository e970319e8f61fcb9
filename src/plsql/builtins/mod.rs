//! Oracle's everyday functions. Those that queries offer too are in `pgaq_values::functions`.

mod date_format;
mod dates;
mod jms;
mod json;
mod json_trees;
mod lobs;
mod members;
mod number_format;
mod numbers;
mod patterns;
mod raws;
mod texts;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::RangeInclusive;

use bigdecimal::RoundingMode;
use bytes::Bytes;
use pgaq_values::{Error, Formatting, Kind, Result};

use super::data::{Datum, Ty, compare, moment, number};
use super::exceptions::{self, NO_DATA_FOUND, value_error};
use super::raised::Raised;
use super::syntax::LineColumn;
pub use json::IS_JSON;
pub use members::{BuiltinProcedure, Member, ProcedureArguments, find_member};

const MAX_MESSAGE_BYTES: usize = 2_048;

pub struct Builtin {
    name: &'static str,
    pub arguments: RangeInclusive<usize>,
    /// Any NULL argument makes the result NULL.
    is_strict: bool,
    /// It may take long, however small its arguments.
    pub is_slow: bool,
    pub returns: fn() -> Ty,
    body: BuiltinBody,
}

type BuiltinBody = fn(&BuiltinArguments<'_>) -> Result<Datum>;

/// A call's arguments, and what a function may know of its block.
pub struct BuiltinArguments<'a> {
    pub values: &'a [Datum],
    pub formatting: &'a Formatting,
    pub user: &'a str,
    pub now: &'a dyn Fn() -> i64,
    pub handling: Option<&'a Raised>,
    pub block: &'a str,
}

const fn strict(name: &'static str, arguments: RangeInclusive<usize>, body: BuiltinBody) -> Builtin {
    Builtin { name, arguments, is_strict: true, is_slow: false, returns: || Ty::Any, body }
}

const fn lenient(name: &'static str, arguments: RangeInclusive<usize>, body: BuiltinBody) -> Builtin {
    Builtin { is_strict: false, ..strict(name, arguments, body) }
}

const fn slow(builtin: Builtin) -> Builtin {
    Builtin { is_slow: true, ..builtin }
}

const fn typed(builtin: Builtin, returns: fn() -> Ty) -> Builtin {
    Builtin { returns, ..builtin }
}

static GENERAL: &[Builtin] = &[
    lenient("nvl2", 3..=3, |a| Ok(a.values[if a.values[0].is_null() { 2 } else { 1 }].clone())),
    lenient("nullif", 2..=2, null_if),
    strict("greatest", 1..=usize::MAX, |a| extreme(a, Ordering::Greater)),
    strict("least", 1..=usize::MAX, |a| extreme(a, Ordering::Less)),
    strict("to_char", 1..=2, to_char),
    strict("to_clob", 1..=1, |a| Ty::TEXT.convert(a.values[0].clone(), a.formatting)),
    strict("to_blob", 1..=1, |a| Ty::RAW.convert(a.values[0].clone(), a.formatting)),
    strict("empty_clob", 0..=0, |_| Ok(Datum::Null)),
    strict("empty_blob", 0..=0, |_| Ok(Datum::Raw(Bytes::new()))),
    strict("user", 0..=0, |a| Ok(Datum::text(a.user.to_uppercase()))),
    strict("sys_context", 2..=2, context),
    strict("sys_guid", 0..=0, |_| Ok(Datum::Raw(Bytes::copy_from_slice(&rand::random::<[u8; 16]>())))),
    strict("sqlcode", 0..=0, |a| Ok(Datum::Integer(a.handling.map_or(0, Raised::code)))),
    strict("sqlerrm", 0..=1, error_message),
    strict("dbms_utility.format_error_stack", 0..=0, |a| {
        Ok(a.handling.map_or(Datum::Null, |raised| Datum::text(raised.message())))
    }),
    slow(strict("dbms_utility.format_error_backtrace", 0..=0, backtrace)),
    strict("dbms_utility.get_time", 0..=0, |a| Ok(Datum::Integer((a.now)() / 10_000 % i64::from(i32::MAX)))),
];

pub static RAISE_APPLICATION_ERROR: Builtin = lenient("raise_application_error", 3..=3, |a| {
    let (code, message) = (a.integer(0, 0)?, a.text(1)?);
    if !(-20_999..=-20_000).contains(&code) {
        let message = format!("raise_application_error takes a number from -20999 to -20000, not {code}");
        return Err(Error::new(Kind::InvalidParameterValue, message).with_ora(21_000));
    }
    let message = &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)];
    Err(Error::new(Kind::RaiseException, message).with_ora(code.unsigned_abs() as u32))
});

/// `name` is in lower case.
pub fn find(name: &str) -> Option<&'static Builtin> {
    let scalars = [GENERAL, texts::ALL, patterns::ALL, raws::ALL, numbers::ALL, dates::ALL, lobs::CONSTANTS];
    scalars.into_iter().chain([jms::ALL, json::ALL, json_trees::ALL]).flatten().find(|builtin| builtin.name == name)
}

/// A procedure that changes its first argument.
pub fn find_procedure(name: &str) -> Option<&'static BuiltinProcedure> {
    lobs::PROCEDURES.iter().find(|procedure| procedure.name == name)
}

impl Builtin {
    pub fn call(&self, arguments: &BuiltinArguments<'_>) -> Result<Datum> {
        if self.is_strict && arguments.values.iter().any(Datum::is_null) {
            Ok(Datum::Null)
        } else {
            (self.body)(arguments)
        }
    }
}

impl BuiltinArguments<'_> {
    /// One that is NULL or left out is empty.
    fn text(&self, index: usize) -> Result<Cow<'_, str>> {
        self.values.get(index).map_or(Ok(Cow::Borrowed("")), |value| value.to_text(self.formatting))
    }

    /// Without its fraction, and within 32 bits.
    fn integer(&self, index: usize, default: i64) -> Result<i64> {
        let given = self.values.get(index).filter(|value| !value.is_null());
        let integer = given.map_or(Ok(default), |value| number::integer(value, RoundingMode::Down))?;
        Ok(integer.clamp(i32::MIN.into(), i32::MAX.into()))
    }
}

fn out_of_range(what: &str) -> Error {
    value_error(Kind::InvalidParameterValue, format!("{what} is out of range"))
}

fn error_message(a: &BuiltinArguments<'_>) -> Result<Datum> {
    let code = a.integer(0, a.handling.map_or(0, Raised::code))?;
    let number = if code == 100 { NO_DATA_FOUND.number } else { code.unsigned_abs() as u32 };
    Ok(Datum::text(match a.handling {
        Some(raised) if raised.code() == code => raised.message(),
        _ if code == 0 => "ORA-0000: normal, successful completion".to_owned(),
        _ => format!("ORA-{number:05}: {}", exceptions::predefined_message(number).unwrap_or_default()),
    }))
}

fn context(a: &BuiltinArguments<'_>) -> Result<Datum> {
    match (a.text(0)?.to_lowercase().as_str(), a.text(1)?.to_lowercase().as_str()) {
        ("userenv", "current_user" | "session_user" | "current_schema") => Ok(Datum::text(a.user.to_uppercase())),
        _ => Err(Error::unsupported(
            "sys_context does not have this parameter",
            "It has CURRENT_USER, SESSION_USER and CURRENT_SCHEMA of USERENV.",
        )),
    }
}

fn backtrace(a: &BuiltinArguments<'_>) -> Result<Datum> {
    Ok(a.handling
        .map_or(Datum::Null, |raised| Datum::text(format!("ORA-06512: at {}", LineColumn::of(a.block, raised.at)))))
}

fn null_if(a: &BuiltinArguments<'_>) -> Result<Datum> {
    let (value, other) = (&a.values[0], &a.values[1]);
    let is_equal = !value.is_null() && !other.is_null() && compare(value, other, a.formatting)?.is_eq();
    Ok(if is_equal { Datum::Null } else { value.clone() })
}

fn extreme(a: &BuiltinArguments<'_>, beyond: Ordering) -> Result<Datum> {
    let keep = |best, value| compare(value, best, a.formatting).map(|order| if order == beyond { value } else { best });
    a.values[1..].iter().try_fold(&a.values[0], keep).cloned()
}

fn to_char(a: &BuiltinArguments<'_>) -> Result<Datum> {
    match a.values {
        [value] => Ty::TEXT.convert(value.clone(), a.formatting),
        [value, ..] if moment::is_moment(value) => {
            date_format::write(value, &a.text(1)?, a.formatting).map(Datum::text)
        }
        _ => number_format::write(&a.values[0], &a.text(1)?).map(Datum::text),
    }
}
