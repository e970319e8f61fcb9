//! The simple protocol: one message of any number of statements, in one implicit transaction.

use std::pin::pin;

use pgaq_values::Result;

use super::execute::RowRequest;
use super::portal::Portal;
use super::prepared::check_no_parameters;
use super::{CommandTag, Executor, Formats, Reply};
use crate::sql;
use crate::sql::block::{ScriptPart, ScriptStep};

impl Executor {
    /// As in PostgreSQL, the last statement gets its tag only after the commit, or else the commit's error.
    #[inline]
    pub async fn query(&mut self, text: &str, reply: &mut dyn Reply) -> Result<()> {
        self.statements.close("");
        self.portals.close("");
        self.begin_message(text);
        let mut last_tag = None;
        let parts = self.blocks.joiner.query(text);
        self.charge_open_block()?;
        match parts {
            None => self.run_statements(text, 0, false, &mut last_tag, reply).await?,
            Some(parts) => Box::pin(self.run_parts(text, parts, &mut last_tag, reply)).await?,
        }
        self.end_implicit().await?;
        reply.complete(last_tag.unwrap_or(CommandTag::Empty));
        Ok(())
    }

    async fn run_parts(
        &mut self,
        text: &str,
        parts: Vec<ScriptPart<'_>>,
        last_tag: &mut Option<CommandTag>,
        reply: &mut dyn Reply,
    ) -> Result<()> {
        let is_grouped = parts
            .iter()
            .filter(|part| matches!(part, ScriptPart::Sql { .. } | ScriptPart::Step(ScriptStep::Run { .. })))
            .count()
            > 1;
        for part in parts {
            match part {
                ScriptPart::Sql { text: stretch, offset } => {
                    self.run_statements(&text[..offset + stretch.len()], offset, is_grouped, last_tag, reply).await?;
                }
                ScriptPart::Step(step) => {
                    // A SQL*Plus line has no tag of its own, so it leaves the last one waiting for the commit.
                    if matches!(step, ScriptStep::Run { .. }) {
                        self.send_earlier_tag(last_tag, reply).await?;
                    }
                    if let Some(tag) = self.run_timed_step(step, reply).await? {
                        self.send_earlier_tag(last_tag, reply).await?;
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
        reply: &mut dyn Reply,
    ) -> Result<()> {
        let statements = sql::split(text, start);
        if statements.clone().nth(1).is_some() {
            is_grouped = true;
            for statement in statements.clone() {
                self.check_syntax(text, statement)?;
                tokio::task::consume_budget().await;
            }
        }
        for statement in statements {
            self.send_earlier_tag(last_tag, reply).await?;
            self.begin_implicit();
            self.transaction.is_grouped |= is_grouped;
            let (prepared, literals) = self.prepare_range(text, statement, &[])?;
            if literals.is_empty() {
                check_no_parameters(&prepared)?;
            }
            let mut portal = Portal::new(prepared, literals, Formats::default());
            *last_tag = Some(self.run_portal(&mut portal, RowRequest::Query, reply).await?);
        }
        Ok(())
    }

    #[inline]
    async fn send_earlier_tag(&mut self, tag: &mut Option<CommandTag>, reply: &mut dyn Reply) -> Result<()> {
        let Some(tag) = tag.take() else { return Ok(()) };
        self.send_tag(tag, reply);
        tokio::task::consume_budget().await;
        self.make_room(reply).await
    }

    pub(super) async fn run_timed_step(
        &mut self,
        step: ScriptStep,
        reply: &mut dyn Reply,
    ) -> Result<Option<CommandTag>> {
        let timeout = self.admit(reply)?;
        let outcome = timeout.run(pin!(self.run_step(step, reply))).await;
        self.send_notices(reply);
        outcome.map(|tag| tag.map(CommandTag::Plain))
    }
}
