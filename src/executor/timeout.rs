//! `statement_timeout`.

use std::pin::Pin;
use std::time::Duration;

use pgaq_storage::{Interrupt, Interruption};

/// A statement's time limit. With none, no timer is made.
pub struct StatementTimeout(Option<(Duration, Interrupt)>);

impl StatementTimeout {
    pub(super) fn new(limit: Option<Duration>, interrupt: &Interrupt) -> StatementTimeout {
        StatementTimeout(limit.map(|limit| (limit, interrupt.clone())))
    }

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
