//! SELECT, conditions and catalogs.
//!
//! Text becomes a syntax tree in [`syntax`]. `bind` gives it PostgreSQL's names and types, and turns it into a
//! `relation` whose expressions are `scalar`s. `execute` runs that on batches of columns.
//! One evaluator serves queries and conditions, so the two cannot disagree.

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

use std::sync::Arc;

use pgaq_storage::{Engine, Timestamp};
use pgaq_values::Result;

pub use api::condition::{ConditionKind, MAX_CONDITION_CHARS};
pub use api::expressions::Expressions;
pub use api::plan::{Plan, RowStream};
use catalog::RoutineInfo;
pub use context::environment::{Activity, Environment, SessionInfo, SettingInfo};
use context::{memory, workers};
pub use schema::messages::{death_name, find_queue_table, shown_name};

/// What all of a server's queries share. Cloning it is cheap.
#[derive(Clone)]
pub struct Queries(Arc<Shared>);

struct Shared {
    engine: Engine,
    started: Timestamp,
    routines: Vec<RoutineInfo>,
    memory: Arc<memory::MemoryAccount>,
    workers: workers::Workers,
    conditions: api::condition::Cache,
}

impl Queries {
    /// All running queries together may hold `memory_bytes`; one that needs more fails with 53200.
    pub fn new(engine: Engine, routines: Vec<RoutineInfo>, memory_bytes: usize) -> Result<Queries> {
        Ok(Queries(Arc::new(Shared {
            started: engine.clock().now(),
            engine,
            routines,
            memory: memory::MemoryAccount::new(memory_bytes),
            workers: workers::Workers::start()?,
            conditions: api::condition::Cache::default(),
        })))
    }
}
