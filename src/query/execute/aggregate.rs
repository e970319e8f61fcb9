//! Aggregates over groups.

use std::mem::take;

use pgaq_values::{Error, Result, Value, footprint};

use super::packing::each_row;
use super::{Row, RowBatches, Runner, lazily, or_error};
use crate::columnar::{GroupTable, Packed, RowBatch, Vector, first_rows, is_own_key};
use crate::context::memory::MemoryReservation;
use crate::functions::Accumulator;
use crate::order;
use crate::tree::function::{Fold, FunctionBody};
use crate::tree::relation::{Call, RelationAttribute};
use crate::tree::scalar::Scalar;

impl Runner {
    /// Puts what an aggregate takes from a row in `input`: its arguments, then its sort keys. False if it skips the
    /// row.
    pub(super) fn aggregate_input(&self, call: &Call, row: Row, input: &mut Vec<Value>) -> Result<bool> {
        input.clear();
        if !self.passes(call.filter.as_slice(), row)? {
            return Ok(false);
        }
        for scalar in call.arguments.iter().chain(call.order.iter().map(|key| &key.value)) {
            input.push(self.evaluate(scalar, row)?);
        }
        Ok(!(call.function.strict && input.first().is_some_and(Value::is_null)))
    }
}

pub(super) fn fold(call: &Call) -> Result<Fold> {
    match call.function.body {
        FunctionBody::Aggregate(fold) => Ok(fold),
        _ => Err(Error::internal(format!("{} is not an aggregate", call.function.name))),
    }
}

/// The groups of one grouping set.
struct GroupingSet {
    /// The positions of its keys among all of the query's.
    members: Vec<usize>,
    keys: Vec<Scalar>,
    groups: GroupTable,
    /// For each key that is not packed as its value is, the value in each group's first row. Equal values can be
    /// written differently, as `1.0` and `1.00` are.
    first_values: Vec<Option<Vector>>,
    /// For each call, one for each group.
    accumulators: Vec<Vec<Accumulator>>,
    /// What DISTINCT calls have seen: the call and the group in one integer, and the arguments.
    seen: GroupTable,
    memory: MemoryReservation,
}

impl GroupingSet {
    fn new(runner: &Runner, all_keys: &[Scalar], members: Vec<usize>, calls: usize) -> Result<GroupingSet> {
        let keys: Vec<_> = members.iter().map(|&at| all_keys[at].clone()).collect();
        let mut set = GroupingSet {
            groups: GroupTable::new(keys.len(), runner.reserve()),
            first_values: keys.iter().map(|key| (!is_own_key(key.ty())).then(Vector::default)).collect(),
            accumulators: vec![Vec::new(); calls],
            seen: GroupTable::new(2, runner.reserve()),
            memory: runner.reserve(),
            members,
            keys,
        };
        // With no keys there is a group even if there are no rows.
        if set.keys.is_empty() {
            set.groups.insert(&[])?;
            set.add_accumulators()?;
        }
        Ok(set)
    }

    fn add_accumulators(&mut self) -> Result<()> {
        self.accumulators.iter_mut().try_for_each(|of_call| self.memory.lengthen(of_call, self.groups.len()))
    }

    /// The group of each row.
    fn assign(&mut self, runner: &Runner, batch: &RowBatch) -> Result<Vec<u32>> {
        if self.keys.is_empty() {
            return Ok(vec![0; batch.rows]);
        }
        let known = self.groups.len();
        let groups = self.groups.assign(&runner.keys(&self.keys, batch)?, batch.rows)?;
        let mut scratch = Vec::new();
        for (key, values) in self.keys.iter().zip(&mut self.first_values) {
            let Some(values) = values else { continue };
            for row in first_rows(&groups, known) {
                let value = runner.evaluate(key, Row::Batch(batch, row as usize))?;
                values.keep(Packed::new(&value, key.ty(), &mut scratch)?, &self.memory)?;
            }
        }
        self.add_accumulators()?;
        Ok(groups)
    }

    fn add(&mut self, runner: &Runner, calls: &[Call], batch: &RowBatch) -> Result<()> {
        let groups = self.assign(runner, batch)?;
        let (mut input, mut arguments) = (Vec::new(), Vec::new());
        for ((number, call), accumulators) in (0i64..).zip(calls).zip(&mut self.accumulators) {
            let fold = fold(call)?;
            if add_column(call, fold, batch, &groups, accumulators) {
                continue;
            }
            for (row, &group) in groups.iter().enumerate() {
                if !runner.aggregate_input(call, Row::Batch(batch, row), &mut input)? {
                    continue;
                }
                if call.distinct {
                    arguments.clear();
                    input[..call.arguments.len()].iter().for_each(|value| order::write(value, &mut arguments));
                    if !self
                        .seen
                        .insert(&[Packed::Integer(number << 32 | i64::from(group)), Packed::Bytes(&arguments)])?
                    {
                        continue;
                    }
                }
                let accumulator = &mut accumulators[group as usize];
                if accumulator.keeps(fold, &input) {
                    self.memory.grow(footprint(&input) + size_of::<Vec<Value>>())?;
                }
                accumulator.add(fold, &input)?;
            }
        }
        Ok(())
    }

    /// A row for each group: all keys, with NULL for those that the set leaves out, then the calls and the set's
    /// `number`.
    fn into_batches(
        self,
        runner: &Runner,
        calls: &[Call],
        attributes: &[RelationAttribute],
        number: i32,
    ) -> Result<RowBatches> {
        let GroupingSet { members, groups, first_values, mut accumulators, memory, .. } = self;
        let (key_attributes, results) = attributes.split_at(attributes.len() - calls.len() - 1);
        let (count, (keys, key_memory)) = (groups.len(), groups.into_keys()?);
        let values = keys.into_iter().zip(first_values).map(|(keys, values)| values.map_or(keys, Vector::finish));
        let shown: Vec<_> = members.iter().map(|&at| key_attributes[at]).collect();
        let left_out: Vec<_> = key_attributes.iter().copied().filter(|key| !shown.contains(key)).collect();
        let (runner, calls, results, mut done) = (runner.clone(), calls.to_vec(), results.to_vec(), 0);
        Ok(Box::new(RowBatch::new(&shown, values, count).split().flat_map(move |batch| {
            let _counted_until_the_end = (&memory, &key_memory);
            let range = done..done + batch.rows;
            done = range.end;
            let of_batch = |of_call: &mut Vec<Accumulator>| of_call[range.clone()].iter_mut().map(take).collect();
            let mut accumulators: Vec<Vec<_>> = accumulators.iter_mut().map(of_batch).collect();
            let (cx, calls, attributes) = (runner.cx.clone(), calls.clone(), results.clone());
            let rows = each_row(0..batch.rows, move |group, row| {
                for ((call, of_call), attribute) in calls.iter().zip(&mut accumulators).zip(&attributes) {
                    of_call[group].sort(call.arguments.len(), &call.order);
                    row.push(of_call[group].result(fold(call)?, &cx, attribute.ty)?);
                }
                row.push(Value::Int4(number));
                Ok(())
            });
            let nulls = RowBatch::nulls(&left_out, batch.rows);
            runner.beside(batch.beside(nulls), results.clone(), rows)
        })))
    }
}

/// Takes a whole batch at once, if the call is `count(*)` or a plain fold of a column of integers or times.
fn add_column(call: &Call, fold: Fold, batch: &RowBatch, groups: &[u32], accumulators: &mut [Accumulator]) -> bool {
    match &call.arguments[..] {
        _ if call.distinct || call.filter.is_some() || matches!(fold, Fold::Collect(_)) => return false,
        [] => groups.iter().for_each(|&group| accumulators[group as usize].add_integer(Fold::Count, 0)),
        [column] if let Some(numbers) = batch.integers(column) => {
            for (value, &group) in numbers.iter().zip(groups) {
                if let Packed::Integer(number) = value {
                    accumulators[group as usize].add_integer(fold, number);
                }
            }
        }
        _ => return false,
    }
    true
}

pub(super) fn open(
    runner: &Runner,
    input: RowBatches,
    keys: &[Scalar],
    sets: &[Vec<usize>],
    calls: &[Call],
    attributes: &[RelationAttribute],
) -> RowBatches {
    let (runner, keys, sets, calls, attributes) =
        (runner.clone(), keys.to_vec(), sets.to_vec(), calls.to_vec(), attributes.to_vec());
    lazily(move || {
        let sets = sets.into_iter().map(|members| GroupingSet::new(&runner, &keys, members, calls.len()));
        let mut sets = sets.collect::<Result<Vec<_>>>()?;
        for batch in input {
            let batch = batch?;
            for set in &mut sets {
                runner.cx.check_interrupt()?;
                set.add(&runner, &calls, &batch)?;
            }
        }
        let batches_of =
            move |(set, number): (GroupingSet, i32)| set.into_batches(&runner, &calls, &attributes, number);
        Ok(Box::new(sets.into_iter().zip(1..).map(batches_of).flat_map(or_error)))
    })
}
