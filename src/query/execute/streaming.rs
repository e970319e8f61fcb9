//! The operations that pass each batch on as it comes.

use pgaq_values::{Error, Kind, Result};

use super::packing::each_row;
use super::{Demand, Row, RowBatches, Runner, expand, reading};
use crate::order;
use crate::tree::relation::Relation;
use crate::tree::scalar::Scalar;

impl Runner {
    /// Like `holds`, for a row of a long run.
    #[inline]
    pub(super) fn passes(&self, conjuncts: &[Scalar], row: Row) -> Result<bool> {
        if conjuncts.is_empty() {
            return Ok(true);
        }
        self.cx.check_interrupt()?;
        self.holds(conjuncts, row)
    }
}

/// The first `wanted` rows that pass. A failure ends the search, and is left in `pending` to follow them.
pub(super) fn sift<T: Copy>(
    rows: impl ExactSizeIterator<Item = T>,
    wanted: usize,
    passes: impl Fn(T) -> Result<bool>,
    pending: &mut Option<Error>,
) -> Vec<T> {
    let mut kept = Vec::with_capacity(wanted.min(rows.len()));
    for row in rows {
        match passes(row) {
            Ok(true) => kept.push(row),
            Ok(false) => {}
            Err(error) => *pending = Some(error),
        }
        if kept.len() == wanted || pending.is_some() {
            break;
        }
    }
    kept
}

pub(super) fn filter(runner: &Runner, mut input: RowBatches, conjuncts: &[Scalar], mut wanted: usize) -> RowBatches {
    let (runner, conjuncts, mut pending) = (runner.clone(), conjuncts.to_vec(), None);
    let mut next = move || {
        while wanted > 0 && pending.is_none() {
            let Some(batch) = input.next().transpose()? else { break };
            let passes = |row| runner.passes(&conjuncts, Row::Batch(&batch, row as usize));
            let kept = sift(0..batch.rows as u32, wanted, passes, &mut pending);
            wanted -= kept.len();
            if !kept.is_empty() {
                return Ok(Some(if kept.len() == batch.rows { batch } else { batch.take(&kept) }));
            }
        }
        pending.take().map_or(Ok(None), Err)
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}

pub(super) fn extend(
    runner: &Runner,
    relation: &Relation,
    input: &Relation,
    scalars: &[Scalar],
    demand: Demand,
) -> Result<RowBatches> {
    let added = relation.attributes()[input.attributes().len()..].iter().copied().zip(scalars.iter().cloned());
    let added = added.filter(|(attribute, scalar)| demand.columns.contains(&attribute.id) || scalar.is_volatile());
    let (attributes, scalars): (Vec<_>, Vec<_>) = added.unzip();
    let batches = runner.open(input, Demand { columns: &reading(demand.columns, &scalars), ..demand })?;
    if scalars.is_empty() {
        return Ok(batches);
    }
    let (runner, mut wanted) = (runner.clone(), demand.rows);
    Ok(expand(batches, move |batch| {
        let count = batch.rows.min(wanted);
        wanted -= count;
        let (row_runner, source, scalars) = (runner.clone(), batch.clone(), scalars.clone());
        let rows = each_row(0..count, move |at, row| row_runner.evaluate_into(&scalars, Row::Batch(&source, at), row));
        Ok(runner.beside(batch, attributes.clone(), rows))
    }))
}

pub(super) fn limit(
    runner: &Runner,
    input: &Relation,
    offset: &Scalar,
    count: &Scalar,
    ties: &[Scalar],
    demand: Demand,
) -> Result<RowBatches> {
    let number = |scalar: &Scalar, kind: Kind, clause: &str| {
        let number = runner.evaluate(scalar, Row::None)?.as_i64().map(usize::try_from).transpose();
        number.map_err(|_| Error::new(kind, format!("{clause} must not be negative")))
    };
    let mut skip = number(offset, Kind::InvalidRowCountInResultOffsetClause, "OFFSET")?.unwrap_or(0);
    let mut wanted = number(count, Kind::InvalidRowCountInLimitClause, "LIMIT")?.unwrap_or(usize::MAX).min(demand.rows);
    let rows = if ties.is_empty() { skip.saturating_add(wanted) } else { usize::MAX };
    let (mut input, runner, ties) = (runner.open(input, Demand { rows, ..demand })?, runner.clone(), ties.to_vec());
    // The key of the last row within the count, while rows that tie with it may still follow.
    let mut last = None;
    let mut next = move || {
        while wanted > 0 || last.is_some() {
            let Some(batch) = input.next().transpose()? else { break };
            let key = |row| runner.evaluate_all(&ties, Row::Batch(&batch, row)).map(|values| order::key(&values));
            let start = skip.min(batch.rows);
            let mut end = start + wanted.min(batch.rows - start);
            (skip, wanted) = (skip - start, wanted - (end - start));
            if wanted == 0 && end > start && !ties.is_empty() {
                last = Some(key(end - 1)?);
            }
            while end < batch.rows
                && let Some(tied) = &last
            {
                if key(end)? == *tied { end += 1 } else { last = None }
            }
            if end > start {
                return Ok(Some(batch.slice(start, end - start)));
            }
        }
        Ok(None)
    };
    Ok(Box::new(std::iter::from_fn(move || next().transpose())))
}
