//! Every key in the store. Numbers are big-endian with the sign flipped, so that bytes sort as values do.

use std::ops::Range;

use bytes::Buf;
use smallvec::SmallVec;

use super::entry::Readiness;
use super::ids::{Address, Id, MessageId, Position, RunId};
use crate::{Error, Grant, Result, Timestamp};

pub type KeyBytes = SmallVec<u8, 64>;

/// Ends a correlation within a key. UTF-8 never holds it, and it sorts after every character.
pub const CORRELATION_END: u8 = 0xff;
/// The priority, the sequence number and the origin.
const POSITION_BYTES: usize = 20;

/// Message bytes and dedup keys have column families to themselves, so that compacting the index does not rewrite them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Index,
    Contents,
    Dedup,
}

impl Family {
    pub const ALL: [Family; 3] = [Family::Index, Family::Contents, Family::Dedup];
}

/// The first byte of each key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum KeyKind {
    Format = b'!',
    Totals = b'#',
    Role = b'R',
    Grant = b'G',
    Type = b'Y',
    Table = b'T',
    Queue = b'Q',
    Consumer = b'C',
    Retired = b'X',
    Prepared = b'P',
    Staged = b'S',
    Entry = b'e',
    Header = b'h',
    Correlation = b'c',
    Timer = b't',
    Dedup = b'd',
    Body = b'b',
    Payload = b'p',
}

impl KeyKind {
    pub fn family(self) -> Family {
        match self {
            KeyKind::Body | KeyKind::Payload => Family::Contents,
            KeyKind::Dedup => Family::Dedup,
            _ => Family::Index,
        }
    }
}

/// Each variant's comment names its value.
#[derive(Clone, Copy, Debug)]
pub enum Key<'a> {
    /// `u32`
    Format,
    /// `Totals`
    Totals,
    /// `Role`
    Role(Id),
    /// `Grant`
    Grant(Id, Grant),
    /// `UserType`
    Type(Id),
    /// `QueueTable`
    Table(Id),
    /// `Queue`
    Queue(Id),
    /// `StoredConsumer`
    Consumer { queue: Id, consumer: Id },
    /// `bool`: whether the consumer's entries have all been deleted
    Retired(Id),
    /// `PreparedWork`
    Prepared(Id),
    /// `Header`, with no sequence number or claims yet
    Staged(RunId),
    /// `Entry`
    Entry(Readiness, Address),
    /// `Header`
    Header(RunId),
    /// Nothing. It says that the entry has a message with this correlation, ready or not as `readiness` says.
    Correlation { readiness: Readiness, correlation: &'a str, address: Address },
    /// `Id` of the entry's queue
    Timer(Timestamp, Address),
    /// `Remembered`
    Dedup { queue: Id, key: &'a str },
    /// A `Body`'s bytes
    Body(RunId),
    /// The payload's bytes
    Payload(MessageId),
}

impl Key<'_> {
    pub fn kind(&self) -> KeyKind {
        match self {
            Key::Format => KeyKind::Format,
            Key::Totals => KeyKind::Totals,
            Key::Role(_) => KeyKind::Role,
            Key::Grant(..) => KeyKind::Grant,
            Key::Type(_) => KeyKind::Type,
            Key::Table(_) => KeyKind::Table,
            Key::Queue(_) => KeyKind::Queue,
            Key::Consumer { .. } => KeyKind::Consumer,
            Key::Retired(_) => KeyKind::Retired,
            Key::Prepared(_) => KeyKind::Prepared,
            Key::Staged(_) => KeyKind::Staged,
            Key::Entry(..) => KeyKind::Entry,
            Key::Header(_) => KeyKind::Header,
            Key::Correlation { .. } => KeyKind::Correlation,
            Key::Timer(..) => KeyKind::Timer,
            Key::Dedup { .. } => KeyKind::Dedup,
            Key::Body(_) => KeyKind::Body,
            Key::Payload(_) => KeyKind::Payload,
        }
    }

    pub fn encode(&self) -> KeyBytes {
        let key = KeyWriter::new(self.kind());
        match *self {
            Key::Format | Key::Totals => key,
            Key::Grant(role, Grant { queue, privilege, grantor, .. }) => {
                key.id(role).id(queue.unwrap_or(0)).bytes(&[privilege as u8]).id(grantor.unwrap_or(0))
            }
            Key::Role(id) | Key::Type(id) | Key::Table(id) | Key::Queue(id) | Key::Retired(id) | Key::Prepared(id) => {
                key.id(id)
            }
            Key::Consumer { queue, consumer } => key.id(queue).id(consumer),
            Key::Staged(run) | Key::Header(run) | Key::Body(run) => key.bytes(&run.0),
            Key::Entry(readiness, address) => {
                key.id(address.consumer).bytes(&[readiness as u8]).position(address.position)
            }
            Key::Correlation { readiness, correlation, address } => {
                KeyWriter(correlation_prefix(address.consumer, readiness, correlation.chars().count()))
                    .bytes(correlation.as_bytes())
                    .bytes(&[CORRELATION_END])
                    .position(address.position)
            }
            Key::Timer(moment, address) => key.moment(moment).id(address.consumer).position(address.position),
            Key::Dedup { queue, key: text } => key.id(queue).bytes(text.as_bytes()),
            Key::Payload(message) => key.bytes(&message.0),
        }
        .0
    }
}

/// What the index keys of one consumer's correlations of one length begin with. Each `_` of a pattern stands
/// for one character, so only correlations of the pattern's length need be looked at.
pub fn correlation_prefix(consumer: Id, readiness: Readiness, chars: usize) -> KeyBytes {
    KeyWriter::new(KeyKind::Correlation).id(consumer).bytes(&[readiness as u8, chars as u8]).0
}

struct KeyWriter(KeyBytes);

impl KeyWriter {
    fn new(kind: KeyKind) -> KeyWriter {
        KeyWriter(KeyBytes::inline([kind as u8]))
    }

    fn bytes(mut self, bytes: &[u8]) -> KeyWriter {
        self.0.extend_from_slice_copy(bytes);
        self
    }

    fn id(self, id: u64) -> KeyWriter {
        self.bytes(&id.to_be_bytes())
    }

    fn moment(self, moment: Timestamp) -> KeyWriter {
        self.bytes(&(moment.0 ^ i64::MIN).to_be_bytes())
    }

    fn position(self, position: Position) -> KeyWriter {
        self.bytes(&(position.priority ^ i32::MIN).to_be_bytes()).id(position.sequence).id(position.origin)
    }
}

/// Keys from `start` up to but not including `end`.
#[derive(Clone)]
pub struct Span {
    pub family: Family,
    pub start: KeyBytes,
    pub end: KeyBytes,
}

impl Span {
    pub fn between(start: Key<'_>, end: Key<'_>) -> Span {
        Span { family: start.kind().family(), start: start.encode(), end: end.encode() }
    }

    pub fn all(kind: KeyKind) -> Span {
        let (start, end) = (KeyWriter::new(kind).0, KeyBytes::inline([kind as u8 + 1]));
        Span { family: kind.family(), start, end }
    }

    pub fn family(family: Family) -> Span {
        Span { family, start: KeyBytes::new(), end: KeyBytes::inline([u8::MAX]) }
    }

    pub fn timers(moments: Range<Timestamp>) -> Span {
        let [start, end] = [moments.start, moments.end].map(|moment| KeyWriter::new(KeyKind::Timer).moment(moment).0);
        Span { family: KeyKind::Timer.family(), start, end }
    }

    pub fn consumers(queue: Id) -> Span {
        Span::between(Key::Consumer { queue, consumer: 0 }, Key::Consumer { queue: queue + 1, consumer: 0 })
    }
}

/// Reads back the parts of a stored key, after its kind.
pub struct KeyReader<'a>(&'a [u8]);

impl<'a> KeyReader<'a> {
    pub fn new(key: &'a [u8]) -> KeyReader<'a> {
        KeyReader(key.get(1..).unwrap_or_default())
    }

    /// The position that ends an entry's or a correlation's key.
    pub fn last_position(key: &'a [u8]) -> Result<Position> {
        KeyReader(&key[key.len().saturating_sub(POSITION_BYTES)..]).position()
    }

    pub fn id(&mut self) -> Result<u64> {
        self.0.try_get_u64().map_err(cut_short)
    }

    pub fn moment(&mut self) -> Result<Timestamp> {
        Ok(Timestamp(self.0.try_get_i64().map_err(cut_short)? ^ i64::MIN))
    }

    pub fn position(&mut self) -> Result<Position> {
        let priority = self.0.try_get_i32().map_err(cut_short)? ^ i32::MIN;
        Ok(Position { priority, sequence: self.id()?, origin: self.id()? })
    }

    /// All the rest.
    pub fn text(&mut self) -> Result<&'a str> {
        str::from_utf8(self.0).map_err(|_| Error::Damaged("a key is not text".into()))
    }

    pub fn run(&mut self) -> Result<RunId> {
        let mut run = RunId([0; 15]);
        self.0.try_copy_to_slice(&mut run.0).map_err(cut_short)?;
        Ok(run)
    }
}

fn cut_short(_: bytes::TryGetError) -> Error {
    Error::Damaged("a key is cut short".into())
}
