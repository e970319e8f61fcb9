//! The rows that one operation hands to the next at a time.

use pgaq_values::{Error, Result, Value};

use super::packed::is_packed_as_integer;
use super::vector::{NO_ROW, SharedVector, Vector};
use crate::context::memory::MemoryReservation;
use crate::tree::relation::RelationAttribute;
use crate::tree::scalar::{ColumnId, Scalar};

/// A batch ends at so many rows, or once so many bytes have been put in it.
pub(crate) const BATCH_ROWS: usize = 4096;
pub(crate) const BATCH_BYTES: usize = 4 << 20;

pub(crate) const FIRST_BATCH_ROWS: usize = 64;

/// The sizes of a source's batches. They start small and grow, so that a reader that stops early has cost little.
pub(crate) fn batch_sizes() -> impl Iterator<Item = usize> {
    std::iter::successors(Some(FIRST_BATCH_ROWS), |size| Some((size * 4).min(BATCH_ROWS)))
}

/// Cloning it copies no values.
#[derive(Clone, Default)]
pub(crate) struct RowBatch {
    columns: Vec<(RelationAttribute, SharedVector)>,
    pub(crate) rows: usize,
}

impl RowBatch {
    pub(crate) fn new(
        attributes: &[RelationAttribute],
        vectors: impl IntoIterator<Item = SharedVector>,
        rows: usize,
    ) -> RowBatch {
        RowBatch { columns: attributes.iter().copied().zip(vectors).collect(), rows }
    }

    pub(crate) fn nulls(attributes: &[RelationAttribute], rows: usize) -> RowBatch {
        RowBatch::new(attributes, attributes.iter().map(|_| Vector::default().take(&vec![NO_ROW; rows])), rows)
    }

    #[inline]
    fn column(&self, id: ColumnId) -> Option<&(RelationAttribute, SharedVector)> {
        self.columns.iter().find(|(attribute, _)| attribute.id == id)
    }

    pub(crate) fn vector(&self, id: ColumnId) -> Option<&SharedVector> {
        self.column(id).map(|(_, vector)| vector)
    }

    #[inline]
    pub(crate) fn value(&self, id: ColumnId, row: usize) -> Option<Value> {
        self.column(id).map(|(attribute, vector)| vector.get(row).unpack(attribute.ty))
    }

    pub(crate) fn values(&self, row: usize) -> Vec<Value> {
        self.columns.iter().map(|(attribute, vector)| vector.get(row).unpack(attribute.ty)).collect()
    }

    /// The numbers that a scalar stands for, if it is a bare column of integers, dates or times.
    pub(crate) fn integers(&self, scalar: &Scalar) -> Option<&Vector> {
        let (attribute, vector) = self.column(scalar.as_column()?)?;
        is_packed_as_integer(attribute.ty).then_some(&**vector)
    }

    pub(super) fn into_vectors(self) -> impl Iterator<Item = SharedVector> {
        self.columns.into_iter().map(|(_, vector)| vector)
    }

    /// These columns only, in this order.
    pub(crate) fn select(&self, attributes: &[RelationAttribute]) -> Result<RowBatch> {
        let columns: Option<_> = attributes.iter().map(|attribute| self.column(attribute.id).cloned()).collect();
        Ok(RowBatch { columns: columns.ok_or_else(|| Error::internal("a column was not computed"))?, rows: self.rows })
    }

    pub(crate) fn renamed(self, attributes: &[RelationAttribute]) -> RowBatch {
        let rows = self.rows;
        RowBatch::new(attributes, self.into_vectors(), rows)
    }

    /// With the columns of a batch of as many rows.
    pub(crate) fn beside(mut self, other: RowBatch) -> RowBatch {
        self.columns.extend(other.columns);
        self
    }

    /// These rows, in this order. [`NO_ROW`] gives a row of NULLs.
    pub(crate) fn take(&self, rows: &[u32]) -> RowBatch {
        let columns = self.columns.iter().map(|(attribute, vector)| (*attribute, vector.take(rows)));
        RowBatch { columns: columns.collect(), rows: rows.len() }
    }

    pub(crate) fn slice(&self, start: usize, rows: usize) -> RowBatch {
        if rows == self.rows {
            return self.clone();
        }
        self.take(&(start as u32..(start + rows) as u32).collect::<Vec<_>>())
    }

    /// Cuts rows that were held all together into batches of the usual sizes.
    pub(crate) fn split(self) -> impl Iterator<Item = RowBatch> {
        let mut done = 0;
        batch_sizes().map_while(move |size| {
            let rows = size.min(self.rows - done);
            done += rows;
            (rows > 0).then(|| self.slice(done - rows, rows))
        })
    }

    /// A copy to hold, which keeps no other rows' bytes alive and is counted in `memory`.
    pub(crate) fn kept(&self, memory: &MemoryReservation) -> Result<RowBatch> {
        let keep = |(attribute, vector): &(RelationAttribute, SharedVector)| {
            let mut copy = Vector::default();
            memory.grow(size_of::<(RelationAttribute, SharedVector, Vector)>())?;
            copy.keep_all(vector, memory)?;
            Ok((*attribute, copy.finish()))
        };
        Ok(RowBatch { columns: self.columns.iter().map(keep).collect::<Result<_>>()?, rows: self.rows })
    }

    pub(crate) fn bytes(&self) -> usize {
        self.columns.iter().map(|(_, vector)| vector.bytes()).sum()
    }
}
