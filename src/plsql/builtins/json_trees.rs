//! `JSON_OBJECT_T`, `JSON_ARRAY_T` and `JSON_ELEMENT_T`. A method takes a key of an object, or a position from 0.

use pgaq_values::Result;
use serde_json::Value as Json;

use super::json::text_of;
use super::members::{Member, ProcedureArguments, null_object, procedure};
use super::texts::sized;
use super::{Builtin, BuiltinArguments, BuiltinBody, lenient, slow, strict, typed};
use crate::plsql::data::json::{self, JsonNodeKind, Tree};
use crate::plsql::data::{Collection, Datum, Ty, number, supplied};

const KEY: &[&str] = &["key"];
const ELEMENT: fn() -> Ty = || Ty::Tree(JsonNodeKind::Element);
const OBJECT: fn() -> Ty = || Ty::Tree(JsonNodeKind::Object);
const ARRAY: fn() -> Ty = || Ty::Tree(JsonNodeKind::Array);

pub static ALL: &[Builtin] = &[
    slow(typed(strict("json_object_t", 0..=1, |a| construct(a, JsonNodeKind::Object)), OBJECT)),
    slow(typed(strict("json_object_t.parse", 1..=1, |a| construct(a, JsonNodeKind::Object)), OBJECT)),
    slow(typed(strict("json_object_t.load", 1..=1, |a| construct(a, JsonNodeKind::Object)), OBJECT)),
    slow(typed(strict("json_array_t", 0..=1, |a| construct(a, JsonNodeKind::Array)), ARRAY)),
    slow(typed(strict("json_array_t.parse", 1..=1, |a| construct(a, JsonNodeKind::Array)), ARRAY)),
    slow(typed(strict("json_array_t.load", 1..=1, |a| construct(a, JsonNodeKind::Array)), ARRAY)),
    slow(typed(strict("json_element_t.parse", 1..=1, |a| construct(a, JsonNodeKind::Element)), ELEMENT)),
    slow(typed(strict("json_element_t.load", 1..=1, |a| construct(a, JsonNodeKind::Element)), ELEMENT)),
];

pub(super) static MEMBERS: &[Member] = &[
    procedure("put", &["key", "val"], |target, change| put(target, change, &change.values[1])),
    procedure("put_null", KEY, |target, change| put(target, change, &Datum::Null)),
    procedure("remove", KEY, remove),
    procedure("append", &["val"], |target, change| append(target, &change.values[0])),
    procedure("append_null", &[], |target, _| append(target, &Datum::Null)),
    keyed("has", |a| Ok(Datum::Bool(child(a)?.is_some()))),
    keyed("get_string", |a| child(a)?.map_or(Ok(Datum::Null), text_of)),
    keyed("get_clob", |a| child(a)?.map_or(Ok(Datum::Null), text_of)),
    keyed("get_number", |a| Ok(scalar(a, child(a)?, Ty::Number))),
    keyed("get_boolean", |a| Ok(scalar(a, child(a)?, Ty::Bool))),
    keyed("get_date", |a| Ok(scalar(a, child(a)?, Ty::Date))),
    keyed("get_timestamp", |a| Ok(scalar(a, child(a)?, Ty::Timestamp { zoned: false, digits: 6 }))),
    Member::Function(typed(lenient("get", 2..=2, |a| part(a, |_| true)), ELEMENT), KEY),
    Member::Function(typed(lenient("get_object", 2..=2, |a| part(a, Json::is_object)), OBJECT), KEY),
    Member::Function(typed(lenient("get_array", 2..=2, |a| part(a, Json::is_array)), ARRAY), KEY),
    Member::Function(typed(lenient("get_keys", 1..=1, keys), || Ty::Collection(supplied::KEY_LIST.clone())), &[]),
    Member::Function(typed(lenient("clone", 1..=1, |a| Ok(Tree::whole(this(a)?.clone()))), ELEMENT), &[]),
    Member::Function(typed(lenient("to_json", 1..=1, |a| json::written(this(a)?.to_string())), || Ty::Json), &[]),
    plain("to_string", |a| sized(this(a)?.to_string())),
    plain("to_clob", |a| sized(this(a)?.to_string())),
    plain("stringify", |a| sized(this(a)?.to_string())),
    plain("to_number", |a| Ok(scalar(a, Some(this(a)?), Ty::Number))),
    plain("to_boolean", |a| Ok(scalar(a, Some(this(a)?), Ty::Bool))),
    plain("get_size", size),
    plain("is_object", |a| Ok(Datum::Bool(this(a)?.is_object()))),
    plain("is_array", |a| Ok(Datum::Bool(this(a)?.is_array()))),
    plain("is_scalar", |a| Ok(Datum::Bool(JsonNodeKind::of(this(a)?) == JsonNodeKind::Element))),
    plain("is_string", |a| Ok(Datum::Bool(this(a)?.is_string()))),
    plain("is_number", |a| Ok(Datum::Bool(this(a)?.is_number()))),
    plain("is_boolean", |a| Ok(Datum::Bool(this(a)?.is_boolean()))),
    plain("is_null", |a| Ok(Datum::Bool(this(a)?.is_null()))),
];

const fn plain(name: &'static str, body: BuiltinBody) -> Member {
    Member::Function(lenient(name, 1..=1, body), &[])
}

const fn keyed(name: &'static str, body: BuiltinBody) -> Member {
    Member::Function(lenient(name, 2..=2, body), KEY)
}

fn construct(a: &BuiltinArguments<'_>, node: JsonNodeKind) -> Result<Datum> {
    match a.values.first() {
        Some(document) => node.convert(document.clone()),
        None if node == JsonNodeKind::Array => Ok(Tree::whole(Json::Array(Vec::new()))),
        None => Ok(Tree::whole(Json::Object(serde_json::Map::new()))),
    }
}

fn this<'a>(a: &BuiltinArguments<'a>) -> Result<&'a Json> {
    if let Datum::Tree(tree) = &a.values[0] { Ok(tree.json()) } else { Err(null_object()) }
}

fn position(key: &Datum) -> Result<usize> {
    Ok(usize::try_from(number::small_integer(key)?).unwrap_or(usize::MAX))
}

fn child<'a>(a: &BuiltinArguments<'a>) -> Result<Option<&'a Json>> {
    Ok(match this(a)? {
        Json::Array(items) => items.get(position(&a.values[1])?),
        other => other.get(&*a.text(1)?),
    })
}

fn part(a: &BuiltinArguments<'_>, is_wanted: fn(&Json) -> bool) -> Result<Datum> {
    Ok(child(a)?.filter(|json| is_wanted(json)).map_or(Datum::Null, Tree::part))
}

/// As in Oracle, what is missing or of another type is NULL.
fn scalar(a: &BuiltinArguments<'_>, json: Option<&Json>, ty: Ty) -> Datum {
    json.and_then(|json| ty.convert(json::leaf(json).ok()?, a.formatting).ok()).unwrap_or_default()
}

fn size(a: &BuiltinArguments<'_>) -> Result<Datum> {
    Ok(match this(a)? {
        Json::Array(items) => items.len().into(),
        Json::Object(members) => members.len().into(),
        _ => Datum::Integer(1),
    })
}

fn keys(a: &BuiltinArguments<'_>) -> Result<Datum> {
    let keys = this(a)?.as_object().into_iter().flat_map(|members| members.keys());
    Collection::of(supplied::KEY_LIST.clone(), keys.map(|key| json::leaf(&key.as_str().into())))
}

/// Changes a tree whose root is of this kind.
fn edit(
    target: &mut Datum,
    root: JsonNodeKind,
    key_bytes: usize,
    value: Option<&Datum>,
    change: impl FnOnce(&mut Json, Json) -> Option<Json>,
) -> Result<()> {
    let child = value.map(|value| pgaq_values::json::parse(&json::write(value)?)).transpose()?;
    match target {
        Datum::Tree(tree) if JsonNodeKind::of(tree.json()) == root => Tree::change(tree, key_bytes, child, change),
        Datum::Null => Err(null_object()),
        _ => Err(target.mismatch(root.name())),
    }
}

fn put(target: &mut Datum, change: &ProcedureArguments<'_>, value: &Datum) -> Result<()> {
    let key = change.values[0].to_text(change.formatting)?;
    edit(target, JsonNodeKind::Object, key.len(), Some(value), |json, child| {
        json.as_object_mut()?.insert(key.to_string(), child)
    })
}

fn remove(target: &mut Datum, change: &ProcedureArguments<'_>) -> Result<()> {
    if matches!(target, Datum::Tree(tree) if tree.json().is_array()) {
        let index = position(&change.values[0])?;
        return edit(target, JsonNodeKind::Array, 0, None, |json, _| {
            json.as_array_mut().filter(|items| index < items.len()).map(|items| items.remove(index))
        });
    }
    let key = change.values[0].to_text(change.formatting)?;
    edit(target, JsonNodeKind::Object, key.len(), None, |json, _| json.as_object_mut()?.shift_remove(&*key))
}

fn append(target: &mut Datum, value: &Datum) -> Result<()> {
    edit(target, JsonNodeKind::Array, 0, Some(value), |json, child| {
        json.as_array_mut()?.push(child);
        None
    })
}
