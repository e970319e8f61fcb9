//! The engine's errors as clients see them: a kind for each, and a hint where there is a way out.

use pgaq_common::{Error as Engine, Interruption};

use crate::{Error, Kind};

impl From<Interruption> for Error {
    fn from(why: Interruption) -> Error {
        let ending = |kind, message| Error::new(kind, message).fatal();
        match why {
            Interruption::Cancelled => Error::new(Kind::QueryCanceled, "canceling statement due to user request"),
            Interruption::TimedOut => Error::new(Kind::QueryCanceled, "canceling statement due to statement timeout"),
            Interruption::Disconnected => ending(Kind::ConnectionFailure, "connection to client lost"),
            Interruption::Terminated => {
                ending(Kind::AdminShutdown, "terminating connection due to administrator command")
            }
            Interruption::ShuttingDown => {
                ending(Kind::AdminShutdown, "terminating connection because the server is shutting down")
            }
        }
    }
}

impl From<Engine> for Error {
    fn from(error: Engine) -> Error {
        match error {
            Engine::Interrupted(why) => why.into(),
            Engine::Condition { id, source } => {
                cause(source).prefixed(format_args!("the condition failed on message {id}")).with_hint(
                    "Make the condition safe for every message, as with CASE, or dequeue that message by its msgid.",
                )
            }
            Engine::Payload(source) => cause(source),
            Engine::Rule { subscriber, source } => cause(source)
                .prefixed(format_args!("the rule of subscriber \"{subscriber}\" failed"))
                .with_hint("Change the rule with dbms_aqadm.alter_subscriber, or give a recipient_list."),
            error => {
                let mut mapped = Error::new(kind(&error), error.to_string());
                if let Some(hint) = hint(&error) {
                    mapped = mapped.with_hint(hint);
                }
                if matches!(error, Engine::Failed(_) | Engine::Closed) { mapped.fatal() } else { mapped }
            }
        }
    }
}

fn cause(source: pgaq_common::ConditionError) -> Error {
    source.downcast::<Error>().map_or_else(|other| Error::internal(other.to_string()), |error| *error)
}

fn kind(error: &Engine) -> Kind {
    match error {
        Engine::NoSuchQueue(_) => Kind::NoSuchQueue,
        Engine::NoSuchTable(_) => Kind::NoSuchQueueTable,
        Engine::NotSubscriber { .. } => Kind::NotSubscriber,
        Engine::QueueExists(_) => Kind::QueueExists,
        Engine::TableExists(_) => Kind::QueueTableExists,
        Engine::AlreadySubscriber { .. } => Kind::AlreadySubscriber,
        Engine::ReservedName(_) => Kind::BadQueueName,
        Engine::Denied { .. } | Engine::RoleDropped => Kind::InsufficientPrivilege,
        Engine::NoSuchRole(_) => Kind::UndefinedObject,
        Engine::NoSuchType(_) => Kind::NoSuchType,
        Engine::RoleExists(_) => Kind::DuplicateObject,
        Engine::TypeExists(_) => Kind::TypeExists,
        Engine::RoleInUse { .. } => Kind::ObjectInUse,
        Engine::TypeInUse { .. } => Kind::TypeInUse,
        Engine::DiskFull { .. } => Kind::DiskFull,
        Engine::Unusable { .. } => Kind::InvalidParameterValue,
        Engine::EnqueueStopped(_) => Kind::EnqueueStopped,
        Engine::DequeueStopped(_) => Kind::DequeueStopped,
        Engine::QueueStarted(_) => Kind::QueueStarted,
        Engine::TableHasQueues(_) => Kind::TableHasQueues,
        Engine::OpenTransactions(_) | Engine::OwnTransaction(_) => Kind::OpenTransactions,
        Engine::NoRecipients(_) => Kind::NoRecipients,
        Engine::EnqueueIntoExceptionQueue(_) => Kind::EnqueueIntoExceptionQueue,
        Engine::StartExceptionQueue(_) => Kind::StartExceptionQueue,
        Engine::QueuePrepared { .. } | Engine::DefaultExceptionQueue(_) | Engine::StaleReceipt(_) => {
            Kind::ObjectNotInPrerequisiteState
        }
        Engine::BadExceptionQueue { .. } | Engine::LeaseWithoutRemoval | Engine::MalformedReceipt => {
            Kind::InvalidParameterValue
        }
        Engine::ConsumerMissing(_) => Kind::ConsumerMissing,
        Engine::SingleConsumer(_) => Kind::SingleConsumerQueue,
        Engine::RecipientTwice(_) => Kind::RecipientTwice,
        Engine::LockedImmediate => Kind::BadVisibility,
        Engine::Deadlock => Kind::DeadlockDetected,
        Engine::NoSuchPrepared(_) => Kind::UndefinedObject,
        Engine::PreparedExists(_) => Kind::DuplicateObject,
        Engine::TooLarge { .. } => Kind::ProgramLimitExceeded,
        Engine::Condition { .. } | Engine::Rule { .. } | Engine::Payload(_) => Kind::DataException,
        Engine::Interrupted(_) => Kind::QueryCanceled,
        Engine::Locked(_) => Kind::ObjectInUse,
        Engine::NewerFormat { .. } | Engine::Damaged(_) => Kind::DataCorrupted,
        Engine::Io(_) | Engine::Failed(_) => Kind::IoError,
        Engine::Closed => Kind::AdminShutdown,
    }
}

fn hint(error: &Engine) -> Option<String> {
    Some(match error {
        Engine::NoSuchQueue(queue) => format!("Create it with CALL dbms_aqadm.create_queue('{queue}')."),
        Engine::NoSuchTable(table) => format!("Create it with CALL dbms_aqadm.create_queue_table('{table}')."),
        Engine::NotSubscriber { .. } => "The view user_queue_subscribers lists the subscribers.".into(),
        Engine::QueueExists(_) => "Choose another name, or pass if_not_exists => true.".into(),
        Engine::TableExists(_) => "Choose another name, or drop it with dbms_aqadm.drop_queue_table.".into(),
        Engine::AlreadySubscriber { .. } => "Change its rule with dbms_aqadm.alter_subscriber.".into(),
        Engine::ReservedName(_) => "Choose a name that starts with neither aq$ nor pg_.".into(),
        Engine::EnqueueStopped(queue) | Engine::DequeueStopped(queue) => {
            format!("Start it with CALL dbms_aqadm.start_queue('{queue}').")
        }
        Engine::QueueStarted(queue) => {
            format!("Stop it with CALL dbms_aqadm.stop_queue('{queue}'), or pass force => true.")
        }
        Engine::TableHasQueues(_) => "Drop its queues first, or pass force => true.".into(),
        Engine::OpenTransactions(_) => "Pass wait => true. The view aq.holds shows who holds messages.".into(),
        Engine::OwnTransaction(_) => "Commit or roll back this connection's transaction first.".into(),
        Engine::QueuePrepared { .. } => "Finish it with COMMIT PREPARED or ROLLBACK PREPARED first.".into(),
        Engine::NoRecipients(_) => {
            "Give a recipient_list, or add a subscriber whose rule matches with dbms_aqadm.add_subscriber.".into()
        }
        Engine::EnqueueIntoExceptionQueue(_) => {
            "Messages reach an exception queue only by expiring or by running out of retries.".into()
        }
        Engine::StartExceptionQueue(_) => "Pass enqueue => false.".into(),
        Engine::DefaultExceptionQueue(_) => "It is dropped with its queue table.".into(),
        Engine::BadExceptionQueue { table, .. } => {
            format!("Create one with dbms_aqadm.create_queue(name, '{table}', dbms_aqadm.exception_queue).")
        }
        Engine::ConsumerMissing(_) => "Pass consumer_name, or 'queue:consumer' to dbms_aq.listen.".into(),
        Engine::SingleConsumer(_) => {
            "Name no consumer. Only a normal queue with multiple_consumers => true has any.".into()
        }
        Engine::RecipientTwice(_) => "List each recipient once. Names ignore case.".into(),
        Engine::LockedImmediate => "A lock lasts until the transaction ends, so use ON_COMMIT.".into(),
        Engine::LeaseWithoutRemoval => "Use dequeue_mode REMOVE or REMOVE_NODATA with a lease.".into(),
        Engine::MalformedReceipt => "Pass the receipt column of a dequeue with a lease, unchanged.".into(),
        Engine::StaleReceipt(_) => {
            "Another worker may have the message now. Use dbms_aq.extend_lease to keep it during long jobs.".into()
        }
        Engine::Denied { needs, .. } => format!("Only {needs} may do this."),
        Engine::TypeExists(_) => "Use CREATE OR REPLACE TYPE, or choose another name.".into(),
        Engine::TypeInUse { user, .. } => format!("Drop {user} first."),
        Engine::DiskFull { .. } => "Dequeue or purge messages, or free space on the disk, and try again.".into(),
        Engine::Deadlock => "Retry the transaction, and enqueue dedup keys in the same order everywhere.".into(),
        _ => return None,
    })
}
