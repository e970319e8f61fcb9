//! Runs PL/SQL blocks and SQL*Plus lines in a session.

mod host;

use pgaq_values::{Error, Kind, Notice, Result, Value};

use super::transaction::TransactionState;
use super::{Executor, Reply};
use crate::sql::SqlCommand;
use crate::sql::block::{Joiner, PSQL_SAVEPOINT, ScriptStep};
use host::BlockHost;

pub struct Blocks {
    pub joiner: Joiner,
    sends_output: bool,
    /// The statements since the latest block, if it did queue work that no BEGIN held open.
    since_autocommit: Option<u8>,
}

impl Blocks {
    pub fn new(max_bytes: usize) -> Blocks {
        Blocks { joiner: Joiner::new(max_bytes), sends_output: true, since_autocommit: None }
    }

    pub fn reset(&mut self) {
        (self.sends_output, self.since_autocommit) = (true, None);
    }

    /// Notes a statement, and tells whether it comes straight after a block that autocommitted queue work.
    pub fn take_autocommitted(&mut self) -> bool {
        self.since_autocommit = self.since_autocommit.and_then(|count| count.checked_add(1));
        self.since_autocommit == Some(1)
    }
}

pub fn rollback_undid_nothing() -> Error {
    Error::new(Kind::NoActiveSqlTransaction, "ROLLBACK undid nothing: the block before it has already committed")
        .with_hint("Outside a transaction each block commits by itself. Put START TRANSACTION; before it.")
}

fn refuse_stored(kind: &str) -> Error {
    let hint = "Nothing of the body has run. Use an anonymous block, which may declare local procedures and functions.";
    Error::unsupported(format!("{kind} are not supported"), hint)
}

impl Executor {
    /// Returns the command tag, if the step has one.
    pub(super) async fn run_step(&mut self, step: ScriptStep, reply: &mut dyn Reply) -> Result<Option<&'static str>> {
        match step {
            ScriptStep::Run { text, binds, tag } => {
                return self.run_block(text, binds, reply).await.map(|()| Some(tag));
            }
            ScriptStep::Define(text) => {
                self.check_not_failed()?;
                self.blocks.take_autocommitted();
                let instance = self.instance.clone();
                return Box::pin(instance.blocks.define(&mut BlockHost::new(self, reply), text)).await.map(Some);
            }
            ScriptStep::TooMany(limit) => {
                let message = format!("one message may hold {limit} blocks and SQL*Plus lines at most");
                return Err(Error::new(Kind::ProgramLimitExceeded, message).with_hint("Send the script in parts."));
            }
            ScriptStep::Broken(text) => return Err(self.instance.blocks.diagnose(text).await),
            ScriptStep::TooLarge(limit) => {
                let message = format!("the block is past the limit of {limit} bytes");
                return Err(Error::new(Kind::ProgramLimitExceeded, message).with_hint("Split it into several blocks."));
            }
            ScriptStep::Stored(kind) => return Err(refuse_stored(kind)),
            ScriptStep::Stray => {
                return Err(Error::syntax("a prepared statement cannot hold both a block and SQL outside it"));
            }
            ScriptStep::PsqlSavepoint(command) => return self.run_psql_savepoint(command).await.map(Some),
            // With AUTOCOMMIT off psql sends a BEGIN before this Query, which would hide that there is nothing to undo.
            ScriptStep::SlashBeforeRollback
                if self.blocks.since_autocommit == Some(1) && self.transaction.state == TransactionState::Explicit =>
            {
                self.end(false, false).await?;
                return Err(rollback_undid_nothing());
            }
            ScriptStep::SlashBeforeRollback => {}
            ScriptStep::Foreign { command, hint } => {
                return Err(Error::unsupported(format!("this {command} command of SQL*Plus is not supported"), hint));
            }
            ScriptStep::Prompt(text) => self.notices.push(Notice::new(text)),
            ScriptStep::ServerOutput(is_on) => self.blocks.sends_output = is_on,
            ScriptStep::Whenever => {
                let message = "WHENEVER has no effect here: to stop at the first error, run psql -v ON_ERROR_STOP=1";
                self.notices.push(Notice::warning(Kind::Warning, message));
            }
            ScriptStep::Exit { commit }
                if matches!(self.transaction.state, TransactionState::Explicit | TransactionState::Failed) =>
            {
                self.end(commit, false).await?;
            }
            ScriptStep::Exit { commit: true } => {}
            ScriptStep::Exit { commit: false } => {
                let after_block = self.blocks.take_autocommitted();
                self.run_command(&SqlCommand::Rollback { chain: false }, after_block).await?;
            }
        }
        Ok(None)
    }

    async fn run_block(&mut self, text: String, binds: Vec<Value>, reply: &mut dyn Reply) -> Result<()> {
        self.blocks.since_autocommit = None;
        self.check_not_failed()?;
        let instance = self.instance.clone();
        self.backend.show_active(&text, self.statement_start, self.transaction.started);
        let mut host = BlockHost::new(self, reply);
        if let Err(error) = Box::pin(crate::plsql::run_block(&instance.blocks, &mut host, text, binds)).await {
            // The caller fails the transaction, which undoes the work back to the client's latest savepoint.
            return host.release_from(0).and(Err(error));
        }
        let autocommits = self.transaction.state == TransactionState::Implicit && self.engine.has_work();
        self.blocks.since_autocommit = autocommits.then_some(0);
        Ok(())
    }

    /// psql sends these because an open block shows status T. Only in a real transaction is there anything to do.
    async fn run_psql_savepoint(&mut self, command: &'static str) -> Result<&'static str> {
        let is_real = matches!(self.transaction.state, TransactionState::Explicit | TransactionState::Failed);
        match command {
            "SAVEPOINT" if is_real => self.savepoint(PSQL_SAVEPOINT)?,
            "RELEASE" if is_real => self.release(PSQL_SAVEPOINT)?,
            "ROLLBACK" if is_real => self.roll_back_to(PSQL_SAVEPOINT).await?,
            _ => {}
        }
        Ok(command)
    }
}
