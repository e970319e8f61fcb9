//! What a batch has changed, told in the terms that the queues in memory need.

use std::sync::Arc;

use crate::format::Totals;
use crate::format::entry::{Entry, MessageCounts};
use crate::format::ids::{Address, Id, RunId};
use crate::format::places::Places;
use crate::{Name, Queue, QueueTable, Role, Timestamp, UserType};

/// What memory must learn once a batch is synced.
#[derive(Default)]
pub struct Effects {
    /// Published first, in order.
    pub catalog: Vec<CatalogEffect>,
    /// Whether a role has lost a right, so that waiting calls must be checked again.
    pub narrowed: bool,
    pub lanes: Vec<LaneEffect>,
    pub earliest_timer: Option<Timestamp>,
    /// Runs that lost places and live on, each with a consumer and an origin that may still claim it.
    pub thinned: Vec<(RunId, Id, Id)>,
    pub freed: Vec<RunId>,
    pub freed_bytes: u64,
    pub written_bytes: usize,
    pub totals: Totals,
}

pub enum CatalogEffect {
    Role(Arc<Role>),
    RoleDropped(String),
    Type(Arc<UserType>),
    TypeDropped(Name),
    Table(Arc<QueueTable>),
    TableDropped(Name),
    Queue(Arc<Queue>),
    QueueDropped(Id),
    ConsumerRetired { queue: Id, consumer: Id },
}

pub struct LaneEffect {
    pub queue: Id,
    pub change: LaneChange,
}

pub enum LaneChange {
    /// The entry's new value, and its places that were not ready before.
    Entry {
        address: Address,
        entry: Option<Arc<Entry>>,
        arrived: Places,
    },
    Counts {
        consumer: Id,
        counts: MessageCounts,
    },
}
