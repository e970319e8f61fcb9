//! Runs the statements that return no rows and need no binding.

use pgaq_query::Activity;
use pgaq_values::{Kind, Notice, Result};

use super::transaction::{TransactionState, only_in_blocks};
use super::{CommandTag, Executor, blocks};
use crate::sql::SqlCommand;

impl Executor {
    /// `after_block` says that the statement before this one was a PL/SQL block that autocommitted queue work.
    #[inline]
    pub(super) async fn run_command(&mut self, command: &SqlCommand, after_block: bool) -> Result<CommandTag> {
        let tag = match command {
            SqlCommand::Begin { modes, tag } => self.begin(*modes).map(|()| *tag)?,
            SqlCommand::Commit { chain } => return self.end(true, *chain).await,
            SqlCommand::Rollback { .. }
                if after_block && self.transaction.state == TransactionState::Implicit && !self.engine.has_work() =>
            {
                return Err(blocks::rollback_undid_nothing());
            }
            SqlCommand::Rollback { chain } => return self.end(false, *chain).await,
            SqlCommand::Savepoint(name) => {
                self.check_explicit("SAVEPOINT")?;
                self.savepoint(name).map(|()| "SAVEPOINT")?
            }
            SqlCommand::Release(name) => {
                self.check_explicit("RELEASE SAVEPOINT")?;
                self.release(name).map(|()| "RELEASE")?
            }
            SqlCommand::RollbackTo(name) => {
                self.check_explicit("ROLLBACK TO SAVEPOINT")?;
                self.roll_back_to(name).await.map(|()| "ROLLBACK")?
            }
            SqlCommand::PrepareTransaction(gid) => return Box::pin(self.prepare_transaction(gid)).await,
            SqlCommand::FinishPrepared { gid, commit } => return Box::pin(self.finish_prepared(gid, *commit)).await,
            SqlCommand::SetTransaction(modes) => {
                self.warn_outside_block("SET TRANSACTION");
                self.backend.settings.lock().set_modes(*modes).map(|()| "SET")?
            }
            SqlCommand::SetSessionCharacteristics(modes) => {
                self.backend.settings.lock().set_default_modes(*modes).map(|()| "SET")?
            }
            SqlCommand::Set { name, value, local } => self.set(name, value.as_deref(), *local).map(|()| "SET")?,
            SqlCommand::Reset(Some(name)) => self.set(name, None, false).map(|()| "RESET")?,
            SqlCommand::Reset(None) => {
                self.backend.settings.lock().reset_all();
                "RESET"
            }
            SqlCommand::DiscardAll => Box::pin(self.discard_all()).await.map(|()| "DISCARD ALL")?,
            SqlCommand::Deallocate(Some(name)) => self.statements.deallocate(name).map(|()| "DEALLOCATE")?,
            SqlCommand::Deallocate(None) => {
                self.statements.deallocate_all();
                "DEALLOCATE ALL"
            }
            SqlCommand::Close(Some(name)) => self.portals.take(name, "cursor").map(|_| "CLOSE CURSOR")?,
            SqlCommand::Close(None) => {
                self.portals.close_from(0);
                "CLOSE CURSOR ALL"
            }
            SqlCommand::Listen(channel) => self.listen(channel).map(|()| "LISTEN")?,
            SqlCommand::Unlisten(channel) => {
                self.unlisten(channel.as_deref());
                "UNLISTEN"
            }
            SqlCommand::Notify { channel, payload } => self.activity.notify(channel, payload).map(|()| "NOTIFY")?,
            SqlCommand::Role(command) => Box::pin(self.run_role_command(command)).await?,
            SqlCommand::Nothing(tag) => tag,
        };
        Ok(CommandTag::Plain(tag))
    }

    fn set(&mut self, name: &str, value: Option<&str>, local: bool) -> Result<()> {
        if local {
            self.warn_outside_block("SET LOCAL");
        }
        self.backend.settings.lock().set(name, value, local)
    }

    /// It commits by itself, so that nothing later in a pipeline can bring the old settings back.
    async fn discard_all(&mut self) -> Result<()> {
        self.check_outside_block("DISCARD ALL")?;
        self.portals.close_from(0);
        self.statements.deallocate_all();
        self.unlisten(None);
        self.backend.settings.lock().reset_all();
        self.engine.reset_navigation();
        self.blocks.reset();
        self.commit_work().await
    }

    fn warn_outside_block(&mut self, command: &str) {
        if !self.transaction.is_block() {
            self.notices.push(Notice::warning(Kind::NoActiveSqlTransaction, only_in_blocks(command)));
        }
    }
}
