//! A message as one consumer has it.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::receipt::Receipt;
use crate::cache::reader::{Read, Reader};
use crate::format::body::{Body, Contents, Payload, RareProperties, StoredProperties};
use crate::format::entry::{Death, Entry, Phase, PlaceState};
use crate::format::ids::{Address, Position};
use crate::format::places::Places;
use crate::format::record::Consumer;
use crate::{MessageId, Name, Queue, Timestamp};

/// With DBMS_AQ's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MessageState {
    Ready = 0,
    Waiting = 1,
    Processed = 2,
    Expired = 3,
}

/// What the messages read from one entry share.
pub struct MessageSource {
    pub queue: Arc<Queue>,
    pub consumer: Arc<Consumer>,
    pub position: Position,
    pub entry: Arc<Entry>,
    pub body: Arc<Body>,
    pub with_payloads: bool,
    pub lease_token: Option<u64>,
}

impl MessageSource {
    /// Adds the messages at `places` to `messages`, but for any that have been freed since the entry was read.
    /// `unwritten` has the run's contents if they are not in the store.
    pub fn read(
        self,
        reader: Reader<'_>,
        places: Places,
        unwritten: Option<&Contents>,
        messages: &mut Vec<Message>,
    ) -> Read<()> {
        let source = Arc::new(self);
        messages.reserve(places.len());
        for place in places.iter() {
            let Some(properties) = source.body.properties(place) else { continue };
            let mut apart = None;
            if source.with_payloads && matches!(properties.payload, Payload::Apart(_)) {
                apart = match unwritten {
                    Some(contents) => {
                        contents.apart.iter().find(|(at, _)| *at == place).map(|(_, bytes)| bytes.clone())
                    }
                    None => reader.payload(source.entry.run.message(place))?,
                };
                if apart.is_none() {
                    continue;
                }
            }
            messages.push(Message { source: source.clone(), place, apart });
        }
        Ok(())
    }
}

#[derive(Clone)]
pub struct Message {
    source: Arc<MessageSource>,
    place: u8,
    apart: Option<Bytes>,
}

impl Message {
    fn properties(&self) -> &StoredProperties {
        self.source.body.properties(self.place).expect("a message is made only of a place in its body")
    }

    fn rare(&self) -> Option<&RareProperties> {
        self.source.body.rare(self.place)
    }

    pub(crate) fn stored_state(&self) -> &PlaceState {
        self.source.entry.state(self.place).expect("a message is made only of a place in its entry")
    }

    pub(crate) fn address(&self) -> Address {
        Address { consumer: self.source.consumer.id, position: self.source.position }
    }

    pub(crate) fn entry(&self) -> &Entry {
        &self.source.entry
    }

    pub(crate) fn place(&self) -> u8 {
        self.place
    }

    pub fn id(&self) -> MessageId {
        self.source.entry.run.message(self.place)
    }

    pub fn queue(&self) -> &Queue {
        &self.source.queue
    }

    /// For a dead message, the consumer that failed.
    pub fn consumer(&self) -> Option<&Name> {
        self.source.entry.origin.as_ref().map_or(self.source.consumer.name.as_ref(), |origin| origin.consumer.as_ref())
    }

    /// `None` if the payload is NULL or was not asked for.
    pub fn payload(&self) -> Option<&[u8]> {
        self.inline_payload().map(|range| &self.source.body.encoded()[range]).or(self.apart.as_deref())
    }

    /// As [`Message::payload`], sharing the memory that it lies in.
    pub fn payload_bytes(&self) -> Option<Bytes> {
        self.inline_payload().map(|range| self.source.body.slice(range)).or_else(|| self.apart.clone())
    }

    fn inline_payload(&self) -> Option<Range<usize>> {
        self.source.body.inline_payload(self.place).filter(|_| self.source.with_payloads)
    }

    /// Known even if the payload was not asked for. `None` if it is NULL.
    pub fn payload_size(&self) -> Option<usize> {
        (!matches!(self.properties().payload, Payload::Null)).then(|| self.source.body.payload_bytes(self.place))
    }

    pub fn position(&self) -> Position {
        self.source.position
    }

    pub fn priority(&self) -> i32 {
        self.properties().priority
    }

    pub fn correlation(&self) -> Option<&str> {
        self.source.body.correlation(self.place)
    }

    pub fn sender(&self) -> Option<&str> {
        self.rare()?.sender.as_deref()
    }

    pub fn enqueued_at(&self) -> Timestamp {
        self.properties().enqueued_at
    }

    pub fn enqueued_by(&self) -> &str {
        self.source.body.role()
    }

    pub fn delay(&self) -> Duration {
        self.rare().map_or(Duration::ZERO, |rare| rare.delay)
    }

    /// When the message's wait ends, or else when the delay that it was enqueued with ended.
    pub fn delayed_until(&self) -> Option<Timestamp> {
        match self.stored_state().phase {
            Phase::Waiting { until } => Some(until),
            _ => (!self.delay().is_zero()).then(|| self.source.entry.committed_at.after(self.delay())),
        }
    }

    pub fn expiration(&self) -> Option<Duration> {
        self.rare()?.expiration
    }

    pub fn exception_queue(&self) -> Option<&str> {
        self.rare()?.exception_queue.as_deref()
    }

    /// A leased message shows as ready, like any other that is in flight.
    pub fn state(&self) -> MessageState {
        match self.stored_state() {
            PlaceState { phase: Phase::Processed { .. }, .. } => MessageState::Processed,
            PlaceState { death: Some(_), .. } => MessageState::Expired,
            PlaceState { phase: Phase::Waiting { .. }, .. } => MessageState::Waiting,
            _ => MessageState::Ready,
        }
    }

    pub fn attempts(&self) -> u32 {
        self.stored_state().attempts
    }

    pub fn dequeued_at(&self) -> Option<Timestamp> {
        (self.state() == MessageState::Processed).then(|| self.stored_state().since)
    }

    pub fn original_queue(&self) -> Option<&Name> {
        self.source.entry.origin.as_ref().map(|origin| &origin.queue)
    }

    pub fn death(&self) -> Option<Death> {
        self.stored_state().death
    }

    /// Set after a leased dequeue.
    pub fn receipt(&self) -> Option<Vec<u8>> {
        self.source.lease_token.map(|token| Receipt { address: self.address(), place: self.place, token }.encode())
    }
}
