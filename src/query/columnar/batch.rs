//! The rows that one operation hands to the next at a time.

use pgaq_values::{Error, Result, Value};

use super::packed::is_counted;
use super::vector::{NO_ROW, SharedVector, Vector};
use crate::context::memory::Reservation;
use crate::tree::relation::Attribute;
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
pub(crate) struct Batch {
    columns: Vec<(Attribute, SharedVector)>,
    pub(crate) rows: usize,
}

impl Batch {
    pub(crate) fn new(attributes: &[Attribute], vectors: impl IntoIterator<Item = SharedVector>, rows: usize) -> Batch {
        Batch { columns: attributes.iter().copied().zip(vectors).collect(), rows }
    }

    pub(crate) fn nulls(attributes: &[Attribute], rows: usize) -> Batch {
        Batch::new(attributes, attributes.iter().map(|_| Vector::default().take(&vec![NO_ROW; rows])), rows)
    }

    #[inline]
    fn column(&self, id: ColumnId) -> Option<&(Attribute, SharedVector)> {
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
        is_counted(attribute.ty).then_some(&**vector)
    }

    pub(super) fn into_vectors(self) -> impl Iterator<Item = SharedVector> {
        self.columns.into_iter().map(|(_, vector)| vector)
    }

    /// These columns only, in this order.
    pub(crate) fn select(&self, attributes: &[Attribute]) -> Result<Batch> {
        let columns: Option<_> = attributes.iter().map(|attribute| self.column(attribute.id).cloned()).collect();
        Ok(Batch { columns: columns.ok_or_else(|| Error::internal("a column was not computed"))?, rows: self.rows })
    }

    pub(crate) fn renamed(self, attributes: &[Attribute]) -> Batch {
        let rows = self.rows;
        Batch::new(attributes, self.into_vectors(), rows)
    }

    /// With the columns of a batch of as many rows.
    pub(crate) fn beside(mut self, other: Batch) -> Batch {
        self.columns.extend(other.columns);
        self
    }

    /// These rows, in this order. [`NO_ROW`] gives a row of NULLs.
    pub(crate) fn take(&self, rows: &[u32]) -> Batch {
        let columns = self.columns.iter().map(|(attribute, vector)| (*attribute, vector.take(rows)));
        Batch { columns: columns.collect(), rows: rows.len() }
    }

    pub(crate) fn slice(&self, start: usize, rows: usize) -> Batch {
        if rows == self.rows {
            return self.clone();
        }
        self.take(&(start as u32..(start + rows) as u32).collect::<Vec<_>>())
    }

    /// Cuts rows that were held all together into batches of the usual sizes.
    pub(crate) fn split(self) -> impl Iterator<Item = Batch> {
        let mut done = 0;
        batch_sizes().map_while(move |size| {
            let rows = size.min(self.rows - done);
            done += rows;
            (rows > 0).then(|| self.slice(done - rows, rows))
        })
    }

    /// A copy to hold, which keeps no other rows' bytes alive and is counted in `memory`.
    pub(crate) fn kept(&self, memory: &Reservation) -> Result<Batch> {
        let keep = |(attribute, vector): &(Attribute, SharedVector)| {
            let mut copy = Vector::default();
            memory.grow(size_of::<(Attribute, SharedVector, Vector)>())?;
            copy.keep_all(vector, memory)?;
            Ok((*attribute, copy.finish()))
        };
        Ok(Batch { columns: self.columns.iter().map(keep).collect::<Result<_>>()?, rows: self.rows })
    }

    pub(crate) fn bytes(&self) -> usize {
        self.columns.iter().map(|(_, vector)| vector.bytes()).sum()
    }
}
