//! Oracle's dictionary views of queues, `dual`, and the views of the `aq` schema.

use std::sync::Arc;
use std::time::Duration;

use pgaq_storage::{Access, PayloadType, Queue, QueueTable};
use pgaq_values::Result;

use super::AQ;
use crate::context::QueryContext;
use crate::context::permit::denied;
use crate::schema::messages::upper;
use crate::tree::system_table::{SystemRows, SystemTable, WantedKeys, collected, names, record};

const QUEUES: &str = "owner name queue_table qid:int4 queue_type max_retries:int4 retry_delay:float8 enqueue_enabled
                      dequeue_enabled retention:float8 user_comment dedup_window:float8";
const QUEUE_TABLES: &str = "owner queue_table type object_type sort_order recipients user_comment";
const SUBSCRIBERS: &str = "owner queue_name queue_table consumer_name rule";

pub(super) fn tables() -> Vec<SystemTable> {
    use DictionaryScope::{All, Dba, User};
    vec![
        SystemTable::view("dual", "dummy=X").from(|_| collected([record! {}])),
        SystemTable::view("user_queues", QUEUES).keyed(&["name"], |cx, keys| queues(cx, keys, User)),
        SystemTable::view("all_queues", QUEUES).keyed(&["name"], |cx, keys| queues(cx, keys, All)),
        SystemTable::view("dba_queues", QUEUES).keyed(&["name"], |cx, keys| queues(cx, keys, Dba)),
        SystemTable::view("user_queue_tables", QUEUE_TABLES)
            .keyed(&["queue_table"], |cx, keys| queue_tables(cx, keys, User)),
        SystemTable::view("all_queue_tables", QUEUE_TABLES)
            .keyed(&["queue_table"], |cx, keys| queue_tables(cx, keys, All)),
        SystemTable::view("dba_queue_tables", QUEUE_TABLES)
            .keyed(&["queue_table"], |cx, keys| queue_tables(cx, keys, Dba)),
        SystemTable::view("user_queue_subscribers", SUBSCRIBERS)
            .keyed(&["queue_name"], |cx, keys| subscribers(cx, keys, User)),
        SystemTable::view("all_queue_subscribers", SUBSCRIBERS)
            .keyed(&["queue_name"], |cx, keys| subscribers(cx, keys, All)),
        SystemTable::view("dba_queue_subscribers", SUBSCRIBERS)
            .keyed(&["queue_name"], |cx, keys| subscribers(cx, keys, Dba)),
        SystemTable::view(
            "stats",
            "queue consumer ready:int8 delayed:int8 in_flight:int8 dead:int8 waiters:int8 oldest_ready_age:float8
             enqueued:int8 dequeued:int8",
        )
        .in_schema(AQ)
        .described("Counters, one row per queue and consumer")
        .keyed(&["queue"], stats),
        SystemTable::view(
            "holds",
            "queue consumer msgid:bytea pid:int4 held_since:timestamptz lease_until:timestamptz",
        )
        .in_schema(AQ)
        .described("One row per message that a transaction or a lease holds")
        .keyed(&["queue"], holds),
    ]
}

/// Whose objects a dictionary view shows: the caller's own, those on which it has a privilege, or everyone's.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DictionaryScope {
    User,
    All,
    Dba,
}

impl DictionaryScope {
    /// The caller's, if it may ask for this scope.
    pub(super) fn access(self, cx: &QueryContext) -> Result<&Access> {
        let access = cx.access()?;
        if self == DictionaryScope::Dba && !access.manages_any() {
            return Err(denied("permission denied for the dba_ views")
                .with_hint("They need MANAGE_ANY. The user_ and all_ views show what you own or may use."));
        }
        Ok(access)
    }

    fn admits(self, access: &Access, table: &QueueTable) -> bool {
        self != DictionaryScope::User || table.spec.owner == access.name()
    }

    fn queues(self, cx: &QueryContext, keys: WantedKeys<'_>) -> Result<Vec<Arc<Queue>>> {
        let access = self.access(cx)?;
        let queues = queues_among(cx, keys).into_iter();
        Ok(queues.filter(|it| self.admits(access, &it.table) && access.may_see(it)).collect())
    }
}

fn queues_among(cx: &QueryContext, keys: WantedKeys<'_>) -> Vec<Arc<Queue>> {
    let Some(keys) = keys else { return cx.engine().queues() };
    let mut queues: Vec<_> = names(keys).iter().filter_map(|name| cx.engine().queue(name)).collect();
    queues.sort_by_key(|queue| queue.id);
    queues
}

pub(super) fn yes_or_no(truth: bool) -> &'static str {
    if truth { "YES" } else { "NO" }
}

fn queues(cx: &QueryContext, keys: WantedKeys<'_>, scope: DictionaryScope) -> Result<SystemRows> {
    // For ever is the value of dbms_aqadm.infinite, so that it can be given back to alter_queue.
    let seconds = |length: Duration| if length == Duration::MAX { -1.0 } else { length.as_secs_f64() };
    collected(scope.queues(cx, keys)?.iter().map(|queue| {
        let settings = &queue.settings;
        record! {
            owner: upper(&queue.table.spec.owner),
            name: upper(&queue.name),
            queue_table: upper(&queue.table.name),
            qid: i32::try_from(queue.id).ok(),
            queue_type: if queue.exception { "EXCEPTION_QUEUE" } else { "NORMAL_QUEUE" },
            max_retries: settings.max_retries.map(|retries| i32::try_from(retries).unwrap_or(i32::MAX)),
            retry_delay: settings.retry_delay.as_secs_f64(),
            enqueue_enabled: yes_or_no(queue.enqueue_enabled),
            dequeue_enabled: yes_or_no(queue.dequeue_enabled),
            retention: seconds(settings.retention),
            user_comment: settings.comment.as_deref(),
            dedup_window: seconds(settings.dedup_window),
        }
    }))
}

fn queue_tables(cx: &QueryContext, keys: WantedKeys<'_>, scope: DictionaryScope) -> Result<SystemRows> {
    let access = scope.access(cx)?;
    let shows = |table: &QueueTable| scope.admits(access, table) && cx.engine().may_see_table(access, table);
    let named = |keys| names(keys).iter().filter_map(|name| cx.engine().table(name)).collect();
    collected(keys.map_or_else(|| cx.engine().tables(), named).iter().filter(|table| shows(table)).map(|table| {
        let payload = &table.spec.payload_type;
        let object_type = match payload {
            PayloadType::Raw | PayloadType::Json => None,
            PayloadType::JmsText => Some(payload.name().to_owned()),
            PayloadType::User(ty) => Some(format!("{}.{}", ty.owner, ty.name).to_uppercase()),
        };
        record! {
            owner: upper(&table.spec.owner),
            queue_table: upper(&table.name),
            type: if object_type.is_some() { "OBJECT" } else { payload.name() },
            object_type: object_type,
            sort_order: &*table.spec.sort_list,
            recipients: if table.spec.multiple_consumers { "MULTIPLE" } else { "SINGLE" },
            user_comment: table.spec.comment.as_deref(),
        }
    }))
}

fn subscribers(cx: &QueryContext, keys: WantedKeys<'_>, scope: DictionaryScope) -> Result<SystemRows> {
    collected(scope.queues(cx, keys)?.iter().flat_map(|queue| {
        queue.subscribers.iter().map(|subscriber| {
            record! {
                owner: upper(&queue.table.spec.owner),
                queue_name: upper(&queue.name),
                queue_table: upper(&queue.table.name),
                consumer_name: upper(&subscriber.name),
                rule: subscriber.rule.as_deref(),
            }
        })
    }))
}

fn stats(cx: &QueryContext, keys: WantedKeys<'_>) -> Result<SystemRows> {
    let count = |count: u64| i64::try_from(count).unwrap_or(i64::MAX);
    collected(cx.block_on(cx.engine().stats(cx.access()?, &queues_among(cx, keys)))?.iter().map(|stats| {
        record! {
            queue: &*stats.queue,
            consumer: stats.consumer.as_deref(),
            ready: count(stats.ready),
            delayed: count(stats.delayed),
            in_flight: count(stats.in_flight),
            dead: count(stats.dead),
            waiters: count(stats.waiters),
            oldest_ready_age: stats.oldest_ready_age.map(|age| age.as_secs_f64()),
            enqueued: count(stats.enqueued),
            dequeued: count(stats.dequeued),
        }
    }))
}

fn holds(cx: &QueryContext, keys: WantedKeys<'_>) -> Result<SystemRows> {
    let (engine, access, queues) = (cx.engine(), cx.access()?, queues_among(cx, keys));
    let all = engine.holds(access, &queues).into_iter().chain(cx.block_on(engine.leases(access, &queues))?);
    Ok(Box::new(all.map(|hold| {
        record! {
            queue: &*hold.queue,
            consumer: hold.consumer.as_deref(),
            msgid: hold.id,
            pid: hold.pid,
            held_since: hold.since,
            lease_until: hold.lease_until,
        }
    })))
}
