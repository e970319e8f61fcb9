//! Finding and taking messages for one dequeue.
//!
//! A plain removal takes from the front of the window, which is all that this file does. Everything else walks the
//! consumer's entries (`walk.rs`) and examines their messages (`examine.rs`).

use std::sync::Arc;

use super::navigation::ReadySpan;
use super::options::Mode;
use crate::cache::CachedStore;
use crate::cache::reader::Reader;
use crate::engine::Readable;
use crate::format::body::Body;
use crate::format::entry::Entry;
use crate::format::ids::{Address, Position};
use crate::format::places::Places;
use crate::format::record::{Action, Consumer};
use crate::live::guards::Hold;
use crate::live::lane::Holder;
use crate::live::queue::LiveQueue;
use crate::read::filter::Filter;
use crate::read::judge::Judge;
use crate::read::message::MessageSource;
use crate::transaction::Transaction;
use crate::{Directions, Engine, Error, Interrupt, Message, Queue, Result, Timestamp};

pub const DEQUEUE: Directions = Directions { enqueue: false, dequeue: true };

/// One consumer of one queue.
pub struct DequeueTarget {
    pub queue: Arc<LiveQueue>,
    pub definition: Arc<Queue>,
    pub consumer: Arc<Consumer>,
    pub readable: Readable,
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

impl<'a> MessageSearch<'a> {
    pub fn new(
        engine: &'a Engine,
        target: &'a DequeueTarget,
        transaction: &'a mut Transaction,
        interrupt: &'a Interrupt,
        filter: &'a Filter,
        mode: Mode,
    ) -> MessageSearch<'a> {
        let (action, limit, own_runs, now, found, found_bytes) = (None, 1, 0, Default::default(), Vec::new(), 0);
        MessageSearch {
            store: engine.store(),
            max_bytes: engine.limits().array_bytes,
            target,
            transaction,
            interrupt,
            filter,
            judge: Judge::new(interrupt),
            mode,
            action,
            limit,
            own_runs,
            now,
            found,
            found_bytes,
        }
    }

    #[inline]
    pub async fn begin_try(&mut self, engine: &Engine) -> Result<()> {
        let queue = &self.target.queue;
        engine.commits().settled(self.store).await;
        self.interrupt.check()?;
        queue.lock().admit(DEQUEUE, self.transaction.ticket(queue.id))?;
        (self.now, self.judge) = (engine.clock().now(), Judge::new(self.interrupt));
        Ok(())
    }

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

    pub fn source(
        &self,
        position: Position,
        entry: &Arc<Entry>,
        body: &Arc<Body>,
        with_payloads: bool,
    ) -> MessageSource {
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

    pub fn count_bytes(&mut self, from: usize) {
        self.found_bytes +=
            self.found[from..].iter().map(|message| message.payload().map_or(0, <[u8]>::len)).sum::<usize>();
    }
}
