//! How a built-in relation is declared, and how its rows are made.

use std::collections::BTreeSet;
use std::mem;

use pgaq_values::{Formatting, Result, Type, Value};

use crate::context::QueryContext;
use crate::schema::PG_CATALOG;

/// One row: the values that differ from their columns' defaults, by column name.
pub(crate) type SystemRow = Vec<(&'static str, Value)>;

/// Rows are made as they are read, since `pg_attribute` has 29 for each queue table.
pub(crate) type SystemRows = Box<dyn Iterator<Item = SystemRow> + Send>;

/// The values to which a query's conditions limit a key column, if they do. It is a hint: a source may give other rows
/// too.
pub(crate) type WantedKeys<'a> = Option<&'a [Value]>;

enum SystemRowSource {
    Whole(fn(&QueryContext) -> Result<SystemRows>),
    /// With the key columns.
    Keyed(&'static [&'static str], fn(&QueryContext, WantedKeys<'_>) -> Result<SystemRows>),
}

/// The names among `keys`, as the engine spells them.
pub(crate) fn names(keys: &[Value]) -> BTreeSet<String> {
    keys.iter().filter_map(Value::as_str).map(str::to_lowercase).collect()
}

/// `record! { oid: 5, datname: "postgres" }`
macro_rules! record {
    ($($column:ident: $value:expr),* $(,)?) => {
        vec![$((stringify!($column), pgaq_values::Value::from($value))),*]
    };
}
pub(crate) use record;

/// The rows of a small relation, made at once.
pub(crate) fn collected(records: impl IntoIterator<Item = SystemRow>) -> Result<SystemRows> {
    Ok(Box::new(records.into_iter().collect::<Vec<_>>().into_iter()))
}

pub(crate) struct SystemTable {
    pub(crate) oid: u32,
    pub(crate) schema: &'static str,
    pub(crate) name: &'static str,
    pub(crate) is_view: bool,
    pub(crate) comment: Option<&'static str>,
    columns: Vec<SystemColumn>,
    source: Option<SystemRowSource>,
}

struct SystemColumn {
    name: &'static str,
    ty: Type,
    default: Value,
}

impl SystemTable {
    /// A table of `pg_catalog`, empty until it is given a source.
    ///
    /// `columns` is a list of `name[:type][=default]`, whose type is text unless given. With no default, a bool is
    /// false, an oid or regproc 0, a char empty, and anything else NULL.
    pub(crate) fn table(oid: u32, name: &'static str, columns: &'static str) -> SystemTable {
        let mut table = SystemTable { oid, is_view: false, ..SystemTable::view(name, columns) };
        // PostgreSQL hides this column in every table, and psql finds descriptions by it.
        table.columns.push(SystemColumn { name: "tableoid", ty: Type::Oid, default: oid.into() });
        table
    }

    /// Its OID is given to it later.
    pub(crate) fn view(name: &'static str, columns: &'static str) -> SystemTable {
        let columns = columns.split_whitespace().map(SystemColumn::declared).collect();
        SystemTable { oid: 0, schema: PG_CATALOG, name, is_view: true, comment: None, columns, source: None }
    }

    pub(crate) fn in_schema(self, schema: &'static str) -> SystemTable {
        SystemTable { schema, ..self }
    }

    pub(crate) fn described(self, comment: &'static str) -> SystemTable {
        SystemTable { comment: Some(comment), ..self }
    }

    pub(crate) fn from(self, source: fn(&QueryContext) -> Result<SystemRows>) -> SystemTable {
        SystemTable { source: Some(SystemRowSource::Whole(source)), ..self }
    }

    /// For a relation that grows with the queues, so that a query for one of them need not list them all.
    pub(crate) fn keyed(
        self,
        columns: &'static [&'static str],
        source: fn(&QueryContext, WantedKeys<'_>) -> Result<SystemRows>,
    ) -> SystemTable {
        SystemTable { source: Some(SystemRowSource::Keyed(columns, source)), ..self }
    }

    pub(crate) fn is_key(&self, position: usize) -> bool {
        matches!(self.source, Some(SystemRowSource::Keyed(columns, _)) if columns.contains(&self.columns[position].name))
    }

    pub(crate) fn columns(&self) -> Vec<(&'static str, Type)> {
        self.columns.iter().map(|column| (column.name, column.ty)).collect()
    }

    /// Whether this lists a kind of object that pgaq does not have.
    pub(crate) fn is_always_empty(&self) -> bool {
        self.source.is_none()
    }

    /// The rows, each holding the columns at the positions in `wanted`, none of which may be repeated.
    pub(crate) fn rows(
        &'static self,
        cx: &QueryContext,
        wanted: &[usize],
        keys: WantedKeys<'_>,
    ) -> Result<Box<dyn Iterator<Item = Vec<Value>> + Send>> {
        let records = match self.source {
            None => collected([]),
            Some(SystemRowSource::Whole(source)) => source(cx),
            Some(SystemRowSource::Keyed(_, source)) => source(cx, keys),
        }?;
        let wanted: Vec<&SystemColumn> = wanted.iter().map(|&position| &self.columns[position]).collect();
        Ok(Box::new(records.map(move |mut record| {
            debug_assert!(record.iter().all(|(name, _)| self.columns.iter().any(|column| column.name == *name)));
            wanted.iter().map(|column| column.take(&mut record)).collect()
        })))
    }
}

impl SystemColumn {
    fn declared(declaration: &'static str) -> SystemColumn {
        let (column, default) = declaration.split_once('=').map_or((declaration, None), |(c, d)| (c, Some(d)));
        let (name, ty) = column.split_once(':').unwrap_or((column, "text"));
        let typname = ty.strip_suffix("[]").map_or(ty.to_owned(), |element| format!("_{element}"));
        let ty =
            Type::ALL.iter().copied().find(|known| known.name() == typname).expect("built-in columns have known types");
        let default = match (default, ty) {
            (Some(text), _) => Value::from_text(text, ty, &Formatting::DEFAULT).expect("defaults fit their columns"),
            (None, Type::Bool) => Value::Bool(false),
            (None, Type::Oid | Type::Regproc) => Value::Oid(0),
            (None, Type::Char) => Value::from(""),
            (None, _) => Value::Null,
        };
        SystemColumn { name, ty, default }
    }

    fn take(&self, record: &mut SystemRow) -> Value {
        let given = record.iter_mut().find(|(name, _)| *name == self.name);
        given.map_or_else(|| self.default.clone(), |(_, value)| mem::take(value))
    }
}
