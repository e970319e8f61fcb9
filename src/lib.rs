//! Oracle and Tibero Advanced Queuing as one server that speaks the PostgreSQL protocol.
//!
//! Imports go one way. `server` starts `wire` and `console`, and each of those runs SQL through an `executor`. That
//! hands a block to `plsql`, a call to `packages` and a query to the query crate, and all three end in the storage
//! crate.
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
mod notifications;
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
