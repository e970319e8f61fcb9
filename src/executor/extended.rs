//! The extended protocol: Parse, Bind, Describe and Execute, in one implicit transaction up to Sync.

use std::sync::Arc;

use pgaq_values::{Error, Kind, Result, Type, Value};

use super::execute::RowRequest;
use super::portal::Portal;
use super::prepared::StatementAction;
use super::transaction::TransactionState;
use super::{CommandTag, Executor, Formats, PreparedStatement, Reply};
use crate::sql::block::Parsed;

impl Executor {
    pub fn parse(&mut self, name: &str, text: &str, declared: &[Type]) -> Result<()> {
        if name.is_empty() {
            self.statements.close(name);
        }
        self.begin_implicit();
        let prepared = match self.blocks.joiner.parse(text) {
            Parsed::Sql { offset } => self.prepare(text, offset, declared)?,
            Parsed::Piece { mut types } => {
                types.resize(types.len().max(declared.len()), Type::Unknown);
                let given = types.iter_mut().zip(declared).filter(|(_, declared)| **declared != Type::Unknown);
                given.for_each(|(ty, declared)| *ty = *declared);
                self.prepared(text, &types, StatementAction::Piece, 0)?
            }
        };
        self.check_may_run(&prepared)?;
        self.statements.insert(name, prepared)
    }

    pub fn statement(&self, name: &str) -> Result<Arc<PreparedStatement>> {
        self.statements.get(name).cloned()
    }

    /// Whether its parameters outlast its Execute, as those of a cursor or of a block's piece do.
    pub fn keeps_parameters(&self, prepared: &PreparedStatement) -> bool {
        matches!(prepared.action, StatementAction::Piece | StatementAction::Declare { .. })
            || self.blocks.joiner.is_open()
    }

    pub fn bind(
        &mut self,
        portal: &str,
        prepared: Arc<PreparedStatement>,
        parameters: Vec<Value>,
        formats: Formats,
    ) -> Result<()> {
        self.begin_implicit();
        self.check_may_run(&prepared)?;
        if matches!(prepared.action, StatementAction::Empty) {
            self.check_not_failed()?;
        }
        if formats.0.len() > 1
            && let Some(columns) = self.described(&prepared)?.columns().filter(|columns| !formats.fits(columns.len()))
        {
            let (given, width) = (formats.0.len(), columns.len());
            let message = format!("bind message has {given} result formats but query has {width} columns");
            return Err(Error::new(Kind::ProtocolViolation, message));
        }
        self.portals.open(portal, Portal::new(prepared, parameters, formats), &self.backend.memory)
    }

    /// The statement whose columns are this one's.
    pub fn described(&self, prepared: &Arc<PreparedStatement>) -> Result<Arc<PreparedStatement>> {
        let source = match &prepared.action {
            StatementAction::Fetch(fetch) if !fetch.skips => {
                self.portals.get(&fetch.cursor, "cursor").map_or(prepared, |cursor| &cursor.prepared)
            }
            _ => prepared,
        };
        let source = match &source.action {
            StatementAction::Execute { name, .. } => self.executable(name)?,
            _ => source.clone(),
        };
        Ok(if let StatementAction::Inlined { call, .. } = &source.action { call.clone() } else { source })
    }

    /// The statement whose columns are a portal's, and the formats that they will have.
    pub fn describe_portal(&self, name: &str) -> Result<(Arc<PreparedStatement>, &Formats)> {
        let portal = self.portals.get(name, "portal")?;
        Ok((self.described(&portal.prepared)?, &portal.formats))
    }

    #[inline]
    pub async fn execute(&mut self, name: &str, row_limit: Option<usize>, reply: &mut dyn Reply) -> Result<()> {
        let mut portal = self.portals.take(name, "portal")?;
        self.begin_message(&portal.prepared.text);
        let tag = if matches!(portal.prepared.action, StatementAction::Piece) || self.blocks.joiner.is_open() {
            Box::pin(self.run_piece(portal, reply)).await?
        } else {
            let tag = self.run_portal(&mut portal, RowRequest::Execute { row_limit }, reply).await?;
            if self.transaction.state != TransactionState::Idle {
                self.portals.put_back(name, portal);
            }
            tag
        };
        self.send_tag(tag, reply);
        Ok(())
    }

    async fn run_piece(&mut self, portal: Portal, reply: &mut dyn Reply) -> Result<CommandTag> {
        let mut tag = CommandTag::Empty;
        let steps = self.blocks.joiner.execute(&portal.prepared.text, portal.parameters);
        self.charge_open_block()?;
        for step in steps {
            tag = self.run_timed_step(step, reply).await?.unwrap_or(tag);
        }
        Ok(tag)
    }

    pub fn close_statement(&mut self, name: &str) {
        self.statements.close(name);
    }

    pub fn close_portal(&mut self, name: &str) {
        self.portals.close(name);
    }

    #[inline]
    pub async fn sync(&mut self, reply: &mut dyn Reply) -> Result<()> {
        if let Some(step) = self.blocks.joiner.sync() {
            self.open_block.clear();
            Box::pin(self.run_timed_step(step, reply)).await?;
        }
        self.end_implicit().await
    }

    fn check_may_run(&self, prepared: &PreparedStatement) -> Result<()> {
        if prepared.runs_in_failed_transaction() || self.blocks.joiner.is_open() {
            Ok(())
        } else {
            self.check_not_failed()
        }
    }
}
