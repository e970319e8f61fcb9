//! A statement with its parameters and its place among its rows. A cursor is a portal that DECLARE made.

use std::sync::Arc;

use foldhash::HashMap;
use pgaq_query::{Environment, RowStream};
use pgaq_storage::Snapshot;
use pgaq_values::{Error, Formatting, Kind, Result, Rows, Value};

use super::prepared::StatementAction;
use super::{Executor, Formats, PreparedStatement};
use crate::limits::MAX_NAME_BYTES;
use crate::memory::{Charge, MemoryAccount, weight};
use crate::packages::{CallContext, CallProgress, Invocation, Receiver};
use crate::settings::{self, Modes};
use crate::sql::Isolation;

const MAX_PORTALS: usize = 1_000;
/// What an open portal takes beside its statement, its parameters and the rows that it has yet to give.
const PORTAL_BYTES: usize = 8 << 10;

pub struct Portal {
    pub prepared: Arc<PreparedStatement>,
    pub parameters: Vec<Value>,
    pub formats: Formats,
    /// It outlives its transaction, if that commits.
    pub hold: bool,
    /// The rows that it has given so far.
    pub position: usize,
    source: PortalState,
    /// Its place in the order of opening.
    number: u64,
    charge: Option<Charge>,
}

enum PortalState {
    Unstarted,
    Call(CallProgress),
    Batches(Box<BatchedRows>),
    Done,
    /// A fetch failed. It stays open so that it can be closed.
    Failed,
}

/// Rows that come in batches of a size that the reader did not choose.
struct BatchedRows {
    stream: Option<RowStream>,
    /// What is left of the latest batch.
    values: std::vec::IntoIter<Value>,
    width: usize,
    rows_left: usize,
    _charge: Option<Charge>,
}

/// What a routine's `CallContext` borrows from outside the session.
struct CallScope<E> {
    formatting: Formatting,
    read_only: bool,
    environment: E,
}

impl Portal {
    pub fn new(prepared: Arc<PreparedStatement>, parameters: Vec<Value>, formats: Formats) -> Portal {
        let source = PortalState::Unstarted;
        Portal { prepared, parameters, formats, hold: false, position: 0, source, number: 0, charge: None }
    }

    pub fn is_done(&self) -> bool {
        matches!(self.source, PortalState::Done)
    }

    /// Also lets go of the parameters, which may share the connection's read buffer.
    pub fn set_done(&mut self) {
        self.source = PortalState::Done;
        self.parameters.clear();
        if let Some(charge) = &mut self.charge {
            charge.reduce(PORTAL_BYTES + self.prepared.uncharged_bytes());
        }
    }

    /// Makes the literals that were lifted out of a call its parameters.
    pub fn take_literals(&mut self) {
        if let StatementAction::Inlined { call, literals } = &self.prepared.action {
            (self.prepared, self.parameters) = (call.clone(), literals.clone());
        }
    }

    pub fn set_failed(&mut self) {
        self.source = PortalState::Failed;
    }
}

impl BatchedRows {
    fn new(stream: Option<RowStream>, first: Rows, charge: Option<Charge>) -> Box<BatchedRows> {
        Box::new(BatchedRows {
            stream,
            width: first.width(),
            rows_left: first.len(),
            values: first.into_values().into_iter(),
            _charge: charge,
        })
    }

    /// `None` at the end.
    async fn next(&mut self, limit: usize, memory: &MemoryAccount) -> Result<Option<Rows>> {
        if let Some(stream) = &mut self.stream {
            stream.check_access()?;
        }
        if self.rows_left == 0 {
            let Some(stream) = &mut self.stream else { return Ok(None) };
            match stream.next().await? {
                Some(batch) if batch.len() > limit => {
                    let charge = memory.charge(weight(batch.values()))?;
                    *self = *BatchedRows::new(self.stream.take(), batch, Some(charge));
                }
                whole => return Ok(whole),
            }
        }
        let count = self.rows_left.min(limit);
        let mut rows = Rows::with_capacity(self.width, count);
        (0..count).for_each(|_| rows.push(self.values.by_ref().take(self.width)));
        self.rows_left -= count;
        Ok(Some(rows))
    }
}

impl Executor {
    /// Fixes what a query will read. It has no effect on a portal that has started.
    pub(super) fn start(&mut self, portal: &mut Portal) -> Result<()> {
        if !matches!(portal.source, PortalState::Unstarted) {
            return Ok(());
        }
        portal.source = match &portal.prepared.action {
            StatementAction::Call(_) => PortalState::Call(CallProgress::default()),
            StatementAction::Query(plan) => {
                let (_, modes) = self.backend.settings.lock().begin_query();
                self.fix_snapshot(modes);
                let view = || self.engine.view(self.snapshot());
                let is_binary = |column| portal.formats.is_binary(column);
                let stream = plan.run_for_formats(is_binary, view, &portal.parameters, &self.environment())?;
                PortalState::Batches(BatchedRows::new(Some(stream), Rows::default(), None))
            }
            StatementAction::Show { name, .. } => {
                PortalState::Batches(BatchedRows::new(None, self.show(name.as_deref())?, None))
            }
            _ => {
                let message = "this portal is not a query's, so there is nothing to fetch from it";
                return Err(Error::new(Kind::ObjectNotInPrerequisiteState, message));
            }
        };
        Ok(())
    }

    /// The next rows of a call, a query or SHOW: at most `limit`, and none only once the portal is done.
    /// Only a PL/SQL block has a `receiver`, and for it a dequeue that finds nothing is an error.
    #[inline]
    pub(super) fn next_rows<'a>(
        &'a mut self,
        portal: &'a mut Portal,
        limit: Option<usize>,
        receiver: Option<Receiver<'a>>,
    ) -> impl Future<Output = Result<Rows>> + Send + 'a {
        let in_block = receiver.is_some();
        self.next_rows_for(portal, limit, receiver, in_block)
    }

    /// `receiver` sees a dequeue's rows while it can still be undone, and undoes it by failing.
    #[inline]
    pub(super) async fn next_rows_for(
        &mut self,
        portal: &mut Portal,
        limit: Option<usize>,
        receiver: Option<Receiver<'_>>,
        in_block: bool,
    ) -> Result<Rows> {
        self.start(portal)?;
        let (rows, is_done) = match (&mut portal.source, &portal.prepared.action) {
            (PortalState::Call(progress), StatementAction::Call(call)) => {
                let scope = self.begin_call()?;
                let mut context = self.context(&scope, receiver.map(|receiver| receiver as Receiver<'_>), in_block);
                (call.fetch(progress, &portal.parameters, limit, &mut context).await?, progress.is_done())
            }
            (PortalState::Batches(batches), _) => {
                let rows = Box::pin(batches.next(limit.unwrap_or(usize::MAX), &self.backend.memory)).await?;
                rows.map_or((Rows::default(), true), |rows| (rows, false))
            }
            (PortalState::Failed, _) => {
                let message = "this cursor cannot be read any further, because a fetch from it has failed";
                return Err(Error::new(Kind::ObjectNotInPrerequisiteState, message));
            }
            _ => (Rows::default(), true),
        };
        portal.position += rows.len();
        if is_done {
            portal.set_done();
        }
        Ok(rows)
    }

    /// Runs a routine for a PL/SQL block.
    #[inline]
    pub(super) async fn invoke(
        &mut self,
        invocation: &Invocation,
        arguments: &mut [Value],
        receiver: Receiver<'_>,
    ) -> Result<Value> {
        let scope = self.begin_call()?;
        invocation.invoke(&mut self.context(&scope, Some(receiver), true), arguments).await
    }

    fn begin_call(&mut self) -> Result<CallScope<impl Fn() -> Environment + Sync + use<>>> {
        self.transaction.charge.cover(self.engine.held_bytes())?;
        let (formatting, modes) = self.backend.settings.lock().begin_query();
        self.fix_snapshot(modes);
        let (activity, began, now) = (self.activity.clone(), self.transaction.started, self.statement_start);
        Ok(CallScope { formatting, read_only: modes.read_only, environment: move || activity.environment(began, now) })
    }

    fn context<'a>(
        &'a mut self,
        scope: &'a CallScope<impl Fn() -> Environment + Sync>,
        receiver: Option<Receiver<'a>>,
        in_block: bool,
    ) -> CallContext<'a> {
        CallContext {
            session: &mut self.engine,
            queries: &self.instance.queries,
            user: &self.backend.user,
            formatting: &scope.formatting,
            read_only: scope.read_only,
            in_block,
            snapshot: self.transaction.snapshot.as_ref(),
            environment: &scope.environment,
            notices: &mut self.notices,
            progress: self.progress.as_ref(),
            receiver,
        }
    }

    fn fix_snapshot(&mut self, modes: Modes) {
        if modes.isolation == Isolation::RepeatableRead && self.transaction.snapshot.is_none() {
            self.transaction.snapshot = Some(self.instance.engine.snapshot());
        }
    }

    fn snapshot(&self) -> Snapshot {
        self.transaction.snapshot.clone().unwrap_or_else(|| self.instance.engine.snapshot())
    }

    fn show(&self, name: Option<&str>) -> Result<Rows> {
        let current = self.backend.settings.lock();
        if let Some(name) = name {
            let value = current.get(name).ok_or_else(|| settings::unrecognized(name))?;
            return Ok(Rows::single(vec![value.into()]));
        }
        let mut rows = Rows::new(3);
        current
            .list()
            .into_iter()
            .for_each(|info| rows.push([info.name, info.value, info.description].map(Value::from)));
        Ok(rows)
    }
}

/// The open portals. The unnamed one is called `""`. A portal is taken out while it runs.
#[derive(Default)]
pub struct Portals {
    unnamed: Option<Portal>,
    named: HashMap<String, Portal>,
    next_number: u64,
}

impl Portals {
    pub fn open(&mut self, name: &str, mut portal: Portal, memory: &MemoryAccount) -> Result<()> {
        let parameter_bytes = weight(&portal.parameters);
        if name.is_empty() {
            portal.charge = memory.charge_if_large(parameter_bytes)?;
        } else {
            if self.named.contains_key(name) {
                return Err(Error::new(Kind::DuplicateCursor, format!("cursor \"{name}\" already exists")));
            }
            if self.named.len() >= MAX_PORTALS || name.len() > MAX_NAME_BYTES {
                let longest = MAX_NAME_BYTES;
                let message = format!("a session may hold {MAX_PORTALS} cursors with names of {longest} bytes at most");
                return Err(
                    Error::new(Kind::ProgramLimitExceeded, message).with_hint("CLOSE those that are done with.")
                );
            }
            portal.charge = Some(memory.charge(PORTAL_BYTES + portal.prepared.uncharged_bytes() + parameter_bytes)?);
        }
        portal.number = self.next_number;
        self.next_number += 1;
        self.put_back(name, portal);
        Ok(())
    }

    /// `noun` is what the client calls it.
    pub fn get(&self, name: &str, noun: &str) -> Result<&Portal> {
        let found = if name.is_empty() { self.unnamed.as_ref() } else { self.named.get(name) };
        found.ok_or_else(|| missing(name, noun))
    }

    pub fn take(&mut self, name: &str, noun: &str) -> Result<Portal> {
        self.close(name).ok_or_else(|| missing(name, noun))
    }

    pub fn close(&mut self, name: &str) -> Option<Portal> {
        if name.is_empty() { self.unnamed.take() } else { self.named.remove(name) }
    }

    pub fn put_back(&mut self, name: &str, portal: Portal) {
        if name.is_empty() {
            self.unnamed = Some(portal);
        } else {
            self.named.insert(name.to_owned(), portal);
        }
    }

    pub fn next_number(&self) -> u64 {
        self.next_number
    }

    /// Closes those that were opened since `next_number` gave `first`.
    pub fn close_from(&mut self, first: u64) {
        self.retain(|portal| portal.number < first);
    }

    pub fn close_unheld(&mut self) {
        self.retain(|portal| portal.hold);
    }

    fn retain(&mut self, keeps: impl Fn(&Portal) -> bool) {
        self.unnamed.take_if(|portal| !keeps(portal));
        self.named.retain(|_, portal| keeps(portal));
    }
}

fn missing(name: &str, noun: &str) -> Error {
    Error::new(Kind::InvalidCursorName, format!("{noun} \"{name}\" does not exist"))
}
