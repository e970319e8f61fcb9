//! Telling the server which messages have become ready.

use std::sync::{Arc, OnceLock};

use crate::cache::CachedStore;
use crate::format::entry::Entry;
use crate::format::places::Places;
use crate::{Access, MessageId, Name, Queue};

pub trait Observer: Send + Sync {
    /// Called for every arrival, after its sync. It holds up commits, so it returns at once if nobody listens.
    fn messages_ready(&self, ready: &Ready<'_>);
}

/// Empty until the server has started, which is after the queues are loaded.
pub type ObserverSlot = OnceLock<Arc<dyn Observer>>;

/// Messages that have become ready for one consumer.
pub struct Ready<'a> {
    pub(super) store: &'a CachedStore,
    pub(super) queue: &'a Queue,
    pub(super) consumer: Option<&'a Name>,
    pub(super) entry: &'a Entry,
    pub(super) places: Places,
}

impl Ready<'_> {
    pub fn queue(&self) -> &Name {
        &self.queue.name
    }

    pub fn owner(&self) -> &str {
        &self.queue.table.spec.owner
    }

    /// Whether the role may read these messages.
    pub fn may_hear(&self, access: &Access) -> bool {
        access.is(|role| role.may_read(self.queue, self.entry))
    }

    pub fn consumer(&self) -> Option<&Name> {
        self.consumer
    }

    pub fn count(&self) -> usize {
        self.places.len()
    }

    /// Gives each message's id, priority and correlation. This may read the disk.
    pub fn for_each(&self, mut each: impl FnMut(MessageId, i32, Option<&str>)) {
        let Ok(Some(body)) = self.store.reader().body(self.entry.run) else { return };
        for place in self.places.iter() {
            if let Some(properties) = body.properties(place) {
                each(self.entry.run.message(place), properties.priority, body.correlation(place));
            }
        }
    }
}
