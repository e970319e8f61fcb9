//! Which messages the browser shows, and where its next page begins.

use std::sync::Arc;

use pgaq_query::ConditionKind;
use pgaq_storage::{Condition, Message, MessageId, MessageState, Name, Position, Queue, ScanRequest};
use pgaq_values::{Error, Formatting};
use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::{consumer_name, message_id};
use crate::console::HttpError;
use crate::console::auth::HttpCaller;

const MAX_TEXT_BYTES: usize = 1000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Criteria {
    /// The queue's dead letters rather than its own messages.
    #[serde(default)]
    dead: bool,
    state: Option<ShownState>,
    consumer: Option<String>,
    id: Option<String>,
    correlation: Option<String>,
    /// Sought in the payload, in any case.
    text: Option<String>,
    /// Over the columns of the `aq$` view.
    condition: Option<String>,
    from: Option<String>,
}

pub struct BrowserSearch {
    /// The queues that are still to be read, in order.
    pub sources: Vec<Arc<Queue>>,
    from: Option<Bookmark>,
    /// The criteria that the engine can use to read less.
    request: ScanRequest,
    died_in: Option<Name>,
    state: Option<ShownState>,
    text: Option<Regex>,
    condition: Option<Arc<dyn Condition>>,
}

impl BrowserSearch {
    pub fn new(caller: &HttpCaller, queue: &Arc<Queue>, criteria: Criteria) -> Result<BrowserSearch, HttpError> {
        let Criteria { dead, state, consumer, id, correlation, text, condition, from } = criteria;
        let died_in = (dead && !queue.exception).then(|| queue.name.clone());
        let mut sources =
            if died_in.is_some() { caller.engine().exception_queues(&queue.table) } else { vec![queue.clone()] };
        let from = from.as_deref().map(Bookmark::parse).transpose()?;
        sources.retain(|source| from.is_none_or(|from| source.id >= from.queue));

        let (queries, role) = (caller.instance.queries(), caller.access.name());
        let compile = |text: String| {
            queries.condition_over(&queue.table, &text, ConditionKind::View, role, &Formatting::default())
        };
        let condition = condition.map(compile).transpose()?;
        let bounds = condition.as_deref().and_then(Condition::bounds).cloned().unwrap_or_default();
        sources.retain(|source| bounds.queue.as_ref().is_none_or(|name| *name == source.name));
        let text = text.as_deref().map(finder).transpose()?;
        let payloads = text.is_some() || condition.as_ref().is_some_and(|condition| condition.reads_payload());
        let id = id.as_deref().map(message_id).transpose()?;
        let consumer = consumer.as_deref().map(consumer_name).transpose()?;
        let idle_only = matches!(state, Some(ShownState::Delayed | ShownState::Processed));
        let request = ScanRequest {
            per_consumer: true,
            id: id.or(bounds.id),
            correlation: correlation.or(bounds.correlation),
            payloads,
            consumer,
            idle_only,
            ..ScanRequest::default()
        };
        Ok(BrowserSearch { sources, from, request, died_in, state, text, condition })
    }

    pub fn request(&self, source: &Queue) -> ScanRequest {
        let from = self.from.filter(|from| from.queue == source.id).map_or(Position::START, |from| from.position);
        ScanRequest { queue: Some(source.name.clone()), from: Some(from), ..self.request.clone() }
    }

    /// Whether an earlier page has not had it. A scan begins at a position, which several messages may share.
    pub fn is_new(&self, message: &Message) -> bool {
        self.from.is_none_or(|from| Bookmark::at(message) >= from)
    }

    /// It may take long, so it must not run on a serving thread.
    pub fn matches(&self, message: &Message) -> Result<bool, HttpError> {
        let passes = self.died_in.as_ref().is_none_or(|queue| message.original_queue() == Some(queue))
            && self.state.is_none_or(|state| state == ShownState::of(message))
            && self.request.consumer.as_ref().is_none_or(|name| message.consumer() == Some(name))
            && self.text.as_ref().is_none_or(|text| text.is_match(message.payload().unwrap_or_default()));
        let Some(condition) = self.condition.as_ref().filter(|_| passes) else { return Ok(passes) };
        let answers = condition.matches(std::slice::from_ref(message));
        let blame = |source| Error::from(pgaq_storage::Error::Condition { id: message.id(), source });
        Ok(answers.map_err(blame)? == [true])
    }
}

fn finder(text: &str) -> Result<Regex, HttpError> {
    let too_long = || HttpError::bad_request(format!("the text to look for may have at most {MAX_TEXT_BYTES} bytes"));
    if text.len() > MAX_TEXT_BYTES {
        return Err(too_long());
    }
    RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build().map_err(|_| too_long())
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ShownState {
    Ready,
    Delayed,
    Processed,
    Dead,
}

impl ShownState {
    pub fn of(message: &Message) -> ShownState {
        match message.state() {
            MessageState::Ready => ShownState::Ready,
            MessageState::Waiting => ShownState::Delayed,
            MessageState::Processed => ShownState::Processed,
            MessageState::Expired => ShownState::Dead,
        }
    }
}

/// A message's place in the order of reading. It stays good after the message has gone, and pins nothing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bookmark {
    queue: u64,
    position: Position,
    id: MessageId,
}

impl Bookmark {
    pub fn at(message: &Message) -> Bookmark {
        Bookmark { queue: message.queue().id, position: message.position(), id: message.id() }
    }

    pub fn text(self) -> String {
        let Bookmark { queue, position: Position { priority, sequence, origin }, id } = self;
        format!("{queue}.{priority}.{sequence}.{origin}.{id}")
    }

    fn parse(text: &str) -> Result<Bookmark, HttpError> {
        let read = || {
            let [queue, priority, sequence, origin, id] = *text.split('.').collect::<Vec<_>>() else { return None };
            let position = Position {
                priority: priority.parse().ok()?,
                sequence: sequence.parse().ok()?,
                origin: origin.parse().ok()?,
            };
            let id = message_id(id).ok()?;
            (position < Position::END).then_some(Bookmark { queue: queue.parse().ok()?, position, id })
        };
        read().ok_or_else(|| HttpError::bad_request("\"from\" must be the \"next\" of an earlier page"))
    }
}
