//! Long runs, in which something would show that builds up.

use std::time::{Duration, Instant};

use anyhow::Result;
use async_trait::async_trait;

use super::Workload;
use super::flow::Flow;
use super::queue::{self, Fill, QueueClient};
use crate::client::Sql;
use crate::files::disk_bytes;
use crate::load::{Ledger, Sample, Stopwatch, drive, several, together};
use crate::report::grouped;
use crate::server::Server;
use crate::usage::memory_mib;

const FLOW: Flow = Flow { clients: 16, batch: 1 };
const IDLE_WAITERS: usize = 5000;
const SOAK_SHARE: f64 = 0.7;
const SOAK_PARTS: u32 = 10;

/// The plain flow beside clients that do nothing and have left things open, after it has run so for `age`.
pub struct Cluttered {
    pub age: Duration,
    pub idlers: Vec<Sql>,
}

#[async_trait(?Send)]
impl Workload for Cluttered {
    async fn set_up(&mut self, server: &mut Server) -> Result<()> {
        queue::create(server, "q").await?;
        queue::create(server, "quiet").await?;
        let (enqueue, dequeue) = ("CALL dbms_aq.enqueue('q', 'held')", "CALL dbms_aq.dequeue('q')");
        let browse = "CALL dbms_aq.dequeue('q', dequeue_mode => 'BROWSE')";
        for statements in [&[enqueue, "BEGIN", dequeue][..], &["BEGIN", browse], &["LISTEN q"]] {
            let mut sql = server.sql().await?;
            for statement in statements {
                sql.run(statement).await?;
            }
            self.idlers.push(sql);
        }
        for number in 0..IDLE_WAITERS {
            let mut sql = server.sql().await?;
            let target =
                if number % 2 == 0 { "'quiet'".into() } else { format!("'q', correlation => 'none_{number}'") };
            sql.start(&format!("CALL dbms_aq.dequeue({target}, wait => 'FOREVER')")).await?;
            self.idlers.push(sql);
        }
        self.round(server, self.age).await.map(drop)
    }

    async fn round(&mut self, server: &mut Server, duration: Duration) -> Result<Sample> {
        let mut sample = FLOW.run(server, duration).await?;
        sample.notes.push(format!("peak memory {} MiB", memory_mib(server.pid(), "VmHWM")?));
        Ok(sample)
    }
}

/// The plain flow through a standing backlog, paced at a share of the rate that it reaches unpaced.
pub struct Soak {
    pub depth: u64,
    pub length: Duration,
}

#[async_trait(?Send)]
impl Workload for Soak {
    async fn round(&mut self, server: &mut Server, duration: Duration) -> Result<Sample> {
        let ledger = Ledger::default();
        Fill { numbers: 0..self.depth, option: None, priorities: 1 }.run(server, &ledger, |_, _| {}).await?;
        let mut clients = several(FLOW.clients, async |_| QueueClient::connect(server, "q", 1).await).await?;
        let peak = drive(server, 3 * duration, &mut clients, async |client| client.cycle(&ledger).await).await?.rate();
        let period = Duration::from_secs_f64(FLOW.clients as f64 / (SOAK_SHARE * peak));
        let cycles = (self.length / SOAK_PARTS).div_duration_f64(period) as u32;

        let mut notes = vec![format!("unpaced: {} a second. The figures above are the last tenth's", grouped(peak))];
        loop {
            let (stopwatch, started) = (Stopwatch::start(server)?, Instant::now());
            together(clients.iter_mut().map(async |client| {
                for cycle in 0..cycles {
                    if started.elapsed() < period * cycle {
                        tokio::time::sleep_until((started + period * cycle).into()).await;
                    }
                    stopwatch.lap(client.cycle(&ledger)).await?;
                }
                Ok(())
            }))
            .await?;
            let mut sample = stopwatch.stop(u64::from(cycles) * FLOW.clients as u64);
            let [median, p99, slowest] = [0.5, 0.99, 1.0].map(|quantile| sample.milliseconds(quantile));
            let (memory, disk) = (memory_mib(server.pid(), "VmRSS")?, disk_bytes(&server.data(), |_| true) >> 20);
            notes.push(format!(
                "{} a second, p50 {median:.2} ms, p99 {p99:.2} ms, slowest {slowest:.0} ms, memory {memory} MiB, disk {disk} MiB",
                grouped(sample.rate())
            ));
            if notes.len() > SOAK_PARTS as usize {
                queue::drain(server, "q", &ledger).await?;
                sample.notes = notes;
                return ledger.check(1).map(|()| sample);
            }
        }
    }
}
