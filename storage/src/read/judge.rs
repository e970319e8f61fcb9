//! Running a condition without holding up other connections.

use std::time::{Duration, Instant};

use super::filter::Condition;
use super::message::Message;
use crate::{Error, Interrupt, Result};

/// How long one call's conditions may keep the other connections of its thread waiting.
const MAX_TIME_IN_PLACE: Duration = Duration::from_millis(1);
/// While a condition is quick, each slice of messages is this many times the last, so that few calls cover a run.
const SLICE_GROWTH: usize = 4;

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
            // After an error it goes one by one, to find the message that caused it.
            width = if outcome.is_err() || took > MAX_TIME_IN_PLACE { 1 } else { SLICE_GROWTH * width };
            match (outcome, slice) {
                (Ok(more), _) => answers.extend(more),
                (Err(source), [message]) => return Err(Error::Condition { id: message.id(), source }),
                (Err(_), _) => {}
            }
        }
        Ok(())
    }
}
