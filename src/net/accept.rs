//! Taking connections from a listening socket.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};

const RETRY_TIME: Duration = Duration::from_millis(100);

/// Outlasts failures, such as a lack of file descriptors. `what` completes "cannot accept" in the log.
pub async fn accept(listener: &TcpListener, what: &str) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) => tracing::warn!(%error, "cannot accept {what}"),
        }
        tokio::time::sleep(RETRY_TIME).await;
    }
}
