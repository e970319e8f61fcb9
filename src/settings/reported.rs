//! The settings that a PostgreSQL client is kept informed of.

use std::sync::Arc;

use super::{Layer, Settings, lookup};

/// Sent to the client at login, and again whenever they change.
const REPORTED: &[&str] = &[
    "application_name",
    "client_encoding",
    "DateStyle",
    "default_transaction_read_only",
    "in_hot_standby",
    "integer_datetimes",
    "IntervalStyle",
    "is_superuser",
    "scram_iterations",
    "server_encoding",
    "server_version",
    "session_authorization",
    "standard_conforming_strings",
    "TimeZone",
];

/// What one client was last told.
#[derive(Default)]
pub struct ReportedSettings(Option<Arc<Layer>>);

impl ReportedSettings {
    /// Gives each reported setting whose value the client has not been told.
    pub fn update(&mut self, settings: &Settings, mut report: impl FnMut(&str, &str)) {
        if self.0.as_ref().is_some_and(|reported| Arc::ptr_eq(reported, &settings.current)) {
            return;
        }
        let before = self.0.replace(settings.current.clone());
        for name in REPORTED {
            let value = lookup(&settings.current.texts, name);
            if before.as_ref().is_none_or(|before| lookup(&before.texts, name) != value) {
                report(name, value.unwrap_or_default());
            }
        }
    }
}
