//! The threads that fetch what a read in place has missed.
//!
//! What the kernel has cached takes less time to fetch than a thread takes to wake, so one thread then works through many
//! fetches. Once they have to wait for the disk, each gets a thread.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::oneshot;

use super::Store;
use super::reader::Fetch;

pub const MAX_THREADS: usize = 32;
/// How long the fetches that wait may be expected to keep each thread busy.
const MAX_BACKLOG: Duration = Duration::from_micros(400);
/// Fetches that take longer than this on average are waiting for the disk.
const MAX_CACHED_TIME: Duration = Duration::from_micros(150);

#[derive(Default)]
pub struct Fetchers(Mutex<State>);

#[derive(Default)]
struct State {
    waiting: VecDeque<(Fetch, oneshot::Sender<bool>)>,
    threads: usize,
    /// A moving average.
    fetch_time: Duration,
}

impl Store {
    /// Returns whether a read in place may now succeed.
    pub(super) async fn fetch(self: &Arc<Self>, fetch: Fetch) -> bool {
        let (done, outcome) = oneshot::channel();
        {
            let mut state = self.fetchers.0.lock();
            state.waiting.push_back((fetch, done));
            self.add_thread_if_short(state);
        }
        outcome.await.unwrap_or(false)
    }

    fn add_thread_if_short(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        let backlog = state.fetch_time * state.waiting.len() as u32;
        let is_short = state.fetch_time > MAX_CACHED_TIME || backlog >= MAX_BACKLOG * state.threads as u32;
        if is_short && !state.waiting.is_empty() && state.threads < MAX_THREADS {
            state.threads += 1;
            drop(state);
            let store = self.clone();
            tokio::task::spawn_blocking(move || store.work_through_fetches());
        }
    }

    fn work_through_fetches(self: &Arc<Self>) {
        let mut state = self.fetchers.0.lock();
        while let Some((fetch, done)) = state.waiting.pop_front() {
            self.add_thread_if_short(state);
            let started = Instant::now();
            // The slow read meets any fault or panic again, and reports it.
            let fetch = std::panic::AssertUnwindSafe(|| fetch(self.reader()));
            let (outcome, took) = (std::panic::catch_unwind(fetch), started.elapsed());
            let _ = done.send(matches!(outcome, Ok(Ok(true))));
            state = self.fetchers.0.lock();
            state.fetch_time = (state.fetch_time * 15 + took.min(MAX_BACKLOG)) / 16;
        }
        state.threads -= 1;
    }
}
