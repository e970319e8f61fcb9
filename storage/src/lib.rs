//! The queue engine of pgaq: transactional queues on RocksDB, with no SQL and no sockets.
//!
//! A [`Session`] gathers a transaction in memory and hands it to the committer as one record. The committer
//! applies waiting records to one batch, syncs that to the log, and only then publishes the effects to the
//! in-memory heads of the queues, from which dequeues are served.
//!
//! Each module imports only those above it in this table. Small helpers such as `clock` and `config` are left out.
//!
//! | Module | Job |
//! |---|---|
//! | `format` | Everything that is stored: keys, values and the commit record |
//! | `log` | The write-ahead log |
//! | `store` | RocksDB, which follows the log at a distance |
//! | `storage` | The two opened together, with their upkeep. It outlives an engine, and the rest does not |
//! | `cache` | Typed reads of the store, and the caches in front of it |
//! | `access` | Who may do what |
//! | `read` | Messages as callers get them, and filters on them |
//! | `machine` | The state machine: records in, writes and effects out |
//! | `live` | What is in memory: each consumer's head, holds and waiters |
//! | `commit` | The committer, which is the only writer |
//! | `transaction` | What an open or prepared transaction has done |
//! | `scan` | Scans of a snapshot |
//! | `jobs` | Background work, done through records like everything else |
//! | `engine` | Those parts put together |
//! | `session` | One connection's calls |
//! | `stats` | Counters and holds, for views |
//! | `maintenance` | Backups, verification and salvage |
//!
//! The engine needs a multi-threaded tokio runtime. To cancel a call, fire its [`Interrupt`] and keep polling.

mod access;
mod average;
mod cache;
mod clock;
mod collections;
mod commit;
mod config;
mod directory;
mod engine;
mod failure;
mod format;
#[doc(hidden)]
pub mod fuzzing;
mod interrupt;
mod jobs;
mod live;
mod log;
mod machine;
mod maintenance;
mod read;
mod scan;
mod session;
mod stats;
mod storage;
mod store;
mod tasks;
mod threads;
mod transaction;

pub use access::Access;
pub use clock::{Clock, ManualClock, SystemClock};
pub use commit::latency::Latency;
pub use config::{
    Config, Limits, MAX_CORRELATION_CHARS, MAX_GID_BYTES, MAX_PREPARED, MAX_TYPE_DEPTH, Tuning, WriteHook,
};
pub use directory::has_store;
pub use engine::Engine;
pub use format::FORMAT_VERSION;
pub use format::catalog::{Directions, Queue, QueueChanges, QueueSettings, QueueTable, Subscriber, TableSpec};
pub use format::entry::Death;
pub use format::ids::Position;
pub use format::new_message::NewMessage;
pub use format::record::PreparedInfo;
pub use format::roles::{Grant, Privilege, Role, RoleOptions};
pub use interrupt::Interrupt;
pub use live::alerts::{Observer, Ready};
pub use log::mark::MARK_FILE;
pub use maintenance::Progress;
pub use maintenance::backup::restore;
pub use maintenance::check::{Census, check};
pub use maintenance::salvage::{Salvaged, salvage};
pub use pgaq_common::{
    Attribute, AttributeType, ConditionError, Error, Interruption, MessageId, Name, PayloadType, Result, Timestamp,
    TypeShape, UserType,
};
pub use read::filter::{Bounds, Condition};
pub use read::message::{Message, MessageState};
pub use scan::{Scan, ScanRequest, View};
pub use session::dequeue::Dequeued;
pub use session::options::{
    DequeueOptions, EnqueueOptions, Mode, Navigation, PayloadCheck, RuleCompiler, Visibility, Wait,
};
pub use session::{Savepoint, Session};
pub use stats::{ConsumerStats, HoldInfo};
pub use storage::Storage;
pub use storage::disk::Disk;
pub use store::Snapshot;
pub use store::backups::Backup;

use collections::{HashMap, HashSet};
