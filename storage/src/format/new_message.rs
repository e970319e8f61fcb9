//! A message as its sender gives it, which a body is built from.

use std::time::Duration;

use crate::Name;

#[derive(Clone, Copy, Debug)]
pub struct NewMessage<'a> {
    pub payload: Option<&'a [u8]>,
    pub priority: i32,
    pub correlation: Option<&'a str>,
    pub delay: Duration,
    pub expiration: Option<Duration>,
    pub exception_queue: Option<&'a Name>,
    pub sender: Option<&'a str>,
    pub dedup_key: Option<&'a str>,
    /// Empty for the queue's subscribers.
    pub recipients: &'a [Name],
}

impl Default for NewMessage<'_> {
    fn default() -> Self {
        NewMessage {
            payload: None,
            priority: 1,
            correlation: None,
            delay: Duration::ZERO,
            expiration: None,
            exception_queue: None,
            sender: None,
            dedup_key: None,
            recipients: &[],
        }
    }
}
