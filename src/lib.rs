//! Oracle and Tibero Advanced Queuing as one server that speaks the PostgreSQL protocol.
//!
//! A request flows one way: `wire`, `session`, then `packages`, `plsql` or the query crate, then the storage crate.
//!
//! The async functions on the path of a routine call are `#[inline]`. That inlines only the making of their futures,
//! which are kilobytes large and would otherwise be copied twice at every level.

mod console;
mod packages;
mod plsql;
mod server;
mod session;
mod sql;
mod wire;

pub use server::{ServeError, Server, ServerConfig, ServerLimits, listen, reset_password};
pub use wire::Tls;
