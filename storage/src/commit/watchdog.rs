//! Keeps connections served while a commit in place stalls.
//!
//! The thread that commits may be the one that was polling the sockets, and tokio's idle threads do not notice.
//! Spawning any task wakes one of them, which then takes the polling over.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use tokio::runtime::Handle;

/// A stalled commit keeps connections waiting for one to two of these. No usual commit in place comes near it.
const TICK: Duration = Duration::from_millis(10);

pub struct Watchdog {
    shared: Arc<WatchdogState>,
    thread: Thread,
}

#[derive(Default)]
struct WatchdogState {
    /// Counts starts and ends of commits, so it is odd during one.
    progress: AtomicU64,
    asleep: AtomicBool,
    stopped: AtomicBool,
}

impl Watchdog {
    pub fn start() -> Watchdog {
        let shared = Arc::new(WatchdogState::default());
        let (watched, runtime) = (shared.clone(), Handle::current());
        Watchdog { shared, thread: thread::spawn(move || watched.run(&runtime)).thread().clone() }
    }

    pub fn watch<T>(&self, commit: impl FnOnce() -> T) -> T {
        self.shared.progress.fetch_add(1, Ordering::SeqCst);
        if self.shared.asleep.swap(false, Ordering::SeqCst) {
            self.thread.unpark();
        }
        let outcome = commit();
        self.shared.progress.fetch_add(1, Ordering::SeqCst);
        outcome
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        self.thread.unpark();
    }
}

impl WatchdogState {
    fn run(&self, runtime: &Handle) {
        while !self.stopped.load(Ordering::SeqCst) {
            let seen = self.progress.load(Ordering::SeqCst);
            thread::sleep(TICK);
            let unmoved = || self.progress.load(Ordering::SeqCst) == seen;
            let was_committing = seen % 2 == 1;
            if unmoved() && was_committing {
                runtime.spawn(async {});
            } else if unmoved() {
                // An idle server should not wake a hundred times a second. The next commit unparks this thread.
                self.asleep.store(true, Ordering::SeqCst);
                if unmoved() {
                    thread::park();
                }
            }
        }
    }
}
