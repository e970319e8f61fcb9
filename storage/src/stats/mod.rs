//! What the views show of queues as they are now, rather than as of a snapshot.

mod consumers;
mod holds;

use std::sync::Arc;

pub use self::consumers::ConsumerStats;
pub use self::holds::HoldInfo;
use crate::live::queue::LiveQueue;
use crate::{Engine, Queue};

impl Engine {
    fn live_queues(&self, queues: &[Arc<Queue>], is_wanted: impl Fn(&Queue) -> bool) -> Vec<Arc<LiveQueue>> {
        queues
            .iter()
            .filter(|queue| is_wanted(queue))
            .filter_map(|queue| self.registry().queue_by_id(queue.id))
            .collect()
    }
}
