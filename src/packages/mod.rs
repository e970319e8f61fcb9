//! The routines of `dbms_aq` and `dbms_aqadm`.
//!
//! Each is declared once, as a [`Routine`] in its package's table. Matching a call's argument names to one of its forms
//! gives an [`Invocation`], which blocks run directly. A [`RoutineCall`] wraps one for CALL and SELECT, with the way to
//! evaluate the arguments and to shape the rows. The queue semantics are the engine's.
//!
//! The `async fn`s on the way to an enqueue or a dequeue are `#[inline]`, so that their futures are built in place.

mod aq;
mod aqadm;
mod arguments;
mod call;
mod conditions;
mod conversion;
mod invocation;
mod listing;
mod names;
mod parameter;
mod routine;
mod unbuilt;

use pgaq_query::{Environment, Queries};
use pgaq_storage::{Session, Snapshot, View};
use pgaq_values::{Formatting, Notice, Result, Value};

pub use call::{CallProgress, RoutineCall};
pub use invocation::Invocation;
pub use listing::routine_infos;
pub use names::{name_rule, payload_type};
pub use parameter::{DataType, Parameter};
pub use routine::{Routine, find_type};
pub use unbuilt::refuse_unbuilt;

/// Makes the statement's [`Environment`], which only expressions need.
pub type MakeEnvironment<'a> = &'a (dyn Fn() -> Environment + Sync);

/// Sees what a dequeue gives before it takes effect, and undoes it by failing: a block's variables may not fit.
pub type Receiver<'a> = &'a mut (dyn FnMut(&[Value]) -> Result<()> + Send);

/// What a routine may use of the session that calls it.
pub struct CallContext<'a> {
    pub session: &'a mut Session,
    pub queries: &'a Queries,
    pub user: &'a str,
    pub formatting: &'a Formatting,
    pub read_only: bool,
    /// In a block, a dequeue or a `listen` that finds nothing raises an exception.
    pub in_block: bool,
    /// The snapshot that REPEATABLE READ has fixed for queries.
    pub snapshot: Option<&'a Snapshot>,
    pub environment: MakeEnvironment<'a>,
    pub notices: &'a mut Vec<Notice>,
    /// If there is one, what it is sent reaches the client while the call still runs.
    pub progress: Option<&'a tokio::sync::mpsc::UnboundedSender<Notice>>,
    pub receiver: Option<Receiver<'a>>,
}

impl CallContext<'_> {
    fn view(&self) -> View {
        self.session.view(self.snapshot.cloned().unwrap_or_else(|| self.session.engine().snapshot()))
    }
}
