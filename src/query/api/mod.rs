//! What the server calls: a SELECT as a plan, expressions outside a query, and conditions over messages.

pub(crate) mod condition;
pub(crate) mod expressions;
pub(crate) mod plan;

use std::sync::Arc;

use pgaq_storage::Engine;
use pgaq_values::Result;

use crate::context::memory::QueryMemory;
use crate::context::resources::QueryResources;
use crate::context::workers::Workers;
use crate::schema::routines::RoutineInfo;

/// A server's way to run queries. Cloning it is cheap.
#[derive(Clone)]
pub struct Queries {
    resources: Arc<QueryResources>,
    conditions: Arc<condition::ConditionCache>,
}

impl Queries {
    /// All running queries together may hold `memory_bytes`; one that needs more fails with 53200.
    pub fn new(engine: Engine, routines: Vec<RoutineInfo>, memory_bytes: usize) -> Result<Queries> {
        let resources = QueryResources {
            started: engine.clock().now(),
            engine,
            routines,
            memory: QueryMemory::new(memory_bytes),
            workers: Workers::start()?,
        };
        Ok(Queries { resources: Arc::new(resources), conditions: Arc::default() })
    }
}
