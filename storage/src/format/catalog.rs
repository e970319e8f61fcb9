//! Queue tables, queues and subscribers.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ids::Id;
use crate::{Name, PayloadType};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueueTable {
    pub id: u64,
    pub name: Name,
    pub spec: TableSpec,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableSpec {
    /// Also the owner of the table's queues.
    pub owner: String,
    pub payload_type: PayloadType,
    /// In upper case, without spaces.
    pub sort_list: String,
    pub multiple_consumers: bool,
    pub comment: Option<String>,
}

impl QueueTable {
    /// What a message's priority counts for in the order: nothing, unless priority leads the sort list.
    pub(crate) fn sort_priority(&self, priority: i32) -> i32 {
        if self.spec.sort_list.starts_with("PRIORITY") { priority } else { 0 }
    }
}

/// A queue table never changes, so each queue is stored with a copy of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queue {
    pub id: u64,
    pub name: Name,
    pub table: Arc<QueueTable>,
    pub exception: bool,
    /// Made the short way: dropping the queue drops its table, unless that has gained other queues.
    pub owns_table: bool,
    pub settings: QueueSettings,
    pub enqueue_enabled: bool,
    pub dequeue_enabled: bool,
    pub subscribers: Vec<Subscriber>,
}

impl Queue {
    /// Exception queues are read with no consumer name, whatever their table.
    pub fn has_named_consumers(&self) -> bool {
        self.table.spec.multiple_consumers && !self.exception
    }

    pub(crate) fn is_default_exception_queue(&self) -> bool {
        self.name.is_reserved()
    }

    pub(crate) fn subscriber(&self, name: &Name) -> Option<&Subscriber> {
        self.subscribers.iter().find(|subscriber| subscriber.name == *name)
    }

    /// Whether the consumer exists even while it has no messages, unlike one named only in recipient lists.
    pub(crate) fn keeps_consumer(&self, consumer: Id) -> bool {
        consumer == self.id || self.subscribers.iter().any(|subscriber| subscriber.consumer == consumer)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subscriber {
    pub name: Name,
    pub rule: Option<String>,
    pub(crate) consumer: Id,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueueSettings {
    /// `None` is no limit.
    pub max_retries: Option<u32>,
    pub retry_delay: Duration,
    /// `Duration::MAX` is for ever.
    pub retention: Duration,
    pub dedup_window: Duration,
    pub comment: Option<String>,
}

impl QueueSettings {
    pub const DEFAULT_DEDUP_SECONDS: u32 = 86_400;
}

impl Default for QueueSettings {
    fn default() -> QueueSettings {
        QueueSettings {
            max_retries: None,
            retry_delay: Duration::ZERO,
            retention: Duration::ZERO,
            dedup_window: Duration::from_secs(QueueSettings::DEFAULT_DEDUP_SECONDS.into()),
            comment: None,
        }
    }
}

/// `None` keeps a setting.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct QueueChanges {
    pub max_retries: Option<Option<u32>>,
    pub retry_delay: Option<Duration>,
    pub retention: Option<Duration>,
    pub dedup_window: Option<Duration>,
    pub comment: Option<String>,
}

impl QueueChanges {
    pub(crate) fn applied_to(self, old: &QueueSettings) -> QueueSettings {
        QueueSettings {
            max_retries: self.max_retries.unwrap_or(old.max_retries),
            retry_delay: self.retry_delay.unwrap_or(old.retry_delay),
            retention: self.retention.unwrap_or(old.retention),
            dedup_window: self.dedup_window.unwrap_or(old.dedup_window),
            comment: self.comment.or_else(|| old.comment.clone()),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Directions {
    pub enqueue: bool,
    pub dequeue: bool,
}

impl Directions {
    pub const BOTH: Directions = Directions { enqueue: true, dequeue: true };
}
