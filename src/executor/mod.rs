//! Runs SQL as one role: its transaction, prepared statements, cursors, settings and channels.
//!
//! An [`Executor`] has no socket and knows no protocol. Whatever runs SQL owns one: a client's connection, a call of
//! the console, or a job in the background. Users see each as a session, with a pid and a row in `pg_stat_activity`.
//!
//! [`Executor::run`] takes a statement and its values, and returns the rows. An owner that streams rows, or commits
//! several statements together without a BEGIN, takes the same steps itself:
//!
//! | Step | Call |
//! |---|---|
//! | Show that work has begun | `begin_statement` |
//! | Parse and bind the text | `preparer` |
//! | Give the statement its values | `Portal::new` |
//! | Run it, within the time limit that `admit` returns | `execute`, then `next_rows` until the portal is done |
//! | Commit, unless a BEGIN holds the transaction open | `SqlTransaction::end_implicit` |
//! | After an error in any step | `fail` |
//! | Show that work has ended | `show_idle` |
//!
//! To stop a statement, fire the executor's `Interrupt`. Its future must not be dropped, since it may be committing.

mod activity;
mod backend;
mod blocks;
mod commands;
mod execute;
mod host;
mod instance;
mod notices;
mod portal;
mod prepare;
mod prepared;
mod roles;
mod rows;
mod run;
mod statements;
#[cfg(test)]
mod tests;
mod timeout;
mod transaction;

use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};

use parking_lot::MutexGuard;
use pgaq_storage::{Access, Interrupt};
use pgaq_values::{Notice, Result};

use crate::memory::MemoryAccount;
use crate::notifications::{ListenedChannels, Notification};
use crate::settings::{EffectiveSettings, Settings};
use activity::SessionActivity;
use backend::Backend;
use blocks::BlockState;
pub use blocks::{refuse_stored, rollback_undid_nothing};
pub use execute::{CopyOut, Execution};
pub use instance::Instance;
pub use notices::NoticeSink;
pub use portal::{Formats, Portal};
use prepare::Preparer;
pub use prepared::PreparedStatement;
pub use rows::CallHooks;
use statements::Statements;
pub use timeout::StatementTimeout;
use transaction::SqlTransaction;
pub use transaction::{TransactionState, TransactionStatus};

/// What an executor begins with.
pub struct ExecutorOptions {
    /// The role. Whoever opens the executor vouches for it.
    pub access: Access,
    /// Where the work was asked for. The server's own work has no such address.
    pub client_address: Option<SocketAddr>,
    /// Names and values, applied in order. RESET goes back to these.
    pub settings: Vec<(String, String)>,
    pub interrupt: Interrupt,
    /// From [`Instance::memory`]. The owner may charge its own buffers to the same account.
    pub memory: MemoryAccount,
}

impl ExecutorOptions {
    /// For an owner inside the server, which `pg_stat_activity` shows under `application_name`.
    pub fn internal(instance: &Instance, access: Access, application_name: &str) -> ExecutorOptions {
        ExecutorOptions {
            access,
            client_address: None,
            settings: vec![("application_name".to_owned(), application_name.to_owned())],
            interrupt: Interrupt::default(),
            memory: instance.memory(),
        }
    }
}

pub struct Executor {
    pub transaction: SqlTransaction,
    pub statements: Statements,
    instance: Arc<Instance>,
    backend: Arc<Backend>,
    /// The instance and the backend together, in the form that the query crate takes.
    activity: Arc<SessionActivity>,
    channels: ListenedChannels,
    blocks: BlockState,
    /// Raised by the running statement, and not yet passed on.
    notices: Vec<Notice>,
}

impl Executor {
    /// It counts against the limit on connections until it is dropped.
    pub fn open(instance: &Arc<Instance>, options: ExecutorOptions) -> Result<Executor> {
        let backend = instance.register(options)?;
        let executor = Executor {
            transaction: SqlTransaction::new(&instance.engine, backend.clone(), instance.router.clone()),
            statements: Statements::new(&backend.memory),
            instance: instance.clone(),
            activity: Arc::new(SessionActivity { instance: instance.clone(), backend: backend.clone() }),
            channels: ListenedChannels::new(instance.router.clone(), backend.listener.clone(), backend.memory.clone()),
            backend,
            blocks: BlockState::default(),
            notices: Vec::new(),
        };
        // A DROP ROLE ends the sessions that are listed, and may have come just before this one was.
        if executor.backend.access.role().is_none() {
            return Err(pgaq_storage::Error::RoleDropped.into());
        }
        Ok(executor)
    }

    /// Rolls back, and returns once what the transaction held is free for others.
    pub async fn close(mut self) -> Result<()> {
        self.transaction.roll_back().await
    }

    pub fn pid(&self) -> i32 {
        self.backend.pid
    }

    pub fn memory(&self) -> &MemoryAccount {
        &self.backend.memory
    }

    pub fn settings(&self) -> EffectiveSettings {
        self.lock_settings().effective()
    }

    /// The running query's threads take this lock too.
    pub fn lock_settings(&self) -> MutexGuard<'_, Settings> {
        self.backend.settings.lock()
    }

    /// Begins a transaction if none is open, sets the statement's time, and shows `text` in `pg_stat_activity`.
    pub fn begin_statement(&mut self, text: &str) {
        self.transaction.begin_implicit();
        self.transaction.note_statement_start();
        self.show_active(text);
    }

    pub fn preparer(&mut self) -> Preparer<'_> {
        Preparer::new(&mut self.statements.cache, &self.activity, &self.transaction)
    }

    /// Lets one more statement in, unless the executor has been interrupted. `settings` are the current ones.
    pub fn admit(&mut self, settings: &EffectiveSettings) -> Result<StatementTimeout> {
        self.transaction.begin_implicit();
        self.backend.interrupt.check()?;
        Ok(StatementTimeout::new(settings.statement_timeout, &self.backend.interrupt))
    }

    /// Does what an error does: undoes the work since the latest savepoint, and fails an explicit transaction.
    pub async fn fail(&mut self) -> Result<()> {
        self.backend.interrupt.reset();
        self.notices.clear();
        self.blocks.note_statement();
        self.transaction.fail().await
    }

    pub fn show_idle(&self, status: TransactionStatus) {
        self.backend.show_idle(status, self.transaction.now());
    }

    /// Fails if the executor has been told to end. A mere cancel is not looked at.
    pub fn check_alive(&self) -> Result<()> {
        self.backend.check_alive()
    }

    /// Ready when there may be notifications to take, or the executor may have been told to end.
    pub fn poll_attention(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.backend.listener.poll_woken(cx)
    }

    /// What has arrived on the channels of LISTEN. Within a transaction that is only the queues' alerts.
    #[inline]
    pub fn take_notifications(&mut self, in_transaction: bool) -> Vec<Notification> {
        self.channels.take(&self.instance.engine, in_transaction)
    }

    /// Adds to the notices of the running statement.
    pub fn add_notice(&mut self, notice: Notice) {
        self.notices.push(notice);
    }

    /// Passes on the notices so far, but for those that `client_min_messages` hides.
    pub fn drain_notices(&mut self, sink: &mut dyn NoticeSink) {
        if !self.notices.is_empty() {
            let settings = self.settings();
            self.notices.drain(..).filter(|notice| settings.sends(notice)).for_each(|notice| sink.notice(&notice));
        }
    }

    fn show_active(&self, text: &str) {
        self.backend.show_active(text, self.transaction.statement_started, self.transaction.started);
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        // The router knows a listener by its pid, so it must forget this one before the pid is free.
        self.channels.unlisten(None);
        self.instance.backends.remove(self.backend.pid);
    }
}
