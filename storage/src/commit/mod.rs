//! The committer: the one task that writes to the store.
//!
//! Invariants:
//! - All waiting records go into one batch and one sync. Each is applied to the state that the ones before it left.
//! - Nothing is published or answered until that sync has returned.
//! - A record that has been handed over cannot be cancelled.
//! - After a failed write nothing more is answered with success, since memory may be ahead of the disk.

pub mod latency;
mod pacing;
mod watchdog;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use tokio::sync::{Notify, mpsc, oneshot, watch};

use self::latency::Histogram;
use self::pacing::{MAX_IN_PLACE_WEIGHT, Pacing};
use self::watchdog::Watchdog;
use crate::engine::Core;
use crate::format::record::{NewRun, PreparedWork, Record, Work};
use crate::machine::{Applier, StateMachine};
use crate::store::WRITE_WEIGHT;
use crate::{Error, Result};

/// A batch takes no more records once it has this much work, in the units of [`weight`].
const MAX_BATCH_WEIGHT: usize = 16 << 20;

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
    /// The store's version as far as memory reflects it.
    published: AtomicU64,
    caught_up: Notify,
    failure: watch::Sender<Option<Error>>,
    pub latency: Histogram,
}

pub struct CommitInbox(mpsc::UnboundedReceiver<CommitRequest>);

impl Commits {
    pub fn new(version: u64) -> (Commits, CommitInbox) {
        let (requests, inbox) = mpsc::unbounded_channel();
        let failure = watch::Sender::new(None);
        let (published, latency) = (AtomicU64::new(version), Histogram::default());
        (Commits { requests, published, caught_up: Notify::new(), failure, latency }, CommitInbox(inbox))
    }

    /// Returns, once the record is durable and published, how many messages it changed.
    #[inline]
    pub async fn commit(&self, record: Record) -> Result<u64> {
        let (reply, outcome) = oneshot::channel();
        self.send(CommitRequest::Commit(Submission { record, done: Done::Reply(reply) }));
        outcome.await.unwrap_or_else(|_| {
            Err(self.failure.borrow().as_ref().map_or(Error::Closed, |cause| Error::Failed(cause.to_string())))
        })
    }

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

    pub fn fail(&self, cause: Error) {
        tracing::error!(%cause, "the store has failed and accepts no more commits");
        self.failure.send_replace(Some(cause));
        self.published.store(u64::MAX, Ordering::SeqCst);
        self.caught_up.notify_waiters();
        self.close();
    }

    pub async fn failed(&self) -> Error {
        let mut failure = self.failure.subscribe();
        match failure.wait_for(Option::is_some).await.as_deref() {
            // A restart would not mend this one.
            Ok(Some(Error::Damaged(cause))) => Error::Damaged(cause.clone()),
            Ok(Some(cause)) => Error::Failed(cause.to_string()),
            _ => Error::Closed,
        }
    }

    /// Waits out the moment in which the store has `version` and memory does not yet, so that whoever has seen
    /// part of a commit goes on to see all of it.
    pub async fn published(&self, version: u64) {
        let behind = || self.published.load(Ordering::SeqCst) < version;
        while behind() {
            let caught_up = self.caught_up.notified();
            if behind() {
                caught_up.await;
            }
        }
    }
}

pub struct Committer {
    core: Arc<Core>,
    machine: StateMachine,
    inbox: CommitInbox,
    open: bool,
    /// The batch being gathered, who waits for each record, and their weight.
    records: Vec<Record>,
    waiting: Vec<Done>,
    weight: usize,
    pacing: Pacing,
}

impl Committer {
    pub fn new(core: Arc<Core>, machine: StateMachine, inbox: CommitInbox) -> Committer {
        let (records, waiting) = (Vec::new(), Vec::new());
        Committer { core, machine, inbox, open: true, records, waiting, weight: 0, pacing: Pacing::new() }
    }

    pub async fn run(mut self) {
        let watchdog = Watchdog::start();
        while self.open
            && let Some(CommitRequest::Commit(first)) = self.next_request().await
        {
            self.add(first);
            self.gather().await;
            // A panic leaves the machine's state unknown, just as a failed write does.
            match catch_unwind(AssertUnwindSafe(|| self.commit_somewhere(&watchdog))) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => return self.core.commits.fail(error),
                Err(_) => return self.core.commits.fail(Error::Io("the committer panicked".into())),
            }
        }
    }

    async fn next_request(&mut self) -> Option<CommitRequest> {
        let started = Instant::now();
        while self.inbox.0.is_empty() && self.pacing.lingers(started) {
            tokio::task::yield_now().await;
        }
        let request = self.inbox.0.recv().await;
        self.pacing.note_pause(started.elapsed());
        request
    }

    fn add(&mut self, Submission { record, done }: Submission) {
        self.weight += weight(&record, &self.machine);
        self.records.push(record);
        self.waiting.push(done);
    }

    async fn gather(&mut self) {
        let mut gathering = self.pacing.begin();
        loop {
            while self.open && self.weight < MAX_BATCH_WEIGHT {
                match self.inbox.0.try_recv() {
                    Ok(CommitRequest::Commit(next)) => self.add(next),
                    Ok(CommitRequest::Close) => self.open = false,
                    Err(_) => break,
                }
            }
            if !self.open || !gathering.wants_more(self.records.len(), self.weight) {
                return;
            }
            // Every connection that has input gets its turn.
            tokio::task::yield_now().await;
        }
    }

    fn commit_somewhere(&mut self, watchdog: &Watchdog) -> Result<()> {
        let (records, weight, started) = (self.records.len(), std::mem::take(&mut self.weight), Instant::now());
        let outcome = if self.pacing.allows_in_place(weight) {
            watchdog.watch(|| self.commit())
        } else {
            tokio::task::block_in_place(|| self.commit())
        };
        let took = started.elapsed();
        self.pacing.note(records + self.inbox.0.len(), weight, took);
        self.core.commits.latency.note(took);
        outcome
    }

    /// On an error the submissions stay unanswered until the failure has been recorded.
    fn commit(&mut self) -> Result<()> {
        let Committer { core, machine, records, waiting, .. } = self;
        let store = &core.services.store;
        let mut applier = Applier::new(machine, store, core.clock.now());
        let mut outcomes = Vec::with_capacity(records.len());
        for record in records.drain(..) {
            match applier.apply(record) {
                Err(error @ (Error::Damaged(_) | Error::Io(_) | Error::Failed(_))) => return Err(error),
                outcome => outcomes.push(outcome),
            }
        }
        let (batch, effects) = applier.finish();
        let bytes = batch.bytes();
        store.commit(batch, effects.totals.batches)?;
        machine.share_leased(&effects, store);
        core.reserve.note_written(bytes);
        core.publish(effects);
        core.commits.published.fetch_max(store.version(), Ordering::SeqCst);
        core.commits.caught_up.notify_waiters();
        for (done, outcome) in waiting.drain(..).zip(outcomes) {
            if let Done::Reply(reply) = done {
                let _ = reply.send(outcome);
            }
        }
        Ok(())
    }
}

/// Roughly what applying a record costs, in bytes of payload.
fn weight(record: &Record, machine: &StateMachine) -> usize {
    match record {
        Record::Commit(work) | Record::Prepare(PreparedWork { work, .. }) => work_weight(work),
        Record::FinishPrepared { gid, .. } => {
            machine.prepared.get(gid).map_or(0, |prepared| work_weight(&prepared.work))
        }
        Record::Stage(runs) => runs.iter().map(|(_, contents)| contents.bytes()).sum(),
        Record::Catalog { .. } | Record::Superuser { .. } | Record::Trim { .. } => WRITE_WEIGHT,
        Record::Sweep { .. } => MAX_IN_PLACE_WEIGHT + 1,
    }
}

fn work_weight(work: &Work) -> usize {
    let runs = work.runs.iter().map(|NewRun { summary, contents }| {
        summary.claims.len() * summary.schedules.len() * WRITE_WEIGHT
            + contents.as_ref().map_or(WRITE_WEIGHT, |contents| contents.bytes())
    });
    runs.sum::<usize>() + (work.changes.len() + work.keys.len() + work.abandoned.len()) * WRITE_WEIGHT
}
