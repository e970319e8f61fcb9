//! The arguments of enqueue and dequeue.

use std::sync::Arc;
use std::time::Duration;

use crate::{Condition, ConditionError, MessageId, Name, NewMessage, PayloadType, QueueTable};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    /// A transaction of its own, durable when the call returns.
    Immediate,
    #[default]
    OnCommit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    Browse,
    Locked,
    #[default]
    Remove,
    RemoveNoData,
}

impl Mode {
    pub fn removes(self) -> bool {
        matches!(self, Mode::Remove | Mode::RemoveNoData)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Navigation {
    #[default]
    First,
    Next,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Forever,
    /// By the engine's clock. Zero is NO_WAIT.
    For(Duration),
}

impl Default for Wait {
    fn default() -> Wait {
        Wait::For(Duration::ZERO)
    }
}

#[derive(Clone, Copy, Default)]
pub struct EnqueueOptions<'a> {
    pub visibility: Visibility,
    /// Needed if a subscriber has a rule.
    pub rules: Option<&'a dyn RuleCompiler>,
    /// Called unless the queue's payloads are RAW.
    pub check: Option<PayloadCheck>,
}

pub type PayloadCheck = fn(&PayloadType, &[NewMessage<'_>]) -> Result<(), ConditionError>;

pub trait RuleCompiler: Sync {
    /// Called for each rule on each enqueue, so it should cache.
    fn compile(&self, table: &QueueTable, rule: &str) -> Result<Arc<dyn Condition>, ConditionError>;
}

#[derive(Clone)]
pub struct DequeueOptions {
    pub consumer: Option<Name>,
    pub mode: Mode,
    pub navigation: Navigation,
    pub visibility: Visibility,
    pub wait: Wait,
    pub id: Option<MessageId>,
    /// A LIKE pattern with no escape character.
    pub correlation: Option<String>,
    pub condition: Option<Arc<dyn Condition>>,
    pub lease: Option<Duration>,
    /// The most messages to return. At least one.
    pub limit: usize,
}

impl Default for DequeueOptions {
    fn default() -> DequeueOptions {
        DequeueOptions {
            consumer: None,
            mode: Mode::default(),
            navigation: Navigation::default(),
            visibility: Visibility::default(),
            wait: Wait::default(),
            id: None,
            correlation: None,
            condition: None,
            lease: None,
            limit: 1,
        }
    }
}
