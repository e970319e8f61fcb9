//! What a routine is given to work with.

use pgaq_query::{Environment, Queries};
use pgaq_storage::{Session, Snapshot, View};
use pgaq_values::{Formatting, Notice, Result, Value};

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
    pub(super) fn view(&self) -> View {
        self.session.view(self.snapshot.cloned().unwrap_or_else(|| self.session.engine().snapshot()))
    }
}
