//! What the console's buttons do. Each is one call of a routine, which checks the privilege.

use axum::Json;
use axum::extract::Path;
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use pgaq_storage::{MessageId, Name, Queue};
use pgaq_values::Value;
use serde::Deserialize;
use serde_json::json;

use super::{consumer_name, message_id, sql, visible_queue};
use crate::console::HttpError;
use crate::console::auth::HttpCaller;
use crate::console::http::Posted;

type Outcome = Result<Json<serde_json::Value>, HttpError>;

const ENQUEUE: &str = "SELECT dbms_aq.enqueue($1, $2, priority => $3::int4, correlation => $4::text, \
    delay => $5::float8, expiration => $6::float8, recipient_list => $7::text[])";
const START: &str = "CALL dbms_aqadm.start_queue($1, $2, $3)";
const STOP: &str = "CALL dbms_aqadm.stop_queue($1, $2, $3)";
const REDRIVE: &str = "SELECT dbms_aqadm.redrive($1, condition => $2::text, consumer_name => $3::text)";
const PURGE: &str = "CALL dbms_aqadm.purge_queue_table($1, $2)";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestMessage {
    /// In base64.
    payload: String,
    priority: Option<i32>,
    correlation: Option<String>,
    delay: Option<f64>,
    expiration: Option<f64>,
    recipients: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QueueDirections {
    enqueue: bool,
    dequeue: bool,
}

/// The messages that a redrive or a purge acts on. A misspelt field is refused, since ignoring it would select more.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MessageSelection {
    /// The queue's dead letters rather than its own messages. A redrive takes no others.
    #[serde(default)]
    dead: bool,
    id: Option<String>,
    consumer: Option<String>,
}

impl MessageSelection {
    fn parts(&self) -> Result<(Option<MessageId>, Option<Name>), HttpError> {
        Ok((self.id.as_deref().map(message_id).transpose()?, self.consumer.as_deref().map(consumer_name).transpose()?))
    }
}

pub async fn send(caller: HttpCaller, Path(queue): Path<String>, Posted(message): Posted<TestMessage>) -> Outcome {
    let queue = visible_queue(&caller, &queue)?;
    let TestMessage { payload, priority, correlation, delay, expiration, recipients } = message;
    let payload = STANDARD.decode(payload).map_err(|_| HttpError::bad_request("the payload is not base64"))?;
    if correlation.as_ref().is_some_and(|text| text.contains('\0')) {
        return Err(HttpError::bad_request("a correlation cannot hold a NUL character, as no SQL text can"));
    }
    let recipients = recipients.map(|names| Value::Array(names.into_iter().map(Value::Text).collect()));
    let arguments = vec![
        (*queue.name).into(),
        payload.into(),
        priority.into(),
        correlation.into(),
        delay.into(),
        expiration.into(),
        recipients.into(),
    ];
    let id = match act(&caller, &queue, "send", ENQUEUE, arguments).await? {
        Value::Bytea(id) => Some(const_hex::encode(id)),
        _ => None,
    };
    Ok(Json(json!({ "id": id })))
}

pub async fn start(
    caller: HttpCaller,
    Path(queue): Path<String>,
    Posted(directions): Posted<QueueDirections>,
) -> Outcome {
    switch(&caller, &queue, "start", START, directions).await
}

pub async fn stop(
    caller: HttpCaller,
    Path(queue): Path<String>,
    Posted(directions): Posted<QueueDirections>,
) -> Outcome {
    switch(&caller, &queue, "stop", STOP, directions).await
}

async fn switch(
    caller: &HttpCaller,
    queue: &str,
    action: &str,
    call: &'static str,
    directions: QueueDirections,
) -> Outcome {
    let queue = visible_queue(caller, queue)?;
    let arguments = vec![(*queue.name).into(), directions.enqueue.into(), directions.dequeue.into()];
    act(caller, &queue, action, call, arguments).await?;
    Ok(Json(json!({})))
}

pub async fn redrive(
    caller: HttpCaller,
    Path(queue): Path<String>,
    Posted(selection): Posted<MessageSelection>,
) -> Outcome {
    let queue = visible_queue(&caller, &queue)?;
    let (id, consumer) = selection.parts()?;
    let condition = id.map(|id| format!("msgid = '\\x{id}'::bytea"));
    let arguments = vec![(*queue.name).into(), condition.into(), consumer.as_deref().into()];
    let count = act(&caller, &queue, "redrive", REDRIVE, arguments).await?;
    Ok(Json(json!({ "count": count.as_i64() })))
}

/// The routine works on a whole queue table, so the condition always names the queue.
pub async fn purge(
    caller: HttpCaller,
    Path(queue): Path<String>,
    Posted(selection): Posted<MessageSelection>,
) -> Outcome {
    let queue = visible_queue(&caller, &queue)?;
    let (id, consumer) = selection.parts()?;
    let place = if selection.dead && !queue.exception {
        format!("msg_state = 'EXPIRED' AND {}", is_named("original_queue_name", &queue.name))
    } else {
        is_named("queue", &queue.name)
    };
    let tests = [
        id.map(|id| format!("msg_id = '\\x{id}'::bytea")),
        Some(place),
        consumer.map(|name| is_named("consumer_name", &name)),
    ];
    let condition = tests.into_iter().flatten().collect::<Vec<_>>().join(" AND ");
    act(&caller, &queue, "purge", PURGE, vec![(*queue.table.name).into(), condition.into()]).await?;
    Ok(Json(json!({})))
}

/// A condition takes no parameters. That is safe, since a `Name` holds no quote or backslash.
fn is_named(column: &str, name: &Name) -> String {
    format!("{column} = '{}'", pgaq_query::shown_name(name))
}

/// Returns the routine's result, or NULL if it has none.
async fn act(
    caller: &HttpCaller,
    queue: &Queue,
    action: &str,
    call: &'static str,
    arguments: Vec<Value>,
) -> Result<Value, HttpError> {
    let rows = sql::run(caller, call, arguments).await?;
    tracing::info!(role = caller.access.name(), client = %caller.peer.address, queue = %queue.name, action, "the console acted");
    Ok(rows.into_values().into_iter().next().unwrap_or_default())
}
