//! A transaction: a journal of what it has done, all in memory but for staged bodies.
//!
//! A savepoint is a length of the journal. Rolling back undoes the steps beyond it, last first, and the rest of
//! this struct is only an index of the steps that remain.

pub mod parked;
pub mod pending;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use self::pending::{OwnWork, PendingRun, TakenPlaces};
use crate::commit::Commits;
use crate::format::body::{BodyBuilder, Contents};
use crate::format::entry::Entry;
use crate::format::ids::{Address, Id, Position, RunId, UNCOMMITTED};
use crate::format::places::Places;
use crate::format::record::{Action, Change, NewKey, Record, Work};
use crate::live::guards::{Hold, KeyLock, Membership};
use crate::live::locks::Owner;
use crate::live::queue::{LiveQueue, QueueState};
use crate::live::soft_limit::{Share, SoftLimit};
use crate::{Clock, Error, HashMap, Limits, MessageId, Name, Result, Timestamp};

/// Steps' worth of memory that a connection keeps between transactions.
const KEPT_CAPACITY: usize = 16;

/// When all transactions together keep too much in memory, those with more than this share of the usual bound stage
/// their runs, as a divisor. For a smaller one, the extra sync would free next to nothing.
const EARLY_STAGE_DIVISOR: usize = 64;
/// A record takes no more runs once it has this many times the bound, so that a transaction that has just passed the
/// bound is staged with one sync.
const STAGE_RECORD_FACTOR: usize = 2;

pub enum JournalStep {
    Joined(Membership),
    Opened,
    Appended {
        run: usize,
        places: Places,
        size: WorkSize,
    },
    /// There is no hold if the places are the transaction's own, or it had locked them.
    Changed(Change, #[expect(dead_code, reason = "only dropped")] Option<Hold>),
    Keyed(NewKey, #[expect(dead_code, reason = "only dropped")] KeyLock),
}

#[derive(Clone, Copy, Default)]
pub struct WorkSize {
    pub bytes: usize,
    pub entries: usize,
}

impl JournalStep {
    fn size(&self) -> WorkSize {
        match self {
            JournalStep::Joined(_) | JournalStep::Opened => WorkSize::default(),
            JournalStep::Appended { size, .. } => *size,
            JournalStep::Changed(..) | JournalStep::Keyed(..) => WorkSize { bytes: 0, entries: 1 },
        }
    }
}

struct OnQueue {
    name: Name,
    ticket: u64,
    /// The run that was opened last for this queue, if it is still there.
    last_run: Option<usize>,
    has_enqueued: bool,
}

pub struct Transaction {
    pub owner: Arc<Owner>,
    journal: Vec<JournalStep>,
    own: Arc<OwnWork>,
    runs_opened: u64,
    queues: HashMap<Id, OnQueue>,
    keys: HashMap<Id, HashMap<Arc<str>, MessageId>>,
    size: WorkSize,
    /// The bytes of runs from `staged_runs` on, which are in memory.
    buffered: Share,
    staged_runs: usize,
    /// Entries with places that are locked and not removed.
    locked: BTreeSet<Address>,
    /// What remains of the first `indexed_runs` runs, as entries. Only a dequeue from the same queue needs it.
    own_entries: BTreeMap<Address, Arc<Entry>>,
    own_runs: HashMap<RunId, usize>,
    indexed_runs: usize,
    indexed_at: Timestamp,
}

impl Transaction {
    /// `buffered` is the limit on what all transactions keep in memory.
    pub fn new(buffered: &Arc<SoftLimit>, owner: Arc<Owner>, runs_opened: u64) -> Transaction {
        Transaction {
            owner,
            journal: Vec::new(),
            own: Arc::default(),
            runs_opened,
            queues: HashMap::default(),
            keys: HashMap::default(),
            size: WorkSize::default(),
            buffered: Share::new(buffered),
            staged_runs: 0,
            locked: BTreeSet::new(),
            own_entries: BTreeMap::new(),
            own_runs: HashMap::default(),
            indexed_runs: 0,
            indexed_at: Timestamp::default(),
        }
    }

    pub fn steps(&self) -> usize {
        self.journal.len()
    }

    pub fn entries(&self) -> usize {
        self.size.entries
    }

    pub fn runs_opened(&self) -> u64 {
        self.runs_opened
    }

    pub fn record(&mut self, step: JournalStep) {
        let size = step.size();
        self.size = WorkSize { bytes: self.size.bytes + size.bytes, entries: self.size.entries + size.entries };
        self.buffered.set(self.buffered.amount() + size.bytes);
        self.journal.push(step);
    }

    pub fn check_room(&self, more: WorkSize, limits: &Limits) -> Result<()> {
        let (bytes, entries) = (self.size.bytes + more.bytes, self.size.entries + more.entries);
        Error::check_limit(bytes, limits.transaction_bytes, "the transaction", "bytes")?;
        Error::check_limit(entries, limits.transaction_entries, "the transaction", "index entries")
    }

    /// The ticket with which the transaction is on `queue`.
    pub fn ticket(&self, queue: Id) -> Option<u64> {
        self.queues.get(&queue).map(|on| on.ticket)
    }

    pub fn join(&mut self, queue: &Arc<LiveQueue>, state: &mut QueueState) {
        if self.ticket(queue.id).is_none() {
            let membership = Membership::new(queue, state, &self.owner);
            let (name, ticket) = (state.definition.name.clone(), membership.ticket);
            self.queues.insert(queue.id, OnQueue { name, ticket, last_run: None, has_enqueued: false });
            self.record(JournalStep::Joined(membership));
        }
    }

    fn runs_mut(&mut self) -> &mut Vec<PendingRun> {
        &mut Arc::make_mut(&mut self.own).runs
    }

    pub fn run(&mut self, index: usize) -> &mut PendingRun {
        &mut self.runs_mut()[index]
    }

    pub fn last_run(&self, queue: Id) -> Option<usize> {
        self.queues.get(&queue)?.last_run
    }

    pub fn open_run(&mut self, id: RunId, queue: Id, builder: BodyBuilder) -> usize {
        let index = self.own.runs.len();
        self.runs_opened += 1;
        let run = PendingRun::new(id, queue, self.runs_opened, builder);
        self.runs_mut().push(run);
        if let Some(on) = self.queues.get_mut(&queue) {
            (on.last_run, on.has_enqueued) = (Some(index), true);
        }
        self.record(JournalStep::Opened);
        index
    }

    pub fn keyed_message(&self, queue: Id, key: &str) -> Option<MessageId> {
        self.keys.get(&queue)?.get(key).copied()
    }

    pub fn record_key(&mut self, queue: Id, lock: KeyLock, message: MessageId) {
        self.keys.entry(queue).or_default().insert(lock.key.clone(), message);
        self.record(JournalStep::Keyed(NewKey { queue, key: lock.key.clone(), message }, lock));
    }

    pub fn taken(&self, address: Address) -> TakenPlaces {
        self.own.taken(address)
    }

    pub fn record_change(&mut self, change: Change, hold: Option<Hold>) {
        self.update_taken(change, |places| *places |= change.places);
        self.record(JournalStep::Changed(change, hold));
    }

    fn update_taken(&mut self, Change { address, action, .. }: Change, update: impl FnOnce(&mut Places)) {
        let all = &mut Arc::make_mut(&mut self.own).taken;
        let taken = all.entry(address).or_default();
        update(if action == Action::Lock { &mut taken.locked } else { &mut taken.removed });
        let TakenPlaces { locked, removed } = *taken;
        if (locked | removed).is_empty() {
            all.remove(&address);
        }
        if (locked - removed).is_empty() {
            self.locked.remove(&address);
        } else {
            self.locked.insert(address);
        }
        if let Some(run) = address.position.uncommitted_run() {
            self.reindex(run);
        }
    }

    /// Makes the transaction's enqueues on `queue` visible to its own dequeues. It closes their runs, and returns
    /// how many the connection has opened.
    pub fn index_own_runs(&mut self, queue: Id, clock: &dyn Clock) -> u64 {
        if self.queues.get(&queue).is_some_and(|on| on.has_enqueued) {
            self.indexed_at = clock.now();
            for index in self.indexed_runs..self.own.runs.len() {
                self.run(index).close();
                self.own_runs.insert(self.own.runs[index].summary.id, index);
                self.indexed_runs += 1;
                self.reindex(index);
            }
        }
        self.runs_opened
    }

    fn reindex(&mut self, index: usize) {
        let Some(run) = self.own.runs.get(index).filter(|_| index < self.indexed_runs) else { return };
        for addressee in &run.summary.addressees {
            for (priority, mut entry) in
                run.summary.entries(addressee.places, UNCOMMITTED + run.ordinal, self.indexed_at)
            {
                let position = Position::new(priority, UNCOMMITTED + index as u64);
                let address = Address { consumer: addressee.consumer.id, position };
                entry.remove(self.own.taken(address).removed);
                // Expiration counts from a commit that has not happened.
                entry.groups.iter_mut().for_each(|group| group.state.expires_at = None);
                if entry.groups.is_empty() {
                    self.own_entries.remove(&address);
                } else {
                    self.own_entries.insert(address, Arc::new(entry));
                }
            }
        }
    }

    /// The first `limit` positions in `range` at which the transaction has messages that only it can take.
    pub fn own_positions(&self, consumer: Id, range: Range<Position>, limit: usize) -> Vec<Position> {
        let range = Address { consumer, position: range.start }..Address { consumer, position: range.end };
        let enqueued = self.own_entries.range(range.clone()).map(|(address, _)| address).take(limit);
        let mut positions: Vec<_> =
            enqueued.chain(self.locked.range(range).take(limit)).map(|at| at.position).collect();
        positions.sort_unstable();
        positions.truncate(limit);
        positions
    }

    pub fn own_entry(&self, address: Address) -> Option<Arc<Entry>> {
        self.own_entries.get(&address).cloned()
    }

    /// Where a message that this transaction has enqueued sorts.
    pub fn own_position(&self, id: MessageId) -> Option<Position> {
        let index = *self.own_runs.get(&id.run())?;
        let schedule =
            self.own.runs[index].summary.schedules.iter().find(|schedule| schedule.places.contains(id.place()))?;
        Some(Position::new(schedule.sort_priority, UNCOMMITTED + index as u64))
    }

    /// The contents of the run at `position`, if they are not in the store.
    pub fn unwritten(&self, position: Position) -> Option<Contents> {
        self.own.runs.get(position.uncommitted_run()?)?.contents()
    }

    pub fn own_work(&self) -> Arc<OwnWork> {
        self.own.clone()
    }

    /// Whether so much is in memory that it should be staged.
    pub fn is_heavy(&self, stage_bytes: usize) -> bool {
        let buffered = self.buffered.amount();
        buffered > stage_bytes || (buffered > stage_bytes / EARLY_STAGE_DIVISOR && self.buffered.is_overdrawn())
    }

    /// Writes the contents of every run to the store, in records of a bounded size.
    pub async fn stage(&mut self, commits: &Commits, stage_bytes: usize) -> Result<()> {
        while self.staged_runs < self.own.runs.len() {
            let (mut record, mut bytes) = (Vec::new(), 0);
            let runs = &mut Arc::make_mut(&mut self.own).runs;
            while let Some(run) = runs.get_mut(self.staged_runs).filter(|_| bytes <= STAGE_RECORD_FACTOR * stage_bytes)
            {
                self.staged_runs += 1;
                if let Some(contents) = run.stage() {
                    bytes += contents.bytes();
                    record.push((run.summary.id, contents));
                }
            }
            commits.commit(Record::Stage(record)).await?;
        }
        self.buffered.set(0);
        Ok(())
    }

    pub fn work(&mut self) -> Work {
        self.runs_mut().iter_mut().for_each(PendingRun::close);
        let mut work = Work { runs: self.own.runs.iter().map(PendingRun::to_new_run).collect(), ..Work::default() };
        for step in &self.journal {
            match step {
                JournalStep::Joined(Membership { queue, .. }) => {
                    work.queues.push((queue.id, self.queues[&queue.id].name.clone()))
                }
                JournalStep::Changed(change, _) => work.changes.push(*change),
                JournalStep::Keyed(key, _) => work.keys.push(key.clone()),
                JournalStep::Opened | JournalStep::Appended { .. } => {}
            }
        }
        work
    }

    /// Rolls back if the commit is refused.
    #[inline]
    pub async fn commit(&mut self, commits: &Commits) -> Result<()> {
        if self.journal.is_empty() {
            return Ok(());
        }
        let work = self.work();
        if let Err(error) = commits.commit(Record::Commit(work)).await {
            self.roll_back_to(commits, 0).await?;
            return Err(error);
        }
        self.clear();
        Ok(())
    }

    /// Lets go of everything, after a commit.
    fn clear(&mut self) {
        self.journal.clear();
        match Arc::get_mut(&mut self.own) {
            Some(OwnWork { runs, taken }) => {
                runs.clear();
                runs.shrink_to(KEPT_CAPACITY);
                taken.clear();
                taken.shrink_to(KEPT_CAPACITY);
            }
            None => self.own = Arc::default(),
        }
        self.queues.clear();
        self.keys.clear();
        self.locked.clear();
        self.own_entries.clear();
        self.own_runs = HashMap::default();
        (self.size, self.staged_runs, self.indexed_runs) = (WorkSize::default(), 0, 0);
        self.buffered.set(0);
        self.journal.shrink_to(KEPT_CAPACITY);
        self.queues.shrink_to(KEPT_CAPACITY);
    }

    pub async fn roll_back_to(&mut self, commits: &Commits, steps: usize) -> Result<()> {
        // The holds in `undone` last until the attempts are counted.
        let (work, _undone) = self.unwind(steps);
        if !work.is_empty() {
            commits.commit(Record::Commit(work)).await?;
        }
        Ok(())
    }

    /// Takes back the steps of a call whose messages nobody has seen, so no attempt is counted.
    pub fn retract(&mut self, commits: &Commits, steps: usize) {
        let (Work { abandoned, .. }, _) = self.unwind(steps);
        if !abandoned.is_empty() {
            commits.commit_then_drop(Record::Commit(Work { abandoned, ..Work::default() }), Box::new(()));
        }
    }

    /// Undoes the journal beyond `steps`. Returns what that leaves to commit, and the steps with their guards.
    pub fn unwind(&mut self, steps: usize) -> (Work, Vec<JournalStep>) {
        let undone: Vec<_> = self.journal.drain(steps.min(self.journal.len())..).collect();
        let mut work = Work::default();
        for step in undone.iter().rev() {
            let size = step.size();
            self.size = WorkSize { bytes: self.size.bytes - size.bytes, entries: self.size.entries - size.entries };
            match step {
                JournalStep::Joined(membership) => drop(self.queues.remove(&membership.queue.id)),
                JournalStep::Opened => work.abandoned.extend(self.pop_run()),
                JournalStep::Appended { run, places, .. } => {
                    self.run(*run).withdraw(*places);
                    self.reindex(*run);
                }
                JournalStep::Changed(change, _) => {
                    self.update_taken(*change, |places| *places -= change.places);
                    work.changes.extend(change.undone());
                }
                JournalStep::Keyed(NewKey { queue, key, .. }, _) => {
                    self.keys.get_mut(queue).map(|keys| keys.remove(key));
                }
            }
        }
        self.buffered.set(self.buffered.amount().min(self.size.bytes));
        if self.journal.is_empty() {
            self.clear();
        }
        (work, undone)
    }

    /// Returns the run's id if it had been staged.
    fn pop_run(&mut self) -> Option<RunId> {
        let run = self.runs_mut().pop()?;
        self.own_runs.remove(&run.summary.id);
        self.indexed_runs = self.indexed_runs.min(self.own.runs.len());
        self.staged_runs = self.staged_runs.min(self.own.runs.len());
        if let Some(on) = self.queues.get_mut(&run.summary.queue) {
            on.last_run = None;
        }
        run.is_staged().then_some(run.summary.id)
    }
}
