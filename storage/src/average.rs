//! How long something has been taking lately.

use std::time::Duration;

/// Each new time counts for one part in this many, so the average follows the last few dozen.
const WEIGHT_DIVISOR: u32 = 16;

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
        self.value = (self.value * (WEIGHT_DIVISOR - 1) + took.min(self.cap)) / WEIGHT_DIVISOR;
    }

    pub fn get(&self) -> Duration {
        self.value
    }
}
