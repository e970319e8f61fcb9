//! Everything that can go wrong in the engine. Callers add SQLSTATEs, Oracle numbers and hints.

use std::path::{Path, PathBuf};

use crate::{Interruption, MessageId, Name};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The caller's own error from compiling or evaluating a condition, handed back unchanged.
pub type ConditionError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("queue \"{0}\" does not exist")]
    NoSuchQueue(Name),
    #[error("queue table \"{0}\" does not exist")]
    NoSuchTable(Name),
    #[error("\"{consumer}\" is not a subscriber of queue \"{queue}\"")]
    NotSubscriber { queue: Name, consumer: Name },
    #[error("queue \"{0}\" already exists")]
    QueueExists(Name),
    #[error("queue table \"{0}\" already exists")]
    TableExists(Name),
    #[error("\"{consumer}\" is already a subscriber of queue \"{queue}\"")]
    AlreadySubscriber { queue: Name, consumer: Name },
    #[error("the name \"{0}\" is reserved")]
    ReservedName(Name),

    /// `needs` says who may do it.
    #[error("permission denied to {action}")]
    Denied { action: String, needs: &'static str },
    #[error("permission denied: this connection's role has been dropped")]
    RoleDropped,
    #[error("role \"{0}\" does not exist")]
    NoSuchRole(String),
    #[error("role \"{0}\" already exists")]
    RoleExists(String),
    #[error("role \"{role}\" is still needed: {reason}")]
    RoleInUse { role: String, reason: String },
    #[error("type \"{0}\" does not exist")]
    NoSuchType(Name),
    #[error("type \"{0}\" already exists")]
    TypeExists(Name),
    #[error("type \"{ty}\" cannot be dropped or changed, because {user} uses it")]
    TypeInUse { ty: Name, user: String },

    #[error("queue \"{0}\" is stopped for enqueue")]
    EnqueueStopped(Name),
    #[error("queue \"{0}\" is stopped for dequeue")]
    DequeueStopped(Name),
    #[error("queue \"{0}\" must be stopped before it is dropped")]
    QueueStarted(Name),
    #[error("queue table \"{0}\" still has queues")]
    TableHasQueues(Name),
    #[error("queue \"{0}\" has open transactions")]
    OpenTransactions(Name),
    #[error("this connection's own open transaction has work on queue \"{0}\"")]
    OwnTransaction(Name),
    #[error("prepared transaction \"{gid}\" has work on queue \"{queue}\"")]
    QueuePrepared { queue: Name, gid: String },

    #[error("a message for queue \"{0}\" has no recipients")]
    NoRecipients(Name),
    #[error("cannot enqueue into exception queue \"{0}\"")]
    EnqueueIntoExceptionQueue(Name),
    #[error("cannot start enqueue on exception queue \"{0}\"")]
    StartExceptionQueue(Name),
    #[error("queue \"{0}\" is its queue table's default exception queue, and goes only with the table")]
    DefaultExceptionQueue(Name),
    #[error("\"{queue}\" is not an exception queue of queue table \"{table}\"")]
    BadExceptionQueue { queue: Name, table: Name },
    #[error("queue \"{0}\" has several consumers, so a consumer name is required")]
    ConsumerMissing(Name),
    #[error("queue \"{0}\" has a single consumer, and takes no consumer name, subscribers or recipients")]
    SingleConsumer(Name),
    #[error("recipient \"{0}\" is listed twice")]
    RecipientTwice(Name),
    #[error("dequeue mode LOCKED cannot have visibility IMMEDIATE")]
    LockedImmediate,
    #[error("a lease needs dequeue mode REMOVE or REMOVE_NODATA")]
    LeaseWithoutRemoval,

    #[error("the receipt is not one that a leased dequeue returned")]
    MalformedReceipt,
    #[error("the receipt is stale: it holds no current lease in queue \"{0}\"")]
    StaleReceipt(Name),
    #[error("deadlock detected")]
    Deadlock,
    #[error("prepared transaction with identifier \"{0}\" does not exist")]
    NoSuchPrepared(String),
    #[error("transaction identifier \"{0}\" is already in use")]
    PreparedExists(String),

    #[error("{what} exceeds the limit of {limit} {unit}")]
    TooLarge { what: &'static str, limit: usize, unit: &'static str },
    #[error("the condition failed on message {id}: {source}")]
    Condition { id: MessageId, source: ConditionError },
    #[error("the rule of subscriber \"{subscriber}\" failed: {source}")]
    Rule { subscriber: Name, source: ConditionError },
    #[error("{0}")]
    Payload(ConditionError),
    #[error("{0}")]
    Interrupted(Interruption),

    #[error("the disk is nearly full: {} MiB are free, and {} MiB are needed", .free >> 20, .needed.div_ceil(1 << 20))]
    DiskFull { free: u64, needed: u64 },
    #[error("cannot use the directory {}: {reason}", .path.display())]
    Unusable { path: PathBuf, reason: String },
    #[error("another server is using {}", .0.display())]
    Locked(PathBuf),
    #[error("the store has format {found}, and this release reads formats up to {supported}")]
    NewerFormat { found: u32, supported: u32 },
    #[error("the store is damaged: {0}")]
    Damaged(String),
    #[error("storage error: {0}")]
    Io(String),
    /// A write or sync failed, so whether the commit took effect is known only after a restart.
    #[error("a write to the store failed: {0}")]
    Failed(String),
    #[error("the store is closed")]
    Closed,
}

impl Error {
    pub fn unusable(path: &Path, reason: impl ToString) -> Error {
        Error::Unusable { path: path.to_owned(), reason: reason.to_string() }
    }

    pub fn check_limit(size: usize, limit: usize, what: &'static str, unit: &'static str) -> Result<()> {
        if size > limit { Err(Error::TooLarge { what, limit, unit }) } else { Ok(()) }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Error {
        Error::Io(error.to_string())
    }
}
