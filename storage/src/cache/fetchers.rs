//! The threads that fetch what a read in place has missed.
//!
//! What the kernel has cached takes less time to fetch than a thread takes to wake, so one thread then works through many
//! fetches. Once they have to wait for the disk, each gets a thread.
//!
//! A lone serving thread means that there are few cores, and its own would stand idle while its clients wait. So it
//! takes a share of a burst itself, while fetches are as quick as cached ones and keep ending.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Semaphore, oneshot};

use super::CachedStore;
use super::reader::ColdFetch;
use crate::average::Average;

/// Enough reads at once to keep a solid-state disk busy.
const MAX_THREADS: usize = 32;
/// How long the fetches that wait may be expected to keep each thread busy.
const MAX_BACKLOG: Duration = Duration::from_micros(400);
/// Fetches that take longer than this on average are waiting for the disk.
const MAX_CACHED_TIME: Duration = Duration::from_micros(150);
/// Longer than a commit between two bursts takes.
const MAX_SILENCE: Duration = Duration::from_millis(2);
/// With this many waiting, another thread has enough to go on with.
const BURST: usize = 2;

pub struct Fetchers {
    queue: Mutex<FetchQueue>,
    /// Bounds the threads that slow reads occupy.
    pub slow_reads: Semaphore,
}

struct FetchQueue {
    waiting: VecDeque<(ColdFetch, oneshot::Sender<bool>)>,
    threads: usize,
    /// Decides how many threads there are. It makes little of a thread's losing its core now and then.
    usual_time: Average,
    /// Decides whether a serving thread may fetch. One stall is enough to say no.
    wary_time: Average,
    last_ended: Option<Instant>,
}

impl FetchQueue {
    /// A fetch that is stuck is in no average yet, so one must also have ended a moment ago.
    fn is_cached_burst(&self) -> bool {
        self.waiting.len() >= BURST
            && self.wary_time.get() <= MAX_CACHED_TIME
            && self.last_ended.is_some_and(|ended| ended.elapsed() <= MAX_SILENCE)
    }
}

impl Fetchers {
    pub fn new() -> Fetchers {
        let (usual_time, wary_time) = (Average::capped(MAX_BACKLOG), Average::WARY);
        let queue = FetchQueue { waiting: VecDeque::new(), threads: 0, usual_time, wary_time, last_ended: None };
        Fetchers { queue: Mutex::new(queue), slow_reads: Semaphore::new(MAX_THREADS) }
    }
}

impl CachedStore {
    /// Returns whether a read in place may now succeed.
    pub(super) async fn fetch(self: &Arc<Self>, fetch: ColdFetch) -> bool {
        let outcome = {
            let mut state = self.fetchers.queue.lock();
            if state.is_cached_burst() && crate::threads::has_one_serving_thread() {
                drop(state);
                return self.run_fetch(fetch);
            }
            let (done, outcome) = oneshot::channel();
            state.waiting.push_back((fetch, done));
            self.add_thread_if_short(state);
            outcome
        };
        outcome.await.unwrap_or(false)
    }

    fn add_thread_if_short(self: &Arc<Self>, mut state: MutexGuard<'_, FetchQueue>) {
        let time = state.usual_time.get();
        // Fetches wait for the disk, or else those in the queue are more than the threads will soon get through.
        let is_short =
            time > MAX_CACHED_TIME || time * state.waiting.len() as u32 >= MAX_BACKLOG * state.threads as u32;
        if is_short && !state.waiting.is_empty() && state.threads < MAX_THREADS {
            state.threads += 1;
            drop(state);
            let store = self.clone();
            tokio::task::spawn_blocking(move || store.work_through_fetches());
        }
    }

    fn work_through_fetches(self: &Arc<Self>) {
        let mut state = self.fetchers.queue.lock();
        while let Some((fetch, done)) = state.waiting.pop_front() {
            self.add_thread_if_short(state);
            let _ = done.send(self.run_fetch(fetch));
            state = self.fetchers.queue.lock();
        }
        state.threads -= 1;
    }

    fn run_fetch(&self, fetch: ColdFetch) -> bool {
        let started = Instant::now();
        // The slow read meets any fault or panic again, and reports it.
        let outcome = catch_unwind(AssertUnwindSafe(|| fetch(self.reader())));
        let (took, mut state) = (started.elapsed(), self.fetchers.queue.lock());
        state.usual_time.note(took);
        state.wary_time.note(took);
        state.last_ended = Some(started + took);
        matches!(outcome, Ok(Ok(true)))
    }
}
