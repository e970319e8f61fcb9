//! Names of queues, queue tables and consumers.

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// What the dot of `İ` becomes in lower case.
const DOT_ABOVE: char = '\u{307}';
const EXCEPTION_PREFIX: &str = "aq$_";
const EXCEPTION_SUFFIX: &str = "_e";

/// A valid name, in lower case. It is stored.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Name(Arc<str>);

impl Name {
    pub const MAX_BYTES: usize = 122;

    /// Folds case and strips one pair of double quotes. `None` if what remains is not a name.
    pub fn parse(text: &str) -> Option<Name> {
        let text = text.strip_circumfix('"', '"').unwrap_or(text);
        // Every call parses a name or two, and most are written as they are stored.
        let name: Cow<str> = if text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_')) {
            text.into()
        } else if text.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '$' | '#' | '-' | DOT_ABOVE)) {
            text.to_lowercase().into()
        } else {
            return None;
        };
        // A default exception queue's name is longer than its table's.
        let chosen = name.strip_circumfix(EXCEPTION_PREFIX, EXCEPTION_SUFFIX);
        (!name.is_empty() && chosen.unwrap_or(&name).len() <= Name::MAX_BYTES).then(|| Name(name.into()))
    }

    /// Whether only the server's own objects may have it.
    pub fn is_reserved(&self) -> bool {
        self.starts_with("aq$") || self.starts_with("pg_")
    }

    /// The name of the default exception queue of the queue table with this name.
    pub fn default_exception_queue(&self) -> Name {
        Name(format!("{EXCEPTION_PREFIX}{self}{EXCEPTION_SUFFIX}").into())
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
