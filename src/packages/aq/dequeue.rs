//! `dequeue` and `dequeue_array`, in both forms.

use pgaq_storage::{DequeueOptions, Dequeued, Message, MessageId, Mode, Name, Navigation, Session};
use pgaq_values::{Error, Kind, Result, Rows, Value};

use super::*;
use crate::packages::CallContext;
use crate::packages::arguments::bytes;
use crate::packages::conditions::ConditionSubject;
use crate::packages::names::{self, ObjectKind};
use crate::packages::routine::CallVariant;

const MODES: &[(i32, Mode)] = &[
    (c::BROWSE, Mode::Browse),
    (c::LOCKED, Mode::Locked),
    (c::REMOVE, Mode::Remove),
    (c::REMOVE_NODATA, Mode::RemoveNoData),
];
/// No queue groups messages by transaction, so the next transaction starts with the next message.
const NAVIGATIONS: &[(i32, Navigation)] = &[
    (c::FIRST_MESSAGE, Navigation::First),
    (c::NEXT_TRANSACTION, Navigation::Next),
    (c::NEXT_MESSAGE, Navigation::Next),
];

/// A dequeue whose arguments have been read and checked. It may be run in several fetches.
pub(in crate::packages) struct DequeueRequest {
    queue: Name,
    options: DequeueOptions,
    layout: ResultLayout,
    /// How many more messages it may take.
    remaining: usize,
    started: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum ResultLayout {
    /// A row for each message.
    Flat,
    /// One row of the manual's OUT parameters.
    Record,
    RecordArrays,
}

pub(in crate::packages) fn only_browses(arguments: RoutineArguments<'_>, manual: bool) -> bool {
    arguments.record_or_flat(&DEQUEUE_OPTIONS, manual).integer(&DEQUEUE_MODE) == Some(c::BROWSE)
}

impl DequeueRequest {
    pub fn new(
        variant: CallVariant,
        arguments: RoutineArguments<'_>,
        context: &CallContext<'_>,
    ) -> Result<DequeueRequest> {
        let queue = ObjectKind::Queue.existing(arguments.text(&QUEUE_NAME), context.session)?;
        let CallVariant { manual, array } = variant;
        let limit = if array { array_size(arguments)? } else { 1 };
        let options = read_options(arguments.record_or_flat(&DEQUEUE_OPTIONS, manual), manual, limit, &queue, context)?;
        if array && options.id.is_some() {
            return Err(Error::new(Kind::InvalidParameterValue, "dbms_aq.dequeue_array takes no msgid")
                .with_hint("Use dbms_aq.dequeue for one message, or a deq_condition on msgid."));
        }
        let layout = match (manual, array) {
            (false, _) => ResultLayout::Flat,
            (true, false) => ResultLayout::Record,
            (true, true) => ResultLayout::RecordArrays,
        };
        Ok(DequeueRequest { queue, options, layout, remaining: limit, started: false })
    }

    /// The most rows that it can give.
    pub fn max_rows(&self) -> usize {
        if self.layout == ResultLayout::Flat { self.remaining } else { 1 }
    }

    /// Takes no more messages in the next fetch than these rows can show.
    pub fn limit_rows(&mut self, rows: Option<usize>) {
        self.options.limit =
            rows.filter(|_| self.layout == ResultLayout::Flat).unwrap_or(usize::MAX).min(self.remaining);
    }

    /// Dequeues. The caller confirms that once the rows are sure to be seen; dropping it instead undoes it.
    #[inline]
    pub async fn take<'s>(&mut self, session: &'s mut Session, in_block: bool) -> Result<(Rows, Dequeued<'s>)> {
        let dequeued = session.dequeue(&self.queue, &self.options).await?;
        let count = dequeued.messages().len();
        if count == 0 && in_block && !self.started {
            return Err(self.nothing_found());
        }
        self.remaining = if count < self.options.limit { 0 } else { self.remaining.saturating_sub(count) };
        // A later fetch does not wait, and does not show again what stays queued.
        self.started = true;
        self.options.wait = Wait::For(Duration::ZERO);
        if matches!(self.options.mode, Mode::Browse | Mode::Locked) {
            self.options.navigation = Navigation::Next;
        }
        Ok((self.rows(dequeued.messages()), dequeued))
    }

    pub fn is_finished(&self) -> bool {
        self.remaining == 0
    }

    fn nothing_found(&self) -> Error {
        match self.options.id {
            Some(id) => Error::new(Kind::NoSuchMessage, format!("queue \"{}\" has no message {id}", self.queue)),
            None => Error::new(Kind::NothingToDequeue, format!("queue \"{}\" has no message to dequeue", self.queue)),
        }
    }

    pub fn rows(&self, messages: &[Message]) -> Rows {
        let ids = id_values(messages.iter().map(Message::id));
        let payload = |message: &Message| match self.options.mode {
            Mode::RemoveNoData => Value::Null,
            _ => message.payload_bytes().into(),
        };
        match (self.layout, messages) {
            (ResultLayout::Flat, _) => {
                let leased = self.options.lease.is_some();
                let mut rows = Rows::with_capacity(MESSAGE_ROW.len() - usize::from(!leased), messages.len());
                for (message, id) in messages.iter().zip(ids) {
                    let row = [
                        payload(message),
                        id,
                        message.priority().into(),
                        message.correlation().into(),
                        message.enqueued_at().into(),
                        attempts(message),
                    ];
                    rows.push(row.into_iter().chain(leased.then(|| message.receipt().into())));
                }
                rows
            }
            (_, []) => Rows::default(),
            (ResultLayout::Record, [message, ..]) => {
                Rows::single(vec![properties(message), payload(message), message.id().into()])
            }
            (ResultLayout::RecordArrays, _) => Rows::single(vec![
                Value::Int4(messages.len() as i32),
                Value::Array(messages.iter().map(properties).collect()),
                Value::Array(messages.iter().map(payload).collect()),
                Value::Array(ids.collect()),
            ]),
        }
    }
}

fn read_options(
    options: RoutineArguments<'_>,
    manual: bool,
    limit: usize,
    queue: &Name,
    context: &CallContext<'_>,
) -> Result<DequeueOptions> {
    options.require_defaults(&[DELIVERY_MODE, TRANSFORMATION])?;
    let mode = options.choice(&DEQUEUE_MODE, MODES)?.unwrap_or_default();
    // A flat removal starts from the head, so that priorities hold and a pooled connection carries no state.
    let from_head = !manual && matches!(mode, Mode::Remove | Mode::RemoveNoData);
    let default_navigation = if from_head { Navigation::First } else { Navigation::Next };
    Ok(DequeueOptions {
        consumer: options.text(&CONSUMER_NAME).map(|name| names::consumer(Some(name))).transpose()?,
        mode,
        navigation: options.choice(&NAVIGATION, NAVIGATIONS)?.unwrap_or(default_navigation),
        visibility: if matches!(mode, Mode::Browse) { Visibility::OnCommit } else { visibility(options)? },
        wait: wait(options)?,
        id: bytes(options.value(&MSGID)).and_then(|id| id.try_into().ok()).map(MessageId),
        correlation: options.text(&CORRELATION).map(String::from),
        condition: context.condition(options, &DEQ_CONDITION, ConditionSubject::Queue(queue))?,
        lease: options.given(&LEASE).map(|_| leases::length(options)).transpose()?,
        limit,
    })
}

fn attempts(message: &Message) -> Value {
    Value::Int4(message.attempts().try_into().unwrap_or(i32::MAX))
}

/// A `message_properties_t`. Recipients are not told of each other.
fn properties(message: &Message) -> Value {
    Value::Record(vec![
        message.priority().into(),
        message.correlation().into(),
        Value::Null,
        message.enqueued_at().into(),
        message.delay().as_secs_f64().into(),
        message.expiration().map_or(c::NEVER.into(), |expiration| expiration.as_secs_f64()).into(),
        attempts(message),
        message.exception_queue().into(),
        Value::Int4(message.state() as i32),
        message.sender().map_or(Value::Null, |sender| Value::Record(vec![sender.into(), Value::Null, Value::Int4(0)])),
        Value::Null,
        c::PERSISTENT.into(),
    ])
}
