//! Arrays, records and series.

use std::collections::BTreeSet;

use pgaq_values::Type::{Bool, Int4, Int8, Interval, Numeric, Record, Text, TextArray, Timestamp, Timestamptz};
use pgaq_values::{Result, Value};

use super::{TypedArguments, check_size, invalid, moments, numeric};
use crate::context::QueryContext;
use crate::order::{self, compare};
use crate::tree::function::TypePattern::{Any, Array, Element, Exact};
use crate::tree::function::{RowIterator, SqlFunction, exact};

pub(super) fn functions() -> Vec<SqlFunction> {
    let (int, text) = (Exact(Int4), Exact(Text));
    let mut all = vec![
        SqlFunction::generic("array element", &[Array, int], Element, |_, a| {
            Ok(usize::try_from(a.int(1) - 1).ok().and_then(|at| a.items(0).get(at)).cloned().into())
        }),
        SqlFunction::generic("array slice", &[Array, int, int], Array, |_, a| {
            Ok(Value::Array(
                a.items(0).iter().take(a.int(2).max(0) as usize).skip(a.int(1).max(1) as usize - 1).cloned().collect(),
            ))
        }),
        SqlFunction::generic("cardinality", &[Array], int, |_, a| Ok(count(a.items(0).len()))),
        SqlFunction::generic("array_ndims", &[Array], int, |_, a| Ok((!a.items(0).is_empty()).then_some(1).into())),
        SqlFunction::generic("array_length", &[Array, int], int, |_, a| Ok(length(a).map(count).into())),
        SqlFunction::generic("array_upper", &[Array, int], int, |_, a| Ok(length(a).map(count).into())),
        SqlFunction::generic("array_lower", &[Array, int], int, |_, a| Ok(length(a).map(|_| 1).into())),
        SqlFunction::generic("array_position", &[Array, Element], int, |_, a| {
            Ok(a.items(0).iter().position(|item| compare(item, &a[1]).is_eq()).map(|at| count(at + 1)).into())
        })
        .lenient(),
        SqlFunction::generic("array_remove", &[Array, Element], Array, |_, a| {
            let rest = a.items(0).iter().filter(|item| compare(item, &a[1]).is_ne());
            Ok((!a[0].is_null()).then(|| Value::Array(rest.cloned().collect())).into())
        })
        .lenient(),
        SqlFunction::generic("array_to_string", &[Array, text], text, to_string),
        SqlFunction::generic("array_to_string", &[Array, text, text], text, to_string).lenient(),
        SqlFunction::new("string_to_array", &[Text, Text], TextArray, from_string).lenient(),
        SqlFunction::new("string_to_array", &[Text, Text, Text], TextArray, from_string).lenient(),
        SqlFunction::generic("@>", &[Array, Array], Exact(Bool), |_, a| {
            Ok(found(a.items(1), a.items(0)).all(|it| it).into())
        }),
        SqlFunction::generic("<@", &[Array, Array], Exact(Bool), |_, a| {
            Ok(found(a.items(0), a.items(1)).all(|it| it).into())
        }),
        SqlFunction::generic("&&", &[Array, Array], Exact(Bool), |_, a| {
            Ok(found(a.items(0), a.items(1)).any(|it| it).into())
        }),
        SqlFunction::new("row is null", &[Record, Bool], Bool, |_, a| {
            let negated = a.flag(1);
            Ok(if a[0].is_null() { !negated } else { a.items(0).iter().all(|field| field.is_null() != negated) }.into())
        })
        .lenient(),
        SqlFunction::generic("greatest of", &[Element], Element, |_, a| {
            Ok(present(a).rev().max_by(|a, b| compare(a, b)).cloned().into())
        })
        .lenient()
        .variadic(),
        SqlFunction::generic("least of", &[Element], Element, |_, a| {
            Ok(present(a).min_by(|a, b| compare(a, b)).cloned().into())
        })
        .lenient()
        .variadic(),
        SqlFunction::generic("num_nonnulls", &[Any, Any], int, |_, a| Ok(count(present(a).count())))
            .lenient()
            .variadic(),
        SqlFunction::generic("num_nulls", &[Any, Any], int, |_, a| Ok(count(a.len() - present(a).count())))
            .lenient()
            .variadic(),
    ];
    all.extend(joins());
    all.extend(series());
    all
}

fn joins() -> impl Iterator<Item = SqlFunction> {
    let both = ["||", "array_cat"].map(|name| {
        SqlFunction::generic(name, &[Array, Array], Array, |_, a| {
            Ok(present(a).next().map(|_| Value::Array([a.items(0), a.items(1)].concat())).into())
        })
    });
    let after = ["||", "array_append"].map(|name| {
        SqlFunction::generic(name, &[Array, Element], Array, |_, a| Ok(Value::Array([a.items(0), &a[1..]].concat())))
    });
    let before = ["||", "array_prepend"].map(|name| {
        SqlFunction::generic(name, &[Element, Array], Array, |_, a| Ok(Value::Array([&a[..1], a.items(1)].concat())))
    });
    [both, after, before].into_iter().flatten().map(SqlFunction::lenient)
}

fn series() -> Vec<SqlFunction> {
    let mut all = vec![
        SqlFunction::series("unnest", &[Array], &[("", Element)], |_, a| Ok(column(a.items(0).to_vec()))),
        SqlFunction::series("generate_subscripts", &[Array, Exact(Int4)], &[("", Exact(Int4))], |_, a| {
            Ok(column((1..=length(a).unwrap_or(0)).map(count)))
        }),
        SqlFunction::series("_pg_expandarray", &[Array], &[("x", Element), ("n", Exact(Int4))], |_, a| {
            let items = a.items(0).to_vec();
            Ok(Box::new(items.into_iter().zip(1..).map(|(item, number)| Ok(vec![item, Value::Int4(number)]))))
        }),
    ];
    for ty in [Int4, Int8, Numeric] {
        all.extend([2, 3].map(|given| {
            SqlFunction::series("generate_series", &vec![Exact(ty); given], &[("", Exact(ty))], generate)
        }));
    }
    all.extend(
        [Timestamptz, Timestamp].map(|ty| {
            SqlFunction::series("generate_series", &exact(&[ty, ty, Interval]), &[("", Exact(ty))], generate)
        }),
    );
    all
}

/// The rows of a function of one column.
pub(super) fn column(values: impl IntoIterator<Item = Value, IntoIter: Send + 'static>) -> RowIterator {
    Box::new(values.into_iter().map(|value| Ok(vec![value])))
}

pub(super) fn count(count: usize) -> Value {
    Value::Int4(i32::try_from(count).unwrap_or(i32::MAX))
}

fn present(values: &[Value]) -> impl DoubleEndedIterator<Item = &Value> {
    values.iter().filter(|value| !value.is_null())
}

/// The length of the dimension that the second argument names, if the array has it.
fn length(arguments: &[Value]) -> Option<usize> {
    Some(arguments.items(0).len()).filter(|&length| length > 0 && arguments.int(1) == 1)
}

/// Whether each of `items` is in `array`. NULL never is.
fn found(items: &[Value], array: &[Value]) -> impl Iterator<Item = bool> {
    let keys: BTreeSet<_> = present(array).map(|item| order::key([item])).collect();
    items.iter().map(move |item| keys.contains(&order::key([item])))
}

fn to_string(cx: &QueryContext, arguments: &[Value]) -> Result<Value> {
    let shown =
        arguments.items(0).iter().map(|item| if item.is_null() { arguments.get(2).unwrap_or(item) } else { item });
    let texts: Vec<_> = shown.filter(|item| !item.is_null()).map(|item| item.to_text(cx.formatting())).collect();
    check_size(texts.len().saturating_mul(arguments.text(1).len()))?;
    Ok((!arguments[0].is_null() && !arguments[1].is_null()).then(|| texts.join(arguments.text(1))).into())
}

fn from_string(_: &QueryContext, arguments: &[Value]) -> Result<Value> {
    let pieces: Vec<_> = match (arguments[0].as_str(), arguments[1].as_str()) {
        (None, _) => return Ok(Value::Null),
        (Some(""), _) => Vec::new(),
        (Some(text), None) => text.split_inclusive(|_| true).collect(),
        (Some(text), Some("")) => vec![text],
        (Some(text), Some(separator)) => text.split(separator).collect(),
    };
    check_size(pieces.len() * size_of::<Value>())?;
    let null = arguments.get(2).and_then(Value::as_str);
    Ok(Value::Array(pieces.into_iter().map(|piece| (Some(piece) != null).then_some(piece).into()).collect()))
}

fn generate(cx: &QueryContext, arguments: &[Value]) -> Result<RowIterator> {
    let (start, stop, zone) = (arguments[0].clone(), arguments[1].clone(), cx.formatting().time_zone);
    let step =
        arguments.get(2).cloned().map_or_else(|| pgaq_values::cast(Value::Int4(1), start.ty(), cx.formatting()), Ok)?;
    let direction = match &step {
        Value::Numeric(step) => step.cmp(&0.into()),
        Value::Interval(step) => order::interval_micros(step).cmp(&0),
        step => step.as_i64().cmp(&Some(0)),
    };
    if direction.is_eq() {
        return Err(invalid("step size cannot equal zero"));
    }
    let advance = move |last: &Result<Value>| match (last.as_ref().ok()?, &step) {
        (Value::Int4(last), Value::Int4(step)) => last.checked_add(*step).map(|next| Ok(next.into())),
        (Value::Int8(last), Value::Int8(step)) => last.checked_add(*step).map(|next| Ok(next.into())),
        (Value::Numeric(last), Value::Numeric(step)) => Some(numeric::add(last, step).map(Value::from)),
        (last, Value::Interval(step)) => Some(moments::advance(last, *step, zone)),
        _ => None,
    };
    let values = std::iter::successors(Some(Ok(start)), advance);
    let values = values.take_while(move |value| !value.as_ref().is_ok_and(|value| compare(value, &stop) == direction));
    Ok(Box::new(values.map(|value| Ok(vec![value?]))))
}
