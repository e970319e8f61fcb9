//! Scripts on object, JMS and JSON queues, whose messages cross to drivers and back.

use std::path::PathBuf;

use anyhow::Result;
use libtest_mimic::Trial;

use super::parcels::{CLIENTS, VARIANTS, driver, notices_of};
use super::scripts_in;
use crate::clients::{expect, with_drivers};
use crate::support::{TestServer, python, run, trial, trials};

const OWN_MESSAGES: [&str; 5] = [
    "dear; reader in red x3",
    r#"login {"kind":"login","tries":2}"#,
    "12345678901234567890.123456789 Zoë 2030-01-31 09:30:00 00FF",
    "pen x2",
    "ink x0",
];
const ANSWERS: [&str; 4] = [
    "thanks in blue x1",
    r#"logout {"kind":"logout"}"#,
    "1000000000000000000000000000001 서울 2031-02-03 04:05:06 C0DE",
    "cap x0",
];

pub fn trials() -> Vec<Trial> {
    let mut all = trials![cross_to_psycopg_and_back, cross_to_jdbc_and_back];
    for client in CLIENTS {
        all.push(trial(format!("clients::blocks::payloads::{client}"), || check(client, str::to_owned)));
    }
    for (name, variant) in VARIANTS {
        all.push(trial(format!("clients::blocks::payloads::saved_with_{name}"), || check("psql_f", *variant)));
    }
    all
}

fn check(client: &str, saved_as: fn(&str) -> String) -> Result<()> {
    let scripts: Vec<String> = scripts_in("payloads")?.iter().map(|script| saved_as(script)).collect();
    expect(notices_of(&*TestServer::start()?, client, &scripts)?, OWN_MESSAGES)
}

fn cross(program: PathBuf, worker: &str) -> Result<()> {
    let (server, scripts) = (TestServer::start()?, scripts_in("payloads")?);
    notices_of(&server, "psql_f", &scripts[..2])?;
    run(with_drivers(&server, program).arg(driver(worker)), b"")?.ok()?;
    expect(notices_of(&server, "psql_f", &scripts[2..])?, ANSWERS)?;
    expect(
        server.connect()?.run("SELECT consumer_name, t.user_data.id FROM aq$order_table t")?.concat(),
        ["SMALL", "99"],
    )
}

fn cross_to_psycopg_and_back() -> Result<()> {
    cross(python(), "answer_payloads.py")
}

fn cross_to_jdbc_and_back() -> Result<()> {
    cross("java".into(), "AnswerPayloads.java")
}
