//! The one job that acts on time: delays, expiry, retries, leases and retention.
//!
//! It holds the places that are due, and commits [`Action::Advance`] on them. It skips what others hold, and their
//! release sets the alarm again.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use super::STEP_MESSAGES;
use crate::cache::CachedStore;
use crate::cache::reader::{Read, Reader};
use crate::commit::Commits;
use crate::format::decode;
use crate::format::entry::Entry;
use crate::format::ids::Address;
use crate::format::keys::{KeyReader, Span};
use crate::format::record::Action;
use crate::live::alarm::Alarm;
use crate::live::guards::Hold;
use crate::live::registry::Registry;
use crate::{Clock, Interrupt, Result, Timestamp};

/// How far ahead the job looks for its next timer. Further out lie the deleted timers of acknowledged leases.
const LOOKAHEAD: Duration = Duration::from_secs(1);

pub struct Timers {
    pub alarm: Arc<Alarm>,
    pub clock: Arc<dyn Clock>,
    pub store: Arc<CachedStore>,
    pub registry: Arc<Registry>,
    pub commits: Arc<Commits>,
}

/// One step's worth.
#[derive(Default)]
struct DueTimers {
    holds: Vec<Hold>,
    /// Each timer counts as one more, so that a step is bounded even if it can hold nothing.
    messages: usize,
    /// The first timer that is not due, if the step got that far.
    next: Option<Timestamp>,
}

impl Timers {
    pub async fn run(self: Arc<Self>, stop: Interrupt) -> Result<()> {
        loop {
            tokio::select! {
                () = self.clock.sleep_until(self.alarm.wake_at()) => self.run_due(&stop).await?,
                () = self.alarm.changed() => {}
                _ = stop.fired() => return Ok(()),
            }
        }
    }

    /// Does all that is due, and sets the alarm for what comes next.
    pub async fn run_due(&self, stop: &Interrupt) -> Result<()> {
        let mut done_until = self.alarm.begin_pass().await;
        loop {
            let from = self.alarm.take_rewind().min(*done_until);
            let now = self.clock.now();
            let next = self.pass(from, now, stop).await?;
            *done_until = now;
            if self.alarm.try_rest_until(next, now) {
                return Ok(());
            }
        }
    }

    /// Returns when to look again.
    async fn pass(&self, from: Timestamp, now: Timestamp, stop: &Interrupt) -> Result<Timestamp> {
        let look_until = now.after(LOOKAHEAD);
        let mut span = Span::timers(from.min(now)..look_until);
        loop {
            stop.check()?;
            let due = self.store.read_slowly(|reader| self.gather(reader, &mut span, now)).await?;
            self.commits.commit_holds(due.holds, Action::Advance).await?;
            if due.messages < STEP_MESSAGES {
                return Ok(due.next.unwrap_or(look_until));
            }
        }
    }

    /// Collects one step's worth of due timers, and moves the start of `span` past them.
    fn gather(&self, reader: Reader<'_>, span: &mut Span, now: Timestamp) -> Read<DueTimers> {
        let mut due = DueTimers::default();
        let mut resume = span.start.clone();
        reader.visit(span, |key, value| {
            let mut parts = KeyReader::new(key);
            let (moment, consumer) = (parts.moment()?, parts.id()?);
            if moment > now {
                due.next = Some(moment);
                return Ok(ControlFlow::Break(()));
            }
            if let Some(queue) = self.registry.queue_by_id(decode(value)?) {
                let address = Address { consumer, position: parts.position()? };
                let due_places = |entry: &Entry| entry.places_where(|state| state.deadline() <= now);
                let hold = Hold::pick_unread(&queue, reader, address, (None, now), due_places)?;
                due.messages += hold.as_ref().map_or(0, |hold| hold.places().len());
                due.holds.extend(hold);
            }
            due.messages += 1;
            // The least key that is greater than this one.
            resume = key.iter().copied().chain([0]).collect();
            Ok(if due.messages < STEP_MESSAGES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        span.start = resume;
        Ok(due)
    }
}
