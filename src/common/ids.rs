//! The ids of messages, and of the runs that they are stored in. Both are stored.

use std::fmt;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// Names a run: up to 128 messages that were enqueued together. It is a UUIDv7 without its last byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RunId(pub [u8; 15]);

impl RunId {
    pub fn message(self, place: u8) -> MessageId {
        let mut id = [place; 16];
        id[..15].copy_from_slice(&self.0);
        MessageId(id)
    }
}

/// A run's id and a place in it, so finding a message by msgid needs no index.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MessageId(pub [u8; 16]);

impl MessageId {
    pub fn run(self) -> RunId {
        let [run @ .., _] = self.0;
        RunId(run)
    }

    pub fn place(self) -> u8 {
        self.0[15]
    }
}

impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Uuid::from_bytes(self.0).simple().fmt(f)
    }
}

impl fmt::Debug for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
