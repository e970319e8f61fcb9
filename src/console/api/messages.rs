//! The message browser. A request does a bounded amount of work at any depth, and says where to go on from.

use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use pgaq_storage::{Interrupt, Message, MessageId, Name, Queue, ScanRequest, View};
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::search::{Bookmark, BrowserSearch, Criteria, ShownState};
use super::{epoch_ms, message_id, readable_queue, visible_queue};
use crate::console::HttpError;
use crate::console::auth::HttpCaller;

/// A page goes past this only to finish a message that has several consumers.
const PAGE_ROWS: usize = 25;
/// A search that has not filled its page answers after this many rows or this long.
const STEP_ROWS: usize = 50_000;
const STEP_TIME: Duration = Duration::from_millis(200);
const BATCH_ROWS: usize = 1024;
const PREVIEW_BYTES: usize = 160;
/// A larger payload is not read just for its preview.
const PREVIEWED_PAYLOAD_BYTES: usize = 256 << 10;

#[derive(Default, Serialize)]
pub struct Page {
    rows: Vec<MessageRow>,
    examined: usize,
    /// The search stopped short of a whole page, and of the end.
    partial: bool,
    next: Option<String>,
    #[serde(skip)]
    last_examined: Option<Bookmark>,
}

#[derive(Serialize)]
struct MessageRow {
    #[serde(skip)]
    key: MessageId,
    id: String,
    queue: Name,
    consumer: Option<Name>,
    state: ShownState,
    priority: i32,
    correlation: Option<String>,
    attempts: u32,
    enqueued_at: i64,
    enqueued_by: String,
    delayed_until: Option<i64>,
    dequeued_at: Option<i64>,
    expiration: Option<f64>,
    original_queue: Option<Name>,
    reason: Option<&'static str>,
    size: Option<usize>,
    /// The payload's first bytes, in base64.
    preview: Option<String>,
}

impl MessageRow {
    fn of(message: &Message) -> MessageRow {
        MessageRow {
            key: message.id(),
            id: message.id().to_string(),
            queue: message.queue().name.clone(),
            consumer: message.consumer().cloned(),
            state: ShownState::of(message),
            priority: message.priority(),
            correlation: message.correlation().map(str::to_owned),
            attempts: message.attempts(),
            enqueued_at: epoch_ms(message.enqueued_at()),
            enqueued_by: message.enqueued_by().to_owned(),
            delayed_until: message.delayed_until().map(epoch_ms),
            dequeued_at: message.dequeued_at().map(epoch_ms),
            expiration: message.expiration().map(|duration| duration.as_secs_f64()),
            original_queue: message.original_queue().cloned(),
            reason: message.death().map(pgaq_query::death_name),
            size: message.payload_size(),
            preview: message.payload().map(preview),
        }
    }
}

impl Page {
    /// Examines messages until the page is full or the step is over, which sets `next`.
    fn take(
        &mut self,
        messages: &[Message],
        search: &BrowserSearch,
        is_late: impl Fn() -> bool,
    ) -> Result<(), HttpError> {
        for message in messages.iter().filter(|message| search.is_new(message)) {
            let (here, is_full) = (Bookmark::at(message), self.rows.len() >= PAGE_ROWS);
            if self.last_examined.replace(here).is_some_and(|last| last != here)
                && (is_full || self.examined >= STEP_ROWS || is_late())
            {
                (self.next, self.partial) = (Some(here.text()), !is_full);
                break;
            }
            self.examined += 1;
            if search.matches(message)? {
                self.rows.push(MessageRow::of(message));
            }
        }
        Ok(())
    }
}

pub async fn page(
    caller: HttpCaller,
    Path(queue): Path<String>,
    Query(criteria): Query<Criteria>,
) -> Result<Json<Page>, HttpError> {
    let queue = readable_queue(&caller, &queue)?;
    let search = block_in_place(|| BrowserSearch::new(&caller, &queue, criteria))?;
    let (view, clock, mut page) = (view(&caller), caller.engine().clock(), Page::default());
    let deadline = clock.now().after(STEP_TIME);
    for source in &search.sources {
        let (mut scan, mut batch_rows) = (view.scan(&source.table, search.request(source)), PAGE_ROWS + 1);
        while page.next.is_none() {
            let messages = scan.next_batch(batch_rows).await?;
            if messages.is_empty() {
                break;
            }
            block_in_place(|| page.take(&messages, &search, || clock.now() >= deadline))?;
            batch_rows = BATCH_ROWS.min(batch_rows * 4);
        }
    }
    for rows in page.rows.chunk_by_mut(|a, b| a.key == b.key) {
        if rows[0].preview.is_none() && rows[0].size.is_some_and(|size| size <= PREVIEWED_PAYLOAD_BYTES) {
            let payload = read_payload(&view, &queue, &rows[0].queue, rows[0].key).await?;
            rows.iter_mut().for_each(|row| row.preview = payload.as_deref().map(preview));
        }
    }
    Ok(Json(page))
}

#[derive(Deserialize)]
pub struct Extent {
    /// The exception queue in which a dead letter lies.
    within: Option<String>,
    bytes: Option<usize>,
}

/// The payload as it is stored, or its first `bytes`.
pub async fn payload(
    caller: HttpCaller,
    Path((queue, id)): Path<(String, String)>,
    Query(Extent { within, bytes }): Query<Extent>,
) -> Result<Bytes, HttpError> {
    let queue = visible_queue(&caller, &queue)?;
    let within = within.as_deref().and_then(Name::parse).unwrap_or_else(|| queue.name.clone());
    let payload = read_payload(&view(&caller), &queue, &within, message_id(&id)?).await?;
    let payload =
        payload.ok_or_else(|| HttpError::new(StatusCode::NOT_FOUND, "this message is no longer in the queue"))?;
    Ok(payload.slice(..payload.len().min(bytes.unwrap_or(usize::MAX))))
}

/// A view that shows only the rows that the role may read.
fn view(caller: &HttpCaller) -> View {
    let engine = caller.engine();
    engine.session(0, caller.access.clone(), Interrupt::default()).view(engine.snapshot())
}

/// `within` is a queue of the same table as `queue`.
async fn read_payload(view: &View, queue: &Queue, within: &Name, id: MessageId) -> Result<Option<Bytes>, HttpError> {
    let request = ScanRequest { queue: Some(within.clone()), id: Some(id), payloads: true, ..ScanRequest::default() };
    let found = view.scan(&queue.table, request).next_batch(1).await?;
    Ok(found.first().map(|message| message.payload_bytes().unwrap_or_default()))
}

fn preview(payload: &[u8]) -> String {
    STANDARD.encode(&payload[..payload.len().min(PREVIEW_BYTES)])
}
