//! One call's wait for messages.

use std::time::Duration;

use futures::future::{BoxFuture, OptionFuture};

use super::options::Wait;
use super::search::{DEQUEUE, DequeueTarget};
use crate::live::waiters::{Baton, MAX_RELAY, Waiter};
use crate::read::filter::Filter;
use crate::{Access, Clock, Engine, Interrupt, Privilege, Result, Timestamp};

/// How often a condition that reads the clock is evaluated again.
const CLOCK_CONDITION_PERIOD: Duration = Duration::from_secs(1);
/// Every arrival wakes a waiter for each distinct condition. With more than a few, each rests this long per condition
/// after looking in vain, and so judges arrivals in batches. Together they then take a bounded share of the processor.
const REST_PER_CONDITION: Duration = Duration::from_micros(100);

/// Who is waiting.
#[derive(Clone, Copy)]
pub struct DequeueCaller<'a> {
    pub engine: &'a Engine,
    pub access: &'a Access,
}

/// The caller looks for messages, calls [`MessageWait::pause`], and looks again. The first pause only joins the lines,
/// so no arrival can fall between a look and a sleep.
pub struct MessageWait<'a> {
    caller: DequeueCaller<'a>,
    targets: &'a [DequeueTarget],
    waiter: Waiter,
    deadline: Option<BoxFuture<'a, ()>>,
    /// When to look again although nothing has arrived.
    recheck: Option<BoxFuture<'a, ()>>,
    /// Other conditions that the same arrivals wake. `None` before the first pause.
    rivals: Option<usize>,
    /// Passed on after the next look.
    batons: Vec<Baton>,
}

#[derive(PartialEq)]
pub enum Resumed {
    Woken,
    /// Time has passed, so a condition that reads the clock may match what it did not.
    Recheck,
    TimedOut,
}

impl<'a> MessageWait<'a> {
    /// `None` for NO_WAIT.
    pub fn new(
        caller: DequeueCaller<'a>,
        targets: &'a [DequeueTarget],
        filter: &Filter,
        removes: bool,
        wait: Wait,
    ) -> Option<MessageWait<'a>> {
        let duration = match wait {
            Wait::Forever => Duration::MAX,
            Wait::For(Duration::ZERO) => return None,
            Wait::For(duration) => duration,
        };
        let clock = &**caller.engine.clock();
        let ticket = caller.engine.waits().next_ticket();
        Some(MessageWait {
            caller,
            targets,
            waiter: Waiter { ticket, filter: filter.key.clone(), removes, signal: Default::default() },
            deadline: timer(clock, duration),
            recheck: filter.reads_clock().then(|| timer(clock, CLOCK_CONDITION_PERIOD)).flatten(),
            rivals: None,
            batons: Vec::new(),
        })
    }

    pub async fn pause(&mut self, interrupt: &Interrupt) -> Result<Resumed> {
        self.batons.clear();
        let resumed = match self.rivals {
            None => Resumed::Woken,
            Some(rivals) => interrupt.unless_fired(self.sleep(rivals)).await?,
        };
        if resumed == Resumed::Recheck {
            self.recheck = timer(&**self.caller.engine.clock(), CLOCK_CONDITION_PERIOD);
        }
        self.rivals = Some(0);
        for DequeueTarget { queue, consumer, definition, readable } in self.targets {
            self.rivals = Some(queue.lane(consumer)?.waiters.join(&self.waiter));
            // A transaction that a stop waits for may take what is there, but must not sleep.
            queue.lock().admit(DEQUEUE, None)?;
            // After joining, so that a revoke either is seen here or wakes this waiter.
            let DequeueCaller { engine, access } = self.caller;
            if engine.readable(access, definition)? != *readable {
                access.check(Privilege::Dequeue, definition)?;
            }
        }
        Ok(resumed)
    }

    async fn sleep(&mut self, rivals: usize) -> Resumed {
        if self.waiter.filter.condition.is_some() && rivals > MAX_RELAY {
            tokio::time::sleep(REST_PER_CONDITION * rivals as u32).await;
        }
        let _asleep = self.caller.engine.waits().fall_asleep();
        tokio::select! {
            biased;
            Some(()) = OptionFuture::from(self.deadline.as_mut()) => Resumed::TimedOut,
            Some(()) = OptionFuture::from(self.recheck.as_mut()) => Resumed::Recheck,
            batons = self.waiter.signal.rung() => {
                self.batons = batons;
                Resumed::Woken
            }
        }
    }
}

/// It is made once and kept, so that a step of the wall clock does not change how long a wait lasts.
fn timer(clock: &dyn Clock, duration: Duration) -> Option<BoxFuture<'_, ()>> {
    let moment = clock.now().after(duration);
    (moment != Timestamp::NEVER).then(|| clock.sleep_until(moment))
}

impl Drop for MessageWait<'_> {
    fn drop(&mut self) {
        for DequeueTarget { queue, consumer, .. } in self.targets {
            if let Ok(mut lane) = queue.lane(consumer) {
                lane.end_wait(&self.waiter);
            }
        }
    }
}
