//! The entries of one queue, in the order that a scan shows them.
//!
//! A queue's entries lie under each of its consumers, the ready ones apart from the idle ones. A scan merges them by position, which puts
//! rows in dequeue order and brings the entries of one message together. A deep queue with a few priorities is read in
//! commit order instead, because dequeue order would read each run once per priority.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::{ScanRequest, View};
use crate::cache::reader::{Chunk, Read, Reader};
use crate::format::decode;
use crate::format::entry::{Entry, Readiness, StoredConsumer};
use crate::format::ids::{Address, Position, UNCOMMITTED};
use crate::format::keys::{KeyReader, Span};
use crate::format::record::Consumer;
use crate::transaction::pending::PendingRun;
use crate::{MessageId, Queue};

/// Entries read ahead, over all of a queue's consumers.
const READ_AHEAD: usize = 512;
/// However many consumers share that, each reads this many, so that a seek is spread over some entries.
const MIN_READ_AHEAD: usize = 16;
/// From this many messages on, a queue is read in commit order. In a smaller one, reading a run again costs little.
const DEEP_MESSAGES: u64 = 10_000;
/// Commit order keeps a read-ahead for each priority, so with more than this many the queue is read in dequeue order.
const MAX_MERGED_PRIORITIES: usize = 128;
/// One consumer's ready entries, or its idle ones.
struct Feed {
    consumer: Arc<Consumer>,
    readiness: Readiness,
    unread: Range<Position>,
    queued: usize,
}

pub struct Merge {
    pub queue: Arc<Queue>,
    feeds: Vec<Feed>,
    by_commit: bool,
    /// By commit or zero, position and feed. Every feed that has more to read has an entry here.
    next: BTreeMap<(u64, Position, usize), Arc<Entry>>,
}

pub type ConsumerEntry = (Arc<Consumer>, Arc<Entry>);

impl Merge {
    pub fn start(reader: Reader<'_>, view: &View, queue: Arc<Queue>, request: &ScanRequest) -> Read<Merge> {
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
                merge.by_commit |= counts.stored() >= DEEP_MESSAGES;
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
        let (now, live) = (view.clock.now(), view.registry.queue_by_id(self.queue.id));
        let subscribed = |consumer: &Consumer| live.as_ref().is_some_and(|queue| queue.lane(consumer).is_ok());
        for (index, PendingRun { summary, .. }) in view.own.runs.iter().enumerate() {
            if summary.queue != self.queue.id || request.id.is_some_and(|id| id.run() != summary.id) {
                continue;
            }
            let sequence = UNCOMMITTED + index as u64;
            for addressee in summary.addressees.iter().filter(|addressee| subscribed(&addressee.consumer)) {
                let mut queued = 0;
                for (priority, entry) in summary.entries(addressee.places, sequence, now) {
                    self.queue_up(Position::new(priority, sequence), self.feeds.len(), Arc::new(entry));
                    queued += 1;
                }
                let unread = Position::END..Position::END;
                self.feeds.push(Feed {
                    consumer: addressee.consumer.clone(),
                    readiness: Readiness::Ready,
                    unread,
                    queued,
                });
            }
        }
    }

    fn read_ahead(&mut self, reader: Reader<'_>, index: usize, request: &ScanRequest) -> Read<()> {
        let limit = (READ_AHEAD / self.feeds.len()).max(MIN_READ_AHEAD);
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

    /// Puts every consumer's entry at the next position in `entries`.
    pub fn pop(
        &mut self,
        reader: Reader<'_>,
        request: &ScanRequest,
        entries: &mut Vec<ConsumerEntry>,
    ) -> Read<Option<Position>> {
        entries.clear();
        let Some(&(_, position, _)) = self.next.keys().next() else { return Ok(None) };
        while let Some(first) = self.next.first_entry().filter(|first| first.key().1 == position) {
            let ((.., index), entry) = first.remove_entry();
            let feed = &mut self.feeds[index];
            feed.queued -= 1;
            // The index lists an entry as both ready and idle if only some of its messages are ready.
            if entries.last().is_none_or(|(consumer, _)| consumer.id != feed.consumer.id) {
                entries.push((feed.consumer.clone(), entry));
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
