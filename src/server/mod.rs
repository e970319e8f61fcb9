//! The server as a whole: opens the store, accepts connections, and stops in good order.

mod config;
mod http;
mod superuser;

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use pgaq_storage::Engine;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::console::ServerPhase;
use crate::executor::Instance;
use crate::net::{self, Tls};
use crate::wire::{self, Accepted};
pub use config::ServerConfig;
use http::Http;
pub use superuser::reset_password;

/// How long a stopping server waits for its sessions. They only have to finish a commit or a rollback.
const SHUTDOWN_TIME: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("cannot open the store in {}: {source}", directory.display())]
    Open { directory: PathBuf, source: pgaq_storage::Error },
    #[error("cannot write the password file {}: {source}", path.display())]
    PasswordFile { path: PathBuf, source: io::Error },
    #[error("cannot listen on {address}: {source}")]
    Http { address: SocketAddr, source: io::Error },
    #[error("the listening socket failed: {0}")]
    Listener(io::Error),
    #[error("the store failed: {0}")]
    Store(#[from] pgaq_storage::Error),
    #[error(transparent)]
    Other(#[from] pgaq_values::Error),
}

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    instance: Arc<Instance>,
    password_file: Option<PathBuf>,
    http: Option<Http>,
    tls: Option<Tls>,
    allow_plaintext: bool,
}

impl Server {
    /// Opens the store, and creates the superuser if it is new. It needs a multi-thread runtime.
    pub async fn open(listener: TcpListener, config: ServerConfig) -> Result<Server, ServeError> {
        let address = listener.local_addr().map_err(ServeError::Listener)?;
        let http = config.http.map(|address| Http::open(address, &config)).transpose()?;
        let directory = config.engine.directory.clone();
        let engine = open_store(config.engine).await?;
        let password_file = superuser::ensure(&engine, &directory, config.password.as_deref()).await?;
        let instance = Arc::new(Instance::new(engine, config.limits)?);
        if let Some(http) = &http {
            http.enter(ServerPhase::Serving(instance.clone()));
        }
        let ServerConfig { tls, allow_plaintext, .. } = config;
        Ok(Server { listener, address, instance, password_file, http, tls, allow_plaintext })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn http_address(&self) -> Option<SocketAddr> {
        self.http.as_ref().map(|http| http.address)
    }

    pub fn engine(&self) -> &Engine {
        self.instance.engine()
    }

    /// The file that holds the superuser's password, if the server chose it.
    pub fn password_file(&self) -> Option<&Path> {
        self.password_file.as_deref()
    }

    /// Serves until `shutdown` resolves, and then ends the sessions and closes the store. If a write to the store
    /// fails, it returns that error, and the process must exit so that recovery runs.
    pub async fn run(self, shutdown: impl Future<Output = ()>) -> Result<(), ServeError> {
        let (connections, stopping) = (TaskTracker::new(), CancellationToken::new());
        let failure = tokio::select! {
            biased;
            failure = self.engine().failed() => Some(failure),
            () = shutdown => None,
            () = self.accept(&connections, &stopping) => None,
        };
        let Server { listener, instance, http, .. } = self;
        if let Some(http) = &http {
            http.enter(ServerPhase::Stopping);
        }
        drop(listener);
        stopping.cancel();
        instance.shut_down();
        connections.close();
        if tokio::time::timeout(SHUTDOWN_TIME, connections.wait()).await.is_err() {
            tracing::warn!(sessions = connections.len(), "stopping without the sessions that did not end in time");
        }
        let outcome = match failure {
            Some(failure) => Err(failure),
            None => instance.engine().close().await,
        };
        if let Some(http) = http {
            http.close().await;
        }
        Ok(outcome?)
    }

    /// Never returns.
    async fn accept(&self, connections: &TaskTracker, stopping: &CancellationToken) {
        let pending_logins = wire::PendingLogins::new(self.instance.limits().connections);
        let cancel_keys = wire::CancelKeys::default();
        loop {
            let (socket, address) = net::accept(&self.listener, "a connection").await;
            let permit = pending_logins.admit().await;
            let (tls, allow_plaintext) = (self.tls.clone(), self.allow_plaintext);
            let accepted = Accepted { socket, address, permit, tls, allow_plaintext };
            connections.spawn(Box::pin(wire::serve(
                accepted,
                self.instance.clone(),
                cancel_keys.clone(),
                stopping.clone(),
            )));
        }
    }
}

async fn open_store(config: pgaq_storage::Config) -> Result<Engine, ServeError> {
    let directory = config.directory.clone();
    Engine::open(config).await.map_err(|source| ServeError::Open { directory, source })
}
