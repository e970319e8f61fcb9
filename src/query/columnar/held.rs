//! All the rows of an input with their keys, as a sort, a window or the right side of a join holds them.

use pgaq_values::Result;

use super::batch::RowBatch;
use super::packed::is_own_key;
use super::vector::{NO_ROW, SharedVector, Vector};
use crate::context::memory::{MemoryReservation, out_of_memory};
use crate::tree::relation::RelationAttribute;
use crate::tree::scalar::Scalar;

pub(crate) struct HeldRows {
    pub(crate) batch: RowBatch,
    pub(crate) keys: Vec<SharedVector>,
    /// Counts the rows, and whatever is built over them.
    pub(crate) memory: MemoryReservation,
}

/// Gathers batches into [`HeldRows`].
pub(crate) struct RowCollector {
    attributes: Vec<RelationAttribute>,
    /// One for each attribute, then one for each key that no attribute serves as.
    vectors: Vec<Vector>,
    /// Where in `vectors` each key is.
    key_positions: Vec<usize>,
    rows: usize,
    memory: MemoryReservation,
}

impl RowCollector {
    pub(crate) fn new(attributes: &[RelationAttribute], keys: &[Scalar], memory: MemoryReservation) -> RowCollector {
        let mut vectors: Vec<_> = attributes.iter().map(|_| Vector::default()).collect();
        let position = |key: &Scalar| {
            let serves = |attribute: &RelationAttribute| key.as_column() == Some(attribute.id) && is_own_key(key.ty());
            attributes.iter().position(serves).unwrap_or_else(|| {
                vectors.push(Vector::default());
                vectors.len() - 1
            })
        };
        let key_positions = keys.iter().map(position).collect();
        RowCollector { attributes: attributes.to_vec(), vectors, key_positions, rows: 0, memory }
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn add(&mut self, batch: &RowBatch, keys: &[SharedVector]) -> Result<()> {
        self.rows += batch.rows;
        // Rows of no columns take no memory, but each still needs a number.
        (self.rows < NO_ROW as usize).ok_or_else(out_of_memory)?;
        let columns = batch.select(&self.attributes)?.into_vectors().enumerate();
        let keys = self.key_positions.iter().copied().zip(keys.iter().cloned());
        for (position, added) in columns.chain(keys.filter(|&(position, _)| position >= self.attributes.len())) {
            self.vectors[position].keep_all(&added, &self.memory)?;
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> HeldRows {
        let vectors: Vec<_> = self.vectors.into_iter().map(Vector::finish).collect();
        let keys = self.key_positions.iter().map(|&position| vectors[position].clone()).collect();
        HeldRows { batch: RowBatch::new(&self.attributes, vectors, self.rows), keys, memory: self.memory }
    }
}
