//! Oracle and Tibero Advanced Queuing as one server that speaks the PostgreSQL protocol.
//!
//! A request flows one way: `wire`, `session`, then `packages`, `plsql` or the query crate, then the storage crate.
//!
//! The async functions on the path of a routine call are `#[inline]`. That inlines only the making of their futures,
//! which are kilobytes large and would otherwise be copied twice at every level.

mod blocking;
mod console;
mod encoding;
mod executor;
mod limits;
mod memory;
mod net;
mod packages;
mod plsql;
mod scram;
mod server;
mod settings;
mod sql;
mod wire;

pub use limits::ServerLimits;
pub use net::{Tls, listen};
pub use server::{ServeError, Server, ServerConfig, reset_password};
