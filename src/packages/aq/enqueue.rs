//! `enqueue` and `enqueue_array`, in both forms.

use pgaq_query::Queries;
use pgaq_storage::{ConditionError, EnqueueOptions, MessageId, Name, NewMessage, PayloadType, Session, Visibility};
use pgaq_values::{Error, Kind, Result, Rows, Value, payload};
use smallvec::SmallVec;

use super::*;
use crate::packages::arguments::bytes;
use crate::packages::names::{self, ObjectKind};
use crate::packages::routine::CallVariant;

/// Checking this much takes a millisecond or two, so beyond it another thread takes over this one's connections.
const MAX_BYTES_CHECKED_IN_PLACE: usize = 256 << 10;

/// An enqueue whose arguments have been read and checked.
pub(in crate::packages) struct EnqueueRequest<'a> {
    queue: Name,
    pub visibility: Visibility,
    payloads: &'a [Value],
    /// One for each payload, or one for all.
    properties: SmallVec<MessageProperties<'a>, 1>,
    /// Those of the flat form, which hold for all its messages.
    recipients: Vec<Name>,
    /// Whether the result is one row with the count and an array, as against a row for each message.
    counted: bool,
}

/// A message without its payload, and the names that it will borrow.
struct MessageProperties<'a> {
    message: NewMessage<'a>,
    exception_queue: Option<Name>,
    recipients: Vec<Name>,
}

impl<'a> EnqueueRequest<'a> {
    pub fn new(variant: CallVariant, arguments: RoutineArguments<'a>, session: &Session) -> Result<EnqueueRequest<'a>> {
        let queue = ObjectKind::Queue.existing(arguments.text(&QUEUE_NAME), session)?;
        let CallVariant { manual, array } = variant;
        let options = arguments.record_or_flat(&ENQUEUE_OPTIONS, manual);
        options.require_defaults(&[DELIVERY_MODE, TRANSFORMATION])?;
        let payloads =
            if array { payload_array(arguments, manual)? } else { std::slice::from_ref(arguments.value(&PAYLOAD)) };
        if array {
            check_array_key(options.value(&DEDUP_KEY), payloads.len())?;
        }
        let read = |properties, options| MessageProperties::read(properties, options, manual, session);
        let properties = if let Some(records) = arguments.list(&PROPERTIES_ARRAY) {
            let fields = |record| RoutineArguments::of_record(record, PROPERTIES.ty);
            records[..payloads.len()].iter().map(|record| read(fields(record), options)).collect::<Result<_>>()?
        } else if arguments.arrays().next().is_some() {
            (0..payloads.len()).map(|index| read(arguments.at(index), arguments.at(index))).collect::<Result<_>>()?
        } else {
            SmallVec::inline([read(arguments.record_or_flat(&PROPERTIES, manual), options)?])
        };
        let recipients = recipients(arguments)?;
        Ok(EnqueueRequest {
            queue,
            visibility: visibility(options)?,
            payloads,
            properties,
            recipients,
            counted: manual && array,
        })
    }

    pub fn has_dedup_key(&self) -> bool {
        self.properties.iter().any(|properties| properties.message.dedup_key.is_some())
    }

    #[inline]
    pub async fn run(&self, session: &mut Session, rules: &Queries) -> Result<Rows> {
        let messages: SmallVec<NewMessage<'_>, 1> = (self.payloads.iter().enumerate())
            .map(|(index, payload)| {
                self.properties[index.min(self.properties.len() - 1)].with_payload(payload, &self.recipients)
            })
            .collect();
        let options = EnqueueOptions { visibility: self.visibility, rules: Some(rules), check: Some(check_payloads) };
        Ok(self.rows(session.enqueue(&self.queue, &messages, options).await?))
    }

    fn rows(&self, ids: Vec<MessageId>) -> Rows {
        let count = ids.len();
        if self.counted {
            return Rows::single(vec![Value::Int4(count as i32), Value::Array(id_values(ids.into_iter()).collect())]);
        }
        if let [id] = ids[..] {
            return Rows::single(vec![id.into()]);
        }
        let mut rows = Rows::with_capacity(1, count);
        id_values(ids.into_iter()).for_each(|id| rows.push([id]));
        rows
    }
}

fn check_payloads(ty: &PayloadType, messages: &[NewMessage<'_>]) -> Result<(), ConditionError> {
    let check = || {
        messages.iter().zip(1usize..).try_for_each(|(message, number)| {
            let outcome = message.payload.map_or(Ok(()), |bytes| payload::check(ty, bytes));
            outcome.map_err(
                |error| if messages.len() > 1 { error.prefixed(format_args!("message {number}")) } else { error },
            )
        })
    };
    let bytes: usize = messages.iter().filter_map(|message| message.payload).map(<[u8]>::len).sum();
    Ok(if bytes > MAX_BYTES_CHECKED_IN_PLACE { tokio::task::block_in_place(check) } else { check() }?)
}

/// The payloads to enqueue, once every other array is known to have as many elements.
fn payload_array(arguments: RoutineArguments<'_>, manual: bool) -> Result<&[Value]> {
    let fault = |message: String| Error::new(Kind::BadArraySize, message);
    let payloads = arguments.list(&PAYLOAD_ARRAY).ok_or_else(|| fault("payload_array is NULL".into()))?;
    let count = payloads.len();
    let records = arguments.list(&PROPERTIES_ARRAY).map(|records| (PROPERTIES_ARRAY.name, records.len()));
    if let Some((name, length)) = arguments.arrays().chain(records).find(|(_, length)| *length != count) {
        return Err(fault(format!("{name} has {length} elements, but payload_array has {count}")));
    }
    if !manual {
        return Ok(payloads);
    }
    let size = array_size(arguments)?;
    payloads.get(..size).ok_or_else(|| fault(format!("array_size is {size}, but payload_array has {count} elements")))
}

/// Some drivers send a list of keys with no type. Taken as one key, a list of one would never match its own repeat.
fn check_array_key(key: &Value, messages: usize) -> Result<()> {
    let fault = match key {
        Value::Unknown(text) if text.starts_with('{') => {
            "a dedup_key in braces with no type may be one key or an array"
        }
        _ if messages > 1 && key.as_str().is_some() => "one dedup_key for several messages would store only the first",
        _ => return Ok(()),
    };
    Err(Error::new(Kind::InvalidParameterValue, fault)
        .with_hint("Give the flat enqueue_array a key for each message, as in dedup_key => $2::text[]."))
}

fn recipients(properties: RoutineArguments<'_>) -> Result<Vec<Name>> {
    let name = |agent| names::consumer(RoutineArguments::of_record(agent, SENDER_ID.ty).text(&AGENT_NAME));
    properties.list(&RECIPIENT_LIST).unwrap_or_default().iter().map(name).collect()
}

impl<'a> MessageProperties<'a> {
    fn read(
        properties: RoutineArguments<'a>,
        options: RoutineArguments<'a>,
        manual: bool,
        session: &Session,
    ) -> Result<MessageProperties<'a>> {
        properties.require_defaults(&[DELIVERY_MODE])?;
        if options.text(&DEDUP_KEY) == Some("") {
            // As a key, it would silently drop every later message whose key the application has left blank.
            return Err(DEDUP_KEY.out_of_range("the empty text").with_hint("Pass NULL for a message with no key."));
        }
        let exception_queue =
            properties.text(&EXCEPTION_QUEUE).map(|name| ObjectKind::Queue.existing(Some(name), session));
        Ok(MessageProperties {
            message: NewMessage {
                priority: properties.integer(&PRIORITY).unwrap_or_default(),
                correlation: properties.text(&CORRELATION),
                delay: properties.duration(&DELAY)?.unwrap_or_default(),
                expiration: properties.duration(&EXPIRATION)?.filter(|&expiration| expiration != Duration::MAX),
                sender: properties.record(&SENDER_ID).text(&AGENT_NAME),
                dedup_key: options.text(&DEDUP_KEY),
                ..NewMessage::default()
            },
            exception_queue: exception_queue.transpose()?,
            recipients: if manual { recipients(properties)? } else { Vec::new() },
        })
    }

    fn with_payload<'b>(&'b self, payload: &'b Value, common_recipients: &'b [Name]) -> NewMessage<'b> {
        NewMessage {
            payload: bytes(payload),
            exception_queue: self.exception_queue.as_ref(),
            recipients: if self.recipients.is_empty() { common_recipients } else { &self.recipients },
            ..self.message
        }
    }
}
