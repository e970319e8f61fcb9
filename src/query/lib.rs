//! SELECT, conditions and catalogs.
//!
//! Text becomes a syntax tree in [`syntax`]. `bind` gives it PostgreSQL's names and types, and turns it into a
//! `relation` whose expressions are `scalar`s. `execute` runs that on batches of columns.
//! One evaluator serves queries and conditions, so the two cannot disagree.

mod bind;
pub mod catalog;
mod columnar;
mod condition;
mod context;
mod environment;
mod execute;
mod expressions;
mod function;
mod functions;
mod memory;
mod messages;
mod order;
mod payload;
mod permit;
mod plan;
mod relation;
mod scalar;
pub mod syntax;
mod workers;

use std::sync::Arc;

use pgaq_storage::{Engine, Timestamp};
use pgaq_values::Result;

use catalog::RoutineInfo;
pub use condition::{ConditionKind, MAX_CONDITION_CHARS};
pub use environment::{Activity, Environment, SessionInfo, SettingInfo};
pub use expressions::Expressions;
pub use messages::{death_name, find_queue_table, shown_name};
pub use plan::{Plan, RowStream};

/// What all of a server's queries share. Cloning it is cheap.
#[derive(Clone)]
pub struct Queries(Arc<Shared>);

struct Shared {
    engine: Engine,
    started: Timestamp,
    routines: Vec<RoutineInfo>,
    memory: Arc<memory::MemoryAccount>,
    workers: workers::Workers,
    conditions: condition::Cache,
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
            conditions: condition::Cache::default(),
        })))
    }
}
