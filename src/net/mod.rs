//! Listening sockets and TLS, for both the PostgreSQL port and the HTTP port.

mod accept;
mod listen;
mod tls;

pub use accept::accept;
pub use listen::listen;
pub use tls::{POSTGRESQL_ALPN, TLS_HANDSHAKE, Tls};
