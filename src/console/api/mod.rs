//! The JSON that the console's page asks for. `web/types.d.ts` has the same shapes.

mod actions;
mod holds;
mod messages;
mod overview;
mod search;
mod sql;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::{get, post};
use pgaq_storage::{MessageId, Name, Privilege, Queue, Timestamp};
use pgaq_values::text::parse_message_id;
use pgaq_values::{Error, Kind};

use super::auth::{self, HttpCaller};
use super::{Console, HttpError};

const MAX_BODY_BYTES: usize = 8 << 10;
/// A test message of 1 MiB in base64, with its options.
const MAX_MESSAGE_BODY_BYTES: usize = 3 << 19;

pub fn routes() -> Router<Arc<Console>> {
    Router::new()
        .route("/login", post(auth::sign_in))
        .route("/logout", post(auth::sign_out))
        .route("/overview", get(overview::show))
        .route("/queues/{queue}/holds", get(holds::list))
        .route("/queues/{queue}/messages", get(messages::page))
        .route("/queues/{queue}/messages/{id}", get(messages::payload))
        .route("/queues/{queue}/send", post(actions::send).layer(DefaultBodyLimit::max(MAX_MESSAGE_BODY_BYTES)))
        .route("/queues/{queue}/start", post(actions::start))
        .route("/queues/{queue}/stop", post(actions::stop))
        .route("/queues/{queue}/redrive", post(actions::redrive))
        .route("/queues/{queue}/purge", post(actions::purge))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
}

/// A queue that the role may not see is reported like one that does not exist.
fn visible_queue(caller: &HttpCaller, name: &str) -> Result<Arc<Queue>, HttpError> {
    let queue = Name::parse(name).and_then(|name| caller.engine().queue(&name));
    queue.filter(|queue| caller.access.may_see(queue)).ok_or_else(|| {
        HttpError::new(StatusCode::NOT_FOUND, format!("queue \"{name}\" does not exist, or this role may not see it"))
    })
}

/// Refuses a queue that the role may see but not read. The engine would only show no rows, as for an empty queue.
fn readable_queue(caller: &HttpCaller, name: &str) -> Result<Arc<Queue>, HttpError> {
    let queue = visible_queue(caller, name)?;
    if !caller.access.may(Privilege::Dequeue, &queue) {
        let message = format!("reading queue \"{}\" needs the DEQUEUE privilege", queue.name);
        return Err(Error::new(Kind::InsufficientPrivilege, message).into());
    }
    Ok(queue)
}

fn message_id(text: &str) -> Result<MessageId, HttpError> {
    parse_message_id(text.trim().as_bytes()).ok_or_else(|| HttpError::bad_request("a message id is 32 hex digits"))
}

fn consumer_name(text: &str) -> Result<Name, HttpError> {
    Name::parse(text.trim()).ok_or_else(|| HttpError::bad_request(format!("\"{text}\" is not a consumer's name")))
}

/// A moment as JavaScript counts it.
fn epoch_ms(Timestamp(microseconds): Timestamp) -> i64 {
    microseconds / 1000
}
