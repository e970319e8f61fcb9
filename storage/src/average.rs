//! How long something has been taking lately.

use std::time::Duration;

pub struct Average {
    value: Duration,
    /// The most that one time counts for.
    cap: Duration,
}

impl Average {
    /// One long stall raises it past a millisecond, and is forgotten after a few dozen usual times.
    pub const WARY: Average = Average::capped(Duration::from_millis(20));

    pub const fn capped(cap: Duration) -> Average {
        Average { value: Duration::ZERO, cap }
    }

    pub fn note(&mut self, took: Duration) {
        self.value = (self.value * 15 + took.min(self.cap)) / 16;
    }

    pub fn get(&self) -> Duration {
        self.value
    }
}
