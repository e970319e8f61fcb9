//! The queues that a role may see, each with the counters of its consumers.

use std::sync::Arc;

use pgaq_storage::{ConsumerStats, Queue};

use super::HttpError;
use super::auth::HttpCaller;

/// Writing out this many consumers takes about a millisecond.
const MANY_CONSUMERS: usize = 500;

pub struct QueueWithStats {
    pub queue: Arc<Queue>,
    pub consumers: Vec<ConsumerStats>,
}

pub async fn read(caller: &HttpCaller) -> Result<Vec<QueueWithStats>, HttpError> {
    let engine = caller.engine();
    let stats = engine.stats(&caller.access, &engine.queues()).await?;
    let entry = |consumers: &[ConsumerStats]| {
        Some(QueueWithStats { queue: engine.queue(&consumers[0].queue)?, consumers: consumers.to_vec() })
    };
    Ok(stats.chunk_by(|a, b| a.queue == b.queue).filter_map(entry).collect())
}

/// Whether writing it out would hold up the other connections of a serving thread.
pub fn is_large(queues: &[QueueWithStats]) -> bool {
    queues.iter().map(|entry| entry.consumers.len()).sum::<usize>() > MANY_CONSUMERS
}
