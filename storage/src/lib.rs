//! The queue engine of pgaq: transactional queues on RocksDB, with no SQL and no sockets.
//!
//! A [`Session`] gathers a transaction in memory and hands it to the committer as one record. The committer
//! applies waiting records to one batch, syncs that to the log, and only then publishes the effects to the
//! in-memory heads of the queues, from which dequeues are served.
//!
//! | Module | Job |
//! |---|---|
//! | `format` | Everything that is stored: keys, values and the commit record |
//! | `store` | The log and RocksDB: opening, writing, reading |
//! | `commit` | The only writer: records in, synced batches and effects out |
//! | `live` | What is in memory: each consumer's head, holds and waiters |
//! | `read` | Messages, searches and snapshot scans |
//! | `session` | One connection's calls and transaction |
//! | `access` | Who may do what |
//! | `maintenance` | Free disk space, backups, verification and salvage |
//! | `jobs` | Background work, done through records like everything else |
//!
//! The engine needs a multi-threaded tokio runtime. To cancel a call, fire its [`Interrupt`] and keep polling.

mod access;
mod average;
mod clock;
mod collections;
mod commit;
mod config;
mod engine;
mod format;
#[doc(hidden)]
pub mod fuzzing;
mod interrupt;
mod jobs;
mod live;
mod machine;
mod maintenance;
mod read;
mod scan;
mod session;
mod stats;
mod store;
mod threads;
mod transaction;

pub use access::Access;
pub use clock::{Clock, ManualClock, SystemClock};
pub use commit::latency::Latency;
pub use config::{
    Config, Limits, MAX_CORRELATION_CHARS, MAX_GID_BYTES, MAX_PREPARED, MAX_TYPE_DEPTH, Tuning, WriteHook,
};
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
pub use maintenance::Progress;
pub use maintenance::backup::restore;
pub use maintenance::check::{Census, check};
pub use maintenance::disk::Disk;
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
pub use store::Snapshot;
pub use store::backups::Backup;
pub use store::directory::has_store;
pub use store::mark::MARK_FILE;

use collections::{HashMap, HashSet};
