//! An engine's background work. A job changes what is stored only through records, a bounded step at a time. Long reads
//! run on threads that serve no connection.
//!
//! The tasks that the log and the store need even without an engine are in `crate::storage`.

pub mod sweep;
pub mod timers;
pub mod trim;

use std::sync::Arc;
use std::time::Duration;

use self::sweep::Sweeper;
use self::timers::Timers;
use self::trim::Trimmer;
use crate::cache::CachedStore;
use crate::tasks::TaskGroup;
use crate::{Interrupt, Result};

/// Messages that one step of a long job touches, so that others' commits are never far behind it.
pub const STEP_MESSAGES: usize = 1024;
/// How often the Bloom filter is asked whether it is crowded. A crowded one is only slower, so there is no hurry.
const BLOOM_PERIOD: Duration = Duration::from_secs(30);

pub struct Jobs {
    pub timers: Arc<Timers>,
    pub sweeper: Arc<Sweeper>,
    pub trimmer: Arc<Trimmer>,
    /// For its Bloom filter.
    pub store: Arc<CachedStore>,
}

impl Jobs {
    pub fn start(&self, tasks: &mut TaskGroup) {
        tasks.spawn(|stop| self.timers.clone().run(stop));
        tasks.spawn(|stop| self.sweeper.clone().run(stop));
        tasks.spawn(|stop| self.trimmer.clone().run(stop));
        tasks.spawn(|stop| keep_bloom_fresh(self.store.clone(), stop));
    }

    /// Returns once each job has done all that is due by the clock.
    pub async fn run_due(&self, stop: &Interrupt) -> Result<()> {
        self.timers.run_due(stop).await?;
        self.sweeper.run_due(stop).await?;
        self.trimmer.run_due(stop).await?;
        tokio::task::block_in_place(|| self.store.refresh_bloom(stop));
        Ok(())
    }
}

async fn keep_bloom_fresh(store: Arc<CachedStore>, stop: Interrupt) -> Result<()> {
    loop {
        tokio::task::block_in_place(|| store.refresh_bloom(&stop));
        stop.sleep(BLOOM_PERIOD).await?;
    }
}
