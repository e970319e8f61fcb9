//! A connection that times its calls, and that a fault can drop.

use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering::SeqCst;

use anyhow::{Context, Result};

use crate::support::{Client, Diagnostic, Request};
use crate::torture::history::Call;
use crate::torture::stage::Stage;

const BYTEA: u32 = 17;
const BINARY: &[i16] = &[1];

/// SQL whose parameters and result columns are all bytea.
pub struct Statement {
    pub sql: String,
    pub parameters: Vec<Vec<u8>>,
}

impl<Text: Into<String>> From<Text> for Statement {
    fn from(sql: Text) -> Self {
        Self { sql: sql.into(), parameters: Vec::new() }
    }
}

pub type Rows = Vec<Vec<Vec<u8>>>;

pub struct Link<'a> {
    client: Client,
    stage: &'a Stage,
    can_drop: bool,
}

impl<'a> Link<'a> {
    pub fn open(stage: &'a Stage, can_drop: bool) -> Result<Self> {
        Ok(Self { client: stage.endpoint.connect()?, stage, can_drop })
    }

    /// After an error that [`is_interruption`], the link must be dropped.
    pub fn call(&mut self, statement: impl Into<Statement>) -> Result<(Rows, Call)> {
        let Statement { sql, parameters } = statement.into();
        let request = if sql.starts_with("SELECT") || !parameters.is_empty() {
            let values: Vec<_> = parameters.iter().map(|value| Some(&value[..])).collect();
            let parsed = Request::new().parse("", &sql, &vec![BYTEA; values.len()]);
            parsed.bind_formats("", "", BINARY, &values, BINARY).execute("", 0).sync()
        } else {
            Request::new().query(&sql)
        };
        let (bytes, asked) = (request.as_ref(), self.stage.now());
        if self.can_drop
            && let Ok(ticket) = self.stage.drops.try_update(SeqCst, SeqCst, |drops| drops.checked_sub(1))
        {
            // Some lose the end of their request, and the others only the answer.
            let missing = [0, 0, 3, bytes.len() / 2][ticket % 4];
            self.client.send(&bytes[..bytes.len() - missing])?;
            return Err(io::Error::from(ErrorKind::ConnectionAborted).into());
        }
        self.client.send(bytes)?;
        let answer = self.client.answer().and_then(|answer| answer.ok()).with_context(|| format!("in {sql:.200}"))?;
        let rows = answer.rows.into_iter().map(|row| row.into_iter().map(Option::unwrap_or_default).collect());
        Ok((rows.collect(), Call { asked, answered: self.stage.now() }))
    }
}

/// Whether the connection ended as a fault may end it. A server that falls silent is no such thing.
pub fn is_interruption(error: &anyhow::Error) -> bool {
    const STORE_FAILED_OR_SHUTTING_DOWN: [&str; 3] = ["58030", "57P01", "57P03"];
    match (error.downcast_ref::<Diagnostic>(), error.downcast_ref::<io::Error>()) {
        (Some(error), _) => error.is_fatal() && STORE_FAILED_OR_SHUTTING_DOWN.contains(&&*error.code),
        (_, Some(error)) => error.kind() != ErrorKind::WouldBlock,
        _ => false,
    }
}

/// The SQLSTATE with which the server refused a call, and kept the connection.
pub fn refusal(error: &anyhow::Error) -> Option<&str> {
    error.downcast_ref::<Diagnostic>().filter(|error| !error.is_fatal()).map(|error| &*error.code)
}
