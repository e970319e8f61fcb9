//! Each consumer's counters, as `aq.stats` shows them.

use std::sync::Arc;
use std::time::Duration;

use crate::cache::reader::{Read, Reader};
use crate::format::entry::{Entry, Phase};
use crate::format::ids::Position;
use crate::format::record::Consumer;
use crate::live::lane::Lane;
use crate::live::queue::LiveQueue;
use crate::{Access, Engine, Name, Queue, Result, Timestamp};

/// The oldest ready message is sought at the head of this many priorities.
const MAX_PRIORITIES_PROBED: usize = 32;
/// Behind a head that became ready after its commit, this many more entries are read for an older one.
const ENTRIES_BEHIND: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub struct ConsumerStats {
    pub queue: Name,
    pub consumer: Option<Name>,
    /// Not counting those in flight.
    pub ready: u64,
    pub delayed: u64,
    /// Held by a transaction, or leased.
    pub in_flight: u64,
    pub dead: u64,
    pub waiters: u64,
    pub oldest_ready_age: Option<Duration>,
    pub enqueued: u64,
    pub dequeued: u64,
}

impl Engine {
    /// A row for each queue and consumer, and one with no consumer for a queue that has none yet.
    pub async fn stats(&self, access: &Access, queues: &[Arc<Queue>]) -> Result<Vec<ConsumerStats>> {
        self.commits().settled(self.store()).await;
        let mut rows = Vec::new();
        for queue in self.live_queues(queues, |queue| access.may_see(queue)) {
            let first = rows.len();
            for (consumer, mut row) in counted(&queue) {
                if row.ready > 0 && queue.refill(&consumer).await.is_ok() {
                    let oldest = self.store().read(|reader| oldest_ready(reader, &queue, &consumer));
                    row.oldest_ready_age = oldest.await.ok().flatten().map(|since| self.clock().now().since(since));
                }
                rows.push(row);
            }
            rows[first..].sort_by(|a, b| a.consumer.cmp(&b.consumer));
            if rows.len() == first {
                rows.push(empty_row(&queue.definition().name));
            }
            tokio::task::consume_budget().await;
        }
        Ok(rows)
    }
}

fn empty_row(queue: &Name) -> ConsumerStats {
    let (queue, consumer, oldest_ready_age) = (queue.clone(), None, None);
    ConsumerStats {
        queue,
        consumer,
        ready: 0,
        delayed: 0,
        in_flight: 0,
        dead: 0,
        waiters: 0,
        oldest_ready_age,
        enqueued: 0,
        dequeued: 0,
    }
}

fn counted(queue: &LiveQueue) -> Vec<(Arc<Consumer>, ConsumerStats)> {
    let state = queue.lock();
    let row = |lane: &Lane| {
        let (mut counts, mut held_count) = (lane.counts, 0);
        for held in lane.held() {
            let taken = held.owned_places();
            for group in held.entry.iter().flat_map(|entry| &entry.groups) {
                let (count, places) = (counts.of_phase(group.state.phase), (group.places & taken).len() as u64);
                // A held entry may have been read from the store a moment before its batch's counts were published.
                *count = count.saturating_sub(places);
                held_count += if matches!(group.state.phase, Phase::Processed { .. }) { 0 } else { places };
            }
        }
        ConsumerStats {
            consumer: lane.consumer.name.clone(),
            ready: counts.ready,
            delayed: counts.waiting,
            in_flight: counts.leased + held_count,
            dead: counts.dead,
            waiters: lane.waiters.count() as u64,
            enqueued: counts.enqueued,
            dequeued: counts.dequeued,
            ..empty_row(&state.definition.name)
        }
    };
    let shown = |lane: &&Lane| {
        !lane.counts.is_empty() || lane.waiters.count() > 0 || state.definition.keeps_consumer(lane.consumer.id)
    };
    state.lanes.values().filter(shown).map(|lane| (lane.consumer.clone(), row(lane))).collect()
}

/// Since when the oldest of the messages at the heads of the priorities has been ready.
fn oldest_ready(reader: Reader<'_>, queue: &LiveQueue, consumer: &Consumer) -> Read<Option<Timestamp>> {
    let (mut from, mut oldest) = (Position::START, None::<Timestamp>);
    for _ in 0..MAX_PRIORITIES_PROBED {
        let chunk = queue.chunk(reader, consumer, from, 1, false)?;
        from = chunk.end;
        if let Some((position, entry)) = chunk.entries.first() {
            oldest = ready_since(entry).chain(oldest).min();
            if ready_since(entry).all(|since| since > entry.committed_at) {
                let behind = queue.chunk(reader, consumer, position.next(), ENTRIES_BEHIND, false)?;
                oldest = behind.entries.iter().flat_map(|(_, entry)| ready_since(entry)).chain(oldest).min();
            }
            from = position.next_priority();
        }
        if from == Position::END {
            break;
        }
    }
    Ok(oldest)
}

fn ready_since(entry: &Entry) -> impl Iterator<Item = Timestamp> {
    entry.groups.iter().filter(|group| group.state.is_ready()).map(|group| group.state.since)
}
