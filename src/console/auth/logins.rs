//! The browsers that have signed in. They are kept in memory only, so a restart signs everyone out.

use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use pgaq_storage::Timestamp;
use ring::digest::{Context, SHA256};

use super::VerifiedRole;

const IDLE_TIME: Duration = Duration::from_secs(8 * 3600);
const MAX_LOGINS_OF_A_ROLE: usize = 100;

/// The digest of the three things that a request must get right.
///
/// The cookie is hidden from scripts, but a browser sends it to every port of the host. The token is in the page's own
/// storage, so no other origin can send it. The host name keeps both from working under a name that was rebound to this
/// server's address.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct LoginKey(Vec<u8>);

impl LoginKey {
    pub fn new(cookie: &str, token: &[u8], host: &str) -> LoginKey {
        let mut digest = Context::new(&SHA256);
        for part in [cookie.as_bytes(), token, host.as_bytes()] {
            digest.update(part);
            digest.update(b"\n");
        }
        LoginKey(digest.finish().as_ref().to_vec())
    }
}

struct BrowserLogin {
    verified: VerifiedRole,
    used: Timestamp,
}

impl BrowserLogin {
    fn is_fresh(&self, now: Timestamp) -> bool {
        now.since(self.used) < IDLE_TIME
    }
}

#[derive(Default)]
pub struct Logins(Mutex<HashMap<LoginKey, BrowserLogin>>);

impl Logins {
    /// A role with too many logins loses the one that it used longest ago.
    pub(super) fn open(&self, login_key: LoginKey, verified: VerifiedRole, now: Timestamp) {
        let mut logins = self.0.lock();
        logins.retain(|_, login| login.is_fresh(now));
        let own = || logins.iter().filter(|(_, login)| login.verified.id == verified.id);
        if own().count() >= MAX_LOGINS_OF_A_ROLE
            && let Some(stalest) = own().min_by_key(|(_, login)| login.used).map(|(login_key, _)| login_key.clone())
        {
            logins.remove(&stalest);
        }
        logins.insert(login_key, BrowserLogin { verified, used: now });
    }

    pub(super) fn find(&self, login_key: &LoginKey, now: Timestamp) -> Option<VerifiedRole> {
        let mut logins = self.0.lock();
        let login = logins.get_mut(login_key).filter(|login| login.is_fresh(now))?;
        login.used = now;
        Some(login.verified.clone())
    }

    pub(super) fn close(&self, login_key: &LoginKey) {
        self.0.lock().remove(login_key);
    }
}
