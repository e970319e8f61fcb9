//! The engine as a whole: opening it, what its parts share, and closing it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

use crate::commit::{CommitInbox, Commits, Committer};
use crate::format::ids::{Id, RunId, RunIds};
use crate::format::record::{Action, Record, Work};
use crate::jobs::reclaim::Space;
use crate::jobs::sweep::Unswept;
use crate::jobs::trim::SparseRuns;
use crate::live::Services;
use crate::live::budget::SoftLimit;
use crate::live::guards::Hold;
use crate::live::locks::{Blocker, Owner, WaitGraph};
use crate::live::queue::LiveQueue;
use crate::live::registry::Registry;
use crate::machine::{CatalogEffect, Effects, StateMachine};
use crate::maintenance::disk::Reserve;
use crate::session::prepared::ParkedTransaction;
use crate::store::Store;
use crate::store::open::Purpose;
use crate::{
    Access, Clock, Config, Error, HashSet, Interrupt, Interruption, Latency, Limits, Name, Observer, PreparedInfo,
    Queue, QueueTable, Result, Role, Session, Snapshot, UserType, jobs,
};

/// What sessions, the committer and the jobs share.
pub struct Core {
    pub clock: Arc<dyn Clock>,
    pub limits: Limits,
    pub services: Arc<Services>,
    pub commits: Commits,
    pub registry: RwLock<Registry>,
    pub prepared: Mutex<BTreeMap<String, ParkedTransaction>>,
    pub run_ids: RunIds,
    /// The bytes that open transactions keep in memory.
    pub buffered: Arc<SoftLimit>,
    pub waiter_tickets: AtomicU64,
    /// Held while a subscriber is added or removed, so that an id is not retired between its choice and its use.
    pub subscribing: tokio::sync::Mutex<()>,
    pub unswept: Unswept,
    pub sparse_runs: SparseRuns,
    pub space: Space,
    pub reserve: Reserve,
    /// Ends the jobs.
    pub stop: Interrupt,
    waits: WaitGraph,
    /// Rung when a role loses a right.
    narrowed: Notify,
    waiters: watch::Sender<usize>,
}

impl Core {
    pub fn queue(&self, name: &Name) -> Result<Arc<LiveQueue>> {
        self.registry.read().by_name.get(name).cloned().ok_or_else(|| Error::NoSuchQueue(name.clone()))
    }

    pub fn queue_by_id(&self, id: Id) -> Option<Arc<LiveQueue>> {
        self.registry.read().by_id.get(&id).cloned()
    }

    /// Waits until memory shows all that the store does.
    #[inline]
    pub async fn settled(&self) {
        self.commits.published(self.services.store.version()).await;
    }

    /// Commits `action` on held places, outside any transaction, and returns how many messages it changed.
    pub async fn commit_holds(&self, holds: Vec<Hold>, action: Action) -> Result<u64> {
        if holds.is_empty() {
            return Ok(0);
        }
        let changes = holds.iter().map(|hold| hold.change(action)).collect();
        self.commits.commit(Record::Commit(Work { changes, ..Work::default() })).await
    }

    /// Waits for another transaction, for as long as the call is `allowed`.
    pub async fn wait_for(
        &self,
        waiter: &Owner,
        blocker: Blocker,
        interrupt: &Interrupt,
        allowed: impl Fn() -> Result<()>,
    ) -> Result<()> {
        let mut wait = std::pin::pin!(self.waits.wait(waiter, blocker, interrupt, || self.count_waiter()));
        loop {
            let narrowed = self.narrowed.notified();
            allowed()?;
            tokio::select! {
                outcome = &mut wait => return outcome,
                () = narrowed => {}
            }
        }
    }

    /// Counts a call as waiting until the result is dropped.
    pub fn count_waiter(&self) -> impl Drop + Send {
        struct Asleep<'a>(&'a watch::Sender<usize>);
        impl Drop for Asleep<'_> {
            fn drop(&mut self) {
                self.0.send_modify(|count| *count -= 1);
            }
        }
        self.waiters.send_modify(|count| *count += 1);
        Asleep(&self.waiters)
    }

    /// Makes a synced batch visible.
    pub fn publish(&self, mut effects: Effects) {
        if !effects.catalog.is_empty() {
            let mut registry = self.registry.write();
            for effect in effects.catalog {
                if let CatalogEffect::ConsumerRetired { consumer, .. } = effect {
                    self.unswept.add(consumer);
                }
                registry.publish(effect, &self.services);
            }
            if effects.narrowed {
                registry.by_id.values().for_each(|queue| queue.lock().wake_all());
                self.narrowed.notify_waiters();
            }
        }
        effects.lanes.sort_by_key(|effect| effect.queue);
        let mut lanes = effects.lanes.into_iter().peekable();
        while let Some(id) = lanes.peek().map(|effect| effect.queue) {
            let changes = std::iter::from_fn(|| lanes.next_if(|effect| effect.queue == id)).map(|effect| effect.change);
            match self.queue_by_id(id) {
                Some(queue) => queue.publish(changes),
                None => changes.for_each(drop),
            }
        }
        if let Some(moment) = effects.earliest_timer {
            self.services.alarm.set(moment);
        }
        effects.freed.iter().for_each(|run| self.services.store.evict_body(*run));
        self.sparse_runs.note(&effects.thinned, &effects.freed, self.clock.now());
        self.space.note(effects.totals.live_bytes, effects.freed_bytes);
    }
}

/// An open store. Clones share it, and it closes when the last one, and every session and view, has gone.
#[derive(Clone)]
pub struct Engine(Arc<EngineParts>);

struct EngineParts {
    core: Arc<Core>,
    jobs: tokio::sync::Mutex<JoinSet<()>>,
    committer: tokio::sync::Mutex<JoinSet<()>>,
}

impl Engine {
    /// Creates the directory, with mode 0700, if it is missing.
    pub async fn open(config: Config) -> Result<Engine> {
        let (core, machine, inbox) = tokio::task::block_in_place(|| recover(config))?;
        let abandoned = orphans(&machine);
        let (mut jobs, mut committer) = (JoinSet::new(), JoinSet::new());
        committer.spawn(Committer::new(core.clone(), machine, inbox).run());
        for abandoned in abandoned.chunks(jobs::STEP_MESSAGES) {
            core.commits.commit(Record::Commit(Work { abandoned: abandoned.to_vec(), ..Work::default() })).await?;
        }
        jobs::start(&core, &mut jobs);
        Ok(Engine(Arc::new(EngineParts { core, jobs: jobs.into(), committer: committer.into() })))
    }

    /// Finishes the commits that have been handed over. Later ones get [`Error::Closed`].
    pub async fn close(&self) -> Result<()> {
        let (core, mut jobs) = (self.core(), self.0.jobs.lock().await);
        core.stop.fire(Interruption::ShuttingDown);
        core.commits.close();
        self.0.committer.lock().await.join_next().await;
        core.services.store.stop_compacting();
        while jobs.join_next().await.is_some() {}
        core.services.store.sync_mark()
    }

    pub(crate) fn core(&self) -> &Arc<Core> {
        &self.0.core
    }

    /// Resolves if a write, a sync or a background job fails. The process should then exit, so that recovery runs.
    pub async fn failed(&self) -> Error {
        self.core().commits.failed().await
    }

    pub fn clock(&self) -> &Arc<dyn Clock> {
        &self.core().clock
    }

    pub fn limits(&self) -> &Limits {
        &self.core().limits
    }

    /// Only the first observer is kept.
    pub fn observe(&self, observer: Arc<dyn Observer>) {
        self.core().services.observer.get_or_init(|| observer);
    }

    pub fn session(&self, pid: i32, access: Access, interrupt: Interrupt) -> Session {
        Session::new(self.clone(), pid, access, interrupt)
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot::new(self.core().services.store.clone())
    }

    /// Returns once the background jobs have done all that is due by the clock.
    pub async fn run_due_timers(&self) -> Result<()> {
        jobs::timers::run_due(self.core()).await?;
        jobs::sweep::run_due(self.core()).await?;
        jobs::trim::run_due(self.core()).await?;
        jobs::dedup::run_due(self.core());
        Ok(())
    }

    /// Log syncs since the start.
    pub fn syncs(&self) -> u64 {
        self.core().services.store.syncs()
    }

    /// Calls that are asleep, waiting for a message or for another transaction.
    pub fn waiters(&self) -> usize {
        *self.core().waiters.borrow()
    }

    /// Resolves when exactly `count` calls are asleep.
    pub async fn waiters_reach(&self, count: usize) {
        let _ = self.core().waiters.subscribe().wait_for(|waiters| *waiters == count).await;
    }

    /// Random, the same at every start, and never shown to clients.
    pub fn secret(&self) -> &[u8] {
        &self.core().services.store.identity
    }

    pub fn commit_latency(&self) -> Latency {
        self.core().commits.latency.read()
    }

    pub fn access(&self, role: &str) -> Option<Access> {
        self.core().registry.read().roles.get(role).cloned()
    }

    pub fn role(&self, name: &str) -> Option<Arc<Role>> {
        self.access(name)?.role()
    }

    pub fn roles(&self) -> Vec<Arc<Role>> {
        self.core().registry.read().roles.values().filter_map(Access::role).collect()
    }

    /// Creates a superuser, or makes an existing role one and sets its password. No client can reach this.
    pub async fn set_superuser(&self, name: &str, verifier: String) -> Result<()> {
        let record = Record::Superuser { id: self.core().services.new_id(), name: name.to_owned(), verifier };
        self.core().commits.commit(record).await.map(drop)
    }

    /// `name` is in lower case.
    pub fn user_type(&self, name: &str) -> Option<Arc<UserType>> {
        self.core().registry.read().types.get(name).cloned()
    }

    pub fn user_types(&self) -> Vec<Arc<UserType>> {
        self.core().registry.read().types.values().cloned().collect()
    }

    /// `name` is in lower case.
    pub fn table(&self, name: &str) -> Option<Arc<QueueTable>> {
        self.core().registry.read().tables.get(name).cloned()
    }

    pub fn tables(&self) -> Vec<Arc<QueueTable>> {
        self.core().registry.read().tables.values().cloned().collect()
    }

    /// `name` is in lower case.
    pub fn queue(&self, name: &str) -> Option<Arc<Queue>> {
        self.core().registry.read().by_name.get(name).map(|queue| queue.definition())
    }

    /// In the order in which they were made.
    pub fn queues(&self) -> Vec<Arc<Queue>> {
        self.core().registry.read().by_id.values().map(|queue| queue.definition()).collect()
    }

    /// Rises with every change to roles, grants, types, queue tables, queues and subscribers.
    pub fn catalog_version(&self) -> u64 {
        self.core().registry.read().version
    }

    pub fn prepared(&self) -> Vec<PreparedInfo> {
        self.core().prepared.lock().values().map(|parked| parked.info.clone()).collect()
    }
}

/// Reads the catalog, the counters and the prepared transactions. Its cost does not depend on the backlog.
fn recover(Config { directory, clock, limits, tuning }: Config) -> Result<(Arc<Core>, StateMachine, CommitInbox)> {
    let store = Arc::new(Store::open(&directory, &tuning, Purpose::Write)?);
    store.let_keys_expire(clock.clone());
    let reserve = Reserve::new(directory, limits.free_disk_bytes);
    if tuning.prime_log {
        store.prime(reserve.measure().saturating_sub(limits.free_disk_bytes))?;
    }
    let machine = StateMachine::load(store.reader())?;
    let (commits, inbox) = Commits::new(store.version());
    let buffered = SoftLimit::new(tuning.buffered_bytes);
    let services = Arc::new(Services::new(store, tuning, machine.totals.last_id));
    let core = Core {
        clock,
        limits,
        commits,
        registry: RwLock::new(Registry::load(&machine, &services)),
        services,
        prepared: Mutex::default(),
        run_ids: RunIds::new(),
        buffered,
        waiter_tickets: AtomicU64::new(0),
        subscribing: Default::default(),
        unswept: Unswept::default(),
        sparse_runs: SparseRuns::default(),
        space: Space::new(machine.totals.live_bytes),
        reserve,
        stop: Interrupt::default(),
        waits: WaitGraph::default(),
        narrowed: Notify::new(),
        waiters: watch::Sender::new(0),
    };
    for (gid, prepared) in &machine.prepared {
        let parked = ParkedTransaction::recover(&core, &machine, prepared)?;
        core.prepared.lock().insert(gid.clone(), parked);
    }
    machine.retired.iter().filter(|(_, swept)| !**swept).for_each(|(consumer, _)| core.unswept.add(*consumer));
    Ok((Arc::new(core), machine, inbox))
}

/// Runs that were staged by transactions that neither committed nor prepared.
fn orphans(machine: &StateMachine) -> Vec<RunId> {
    let prepared: HashSet<_> =
        machine.prepared.values().flat_map(|prepared| &prepared.work.runs).map(|run| run.summary.id).collect();
    machine.staged.keys().filter(|run| !prepared.contains(run)).copied().collect()
}
