//! Scans of a queue table as of a snapshot, with the caller's own uncommitted work laid over it.
//!
//! A queue's entries lie under each of its consumers, the ready ones apart from the idle ones. A scan merges them by position, which puts
//! rows in dequeue order and brings the claims on one message together. A deep queue with a few priorities is read in
//! commit order instead, because dequeue order would read each run once per priority.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use super::message::{Message, MessageSource};
use crate::engine::Core;
use crate::format::body::Body;
use crate::format::decode;
use crate::format::entry::{Entry, Phase, Readiness, StoredConsumer};
use crate::format::ids::{Address, Position, UNCOMMITTED};
use crate::format::keys::{KeyReader, Span};
use crate::format::places::Places;
use crate::format::record::Consumer;
use crate::live::pending::{OwnWork, PendingRun};
use crate::store::Snapshot;
use crate::store::reader::{BodyWalker, Chunk, Read, Reader};
use crate::{Access, MessageId, Name, Privilege, Queue, QueueTable, Result, Role};

/// Entries read ahead, over all of a queue's consumers.
const READ_AHEAD: usize = 512;
/// From this many messages on, and with at most so many priorities, a queue is read in commit order.
const DEEP_MESSAGES: u64 = 10_000;
const MAX_MERGED_PRIORITIES: usize = 128;
/// A batch ends once its messages keep this much in memory.
const BATCH_BYTES: usize = 8 << 20;

/// What one query reads.
#[derive(Clone)]
pub struct View {
    pub(crate) core: Arc<Core>,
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
        let queues = self.core.registry.read().queues_of(table);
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

/// One consumer's ready entries, or its idle ones.
struct Feed {
    consumer: Arc<Consumer>,
    readiness: Readiness,
    unread: Range<Position>,
    queued: usize,
}

struct Merge {
    queue: Arc<Queue>,
    feeds: Vec<Feed>,
    by_commit: bool,
    /// By commit or zero, position and feed. Every feed that has more to read has an entry here.
    next: BTreeMap<(u64, Position, usize), Arc<Entry>>,
}

type ConsumerEntry = (Arc<Consumer>, Arc<Entry>);

impl Scan {
    /// Empty at the end.
    pub async fn next_batch(&mut self, max_messages: usize) -> Result<Vec<Message>> {
        let role = self.view.access.existing()?;
        if self.role.replace(role.clone()).is_none_or(|before| !Arc::ptr_eq(&before, &role)) {
            self.granted.iter().try_for_each(|queue| role.check(Privilege::Dequeue, queue))?;
        }
        let (wanted, view) = (max_messages.max(1), self.view.clone());
        if self.rows.len() < wanted && (self.merge.is_some() || !self.queues.is_empty()) {
            view.core.services.store.read_slowly(|reader| self.fill(reader, &view, &role, wanted)).await?;
        }
        let rest = self.rows.split_off(wanted.min(self.rows.len()));
        Ok(std::mem::replace(&mut self.rows, rest))
    }

    fn fill(&mut self, latest: Reader<'_>, view: &View, role: &Role, wanted: usize) -> Read<()> {
        let reader = latest.at(&view.snapshot);
        let mut rows =
            RowReader { view, request: &self.request, latest, reader, bodies: reader.body_walker()?, bytes: 0 };
        let mut claims = Vec::new();
        while self.rows.len() < wanted && (rows.bytes < BATCH_BYTES || self.rows.is_empty()) {
            let Some(merge) = &mut self.merge else {
                let Some(queue) = self.queues.pop_front() else { break };
                self.merge = Some(Merge::start(reader, view, queue, &self.request)?);
                continue;
            };
            match merge.pop(reader, &self.request, &mut claims)? {
                // The entries at one position have one origin.
                Some(_) if merge.queue.exception && !role.may_read(&merge.queue, &claims[0].1) => {}
                Some(_)
                    if self.request.idle_only && claims.iter().all(|(_, entry)| entry.ready() == entry.places()) => {}
                Some(position) => rows.read(&merge.queue, position, &claims, &mut self.rows)?,
                None => self.merge = None,
            }
        }
        Ok(())
    }
}

impl Merge {
    fn start(reader: Reader<'_>, view: &View, queue: Arc<Queue>, request: &ScanRequest) -> Read<Merge> {
        let mut merge = Merge { queue, feeds: Vec::new(), by_commit: false, next: BTreeMap::new() };
        let range = match request.id {
            Some(id) => locate(reader, &merge.queue, id)?,
            None => Some(request.from.unwrap_or(Position::START)..Position::END),
        };
        if let Some(range) = range {
            let consumers = reader.collect(&Span::consumers(merge.queue.id), usize::MAX, |key, value| {
                let mut key = KeyReader::new(key);
                Ok((key.id().and_then(|_queue| key.id())?, decode::<StoredConsumer>(value)?))
            })?;
            for (id, StoredConsumer { name, counts }) in consumers {
                let is_other = request.consumer.is_some() && name.is_some() && name != request.consumer;
                // A message's row in the table depends on all its consumers.
                let stands_alone = request.per_consumer || name.is_none();
                if stands_alone && (is_other || request.idle_only && counts.idle() == 0) {
                    continue;
                }
                let consumer = Arc::new(Consumer { id, name });
                merge.by_commit |= counts.ready + counts.idle() >= DEEP_MESSAGES;
                let sections = [(Readiness::Ready, counts.ready), (Readiness::Idle, counts.idle())];
                for (readiness, _) in sections.into_iter().filter(|(_, count)| *count > 0) {
                    merge.feeds.push(Feed { consumer: consumer.clone(), readiness, unread: range.clone(), queued: 0 });
                }
            }
        }
        let everything = request.id.is_none() && request.correlation.is_none() && request.from.is_none();
        merge.by_commit = merge.by_commit && everything && merge.split_by_priority(reader)?;
        (0..merge.feeds.len()).try_for_each(|feed| merge.read_ahead(reader, feed, request))?;
        merge.add_own(view, request);
        Ok(merge)
    }

    /// Gives each priority its own feed, unless there are too many.
    fn split_by_priority(&mut self, reader: Reader<'_>) -> Read<bool> {
        let mut split = Vec::new();
        for Feed { consumer, readiness, unread, .. } in &self.feeds {
            let mut rest = unread.clone();
            while !rest.is_empty()
                && let Some((first, _)) = reader.entries(consumer.id, *readiness, rest.clone(), 1)?.entries.pop()
            {
                if split.len() >= MAX_MERGED_PRIORITIES * self.feeds.len() {
                    return Ok(false);
                }
                rest.start = first.next_priority();
                split.push(Feed {
                    consumer: consumer.clone(),
                    readiness: *readiness,
                    unread: first..rest.start,
                    queued: 0,
                });
            }
        }
        self.feeds = split;
        Ok(true)
    }

    fn queue_up(&mut self, position: Position, feed: usize, entry: Arc<Entry>) {
        self.next.insert((if self.by_commit { position.sequence } else { 0 }, position, feed), entry);
    }

    fn add_own(&mut self, view: &View, request: &ScanRequest) {
        let (now, live) = (view.core.clock.now(), view.core.queue_by_id(self.queue.id));
        let subscribed = |consumer: &Consumer| live.as_ref().is_some_and(|queue| queue.lane(consumer).is_ok());
        for (index, PendingRun { summary, .. }) in view.own.runs.iter().enumerate() {
            if summary.queue != self.queue.id || request.id.is_some_and(|id| id.run() != summary.id) {
                continue;
            }
            let sequence = UNCOMMITTED + index as u64;
            for claim in summary.claims.iter().filter(|claim| subscribed(&claim.consumer)) {
                let mut queued = 0;
                for (priority, entry) in summary.entries(claim.places, sequence, now) {
                    self.queue_up(Position::new(priority, sequence), self.feeds.len(), Arc::new(entry));
                    queued += 1;
                }
                let unread = Position::END..Position::END;
                self.feeds.push(Feed { consumer: claim.consumer.clone(), readiness: Readiness::Ready, unread, queued });
            }
        }
    }

    fn read_ahead(&mut self, reader: Reader<'_>, index: usize, request: &ScanRequest) -> Read<()> {
        let limit = (READ_AHEAD / self.feeds.len()).max(16);
        while let feed @ Feed { queued: 0, .. } = &mut self.feeds[index]
            && !feed.unread.is_empty()
        {
            let consumer = feed.consumer.id;
            let chunk = match request.correlation.as_deref().filter(|_| request.id.is_none()) {
                None => reader.entries(consumer, feed.readiness, feed.unread.clone(), limit)?,
                Some(correlation) => {
                    let mut entries = Vec::new();
                    for position in
                        reader.correlated(consumer, feed.readiness, correlation, feed.unread.start, limit)?
                    {
                        entries.extend(reader.entry(Address { consumer, position })?.map(|entry| (position, entry)));
                    }
                    Chunk::new(entries, limit, feed.unread.end)
                }
            };
            (feed.unread.start, feed.queued) = (chunk.end, chunk.entries.len());
            chunk.entries.into_iter().for_each(|(position, entry)| self.queue_up(position, index, entry));
        }
        Ok(())
    }

    /// Puts every consumer's entry at the next position in `claims`.
    fn pop(
        &mut self,
        reader: Reader<'_>,
        request: &ScanRequest,
        claims: &mut Vec<ConsumerEntry>,
    ) -> Read<Option<Position>> {
        claims.clear();
        let Some(&(_, position, _)) = self.next.keys().next() else { return Ok(None) };
        while let Some(first) = self.next.first_entry().filter(|first| first.key().1 == position) {
            let ((.., index), entry) = first.remove_entry();
            let feed = &mut self.feeds[index];
            feed.queued -= 1;
            // The index lists an entry as both ready and idle if only some of its messages are ready.
            if claims.last().is_none_or(|(consumer, _)| consumer.id != feed.consumer.id) {
                claims.push((feed.consumer.clone(), entry));
            }
            self.read_ahead(reader, index, request)?;
        }
        Ok(Some(position))
    }
}

/// The positions at which `queue` can have a committed message. An exception queue has one for each origin.
pub fn locate(reader: Reader<'_>, queue: &Queue, id: MessageId) -> Read<Option<Range<Position>>> {
    let Some(body) = reader.stray_body(id.run())? else { return Ok(None) };
    let Some(header) = reader.header(id.run())? else { return Ok(None) };
    let priority = body.properties(id.place()).map(|properties| properties.priority);
    let at = |priority, sequence| Position::new(queue.table.sort_priority(priority), sequence);
    Ok(priority.map(|priority| at(priority, header.sequence)..at(priority, header.sequence + 1)))
}

struct RowReader<'a> {
    view: &'a View,
    request: &'a ScanRequest,
    /// The caller's own runs may have been staged after the snapshot.
    latest: Reader<'a>,
    reader: Reader<'a>,
    bodies: BodyWalker<'a>,
    bytes: usize,
}

impl RowReader<'_> {
    fn read(
        &mut self,
        queue: &Arc<Queue>,
        position: Position,
        claims: &[ConsumerEntry],
        rows: &mut Vec<Message>,
    ) -> Read<()> {
        let own = position.uncommitted_run().and_then(|index| self.view.own.runs.get(index));
        let unwritten = own.and_then(PendingRun::contents);
        let reader = if own.is_some() { self.latest } else { self.reader };
        let body = match (&unwritten, own) {
            (Some(contents), _) => Some(contents.body.clone()),
            (None, Some(run)) => reader.body(run.summary.id)?,
            (None, None) => self.bodies.body(claims[0].1.run)?,
        };
        let Some(body) = body else { return Ok(()) };
        self.bytes += body.memory_bytes();

        let first_row = rows.len();
        let mut wanted = self.wanted(&body);
        let every_claim = self.request.per_consumer || claims.len() == 1;
        let ranks: &[Option<u8>] = if every_claim { &[None] } else { &[Some(0), Some(1), Some(2)] };
        for rank in ranks {
            for (consumer, entry) in claims {
                let removed = self.view.own.taken(Address { consumer: consumer.id, position }).removed;
                let places = entry.places_where(|state| rank.is_none_or(|rank| rank == progress(state.phase)));
                let places = (places & wanted) - removed;
                if places.is_empty() {
                    continue;
                }
                if !every_claim {
                    wanted -= places;
                }
                let (queue, consumer, entry, body) = (queue.clone(), consumer.clone(), entry.clone(), body.clone());
                let with_payloads = self.request.payloads;
                let source = MessageSource { queue, consumer, position, entry, body, with_payloads, lease_token: None };
                source.read(reader, places, unwritten.as_ref(), rows)?;
            }
        }
        if claims.len() > 1 {
            rows[first_row..].sort_by_key(Message::place);
        }
        if self.request.payloads {
            self.bytes += rows[first_row..].iter().map(|row| body.payload_bytes(row.place())).sum::<usize>();
        }
        Ok(())
    }

    fn wanted(&self, body: &Body) -> Places {
        let places = self.request.id.map_or(Places::ALL, |id| Places::one(id.place()));
        let Some(correlation) = self.request.correlation.as_deref() else { return places };
        (places & body.places()).iter().filter(|place| body.correlation(*place) == Some(correlation)).collect()
    }
}

/// How far from ready a message is for a consumer.
fn progress(phase: Phase) -> u8 {
    match phase {
        Phase::Ready { .. } | Phase::Leased { .. } => 0,
        Phase::Waiting { .. } => 1,
        Phase::Processed { .. } => 2,
    }
}
