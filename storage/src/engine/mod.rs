//! The engine as a whole: the parts that serve one open [`Storage`], and starting and closing them.
//!
//! No part knows the engine. Only the calls that clients make do, and they pick from it the parts that they need.

mod catalog;
mod publish;
mod rights;
mod start;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use self::rights::Readable;
use crate::cache::CachedStore;
use crate::commit::Commits;
use crate::format::ids::{Id, IdCounter, RunIds};
use crate::jobs::Jobs;
use crate::live::alarm::Alarm;
use crate::live::registry::Registry;
use crate::live::soft_limit::SoftLimit;
use crate::live::waits::Waits;
use crate::storage::disk::DiskReserve;
use crate::tasks::TaskGroup;
use crate::transaction::parked::ParkedTransaction;
use crate::{Clock, Config, Disk, Error, Latency, Limits, Observer, Result, Snapshot, Storage, Tuning};

/// Clones share it. It ends when the last one, and every session, has gone.
#[derive(Clone)]
pub struct Engine(Arc<EngineParts>);

struct EngineParts {
    store: Arc<CachedStore>,
    registry: Arc<Registry>,
    waits: Arc<Waits>,
    commits: Arc<Commits>,
    ids: Arc<IdCounter>,
    run_ids: RunIds,
    buffered: Arc<SoftLimit>,
    parked: Mutex<BTreeMap<String, ParkedTransaction>>,
    subscribing: tokio::sync::Mutex<()>,
    jobs: Jobs,
    /// The committer and the jobs.
    tasks: TaskGroup,
    /// The last batch before this engine's first.
    started_at: u64,
    on_close: OnClose,
    storage: Storage,
}

#[derive(PartialEq)]
enum OnClose {
    CloseStorage,
    LeaveStorageOpen,
}

impl Engine {
    /// Opens storage for this engine alone, which closes with it. See [`Storage::open`].
    pub async fn open(config: Config) -> Result<Engine> {
        let storage = Storage::open(config).await?;
        let outcome = start::start(&storage, OnClose::CloseStorage).await;
        if outcome.is_err() {
            // This frees the directory before the caller tries again. The first error is the one to report.
            let _ = storage.close().await;
        }
        outcome
    }

    /// Starts an engine on storage that will outlive it. It begins as after a crash: with all that was committed or
    /// prepared, and with no holds, waiters or caches. Fails with [`Error::Locked`] until the last engine has closed.
    pub async fn start(storage: &Storage) -> Result<Engine> {
        start::start(storage, OnClose::LeaveStorageOpen).await
    }

    /// Finishes the commits that have been handed over. Later ones get [`Error::Closed`], and so nothing that this
    /// engine's sessions go on to do can reach the log.
    pub async fn close(&self) -> Result<()> {
        self.0.tasks.ask_to_stop();
        self.commits().close();
        self.0.tasks.join().await;
        if self.0.on_close == OnClose::CloseStorage { self.0.storage.close().await } else { Ok(()) }
    }

    /// Resolves if a write, a sync or a background job fails, or an invariant is broken. Nothing more is committed,
    /// and the process should exit, so that recovery runs.
    pub async fn failed(&self) -> Error {
        self.0.storage.failure.wait().await
    }

    pub fn clock(&self) -> &Arc<dyn Clock> {
        &self.0.storage.config.clock
    }

    pub fn limits(&self) -> &Limits {
        &self.0.storage.config.limits
    }

    /// Only the first observer is kept.
    pub fn observe(&self, observer: Arc<dyn Observer>) {
        self.registry().observe(observer);
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot::new(self.0.storage.store.clone())
    }

    /// Returns once the background jobs have done all that is due by the clock.
    pub async fn run_due_timers(&self) -> Result<()> {
        self.0.storage.reclaimer.reclaim_dedup_keys();
        self.0.jobs.run_due(self.0.tasks.stop_signal()).await
    }

    /// Log syncs since the start.
    pub fn syncs(&self) -> u64 {
        self.store().version() - self.0.started_at
    }

    /// Calls that are asleep, waiting for a message or for another transaction.
    pub fn waiters(&self) -> usize {
        self.waits().asleep()
    }

    /// Resolves when exactly `count` calls are asleep.
    pub async fn waiters_reach(&self, count: usize) {
        self.waits().asleep_reach(count).await;
    }

    /// Random, the same at every start, and never shown to clients.
    pub fn secret(&self) -> &[u8] {
        self.0.storage.store.identity()
    }

    pub fn commit_latency(&self) -> Latency {
        self.commits().latency.read()
    }

    /// It lists the data directory, and so may block.
    pub fn disk(&self) -> Disk {
        self.0.storage.disk()
    }
}

/// The parts that calls pick from.
impl Engine {
    pub(crate) fn store(&self) -> &Arc<CachedStore> {
        &self.0.store
    }

    pub(crate) fn registry(&self) -> &Arc<Registry> {
        &self.0.registry
    }

    pub(crate) fn commits(&self) -> &Commits {
        &self.0.commits
    }

    pub(crate) fn waits(&self) -> &Waits {
        &self.0.waits
    }

    pub(crate) fn alarm(&self) -> &Alarm {
        &self.0.jobs.timers.alarm
    }

    pub(crate) fn reserve(&self) -> &DiskReserve {
        &self.0.storage.reserve
    }

    pub(crate) fn tuning(&self) -> &Tuning {
        &self.0.storage.config.tuning
    }

    pub(crate) fn new_id(&self) -> Id {
        self.0.ids.next()
    }

    pub(crate) fn run_ids(&self) -> &RunIds {
        &self.0.run_ids
    }

    /// The bytes that open transactions keep in memory.
    pub(crate) fn buffered(&self) -> &Arc<SoftLimit> {
        &self.0.buffered
    }

    /// The prepared transactions, by their identifiers.
    pub(crate) fn parked(&self) -> &Mutex<BTreeMap<String, ParkedTransaction>> {
        &self.0.parked
    }

    /// Held while a subscriber is added or removed, so that an id is not retired between its choice and its use.
    pub(crate) fn subscribing(&self) -> &tokio::sync::Mutex<()> {
        &self.0.subscribing
    }
}
