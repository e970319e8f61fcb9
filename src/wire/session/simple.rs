//! The simple protocol: one message of any number of statements, in one implicit transaction.

use pgaq_values::Result;

use super::ClientSession;
use super::results::RowRequest;
use crate::executor::{Formats, Portal};
use crate::sql;
use crate::sql::block::{ScriptPart, ScriptStep};
use crate::wire::output::{CommandTag, SocketOutput};

impl ClientSession {
    /// As in PostgreSQL, the last statement gets its tag only after the commit, or else the commit's error.
    #[inline]
    pub async fn query(&mut self, text: &str, output: &mut SocketOutput) -> Result<()> {
        self.executor.statements.close("");
        self.executor.transaction.portals.close("");
        self.executor.begin_statement(text);
        let mut last_tag = None;
        let parts = self.joiner.query(text);
        self.charge_open_block()?;
        match parts {
            None => self.run_statements(text, 0, false, &mut last_tag, output).await?,
            Some(parts) => Box::pin(self.run_parts(text, parts, &mut last_tag, output)).await?,
        }
        self.executor.transaction.end_implicit().await?;
        output.complete(last_tag.unwrap_or(CommandTag::Empty));
        Ok(())
    }

    async fn run_parts(
        &mut self,
        text: &str,
        parts: Vec<ScriptPart<'_>>,
        last_tag: &mut Option<CommandTag>,
        output: &mut SocketOutput,
    ) -> Result<()> {
        let is_grouped = parts
            .iter()
            .filter(|part| matches!(part, ScriptPart::Sql { .. } | ScriptPart::Step(ScriptStep::Run { .. })))
            .count()
            > 1;
        for part in parts {
            match part {
                ScriptPart::Sql { text: stretch, offset } => {
                    self.run_statements(&text[..offset + stretch.len()], offset, is_grouped, last_tag, output).await?;
                }
                ScriptPart::Step(step) => {
                    // A SQL*Plus line has no tag of its own, so it leaves the last one waiting for the commit.
                    if matches!(step, ScriptStep::Run { .. }) {
                        self.send_earlier_tag(last_tag, output).await?;
                    }
                    if let Some(tag) = self.run_timed_step(step, output).await? {
                        self.send_earlier_tag(last_tag, output).await?;
                        *last_tag = Some(tag);
                    }
                }
            }
        }
        Ok(())
    }

    /// A syntax error in any of the statements keeps all of them from running.
    #[inline]
    async fn run_statements(
        &mut self,
        text: &str,
        start: usize,
        mut is_grouped: bool,
        last_tag: &mut Option<CommandTag>,
        output: &mut SocketOutput,
    ) -> Result<()> {
        let statements = sql::split(text, start);
        if statements.clone().nth(1).is_some() {
            is_grouped = true;
            for statement in statements.clone() {
                self.executor.preparer().check_syntax(text, statement)?;
                tokio::task::consume_budget().await;
            }
        }
        for statement in statements {
            self.send_earlier_tag(last_tag, output).await?;
            self.executor.transaction.begin_implicit();
            if is_grouped {
                self.executor.transaction.group_statements();
            }
            let (prepared, literals) = self.executor.preparer().prepare_range(text, statement, &[])?;
            if literals.is_empty() {
                prepared.check_parameters(0)?;
            }
            let mut portal = Portal::new(prepared, literals, Formats::default());
            *last_tag = Some(self.run_portal(&mut portal, RowRequest::Query, output).await?);
        }
        Ok(())
    }

    #[inline]
    async fn send_earlier_tag(&mut self, tag: &mut Option<CommandTag>, output: &mut SocketOutput) -> Result<()> {
        let Some(tag) = tag.take() else { return Ok(()) };
        self.send_tag(tag, output);
        tokio::task::consume_budget().await;
        self.make_room(output).await
    }
}
