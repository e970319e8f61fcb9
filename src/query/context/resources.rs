//! What all of a server's queries share.

use std::sync::Arc;

use pgaq_storage::{Engine, Timestamp};

use super::memory::QueryMemory;
use super::workers::Workers;
use crate::schema::routines::RoutineInfo;

pub(crate) struct QueryResources {
    pub(crate) engine: Engine,
    /// When the server started.
    pub(crate) started: Timestamp,
    pub(crate) routines: Vec<RoutineInfo>,
    pub(crate) memory: Arc<QueryMemory>,
    pub(crate) workers: Workers,
}
