//! The committer's loop: gather records, apply them, commit the batch, publish it, and answer.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use tokio::sync::OwnedMutexGuard;

use super::pacing::Pacing;
use super::watchdog::Watchdog;
use super::weight::weight;
use super::{CommitInbox, CommitRequest, Commits, Done, Submission};
use crate::cache::CachedStore;
use crate::failure::ensure;
use crate::format::record::Record;
use crate::machine::{Applier, Effects, StateMachine};
use crate::storage::BatchWriter;
use crate::{Clock, Error, Result};

/// A batch takes no more records once it has this much work, in the units of [`weight`]. The sync is a small part of
/// such a batch, so a larger one would gain nothing, and keep its first record waiting.
const MAX_BATCH_WEIGHT: usize = 16 << 20;

pub struct Committer<P> {
    machine: StateMachine,
    store: Arc<CachedStore>,
    writer: OwnedMutexGuard<BatchWriter>,
    clock: Arc<dyn Clock>,
    /// Makes a synced batch visible in memory.
    publish: P,
    commits: Arc<Commits>,
    inbox: CommitInbox,
    open: bool,
    gathered: Gathered,
    pacing: Pacing,
}

/// The records of the next batch.
#[derive(Default)]
struct Gathered {
    records: Vec<Record>,
    /// Who waits for each of them.
    waiting: Vec<Done>,
    weight: usize,
}

impl<P: FnMut(Effects)> Committer<P> {
    pub fn new(
        machine: StateMachine,
        store: Arc<CachedStore>,
        writer: OwnedMutexGuard<BatchWriter>,
        clock: Arc<dyn Clock>,
        (commits, inbox): (Arc<Commits>, CommitInbox),
        publish: P,
    ) -> Committer<P> {
        let (gathered, pacing) = (Gathered::default(), Pacing::new());
        Committer { machine, store, writer, clock, publish, commits, inbox, open: true, gathered, pacing }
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
                Ok(Err(error)) => return self.commits.fail(error),
                Err(_) => return self.commits.fail(Error::Io("the committer panicked".into())),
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
        self.gathered.weight += weight(&record, &self.machine);
        self.gathered.records.push(record);
        self.gathered.waiting.push(done);
    }

    async fn gather(&mut self) {
        let mut gathering = self.pacing.begin();
        loop {
            while self.open && self.gathered.weight < MAX_BATCH_WEIGHT {
                match self.inbox.0.try_recv() {
                    Ok(CommitRequest::Commit(next)) => self.add(next),
                    Ok(CommitRequest::Close) => self.open = false,
                    Err(_) => break,
                }
            }
            if !self.open || !gathering.wants_more(self.gathered.records.len(), self.gathered.weight) {
                return;
            }
            // Every connection that has input gets its turn.
            tokio::task::yield_now().await;
        }
    }

    /// Commits in place, or after handing this thread's connections to another.
    fn commit_somewhere(&mut self, watchdog: &Watchdog) -> Result<()> {
        let (records, weight, started) =
            (self.gathered.records.len(), std::mem::take(&mut self.gathered.weight), Instant::now());
        let outcome = if self.pacing.allows_in_place(weight) {
            watchdog.watch(|| self.commit())
        } else {
            tokio::task::block_in_place(|| self.commit())
        };
        let took = started.elapsed();
        self.pacing.note_batch(records + self.inbox.0.len(), weight, took);
        self.commits.latency.note(took);
        outcome
    }

    /// On an error the submissions stay unanswered until the failure has been reported, so that they learn its cause.
    fn commit(&mut self) -> Result<()> {
        let Committer { machine, store, writer, clock, publish, commits, gathered, .. } = self;
        let mut applier = Applier::new(machine, store, clock.now());
        let mut outcomes = Vec::with_capacity(gathered.records.len());
        for record in gathered.records.drain(..) {
            match applier.apply(record) {
                // These can leave a record half applied. Any other error refuses one record, which has changed nothing.
                Err(error @ (Error::Damaged(_) | Error::Io(_) | Error::Failed(_))) => return Err(error),
                outcome => outcomes.push(outcome),
            }
        }
        let (batch, effects) = applier.finish()?;
        batch.commit(writer, effects.totals.batches)?;
        ensure(store.version() == effects.totals.batches, "a batch is published only once it is synced")?;
        machine.share_leased(&effects, store);
        publish(effects);
        commits.note_published(store.version());
        for (done, outcome) in gathered.waiting.drain(..).zip(outcomes) {
            if let Done::Reply(reply) = done {
                let _ = reply.send(outcome);
            }
        }
        Ok(())
    }
}
