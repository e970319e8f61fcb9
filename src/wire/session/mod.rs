//! What a PostgreSQL client asks of its executor, message by message.
//!
//! After any error from `query`, `parse`, `bind`, `execute` or `sync`, the caller must call [`Executor::fail`].
//!
//! Nothing is acknowledged before it is durable. An explicit COMMIT gets its tag after the sync. The replies of an
//! implicit transaction that has work to commit stay in the buffer until then, whatever their size. Only a Flush
//! lets them out sooner, because its sender will not send the Sync that commits until it has them.

mod copy;
mod extended;
mod results;
mod script;
mod simple;

use std::time::Duration;

use pgaq_values::{Error, Kind, Result};

use super::cancel::CancelKey;
use super::output::{CommandTag, SocketOutput};
use crate::executor::{Executor, NoticeSink, StatementTimeout, TransactionStatus};
use crate::memory::Charge;
use crate::settings::ReportedSettings;
use crate::sql::block::Joiner;

/// An executor, and what the protocol has to remember beside it.
pub struct ClientSession {
    pub executor: Executor,
    /// Collects a block that arrives in pieces.
    joiner: Joiner,
    /// For the pieces that the joiner holds.
    open_block: Charge,
    reported: ReportedSettings,
    /// The client can cancel its statements for as long as this lives.
    _cancel_key: CancelKey,
}

impl ClientSession {
    pub fn new(executor: Executor, cancel_key: CancelKey, max_block_bytes: usize) -> ClientSession {
        ClientSession {
            open_block: executor.memory().nothing(),
            executor,
            joiner: Joiner::new(max_block_bytes),
            reported: ReportedSettings::default(),
            _cancel_key: cancel_key,
        }
    }

    /// Writes the messages that end a round trip.
    #[inline]
    pub fn end_round_trip(&mut self, output: &mut SocketOutput) {
        {
            let settings = self.executor.lock_settings();
            output.set_encoding(settings.effective().encoding);
            self.reported.update(&settings, |name, value| output.parameter_status(name, value));
        }
        self.push_notifications(output);
        let status = self.status();
        self.executor.show_idle(status);
        output.ready_for_query(status);
    }

    #[inline]
    pub fn push_notifications(&mut self, output: &mut SocketOutput) {
        let in_transaction = self.status() != TransactionStatus::Idle;
        self.executor
            .take_notifications(in_transaction)
            .iter()
            .for_each(|notification| output.notification(notification));
    }

    /// An open block counts as a transaction, so that a pooler sends all of its pieces to this connection.
    fn status(&self) -> TransactionStatus {
        match self.executor.transaction.status() {
            TransactionStatus::Idle if self.joiner.is_open() => TransactionStatus::InTransaction,
            status => status,
        }
    }

    /// How long the client may stay silent, and what it is told after that.
    pub fn idle_timeout(&self) -> Option<(Duration, fn() -> Error)> {
        let settings = self.executor.settings();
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

    /// For a message that failed before its text could be read. An open block must not run without it.
    pub fn lose_piece(&mut self) {
        self.joiner.give_up();
        self.open_block.clear();
    }

    /// Call it whenever the joiner has taken a message.
    #[inline]
    fn charge_open_block(&mut self) -> Result<()> {
        let bytes = self.joiner.held_bytes();
        self.open_block.reduce(bytes);
        self.open_block.cover(bytes).inspect_err(|_| self.lose_piece())
    }

    /// Keeps the output's buffer bounded, by waiting for the client to read. Call it before adding to the buffer.
    #[inline]
    pub async fn make_room(&mut self, output: &mut SocketOutput) -> Result<()> {
        if output.must_deliver(self.executor.transaction.has_provisional_answers())? {
            output.deliver().await?;
        }
        Ok(())
    }

    /// Readies the session for one more statement of the current message. The one before may have set the encoding.
    fn admit(&mut self, output: &mut SocketOutput) -> Result<StatementTimeout> {
        let settings = self.executor.settings();
        let timeout = self.executor.admit(&settings)?;
        output.set_encoding(settings.encoding);
        Ok(timeout)
    }

    fn send_tag(&mut self, tag: CommandTag, output: &mut SocketOutput) {
        if tag != CommandTag::Empty {
            self.executor.transaction.note_answered();
        }
        output.complete(tag);
    }
}
