//! Window functions, over input that is sorted by partition and then by the window's order.

use std::ops::Range;

use pgaq_values::{Error, Kind, Result, Type, Value, cast};

use super::aggregate::fold;
use super::{Row, RowBatches, Runner, lazily};
use crate::columnar::{HeldRows, Packed, RowBatch, SharedVector, Vector};
use crate::functions::Accumulator;
use crate::order;
use crate::tree::function::{FunctionBody, Ranking};
use crate::tree::relation::{Bound, Call, RelationAttribute, Window};
use crate::tree::scalar::Scalar;

/// Gives the `carried` attributes of the input, and the `added` ones that the calls make.
pub(super) fn open(
    runner: &Runner,
    input: RowBatches,
    carried: Vec<RelationAttribute>,
    window: &Window,
    calls: &[Call],
    added: &[RelationAttribute],
) -> RowBatches {
    let (runner, window, calls, added) = (runner.clone(), window.clone(), calls.to_vec(), added.to_vec());
    lazily(move || {
        let held = runner.hold(input, &carried, &[])?;
        let results = RowBatch::new(&added, compute(&runner, &held, &window, &calls, &added)?, held.batch.rows);
        let HeldRows { batch, memory, .. } = held;
        Ok(Box::new(batch.beside(results).split().map(move |batch| {
            let _counted_until_the_end = &memory;
            Ok(batch)
        })))
    })
}

/// For each call, its value in each row.
fn compute(
    runner: &Runner,
    held: &HeldRows,
    window: &Window,
    calls: &[Call],
    added: &[RelationAttribute],
) -> Result<Vec<SharedVector>> {
    let HeldRows { batch, memory, .. } = held;
    // The starts of the partitions and of one partition's peers number about as many as the rows at most, and a list
    // may have twice the room that it uses.
    let starts_bytes = 2 * batch.rows * size_of::<usize>();
    memory.grow(starts_bytes)?;
    let order: Vec<_> = window.order.iter().map(|key| key.value.clone()).collect();
    let mut results: Vec<_> = calls.iter().map(|_| Vector::default()).collect();
    let mut scratch = Vec::new();
    for &[first, end] in starts(runner, batch, 0..batch.rows, &window.partition)?.array_windows() {
        let peers = starts(runner, batch, first..end, &order)?;
        let partition = Partition { runner, window, batch, rows: first..end, peers };
        for ((call, attribute), results) in calls.iter().zip(added).zip(&mut results) {
            let mut running = FrameAggregate::default();
            for row in 0..end - first {
                runner.cx.check_interrupt()?;
                let value = match call.function.body {
                    FunctionBody::Window(ranking) => partition.rank(ranking, &call.arguments, row)?,
                    _ => partition.aggregate(call, attribute.ty, row, &mut running)?,
                };
                results.keep(Packed::new(&value, attribute.ty, &mut scratch)?, memory)?;
            }
        }
    }
    memory.exchange(starts_bytes, 0)?;
    Ok(results.into_iter().map(Vector::finish).collect())
}

/// Where each stretch of rows with equal keys starts, counting from the first of `rows`, and then the number of rows.
fn starts(runner: &Runner, batch: &RowBatch, rows: Range<usize>, keys: &[Scalar]) -> Result<Vec<usize>> {
    let (mut starts, mut key, mut last_key) = (Vec::new(), Vec::new(), Vec::new());
    for (position, row) in rows.clone().enumerate() {
        runner.cx.check_interrupt()?;
        key.clear();
        for scalar in keys {
            order::write(&runner.evaluate(scalar, Row::Batch(batch, row))?, &mut key);
        }
        if position == 0 || key != last_key {
            starts.push(position);
            std::mem::swap(&mut key, &mut last_key);
        }
    }
    starts.push(rows.len());
    Ok(starts)
}

/// Its methods count rows from its first.
struct Partition<'a> {
    runner: &'a Runner,
    window: &'a Window,
    batch: &'a RowBatch,
    rows: Range<usize>,
    /// The [`starts`] of the groups of peers.
    peers: Vec<usize>,
}

/// The aggregate of the last frame. The next is computed afresh only if it has lost rows that cannot be taken back.
#[derive(Default)]
struct FrameAggregate {
    rows: Range<usize>,
    accumulator: Accumulator,
    result: Option<Value>,
}

impl Partition<'_> {
    fn row(&self, row: usize) -> Row<'_> {
        Row::Batch(self.batch, self.rows.start + row)
    }

    fn group(&self, row: usize) -> usize {
        self.peers.partition_point(|&start| start <= row) - 1
    }

    fn frame_of(&self, row: usize) -> Result<Range<usize>> {
        let (start, end) = (self.edge(&self.window.start, row, false)?, self.edge(&self.window.end, row, true)?);
        Ok(start..end.max(start))
    }

    /// The first row of a frame, or with `end` the one after its last.
    fn edge(&self, bound: &Bound, row: usize, end: bool) -> Result<usize> {
        let shift = |from: usize, offset: &Scalar, preceding: bool, most: usize| {
            let offset =
                self.runner.evaluate(offset, Row::None)?.as_i64().and_then(|offset| usize::try_from(offset).ok());
            let invalid = || Error::new(Kind::InvalidParameterValue, "a frame's offset must not be null or negative");
            let (from, offset) = (from + usize::from(end), offset.ok_or_else(invalid)?);
            Ok(if preceding { from.saturating_sub(offset) } else { from.saturating_add(offset).min(most) })
        };
        match bound {
            Bound::Unbounded => Ok(if end { self.rows.len() } else { 0 }),
            Bound::Rows { offset, preceding } => shift(row, offset, *preceding, self.rows.len()),
            Bound::Groups { offset, preceding } => {
                shift(self.group(row), offset, *preceding, self.peers.len() - 1).map(|group| self.peers[group])
            }
            Bound::Value(limit) => match self.runner.evaluate(limit, self.row(row))? {
                Value::Null => Ok(self.peers[self.group(row) + usize::from(end)]),
                limit => self.search(&limit, end),
            },
        }
    }

    /// The first row whose key reaches `limit`, or with `end` passes it.
    fn search(&self, limit: &Value, end: bool) -> Result<usize> {
        let (key, mut range) = (&self.window.order[0], 0..self.rows.len());
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            let value =
                cast(self.runner.evaluate(&key.value, self.row(middle))?, limit.ty(), self.runner.cx.formatting())?;
            let ordering = key.arrange(&value, limit);
            if ordering.is_lt() || end && ordering.is_eq() { range.start = middle + 1 } else { range.end = middle }
        }
        Ok(range.start)
    }

    fn aggregate(&self, call: &Call, ty: Type, row: usize, running: &mut FrameAggregate) -> Result<Value> {
        let (rows, fold, mut input) = (self.frame_of(row)?, fold(call)?, Vec::new());
        while running.rows.start < rows.start.min(running.rows.end) {
            let counted = self.runner.aggregate_input(call, self.row(running.rows.start), &mut input)?;
            if counted && !running.accumulator.remove(fold, &input) {
                break;
            }
            (running.rows.start, running.result) = (running.rows.start + 1, None);
        }
        if rows.start != running.rows.start || rows.end < running.rows.end {
            *running = FrameAggregate { rows: rows.start..rows.start, ..FrameAggregate::default() };
        }
        for row in running.rows.end..rows.end {
            if self.runner.aggregate_input(call, self.row(row), &mut input)? {
                running.accumulator.add(fold, &input)?;
                running.result = None;
            }
        }
        running.rows = rows;
        if running.result.is_none() {
            running.result = Some(running.accumulator.result(fold, &self.runner.cx, ty)?);
        }
        Ok(running.result.clone().unwrap_or_default())
    }

    fn rank(&self, ranking: Ranking, arguments: &[Scalar], row: usize) -> Result<Value> {
        let (count, group) = (self.rows.len(), self.group(row));
        let argument = |position: usize, row: usize| self.runner.evaluate(&arguments[position], self.row(row));
        let value_in =
            |rows: Range<usize>, at: Option<usize>| at.filter(|at| rows.contains(at)).map(|at| argument(0, at));
        let positive = |number: i64| {
            let invalid = || {
                Error::new(Kind::InvalidParameterValue, "the argument of ntile or nth_value must be greater than zero")
            };
            usize::try_from(number).ok().filter(|&number| number > 0).ok_or_else(invalid)
        };
        Ok(match ranking {
            Ranking::RowNumber => Value::Int8(row as i64 + 1),
            Ranking::Rank => Value::Int8(self.peers[group] as i64 + 1),
            Ranking::DenseRank => Value::Int8(group as i64 + 1),
            Ranking::PercentRank => Value::Float8(self.peers[group] as f64 / (count - 1).max(1) as f64),
            Ranking::CumeDist => Value::Float8(self.peers[group + 1] as f64 / count as f64),
            Ranking::Ntile => {
                argument(0, 0)?.as_i64().map(positive).transpose()?.map(|tiles| tile(row, count, tiles)).into()
            }
            Ranking::Shift(direction) => {
                let distance = if arguments.len() > 1 { argument(1, row)?.as_i64() } else { Some(1) };
                let Some(distance) = distance else { return Ok(Value::Null) };
                match value_in(0..count, row.checked_add_signed(direction * distance as isize)) {
                    Some(value) => value?,
                    None if arguments.len() > 2 => argument(2, row)?,
                    None => Value::Null,
                }
            }
            Ranking::First | Ranking::Last | Ranking::Nth => {
                let rows = self.frame_of(row)?;
                let at = match ranking {
                    Ranking::First => Some(rows.start),
                    Ranking::Last => rows.end.checked_sub(1),
                    _ => argument(1, row)?.as_i64().map(positive).transpose()?.map(|nth| rows.start + nth - 1),
                };
                value_in(rows, at).transpose()?.unwrap_or_default()
            }
        })
    }
}

/// The earlier tiles take a row more each, until the rest divide evenly.
fn tile(row: usize, rows: usize, tiles: usize) -> i32 {
    let (size, larger) = (rows / tiles, rows % tiles);
    let in_larger = larger * (size + 1);
    1 + if row < in_larger { row / (size + 1) } else { larger + (row - in_larger) / size } as i32
}
