//! The signal that ends a connection's wait, search, query or block.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;

use tokio::sync::Notify;

use crate::{Error, Interruption, Result};

/// Calls look at it only where stopping is safe, so a commit that has been handed over always finishes.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<InterruptState>);

#[derive(Default)]
struct InterruptState {
    reason: AtomicU8,
    fired: Notify,
}

impl Interrupt {
    pub fn fire(&self, why: Interruption) {
        self.0.reason.fetch_max(why as u8, Ordering::SeqCst);
        self.0.fired.notify_waiters();
    }

    /// Clears a cancel or a timeout. The other reasons end the connection, and stay.
    pub fn reset(&self) {
        let passing = |reason| (reason != 0 && reason <= Interruption::TimedOut as u8).then_some(0);
        let _ = self.0.reason.try_update(Ordering::SeqCst, Ordering::SeqCst, passing);
    }

    pub fn check(&self) -> Result<()> {
        self.reason().map_or(Ok(()), |why| Err(Error::Interrupted(why)))
    }

    pub async fn fired(&self) -> Interruption {
        loop {
            let fired = self.0.fired.notified();
            if let Some(why) = self.reason() {
                return why;
            }
            fired.await;
        }
    }

    /// Runs `future` unless the interrupt fires first.
    pub(crate) async fn unless_fired<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            why = self.fired() => Err(Error::Interrupted(why)),
            value = future => Ok(value),
        }
    }

    /// Fails at once if the interrupt fires.
    pub(crate) async fn sleep(&self, duration: Duration) -> Result<()> {
        self.unless_fired(tokio::time::sleep(duration)).await
    }

    fn reason(&self) -> Option<Interruption> {
        use Interruption::*;
        let reason = self.0.reason.load(Ordering::SeqCst);
        [Cancelled, TimedOut, Disconnected, Terminated, ShuttingDown].into_iter().find(|why| *why as u8 == reason)
    }
}
