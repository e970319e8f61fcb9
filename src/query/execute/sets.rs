//! DISTINCT, set operations and recursion.

use pgaq_values::{Result, Value, footprint};

use super::{Demand, RowBatches, Runner, lazily, or_error};
use crate::columnar::{GroupTable, RowBatch, first_rows};
use crate::tree::relation::{Branch, RelationAttribute};
use crate::tree::scalar::{ColumnId, Scalar};

/// The keys of the rows seen so far.
struct SeenKeys {
    keys: Vec<Scalar>,
    groups: GroupTable,
}

impl SeenKeys {
    fn new(runner: &Runner, keys: Vec<Scalar>) -> SeenKeys {
        SeenKeys { groups: GroupTable::new(keys.len(), runner.reserve()), keys }
    }

    fn of_whole_rows(runner: &Runner, attributes: &[RelationAttribute]) -> SeenKeys {
        SeenKeys::new(runner, attributes.iter().copied().map(Scalar::from).collect())
    }

    /// The number of each row's key.
    fn add(&mut self, runner: &Runner, batch: &RowBatch) -> Result<Vec<u32>> {
        self.groups.assign(&runner.keys(&self.keys, batch)?, batch.rows)
    }

    /// The rows that are the first with their key.
    fn new_rows(&mut self, runner: &Runner, batch: &RowBatch) -> Result<RowBatch> {
        let known = self.groups.len();
        Ok(batch.take(&first_rows(&self.add(runner, batch)?, known)))
    }
}

pub(super) fn distinct(runner: &Runner, input: RowBatches, keys: &[Scalar]) -> RowBatches {
    let (runner, mut seen) = (runner.clone(), SeenKeys::new(runner, keys.to_vec()));
    Box::new(input.map(move |batch| seen.new_rows(&runner, &batch?)))
}

pub(super) fn append(
    runner: &Runner,
    branches: &[Branch],
    attributes: &[RelationAttribute],
    demand: Demand,
) -> RowBatches {
    let wanted: Vec<_> = (0..attributes.len()).filter(|&at| demand.columns.contains(&attributes[at].id)).collect();
    let pick = |all: &[RelationAttribute]| wanted.iter().map(|&at| all[at]).collect::<Vec<_>>();
    let narrowed = |branch: &Branch| Branch { relation: branch.relation.clone(), outputs: pick(&branch.outputs) };
    let branches: Vec<_> = branches.iter().map(narrowed).collect();
    let (runner, attributes, rows) = (runner.clone(), pick(attributes), demand.rows);
    Box::new(branches.into_iter().flat_map(move |branch| or_error(runner.open_as(&branch, &attributes, rows))))
}

/// INTERSECT if it keeps the `common` rows, and otherwise EXCEPT.
pub(super) fn matching(
    runner: &Runner,
    left: &Branch,
    right: &Branch,
    common: bool,
    all: bool,
    attributes: &[RelationAttribute],
) -> Result<RowBatches> {
    let (left, right) = (runner.open_as(left, attributes, usize::MAX)?, runner.open_as(right, attributes, usize::MAX)?);
    let (runner, mut seen) = (runner.clone(), SeenKeys::of_whole_rows(runner, attributes));
    // Each key has a count of the right side's rows that no left row has matched yet. Without ALL only the first left
    // row with a key may be kept, so it leaves -1 there.
    let (mut counts, memory) = (Vec::<i64>::new(), runner.reserve());
    let keep = move |count: &mut i64| {
        let (matched, settled) = (*count > 0, *count < 0);
        *count = if all { (*count - 1).max(0) } else { -1 };
        matched == common && !settled
    };
    Ok(lazily(move || {
        for batch in right {
            let groups = seen.add(&runner, &batch?)?;
            memory.lengthen(&mut counts, seen.groups.len())?;
            groups.into_iter().for_each(|group| counts[group as usize] += 1);
        }
        Ok(Box::new(left.map(move |batch| {
            let batch = batch?;
            let groups = seen.add(&runner, &batch)?;
            memory.lengthen(&mut counts, seen.groups.len())?;
            let kept = (0..).zip(groups).filter(|&(_, group)| keep(&mut counts[group as usize]));
            Ok(batch.take(&kept.map(|(row, _)| row).collect::<Vec<_>>()))
        })))
    }))
}

pub(super) fn recursive(
    runner: &Runner,
    seed: &Branch,
    step: &Branch,
    working: ColumnId,
    distinct: bool,
    attributes: &[RelationAttribute],
) -> Result<RowBatches> {
    let mut current = runner.open_as(seed, attributes, usize::MAX)?;
    let mut seen = distinct.then(|| SeenKeys::of_whole_rows(runner, attributes));
    let (runner, step, attributes) = (runner.clone(), step.clone(), attributes.to_vec());
    let (mut found, memory, mut bytes) = (Vec::new(), runner.reserve(), 0);
    let mut next = move || loop {
        if let Some(mut batch) = current.next().transpose()? {
            if let Some(seen) = &mut seen {
                batch = seen.new_rows(&runner, &batch)?;
            }
            let known = found.len();
            found.extend((0..batch.rows).map(|row| Value::Record(batch.values(row))));
            bytes += footprint(&found[known..]);
            // The next step holds these rows, and its scan a copy.
            memory.resize(2 * bytes)?;
            return Ok(Some(batch));
        }
        if found.is_empty() {
            return Ok(None);
        }
        let mut outer = runner.outer.to_vec();
        outer.insert(0, (working, Value::Array(std::mem::take(&mut found))));
        bytes = 0;
        current = runner.with_outer(outer).open_as(&step, &attributes, usize::MAX)?;
    };
    Ok(Box::new(std::iter::from_fn(move || next().transpose())))
}
