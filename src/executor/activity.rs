//! An executor as its queries see it: `pg_stat_activity`, `pg_notify`, `set_config` and their like.

use std::sync::Arc;

use pgaq_query::{Activity, Environment, SessionInfo, SettingInfo};
use pgaq_storage::{Interruption, Timestamp};
use pgaq_values::{Error, Kind, Result};

use super::backend::Backend;
use super::instance::Instance;
use crate::notifications::check_not_a_queue;

pub struct SessionActivity {
    pub instance: Arc<Instance>,
    pub backend: Arc<Backend>,
}

impl SessionActivity {
    pub fn environment(
        self: &Arc<SessionActivity>,
        transaction_start: Timestamp,
        statement_start: Timestamp,
    ) -> Environment {
        Environment {
            pid: self.backend.pid,
            user: self.backend.user.clone(),
            formatting: self.backend.settings.lock().effective().formatting,
            transaction_start,
            statement_start,
            interrupt: self.backend.interrupt.clone(),
            activity: self.clone(),
        }
    }
}

impl Activity for SessionActivity {
    fn sessions(&self) -> Vec<SessionInfo> {
        self.instance.backends.all().iter().map(|other| other.info()).collect()
    }

    fn signal(&self, pid: i32, interruption: Interruption) -> Result<bool> {
        let Some(other) = self.instance.backends.get(pid) else { return Ok(false) };
        if !self.backend.access.acts_for(&other.user) {
            return Err(Error::new(Kind::InsufficientPrivilege, format!("permission denied to signal session {pid}"))
                .with_hint("Only its own role or a superuser may cancel or terminate a session."));
        }
        other.signal(interruption);
        Ok(true)
    }

    fn notify(&self, channel: &str, payload: &str) -> Result<()> {
        check_not_a_queue(channel, &self.instance.engine)?;
        self.backend.notifies.lock().push(channel, payload)
    }

    fn setting(&self, name: &str) -> Option<String> {
        self.backend.settings.lock().get(name)
    }

    fn settings(&self) -> Vec<SettingInfo> {
        self.backend.settings.lock().list()
    }

    fn set_config(&self, name: &str, value: Option<&str>, local: bool) -> Result<String> {
        let mut settings = self.backend.settings.lock();
        settings.set(name, value, local)?;
        Ok(settings.get(name).unwrap_or_default())
    }
}
