//! Aggregates and window functions.

use std::cmp::Ordering;

use bigdecimal::{BigDecimal, Signed};
use pgaq_values::Type::{Bool, Bytea, Float4, Float8, Int4, Int8, Interval, Numeric, Text};
use pgaq_values::{Error, Kind, Result, Type, Value};

use super::arithmetic::{INTEGERS, float_operation, integer};
use super::{TypedArguments, check_size, moments, numeric};
use crate::context::QueryContext;
use crate::order::{self, compare};
use crate::tree::function::TypePattern::{Any, Array, Element, Exact};
use crate::tree::function::{CollectedRows, Fold, FunctionBody, Ranking, SqlFunction, TypePattern, exact};
use crate::tree::relation::SortKey;

/// What an aggregate has made of its rows so far.
#[derive(Clone, Default)]
pub(crate) struct Accumulator {
    count: i64,
    /// The sum or the extreme of values that are integers underneath: see [`order::integer`]. No sum overflows it.
    total: i128,
    /// On the heap, so that the many groups that only count or add integers stay small.
    kept: Option<Box<KeptValues>>,
}

#[derive(Clone, Default)]
struct KeptValues {
    /// The sum or the extreme of any other values.
    value: Value,
    rows: Vec<Vec<Value>>,
}

impl Accumulator {
    /// Whether adding `input` would make it hold one more row of values.
    pub(crate) fn keeps(&self, fold: Fold, input: &[Value]) -> bool {
        match fold {
            Fold::Count => false,
            Fold::Collect(_) => true,
            _ => self.count == 0 && input.first().and_then(order::integer).is_none(),
        }
    }

    /// Adds a value by its [`order::integer`], to any fold but `Collect`.
    #[inline]
    pub(crate) fn add_integer(&mut self, fold: Fold, number: i64) {
        let number = i128::from(number);
        match fold {
            Fold::Extreme(wanted) if self.count == 0 || number.cmp(&self.total) == wanted => self.total = number,
            Fold::Sum | Fold::Average => self.total += number,
            _ => {}
        }
        self.count += 1;
    }

    pub(crate) fn add(&mut self, fold: Fold, input: &[Value]) -> Result<()> {
        if let (Some(number), false) = (input.first().and_then(order::integer), matches!(fold, Fold::Collect(_))) {
            self.add_integer(fold, number);
            return Ok(());
        }
        self.count += 1;
        if matches!(fold, Fold::Count) {
            return Ok(());
        }
        let kept = self.kept.get_or_insert_default();
        match (fold, input) {
            (Fold::Sum | Fold::Average | Fold::Extreme(_), [value]) if kept.value.is_null() => {
                kept.value = value.clone()
            }
            (Fold::Sum | Fold::Average, [value]) => kept.value = sum(&kept.value, value)?,
            (Fold::Extreme(wanted), [value]) if compare(value, &kept.value) != wanted.reverse() => {
                kept.value = value.clone()
            }
            (Fold::Collect(_), _) => kept.rows.push(input.to_vec()),
            _ => {}
        }
        Ok(())
    }

    /// Takes back a row that was added, if that can be done exactly.
    pub(crate) fn remove(&mut self, fold: Fold, input: &[Value]) -> bool {
        match (fold, input) {
            (Fold::Count, _) => {}
            (Fold::Sum | Fold::Average, [value]) if let Some(number) = value.as_i64() => {
                self.total -= i128::from(number)
            }
            _ => return false,
        }
        self.count -= 1;
        true
    }

    /// Sorts the collected rows by the keys that follow their `arguments`.
    pub(crate) fn sort(&mut self, arguments: usize, order: &[SortKey]) {
        let Some(kept) = &mut self.kept else { return };
        kept.rows.sort_by(|a, b| {
            let mut orderings = order.iter().zip(arguments..).map(|(key, at)| key.arrange(&a[at], &b[at]));
            orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
        });
    }

    pub(crate) fn result(&self, fold: Fold, cx: &QueryContext, ty: Type) -> Result<Value> {
        let count = || BigDecimal::from(self.count);
        let (value, rows) = self.kept.as_ref().map_or((&Value::Null, &[][..]), |kept| (&kept.value, &kept.rows[..]));
        match (fold, value) {
            (Fold::Count, _) => Ok(self.count.into()),
            _ if self.count == 0 => Ok(Value::Null),
            (Fold::Collect(finish), _) => finish(cx, rows),
            (Fold::Extreme(_), Value::Null) => Ok(order::from_integer(self.total as i64, ty)),
            (Fold::Sum, Value::Null) if ty == Numeric => Ok(BigDecimal::from(self.total).into()),
            (Fold::Sum, Value::Null) => integer(self.total, ty),
            (Fold::Average, Value::Null) => numeric::divide(&self.total.into(), &count()).map(Value::from),
            (Fold::Average, Value::Numeric(total)) => numeric::divide(total, &count()).map(Value::from),
            (Fold::Average, Value::Float8(total)) => Ok((total / self.count as f64).into()),
            (Fold::Average, Value::Interval(total)) => {
                moments::scale(*total, |part| part / self.count as f64).map(Value::from)
            }
            (_, value) => Ok(value.clone()),
        }
    }
}

fn sum(a: &Value, b: &Value) -> Result<Value> {
    match (a, b) {
        (Value::Numeric(a), Value::Numeric(b)) => numeric::add(a, b).map(Value::from),
        (Value::Interval(a), Value::Interval(b)) => moments::add_intervals(*a, *b).map(Value::from),
        (Value::Float4(a), Value::Float4(b)) => float_operation("+", (*a).into(), (*b).into(), Float4),
        (Value::Float8(a), Value::Float8(b)) => float_operation("+", *a, *b, Float8),
        _ => Err(Error::internal(format!("cannot sum values of type {}", a.ty()))),
    }
}

pub(super) fn aggregate(
    name: &'static str,
    parameters: &[TypePattern],
    returns: TypePattern,
    fold: Fold,
) -> SqlFunction {
    SqlFunction::with_body(name, parameters, returns, FunctionBody::Aggregate(fold))
}

fn typed(name: &'static str, parameters: &[Type], returns: Type, fold: Fold) -> SqlFunction {
    aggregate(name, &exact(parameters), Exact(returns), fold)
}

pub(super) fn functions() -> Vec<SqlFunction> {
    use Type::{Bpchar, Date, Oid, Time, Timestamp, Timestamptz};
    let (least, greatest) = (Fold::Extreme(Ordering::Less), Fold::Extreme(Ordering::Greater));
    let mut all = vec![
        typed("count", &[], Int8, Fold::Count),
        aggregate("count", &[Any], Exact(Int8), Fold::Count),
        typed("sum", &[Float4], Float4, Fold::Sum),
        typed("bool_and", &[Bool], Bool, least),
        typed("every", &[Bool], Bool, least),
        typed("bool_or", &[Bool], Bool, greatest),
        typed(
            "string_agg",
            &[Text, Text],
            Text,
            Fold::Collect(|_, rows| Ok(String::from_utf8_lossy_owned(joined(rows)?).into())),
        ),
        typed("string_agg", &[Bytea, Bytea], Bytea, Fold::Collect(|_, rows| joined(rows).map(Value::from))),
        aggregate(
            "array_agg",
            &[Element],
            Array,
            Fold::Collect(|_, rows| Ok(Value::Array(firsts(rows).cloned().collect()))),
        )
        .lenient(),
        aggregate("any_value", &[Element], Element, least),
        aggregate("mode", &[Element], Element, Fold::Collect(mode)),
        aggregate("percentile_disc", &[Element, Exact(Float8)], Element, Fold::Collect(percentile_disc)),
        aggregate("percentile_disc", &[Element, Exact(Type::Float8Array)], Array, Fold::Collect(percentile_disc)),
        typed("percentile_cont", &[Float8, Type::Float8Array], Type::Float8Array, Fold::Collect(percentile_cont)),
    ];
    for ty in INTEGERS {
        all.push(typed("sum", &[ty], if ty == Int8 { Numeric } else { Int8 }, Fold::Sum));
        all.push(typed("avg", &[ty], Numeric, Fold::Average));
    }
    for ty in [Float8, Numeric, Interval] {
        all.extend([typed("sum", &[ty], ty, Fold::Sum), typed("avg", &[ty], ty, Fold::Average)]);
    }
    all.extend(
        [Float8, Interval].map(|ty| typed("percentile_cont", &[ty, Float8], ty, Fold::Collect(percentile_cont))),
    );
    let ordered = [Text, Bpchar, Bytea, Float8, Float4, Numeric, Oid, Date, Time, Timestamp, Timestamptz, Interval];
    for shape in ordered.into_iter().chain(INTEGERS).chain([Type::Jsonb]).map(Exact).chain([Array]) {
        all.extend([aggregate("min", &[shape], shape, least), aggregate("max", &[shape], shape, greatest)]);
    }
    all.extend(spreads());
    all.extend(rankings());
    all
}

fn spreads() -> impl Iterator<Item = SqlFunction> {
    let folds = [
        ("variance", Fold::Collect(spread::<true, false>)),
        ("var_samp", Fold::Collect(spread::<true, false>)),
        ("var_pop", Fold::Collect(spread::<false, false>)),
        ("stddev", Fold::Collect(spread::<true, true>)),
        ("stddev_samp", Fold::Collect(spread::<true, true>)),
        ("stddev_pop", Fold::Collect(spread::<false, true>)),
    ];
    let types = [Float8, Numeric].into_iter().chain(INTEGERS);
    types
        .flat_map(move |ty| folds.map(|(name, fold)| typed(name, &[ty], if ty == Float8 { ty } else { Numeric }, fold)))
}

fn rankings() -> Vec<SqlFunction> {
    let window = |name, parameters: &[TypePattern], returns, ranking| {
        SqlFunction::with_body(name, parameters, returns, FunctionBody::Window(ranking))
    };
    let mut all = vec![
        window("row_number", &[], Exact(Int8), Ranking::RowNumber),
        window("rank", &[], Exact(Int8), Ranking::Rank),
        window("dense_rank", &[], Exact(Int8), Ranking::DenseRank),
        window("percent_rank", &[], Exact(Float8), Ranking::PercentRank),
        window("cume_dist", &[], Exact(Float8), Ranking::CumeDist),
        window("ntile", &[Exact(Int4)], Exact(Int4), Ranking::Ntile),
        window("first_value", &[Element], Element, Ranking::First),
        window("last_value", &[Element], Element, Ranking::Last),
        window("nth_value", &[Element, Exact(Int4)], Element, Ranking::Nth),
    ];
    for given in 1..=3 {
        let parameters = &[Element, Exact(Int4), Element][..given];
        all.extend(
            [("lag", -1), ("lead", 1)]
                .map(|(name, direction)| window(name, parameters, Element, Ranking::Shift(direction))),
        );
    }
    all
}

pub(super) fn firsts(rows: &CollectedRows) -> impl Iterator<Item = &Value> {
    rows.iter().map(|row| &row[0])
}

fn joined(rows: &CollectedRows) -> Result<Vec<u8>> {
    let pieces = || rows.iter().flat_map(|row| [row.bytes(1), row.bytes(0)]).skip(1);
    check_size(pieces().map(<[u8]>::len).sum())?;
    Ok(pieces().flatten().copied().collect())
}

fn mode(_: &QueryContext, rows: &CollectedRows) -> Result<Value> {
    let runs = rows.chunk_by(|a, b| compare(&a[0], &b[0]).is_eq());
    Ok(runs.rev().max_by_key(|run| run.len()).map(|run| run[0][0].clone()).unwrap_or_default())
}

/// What `pick` gives at the fraction that is asked for, or at each of an array of them.
fn at_fractions(asked: &Value, pick: &impl Fn(f64) -> Result<Value>) -> Result<Value> {
    match *asked {
        Value::Float8(fraction) if !(0.0..=1.0).contains(&fraction) => {
            Err(Error::new(Kind::NumericValueOutOfRange, format!("percentile value {fraction} is not between 0 and 1")))
        }
        Value::Float8(fraction) => pick(fraction),
        Value::Array(ref all) => all.iter().map(|one| at_fractions(one, pick)).collect::<Result<_>>().map(Value::Array),
        _ => Ok(Value::Null),
    }
}

fn percentile_disc(_: &QueryContext, rows: &CollectedRows) -> Result<Value> {
    let position = |fraction: f64| ((fraction * rows.len() as f64).ceil() as usize).max(1) - 1;
    at_fractions(&rows[0][1], &|fraction| Ok(rows[position(fraction)][0].clone()))
}

fn percentile_cont(_: &QueryContext, rows: &CollectedRows) -> Result<Value> {
    at_fractions(&rows[0][1], &|fraction| interpolate(rows, fraction * (rows.len() - 1) as f64))
}

fn interpolate(rows: &CollectedRows, place: f64) -> Result<Value> {
    let (low, high) = (&rows[place.floor() as usize], &rows[place.ceil() as usize]);
    match low[0] {
        _ if place.fract() == 0.0 => Ok(low[0].clone()),
        Value::Interval(start) => {
            let gap = moments::add_intervals(high.interval(0), moments::negate(start)?)?;
            moments::add_intervals(start, moments::scale(gap, |part| part * place.fract())?).map(Value::from)
        }
        _ => Ok((low.float(0) + place.fract() * (high.float(0) - low.float(0))).into()),
    }
}

/// The variance of a sample or of a population, or its root.
fn spread<const SAMPLE: bool, const ROOT: bool>(_: &QueryContext, rows: &CollectedRows) -> Result<Value> {
    let (count, freedom) = (rows.len() as i64, rows.len() as i64 - i64::from(SAMPLE));
    if freedom == 0 {
        return Ok(Value::Null);
    }
    if let Value::Float8(_) = rows[0][0] {
        let mean = rows.iter().map(|row| row.float(0)).sum::<f64>() / count as f64;
        let variance = rows.iter().map(|row| (row.float(0) - mean).powi(2)).sum::<f64>() / freedom as f64;
        return Ok(if ROOT { variance.sqrt() } else { variance }.into());
    }
    let (mut total, mut squares) = (BigDecimal::from(0), BigDecimal::from(0));
    for row in rows {
        let number = row[0].as_i64().map_or_else(|| row.numeric(0).clone(), BigDecimal::from);
        (total, squares) =
            (numeric::add(&total, &number)?, numeric::add(&squares, &numeric::multiply(&number, &number)?)?);
    }
    let excess = numeric::subtract(&numeric::multiply(&squares, &count.into())?, &numeric::multiply(&total, &total)?)?;
    if !excess.is_positive() {
        return Ok(BigDecimal::from(0).into());
    }
    let variance = numeric::divide(&excess, &(count * freedom).into())?;
    Ok(if ROOT { numeric::square_root_to(&variance, numeric::scale(&variance)) } else { variance }.into())
}
