use std::net::SocketAddr;
use std::time::Duration;

use crate::Tls;

pub struct ServerConfig {
    pub engine: pgaq_storage::Config,
    /// The superuser's password, used only when the store is new. With none, the server chooses one and keeps it in a
    /// file in the data directory.
    pub password: Option<String>,
    /// Where health checks, metrics and the console are served, if anywhere.
    pub http: Option<SocketAddr>,
    pub tls: Option<Tls>,
    /// Whether clients beyond loopback may go without TLS.
    pub allow_plaintext: bool,
    pub limits: ServerLimits,
}

impl ServerConfig {
    pub fn new(engine: pgaq_storage::Config) -> ServerConfig {
        ServerConfig {
            engine,
            password: None,
            http: None,
            tls: None,
            allow_plaintext: false,
            limits: ServerLimits::default(),
        }
    }
}

/// The limits of connections and sessions. Those of messages and transactions are the engine's.
#[derive(Clone, Copy, Debug)]
pub struct ServerLimits {
    /// Of one protocol message, one PL/SQL block, and the results that wait for an implicit transaction's commit.
    pub message_bytes: usize,
    pub connections: usize,
    pub login_time: Duration,
    /// For all running queries together.
    pub query_memory_bytes: usize,
    /// Of the notifications that wait for one listener. Past it they are only counted.
    pub alert_buffer_bytes: usize,
    /// What all connections together hold in buffers, statements, cursors, channels, alerts and savepoints. One
    /// session may take half.
    pub session_memory_bytes: usize,
    /// How long a client may take to send a large message or read a large reply while that memory is short.
    pub stall_time: Duration,
}

impl Default for ServerLimits {
    fn default() -> ServerLimits {
        ServerLimits {
            message_bytes: 64 << 20,
            connections: 10_000,
            login_time: Duration::from_secs(10),
            query_memory_bytes: 1 << 30,
            alert_buffer_bytes: 16 << 20,
            session_memory_bytes: 2 << 30,
            stall_time: Duration::from_secs(10),
        }
    }
}
