//! What the server cannot carry on from: a failed write, a failed background task, or a broken invariant.
//!
//! Invariants are checked in release builds too, and never by a panic, which would end only one connection. The code
//! that makes a batch returns an error, so the batch is not written. Any other code reports to [`StorageFailure`], so
//! no later batch is. A stored count that proves wrong is [`Error::Damaged`], since a restart would not mend it.

use std::sync::OnceLock;

use tokio::sync::Notify;

use crate::{Error, Result};

/// Once it has a cause, nothing more is written to the log. It is never cleared: memory may then be ahead of the disk,
/// or simply wrong, and only a new process that recovers from the log can be trusted.
#[derive(Default)]
pub struct StorageFailure {
    cause: OnceLock<Error>,
    happened: Notify,
}

impl StorageFailure {
    /// Only the first cause is kept, since the later ones follow from it.
    pub fn report(&self, cause: Error) {
        self.cause.get_or_init(|| {
            tracing::error!(%cause, "the store has failed and accepts no more commits");
            cause
        });
        self.happened.notify_waiters();
    }

    /// For code that has no error to return. The caller goes on, but nothing that it does will be written.
    #[inline]
    pub fn report_unless(&self, holds: bool, invariant: &'static str) {
        if let Err(broken) = ensure(holds, invariant) {
            self.report(broken);
        }
    }

    /// Gives [`Error::Failed`] if there has been a failure.
    pub fn check(&self) -> Result<()> {
        self.cause.get().map_or(Ok(()), |cause| Err(Error::Failed(cause.to_string())))
    }

    /// Resolves once there has been a failure.
    pub async fn wait(&self) -> Error {
        loop {
            let happened = self.happened.notified();
            match self.cause.get() {
                // A restart would not mend this one, and the operator must be told so.
                Some(Error::Damaged(cause)) => return Error::Damaged(cause.clone()),
                Some(cause) => return Error::Failed(cause.to_string()),
                None => happened.await,
            }
        }
    }
}

/// Checks an invariant that only a bug can break.
#[inline]
pub fn ensure(holds: bool, invariant: &'static str) -> Result<()> {
    holds.ok_or_else(|| broken(invariant))
}

#[cold]
fn broken(invariant: &str) -> Error {
    Error::Io(format!("this invariant is broken: {invariant}"))
}
