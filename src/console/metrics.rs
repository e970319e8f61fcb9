//! `/metrics`, in the OpenMetrics text format. Every figure comes from a counter that the engine keeps anyway.

use std::fmt;

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use pgaq_storage::{ConsumerStats, Disk, Latency, Queue};
use pgaq_values::Error;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType::{Counter, Gauge, Histogram, Info};
use prometheus_client::registry::Registry;

use super::HttpError;
use super::auth::Scraper;
use super::queue_stats::{self, QueueWithStats};
use crate::blocking::block_in_place_if;
use crate::limits::ServerLimits;

const FORMAT: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// A name, its help, and how to read it.
type Series<T, V> = (&'static str, &'static str, fn(&T) -> V);

const CONSUMER_GAUGES: [Series<ConsumerStats, u64>; 5] = [
    ("ready_messages", "Messages that a dequeue can take now.", |stats| stats.ready),
    ("delayed_messages", "Messages waiting out a delay or a retry delay.", |stats| stats.delayed),
    ("in_flight_messages", "Messages held by a transaction or a lease.", |stats| stats.in_flight),
    ("dead_messages", "Messages that failed here and lie in an exception queue.", |stats| stats.dead),
    ("waiters", "Calls waiting for a message.", |stats| stats.waiters),
];

const CONSUMER_COUNTERS: [Series<ConsumerStats, u64>; 2] = [
    ("enqueued_messages", "Messages enqueued.", |stats| stats.enqueued),
    ("dequeued_messages", "Messages consumed.", |stats| stats.dequeued),
];

const QUEUE_SWITCHES: [Series<Queue, bool>; 2] = [
    ("enqueue_enabled", "1 if the queue is started for enqueue.", |queue| queue.enqueue_enabled),
    ("dequeue_enabled", "1 if the queue is started for dequeue.", |queue| queue.dequeue_enabled),
];

const SERVER_GAUGES: [Series<Scrape, u64>; 9] = [
    ("connections", "Sessions that are logged in.", |scrape| scrape.connections as u64),
    ("max_connections", "The limit on sessions.", |scrape| scrape.limits.connections as u64),
    ("session_memory_bytes", "The memory that sessions hold.", |scrape| scrape.memory_bytes as u64),
    ("max_session_memory_bytes", "The limit on that memory.", |scrape| scrape.limits.session_memory_bytes as u64),
    ("prepared_transactions", "Prepared transactions.", |scrape| scrape.prepared_ages.len() as u64),
    ("store_bytes", "The size of the store's files.", |scrape| scrape.disk.store_bytes),
    ("live_bytes", "The size of the stored messages.", |scrape| scrape.disk.live_bytes),
    ("disk_free_bytes", "Free space on the store's file system.", |scrape| scrape.disk.free_bytes),
    ("disk_low", "1 while enqueues are refused for lack of space.", |scrape| scrape.disk.is_low.into()),
];

struct Scrape {
    queues: Vec<QueueWithStats>,
    exception_queues: Vec<QueueWithStats>,
    connections: usize,
    memory_bytes: usize,
    limits: ServerLimits,
    prepared_ages: Vec<f64>,
    disk: Disk,
    commits: Latency,
}

pub async fn scrape(Scraper(caller): Scraper) -> Result<impl IntoResponse, HttpError> {
    let engine = caller.engine();
    let entry = queue_stats::read(&caller).await?;
    let is_large = queue_stats::is_large(&entry);
    let (exception_queues, queues) = entry.into_iter().partition(|entry| entry.queue.exception);
    let now = engine.clock().now();
    let scrape = Scrape {
        queues,
        exception_queues,
        connections: caller.instance.connections(),
        memory_bytes: caller.instance.memory_bytes(),
        limits: *caller.instance.limits(),
        prepared_ages: engine.prepared().iter().map(|it| now.since(it.prepared_at).as_secs_f64()).collect(),
        disk: engine.disk(),
        commits: engine.commit_latency(),
    };
    let (mut registry, mut body) = (Registry::with_prefix("pgaq"), String::new());
    registry.register_collector(Box::new(scrape));
    block_in_place_if(is_large, || text::encode(&mut body, &registry))
        .map_err(|_| Error::internal("the metrics could not be written"))?;
    Ok(([(CONTENT_TYPE, FORMAT)], body))
}

impl Collector for Scrape {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        self.encode_consumers(&mut out)?;
        self.encode_queues(&mut out)?;
        self.encode_server(&mut out)
    }
}

impl Scrape {
    fn consumers(&self) -> impl Iterator<Item = ([(&str, &str); 2], &ConsumerStats)> {
        let all = self.queues.iter().flat_map(|entry| &entry.consumers);
        all.map(|stats| {
            ([("queue", &*stats.queue), ("consumer", stats.consumer.as_deref().unwrap_or_default())], stats)
        })
    }

    fn encode_consumers(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        for (name, help, read) in CONSUMER_GAUGES {
            let mut family = out.encode_descriptor(name, help, None, Gauge)?;
            for (labels, stats) in self.consumers() {
                family.encode_family(&labels)?.encode_gauge(&read(stats))?;
            }
        }
        for (name, help, read) in CONSUMER_COUNTERS {
            let mut family = out.encode_descriptor(name, help, None, Counter)?;
            for (labels, stats) in self.consumers() {
                family.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(&read(stats), None)?;
            }
        }
        let help = "The age of the oldest ready message, or 0 with none.";
        let mut family = out.encode_descriptor("oldest_ready_age_seconds", help, None, Gauge)?;
        for (labels, stats) in self.consumers() {
            family.encode_family(&labels)?.encode_gauge(&stats.oldest_ready_age.unwrap_or_default().as_secs_f64())?;
        }
        Ok(())
    }

    fn encode_queues(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        for (name, help, read) in QUEUE_SWITCHES {
            let mut family = out.encode_descriptor(name, help, None, Gauge)?;
            for QueueWithStats { queue, .. } in &self.queues {
                family.encode_family(&queue_label(queue))?.encode_gauge(&u32::from(read(queue)))?;
            }
        }
        let help = "Messages in an exception queue.";
        let mut family = out.encode_descriptor("exception_queue_messages", help, None, Gauge)?;
        for QueueWithStats { queue, consumers } in &self.exception_queues {
            let messages: u64 = consumers.iter().map(|stats| stats.ready + stats.delayed + stats.in_flight).sum();
            family.encode_family(&queue_label(queue))?.encode_gauge(&messages)?;
        }
        Ok(())
    }

    fn encode_server(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        for (name, help, read) in SERVER_GAUGES {
            out.encode_descriptor(name, help, None, Gauge)?.encode_gauge(&read(self))?;
        }
        let help = "The age of the oldest prepared transaction, or 0 with none.";
        let oldest = self.prepared_ages.iter().copied().fold(0.0, f64::max);
        out.encode_descriptor("oldest_prepared_age_seconds", help, None, Gauge)?.encode_gauge(&oldest)?;

        let Latency { buckets, sum, count } = &self.commits;
        let mut buckets: Vec<_> = buckets.iter().map(|(bound, count)| (bound.as_secs_f64(), *count)).collect();
        let within: u64 = buckets.iter().map(|(_, count)| count).sum();
        buckets.push((f64::INFINITY, count.saturating_sub(within)));
        out.encode_descriptor(
            "commit_duration_seconds",
            "The time to write and sync a batch of commits.",
            None,
            Histogram,
        )?
        .encode_histogram::<NoLabelSet>(sum.as_secs_f64(), within.max(*count), &buckets, None)?;

        out.encode_descriptor("build", "The server's version.", None, Info)?
            .encode_info(&[("version", env!("CARGO_PKG_VERSION"))])
    }
}

fn queue_label(queue: &Queue) -> [(&str, &str); 1] {
    [("queue", &queue.name)]
}

impl fmt::Debug for Scrape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scrape").finish_non_exhaustive()
    }
}
