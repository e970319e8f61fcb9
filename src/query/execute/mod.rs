//! Runs a relation as a chain of iterators over batches, on one thread.
//!
//! Each operation pulls batches from its inputs when it is asked for one, so a scan or a cursor holds only a batch at a
//! time. Sorts, groupings, windows and the right sides of joins hold more, and count it as query memory.
//! Opening a relation is cheap, so a correlated subquery is simply opened again for each outer row.

mod aggregate;
mod evaluate;
mod join;
mod narrowing;
mod output;
mod packing;
mod scan;
mod sets;
mod sort;
mod stored;
mod streaming;
mod window;

use std::ops::Deref;
use std::sync::Arc;

use pgaq_values::{Result, Value};

use crate::columnar::RowBatch;
use crate::context::QueryContext;
use crate::context::memory::MemoryReservation;
use crate::tree::relation::{Branch, Node, Relation, RelationAttribute};
use crate::tree::scalar::{ColumnId, Scalar};
pub(crate) use evaluate::Row;
pub(crate) use narrowing::Narrowing;
pub(crate) use output::ResultRows;

/// Whoever reads these stops at the first error. An operation gives the rows before the one that fails, so a LIMIT
/// that is met before it succeeds.
type RowBatches = Box<dyn Iterator<Item = Result<RowBatch>> + Send>;

/// Opens relations and evaluates scalars within one run, given the values of the outer queries' columns. Cloning it is
/// cheap.
#[derive(Clone)]
pub(crate) struct Runner {
    pub(crate) cx: Arc<QueryContext>,
    outer: Arc<[(ColumnId, Value)]>,
}

/// The outermost runner. Dropping it ends the run.
pub(crate) struct QueryRun(Runner);

impl Deref for QueryRun {
    type Target = Runner;

    fn deref(&self) -> &Runner {
        &self.0
    }
}

impl QueryRun {
    pub(crate) fn new(cx: QueryContext) -> QueryRun {
        QueryRun(Runner { cx: Arc::new(cx), outer: Arc::default() })
    }
}

impl Drop for QueryRun {
    fn drop(&mut self) {
        self.0.cx.release();
    }
}

/// What the reader of a relation wants. A batch may have more columns than that.
#[derive(Clone, Copy)]
struct Demand<'a> {
    columns: &'a [ColumnId],
    /// No row after this many will be read.
    rows: usize,
}

impl<'a> Demand<'a> {
    fn all_rows(columns: &'a [ColumnId]) -> Demand<'a> {
        Demand { columns, rows: usize::MAX }
    }

    fn of(&self, relation: &Relation) -> Vec<RelationAttribute> {
        relation.attributes().iter().filter(|attribute| self.columns.contains(&attribute.id)).copied().collect()
    }
}

/// These columns and those that the scalars read.
fn reading<'s>(columns: &[ColumnId], scalars: impl IntoIterator<Item = &'s Scalar>) -> Vec<ColumnId> {
    let mut all: Vec<_> = scalars.into_iter().flat_map(Scalar::columns).copied().collect();
    all.extend(columns);
    all.sort_unstable();
    all.dedup();
    all
}

/// Puts off an operation that reads all of its input until its first row is wanted.
fn lazily(start: impl FnOnce() -> Result<RowBatches> + Send + 'static) -> RowBatches {
    Box::new(std::iter::once_with(start).flat_map(or_error))
}

fn or_error(batches: Result<RowBatches>) -> RowBatches {
    batches.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
}

/// Replaces each batch with any number.
fn expand(input: RowBatches, mut each: impl FnMut(RowBatch) -> Result<RowBatches> + Send + 'static) -> RowBatches {
    Box::new(input.flat_map(move |batch| or_error(batch.and_then(&mut each))))
}

impl Runner {
    fn with_outer(&self, outer: Vec<(ColumnId, Value)>) -> Runner {
        Runner { cx: self.cx.clone(), outer: outer.into() }
    }

    fn reserve(&self) -> MemoryReservation {
        self.cx.reserve()
    }

    fn open(&self, relation: &Relation, demand: Demand) -> Result<RowBatches> {
        self.cx.check_interrupt()?;
        let columns = reading(demand.columns, relation.node().scalars());
        let whole = Demand::all_rows(&columns);
        Ok(match relation.node() {
            Node::Values(_) => scan::values(self, relation, demand),
            Node::Messages { table, per_consumer, conjuncts } => {
                scan::messages(self, relation, table, *per_consumer, conjuncts, demand)?
            }
            Node::System(table) => scan::system(self, relation, table, &[], demand)?,
            Node::Series(calls) => scan::series(self, relation, calls, demand)?,
            Node::Working(id) => scan::working(self, relation, *id)?,
            Node::Filter { input, conjuncts } => {
                let rows = match input.node() {
                    Node::System(table) => scan::system(self, input, table, conjuncts, whole)?,
                    _ => self.open(input, whole)?,
                };
                streaming::filter(self, rows, conjuncts, demand.rows)
            }
            Node::Extend { input, scalars } => streaming::extend(self, relation, input, scalars, demand)?,
            Node::Lookup { direct: Some(direct), .. } if stored::goes_direct(self, direct, demand)? => {
                self.open(direct, demand)?
            }
            Node::Lookup { input, keys, .. } => stored::lookup(self, relation, input, keys, whole)?,
            Node::Join { kind, left, right, conjuncts } => join::open(self, *kind, left, right, conjuncts, demand)?,
            Node::Aggregate { input, keys, sets, calls } => {
                let rows = self.open(input, Demand::all_rows(&reading(&[], relation.node().scalars())))?;
                aggregate::open(self, rows, keys, sets, calls, relation.attributes())
            }
            Node::Window { input, window, calls } => {
                let added = &relation.attributes()[input.attributes().len()..];
                window::open(self, self.open(input, whole)?, whole.of(input), window, calls, added)
            }
            Node::Sort { input, keys } => {
                sort::open(self, self.open(input, whole)?, demand.of(input), keys, demand.rows)
            }
            Node::Limit { input, offset, count, ties } => {
                streaming::limit(self, input, offset, count, ties, Demand { columns: &columns, ..demand })?
            }
            Node::Distinct { input, keys } => sets::distinct(self, self.open(input, whole)?, keys),
            Node::Append(branches) => sets::append(self, branches, relation.attributes(), demand),
            Node::Match { left, right, common, all } => {
                sets::matching(self, left, right, *common, *all, relation.attributes())?
            }
            Node::Recursive { seed, step, working, distinct } => {
                sets::recursive(self, seed, step, *working, *distinct, relation.attributes())?
            }
            Node::Shared(branch) => stored::shared(self, branch, relation.attributes()),
        })
    }

    /// Opens a branch with its outputs under the ids of `attributes`, position by position.
    fn open_as(&self, branch: &Branch, attributes: &[RelationAttribute], rows: usize) -> Result<RowBatches> {
        let ids: Vec<_> = branch.outputs.iter().map(|output| output.id).collect();
        let batches = self.open(&branch.relation, Demand { columns: &ids, rows })?;
        let (outputs, attributes) = (branch.outputs.clone(), attributes.to_vec());
        Ok(Box::new(batches.map(move |batch| batch?.select(&outputs).map(|batch| batch.renamed(&attributes)))))
    }
}
