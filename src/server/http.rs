//! The HTTP port. It opens before the store and closes after it, so that health checks are answered throughout.

use std::net::SocketAddr;

use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::{ServeError, ServerConfig};
use crate::console::{self, ServerPhase};
use crate::net::listen;

/// Dropping it closes the port.
pub struct Http {
    pub address: SocketAddr,
    phase: watch::Sender<ServerPhase>,
    task: JoinHandle<()>,
}

impl Http {
    pub fn open(address: SocketAddr, config: &ServerConfig) -> Result<Http, ServeError> {
        let unusable = |source| ServeError::Http { address, source };
        let listener = listen(address).map_err(unusable)?;
        let address = listener.local_addr().map_err(unusable)?;
        let (phase, phases) = watch::channel(ServerPhase::Starting);
        let task = tokio::spawn(console::serve(listener, phases, config.tls.clone(), config.allow_plaintext));
        Ok(Http { address, phase, task })
    }

    pub fn enter(&self, phase: ServerPhase) {
        self.phase.send_replace(phase);
    }

    pub async fn close(self) {
        drop(self.phase);
        // The panic hook has already reported a fault of the task's.
        let _ = self.task.await;
    }
}
