//! What a statement may know of its session and of the server.

use std::net::SocketAddr;
use std::sync::Arc;

use pgaq_storage::{Interrupt, Interruption, Timestamp};
use pgaq_values::{Formatting, Result};

/// The session's state as one statement sees it.
#[derive(Clone)]
pub struct Environment {
    pub pid: i32,
    pub user: String,
    pub formatting: Formatting,
    pub transaction_start: Timestamp,
    pub statement_start: Timestamp,
    pub interrupt: Interrupt,
    pub activity: Arc<dyn Activity>,
}

/// One session's way to its settings and to the other sessions. Queries call it from their own threads.
pub trait Activity: Send + Sync {
    /// Every session in full. The caller hides what its role may not see.
    fn sessions(&self) -> Vec<SessionInfo>;

    /// Cancels or terminates a session, if this one may. False when there is none with that pid.
    fn signal(&self, pid: i32, interruption: Interruption) -> Result<bool>;

    /// Does what NOTIFY does.
    fn notify(&self, channel: &str, payload: &str) -> Result<()>;

    /// What SHOW gives, for a name in any case.
    fn setting(&self, name: &str) -> Option<String>;

    fn settings(&self) -> Vec<SettingInfo>;

    /// Does what SET or SET LOCAL does (RESET, with no value), and returns what SHOW then gives.
    fn set_config(&self, name: &str, value: Option<&str>, local: bool) -> Result<String>;
}

/// A row of `pg_stat_activity`.
#[derive(Clone, Debug)]
pub struct SessionInfo {
    pub pid: i32,
    pub user: String,
    pub application_name: String,
    /// `None` for work that the server does by itself.
    pub client: Option<SocketAddr>,
    pub backend_start: Timestamp,
    pub transaction_start: Option<Timestamp>,
    pub query_start: Option<Timestamp>,
    pub state_change: Option<Timestamp>,
    /// In PostgreSQL's words: `active`, `idle`, `idle in transaction`.
    pub state: &'static str,
    /// The running or latest statement, with passwords masked.
    pub query: String,
}

/// A row of `pg_settings`.
#[derive(Clone, Debug)]
pub struct SettingInfo {
    pub name: String,
    pub value: String,
    pub default: String,
    pub description: String,
}
