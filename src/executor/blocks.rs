//! Runs whole PL/SQL blocks, and the statements on types that the same compiler reads.

use pgaq_values::{Error, Kind, Result, Value};

use super::Executor;
use super::host::BlockHost;
use super::notices::NoticeSink;
use crate::plsql;

/// What an executor remembers from one block to the next.
pub struct BlockState {
    /// Whether the lines of `dbms_output` become notices.
    pub sends_output: bool,
    /// The statements since the latest block, if it did queue work that no BEGIN held open. In Oracle a ROLLBACK after
    /// the block would undo that work. Here it cannot, so it fails rather than seem to.
    since_autocommit: Option<u8>,
}

impl Default for BlockState {
    fn default() -> BlockState {
        BlockState { sends_output: true, since_autocommit: None }
    }
}

impl BlockState {
    pub fn note_statement(&mut self) {
        self.since_autocommit = self.since_autocommit.and_then(|count| count.checked_add(1));
    }
}

impl Executor {
    /// Runs a block, a `DO` or an `EXEC`. `sink` gets its notices as they come.
    pub async fn run_block(&mut self, text: String, binds: Vec<Value>, sink: &mut dyn NoticeSink) -> Result<()> {
        self.blocks.since_autocommit = None;
        self.transaction.check_not_failed()?;
        self.show_active(&text);
        let instance = self.instance.clone();
        let mut host = BlockHost::new(self, sink);
        if let Err(error) = Box::pin(plsql::run_block(&instance.blocks, &mut host, text, binds)).await {
            // The caller fails the transaction, which undoes the work back to the latest savepoint outside the block.
            return host.release_from(0).and(Err(error));
        }
        self.blocks.since_autocommit = self.transaction.will_autocommit_work().then_some(0);
        Ok(())
    }

    /// Runs CREATE TYPE, DROP TYPE or GRANT EXECUTE, and returns the command tag.
    pub async fn define(&mut self, text: String, sink: &mut dyn NoticeSink) -> Result<&'static str> {
        self.transaction.check_not_failed()?;
        self.blocks.note_statement();
        let instance = self.instance.clone();
        Box::pin(instance.blocks.define(&mut BlockHost::new(self, sink), text)).await
    }

    /// Why a block that never came to its end is wrong.
    pub async fn diagnose_block(&mut self, text: String) -> Error {
        self.instance.blocks.diagnose(text).await
    }

    /// Whether the lines of `dbms_output` become notices.
    pub fn enable_output(&mut self, is_enabled: bool) {
        self.blocks.sends_output = is_enabled;
    }

    /// Whether the latest statement came straight after a block that autocommitted queue work.
    pub fn follows_autocommitted_block(&self) -> bool {
        self.blocks.since_autocommit == Some(1)
    }
}

pub fn rollback_undid_nothing() -> Error {
    Error::new(Kind::NoActiveSqlTransaction, "ROLLBACK undid nothing: the block before it has already committed")
        .with_hint("Outside a transaction each block commits by itself. Put START TRANSACTION; before it.")
}

/// `kind` is a plural, such as "triggers".
pub fn refuse_stored(kind: &str) -> Error {
    let hint = "Nothing of the body has run. Use an anonymous block, which may declare local procedures and functions.";
    Error::unsupported(format!("{kind} are not supported"), hint)
}
