//! Drives clients in a closed loop, and keeps count of what they send and get back.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::stream::{FuturesUnordered, TryStreamExt};
use hdrhistogram::Histogram;

use crate::server::{Server, System};
use crate::usage::Usage;

pub const PAYLOAD_BYTES: usize = 256;

/// One round's result.
pub struct Sample {
    pub messages: u64,
    pub elapsed: Duration,
    pub used: Usage,
    pub latency_micros: Histogram<u64>,
    pub notes: Vec<String>,
}

impl Sample {
    pub fn rate(&self) -> f64 {
        self.messages as f64 / self.elapsed.as_secs_f64()
    }

    pub fn milliseconds(&self, quantile: f64) -> f64 {
        self.latency_micros.value_at_quantile(quantile) as f64 / 1e3
    }
}

/// A sample in the making.
pub struct Stopwatch<'a> {
    server: &'a Server,
    used_before: Usage,
    started: Instant,
    latency_micros: RefCell<Histogram<u64>>,
}

impl<'a> Stopwatch<'a> {
    pub fn start(server: &'a Server) -> Result<Self> {
        let latency_micros = RefCell::new(Histogram::new(3)?);
        Ok(Self { server, used_before: server.usage(), started: Instant::now(), latency_micros })
    }

    /// Records how long a step takes.
    pub async fn lap<T>(&self, step: impl Future<Output = Result<T>>) -> Result<T> {
        let started = Instant::now();
        let outcome = step.await?;
        self.record(started).map(|()| outcome)
    }

    /// Records a step that has just ended.
    pub fn record(&self, started: Instant) -> Result<()> {
        Ok(self.latency_micros.borrow_mut().record(started.elapsed().as_micros() as u64)?)
    }

    pub fn stop(self, messages: u64) -> Sample {
        let elapsed = self.started.elapsed();
        let used = self.server.usage().since(self.used_before);
        Sample { messages, elapsed, used, latency_micros: self.latency_micros.into_inner(), notes: Vec::new() }
    }
}

/// Has every client repeat `cycle`, which returns how many messages it completed: first to warm up, then measured.
pub async fn drive<C>(
    server: &Server,
    duration: Duration,
    clients: &mut [C],
    cycle: impl AsyncFn(&mut C) -> Result<u64>,
) -> Result<Sample> {
    repeat(server, duration / 5, clients, &cycle).await?;
    repeat(server, duration, clients, &cycle).await
}

async fn repeat<C>(
    server: &Server,
    duration: Duration,
    clients: &mut [C],
    cycle: &impl AsyncFn(&mut C) -> Result<u64>,
) -> Result<Sample> {
    let (stopwatch, messages) = (Stopwatch::start(server)?, Cell::new(0));
    together(clients.iter_mut().map(async |client| {
        while stopwatch.started.elapsed() < duration {
            let completed = stopwatch.lap(cycle(client)).await?;
            messages.set(messages.get() + completed);
        }
        Ok(())
    }))
    .await?;
    Ok(stopwatch.stop(messages.get()))
}

/// Runs the futures at once, polling only those that were woken.
pub async fn together<T>(futures: impl Iterator<Item = impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    futures.collect::<FuturesUnordered<_>>().try_collect().await
}

/// Makes `count` of something, one after another.
pub async fn several<T>(count: usize, make: impl AsyncFn(usize) -> Result<T>) -> Result<Vec<T>> {
    let mut made = Vec::new();
    for index in 0..count {
        made.push(make(index).await?);
    }
    Ok(made)
}

/// Fills a buffer with new random payloads. pgmq stores only jsonb, so there each is a string of random letters.
pub fn randomize(payloads: &mut [u8], system: System) {
    fastrand::fill(payloads);
    if system == System::Pgmq {
        payloads.iter_mut().for_each(|byte| *byte = b'A' + (*byte & 0x2f));
        for payload in payloads.as_chunks_mut::<PAYLOAD_BYTES>().0 {
            (payload[0], payload[1], payload[PAYLOAD_BYTES - 1]) = (1, b'"', b'"');
        }
    }
}

/// One payload, in hex.
pub fn random_hex() -> String {
    const_hex::encode([(); PAYLOAD_BYTES].map(|()| fastrand::u8(..)))
}

/// Checks that what went in came out, by count and by a sum over the payloads.
#[derive(Default)]
pub struct Ledger {
    sent: Cell<(u64, u64)>,
    received: Cell<(u64, u64)>,
}

impl Ledger {
    pub fn sent(&self, payloads: &[u8]) {
        payloads.chunks(PAYLOAD_BYTES).for_each(|payload| add(&self.sent, payload));
    }

    pub fn received(&self, payload: &[u8]) {
        add(&self.received, payload);
    }

    /// Each message must have been received `copies` times.
    pub fn check(&self, copies: u64) -> Result<()> {
        let ((sent, sent_sum), (received, received_sum)) = (self.sent.get(), self.received.get());
        ensure!(sent * copies == received, "{} messages were due, and {received} came", sent * copies);
        ensure!(sent_sum.wrapping_mul(copies) == received_sum, "the payloads that came are not those sent");
        Ok(())
    }
}

fn add(totals: &Cell<(u64, u64)>, payload: &[u8]) {
    let (count, sum) = totals.get();
    let tail = payload.last_chunk().map_or(0, |tail| u64::from_le_bytes(*tail));
    totals.set((count + 1, sum.wrapping_add(tail).wrapping_add(payload.len() as u64)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ledger_notices_a_lost_or_repeated_message() {
        let (one, two) = ([1; PAYLOAD_BYTES], [2; PAYLOAD_BYTES]);
        for (received, agrees) in [(vec![two, one], true), (vec![one], false), (vec![one, one], false)] {
            let ledger = Ledger::default();
            ledger.sent(&[one, two].concat());
            received.iter().for_each(|payload| ledger.received(payload));
            assert_eq!(ledger.check(1).is_ok(), agrees);
        }
    }
}
