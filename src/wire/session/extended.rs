//! The extended protocol: Parse, Bind, Describe and Execute, in one implicit transaction up to Sync.

use std::sync::Arc;

use pgaq_values::{Error, Kind, Result, Type, Value};

use super::ClientSession;
use super::results::RowRequest;
use crate::executor::{Formats, Portal, PreparedStatement, TransactionState};
use crate::sql::block::Parsed;
use crate::wire::output::{CommandTag, SocketOutput};

impl ClientSession {
    pub fn parse(&mut self, name: &str, text: &str, declared: &[Type]) -> Result<()> {
        if name.is_empty() {
            self.executor.statements.close(name);
        }
        self.executor.transaction.begin_implicit();
        let prepared = match self.joiner.parse(text) {
            Parsed::Sql { offset } => self.executor.preparer().prepare(text, offset, declared)?,
            Parsed::Piece { mut types } => {
                types.resize(types.len().max(declared.len()), Type::Unknown);
                let given = types.iter_mut().zip(declared).filter(|(_, declared)| **declared != Type::Unknown);
                given.for_each(|(ty, declared)| *ty = *declared);
                PreparedStatement::piece(text, &types, self.executor.memory())?
            }
        };
        self.check_may_run(&prepared)?;
        self.executor.statements.insert(name, prepared)
    }

    pub fn statement(&self, name: &str) -> Result<Arc<PreparedStatement>> {
        self.executor.statements.get(name).cloned()
    }

    /// Whether its parameters outlast its Execute, as those of a cursor or of a block's piece do.
    pub fn keeps_parameters(&self, prepared: &PreparedStatement) -> bool {
        prepared.keeps_parameters() || self.joiner.is_open()
    }

    pub fn bind(
        &mut self,
        portal: &str,
        prepared: Arc<PreparedStatement>,
        parameters: Vec<Value>,
        formats: Formats,
    ) -> Result<()> {
        self.executor.transaction.begin_implicit();
        self.check_may_run(&prepared)?;
        if prepared.is_empty() {
            self.executor.transaction.check_not_failed()?;
        }
        if formats.0.len() > 1
            && let Some(columns) =
                self.executor.described(&prepared)?.columns().filter(|columns| !formats.fits(columns.len()))
        {
            let (given, width) = (formats.0.len(), columns.len());
            let message = format!("bind message has {given} result formats but query has {width} columns");
            return Err(Error::new(Kind::ProtocolViolation, message));
        }
        self.executor.open_portal(portal, Portal::new(prepared, parameters, formats))
    }

    /// The statement whose columns are a portal's, and the formats that they will have.
    pub fn describe_portal(&self, name: &str) -> Result<(Arc<PreparedStatement>, &Formats)> {
        let portal = self.executor.transaction.portals.get(name, "portal")?;
        Ok((self.executor.described(&portal.prepared)?, &portal.formats))
    }

    #[inline]
    pub async fn execute(&mut self, name: &str, row_limit: Option<usize>, output: &mut SocketOutput) -> Result<()> {
        let mut portal = self.executor.transaction.portals.take(name, "portal")?;
        self.executor.begin_statement(portal.prepared.text());
        let tag = if portal.prepared.is_piece() || self.joiner.is_open() {
            Box::pin(self.run_piece(portal, output)).await?
        } else {
            let tag = self.run_portal(&mut portal, RowRequest::Execute { row_limit }, output).await?;
            if self.executor.transaction.state() != TransactionState::Idle {
                self.executor.transaction.portals.put_back(name, portal);
            }
            tag
        };
        self.send_tag(tag, output);
        Ok(())
    }

    async fn run_piece(&mut self, portal: Portal, output: &mut SocketOutput) -> Result<CommandTag> {
        let mut tag = CommandTag::Empty;
        let steps = self.joiner.execute(portal.prepared.text(), portal.parameters);
        self.charge_open_block()?;
        for step in steps {
            tag = self.run_timed_step(step, output).await?.unwrap_or(tag);
        }
        Ok(tag)
    }

    pub fn close_statement(&mut self, name: &str) {
        self.executor.statements.close(name);
    }

    pub fn close_portal(&mut self, name: &str) {
        self.executor.transaction.portals.close(name);
    }

    #[inline]
    pub async fn sync(&mut self, output: &mut SocketOutput) -> Result<()> {
        if let Some(step) = self.joiner.sync() {
            self.open_block.clear();
            Box::pin(self.run_timed_step(step, output)).await?;
        }
        self.executor.transaction.end_implicit().await
    }

    fn check_may_run(&self, prepared: &PreparedStatement) -> Result<()> {
        if prepared.runs_in_failed_transaction() || self.joiner.is_open() {
            Ok(())
        } else {
            self.executor.transaction.check_not_failed()
        }
    }
}
