//! Work on a deep queue of mixed priorities.

use std::cell::RefCell;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use async_trait::async_trait;

use super::queue::{self, Fill, Payloads, random_priority};
use super::{CLIENTS, Workload};
use crate::client::{Row, oid};
use crate::files::{PageCache, disk_bytes, is_log};
use crate::load::{Ledger, Sample, Stopwatch, drive, several};
use crate::report::grouped;
use crate::server::Server;
use crate::usage::memory_mib;

/// Fills a queue, kills the server, and drains the queue. The rate is the fill's.
pub struct Backlog {
    pub depth: u64,
}

#[async_trait(?Send)]
impl Workload for Backlog {
    async fn round(&mut self, server: &mut Server, _: Duration) -> Result<Sample> {
        let (ledger, mut memory) = (Ledger::default(), Vec::new());
        let stopwatch = Stopwatch::start(server)?;
        for _ in 0..10 {
            Fill { numbers: 0..self.depth / 10, option: None, priorities: 10 }.run(server, &ledger, |_, _| {}).await?;
            memory.push(memory_mib(server.pid(), "VmHWM")?.to_string());
        }
        let mut sample = stopwatch.stop(self.depth);
        let peak = disk_bytes(&server.data(), |_| true);
        let restart = server.kill_and_restart().await?;

        let started = Instant::now();
        queue::drain(server, "q", &ledger).await?;
        let drain_rate = grouped(self.depth as f64 / started.elapsed().as_secs_f64());
        ledger.check(1)?;

        let (left, logs, waited) = disk_once_freed(&server.data(), peak).await;
        let (mib, share) = (|bytes: u64| bytes >> 20, 100.0 * left as f64 / peak as f64);
        sample.notes = vec![
            format!("peak memory after each tenth of the fill: {} MiB", memory.join(", ")),
            format!("serving again {:.2} s after kill -9", restart.as_secs_f64()),
            format!("drained at {drain_rate} a second, in {} MiB of memory", memory_mib(server.pid(), "VmHWM")?),
            format!("disk when full: {} MiB", mib(peak)),
            format!("disk {waited:.0?} after the drain: {} MiB ({share:.1}%) and {} MiB of logs", mib(left), mib(logs)),
        ];
        Ok(sample)
    }
}

/// The bytes of data and of write-ahead logs, once the data is under 1% of its peak or half a minute has passed.
async fn disk_once_freed(data: &Path, peak: u64) -> (u64, u64, Duration) {
    let started = Instant::now();
    loop {
        let logs = disk_bytes(data, is_log);
        let left = disk_bytes(data, |_| true).saturating_sub(logs);
        if left < peak / 100 || started.elapsed() > Duration::from_secs(30) {
            return (left, logs, started.elapsed());
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

#[derive(Clone, Copy)]
pub enum Key {
    Msgid,
    Correlation,
    /// A correlation with `_` in it, which stands for any character.
    Pattern,
}

/// Each client dequeues a random message of its share by key, and enqueues another in its place.
pub struct Lookup {
    key: Key,
    cache: PageCache,
    /// By message number.
    ids: RefCell<Vec<[u8; 16]>>,
}

impl Lookup {
    pub fn new(key: Key, depth: u64, cache: PageCache) -> Self {
        Self { key, cache, ids: RefCell::new(vec![[0; 16]; depth as usize]) }
    }

    fn depth(&self) -> usize {
        self.ids.borrow().len()
    }

    fn remember(&self, number: u64, id: &[u8]) {
        self.ids.borrow_mut()[number as usize].copy_from_slice(id);
    }
}

impl Key {
    fn correlation(self) -> fn(u64) -> String {
        match self {
            Key::Msgid | Key::Correlation => |number| format!("order-{number}"),
            Key::Pattern => |number| format!("order_{number}"),
        }
    }
}

#[async_trait(?Send)]
impl Workload for Lookup {
    async fn set_up(&mut self, server: &mut Server) -> Result<()> {
        queue::create(server, "q").await?;
        let option = Some(("correlation", self.key.correlation()));
        let fill = Fill { numbers: 0..self.depth() as u64, option, priorities: 10 };
        fill.run(server, &Ledger::default(), |number, id| self.remember(number, id)).await
    }

    async fn round(&mut self, server: &mut Server, duration: Duration) -> Result<Sample> {
        self.cache.set_for(&server.data())?;
        let (option, key_type) = match self.key {
            Key::Msgid => (", msgid => $1", oid::BYTEA),
            Key::Correlation | Key::Pattern => (", correlation => $1", oid::TEXT),
        };
        let connect = async |client| {
            let mut sql = server.sql().await?;
            let dequeue = sql.prepare(&queue::pgaq_dequeue("q", 1, option), &[key_type]).await?;
            let enqueue = "SELECT dbms_aq.enqueue('q', $1, priority => $2, correlation => $3)";
            let enqueue = sql.prepare(enqueue, &[oid::BYTEA, oid::INT4, oid::TEXT]).await?;
            Ok((client, sql, dequeue, enqueue, Payloads::new(server.system, 1)))
        };
        let (mut clients, ledger) = (several(CLIENTS, connect).await?, Ledger::default());
        drive(server, duration, &mut clients, async |(client, sql, dequeue, enqueue, payloads)| {
            let number = fastrand::usize(..self.depth() / CLIENTS) * CLIENTS + *client;
            let (id, correlation) = (self.ids.borrow()[number], self.key.correlation()(number as u64));
            let key = match self.key {
                Key::Msgid => &id,
                Key::Correlation | Key::Pattern => correlation.as_bytes(),
            };
            let mut found = false;
            sql.call(dequeue, &[key], |row| found = row.get(1) == id).await?;
            ensure!(found, "{correlation} was not found");
            let values = [payloads.parameter(&ledger), &random_priority(10), correlation.as_bytes()];
            sql.call(enqueue, &values, |row| self.remember(number as u64, row.get(0))).await
        })
        .await
    }
}

/// Each client enqueues a message of a random priority, and dequeues the first.
pub struct Head {
    pub depth: u64,
}

#[async_trait(?Send)]
impl Workload for Head {
    async fn set_up(&mut self, server: &mut Server) -> Result<()> {
        fill(server, self.depth).await
    }

    async fn round(&mut self, server: &mut Server, duration: Duration) -> Result<Sample> {
        let connect = async |_| {
            let mut sql = server.sql().await?;
            let enqueue = "SELECT dbms_aq.enqueue('q', $1, priority => $2)";
            let enqueue = sql.prepare(enqueue, &[oid::BYTEA, oid::INT4]).await?;
            let dequeue = queue::prepare_dequeue(&mut sql, server.system, "q", 1).await?;
            Ok((sql, enqueue, dequeue, Payloads::new(server.system, 1)))
        };
        let (mut clients, ledger) = (several(CLIENTS, connect).await?, Ledger::default());
        let sample = drive(server, duration, &mut clients, async |(sql, enqueue, dequeue, payloads)| {
            sql.call(enqueue, &[payloads.parameter(&ledger), &random_priority(10)], |_| {}).await?;
            sql.call(dequeue, &[], |_| {}).await
        });
        let sample = sample.await?;
        let depth = server.sql().await?.number("SELECT ready FROM aq.stats WHERE queue = 'q'").await?;
        ensure!(depth as u64 == self.depth, "the depth has become {depth}");
        Ok(sample)
    }
}

async fn fill(server: &Server, depth: u64) -> Result<()> {
    queue::create(server, "q").await?;
    Fill { numbers: 0..depth, option: None, priorities: 10 }.run(server, &Ledger::default(), |_, _| {}).await
}

/// One client counts the messages of each priority. Each message read counts.
pub struct GroupBy {
    pub depth: u64,
}

#[async_trait(?Send)]
impl Workload for GroupBy {
    async fn set_up(&mut self, server: &mut Server) -> Result<()> {
        fill(server, self.depth).await
    }

    async fn round(&mut self, server: &mut Server, duration: Duration) -> Result<Sample> {
        let mut sql = server.sql().await?;
        let query = sql.prepare("SELECT priority, count(*), min(enq_time) FROM q GROUP BY priority", &[]).await?;
        drive(server, duration, &mut [sql], async |sql| {
            let mut counted = 0;
            sql.call(&query, &[], |row: Row| counted += row.number(1).unwrap_or(0) as u64).await?;
            ensure!(counted == self.depth, "{counted} messages were counted");
            Ok(counted)
        })
        .await
    }
}
