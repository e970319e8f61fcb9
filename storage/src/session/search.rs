//! Finding and taking messages for one dequeue.
//!
//! A plain removal takes from the front of the window. Everything else walks the consumer's entries in order, a
//! chunk at a time, from wherever is cheapest: its trail, the window, the correlation index or the store. A message
//! is judged outside the queue's lock, and held only if it is then still free and unchanged.

use std::sync::Arc;
use std::time::Duration;

use super::navigation::ReadySpan;
use super::options::Mode;
use crate::cache::CachedStore;
use crate::cache::reader::{Chunk, ColdFetch, Reach, Read, Reader};
use crate::engine::Readable;
use crate::format::body::{Body, Contents};
use crate::format::entry::{Entry, Phase, PlaceState, Readiness};
use crate::format::ids::{Address, Position};
use crate::format::places::Places;
use crate::format::record::{Action, Change, Consumer};
use crate::live::guards::Hold;
use crate::live::lane::Holder;
use crate::live::queue::LiveQueue;
use crate::live::trail::Trail;
use crate::read::filter::{Filter, Judge};
use crate::read::message::MessageSource;
use crate::scan::locate;
use crate::transaction::Transaction;
use crate::{Directions, Error, Interrupt, Message, MessageId, Queue, Result, Timestamp};

pub const DEQUEUE: Directions = Directions { enqueue: false, dequeue: true };

/// Chunks start at one entry and double. Those larger than the first number are read off the serving threads.
const MAX_CHUNK_IN_PLACE: usize = 32;
pub const MAX_CHUNK: usize = 256;
/// A chunk ends early once its messages take this much memory, or its condition this long.
const MAX_CHUNK_BYTES: usize = 4 << 20;
const MAX_CHUNK_TIME: Duration = Duration::from_millis(20);
/// Looking through this many entries in memory is cheaper than the correlation index.
const SHALLOW_ENTRIES: usize = 24;
/// What a read that was too slow to do in place is taken to have passed.
const SLOW_READ_KEYS: usize = 1024;

/// One consumer of one queue.
pub struct DequeueTarget {
    pub queue: Arc<LiveQueue>,
    pub definition: Arc<Queue>,
    pub consumer: Arc<Consumer>,
    pub readable: Readable,
}

impl DequeueTarget {
    /// All that a dequeue by msgid reads, in one go.
    fn fetch_message(&self, id: MessageId) -> ColdFetch {
        let (queue, consumer) = (self.definition.clone(), self.consumer.id);
        Box::new(move |reader| {
            let Some(range) = locate(reader, &queue, id)? else { return Ok(false) };
            reader.entry(Address { consumer, position: range.start }).map(|_| true)
        })
    }
}

pub struct MessageSearch<'a> {
    pub store: &'a Arc<CachedStore>,
    pub target: &'a DequeueTarget,
    pub transaction: &'a mut Transaction,
    pub interrupt: &'a Interrupt,
    pub filter: &'a Filter,
    pub judge: Judge<'a>,
    pub mode: Mode,
    /// What is done to the messages found. `None` takes no hold.
    pub action: Option<Action>,
    pub limit: usize,
    /// It takes no more messages once it has this many bytes of payload.
    pub max_bytes: usize,
    /// How many runs the connection has opened, which an IMMEDIATE call's own transaction does not know.
    pub own_runs: u64,
    pub now: Timestamp,
    pub found: Vec<Message>,
    pub found_bytes: usize,
}

enum Front {
    Held(Position, Arc<Entry>, Places),
    /// Nothing is ready and free.
    Empty,
    /// The window is empty, and the store may have more.
    Unread,
    /// The first entry has only places that are expired or outside the span.
    Unwanted,
}

/// How far one walk has come.
struct Walk {
    at: Position,
    width: usize,
    /// What the pattern stands for in the index, once known. The inner `None` means that the index is no help.
    correlations: Option<Option<Vec<String>>>,
}

struct MatchCandidate {
    position: Position,
    entry: Arc<Entry>,
    body: Arc<Body>,
    unwritten: Option<Contents>,
    places: Places,
}

impl MessageSearch<'_> {
    pub fn is_full(&self) -> bool {
        self.found.len() >= self.limit || self.found_bytes >= self.max_bytes
    }

    pub fn address(&self, position: Position) -> Address {
        Address { consumer: self.target.consumer.id, position }
    }

    /// Takes from the front of the window. Returns false if what is there does not settle the matter.
    #[inline]
    pub async fn take_front(&mut self, span: &ReadySpan) -> Result<bool> {
        let everywhere = Position::START..Position::END;
        if !self.filter.passes_all()
            || !self.transaction.own_positions(self.target.consumer.id, everywhere, 1).is_empty()
        {
            return Ok(false);
        }
        while !self.is_full() {
            match self.hold_front(span)? {
                Front::Empty => break,
                Front::Unwanted => return Ok(false),
                Front::Unread => Box::pin(self.target.queue.refill(&self.target.consumer)).await?,
                Front::Held(position, entry, places) => {
                    let (store, before) = (self.store, self.found.len());
                    let read = |reader: Reader<'_>| {
                        self.found.truncate(before);
                        let Some(body) = reader.body(entry.run)? else { return Ok(()) };
                        let source = self.source(position, &entry, &body, self.mode != Mode::RemoveNoData);
                        source.read(reader, places, None, &mut self.found)
                    };
                    store.read(read).await?;
                    if self.found.len() - before != places.len() {
                        // Its consumer has just been removed, or else the store is at fault.
                        drop(self.target.queue.lane(&self.target.consumer)?);
                        return Err(Error::Damaged(format!("run {} lacks a message", entry.run.message(0))));
                    }
                    self.count_bytes(before);
                    if !self.is_full() {
                        tokio::task::consume_budget().await;
                    }
                }
            }
        }
        Ok(true)
    }

    fn hold_front(&mut self, span: &ReadySpan) -> Result<Front> {
        let DequeueTarget { queue, consumer, .. } = self.target;
        let Some(action) = self.action else { return Ok(Front::Unwanted) };
        let mut state = queue.lock();
        state.admit(DEQUEUE, self.transaction.ticket(queue.id))?;
        let lane = state.lane(consumer)?;
        let Some((position, entry)) = lane.first() else {
            return Ok(if lane.needs_refill() { Front::Unread } else { Front::Empty });
        };
        let wanted = span.places(position, entry) - entry.places_where(|state| state.has_expired(self.now));
        let places = (wanted - lane.held_places(position)).first(self.limit - self.found.len());
        if places.is_empty() {
            return Ok(Front::Unwanted);
        }
        let (entry, owner) = (entry.clone(), Some(self.transaction.owner.clone()));
        let hold = Hold::new(queue, lane, position, entry.clone(), Holder { owner, places, since: self.now });
        self.transaction.join(queue, &mut state);
        drop(state);
        self.transaction.record_change(hold.change(action), Some(hold));
        Ok(Front::Held(position, entry, places))
    }

    fn source(&self, position: Position, entry: &Arc<Entry>, body: &Arc<Body>, with_payloads: bool) -> MessageSource {
        MessageSource {
            queue: self.target.definition.clone(),
            consumer: self.target.consumer.clone(),
            position,
            entry: entry.clone(),
            body: body.clone(),
            with_payloads,
            lease_token: if let Some(Action::Lease { token, .. }) = self.action { Some(token) } else { None },
        }
    }

    fn count_bytes(&mut self, from: usize) {
        self.found_bytes +=
            self.found[from..].iter().map(|message| message.payload().map_or(0, <[u8]>::len)).sum::<usize>();
    }

    /// Takes what is in `span`, in order, until the search is full. `trail` has caught up with the arrivals.
    pub async fn walk(&mut self, span: &ReadySpan, trail: &mut Trail) -> Result<()> {
        let (store, mut walk) = (self.store, Walk { at: span.start(), width: 1, correlations: None });
        trail.known = trail.known.split_off(&walk.at);
        if self.filter.key.pattern.is_none() {
            self.target.queue.refill(&self.target.consumer).await?;
        }
        while walk.at < Position::END && !self.is_full() {
            self.interrupt.check()?;
            let large = walk.width > MAX_CHUNK_IN_PLACE || self.judge.is_slow();
            store.read_sized(large, |reader| self.step(reader, span, trail, &mut walk)).await?;
        }
        Ok(())
    }

    fn step(&mut self, reader: Reader<'_>, span: &ReadySpan, trail: &mut Trail, walk: &mut Walk) -> Read<()> {
        let Chunk { mut entries, end } = if walk.at < trail.searched_to {
            let known: Vec<_> = trail.known.range(walk.at..trail.searched_to).take(walk.width).copied().collect();
            let chunk = self.chunk_of(reader, &known, walk.width, trail.searched_to)?;
            for gone in
                known.iter().filter(|known| chunk.entries.binary_search_by_key(*known, |entry| entry.0).is_err())
            {
                trail.known.remove(gone);
            }
            chunk
        } else {
            let chunk = span.extend(self.explore(reader, walk)?);
            trail.known.extend(chunk.entries.iter().map(|(position, _)| *position));
            trail.passed += chunk.entries.len() + if reader.reach() == Reach::Disk { SLOW_READ_KEYS } else { 0 };
            trail.searched_to = chunk.end;
            chunk
        };
        let own = self.transaction.own_positions(self.target.consumer.id, walk.at..end, walk.width);
        let own = self.chunk_of(reader, &own, walk.width, end)?;
        entries.retain(|(position, _)| *position < own.end);
        entries.extend(own.entries);
        entries.sort_by_key(|(position, _)| *position);
        entries.dedup_by_key(|(position, _)| *position);

        let mut settled = 0;
        self.examine(reader, &entries, &|position, entry| span.places(position, entry), &mut |position| {
            trail.known.remove(&position);
            walk.at = position.next();
            settled += 1;
        })?;
        if settled == entries.len() {
            walk.at = own.end;
        }
        if end < trail.searched_to || !entries.is_empty() {
            walk.width = (walk.width * 2).min(MAX_CHUNK);
        }
        Ok(())
    }

    /// The entries at `positions`, which are the first `limit` of a range that ends at `end`.
    fn chunk_of(&self, reader: Reader<'_>, positions: &[Position], limit: usize, end: Position) -> Read<Chunk> {
        let mut entries = Vec::with_capacity(positions.len());
        for &position in positions {
            let entry = match position.uncommitted_run() {
                Some(_) => self.transaction.own_entry(self.address(position)),
                None => self.target.queue.entry(reader, &self.target.consumer, position)?,
            };
            entries.extend(entry.map(|entry| (position, entry)));
        }
        Ok(Chunk { entries, end: positions.get(limit - 1).map_or(end, |last| last.next()) })
    }

    /// The next entries beyond the trail.
    fn explore(&self, reader: Reader<'_>, walk: &mut Walk) -> Read<Chunk> {
        let DequeueTarget { queue, consumer, .. } = self.target;
        if walk.correlations.is_none() {
            let shallow = self.mode != Mode::Browse && queue.lane(consumer)?.is_shallow(SHALLOW_ENTRIES);
            let pattern = self.filter.key.pattern.as_ref().filter(|_| !shallow);
            walk.correlations = Some(pattern.map(|pattern| pattern.expand(reader, consumer.id)).transpose()?.flatten());
        }
        let Some(Some(correlations)) = &walk.correlations else {
            return queue.chunk(reader, consumer, walk.at, walk.width, self.mode == Mode::Browse);
        };
        let mut positions = Vec::new();
        for correlation in correlations {
            positions.extend(reader.correlated(consumer.id, Readiness::Ready, correlation, walk.at, walk.width)?);
        }
        positions.sort_unstable();
        positions.dedup();
        positions.truncate(walk.width);
        self.chunk_of(reader, &positions, walk.width, Position::END)
    }

    /// Takes the message with this id, even if it is delayed.
    pub async fn take_by_id(&mut self, id: MessageId) -> Result<()> {
        let reachable = |state: &PlaceState| matches!(state.phase, Phase::Ready { .. } | Phase::Waiting { .. });
        let wanted = |_, entry: &Entry| entry.places_where(reachable) & Places::one(id.place());
        let store = self.store;
        let read = |reader: Reader<'_>| {
            let mut positions = Vec::from_iter(self.transaction.own_position(id));
            let located = locate(reader, &self.target.definition, id);
            match located.map_err(|fault| fault.unless_fetched(|| self.target.fetch_message(id)))? {
                Some(range) if self.target.definition.exception => {
                    for readiness in Readiness::BOTH {
                        let chunk = reader.entries(self.target.consumer.id, readiness, range.clone(), usize::MAX)?;
                        positions.extend(chunk.entries.iter().map(|(position, _)| *position));
                    }
                    positions.sort_unstable();
                }
                range => positions.extend(range.map(|range| range.start)),
            }
            let chunk = self.chunk_of(reader, &positions, usize::MAX, Position::END)?;
            self.examine(reader, &chunk.entries, &wanted, &mut |_| {})
        };
        store.read(read).await
    }

    /// Takes what passes the filter among the `wanted` places at `positions`, in order, until the search is full.
    /// There are at most [`MAX_CHUNK`] of them.
    pub async fn take_among(
        &mut self,
        mut positions: &[Position],
        wanted: &(dyn Fn(Position, &Entry) -> Places + Sync),
    ) -> Result<()> {
        let store = self.store;
        while !positions.is_empty() && !self.is_full() {
            self.interrupt.check()?;
            let large = positions.len() > MAX_CHUNK_IN_PLACE || self.judge.is_slow();
            let read = |reader: Reader<'_>| {
                let Chunk { entries, .. } = self.chunk_of(reader, positions, usize::MAX, Position::END)?;
                let mut unsettled = entries.len();
                self.examine(reader, &entries, wanted, &mut |settled| {
                    positions = &positions[positions.partition_point(|position| *position <= settled)..];
                    unsettled -= 1;
                })?;
                if unsettled == 0 {
                    positions = &[];
                }
                Ok(())
            };
            store.read_sized(large, read).await?;
        }
        Ok(())
    }

    /// Takes what passes the filter among the `wanted` places of `entries`, in order. It tells `settled` of each
    /// entry that has nothing more to give, and stops at the first that may have.
    fn examine(
        &mut self,
        reader: Reader<'_>,
        entries: &[(Position, Arc<Entry>)],
        wanted: &dyn Fn(Position, &Entry) -> Places,
        settled: &mut dyn FnMut(Position),
    ) -> Read<()> {
        let (mut bytes, until) = (0, self.judge.spent() + MAX_CHUNK_TIME);
        for (position, entry) in entries {
            if let Some(mut candidate) = self.candidate(reader, *position, entry, wanted(*position, entry))? {
                bytes += candidate.body.memory_bytes();
                let failure = self.apply_condition(reader, &mut candidate, &mut bytes)?;
                if !self.take(reader, &candidate)? {
                    break;
                }
                if let Some(failure) = failure {
                    // What was found ahead of the failure is returned, and the next call meets it.
                    self.limit = self.found.len();
                    return if self.found.is_empty() { Err(failure.into()) } else { Ok(()) };
                }
            }
            settled(*position);
            if self.is_full() || bytes > MAX_CHUNK_BYTES || self.judge.spent() > until {
                break;
            }
        }
        Ok(())
    }

    /// Narrows the candidate to the matches that lie before the first failure, which it returns.
    fn apply_condition(
        &mut self,
        reader: Reader<'_>,
        candidate: &mut MatchCandidate,
        bytes: &mut usize,
    ) -> Read<Option<Error>> {
        let Some(condition) = &self.filter.condition else { return Ok(None) };
        let (MatchCandidate { position, entry, body, unwritten, places }, mut rows) = (candidate, Vec::new());
        let source = self.source(*position, entry, body, condition.reads_payload());
        source.read(reader, *places, unwritten.as_ref(), &mut rows)?;
        *bytes += places.iter().map(|place| body.payload_bytes(place)).sum::<usize>();
        let (answers, failure) = self.judge.evaluate(&**condition, &rows);
        *places = rows.iter().zip(answers).filter(|(_, matches)| *matches).map(|(row, _)| row.place()).collect();
        Ok(failure)
    }

    /// Narrows `wanted` to what this connection may have and the pattern passes. `None` if that is nothing.
    fn candidate(
        &self,
        reader: Reader<'_>,
        position: Position,
        entry: &Arc<Entry>,
        wanted: Places,
    ) -> Read<Option<MatchCandidate>> {
        if wanted.is_empty() || (self.filter.key.pattern.is_some() && !entry.correlated) {
            return Ok(None);
        }
        let taken = self.transaction.taken(self.address(position));
        let held = self.target.queue.lane(&self.target.consumer)?.held_places(position);
        // A held message does not expire.
        let expired = entry.places_where(|state| state.has_expired(self.now)) - held;
        let others = if self.mode == Mode::Browse { Places::NONE } else { held - taken.locked };
        let places = wanted - taken.removed - expired - others;
        if places.is_empty() {
            return Ok(None);
        }
        let unwritten = self.transaction.unwritten(position);
        let body = match &unwritten {
            Some(contents) => Some(contents.body.clone()),
            None if self.filter.key.pattern.is_some() => reader.stray_body(entry.run)?,
            None => reader.body(entry.run)?,
        };
        let Some(body) = body else { return Ok(None) };
        let places = self.filter.correlated(&body, places);
        Ok((!places.is_empty()).then(|| MatchCandidate { position, entry: entry.clone(), body, unwritten, places }))
    }

    /// Returns whether there was room for all of the candidate's places.
    fn take(&mut self, reader: Reader<'_>, candidate: &MatchCandidate) -> Read<bool> {
        let MatchCandidate { position, entry, body, unwritten, .. } = candidate;
        let mut rest = candidate.places;
        while !rest.is_empty() && !self.is_full() {
            let places = rest.first(self.limit - self.found.len());
            let mut messages = Vec::new();
            let source = self.source(*position, entry, body, self.mode != Mode::RemoveNoData);
            source.read(reader, places, unwritten.as_ref(), &mut messages)?;
            if let Some(action) = self.action {
                let taken = self.hold(reader, candidate, messages.iter().map(Message::place).collect(), action)?;
                messages.retain(|message| taken.contains(message.place()));
            }
            let before = self.found.len();
            self.found.append(&mut messages);
            self.count_bytes(before);
            rest -= places;
        }
        Ok(rest.is_empty())
    }

    /// Returns those of `places` that the transaction now has.
    fn hold(&mut self, reader: Reader<'_>, candidate: &MatchCandidate, places: Places, action: Action) -> Read<Places> {
        let (queue, address) = (&self.target.queue, self.address(candidate.position));
        let uncommitted = candidate.position.uncommitted_run().is_some();
        let own = if uncommitted { places } else { places & self.transaction.taken(address).locked };
        let mut taken = own;
        if places != own {
            let unchanged = |current: &Entry| {
                (places - own).iter().filter(|place| current.state(*place) == candidate.entry.state(*place)).collect()
            };
            let mut state = queue.lock();
            state.admit(DEQUEUE, self.transaction.ticket(queue.id))?;
            let holder = (Some(&self.transaction.owner), self.now);
            if let Some(hold) = Hold::pick(queue, &mut state, reader, address, holder, unchanged)? {
                self.transaction.join(queue, &mut state);
                drop(state);
                taken |= hold.places();
                self.transaction.record_change(hold.change(action), Some(hold));
            }
        }
        if !own.is_empty() && action != Action::Lock {
            self.transaction.record_change(Change { address, places: own, action }, None);
        }
        Ok(taken)
    }
}
