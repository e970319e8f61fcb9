//! A server inside the test's process, with its engine and clock at hand.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use pgaq_storage::{Engine, ManualClock, Timestamp, Tuning};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::{Endpoint, PASSWORD, PATIENCE, Port};

/// 2030-01-01 00:00:00 UTC.
const START: Timestamp = Timestamp(1_893_456_000_000_000);

pub struct TestServer {
    running: Option<Running>,
    endpoint: Endpoint,
    clock: Arc<ManualClock>,
    configure: Box<dyn Fn(&mut pgaq::ServerConfig) + Send + Sync>,
    directory: TempDir,
    _port: Port,
}

struct Running {
    engine: Engine,
    shutdown: oneshot::Sender<()>,
    task: JoinHandle<Result<(), pgaq::ServeError>>,
    runtime: Runtime,
}

impl TestServer {
    /// With an empty store, and a clock that moves only by `advance`.
    pub fn start() -> Result<Self> {
        Self::start_with(|_| {})
    }

    /// For real clients whose waits must time out by themselves.
    pub fn start_on_system_clock() -> Result<Self> {
        Self::start_with(|config| config.engine.clock = Arc::new(pgaq_storage::SystemClock))
    }

    pub fn start_with(configure: impl Fn(&mut pgaq::ServerConfig) + Send + Sync + 'static) -> Result<Self> {
        let port = Port::reserve()?;
        let mut server = Self {
            running: None,
            endpoint: Endpoint { address: port.address },
            clock: Arc::new(ManualClock::new(START)),
            configure: Box::new(configure),
            directory: tempfile::tempdir()?,
            _port: port,
        };
        server.serve()?;
        Ok(server)
    }

    fn serve(&mut self) -> Result<()> {
        let mut engine = pgaq_storage::Config::new(self.directory.path().join("data"));
        engine.clock = self.clock.clone();
        engine.tuning = Tuning::small();
        engine.limits.free_disk_bytes = 0;
        let mut config = pgaq::ServerConfig::new(engine);
        config.password = Some(PASSWORD.into());
        (self.configure)(&mut config);

        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind(self.endpoint.address))?;
        let server = runtime.block_on(pgaq::Server::open(listener, config))?;
        let engine = server.engine().clone();
        let (shutdown, signal) = oneshot::channel();
        let task = runtime.spawn(server.run(async { drop(signal.await) }));
        self.running = Some(Running { engine, shutdown, task, runtime });
        Ok(())
    }

    fn running(&self) -> &Running {
        self.running.as_ref().expect("the server is stopped")
    }

    pub fn engine(&self) -> &Engine {
        &self.running().engine
    }

    /// Awaits something of the engine's.
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        Ok(self.running().runtime.block_on(async { tokio::time::timeout(PATIENCE, future).await })?)
    }

    /// Returns once this many dequeues and listens are waiting.
    pub fn waiters_reach(&self, count: usize) -> Result<()> {
        self.block_on(self.engine().waiters_reach(count))
            .with_context(|| format!("expected {count} waiters, found {}", self.engine().waiters()))
    }

    /// Moves the clock, and runs the timers that fall due.
    pub fn advance(&self, by: Duration) -> Result<()> {
        self.clock.advance(by);
        Ok(self.block_on(self.engine().run_due_timers())??)
    }

    /// Verifies that the store's indexes and counters agree.
    pub fn check_store(&self) -> Result<()> {
        self.block_on(self.engine().check())?.context("the store is not whole")
    }

    /// Stops cleanly, lets time pass, and starts again on the same store and port.
    pub fn restart(&mut self, down_for: Duration) -> Result<()> {
        self.stop()?;
        self.clock.advance(down_for);
        self.serve()?;
        self.advance(Duration::ZERO)
    }

    pub fn stop(&mut self) -> Result<()> {
        let Some(Running { engine, shutdown, task, runtime }) = self.running.take() else { return Ok(()) };
        drop((engine, shutdown));
        let outcome = runtime.block_on(async { tokio::time::timeout(PATIENCE, task).await });
        runtime.shutdown_timeout(PATIENCE);
        Ok(outcome.context("the server did not stop")???)
    }
}

impl Deref for TestServer {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}

impl Drop for TestServer {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}
