//! PostgreSQL's transaction states, over the engine's one open transaction.
//!
//! | From | By | To |
//! |---|---|---|
//! | Idle | Any statement | Implicit |
//! | Implicit | `end_implicit`, which commits, or an error, which rolls back | Idle |
//! | Implicit | BEGIN | Explicit |
//! | Explicit | An error | Failed |
//! | Failed | ROLLBACK TO a savepoint | Explicit |
//! | Any | COMMIT or ROLLBACK | Idle |
//!
//! An error undoes the work at once, back to the latest savepoint, so a failed transaction that its client has not yet
//! rolled back holds no more messages than it could still commit.

use std::sync::Arc;

use pgaq_storage::{Engine, MAX_GID_BYTES, Savepoint, Session, Snapshot, Timestamp};
use pgaq_values::{Error, Formatting, Kind, Notice, Result};

use super::backend::Backend;
use super::portal::Portals;
use crate::limits::MAX_NAME_BYTES;
use crate::memory::Charge;
use crate::notifications::NotificationRouter;
use crate::settings::{Modes, SettingsSavepoint};
use crate::sql::{Isolation, TransactionModes};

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

/// The state as users are shown it, between statements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransactionStatus {
    Idle,
    InTransaction,
    Failed,
}

/// An executor's current transaction: the queue work, and all else that a commit keeps and a rollback undoes. One value
/// serves each of the executor's transactions in turn.
pub struct SqlTransaction {
    /// They close when it ends, but for cursors WITH HOLD.
    pub portals: Portals,
    /// The queue work.
    pub(super) work: Session,
    pub(super) started: Timestamp,
    pub(super) statement_started: Timestamp,
    /// What SELECTs read under REPEATABLE READ.
    pub(super) snapshot: Option<Snapshot>,
    /// For the settings and the NOTIFYs, which a query can change from its own thread.
    backend: Arc<Backend>,
    router: Arc<NotificationRouter>,
    state: TransactionState,
    /// It is implicit, and spans several statements that came together. PostgreSQL treats that much like a BEGIN.
    is_grouped: bool,
    /// It is implicit, and one of its statements has been answered.
    has_answered: bool,
    /// Portals from this number on were opened in it.
    first_portal: u64,
    savepoints: Vec<(String, SqlSavepoint, Charge)>,
    /// For what the engine keeps of it.
    charge: Charge,
}

/// A point in a transaction that it can be rolled back to.
#[derive(Clone)]
struct SqlSavepoint {
    work: Savepoint,
    settings: SettingsSavepoint,
    notifies: usize,
    first_portal: u64,
}

impl SqlTransaction {
    pub(super) fn new(engine: &Engine, backend: Arc<Backend>, router: Arc<NotificationRouter>) -> SqlTransaction {
        let now = engine.clock().now();
        SqlTransaction {
            portals: Portals::default(),
            work: engine.session(backend.pid, backend.access.clone(), backend.interrupt.clone()),
            started: now,
            statement_started: now,
            snapshot: None,
            charge: backend.memory.nothing(),
            backend,
            router,
            state: TransactionState::Idle,
            is_grouped: false,
            has_answered: false,
            first_portal: 0,
            savepoints: Vec::new(),
        }
    }

    pub fn state(&self) -> TransactionState {
        self.state
    }

    pub fn status(&self) -> TransactionStatus {
        match self.state {
            TransactionState::Idle => TransactionStatus::Idle,
            TransactionState::Implicit | TransactionState::Explicit => TransactionStatus::InTransaction,
            TransactionState::Failed => TransactionStatus::Failed,
        }
    }

    /// Whether a BEGIN opened it, failed or not.
    pub fn is_explicit(&self) -> bool {
        matches!(self.state, TransactionState::Explicit | TransactionState::Failed)
    }

    /// Whether there is more to it than the current statement. PostgreSQL calls that a transaction block.
    pub(super) fn is_block(&self) -> bool {
        self.state != TransactionState::Implicit || self.is_grouped
    }

    /// Whether it has queue work that will commit with no COMMIT asked for.
    pub(super) fn will_autocommit_work(&self) -> bool {
        self.state == TransactionState::Implicit && self.work.has_work()
    }

    /// The owner calls it once it has a statement's rows, or the news that a statement succeeded, to pass on.
    pub fn note_answered(&mut self) {
        self.has_answered |= self.state == TransactionState::Implicit;
    }

    /// Whether those answers may acknowledge work that is yet to commit. Whoever saw them would take it for durable.
    pub fn has_provisional_answers(&self) -> bool {
        self.has_answered && self.will_autocommit_work()
    }

    pub(super) fn now(&self) -> Timestamp {
        self.work.engine().clock().now()
    }

    pub(super) fn note_statement_start(&mut self) {
        self.statement_started = self.now();
    }

    /// It has no effect if a transaction is open.
    pub fn begin_implicit(&mut self) {
        if self.state == TransactionState::Idle {
            self.state = TransactionState::Implicit;
            self.started = self.now();
            self.first_portal = self.portals.next_number();
        }
    }

    /// Notes that the current statement is one of several that came together.
    pub fn group_statements(&mut self) {
        self.is_grouped = true;
    }

    /// Settles the modes, takes the snapshot if this is the first query under REPEATABLE READ, and returns what a query
    /// or a call needs to know.
    #[inline]
    pub(super) fn begin_query(&mut self) -> (Formatting, Modes) {
        let (formatting, modes) = self.backend.settings.lock().begin_query();
        if modes.isolation == Isolation::RepeatableRead && self.snapshot.is_none() {
            self.snapshot = Some(self.work.engine().snapshot());
        }
        (formatting, modes)
    }

    /// Fails if there is no memory for the queue work so far.
    #[inline]
    pub(super) fn charge_work(&mut self) -> Result<()> {
        self.charge.cover(self.work.held_bytes())
    }

    /// Commits an implicit transaction, unless the executor has been told to end.
    #[inline]
    pub async fn end_implicit(&mut self) -> Result<()> {
        if self.state != TransactionState::Implicit {
            return Ok(());
        }
        self.backend.check_alive()?;
        self.commit().await
    }

    pub(super) async fn fail(&mut self) -> Result<()> {
        match (self.state, self.savepoints.last()) {
            (TransactionState::Idle | TransactionState::Failed, _) => Ok(()),
            (TransactionState::Implicit, _) => self.roll_back().await,
            (TransactionState::Explicit, Some((_, savepoint, _))) => {
                let savepoint = savepoint.clone();
                self.state = TransactionState::Failed;
                self.restore(&savepoint).await
            }
            (TransactionState::Explicit, None) => {
                let modes = self.modes();
                let outcome = self.roll_back().await;
                self.chain(TransactionState::Failed, modes).and(outcome)
            }
        }
    }

    pub fn check_not_failed(&self) -> Result<()> {
        if self.state != TransactionState::Failed {
            return Ok(());
        }
        let message = "current transaction is aborted, commands ignored until end of transaction block";
        Err(Error::new(Kind::InFailedSqlTransaction, message))
    }

    pub(super) fn check_outside_block(&self, command: &str) -> Result<()> {
        if self.is_block() || self.has_answered {
            let message = format!("{command} cannot run inside a transaction block or a pipeline");
            return Err(Error::new(Kind::ActiveSqlTransaction, message));
        }
        Ok(())
    }

    pub(super) fn check_explicit(&self, command: &str) -> Result<()> {
        self.is_explicit().ok_or_else(|| Error::new(Kind::NoActiveSqlTransaction, only_in_blocks(command)))
    }

    pub(super) fn begin(&mut self, modes: TransactionModes, notices: &mut Vec<Notice>) -> Result<()> {
        if self.state == TransactionState::Explicit {
            notices.push(Notice::warning(Kind::ActiveSqlTransaction, "there is already a transaction in progress"));
        }
        self.backend.settings.lock().set_modes(modes)?;
        self.state = TransactionState::Explicit;
        Ok(())
    }

    /// COMMIT or ROLLBACK. Returns which of the two it came to.
    #[inline]
    pub(super) async fn end(&mut self, commit: bool, chain: bool, notices: &mut Vec<Notice>) -> Result<&'static str> {
        if chain {
            self.check_explicit(if commit { "COMMIT AND CHAIN" } else { "ROLLBACK AND CHAIN" })?;
        }
        self.warn_if_implicit(notices);
        let commit = commit && self.state != TransactionState::Failed;
        let modes = self.modes();
        if commit {
            self.commit().await?
        } else {
            self.roll_back().await?
        }
        if chain {
            self.chain(TransactionState::Explicit, modes)?;
        }
        Ok(if commit { "COMMIT" } else { "ROLLBACK" })
    }

    /// A PL/SQL block's COMMIT or ROLLBACK. The executor stays in the same kind of transaction, and its savepoints now
    /// stand at the start of the new one, because psqlODBC and psql will go on to release theirs.
    pub(super) async fn end_within_block(&mut self, commit: bool) -> Result<()> {
        let SqlTransaction { state, is_grouped, has_answered, .. } = *self;
        let (modes, mut savepoints) = (self.modes(), std::mem::take(&mut self.savepoints));
        let outcome = if commit { self.commit().await } else { self.roll_back().await };
        self.chain(state, modes)?;
        let start = self.capture();
        savepoints.iter_mut().for_each(|(_, savepoint, _)| *savepoint = start.clone());
        self.savepoints = savepoints;
        self.is_grouped = is_grouped;
        self.has_answered = has_answered && !(commit && outcome.is_ok());
        outcome
    }

    /// PREPARE TRANSACTION. Returns the command tag, which is ROLLBACK if there was nothing that could commit.
    pub(super) async fn prepare_for_two_phase(&mut self, gid: &str, notices: &mut Vec<Notice>) -> Result<&'static str> {
        self.warn_if_implicit(notices);
        if self.state == TransactionState::Failed || !self.is_block() {
            return self.roll_back().await.map(|()| "ROLLBACK");
        }
        if let Err(refusal) = self.check_preparable(gid) {
            self.roll_back().await?;
            return Err(refusal);
        }
        let outcome = self.work.prepare(gid).await;
        self.finish(outcome.is_ok());
        Ok(outcome.map(|()| "PREPARE TRANSACTION")?)
    }

    fn check_preparable(&self, gid: &str) -> Result<()> {
        if gid.len() > MAX_GID_BYTES {
            let message = format!("transaction identifier is too long: the limit is {MAX_GID_BYTES} bytes");
            return Err(Error::new(Kind::InvalidParameterValue, message));
        }
        if self.backend.notifies.lock().count() > 0 {
            return Err(Error::unsupported(
                "cannot PREPARE a transaction that has executed NOTIFY",
                "Notify after COMMIT PREPARED. A queue's own alerts need no NOTIFY.",
            ));
        }
        Ok(())
    }

    pub(super) async fn finish_prepared(&mut self, gid: &str, commit: bool) -> Result<&'static str> {
        let command = if commit { "COMMIT PREPARED" } else { "ROLLBACK PREPARED" };
        self.check_outside_block(command)?;
        self.work.finish_prepared(gid, commit).await?;
        Ok(command)
    }

    pub fn savepoint(&mut self, name: &str) -> Result<()> {
        if self.savepoints.len() >= MAX_SAVEPOINTS || name.len() > MAX_NAME_BYTES {
            let message = format!(
                "a transaction may hold {MAX_SAVEPOINTS} savepoints with names of {MAX_NAME_BYTES} bytes at most"
            );
            return Err(Error::new(Kind::ProgramLimitExceeded, message).with_hint("RELEASE those that are done with."));
        }
        self.backend.settings.lock().settle_modes();
        let savepoint = self.capture();
        // The list may have twice the room that it uses.
        let bytes = name.len() + 2 * size_of::<(String, SqlSavepoint, Charge)>();
        let charge = match self.savepoints.len() {
            ..FREE_SAVEPOINTS => self.backend.memory.nothing(),
            _ => self.backend.memory.charge(bytes)?,
        };
        self.savepoints.push((name.to_owned(), savepoint, charge));
        Ok(())
    }

    pub fn release(&mut self, name: &str) -> Result<()> {
        let index = self.find_savepoint(name)?;
        self.savepoints.truncate(index);
        Ok(())
    }

    pub async fn roll_back_to(&mut self, name: &str) -> Result<()> {
        let index = self.find_savepoint(name)?;
        self.savepoints.truncate(index + 1);
        let savepoint = self.savepoints[index].1.clone();
        self.restore(&savepoint).await?;
        if self.state == TransactionState::Failed {
            self.state = TransactionState::Explicit;
        }
        Ok(())
    }

    fn find_savepoint(&self, name: &str) -> Result<usize> {
        let found = self.savepoints.iter().rposition(|(known, ..)| known == name);
        found.ok_or_else(|| {
            Error::new(Kind::InvalidSavepointSpecification, format!("savepoint \"{name}\" does not exist"))
        })
    }

    /// The transaction as it is now.
    fn capture(&self) -> SqlSavepoint {
        SqlSavepoint {
            work: self.work.savepoint(),
            settings: self.backend.settings.lock().savepoint(),
            notifies: self.backend.notifies.lock().count(),
            first_portal: self.portals.next_number(),
        }
    }

    async fn restore(&mut self, savepoint: &SqlSavepoint) -> Result<()> {
        self.backend.settings.lock().roll_back_to(&savepoint.settings);
        self.backend.notifies.lock().truncate(savepoint.notifies);
        self.portals.close_from(savepoint.first_portal);
        Ok(self.work.rollback_to(savepoint.work).await?)
    }

    #[inline]
    pub(super) async fn commit(&mut self) -> Result<()> {
        let outcome = self.work.commit().await;
        self.finish(outcome.is_ok());
        Ok(outcome?)
    }

    pub(super) async fn roll_back(&mut self) -> Result<()> {
        let outcome = self.work.rollback().await;
        self.finish(false);
        Ok(outcome?)
    }

    /// Ends all of the transaction that is not the engine's.
    fn finish(&mut self, committed: bool) {
        self.backend.settings.lock().end_transaction(committed);
        if committed {
            self.backend.notifies.lock().send(&self.router, self.backend.pid);
        } else {
            self.backend.notifies.lock().truncate(0);
            self.portals.close_from(self.first_portal);
        }
        self.portals.close_unheld();
        (self.state, self.is_grouped, self.has_answered) = (TransactionState::Idle, false, false);
        self.snapshot = None;
        self.savepoints.clear();
        self.savepoints.shrink_to(FREE_SAVEPOINTS);
        self.charge.clear();
    }

    fn modes(&self) -> TransactionModes {
        let modes = self.backend.settings.lock().modes();
        TransactionModes { isolation: Some(modes.isolation), read_only: Some(modes.read_only) }
    }

    /// Follows a transaction that has just ended with another.
    fn chain(&mut self, state: TransactionState, modes: TransactionModes) -> Result<()> {
        self.begin_implicit();
        self.state = state;
        self.backend.settings.lock().set_modes(modes)
    }

    fn warn_if_implicit(&self, notices: &mut Vec<Notice>) {
        if self.state == TransactionState::Implicit {
            notices.push(Notice::warning(Kind::NoActiveSqlTransaction, "there is no transaction in progress"));
        }
    }
}

pub fn only_in_blocks(command: &str) -> String {
    format!("{command} can only be used in transaction blocks")
}
