//! The committer: the one task that writes to the log and the store.
//!
//! Invariants:
//! - All waiting records go into one batch and one sync. Each is applied to the state that the ones before it left.
//! - Nothing is published or answered until that sync has returned.
//! - A record that has been handed over cannot be cancelled.
//! - After a failed write nothing more is answered with success, since memory may be ahead of the disk.

mod committer;
pub mod latency;
mod pacing;
mod watchdog;
mod weight;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::{Notify, mpsc, oneshot};

pub use self::committer::Committer;
use self::latency::Histogram;
use crate::cache::CachedStore;
use crate::failure::StorageFailure;
use crate::format::record::{Action, Record, Work};
use crate::live::guards::Hold;
use crate::{Error, Result};

#[expect(clippy::large_enum_variant, reason = "all but one are commits")]
enum CommitRequest {
    Commit(Submission),
    Close,
}

struct Submission {
    record: Record,
    done: Done,
}

enum Done {
    Reply(oneshot::Sender<Result<u64>>),
    /// Nobody waits: the holds in here are released once the record is published.
    Release(#[expect(dead_code, reason = "only dropped")] Box<dyn Send>),
}

/// The handle through which everything else reaches the committer.
pub struct Commits {
    requests: mpsc::UnboundedSender<CommitRequest>,
    /// The last batch that memory shows.
    published: AtomicU64,
    caught_up: Notify,
    failure: Arc<StorageFailure>,
    pub latency: Histogram,
}

pub struct CommitInbox(mpsc::UnboundedReceiver<CommitRequest>);

impl Commits {
    /// Memory shows every batch up to `version`.
    pub fn new(version: u64, failure: Arc<StorageFailure>) -> (Arc<Commits>, CommitInbox) {
        let (requests, inbox) = mpsc::unbounded_channel();
        let (published, latency) = (AtomicU64::new(version), Histogram::default());
        (Arc::new(Commits { requests, published, caught_up: Notify::new(), failure, latency }), CommitInbox(inbox))
    }

    /// Returns, once the record is durable and published, how many messages it changed.
    #[inline]
    pub async fn commit(&self, record: Record) -> Result<u64> {
        let (reply, outcome) = oneshot::channel();
        self.send(CommitRequest::Commit(Submission { record, done: Done::Reply(reply) }));
        // The committer has ended without answering: it has failed, or else it was closed.
        outcome.await.unwrap_or_else(|_| self.failure.check().and(Err(Error::Closed)))
    }

    /// Commits `action` on held places, outside any transaction, and returns how many messages it changed.
    pub async fn commit_holds(&self, holds: Vec<Hold>, action: Action) -> Result<u64> {
        if holds.is_empty() {
            return Ok(0);
        }
        let changes = holds.iter().map(|hold| hold.change(action)).collect();
        self.commit(Record::Commit(Work { changes, ..Work::default() })).await
    }

    /// For callers that cannot wait. `guard` is dropped once the record is published.
    pub fn commit_then_drop(&self, record: Record, guard: Box<dyn Send>) {
        self.send(CommitRequest::Commit(Submission { record, done: Done::Release(guard) }));
    }

    /// Ends the committer after the records already handed over.
    pub fn close(&self) {
        self.send(CommitRequest::Close);
    }

    fn send(&self, request: CommitRequest) {
        // If the committer has ended, dropping the request tells whoever waits for it.
        let _ = self.requests.send(request);
    }

    fn fail(&self, cause: Error) {
        self.failure.report(cause);
        // Nothing more will be published, so nobody may wait for it.
        self.note_published(u64::MAX);
    }

    fn note_published(&self, version: u64) {
        self.published.fetch_max(version, Ordering::SeqCst);
        self.caught_up.notify_waiters();
    }

    /// Waits out the moment in which the store has a batch and memory does not yet, so that whoever has seen part of
    /// a commit goes on to see all of it.
    #[inline]
    pub async fn settled(&self, store: &CachedStore) {
        let version = store.version();
        let behind = || self.published.load(Ordering::SeqCst) < version;
        while behind() {
            let caught_up = self.caught_up.notified();
            if behind() {
                caught_up.await;
            }
        }
    }
}
