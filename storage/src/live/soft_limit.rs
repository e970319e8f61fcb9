//! A quantity that many share. Going over it refuses nothing: it tells each holder to keep less.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

pub struct SoftLimit {
    used: AtomicUsize,
    limit: usize,
}

impl SoftLimit {
    pub fn new(limit: usize) -> Arc<SoftLimit> {
        Arc::new(SoftLimit { used: AtomicUsize::new(0), limit })
    }
}

/// One holder's share, given back on drop.
pub struct Share {
    of: Arc<SoftLimit>,
    amount: usize,
}

impl Share {
    pub fn new(limit: &Arc<SoftLimit>) -> Share {
        Share { of: limit.clone(), amount: 0 }
    }

    pub fn amount(&self) -> usize {
        self.amount
    }

    pub fn set(&mut self, amount: usize) {
        if amount > self.amount {
            self.of.used.fetch_add(amount - self.amount, Ordering::Relaxed);
        } else if amount < self.amount {
            self.of.used.fetch_sub(self.amount - amount, Ordering::Relaxed);
        }
        self.amount = amount;
    }

    pub fn is_overdrawn(&self) -> bool {
        self.of.used.load(Ordering::Relaxed) > self.of.limit
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(0);
    }
}
