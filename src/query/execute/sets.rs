//! DISTINCT, set operations and recursion.

use pgaq_values::{Result, Value, footprint};

use super::{Batches, Demand, Frame, lazily, or_error};
use crate::columnar::{Batch, GroupTable, first_rows};
use crate::tree::relation::{Attribute, Branch};
use crate::tree::scalar::{ColumnId, Scalar};

/// The keys of the rows seen so far.
struct SeenKeys {
    keys: Vec<Scalar>,
    groups: GroupTable,
}

impl SeenKeys {
    fn new(frame: &Frame, keys: Vec<Scalar>) -> SeenKeys {
        SeenKeys { groups: GroupTable::new(keys.len(), frame.reserve()), keys }
    }

    fn of_whole_rows(frame: &Frame, attributes: &[Attribute]) -> SeenKeys {
        SeenKeys::new(frame, attributes.iter().copied().map(Scalar::from).collect())
    }

    /// The number of each row's key.
    fn add(&mut self, frame: &Frame, batch: &Batch) -> Result<Vec<u32>> {
        self.groups.assign(&frame.keys(&self.keys, batch)?, batch.rows)
    }

    /// The rows that are the first with their key.
    fn new_rows(&mut self, frame: &Frame, batch: &Batch) -> Result<Batch> {
        let known = self.groups.len();
        Ok(batch.take(&first_rows(&self.add(frame, batch)?, known)))
    }
}

pub(super) fn distinct(frame: &Frame, input: Batches, keys: &[Scalar]) -> Batches {
    let (frame, mut seen) = (frame.clone(), SeenKeys::new(frame, keys.to_vec()));
    Box::new(input.map(move |batch| seen.new_rows(&frame, &batch?)))
}

pub(super) fn append(frame: &Frame, branches: &[Branch], attributes: &[Attribute], demand: Demand) -> Batches {
    let wanted: Vec<_> = (0..attributes.len()).filter(|&at| demand.columns.contains(&attributes[at].id)).collect();
    let pick = |all: &[Attribute]| wanted.iter().map(|&at| all[at]).collect::<Vec<_>>();
    let narrowed = |branch: &Branch| Branch { relation: branch.relation.clone(), outputs: pick(&branch.outputs) };
    let branches: Vec<_> = branches.iter().map(narrowed).collect();
    let (frame, attributes, rows) = (frame.clone(), pick(attributes), demand.rows);
    Box::new(branches.into_iter().flat_map(move |branch| or_error(frame.open_as(&branch, &attributes, rows))))
}

/// INTERSECT if it keeps the `common` rows, and otherwise EXCEPT.
pub(super) fn matching(
    frame: &Frame,
    left: &Branch,
    right: &Branch,
    common: bool,
    all: bool,
    attributes: &[Attribute],
) -> Result<Batches> {
    let (left, right) = (frame.open_as(left, attributes, usize::MAX)?, frame.open_as(right, attributes, usize::MAX)?);
    let (frame, mut seen) = (frame.clone(), SeenKeys::of_whole_rows(frame, attributes));
    // Each key has a count of the right side's rows that no left row has matched yet. Without ALL only the first left
    // row with a key may be kept, so it leaves -1 there.
    let (mut counts, memory) = (Vec::<i64>::new(), frame.reserve());
    let keep = move |count: &mut i64| {
        let (matched, settled) = (*count > 0, *count < 0);
        *count = if all { (*count - 1).max(0) } else { -1 };
        matched == common && !settled
    };
    Ok(lazily(move || {
        for batch in right {
            let groups = seen.add(&frame, &batch?)?;
            memory.lengthen(&mut counts, seen.groups.len())?;
            groups.into_iter().for_each(|group| counts[group as usize] += 1);
        }
        Ok(Box::new(left.map(move |batch| {
            let batch = batch?;
            let groups = seen.add(&frame, &batch)?;
            memory.lengthen(&mut counts, seen.groups.len())?;
            let kept = (0..).zip(groups).filter(|&(_, group)| keep(&mut counts[group as usize]));
            Ok(batch.take(&kept.map(|(row, _)| row).collect::<Vec<_>>()))
        })))
    }))
}

pub(super) fn recursive(
    frame: &Frame,
    seed: &Branch,
    step: &Branch,
    working: ColumnId,
    distinct: bool,
    attributes: &[Attribute],
) -> Result<Batches> {
    let mut current = frame.open_as(seed, attributes, usize::MAX)?;
    let mut seen = distinct.then(|| SeenKeys::of_whole_rows(frame, attributes));
    let (frame, step, attributes) = (frame.clone(), step.clone(), attributes.to_vec());
    let (mut found, memory, mut bytes) = (Vec::new(), frame.reserve(), 0);
    let mut next = move || loop {
        if let Some(mut batch) = current.next().transpose()? {
            if let Some(seen) = &mut seen {
                batch = seen.new_rows(&frame, &batch)?;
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
        let mut outer = frame.outer.to_vec();
        outer.insert(0, (working, Value::Array(std::mem::take(&mut found))));
        bytes = 0;
        current = frame.with_outer(outer).open_as(&step, &attributes, usize::MAX)?;
    };
    Ok(Box::new(std::iter::from_fn(move || next().transpose())))
}
