//! The names and columns of a queue table and of its `aq$` view.

use std::sync::Arc;
use std::time::Duration;

use pgaq_storage::{Death, Engine, Message, MessageState, QueueTable};
use pgaq_values::{Error, Kind, Type, Value};

use super::PUBLIC;

/// Something that a column shows of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MessageField {
    Queue,
    Id,
    Correlation,
    Priority,
    State,
    StateName,
    Delay,
    Expiration,
    EnqueuedAt,
    EnqueuedBy,
    DequeuedAt,
    Attempts,
    ExceptionQueue,
    Payload,
    OriginalQueue,
    Death,
    Consumer,
}

pub(crate) type MessageColumns = [(&'static str, Type, MessageField)];

/// A typed payload is scanned as bytes too, and binding makes jsonb of it.
const TABLE_COLUMNS: &MessageColumns = &[
    ("q_name", Type::Text, MessageField::Queue),
    ("msgid", Type::Bytea, MessageField::Id),
    ("corrid", Type::Text, MessageField::Correlation),
    ("priority", Type::Int4, MessageField::Priority),
    ("state", Type::Int4, MessageField::State),
    ("delay", Type::Timestamptz, MessageField::Delay),
    ("expiration", Type::Float8, MessageField::Expiration),
    ("enq_time", Type::Timestamptz, MessageField::EnqueuedAt),
    ("enq_uid", Type::Text, MessageField::EnqueuedBy),
    ("deq_time", Type::Timestamptz, MessageField::DequeuedAt),
    ("retry_count", Type::Int4, MessageField::Attempts),
    ("exception_queue", Type::Text, MessageField::ExceptionQueue),
    ("user_data", Type::Bytea, MessageField::Payload),
];

const VIEW_COLUMNS: &MessageColumns = &[
    ("queue", Type::Text, MessageField::Queue),
    ("msg_id", Type::Bytea, MessageField::Id),
    ("corr_id", Type::Text, MessageField::Correlation),
    ("msg_priority", Type::Int4, MessageField::Priority),
    ("msg_state", Type::Text, MessageField::StateName),
    ("delay", Type::Timestamptz, MessageField::Delay),
    ("expiration", Type::Float8, MessageField::Expiration),
    ("enq_time", Type::Timestamptz, MessageField::EnqueuedAt),
    ("enq_user_id", Type::Text, MessageField::EnqueuedBy),
    ("deq_time", Type::Timestamptz, MessageField::DequeuedAt),
    ("retry_count", Type::Int4, MessageField::Attempts),
    ("exception_queue", Type::Text, MessageField::ExceptionQueue),
    ("user_data", Type::Bytea, MessageField::Payload),
    ("original_queue_name", Type::Text, MessageField::OriginalQueue),
    ("expiration_reason", Type::Text, MessageField::Death),
    ("consumer_name", Type::Text, MessageField::Consumer),
];

pub(crate) fn columns(per_consumer: bool) -> &'static MessageColumns {
    if per_consumer { VIEW_COLUMNS } else { TABLE_COLUMNS }
}

/// The name of the queue table that a relation shows, and whether the relation is that table's view.
pub(crate) fn split_view_name(relation: &str) -> (String, bool) {
    let lower = relation.to_lowercase();
    lower.strip_prefix("aq$").map(|table| (table.to_owned(), true)).unwrap_or((lower, false))
}

/// The queue table that a relation shows, and whether it is that table's view. A schema must be `public` or the owner.
pub fn find_queue_table(engine: &Engine, schema: Option<&str>, relation: &str) -> Option<(Arc<QueueTable>, bool)> {
    let (name, is_view) = split_view_name(relation);
    let table = engine.table(&name)?;
    schema
        .is_none_or(|schema| schema == PUBLIC || schema.eq_ignore_ascii_case(&table.spec.owner))
        .then_some((table, is_view))
}

pub(crate) fn no_such_table(name: &str) -> Error {
    Error::new(Kind::UndefinedTable, format!("relation \"{name}\" does not exist"))
}

impl MessageField {
    #[inline(always)]
    pub(crate) fn read(self, message: &Message) -> Value {
        match self {
            MessageField::Queue => upper(&message.queue().name),
            MessageField::Id => message.id().into(),
            MessageField::Correlation => message.correlation().into(),
            MessageField::Priority => message.priority().into(),
            MessageField::State => Value::Int4(message.state() as i32),
            MessageField::StateName => state_name(message.state()).into(),
            MessageField::Delay => message.delayed_until().into(),
            MessageField::Expiration => message.expiration().as_ref().map(Duration::as_secs_f64).into(),
            MessageField::EnqueuedAt => message.enqueued_at().into(),
            MessageField::EnqueuedBy => upper(message.enqueued_by()),
            MessageField::DequeuedAt => message.dequeued_at().into(),
            MessageField::Attempts => i32::try_from(message.attempts()).unwrap_or(i32::MAX).into(),
            MessageField::ExceptionQueue => message.exception_queue().map(upper).into(),
            MessageField::Payload => message.payload_bytes().into(),
            MessageField::OriginalQueue => message.original_queue().map(|name| upper(name)).into(),
            MessageField::Death => message.death().map(death_name).into(),
            MessageField::Consumer => message.consumer().map(|name| upper(name)).into(),
        }
    }
}

pub(crate) fn upper(name: &str) -> Value {
    Value::Text(shown_name(name))
}

/// A name as queue tables and Oracle's views show it: in upper case, as scripts written for Oracle expect.
pub fn shown_name(name: &str) -> String {
    // A filter on the name must lead back to it, which "STRASSE" would not to "straße".
    let full = (!name.is_ascii()).then(|| name.to_uppercase()).filter(|upper| upper.to_lowercase() == name);
    full.unwrap_or_else(|| name.to_ascii_uppercase())
}

pub(crate) const STATES: [MessageState; 4] =
    [MessageState::Ready, MessageState::Waiting, MessageState::Processed, MessageState::Expired];

pub(crate) fn state_name(state: MessageState) -> &'static str {
    match state {
        MessageState::Ready => "READY",
        MessageState::Waiting => "WAIT",
        MessageState::Processed => "PROCESSED",
        MessageState::Expired => "EXPIRED",
    }
}

pub fn death_name(death: Death) -> &'static str {
    match death {
        Death::TimeExpiration => "TIME_EXPIRATION",
        Death::MaxRetryExceeded => "MAX_RETRY_EXCEEDED",
    }
}
