//! `dbms_aqadm`: its routines and their parameters, in Oracle's order.

mod backup;
mod grants;
mod messages;
mod queues;
mod subscribers;

use pgaq_storage::Name;
use pgaq_values::constants as c;
use pgaq_values::{Kind, Result, Type};

use super::CallContext;
use super::aq::{AGENT, CONSUMER_NAME, DELIVERY_MODE, QUEUE_NAME, TRANSFORMATION};
use super::arguments::RoutineArguments;
use super::names::ObjectKind;
use super::parameter::{Also, DataType, PackageRecordType, Parameter, Preset};
use super::routine::{Routine, RoutineAction, RoutineBody, RoutineForm, procedure};

pub(super) const PACKAGE: &str = "dbms_aqadm";
pub(super) const BACKUP: &str = "backup";

const QUEUE_TABLE: Parameter = Parameter::text("queue_table");
const PAYLOAD_TYPE: Parameter = Parameter::text("queue_payload_type").preset(Preset::Text("RAW"));
const SORT_LIST: Parameter = Parameter::text("sort_list").fault(Kind::BadSortList);
const MULTIPLE_CONSUMERS: Parameter = Parameter::flag("multiple_consumers", false);
const MESSAGE_GROUPING: Parameter =
    Parameter::integer("message_grouping").default(c::NONE).constants(c::GROUPINGS).also(Also::Comment);
const NON_REPUDIATION: Parameter = Parameter::integer("non_repudiation").default(0);
const SECURE: Parameter = Parameter::flag("secure", false);
const COMMENT: Parameter = Parameter::text("comment");
const TABLE_COMMENT: Parameter = Parameter::text("table_comment");
const QUEUE_COMMENT: Parameter = Parameter::text("queue_comment");
const AUTO_COMMIT: Parameter = Parameter::flag("auto_commit", true);

const QUEUE_TYPE: Parameter =
    Parameter::integer("queue_type").default(c::NORMAL_QUEUE).constants(c::QUEUE_TYPES).also(Also::Comment);
const MAX_RETRIES: Parameter = Parameter::integer("max_retries").constants(c::UNLIMITED);
const RETRY_DELAY: Parameter = Parameter::seconds("retry_delay");
const RETENTION_TIME: Parameter = Parameter::seconds("retention_time").constants(c::UNLIMITED);
const DEDUP_WINDOW: Parameter = Parameter::seconds("dedup_window");
const DEPENDENCY_TRACKING: Parameter = Parameter::flag("dependency_tracking", false);
const IF_NOT_EXISTS: Parameter = Parameter::flag("if_not_exists", false);
const IF_EXISTS: Parameter = Parameter::flag("if_exists", false);
const FORCE: Parameter = Parameter::flag("force", false);
const ENQUEUE: Parameter = Parameter::flag("enqueue", true);
const DEQUEUE: Parameter = Parameter::flag("dequeue", true);
const WAIT: Parameter = Parameter::flag("wait", true);

const SUBSCRIBER: Parameter = Parameter::new("subscriber", DataType::Record(&AGENT)).required();
const RULE: Parameter = Parameter::text("rule");
const QUEUE_TO_QUEUE: Parameter = Parameter::flag("queue_to_queue", false);

const PURGE_CONDITION: Parameter = Parameter::text("purge_condition");
const PURGE_OPTIONS: Parameter = Parameter::new("purge_options", DataType::Record(&PURGE_OPTIONS_T));
const BLOCK: Parameter = Parameter::flag("block", false);
const CONDITION: Parameter = Parameter::text("condition");

const PRIVILEGE: Parameter = Parameter::text("privilege").required();
const GRANTEE: Parameter = Parameter::text("grantee").required();
const GRANT_OPTION: Parameter = Parameter::flag("grant_option", false);
const ADMIN_OPTION: Parameter = Parameter::flag("admin_option", false);
const DIRECTORY: Parameter = Parameter::text("directory").required();

const STORAGE_CLAUSE: Parameter = Parameter::text("storage_clause");
const REPLICATION_MODE: Parameter = Parameter::integer("replication_mode").default(c::NONE);
const EVENT_PAYLOAD_TYPE: Parameter = PAYLOAD_TYPE.preset(Preset::Text(c::JMS_TYPE));
const RETENTION_TYPE: Parameter = Parameter::integer("retention_type");
const QUEUE_PROPERTIES: Parameter = Parameter::new("queue_properties", DataType::Record(&QUEUE_PROPS_T));
const CREATE_EVENT_QUEUE: RoutineForm = RoutineForm::new(&[
    QUEUE_NAME,
    STORAGE_CLAUSE,
    MULTIPLE_CONSUMERS,
    MAX_RETRIES,
    COMMENT,
    EVENT_PAYLOAD_TYPE,
    QUEUE_PROPERTIES,
    REPLICATION_MODE,
]);
const DROP_EVENT_QUEUE: RoutineForm = RoutineForm::new(&[QUEUE_NAME, FORCE]);

const REDRIVE: RoutineBody = |context, arguments| Box::pin(messages::redrive(context, arguments));

static PURGE_OPTIONS_T: PackageRecordType =
    PackageRecordType { name: "dbms_aqadm.aq$_purge_options_t", fields: &[BLOCK, DELIVERY_MODE] };

static QUEUE_PROPS_T: PackageRecordType = PackageRecordType {
    name: "dbms_aqadm.queue_props_t",
    fields: &[
        RETRY_DELAY.default(0),
        RETENTION_TIME.default(0),
        SORT_LIST,
        Parameter::integer("cache_hint"),
        RETENTION_TYPE,
    ],
};

pub(super) static TYPES: &[DataType] = &[DataType::Record(&PURGE_OPTIONS_T), DataType::Record(&QUEUE_PROPS_T)];

const fn routine(name: &'static str, summary: &'static str, flat: RoutineForm, action: RoutineAction) -> Routine {
    Routine { package: PACKAGE, name, summary, flat, manual: None, action }
}

pub(super) static ROUTINES: &[Routine] = &[
    routine(
        "create_queue_table",
        "Creates a table to hold queues",
        RoutineForm::new(&[
            QUEUE_TABLE.required(),
            PAYLOAD_TYPE,
            STORAGE_CLAUSE,
            SORT_LIST.preset(Preset::Text(queues::BY_TIME)),
            MULTIPLE_CONSUMERS,
            MESSAGE_GROUPING,
            COMMENT,
            AUTO_COMMIT,
            Parameter::integer("primary_instance"),
            Parameter::integer("secondary_instance"),
            Parameter::text("compatible"),
            NON_REPUDIATION,
            SECURE,
            REPLICATION_MODE,
            TABLE_COMMENT,
        ])
        .positional(13),
        procedure!(queues::create_table),
    ),
    routine(
        "drop_queue_table",
        "Drops a queue table",
        RoutineForm::new(&[QUEUE_TABLE.required(), FORCE, AUTO_COMMIT]),
        procedure!(queues::drop_table),
    ),
    routine(
        "create_queue",
        "Creates a queue; with no queue_table, also its table, and starts it",
        RoutineForm::new(&[
            QUEUE_NAME,
            QUEUE_TABLE,
            QUEUE_TYPE,
            MAX_RETRIES,
            RETRY_DELAY.default(0),
            RETENTION_TIME.default(0),
            DEPENDENCY_TRACKING,
            COMMENT,
            AUTO_COMMIT,
            DEDUP_WINDOW.default(pgaq_storage::QueueSettings::DEFAULT_DEDUP_SECONDS as i32),
            IF_NOT_EXISTS,
            MULTIPLE_CONSUMERS,
            SORT_LIST,
            PAYLOAD_TYPE,
            QUEUE_COMMENT,
        ])
        .positional(9),
        procedure!(queues::create),
    ),
    routine(
        "create_transactional_event_queue",
        "Creates a queue and its table, and starts it",
        CREATE_EVENT_QUEUE,
        procedure!(queues::create_event_queue),
    ),
    routine(
        "create_sharded_queue",
        "The older name of create_transactional_event_queue",
        CREATE_EVENT_QUEUE,
        procedure!(queues::create_event_queue),
    ),
    routine(
        "alter_queue",
        "Changes a queue's settings; NULL keeps one",
        RoutineForm::new(&[
            QUEUE_NAME,
            MAX_RETRIES,
            RETRY_DELAY,
            RETENTION_TIME,
            AUTO_COMMIT,
            COMMENT,
            DEDUP_WINDOW,
            QUEUE_COMMENT,
        ])
        .positional(6),
        procedure!(queues::alter),
    ),
    routine(
        "drop_queue",
        "Drops a queue and its messages",
        RoutineForm::new(&[QUEUE_NAME, AUTO_COMMIT, FORCE, IF_EXISTS]).positional(2),
        procedure!(queues::drop),
    ),
    routine(
        "drop_transactional_event_queue",
        "Drops a queue and its messages",
        DROP_EVENT_QUEUE,
        procedure!(queues::drop),
    ),
    routine(
        "drop_sharded_queue",
        "The older name of drop_transactional_event_queue",
        DROP_EVENT_QUEUE,
        procedure!(queues::drop),
    ),
    routine(
        "start_queue",
        "Allows enqueues, dequeues or both",
        RoutineForm::new(&[QUEUE_NAME, ENQUEUE, DEQUEUE]),
        procedure!(queues::start),
    ),
    routine(
        "stop_queue",
        "Forbids enqueues, dequeues or both",
        RoutineForm::new(&[QUEUE_NAME, ENQUEUE, DEQUEUE, WAIT]),
        procedure!(queues::stop),
    ),
    routine(
        "add_subscriber",
        "Adds a consumer that receives the messages its rule matches",
        RoutineForm::new(&[QUEUE_NAME, SUBSCRIBER, RULE, TRANSFORMATION, QUEUE_TO_QUEUE, DELIVERY_MODE]),
        procedure!(subscribers::add),
    ),
    routine(
        "alter_subscriber",
        "Replaces a subscriber's rule",
        RoutineForm::new(&[QUEUE_NAME, SUBSCRIBER, RULE, TRANSFORMATION]),
        procedure!(subscribers::alter),
    ),
    routine(
        "remove_subscriber",
        "Removes a subscriber and its claims on messages",
        RoutineForm::new(&[QUEUE_NAME, SUBSCRIBER]),
        procedure!(subscribers::remove),
    ),
    routine(
        "purge_queue_table",
        "Deletes the messages that match a condition",
        RoutineForm::new(&[QUEUE_TABLE.required(), PURGE_CONDITION, PURGE_OPTIONS]),
        procedure!(messages::purge),
    ),
    routine(
        "redrive",
        "Sends a queue's dead messages back",
        RoutineForm::new(&[QUEUE_NAME, CONDITION, CONSUMER_NAME])
            .positional(1)
            .results(&[Parameter::of("count", Type::Int8)]),
        RoutineAction::Run(REDRIVE),
    ),
    routine(
        "grant_queue_privilege",
        "Lets a role use a queue",
        RoutineForm::new(&[PRIVILEGE, QUEUE_NAME, GRANTEE, GRANT_OPTION]),
        procedure!(grants::grant_on_queue),
    ),
    routine(
        "revoke_queue_privilege",
        "Undoes a grant on a queue",
        RoutineForm::new(&[PRIVILEGE, QUEUE_NAME, GRANTEE]),
        procedure!(grants::revoke_on_queue),
    ),
    routine(
        "grant_system_privilege",
        "Lets a role use every queue",
        RoutineForm::new(&[PRIVILEGE, GRANTEE, ADMIN_OPTION]),
        procedure!(grants::grant_on_all),
    ),
    routine(
        "revoke_system_privilege",
        "Undoes a grant on every queue",
        RoutineForm::new(&[PRIVILEGE, GRANTEE]),
        procedure!(grants::revoke_on_all),
    ),
    routine(
        BACKUP,
        "Copies the store to a directory on the server, while it serves",
        RoutineForm::new(&[DIRECTORY]),
        procedure!(backup::run),
    ),
];

fn queue(context: &CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<Name> {
    ObjectKind::Queue.existing(arguments.text(&QUEUE_NAME), context.session)
}

fn table(context: &CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<Name> {
    ObjectKind::Table.existing(arguments.text(&QUEUE_TABLE), context.session)
}
