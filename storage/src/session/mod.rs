//! One connection's calls. Each is atomic: if it fails, it has changed nothing.

mod admin;
pub mod dequeue;
mod enqueue;
mod examine;
mod leases;
mod navigation;
pub mod options;
mod prepared;
mod purge;
mod roles;
mod search;
mod skipped;
mod types;
mod waiting;
mod walk;

use self::navigation::Navigator;
use self::options::Visibility;
use crate::format::ids::Id;
use crate::format::record::Record;
use crate::live::locks::Owner;
use crate::transaction::Transaction;
use crate::{Access, Engine, HashMap, Interrupt, Result, Snapshot, View};

/// A step of a journal, with its hold or key and their indexes.
const STEP_BYTES: usize = 384;
/// What an index entry, with a key of the greatest length, takes while it is committed.
const ENTRY_BYTES: usize = 384;

/// It always has a current transaction. Dropping it rolls that back.
pub struct Session {
    engine: Engine,
    access: Access,
    interrupt: Interrupt,
    transactions: Transactions,
    /// Navigation, by consumer.
    navigators: HashMap<Id, Navigator>,
}

struct Transactions {
    current: Transaction,
    /// For one IMMEDIATE call at a time, and empty between calls.
    immediate: Transaction,
}

impl Transactions {
    fn of(&mut self, visibility: Visibility) -> &mut Transaction {
        match visibility {
            Visibility::OnCommit => &mut self.current,
            Visibility::Immediate => &mut self.immediate,
        }
    }
}

/// Valid until the transaction ends or is rolled back to an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Savepoint(usize);

impl Engine {
    pub fn session(&self, pid: i32, access: Access, interrupt: Interrupt) -> Session {
        let owner = Owner::new(Some(pid));
        let [current, immediate] = [(); 2].map(|()| Transaction::new(self.buffered(), owner.clone(), 0));
        let transactions = Transactions { current, immediate };
        Session { engine: self.clone(), access, interrupt, transactions, navigators: HashMap::default() }
    }
}

impl Session {
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn access(&self) -> &Access {
        &self.access
    }

    pub fn interrupt(&self) -> &Interrupt {
        &self.interrupt
    }

    /// About what the transaction keeps in memory beside its payloads, which the engine bounds itself.
    pub fn held_bytes(&self) -> usize {
        let current = &self.transactions.current;
        current.steps() * STEP_BYTES + current.entries() * ENTRY_BYTES
    }

    pub fn has_work(&self) -> bool {
        self.transactions.current.steps() > 0
    }

    /// Returns once the work is durable and everyone sees it. On an error the transaction is rolled back.
    #[inline]
    pub async fn commit(&mut self) -> Result<()> {
        let outcome = self.transactions.current.commit(self.engine.commits()).await;
        outcome.inspect_err(|_| self.reset_navigation())
    }

    /// Also resets navigation.
    pub async fn rollback(&mut self) -> Result<()> {
        self.reset_navigation();
        self.transactions.current.roll_back_to(self.engine.commits(), 0).await
    }

    pub fn savepoint(&self) -> Savepoint {
        Savepoint(self.transactions.current.steps())
    }

    /// Resets navigation if there is anything to undo.
    pub async fn rollback_to(&mut self, Savepoint(steps): Savepoint) -> Result<()> {
        if steps < self.transactions.current.steps() {
            self.reset_navigation();
        }
        self.transactions.current.roll_back_to(self.engine.commits(), steps).await
    }

    pub fn reset_navigation(&mut self) {
        self.navigators.clear();
    }

    /// `snapshot`, with this transaction's work so far.
    pub fn view(&self, snapshot: Snapshot) -> View {
        View {
            store: self.engine.store().clone(),
            registry: self.engine.registry().clone(),
            clock: self.engine.clock().clone(),
            access: self.access.clone(),
            snapshot,
            own: self.transactions.current.own_work(),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        for visibility in [Visibility::OnCommit, Visibility::Immediate] {
            let (work, undone) = self.transactions.of(visibility).unwind(0);
            if !work.is_empty() {
                self.engine.commits().commit_then_drop(Record::Commit(work), Box::new(undone));
            }
        }
    }
}
