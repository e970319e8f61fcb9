//! A run's body: the properties and small payloads of up to 128 messages, written once.
//!
//! It is the enqueuing role's name and then, for each place, an optional [`StoredProperties`] followed by the bytes of
//! the correlation and of an inline payload. A rewritten body has `None` at the places that have gone.

use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

use super::places::{MAX_PLACES, Places};
use super::{decode_prefix, encode_into};
use crate::{Error, HashMap, Name, NewMessage, Result, Timestamp};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredProperties {
    pub priority: i32,
    pub enqueued_at: Timestamp,
    pub rare: Option<Box<RareProperties>>,
    correlation_bytes: Option<u32>,
    pub payload: Payload,
}

/// What most messages leave at its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RareProperties {
    pub delay: Duration,
    pub expiration: Option<Duration>,
    pub exception_queue: Option<Name>,
    pub sender: Option<String>,
}

/// Where a payload is, and its size in bytes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Payload {
    Null,
    Inline(usize),
    Apart(usize),
}

#[derive(Clone, Debug)]
struct Slot {
    properties: StoredProperties,
    /// Where the correlation starts. The inline payload follows it.
    start: usize,
}

impl Slot {
    fn correlation(&self) -> Range<usize> {
        self.start..self.start + self.properties.correlation_bytes.unwrap_or(0) as usize
    }

    fn inline_payload(&self) -> Range<usize> {
        let start = self.correlation().end;
        let bytes = if let Payload::Inline(bytes) = self.properties.payload { bytes } else { 0 };
        start..start.saturating_add(bytes)
    }
}

type Slots = SmallVec<Option<Slot>, 1>;

#[derive(Clone)]
pub struct BodyBuilder {
    data: Vec<u8>,
    slots: Slots,
}

impl BodyBuilder {
    pub fn new(role: &str, capacity: usize) -> BodyBuilder {
        let mut data = Vec::with_capacity(role.len() + capacity);
        encode_into(role, &mut data);
        BodyBuilder { data, slots: Slots::new() }
    }

    pub fn places(&self) -> usize {
        self.slots.len()
    }

    pub fn bytes(&self) -> usize {
        self.data.len()
    }

    /// Adds a message at the next place. The caller stores a payload that is `apart`.
    pub fn push(&mut self, message: &NewMessage<'_>, now: Timestamp, apart: bool) {
        let rare = RareProperties {
            delay: message.delay,
            expiration: message.expiration,
            exception_queue: message.exception_queue.cloned(),
            sender: message.sender.map(str::to_owned),
        };
        let properties = StoredProperties {
            priority: message.priority,
            enqueued_at: now,
            rare: (rare != RareProperties::default()).then(|| Box::new(rare)),
            correlation_bytes: message.correlation.map(|text| text.len() as u32),
            payload: match message.payload {
                None => Payload::Null,
                Some(payload) if apart => Payload::Apart(payload.len()),
                Some(payload) => Payload::Inline(payload.len()),
            },
        };
        self.push_slot(Some(properties));
        self.data.extend_from_slice(message.correlation.unwrap_or_default().as_bytes());
        self.data.extend_from_slice(message.payload.filter(|_| !apart).unwrap_or_default());
    }

    fn push_slot(&mut self, properties: Option<StoredProperties>) {
        encode_into(&properties, &mut self.data);
        self.slots.push(properties.map(|properties| Slot { properties, start: self.data.len() }));
    }

    pub fn finish(self) -> Body {
        Body { data: self.data.into(), slots: self.slots, correlations: OnceLock::new() }
    }
}

#[derive(Debug)]
pub struct Body {
    data: Bytes,
    slots: Slots,
    correlations: OnceLock<Box<[Places]>>,
}

impl Body {
    pub fn decode(data: Bytes) -> Result<Body> {
        let damaged = || Error::Damaged("a run's body is cut short or overlong".into());
        let (_role, mut rest) = decode_prefix::<&str>(&data)?;
        let mut slots = Slots::new();
        while !rest.is_empty() {
            let (properties, after) = decode_prefix::<Option<StoredProperties>>(rest)?;
            let slot = properties.map(|properties| Slot { properties, start: data.len() - after.len() });
            rest =
                slot.as_ref().map_or(Some(after), |slot| data.get(slot.inline_payload().end..)).ok_or_else(damaged)?;
            // Most messages of a run are about as long as its first.
            if slots.is_empty() {
                slots.reserve_exact((data.len() / (data.len() - rest.len()) * 9 / 8).min(MAX_PLACES));
            }
            slots.push(slot);
        }
        if slots.len() > MAX_PLACES {
            return Err(damaged());
        }
        Ok(Body { data, slots, correlations: OnceLock::new() })
    }

    pub fn encoded(&self) -> &[u8] {
        &self.data
    }

    pub fn memory_bytes(&self) -> usize {
        size_of::<Body>() + self.data.len() + self.slots.len() * size_of::<Slot>()
    }

    pub fn role(&self) -> &str {
        super::decode(&self.data).unwrap_or_default()
    }

    fn slot(&self, place: u8) -> Option<&Slot> {
        self.slots.get(usize::from(place))?.as_ref()
    }

    pub fn places(&self) -> Places {
        (0..self.slots.len()).map(|place| place as u8).filter(|place| self.slot(*place).is_some()).collect()
    }

    pub fn properties(&self, place: u8) -> Option<&StoredProperties> {
        self.slot(place).map(|slot| &slot.properties)
    }

    pub fn rare(&self, place: u8) -> Option<&RareProperties> {
        self.properties(place)?.rare.as_deref()
    }

    pub fn correlation(&self, place: u8) -> Option<&str> {
        str::from_utf8(self.correlation_bytes(place)?).ok()
    }

    /// Where in [`Body::encoded`] the payload is, unless it is NULL or apart.
    pub fn inline_payload(&self, place: u8) -> Option<Range<usize>> {
        self.slot(place).filter(|slot| matches!(slot.properties.payload, Payload::Inline(_))).map(Slot::inline_payload)
    }

    pub fn slice(&self, range: Range<usize>) -> Bytes {
        self.data.slice(range)
    }

    pub fn payload_bytes(&self, place: u8) -> usize {
        match self.properties(place).map(|properties| properties.payload) {
            Some(Payload::Inline(bytes) | Payload::Apart(bytes)) => bytes,
            _ => 0,
        }
    }

    /// Each distinct correlation that any of `among` has, with all its places.
    pub fn correlations(&self, among: Places) -> impl Iterator<Item = (&str, Places)> {
        // For one message, comparing with the others is cheaper than grouping them all.
        let lone = among.iter().next().filter(|_| among.len() == 1 && self.correlations.get().is_none());
        let sets = if lone.is_some() || among.is_empty() { &[] } else { self.correlation_sets() };
        let sets = sets.iter().copied().filter(move |places| places.meets(among));
        let named = |places: Places| Some((self.correlation(places.iter().next()?)?, places));
        sets.chain(lone.map(|place| self.correlated_with(place))).filter_map(named)
    }

    fn correlation_bytes(&self, place: u8) -> Option<&[u8]> {
        let slot = self.slot(place).filter(|slot| slot.properties.correlation_bytes.is_some())?;
        Some(&self.data[slot.correlation()])
    }

    fn correlated_with(&self, place: u8) -> Places {
        let wanted = self.correlation_bytes(place);
        (0..self.slots.len() as u8).filter(|other| self.correlation_bytes(*other) == wanted).collect()
    }

    fn correlation_sets(&self) -> &[Places] {
        self.correlations.get_or_init(|| {
            let mut sets = HashMap::<&[u8], Places>::with_capacity_and_hasher(self.slots.len(), Default::default());
            for place in self.places().iter() {
                if let Some(correlation) = self.correlation_bytes(place) {
                    *sets.entry(correlation).or_default() |= Places::one(place);
                }
            }
            sets.into_values().collect()
        })
    }

    /// The same body with only `kept`, each at its old place.
    pub fn trimmed(&self, kept: Places) -> Body {
        let mut builder = BodyBuilder::new(self.role(), 0);
        for (place, slot) in self.slots.iter().enumerate() {
            let slot = slot.as_ref().filter(|_| kept.contains(place as u8));
            builder.push_slot(slot.map(|slot| slot.properties.clone()));
            if let Some(slot) = slot {
                builder.data.extend_from_slice(&self.data[slot.start..slot.inline_payload().end]);
            }
        }
        builder.finish()
    }
}

impl Serialize for Body {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.data.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Body {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Body, D::Error> {
        Body::decode(Bytes::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

/// All the bytes of a run that has not been written yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contents {
    pub body: Arc<Body>,
    pub apart: Vec<(u8, Bytes)>,
}

impl Contents {
    pub fn apart_places(&self) -> Places {
        self.apart.iter().map(|(place, _)| *place).collect()
    }

    pub fn bytes(&self) -> usize {
        self.body.encoded().len() + self.apart.iter().map(|(_, payload)| payload.len()).sum::<usize>()
    }
}
