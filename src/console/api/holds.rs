//! Who holds which of a queue's messages.

use axum::Json;
use axum::extract::Path;
use pgaq_storage::HoldInfo;
use pgaq_values::{Rows, Value};
use serde_json::json;

use super::{epoch_ms, readable_queue, sql};
use crate::console::HttpError;
use crate::console::auth::HttpCaller;

const MAX_HOLDS: usize = 200;

const HOLDERS: &str =
    "SELECT pid, usename, application_name, client_addr::text, state FROM pg_stat_activity WHERE pid = ANY($1)";

pub async fn list(caller: HttpCaller, Path(queue): Path<String>) -> Result<Json<serde_json::Value>, HttpError> {
    let queue = readable_queue(&caller, &queue)?;
    let mut holds = caller.engine().holds_of(&caller.access, &queue.name, MAX_HOLDS).await?;
    holds.sort_by_key(|hold| (hold.since, hold.id));
    let pids: Vec<_> = holds.iter().filter_map(|hold| hold.pid).map(Value::Int4).collect();
    let sessions =
        if pids.is_empty() { Rows::default() } else { sql::run(&caller, HOLDERS, vec![Value::Array(pids)]).await? };
    let row = |hold: &HoldInfo| {
        let session = sessions.iter().find(|session| session[0] == Value::from(hold.pid));
        let column = |index: usize| session.and_then(|session| session[index].as_str());
        json!({
            "id": hold.id.to_string(),
            "consumer": hold.consumer,
            "since": epoch_ms(hold.since),
            "lease_until": hold.lease_until.map(epoch_ms),
            "pid": hold.pid,
            "role": column(1),
            "application": column(2),
            "address": column(3),
            "state": column(4),
        })
    };
    Ok(Json(holds.iter().map(row).collect()))
}
