//! The relations and functions that describe the server to its clients: `pg_catalog`, `information_schema`, Oracle's
//! dictionary views and the `aq` schema.
//!
//! Nothing here is stored, and no query is recognised by its text. Each relation is declared as a list of columns and
//! a function that yields its rows from the engine, and clients' queries run over those like any other.

mod absent;
mod activity;
mod directory;
mod functions;
mod grants;
mod information_schema;
mod names;
mod objects;
mod overloads;
mod privileges;
mod procedures;
mod queues;
mod types;
mod user_types;

use std::sync::LazyLock;

pub use crate::schema::DATABASE;
use crate::schema::keywords::{self, quote_identifier};
pub use crate::schema::routines::{ParameterInfo, ParameterMode, RoutineInfo};
use crate::schema::{PG_CATALOG, PUBLIC};
use crate::tree::system_table::SystemTable;
pub(crate) use names::cast;
pub(crate) use overloads::overloads;

const INFORMATION_SCHEMA: &str = "information_schema";
const AQ: &str = "aq";

/// The superuser that the first start creates, who owns all that is built in.
pub const BOOTSTRAP_ROLE: &str = "postgres";

/// OIDs. Those below 7,000 are PostgreSQL's own for the same objects; the rest start a range each.
mod oid {
    pub const DATABASE: u32 = 5;
    pub const BOOTSTRAP_ROLE: u32 = 10;
    pub const PG_CATALOG: u32 = 11;
    pub const INTERNAL_LANGUAGE: u32 = 12;
    pub const DEFAULT_COLLATION: u32 = 100;
    pub const C_COLLATION: u32 = 950;
    pub const PG_PROC: u32 = 1255;
    pub const PG_CLASS: u32 = 1259;
    pub const DEFAULT_TABLESPACE: u32 = 1663;
    pub const PUBLIC: u32 = 2200;
    pub const PG_NAMESPACE: u32 = 2615;
    pub const FIRST_PROCEDURE: u32 = 7_000;
    pub const FIRST_VIEW: u32 = 12_000;
    pub const FIRST_SCHEMA: u32 = 13_000;
    pub const FIRST_QUEUE_TABLE: u32 = 16_384;
    pub const FIRST_ROLE: u32 = 1 << 30;
}

static TABLES: LazyLock<Vec<SystemTable>> = LazyLock::new(|| {
    let groups = [
        objects::tables(),
        types::tables(),
        procedures::tables(),
        absent::tables(),
        activity::tables(),
        queues::tables(),
        grants::tables(),
        user_types::tables(),
        information_schema::tables(),
    ];
    let mut tables: Vec<SystemTable> = groups.into_iter().flatten().collect();
    for (view, oid) in tables.iter_mut().filter(|table| table.is_view).zip(oid::FIRST_VIEW..) {
        view.oid = oid;
    }
    tables
});

/// Finds a built-in relation in any letter case, as queue tables are found. Oracle keeps its dictionary in `sys`, so
/// that name serves for `pg_catalog`.
pub(crate) fn table(schema: Option<&str>, name: &str) -> Option<&'static SystemTable> {
    let schema = schema.filter(|&schema| schema != "sys").unwrap_or(PG_CATALOG);
    TABLES.iter().find(|table| table.name.eq_ignore_ascii_case(name) && table.schema == schema)
}

/// Whether a built-in relation would hide a queue table of this name.
pub fn is_builtin_name(name: &str) -> bool {
    table(None, name).is_some()
}
