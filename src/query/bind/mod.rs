//! From a syntax tree to relations and scalars, by PostgreSQL's rules for names and types.

mod call;
mod expression;
mod from;
mod grouping;
mod json;
mod naming;
mod operator;
mod oracle;
mod overload;
mod payload;
mod query;
mod record;
mod scope;
mod select;
mod types;
mod untyped;
mod window;
mod with;

use std::fmt::Display;

use foldhash::HashMap;
use pgaq_storage::{Engine, PayloadType};
use pgaq_values::limits::MAX_COLUMNS;
use pgaq_values::{Column, Error, Kind, Result, Type};
use sqlparser::ast;

use crate::context::environment::Environment;
use crate::context::requirements::Requirements;
use crate::schema::messages::MessageColumns;
use crate::schema::payload::PayloadForm;
use crate::tree::relation::{Relation, RelationAttribute};
use crate::tree::scalar::{ColumnId, Op, Scalar, Traits};
use record::NamedFields;
use scope::{Clause, NameScope, Named, QueryLevel};

/// How deep relations and scalars may lie within each other. Running and dropping them recurse.
const MAX_PLAN_DEPTH: usize = 1200;

/// BETWEEN and its kind use an operand twice, so a short text can stand for a huge expression.
const MAX_SCALAR_SIZE: usize = 1 << 20;

/// Placing a condition can rebuild each node below it, so a relation may cost its depth times its width.
const MAX_WORK: usize = 50_000_000;

/// A regclass or one of its kind is sent as its name in text format, and as its OID in binary.
pub(crate) struct ResultColumn {
    pub(crate) column: Column,
    pub(crate) for_text: Scalar,
    pub(crate) for_binary: Scalar,
}

/// Binds one statement.
pub(crate) struct Binder<'a> {
    engine: &'a Engine,
    environment: &'a Environment,
    requirements: Requirements,
    attributes: usize,
    work: usize,
    in_condition: bool,
    /// The queries being bound, the innermost last.
    levels: Vec<QueryLevel>,
    with: with::WithDefinitions,
    records: HashMap<ColumnId, NamedFields>,
    forms: HashMap<ColumnId, PayloadForm>,
    /// The name of each scalar subquery's column, by the address of its syntax.
    subquery_names: HashMap<usize, String>,
}

impl<'a> Binder<'a> {
    pub(crate) fn new(engine: &'a Engine, environment: &'a Environment, declared: &[Type]) -> Binder<'a> {
        Binder {
            engine,
            environment,
            requirements: Requirements { parameters: declared.to_vec(), ..Requirements::default() },
            attributes: 0,
            work: 0,
            in_condition: false,
            levels: Vec::new(),
            with: with::WithDefinitions::default(),
            records: HashMap::default(),
            forms: HashMap::default(),
            subquery_names: HashMap::default(),
        }
    }

    pub(crate) fn finish(self) -> Requirements {
        self.requirements
    }

    /// A whole SELECT: its rows, and the result's columns as expressions over them.
    pub(crate) fn statement(&mut self, query: &ast::Query) -> Result<(Relation, Vec<ResultColumn>)> {
        let selection = self.query(query)?;
        let outputs = selection.outputs.into_iter().map(|output| self.result_column(output));
        Ok((selection.relation, outputs.collect::<Result<_>>()?))
    }

    /// Brings one row into scope. It must come first, so that each column's id is its position.
    pub(crate) fn enter_row<'n>(&mut self, alias: &str, columns: impl Iterator<Item = (&'n str, Type)>) {
        let columns = columns.map(|(name, ty)| Named::new(name, self.attribute(ty))).collect();
        self.levels.push(QueryLevel::new(NameScope::table(alias, columns), Clause::Row));
    }

    /// One result column over the row in scope.
    pub(crate) fn output(&mut self, expression: &ast::Expr) -> Result<ResultColumn> {
        let value = self.expression(expression)?;
        self.result_column(Named::new(self.column_name(expression), value))
    }

    /// A condition over one message, by either of the names that Oracle gives it. Each column's id is its position.
    pub(crate) fn condition(
        &mut self,
        expression: &ast::Expr,
        columns: &MessageColumns,
        payload: &PayloadType,
    ) -> Result<Scalar> {
        let (_, columns) = self.message_columns(columns, payload)?;
        let mut scope = NameScope::table("tab", columns.clone());
        scope.tables.extend(NameScope::table("qtview", columns).tables);
        self.levels.push(QueryLevel::new(scope, Clause::Row));
        self.in_condition = true;
        let test = self.boolean(expression, "a condition")?;
        if !self.requirements.parameters.is_empty() {
            return Err(Error::new(Kind::UndefinedParameter, "a condition cannot have parameters"));
        }
        if test.traits().has(Traits::SESSION | Traits::CATALOG) {
            return Err(Error::unsupported(
                "a condition cannot have a subquery, a side effect or a function of the session or the catalog",
                "Work the value out first, and write it into the condition.",
            ));
        }
        Ok(test)
    }

    fn result_column(&mut self, Named { name, value }: Named) -> Result<ResultColumn> {
        let value = self.settle(value)?;
        Ok(ResultColumn {
            column: Column::new(name, value.ty()),
            for_text: self.shown(value.clone())?,
            for_binary: value,
        })
    }

    fn attribute(&mut self, ty: Type) -> RelationAttribute {
        self.attributes += 1;
        RelationAttribute { id: ColumnId(self.attributes - 1), ty }
    }

    /// Refuses a relation that is too deep, or one too many for the statement.
    fn admit(&mut self, relation: &Relation) -> Result<()> {
        self.work += relation.depth() * relation.attributes().len().max(1);
        if relation.depth() > MAX_PLAN_DEPTH || self.work > MAX_WORK { Err(too_complex()) } else { Ok(()) }
    }

    /// Makes a scalar that has arguments. One that reads no column is computed once a run.
    fn make(&mut self, op: Op, ty: Type, arguments: Vec<Scalar>) -> Result<Scalar> {
        let scalar = Scalar::new(op, ty, arguments);
        if scalar.size() > MAX_SCALAR_SIZE || scalar.depth() > MAX_PLAN_DEPTH {
            return Err(too_complex());
        }
        self.requirements.reads_catalog |= scalar.traits().has(Traits::CATALOG);
        if !scalar.columns().is_empty() || scalar.is_volatile() {
            return Ok(scalar);
        }
        self.requirements.constants += 1;
        Ok(scalar.kept_at(self.requirements.constants - 1))
    }
}

/// Refuses a list that has grown too long, since its entries are compared with each other.
fn check_length<T>(list: &[T], entries: &str) -> Result<()> {
    if list.len() > MAX_COLUMNS {
        return Err(Error::new(Kind::TooManyColumns, format!("a query can have at most {MAX_COLUMNS} {entries}")));
    }
    Ok(())
}

fn too_complex() -> Error {
    Error::new(Kind::StatementTooComplex, "the statement is too complex").with_hint("Split it into simpler ones.")
}

fn unsupported(what: impl Display) -> Error {
    let what: String = what.to_string().chars().take(100).collect();
    Error::unsupported(format!("{what} is not supported"), "docs/queries.md lists what a query may contain.")
}
