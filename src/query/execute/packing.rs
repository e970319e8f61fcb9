//! From values to columns: batches of computed rows, the keys of a batch, and a whole input held in memory.

use pgaq_values::{Result, Value};

use super::{Row, RowBatches, Runner};
use crate::columnar::{
    BATCH_BYTES, BATCH_ROWS, FIRST_BATCH_ROWS, HeldRows, Packed, RowBatch, RowCollector, SharedVector, Vector,
    is_own_key,
};
use crate::tree::relation::RelationAttribute;
use crate::tree::scalar::Scalar;

/// A batch this small costs less than to count it.
const UNCOUNTED_BYTES: usize = 16 << 10;

/// Puts the values of the next row in the empty list that it is given, or returns false at the end. One list serves
/// for all rows, so none is allocated for each.
pub(super) trait RowMaker: FnMut(&mut Vec<Value>) -> Result<bool> + Send + 'static {}

impl<F: FnMut(&mut Vec<Value>) -> Result<bool> + Send + 'static> RowMaker for F {}

/// Makes a row of each item.
pub(super) fn each_row<T>(
    mut items: impl Iterator<Item = T> + Send + 'static,
    mut make: impl FnMut(T, &mut Vec<Value>) -> Result<()> + Send + 'static,
) -> impl RowMaker {
    move |row: &mut Vec<Value>| items.next().map_or(Ok(false), |item| make(item, row).map(|()| true))
}

/// For rows that are lists already.
pub(super) fn listed_rows(rows: impl Iterator<Item = Vec<Value>> + Send + 'static) -> impl RowMaker {
    each_row(rows, |values, row| {
        *row = values;
        Ok(())
    })
}

impl Runner {
    /// Counts a source's latest batch as query memory, since its readers keep that one while a cursor is paused.
    pub(super) fn charged(&self, mut batches: impl Iterator<Item = Result<RowBatch>> + Send + 'static) -> RowBatches {
        let (runner, mut memory) = (self.clone(), None);
        Box::new(std::iter::from_fn(move || {
            drop(memory.take());
            Some(batches.next()?.and_then(|batch| {
                let bytes = batch.bytes();
                if bytes > UNCOUNTED_BYTES {
                    memory.insert(runner.reserve()).grow(bytes)?;
                }
                Ok(batch)
            }))
        }))
    }

    /// Makes batches of rows, computing only as many as each holds. `expected` is how many will probably come, or 0.
    pub(super) fn pack(
        &self,
        attributes: Vec<RelationAttribute>,
        mut expected: usize,
        mut make: impl RowMaker,
    ) -> RowBatches {
        let (cx, mut size) = (self.cx.clone(), expected.clamp(FIRST_BATCH_ROWS, BATCH_ROWS));
        let (mut ended, mut failure) = (false, None);
        let mut next = move || {
            if ended {
                return failure.take().map_or(Ok(None), Err);
            }
            let mut vectors: Vec<_> = attributes.iter().map(|_| Vector::with_capacity(expected.min(size))).collect();
            let (mut row, mut scratch, mut rows, mut bytes) = (Vec::new(), Vec::new(), 0, 0);
            while !ended && rows < size && bytes < BATCH_BYTES {
                row.clear();
                match cx.check_interrupt().and_then(|()| make(&mut row)) {
                    Ok(true) => {
                        for ((vector, attribute), value) in vectors.iter_mut().zip(&attributes).zip(&row) {
                            let packed = Packed::new(value, attribute.ty, &mut scratch)?;
                            bytes += packed.extra_bytes();
                            vector.push(packed);
                        }
                        rows += 1;
                    }
                    end => (ended, failure) = (true, end.err()),
                }
            }
            if rows == 0 {
                return failure.take().map_or(Ok(None), Err);
            }
            (size, expected) = ((size * 4).min(BATCH_ROWS), expected.saturating_sub(rows));
            Ok(Some(RowBatch::new(&attributes, vectors.into_iter().map(Vector::finish), rows)))
        };
        self.charged(std::iter::from_fn(move || next().transpose()))
    }

    /// A batch with more columns, whose values come row by row. It ends early if `make` does.
    pub(super) fn beside(&self, batch: RowBatch, added: Vec<RelationAttribute>, make: impl RowMaker) -> RowBatches {
        let mut done = 0;
        Box::new(self.pack(added, batch.rows, make).map(move |piece| {
            let piece = piece?;
            done += piece.rows;
            Ok(batch.slice(done - piece.rows, piece.rows).beside(piece))
        }))
    }

    /// For each scalar, its key in each row of the batch.
    pub(super) fn keys(&self, scalars: &[Scalar], batch: &RowBatch) -> Result<Vec<SharedVector>> {
        self.cx.check_interrupt()?;
        scalars.iter().map(|scalar| self.key(scalar, batch)).collect()
    }

    fn key(&self, scalar: &Scalar, batch: &RowBatch) -> Result<SharedVector> {
        if let Some(column) = scalar.as_column().and_then(|id| batch.vector(id)).filter(|_| is_own_key(scalar.ty())) {
            return Ok(column.clone());
        }
        let (mut keys, mut scratch, mut memory) = (Vector::with_capacity(batch.rows), Vec::new(), None);
        for row in 0..batch.rows {
            self.cx.check_interrupt()?;
            keys.push(Packed::key(&self.evaluate(scalar, Row::Batch(batch, row))?, scalar.ty(), &mut scratch)?);
            // Computed keys can be far larger than the batch that they come from.
            if keys.bytes() > BATCH_BYTES {
                memory.get_or_insert_with(|| self.reserve()).resize(keys.bytes())?;
            }
        }
        Ok(keys.finish())
    }

    /// Reads all of an input, and holds these attributes and keys of its rows.
    pub(super) fn hold(
        &self,
        input: RowBatches,
        attributes: &[RelationAttribute],
        keys: &[Scalar],
    ) -> Result<HeldRows> {
        let mut collector = RowCollector::new(attributes, keys, self.reserve());
        for batch in input {
            let batch = batch?;
            collector.add(&batch, &self.keys(keys, &batch)?)?;
        }
        Ok(collector.finish())
    }
}
