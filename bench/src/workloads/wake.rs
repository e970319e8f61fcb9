//! How soon a waiting consumer has a message.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_trait::async_trait;
use hdrhistogram::Histogram;

use super::Workload;
use super::queue::{self, Payloads, postgres_dequeue};
use crate::client::{Row, Sql, oid};
use crate::load::{Ledger, Sample, Stopwatch};
use crate::server::{Server, System};

const PERIOD: Duration = Duration::from_millis(1);

/// One producer commits a message every millisecond. The consumer takes each inside a transaction, so the latency, from
/// the sending of the producer's COMMIT until the consumer has the payload, holds one sync.
pub struct Wake;

#[async_trait(?Send)]
impl Workload for Wake {
    async fn round(&mut self, server: &mut Server, duration: Duration) -> Result<Sample> {
        let (mut producer, mut consumer) = (server.sql().await?, server.sql().await?);
        let is_pgaq = server.system == System::Pgaq;
        let (enqueue, dequeue) = if is_pgaq {
            ("CALL dbms_aq.enqueue('q', $1)", "SELECT payload FROM dbms_aq.dequeue('q', wait => 60)".to_owned())
        } else {
            consumer.run("LISTEN q").await?;
            (
                "WITH new AS (INSERT INTO q (payload) VALUES ($1)) SELECT pg_notify('q', '')",
                postgres_dequeue("q", 1, ""),
            )
        };
        let (enqueue, dequeue) =
            (producer.prepare(enqueue, &[oid::BYTEA]).await?, consumer.prepare(&dequeue, &[]).await?);
        let bounds =
            async |sql: &mut Sql| anyhow::Ok([sql.prepare("BEGIN", &[]).await?, sql.prepare("COMMIT", &[]).await?]);
        let (producer_bounds, [begin, commit]) = (bounds(&mut producer).await?, bounds(&mut consumer).await?);

        let (messages, ledger) = ((duration.as_micros() / PERIOD.as_micros()) as u64, Ledger::default());
        let (stopwatch, committing) = (Stopwatch::start(server)?, RefCell::new(VecDeque::new()));
        let (mut acknowledged, mut received) = (Vec::new(), Vec::new());
        let produce = async {
            let (mut ticks, mut payloads) = (tokio::time::interval(PERIOD), Payloads::new(server.system, 1));
            // After a hiccup, a burst would measure the consumer's own commits and not its waking.
            ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
            for _ in 0..messages {
                ticks.tick().await;
                producer.send(&producer_bounds[0], &[]);
                producer.call(&enqueue, &[payloads.parameter(&ledger)], |_| {}).await?;
                let sent = Instant::now();
                committing.borrow_mut().push_back(sent);
                producer.call(&producer_bounds[1], &[], |_| {}).await?;
                acknowledged.push((sent, Instant::now()));
            }
            anyhow::Ok(())
        };
        let consume = async {
            for _ in 0..messages {
                if !is_pgaq {
                    consumer.notification().await?;
                }
                consumer.send(&begin, &[]);
                consumer.call(&dequeue, &[], |row: Row| ledger.received(row.get(0))).await?;
                received.push(Instant::now());
                stopwatch.record(committing.borrow_mut().pop_front().context("a message came before its commit")?)?;
                consumer.call(&commit, &[], |_| {}).await?;
            }
            Ok(())
        };
        tokio::try_join!(produce, consume)?;
        let mut sample = stopwatch.stop(messages);
        queue::drain(server, "q", &ledger).await?;
        ledger.check(1)?;
        let commits = acknowledged.iter().map(|(sent, answered)| *answered - *sent);
        let wakes = acknowledged.iter().zip(received).map(|((_, answered), received)| received - *answered);
        sample.notes = vec![describe("the producer's COMMIT alone", commits)?, describe("from its answer on", wakes)?];
        Ok(sample)
    }
}

fn describe(part: &str, times: impl Iterator<Item = Duration>) -> Result<String> {
    let mut micros = Histogram::<u64>::new(3)?;
    times.into_iter().try_for_each(|time| micros.record(time.as_micros() as u64))?;
    let [median, p99] = [0.5, 0.99].map(|quantile| micros.value_at_quantile(quantile) as f64 / 1e3);
    Ok(format!("{part}: p50 {median:.2} ms, p99 {p99:.2} ms"))
}
