//! The one job that acts on time: delays, expiry, retries, leases and retention.
//!
//! It reads the timer index onward from where it last stopped, so it does not pass the keys that it has deleted.
//! Whoever adds a timer, or releases places that it had to skip, sets the alarm, which also winds it back.

use std::ops::ControlFlow;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::STEP_MESSAGES;
use crate::engine::Core;
use crate::format::decode;
use crate::format::entry::Entry;
use crate::format::ids::Address;
use crate::format::keys::{KeyReader, Span};
use crate::format::record::Action;
use crate::live::guards::Hold;
use crate::store::reader::{Read, Reader};
use crate::{Result, Timestamp};

/// How far ahead the job looks for its next timer. Further out lie the deleted timers of acknowledged leases.
const LOOKAHEAD: Duration = Duration::from_secs(1);

pub struct Alarm {
    times: Mutex<Times>,
    rung: Notify,
    /// Everything before this moment has been dealt with, but for what `rewind` says. Held for a whole pass.
    done_until: tokio::sync::Mutex<Timestamp>,
}

struct Times {
    /// The earliest moment set since the last pass began.
    rewind: Timestamp,
    wake_at: Timestamp,
}

impl Default for Alarm {
    fn default() -> Alarm {
        let beginning = Timestamp(i64::MIN);
        let times = Mutex::new(Times { rewind: Timestamp::NEVER, wake_at: beginning });
        Alarm { times, rung: Notify::new(), done_until: tokio::sync::Mutex::new(beginning) }
    }
}

impl Alarm {
    /// Returns once the job has let go of all that it holds now.
    pub async fn end_of_pass(&self) {
        drop(self.done_until.lock().await);
    }

    pub fn set(&self, moment: Timestamp) {
        let mut times = self.times.lock();
        times.rewind = times.rewind.min(moment);
        if moment < times.wake_at {
            times.wake_at = moment;
            self.rung.notify_one();
        }
    }
}

pub async fn run(core: &Core) -> Result<()> {
    let alarm = &core.services.alarm;
    loop {
        let wake_at = alarm.times.lock().wake_at;
        tokio::select! {
            () = core.clock.sleep_until(wake_at) => run_due(core).await?,
            () = alarm.rung.notified() => {}
            _ = core.stop.fired() => return Ok(()),
        }
    }
}

/// Does all that is due, and sets the alarm for what comes next.
pub async fn run_due(core: &Core) -> Result<()> {
    let alarm = &core.services.alarm;
    let mut done_until = alarm.done_until.lock().await;
    loop {
        let from = std::mem::replace(&mut alarm.times.lock().rewind, Timestamp::NEVER).min(*done_until);
        let now = core.clock.now();
        let next = pass(core, from, now).await?;
        *done_until = now;
        let mut times = alarm.times.lock();
        if times.rewind > now {
            times.wake_at = next.min(times.rewind);
            alarm.rung.notify_one();
            return Ok(());
        }
    }
}

#[derive(Default)]
struct DueTimers {
    holds: Vec<Hold>,
    messages: usize,
    /// The first timer that is not due, if the step got that far.
    next: Option<Timestamp>,
}

/// Returns when to look again.
async fn pass(core: &Core, from: Timestamp, now: Timestamp) -> Result<Timestamp> {
    let look_until = now.after(LOOKAHEAD);
    let mut span = Span::timers(from.min(now)..look_until);
    loop {
        core.stop.check()?;
        let step = core.services.store.read_slowly(|reader| gather(core, reader, &mut span, now)).await?;
        core.commit_holds(step.holds, Action::Advance).await?;
        if step.messages < STEP_MESSAGES {
            return Ok(step.next.unwrap_or(look_until));
        }
    }
}

/// Collects one step's worth of due timers, and moves the start of `span` past them.
fn gather(core: &Core, reader: Reader<'_>, span: &mut Span, now: Timestamp) -> Read<DueTimers> {
    let mut step = DueTimers::default();
    let mut resume = span.start.clone();
    reader.visit(span, |key, value| {
        let mut parts = KeyReader::new(key);
        let (moment, consumer) = (parts.moment()?, parts.id()?);
        if moment > now {
            step.next = Some(moment);
            return Ok(ControlFlow::Break(()));
        }
        if let Some(queue) = core.queue_by_id(decode(value)?) {
            let address = Address { consumer, position: parts.position()? };
            let due = |entry: &Entry| entry.places_where(|state| state.deadline() <= now);
            let hold = Hold::pick_unread(&queue, reader, address, (None, now), due)?;
            step.messages += hold.as_ref().map_or(0, |hold| hold.places().len());
            step.holds.extend(hold);
        }
        step.messages += 1;
        resume = key.iter().copied().chain([0]).collect();
        Ok(if step.messages < STEP_MESSAGES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    })?;
    span.start = resume;
    Ok(step)
}
