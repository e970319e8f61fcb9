//! The messages that a LOCKED dequeue has moved its position past because other transactions held them.
//!
//! One that is let go keeps its ready sequence number, so no later span has it. Without this list a worker that locks
//! and then removes would wait for ever beside a message that another worker has given back.

use std::ops::Range;

use super::navigation::Scope;
use super::search::Search;
use crate::format::entry::{Entry, Phase};
use crate::format::ids::Position;
use crate::format::places::Places;
use crate::{HashSet, Result};

/// With more than these free again, they do not wait for the end of the snapshot, which bounds the list.
const MAX_RELEASED: usize = 1024;

#[derive(Default)]
pub struct Skipped {
    skips: Vec<Skip>,
    /// How many of the consumer's arrivals `skips` reflect.
    heard: u64,
    /// And how many there had been when this try began.
    before_try: u64,
}

struct Skip {
    position: Position,
    places: Places,
    /// A message that has become ready after this belongs to a later span.
    newest: u64,
    may_be_free: bool,
}

impl Skipped {
    pub async fn begin_try(&mut self, search: &mut Search<'_>) -> Result<()> {
        self.catch_up(search)?;
        self.before_try = self.heard;
        if self.skips.iter().filter(|skip| skip.may_be_free).count() > MAX_RELEASED {
            self.take(search).await?;
        }
        Ok(())
    }

    /// Learns which have been let go, and forgets those that have been consumed.
    fn catch_up(&mut self, search: &Search<'_>) -> Result<()> {
        let lane = search.target.queue.lane(&search.target.consumer)?;
        if !self.skips.is_empty() {
            let arrived = lane.arrived_since(self.heard).map(HashSet::from_iter);
            self.skips.retain_mut(|skip| {
                skip.may_be_free |= arrived.as_ref().is_none_or(|arrived| arrived.contains(&skip.position));
                if !skip.may_be_free {
                    skip.places = skip.places & lane.held_places(skip.position);
                }
                !skip.places.is_empty()
            });
        }
        self.heard = lane.arrivals();
        Ok(())
    }

    /// This try has moved the position through `scope`, up to `last` or else to its end.
    pub fn note(&mut self, search: &Search<'_>, scope: &Scope, last: Option<(Position, u8)>) -> Result<()> {
        if scope.newest() == 0 {
            return Ok(());
        }
        let lane = search.target.queue.lane(&search.target.consumer)?;
        let passed = scope.start()..=last.map_or(Position::END, |(position, _)| position);
        let mut add = |position, places: Places, may_be_free| {
            let ahead = last.filter(|(last, _)| *last == position).map_or(Places::NONE, |(_, at)| Places::after(at));
            let marks = search.transaction.marks(search.address(position));
            let places = places - ahead - marks.locked - marks.removed;
            if !places.is_empty() {
                self.skips.push(Skip { position, places, newest: scope.newest(), may_be_free });
            }
        };
        for (&position, held) in lane.held_in(passed.clone()) {
            held.entry.iter().for_each(|entry| add(position, scope.places(position, entry) & held.places(), false));
        }
        // These may have been held when the walk passed them.
        for position in lane.arrived_since(self.before_try).into_iter().flatten().filter(|at| passed.contains(at)) {
            let in_scope = |entry: Option<_>| entry.as_deref().map_or(Places::NONE, |it| scope.places(position, it));
            add(position, lane.known_entry(position).map_or(Places::ALL, in_scope), true);
        }
        Ok(())
    }

    /// Takes those that are free by now, in order.
    pub async fn take(&mut self, search: &mut Search<'_>) -> Result<()> {
        self.skips.sort_by_key(|skip| skip.position);
        let mut positions = Vec::from_iter(self.skips.iter().filter(|skip| skip.may_be_free).map(|skip| skip.position));
        if positions.is_empty() {
            return Ok(());
        }
        positions.dedup();
        let before = search.found.len();
        search.take_among(&positions, &|position, entry| self.wanted(position, entry)).await?;
        for message in &search.found[before..] {
            let at = self.at(message.position());
            self.skips[at].iter_mut().for_each(|skip| skip.places -= Places::one(message.place()));
        }
        if !search.is_full() {
            self.skips.iter_mut().for_each(|skip| skip.may_be_free = false);
        }
        self.catch_up(search)
    }

    fn at(&self, position: Position) -> Range<usize> {
        let start = self.skips.partition_point(|skip| skip.position < position);
        start..self.skips.partition_point(|skip| skip.position <= position)
    }

    fn wanted(&self, position: Position, entry: &Entry) -> Places {
        let unchanged = |skip: &Skip| {
            skip.places
                & entry
                    .places_where(|state| matches!(state.phase, Phase::Ready { sequence } if sequence <= skip.newest))
        };
        self.skips[self.at(position)].iter().map(unchanged).collect()
    }
}
