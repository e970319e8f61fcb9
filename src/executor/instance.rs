//! What all of a server's executors have in common. As in Oracle, an instance is a database that is running.

use std::sync::Arc;

use pgaq_query::Queries;
use pgaq_storage::{Engine, Interruption};
use pgaq_values::Result;

use super::ExecutorOptions;
use super::backend::{Backend, Backends};
use crate::limits::ServerLimits;
use crate::memory::{MemoryAccount, MemoryBudget};
use crate::notifications::NotificationRouter;
use crate::settings::Settings;
use crate::{packages, plsql};

pub struct Instance {
    pub(super) engine: Engine,
    pub(super) queries: Queries,
    pub(super) router: Arc<NotificationRouter>,
    pub(super) blocks: plsql::Runtime,
    pub(super) backends: Backends,
    limits: ServerLimits,
    budget: Arc<MemoryBudget>,
}

impl Instance {
    pub fn new(engine: Engine, limits: ServerLimits) -> Result<Instance> {
        let router = Arc::new(NotificationRouter::default());
        engine.observe(router.clone());
        Ok(Instance {
            queries: Queries::new(engine.clone(), packages::routine_infos(), limits.query_memory_bytes)?,
            engine,
            router,
            blocks: plsql::Runtime::default(),
            backends: Backends::default(),
            budget: MemoryBudget::new(limits.session_memory_bytes, limits.stall_time),
            limits,
        })
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn limits(&self) -> &ServerLimits {
        &self.limits
    }

    pub fn queries(&self) -> &Queries {
        &self.queries
    }

    /// The open executors, whoever owns them.
    pub fn connections(&self) -> usize {
        self.backends.count()
    }

    /// A new session's share of the memory budget.
    pub fn memory(&self) -> MemoryAccount {
        MemoryAccount::new(&self.budget)
    }

    /// What sessions hold of the memory budget.
    pub fn memory_bytes(&self) -> usize {
        self.budget.used_bytes()
    }

    /// Cancels the running statement of the executor with this pid, if there is one.
    pub fn cancel(&self, pid: i32) {
        if let Some(backend) = self.backends.get(pid) {
            backend.signal(Interruption::Cancelled);
        }
    }

    /// Tells every executor to end, and any that opens from now on. It does not wait for them.
    pub fn shut_down(&self) {
        self.backends.shut_down();
    }

    pub(super) fn register(&self, options: ExecutorOptions) -> Result<Arc<Backend>> {
        let ServerLimits { connections, alert_buffer_bytes, .. } = self.limits;
        let settings = Settings::new(&options.access, &options.settings, connections, &options.memory)?;
        let now = self.engine.clock().now();
        self.backends.add(connections, |pid| Backend::new(pid, options, settings, now, alert_buffer_bytes))
    }
}
