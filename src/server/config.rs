//! What a server is started with.

use std::net::SocketAddr;

use crate::limits::ServerLimits;
use crate::net::Tls;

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
