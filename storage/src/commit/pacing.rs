//! When a batch is ready, and on which thread it commits.
//!
//! On a fast disk a move to another thread costs a good part of a sync, so light batches commit in place. With one
//! serving thread, clients then fall into two groups that take turns and pay a sync each. Waiting briefly for as many
//! records as the last round had merges the groups, which halves the syncs. Nor does a batch end while other connections
//! keep the thread busy, since their transactions are on the way to a commit.
//!
//! On a slow disk the first client to answer would start the next batch alone, and the others would take turns likewise.
//! So there too a batch waits for them, for a smaller part of a sync.
//!
//! Waking a thread also costs a good part of a sync. So while commits follow each other closely, a lone serving thread
//! keeps polling its sockets between them.

use std::time::{Duration, Instant};

use crate::average::Average;

/// A heavier batch is not committed on a thread that serves connections.
pub const MAX_IN_PLACE_WEIGHT: usize = 1 << 20;
/// Nor is any while commits take longer than this on average. One stall is enough to raise the average past it.
const MAX_IN_PLACE_TIME: Duration = Duration::from_millis(1);
/// A lone committer does not look for company, except once in this many batches.
const PROBE_PERIOD: u64 = 8;
/// The wait is spent polling, so it stays short however slow the disk is.
const MAX_PATIENCE: Duration = Duration::from_micros(500);
/// A turn of the other connections that takes less than this share of the patience, as a divisor, served nobody.
const IDLE_TURN_DIVISOR: u32 = 16;
/// The longest pause between commits that is spent polling.
const MAX_LINGER: Duration = Duration::from_micros(200);

pub struct Pacing {
    /// Of light batches.
    commit_time: Average,
    /// The records of the last batch, and those that came while it was written.
    expected: usize,
    batches: u64,
    one_thread: bool,
    last_pause: Duration,
}

/// One batch's wait for more records.
pub struct Gathering {
    expected: usize,
    /// Whether to let other connections run once, whatever is expected.
    look_around: bool,
    /// The longest wait for the next record.
    patience: Duration,
    deadline: Instant,
    progress: (usize, Instant),
    turn_began: Instant,
}

impl Pacing {
    pub fn new() -> Pacing {
        let one_thread = crate::threads::has_one_serving_thread();
        Pacing { commit_time: Average::WARY, expected: 1, batches: 0, one_thread, last_pause: Duration::MAX }
    }

    pub fn allows_in_place(&self, weight: usize) -> bool {
        weight <= MAX_IN_PLACE_WEIGHT && self.commit_time.get() <= MAX_IN_PLACE_TIME
    }

    pub fn lingers(&self, since: Instant) -> bool {
        self.one_thread && self.last_pause < MAX_LINGER && since.elapsed() < MAX_LINGER
    }

    pub fn note_pause(&mut self, pause: Duration) {
        self.last_pause = pause;
    }

    pub fn begin(&mut self) -> Gathering {
        self.batches += 1;
        let started = Instant::now();
        let is_fast = self.allows_in_place(0);
        let (divisor, patiences) = if is_fast { (2, 10) } else { (8, 4) };
        let patience = (self.commit_time.get() / divisor).min(MAX_PATIENCE);
        Gathering {
            // Several threads serve one group while a fast disk syncs the other.
            expected: if is_fast && !self.one_thread { 0 } else { self.expected },
            look_around: self.expected > 1 || self.batches.is_multiple_of(PROBE_PERIOD),
            patience,
            deadline: started + patience * patiences,
            progress: (0, started),
            turn_began: started,
        }
    }

    pub fn note(&mut self, committers: usize, weight: usize, took: Duration) {
        self.expected = committers;
        if weight <= MAX_IN_PLACE_WEIGHT {
            self.commit_time.note(took);
        }
    }
}

impl Gathering {
    pub fn wants_more(&mut self, records: usize, weight: usize) -> bool {
        if std::mem::take(&mut self.look_around) {
            return true;
        }
        let now = Instant::now();
        let was_busy = self.expected > 2 && now - self.turn_began > self.patience / IDLE_TURN_DIVISOR;
        if (records >= self.expected && !was_busy) || weight > MAX_IN_PLACE_WEIGHT / 2 {
            return false;
        }
        if records > self.progress.0 || was_busy {
            self.progress = (records, now);
        } else {
            // The clients may be waiting for this very core.
            std::thread::yield_now();
        }
        self.turn_began = Instant::now();
        now - self.progress.1 < self.patience && now < self.deadline
    }
}
