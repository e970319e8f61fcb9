//! What scripts cannot say: login, malformed messages, pipelining and the program itself, message by message.

mod beside_postgres;
mod extended;
mod limits;
mod login;
mod malformed;
mod memory;
mod pressure;
mod program;
mod roles;
mod text;
mod tls;

use anyhow::{Result, ensure};
use libtest_mimic::Trial;

use crate::support::{Client, Reply, Request, TestServer};

const ENQUEUE: &str = "CALL dbms_aq.enqueue('q', $1)";
const WAITING_DEQUEUE: &str = "SELECT payload FROM dbms_aq.dequeue('q', wait => dbms_aq.forever)";

pub fn trials() -> Vec<Trial> {
    let suites = [
        login::trials(),
        malformed::trials(),
        extended::trials(),
        pressure::trials(),
        text::trials(),
        tls::trials(),
        roles::trials(),
        limits::trials(),
        memory::trials(),
        program::trials(),
        beside_postgres::trials(),
    ];
    suites.into_iter().flatten().collect()
}

/// A server with the empty queue `q`, and a client of it.
fn with_queue(configure: impl Fn(&mut pgaq::ServerConfig) + Send + Sync + 'static) -> Result<(TestServer, Client)> {
    let server = TestServer::start_with(configure)?;
    let mut client = server.connect()?;
    client.run("CALL dbms_aqadm.create_queue('q')")?;
    Ok((server, client))
}

fn depth(client: &mut Client) -> Result<usize> {
    Ok(client.value("SELECT count(*) FROM q")?.parse()?)
}

/// Sends a request, and checks the outline of the answer.
fn expect(client: &mut Client, request: Request, expected: &str) -> Result<()> {
    client.send(request)?;
    expect_replies(&client.replies()?, expected)
}

fn expect_replies(replies: &[Reply], expected: &str) -> Result<()> {
    let found = replies.iter().map(outline).collect::<Vec<_>>().join(", ");
    ensure!(found == expected, "expected: {expected}\n   found: {found}\n{replies:.300?}");
    Ok(())
}

fn outline(reply: &Reply) -> String {
    match reply {
        Reply::ParseComplete => "parsed".into(),
        Reply::BindComplete => "bound".into(),
        Reply::CloseComplete => "closed".into(),
        Reply::ParameterDescription(oids) => format!("parameters {oids:?}"),
        Reply::RowDescription(fields) => format!("{} columns", fields.len()),
        Reply::NoData => "no data".into(),
        Reply::DataRow(_) => "row".into(),
        Reply::PortalSuspended => "suspended".into(),
        Reply::CommandComplete(tag) => tag.clone(),
        Reply::EmptyQuery => "empty".into(),
        Reply::Error(error) => format!("{} {}", error.severity, error.code),
        Reply::Ready(status) => format!("ready {status}"),
        other => format!("{other:?}"),
    }
}
