//! The messages that transactions hold and those that are leased, as `aq.holds` shows them.

use std::sync::Arc;

use crate::cache::CachedStore;
use crate::cache::reader::{Read, Reader};
use crate::format::entry::{Phase, Readiness};
use crate::format::ids::Position;
use crate::format::places::Places;
use crate::format::record::Consumer;
use crate::jobs::STEP_MESSAGES;
use crate::live::lane::Lane;
use crate::live::queue::LiveQueue;
use crate::{Access, Engine, MessageId, Name, Privilege, Queue, Result, Timestamp};

#[derive(Clone, Debug, PartialEq)]
pub struct HoldInfo {
    pub queue: Name,
    pub consumer: Option<Name>,
    pub id: MessageId,
    /// `None` for a lease or a prepared transaction.
    pub pid: Option<i32>,
    pub since: Timestamp,
    pub lease_until: Option<Timestamp>,
}

impl Engine {
    /// What open and prepared transactions hold.
    pub fn holds(&self, access: &Access, queues: &[Arc<Queue>]) -> Vec<HoldInfo> {
        let queues = self.live_queues(queues, |queue| access.may(Privilege::Dequeue, queue));
        queues.iter().flat_map(|queue| list_holds(queue, usize::MAX)).collect()
    }

    /// The leased messages that are not among [`Engine::holds`]. It reads the entries of consumers that have any.
    pub async fn leases(&self, access: &Access, queues: &[Arc<Queue>]) -> Result<Vec<HoldInfo>> {
        let mut rows = Vec::new();
        for queue in self.live_queues(queues, |queue| access.may(Privilege::Dequeue, queue)) {
            add_leases(self.store(), &queue, usize::MAX, &mut rows).await?;
        }
        Ok(rows)
    }

    /// The first of one queue's holds and leases.
    pub async fn holds_of(&self, access: &Access, queue: &Name, limit: usize) -> Result<Vec<HoldInfo>> {
        let queue = self.registry().queue(queue)?;
        access.check(Privilege::Dequeue, &queue.definition())?;
        let mut rows = list_holds(&queue, limit);
        add_leases(self.store(), &queue, limit, &mut rows).await?;
        rows.truncate(limit);
        Ok(rows)
    }
}

fn list_holds(queue: &LiveQueue, limit: usize) -> Vec<HoldInfo> {
    let (state, mut rows) = (queue.lock(), Vec::new());
    for (lane, held) in state.lanes.values().flat_map(|lane| lane.held().map(move |held| (lane, held))).take(limit) {
        let Some(entry) = &held.entry else { continue };
        for holder in &held.holders {
            let Some(pid) = holder.owner.as_ref().map(|owner| *owner.pid.lock()) else { continue };
            rows.extend((holder.places & entry.places()).iter().map(|place| HoldInfo {
                queue: state.definition.name.clone(),
                consumer: lane.consumer.name.clone(),
                id: entry.run.message(place),
                pid,
                since: holder.since,
                lease_until: entry.state(place).and_then(|state| lease_end(state.phase)),
            }));
        }
    }
    rows
}

/// Stops once there are about `limit` rows.
async fn add_leases(store: &CachedStore, queue: &LiveQueue, limit: usize, rows: &mut Vec<HoldInfo>) -> Result<()> {
    let leasing = |lane: &Lane| (lane.counts.leased > 0).then(|| (lane.consumer.clone(), lane.counts.leased));
    let consumers: Vec<_> = queue.lock().lanes.values().filter_map(leasing).collect();
    for (consumer, leased) in consumers {
        let wanted = limit.saturating_sub(rows.len()).min(leased as usize);
        store.read_slowly(|reader| list_leases(reader, queue, &consumer, wanted, rows)).await?;
    }
    Ok(())
}

fn lease_end(phase: Phase) -> Option<Timestamp> {
    if let Phase::Leased { until, .. } = phase { Some(until) } else { None }
}

fn list_leases(
    reader: Reader<'_>,
    queue: &LiveQueue,
    consumer: &Consumer,
    mut unseen: usize,
    rows: &mut Vec<HoldInfo>,
) -> Read<()> {
    let name = queue.definition().name.clone();
    for readiness in [Readiness::Idle, Readiness::Ready] {
        let mut from = Position::START;
        while unseen > 0 && from < Position::END {
            let chunk = reader.entries(consumer.id, readiness, from..Position::END, STEP_MESSAGES)?;
            from = chunk.end;
            for (position, entry) in chunk.entries {
                for group in &entry.groups {
                    let Some(until) = lease_end(group.state.phase) else { continue };
                    // More may have been leased since they were counted, or the caller may want only some.
                    unseen = unseen.saturating_sub(group.places.len());
                    let held = queue.lane(consumer).map_or(Places::ALL, |lane| lane.held_places(position));
                    rows.extend((group.places - held).iter().map(|place| HoldInfo {
                        queue: name.clone(),
                        consumer: consumer.name.clone(),
                        id: entry.run.message(place),
                        pid: None,
                        since: group.state.since,
                        lease_until: Some(until),
                    }));
                }
            }
        }
    }
    Ok(())
}
