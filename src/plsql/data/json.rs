//! JSON in a block: the type JSON, which is text, and `JSON_OBJECT_T` and its relatives, which are trees.

use std::borrow::Cow;
use std::sync::Arc;

use pgaq_storage::PayloadType;
use pgaq_values::json::MAX_DEPTH;
use pgaq_values::{Error, Formatting, Result, json, payload, text};
use serde_json::Value as Json;

use super::{Datum, number, objects};
use crate::plsql::limits::{self, MAX_BLOCK_BYTES};

const SYNTAX_ERROR: u32 = 40_441;

/// What a variable for a tree may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JsonNodeKind {
    Element,
    Object,
    Array,
}

#[derive(Clone, Debug)]
pub struct Tree {
    json: Json,
    weight: usize,
    /// It was read from within another tree, which in Oracle would change with it.
    is_part: bool,
}

impl JsonNodeKind {
    pub fn name(self) -> &'static str {
        match self {
            JsonNodeKind::Element => "JSON_ELEMENT_T",
            JsonNodeKind::Object => "JSON_OBJECT_T",
            JsonNodeKind::Array => "JSON_ARRAY_T",
        }
    }

    pub fn of(json: &Json) -> JsonNodeKind {
        match json {
            Json::Object(_) => JsonNodeKind::Object,
            Json::Array(_) => JsonNodeKind::Array,
            _ => JsonNodeKind::Element,
        }
    }

    pub fn convert(self, value: Datum) -> Result<Datum> {
        let value = if matches!(value, Datum::Tree(_)) { value } else { Tree::whole(parse(&value)?.into_owned()) };
        match &value {
            Datum::Tree(tree) if self == JsonNodeKind::Element || self == JsonNodeKind::of(&tree.json) => Ok(value),
            _ => Err(value.mismatch(self.name())),
        }
    }
}

impl Tree {
    pub fn whole(json: Json) -> Datum {
        Datum::Tree(Arc::new(Tree { weight: measure(&json).0, json, is_part: false }))
    }

    pub fn part(json: &Json) -> Datum {
        Datum::Tree(Arc::new(Tree { weight: measure(json).0, json: json.clone(), is_part: true }))
    }

    pub fn json(&self) -> &Json {
        &self.json
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Lets `change` add a child to the root, or take one away. It returns the child that it removed or replaced.
    ///
    /// Oracle's trees are references. A change that would show through another variable there is refused here.
    pub fn change(
        tree: &mut Arc<Tree>,
        key_bytes: usize,
        child: Option<Json>,
        change: impl FnOnce(&mut Json, Json) -> Option<Json>,
    ) -> Result<()> {
        let tree = Arc::get_mut(tree).filter(|tree| !tree.is_part).ok_or_else(|| {
            let hint = "Change a copy made with its method clone, and put that where it belongs.";
            Error::unsupported("JSON that is part of other JSON, or is in two variables, cannot be changed", hint)
        })?;
        let (added, depth) = child.as_ref().map(measure).map_or((0, 0), |(weight, depth)| (key_bytes + weight, depth));
        if depth >= MAX_DEPTH {
            return Err(limits::too_deep("the JSON nests", MAX_DEPTH));
        } else if tree.weight + added > MAX_BLOCK_BYTES {
            return Err(limits::exceeded("the JSON", MAX_BLOCK_BYTES, "bytes"));
        }
        let removed = change(&mut tree.json, child.unwrap_or_default());
        tree.weight = (tree.weight + added).saturating_sub(removed.map_or(0, |old| key_bytes + measure(&old).0));
        Ok(())
    }
}

/// Its weight, and how many arrays and objects lie within one another.
fn measure(json: &Json) -> (usize, usize) {
    let add = |(weight, depth): (usize, usize), (key_bytes, child): (usize, &Json)| {
        let (inner_weight, inner_depth) = measure(child);
        (weight + key_bytes + inner_weight, depth.max(inner_depth + 1))
    };
    let own = size_of::<Json>() + size_of::<String>();
    match json {
        Json::Array(items) => items.iter().map(|item| (0, item)).fold((own, 1), add),
        Json::Object(members) => members.iter().map(|(key, member)| (key.len(), member)).fold((own, 1), add),
        Json::String(text) => (own + text.len(), 0),
        Json::Number(number) => (own + number.as_str().len(), 0),
        _ => (own, 0),
    }
}

/// The text of something that is given as a JSON document. It has yet to be checked.
fn document(value: &Datum) -> Result<Cow<'_, str>> {
    match value {
        Datum::Json(json) | Datum::Text(json) => Ok(Cow::Borrowed(json)),
        Datum::Raw(bytes) => text::utf8(bytes).map(Cow::Borrowed),
        _ => write(value),
    }
}

pub fn parse(value: &Datum) -> Result<Cow<'_, Json>> {
    match value {
        Datum::Tree(tree) => Ok(Cow::Borrowed(&tree.json)),
        _ => json::parse(&document(value)?).map(Cow::Owned).map_err(|error| error.with_ora(SYNTAX_ERROR)),
    }
}

/// Converts to the type JSON. A text stays as it was written.
pub fn convert(value: Datum) -> Result<Datum> {
    if matches!(value, Datum::Json(_)) {
        return Ok(value);
    }
    let json = document(&value)?;
    payload::check(&PayloadType::Json, json.as_bytes()).map_err(|error| error.with_ora(SYNTAX_ERROR))?;
    written(json.into_owned())
}

/// A value of type JSON, from text that is known to be valid.
pub fn written(json: String) -> Result<Datum> {
    Datum::check_length(json.len()).map(|()| Datum::Json(Arc::new(json)))
}

/// Writes any value as JSON. A text becomes a string.
pub fn write(value: &Datum) -> Result<Cow<'_, str>> {
    Ok(Cow::Owned(match value {
        Datum::Json(json) => return Ok(Cow::Borrowed(json)),
        Datum::Tree(tree) => tree.json.to_string(),
        Datum::Raw(_) | Datum::Interval(_) => json::quote(&value.to_text(&Formatting::DEFAULT)?),
        Datum::Record(_) | Datum::Collection(_) => {
            objects::encode(value).ok_or_else(|| value.mismatch("a scalar, JSON or a value of a stored type"))?
        }
        _ => json::to_json(&objects::attribute_value(value), &Formatting::DEFAULT),
    }))
}

/// What JSON is where a scalar is wanted. An array or an object is its text.
pub fn scalar(json: &Arc<String>) -> Result<Datum> {
    if json.trim_ascii_start().starts_with(['{', '[']) {
        return Ok(Datum::Text(json.clone()));
    }
    leaf(&json::parse(json)?)
}

/// NULL for an array or an object.
pub fn leaf(json: &Json) -> Result<Datum> {
    match json {
        Json::Bool(truth) => Ok(Datum::Bool(*truth)),
        Json::Number(number) => number::parse(number.as_str()),
        // No text in the protocol can hold character 0.
        Json::String(string) => text::utf8(string.as_bytes()).map(Datum::text),
        Json::Null | Json::Array(_) | Json::Object(_) => Ok(Datum::Null),
    }
}
