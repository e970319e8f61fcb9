//! Passwords as PostgreSQL stores them: `SCRAM-SHA-256$<iterations>:<salt>$<stored key>:<server key>`.

use std::ops::RangeInclusive;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use pgaq_storage::{Access, Engine};
use pgaq_values::{Error, Result};
use pgwire::api::auth::sasl::scram::{MAX_SCRAM_ITERATIONS, SCRAM_ITERATIONS, ScramSecret, gen_salted_password};
use ring::{digest, hmac};

pub const MECHANISM: &str = "SCRAM-SHA-256";
/// From the least that RFC 7677 allows to the most that a login may cost.
pub const ITERATIONS: RangeInclusive<usize> = SCRAM_ITERATIONS..=MAX_SCRAM_ITERATIONS;
const SALT_BYTES: usize = 16;
const KEY_BYTES: usize = 32;

/// Whom a client says it is. A user who does not exist, or has no password, gets a secret that nothing matches.
pub struct LoginAttempt {
    /// With the verifier that the role had when the attempt began.
    role: Option<(Access, String)>,
    decoy_salt: Vec<u8>,
}

impl LoginAttempt {
    pub fn new(engine: &Engine, user: &str) -> LoginAttempt {
        let role = engine.access(user).and_then(|access| Some((access.clone(), access.role()?.verifier.clone()?)));
        // The salt is as steady as a real user's, so the exchange does not tell the two apart.
        LoginAttempt { role, decoy_salt: sign(engine.secret(), user.as_bytes())[..SALT_BYTES].to_vec() }
    }

    pub fn secret(&self) -> ScramSecret {
        self.role.as_ref().and_then(|(_, verifier)| secret(verifier)).unwrap_or_else(|| ScramSecret::Verifier {
            salt: self.decoy_salt.clone(),
            iterations: SCRAM_ITERATIONS,
            stored_key: rand::random::<[u8; KEY_BYTES]>().to_vec(),
            server_key: rand::random::<[u8; KEY_BYTES]>().to_vec(),
        })
    }

    /// Checks a password that came as it is. It hashes for milliseconds, whoever the user is.
    pub fn check_password(self, password: &str) -> Option<Access> {
        matches(self.secret(), password).then(|| self.proved())?
    }

    /// For a client that has shown that it knows the secret. That counts only if it is still the role's.
    pub fn proved(self) -> Option<Access> {
        let (access, verifier) = self.role?;
        (access.role()?.verifier == Some(verifier)).then_some(access)
    }
}

/// Makes the verifier of a password, with a new salt.
pub fn verifier(password: &str) -> Result<String> {
    let salt: [u8; SALT_BYTES] = rand::random();
    let (stored_key, server_key) = keys(password, &salt, SCRAM_ITERATIONS)?;
    let [salt, stored_key, server_key] = [&salt[..], &stored_key, &server_key].map(|bytes| STANDARD.encode(bytes));
    Ok(format!("{MECHANISM}${SCRAM_ITERATIONS}:{salt}${stored_key}:{server_key}"))
}

pub fn is_password_of(verifier: &str, password: &str) -> bool {
    secret(verifier).is_some_and(|secret| matches(secret, password))
}

pub fn looks_like_verifier(text: &str) -> bool {
    text.strip_prefix(MECHANISM).is_some_and(|rest| rest.starts_with('$'))
}

/// `None` unless the verifier is well formed.
pub fn secret(verifier: &str) -> Option<ScramSecret> {
    let (parameters, keys) = verifier.strip_prefix(MECHANISM)?.strip_prefix('$')?.split_once('$')?;
    let (iterations, salt) = parameters.split_once(':')?;
    let (stored_key, server_key) = keys.split_once(':')?;
    let key = |text| STANDARD.decode(text).ok().filter(|key| key.len() == KEY_BYTES);
    Some(ScramSecret::Verifier {
        salt: STANDARD.decode(salt).ok().filter(|salt| !salt.is_empty())?,
        iterations: iterations.parse().ok().filter(|count| ITERATIONS.contains(count))?,
        stored_key: key(stored_key)?,
        server_key: key(server_key)?,
    })
}

fn matches(secret: ScramSecret, password: &str) -> bool {
    let ScramSecret::Verifier { salt, iterations, stored_key, .. } = secret else { return false };
    keys(password, &salt, iterations).is_ok_and(|(key, _)| key == stored_key)
}

/// The stored key and the server key of RFC 5802.
fn keys(password: &str, salt: &[u8], iterations: usize) -> Result<(Vec<u8>, Vec<u8>)> {
    let salted = gen_salted_password(password, salt, iterations).map_err(|error| Error::internal(error.to_string()))?;
    let stored_key = digest::digest(&digest::SHA256, &sign(&salted, b"Client Key"));
    Ok((stored_key.as_ref().to_vec(), sign(&salted, b"Server Key")))
}

fn sign(key: &[u8], text: &[u8]) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text).as_ref().to_vec()
}
