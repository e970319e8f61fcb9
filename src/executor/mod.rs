//! One client's state: its transaction, settings, prepared statements, portals and channels.
//!
//! After any error from `query`, `parse`, `bind`, `execute` or `sync`, the caller must call [`Executor::fail`].
//!
//! Nothing is acknowledged before it is durable. An explicit COMMIT gets its tag after the sync. The replies of an
//! implicit transaction that has work to commit stay in the buffer until then, whatever their size. Only a Flush
//! lets them out sooner, because its sender will not send the Sync that commits until it has them.

mod alerts;
mod backend;
mod blocks;
mod commands;
mod copy;
mod execute;
mod extended;
mod inbox;
mod instance;
mod outbox;
mod portal;
mod prepared;
mod progress;
mod reply;
mod roles;
mod simple;
mod statements;
mod transaction;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use pgaq_query::Environment;
use pgaq_storage::{Access, Interrupt, Timestamp};
use pgaq_values::{Error, Kind, Notice, Result};
use tokio::sync::mpsc::UnboundedSender;

use crate::memory::{Charge, MemoryAccount};
use crate::settings::EffectiveSettings;
use crate::sql::CallTemplate;
use backend::{Backend, SessionActivity};
use blocks::Blocks;
pub use inbox::Notification;
pub use instance::Instance;
use portal::Portals;
pub use prepared::PreparedStatement;
pub use reply::{CommandTag, Formats, Reply, RowLayout, TransactionStatus};
use statements::Statements;
use transaction::{SqlTransaction, TransactionState};

/// Replies are sent once this much is buffered, unless they must wait for a commit.
const SEND_BYTES: usize = 64 << 10;

/// A client that has proved who it is.
pub struct Client {
    pub access: Access,
    pub address: SocketAddr,
    /// The settings in its start-up message.
    pub parameters: BTreeMap<String, String>,
    pub interrupt: Interrupt,
    /// From [`Instance::memory`].
    pub memory: MemoryAccount,
}

pub struct Executor {
    instance: Arc<Instance>,
    backend: Arc<Backend>,
    activity: Arc<SessionActivity>,
    engine: pgaq_storage::Session,
    transaction: SqlTransaction,
    statement_start: Timestamp,
    statements: Statements,
    template: CallTemplate,
    portals: Portals,
    channels: BTreeMap<Arc<str>, Charge>,
    /// The catalog's version when the alerts in the inbox were last checked against the role's rights.
    alerts_checked_at: u64,
    blocks: Blocks,
    /// For the block whose pieces are arriving.
    open_block: Charge,
    /// Raised by the running statement, and not yet in the reply.
    notices: Vec<Notice>,
    /// Takes the notices that are to be sent while the running call goes on.
    progress: Option<UnboundedSender<Notice>>,
}

impl Executor {
    pub fn open(instance: &Arc<Instance>, client: Client) -> Result<Executor> {
        let backend = instance.register(client)?;
        let now = instance.engine.clock().now();
        let memory = backend.memory.clone();
        let session = Executor {
            instance: instance.clone(),
            activity: Arc::new(SessionActivity { instance: instance.clone(), backend: backend.clone() }),
            engine: instance.engine.session(backend.pid, backend.access.clone(), backend.interrupt.clone()),
            backend,
            transaction: SqlTransaction::new(now, &memory),
            statement_start: now,
            statements: Statements::new(&memory),
            template: CallTemplate::default(),
            portals: Portals::default(),
            channels: BTreeMap::new(),
            alerts_checked_at: 0,
            open_block: memory.nothing(),
            blocks: Blocks::new(instance.limits.message_bytes),
            notices: Vec::new(),
            progress: None,
        };
        // A DROP ROLE ends the sessions that are listed, and may have come just before this one was.
        if session.backend.access.role().is_none() {
            return Err(pgaq_storage::Error::RoleDropped.into());
        }
        Ok(session)
    }

    /// Rolls back, and returns once what the session held is free for others.
    pub async fn close(mut self) -> Result<()> {
        self.roll_back_work().await
    }

    /// The pid and the secret that a CancelRequest must quote.
    pub fn cancel_key(&self) -> (i32, i32) {
        (self.backend.pid, self.backend.secret)
    }

    pub fn memory(&self) -> &MemoryAccount {
        &self.backend.memory
    }

    pub fn settings(&self) -> EffectiveSettings {
        self.backend.settings.lock().effective()
    }

    pub fn report_changed_settings(&self, report: impl FnMut(&str, &str)) {
        self.backend.settings.lock().report_changes(report);
    }

    /// Marks the end of a round trip.
    pub fn become_idle(&self) -> TransactionStatus {
        let status = self.status();
        self.backend.show_idle(status, self.now());
        status
    }

    fn status(&self) -> TransactionStatus {
        match self.transaction.state {
            TransactionState::Failed => TransactionStatus::Failed,
            TransactionState::Idle if !self.blocks.joiner.is_open() => TransactionStatus::Idle,
            _ => TransactionStatus::InTransaction,
        }
    }

    /// How long the client may stay silent, and what it is told after that.
    pub fn idle_timeout(&self) -> Option<(Duration, fn() -> Error)> {
        let settings = self.settings();
        if self.status() == TransactionStatus::Idle {
            Some((settings.idle_session_timeout?, || {
                Error::new(Kind::IdleSessionTimeout, "terminating connection due to idle-session timeout").fatal()
            }))
        } else {
            Some((settings.idle_in_transaction_timeout?, || {
                let message = "terminating connection due to idle-in-transaction timeout";
                Error::new(Kind::IdleInTransactionSessionTimeout, message).fatal()
            }))
        }
    }

    /// Ready when there may be notifications to take, or the session may have been told to end.
    pub fn poll_attention(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.backend.poll_rung(cx)
    }

    /// For a message that failed before its text could be read. An open block must not run without it.
    pub fn lose_piece(&mut self) {
        self.blocks.joiner.give_up();
        self.open_block.clear();
    }

    /// Call it whenever the joiner has taken a message.
    #[inline]
    fn charge_open_block(&mut self) -> Result<()> {
        let bytes = self.blocks.joiner.held_bytes();
        self.open_block.reduce(bytes);
        self.open_block.cover(bytes).inspect_err(|_| self.lose_piece())
    }

    /// Fails if the session has been told to end. A mere cancel is not looked at.
    pub fn check_alive(&self) -> Result<()> {
        self.backend
            .interrupt
            .check()
            .map_err(Error::from)
            .or_else(|why| if why.is_fatal() { Err(why) } else { Ok(()) })
    }

    /// Keeps the reply's buffer bounded, by waiting for the client to read. Call it before adding to the buffer.
    #[inline]
    pub async fn make_room(&mut self, reply: &mut dyn Reply) -> Result<()> {
        let (buffered, limit) = (reply.buffered_bytes(), self.instance.limits.message_bytes);
        if buffered < SEND_BYTES {
            Ok(())
        } else if !self.is_holding_replies() {
            reply.send_buffered().await
        } else if buffered <= limit {
            reply.hold_buffered()
        } else {
            let message =
                format!("the results that wait for this implicit transaction's commit are over {limit} bytes");
            Err(Error::new(Kind::ProgramLimitExceeded, message)
                .with_hint("Use BEGIN and COMMIT, so that they can be sent."))
        }
    }

    /// Whether the buffer may acknowledge work that is yet to commit, with no COMMIT to come from the client.
    fn is_holding_replies(&self) -> bool {
        self.transaction.state == TransactionState::Implicit && self.transaction.has_replied && self.engine.has_work()
    }

    fn send_tag(&mut self, tag: CommandTag, reply: &mut dyn Reply) {
        self.transaction.has_replied |=
            tag != CommandTag::Empty && self.transaction.state == TransactionState::Implicit;
        reply.complete(tag);
    }

    fn send_notices(&mut self, reply: &mut dyn Reply) {
        if !self.notices.is_empty() {
            let settings = self.settings();
            self.notices.drain(..).filter(|notice| settings.sends(notice)).for_each(|notice| reply.notice(&notice));
        }
    }

    /// Notes the start of a Query or an Execute.
    fn begin_message(&mut self, text: &str) {
        self.begin_implicit();
        self.statement_start = self.now();
        self.backend.show_active(text, self.statement_start, self.transaction.started);
    }

    fn environment(&self) -> Environment {
        self.activity.environment(self.transaction.started, self.statement_start)
    }

    fn now(&self) -> Timestamp {
        self.instance.engine.clock().now()
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        self.unlisten(None);
        self.instance.unregister(self.backend.pid);
    }
}
