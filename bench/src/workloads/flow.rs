//! Messages flowing through a shallow queue: each client enqueues, then dequeues.

use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;

use super::queue::{self, EAGER_VACUUM, POSTGRES_COLUMNS, Payloads, QueueClient};
use super::{CLIENTS, Workload};
use crate::client::{Row, Sql, Statement, oid};
use crate::load::{Ledger, Sample, drive, several};
use crate::server::{Server, System};

const SUBSCRIBERS: usize = 10;

#[derive(Clone, Copy)]
pub struct Flow {
    pub clients: usize,
    pub batch: usize,
}

impl Flow {
    pub async fn run(self, server: &Server, duration: Duration) -> Result<Sample> {
        let ledger = Ledger::default();
        let mut clients = several(self.clients, async |_| QueueClient::connect(server, "q", self.batch).await).await?;
        let sample = drive(server, duration, &mut clients, async |client| client.cycle(&ledger).await).await?;
        queue::drain(server, "q", &ledger).await?;
        ledger.check(1)?;
        Ok(sample)
    }
}

#[async_trait(?Send)]
impl Workload for Flow {
    async fn round(&mut self, server: &mut Server, duration: Duration) -> Result<Sample> {
        self.run(server, duration).await
    }
}

/// The same flow, past a prepared transaction that holds the queue's first message and has enqueued another.
pub struct PastPrepared(pub Flow);

#[async_trait(?Send)]
impl Workload for PastPrepared {
    async fn set_up(&mut self, server: &mut Server) -> Result<()> {
        queue::create(server, "q").await?;
        let mut sql = server.sql().await?;
        let (enqueue, dequeue) = ("CALL dbms_aq.enqueue('q', 'held')", "CALL dbms_aq.dequeue('q')");
        for statement in [enqueue, "BEGIN", dequeue, enqueue, "PREPARE TRANSACTION 'forgotten'"] {
            sql.run(statement).await?;
        }
        Ok(())
    }

    async fn round(&mut self, server: &mut Server, duration: Duration) -> Result<Sample> {
        self.0.round(server, duration).await
    }
}

/// The same flow in the simple protocol, with each payload in its statement as hex.
pub struct Inlined;

#[async_trait(?Send)]
impl Workload for Inlined {
    async fn round(&mut self, server: &mut Server, duration: Duration) -> Result<Sample> {
        let (system, ledger) = (server.system, Ledger::default());
        let (enqueue, dequeue) = (queue::enqueue_text(system, "q", 1).0, queue::dequeue_text(system, "q", 1));
        let mut clients = several(CLIENTS, async |_| Ok((server.sql().await?, Payloads::new(system, 1)))).await?;
        let sample = drive(server, duration, &mut clients, async |(sql, payloads)| {
            let literal = format!("'\\x{}'::bytea", const_hex::encode(payloads.renew(&ledger)));
            sql.run(&enqueue.replace("$1", &literal)).await?;
            let each = |row: Row| {
                let hex = row.get(0).strip_prefix(b"\\x").unwrap_or_default();
                ledger.received(&const_hex::decode(hex).unwrap_or_default());
            };
            sql.query(&dequeue, each).await
        });
        let sample = sample.await?;
        queue::drain(server, "q", &ledger).await?;
        ledger.check(1).map(|()| sample)
    }
}

/// Each client enqueues once, then dequeues as each subscriber. A delivery counts as a message.
pub struct FanOut {
    pub clients: usize,
    pub batch: usize,
}

#[async_trait(?Send)]
impl Workload for FanOut {
    async fn set_up(&mut self, server: &mut Server) -> Result<()> {
        let mut sql = server.sql().await?;
        if server.system == System::Postgres {
            let key = "PRIMARY KEY (consumer, priority, id)";
            return sql
                .run(&format!("CREATE TABLE q (consumer int, {POSTGRES_COLUMNS}, {key}) WITH ({EAGER_VACUUM})"))
                .await;
        }
        sql.run("CALL dbms_aqadm.create_queue('q', multiple_consumers => true)").await?;
        for subscriber in 1..=SUBSCRIBERS {
            sql.run(&format!("CALL dbms_aqadm.add_subscriber('q', 's{subscriber}')")).await?;
        }
        Ok(())
    }

    async fn round(&mut self, server: &mut Server, duration: Duration) -> Result<Sample> {
        let ledger = Ledger::default();
        let mut clients = several(self.clients, async |_| Subscribers::connect(server, self.batch).await).await?;
        let cycle = async |client: &mut Subscribers| {
            client.sql.call(&client.enqueue, &[client.payloads.parameter(&ledger)], |_| {}).await?;
            client.dequeue_as_each(&ledger).await
        };
        let sample = drive(server, duration, &mut clients, cycle).await?;
        while clients[0].dequeue_as_each(&ledger).await? > 0 {}
        ledger.check(SUBSCRIBERS as u64)?;
        Ok(sample)
    }
}

struct Subscribers {
    sql: Sql,
    enqueue: Statement,
    dequeues: Vec<Statement>,
    payloads: Payloads,
}

impl Subscribers {
    async fn connect(server: &Server, batch: usize) -> Result<Self> {
        let mut sql = server.sql().await?;
        let enqueue = if server.system == System::Pgaq {
            queue::prepare_enqueue(&mut sql, server.system, "q", batch).await?
        } else {
            let (payload, payload_type) =
                if batch == 1 { ("$1", oid::BYTEA) } else { ("unnest($1)", oid::BYTEA_ARRAY) };
            let copies = format!("SELECT consumer, {payload} FROM generate_series(1, {SUBSCRIBERS}) consumer");
            sql.prepare(&format!("INSERT INTO q (consumer, payload) {copies}"), &[payload_type]).await?
        };
        let mut dequeues = Vec::new();
        for subscriber in 1..=SUBSCRIBERS {
            let text = match server.system {
                System::Pgaq => queue::pgaq_dequeue("q", batch, &format!(", consumer_name => 's{subscriber}'")),
                _ => queue::postgres_dequeue("q", batch, &format!("WHERE consumer = {subscriber}")),
            };
            dequeues.push(sql.prepare(&text, &[]).await?);
        }
        Ok(Self { sql, enqueue, dequeues, payloads: Payloads::new(server.system, batch) })
    }

    async fn dequeue_as_each(&mut self, ledger: &Ledger) -> Result<u64> {
        let mut deliveries = 0;
        for dequeue in &self.dequeues {
            deliveries += self.sql.call(dequeue, &[], |row| ledger.received(row.get(0))).await?;
        }
        Ok(deliveries)
    }
}

/// Each client enqueues, dequeues with a lease, and acknowledges.
pub struct Leases;

#[async_trait(?Send)]
impl Workload for Leases {
    async fn round(&mut self, server: &mut Server, duration: Duration) -> Result<Sample> {
        let (lease, ack, receipt_type) = match server.system {
            System::Pgaq => (
                "SELECT payload, receipt FROM dbms_aq.dequeue('q', wait => 0, lease => 60)",
                "CALL dbms_aq.ack('q', $1)",
                oid::BYTEA,
            ),
            _ => ("SELECT message, msg_id FROM pgmq.read('q', 60, 1)", "SELECT pgmq.delete('q', $1)", oid::INT8),
        };
        let connect = async |_| {
            let mut sql = server.sql().await?;
            let enqueue = queue::prepare_enqueue(&mut sql, server.system, "q", 1).await?;
            let statements = [enqueue, sql.prepare(lease, &[]).await?, sql.prepare(ack, &[receipt_type]).await?];
            Ok((sql, statements, Payloads::new(server.system, 1)))
        };
        let (mut clients, ledger) = (several(CLIENTS, connect).await?, Ledger::default());
        let sample = drive(server, duration, &mut clients, async |(sql, [enqueue, lease, ack], payloads)| {
            sql.call(enqueue, &[payloads.parameter(&ledger)], |_| {}).await?;
            let mut receipt = Vec::new();
            let each = |row: Row| {
                ledger.received(row.get(0));
                receipt.extend(row.get(1));
            };
            let found = sql.call(lease, &[], each).await?;
            if found > 0 {
                sql.call(ack, &[&receipt], |_| {}).await?;
            }
            Ok(found)
        });
        let sample = sample.await?;
        queue::drain(server, "q", &ledger).await?;
        ledger.check(1)?;
        let table = if server.system == System::Pgaq { "q" } else { "pgmq.q_q" };
        let left = server.sql().await?.number(&format!("SELECT count(*) FROM {table}")).await?;
        ensure!(left == 0, "{left} acknowledged messages remain");
        Ok(sample)
    }
}
