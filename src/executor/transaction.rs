//! PostgreSQL's transaction states, over the engine's one open transaction.
//!
//! ```text
//! Idle --any statement--> Implicit --BEGIN--> Explicit --an error--> Failed
//! Idle <--Sync, the end of a Query, an error--'    '--COMMIT, ROLLBACK--> Idle
//! ```
//!
//! An error undoes the work at once, back to the latest savepoint, so a failed transaction that its client has not yet
//! rolled back holds no more messages than it could still commit.

use pgaq_storage::{MAX_GID_BYTES, Savepoint, Snapshot, Timestamp};
use pgaq_values::{Error, Kind, Notice, Result};

use super::{CommandTag, Executor};
use crate::limits::MAX_NAME_BYTES;
use crate::memory::{Charge, MemoryAccount};
use crate::settings;
use crate::sql::TransactionModes;

const MAX_SAVEPOINTS: usize = 1_000_000;
/// So many need no charge, since ODBC makes one for every statement.
const FREE_SAVEPOINTS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransactionState {
    Idle,
    Implicit,
    Explicit,
    Failed,
}

pub struct SqlTransaction {
    pub state: TransactionState,
    pub started: Timestamp,
    /// The implicit transaction spans a Query of several statements, which PostgreSQL treats much like a BEGIN.
    pub is_grouped: bool,
    /// It has answered a statement, so what is buffered may acknowledge its work.
    pub has_replied: bool,
    /// What SELECTs read under REPEATABLE READ.
    pub snapshot: Option<Snapshot>,
    /// Portals from this number on were opened in it.
    first_portal: u64,
    savepoints: Vec<(String, SqlSavepoint, Charge)>,
    /// For what the engine keeps of it.
    pub charge: Charge,
}

/// A point in a transaction that it can be rolled back to.
#[derive(Clone)]
pub struct SqlSavepoint {
    work: Savepoint,
    settings: settings::SettingsSavepoint,
    notifies: usize,
    first_portal: u64,
}

impl SqlTransaction {
    pub fn new(now: Timestamp, memory: &MemoryAccount) -> SqlTransaction {
        SqlTransaction {
            state: TransactionState::Idle,
            started: now,
            is_grouped: false,
            has_replied: false,
            snapshot: None,
            first_portal: 0,
            savepoints: Vec::new(),
            charge: memory.nothing(),
        }
    }

    /// Whether there is more to it than the current statement.
    pub fn is_block(&self) -> bool {
        self.state != TransactionState::Implicit || self.is_grouped
    }
}

impl Executor {
    pub(super) fn begin_implicit(&mut self) {
        if self.transaction.state == TransactionState::Idle {
            self.transaction.state = TransactionState::Implicit;
            self.transaction.started = self.now();
            self.transaction.first_portal = self.portals.next_number();
        }
    }

    /// Commits an implicit transaction, unless its client has gone.
    #[inline]
    pub(super) async fn end_implicit(&mut self) -> Result<()> {
        if self.transaction.state != TransactionState::Implicit {
            return Ok(());
        }
        self.check_alive()?;
        self.commit_work().await
    }

    /// Does to the transaction what an error does.
    pub async fn fail(&mut self) -> Result<()> {
        self.backend.interrupt.reset();
        self.notices.clear();
        self.blocks.take_autocommitted();
        match (self.transaction.state, self.transaction.savepoints.last()) {
            (TransactionState::Idle | TransactionState::Failed, _) => Ok(()),
            (TransactionState::Implicit, _) => self.roll_back_work().await,
            (TransactionState::Explicit, Some((_, savepoint, _))) => {
                let savepoint = savepoint.clone();
                self.transaction.state = TransactionState::Failed;
                self.restore(&savepoint).await
            }
            (TransactionState::Explicit, None) => {
                let modes = self.modes();
                let outcome = self.roll_back_work().await;
                self.chain(TransactionState::Failed, modes).and(outcome)
            }
        }
    }

    pub(super) fn check_not_failed(&self) -> Result<()> {
        if self.transaction.state != TransactionState::Failed {
            return Ok(());
        }
        let message = "current transaction is aborted, commands ignored until end of transaction block";
        Err(Error::new(Kind::InFailedSqlTransaction, message))
    }

    pub(super) fn check_outside_block(&self, command: &str) -> Result<()> {
        if self.transaction.is_block() || self.transaction.has_replied {
            let message = format!("{command} cannot run inside a transaction block or a pipeline");
            return Err(Error::new(Kind::ActiveSqlTransaction, message));
        }
        Ok(())
    }

    pub(super) fn check_explicit(&self, command: &str) -> Result<()> {
        match self.transaction.state {
            TransactionState::Explicit | TransactionState::Failed => Ok(()),
            TransactionState::Idle | TransactionState::Implicit => {
                Err(Error::new(Kind::NoActiveSqlTransaction, only_in_blocks(command)))
            }
        }
    }

    pub(super) fn begin(&mut self, modes: TransactionModes) -> Result<()> {
        if self.transaction.state == TransactionState::Explicit {
            self.notices
                .push(Notice::warning(Kind::ActiveSqlTransaction, "there is already a transaction in progress"));
        }
        self.backend.settings.lock().set_modes(modes)?;
        self.transaction.state = TransactionState::Explicit;
        Ok(())
    }

    /// COMMIT or ROLLBACK.
    #[inline]
    pub(super) async fn end(&mut self, commit: bool, chain: bool) -> Result<CommandTag> {
        if chain {
            self.check_explicit(if commit { "COMMIT AND CHAIN" } else { "ROLLBACK AND CHAIN" })?;
        }
        self.warn_if_implicit();
        let commit = commit && self.transaction.state != TransactionState::Failed;
        let modes = self.modes();
        if commit {
            self.commit_work().await?
        } else {
            self.roll_back_work().await?
        }
        if chain {
            self.chain(TransactionState::Explicit, modes)?;
        }
        Ok(CommandTag::Plain(if commit { "COMMIT" } else { "ROLLBACK" }))
    }

    /// A PL/SQL block's COMMIT or ROLLBACK. The client stays in the same kind of transaction, and its savepoints now
    /// stand at the start of the new one, because psqlODBC and psql will go on to release theirs.
    pub(super) async fn end_within_block(&mut self, commit: bool) -> Result<()> {
        let SqlTransaction { state, is_grouped, has_replied, .. } = self.transaction;
        let (modes, mut savepoints) = (self.modes(), std::mem::take(&mut self.transaction.savepoints));
        let outcome = if commit { self.commit_work().await } else { self.roll_back_work().await };
        self.chain(state, modes)?;
        let start = self.capture();
        savepoints.iter_mut().for_each(|(_, savepoint, _)| *savepoint = start.clone());
        self.transaction.savepoints = savepoints;
        self.transaction.is_grouped = is_grouped;
        self.transaction.has_replied = has_replied && !(commit && outcome.is_ok());
        outcome
    }

    pub(super) async fn prepare_transaction(&mut self, gid: &str) -> Result<CommandTag> {
        self.warn_if_implicit();
        if self.transaction.state == TransactionState::Failed || !self.transaction.is_block() {
            return self.roll_back_work().await.map(|()| CommandTag::Plain("ROLLBACK"));
        }
        if let Err(refusal) = self.check_preparable(gid) {
            self.roll_back_work().await?;
            return Err(refusal);
        }
        let outcome = self.engine.prepare(gid).await;
        self.finish(outcome.is_ok());
        Ok(outcome.map(|()| CommandTag::Plain("PREPARE TRANSACTION"))?)
    }

    fn check_preparable(&self, gid: &str) -> Result<()> {
        if gid.len() > MAX_GID_BYTES {
            let message = format!("transaction identifier is too long: the limit is {MAX_GID_BYTES} bytes");
            return Err(Error::new(Kind::InvalidParameterValue, message));
        }
        if self.backend.outbox.lock().count() > 0 {
            return Err(Error::unsupported(
                "cannot PREPARE a transaction that has executed NOTIFY",
                "Notify after COMMIT PREPARED. A queue's own alerts need no NOTIFY.",
            ));
        }
        Ok(())
    }

    pub(super) async fn finish_prepared(&mut self, gid: &str, commit: bool) -> Result<CommandTag> {
        let command = if commit { "COMMIT PREPARED" } else { "ROLLBACK PREPARED" };
        self.check_outside_block(command)?;
        self.engine.finish_prepared(gid, commit).await?;
        Ok(CommandTag::Plain(command))
    }

    pub(super) fn savepoint(&mut self, name: &str) -> Result<()> {
        if self.transaction.savepoints.len() >= MAX_SAVEPOINTS || name.len() > MAX_NAME_BYTES {
            let message = format!(
                "a transaction may hold {MAX_SAVEPOINTS} savepoints with names of {MAX_NAME_BYTES} bytes at most"
            );
            return Err(Error::new(Kind::ProgramLimitExceeded, message).with_hint("RELEASE those that are done with."));
        }
        self.backend.settings.lock().settle_modes();
        let savepoint = self.capture();
        // The list may have twice the room that it uses.
        let bytes = name.len() + 2 * size_of::<(String, SqlSavepoint, Charge)>();
        let charge = match self.transaction.savepoints.len() {
            ..FREE_SAVEPOINTS => self.memory().nothing(),
            _ => self.memory().charge(bytes)?,
        };
        self.transaction.savepoints.push((name.to_owned(), savepoint, charge));
        Ok(())
    }

    pub(super) fn release(&mut self, name: &str) -> Result<()> {
        let index = self.find_savepoint(name)?;
        self.transaction.savepoints.truncate(index);
        Ok(())
    }

    pub(super) async fn roll_back_to(&mut self, name: &str) -> Result<()> {
        let index = self.find_savepoint(name)?;
        self.transaction.savepoints.truncate(index + 1);
        let savepoint = self.transaction.savepoints[index].1.clone();
        self.restore(&savepoint).await?;
        if self.transaction.state == TransactionState::Failed {
            self.transaction.state = TransactionState::Explicit;
        }
        Ok(())
    }

    fn find_savepoint(&self, name: &str) -> Result<usize> {
        let found = self.transaction.savepoints.iter().rposition(|(known, ..)| known == name);
        found.ok_or_else(|| {
            Error::new(Kind::InvalidSavepointSpecification, format!("savepoint \"{name}\" does not exist"))
        })
    }

    pub(super) fn capture(&self) -> SqlSavepoint {
        SqlSavepoint {
            work: self.engine.savepoint(),
            settings: self.backend.settings.lock().savepoint(),
            notifies: self.backend.outbox.lock().count(),
            first_portal: self.portals.next_number(),
        }
    }

    pub(super) async fn restore(&mut self, savepoint: &SqlSavepoint) -> Result<()> {
        self.backend.settings.lock().roll_back_to(&savepoint.settings);
        self.backend.outbox.lock().take_after(savepoint.notifies);
        self.portals.close_from(savepoint.first_portal);
        Ok(self.engine.rollback_to(savepoint.work).await?)
    }

    #[inline]
    pub(super) async fn commit_work(&mut self) -> Result<()> {
        let outcome = self.engine.commit().await;
        self.finish(outcome.is_ok());
        Ok(outcome?)
    }

    pub(super) async fn roll_back_work(&mut self) -> Result<()> {
        let outcome = self.engine.rollback().await;
        self.finish(false);
        Ok(outcome?)
    }

    /// Ends all of the transaction that is not the engine's.
    fn finish(&mut self, committed: bool) {
        self.backend.settings.lock().end_transaction(committed);
        let notifies = self.backend.outbox.lock().take_after(0);
        if committed {
            for (channel, payload) in notifies {
                self.instance.alerts.notify(self.backend.pid, &channel, payload);
            }
        } else {
            self.portals.close_from(self.transaction.first_portal);
        }
        self.portals.close_unheld();
        let transaction = &mut self.transaction;
        (transaction.state, transaction.is_grouped, transaction.has_replied) = (TransactionState::Idle, false, false);
        transaction.snapshot = None;
        transaction.savepoints.clear();
        transaction.savepoints.shrink_to(FREE_SAVEPOINTS);
        transaction.charge.clear();
    }

    fn modes(&self) -> TransactionModes {
        let modes = self.backend.settings.lock().modes();
        TransactionModes { isolation: Some(modes.isolation), read_only: Some(modes.read_only) }
    }

    /// Follows a transaction that has just ended with another.
    fn chain(&mut self, state: TransactionState, modes: TransactionModes) -> Result<()> {
        self.begin_implicit();
        self.transaction.state = state;
        self.backend.settings.lock().set_modes(modes)
    }

    fn warn_if_implicit(&mut self) {
        if self.transaction.state == TransactionState::Implicit {
            self.notices.push(Notice::warning(Kind::NoActiveSqlTransaction, "there is no transaction in progress"));
        }
    }
}

pub fn only_in_blocks(command: &str) -> String {
    format!("{command} can only be used in transaction blocks")
}
