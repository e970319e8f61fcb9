//! Creating, changing, starting, stopping and dropping queues and queue tables.

use pgaq_storage::{Directions, Queue, QueueChanges, QueueSettings, TableSpec};
use pgaq_values::text::excerpt;
use pgaq_values::{Error, Notice};

use super::*;
use crate::packages::names;

pub(super) const BY_TIME: &str = "ENQ_TIME";
const BY_PRIORITY: &str = "PRIORITY,ENQ_TIME";
const SORT_LISTS: &[&str] = &[
    BY_TIME,
    "COMMIT_TIME",
    "PRIORITY",
    BY_PRIORITY,
    "PRIORITY,COMMIT_TIME",
    "ENQ_TIME,PRIORITY",
    "COMMIT_TIME,PRIORITY",
];

/// A queue made the short way gives up on a message, so that a bad one cannot hold up a worker for ever.
const SHORT_WAY_MAX_RETRIES: u32 = 20;
const MAX_COMMENT_CHARACTERS: usize = 4000;

pub(super) async fn create_table(context: &mut CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<()> {
    let (name, owner) = ObjectKind::Table.new_name(arguments.text(&QUEUE_TABLE), context)?;
    arguments.require_defaults(&[MESSAGE_GROUPING, NON_REPUDIATION, SECURE, REPLICATION_MODE])?;
    let comment = comment(arguments, &[TABLE_COMMENT, MESSAGE_GROUPING])?;
    let spec = table_spec(context, arguments, owner, &PAYLOAD_TYPE, arguments.text(&SORT_LIST).unwrap_or(BY_TIME))?;
    Ok(context.session.create_table(&name, TableSpec { comment, ..spec }).await?)
}

pub(super) async fn drop_table(context: &mut CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<()> {
    let table = table(context, arguments)?;
    Ok(context.session.drop_table(&table, arguments.flag(&FORCE)).await?)
}

pub(super) async fn create(context: &mut CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<()> {
    let (name, owner) = ObjectKind::Queue.new_name(arguments.text(&QUEUE_NAME), context)?;
    arguments.require_defaults(&[DEPENDENCY_TRACKING])?;
    let exception =
        arguments.choice(&QUEUE_TYPE, &[(c::NORMAL_QUEUE, false), (c::EXCEPTION_QUEUE, true)])? == Some(true);
    let conflict = |message: String, hint| Err(Error::new(Kind::InvalidParameterValue, message).with_hint(hint));
    let created = if arguments.text(&QUEUE_TABLE).is_some() {
        let of_table = [MULTIPLE_CONSUMERS, SORT_LIST, PAYLOAD_TYPE];
        if let Some(option) = of_table.iter().find(|option| !arguments.value(option).is_null()) {
            let message = format!("{} cannot be given together with queue_table", option.name);
            return conflict(message, "Pass it to dbms_aqadm.create_queue_table.");
        }
        let table = table(context, arguments)?;
        let table_owner = ObjectKind::Table.table(&table, context.session)?.spec.owner.clone();
        if let Some(owner) = owner.filter(|owner| *owner != table_owner) {
            let message = format!("a queue of \"{owner}\" cannot be in a queue table of \"{table_owner}\"");
            return conflict(message, "A queue belongs to the owner of its table. Leave out the qualifier.");
        }
        context.session.create_queue(&name, &table, exception, settings(arguments, None)?).await
    } else if exception {
        return conflict(
            "an exception queue needs a queue_table".into(),
            "Name the table of the queues that it serves.",
        );
    } else {
        let spec =
            table_spec(context, arguments, owner, &PAYLOAD_TYPE, arguments.text(&SORT_LIST).unwrap_or(BY_PRIORITY))?;
        context.session.create_queue_with_table(&name, spec, settings(arguments, Some(SHORT_WAY_MAX_RETRIES))?).await
    };
    // `if_not_exists` does not excuse a queue of that name that the caller may not use.
    let is_foreign = |queue: &Queue| !context.session.access().may_see(queue);
    match created.map_err(Error::from) {
        Err(error)
            if error.kind() == Kind::QueueExists
                && context.session.engine().queue(&name).as_deref().is_some_and(is_foreign) =>
        {
            Err(error.with_hint("It belongs to another role. Choose another name."))
        }
        created => skip_if(created, arguments.flag(&IF_NOT_EXISTS), Kind::QueueExists, context),
    }
}

/// The short way, with the parameters of Oracle's newer kind of queue.
pub(super) async fn create_event_queue(context: &mut CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<()> {
    let (name, owner) = ObjectKind::Queue.new_name(arguments.text(&QUEUE_NAME), context)?;
    let properties = arguments.record(&QUEUE_PROPERTIES);
    arguments.require_defaults(&[REPLICATION_MODE])?;
    properties.require_defaults(&[RETENTION_TYPE])?;
    let sort_list = properties.text(&SORT_LIST).unwrap_or(BY_PRIORITY);
    let spec = table_spec(context, arguments, owner, &EVENT_PAYLOAD_TYPE, sort_list)?;
    let QueueSettings { retry_delay, retention, .. } = settings(properties, None)?;
    let settings = QueueSettings { retry_delay, retention, ..settings(arguments, Some(SHORT_WAY_MAX_RETRIES))? };
    Ok(context.session.create_queue_with_table(&name, spec, settings).await?)
}

pub(super) async fn alter(context: &mut CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<()> {
    let queue = queue(context, arguments)?;
    Ok(context.session.alter_queue(&queue, changes(arguments)?).await?)
}

pub(super) async fn drop(context: &mut CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<()> {
    let dropped = match queue(context, arguments) {
        Ok(queue) => context.session.drop_queue(&queue, arguments.flag(&FORCE)).await.map_err(Error::from),
        Err(error) => Err(error),
    };
    skip_if(dropped, arguments.flag(&IF_EXISTS), Kind::NoSuchQueue, context)
}

pub(super) async fn start(context: &mut CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<()> {
    let queue = queue(context, arguments)?;
    Ok(context.session.start_queue(&queue, directions(arguments)).await?)
}

pub(super) async fn stop(context: &mut CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<()> {
    let queue = queue(context, arguments)?;
    Ok(context.session.stop_queue(&queue, directions(arguments), arguments.flag(&WAIT)).await?)
}

/// Turns the error that `if_exists` or `if_not_exists` expects into a notice.
fn skip_if(outcome: Result<()>, tolerant: bool, expected: Kind, context: &mut CallContext<'_>) -> Result<()> {
    match outcome {
        Err(error) if tolerant && error.kind() == expected => {
            context.notices.push(Notice::new(format!("{}, skipping", error.message())));
            Ok(())
        }
        outcome => outcome,
    }
}

fn directions(arguments: RoutineArguments<'_>) -> Directions {
    Directions { enqueue: arguments.flag(&ENQUEUE), dequeue: arguments.flag(&DEQUEUE) }
}

/// The comment, under Oracle's name or in one of Tibero's places.
fn comment(arguments: RoutineArguments<'_>, elsewhere: &[Parameter]) -> Result<Option<String>> {
    let comment = arguments.text(&COMMENT).or_else(|| elsewhere.iter().find_map(|place| arguments.text(place)));
    if comment.is_some_and(|comment| comment.chars().nth(MAX_COMMENT_CHARACTERS).is_some()) {
        let message = format!("a comment may have at most {MAX_COMMENT_CHARACTERS} characters");
        return Err(Error::new(Kind::ProgramLimitExceeded, message));
    }
    Ok(comment.map(String::from))
}

fn table_spec(
    context: &CallContext<'_>,
    arguments: RoutineArguments<'_>,
    owner: Option<String>,
    payload_type: &Parameter,
    sort_list: &str,
) -> Result<TableSpec> {
    Ok(TableSpec {
        owner: owner.unwrap_or_else(|| context.user.into()),
        payload_type: names::named_payload_type(arguments.text(payload_type).unwrap_or_default(), context.session)?,
        sort_list: standard_sort_list(sort_list)?,
        multiple_consumers: arguments.flag(&MULTIPLE_CONSUMERS),
        comment: None,
    })
}

fn standard_sort_list(written: &str) -> Result<String> {
    let sort_list = written.split(',').map(str::trim).collect::<Vec<_>>().join(",").to_ascii_uppercase();
    if !SORT_LISTS.contains(&sort_list.as_str()) {
        let hint = "Give ENQ_TIME, COMMIT_TIME or PRIORITY, or PRIORITY and one of the times with a comma between.";
        return Err(SORT_LIST.out_of_range(format_args!("\"{}\"", excerpt(written))).with_hint(hint));
    }
    Ok(sort_list)
}

fn changes(arguments: RoutineArguments<'_>) -> Result<QueueChanges> {
    let limit = |retries: i32| match retries {
        c::INFINITE => Ok(None),
        _ => u32::try_from(retries).map(Some).map_err(|_| MAX_RETRIES.out_of_range(retries)),
    };
    Ok(QueueChanges {
        max_retries: arguments.integer(&MAX_RETRIES).map(limit).transpose()?,
        retry_delay: arguments.duration(&RETRY_DELAY)?,
        retention: arguments.duration(&RETENTION_TIME)?,
        dedup_window: arguments.duration(&DEDUP_WINDOW)?,
        comment: comment(arguments, &[QUEUE_COMMENT, QUEUE_TYPE])?,
    })
}

fn settings(arguments: RoutineArguments<'_>, default_max_retries: Option<u32>) -> Result<QueueSettings> {
    let (given, default) = (changes(arguments)?, QueueSettings::default());
    Ok(QueueSettings {
        max_retries: given.max_retries.unwrap_or(default_max_retries),
        retry_delay: given.retry_delay.unwrap_or(default.retry_delay),
        retention: given.retention.unwrap_or(default.retention),
        dedup_window: given.dedup_window.unwrap_or(default.dedup_window),
        comment: given.comment,
    })
}
