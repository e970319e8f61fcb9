//! The value of a scalar for one row.

use std::borrow::Cow;

use pgaq_storage::Message;
use pgaq_values::{Error, Kind, Result, Type, Value, footprint};

use super::{Demand, Runner};
use crate::catalog;
use crate::columnar::{self, RowBatch};
use crate::functions::check_size;
use crate::order::compare;
use crate::schema::messages::MessageColumns;
use crate::schema::payload;
use crate::syntax::recurse;
use crate::tree::function::{FunctionBody, SqlFunction};
use crate::tree::scalar::{ColumnId, Comparison, Op, Scalar, Subquery, SubqueryKind, Test};

/// A list longer than this is hashed, if it is the same for all rows.
const SHORT_LIST: usize = 16;

/// Evaluating a scalar no deeper than this needs no check of the stack.
const SHALLOW: usize = 8;

/// Where a scalar's columns come from.
#[derive(Clone, Copy)]
pub(crate) enum Row<'a> {
    None,
    /// A column's id is its position.
    Values(&'a [Value]),
    /// The columns have consecutive ids, from `first`.
    Message {
        message: &'a Message,
        columns: &'a MessageColumns,
        first: usize,
    },
    Batch(&'a RowBatch, usize),
    /// A row of each side of a join.
    Pair {
        left: &'a RowBatch,
        left_row: u32,
        right: &'a RowBatch,
        right_row: u32,
    },
    /// A row with one more column.
    With(&'a Row<'a>, ColumnId, &'a Value),
}

fn truth(value: &Value) -> Option<bool> {
    if let Value::Bool(truth) = value { Some(*truth) } else { None }
}

/// A record's text doubles the quotes of the records and arrays within it, so each level counts its size twice.
fn record(fields: Vec<Value>) -> Result<Value> {
    fn nesting(values: &[Value]) -> u32 {
        let of =
            |value: &Value| if let Value::Array(inner) | Value::Record(inner) = value { 1 + nesting(inner) } else { 0 };
        values.iter().map(of).max().unwrap_or(0)
    }
    check_size(footprint(&fields).saturating_mul(2usize.saturating_pow(nesting(&fields))))?;
    Ok(Value::Record(fields))
}

/// SQL's OR if `decisive` is true, and its AND otherwise.
fn combine(decisive: bool, operands: impl Iterator<Item = Result<Option<bool>>>) -> Result<Value> {
    let mut result = Some(!decisive);
    for operand in operands {
        match operand? {
            Some(truth) if truth == decisive => return Ok(decisive.into()),
            Some(_) => {}
            None => result = None,
        }
    }
    Ok(result.into())
}

impl Runner {
    pub(crate) fn evaluate(&self, scalar: &Scalar, row: Row) -> Result<Value> {
        self.borrow(scalar, row).map(Cow::into_owned)
    }

    pub(crate) fn evaluate_all(&self, scalars: &[Scalar], row: Row) -> Result<Vec<Value>> {
        let mut values = Vec::with_capacity(scalars.len());
        self.evaluate_into(scalars, row, &mut values).map(|()| values)
    }

    /// Appends the value of each scalar.
    pub(super) fn evaluate_into(&self, scalars: &[Scalar], row: Row, values: &mut Vec<Value>) -> Result<()> {
        let mut bytes = 0;
        for scalar in scalars {
            values.push(self.evaluate(scalar, row)?);
            bytes += footprint(&values[values.len() - 1..]);
            // A few values of the largest size may meet, but not a row of thousands.
            check_size(bytes / 4)?;
        }
        Ok(())
    }

    /// Whether each is true. None is evaluated after one that is not.
    pub(crate) fn holds(&self, conjuncts: &[Scalar], row: Row) -> Result<bool> {
        for conjunct in conjuncts {
            if truth(&*self.borrow(conjunct, row)?) != Some(true) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn column(&self, id: ColumnId, row: Row) -> Result<Value> {
        let own = match row {
            Row::None => None,
            Row::Values(values) => values.get(id.0).cloned(),
            Row::Message { message, columns, first } => {
                columns.get(id.0.wrapping_sub(first)).map(|it| it.2.read(message))
            }
            Row::Batch(batch, row) => batch.value(id, row),
            Row::Pair { left, left_row, right, right_row } => {
                left.value(id, left_row as usize).or_else(|| right.value(id, right_row as usize))
            }
            Row::With(_, added, value) if added == id => Some(value.clone()),
            Row::With(rest, ..) => return self.column(id, *rest),
        };
        own.or_else(|| self.outer.iter().find(|(outer, _)| *outer == id).map(|(_, value)| value.clone()))
            .ok_or_else(|| Error::internal("a column was not computed"))
    }

    /// A runner for a subquery or a lateral relation that reads `columns` of this row.
    pub(super) fn inside(&self, columns: &[ColumnId], row: Row) -> Result<Runner> {
        Ok(self.with_outer(columns.iter().map(|&id| Ok((id, self.column(id, row)?))).collect::<Result<_>>()?))
    }

    /// Like `evaluate`, but does not copy a constant.
    fn borrow<'a>(&'a self, scalar: &'a Scalar, row: Row) -> Result<Cow<'a, Value>> {
        let compute = || {
            if scalar.depth() <= SHALLOW { self.compute(scalar, row) } else { recurse(|| self.compute(scalar, row)) }
        };
        match (scalar.op(), scalar.place()) {
            (Op::Constant(value), _) => Ok(Cow::Borrowed(value)),
            (Op::Parameter(index), _) => Ok(Cow::Borrowed(&self.cx.parameters[*index])),
            (_, Some(place)) => self.constant(place, compute).map(Cow::Borrowed),
            (_, None) => compute().map(Cow::Owned),
        }
    }

    fn compute(&self, scalar: &Scalar, row: Row) -> Result<Value> {
        let arguments = scalar.arguments();
        let argument = |position: usize| self.borrow(&arguments[position], row);
        let truths = || arguments.iter().map(|argument| Ok(truth(&*self.borrow(argument, row)?)));
        Ok(match scalar.op() {
            Op::Constant(_) | Op::Parameter(_) => self.evaluate(scalar, row)?,
            Op::Column(id) => self.column(*id, row)?,
            // Most calls have one or two arguments, which need no list on the heap.
            Op::Call(function) => match arguments {
                [a] => self.call(function, &[self.evaluate(a, row)?])?,
                [a, b] => self.call(function, &[self.evaluate(a, row)?, self.evaluate(b, row)?])?,
                _ => self.call(function, &self.evaluate_all(arguments, row)?)?,
            },
            Op::Cast => self.made(self.cast(argument(0)?.into_owned(), arguments[0].ty(), scalar.ty())?, 0)?,
            Op::Test(test) => self.test(*test, &*argument(0)?, &*argument(1)?)?.into(),
            Op::Quantified { test, all } => self.quantified(*test, *all, &*argument(0)?, &arguments[1], row)?,
            Op::And => combine(false, truths())?,
            Op::Or => combine(true, truths())?,
            Op::Not => truth(&*argument(0)?).map(|truth| !truth).into(),
            Op::IsNull => argument(0)?.is_null().into(),
            Op::IsDistinct => compare(&*argument(0)?, &*argument(1)?).is_ne().into(),
            Op::Case => self.case(arguments, row)?,
            Op::Coalesce => {
                let mut values = arguments.iter().map(|argument| self.evaluate(argument, row));
                values.find(|value| !matches!(value, Ok(Value::Null))).transpose()?.unwrap_or_default()
            }
            Op::Let(id) => self.evaluate(&arguments[1], Row::With(&row, *id, &*argument(0)?))?,
            Op::Array => Value::Array(self.evaluate_all(arguments, row)?),
            Op::Record(_) => record(self.evaluate_all(arguments, row)?)?,
            Op::Field(position) => match &*argument(0)? {
                Value::Record(fields) => fields.get(*position).cloned().unwrap_or_default(),
                _ => Value::Null,
            },
            Op::Part(part) => {
                let json = argument(0)?;
                self.made(part.read(&json)?, footprint(std::slice::from_ref(&*json)))?
            }
            Op::ReadAs => payload::read_as(argument(0)?.into_owned(), scalar.ty(), self.cx.formatting()),
            Op::Subquery(subquery) => self.subquery(scalar, subquery, row)?,
        })
    }

    fn call(&self, function: &SqlFunction, arguments: &[Value]) -> Result<Value> {
        match &function.body {
            _ if function.strict && arguments.iter().any(Value::is_null) => Ok(Value::Null),
            FunctionBody::Scalar(compute) => self.made(compute(&self.cx, arguments)?, footprint(arguments)),
            _ => Err(Error::internal(format!("{} is not a scalar function", function.name))),
        }
    }

    /// Accounts for a value that was made of so many bytes.
    fn made(&self, value: Value, read: usize) -> Result<Value> {
        let bytes = footprint(std::slice::from_ref(&value));
        check_size(bytes)?;
        self.cx.spend(read + bytes).map(|()| value)
    }

    fn cast(&self, value: Value, from: Type, to: Type) -> Result<Value> {
        match (value, from.element().zip(to.element())) {
            (Value::Null, _) => Ok(Value::Null),
            (Value::Array(items), Some((from, to))) => {
                items.into_iter().map(|item| self.cast(item, from, to)).collect::<Result<_>>().map(Value::Array)
            }
            (Value::Text(text), _) if from == Type::Bpchar && to.is_text() => Ok(text.trim_end_matches(' ').into()),
            (value, _)
                if (from.is_oid() || to.is_oid())
                    && let Some(named) = catalog::cast(&self.cx, &value, from, to) =>
            {
                named
            }
            (value, _) => pgaq_values::cast(value, to, self.cx.formatting()),
        }
    }

    fn case(&self, arms: &[Scalar], row: Row) -> Result<Value> {
        for arm in arms.chunks(2) {
            let (result, condition) = arm.split_last().ok_or_else(|| Error::internal("an arm of CASE is empty"))?;
            if self.holds(condition, row)? {
                return self.evaluate(result, row);
            }
        }
        Ok(Value::Null)
    }

    fn test(&self, test: Test, a: &Value, b: &Value) -> Result<Option<bool>> {
        Ok(match (test, a, b) {
            (_, Value::Null, _) | (_, _, Value::Null) => None,
            (Test::CompareRows(comparison), Value::Record(a), Value::Record(b)) => compare_rows(comparison, a, b),
            (Test::Compare(comparison) | Test::CompareRows(comparison), ..) => Some(comparison.accepts(compare(a, b))),
            (Test::Call(function), ..) => truth(&self.call(function, &[a.clone(), b.clone()])?),
        })
    }

    fn quantified(&self, test: Test, all: bool, value: &Value, list: &Scalar, row: Row) -> Result<Value> {
        let items = self.borrow(list, row)?;
        let Value::Array(items) = &*items else { return Ok(Value::Null) };
        let by_equality = if all { Comparison::NotEqual } else { Comparison::Equal };
        if items.len() > SHORT_LIST
            && list.columns().is_empty()
            && !list.is_volatile()
            && (test == Test::Compare(by_equality) || test == Test::CompareRows(by_equality))
            && let Some(found) = self.contains(list, items, value)?
        {
            return Ok(found.map(|found| found != all).into());
        }
        combine(!all, items.iter().map(|item| self.test(test, value, item)))
    }

    fn subquery(&self, scalar: &Scalar, subquery: &Subquery, row: Row) -> Result<Value> {
        let runner = self.inside(scalar.columns(), row)?;
        if scalar.is_volatile() || scalar.columns().is_empty() {
            return runner.run_subquery(subquery);
        }
        let mut outer = Vec::new();
        runner.outer.iter().try_for_each(|(_, value)| columnar::encode(value, &mut outer))?;
        self.remembered(scalar, outer, || runner.run_subquery(subquery))
    }

    fn run_subquery(&self, Subquery { kind, relation, output }: &Subquery) -> Result<Value> {
        let rows = match kind {
            SubqueryKind::Exists => 1,
            SubqueryKind::Value => 2,
            SubqueryKind::Array => usize::MAX,
        };
        let (mut values, memory) = (Vec::new(), self.reserve());
        for batch in self.open(relation, Demand { columns: output.columns(), rows })? {
            let (batch, known) = (batch?, values.len());
            for row in 0..batch.rows.min(rows - known) {
                values.push(self.evaluate(output, Row::Batch(&batch, row))?);
                memory.grow(footprint(&values[values.len() - 1..]))?;
            }
            if values.len() == rows {
                break;
            }
        }
        match kind {
            SubqueryKind::Exists => Ok((!values.is_empty()).into()),
            SubqueryKind::Array => Ok(Value::Array(values)),
            SubqueryKind::Value if values.len() > 1 => Err(Error::new(
                Kind::CardinalityViolation,
                "more than one row returned by a subquery used as an expression",
            )),
            SubqueryKind::Value => Ok(values.pop().unwrap_or_default()),
        }
    }
}

/// Equality is unknown only if no pair of fields differs. An order is decided by the first pair that is not equal.
fn compare_rows(comparison: Comparison, a: &[Value], b: &[Value]) -> Option<bool> {
    let mut unknown = false;
    for (a, b) in a.iter().zip(b) {
        if a.is_null() || b.is_null() {
            unknown = true;
            if !matches!(comparison, Comparison::Equal | Comparison::NotEqual) {
                break;
            }
        } else if compare(a, b).is_ne() {
            return Some(comparison.accepts(compare(a, b)));
        }
    }
    (!unknown).then(|| comparison.accepts(std::cmp::Ordering::Equal))
}
