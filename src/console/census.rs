//! The queues that a role may see, each with the counters of its consumers.

use std::sync::Arc;

use pgaq_storage::{ConsumerStats, Queue};

use super::Failure;
use super::auth::Caller;

/// Writing out this many consumers takes about a millisecond.
const MANY_CONSUMERS: usize = 500;

pub struct Counted {
    pub queue: Arc<Queue>,
    pub consumers: Vec<ConsumerStats>,
}

pub async fn take(caller: &Caller) -> Result<Vec<Counted>, Failure> {
    let engine = caller.engine();
    let stats = engine.stats(&caller.access, &engine.queues()).await?;
    let counted = |consumers: &[ConsumerStats]| {
        Some(Counted { queue: engine.queue(&consumers[0].queue)?, consumers: consumers.to_vec() })
    };
    Ok(stats.chunk_by(|a, b| a.queue == b.queue).filter_map(counted).collect())
}

/// Whether writing it out would hold up the other connections of a serving thread.
pub fn is_large(census: &[Counted]) -> bool {
    census.iter().map(|counted| counted.consumers.len()).sum::<usize>() > MANY_CONSUMERS
}
