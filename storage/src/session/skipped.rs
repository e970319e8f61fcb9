//! The messages that a LOCKED dequeue has moved its position past because other transactions held them.
//!
//! One that is let go keeps its ready sequence number, so no later span has it. Without this list a worker that locks
//! and then removes would wait for ever beside a message that another worker has given back.
//!
//! Say that another transaction holds message 1. A LOCKED dequeue passes it and returns 2, and notes 1 in `skips`. The
//! other transaction rolls back, which counts as an arrival at 1, so the next try moves 1 to `released`. Once the
//! snapshot has nothing more, that try takes 1 and forgets it. If a third has got there first, 1 stays in `skips`
//! for as long as it is held.

use std::collections::{BTreeMap, BTreeSet};

use super::navigation::{ReadySpan, ahead};
use super::search::MessageSearch;
use super::walk::MAX_CHUNK;
use crate::Result;
use crate::format::entry::Entry;
use crate::format::ids::Position;
use crate::format::places::Places;
use crate::live::lane::Lane;
use crate::transaction::parked::Gap;

/// With more entries than this free again, they do not wait for the end of the snapshot, which bounds the list.
const MAX_RELEASED: usize = 1024;

#[derive(Default)]
pub struct Skipped {
    /// An entry can be passed in several spans, each time with other places.
    skips: BTreeMap<Position, Vec<Skip>>,
    /// Those of `skips` that may be free, as of the consumer's arrival number `heard`.
    released: BTreeSet<Position>,
    heard: u64,
    /// The length at which `skips` is next rid of what has been consumed.
    prune_at: usize,
    /// How many arrivals and releases the consumer had had when this try began.
    arrivals_before_try: u64,
    releases_before_try: u64,
    pub gap: Gap,
}

struct Skip {
    places: Places,
    span: ReadySpan,
}

impl Skipped {
    /// Call before each walk.
    pub async fn begin_try(&mut self, search: &mut MessageSearch<'_>) -> Result<()> {
        {
            let lane = search.target.queue.lane(&search.target.consumer)?;
            self.catch_up(&lane);
            (self.arrivals_before_try, self.releases_before_try) = (lane.arrivals(), lane.releases());
            if self.skips.len() > self.prune_at {
                self.skips.retain(|at, _| self.released.contains(at) || !lane.held_places(*at).is_empty());
                self.prune_at = 2 * self.skips.len();
            }
        }
        if self.released.len() > MAX_RELEASED { self.take(search).await } else { Ok(()) }
    }

    /// Learns which of the skipped entries have been let go. If the lane has forgotten, any of them may have been.
    fn catch_up(&mut self, lane: &Lane) {
        match lane.arrived_since(self.heard) {
            Some(_) if self.skips.is_empty() => {}
            Some(arrived) => self.released.extend(arrived.filter(|position| self.skips.contains_key(position))),
            None => self.released.extend(self.skips.keys()),
        }
        self.heard = lane.arrivals();
    }

    /// This try has moved the position through `span`, up to `last` or else to its end.
    pub fn note(&mut self, search: &MessageSearch<'_>, span: &ReadySpan, last: Option<(Position, u8)>) -> Result<()> {
        if span.newest() == 0 {
            return Ok(());
        }
        let lane = search.target.queue.lane(&search.target.consumer)?;
        let passed = span.start()..=last.map_or(Position::END, |(position, _)| position);
        // Of `places`, those that the position has moved past and that this transaction has not taken itself.
        let left_behind = |position, places: Places| {
            let taken = search.transaction.taken(search.address(position));
            places - ahead(last, position).unwrap_or(Places::NONE) - taken.locked - taken.removed
        };
        for (&position, held) in lane.held_in(passed.clone()) {
            let Some(entry) = &held.entry else { continue };
            let places = left_behind(position, span.places(position, entry) & held.places());
            if !places.is_empty() {
                self.skips.entry(position).or_default().push(Skip { places, span: *span });
            }
        }
        if lane.releases() == self.releases_before_try {
            return Ok(());
        }
        // These may have been held when the walk passed them.
        let Some(arrived) = lane.arrived_since(self.arrivals_before_try) else {
            self.gap.open();
            return Ok(());
        };
        for position in arrived.filter(|position| passed.contains(position)) {
            let in_span = match lane.known_entry(position) {
                Some(Some(entry)) => span.places(position, &entry),
                // It has been deleted.
                Some(None) => Places::NONE,
                // It lies beyond the window, and `wanted` will narrow this down once it has been read.
                None => Places::ALL,
            };
            let places = left_behind(position, in_span);
            if !places.is_empty() {
                self.skips.entry(position).or_default().push(Skip { places, span: *span });
                self.released.insert(position);
            }
        }
        Ok(())
    }

    /// Takes those that are free by now, in order.
    pub async fn take(&mut self, search: &mut MessageSearch<'_>) -> Result<()> {
        let (mut from, mut width) = (Position::START, 1);
        while !search.is_full() {
            let mut positions = Vec::from_iter(self.released.range(from..).take(width).copied());
            let Some(end) = positions.last() else { break };
            (from, width) = (end.next(), (width * 2).min(MAX_CHUNK));
            let before = search.found.len();
            let outcome = search.take_among(&positions, &|position, entry| self.wanted(position, entry)).await;
            for message in &search.found[before..] {
                self.keep_only(message.position(), Places::ALL - Places::one(message.place()));
            }
            outcome?;
            let last = search.found[before..].last().map(|last| (last.position(), last.place()));
            if search.is_full() {
                // The search did not get to the positions after its last message.
                positions.retain(|position| last.is_some_and(|(last, _)| *position <= last));
            }
            let lane = search.target.queue.lane(&search.target.consumer)?;
            self.settle(&lane, &positions, last.filter(|_| search.is_full()));
        }
        Ok(())
    }

    /// Forgets what was looked at and not taken, unless it is held or has been let go since. The look ended at `last`.
    fn settle(&mut self, lane: &Lane, positions: &[Position], last: Option<(Position, u8)>) {
        for position in positions {
            self.released.remove(position);
        }
        self.catch_up(lane);
        for &position in positions {
            if self.released.contains(&position) {
                // It was let go again during the look, so all its skipped places deserve another.
                continue;
            }
            let unseen = ahead(last, position).unwrap_or(Places::NONE);
            let left = self.keep_only(position, unseen | lane.held_places(position));
            if left.meets(unseen) {
                // The search was full before it got to these, and they may well be free.
                self.released.insert(position);
            }
        }
    }

    /// Forgets the skipped places at `position` but for `places`, and returns those that are left.
    fn keep_only(&mut self, position: Position, places: Places) -> Places {
        let Some(skips) = self.skips.get_mut(&position) else { return Places::NONE };
        skips.iter_mut().for_each(|skip| skip.places = skip.places & places);
        skips.retain(|skip| !skip.places.is_empty());
        let left: Places = skips.iter().map(|skip| skip.places).collect();
        if left.is_empty() {
            self.skips.remove(&position);
            self.released.remove(&position);
        }
        left
    }

    /// The skipped places that are still as ready as they were. One that has become ready anew is in a later span.
    fn wanted(&self, position: Position, entry: &Entry) -> Places {
        let skips = self.skips.get(&position).into_iter().flatten();
        skips.map(|skip| skip.places & skip.span.places(position, entry)).collect()
    }

    /// For when the caller starts from the beginning again, and so will meet them all anyway.
    pub fn clear(&mut self) {
        self.skips.clear();
        self.released.clear();
    }
}
