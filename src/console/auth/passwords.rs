//! Checks passwords that arrive whole, as HTTP sends them.
//!
//! That takes PBKDF2, which is slow on purpose. So one check runs at a time, off the serving threads, and a
//! right password is remembered.

use std::sync::Arc;

use axum::http::StatusCode;
use quick_cache::sync::Cache;
use ring::hmac;
use tokio::sync::Semaphore;

use super::VerifiedRole;
use crate::console::HttpError;
use crate::console::http::Peer;
use crate::executor::Instance;
use crate::scram::LoginAttempt;

const REMEMBERED: usize = 1024;

pub struct Passwords {
    key: hmac::Key,
    /// By the digest under `key` of a role's name and password.
    accepted: Cache<Vec<u8>, VerifiedRole>,
    turn: Arc<Semaphore>,
}

impl Default for Passwords {
    fn default() -> Passwords {
        Passwords {
            key: hmac::Key::new(hmac::HMAC_SHA256, &rand::random::<[u8; 32]>()),
            accepted: Cache::new(REMEMBERED),
            turn: Arc::new(Semaphore::new(1)),
        }
    }
}

impl Passwords {
    pub(super) async fn check(
        &self,
        instance: &Arc<Instance>,
        peer: &Peer,
        role: &str,
        password: String,
    ) -> Result<VerifiedRole, HttpError> {
        let digest = hmac::sign(&self.key, format!("{} {role}{password}", role.len()).as_bytes()).as_ref().to_vec();
        if let Some(verified) =
            self.accepted.get(&digest).filter(|verified| verified.access(instance.engine()).is_some())
        {
            return Ok(verified);
        }
        let (turn, instance, role) = (self.turn.clone().acquire_owned().await, instance.clone(), role.to_owned());
        let derive = move || {
            let _turn = turn;
            // Taken first, so that a password that changes meanwhile leaves the result stale.
            let verified = VerifiedRole::of(instance.engine(), &role);
            LoginAttempt::new(instance.engine(), &role).check_password(&password).and(verified)
        };
        let Ok(Some(verified)) = tokio::task::spawn_blocking(derive).await else {
            tracing::warn!(client = %peer.address, "an HTTP login failed");
            return Err(HttpError::new(StatusCode::UNAUTHORIZED, "the role or the password is wrong"));
        };
        self.accepted.insert(digest, verified.clone());
        Ok(verified)
    }
}
