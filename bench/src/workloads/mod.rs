//! What each row has its contenders do.

pub mod backlog;
pub mod bulk;
pub mod endurance;
pub mod flow;
pub mod pgbench;
pub mod producers;
mod queue;
pub mod slow_disk;
pub mod typed;
pub mod wake;
pub mod workers;

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;

use crate::load::Sample;
use crate::server::Server;

/// Unless a row says otherwise.
const CLIENTS: usize = 16;

#[async_trait(?Send)]
pub trait Workload {
    /// Runs once, on a new server. Most workloads need only an empty queue `q`.
    async fn set_up(&mut self, server: &mut Server) -> Result<()> {
        queue::create(server, "q").await
    }

    /// Measures, checks the counts, and leaves the server ready for another round.
    async fn round(&mut self, server: &mut Server, duration: Duration) -> Result<Sample>;
}
