//! Who is asking. The role is looked up at every request, so dropping it or changing its password counts at once.

mod logins;
mod passwords;

use std::sync::Arc;

use axum::extract::{FromRequestParts, State};
use axum::http::header::{AUTHORIZATION, COOKIE, SET_COOKIE, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use pgaq_storage::{Access, Engine};
use serde::Deserialize;
use serde_json::json;

use super::http::{Peer, Posted, host};
use super::{Console, HttpError};
use crate::executor::Instance;
use logins::LoginKey;
pub use logins::Logins;
pub use passwords::Passwords;

const TOKEN_HEADER: &str = "x-pgaq-token";
const MAX_COOKIES_OF_ONE_NAME: usize = 8;

/// A role as it was when its password was checked.
#[derive(Clone)]
struct VerifiedRole {
    id: u64,
    name: String,
    verifier: String,
}

impl VerifiedRole {
    fn of(engine: &Engine, name: &str) -> Option<VerifiedRole> {
        let role = engine.access(name)?.role()?;
        Some(VerifiedRole { id: role.id, name: role.name.clone(), verifier: role.verifier.clone()? })
    }

    fn access(&self, engine: &Engine) -> Option<Access> {
        let access = engine.access(&self.name)?;
        let role = access.role()?;
        (role.id == self.id && role.verifier.as_ref() == Some(&self.verifier)).then_some(access)
    }
}

/// A signed-in browser.
pub struct HttpCaller {
    pub console: Arc<Console>,
    pub instance: Arc<Instance>,
    pub access: Access,
    pub peer: Peer,
}

/// A client that sends its password with each request.
pub struct Scraper(pub HttpCaller);

impl HttpCaller {
    fn admit(
        console: &Arc<Console>,
        instance: Arc<Instance>,
        peer: Peer,
        verified: Option<VerifiedRole>,
    ) -> Result<HttpCaller, HttpError> {
        let access = verified.and_then(|verified| verified.access(instance.engine())).ok_or_else(not_signed_in)?;
        peer.note_authenticated();
        Ok(HttpCaller { console: console.clone(), instance, access, peer })
    }

    pub fn engine(&self) -> &Engine {
        self.instance.engine()
    }
}

impl FromRequestParts<Arc<Console>> for HttpCaller {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, console: &Arc<Console>) -> Result<HttpCaller, HttpError> {
        let instance = console.instance()?;
        let now = instance.engine().clock().now();
        let verified = login_keys(&parts.headers).find_map(|login_key| console.logins.find(&login_key, now));
        HttpCaller::admit(console, instance, peer(parts), verified)
    }
}

impl FromRequestParts<Arc<Console>> for Scraper {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, console: &Arc<Console>) -> Result<Scraper, Response> {
        let admit = async {
            let (instance, peer) = (console.instance()?, peer(parts));
            let (role, password) = basic_credentials(&parts.headers).ok_or_else(not_signed_in)?;
            let verified = console.passwords.check(&instance, &peer, &role, password).await?;
            HttpCaller::admit(console, instance, peer, Some(verified))
        };
        admit.await.map(Scraper).map_err(|failure| {
            let challenge = [(WWW_AUTHENTICATE, r#"Basic realm="pgaq", charset="UTF-8""#)];
            (failure.is_unauthorized().then_some(challenge), failure).into_response()
        })
    }
}

#[derive(Deserialize)]
pub struct Credentials {
    role: String,
    password: String,
}

pub async fn sign_in(
    State(console): State<Arc<Console>>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    Posted(Credentials { role, password }): Posted<Credentials>,
) -> Result<impl IntoResponse, HttpError> {
    let instance = console.instance()?;
    let verified = console.passwords.check(&instance, &peer, &role, password).await?;
    let [cookie, token] = [(); 2].map(|()| const_hex::encode(rand::random::<[u8; 32]>()));
    let login_key = LoginKey::new(&cookie, token.as_bytes(), host(&headers));
    console.logins.open(login_key, verified, instance.engine().clock().now());
    tracing::info!(client = %peer.address, role, "signed in to the console");
    Ok(([(SET_COOKIE, set_cookie(&headers, &peer, &cookie))], Json(json!({ "token": token }))))
}

pub async fn sign_out(caller: HttpCaller, headers: HeaderMap) -> impl IntoResponse {
    login_keys(&headers).for_each(|login_key| caller.console.logins.close(&login_key));
    ([(SET_COOKIE, set_cookie(&headers, &caller.peer, "") + "; Max-Age=0")], StatusCode::NO_CONTENT)
}

fn not_signed_in() -> HttpError {
    HttpError::new(StatusCode::UNAUTHORIZED, "this needs a role's name and password")
}

fn peer(parts: &Parts) -> Peer {
    parts.extensions.get::<Peer>().expect("every request is given its peer").clone()
}

/// Browsers share cookies among a host's ports, so two servers on one machine need different names.
fn cookie_name(headers: &HeaderMap) -> String {
    let port = host(headers).rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok());
    port.map_or_else(|| "pgaq".to_owned(), |port| format!("pgaq_{port}"))
}

fn set_cookie(headers: &HeaderMap, peer: &Peer, value: &str) -> String {
    let secure = if peer.uses_tls { "; Secure" } else { "" };
    format!("{}={value}; HttpOnly; SameSite=Strict{secure}", cookie_name(headers))
}

/// One for each cookie of the right name: a neighbouring site can add its own, and must not hide the real one.
fn login_keys(headers: &HeaderMap) -> impl Iterator<Item = LoginKey> {
    let (name, token) = (cookie_name(headers), headers.get(TOKEN_HEADER).map_or_default(|token| token.as_bytes()));
    let cookies = headers.get_all(COOKIE).iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    let login_key = move |cookie| {
        let (key, value) = std::str::from_utf8(cookie).ok()?.trim().split_once('=')?;
        (key == name).then(|| LoginKey::new(value, token, host(headers)))
    };
    cookies.filter_map(login_key).take(MAX_COOKIES_OF_ONE_NAME)
}

fn basic_credentials(headers: &HeaderMap) -> Option<(String, String)> {
    let (scheme, encoded) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let decoded = String::from_utf8(STANDARD.decode(encoded.trim()).ok()?).ok()?;
    let (role, password) = decoded.split_once(':').filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    Some((role.to_owned(), password.to_owned()))
}
