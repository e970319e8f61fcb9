//! Runs what the joiner finds beside SQL: PL/SQL blocks, statements on types, and the lines of a SQL*Plus script.

use std::pin::pin;

use pgaq_values::{Error, Kind, Notice, Result};

use super::ClientSession;
use crate::executor::{Executor, TransactionState, refuse_stored, rollback_undid_nothing};
use crate::sql::block::{PSQL_SAVEPOINT, ScriptStep};
use crate::wire::output::{CommandTag, SocketOutput};

impl ClientSession {
    /// Returns the command tag, if the step has one.
    pub(super) async fn run_timed_step(
        &mut self,
        step: ScriptStep,
        output: &mut SocketOutput,
    ) -> Result<Option<CommandTag>> {
        let timeout = self.admit(output)?;
        let outcome = timeout.run(pin!(run_step(&mut self.executor, step, output))).await;
        self.executor.drain_notices(output);
        outcome.map(|tag| tag.map(CommandTag::Plain))
    }
}

async fn run_step(
    executor: &mut Executor,
    step: ScriptStep,
    output: &mut SocketOutput,
) -> Result<Option<&'static str>> {
    match step {
        ScriptStep::Run { text, binds, tag } => {
            return executor.run_block(text, binds, output).await.map(|()| Some(tag));
        }
        ScriptStep::Define(text) => return executor.define(text, output).await.map(Some),
        ScriptStep::TooMany(limit) => {
            let message = format!("one message may hold {limit} blocks and SQL*Plus lines at most");
            return Err(Error::new(Kind::ProgramLimitExceeded, message).with_hint("Send the script in parts."));
        }
        ScriptStep::Broken(text) => return Err(executor.diagnose_block(text).await),
        ScriptStep::TooLarge(limit) => {
            let message = format!("the block is past the limit of {limit} bytes");
            return Err(Error::new(Kind::ProgramLimitExceeded, message).with_hint("Split it into several blocks."));
        }
        ScriptStep::Stored(kind) => return Err(refuse_stored(kind)),
        ScriptStep::Stray => {
            return Err(Error::syntax("a prepared statement cannot hold both a block and SQL outside it"));
        }
        ScriptStep::PsqlSavepoint(command) => return run_psql_savepoint(executor, command).await.map(Some),
        // With AUTOCOMMIT off psql sends a BEGIN before this Query, which would hide that there is nothing to undo.
        ScriptStep::SlashBeforeRollback
            if executor.follows_autocommitted_block() && executor.transaction.state() == TransactionState::Explicit =>
        {
            executor.end_transaction(false).await?;
            return Err(rollback_undid_nothing());
        }
        ScriptStep::SlashBeforeRollback => {}
        ScriptStep::Foreign { command, hint } => {
            return Err(Error::unsupported(format!("this {command} command of SQL*Plus is not supported"), hint));
        }
        ScriptStep::Prompt(text) => executor.add_notice(Notice::new(text)),
        ScriptStep::ServerOutput(is_on) => executor.enable_output(is_on),
        ScriptStep::Whenever => {
            let message = "WHENEVER has no effect here: to stop at the first error, run psql -v ON_ERROR_STOP=1";
            executor.add_notice(Notice::warning(Kind::Warning, message));
        }
        ScriptStep::Exit { commit } if executor.transaction.is_explicit() => executor.end_transaction(commit).await?,
        ScriptStep::Exit { commit: true } => {}
        ScriptStep::Exit { commit: false } => executor.run_rollback().await?,
    }
    Ok(None)
}

/// psql sends these because an open block shows status T. Only in a real transaction is there anything to do.
async fn run_psql_savepoint(executor: &mut Executor, command: &'static str) -> Result<&'static str> {
    let transaction = &mut executor.transaction;
    match command {
        _ if !transaction.is_explicit() => {}
        "SAVEPOINT" => transaction.savepoint(PSQL_SAVEPOINT)?,
        "RELEASE" => transaction.release(PSQL_SAVEPOINT)?,
        "ROLLBACK" => transaction.roll_back_to(PSQL_SAVEPOINT).await?,
        _ => {}
    }
    Ok(command)
}
