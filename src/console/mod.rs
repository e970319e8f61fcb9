//! HTTP: health, metrics and the web console.
//!
//! | Paths | Need |
//! |---|---|
//! | `/healthz`, `/readyz` | Nothing |
//! | `/` and the files that it loads, which hold no data | TLS, where the main port needs it |
//! | `/metrics` | That, and a role's password by Basic authentication |
//! | `/api/...` | That, and the cookie and token of a login. Basic is not taken, since browsers send it unasked |
//!
//! Reads go to the engine with the role's `Access`, and changes are SQL calls in an executor of the role. So no
//! privilege is decided here. Nothing runs between requests.

mod api;
mod assets;
mod auth;
mod error;
mod http;
mod metrics;
mod queue_stats;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::middleware::from_fn;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::task::TaskTracker;

use crate::executor::Instance;
use crate::net::Tls;
use auth::{Logins, Passwords};
use error::HttpError;

/// HTTP is served from before the store opens until after it has closed.
#[derive(Clone)]
pub enum ServerPhase {
    Starting,
    Serving(Arc<Instance>),
    Stopping,
}

/// What all requests share.
struct Console {
    phase: watch::Receiver<ServerPhase>,
    passwords: Passwords,
    logins: Logins,
    /// SQL calls, which must unwind by themselves even if their request is dropped.
    calls: TaskTracker,
}

impl Console {
    fn new(phase: watch::Receiver<ServerPhase>) -> Arc<Console> {
        Arc::new(Console {
            phase,
            passwords: Passwords::default(),
            logins: Logins::default(),
            calls: TaskTracker::new(),
        })
    }

    fn instance(&self) -> Result<Arc<Instance>, HttpError> {
        match &*self.phase.borrow() {
            ServerPhase::Serving(instance) => Ok(instance.clone()),
            ServerPhase::Starting => Err(HttpError::new(StatusCode::SERVICE_UNAVAILABLE, "the server is starting")),
            ServerPhase::Stopping => Err(HttpError::new(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping")),
        }
    }
}

/// Serves until the sender of `phase` is dropped.
pub async fn serve(
    listener: TcpListener,
    mut phase: watch::Receiver<ServerPhase>,
    tls: Option<Tls>,
    allow_plaintext: bool,
) {
    let console = Console::new(phase.clone());
    let closed = async move { while phase.changed().await.is_ok() {} };
    http::serve(listener, routes(console.clone()), tls, allow_plaintext, closed).await;
    console.calls.close();
    console.calls.wait().await;
}

fn routes(console: Arc<Console>) -> Router {
    assets::routes()
        .route("/metrics", get(metrics::scrape))
        .nest("/api", api::routes().layer(from_fn(http::require_same_origin)))
        .layer(from_fn(http::require_privacy))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .layer(from_fn(http::add_safety_headers))
        .with_state(console)
}

/// A server that is low on disk is still ready, since only its consumers can make room.
async fn readiness(State(console): State<Arc<Console>>) -> (StatusCode, &'static str) {
    match *console.phase.borrow() {
        ServerPhase::Starting => (StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
        ServerPhase::Serving(_) => (StatusCode::OK, "ready\n"),
        ServerPhase::Stopping => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
    }
}
