//! One consumer's head: the first of its ready entries, what is held, and what has arrived lately.
//!
//! Seeking the head of a queue in RocksDB passes every deleted key before it, so memory keeps a bounded window of it.
//!
//! Invariants:
//! - `window` has every entry before `window_end` that has a ready place nobody holds, and no other.
//! - `held` has the current value of every entry with a held place, wherever it lies.
//! - Only a place's holder changes it, and lets go only after the change is published.
//! - Whatever makes a place available, by arrival or release, counts as an arrival, and gets the next number.
//!
//! With entries at 1, 2, 3 and 4 and room for two, the window has 1 and 2 and ends at 3. Holding 1 moves it
//! to `held`; a rollback moves it back. An urgent arrival at 0 pushes 2 out, and the window then ends at 2. When the
//! window is empty it is refilled from its end, so no seek passes the deleted keys before it.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;
use std::sync::Arc;

use smallvec::SmallVec;

use super::locks::Owner;
use super::soft_limit::{Share, SoftLimit};
use super::trail::Trail;
use super::waiters::{Waiter, Waiters};
use crate::cache::reader::Chunk;
use crate::failure::StorageFailure;
use crate::format::entry::{Entry, MessageCounts, Phase};
use crate::format::ids::{IdCounter, Position};
use crate::format::places::Places;
use crate::format::record::Consumer;
use crate::read::filter::FilterKey;
use crate::{HashMap, Timestamp, Tuning};

/// Entries that a window or a list of arrivals keeps however tight the shared limit is.
const MIN_KEPT: usize = 16;
/// A refill reads this share of a full window, as a divisor: enough to pay for its seek, and quick for the dequeue that
/// waits for it.
const REFILL_DIVISOR: usize = 16;
/// Clients choose the filters, so the trails that a lane keeps for them must be bounded.
const MAX_SHARED_TRAILS: usize = 4096;
/// When there is no room for another, one trail in this many is dropped.
const DROP_ONE_TRAIL_IN: u8 = 4;
/// Each search that starts from a shared trail copies its known positions.
const MAX_SHARED_KNOWN: usize = 64;
/// A shared trail and its filter take about as much memory as this many entries.
const TRAIL_ENTRIES: usize = 8;

/// What making a lane takes. All queues share one.
pub struct LaneFactory {
    /// For a consumer that is named for the first time.
    pub ids: Arc<IdCounter>,
    window_entries: usize,
    all_windows: Arc<SoftLimit>,
    failure: Arc<StorageFailure>,
}

impl LaneFactory {
    pub fn new(ids: Arc<IdCounter>, tuning: &Tuning, failure: Arc<StorageFailure>) -> LaneFactory {
        let all_windows = SoftLimit::new(tuning.total_window_entries);
        LaneFactory { ids, window_entries: tuning.window_entries, all_windows, failure }
    }
}

pub struct Lane {
    pub consumer: Arc<Consumer>,
    pub counts: MessageCounts,
    pub waiters: Waiters,
    /// The greatest ready sequence number that has been published here, or at start.
    pub newest: u64,
    /// Lets one refill run at a time.
    pub refill_turn: Arc<tokio::sync::Mutex<()>>,
    window: BTreeMap<Position, Arc<Entry>>,
    window_end: Position,
    held: BTreeMap<Position, Held>,
    /// While a refill reads the store: the changes beyond the window that it may have missed.
    missed: Option<Vec<(Position, Option<Arc<Entry>>)>>,
    arrivals: u64,
    releases: u64,
    /// The last arrivals' positions. It is kept only once a search has shown a need for it.
    recent_arrivals: Option<VecDeque<Position>>,
    /// Of the last search with each filter that took a new snapshot.
    trails: HashMap<FilterKey, Trail>,
    capacity: usize,
    share: Share,
    /// Where a broken invariant is reported.
    failure: Arc<StorageFailure>,
}

#[derive(Default)]
pub struct Held {
    pub entry: Option<Arc<Entry>>,
    pub holders: SmallVec<Holder, 1>,
}

pub struct Holder {
    /// `None` for a change that belongs to no transaction, such as a timer's or a purge's.
    pub owner: Option<Arc<Owner>>,
    pub places: Places,
    pub since: Timestamp,
}

impl Held {
    pub fn places(&self) -> Places {
        self.holders.iter().map(|holder| holder.places).collect()
    }

    pub fn owned_places(&self) -> Places {
        self.holders.iter().filter(|holder| holder.owner.is_some()).map(|holder| holder.places).collect()
    }
}

impl Lane {
    pub fn new(consumer: Arc<Consumer>, counts: MessageCounts, newest: u64, factory: &LaneFactory) -> Lane {
        Lane {
            consumer,
            counts,
            waiters: Waiters::default(),
            newest,
            refill_turn: Arc::default(),
            window: BTreeMap::new(),
            window_end: if counts.ready == 0 { Position::END } else { Position::START },
            held: BTreeMap::new(),
            missed: None,
            arrivals: 0,
            releases: 0,
            recent_arrivals: None,
            trails: HashMap::default(),
            capacity: factory.window_entries,
            share: Share::new(&factory.all_windows),
            failure: factory.failure.clone(),
        }
    }

    pub fn first(&self) -> Option<(Position, &Arc<Entry>)> {
        self.window.first_key_value().map(|(position, entry)| (*position, entry))
    }

    pub fn needs_refill(&self) -> bool {
        self.window.is_empty() && self.window_end != Position::END
    }

    fn may_have_messages(&self) -> bool {
        !self.window.is_empty() || self.window_end != Position::END
    }

    /// Whether everything ready is in memory, in at most `entries` entries.
    pub fn is_shallow(&self, entries: usize) -> bool {
        self.window_end == Position::END && self.window.len() <= entries
    }

    pub fn held(&self) -> impl Iterator<Item = &Held> {
        self.held.values()
    }

    pub fn held_in(&self, range: RangeInclusive<Position>) -> impl Iterator<Item = (&Position, &Held)> {
        self.held.range(range)
    }

    pub fn held_places(&self, position: Position) -> Places {
        self.held.get(&position).map_or_default(Held::places)
    }

    /// The places that transactions hold, as opposed to jobs, which soon let go.
    pub fn owned_places(&self, position: Position) -> Places {
        self.held.get(&position).map_or_default(Held::owned_places)
    }

    /// The entry's current value, if memory knows it. The inner `None` means that it has been deleted.
    pub fn known_entry(&self, position: Position) -> Option<Option<Arc<Entry>>> {
        let held = self.held.get(&position).map(|held| held.entry.clone());
        held.or_else(|| self.window.get(&position).map(|entry| Some(entry.clone())))
    }

    /// The next entries from `from`, or `None` if that is beyond the window.
    pub fn chunk(&self, from: Position, limit: usize, with_held: bool) -> Option<Chunk> {
        let range = (from < self.window_end).then_some(from..self.window_end)?;
        let free = self.window.range(range.clone()).map(|(position, entry)| (*position, entry.clone()));
        let mut entries: Vec<_> = free.take(limit).collect();
        if with_held {
            let held = self.held.range(range).filter_map(|(position, held)| Some((*position, held.entry.clone()?)));
            entries.extend(held.take(limit));
            entries.sort_by_key(|(position, _)| *position);
            entries.dedup_by_key(|(position, _)| *position);
            entries.truncate(limit);
        }
        Some(Chunk::new(entries, limit, self.window_end))
    }

    /// `entry` is the current value, and nobody holds the holder's places.
    pub fn hold(&mut self, position: Position, entry: Arc<Entry>, holder: Holder) {
        let held = self.held.entry(position).or_default();
        self.failure.report_unless(!held.places().meets(holder.places), "a place has one holder");
        held.entry = Some(entry);
        held.holders.push(holder);
        self.show(position, None);
    }

    /// Returns the entry, if it still exists.
    pub fn release(&mut self, position: Position, places: Places) -> Option<Arc<Entry>> {
        let held = self.held.get_mut(&position)?;
        let holders = held.holders.len();
        held.holders.retain(|holder| holder.places != places);
        self.failure.report_unless(held.holders.len() + 1 == holders, "a release ends exactly one hold");
        let entry = held.entry.clone();
        self.releases += u64::from(entry.as_ref().is_some_and(|entry| entry.ready().meets(places)));
        if held.holders.is_empty() {
            self.held.remove(&position);
        }
        self.show(position, entry.clone());
        entry
    }

    /// Takes in an entry's new value.
    pub fn update(&mut self, position: Position, entry: Option<Arc<Entry>>) {
        if let Some(held) = self.held.get_mut(&position) {
            held.entry.clone_from(&entry);
        }
        if let Some(missed) = self.missed.as_mut().filter(|_| position >= self.window_end) {
            missed.push((position, entry.clone()));
        }
        self.show(position, entry);
    }

    pub fn set_counts(&mut self, counts: MessageCounts) {
        self.counts = counts;
        if counts.ready == 0 {
            self.failure.report_unless(self.window.is_empty(), "a window has only entries with a ready place");
            self.window_end = Position::END;
            // What a refill is reading is out of date.
            self.missed = None;
        }
    }

    /// Takes a waiter out of its line for good. If messages may be left, the next in that line gets to look.
    pub fn end_wait(&mut self, waiter: &Waiter) {
        self.waiters.leave(waiter, self.may_have_messages());
        self.failure.report_unless(self.waiters.is_indexed(), "each waiter's pattern can be found by its shape");
    }

    /// Puts an entry in the window or takes it out, as the first invariant demands. For an entry with holds, the
    /// value in `held` counts instead of `entry`.
    fn show(&mut self, position: Position, entry: Option<Arc<Entry>>) {
        if position >= self.window_end {
            return;
        }
        let (entry, held) = match self.held.get(&position) {
            Some(held) => (held.entry.clone(), held.places()),
            None => (entry, Places::NONE),
        };
        match entry.filter(|entry| !(entry.ready() - held).is_empty()) {
            Some(entry) => drop(self.window.insert(position, entry)),
            None => drop(self.window.remove(&position)),
        }
        while self.is_too_many(self.window.len())
            && let Some((evicted, _)) = self.window.pop_last()
        {
            self.window_end = evicted;
        }
    }

    /// Whether a window or a list of arrivals of this length must shrink. It first brings the lane's share up to date.
    fn is_too_many(&mut self, count: usize) -> bool {
        // Whole steps, so that a shallow queue does not touch the shared counter.
        let kept = self.window.len()
            + TRAIL_ENTRIES * self.trails.len()
            + self.recent_arrivals.as_ref().map_or(0, VecDeque::len);
        self.share.set(kept - kept % MIN_KEPT);
        count > self.capacity || (count > MIN_KEPT && self.share.is_overdrawn())
    }

    /// Returns where to read from, and how many entries.
    pub fn begin_refill(&mut self) -> (Position, usize) {
        self.missed = Some(Vec::new());
        let room = if self.share.is_overdrawn() { MIN_KEPT } else { self.capacity / REFILL_DIVISOR };
        (self.window_end, room.clamp(1, self.capacity))
    }

    /// `chunk` is what was read from `from`, unless the read failed.
    pub fn finish_refill(&mut self, from: Position, chunk: Option<Chunk>) {
        let (Some(missed), Some(chunk)) = (self.missed.take(), chunk.filter(|_| self.window_end == from)) else {
            return;
        };
        self.window_end = chunk.end;
        let read = chunk.entries.into_iter().map(|(position, entry)| (position, Some(entry)));
        for (position, entry) in read.chain(missed) {
            self.show(position, entry);
        }
    }

    /// Notes that ready places of `entry` have become available.
    pub fn note_arrival(&mut self, position: Position, entry: &Entry) {
        for group in &entry.groups {
            if let Phase::Ready { sequence } = group.state.phase {
                self.newest = self.newest.max(sequence);
            }
        }
        self.arrivals += 1;
        let Some(recent) = &mut self.recent_arrivals else { return };
        recent.push_back(position);
        let length = recent.len();
        if self.is_too_many(length)
            && let Some(recent) = &mut self.recent_arrivals
        {
            recent.pop_front();
        }
    }

    pub fn arrivals(&self) -> u64 {
        self.arrivals
    }

    /// How often ready places have been let go.
    pub fn releases(&self) -> u64 {
        self.releases
    }

    /// `None` if the list of arrivals does not go back to when there had been so many `arrivals`.
    pub fn arrived_since(&self, arrivals: u64) -> Option<impl ExactSizeIterator<Item = Position>> {
        let recent = self.recent_arrivals.as_ref()?;
        Some(recent.range(recent.len().checked_sub((self.arrivals - arrivals) as usize)?..).copied())
    }

    /// Tells `trail` of what has arrived, or starts it afresh if the list does not go back far enough or more than
    /// `worth_reading` have.
    pub fn catch_up(&mut self, trail: &mut Trail, worth_reading: usize) {
        self.recent_arrivals.get_or_insert_default();
        match self.arrived_since(trail.heard) {
            Some(unheard) if unheard.len() <= worth_reading && trail.searched_to != Position::START => {
                trail.known.extend(unheard.filter(|position| *position < trail.searched_to));
            }
            _ => *trail = Trail::default(),
        }
        trail.heard = self.arrivals;
    }

    pub fn shared_trail(&self, filter: &FilterKey) -> Trail {
        self.trails.get(filter).cloned().unwrap_or_default()
    }

    /// `trail` is of a search that ruled out only what is held or does not pass `filter`.
    pub fn share_trail(&mut self, filter: &FilterKey, trail: &mut Trail) {
        trail.shorten(MAX_SHARED_KNOWN);
        let room = if self.share.is_overdrawn() { MIN_KEPT } else { MAX_SHARED_TRAILS };
        if self.trails.len() >= room && !self.trails.contains_key(filter) {
            // At random, since filters that take turns would each push out the next if the oldest went.
            self.trails.retain(|_, _| fastrand::u8(..DROP_ONE_TRAIL_IN) > 0);
        }
        self.trails.insert(filter.clone(), trail.clone());
    }
}
