//! The rules of access that span a queue table: who may see it, and which of its dead messages a role may read.
//! They build on those of `crate::access`.

use std::sync::Arc;

use super::Engine;
use crate::{Access, Bounds, Condition, ConditionError, Message, Privilege, Queue, QueueTable, Result};

impl Engine {
    fn any_queue_of(&self, table: &QueueTable, test: impl Fn(&Queue) -> bool) -> bool {
        let queues = self.registry().queues_of(table);
        queues.iter().any(|queue| test(&queue.definition()))
    }

    /// Where the table's dead messages lie, in the order of the queues' ids.
    pub fn exception_queues(&self, table: &QueueTable) -> Vec<Arc<Queue>> {
        let queues = self.registry().queues_of(table);
        queues.iter().map(|queue| queue.definition()).filter(|queue| queue.exception).collect()
    }

    /// Whether it has DEQUEUE on one of the table's queues.
    pub fn may_read_table(&self, access: &Access, table: &QueueTable) -> bool {
        access.manages(&table.spec.owner) || self.any_queue_of(table, |queue| access.may(Privilege::Dequeue, queue))
    }

    pub fn may_see_table(&self, access: &Access, table: &QueueTable) -> bool {
        access.manages(&table.spec.owner) || self.any_queue_of(table, |queue| access.may_see(queue))
    }

    /// Whether there can be a message in `queue` that it may read.
    pub fn may_read_queue(&self, access: &Access, queue: &Queue) -> bool {
        self.readable(access, queue).is_ok()
    }

    /// Fails if the role may read nothing in `queue`.
    pub(crate) fn readable(&self, access: &Access, queue: &Queue) -> Result<Readable> {
        match access.check(Privilege::Dequeue, queue) {
            Ok(()) => Ok(Readable::All),
            Err(_) if queue.exception && self.may_read_table(access, &queue.table) => Ok(Readable::ByOrigin),
            Err(error) => Err(error),
        }
    }

    /// `condition`, narrowed to the dead messages that the role may read.
    pub(crate) fn by_origin(&self, access: &Access, condition: Option<Arc<dyn Condition>>) -> Arc<dyn Condition> {
        // No SQL starts with a NUL, and what one role has ruled out says nothing of another, or of it after a grant.
        let own = condition.as_ref().map_or("", |condition| condition.key());
        let key = format!("\0{} {} {own}", access.id(), self.catalog_version());
        Arc::new(ByOrigin { access: access.clone(), key, condition })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Readable {
    All,
    /// Only the messages that died in queues that the role may read.
    ByOrigin,
}

struct ByOrigin {
    access: Access,
    key: String,
    condition: Option<Arc<dyn Condition>>,
}

impl Condition for ByOrigin {
    fn key(&self) -> &str {
        &self.key
    }

    fn reads_clock(&self) -> bool {
        self.condition.as_ref().is_some_and(|condition| condition.reads_clock())
    }

    fn reads_payload(&self) -> bool {
        self.condition.as_ref().is_some_and(|condition| condition.reads_payload())
    }

    fn bounds(&self) -> Option<&Bounds> {
        self.condition.as_ref()?.bounds()
    }

    fn matches(&self, messages: &[Message]) -> Result<Vec<bool>, ConditionError> {
        let readable = |message: &Message| self.access.is(|role| role.may_read(message.queue(), message.entry()));
        let mut answers: Vec<_> = messages.iter().map(readable).collect();
        if let Some(condition) = &self.condition {
            // The condition never sees the others, since its errors could quote them.
            let shown: Vec<_> =
                messages.iter().zip(&answers).filter(|(_, is)| **is).map(|(it, _)| it.clone()).collect();
            for (answer, matches) in answers.iter_mut().filter(|is| **is).zip(condition.matches(&shown)?) {
                *answer = matches;
            }
        }
        Ok(answers)
    }
}
