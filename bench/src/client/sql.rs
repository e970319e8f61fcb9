//! PostgreSQL's protocol: prepared statements, with values in binary format both ways.

use std::net::SocketAddr;

use anyhow::{Context, Result, anyhow};
use bytes::{Buf, BufMut, BytesMut};
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::frontend;

use super::Socket;

pub mod oid {
    pub const BYTEA: u32 = 17;
    pub const INT8: u32 = 20;
    pub const INT4: u32 = 23;
    pub const TEXT: u32 = 25;
    pub const BYTEA_ARRAY: u32 = 1001;
    pub const INT4_ARRAY: u32 = 1007;
    pub const TEXT_ARRAY: u32 = 1009;
    pub const JSONB: u32 = 3802;
    pub const JSONB_ARRAY: u32 = 3807;
}

pub struct Sql {
    socket: Socket,
    statements: u32,
    /// Those that have come and have not been waited for.
    notifications: u64,
}

/// A prepared statement's name, with its closing zero.
pub struct Statement(String);

/// The body of a DataRow.
#[derive(Clone, Copy)]
pub struct Row<'a>(&'a [u8]);

impl Sql {
    pub async fn connect(address: SocketAddr, password: &str) -> Result<Self> {
        let mut client = Self { socket: Socket::connect(address).await?, statements: 0, notifications: 0 };
        let mut scram = ScramSha256::new(password.as_bytes(), ChannelBinding::unsupported());
        frontend::startup_message([("user", "postgres"), ("database", "postgres")], &mut client.socket.output)?;
        client.challenge().await?;
        frontend::sasl_initial_response(SCRAM_SHA_256, scram.message(), &mut client.socket.output)?;
        scram.update(&client.challenge().await?)?;
        frontend::sasl_response(scram.message(), &mut client.socket.output)?;
        scram.finish(&client.challenge().await?)?;
        client.exchange(|_| {}).await?;
        Ok(client)
    }

    async fn challenge(&mut self) -> Result<Vec<u8>> {
        self.socket.flush().await?;
        self.receive(|_, body| body.get(4..).unwrap_or_default().to_vec()).await
    }

    /// Runs statements in the simple protocol, and drops their rows.
    pub async fn run(&mut self, sql: &str) -> Result<()> {
        self.query(sql, |_| {}).await.map(drop)
    }

    /// As [`Sql::call`], in the simple protocol. The rows are in text format.
    pub async fn query(&mut self, sql: &str, each: impl FnMut(Row)) -> Result<u64> {
        frontend::query(sql, &mut self.socket.output)?;
        self.exchange(each).await.with_context(|| format!("in {sql:.200}"))
    }

    pub async fn prepare(&mut self, sql: &str, types: &[u32]) -> Result<Statement> {
        self.statements += 1;
        let name = format!("s{}", self.statements);
        frontend::parse(&name, sql, types.iter().copied(), &mut self.socket.output)?;
        frontend::sync(&mut self.socket.output);
        self.exchange(|_| {}).await.with_context(|| format!("in {sql}"))?;
        Ok(Statement(name + "\0"))
    }

    /// The first value of a query, which is an int8 or a timestamp.
    pub async fn number(&mut self, sql: &str) -> Result<i64> {
        let (statement, mut number) = (self.prepare(sql, &[]).await?, None);
        self.call(&statement, &[], |row| number = row.number(0)).await?;
        number.with_context(|| format!("no number from {sql}"))
    }

    /// Passes each row to `each`, and returns how many there were.
    pub async fn call(&mut self, statement: &Statement, values: &[&[u8]], each: impl FnMut(Row)) -> Result<u64> {
        self.send(statement, values);
        frontend::sync(&mut self.socket.output);
        self.exchange(each).await
    }

    /// Has a statement go ahead of the next call, in the same write.
    pub fn send(&mut self, statement: &Statement, values: &[&[u8]]) {
        const ALL_BINARY: &[u8] = &[0, 1, 0, 1];
        const EXECUTE: &[u8] = b"E\0\0\0\x09\0\0\0\0\0";
        let output = &mut self.socket.output;
        let value_bytes: usize = values.iter().map(|value| 4 + value.len()).sum();
        output.put_u8(b'B');
        output.put_u32((4 + 1 + statement.0.len() + 2 * ALL_BINARY.len() + 2 + value_bytes) as u32);
        output.put_u8(0);
        output.put_slice(statement.0.as_bytes());
        output.put_slice(ALL_BINARY);
        output.put_u16(values.len() as u16);
        values.iter().for_each(|value| put_value(output, value));
        output.put_slice(ALL_BINARY);
        output.put_slice(EXECUTE);
    }

    /// Sends a statement whose answer will never be read.
    pub async fn start(&mut self, sql: &str) -> Result<()> {
        frontend::query(sql, &mut self.socket.output)?;
        self.socket.flush().await
    }

    pub async fn notification(&mut self) -> Result<()> {
        while self.notifications == 0 {
            self.receive(|_, _| ()).await?;
        }
        self.notifications -= 1;
        Ok(())
    }

    async fn exchange(&mut self, mut each: impl FnMut(Row)) -> Result<u64> {
        self.socket.flush().await?;
        let mut rows = 0;
        let mut is_ready = |tag, body: &[u8]| {
            if tag == b'D' {
                rows += 1;
                each(Row(body));
            }
            tag == b'Z'
        };
        while !self.receive(&mut is_ready).await? {}
        Ok(rows)
    }

    /// After an error the connection is of no further use.
    async fn receive<T>(&mut self, read: impl FnOnce(u8, &[u8]) -> T) -> Result<T> {
        self.socket.fill(5).await?;
        let length = 1 + (&self.socket.input[1..]).get_u32() as usize;
        self.socket.fill(length).await?;
        self.notifications += u64::from(self.socket.input[0] == b'A');
        let outcome = match (self.socket.input[0], &self.socket.input[5..length]) {
            (b'E', body) => Err(server_error(body)),
            (tag, body) => Ok(read(tag, body)),
        };
        self.socket.input.advance(length);
        outcome
    }
}

impl<'a> Row<'a> {
    /// A column's bytes. Empty for NULL.
    pub fn get(self, column: usize) -> &'a [u8] {
        let mut rest = &self.0[2..];
        let mut value: &[u8] = &[];
        for _ in 0..=column {
            let length = rest.get_i32().max(0) as usize;
            (value, rest) = rest.split_at(length);
        }
        value
    }

    pub fn number(self, column: usize) -> Option<i64> {
        self.get(column).try_into().ok().map(i64::from_be_bytes)
    }
}

/// A one-dimensional array in binary format.
pub fn array(element_type: u32, elements: impl ExactSizeIterator<Item = impl AsRef<[u8]>>, buffer: &mut BytesMut) {
    buffer.clear();
    [1, 0, element_type, elements.len() as u32, 1].into_iter().for_each(|word| buffer.put_u32(word));
    elements.for_each(|element| put_value(buffer, element.as_ref()));
}

fn put_value(buffer: &mut BytesMut, value: &[u8]) {
    buffer.put_u32(value.len() as u32);
    buffer.put_slice(value);
}

fn server_error(body: &[u8]) -> anyhow::Error {
    let message = body.split(|byte| *byte == 0).find_map(|field| field.strip_prefix(b"M"));
    anyhow!("{}", String::from_utf8_lossy(message.unwrap_or(body)))
}
