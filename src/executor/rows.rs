//! Gets the rows of a call, a query or SHOW. This is where an executor hands over to `packages` and the query crate.

use std::sync::Arc;

use pgaq_query::Environment;
use pgaq_values::{Error, Formatting, Kind, Notice, Result, Rows, Value};
use tokio::sync::mpsc::UnboundedSender;

use super::Executor;
use super::activity::SessionActivity;
use super::portal::{BatchedRows, Portal, PortalState};
use super::prepared::StatementAction;
use super::transaction::SqlTransaction;
use crate::packages::{CallContext, CallProgress, Invocation, Receiver};
use crate::settings::{self, Settings};

/// How the reader of a routine's rows takes part in the call. By default it only gets the rows.
#[derive(Default)]
pub struct CallHooks<'a> {
    /// Sees a dequeue's rows while it can still be undone, and undoes it by failing.
    pub receiver: Option<Receiver<'a>>,
    /// Gets the notices of a long call, such as a backup, while that runs.
    pub progress: Option<&'a UnboundedSender<Notice>>,
    /// The reader is a PL/SQL block, for which a dequeue that finds nothing is an error.
    pub in_block: bool,
}

impl<'a> CallHooks<'a> {
    pub(super) fn of_block(receiver: Receiver<'a>) -> Self {
        CallHooks { receiver: Some(receiver), progress: None, in_block: true }
    }
}

impl Executor {
    /// Fixes what a query will read. It has no effect on a portal that has started.
    pub(super) fn start(&mut self, portal: &mut Portal) -> Result<()> {
        if !matches!(portal.state, PortalState::Unstarted) {
            return Ok(());
        }
        portal.state = match &portal.prepared.action {
            StatementAction::Call(_) => PortalState::Call(CallProgress::default()),
            StatementAction::Query(plan) => {
                self.transaction.begin_query();
                let SqlTransaction { work, snapshot, started, statement_started, .. } = &self.transaction;
                let view = || work.view(snapshot.clone().unwrap_or_else(|| work.engine().snapshot()));
                let is_binary = |column| portal.formats.is_binary(column);
                let environment = self.activity.environment(*started, *statement_started);
                let stream = plan.run_for_formats(is_binary, view, &portal.parameters, &environment)?;
                PortalState::Batches(BatchedRows::new(Some(stream), Rows::default(), None))
            }
            StatementAction::Show { name, .. } => {
                PortalState::Batches(BatchedRows::new(None, show(&self.lock_settings(), name.as_deref())?, None))
            }
            _ => {
                let message = "this portal is not a query's, so there is nothing to fetch from it";
                return Err(Error::new(Kind::ObjectNotInPrerequisiteState, message));
            }
        };
        Ok(())
    }

    /// The next rows of a call, a query or SHOW: at most `limit`, and none only once the portal is done.
    #[inline]
    pub async fn next_rows(&mut self, portal: &mut Portal, limit: Option<usize>, hooks: CallHooks<'_>) -> Result<Rows> {
        self.start(portal)?;
        let (rows, is_done) = match (&mut portal.state, &portal.prepared.action) {
            (PortalState::Call(progress), StatementAction::Call(call)) => {
                let scope = begin_call(&self.activity, &mut self.transaction)?;
                let mut context = scope.context(&mut self.transaction, &mut self.notices, hooks);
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
        let scope = begin_call(&self.activity, &mut self.transaction)?;
        let mut context = scope.context(&mut self.transaction, &mut self.notices, CallHooks::of_block(receiver));
        invocation.invoke(&mut context, arguments).await
    }
}

/// What a `CallContext` borrows that has no other home while the call runs.
struct CallScope<'a, E> {
    activity: &'a SessionActivity,
    formatting: Formatting,
    read_only: bool,
    environment: E,
}

fn begin_call<'a>(
    activity: &'a Arc<SessionActivity>,
    transaction: &mut SqlTransaction,
) -> Result<CallScope<'a, impl Fn() -> Environment + Sync + use<'a>>> {
    transaction.charge_work()?;
    let (formatting, modes) = transaction.begin_query();
    let (started, statement_started) = (transaction.started, transaction.statement_started);
    let environment = move || activity.environment(started, statement_started);
    Ok(CallScope { activity, formatting, read_only: modes.read_only, environment })
}

impl<E: Fn() -> Environment + Sync> CallScope<'_, E> {
    fn context<'a, 'h: 'a>(
        &'a self,
        transaction: &'a mut SqlTransaction,
        notices: &'a mut Vec<Notice>,
        hooks: CallHooks<'h>,
    ) -> CallContext<'a> {
        CallContext {
            session: &mut transaction.work,
            queries: &self.activity.instance.queries,
            user: &self.activity.backend.user,
            formatting: &self.formatting,
            read_only: self.read_only,
            in_block: hooks.in_block,
            snapshot: transaction.snapshot.as_ref(),
            environment: &self.environment,
            notices,
            progress: hooks.progress,
            receiver: hooks.receiver.map(|receiver| receiver as Receiver<'_>),
        }
    }
}

/// With no name, it is SHOW ALL.
fn show(current: &Settings, name: Option<&str>) -> Result<Rows> {
    if let Some(name) = name {
        let value = current.get(name).ok_or_else(|| settings::unrecognized(name))?;
        return Ok(Rows::single(vec![value.into()]));
    }
    let mut rows = Rows::new(3);
    for info in current.list() {
        rows.push([info.name, info.value, info.description].map(Value::from));
    }
    Ok(rows)
}
