//! Real drivers and tools, each with its default settings. `install` fetches them.

mod blocks;
mod examples;
mod pgbouncer;
mod postgresql;
mod psql;
mod tokio_driver;
mod tokio_example;
mod tools;

use std::ffi::OsStr;
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use libtest_mimic::Trial;

use crate::support::{Endpoint, TestServer, installed, python, repository, run, trial, trials};

const JSON: &str = r#"{"path": "C:\\temp\\x41", "quote": "\"it's\"", "city": "서울"}"#;

pub fn trials() -> Vec<Trial> {
    let python_drivers = ["asyncpg", "odbc_api", "psycopg2", "psycopg3", "pyodbc", "sqlalchemy"].map(|driver| {
        trial(format!("clients::{driver}"), move || {
            suite(python(), "python", &["-m", "unittest", &format!("test_{driver}")])
        })
    });
    let suites = [
        python_drivers.into(),
        trials![jdbc, node_drivers],
        blocks::trials(),
        examples::trials(),
        pgbouncer::trials(),
        postgresql::trials(),
        psql::trials(),
        tokio_driver::trials(),
        tools::trials(),
    ];
    suites.into_iter().flatten().collect()
}

fn jdbc() -> Result<()> {
    suite("java", "java", &["Jdbc.java"])
}

fn node_drivers() -> Result<()> {
    let (server, directory) = (TestServer::start_on_system_clock()?, tempfile::tempdir()?);
    let source = std::fs::read_to_string(repository("tests/clients/node/drivers.mjs"))?;
    run(&mut node_module(&server, directory.path(), &source)?, b"")?.ok().map(drop)
}

/// Runs the tests that are written in a driver's own language.
fn suite(program: impl AsRef<OsStr>, folder: &str, arguments: &[&str]) -> Result<()> {
    let server = TestServer::start_on_system_clock()?;
    let mut command = with_drivers(&server, program);
    run(command.current_dir(repository("tests/clients").join(folder)).args(arguments), b"")?.ok().map(drop)
}

/// A command that finds the server and the installed drivers, and reads none of the user's own settings.
pub fn with_drivers(server: &Endpoint, program: impl AsRef<OsStr>) -> Command {
    let mut command = server.command(program);
    command.envs([
        ("CLASSPATH", "/usr/share/java/postgresql.jar"),
        // Halves the time that a short Java program takes.
        ("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"),
        ("LC_ALL", "C.UTF-8"),
        ("PSQLRC", "/dev/null"),
        ("PYTHONDONTWRITEBYTECODE", "1"),
    ]);
    command
}

/// The Node.js that `scripts/need-node` installed if it had to, and otherwise the system's.
pub fn node() -> PathBuf {
    let own = installed("nodejs/bin/node");
    if own.exists() { own } else { "node".into() }
}

/// A command that runs an ES module. `import` looks for packages only beside the file and above it, and not in
/// `NODE_PATH`, so the source is written into `directory` with a link to the installed drivers.
fn node_module(server: &Endpoint, directory: &Path, source: &str) -> Result<Command> {
    let (file, packages) = (directory.join("program.mjs"), directory.join("node_modules"));
    std::fs::write(&file, source)?;
    if !packages.is_symlink() {
        std::os::unix::fs::symlink(std::path::absolute(installed("node_modules"))?, packages)?;
    }
    let mut command = with_drivers(server, node());
    command.arg(file);
    Ok(command)
}

/// A server with the queue `orders`.
pub fn server_with_queue() -> Result<TestServer> {
    let server = TestServer::start()?;
    server.connect()?.run("CALL dbms_aqadm.create_queue('orders')")?;
    Ok(server)
}

/// Removes the payloads that are ready in `orders`, as text.
pub fn drain(server: &Endpoint) -> Result<Vec<String>> {
    let query = "SELECT convert_from(payload, 'UTF8') FROM dbms_aq.dequeue_array('orders', 1000, wait => 0)";
    Ok(server.connect()?.run(query)?.concat())
}

pub fn expect<T: PartialEq<U> + Debug, U: Debug>(found: T, expected: U) -> Result<()> {
    ensure!(found == expected, "expected {expected:#?}\nfound {found:#?}");
    Ok(())
}

/// Checks that a program's output holds these pieces in this order, however it spaces them.
fn expect_in_order(output: &str, pieces: &[&str]) -> Result<()> {
    let squeezed = output.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut rest = squeezed.as_str();
    for piece in pieces {
        let Some((_, after)) = rest.split_once(piece) else { anyhow::bail!("{piece:?} is missing from:\n{output}") };
        rest = after;
    }
    Ok(())
}
