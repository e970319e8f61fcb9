//! The part of an executor that other threads reach, and the list of all such parts. The word is PostgreSQL's.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use pgaq_query::SessionInfo;
use pgaq_storage::{Access, Interrupt, Interruption, Timestamp};
use pgaq_values::{Error, Kind, Result};

use super::{ExecutorOptions, TransactionStatus};
use crate::memory::MemoryAccount;
use crate::notifications::{ChannelListener, PendingNotifies};
use crate::settings::Settings;
use crate::sql;

/// How much of a statement `pg_stat_activity` keeps.
const QUERY_TEXT_BYTES: usize = 1024;

pub struct Backend {
    pub pid: i32,
    pub user: String,
    pub access: Access,
    pub memory: MemoryAccount,
    pub interrupt: Interrupt,
    pub settings: Mutex<Settings>,
    pub notifies: Mutex<PendingNotifies>,
    pub listener: Arc<ChannelListener>,
    client_address: Option<SocketAddr>,
    started: Timestamp,
    state: Mutex<BackendState>,
}

/// The columns of `pg_stat_activity` that change with each statement.
struct BackendState {
    /// `None` while a statement runs.
    status: Option<TransactionStatus>,
    since: Timestamp,
    transaction_start: Option<Timestamp>,
    query_start: Option<Timestamp>,
    query: String,
}

impl Backend {
    pub fn new(pid: i32, options: ExecutorOptions, settings: Settings, now: Timestamp, inbox_bytes: usize) -> Backend {
        let ExecutorOptions { access, client_address, interrupt, memory, .. } = options;
        let state = BackendState {
            status: Some(TransactionStatus::Idle),
            since: now,
            transaction_start: None,
            query_start: None,
            query: String::new(),
        };
        Backend {
            pid,
            user: access.name().to_owned(),
            listener: Arc::new(ChannelListener::new(pid, access.clone(), inbox_bytes, &memory)),
            access,
            interrupt,
            settings: Mutex::new(settings),
            notifies: Mutex::new(PendingNotifies::new(&memory)),
            memory,
            client_address,
            started: now,
            state: Mutex::new(state),
        }
    }

    /// Interrupts the running statement. An idle owner is woken, so that it finds out if it has to end.
    pub fn signal(&self, why: Interruption) {
        self.interrupt.fire(why);
        self.listener.wake();
    }

    pub fn check_alive(&self) -> Result<()> {
        match self.interrupt.check().map_err(Error::from) {
            Err(why) if why.is_fatal() => Err(why),
            _ => Ok(()),
        }
    }

    pub fn show_active(&self, text: &str, now: Timestamp, transaction_start: Timestamp) {
        let mut state = self.state.lock();
        (state.status, state.since, state.query_start) = (None, now, Some(now));
        state.transaction_start = Some(transaction_start);
        state.query.clear();
        state.query.push_str(&text[..text.floor_char_boundary(QUERY_TEXT_BYTES)]);
    }

    pub fn show_idle(&self, status: TransactionStatus, now: Timestamp) {
        let mut state = self.state.lock();
        (state.status, state.since) = (Some(status), now);
        if status == TransactionStatus::Idle {
            state.transaction_start = None;
        }
    }

    pub fn info(&self) -> SessionInfo {
        let application_name = self.settings.lock().get("application_name").unwrap_or_default();
        let state = self.state.lock();
        SessionInfo {
            pid: self.pid,
            user: self.user.clone(),
            application_name,
            client: self.client_address,
            backend_start: self.started,
            transaction_start: state.transaction_start,
            query_start: state.query_start,
            state_change: Some(state.since),
            state: match state.status {
                None => "active",
                Some(TransactionStatus::Idle) => "idle",
                Some(TransactionStatus::InTransaction) => "idle in transaction",
                Some(TransactionStatus::Failed) => "idle in transaction (aborted)",
            },
            query: sql::mask_passwords(&state.query).into(),
        }
    }
}

/// The backends of all open executors.
#[derive(Default)]
pub struct Backends(Mutex<BackendTable>);

#[derive(Default)]
struct BackendTable {
    by_pid: BTreeMap<i32, Arc<Backend>>,
    last_pid: i32,
    is_shutting_down: bool,
}

impl Backends {
    /// Lists the backend that `make` makes of a free pid, unless `limit` are listed already.
    pub fn add(&self, limit: usize, make: impl FnOnce(i32) -> Backend) -> Result<Arc<Backend>> {
        let mut table = self.0.lock();
        if table.by_pid.len() >= limit {
            return Err(Error::new(Kind::TooManyConnections, format!("too many connections: the limit is {limit}"))
                .with_hint("Close idle connections, or raise --max-connections."));
        }
        let pid = loop {
            table.last_pid = table.last_pid % i32::MAX + 1;
            if !table.by_pid.contains_key(&table.last_pid) {
                break table.last_pid;
            }
        };
        let backend = Arc::new(make(pid));
        if table.is_shutting_down {
            backend.interrupt.fire(Interruption::ShuttingDown);
        }
        table.by_pid.insert(pid, backend.clone());
        Ok(backend)
    }

    pub fn remove(&self, pid: i32) {
        self.0.lock().by_pid.remove(&pid);
    }

    pub fn get(&self, pid: i32) -> Option<Arc<Backend>> {
        self.0.lock().by_pid.get(&pid).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Backend>> {
        self.0.lock().by_pid.values().cloned().collect()
    }

    pub fn count(&self) -> usize {
        self.0.lock().by_pid.len()
    }

    /// Tells every backend to end, and any that is added from now on.
    pub fn shut_down(&self) {
        self.0.lock().is_shutting_down = true;
        self.all().iter().for_each(|backend| backend.signal(Interruption::ShuttingDown));
    }

    pub fn end_those_of_dropped_roles(&self) {
        for backend in self.all().iter().filter(|backend| backend.access.role().is_none()) {
            backend.signal(Interruption::Terminated);
        }
    }
}
