//! The functions that make and read JSON. The parser turns their clauses into a last argument.

use pgaq_values::json_path::{self, Step};
use pgaq_values::{Error, Kind, Result};
use serde_json::Value as Json;

use super::texts::sized;
use super::{Builtin, BuiltinArguments, lenient, slow, strict, typed};
use crate::plsql::data::{Datum, Ty, json};

pub static ALL: &[Builtin] = &[
    typed(strict("json", 1..=1, |a| json::convert(a.values[0].clone())), || Ty::Json),
    typed(lenient("json_object", 1..=usize::MAX, object), || Ty::Json),
    typed(lenient("json_array", 1..=usize::MAX, array), || Ty::Json),
    slow(strict("json_serialize", 2..=2, serialize)),
    slow(strict("json_value", 3..=3, value)),
    slow(typed(strict("json_query", 3..=3, query), || Ty::Json)),
    slow(strict("json_exists", 3..=3, |a| at_path(a, |found| Ok(Datum::Bool(!found.is_empty()))))),
];

pub static IS_JSON: Builtin =
    slow(strict("is json", 1..=1, |a| Ok(Datum::Bool(json::convert(a.values[0].clone()).is_ok()))));

/// The arguments, and whether the function's clause holds: PRETTY, ABSENT ON NULL or ERROR ON ERROR.
fn with_clause<'a>(a: &BuiltinArguments<'a>) -> (&'a [Datum], bool) {
    a.values.split_last().map_or((&[], false), |(clause, values)| (values, matches!(clause, Datum::Bool(true))))
}

fn list(ends: [char; 2], items: impl Iterator<Item = Result<String>>) -> Result<Datum> {
    let mut text = String::from(ends[0]);
    for (index, item) in items.enumerate() {
        text.extend([if index == 0 { "" } else { "," }, &item?]);
        Datum::check_length(text.len())?;
    }
    text.push(ends[1]);
    json::written(text)
}

fn object(a: &BuiltinArguments<'_>) -> Result<Datum> {
    let (values, skips_null) = with_clause(a);
    let members = values.as_chunks().0.iter().filter(|[_, value]| !(skips_null && value.is_null()));
    let member = |[key, value]: &[Datum; 2]| match key {
        Datum::Null => Err(Error::new(Kind::NullValueNotAllowed, "a JSON key may not be NULL").with_ora(40_595)),
        _ => Ok(format!("{}:{}", pgaq_values::json::quote(&key.to_text(a.formatting)?), json::write(value)?)),
    };
    list(['{', '}'], members.map(member))
}

fn array(a: &BuiltinArguments<'_>) -> Result<Datum> {
    let (values, skips_null) = with_clause(a);
    let items = values.iter().filter(|value| !(skips_null && value.is_null()));
    list(['[', ']'], items.map(|item| json::write(item).map(String::from)))
}

fn serialize(a: &BuiltinArguments<'_>) -> Result<Datum> {
    let document = json::parse(&a.values[0])?;
    sized(if with_clause(a).1 { format!("{document:#}") } else { document.to_string() })
}

fn value(a: &BuiltinArguments<'_>) -> Result<Datum> {
    at_path(a, |found| match only(found)? {
        Json::Array(_) | Json::Object(_) => Err(no_value("the path leads to an array or an object", 40_456)),
        scalar => text_of(scalar),
    })
}

fn query(a: &BuiltinArguments<'_>) -> Result<Datum> {
    at_path(a, |found| json::written(only(found)?.to_string()))
}

/// A string without its quotes, or a number or boolean as it is written. Anything else is NULL.
pub(super) fn text_of(scalar: &Json) -> Result<Datum> {
    if matches!(scalar, Json::Bool(_) | Json::Number(_)) {
        Ok(Datum::text(scalar.to_string()))
    } else {
        json::leaf(scalar)
    }
}

fn no_value(message: &str, number: u32) -> Error {
    Error::new(Kind::DataException, message).with_ora(number)
}

fn only<'j>(found: &[&'j Json]) -> Result<&'j Json> {
    match found {
        [only] => Ok(only),
        [] => Err(no_value("the path leads to no value", 40_462)),
        _ => Err(no_value("the path leads to several values", 40_470)),
    }
}

/// As in Oracle, a fault in the document or in what is found gives NULL, unless ERROR ON ERROR asks for it.
fn at_path(a: &BuiltinArguments<'_>, result: impl FnOnce(&[&Json]) -> Result<Datum>) -> Result<Datum> {
    let path = a.text(1)?;
    let steps = json_path::parse(&path)?;
    let outcome = json::parse(&a.values[0]).and_then(|document| result(&steps.iter().fold(vec![&*document], follow)));
    match outcome {
        Err(error) if !with_clause(a).1 && error.sqlstate().starts_with("22") => Ok(Datum::Null),
        outcome => outcome,
    }
}

fn follow<'j>(found: Vec<&'j Json>, step: &Step<'_>) -> Vec<&'j Json> {
    let lists = found.into_iter().map(|json| json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice));
    step.follow(lists, |json, key| json.get(key))
}
