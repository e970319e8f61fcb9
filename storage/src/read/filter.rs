//! What a dequeue asks of a message besides its being ready.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::message::Message;
use super::pattern::Pattern;
use crate::format::body::Body;
use crate::format::places::Places;
use crate::{ConditionError, Error, Interrupt, MessageId, Name, Result};

const MAX_TIME_IN_PLACE: Duration = Duration::from_millis(1);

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

/// Evaluates the conditions of one call. They are users' expressions, so their cost is known only by trying: it
/// starts small and in place, and moves off the serving thread once they have taken long.
pub struct Judge<'a> {
    interrupt: &'a Interrupt,
    spent: Duration,
}

impl<'a> Judge<'a> {
    pub fn new(interrupt: &'a Interrupt) -> Judge<'a> {
        Judge { interrupt, spent: Duration::ZERO }
    }

    pub fn spent(&self) -> Duration {
        self.spent
    }

    pub fn is_slow(&self) -> bool {
        self.spent > MAX_TIME_IN_PLACE
    }

    /// The answers up to the first message on which the condition fails, and that failure.
    pub fn evaluate(&mut self, condition: &dyn Condition, messages: &[Message]) -> (Vec<bool>, Option<Error>) {
        let mut answers = Vec::with_capacity(messages.len());
        let mut outcome = self.go_on(condition, messages, &mut answers, MAX_TIME_IN_PLACE);
        if outcome.is_ok() && answers.len() < messages.len() {
            outcome = tokio::task::block_in_place(|| self.go_on(condition, messages, &mut answers, Duration::MAX));
        }
        (answers, outcome.err())
    }

    fn go_on(
        &mut self,
        condition: &dyn Condition,
        all: &[Message],
        answers: &mut Vec<bool>,
        until: Duration,
    ) -> Result<()> {
        let mut width = 1;
        while answers.len() < all.len() && self.spent <= until {
            self.interrupt.check()?;
            let (slice, started) = (&all[answers.len()..all.len().min(answers.len() + width)], Instant::now());
            let outcome = condition.matches(slice);
            let took = started.elapsed();
            self.spent += took;
            width = if outcome.is_err() || took > MAX_TIME_IN_PLACE { 1 } else { 4 * width };
            match (outcome, slice) {
                (Ok(more), _) => answers.extend(more),
                (Err(source), [message]) => return Err(Error::Condition { id: message.id(), source }),
                (Err(_), _) => {}
            }
        }
        Ok(())
    }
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
