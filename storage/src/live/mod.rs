//! What is kept in memory while the engine runs. All of it can be rebuilt from the store.

pub mod alerts;
pub mod budget;
pub mod guards;
pub mod lane;
pub mod locks;
pub mod queue;
pub mod registry;
pub mod trail;
pub mod waiters;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use self::alerts::Observer;
use self::budget::SoftLimit;
use crate::Tuning;
use crate::format::ids::Id;
use crate::jobs::timers::Alarm;
use crate::store::Store;

/// What every queue shares.
pub struct Services {
    pub store: Arc<Store>,
    pub tuning: Tuning,
    pub observer: OnceLock<Arc<dyn Observer>>,
    pub alarm: Alarm,
    pub windows: Arc<SoftLimit>,
    last_id: AtomicU64,
}

impl Services {
    pub fn new(store: Arc<Store>, tuning: Tuning, last_id: Id) -> Services {
        Services {
            store,
            observer: OnceLock::new(),
            alarm: Alarm::default(),
            windows: SoftLimit::new(tuning.total_window_entries),
            last_id: AtomicU64::new(last_id),
            tuning,
        }
    }

    pub fn new_id(&self) -> Id {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }
}
