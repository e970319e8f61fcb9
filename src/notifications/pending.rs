//! The NOTIFYs of an open transaction, which go out if it commits.

use std::collections::BTreeSet;
use std::sync::Arc;

use pgaq_values::{Error, Kind, Result};

use super::channel::check_channel;
use super::router::NotificationRouter;
use crate::memory::{Charge, MemoryAccount};

/// PostgreSQL's limit.
const MAX_PAYLOAD_BYTES: usize = 7_999;
const MAX_TOTAL_BYTES: usize = 64 << 20;
const OVERHEAD_BYTES: usize = 128;

/// A channel and a payload.
type PendingNotify = (Arc<str>, Arc<str>);

pub struct PendingNotifies {
    in_order: Vec<PendingNotify>,
    /// A repeat within one transaction is sent once.
    seen: BTreeSet<PendingNotify>,
    bytes: usize,
    charge: Charge,
}

impl PendingNotifies {
    pub fn new(memory: &MemoryAccount) -> PendingNotifies {
        PendingNotifies { in_order: Vec::new(), seen: BTreeSet::new(), bytes: 0, charge: memory.nothing() }
    }

    pub fn push(&mut self, channel: &str, payload: &str) -> Result<()> {
        check_channel(channel)?;
        if payload.len() > MAX_PAYLOAD_BYTES {
            return Err(Error::new(Kind::InvalidParameterValue, "payload string too long")
                .with_hint(format!("A notification holds {MAX_PAYLOAD_BYTES} bytes at most. Use a queue for more.")));
        }
        if self.bytes > MAX_TOTAL_BYTES {
            let message = format!("a transaction's notifications are past the limit of {MAX_TOTAL_BYTES} bytes");
            return Err(Error::new(Kind::ProgramLimitExceeded, message));
        }
        let notify = (channel.into(), payload.into());
        self.charge.cover(self.bytes + bytes_of(&notify))?;
        if self.seen.insert(PendingNotify::clone(&notify)) {
            self.bytes += bytes_of(&notify);
            self.in_order.push(notify);
        }
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.in_order.len()
    }

    /// Forgets all but the first `kept`, for a rollback.
    pub fn truncate(&mut self, kept: usize) {
        self.take_after(kept);
    }

    /// Sends them all in the name of the session `pid`, for a commit.
    pub fn send(&mut self, router: &NotificationRouter, pid: i32) {
        for (channel, payload) in self.take_after(0) {
            router.notify(pid, &channel, payload);
        }
    }

    fn take_after(&mut self, kept: usize) -> Vec<PendingNotify> {
        if kept >= self.in_order.len() {
            return Vec::new();
        }
        let taken = self.in_order.split_off(kept);
        for notify in &taken {
            self.seen.remove(notify);
            self.bytes -= bytes_of(notify);
        }
        self.in_order.shrink_to(2 * kept);
        self.charge.reduce(self.bytes);
        taken
    }
}

fn bytes_of((channel, payload): &PendingNotify) -> usize {
    channel.len() + payload.len() + OVERHEAD_BYTES
}
