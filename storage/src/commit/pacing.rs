//! When a batch is ready, and on which thread it commits.
//!
//! On a fast disk a move to another thread costs a good part of a sync, so light batches commit in place: on the thread
//! that serves connections, which saves a hand-over each way.
//!
//! With one serving thread, clients then fall into two groups that take turns and pay a sync each: while one group's
//! batch is synced, the other's requests arrive. Waiting briefly for as many records as the last round had merges the
//! groups, which halves the syncs. Nor does a batch end while other connections keep the thread busy, since their
//! transactions are on the way to a commit.
//!
//! On a slow disk the first client to answer would start the next batch alone, and the others would take turns likewise.
//! So there too a batch waits for them, for a smaller part of a sync.
//!
//! Waking a thread also costs a good part of a sync. So while commits follow each other closely, a lone serving thread
//! keeps polling its sockets between them.

use std::time::{Duration, Instant};

use crate::average::Average;
use crate::threads::has_one_serving_thread;

/// A heavier batch is not committed on a thread that serves connections.
pub const MAX_IN_PLACE_WEIGHT: usize = 1 << 20;
/// Nor is any while commits take longer than this on average, since hand-overs then cost little beside the sync. One
/// stall is enough to raise the average past it.
const MAX_IN_PLACE_TIME: Duration = Duration::from_millis(1);
/// A batch this heavy waits for no more records, so that those on their way still leave it light enough to stay in place.
const FULL_ENOUGH_WEIGHT: usize = MAX_IN_PLACE_WEIGHT / 2;
/// A lone client would only be slowed by a look for company. So that a second is noticed, there is one in this many
/// batches all the same.
const PROBE_PERIOD: u64 = 8;
/// With fewer clients than this, a busy thread is no sign that more records are coming.
const MIN_CLIENTS_TO_WAIT_WHILE_BUSY: usize = 3;
/// The wait for a record is spent polling, so it stays short however slow the disk is.
const MAX_PATIENCE: Duration = Duration::from_micros(500);
/// A turn of the other connections that takes less than this share of the patience, as a divisor, served nobody.
const IDLE_TURN_DIVISOR: u32 = 16;
/// The longest pause between commits that is spent polling. A server that is any less busy sleeps between them.
const MAX_LINGER: Duration = Duration::from_micros(200);

/// How long a batch waits for more records.
struct Patience {
    /// The wait for the next record is this share of a commit's usual time, as a divisor.
    commit_time_divisor: u32,
    /// The batch ends after this many such waits in all, although records keep trickling in.
    waits_per_batch: u32,
}

/// While a commit runs in place its thread serves nobody, so every sync that is saved is time for the clients.
const ON_A_FAST_DISK: Patience = Patience { commit_time_divisor: 2, waits_per_batch: 10 };
/// Clients are served during a sync, so they are ready soon after it. All the waits add at most half a commit's time.
const ON_A_SLOW_DISK: Patience = Patience { commit_time_divisor: 8, waits_per_batch: 4 };

pub struct Pacing {
    /// Of light batches.
    commit_time: Average,
    /// The records of the last batch, and those that came while it was written: about as many as there are clients.
    expected: usize,
    batches: u64,
    one_thread: bool,
    /// How long the committer had to wait for the last batch's first record.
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
    records_seen: usize,
    /// When a record last came, or other connections were last busy.
    last_progress: Instant,
    /// When the other connections were last given a turn.
    turn_began: Instant,
}

impl Pacing {
    pub fn new() -> Pacing {
        let one_thread = has_one_serving_thread();
        Pacing { commit_time: Average::WARY, expected: 1, batches: 0, one_thread, last_pause: Duration::MAX }
    }

    fn is_disk_fast(&self) -> bool {
        self.commit_time.get() <= MAX_IN_PLACE_TIME
    }

    pub fn allows_in_place(&self, weight: usize) -> bool {
        weight <= MAX_IN_PLACE_WEIGHT && self.is_disk_fast()
    }

    /// Whether the committer, idle `since` then, should go on polling rather than let its thread sleep.
    pub fn lingers(&self, since: Instant) -> bool {
        self.one_thread && self.last_pause < MAX_LINGER && since.elapsed() < MAX_LINGER
    }

    pub fn note_pause(&mut self, pause: Duration) {
        self.last_pause = pause;
    }

    /// Call when a batch has its first record.
    pub fn begin(&mut self) -> Gathering {
        self.batches += 1;
        let started = Instant::now();
        let rule = if self.is_disk_fast() { ON_A_FAST_DISK } else { ON_A_SLOW_DISK };
        let patience = (self.commit_time.get() / rule.commit_time_divisor).min(MAX_PATIENCE);
        // Several threads serve one group of clients while a fast disk syncs the other, so merging them gains nothing.
        let do_groups_overlap = self.is_disk_fast() && !self.one_thread;
        Gathering {
            expected: if do_groups_overlap { 0 } else { self.expected },
            look_around: self.expected > 1 || self.batches.is_multiple_of(PROBE_PERIOD),
            patience,
            deadline: started + patience * rule.waits_per_batch,
            records_seen: 0,
            last_progress: started,
            turn_began: started,
        }
    }

    /// `clients` are the records that the batch had, and those that wait already.
    pub fn note_batch(&mut self, clients: usize, weight: usize, took: Duration) {
        self.expected = clients;
        // A heavy batch takes long on any disk.
        if weight <= MAX_IN_PLACE_WEIGHT {
            self.commit_time.note(took);
        }
    }
}

impl Gathering {
    /// Whether to give the other connections a turn and ask again. The batch has so many `records` by now.
    pub fn wants_more(&mut self, records: usize, weight: usize) -> bool {
        if self.look_around {
            self.look_around = false;
            return true;
        }
        let now = Instant::now();
        let was_busy = self.expected >= MIN_CLIENTS_TO_WAIT_WHILE_BUSY
            && now - self.turn_began > self.patience / IDLE_TURN_DIVISOR;
        let has_everyone = records >= self.expected && !was_busy;
        if has_everyone || weight > FULL_ENOUGH_WEIGHT {
            return false;
        }
        if records > self.records_seen || was_busy {
            (self.records_seen, self.last_progress) = (records, now);
        } else {
            // The clients may be waiting for this very core.
            std::thread::yield_now();
        }
        self.turn_began = Instant::now();
        now - self.last_progress < self.patience && now < self.deadline
    }
}
