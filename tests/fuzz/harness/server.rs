//! A real server inside the fuzzer's process, so that its coverage counts and its panics are seen.
//!
//! Inputs run as an ordinary role, since a superuser can have a backup written to any directory.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use pgaq_storage::{Engine, Interrupt, ManualClock, RoleOptions, Timestamp, Tuning};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::connection::{Connection, Outcome};
use super::request::Request;

pub const USER: &str = "fuzz";
pub const PASSWORD: &str = "fuzz-password";
/// One statement a line.
const SETUP: &str = include_str!("setup.sql");
/// 2030-01-01 00:00:00 UTC.
const START: Timestamp = Timestamp(1_893_456_000_000_000);
/// What inputs leave in a store must not pile up.
const INPUTS_PER_STORE: usize = 2_000;
/// Loops and long queries are cancelled after this time, and waits at once.
const TIME_TO_RUN: Duration = Duration::from_millis(100);

/// Dropping the sender stops the task.
type Running = (oneshot::Sender<()>, JoinHandle<Result<(), pgaq::ServeError>>);

pub struct Server {
    pub engine: Engine,
    pub address: SocketAddr,
    running: Option<Running>,
    runtime: Runtime,
    _directory: TempDir,
    inputs: usize,
    /// As the setup left them.
    catalog_version: u64,
    verifier: Option<String>,
}

impl Server {
    pub fn start() -> Result<Server> {
        let directory = tempfile::tempdir()?;
        let mut engine = pgaq_storage::Config::new(directory.path().join("data"));
        (engine.clock, engine.tuning) = (Arc::new(ManualClock::new(START)), Tuning::small());
        engine.limits.free_disk_bytes = 0;
        let mut config = pgaq::ServerConfig::new(engine);
        config.password = Some(PASSWORD.to_owned());
        config.limits.query_memory_bytes = 256 << 20;

        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).thread_stack_size(8 << 20).enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let opened = runtime.block_on(pgaq::Server::open(listener, config))?;
        let (engine, address, (stop, stopped)) = (opened.engine().clone(), opened.address(), oneshot::channel());
        let running = Some((stop, runtime.spawn(opened.run(async { drop(stopped.await) }))));
        let (inputs, catalog_version, verifier) = Default::default();
        let mut server =
            Server { engine, address, running, runtime, _directory: directory, inputs, catalog_version, verifier };

        server.runtime.block_on(hand_password_to_user(&server.engine))?;
        server.set_up()?.last_error.map_or(Ok(()), Err).context("in the setup")?;
        server.verifier = server.current_verifier();
        Ok(server)
    }

    /// Call before each input. It puts back what earlier ones have dropped or stopped.
    pub fn refresh(&mut self) -> Result<()> {
        self.inputs += 1;
        if self.inputs > INPUTS_PER_STORE || self.verifier != self.current_verifier() {
            self.runtime.block_on(self.engine.check()).context("earlier inputs have damaged the store")?;
            *self = Server::start()?;
        } else if self.catalog_version != self.engine.catalog_version() {
            self.set_up()?;
        }
        Ok(())
    }

    fn current_verifier(&self) -> Option<String> {
        self.engine.role(USER)?.verifier.clone()
    }

    fn set_up(&mut self) -> Result<Outcome> {
        let mut connection = self.log_in()?;
        let statements = SETUP.lines().filter(|line| !line.is_empty() && !line.starts_with("--"));
        connection.send(statements.fold(Request::new(), Request::query).message(b'X', &[]));
        let outcome = connection.finish(|| self.engine.waiters() > 0)?;
        ensure!(outcome.logged_in, "{USER} cannot log in: {:?}", outcome.last_error);
        self.catalog_version = self.engine.catalog_version();
        Ok(outcome)
    }

    pub fn log_in(&self) -> Result<Connection> {
        let mut connection = Connection::open(self.address)?;
        connection.send(startup());
        connection.authenticate(PASSWORD)?;
        Ok(connection)
    }

    /// Reads a conversation to its end, and cancels whatever would put that off.
    pub fn finish(&self, connection: Connection) -> Result<Outcome> {
        let started = Instant::now();
        connection.finish(|| self.engine.waiters() > 0 || started.elapsed() > TIME_TO_RUN)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, task)) = self.running.take() {
            drop(stop);
            let _ = self.runtime.block_on(task);
        }
    }
}

pub fn startup() -> Request {
    Request::new().startup(&[("user", USER), ("database", "postgres")])
}

/// Makes the ordinary role, and leaves the superuser with no way to log in.
async fn hand_password_to_user(engine: &Engine) -> Result<()> {
    let superuser = engine.access("postgres").context("there is no superuser")?;
    let verifier = superuser.role().map(|role| role.verifier.clone());
    let mut session = engine.session(0, superuser, Interrupt::default());
    session.create_role(USER, RoleOptions { verifier, superuser: None }).await?;
    Ok(session.alter_role("postgres", RoleOptions { verifier: Some(None), superuser: None }).await?)
}
