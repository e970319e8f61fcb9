//! The executor as a running block sees it.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use pgaq_storage::{Interrupt, Savepoint, Timestamp};
use pgaq_values::{Column, Error, Formatting, Kind, Notice, Result, Rows, Type, Value};

use super::Executor;
use super::blocks::refuse_stored;
use super::notices::NoticeSink;
use super::portal::{Formats, Portal};
use super::prepared::{PreparedStatement, StatementAction};
use super::rows::CallHooks;
use crate::packages::{Invocation, Receiver};
use crate::plsql::{Host, TransactionControl};
use crate::sql::{SqlCommand, block};

pub struct BlockHost<'a> {
    executor: &'a mut Executor,
    sink: &'a mut dyn NoticeSink,
    /// The transaction's latest savepoints, which this block made.
    savepoints: Vec<String>,
}

impl<'a> BlockHost<'a> {
    pub fn new(executor: &'a mut Executor, sink: &'a mut dyn NoticeSink) -> Self {
        BlockHost { executor, sink, savepoints: Vec::new() }
    }

    fn has_output_to_send(&self) -> bool {
        self.sink.has_buffered() && !self.executor.transaction.has_provisional_answers()
    }

    /// Releases the block's own savepoints from this one on.
    pub fn release_from(&mut self, index: usize) -> Result<()> {
        self.savepoints.drain(index..).rev().try_for_each(|name| self.executor.transaction.release(&name))
    }

    async fn pass_on_notices(&mut self) -> Result<()> {
        if self.executor.notices.is_empty() {
            return Ok(());
        }
        if self.sink.must_deliver(self.executor.transaction.has_provisional_answers())? {
            self.sink.deliver().await?;
        }
        self.executor.drain_notices(self.sink);
        Ok(())
    }

    /// Makes a statement's portal. A NULL leaves its parameter's type open.
    async fn portal(&mut self, sql: &str, mut parameters: Vec<Value>) -> Result<Portal> {
        let types: Vec<Type> = parameters.iter().map(Value::ty).collect();
        let prepared = match self.executor.preparer().prepare(sql, 0, &types) {
            Err(error) if error.kind() == Kind::UndefinedFunction && types.contains(&Type::Text) => {
                self.prepare_converting_texts(sql, &mut parameters)?
            }
            outcome => outcome?,
        };
        if prepared.parameters().len() != types.len() {
            let message = format!(
                "the statement has {} bind variables, but {} were given",
                prepared.parameters().len(),
                types.len()
            );
            return Err(Error::new(Kind::UndefinedParameter, message).with_ora(1008));
        }
        let mut portal = Portal::new(prepared, parameters, Formats::default());
        self.executor.resolve(&mut portal).await?;
        Ok(portal)
    }

    /// As in Oracle, a text that meets a number, a date or RAW becomes one.
    fn prepare_converting_texts(&mut self, sql: &str, parameters: &mut [Value]) -> Result<Arc<PreparedStatement>> {
        let open = |value: &Value| if value.ty() == Type::Text { Type::Unknown } else { value.ty() };
        let prepared = self.executor.preparer().prepare(sql, 0, &parameters.iter().map(open).collect::<Vec<_>>())?;
        for (value, &ty) in parameters.iter_mut().zip(prepared.parameters()) {
            if let Value::Text(text) = value {
                let prefix = if ty == Type::Bytea { "\\x" } else { "" };
                *value = Value::from_text(&format!("{prefix}{text}"), ty, &self.formatting())?;
            }
        }
        Ok(prepared)
    }

    async fn run_command(&mut self, command: &SqlCommand) -> Result<()> {
        match command {
            SqlCommand::Commit { .. } => self.control(&TransactionControl::Commit).await,
            SqlCommand::Rollback { .. } => self.control(&TransactionControl::Rollback).await,
            SqlCommand::Savepoint(name) => self.control(&TransactionControl::Savepoint(name.clone())).await,
            SqlCommand::RollbackTo(name) => self.control(&TransactionControl::RollbackTo(name.clone())).await,
            SqlCommand::Begin { .. }
            | SqlCommand::Release(_)
            | SqlCommand::PrepareTransaction(_)
            | SqlCommand::FinishPrepared { .. }
            | SqlCommand::DiscardAll => Err(not_in_block()),
            _ => self.executor.run_command(command, false).await.map(drop),
        }
    }
}

fn not_in_block() -> Error {
    Error::unsupported("this statement cannot run inside a block", "Send it before or after the block.")
}

/// Runs `work`, and sends the output so far if it has to wait, as for a message.
async fn delivering_if_idle<T>(
    sink: &mut dyn NoticeSink,
    has_output: bool,
    mut work: Pin<&mut impl Future<Output = T>>,
) -> T {
    if !has_output {
        return work.await;
    }
    if let Poll::Ready(outcome) = futures::poll!(work.as_mut()) {
        return outcome;
    }
    // A failed send shows as the executor's interrupt, which ends the block.
    tokio::join!(work, sink.deliver()).0
}

impl Host for BlockHost<'_> {
    type Cursor = Portal;

    fn formatting(&self) -> Formatting {
        self.executor.settings().formatting
    }

    fn user(&self) -> &str {
        &self.executor.backend.user
    }

    fn now(&self) -> i64 {
        self.executor.transaction.now().0
    }

    fn interrupt(&self) -> &Interrupt {
        &self.executor.backend.interrupt
    }

    fn storage(&mut self) -> &mut pgaq_storage::Session {
        &mut self.executor.transaction.work
    }

    fn is_read_only(&self) -> bool {
        self.executor.backend.settings.lock().modes().read_only
    }

    fn classify(&self, text: &str) -> Result<block::Dynamic> {
        block::classify_dynamic(text).map_err(refuse_stored)
    }

    async fn invoke(
        &mut self,
        invocation: &Invocation,
        arguments: &mut [Value],
        receiver: Receiver<'_>,
    ) -> Result<Value> {
        let has_output = self.has_output_to_send();
        let result =
            delivering_if_idle(self.sink, has_output, pin!(self.executor.invoke(invocation, arguments, receiver)))
                .await?;
        self.executor.drain_notices(self.sink);
        Ok(result)
    }

    fn savepoint(&self) -> Savepoint {
        self.executor.transaction.work.savepoint()
    }

    async fn undo(&mut self, savepoint: Savepoint) -> Result<()> {
        Ok(self.executor.transaction.work.rollback_to(savepoint).await?)
    }

    async fn describe(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Column>> {
        Ok(self.portal(sql, parameters.to_vec()).await?.prepared.columns().unwrap_or_default().to_vec())
    }

    async fn open(&mut self, sql: &str, parameters: Vec<Value>) -> Result<(Portal, Vec<Column>)> {
        // As in Oracle, each of a block's statements has its own time.
        self.executor.transaction.note_statement_start();
        let mut portal = self.portal(sql, parameters).await?;
        let prepared = portal.prepared.clone();
        match &prepared.action {
            StatementAction::Call(_) | StatementAction::Query(_) | StatementAction::Show { .. } => {
                self.executor.start(&mut portal)?
            }
            StatementAction::Command(command) => {
                self.run_command(command).await?;
                portal.set_done();
            }
            _ => return Err(not_in_block()),
        }
        self.pass_on_notices().await?;
        Ok((portal, prepared.columns().unwrap_or_default().to_vec()))
    }

    async fn fetch(&mut self, cursor: &mut Portal, limit: usize, receiver: Receiver<'_>) -> Result<Rows> {
        let has_output = self.has_output_to_send();
        let limit = Some(limit).filter(|limit| *limit < usize::MAX);
        let rows = delivering_if_idle(
            self.sink,
            has_output,
            pin!(self.executor.next_rows(cursor, limit, CallHooks::of_block(receiver))),
        )
        .await?;
        self.executor.drain_notices(self.sink);
        Ok(rows)
    }

    async fn control(&mut self, control: &TransactionControl) -> Result<()> {
        match control {
            TransactionControl::Commit | TransactionControl::Rollback => {
                self.executor.check_alive()?;
                // Only the savepoints from outside the block outlive the transaction.
                self.release_from(0)?;
                self.executor.transaction.end_within_block(*control == TransactionControl::Commit).await?;
            }
            TransactionControl::Savepoint(name) => {
                // A loop that sets one savepoint again and again moves it.
                if self.savepoints.last() == Some(name) {
                    self.release_from(self.savepoints.len() - 1)?;
                }
                self.executor.transaction.savepoint(name)?;
                self.savepoints.push(name.clone());
            }
            TransactionControl::RollbackTo(name) => {
                self.executor.transaction.roll_back_to(name).await?;
                self.savepoints
                    .truncate(self.savepoints.iter().rposition(|own| own == name).map_or(0, |index| index + 1));
            }
        }
        Ok(())
    }

    async fn output(&mut self, line: String) -> Result<()> {
        if self.executor.blocks.sends_output {
            self.executor.notices.push(Notice::new(line));
        }
        self.pass_on_notices().await
    }

    fn enable_output(&mut self, is_enabled: bool) {
        self.executor.enable_output(is_enabled);
    }

    async fn pause(&mut self, duration: Duration) -> Result<()> {
        let clock = self.executor.instance.engine.clock().clone();
        let end = Timestamp(self.now().saturating_add(duration.as_micros().try_into().unwrap_or(i64::MAX)));
        if self.has_output_to_send() {
            self.sink.deliver().await?;
        }
        tokio::task::yield_now().await;
        if duration.is_zero() {
            return Ok(());
        }
        tokio::select! {
            () = clock.sleep_until(end) => Ok(()),
            why = self.executor.backend.interrupt.fired() => Err(why.into()),
        }
    }
}
