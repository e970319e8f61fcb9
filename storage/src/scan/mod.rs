//! Scans of a queue table as of a snapshot, with the caller's own uncommitted work laid over it.

mod merge;
mod rows;

use std::collections::VecDeque;
use std::sync::Arc;

use self::merge::Merge;
pub use self::merge::locate;
use self::rows::RowReader;
use crate::cache::CachedStore;
use crate::cache::reader::{Read, Reader};
use crate::format::ids::Position;
use crate::live::registry::Registry;
use crate::store::Snapshot;
use crate::transaction::pending::OwnWork;
use crate::{Access, Clock, Message, MessageId, Name, Privilege, Queue, QueueTable, Result, Role};

/// A batch ends once its messages keep this much in memory.
const BATCH_BYTES: usize = 8 << 20;

/// What one query reads.
#[derive(Clone)]
pub struct View {
    pub(crate) store: Arc<CachedStore>,
    pub(crate) registry: Arc<Registry>,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) access: Access,
    pub(crate) snapshot: Snapshot,
    pub(crate) own: Arc<OwnWork>,
}

#[derive(Clone, Debug, Default)]
pub struct ScanRequest {
    /// A row for each message and consumer. Otherwise a message shows once, as its least advanced consumer has it.
    pub per_consumer: bool,
    pub queue: Option<Name>,
    pub id: Option<MessageId>,
    /// Compared whole, not as a pattern.
    pub correlation: Option<String>,
    pub payloads: bool,
    /// Begins here, and goes in dequeue order.
    pub from: Option<Position>,
    /// A hint, like the next: other rows may come too. With `per_consumer`, only this consumer's rows are wanted.
    pub consumer: Option<Name>,
    /// Ready messages are not wanted.
    pub idle_only: bool,
}

impl View {
    pub fn access(&self) -> &Access {
        &self.access
    }

    /// It leaves out what the role may not read, and fails if the role loses a right that it relied on.
    pub fn scan(&self, table: &QueueTable, request: ScanRequest) -> Scan {
        let queues = self.registry.queues_of(table);
        self.scan_queues(queues.iter().map(|queue| queue.definition()).collect(), request)
    }

    pub(crate) fn scan_queues(&self, mut queues: Vec<Arc<Queue>>, request: ScanRequest) -> Scan {
        let may_read = |queue: &Arc<Queue>| self.access.may(Privilege::Dequeue, queue);
        let granted: Vec<_> = queues.iter().filter(|queue| may_read(queue)).cloned().collect();
        queues.retain(|queue| request.queue.as_ref().is_none_or(|name| *name == queue.name));
        queues.retain(|queue| may_read(queue) || queue.exception && !granted.is_empty());
        queues.sort_by_key(|queue| queue.exception);
        Scan { view: self.clone(), request, role: None, granted, queues: queues.into(), merge: None, rows: Vec::new() }
    }
}

pub struct Scan {
    view: View,
    request: ScanRequest,
    /// The role as it was when it last had DEQUEUE on all of `granted`.
    role: Option<Arc<Role>>,
    granted: Vec<Arc<Queue>>,
    queues: VecDeque<Arc<Queue>>,
    merge: Option<Merge>,
    /// Read, and not handed out yet.
    rows: Vec<Message>,
}

impl Scan {
    /// Empty at the end.
    pub async fn next_batch(&mut self, max_messages: usize) -> Result<Vec<Message>> {
        let role = self.view.access.existing()?;
        // Every grant or revoke makes a new value of the role.
        if self.role.as_ref().is_none_or(|before| !Arc::ptr_eq(before, &role)) {
            self.granted.iter().try_for_each(|queue| role.check(Privilege::Dequeue, queue))?;
            self.role = Some(role.clone());
        }
        let (wanted, view) = (max_messages.max(1), self.view.clone());
        if self.rows.len() < wanted && (self.merge.is_some() || !self.queues.is_empty()) {
            view.store.read_slowly(|reader| self.fill(reader, &view, &role, wanted)).await?;
        }
        let rest = self.rows.split_off(wanted.min(self.rows.len()));
        Ok(std::mem::replace(&mut self.rows, rest))
    }

    fn fill(&mut self, latest: Reader<'_>, view: &View, role: &Role, wanted: usize) -> Read<()> {
        let reader = latest.at(&view.snapshot);
        let mut rows = RowReader::new(view, &self.request, latest)?;
        let mut entries = Vec::new();
        while self.rows.len() < wanted && (rows.bytes < BATCH_BYTES || self.rows.is_empty()) {
            let Some(merge) = &mut self.merge else {
                let Some(queue) = self.queues.pop_front() else { break };
                self.merge = Some(Merge::start(reader, view, queue, &self.request)?);
                continue;
            };
            match merge.pop(reader, &self.request, &mut entries)? {
                // The entries at one position have one origin.
                Some(_) if merge.queue.exception && !role.may_read(&merge.queue, &entries[0].1) => {}
                Some(_)
                    if self.request.idle_only && entries.iter().all(|(_, entry)| entry.ready() == entry.places()) => {}
                Some(position) => rows.read(&merge.queue, position, &entries, &mut self.rows)?,
                None => self.merge = None,
            }
        }
        Ok(())
    }
}
