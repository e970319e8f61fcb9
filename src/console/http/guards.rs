//! The checks that stand before the handlers.

use axum::extract::{FromRequest, Request};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::de::DeserializeOwned;

use super::{CLIENT_TIMEOUT, Peer};
use crate::console::HttpError;

/// With Trusted Types required and no policy allowed, the browser refuses to turn any string into markup.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const SAFETY_HEADERS: [(HeaderName, &str); 6] = [
    (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
];

pub async fn add_safety_headers(request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    response.headers_mut().extend(SAFETY_HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

pub async fn require_privacy(Extension(peer): Extension<Peer>, request: Request, next: Next) -> Response {
    if peer.uses_tls || peer.may_use_plaintext {
        return next.run(request).await;
    }
    let advice = "Clients on other machines must use TLS: write https:// in the address.\n";
    (StatusCode::FORBIDDEN, advice).into_response()
}

/// Refuses what a browser says another site asked for. Browsers send `Sec-Fetch-Site` only to https and localhost, but
/// unlike a comparison of `Origin` with `Host` it also holds behind a proxy that rewrites the host.
pub async fn require_same_origin(request: Request, next: Next) -> Result<Response, HttpError> {
    let headers = request.headers();
    let is_own = match (headers.get("sec-fetch-site"), headers.get(header::ORIGIN)) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => {
            let authority = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
            authority.is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host(headers)))
        }
        (None, None) => true,
    };
    if !is_own {
        return Err(HttpError::new(StatusCode::FORBIDDEN, "this request did not come from the console's own page")
            .with_hint("A proxy must pass on the browser's Host header."));
    }
    Ok(next.run(request).await)
}

pub fn host(headers: &HeaderMap) -> &str {
    headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default()
}

/// A JSON body that came in time, and within the route's `DefaultBodyLimit`.
pub struct Posted<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Posted<T> {
    type Rejection = HttpError;

    async fn from_request(request: Request, state: &S) -> Result<Posted<T>, HttpError> {
        match tokio::time::timeout(CLIENT_TIMEOUT, Json::from_request(request, state)).await {
            Ok(Ok(Json(body))) => Ok(Posted(body)),
            Ok(Err(rejection)) => Err(HttpError::new(rejection.status(), rejection.body_text())),
            Err(_) => Err(HttpError::new(StatusCode::REQUEST_TIMEOUT, "the request's body took too long to arrive")),
        }
    }
}
