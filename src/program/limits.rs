//! The flags that set limits.

use std::time::Duration;

use clap::Args;
use clap::builder::RangedU64ValueParser;
use pgaq::ServerLimits;

use super::size::Size;

/// A value of the largest size, written as hex, must still fit the 32-bit lengths of the protocol.
const MAX_MESSAGE_BYTES: usize = 1000 << 20;

#[derive(Args)]
pub struct LimitFlags {
    /// The largest payload
    #[arg(long, env = "PGAQ_MAX_PAYLOAD_BYTES", value_name = "SIZE", value_parser = message_size)]
    #[arg(default_value_t = Size(engine_limits().payload_bytes))]
    max_payload_bytes: Size,
    /// The largest protocol message or PL/SQL block
    #[arg(long, env = "PGAQ_MAX_MESSAGE_BYTES", value_name = "SIZE", value_parser = message_size)]
    #[arg(default_value_t = Size(ServerLimits::default().message_bytes))]
    max_message_bytes: Size,
    /// The most messages in one array call
    #[arg(long, env = "PGAQ_MAX_ARRAY_MESSAGES", value_name = "COUNT", value_parser = count())]
    #[arg(default_value_t = engine_limits().array_messages)]
    max_array_messages: usize,
    /// The payload bytes at which an array dequeue stops taking messages
    #[arg(long, env = "PGAQ_MAX_ARRAY_BYTES", value_name = "SIZE", value_parser = size)]
    #[arg(default_value_t = Size(engine_limits().array_bytes))]
    max_array_bytes: Size,
    /// The most that one transaction may enqueue
    #[arg(long, env = "PGAQ_MAX_TRANSACTION_BYTES", value_name = "SIZE", value_parser = size)]
    #[arg(default_value_t = Size(engine_limits().transaction_bytes))]
    max_transaction_bytes: Size,
    /// The most index entries that one transaction may change
    #[arg(long, env = "PGAQ_MAX_TRANSACTION_ENTRIES", value_name = "COUNT", value_parser = count())]
    #[arg(default_value_t = engine_limits().transaction_entries)]
    max_transaction_entries: usize,
    /// The memory that all running queries share
    #[arg(long, env = "PGAQ_MAX_QUERY_MEMORY", value_name = "SIZE", value_parser = size)]
    #[arg(default_value_t = Size(ServerLimits::default().query_memory_bytes))]
    max_query_memory: Size,
    /// The memory that all sessions share for buffers, statements, cursors and alerts. One may take half
    #[arg(long, env = "PGAQ_MAX_SESSION_MEMORY", value_name = "SIZE", value_parser = size)]
    #[arg(default_value_t = Size(ServerLimits::default().session_memory_bytes))]
    max_session_memory: Size,
    /// The time that a client has to send or read a large message, while that memory is short
    #[arg(long, env = "PGAQ_MAX_STALL_SECONDS", value_name = "SECONDS", value_parser = count())]
    #[arg(default_value_t = ServerLimits::default().stall_time.as_secs() as usize)]
    max_stall_seconds: usize,
    /// The alerts kept for a slow listener, past which it only gets their number
    #[arg(long, env = "PGAQ_MAX_ALERT_BYTES", value_name = "SIZE", value_parser = size)]
    #[arg(default_value_t = Size(ServerLimits::default().alert_buffer_bytes))]
    max_alert_bytes: Size,
    /// The most sessions at a time
    #[arg(long, env = "PGAQ_MAX_CONNECTIONS", value_name = "COUNT", value_parser = count())]
    #[arg(default_value_t = ServerLimits::default().connections)]
    max_connections: usize,
    /// The time that a client has to log in
    #[arg(long, env = "PGAQ_MAX_LOGIN_SECONDS", value_name = "SECONDS", value_parser = count())]
    #[arg(default_value_t = ServerLimits::default().login_time.as_secs() as usize)]
    max_login_seconds: usize,
    /// With less free space than this on the data directory's disk, enqueues are refused. 0 never refuses.
    /// The default grows with the cores
    #[arg(long, env = "PGAQ_MIN_FREE_DISK", value_name = "SIZE")]
    #[arg(default_value_t = Size(engine_limits().free_disk_bytes as usize))]
    min_free_disk: Size,
}

impl LimitFlags {
    pub fn of_engine(&self) -> pgaq_storage::Limits {
        pgaq_storage::Limits {
            payload_bytes: self.max_payload_bytes.0,
            array_messages: self.max_array_messages,
            array_bytes: self.max_array_bytes.0,
            transaction_bytes: self.max_transaction_bytes.0,
            transaction_entries: self.max_transaction_entries,
            free_disk_bytes: self.min_free_disk.0 as u64,
        }
    }

    pub fn of_server(&self) -> ServerLimits {
        ServerLimits {
            message_bytes: self.max_message_bytes.0,
            connections: self.max_connections,
            login_time: Duration::from_secs(self.max_login_seconds as u64),
            query_memory_bytes: self.max_query_memory.0,
            alert_buffer_bytes: self.max_alert_bytes.0,
            session_memory_bytes: self.max_session_memory.0,
            stall_time: Duration::from_secs(self.max_stall_seconds as u64),
        }
    }
}

fn engine_limits() -> pgaq_storage::Limits {
    pgaq_storage::Limits::default()
}

fn count() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=u32::MAX.into())
}

fn size(text: &str) -> Result<Size, &'static str> {
    Some(text.parse::<Size>()?).filter(|size| size.0 > 0).ok_or("a limit cannot be 0")
}

fn message_size(text: &str) -> Result<Size, String> {
    Some(size(text)?)
        .filter(|size| size.0 <= MAX_MESSAGE_BYTES)
        .ok_or_else(|| format!("the most is {}", Size(MAX_MESSAGE_BYTES)))
}
