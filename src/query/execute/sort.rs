//! ORDER BY. With a LIMIT, it holds only the rows that may still be among the first.

use pgaq_values::Result;

use super::{RowBatches, Runner, lazily};
use crate::columnar::{
    BATCH_ROWS, RowBatch, RowCollector, SharedVector, SortedRows, Vector, batch_sizes, compare_rows,
};
use crate::tree::relation::{RelationAttribute, SortKey};
use crate::tree::scalar::Scalar;

/// Gives the first `wanted` rows in order, and perhaps others after them.
pub(super) fn open(
    runner: &Runner,
    input: RowBatches,
    attributes: Vec<RelationAttribute>,
    order: &[SortKey],
    wanted: usize,
) -> RowBatches {
    let keys = order.iter().map(|key| key.value.clone()).collect();
    let sorter = Sorter { runner: runner.clone(), attributes, order: order.to_vec(), keys, wanted: wanted.max(1) };
    lazily(move || {
        let mut sorted = sorter.read(input)?;
        Ok(Box::new(batch_sizes().map_while(move |size| {
            let rows = sorted.next_rows(size.min(sorter.wanted), &sorter.runner.cx);
            rows.map(|rows| (!rows.is_empty()).then(|| sorted.held.batch.take(&rows))).transpose()
        })))
    })
}

struct Sorter {
    runner: Runner,
    attributes: Vec<RelationAttribute>,
    order: Vec<SortKey>,
    /// The values of `order`.
    keys: Vec<Scalar>,
    wanted: usize,
}

impl Sorter {
    /// Whenever it holds twice the rows that are wanted, it drops the later half. From then on, a row that does not
    /// come before the last one kept is dropped as it arrives.
    fn read(&self, input: RowBatches) -> Result<SortedRows> {
        let (mut collector, mut cutoff) = (self.collector(), None::<Vec<SharedVector>>);
        for batch in input {
            let batch = batch?;
            let keys = self.runner.keys(&self.keys, &batch)?;
            match &cutoff {
                None => collector.add(&batch, &keys)?,
                Some(cutoff) => {
                    let is_early = |&row: &u32| compare_rows(&self.order, (&keys, row), (cutoff, 0)).is_lt();
                    add_rows(
                        &mut collector,
                        &batch,
                        &keys,
                        &(0..batch.rows as u32).filter(is_early).collect::<Vec<_>>(),
                    )?;
                }
            }
            if collector.rows() / 2 >= self.wanted {
                let (first, last_key) = self.keep_first(self.sort(collector)?)?;
                (collector, cutoff) = (first, Some(last_key));
            }
        }
        self.sort(collector)
    }

    fn collector(&self) -> RowCollector {
        RowCollector::new(&self.attributes, &self.keys, self.runner.reserve())
    }

    fn sort(&self, collector: RowCollector) -> Result<SortedRows> {
        SortedRows::new(collector.finish(), &self.order, &self.runner.cx)
    }

    /// The wanted rows, and the key of the last of them. There must be at least so many.
    fn keep_first(&self, mut sorted: SortedRows) -> Result<(RowCollector, Vec<SharedVector>)> {
        let (mut collector, mut last) = (self.collector(), 0);
        while collector.rows() < self.wanted {
            let rows = sorted.next_rows(BATCH_ROWS.min(self.wanted - collector.rows()), &self.runner.cx)?;
            add_rows(&mut collector, &sorted.held.batch, &sorted.held.keys, &rows)?;
            last = rows[rows.len() - 1];
        }
        // A copy, which does not keep the dropped rows' bytes alive.
        let copy = |values: &SharedVector| {
            let mut copy = Vector::default();
            copy.push(values.get(last as usize));
            copy.finish()
        };
        Ok((collector, sorted.held.keys.iter().map(copy).collect()))
    }
}

fn add_rows(collector: &mut RowCollector, batch: &RowBatch, keys: &[SharedVector], rows: &[u32]) -> Result<()> {
    collector.add(&batch.take(rows), &keys.iter().map(|values| values.take(rows)).collect::<Vec<_>>())
}
