//! A query's result, a reply's worth of rows at a time.

use std::time::{Duration, Instant};

use pgaq_values::{Error, Result, Rows, footprint};

use super::{Demand, QueryRun, Row, RowBatches, lazily, reading};
use crate::columnar::RowBatch;
use crate::tree::relation::Relation;
use crate::tree::scalar::{Scalar, Traits};

/// A step ends at this size, or after this long if it has found any rows.
const STEP_BYTES: usize = 256 << 10;
const STEP_TIME: Duration = Duration::from_millis(20);

pub(crate) struct ResultRows {
    runner: QueryRun,
    scalars: Vec<Scalar>,
    /// None at the end.
    batches: Option<RowBatches>,
    current: RowBatch,
    position: usize,
    /// It follows the rows that came before it.
    failure: Option<Error>,
}

impl ResultRows {
    pub(crate) fn new(relation: Relation, scalars: Vec<Scalar>, runner: QueryRun) -> ResultRows {
        let (source, columns) = ((*runner).clone(), reading(&[], &scalars));
        let batches = lazily(move || source.open(&relation, Demand::all_rows(&columns)));
        ResultRows { runner, scalars, batches: Some(batches), current: RowBatch::default(), position: 0, failure: None }
    }

    /// Empty only at the end.
    pub(crate) fn next_rows(&mut self) -> Result<Rows> {
        let mut rows = Rows::new(self.scalars.len());
        if self.failure.is_none() {
            self.failure = self.fill(&mut rows).err();
        }
        // A statement that was cancelled sends nothing more.
        self.runner.cx.check_interrupt()?;
        self.failure.take_if(|_| rows.is_empty()).map_or(Ok(rows), Err)
    }

    pub(crate) fn unfinished(self) -> Option<ResultRows> {
        self.batches.is_some().then_some(self)
    }

    fn fill(&mut self, rows: &mut Rows) -> Result<()> {
        // A cursor may never ask for the next row, so one with a side effect is not made ahead.
        let acts = self.scalars.iter().any(|scalar| scalar.is_volatile() && scalar.traits().has(Traits::SESSION));
        let (mut row, mut bytes, start) = (Vec::new(), 0, Instant::now());
        while bytes < if acts { 1 } else { STEP_BYTES }
            && let Some(batches) = &mut self.batches
        {
            self.runner.cx.check_interrupt()?;
            if self.position < self.current.rows {
                self.runner.evaluate_into(&self.scalars, Row::Batch(&self.current, self.position), &mut row)?;
                bytes += 1 + footprint(&row);
                self.position += 1;
                rows.push(row.drain(..));
            } else if !rows.is_empty() && start.elapsed() > STEP_TIME {
                break;
            } else {
                // A sort's last batch refers to all of its bytes, which stop being counted once the next is asked for.
                (self.current, self.position) = (RowBatch::default(), 0);
                match batches.next() {
                    Some(batch) => self.current = batch?,
                    None => self.batches = None,
                }
            }
        }
        Ok(())
    }
}

impl QueryRun {
    /// A row of these scalars for each row of `input`, all at once.
    pub(crate) fn map_rows(&self, scalars: &[Scalar], input: &Rows) -> Result<Rows> {
        let (mut output, mut bytes, mut memory) = (Rows::with_capacity(scalars.len(), input.len()), 0, None);
        for values in input.iter() {
            self.cx.check_interrupt()?;
            let row = self.evaluate_all(scalars, Row::Values(values))?;
            bytes += footprint(&row);
            if bytes > STEP_BYTES {
                memory.get_or_insert_with(|| self.reserve()).resize(bytes)?;
            }
            output.push(row);
        }
        Ok(output)
    }
}
