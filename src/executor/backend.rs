//! The part of a session that other threads reach: its own queries, the committer, and other sessions.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};

use futures::task::AtomicWaker;
use parking_lot::Mutex;
use pgaq_query::{Activity, Environment, SessionInfo, SettingInfo};
use pgaq_storage::{Access, Interrupt, Interruption, Timestamp};
use pgaq_values::{Error, Kind, Result};

use super::inbox::NotificationInbox;
use super::outbox::PendingNotifies;
use super::{Client, Instance, TransactionStatus};
use crate::memory::MemoryAccount;
use crate::settings::Settings;
use crate::sql;

/// How much of a statement `pg_stat_activity` keeps.
const QUERY_TEXT_BYTES: usize = 1024;

pub struct Backend {
    pub pid: i32,
    pub secret: i32,
    pub user: String,
    pub access: Access,
    pub memory: MemoryAccount,
    pub interrupt: Interrupt,
    pub settings: Mutex<Settings>,
    pub inbox: Mutex<NotificationInbox>,
    pub outbox: Mutex<PendingNotifies>,
    address: SocketAddr,
    started: Timestamp,
    state: Mutex<BackendState>,
    rung: AtomicBool,
    waker: AtomicWaker,
}

struct BackendState {
    /// `None` while a statement runs.
    status: Option<TransactionStatus>,
    since: Timestamp,
    transaction_start: Option<Timestamp>,
    query_start: Option<Timestamp>,
    query: String,
}

impl Backend {
    pub fn new(pid: i32, client: Client, settings: Settings, now: Timestamp, inbox_bytes: usize) -> Backend {
        let state = BackendState {
            status: Some(TransactionStatus::Idle),
            since: now,
            transaction_start: None,
            query_start: None,
            query: String::new(),
        };
        Backend {
            pid,
            secret: rand::random(),
            user: client.access.name().to_owned(),
            access: client.access,
            interrupt: client.interrupt,
            settings: Mutex::new(settings),
            inbox: Mutex::new(NotificationInbox::new(inbox_bytes, &client.memory)),
            outbox: Mutex::new(PendingNotifies::new(&client.memory)),
            memory: client.memory,
            address: client.address,
            started: now,
            state: Mutex::new(state),
            rung: AtomicBool::new(false),
            waker: AtomicWaker::new(),
        }
    }

    pub fn signal(&self, why: Interruption) {
        self.interrupt.fire(why);
        self.ring();
    }

    /// Wakes the session if it is idle, so that it looks at its inbox and its interrupt.
    pub fn ring(&self) {
        self.rung.store(true, Ordering::Release);
        self.waker.wake();
    }

    pub fn poll_rung(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.waker.register(cx.waker());
        if self.rung.swap(false, Ordering::Acquire) { Poll::Ready(()) } else { Poll::Pending }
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

    fn info(&self) -> SessionInfo {
        let application_name = self.settings.lock().get("application_name").unwrap_or_default();
        let state = self.state.lock();
        SessionInfo {
            pid: self.pid,
            user: self.user.clone(),
            application_name,
            client: self.address,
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

/// A session as its queries see it.
pub struct SessionActivity {
    pub instance: Arc<Instance>,
    pub backend: Arc<Backend>,
}

impl SessionActivity {
    pub fn environment(
        self: &Arc<SessionActivity>,
        transaction_start: Timestamp,
        statement_start: Timestamp,
    ) -> Environment {
        Environment {
            pid: self.backend.pid,
            user: self.backend.user.clone(),
            formatting: self.backend.settings.lock().effective().formatting,
            transaction_start,
            statement_start,
            interrupt: self.backend.interrupt.clone(),
            activity: self.clone(),
        }
    }
}

impl Activity for SessionActivity {
    fn sessions(&self) -> Vec<SessionInfo> {
        self.instance.backends().iter().map(|other| other.info()).collect()
    }

    fn signal(&self, pid: i32, interruption: Interruption) -> Result<bool> {
        let Some(other) = self.instance.backend(pid) else { return Ok(false) };
        if !self.backend.access.acts_for(&other.user) {
            return Err(Error::new(Kind::InsufficientPrivilege, format!("permission denied to signal session {pid}"))
                .with_hint("Only its own role or a superuser may cancel or terminate a session."));
        }
        other.signal(interruption);
        Ok(true)
    }

    fn notify(&self, channel: &str, payload: &str) -> Result<()> {
        super::alerts::check_not_a_queue(channel, &self.instance.engine)?;
        self.backend.outbox.lock().push(channel, payload)
    }

    fn setting(&self, name: &str) -> Option<String> {
        self.backend.settings.lock().get(name)
    }

    fn settings(&self) -> Vec<SettingInfo> {
        self.backend.settings.lock().list()
    }

    fn set_config(&self, name: &str, value: Option<&str>, local: bool) -> Result<String> {
        let mut settings = self.backend.settings.lock();
        settings.set(name, value, local)?;
        Ok(settings.get(name).unwrap_or_default())
    }
}
