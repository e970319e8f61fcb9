//! Runs the statements that return no rows and need no binding.

use pgaq_query::Activity;
use pgaq_values::{Kind, Notice, Result};

use super::Executor;
use super::blocks::{BlockState, rollback_undid_nothing};
use super::roles::RoleEditor;
use super::transaction::{TransactionState, only_in_blocks};
use crate::sql::SqlCommand;

impl Executor {
    /// COMMIT or ROLLBACK.
    pub async fn end_transaction(&mut self, commit: bool) -> Result<()> {
        self.transaction.end(commit, false, &mut self.notices).await.map(drop)
    }

    /// A ROLLBACK as a statement of its own, which fails if it comes too late for the block before it.
    pub async fn run_rollback(&mut self) -> Result<()> {
        self.blocks.note_statement();
        let after_block = self.follows_autocommitted_block();
        self.run_command(&SqlCommand::Rollback { chain: false }, after_block).await.map(drop)
    }

    /// Returns the command tag. `after_block` says that the statement before this one was a PL/SQL block that
    /// autocommitted queue work.
    #[inline]
    pub(super) async fn run_command(&mut self, command: &SqlCommand, after_block: bool) -> Result<&'static str> {
        let Executor { transaction, notices, .. } = self;
        match command {
            SqlCommand::Begin { modes, tag } => transaction.begin(*modes, notices).map(|()| *tag),
            SqlCommand::Commit { chain } => transaction.end(true, *chain, notices).await,
            SqlCommand::Rollback { .. }
                if after_block && transaction.state() == TransactionState::Implicit && !transaction.work.has_work() =>
            {
                Err(rollback_undid_nothing())
            }
            SqlCommand::Rollback { chain } => transaction.end(false, *chain, notices).await,
            SqlCommand::Savepoint(name) => {
                transaction.check_explicit("SAVEPOINT")?;
                transaction.savepoint(name).map(|()| "SAVEPOINT")
            }
            SqlCommand::Release(name) => {
                transaction.check_explicit("RELEASE SAVEPOINT")?;
                transaction.release(name).map(|()| "RELEASE")
            }
            SqlCommand::RollbackTo(name) => {
                transaction.check_explicit("ROLLBACK TO SAVEPOINT")?;
                transaction.roll_back_to(name).await.map(|()| "ROLLBACK")
            }
            SqlCommand::PrepareTransaction(gid) => Box::pin(transaction.prepare_for_two_phase(gid, notices)).await,
            SqlCommand::FinishPrepared { gid, commit } => Box::pin(transaction.finish_prepared(gid, *commit)).await,
            SqlCommand::SetTransaction(modes) => {
                self.warn_outside_block("SET TRANSACTION");
                self.lock_settings().set_modes(*modes).map(|()| "SET")
            }
            SqlCommand::SetSessionCharacteristics(modes) => {
                self.lock_settings().set_default_modes(*modes).map(|()| "SET")
            }
            SqlCommand::Set { name, value, local } => self.set(name, value.as_deref(), *local).map(|()| "SET"),
            SqlCommand::Reset(Some(name)) => self.set(name, None, false).map(|()| "RESET"),
            SqlCommand::Reset(None) => {
                self.lock_settings().reset_all();
                Ok("RESET")
            }
            SqlCommand::DiscardAll => Box::pin(self.discard_all()).await.map(|()| "DISCARD ALL"),
            SqlCommand::Deallocate(Some(name)) => self.statements.deallocate(name).map(|()| "DEALLOCATE"),
            SqlCommand::Deallocate(None) => {
                self.statements.deallocate_all();
                Ok("DEALLOCATE ALL")
            }
            SqlCommand::Close(Some(name)) => transaction.portals.take(name, "cursor").map(|_| "CLOSE CURSOR"),
            SqlCommand::Close(None) => {
                transaction.portals.close_from(0);
                Ok("CLOSE CURSOR ALL")
            }
            SqlCommand::Listen(channel) => {
                self.channels.listen(channel, &self.instance.engine, notices).map(|()| "LISTEN")
            }
            SqlCommand::Unlisten(channel) => {
                self.channels.unlisten(channel.as_deref());
                Ok("UNLISTEN")
            }
            SqlCommand::Notify { channel, payload } => self.activity.notify(channel, payload).map(|()| "NOTIFY"),
            SqlCommand::Role(command) => {
                let editor =
                    RoleEditor { transaction, backend: &self.backend, backends: &self.instance.backends, notices };
                Box::pin(editor.run(command)).await
            }
            SqlCommand::Nothing(tag) => Ok(tag),
        }
    }

    fn set(&mut self, name: &str, value: Option<&str>, local: bool) -> Result<()> {
        if local {
            self.warn_outside_block("SET LOCAL");
        }
        self.lock_settings().set(name, value, local)
    }

    /// It commits by itself, so that nothing later in a pipeline can bring the old settings back.
    async fn discard_all(&mut self) -> Result<()> {
        self.transaction.check_outside_block("DISCARD ALL")?;
        self.transaction.portals.close_from(0);
        self.statements.deallocate_all();
        self.channels.unlisten(None);
        self.lock_settings().reset_all();
        self.transaction.work.reset_navigation();
        self.blocks = BlockState::default();
        self.transaction.commit().await
    }

    fn warn_outside_block(&mut self, command: &str) {
        if !self.transaction.is_block() {
            self.notices.push(Notice::warning(Kind::NoActiveSqlTransaction, only_in_blocks(command)));
        }
    }
}
