//! Runs the producers and workers of docs/clients.md from the page's own text.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use libtest_mimic::Trial;
use rustix::process::{Pid, Signal, kill_process_group};

use super::{expect, node_module, server_with_queue, with_drivers};
use crate::support::{Endpoint, PASSWORD, PATIENCE, TestServer, eventually, python, repository, run, trial};

pub const ORDER: &str = r#"{"id": 7}"#;

/// More than a pipe holds, so that a worker which prints it to one that nobody reads is stuck in mid-job.
const LARGE_BYTES: usize = 200_000;

pub fn trials() -> Vec<Trial> {
    let sections =
        ["psql", "JDBC", "ODBC", "psycopg 3", "psycopg2", "asyncpg", "SQLAlchemy", "node-postgres", "postgres.js"];
    let check = |section| {
        let server = server_with_queue()?;
        loses_nothing(section, &server, &server)
    };
    sections.map(|section| trial(format!("clients::examples::{section}"), move || check(section))).into()
}

pub struct Example {
    language: String,
    pub text: String,
}

/// The code blocks under one heading, with the port and password of this server.
pub fn examples<const COUNT: usize>(section: &str, server: &Endpoint) -> Result<[Example; COUNT]> {
    let page = std::fs::read_to_string(repository("docs/clients.md"))?;
    let body = page.split("\n## ").find_map(|part| part.strip_prefix(section)?.strip_prefix('\n'));
    let blocks = body.context("the page has no such section")?.split("```").skip(1).step_by(2);
    let examples = blocks.filter_map(|block| block.split_once('\n')).map(|(language, text)| Example {
        language: language.to_owned(),
        text: text.replace("5433", &server.port().to_string()).replace("'secret'", &format!("'{PASSWORD}'")),
    });
    examples.collect::<Vec<_>>().try_into().ok().with_context(|| format!("{section} must have {COUNT} examples"))
}

impl Example {
    pub fn command(&self, server: &Endpoint, directory: &Path) -> Result<Command> {
        let (program, file) = match self.language.as_str() {
            "java" => ("java".into(), "Example.java"),
            "js" => return node_module(server, directory, &self.text),
            "python" => (python(), "example.py"),
            "sh" => ("sh".into(), "example.sh"),
            other => bail!("cannot run {other}"),
        };
        std::fs::write(directory.join(file), &self.text)?;
        let mut command = with_drivers(server, program);
        command.arg(directory.join(file));
        Ok(command)
    }
}

/// Kills a worker while it handles a message, and checks that the next one gets that message and the producer's.
pub fn loses_nothing(section: &str, server: &TestServer, through: &Endpoint) -> Result<()> {
    let [producer, worker] = examples(section, through)?;
    let (directory, mut client) = (tempfile::tempdir()?, server.connect()?);
    let large = "x".repeat(LARGE_BYTES);
    client.run(&format!("CALL dbms_aq.enqueue('orders', '{large}')"))?;
    run(&mut producer.command(through, directory.path())?, b"")?.ok()?;

    let mut doomed = Worker::start(worker.command(through, directory.path())?)?;
    expect(doomed.read(1)?, "x")?;
    drop(doomed);
    eventually(|| {
        server.advance(Duration::from_secs(60))?;
        expect(client.value("SELECT ready FROM aq.stats WHERE queue = 'orders'")?, "2")
    })?;

    let mut survivor = Worker::start(worker.command(through, directory.path())?)?;
    let printed = format!("{large}\n{ORDER}\n");
    ensure!(survivor.read(printed.len())? == printed, "the worker printed other messages");
    server.waiters_reach(1)?;
    expect(client.value("SELECT count(*) FROM orders")?, "0")
}

/// A program whose output goes to a pipe. It is killed with its children when dropped.
struct Worker {
    child: Child,
}

impl Worker {
    fn start(mut command: Command) -> Result<Worker> {
        let child =
            command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        Ok(Worker { child })
    }

    fn read(&mut self, bytes: usize) -> Result<String> {
        let mut stdout = self.child.stdout.take().context("the output is being read")?;
        let (sender, receiver) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            let mut printed = vec![0; bytes];
            sender.send(stdout.read_exact(&mut printed).map(|()| (printed, stdout)))
        });
        let (printed, stdout) = receiver.recv_timeout(PATIENCE)?.context("the worker ended")?;
        self.child.stdout = Some(stdout);
        Ok(String::from_utf8(printed)?)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}
