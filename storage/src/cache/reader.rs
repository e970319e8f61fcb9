//! Typed reads, which can be told to give up rather than block.

use std::hash::Hash;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use bytes::Bytes;
use rocksdb::{DB, DBPinnableSlice, DBRawIterator, ErrorKind, ReadOptions, ReadTier};
use serde::de::DeserializeOwned;

use super::CachedStore;
use super::values::Recent;
use crate::format::body::Body;
use crate::format::decode;
use crate::format::entry::{Entry, Header, Readiness};
use crate::format::ids::{Address, Id, MessageId, Position, RunId};
use crate::format::keys::{Key, KeyKind, KeyReader, Span};
use crate::format::record::Remembered;
use crate::store::{Snapshot, from_rocksdb};
use crate::{Error, Result};

/// Deleted keys that a read in place steps over before it counts as slow.
const MAX_TOMBSTONES_IN_PLACE: u64 = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Memtables and the block cache only.
    Memory,
    Disk,
}

impl Reach {
    pub(super) fn options(self) -> ReadOptions {
        let mut options = ReadOptions::default();
        if self == Reach::Memory {
            options.set_read_tier(ReadTier::BlockCache);
            options.set_max_skippable_internal_keys(MAX_TOMBSTONES_IN_PLACE);
        }
        options
    }
}

pub type Read<T> = Result<T, ReadError>;

pub enum ReadError {
    /// The read would have blocked.
    Cold(Option<ColdFetch>),
    Failed(Error),
}

/// Brings something into the caches, and says whether a read in place may now find it.
pub type ColdFetch = Box<dyn FnOnce(Reader<'_>) -> Read<bool> + Send>;

impl ReadError {
    /// Says how to mend a cold read.
    pub fn unless_fetched(self, fetch: impl FnOnce() -> ColdFetch) -> ReadError {
        if let ReadError::Cold(_) = self { ReadError::Cold(Some(fetch())) } else { self }
    }
}

impl From<Error> for ReadError {
    fn from(error: Error) -> ReadError {
        ReadError::Failed(error)
    }
}

impl From<rocksdb::Error> for ReadError {
    fn from(error: rocksdb::Error) -> ReadError {
        if error.kind() == ErrorKind::Incomplete {
            ReadError::Cold(None)
        } else {
            ReadError::Failed(from_rocksdb(error))
        }
    }
}

impl From<ReadError> for Error {
    fn from(fault: ReadError) -> Error {
        match fault {
            ReadError::Cold(_) => Error::Io("a read was cut short".into()),
            ReadError::Failed(error) => error,
        }
    }
}

/// Some entries in order, and where to go on from: nothing else lies between their start and `end`.
pub struct Chunk {
    pub entries: Vec<(Position, Arc<Entry>)>,
    pub end: Position,
}

impl Chunk {
    /// `entries` are the first `limit` of a range that ends at `end`, or all of it if they are fewer.
    pub fn new(entries: Vec<(Position, Arc<Entry>)>, limit: usize, end: Position) -> Chunk {
        let end = entries.last().filter(|_| entries.len() >= limit).map_or(end, |(position, _)| position.next());
        Chunk { entries, end }
    }
}

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    cache: &'a CachedStore,
    reach: Reach,
    snapshot: Option<&'a Snapshot>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(cache: &'a CachedStore, reach: Reach) -> Reader<'a> {
        Reader { cache, reach, snapshot: None }
    }

    pub fn at(self, snapshot: &'a Snapshot) -> Reader<'a> {
        Reader { snapshot: Some(snapshot), ..self }
    }

    pub fn reach(self) -> Reach {
        self.reach
    }

    /// RocksDB, with every committed write to `key`, or to any key if none is given.
    #[inline]
    fn db(self, key: Option<&[u8]>) -> Read<&'a DB> {
        let store = &*self.cache.store;
        if self.snapshot.is_some() {
            return Ok(store.for_snapshot_read());
        }
        match (store.if_current_for(key), self.reach) {
            (Some(db), _) => Ok(db),
            (None, Reach::Memory) => store.current_at_once().ok_or_else(|| ReadError::Cold(Some(fetch_deferred()))),
            (None, Reach::Disk) => Ok(store.current()?),
        }
    }

    fn options(self) -> Result<ReadOptions> {
        let mut options = self.reach.options();
        if let Some(snapshot) = self.snapshot {
            options.set_snapshot(snapshot.raw()?);
        }
        Ok(options)
    }

    fn bytes(self, key: Key<'_>) -> Read<Option<DBPinnableSlice<'a>>> {
        let at_snapshot = self.snapshot.map(|_| self.options()).transpose()?;
        let options = at_snapshot.as_ref().unwrap_or(&self.cache.point_reads[self.reach as usize]);
        let (family, key) = (self.cache.store.family(key.kind().family()), key.encode());
        Ok(self.db(Some(&key))?.get_pinned_cf_opt(family, key, options)?)
    }

    pub fn get<T: DeserializeOwned>(self, key: Key<'_>) -> Read<Option<T>> {
        let bytes = self.bytes(key).map_err(|fault| fault.unless_fetched(|| fetch_key(key)))?;
        Ok(bytes.map(|bytes| decode(&bytes)).transpose()?)
    }

    pub fn remembered(self, queue: Id, key: &str) -> Read<Option<Remembered>> {
        let key = Key::Dedup { queue, key };
        if self.cache.bloom.may_have(&key.encode()) { self.get(key) } else { Ok(None) }
    }

    pub(super) fn iterator(self, span: &Span) -> Read<DBRawIterator<'a>> {
        self.iterator_with(span, self.options()?)
    }

    fn iterator_with(self, span: &Span, mut options: ReadOptions) -> Read<DBRawIterator<'a>> {
        options.set_iterate_upper_bound(span.end.as_slice());
        Ok(self.db(None)?.raw_iterator_cf_opt(self.cache.store.family(span.family), options))
    }

    /// Shows `each` the keys and values of `span` in order, until it breaks.
    pub fn visit(self, span: &Span, mut each: impl FnMut(&[u8], &[u8]) -> Read<ControlFlow<()>>) -> Read<()> {
        let mut iterator = self.iterator(span)?;
        iterator.seek(&span.start);
        iterator.status().map_err(|error| ReadError::from(error).unless_fetched(|| fetch_first(span.clone())))?;
        while let Some((key, value)) = iterator.item() {
            if each(key, value)?.is_break() {
                break;
            }
            iterator.next();
        }
        Ok(iterator.status()?)
    }

    /// The first `limit` keys and values of `span`, each made into an item.
    pub fn collect<T>(self, span: &Span, limit: usize, item: impl Fn(&[u8], &[u8]) -> Result<T>) -> Read<Vec<T>> {
        let mut items = Vec::new();
        self.visit(span, |key, value| {
            items.push(item(key, value)?);
            Ok(if items.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(items)
    }

    pub fn all<T: DeserializeOwned>(self, kind: KeyKind) -> Read<Vec<T>> {
        self.collect(&Span::all(kind), usize::MAX, |_, value| decode(value))
    }

    pub fn entry(self, address: Address) -> Read<Option<Arc<Entry>>> {
        self.through(&self.cache.entries, address, || match self.get(Key::Entry(Readiness::Ready, address))? {
            None => self.get(Key::Entry(Readiness::Idle, address)),
            ready => Ok(ready),
        })
    }

    pub fn header(self, run: RunId) -> Read<Option<Header>> {
        self.through(&self.cache.headers, run, || self.get(Key::Header(run)))
    }

    fn through<K: Copy + Eq + Hash, V: Clone>(
        self,
        recent: &Recent<K, V>,
        key: K,
        read: impl FnOnce() -> Read<V>,
    ) -> Read<V> {
        if self.snapshot.is_some() { read() } else { recent.get_or_read(key, self.cache.version(), read) }
    }

    pub fn entries(self, consumer: Id, readiness: Readiness, range: Range<Position>, limit: usize) -> Read<Chunk> {
        let key = |position| Key::Entry(readiness, Address { consumer, position });
        let entry = |key: &[u8], value: &[u8]| Ok((KeyReader::last_position(key)?, Arc::new(decode(value)?)));
        let entries = self.collect(&Span::between(key(range.start), key(range.end)), limit, entry)?;
        Ok(Chunk::new(entries, limit, range.end))
    }

    /// The first positions from `from` that the index lists for a correlation.
    pub fn correlated(
        self,
        consumer: Id,
        readiness: Readiness,
        correlation: &str,
        from: Position,
        limit: usize,
    ) -> Read<Vec<Position>> {
        let key = |position| Key::Correlation { readiness, correlation, address: Address { consumer, position } };
        self.collect(&Span::between(key(from), key(Position::END)), limit, |key, _| KeyReader::last_position(key))
    }

    /// `None` if the run has been freed.
    pub fn body(self, run: RunId) -> Read<Option<Arc<Body>>> {
        // The cache may hold a body that was rewritten after the snapshot.
        let cached = self.snapshot.is_none();
        if cached && let Some(body) = self.cache.bodies.get(&run) {
            return Ok(Some(body));
        }
        let bytes = self.bytes(Key::Body(run)).map_err(|fault| fault.unless_fetched(|| fetch_body(run)))?;
        let Some(bytes) = bytes else { return Ok(None) };
        let body = Arc::new(Body::decode(Bytes::copy_from_slice(&bytes))?);
        if cached {
            self.cache.cache_body(run, body.clone());
        }
        Ok(Some(body))
    }

    /// As [`Reader::body`], for a run that is picked at random: if it is not cached, neither is its block.
    pub fn stray_body(self, run: RunId) -> Read<Option<Arc<Body>>> {
        if self.reach == Reach::Memory && !self.cache.bodies.contains_key(&run) {
            return Err(ReadError::Cold(Some(fetch_body(run))));
        }
        self.body(run)
    }

    pub fn payload(self, message: MessageId) -> Read<Option<Bytes>> {
        Ok(self.bytes(Key::Payload(message))?.map(|bytes| Bytes::copy_from_slice(&bytes)))
    }
}

fn fetch_deferred() -> ColdFetch {
    Box::new(|reader| Ok(reader.cache.store.current().map(|_| true)?))
}

fn fetch_key(key: Key<'_>) -> ColdFetch {
    let (family, key) = (key.kind().family(), key.encode());
    Box::new(move |reader| {
        Ok(reader.db(Some(&key))?.get_pinned_cf(reader.cache.store.family(family), key).map(|_| true)?)
    })
}

fn fetch_body(run: RunId) -> ColdFetch {
    Box::new(move |reader| Ok(reader.body(run)?.is_some()))
}

/// It gives up on deleted keys as a read in place does, since no cache makes those faster.
fn fetch_first(span: Span) -> ColdFetch {
    Box::new(move |reader| {
        let mut options = reader.options()?;
        options.set_max_skippable_internal_keys(MAX_TOMBSTONES_IN_PLACE);
        let mut keys = reader.iterator_with(&span, options)?;
        keys.seek(&span.start);
        Ok(keys.status().map(|()| true)?)
    })
}
