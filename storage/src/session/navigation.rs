//! FIRST_MESSAGE and NEXT_MESSAGE: which messages a connection's next dequeue may see.
//!
//! A snapshot is a ready sequence number, so an idle connection pins nothing. A removal looks within its snapshot
//! and then takes a new one. A browser works through spans of sequence numbers: with messages 1 to 3 in its
//! snapshot and an urgent 4 arriving meanwhile, it returns 1, 2 and 3, and then starts on the span (3, now].

use super::options::{Mode, Navigation};
use super::search::MessageSearch;
use super::skipped::Skipped;
use crate::Result;
use crate::cache::reader::Chunk;
use crate::format::entry::{Entry, Phase};
use crate::format::ids::{Position, UNCOMMITTED};
use crate::format::places::Places;
use crate::live::trail::Trail;
use crate::read::filter::FilterKey;
use crate::transaction::parked::Gap;

/// With the correlation index at hand, looking at more arrivals than this costs more than starting afresh.
const ARRIVALS_PER_SEEK: usize = 8;

/// A point in the history of what one connection can see.
#[derive(Clone, Copy, Default, PartialEq)]
struct Moment {
    /// The newest ready sequence number.
    committed: u64,
    /// How many runs the connection had opened.
    own: u64,
    /// How many arrivals the consumer had had.
    arrivals: u64,
}

/// The messages that became ready in a span, and sort after a given one.
#[derive(Clone, Copy)]
pub struct ReadySpan {
    after: Moment,
    until: Moment,
    behind: Option<(Position, u8)>,
}

impl ReadySpan {
    const ALL: ReadySpan = ReadySpan::until(Moment { committed: u64::MAX, own: u64::MAX, arrivals: 0 });

    const fn until(until: Moment) -> ReadySpan {
        ReadySpan { after: Moment { committed: 0, own: 0, arrivals: 0 }, until, behind: None }
    }

    pub fn start(&self) -> Position {
        self.behind.map_or(Position::START, |(position, _)| position)
    }

    pub fn newest(&self) -> u64 {
        self.until.committed
    }

    /// The ready places of `entry` that are in the span, given that it is not before the start.
    pub fn places(&self, position: Position, entry: &Entry) -> Places {
        let in_span = |sequence: u64| match sequence.checked_sub(UNCOMMITTED) {
            Some(run) => self.after.own < run && run <= self.until.own,
            None => self.after.committed < sequence && sequence <= self.until.committed,
        };
        let places = entry.places_where(|state| matches!(state.phase, Phase::Ready { sequence } if in_span(sequence)));
        places & ahead(self.behind, position).unwrap_or(Places::ALL)
    }

    /// Once a chunk has reached runs committed after the span, the rest of that priority is outside it too.
    pub fn extend(&self, mut chunk: Chunk) -> Chunk {
        if let Some((last, _)) = chunk.entries.last().filter(|(last, _)| last.sequence > self.until.committed) {
            chunk.end = chunk.end.max(last.next_priority());
        }
        chunk
    }
}

/// The places that come after the message `last`, if that is at `position`.
pub fn ahead(last: Option<(Position, u8)>, position: Position) -> Option<Places> {
    last.filter(|(last, _)| *last == position).map(|(_, place)| Places::after(place))
}

/// One connection's navigation of one consumer's messages.
#[derive(Default)]
pub struct Navigator {
    filter: FilterKey,
    snapshot: Option<Moment>,
    /// Of removals within the snapshot.
    within: Option<Trail>,
    /// Of this call's removals from a new snapshot, which differs from the shared one if others use that.
    anew: Option<Trail>,
    browsing: Option<Box<Browsing>>,
}

struct Browsing {
    mode: Mode,
    span: ReadySpan,
    within: Trail,
    /// Of what has become ready since the span ends.
    later: Trail,
    skipped: Skipped,
}

impl Navigator {
    /// Called once for a dequeue, however many tries it takes.
    pub fn begin_call(&mut self, filter: &FilterKey, mode: Mode, navigation: Navigation) {
        if self.filter != *filter {
            *self = Navigator { filter: filter.clone(), ..Navigator::default() };
        }
        self.anew = None;
        if navigation == Navigation::First {
            (self.snapshot, self.within) = (None, None);
            if !mode.removes() {
                self.browsing = None;
            }
        }
        if self.browsing.as_ref().is_some_and(|browsing| !mode.removes() && browsing.mode != mode) {
            self.forget_trails();
        }
    }

    /// For when what was ruled out may have come to match.
    pub fn forget_trails(&mut self) {
        (self.within, self.anew) = (Some(Trail::default()), Some(Trail::default()));
        if let Some(browsing) = &mut self.browsing {
            (browsing.within, browsing.later) = (Trail::default(), Trail::default());
        }
    }

    pub fn gap(&self) -> Option<Gap> {
        self.browsing.as_ref().map(|browsing| browsing.skipped.gap.clone())
    }

    /// One try, which never waits.
    #[inline]
    pub async fn search(&mut self, search: &mut MessageSearch<'_>) -> Result<()> {
        if search.mode.removes() { self.remove(search).await } else { Box::pin(self.browse(search)).await }
    }

    #[inline]
    async fn remove(&mut self, search: &mut MessageSearch<'_>) -> Result<()> {
        if let Some(span) = self.snapshot.map(ReadySpan::until) {
            if !search.take_front(&span).await? {
                let trail = search.trail(&mut self.within)?;
                Box::pin(search.walk(&span, trail)).await?;
            }
            if search.is_full() {
                return Ok(());
            }
        }
        let now = search.moment(None)?;
        (self.snapshot, self.within) = (None, None);
        if !search.take_front(&ReadySpan::ALL).await? {
            let trail = search.trail(&mut self.anew)?;
            Box::pin(search.walk(&ReadySpan::ALL, trail)).await?;
            if search.action.is_some() && !search.filter.reads_clock() && trail.passed > ARRIVALS_PER_SEEK {
                search.target.queue.lane(&search.target.consumer)?.share_trail(&self.filter, trail);
            }
        }
        self.snapshot = (!search.found.is_empty()).then_some(now);
        Ok(())
    }

    async fn browse(&mut self, search: &mut MessageSearch<'_>) -> Result<()> {
        let browsing = self.browsing.get_or_insert_with(|| {
            let later = self.snapshot.map_or_else(Trail::default, |snapshot| Trail::since(snapshot.arrivals));
            let span = ReadySpan::until(self.snapshot.unwrap_or_default());
            Box::new(Browsing { mode: search.mode, span, within: Trail::default(), later, skipped: Skipped::default() })
        });
        browsing.mode = search.mode;
        let Browsing { span, within, later, skipped, .. } = &mut **browsing;
        let is_locking = search.mode == Mode::Locked;
        if is_locking {
            skipped.begin_try(search).await?;
        }
        // First the rest of the span that the position is in.
        if span.until != Moment::default() {
            search.moment(Some(within))?;
            if let Some(last) = search.walk_on(span, within).await? {
                if is_locking {
                    skipped.note(search, span, Some(last))?;
                }
                span.behind = Some(last);
            }
        }
        if is_locking {
            skipped.take(search).await?;
            if search.found.is_empty() {
                let was_incomplete = skipped.gap.close();
                if was_incomplete {
                    // Something behind the position may be free, and only starting over can find it.
                    skipped.clear();
                    (*span, *later) = (ReadySpan::until(Moment::default()), Trail::default());
                }
            }
        }
        if search.is_full() {
            return Ok(());
        }
        // Then all that has become ready since. The position moves on to that span only if it has a message.
        let now = search.moment(Some(later))?;
        let next = ReadySpan { after: span.until, until: now, behind: None };
        if let Some(last) = search.walk_on(&next, later).await? {
            if is_locking {
                skipped.note(search, span, None)?;
                skipped.note(search, &next, Some(last))?;
            }
            *span = ReadySpan { behind: Some(last), ..next };
            *within = std::mem::replace(later, Trail::since(now.arrivals));
            (self.snapshot, self.within) = (Some(now), None);
        }
        Ok(())
    }
}

impl MessageSearch<'_> {
    /// Returns the last message that the walk finds.
    async fn walk_on(&mut self, span: &ReadySpan, trail: &mut Trail) -> Result<Option<(Position, u8)>> {
        let before = self.found.len();
        self.walk(span, trail).await?;
        Ok(self.found[before..].last().map(|last| (last.position(), last.place())))
    }

    /// The present, up to which `trail` is brought in the same step.
    fn moment(&self, trail: Option<&mut Trail>) -> Result<Moment> {
        let mut lane = self.target.queue.lane(&self.target.consumer)?;
        if let Some(trail) = trail {
            let indexed = self.filter.key.pattern.as_ref().is_some_and(|pattern| pattern.shape().is_some());
            lane.catch_up(trail, if indexed { ARRIVALS_PER_SEEK + trail.passed } else { usize::MAX });
        }
        Ok(Moment { committed: lane.newest, own: self.own_runs, arrivals: lane.arrivals() })
    }

    /// A removal's trail, brought up to date. A new one starts where the last removal with this filter got to.
    fn trail<'t>(&self, slot: &'t mut Option<Trail>) -> Result<&'t mut Trail> {
        let trail = match slot {
            Some(trail) => trail,
            None => slot.insert(self.target.queue.lane(&self.target.consumer)?.shared_trail(&self.filter.key)),
        };
        self.moment(Some(trail))?;
        Ok(trail)
    }
}
