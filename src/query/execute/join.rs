//! Joins. The right side is held and indexed by the conditions that are equalities, and the left side streams past it.
//! With no equality every pair is tried. A lateral right side is run again for each left row.

use std::sync::Arc;

use pgaq_values::{Error, Result};

use super::{Demand, Row, RowBatches, Runner, expand, lazily, or_error, reading, streaming};
use crate::columnar::{BATCH_ROWS, KeyIndex, NO_ROW, RowBatch};
use crate::tree::relation::{JoinKind, Relation, RelationAttribute};
use crate::tree::scalar::{ColumnId, Scalar};

pub(super) fn open(
    runner: &Runner,
    kind: JoinKind,
    left: &Relation,
    right: &Relation,
    conjuncts: &[Scalar],
    demand: Demand,
) -> Result<RowBatches> {
    let columns = reading(demand.columns, conjuncts);
    if right.depends_on(left) {
        return lateral(runner, kind, left, right, conjuncts, columns);
    }
    let (mut left_keys, mut right_keys, mut residual) = (Vec::new(), Vec::new(), Vec::new());
    for conjunct in conjuncts {
        match conjunct
            .equates(|side| side.reads(left) && !side.reads(right), |side| side.reads(right) && !side.reads(left))
        {
            Some((left_key, right_key)) => {
                left_keys.push(left_key);
                right_keys.push(right_key);
            }
            None => residual.push(conjunct.clone()),
        }
    }
    let held_attributes = Demand::all_rows(&reading(demand.columns, &residual)).of(right);
    let (left_attributes, right_attributes, wanted) = (demand.of(left), demand.of(right), demand.rows);
    let right = runner.open(right, Demand::all_rows(&columns))?;
    let (left, runner) = (runner.open(left, Demand::all_rows(&columns))?, runner.clone());
    Ok(lazily(move || {
        let index = KeyIndex::new(runner.hold(right, &held_attributes, &right_keys)?, &runner.cx)?;
        if kind == JoinKind::Inner && index.is_empty() {
            return Ok(Box::new(std::iter::empty()));
        }
        let mut right_matched = Vec::new();
        if kind == JoinKind::Full {
            index.held.memory.lengthen(&mut right_matched, index.held.batch.rows)?;
        }
        let mut join = IndexedJoin {
            right_output: index.held.batch.select(&right_attributes)?,
            runner,
            kind,
            residual,
            wanted,
            left: Some(left),
            left_keys,
            left_attributes,
            probe: Probe::default(),
            index,
            right_matched,
            right_position: 0,
            failure: None,
        };
        Ok(Box::new(std::iter::from_fn(move || join.next_batch().transpose())))
    }))
}

struct IndexedJoin {
    runner: Runner,
    kind: JoinKind,
    /// The conditions that the index does not settle.
    residual: Vec<Scalar>,
    /// How many more rows may be read.
    wanted: usize,
    /// None once it has ended.
    left: Option<RowBatches>,
    left_keys: Vec<Scalar>,
    /// The columns of the left side that the reader wants.
    left_attributes: Vec<RelationAttribute>,
    probe: Probe,
    index: KeyIndex,
    /// The held rows, with only the columns that the reader wants.
    right_output: RowBatch,
    /// In a full join, whether each held row has been paired. Otherwise it is empty.
    right_matched: Vec<bool>,
    /// How far the search for held rows that were never paired has come.
    right_position: usize,
    /// It follows the rows that came before it.
    failure: Option<Error>,
}

/// A batch of the left side, and how far its pairing has come. One row may have more partners than a batch holds.
#[derive(Default)]
struct Probe {
    batch: RowBatch,
    /// For each row, the next held row to try.
    candidates: Vec<u32>,
    row: usize,
    row_matched: bool,
}

/// The numbers of the two rows that make each row of the result. A side that is absent has [`NO_ROW`].
#[derive(Default)]
struct RowPairs {
    left: Vec<u32>,
    right: Vec<u32>,
}

impl RowPairs {
    fn push(&mut self, left: usize, right: u32) {
        self.left.push(left as u32);
        self.right.push(right);
    }
}

impl IndexedJoin {
    fn next_batch(&mut self) -> Result<Option<RowBatch>> {
        while self.wanted > 0 && self.failure.is_none() {
            let most = self.wanted.min(BATCH_ROWS);
            if self.probe.row == self.probe.batch.rows && !self.read_left()? {
                return Ok(self.unmatched_right(most));
            }
            let mut pairs = RowPairs::default();
            self.failure = self.pair(&mut pairs, most).err();
            if !pairs.left.is_empty() {
                self.wanted -= pairs.left.len();
                let left = self.probe.batch.select(&self.left_attributes)?.take(&pairs.left);
                return Ok(Some(left.beside(self.right_output.take(&pairs.right))));
            }
        }
        self.failure.take().map_or(Ok(None), Err)
    }

    /// False at the end of the left side.
    fn read_left(&mut self) -> Result<bool> {
        self.probe = Probe::default();
        let Some(batch) = self.left.as_mut().and_then(Iterator::next).transpose()? else {
            self.left = None;
            return Ok(false);
        };
        let keys = self.runner.keys(&self.left_keys, &batch)?;
        let candidates = self.index.firsts(&keys, batch.rows);
        self.probe = Probe { batch, candidates, row: 0, row_matched: false };
        Ok(true)
    }

    /// Finds at most so many pairs for the current batch of the left side.
    fn pair(&mut self, pairs: &mut RowPairs, most: usize) -> Result<()> {
        self.runner.cx.check_interrupt()?;
        let (probe, held) = (&mut self.probe, &self.index.held.batch);
        while probe.row < probe.batch.rows && pairs.left.len() < most {
            let candidate = probe.candidates[probe.row];
            if candidate == NO_ROW {
                if self.kind != JoinKind::Inner && !probe.row_matched {
                    pairs.push(probe.row, NO_ROW);
                }
                (probe.row, probe.row_matched) = (probe.row + 1, false);
                continue;
            }
            probe.candidates[probe.row] = self.index.after(candidate);
            let pair = Row::Pair { left: &probe.batch, left_row: probe.row as u32, right: held, right_row: candidate };
            if self.runner.passes(&self.residual, pair)? {
                pairs.push(probe.row, candidate);
                probe.row_matched = true;
                if self.kind == JoinKind::Full {
                    self.right_matched[candidate as usize] = true;
                }
            }
        }
        Ok(())
    }

    /// The next held rows that no left row was paired with. Only a full join has any.
    fn unmatched_right(&mut self, most: usize) -> Option<RowBatch> {
        let rest = (self.right_position..self.right_matched.len()).filter(|&row| !self.right_matched[row]);
        let rows: Vec<_> = rest.take(most).map(|row| row as u32).collect();
        self.right_position = *rows.last()? as usize + 1;
        Some(RowBatch::nulls(&self.left_attributes, rows.len()).beside(self.right_output.take(&rows)))
    }
}

fn lateral(
    runner: &Runner,
    kind: JoinKind,
    left: &Relation,
    right: &Relation,
    conjuncts: &[Scalar],
    columns: Vec<ColumnId>,
) -> Result<RowBatches> {
    let outer = runner.open(left, Demand::all_rows(&[&columns, right.free()].concat()))?;
    let lateral = Arc::new(Lateral {
        runner: runner.clone(),
        kind,
        right: right.clone(),
        conjuncts: conjuncts.to_vec(),
        columns,
    });
    Ok(expand(outer, move |batch| {
        let lateral = lateral.clone();
        Ok(Box::new((0..batch.rows).flat_map(move |row| or_error(lateral.join(&batch, row)))))
    }))
}

struct Lateral {
    runner: Runner,
    kind: JoinKind,
    right: Relation,
    conjuncts: Vec<Scalar>,
    columns: Vec<ColumnId>,
}

impl Lateral {
    /// The joined rows for one row of the left side.
    fn join(&self, left: &RowBatch, row: usize) -> Result<RowBatches> {
        let demand = Demand::all_rows(&self.columns);
        let inner = self.runner.inside(self.right.free(), Row::Batch(left, row))?.open(&self.right, demand)?;
        let repeated = left.clone();
        let pairs =
            inner.map(move |right| right.map(|right| repeated.take(&vec![row as u32; right.rows]).beside(right)));
        let mut pairs = streaming::filter(&self.runner, Box::new(pairs), &self.conjuncts, usize::MAX).peekable();
        if self.kind == JoinKind::Inner || pairs.peek().is_some() {
            return Ok(Box::new(pairs));
        }
        Ok(Box::new(std::iter::once(Ok(left.slice(row, 1).beside(RowBatch::nulls(&demand.of(&self.right), 1))))))
    }
}
