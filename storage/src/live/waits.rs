//! The calls that are asleep, whether for a message or for another transaction.

use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::{Notify, watch};

use super::locks::{Blocker, Owner, WaitGraph};
use crate::{Interrupt, Result};

#[derive(Default)]
pub struct Waits {
    graph: WaitGraph,
    /// Rung when a role loses a right.
    narrowed: Notify,
    asleep: watch::Sender<usize>,
    tickets: AtomicU64,
}

/// Counts one call as asleep until it is dropped.
pub struct Asleep<'a>(&'a watch::Sender<usize>);

impl Drop for Asleep<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

impl Waits {
    /// Orders the calls that wait for messages, on all queues: lower is older.
    pub fn next_ticket(&self) -> u64 {
        self.tickets.fetch_add(1, Ordering::Relaxed)
    }

    pub fn fall_asleep(&self) -> Asleep<'_> {
        self.asleep.send_modify(|count| *count += 1);
        Asleep(&self.asleep)
    }

    pub fn asleep(&self) -> usize {
        *self.asleep.borrow()
    }

    pub async fn asleep_reach(&self, count: usize) {
        let _ = self.asleep.subscribe().wait_for(|asleep| *asleep == count).await;
    }

    /// Waits for another transaction, for as long as the call is `allowed`.
    pub async fn wait_for(
        &self,
        waiter: &Owner,
        blocker: Blocker,
        interrupt: &Interrupt,
        allowed: impl Fn() -> Result<()>,
    ) -> Result<()> {
        let mut wait = std::pin::pin!(self.graph.wait(waiter, blocker, interrupt, || self.fall_asleep()));
        loop {
            let narrowed = self.narrowed.notified();
            allowed()?;
            tokio::select! {
                outcome = &mut wait => return outcome,
                () = narrowed => {}
            }
        }
    }

    /// Has each call in [`Waits::wait_for`] ask again whether it is allowed.
    pub fn recheck_rights(&self) {
        self.narrowed.notify_waiters();
    }
}
