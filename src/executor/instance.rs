//! What all of a server's sessions have in common.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use pgaq_query::Queries;
use pgaq_storage::{Access, Engine, Interruption};
use pgaq_values::{Error, Kind, Result};

use super::Client;
use super::alerts::Alerts;
use super::backend::Backend;
use crate::limits::ServerLimits;
use crate::memory::{MemoryAccount, MemoryBudget};
use crate::scram::LoginAttempt;
use crate::settings::Settings;
use crate::{packages, plsql};

pub struct Instance {
    pub(super) engine: Engine,
    pub(super) queries: Queries,
    pub(super) alerts: Arc<Alerts>,
    pub(super) blocks: plsql::Runtime,
    pub(super) limits: ServerLimits,
    budget: Arc<MemoryBudget>,
    backends: Mutex<BTreeMap<i32, Arc<Backend>>>,
    last_pid: AtomicU32,
}

impl Instance {
    pub fn new(engine: Engine, limits: ServerLimits) -> Result<Instance> {
        let alerts = Arc::new(Alerts::default());
        engine.observe(alerts.clone());
        Ok(Instance {
            queries: Queries::new(engine.clone(), packages::routine_infos(), limits.query_memory_bytes)?,
            engine,
            alerts,
            blocks: plsql::Runtime::default(),
            budget: MemoryBudget::new(limits.session_memory_bytes, limits.stall_time),
            limits,
            backends: Mutex::default(),
            last_pid: AtomicU32::new(0),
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

    pub fn connections(&self) -> usize {
        self.backends.lock().len()
    }

    /// A new connection's share of the memory budget.
    pub fn memory(&self) -> MemoryAccount {
        MemoryAccount::new(&self.budget)
    }

    /// What connections hold of the memory budget.
    pub fn memory_bytes(&self) -> usize {
        self.budget.used_bytes()
    }

    /// Blocks for milliseconds, as long for an unknown user as for a known one.
    pub fn check_password(&self, user: &str, password: &str) -> Option<Access> {
        LoginAttempt::new(&self.engine, user).check_password(password)
    }

    /// Serves a CancelRequest. Like PostgreSQL, it does not say whether the key was right.
    pub fn cancel(&self, pid: i32, secret: i32) {
        if let Some(backend) = self.backend(pid).filter(|backend| backend.secret == secret) {
            backend.signal(Interruption::Cancelled);
        }
    }

    pub fn signal_all(&self, why: Interruption) {
        self.backends().iter().for_each(|backend| backend.signal(why));
    }

    pub(super) fn end_sessions_of_dropped_roles(&self) {
        for backend in self.backends().iter().filter(|backend| backend.access.role().is_none()) {
            backend.signal(Interruption::Terminated);
        }
    }

    pub(super) fn register(&self, client: Client) -> Result<Arc<Backend>> {
        let settings = Settings::at_login(&client, self.limits.connections)?;
        let mut backends = self.backends.lock();
        if backends.len() >= self.limits.connections {
            let message = format!("too many connections: the limit is {}", self.limits.connections);
            return Err(Error::new(Kind::TooManyConnections, message)
                .with_hint("Close idle connections, or raise --max-connections."));
        }
        let pid = loop {
            let pid = (self.last_pid.fetch_add(1, Ordering::Relaxed) % i32::MAX as u32) as i32 + 1;
            if !backends.contains_key(&pid) {
                break pid;
            }
        };
        let now = self.engine.clock().now();
        let backend = Arc::new(Backend::new(pid, client, settings, now, self.limits.alert_buffer_bytes));
        backends.insert(pid, backend.clone());
        Ok(backend)
    }

    pub(super) fn unregister(&self, pid: i32) {
        self.backends.lock().remove(&pid);
    }

    pub(super) fn backend(&self, pid: i32) -> Option<Arc<Backend>> {
        self.backends.lock().get(&pid).cloned()
    }

    pub(super) fn backends(&self) -> Vec<Arc<Backend>> {
        self.backends.lock().values().cloned().collect()
    }
}
