//! SELECT, conditions and catalogs.
//!
//! Text becomes a syntax tree in [`syntax`]. `bind` gives it PostgreSQL's names and types, and turns it into a `tree`
//! of relations and scalars. `execute` runs that on batches of columns. One evaluator serves queries and conditions, so
//! the two cannot disagree.
//!
//! Each module imports only those before it: `syntax`, `order`, `schema`, `context`, `tree`, `functions`, `catalog`,
//! `bind`, `columnar`, `execute`, `api`.

mod api;
mod bind;
pub mod catalog;
mod columnar;
mod context;
mod execute;
mod functions;
mod order;
mod schema;
pub mod syntax;
mod tree;

pub use api::Queries;
pub use api::condition::{ConditionKind, MAX_CONDITION_CHARS};
pub use api::expressions::Expressions;
pub use api::plan::{Plan, RowStream};
pub use context::environment::{Activity, Environment, SessionInfo, SettingInfo};
pub use schema::messages::{death_name, find_queue_table, shown_name};
