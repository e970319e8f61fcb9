//! The memory that all connections share.
//!
//! Whatever a client can make large or numerous holds a [`Charge`] on its connection's [`MemoryAccount`]. A
//! connection's first `ALLOWANCE_BYTES` are its own, and the rest comes from the server's one [`MemoryBudget`]. What is
//! small and passes, such as the request and reply of a plain enqueue, is not charged at all. So small work costs no
//! accounting, and goes on when the budget is spent.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use pgaq_values::{Error, Kind, Result, Value};

const ALLOWANCE_BYTES: usize = 128 << 10;
/// Something of which a connection has only one or two needs no charge up to this size.
pub const SMALL_BYTES: usize = 32 << 10;
/// What a value takes beside its content, in memory or in a reply.
const VALUE_BYTES: usize = 64;

pub struct MemoryBudget {
    limit_bytes: usize,
    stall_time: Duration,
    used_bytes: AtomicUsize,
    /// How often a connection has found too little left by the others.
    shortages: AtomicU64,
}

impl MemoryBudget {
    pub fn new(limit_bytes: usize, stall_time: Duration) -> Arc<MemoryBudget> {
        Arc::new(MemoryBudget { limit_bytes, stall_time, used_bytes: 0.into(), shortages: 0.into() })
    }

    pub fn used_bytes(&self) -> usize {
        self.used_bytes.load(Ordering::Relaxed)
    }
}

/// One connection's share of the budget.
#[derive(Clone)]
pub struct MemoryAccount(Arc<AccountState>);

struct AccountState {
    budget: Arc<MemoryBudget>,
    held_bytes: Mutex<usize>,
}

/// Whose limit a charge would pass.
enum Refusal {
    Session,
    Server,
}

impl MemoryAccount {
    pub fn new(budget: &Arc<MemoryBudget>) -> MemoryAccount {
        MemoryAccount(Arc::new(AccountState { budget: budget.clone(), held_bytes: Mutex::new(0) }))
    }

    pub fn nothing(&self) -> Charge {
        Charge { memory: self.clone(), bytes: 0 }
    }

    pub fn charge(&self, bytes: usize) -> Result<Charge> {
        let mut charge = self.nothing();
        charge.resize(bytes).map(|()| charge)
    }

    #[inline]
    pub fn charge_if_large(&self, bytes: usize) -> Result<Option<Charge>> {
        (bytes > SMALL_BYTES).then(|| self.charge(bytes)).transpose()
    }

    /// Resolves, with a fatal error, once this connection has drawn on the budget throughout a stall time in which
    /// others went short. It is for waits that only the client can end.
    pub async fn stalled(self) -> Error {
        let budget = &self.0.budget;
        loop {
            let shortages = budget.shortages.load(Ordering::Relaxed);
            tokio::time::sleep(budget.stall_time).await;
            if budget.shortages.load(Ordering::Relaxed) != shortages && *self.0.held_bytes.lock() > ALLOWANCE_BYTES {
                let message = "terminating connection: it is too slow to send or read while memory is short";
                return Error::new(Kind::OutOfMemory, message).fatal();
            }
        }
    }

    /// Replaces one of the connection's amounts, unless that takes more from the budget and leaves it past `ceiling`.
    fn change(&self, from: usize, to: usize, ceiling: usize) -> Result<(), Refusal> {
        let mut held = self.0.held_bytes.lock();
        let changed = (*held - from).saturating_add(to);
        let [drawn, wanted] = [*held, changed].map(|bytes| bytes.saturating_sub(ALLOWANCE_BYTES));
        let used = &self.0.budget.used_bytes;
        if wanted > drawn {
            if wanted > ceiling / 2 {
                return Err(Refusal::Session);
            }
            let add = |used: usize| Some(used + wanted - drawn).filter(|used| *used <= ceiling);
            used.try_update(Ordering::Relaxed, Ordering::Relaxed, add).map_err(|_| Refusal::Server)?;
        } else if wanted < drawn {
            used.fetch_sub(drawn - wanted, Ordering::Relaxed);
        }
        *held = changed;
        Ok(())
    }

    fn refuse(&self, refusal: Refusal) -> Error {
        let budget = &self.0.budget;
        let (message, hint) = match refusal {
            Refusal::Session => (
                format!("out of memory: one session may hold {} bytes", budget.limit_bytes / 2),
                "Work on less at a time, close statements and cursors, or raise --max-session-memory.",
            ),
            Refusal::Server => {
                budget.shortages.fetch_add(1, Ordering::Relaxed);
                (
                    format!("out of memory: all sessions together may hold {} bytes", budget.limit_bytes),
                    "Try again later, or raise --max-session-memory.",
                )
            }
        };
        Error::new(Kind::OutOfMemory, message).with_hint(hint)
    }
}

/// An amount of a connection's memory, which is given back on drop.
pub struct Charge {
    memory: MemoryAccount,
    bytes: usize,
}

impl Charge {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn memory(&self) -> &MemoryAccount {
        &self.memory
    }

    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        self.resize_within(bytes, self.limit()).map_err(|refusal| self.memory.refuse(refusal))
    }

    /// Grows to `bytes`, unless it is that large already or `bytes` is too small to need a charge.
    #[inline]
    pub fn cover(&mut self, bytes: usize) -> Result<()> {
        if bytes <= SMALL_BYTES.max(self.bytes) { Ok(()) } else { self.resize(bytes) }
    }

    /// Covers what already exists and cannot be given up, even past the limit.
    pub fn insist(&mut self, bytes: usize) {
        if self.cover(bytes).is_err() {
            let _ = self.resize_within(bytes, usize::MAX);
        }
    }

    /// Becomes the charge for a cache or a spare buffer, which only save time. That is granted only while three
    /// quarters of the budget are free. Otherwise the charge is cleared, and the caller must give the thing up.
    pub fn keep(&mut self, bytes: usize) -> bool {
        self.clear();
        self.resize_within(bytes, self.limit() / 4).is_ok()
    }

    /// Shrinks to `bytes`, if it is more.
    #[inline]
    pub fn reduce(&mut self, bytes: usize) {
        if bytes < self.bytes {
            let _ = self.resize_within(bytes, usize::MAX);
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.reduce(0);
    }

    fn resize_within(&mut self, bytes: usize, ceiling: usize) -> Result<(), Refusal> {
        self.memory.change(self.bytes, bytes, ceiling).map(|()| self.bytes = bytes)
    }

    fn limit(&self) -> usize {
        self.memory.0.budget.limit_bytes
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.clear();
    }
}

/// About how much memory these take.
pub fn weight(values: &[Value]) -> usize {
    let content = |value: &Value| match value {
        Value::Bytea(bytes) => bytes.len(),
        Value::Array(items) | Value::Record(items) => weight(items),
        _ => value.as_str().map_or(0, str::len),
    };
    values.iter().map(|value| VALUE_BYTES + content(value)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn a_session_gets_half_and_its_allowance_outlasts_the_budget() {
        let budget = MemoryBudget::new(2 * MIB, Duration::MAX);
        let [a, b, c] = [(); 3].map(|()| MemoryAccount::new(&budget));
        let half = MIB + ALLOWANCE_BYTES;
        assert!(a.charge(half + 1).is_err());
        let held = [a.charge(half).unwrap(), b.charge(half).unwrap()];
        let mut own = c.charge(ALLOWANCE_BYTES).unwrap();
        assert!(c.charge(1).is_err());
        assert!(c.charge_if_large(SMALL_BYTES).is_ok());
        own.insist(half);
        assert_eq!(budget.used_bytes(), 3 * MIB);
        assert!(!own.keep(2 * ALLOWANCE_BYTES));
        drop(held);
        assert_eq!(budget.used_bytes(), 0);
    }
}
