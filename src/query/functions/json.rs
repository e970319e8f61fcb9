//! Reading and changing JSON. Reading slices the text, which keeps a json value as it was written.

use std::collections::HashMap;

use pgaq_values::Type::{Bool, Int4, Json, Jsonb, Text, TextArray};
use pgaq_values::json::{kind, parse, to_jsonb};
use pgaq_values::{Result, Type, Value};
use serde_json::Value as Tree;
use serde_json::value::RawValue;

use super::arrays::count;
use super::{TypedArguments, invalid};
use crate::context::QueryContext;
use crate::order;
use crate::tree::function::SqlFunction;

/// Declares a function under its names for json and for jsonb.
macro_rules! named_for {
    ($ty:expr, $rest:literal) => {
        if $ty == Json { concat!("json_", $rest) } else { concat!("jsonb_", $rest) }
    };
}

pub(super) fn functions() -> Vec<SqlFunction> {
    [Jsonb, Json].into_iter().flat_map(readers).chain(of_jsonb()).collect()
}

fn readers(ty: Type) -> Vec<SqlFunction> {
    let mut all = vec![
        SqlFunction::new(named_for!(ty, "typeof"), &[ty], Text, |_, a| Ok(kind(a.text(0)).into())),
        SqlFunction::new(named_for!(ty, "array_length"), &[ty], Int4, |_, a| {
            Ok(count(required(elements(a.text(0)), "array")?.len()))
        }),
        SqlFunction::new("json object", &[ty], ty, |_, a| {
            required((kind(a.text(0)) == "object").then(|| a[0].clone()), "object")
        }),
        SqlFunction::new("json member", &[ty, Text], ty, move |_, a| {
            Ok(shown(member(a.text(0), a.text(1)).filter(|&member| member != "null"), ty))
        }),
        SqlFunction::table(named_for!(ty, "object_keys"), &[ty], &[("", Text)], |_, a| {
            Ok(required(members(a.text(0)), "object")?.into_iter().map(|(name, _)| vec![name.into()]).collect())
        }),
    ];
    let forms = [
        (ty, ["->", "#>", named_for!(ty, "extract_path"), named_for!(ty, "array_elements"), named_for!(ty, "each")]),
        (
            Text,
            [
                "->>",
                "#>>",
                named_for!(ty, "extract_path_text"),
                named_for!(ty, "array_elements_text"),
                named_for!(ty, "each_text"),
            ],
        ),
    ];
    for (result, [step, path, extract_path, array_elements, each]) in forms {
        all.extend([
            SqlFunction::new(step, &[ty, Text], result, move |_, a| Ok(shown(member(a.text(0), a.text(1)), result))),
            SqlFunction::new(step, &[ty, Int4], result, move |_, a| Ok(shown(element(a.text(0), a.int(1)), result))),
            SqlFunction::new(path, &[ty, TextArray], result, move |_, a| {
                Ok(shown(follow(a.text(0), a.items(1)), result))
            }),
            SqlFunction::new(extract_path, &[ty, Text], result, move |_, a| {
                Ok(shown(follow(a.text(0), &a[1..]), result))
            })
            .variadic(),
            SqlFunction::table(array_elements, &[ty], &[("value", result)], move |_, a| {
                Ok(required(elements(a.text(0)), "array")?
                    .into_iter()
                    .map(|item| vec![shown(Some(item), result)])
                    .collect())
            }),
            SqlFunction::table(each, &[ty], &[("key", Text), ("value", result)], move |_, a| {
                let members = required(members(a.text(0)), "object")?.into_iter();
                Ok(members.map(|(name, member)| vec![name.into(), shown(Some(member), result)]).collect())
            }),
        ]);
    }
    all
}

fn required<T>(parts: Option<T>, kind: &str) -> Result<T> {
    parts.ok_or_else(|| invalid(format!("the JSON value is not an {kind}")))
}

pub(super) fn elements(json: &str) -> Option<Vec<&str>> {
    Some(serde_json::from_str::<Vec<&RawValue>>(json).ok()?.into_iter().map(RawValue::get).collect())
}

fn by_name(json: &str) -> Option<HashMap<String, &RawValue>> {
    serde_json::from_str(json).ok()
}

/// In the order of the text.
fn members(json: &str) -> Option<Vec<(String, &str)>> {
    let mut members: Vec<_> = by_name(json)?.into_iter().map(|(name, member)| (name, member.get())).collect();
    members.sort_by_key(|(_, member)| member.as_ptr());
    Some(members)
}

pub(super) fn member<'a>(json: &'a str, name: &str) -> Option<&'a str> {
    by_name(json)?.remove(name).map(RawValue::get)
}

/// A negative index counts from the end.
fn position(index: i64, length: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index + length as i64 } else { index }).ok().filter(|&at| at < length)
}

fn element(json: &str, index: i64) -> Option<&str> {
    let elements = elements(json)?;
    position(index, elements.len()).map(|at| elements[at])
}

fn follow<'a>(json: &'a str, path: &[Value]) -> Option<&'a str> {
    path.iter().try_fold(json.trim(), |json, step| match (kind(json), step.as_str()?) {
        ("array", index) => element(json, index.parse().ok()?),
        (_, name) => member(json, name),
    })
}

/// A part of a document as a value of type `ty`.
pub(super) fn shown(part: Option<&str>, ty: Type) -> Value {
    match (part, ty) {
        (None, _) | (Some("null"), Text) => Value::Null,
        (Some(part), Json) => Value::Json(part.to_owned()),
        (Some(part), Jsonb) => Value::Jsonb(part.to_owned()),
        (Some(part), _) => serde_json::from_str::<String>(part).unwrap_or_else(|_| part.to_owned()).into(),
    }
}

/// A function that changes its first argument.
fn edit(name: &'static str, parameters: &[Type], change: fn(&mut Tree, &[Value]) -> Result<()>) -> SqlFunction {
    SqlFunction::new(name, parameters, Jsonb, move |_, a| {
        let mut tree = parse(a.text(0))?;
        change(&mut tree, a).map(|()| Value::Jsonb(to_jsonb(&tree)))
    })
}

fn of_jsonb() -> Vec<SqlFunction> {
    let mut all = vec![
        SqlFunction::new("@>", &[Jsonb, Jsonb], Bool, |cx, a| contains_document(cx, a.text(0), a.text(1))).slow(),
        SqlFunction::new("<@", &[Jsonb, Jsonb], Bool, |cx, a| contains_document(cx, a.text(1), a.text(0))).slow(),
        SqlFunction::new("?|", &[Jsonb, TextArray], Bool, |_, a| {
            Ok(has_keys(a.text(0), a.items(1))?.any(|has| has).into())
        }),
        SqlFunction::new("?&", &[Jsonb, TextArray], Bool, |_, a| {
            Ok(has_keys(a.text(0), a.items(1))?.all(|has| has).into())
        }),
        SqlFunction::new("json kind", &[Text], Text, |cx, a| {
            Ok(Value::from_text(a.text(0), Json, cx.formatting()).map_or_default(|_| kind(a.text(0))).into())
        }),
        SqlFunction::new("jsonb_pretty", &[Jsonb], Text, |_, a| Ok(pretty(&parse(a.text(0))?, "\n").into())).slow(),
        edit("||", &[Jsonb, Jsonb], |tree, a| parse(a.text(1)).map(|other| concatenate(tree, other))),
        edit("-", &[Jsonb, Text], |tree, a| remove_keys(tree, &a[1..])),
        edit("-", &[Jsonb, TextArray], |tree, a| remove_keys(tree, a.items(1))),
        edit("-", &[Jsonb, Int4], |tree, a| {
            let items = required(tree.as_array_mut(), "array")?;
            position(a.int(1), items.len()).map(|at| items.remove(at));
            Ok(())
        }),
        edit("#-", &[Jsonb, TextArray], |tree, a| set(tree, a.items(1), None, false)),
        edit("jsonb_set", &[Jsonb, TextArray, Jsonb], |tree, a| set(tree, a.items(1), Some(parse(a.text(2))?), true)),
        edit("jsonb_set", &[Jsonb, TextArray, Jsonb, Bool], |tree, a| {
            set(tree, a.items(1), Some(parse(a.text(2))?), a.flag(3))
        }),
        edit("jsonb_strip_nulls", &[Jsonb], |tree, _| {
            strip_nulls(tree);
            Ok(())
        }),
    ];
    all.extend(["?", "jsonb_exists"].map(|name| {
        SqlFunction::new(name, &[Jsonb, Text], Bool, |_, a| Ok(has_keys(a.text(0), &a[1..])?.any(|has| has).into()))
    }));
    all
}

fn has_keys(json: &str, keys: &[Value]) -> Result<impl Iterator<Item = bool>> {
    let tree = parse(json)?;
    Ok(keys.iter().filter_map(Value::as_str).map(move |key| match &tree {
        Tree::Object(members) => members.contains_key(key),
        Tree::Array(items) => items.iter().any(|item| item == key),
        scalar => scalar == key,
    }))
}

fn is_scalar(tree: &Tree) -> bool {
    !tree.is_array() && !tree.is_object()
}

/// Only at the top does an array contain a bare scalar.
fn contains_document(cx: &QueryContext, whole: &str, part: &str) -> Result<Value> {
    let (whole, part) = (parse(whole)?, parse(part)?);
    let part = if whole.is_array() && is_scalar(&part) { Tree::Array(vec![part]) } else { part };
    contains(cx, &whole, &part).map(Value::from)
}

fn contains(cx: &QueryContext, whole: &Tree, part: &Tree) -> Result<bool> {
    // Two arrays take quadratic time.
    cx.spend(1)?;
    let in_any = |wholes: &[Tree], part| first(true, wholes.iter().map(|whole| contains(cx, whole, part)));
    match (whole, part) {
        (Tree::Object(whole), Tree::Object(part)) => {
            first(false, part.iter().map(|(name, part)| whole.get(name).map_or(Ok(false), |it| contains(cx, it, part))))
        }
        (Tree::Array(whole), Tree::Array(part)) => first(false, part.iter().map(|part| in_any(whole, part))),
        (Tree::Number(_), Tree::Number(_)) => Ok(order::json_key(whole) == order::json_key(part)),
        _ => Ok(whole == part),
    }
}

/// `any` if `decisive` is true and `all` otherwise, for tests that can fail.
fn first(decisive: bool, mut tests: impl Iterator<Item = Result<bool>>) -> Result<bool> {
    tests.find(|test| *test != Ok(!decisive)).unwrap_or(Ok(!decisive))
}

fn concatenate(tree: &mut Tree, other: Tree) {
    let listed = |tree| if let Tree::Array(items) = tree { items } else { vec![tree] };
    *tree = match (tree.take(), other) {
        (Tree::Object(members), Tree::Object(more)) => members.into_iter().chain(more).collect(),
        (first, second) => listed(first).into_iter().chain(listed(second)).collect(),
    };
}

fn remove_keys(tree: &mut Tree, keys: &[Value]) -> Result<()> {
    let keys: std::collections::HashSet<_> = keys.iter().filter_map(Value::as_str).collect();
    match tree {
        Tree::Object(members) => members.retain(|name, _| !keys.contains(name.as_str())),
        Tree::Array(items) => items.retain(|item| !item.as_str().is_some_and(|text| keys.contains(text))),
        _ => return Err(invalid("cannot delete from scalar")),
    }
    Ok(())
}

/// Replaces what a path leads to, or with no `new` removes it. Only its last step may be created.
fn set(mut tree: &mut Tree, path: &[Value], new: Option<Tree>, create: bool) -> Result<()> {
    if is_scalar(tree) {
        return Err(invalid("cannot set or delete a path in a scalar"));
    }
    let steps: Vec<_> =
        path.iter().map(Value::as_str).collect::<Option<_>>().ok_or_else(|| invalid("a path element is null"))?;
    let Some((last, before)) = steps.split_last() else { return Ok(()) };
    let index =
        |step: &str| Value::from_text(step, Int4, &pgaq_values::Formatting::DEFAULT).map(|index| [index].int(0));
    for step in before {
        let inner = match tree {
            Tree::Array(items) => position(index(step)?, items.len()).map(|at| &mut items[at]),
            other => other.get_mut(*step),
        };
        let Some(inner) = inner else { return Ok(()) };
        tree = inner;
    }
    match (tree, new) {
        (Tree::Object(members), Some(new)) if create || members.contains_key(*last) => {
            drop(members.insert((*last).to_owned(), new))
        }
        (Tree::Object(members), None) => drop(members.remove(*last)),
        (Tree::Array(items), new) => match (position(index(last)?, items.len()), new) {
            (Some(at), new) => drop(items.splice(at..=at, new)),
            (None, Some(new)) if create => items.insert(if index(last)? < 0 { 0 } else { items.len() }, new),
            (None, _) => {}
        },
        _ => {}
    }
    Ok(())
}

fn strip_nulls(tree: &mut Tree) {
    match tree {
        Tree::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(strip_nulls);
        }
        Tree::Array(items) => items.iter_mut().for_each(strip_nulls),
        _ => {}
    }
}

/// `margin` is a line break and the indentation of the line on which the value starts.
fn pretty(tree: &Tree, margin: &str) -> String {
    let inner = format!("{margin}    ");
    let (open, close, lines): (_, _, Vec<_>) = match tree {
        Tree::Array(items) => ('[', ']', items.iter().map(|item| format!("{inner}{}", pretty(item, &inner))).collect()),
        Tree::Object(members) => {
            let line = |(name, member): (&String, _)| {
                format!("{inner}{}: {}", Tree::from(name.as_str()), pretty(member, &inner))
            };
            ('{', '}', members.iter().map(line).collect())
        }
        scalar => return scalar.to_string(),
    };
    format!("{open}{}{margin}{close}", lines.join(","))
}
