//! `dbms_aq`: its routines, their parameters and their record types.

pub(super) mod dequeue;
pub(super) mod enqueue;
mod leases;
pub(super) mod listen;

use std::time::Duration;

use pgaq_query::MAX_CONDITION_CHARS;
use pgaq_storage::{MAX_CORRELATION_CHARS, Name, Visibility, Wait};
use pgaq_values::constants as c;
use pgaq_values::limits::MAX_AGENT_ADDRESS_CHARS;
use pgaq_values::{Kind, Result, Type};

use super::arguments::RoutineArguments;
use super::parameter::{Also, DataType, ListType, PackageRecordType, Parameter};
use super::routine::{Routine, RoutineAction, RoutineForm, procedure};

const PACKAGE: &str = "dbms_aq";

pub(super) const QUEUE_NAME: Parameter = Parameter::text("queue_name").required();
const PAYLOAD: Parameter = Parameter::new("payload", DataType::Payload).required();
pub(super) const MSGID: Parameter = Parameter::of("msgid", Type::Bytea).also(Also::MessageIdText);
const RECEIPT: Parameter = Parameter::of("receipt", Type::Bytea).required();
const ARRAY_SIZE: Parameter = Parameter::integer("array_size").required().fault(Kind::BadArraySize);
pub(super) const COUNT: Parameter = Parameter::integer("count");

const PRIORITY: Parameter = Parameter::integer("priority").default(1);
const CORRELATION: Parameter = Parameter::text("correlation").max_length(MAX_CORRELATION_CHARS);
const RECIPIENT_LIST: Parameter = Parameter::new("recipient_list", DataType::List(&RECIPIENT_LIST_T));
const ENQUEUE_TIME: Parameter = Parameter::of("enqueue_time", Type::Timestamptz);
const DELAY: Parameter = Parameter::seconds("delay").constants(c::DELAYS).fault(Kind::BadDelay);
const EXPIRATION: Parameter =
    Parameter::seconds("expiration").default(c::NEVER).constants(c::EXPIRATIONS).fault(Kind::BadExpiration);
const ATTEMPTS: Parameter = Parameter::integer("attempts");
const EXCEPTION_QUEUE: Parameter = Parameter::text("exception_queue");
const SENDER_ID: Parameter = Parameter::new("sender_id", DataType::Record(&AGENT));
const DEDUP_KEY: Parameter = Parameter::text("dedup_key");

const VISIBILITY: Parameter =
    Parameter::integer("visibility").default(c::ON_COMMIT).constants(c::VISIBILITIES).fault(Kind::BadVisibility);
pub(super) const CONSUMER_NAME: Parameter = Parameter::text("consumer_name").max_length(Name::MAX_BYTES);
const DEQUEUE_MODE: Parameter =
    Parameter::integer("dequeue_mode").default(c::REMOVE).constants(c::DEQUEUE_MODES).fault(Kind::BadDequeueMode);
const NAVIGATION: Parameter = Parameter::integer("navigation").constants(c::NAVIGATIONS).fault(Kind::BadNavigation);
const WAIT: Parameter = Parameter::seconds("wait").default(c::FOREVER).constants(c::WAITS);
const DEQ_CONDITION: Parameter = Parameter::text("deq_condition").max_length(MAX_CONDITION_CHARS);
pub(super) const LEASE: Parameter = Parameter::seconds("lease");
pub(super) const DELIVERY_MODE: Parameter =
    Parameter::integer("delivery_mode").default(c::PERSISTENT).constants(c::DELIVERY_MODES);
pub(super) const TRANSFORMATION: Parameter = Parameter::text("transformation");

pub(super) const AGENT_NAME: Parameter = Parameter::text("name").max_length(Name::MAX_BYTES);
pub(super) const AGENT_ADDRESS: Parameter = Parameter::text("address").max_length(MAX_AGENT_ADDRESS_CHARS);
const AGENT_LIST: Parameter = Parameter::new("agent_list", DataType::List(&AGENT_LIST_T)).required();
const LISTENING_AGENT: Parameter = Parameter::new("agent", DataType::Record(&AGENT)).out();

const ENQUEUE_OPTIONS: Parameter = Parameter::new("enqueue_options", DataType::Record(&ENQUEUE_OPTIONS_T));
const DEQUEUE_OPTIONS: Parameter = Parameter::new("dequeue_options", DataType::Record(&DEQUEUE_OPTIONS_T));
const PROPERTIES: Parameter = Parameter::new("message_properties", DataType::Record(&PROPERTIES_T));
const PROPERTIES_ARRAY: Parameter = Parameter::new("message_properties_array", DataType::List(&PROPERTIES_ARRAY_T));
const PAYLOAD_ARRAY: Parameter = Parameter::new("payload_array", DataType::List(&PAYLOAD_ARRAY_T)).required();
pub(super) const MSGID_ARRAY: Parameter = Parameter::new("msgid_array", DataType::List(&MSGID_ARRAY_T));

pub(super) static AGENT: PackageRecordType = PackageRecordType {
    name: "sys.aq$_agent",
    fields: &[AGENT_NAME, AGENT_ADDRESS, Parameter::integer("protocol").default(0)],
};

static ENQUEUE_OPTIONS_T: PackageRecordType = PackageRecordType {
    name: "dbms_aq.enqueue_options_t",
    fields: &[VISIBILITY, DELIVERY_MODE, TRANSFORMATION, DEDUP_KEY],
};

static DEQUEUE_OPTIONS_T: PackageRecordType = PackageRecordType {
    name: "dbms_aq.dequeue_options_t",
    fields: &[
        CONSUMER_NAME,
        DEQUEUE_MODE,
        NAVIGATION.default(c::NEXT_MESSAGE),
        VISIBILITY,
        WAIT,
        MSGID,
        CORRELATION,
        DEQ_CONDITION,
        DELIVERY_MODE,
        TRANSFORMATION,
    ],
};

/// The `out` fields are set by a dequeue, and an enqueue ignores them.
static PROPERTIES_T: PackageRecordType = PackageRecordType {
    name: "dbms_aq.message_properties_t",
    fields: &[
        PRIORITY,
        CORRELATION,
        RECIPIENT_LIST,
        ENQUEUE_TIME.out(),
        DELAY.default(0),
        EXPIRATION,
        ATTEMPTS.out(),
        EXCEPTION_QUEUE,
        Parameter::integer("state").out(),
        SENDER_ID,
        Parameter::of("original_msgid", Type::Bytea).out(),
        DELIVERY_MODE,
    ],
};

static RECIPIENT_LIST_T: ListType =
    ListType { name: "dbms_aq.aq$_recipient_list_t", element: DataType::Record(&AGENT), indexed: true };
static AGENT_LIST_T: ListType =
    ListType { name: "dbms_aq.aq$_agent_list_t", element: DataType::Record(&AGENT), indexed: true };
static PROPERTIES_ARRAY_T: ListType =
    ListType { name: "dbms_aq.message_properties_array_t", element: DataType::Record(&PROPERTIES_T), indexed: false };
static PAYLOAD_ARRAY_T: ListType =
    ListType { name: "dbms_aq.payload_array_t", element: DataType::Payload, indexed: false };
static MSGID_ARRAY_T: ListType =
    ListType { name: "dbms_aq.msgid_array_t", element: DataType::Sql(Type::Bytea), indexed: false };

pub(super) static TYPES: &[DataType] = &[
    DataType::Record(&AGENT),
    DataType::Record(&ENQUEUE_OPTIONS_T),
    DataType::Record(&DEQUEUE_OPTIONS_T),
    DataType::Record(&PROPERTIES_T),
    DataType::List(&RECIPIENT_LIST_T),
    DataType::List(&AGENT_LIST_T),
    DataType::List(&PROPERTIES_ARRAY_T),
    DataType::List(&PAYLOAD_ARRAY_T),
    DataType::List(&MSGID_ARRAY_T),
];

static MESSAGE_ROW: &[Parameter] = &[PAYLOAD, MSGID, PRIORITY, CORRELATION, ENQUEUE_TIME, ATTEMPTS, RECEIPT];
pub(super) static COUNTED_IDS: &[Parameter] = &[COUNT, MSGID_ARRAY];

pub(super) static ROUTINES: &[Routine] = &[
    Routine {
        package: PACKAGE,
        name: "enqueue",
        summary: "Adds a message to a queue",
        flat: RoutineForm::new(&[
            QUEUE_NAME,
            PAYLOAD,
            PRIORITY,
            CORRELATION,
            RECIPIENT_LIST,
            VISIBILITY,
            DELAY.default(0),
            EXPIRATION,
            EXCEPTION_QUEUE,
            DEDUP_KEY,
            MSGID.out(),
        ])
        .positional(2)
        .results(&[MSGID]),
        manual: Some(
            RoutineForm::new(&[QUEUE_NAME, ENQUEUE_OPTIONS, PROPERTIES, PAYLOAD, MSGID.out()]).results(&[MSGID]),
        ),
        action: RoutineAction::Enqueue,
    },
    Routine {
        package: PACKAGE,
        name: "enqueue_array",
        summary: "Adds several messages to a queue, all or none",
        flat: RoutineForm::new(&[
            QUEUE_NAME,
            PAYLOAD_ARRAY,
            PRIORITY.also(Also::Array),
            CORRELATION.also(Also::Array),
            RECIPIENT_LIST,
            VISIBILITY,
            DELAY.default(0).also(Also::Array),
            EXPIRATION.also(Also::Array),
            EXCEPTION_QUEUE.also(Also::Array),
            DEDUP_KEY.also(Also::Array),
            MSGID.out(),
            MSGID_ARRAY.out(),
        ])
        .positional(2)
        .results(&[MSGID]),
        manual: Some(
            RoutineForm::new(&[
                QUEUE_NAME,
                ENQUEUE_OPTIONS,
                ARRAY_SIZE,
                PROPERTIES_ARRAY,
                PAYLOAD_ARRAY,
                MSGID_ARRAY.out(),
            ])
            .results(COUNTED_IDS),
        ),
        action: RoutineAction::EnqueueArray,
    },
    Routine {
        package: PACKAGE,
        name: "dequeue",
        summary: "Removes, locks or browses a message",
        flat: RoutineForm::new(&[
            QUEUE_NAME,
            CONSUMER_NAME,
            DEQUEUE_MODE,
            NAVIGATION,
            VISIBILITY,
            WAIT,
            MSGID,
            CORRELATION,
            DEQ_CONDITION,
            LEASE,
        ])
        .positional(1)
        .results(MESSAGE_ROW),
        manual: Some(
            RoutineForm::new(&[QUEUE_NAME, DEQUEUE_OPTIONS, PROPERTIES.out(), PAYLOAD.out(), MSGID.out()])
                .results(&[PROPERTIES, PAYLOAD, MSGID]),
        ),
        action: RoutineAction::Dequeue,
    },
    Routine {
        package: PACKAGE,
        name: "dequeue_array",
        summary: "Removes, locks or browses up to array_size messages",
        flat: RoutineForm::new(&[
            QUEUE_NAME,
            ARRAY_SIZE,
            CONSUMER_NAME,
            DEQUEUE_MODE,
            NAVIGATION,
            VISIBILITY,
            WAIT,
            CORRELATION,
            DEQ_CONDITION,
            LEASE,
        ])
        .positional(2)
        .results(MESSAGE_ROW),
        manual: Some(
            RoutineForm::new(&[
                QUEUE_NAME,
                DEQUEUE_OPTIONS,
                ARRAY_SIZE,
                PROPERTIES_ARRAY.out(),
                PAYLOAD_ARRAY.out(),
                MSGID_ARRAY.out(),
            ])
            .results(&[COUNT, PROPERTIES_ARRAY, PAYLOAD_ARRAY, MSGID_ARRAY]),
        ),
        action: RoutineAction::DequeueArray,
    },
    Routine {
        package: PACKAGE,
        name: "listen",
        summary: "Waits until one of several queues has a message, and consumes nothing",
        flat: RoutineForm::new(&[AGENT_LIST, WAIT]).positional(1).results(&[QUEUE_NAME, CONSUMER_NAME]),
        manual: Some(RoutineForm::new(&[AGENT_LIST, WAIT, LISTENING_AGENT]).results(&[LISTENING_AGENT])),
        action: RoutineAction::Listen,
    },
    Routine {
        package: PACKAGE,
        name: "ack",
        summary: "Consumes leased messages",
        flat: RoutineForm::new(&[QUEUE_NAME, RECEIPT.also(Also::Array)]),
        manual: None,
        action: procedure!(leases::ack),
    },
    Routine {
        package: PACKAGE,
        name: "nack",
        summary: "Gives a leased message back",
        flat: RoutineForm::new(&[QUEUE_NAME, RECEIPT, DELAY]).positional(2),
        manual: None,
        action: procedure!(leases::nack),
    },
    Routine {
        package: PACKAGE,
        name: "extend_lease",
        summary: "Keeps a leased message hidden for longer",
        flat: RoutineForm::new(&[QUEUE_NAME, RECEIPT, LEASE.required()]),
        manual: None,
        action: procedure!(leases::extend),
    },
];

fn visibility(options: RoutineArguments<'_>) -> Result<Visibility> {
    let choices = [(c::IMMEDIATE, Visibility::Immediate), (c::ON_COMMIT, Visibility::OnCommit)];
    Ok(options.choice(&VISIBILITY, &choices)?.unwrap_or_default())
}

/// The msgids as values that share one buffer.
fn id_values(ids: impl Iterator<Item = pgaq_storage::MessageId>) -> impl Iterator<Item = pgaq_values::Value> {
    let mut buffer = bytes::Bytes::from(ids.map(|id| id.0).collect::<Vec<_>>().into_flattened());
    (0..buffer.len() / 16).map(move |_| buffer.split_to(16).into())
}

fn array_size(arguments: RoutineArguments<'_>) -> Result<usize> {
    match arguments.integer(&ARRAY_SIZE) {
        Some(size @ 1..) => Ok(size as usize),
        size => {
            let size = size.map_or("NULL".into(), |size| size.to_string());
            Err(ARRAY_SIZE.out_of_range(size).with_hint("Give a number from 1 up."))
        }
    }
}

fn wait(options: RoutineArguments<'_>) -> Result<Wait> {
    Ok(options.duration(&WAIT)?.filter(|&wait| wait != Duration::MAX).map_or(Wait::Forever, Wait::For))
}
