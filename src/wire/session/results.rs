//! Runs one portal, whichever protocol it came by, and sends its rows.

use std::pin::pin;

use pgaq_values::{Result, Rows, Value};
use tokio::sync::mpsc;

use super::ClientSession;
use super::copy::CopyLines;
use crate::blocking::{are_large, block_in_place_if};
use crate::executor::{CallHooks, CopyOut, Execution, Formats, NoticeSink, Portal};
use crate::packages::{Receiver, RoutineCall};
use crate::sql::FetchStatement;
use crate::wire::output::{CommandTag, RowLayout, SocketOutput};

/// How a portal was asked for its rows.
#[derive(Clone, Copy)]
pub enum RowRequest {
    /// All of them, after their description.
    Query,
    Execute {
        row_limit: Option<usize>,
    },
}

impl RowRequest {
    fn row_limit(self) -> Option<usize> {
        match self {
            RowRequest::Query => None,
            RowRequest::Execute { row_limit } => row_limit,
        }
    }
}

impl ClientSession {
    /// The caller sends the tag, since a Query's last one must wait for the commit.
    #[inline]
    pub(super) async fn run_portal(
        &mut self,
        portal: &mut Portal,
        request: RowRequest,
        output: &mut SocketOutput,
    ) -> Result<CommandTag> {
        let timeout = self.admit(output)?;
        let outcome = timeout.run(pin!(self.dispatch(portal, request, output))).await;
        self.executor.drain_notices(output);
        outcome
    }

    #[inline]
    async fn dispatch(
        &mut self,
        portal: &mut Portal,
        request: RowRequest,
        output: &mut SocketOutput,
    ) -> Result<CommandTag> {
        let execution = self.executor.execute(portal).await?;
        match execution {
            Execution::Empty => Ok(CommandTag::Empty),
            Execution::Done(tag) => Ok(CommandTag::Plain(tag)),
            Execution::Rows => {
                let describe = matches!(request, RowRequest::Query);
                let rows = self.send_rows(portal, request.row_limit(), describe, output).await?;
                Ok(match portal.prepared.rows_tag() {
                    _ if !portal.is_done() => CommandTag::Suspended,
                    tag @ "SELECT" => CommandTag::Counted(tag, rows),
                    tag => CommandTag::Plain(tag),
                })
            }
            Execution::Fetch(fetch) => Box::pin(self.fetch(&fetch, portal, request, output)).await,
            Execution::Copy(copy) => Box::pin(self.copy(copy, output)).await,
        }
    }

    /// Sends rows until the portal is done or `limit` is reached, and counts them.
    #[inline]
    async fn send_rows(
        &mut self,
        portal: &mut Portal,
        limit: Option<usize>,
        mut describe: bool,
        output: &mut SocketOutput,
    ) -> Result<usize> {
        let mut sent = 0;
        loop {
            let rows = self.rows_to_send(portal, limit.map(|limit| limit - sent), output).await?;
            self.executor.drain_notices(output);
            if let Some(columns) = portal.prepared.columns() {
                if std::mem::take(&mut describe) {
                    output.columns(columns, &portal.formats);
                }
                let formatting = self.executor.settings().formatting;
                block_in_place_if(are_large(&rows), || output.rows(&rows, columns, &portal.formats, &formatting))?;
            }
            self.executor.transaction.note_answered();
            sent += rows.len();
            drop(rows);
            if portal.is_done() || limit.is_some_and(|limit| sent >= limit) {
                return Ok(sent);
            }
            self.make_room(output).await?;
        }
    }

    /// The next rows, if the output can take them. A dequeue is undone if it cannot, even one that commits by itself.
    #[inline]
    async fn rows_to_send(
        &mut self,
        portal: &mut Portal,
        limit: Option<usize>,
        output: &mut SocketOutput,
    ) -> Result<Rows> {
        let prepared = portal.prepared.clone();
        let call = prepared.as_call();
        if call.is_some_and(RoutineCall::reports_progress) {
            return Box::pin(self.rows_with_progress(portal, limit, output)).await;
        }
        let columns = prepared.columns().unwrap_or_default();
        let (formats, formatting) = (portal.formats.clone(), self.executor.settings().formatting);
        let layout = RowLayout { columns, formats: &formats, formatting: &formatting };
        let mut reserve = |values: &[Value]| output.reserve(values, &layout);
        let receiver = call.is_some_and(RoutineCall::is_dequeue).then_some(&mut reserve as Receiver<'_>);
        let rows = self.executor.next_rows(portal, limit, CallHooks { receiver, ..CallHooks::default() }).await?;
        // Any other call may have committed its work, so its results must get through.
        if call.is_none() {
            block_in_place_if(are_large(&rows), || reserve(rows.values()))?;
        }
        Ok(rows)
    }

    /// Sends the notices of a long call, such as a backup, while it runs.
    async fn rows_with_progress(
        &mut self,
        portal: &mut Portal,
        limit: Option<usize>,
        output: &mut SocketOutput,
    ) -> Result<Rows> {
        let (sender, mut reports) = mpsc::unbounded_channel();
        let (settings, may_send) = (self.executor.settings(), !self.executor.transaction.has_provisional_answers());
        let call = async {
            let hooks = CallHooks { progress: Some(&sender), ..CallHooks::default() };
            let rows = self.executor.next_rows(portal, limit, hooks).await;
            // This ends the loop below.
            drop(sender);
            rows
        };
        let pass_on = async {
            while let Some(notice) = reports.recv().await {
                if settings.sends(&notice) {
                    output.notice(&notice);
                }
                if may_send {
                    // A send that fails has been interrupted or has lost its client, and the call will find that too.
                    let _ = output.flush().await;
                }
            }
        };
        tokio::join!(call, pass_on).0
    }

    /// Runs FETCH or MOVE. `own` is the portal of that statement, which an Execute may suspend in turn.
    async fn fetch(
        &mut self,
        fetch: &FetchStatement,
        own: &mut Portal,
        request: RowRequest,
        output: &mut SocketOutput,
    ) -> Result<CommandTag> {
        let mut cursor = self.executor.take_cursor(fetch)?;
        let wanted = fetch.rows.map(|rows| rows - own.position);
        let count = self.advance(&mut cursor, wanted, (!fetch.skips).then_some((request, &own.formats)), output).await;
        let is_exhausted = cursor.is_done();
        self.executor.return_cursor(fetch, cursor, count.is_err());
        let count = count?;
        own.position += count;
        if !is_exhausted && wanted != Some(count) {
            return Ok(CommandTag::Suspended);
        }
        own.set_done();
        Ok(CommandTag::Counted(if fetch.skips { "MOVE" } else { "FETCH" }, count))
    }

    /// Takes a cursor on by `wanted` rows at most, and sends them if they were requested.
    async fn advance(
        &mut self,
        cursor: &mut Portal,
        wanted: Option<usize>,
        request: Option<(RowRequest, &Formats)>,
        output: &mut SocketOutput,
    ) -> Result<usize> {
        self.executor.resolve(cursor).await?;
        match request {
            None => self.executor.skip_rows(cursor, wanted).await,
            Some((RowRequest::Query, _)) => self.send_rows(cursor, wanted, true, output).await,
            Some((RowRequest::Execute { row_limit }, bound)) => {
                // Bind's formats outrank the cursor's own.
                let declared = std::mem::replace(&mut cursor.formats, bound.clone());
                let count = self.send_rows(cursor, wanted.into_iter().chain(row_limit).min(), false, output).await;
                cursor.formats = declared;
                count
            }
        }
    }

    async fn copy(&mut self, mut copy: Box<CopyOut>, output: &mut SocketOutput) -> Result<CommandTag> {
        let CopyOut { source, options } = &mut *copy;
        let query = source.prepared.clone();
        let columns = query.columns().unwrap_or_default();
        let mut lines = CopyLines::new(options, columns)?;
        let formatting = self.executor.settings().formatting;
        output.copy_begin(columns.len());
        if options.header {
            output.copy_line(lines.header(columns))?;
        }
        while !source.is_done() {
            self.make_room(output).await?;
            let rows = self.rows_to_send(source, None, output).await?;
            block_in_place_if(are_large(&rows), || {
                rows.iter().try_for_each(|row| output.copy_line(lines.row(row, &formatting)))
            })?;
            self.executor.transaction.note_answered();
        }
        output.copy_end();
        Ok(CommandTag::Counted("COPY", source.position))
    }
}
