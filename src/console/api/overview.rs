//! The one request that an open console repeats.

use std::time::Duration;

use axum::Json;
use axum::extract::Query;
use axum::response::{IntoResponse, Response};
use pgaq_storage::{Access, ConsumerStats, PayloadType, Privilege};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::epoch_ms;
use crate::blocking::block_in_place_if;
use crate::console::HttpError;
use crate::console::auth::HttpCaller;
use crate::console::queue_stats::{self, QueueWithStats};

#[derive(Deserialize)]
pub struct Focus {
    /// The queue whose page is open.
    queue: Option<String>,
}

#[derive(Serialize)]
struct Overview<'a> {
    server: Value,
    queues: Vec<QueueRow<'a>>,
    focus: Option<Value>,
}

#[derive(Serialize)]
struct QueueRow<'a> {
    name: &'a str,
    exception: bool,
    enqueue_enabled: bool,
    dequeue_enabled: bool,
    #[serde(flatten)]
    counts: ShownCounts,
}

#[derive(Serialize)]
struct ShownCounts {
    ready: u64,
    delayed: u64,
    in_flight: u64,
    dead: u64,
    waiters: u64,
    enqueued: u64,
    dequeued: u64,
    oldest_age: Option<f64>,
}

impl ShownCounts {
    fn of(consumers: &[ConsumerStats]) -> ShownCounts {
        let sum = |count: fn(&ConsumerStats) -> u64| consumers.iter().map(count).sum();
        ShownCounts {
            ready: sum(|stats| stats.ready),
            delayed: sum(|stats| stats.delayed),
            in_flight: sum(|stats| stats.in_flight),
            dead: sum(|stats| stats.dead),
            waiters: sum(|stats| stats.waiters),
            enqueued: sum(|stats| stats.enqueued),
            dequeued: sum(|stats| stats.dequeued),
            oldest_age: consumers.iter().filter_map(|stats| stats.oldest_ready_age).max().map(|age| age.as_secs_f64()),
        }
    }
}

pub async fn show(caller: HttpCaller, Query(Focus { queue: focus }): Query<Focus>) -> Result<Response, HttpError> {
    let queues = queue_stats::read(&caller).await?;
    let focus = queues.iter().find(|entry| Some(&*entry.queue.name) == focus.as_deref());
    Ok(block_in_place_if(queue_stats::is_large(&queues), || {
        Json(Overview {
            server: server(&caller),
            queues: queues.iter().filter_map(row).collect(),
            focus: focus.map(|entry| details(entry, &caller.access)),
        })
        .into_response()
    }))
}

fn server(caller: &HttpCaller) -> Value {
    let disk = caller.engine().disk();
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "role": caller.access.name(),
        "now": epoch_ms(caller.engine().clock().now()),
        "connections": caller.instance.connections(),
        "max_connections": caller.instance.limits().connections,
        "store_bytes": disk.store_bytes,
        "free_bytes": disk.free_bytes,
        "disk_low": disk.is_low,
    })
}

/// Every queue table has an exception queue, so empty ones are left out.
fn row(QueueWithStats { queue, consumers }: &QueueWithStats) -> Option<QueueRow<'_>> {
    let counts = ShownCounts::of(consumers);
    (!queue.exception || counts.ready + counts.delayed + counts.in_flight > 0).then(|| QueueRow {
        name: &queue.name,
        exception: queue.exception,
        enqueue_enabled: queue.enqueue_enabled,
        dequeue_enabled: queue.dequeue_enabled,
        counts,
    })
}

fn details(QueueWithStats { queue, consumers }: &QueueWithStats, access: &Access) -> Value {
    let (spec, settings) = (&queue.table.spec, &queue.settings);
    let consumer = |stats: &ConsumerStats| {
        let name = stats.consumer.as_ref()?;
        let subscriber = queue.subscribers.iter().find(|subscriber| subscriber.name == *name);
        Some(json!({
            "name": name,
            "subscribed": subscriber.is_some(),
            "rule": subscriber.and_then(|subscriber| subscriber.rule.as_ref()),
            "counts": ShownCounts::of(std::slice::from_ref(stats)),
        }))
    };
    json!({
        "name": queue.name,
        "exception": queue.exception,
        "enqueue_enabled": queue.enqueue_enabled,
        "dequeue_enabled": queue.dequeue_enabled,
        "counts": ShownCounts::of(consumers),
        "consumers": consumers.iter().filter_map(consumer).collect::<Vec<_>>(),
        "table": queue.table.name,
        "owner": spec.owner,
        "payload_type": spec.payload_type.name(),
        "typed": spec.payload_type != PayloadType::Raw,
        "sort_list": spec.sort_list,
        "multiple_consumers": spec.multiple_consumers,
        "max_retries": settings.max_retries,
        "retry_delay": settings.retry_delay.as_secs_f64(),
        "retention": (settings.retention < Duration::MAX).then_some(settings.retention.as_secs_f64()),
        "dedup_window": settings.dedup_window.as_secs_f64(),
        "comment": settings.comment,
        "may_enqueue": access.may(Privilege::Enqueue, queue),
        "may_read": access.may(Privilege::Dequeue, queue),
        "may_manage": access.may(Privilege::Manage, queue),
    })
}
