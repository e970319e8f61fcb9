//! Why a call was told to stop.

use std::fmt;

/// In rising order of gravity: a graver reason replaces a lighter one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interruption {
    Cancelled = 1,
    TimedOut,
    Disconnected,
    Terminated,
    ShuttingDown,
}

impl fmt::Display for Interruption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Interruption::Cancelled => "canceling statement due to user request",
            Interruption::TimedOut => "canceling statement due to statement timeout",
            Interruption::Disconnected => "connection to client lost",
            Interruption::Terminated | Interruption::ShuttingDown => {
                "terminating connection due to administrator command"
            }
        })
    }
}
