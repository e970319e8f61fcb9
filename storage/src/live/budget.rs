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
    budget: Arc<SoftLimit>,
    amount: usize,
}

impl Share {
    pub fn new(budget: &Arc<SoftLimit>) -> Share {
        Share { budget: budget.clone(), amount: 0 }
    }

    pub fn amount(&self) -> usize {
        self.amount
    }

    pub fn set(&mut self, amount: usize) {
        if amount != self.amount {
            self.budget.used.fetch_add(amount.wrapping_sub(self.amount), Ordering::Relaxed);
            self.amount = amount;
        }
    }

    pub fn is_overdrawn(&self) -> bool {
        self.budget.used.load(Ordering::Relaxed) > self.budget.limit
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(0);
    }
}
