//! The connections that have yet to log in. They are counted apart from sessions, so that a full server still takes a
//! CancelRequest. When there is no room for another, the oldest is closed, so silent clients cannot keep others out.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

const MIN_PERMITS: usize = 1_000;

pub struct PendingLogins {
    free: Arc<Semaphore>,
    arrivals: Arc<Mutex<Arrivals>>,
}

#[derive(Default)]
struct Arrivals {
    by_arrival: BTreeMap<u64, CancellationToken>,
    count: u64,
}

/// One connection's place among those that are logging in.
pub struct LoginPermit {
    arrivals: Arc<Mutex<Arrivals>>,
    arrival: u64,
    revoked: CancellationToken,
    _place: Option<OwnedSemaphorePermit>,
}

impl PendingLogins {
    pub fn new(connections: usize) -> PendingLogins {
        let permits = connections.clamp(MIN_PERMITS, Semaphore::MAX_PERMITS);
        PendingLogins { free: Arc::new(Semaphore::new(permits)), arrivals: Arc::default() }
    }

    pub async fn admit(&self) -> LoginPermit {
        if self.free.available_permits() == 0
            && let Some((_, oldest)) = self.arrivals.lock().by_arrival.pop_first()
        {
            oldest.cancel();
        }
        let permit = self.free.clone().acquire_owned().await.ok();
        let (mut arrivals, revoked) = (self.arrivals.lock(), CancellationToken::new());
        arrivals.count += 1;
        let arrival = arrivals.count;
        arrivals.by_arrival.insert(arrival, revoked.clone());
        LoginPermit { arrivals: self.arrivals.clone(), arrival, revoked, _place: permit }
    }
}

impl LoginPermit {
    /// Resolves when a newer connection needs the place, and this one must close.
    pub async fn revoked(&self) {
        self.revoked.cancelled().await;
    }
}

impl Drop for LoginPermit {
    fn drop(&mut self) {
        self.arrivals.lock().by_arrival.remove(&self.arrival);
    }
}
