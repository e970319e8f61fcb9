//! Going through a consumer's entries in order, a chunk at a time, from wherever is cheapest: a search's trail, the
//! window, the correlation index or the store.

use super::navigation::ReadySpan;
use super::options::Mode;
use super::search::{DequeueTarget, MessageSearch};
use crate::cache::reader::{Chunk, ColdFetch, Reach, Read, Reader};
use crate::format::entry::{Entry, Phase, PlaceState, Readiness};
use crate::format::ids::{Address, Position};
use crate::format::places::Places;
use crate::live::trail::Trail;
use crate::scan::locate;
use crate::{MessageId, Result};

/// Chunks start at one entry, since the first often matches, and double. Those larger than this would hold up other
/// connections, and are read off the serving threads.
const MAX_CHUNK_IN_PLACE: usize = 32;
/// Between chunks a walk looks at its interrupt, so they stop growing here.
pub const MAX_CHUNK: usize = 256;
/// Looking through this many entries in memory is cheaper than the correlation index.
const SHALLOW_ENTRIES: usize = 24;
/// What a read that was too slow to do in place is taken to have passed.
const SLOW_READ_KEYS: usize = 1024;

/// How far one walk has come.
struct Walk {
    at: Position,
    width: usize,
    /// What the pattern stands for in the index, once known. The inner `None` means that the index is no help.
    correlations: Option<Option<Vec<String>>>,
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

impl MessageSearch<'_> {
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
}
