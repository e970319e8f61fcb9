//! The commit record: the only way that the store changes.
//!
//! A record names operations ("consume these places"), never their results. Applied at a given time to the state
//! that earlier records left, it has exactly one outcome. The log holds that outcome, and not the record.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::body::Contents;
use super::catalog::{Directions, QueueChanges, QueueSettings, Subscriber, TableSpec};
use super::entry::{Entry, Phase, PlaceState};
use super::ids::{Address, Id, MessageId, RunId};
use super::places::Places;
use crate::{Name, Privilege, RoleOptions, Timestamp, UserType};

#[derive(Debug, Serialize, Deserialize)]
pub enum Record {
    Commit(Work),
    /// Writes runs' contents ahead of their commit, so that no record is large.
    Stage(Vec<(RunId, Contents)>),
    Prepare(PreparedWork),
    FinishPrepared {
        gid: String,
        commit: bool,
    },
    /// Refused unless the role `by` may make the change.
    Catalog {
        by: Id,
        change: CatalogChange,
    },
    /// Makes or resets a superuser, on the authority of whoever can open the store.
    Superuser {
        id: Id,
        name: String,
        verifier: String,
    },
    /// Deletes entries of a retired consumer. `done` says that no more remain.
    Sweep {
        consumer: Id,
        entries: Vec<Address>,
        done: bool,
    },
    /// Rewrites a run's body if few of its places remain. Each pair is a consumer and an origin to look under.
    Trim {
        run: RunId,
        claimants: Vec<(Id, Id)>,
    },
}

/// What a transaction, or one step of a background job, does.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Work {
    /// If any of these has been dropped, nothing is done.
    pub queues: SmallVec<(Id, Name), 1>,
    pub runs: Vec<NewRun>,
    /// An uncommitted position here names one of `runs` by its index.
    pub changes: SmallVec<Change, 1>,
    pub keys: Vec<NewKey>,
    /// Staged runs that will never commit.
    pub abandoned: Vec<RunId>,
}

impl Work {
    /// What remains to do when this work is rolled back.
    pub fn undone(&self) -> Work {
        let staged = self.runs.iter().filter(|run| run.contents.is_none());
        Work {
            changes: self.changes.iter().filter_map(Change::undone).collect(),
            abandoned: staged.map(|run| run.summary.id).collect(),
            ..Work::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty() && self.changes.is_empty() && self.abandoned.is_empty()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewRun {
    pub summary: RunSummary,
    /// `None` if staged.
    pub contents: Option<Contents>,
}

/// Enough about a run to make its entries without reading its body.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunSummary {
    pub id: RunId,
    pub queue: Id,
    pub correlated: bool,
    /// In order of priority.
    pub schedules: SmallVec<Schedule, 1>,
    /// In order of consumer.
    pub addressees: SmallVec<Addressee, 1>,
}

/// The places of a run that have the same sort priority, delay and expiration, and so start in the same state.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Schedule {
    pub sort_priority: i32,
    pub delay: Duration,
    pub expiration: Option<Duration>,
    pub places: Places,
}

/// A consumer, and the places of a new run that are for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Addressee {
    pub consumer: Arc<Consumer>,
    pub places: Places,
}

/// A consumer that is only ever named in recipient lists comes into being with its first message.
#[derive(Debug, Serialize, Deserialize)]
pub struct Consumer {
    pub id: Id,
    pub name: Option<Name>,
}

impl RunSummary {
    /// One entry per sort priority for a consumer that is sent `places`. Some may be empty.
    pub fn entries(&self, places: Places, sequence: u64, now: Timestamp) -> impl Iterator<Item = (i32, Entry)> {
        self.schedules.chunk_by(|a, b| a.sort_priority == b.sort_priority).map(move |schedules| {
            let mut entry = Entry {
                run: self.id,
                committed_at: now,
                correlated: self.correlated,
                origin: None,
                groups: SmallVec::new(),
            };
            for schedule in schedules.iter().filter(|schedule| schedule.places.meets(places)) {
                let until = now.after(schedule.delay);
                let phase = if until > now { Phase::Waiting { until } } else { Phase::Ready { sequence } };
                let expires_at = schedule.expiration.map(|expiration| until.after(expiration));
                entry.insert(
                    schedule.places & places,
                    PlaceState { phase, since: now, attempts: 0, expires_at, death: None },
                );
            }
            (schedules[0].sort_priority, entry)
        })
    }
}

/// Whoever submits a change holds its places, except to extend a lease.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Change {
    pub address: Address,
    pub places: Places,
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    /// Changes nothing. It is recorded so that a prepared transaction keeps its locks.
    Lock,
    Consume,
    /// Consumes a leased message. Undoing it counts no attempt.
    Acknowledge,
    /// Counts an attempt, and hides the message for `delay` or else the queue's retry delay.
    Fail {
        delay: Option<Duration>,
    },
    Lease {
        duration: Duration,
        token: u64,
    },
    Extend {
        duration: Duration,
        token: u64,
    },
    /// Does what is due: ends a delay, lease or retention, or expires the message.
    Advance,
    Purge,
    Redrive,
}

impl Change {
    /// What undoing this change leaves to do: a committed message that was handed out has had an attempt.
    pub fn undone(&self) -> Option<Change> {
        let counts = self.action == Action::Consume && self.address.position.uncommitted_run().is_none();
        counts.then_some(Change { action: Action::Fail { delay: None }, ..*self })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewKey {
    pub queue: Id,
    pub key: Arc<str>,
    pub message: MessageId,
}

/// What is stored under a dedup key. From `until` on it counts as absent, and a compaction may drop it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Remembered {
    pub message: MessageId,
    pub until: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PreparedInfo {
    pub id: u64,
    pub gid: String,
    pub owner: String,
    pub prepared_at: Timestamp,
}

/// A prepared transaction as it is stored. All its runs are staged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PreparedWork {
    pub info: PreparedInfo,
    pub work: Work,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum CatalogChange {
    Role {
        name: String,
        change: RoleEdit,
    },
    PutType {
        ty: UserType,
        replace: bool,
    },
    DropType(Name),
    /// With `queue`, also makes and starts a queue of the same name, which owns the table.
    CreateTable {
        id: Id,
        name: Name,
        spec: TableSpec,
        exception_queue: Id,
        queue: Option<(Id, QueueSettings)>,
    },
    DropTable {
        name: Name,
        force: bool,
    },
    CreateQueue {
        id: Id,
        name: Name,
        table: Name,
        exception: bool,
        settings: QueueSettings,
    },
    DropQueue {
        name: Name,
        force: bool,
    },
    AlterQueue {
        name: Name,
        change: QueueChange,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum QueueChange {
    Settings(QueueChanges),
    Start(Directions),
    Stop(Directions),
    AddSubscriber(Subscriber),
    AlterSubscriber { name: Name, rule: Option<String> },
    RemoveSubscriber(Name),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum RoleEdit {
    Create { id: Id, options: RoleOptions },
    Alter(RoleOptions),
    Drop,
    Grant { privileges: Privileges, grantable: bool },
    Revoke(Privileges),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Privileges {
    pub privileges: Vec<Privilege>,
    /// `None` is every queue.
    pub queue: Option<Name>,
}
