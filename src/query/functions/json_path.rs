//! The functions that take a SQL/JSON path.

use pgaq_values::Type::{Bool, Json, Jsonb, Text};
use pgaq_values::json::kind;
use pgaq_values::{Result, Type, Value, cast, json_path};

use super::TypedArguments;
use super::json::{elements, member, shown};
use crate::context::QueryContext;
use crate::tree::function::SqlFunction;

pub(super) fn functions() -> Vec<SqlFunction> {
    let mut all = vec![
        SqlFunction::table("jsonb_path_query", &[Jsonb, Text], &[("", Jsonb)], |cx, a| {
            Ok(find(cx, a.text(0), a.text(1))?.into_iter().map(|item| vec![shown(Some(item), Jsonb)]).collect())
        }),
        of_matches("jsonb_path_query_first", Jsonb, Jsonb, |found| shown(found.first().copied(), Jsonb)),
        of_matches("jsonb_path_exists", Jsonb, Bool, |found| (!found.is_empty()).into()),
    ];
    for ty in [Jsonb, Json, Text] {
        all.push(of_matches("json_exists", ty, Bool, |found| (!found.is_empty()).into()));
        all.push(of_matches("json_value", ty, Text, |found| match *found {
            [only] if !matches!(kind(only), "object" | "array") => shown(Some(only), Text),
            _ => Value::Null,
        }));
    }
    all.into_iter().map(SqlFunction::slow).collect()
}

fn of_matches(name: &'static str, document: Type, returns: Type, result: fn(&[&str]) -> Value) -> SqlFunction {
    SqlFunction::new(name, &[document, Text], returns, move |cx, a| {
        let document = [cast(a[0].clone(), Jsonb, cx.formatting())?];
        Ok(result(&find(cx, document.text(0), a.text(1))?))
    })
}

fn find<'a>(cx: &QueryContext, document: &'a str, path: &str) -> Result<Vec<&'a str>> {
    json_path::parse(path)?.iter().try_fold(vec![document], |found, step| {
        cx.spend(found.iter().map(|item| item.len()).sum())?;
        Ok(step.follow(found.into_iter().map(|item| elements(item).unwrap_or_else(|| vec![item])), member))
    })
}
