//! Identities: of catalog objects, of runs and messages, and of entries in a consumer's order.

use std::sync::atomic::{AtomicU64, Ordering};

pub use pgaq_common::{MessageId, RunId};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Timestamp;

/// Queue tables, queues, consumers, roles, types and prepared transactions share one space of ids, and none is reused.
/// The only consumer of a single-consumer queue has the queue's id.
pub type Id = u64;

/// Hands out each [`Id`] once.
pub struct IdCounter(AtomicU64);

impl IdCounter {
    pub fn after(last: Id) -> IdCounter {
        IdCounter(AtomicU64::new(last))
    }

    pub fn next(&self) -> Id {
        self.0.fetch_add(1, Ordering::Relaxed) + 1
    }
}

/// Makes run ids from the time and a counter. The counter starts at random, so ids stay unique even if the clock
/// is set back across a restart.
pub struct RunIds {
    salt: [u8; 3],
    counter: AtomicU64,
}

impl RunIds {
    pub fn new() -> RunIds {
        let (high, low) = Uuid::new_v4().as_u64_pair();
        let [a, b, c, ..] = high.to_be_bytes();
        RunIds { salt: [a, b, c], counter: AtomicU64::new(low % (1 << 47)) }
    }

    pub fn next(&self, now: Timestamp) -> RunId {
        let mut rest = [0; 10];
        rest[..3].copy_from_slice(&self.salt);
        rest[3..9].copy_from_slice(&self.counter.fetch_add(1, Ordering::Relaxed).to_be_bytes()[2..]);
        let uuid = uuid::Builder::from_unix_timestamp_millis(now.0.unsigned_abs() / 1000, &rest).into_uuid();
        MessageId(uuid.into_bytes()).run()
    }
}

/// Sequence numbers from here up stand for runs that are not committed yet, which thereby sort last.
pub const UNCOMMITTED: u64 = 1 << 63;

/// Where an entry sorts for its consumer. Within an entry, messages sort by place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// Zero unless the queue table sorts by priority.
    pub priority: i32,
    pub sequence: u64,
    /// In an exception queue, the consumer that failed. Otherwise zero.
    pub origin: Id,
}

impl Position {
    pub const START: Position = Position::new(i32::MIN, 0);
    /// Beyond every entry.
    pub const END: Position = Position::new(i32::MAX, u64::MAX);

    pub const fn new(priority: i32, sequence: u64) -> Position {
        Position { priority, sequence, origin: 0 }
    }

    pub fn next(self) -> Position {
        Position { origin: self.origin + 1, ..self }
    }

    /// The start of the next priority.
    pub fn next_priority(self) -> Position {
        self.priority.checked_add(1).map_or(Position::END, |priority| Position::new(priority, 0))
    }

    /// For an entry of the caller's own transaction, the index of its run there.
    pub fn uncommitted_run(self) -> Option<usize> {
        self.sequence.checked_sub(UNCOMMITTED).map(|index| index as usize)
    }
}

/// Names one entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Address {
    pub consumer: Id,
    pub position: Position,
}
