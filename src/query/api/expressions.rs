//! Expressions outside a query: the arguments of a routine, and the select list over a dequeue's rows.

use std::sync::Arc;

use pgaq_storage::View;
use pgaq_values::{Column, Result, Rows, Type, Value};
use sqlparser::ast;

use super::Queries;
use crate::bind::Binder;
use crate::context::QueryContext;
use crate::context::environment::Environment;
use crate::context::requirements::Requirements;
use crate::context::resources::QueryResources;
use crate::execute::QueryRun;
use crate::tree::scalar::{Scalar, are_quick};

/// More input rows than this are worth a change of thread.
const INLINE_ROWS: usize = 1000;

/// Bound expressions that give one row for each row of input.
pub struct Expressions {
    resources: Arc<QueryResources>,
    scalars: Arc<[Scalar]>,
    columns: Vec<Column>,
    requirements: Box<Requirements>,
}

impl Queries {
    /// Binds expressions over rows that have the columns `input` and go by the name `alias`. Subqueries are allowed;
    /// aggregates, windows and set-returning functions get 0A000.
    pub fn expressions(
        &self,
        expressions: &[&ast::Expr],
        alias: &str,
        input: &[Column],
        declared: &[Type],
        environment: &Environment,
    ) -> Result<Expressions> {
        let mut binder = Binder::new(&self.resources.engine, environment, declared);
        binder.enter_row(alias, input.iter().map(|column| (column.name.as_str(), column.ty)));
        let bound = expressions.iter().map(|expression| binder.output(expression));
        let (columns, scalars): (_, Vec<_>) =
            bound.collect::<Result<Vec<_>>>()?.into_iter().map(|it| (it.column, it.for_text)).unzip();
        Ok(Expressions {
            resources: self.resources.clone(),
            scalars: scalars.into(),
            columns,
            requirements: binder.finish().into(),
        })
    }
}

impl Expressions {
    /// The declared types with what was inferred. One that these expressions do not use stays `Type::Unknown`.
    pub fn parameters(&self) -> &[Type] {
        &self.requirements.parameters
    }

    /// PostgreSQL's name and type for each expression.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Whether they read a queue table or the catalog.
    pub fn needs_view(&self) -> bool {
        self.requirements.needs_view()
    }

    /// Arguments have no input columns: give them `Rows::single(Vec::new())`. `view` is called only if it is needed.
    pub async fn evaluate(
        &self,
        input: Rows,
        view: impl FnOnce() -> View,
        parameters: &[Value],
        environment: &Environment,
    ) -> Result<Rows> {
        let (cx, _) =
            QueryContext::new(self.resources.clone(), Arc::new(environment.clone()), self.requirements.constants)
                .with_parameters(parameters, self.parameters())?
                .reading(&self.requirements, view)?;
        let scalars = self.scalars.clone();
        if input.len() > INLINE_ROWS || !are_quick(&scalars) {
            self.resources.workers.run(move || QueryRun::new(cx).map_rows(&scalars, &input)).await?
        } else {
            QueryRun::new(cx).map_rows(&scalars, &input)
        }
    }
}
