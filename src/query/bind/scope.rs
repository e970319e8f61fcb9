//! Which tables and columns a name can mean.

use pgaq_values::{Error, Kind, Result};
use sqlparser::ast;

use super::Binder;
use crate::tree::relation::{Call, RelationAttribute, Window};
use crate::tree::scalar::Scalar;

#[derive(Clone)]
pub(super) struct Named {
    pub(super) name: String,
    pub(super) value: Scalar,
}

impl Named {
    pub(super) fn new(name: impl Into<String>, value: impl Into<Scalar>) -> Named {
        Named { name: name.into(), value: value.into() }
    }
}

#[derive(Clone)]
pub(super) struct Table {
    pub(super) name: String,
    pub(super) columns: Vec<Named>,
    /// Whether an outer join may find no row of it.
    pub(super) optional: bool,
    /// Whether it is a function of one column, so that its name stands for that column and not for a record.
    pub(super) bare: bool,
}

/// What a FROM item brings into view.
#[derive(Clone, Default)]
pub(super) struct NameScope {
    pub(super) tables: Vec<Table>,
    /// What `*` and unqualified names see. It differs from the tables' columns after USING.
    pub(super) columns: Vec<Named>,
}

impl NameScope {
    pub(super) fn table(name: &str, columns: Vec<Named>) -> NameScope {
        let table = Table { name: name.to_owned(), columns: columns.clone(), optional: false, bare: false };
        NameScope { tables: vec![table], columns }
    }

    pub(super) fn add(&mut self, other: NameScope) -> Result<()> {
        let is_taken = |table: &&Table| !table.name.is_empty() && self.tables.iter().any(|t| t.name == table.name);
        if let Some(Table { name, .. }) = other.tables.iter().find(is_taken) {
            return Err(Error::new(Kind::DuplicateAlias, format!("table name \"{name}\" specified more than once")));
        }
        self.tables.extend(other.tables);
        self.columns.extend(other.columns);
        Ok(())
    }
}

/// The part of a query that is being bound, which decides the kinds of function that it may call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Clause {
    /// The select list, ORDER BY and DISTINCT ON.
    Select,
    /// Aggregates are allowed, but neither windows nor sets.
    Grouped(&'static str),
    Plain(&'static str),
    /// An expression over one row, outside any query.
    Row,
}

/// One query's names, and the calls that its expressions have replaced with columns.
pub(super) struct QueryLevel {
    pub(super) scope: NameScope,
    pub(super) clause: Clause,
    pub(super) aggregates: Vec<(RelationAttribute, Call)>,
    /// Each `grouping(...)`, with its arguments.
    pub(super) groupings: Vec<(RelationAttribute, Vec<Scalar>)>,
    pub(super) windows: Vec<(RelationAttribute, Call, Window)>,
    pub(super) named_windows: Vec<(String, ast::WindowSpec)>,
    pub(super) series: Vec<(Vec<RelationAttribute>, Call)>,
    /// What stands for ROWNUM in WHERE.
    pub(super) rownum: Option<RelationAttribute>,
}

impl QueryLevel {
    pub(super) fn new(scope: NameScope, clause: Clause) -> QueryLevel {
        QueryLevel {
            scope,
            clause,
            aggregates: Vec::new(),
            groupings: Vec::new(),
            windows: Vec::new(),
            named_windows: Vec::new(),
            series: Vec::new(),
            rownum: None,
        }
    }
}

/// The one column of that name, if there is any.
pub(super) fn find<'a>(columns: &'a [Named], name: &str) -> Result<Option<&'a Scalar>> {
    let mut found = columns.iter().filter(|column| column.name == name);
    match (found.next(), found.next()) {
        (Some(_), Some(_)) => {
            Err(Error::new(Kind::AmbiguousColumn, format!("column reference \"{name}\" is ambiguous")))
        }
        (column, _) => Ok(column.map(|column| &column.value)),
    }
}

impl Binder<'_> {
    pub(super) fn level(&mut self) -> &mut QueryLevel {
        self.levels.last_mut().expect("expressions are bound within a level")
    }

    /// Binds something with `scope` in view, and gives the scope back.
    pub(super) fn within<T>(
        &mut self,
        scope: &mut NameScope,
        clause: Clause,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.levels.push(QueryLevel::new(std::mem::take(scope), clause));
        let bound = bind(self)?;
        *scope = self.levels.pop().map(|level| level.scope).unwrap_or_default();
        Ok(bound)
    }

    pub(super) fn in_clause<T>(&mut self, clause: Clause, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.level().clause, clause);
        let bound = bind(self)?;
        self.level().clause = outer;
        Ok(bound)
    }

    pub(super) fn find_column(&self, name: &str) -> Result<Option<Scalar>> {
        let found = self.levels.iter().rev().find_map(|level| find(&level.scope.columns, name).transpose());
        Ok(found.transpose()?.cloned())
    }

    pub(super) fn find_table(&self, name: &str) -> Option<&Table> {
        self.levels.iter().rev().flat_map(|level| &level.scope.tables).find(|table| table.name == name)
    }

    pub(super) fn table_in_scope(&self, name: &str) -> Result<&Table> {
        let missing = || Error::new(Kind::UndefinedTable, format!("missing FROM-clause entry for table \"{name}\""));
        self.find_table(name).ok_or_else(missing)
    }
}
