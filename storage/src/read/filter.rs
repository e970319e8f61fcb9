//! What a dequeue asks of a message besides its being ready.

use std::sync::Arc;

use super::message::Message;
use super::pattern::Pattern;
use crate::format::body::Body;
use crate::format::places::Places;
use crate::{ConditionError, MessageId, Name, Result};

/// A compiled deq_condition, rule or purge condition.
pub trait Condition: Send + Sync {
    /// Conditions with equal keys give equal answers.
    fn key(&self) -> &str;
    /// Whether the answer for an unchanged message can change.
    fn reads_clock(&self) -> bool;
    fn reads_payload(&self) -> bool;
    /// What every message that passes has, so that the others need not be read.
    fn bounds(&self) -> Option<&Bounds> {
        None
    }
    /// One answer per message.
    fn matches(&self, messages: &[Message]) -> Result<Vec<bool>, ConditionError>;
}

#[derive(Clone, Default)]
pub struct Bounds {
    pub queue: Option<Name>,
    pub id: Option<MessageId>,
    pub correlation: Option<String>,
}

/// Equal for filters that pick the same messages.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FilterKey {
    pub pattern: Option<Pattern>,
    pub condition: Option<Arc<str>>,
}

#[derive(Default)]
pub struct Filter {
    pub key: FilterKey,
    pub condition: Option<Arc<dyn Condition>>,
}

impl Filter {
    pub fn new(correlation: Option<&str>, condition: Option<Arc<dyn Condition>>) -> Result<Filter> {
        // As a pattern, a correlation matches at least itself.
        let implied = || Pattern::new(condition.as_ref()?.bounds()?.correlation.as_ref()?).ok();
        let pattern = correlation.map(Pattern::new).transpose()?.or_else(implied);
        let key = FilterKey { pattern, condition: condition.as_ref().map(|condition| condition.key().into()) };
        Ok(Filter { key, condition })
    }

    pub fn passes_all(&self) -> bool {
        self.key.pattern.is_none() && self.condition.is_none()
    }

    pub fn reads_clock(&self) -> bool {
        self.condition.as_ref().is_some_and(|condition| condition.reads_clock())
    }

    /// Those of `places` whose correlation passes.
    pub fn correlated(&self, body: &Body, places: Places) -> Places {
        let Some(pattern) = &self.key.pattern else { return places };
        places.iter().filter(|place| body.correlation(*place).is_some_and(|text| pattern.matches(text))).collect()
    }
}
