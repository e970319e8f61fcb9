//! When the timer job must next run, and how far back it must then look.
//!
//! The job reads the timer index onward from where it last stopped, so that it does not pass the keys that it has
//! deleted. Whoever adds a timer, or releases places that the job had to skip, sets the alarm, which also winds it back.

use parking_lot::Mutex;
use tokio::sync::{MutexGuard, Notify};

use crate::Timestamp;

pub struct Alarm {
    times: Mutex<AlarmTimes>,
    changed: Notify,
    /// Everything before this moment has been dealt with, but for what `rewind` says. Held for a whole pass.
    done_until: tokio::sync::Mutex<Timestamp>,
}

struct AlarmTimes {
    /// The earliest moment set since the last pass began.
    rewind: Timestamp,
    wake_at: Timestamp,
}

impl Default for Alarm {
    /// It rings at once, for whatever fell due while no engine ran.
    fn default() -> Alarm {
        let beginning = Timestamp(i64::MIN);
        let times = Mutex::new(AlarmTimes { rewind: Timestamp::NEVER, wake_at: beginning });
        Alarm { times, changed: Notify::new(), done_until: tokio::sync::Mutex::new(beginning) }
    }
}

impl Alarm {
    pub fn set(&self, moment: Timestamp) {
        let mut times = self.times.lock();
        times.rewind = times.rewind.min(moment);
        if moment < times.wake_at {
            times.wake_at = moment;
            self.changed.notify_one();
        }
    }

    pub fn wake_at(&self) -> Timestamp {
        self.times.lock().wake_at
    }

    /// Resolves when [`Alarm::wake_at`] may have changed.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    /// Waits for any other pass to end. The guard has the moment up to which all has been dealt with.
    pub async fn begin_pass(&self) -> MutexGuard<'_, Timestamp> {
        self.done_until.lock().await
    }

    /// Returns once the job has let go of all that it holds now.
    pub async fn end_of_pass(&self) {
        drop(self.begin_pass().await);
    }

    /// The earliest moment that has been set since the last call.
    pub fn take_rewind(&self) -> Timestamp {
        std::mem::replace(&mut self.times.lock().rewind, Timestamp::NEVER)
    }

    /// After a pass up to `now`, which found its next timer at `next`. Returns false, and leaves the alarm as it is,
    /// if something that is already due was set meanwhile.
    pub fn try_rest_until(&self, next: Timestamp, now: Timestamp) -> bool {
        let mut times = self.times.lock();
        let may_rest = times.rewind > now;
        if may_rest {
            times.wake_at = next.min(times.rewind);
            self.changed.notify_one();
        }
        may_rest
    }
}
