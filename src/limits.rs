//! The limits of connections and sessions. Those of messages and transactions are the engine's.

use std::time::Duration;

/// Of a channel, a cursor, a savepoint or a setting. A channel may name a qualifier, a queue and a consumer.
pub const MAX_NAME_BYTES: usize = 320;

/// The limits that an operator can set.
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
