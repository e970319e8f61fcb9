//! A bound SELECT, and the stream of its rows.

use std::sync::Arc;

use pgaq_storage::View;
use pgaq_values::{Column, Result, Rows, Type, Value};
use sqlparser::ast;

use super::Queries;
use crate::bind::{Binder, ResultColumn};
use crate::context::QueryContext;
use crate::context::environment::Environment;
use crate::context::permit::Permit;
use crate::context::requirements::Requirements;
use crate::context::resources::QueryResources;
use crate::execute::{QueryRun, ResultRows, Row};
use crate::tree::relation::Relation;
use crate::tree::scalar::are_quick;

/// A query that can be run any number of times. It stays valid when queues are created or dropped, since each run
/// finds its tables by name, and asks what its role may read.
pub struct Plan {
    resources: Arc<QueryResources>,
    relation: Relation,
    outputs: Vec<ResultColumn>,
    columns: Vec<Column>,
    requirements: Box<Requirements>,
}

impl Queries {
    /// Binds a query, reading no rows. `declared` has `Type::Unknown` for each parameter whose type is to be inferred,
    /// and may be shorter than the query needs.
    pub fn plan(&self, query: &ast::Query, declared: &[Type], environment: &Environment) -> Result<Plan> {
        let mut binder = Binder::new(&self.resources.engine, environment, declared);
        let (relation, outputs) = binder.statement(query)?;
        let mut requirements = binder.finish();
        for ty in requirements.parameters.iter_mut().filter(|ty| **ty == Type::Unknown) {
            *ty = Type::Text;
        }
        let columns = outputs.iter().map(|output| output.column.clone()).collect();
        Ok(Plan { resources: self.resources.clone(), relation, outputs, columns, requirements: requirements.into() })
    }
}

impl Plan {
    pub fn parameters(&self) -> &[Type] {
        &self.requirements.parameters
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Starts a run. `view` is called at once, and only if the query reads a queue table or the catalog.
    pub fn run(
        &self,
        view: impl FnOnce() -> View,
        parameters: &[Value],
        environment: &Environment,
    ) -> Result<RowStream> {
        self.run_for_formats(|_| false, view, parameters, environment)
    }

    /// Like `run`, for a client that wants some columns in binary format.
    pub fn run_for_formats(
        &self,
        is_binary: impl Fn(usize) -> bool,
        view: impl FnOnce() -> View,
        parameters: &[Value],
        environment: &Environment,
    ) -> Result<RowStream> {
        let output = |(at, output): (usize, &ResultColumn)| {
            if is_binary(at) { &output.for_binary } else { &output.for_text }.clone()
        };
        let outputs: Vec<_> = self.outputs.iter().enumerate().map(output).collect();
        let (cx, permit) =
            QueryContext::new(self.resources.clone(), Arc::new(environment.clone()), self.requirements.constants)
                .with_parameters(parameters, self.parameters())?
                .reading(&self.requirements, view)?;
        let runner = QueryRun::new(cx);
        // A cheap SELECT without FROM, such as connection pools send as a test, is not worth a change of thread.
        let state = if self.relation.is_unit() && are_quick(&outputs) {
            StreamState::Last(Rows::single(runner.evaluate_all(&outputs, Row::None)?))
        } else {
            StreamState::Running(ResultRows::new(self.relation.clone(), outputs, runner))
        };
        Ok(RowStream { resources: self.resources.clone(), permit, state })
    }
}

/// The rows of one run. It computes only while `next` is awaited, and holds no thread in between.
pub struct RowStream {
    resources: Arc<QueryResources>,
    permit: Option<Permit>,
    state: StreamState,
}

enum StreamState {
    Running(ResultRows),
    Last(Rows),
    Finished,
}

impl RowStream {
    /// Fails if the role has lost a right that the run relied on. Whoever holds rows back asks before showing them.
    pub fn check_access(&mut self) -> Result<()> {
        self.permit.as_mut().map_or(Ok(()), |permit| permit.check(&self.resources.engine))
    }

    /// The next batch, which is never empty, or None at the end. To stop it early, fire the statement's `Interrupt`.
    pub async fn next(&mut self) -> Result<Option<Rows>> {
        self.check_access()?;
        let rows = match std::mem::replace(&mut self.state, StreamState::Finished) {
            StreamState::Finished => return Ok(None),
            StreamState::Last(rows) => rows,
            StreamState::Running(mut output) => {
                let step = move || output.next_rows().map(|rows| (rows, output.unfinished()));
                let (rows, rest) = self.resources.workers.run(step).await??;
                self.check_access()?;
                self.state = rest.map_or(StreamState::Finished, StreamState::Running);
                rows
            }
        };
        Ok((!rows.is_empty()).then_some(rows))
    }
}
