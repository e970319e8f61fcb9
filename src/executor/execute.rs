//! Runs one portal, whichever protocol it came by, and sends its rows.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use pgaq_storage::{Interrupt, Interruption};
use pgaq_values::{Error, Kind, Result, Rows, Type, Value, coerce};

use super::copy::CopyLines;
use super::portal::Portal;
use super::prepared::{ExecuteOperand, StatementAction};
use super::transaction::only_in_blocks;
use super::{CommandTag, Executor, Formats, PreparedStatement, Reply, RowLayout};
use crate::blocking::{are_large, block_in_place_if};
use crate::packages::Receiver;
use crate::sql::{CopyOptions, CursorDeclaration, FetchStatement};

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

/// A statement's time limit. With none, no timer is made.
pub struct Timeout(Option<(Duration, Interrupt)>);

impl Timeout {
    /// Runs `work` to its end, and interrupts it if it takes too long.
    #[inline]
    pub async fn run<T>(self, mut work: Pin<&mut impl Future<Output = T>>) -> T {
        let Some((limit, interrupt)) = self.0 else { return work.await };
        if let Ok(outcome) = Box::pin(tokio::time::timeout(limit, work.as_mut())).await {
            return outcome;
        }
        interrupt.fire(Interruption::TimedOut);
        let outcome = work.await;
        // If the work got through all the same, the next statement is not to pay for it.
        interrupt.reset();
        outcome
    }
}

impl Executor {
    /// Readies the session for one more statement of the current message.
    pub(super) fn admit(&mut self, reply: &mut dyn Reply) -> Result<Timeout> {
        self.begin_implicit();
        self.backend.interrupt.check()?;
        let settings = self.settings();
        reply.set_encoding(settings.encoding);
        Ok(Timeout(settings.statement_timeout.map(|limit| (limit, self.backend.interrupt.clone()))))
    }

    /// The caller sends the tag, since a Query's last one must wait for the commit.
    #[inline]
    pub(super) async fn run_portal(
        &mut self,
        portal: &mut Portal,
        request: RowRequest,
        reply: &mut dyn Reply,
    ) -> Result<CommandTag> {
        let timeout = self.admit(reply)?;
        let outcome = timeout.run(pin!(self.dispatch(portal, request, reply))).await;
        self.send_notices(reply);
        outcome
    }

    #[inline]
    async fn dispatch(
        &mut self,
        portal: &mut Portal,
        request: RowRequest,
        reply: &mut dyn Reply,
    ) -> Result<CommandTag> {
        if !portal.prepared.runs_in_failed_transaction() {
            self.check_not_failed()?;
        }
        if matches!(portal.prepared.action, StatementAction::Empty) {
            return Ok(CommandTag::Empty);
        }
        let after_block = self.blocks.take_autocommitted();
        if matches!(portal.prepared.action, StatementAction::Execute { .. }) {
            Box::pin(self.resolve(portal)).await?;
        }
        portal.take_literals();
        let prepared = portal.prepared.clone();
        if portal.is_done() && prepared.columns().is_none() {
            return Err(Error::new(Kind::ObjectNotInPrerequisiteState, "this portal has already been run"));
        }
        let tag = match &prepared.action {
            StatementAction::Command(command) => self.run_command(command, after_block).await?,
            StatementAction::Prepare { name, body } => {
                self.statements.insert(name, body.clone()).map(|()| CommandTag::Plain("PREPARE"))?
            }
            StatementAction::Declare { cursor, query } => {
                self.declare(cursor, query, std::mem::take(&mut portal.parameters))?
            }
            StatementAction::Fetch(fetch) => return Box::pin(self.fetch(fetch, portal, request, reply)).await,
            StatementAction::Copy { query, options } => {
                let source = Portal::new(query.clone(), std::mem::take(&mut portal.parameters), Formats::default());
                Box::pin(self.copy(source, options, reply)).await?
            }
            action => {
                let rows =
                    self.send_rows(portal, request.row_limit(), matches!(request, RowRequest::Query), reply).await?;
                return Ok(match action {
                    _ if !portal.is_done() => CommandTag::Suspended,
                    StatementAction::Call(call) if !call.is_select() => CommandTag::Plain("CALL"),
                    StatementAction::Show { .. } => CommandTag::Plain("SHOW"),
                    _ => CommandTag::Counted("SELECT", rows),
                });
            }
        };
        portal.set_done();
        Ok(tag)
    }

    /// Sends rows until the portal is done or `limit` is reached, and counts them.
    #[inline]
    async fn send_rows(
        &mut self,
        portal: &mut Portal,
        limit: Option<usize>,
        mut describe: bool,
        reply: &mut dyn Reply,
    ) -> Result<usize> {
        let mut sent = 0;
        loop {
            let rows = self.rows_to_send(portal, limit.map(|limit| limit - sent), reply).await?;
            self.send_notices(reply);
            if let Some(columns) = portal.prepared.columns() {
                if std::mem::take(&mut describe) {
                    reply.columns(columns, &portal.formats);
                }
                let formatting = self.settings().formatting;
                block_in_place_if(are_large(&rows), || reply.rows(&rows, columns, &portal.formats, &formatting))?;
            }
            self.transaction.has_replied = true;
            sent += rows.len();
            drop(rows);
            if portal.is_done() || limit.is_some_and(|limit| sent >= limit) {
                return Ok(sent);
            }
            self.make_room(reply).await?;
        }
    }

    /// The next rows, if the reply can take them. A dequeue is undone if it cannot, even one that commits by itself.
    #[inline]
    async fn rows_to_send(&mut self, portal: &mut Portal, limit: Option<usize>, reply: &mut dyn Reply) -> Result<Rows> {
        let prepared = portal.prepared.clone();
        if matches!(&prepared.action, StatementAction::Call(call) if call.reports_progress()) {
            return Box::pin(self.rows_with_progress(portal, limit, reply)).await;
        }
        let columns = prepared.columns().unwrap_or_default();
        let (formats, formatting) = (portal.formats.clone(), self.settings().formatting);
        let layout = RowLayout { columns, formats: &formats, formatting: &formatting };
        let mut reserve = |values: &[Value]| reply.reserve(values, &layout);
        let is_dequeue = matches!(&prepared.action, StatementAction::Call(call) if call.is_dequeue());
        let receiver = is_dequeue.then_some(&mut reserve as Receiver<'_>);
        let rows = self.next_rows_for(portal, limit, receiver, false).await?;
        // Any other call may have committed its work, so its results must get through.
        if !matches!(prepared.action, StatementAction::Call(_)) {
            block_in_place_if(are_large(&rows), || reserve(rows.values()))?;
        }
        Ok(rows)
    }

    /// Makes a portal that stands for another statement into a portal of that statement.
    pub(super) async fn resolve(&mut self, portal: &mut Portal) -> Result<()> {
        let prepared = portal.prepared.clone();
        if let StatementAction::Execute { name, arguments } = &prepared.action {
            portal.prepared = self.executable(name)?;
            portal.parameters = self.evaluate(name, &portal.prepared, arguments).await?;
        }
        portal.take_literals();
        Ok(())
    }

    /// What EXECUTE names. Only the protocol can prepare anything but a query or a call.
    pub(super) fn executable(&self, name: &str) -> Result<Arc<PreparedStatement>> {
        let target = self.statements.get(name)?;
        match target.action {
            StatementAction::Call(_) | StatementAction::Query(_) | StatementAction::Inlined { .. } => {
                Ok(target.clone())
            }
            _ => Err(Error::unsupported(
                format!("EXECUTE cannot run \"{name}\", which is neither a query nor a call"),
                "Run it with Bind and Execute messages.",
            )),
        }
    }

    async fn evaluate(
        &mut self,
        name: &str,
        target: &PreparedStatement,
        arguments: &[ExecuteOperand],
    ) -> Result<Vec<Value>> {
        let (given, expected) = (arguments.len(), target.parameters().len());
        if given != expected {
            return Err(Error::syntax(format!("wrong number of parameters for prepared statement \"{name}\""))
                .with_detail(format!("Expected {expected} parameters but got {given}.")));
        }
        let mut values = Vec::with_capacity(given);
        for (index, argument) in arguments.iter().enumerate() {
            let value = match argument {
                ExecuteOperand::Literal(value) => value.clone(),
                ExecuteOperand::Computed(select) => {
                    let mut portal = Portal::new(select.clone(), Vec::new(), Formats::default());
                    self.next_rows(&mut portal, Some(1), None).await?.into_values().pop().unwrap_or_default()
                }
            };
            values.push(match target.text_type(index) {
                Type::Unknown => value,
                ty => coerce(value, ty, &self.settings().formatting)?,
            });
        }
        Ok(values)
    }

    fn declare(
        &mut self,
        cursor: &CursorDeclaration,
        query: &Arc<PreparedStatement>,
        parameters: Vec<Value>,
    ) -> Result<CommandTag> {
        if !cursor.hold && !self.transaction.is_block() {
            return Err(Error::new(Kind::NoActiveSqlTransaction, only_in_blocks("DECLARE CURSOR")));
        }
        let mut portal = Portal::new(query.clone(), parameters, Formats::all(cursor.binary));
        portal.hold = cursor.hold;
        self.start(&mut portal)?;
        self.portals.open(&cursor.name, portal, &self.backend.memory)?;
        Ok(CommandTag::Plain("DECLARE CURSOR"))
    }

    /// Runs FETCH or MOVE. `own` is the portal of that statement, which an Execute may suspend in turn.
    async fn fetch(
        &mut self,
        fetch: &FetchStatement,
        own: &mut Portal,
        request: RowRequest,
        reply: &mut dyn Reply,
    ) -> Result<CommandTag> {
        let source = self.described(&self.portals.get(&fetch.cursor, "cursor")?.prepared)?;
        if source.columns().is_none() {
            let message = format!("portal \"{}\" returns no rows to fetch", fetch.cursor);
            return Err(Error::new(Kind::ObjectNotInPrerequisiteState, message));
        }
        if fetch.skips && matches!(&source.action, StatementAction::Call(call) if call.is_dequeue()) {
            return Err(Error::unsupported(
                "MOVE would remove messages unseen",
                "Use FETCH on a cursor over a dequeue.",
            ));
        }
        let mut cursor = self.portals.take(&fetch.cursor, "cursor")?;
        let wanted = fetch.rows.map(|rows| rows - own.position);
        let count = self.advance(&mut cursor, wanted, (!fetch.skips).then_some((request, &own.formats)), reply).await;
        if count.is_err() {
            cursor.set_failed();
        }
        let is_exhausted = cursor.is_done();
        self.portals.put_back(&fetch.cursor, cursor);
        let count = count?;
        own.position += count;
        if !is_exhausted && wanted != Some(count) {
            return Ok(CommandTag::Suspended);
        }
        own.set_done();
        Ok(CommandTag::Counted(if fetch.skips { "MOVE" } else { "FETCH" }, count))
    }

    /// Takes a cursor on by `wanted` rows at most, and sends them if there is a demand.
    async fn advance(
        &mut self,
        cursor: &mut Portal,
        wanted: Option<usize>,
        request: Option<(RowRequest, &Formats)>,
        reply: &mut dyn Reply,
    ) -> Result<usize> {
        self.resolve(cursor).await?;
        match request {
            None => self.skip_rows(cursor, wanted).await,
            Some((RowRequest::Query, _)) => self.send_rows(cursor, wanted, true, reply).await,
            Some((RowRequest::Execute { row_limit }, bound)) => {
                // Bind's formats outrank the cursor's own.
                let declared = std::mem::replace(&mut cursor.formats, bound.clone());
                let count = self.send_rows(cursor, wanted.into_iter().chain(row_limit).min(), false, reply).await;
                cursor.formats = declared;
                count
            }
        }
    }

    async fn skip_rows(&mut self, cursor: &mut Portal, limit: Option<usize>) -> Result<usize> {
        let mut skipped = 0;
        while !cursor.is_done() && limit.is_none_or(|limit| skipped < limit) {
            skipped += self.next_rows(cursor, limit.map(|limit| limit - skipped), None).await?.len();
        }
        Ok(skipped)
    }

    async fn copy(&mut self, mut source: Portal, options: &CopyOptions, reply: &mut dyn Reply) -> Result<CommandTag> {
        let query = source.prepared.clone();
        let columns = query.columns().unwrap_or_default();
        let mut lines = CopyLines::new(options, columns)?;
        let formatting = self.settings().formatting;
        reply.copy_begin(columns.len());
        if options.header {
            reply.copy_line(lines.header(columns))?;
        }
        while !source.is_done() {
            self.make_room(reply).await?;
            let rows = self.rows_to_send(&mut source, None, reply).await?;
            block_in_place_if(are_large(&rows), || {
                rows.iter().try_for_each(|row| reply.copy_line(lines.row(row, &formatting)))
            })?;
            self.transaction.has_replied = true;
        }
        reply.copy_end();
        Ok(CommandTag::Counted("COPY", source.position))
    }
}
