//! A plain queue, as each system spells it.

use std::cell::Cell;
use std::ops::Range;

use anyhow::{Result, ensure};
use bytes::BytesMut;

use crate::client::{Resp, Row, Sql, Statement, array, oid};
use crate::load::{Ledger, PAYLOAD_BYTES, randomize, several, together};
use crate::server::{Server, System};

/// Makes autovacuum keep up with a table that is used as a queue.
pub const EAGER_VACUUM: &str =
    "autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_delay = 0";

pub const POSTGRES_COLUMNS: &str = "id bigserial, priority int NOT NULL DEFAULT 1, \
    msgid uuid NOT NULL DEFAULT uuidv7(), corrid text, enq_time timestamptz NOT NULL DEFAULT now(), payload bytea";

/// The size of the arrays that fill and drain a queue.
pub const BULK: usize = 1000;

pub async fn create(server: &Server, queue: &str) -> Result<()> {
    let sql = match server.system {
        System::Valkey => return Ok(()),
        System::Pgaq => format!("CALL dbms_aqadm.create_queue('{queue}')"),
        System::Pgmq => format!("SELECT pgmq.create('{queue}'); ALTER TABLE pgmq.q_{queue} SET ({EAGER_VACUUM})"),
        System::Postgres => {
            format!("CREATE TABLE {queue} ({POSTGRES_COLUMNS}, PRIMARY KEY (priority, id)) WITH ({EAGER_VACUUM})")
        }
    };
    server.sql().await?.run(&sql).await
}

/// A statement that takes one payload, or an array if `batch` is more, and returns the ids.
pub async fn prepare_enqueue(sql: &mut Sql, system: System, queue: &str, batch: usize) -> Result<Statement> {
    let (text, payload_type) = enqueue_text(system, queue, batch);
    sql.prepare(&text, &[payload_type]).await
}

pub fn enqueue_text(system: System, queue: &str, batch: usize) -> (String, u32) {
    match (system, batch) {
        (System::Pgaq, 1) => (format!("SELECT dbms_aq.enqueue('{queue}', $1)"), oid::BYTEA),
        (System::Pgaq, _) => (format!("SELECT * FROM dbms_aq.enqueue_array('{queue}', $1)"), oid::BYTEA_ARRAY),
        (System::Pgmq, 1) => (format!("SELECT * FROM pgmq.send('{queue}', $1)"), oid::JSONB),
        (System::Pgmq, _) => (format!("SELECT * FROM pgmq.send_batch('{queue}', $1)"), oid::JSONB_ARRAY),
        (_, 1) => (format!("INSERT INTO {queue} (payload) VALUES ($1) RETURNING msgid"), oid::BYTEA),
        (_, _) => (format!("INSERT INTO {queue} (payload) SELECT unnest($1) RETURNING msgid"), oid::BYTEA_ARRAY),
    }
}

/// A statement that removes up to `batch` messages, and returns each one's payload and id.
pub async fn prepare_dequeue(sql: &mut Sql, system: System, queue: &str, batch: usize) -> Result<Statement> {
    sql.prepare(&dequeue_text(system, queue, batch), &[]).await
}

pub fn dequeue_text(system: System, queue: &str, batch: usize) -> String {
    match system {
        System::Pgaq => pgaq_dequeue(queue, batch, ""),
        System::Pgmq => format!("SELECT message, msg_id FROM pgmq.pop('{queue}', {batch})"),
        _ => postgres_dequeue(queue, batch, ""),
    }
}

pub fn pgaq_dequeue(queue: &str, batch: usize, options: &str) -> String {
    match batch {
        1 => format!("SELECT payload, msgid FROM dbms_aq.dequeue('{queue}', wait => 0{options})"),
        _ => format!("SELECT payload, msgid FROM dbms_aq.dequeue_array('{queue}', {batch}, wait => 0{options})"),
    }
}

pub fn postgres_dequeue(queue: &str, batch: usize, filter: &str) -> String {
    let head = format!("SELECT ctid FROM {queue} {filter} ORDER BY priority, id FOR UPDATE SKIP LOCKED LIMIT {batch}");
    format!("DELETE FROM {queue} WHERE ctid = ANY (ARRAY({head})) RETURNING payload, msgid")
}

/// The payloads of one call.
pub struct Payloads {
    system: System,
    bytes: Vec<u8>,
    array: BytesMut,
}

impl Payloads {
    pub fn new(system: System, batch: usize) -> Self {
        Self { system, bytes: vec![0; batch * PAYLOAD_BYTES], array: BytesMut::new() }
    }

    /// New payloads, end to end, entered in the ledger as sent.
    pub fn renew(&mut self, ledger: &Ledger) -> &[u8] {
        randomize(&mut self.bytes, self.system);
        ledger.sent(&self.bytes);
        &self.bytes
    }

    /// New payloads as the value of a parameter: one, or an array.
    pub fn parameter(&mut self, ledger: &Ledger) -> &[u8] {
        if self.renew(ledger).len() == PAYLOAD_BYTES {
            return &self.bytes;
        }
        let element_type = if self.system == System::Pgmq { oid::JSONB } else { oid::BYTEA };
        array(element_type, self.bytes.chunks(PAYLOAD_BYTES), &mut self.array);
        &self.array
    }
}

/// A connection that enqueues into and dequeues from one queue, a fixed number of messages at a time.
pub struct QueueClient {
    link: Link,
    payloads: Payloads,
}

enum Link {
    Sql { sql: Sql, enqueue: Statement, dequeue: Statement },
    Resp { resp: Resp, queue: String, batch: String },
}

impl QueueClient {
    pub async fn connect(server: &Server, queue: &str, batch: usize) -> Result<Self> {
        let link = if server.system == System::Valkey {
            Link::Resp { resp: server.resp().await?, queue: queue.into(), batch: batch.to_string() }
        } else {
            let mut sql = server.sql().await?;
            let enqueue = prepare_enqueue(&mut sql, server.system, queue, batch).await?;
            let dequeue = prepare_dequeue(&mut sql, server.system, queue, batch).await?;
            Link::Sql { sql, enqueue, dequeue }
        };
        Ok(Self { link, payloads: Payloads::new(server.system, batch) })
    }

    pub async fn enqueue(&mut self, ledger: &Ledger) -> Result<()> {
        match &mut self.link {
            Link::Sql { sql, enqueue, .. } => {
                sql.call(enqueue, &[self.payloads.parameter(ledger)], |_| {}).await.map(drop)
            }
            Link::Resp { resp, queue, .. } => {
                resp.call(&["LPUSH", queue], self.payloads.renew(ledger).chunks(PAYLOAD_BYTES), |_| {}).await
            }
        }
    }

    pub async fn dequeue(&mut self, ledger: &Ledger) -> Result<u64> {
        match &mut self.link {
            Link::Sql { sql, dequeue, .. } => sql.call(dequeue, &[], |row| ledger.received(row.get(0))).await,
            Link::Resp { resp, queue, batch } => {
                let mut count = 0;
                let each = |payload: &[u8]| {
                    count += 1;
                    ledger.received(payload);
                };
                resp.call(&["RPOP", queue, batch], std::iter::empty(), each).await?;
                Ok(count)
            }
        }
    }

    pub async fn cycle(&mut self, ledger: &Ledger) -> Result<u64> {
        self.enqueue(ledger).await?;
        self.dequeue(ledger).await
    }
}

/// Dequeues all that is there, and returns how many that was.
pub async fn drain(server: &Server, queue: &str, ledger: &Ledger) -> Result<u64> {
    let mut clients = several(4, async |_| QueueClient::connect(server, queue, BULK).await).await?;
    let counts = together(clients.iter_mut().map(async |client| {
        let mut total = 0;
        while let count @ 1.. = client.dequeue(ledger).await? {
            total += count;
        }
        Ok(total)
    }));
    Ok(counts.await?.iter().sum())
}

/// Enqueues into `q` a message for each number, from several connections at once.
pub struct Fill {
    pub numbers: Range<u64>,
    pub option: Option<TextOption>,
    /// How many priorities are mixed.
    pub priorities: i32,
}

/// One of `enqueue_array`'s options, and its text for a message's number.
type TextOption = (&'static str, fn(u64) -> String);

impl Fill {
    /// Passes each message's number and id to `enqueued`.
    pub async fn run(&self, server: &Server, ledger: &Ledger, enqueued: impl Fn(u64, &[u8])) -> Result<()> {
        ensure!((self.numbers.end - self.numbers.start).is_multiple_of(BULK as u64), "not a whole number of arrays");
        let option = self.option.map_or(String::new(), |(name, _)| format!(", {name} => $3"));
        let text = match server.system {
            System::Pgaq => format!("SELECT * FROM dbms_aq.enqueue_array('q', $1, priority => $2{option})"),
            _ => "INSERT INTO q (payload, priority) SELECT * FROM unnest($1, $2) RETURNING msgid".into(),
        };
        let used = if self.option.is_some() { 3 } else { 2 };
        let next = Cell::new(self.numbers.start);
        let connection = async |_| {
            let mut sql = server.sql().await?;
            let statement = sql.prepare(&text, &[oid::BYTEA_ARRAY, oid::INT4_ARRAY, oid::TEXT_ARRAY][..used]).await?;
            let mut payloads = Payloads::new(server.system, BULK);
            let (mut priorities, mut texts) = (BytesMut::new(), BytesMut::new());
            while next.get() < self.numbers.end {
                let mut number = next.replace(next.get() + BULK as u64);
                array(oid::INT4, (0..BULK).map(|_| random_priority(self.priorities)), &mut priorities);
                if let Some((_, text_of)) = self.option {
                    array(oid::TEXT, (0..BULK).map(|place| text_of(number + place as u64)), &mut texts);
                }
                let each = |row: Row| {
                    enqueued(number, row.get(0));
                    number += 1;
                };
                sql.call(&statement, &[payloads.parameter(ledger), &priorities, &texts][..used], each).await?;
            }
            Ok(())
        };
        together((0..4).map(connection)).await.map(drop)
    }
}

/// From the default, 1, upward.
pub fn random_priority(priorities: i32) -> [u8; 4] {
    fastrand::i32(1..=priorities).to_be_bytes()
}
