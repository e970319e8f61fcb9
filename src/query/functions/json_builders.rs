//! Making JSON of SQL values, spaced as PostgreSQL spaces it.

use pgaq_values::Type::{Json, Jsonb, Record};
use pgaq_values::json::{normalize, quote, to_json};
use pgaq_values::{Error, Kind, Result, Value};

use super::aggregates::{aggregate, firsts};
use super::{TypedArguments, invalid};
use crate::context::QueryContext;
use crate::tree::function::TypePattern::{Any, Exact};
use crate::tree::function::{CollectedRows, Fold, SqlFunction};

type Build = fn(&QueryContext, &[Value]) -> Result<String>;

pub(super) fn functions() -> Vec<SqlFunction> {
    let (json, jsonb) = (Exact(Json), Exact(Jsonb));
    let whole: Build = |cx, a| Ok(to_json(&a[0], cx.formatting()));
    let list: Build = |cx, a| Ok(array(cx, a.iter(), ", "));
    let pairs: Build = |cx, a| Ok(format!("{{{}}}", members(cx, a.chunks(2))?));
    let as_json =
        |name, build: Build| SqlFunction::generic(name, &[Any], json, move |cx, a| build(cx, a).map(Value::Json));
    let as_jsonb = |name, build: Build| SqlFunction::generic(name, &[Any], jsonb, move |cx, a| binary(build(cx, a)));
    vec![
        as_json("to_json", whole),
        as_json("row_to_json", whole),
        as_json("array_to_json", whole),
        as_jsonb("to_jsonb", whole),
        as_json("json_build_array", list).lenient().variadic(),
        as_jsonb("jsonb_build_array", list).lenient().variadic(),
        as_json("json_build_object", pairs).lenient().variadic(),
        as_jsonb("jsonb_build_object", pairs).lenient().variadic(),
        aggregate("json_agg", &[Any], json, Fold::Collect(|cx, rows| Ok(Value::Json(gathered(cx, rows))))).lenient(),
        aggregate(
            "json_agg of rows",
            &[Any],
            json,
            Fold::Collect(|cx, rows| Ok(Value::Json(array(cx, firsts(rows), ", \n ")))),
        )
        .lenient(),
        aggregate("jsonb_agg", &[Any], jsonb, Fold::Collect(|cx, rows| binary(Ok(gathered(cx, rows))))).lenient(),
        aggregate("json_object_agg", &[Any, Any], json, Fold::Collect(|cx, rows| keyed(cx, rows).map(Value::Json)))
            .lenient(),
        aggregate("jsonb_object_agg", &[Any, Any], jsonb, Fold::Collect(|cx, rows| binary(keyed(cx, rows)))).lenient(),
        SqlFunction::generic("named fields", &[Any, Exact(Record)], json, |cx, a| {
            Ok(Value::Json(named(cx, &a[0], a.items(1))))
        }),
    ]
}

fn binary(text: Result<String>) -> Result<Value> {
    normalize(&text?).map(Value::Jsonb)
}

fn array<'a>(cx: &QueryContext, items: impl Iterator<Item = &'a Value>, separator: &str) -> String {
    format!("[{}]", items.map(|item| to_json(item, cx.formatting())).collect::<Vec<_>>().join(separator))
}

fn gathered(cx: &QueryContext, rows: &CollectedRows) -> String {
    array(cx, firsts(rows), ", ")
}

fn keyed(cx: &QueryContext, rows: &CollectedRows) -> Result<String> {
    Ok(format!("{{ {} }}", members(cx, rows.iter().map(|row| &row[..2]))?))
}

fn members<'a>(cx: &QueryContext, pairs: impl Iterator<Item = &'a [Value]>) -> Result<String> {
    let member = |pair: &[Value]| match pair {
        [Value::Null, _] => Err(Error::new(Kind::NullValueNotAllowed, "null value not allowed for object key")),
        [Value::Array(_) | Value::Record(_) | Value::Json(_) | Value::Jsonb(_), _] => {
            Err(invalid("key value must be scalar, not array, composite, or json"))
        }
        [key, value] => {
            let key = to_json(key, cx.formatting());
            Ok(format!(
                "{} : {}",
                if key.starts_with('"') { key } else { quote(&key) },
                to_json(value, cx.formatting())
            ))
        }
        _ => Err(invalid("argument list must have even number of elements")),
    };
    Ok(pairs.map(member).collect::<Result<Vec<_>>>()?.join(", "))
}

/// `names` has, for each field of the records in `value`, its name and the names within it.
fn named(cx: &QueryContext, value: &Value, names: &[Value]) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|item| named(cx, item, names)).collect::<Vec<_>>().join(","))
        }
        Value::Record(fields) if fields.len() == names.len() => {
            let member = |(position, field)| {
                let entry = names.items(position);
                format!("{}:{}", quote(entry.text(0)), named(cx, field, entry.items(1)))
            };
            format!("{{{}}}", fields.iter().enumerate().map(member).collect::<Vec<_>>().join(","))
        }
        _ => to_json(value, cx.formatting()),
    }
}
