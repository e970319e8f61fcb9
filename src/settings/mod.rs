//! A session's settings. As in PostgreSQL, a change is undone with its transaction or savepoint.
//!
//! Each layer is a shared, immutable map, so a savepoint costs two reference counts and a transaction that sets
//! nothing costs none.

mod definitions;
mod reported;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use pgaq_query::SettingInfo;
use pgaq_storage::Access;
use pgaq_values::{ByteaOutput, Error, Formatting, Kind, Notice, Result, TimeZone};

use crate::encoding::ClientEncoding;
use crate::limits::MAX_NAME_BYTES;
use crate::memory::{Charge, MemoryAccount};
use crate::sql::{Isolation, TransactionModes};
use definitions::{DEFINITIONS, on_or_off};
pub use reported::ReportedSettings;

const MAX_SETTINGS: usize = 1_000;
const MAX_VALUE_BYTES: usize = 64 << 10;
/// What an entry of a layer takes beside its name and value.
const ENTRY_BYTES: usize = 100;
const ISOLATION: &str = "transaction_isolation";
const READ_ONLY: &str = "transaction_read_only";

/// The settings that the server acts on, parsed. Only a connection acts on the encoding and the idle timeouts.
#[derive(Clone, Copy, Debug)]
pub struct EffectiveSettings {
    pub formatting: Formatting,
    pub encoding: ClientEncoding,
    pub statement_timeout: Option<Duration>,
    pub idle_in_transaction_timeout: Option<Duration>,
    pub idle_session_timeout: Option<Duration>,
    sends_notices: bool,
    sends_warnings: bool,
    default_modes: Modes,
}

impl EffectiveSettings {
    pub fn sends(&self, notice: &Notice) -> bool {
        if notice.severity == "WARNING" { self.sends_warnings } else { self.sends_notices }
    }
}

/// The characteristics of a transaction.
#[derive(Clone, Copy, Debug)]
pub struct Modes {
    pub isolation: Isolation,
    pub read_only: bool,
}

/// The values that differ from the built-in defaults, by the name that SHOW gives.
type Texts = BTreeMap<String, Arc<str>>;

/// One whole set of values.
struct Layer {
    texts: Texts,
    effective: EffectiveSettings,
    charge: Charge,
}

pub struct Settings {
    /// As they were when the session began, which is what RESET goes back to.
    initial: Arc<Layer>,
    /// As they were when the transaction began.
    committed: Arc<Layer>,
    /// As they will be if it commits.
    session: Arc<Layer>,
    /// `session` with SET LOCAL on top.
    current: Arc<Layer>,
    modes: Modes,
    are_modes_settled: bool,
}

/// The settings at a savepoint.
#[derive(Clone)]
pub struct SettingsSavepoint {
    session: Arc<Layer>,
    current: Arc<Layer>,
    modes: Modes,
}

impl Settings {
    /// The settings of a new session: the defaults, with `given` applied in order.
    pub fn new(
        access: &Access,
        given: &[(String, String)],
        max_connections: usize,
        memory: &MemoryAccount,
    ) -> Result<Settings> {
        let facts = [
            ("session_authorization", access.name()),
            ("is_superuser", on_or_off(access.is_superuser())),
            ("max_connections", &max_connections.to_string()),
        ];
        let facts: Texts = facts.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect();
        let mut settings = Settings::from_layer(Layer::new(facts, memory)?);
        for (name, value) in given {
            settings.set(name, Some(value), false)?;
        }
        Ok(Settings::from_layer(settings.session))
    }

    fn from_layer(layer: Arc<Layer>) -> Settings {
        Settings {
            modes: layer.effective.default_modes,
            initial: layer.clone(),
            committed: layer.clone(),
            session: layer.clone(),
            current: layer,
            are_modes_settled: false,
        }
    }

    pub fn effective(&self) -> EffectiveSettings {
        self.current.effective
    }

    pub fn modes(&self) -> Modes {
        self.modes
    }

    /// From the first query, call or savepoint on, a transaction can only be made read-only.
    pub fn settle_modes(&mut self) {
        self.are_modes_settled = true;
    }

    /// Settles the modes, and returns what a query or a call needs to know.
    pub fn begin_query(&mut self) -> (Formatting, Modes) {
        self.settle_modes();
        (self.current.effective.formatting, self.modes)
    }

    pub fn get(&self, name: &str) -> Option<String> {
        let value = match display_name(name).as_str() {
            ISOLATION => self.modes.isolation.name(),
            READ_ONLY => on_or_off(self.modes.read_only),
            name => lookup(&self.current.texts, name)?,
        };
        Some(value.to_owned())
    }

    pub fn list(&self) -> Vec<SettingInfo> {
        let info = |definition: &definitions::SettingDefinition| SettingInfo {
            name: definition.name.to_owned(),
            value: self.get(definition.name).unwrap_or_default(),
            default: lookup(&self.initial.texts, definition.name).unwrap_or_default().to_owned(),
            description: definition.description.to_owned(),
        };
        DEFINITIONS.iter().map(info).collect()
    }

    /// With no value, it goes back to what it was when the session began. A name with a dot in it is the application's
    /// own.
    pub fn set(&mut self, name: &str, value: Option<&str>, local: bool) -> Result<()> {
        let name = display_name(name);
        let value = self.checked(&name, value)?;
        match name.as_str() {
            ISOLATION => {
                let isolation = Isolation::from_name(&value).transpose()?;
                self.set_modes(TransactionModes { isolation, read_only: None })
            }
            READ_ONLY => self.set_modes(TransactionModes { isolation: None, read_only: Some(value == "on") }),
            _ => {
                let value: Arc<str> = value.into();
                let current = self.current.with(&name, &value)?;
                if !local && Arc::ptr_eq(&self.session, &self.current) {
                    self.session = current.clone();
                } else if !local {
                    self.session = self.session.with(&name, &value)?;
                }
                self.current = current;
                Ok(())
            }
        }
    }

    fn checked(&self, name: &str, value: Option<&str>) -> Result<String> {
        // To take on the role that logged in is to take on none.
        let value = value
            .filter(|&value| name != "role" || lookup(&self.initial.texts, "session_authorization") != Some(value));
        let current = lookup(&self.current.texts, name);
        let value = value.or(lookup(&self.initial.texts, name)).unwrap_or_default();
        let is_too_long = name.len() > MAX_NAME_BYTES || value.len() > MAX_VALUE_BYTES;
        if is_too_long || (current.is_none() && self.current.texts.len() >= MAX_SETTINGS) {
            let message = format!(
                "a session may hold {MAX_SETTINGS} settings at most, with names of {MAX_NAME_BYTES} bytes and values \
                 of {MAX_VALUE_BYTES}"
            );
            return Err(Error::new(Kind::ProgramLimitExceeded, message));
        }
        match definitions::find(name) {
            Some(definition) => {
                definition.check_changeable()?;
                definition.canonical(value, current.unwrap_or_default())
            }
            None if name.contains('.') => Ok(value.to_owned()),
            None => Err(unrecognized(name)),
        }
    }

    pub fn set_modes(&mut self, modes: TransactionModes) -> Result<()> {
        let too_late = |message: &str| Err(Error::new(Kind::ActiveSqlTransaction, message));
        let isolation = modes.isolation.unwrap_or(self.modes.isolation);
        let read_only = modes.read_only.unwrap_or(self.modes.read_only);
        if self.are_modes_settled && isolation != self.modes.isolation {
            return too_late("SET TRANSACTION ISOLATION LEVEL must be called before any query or savepoint");
        }
        if self.are_modes_settled && self.modes.read_only && !read_only {
            return too_late("transaction read-write mode must be set before any query or savepoint");
        }
        self.modes = Modes { isolation, read_only };
        Ok(())
    }

    pub fn set_default_modes(&mut self, modes: TransactionModes) -> Result<()> {
        if let Some(isolation) = modes.isolation {
            self.set("default_transaction_isolation", Some(isolation.name()), false)?;
        }
        modes.read_only.map_or(Ok(()), |on| self.set("default_transaction_read_only", Some(on_or_off(on)), false))
    }

    pub fn reset_all(&mut self) {
        self.session = self.initial.clone();
        self.current = self.initial.clone();
    }

    pub fn savepoint(&self) -> SettingsSavepoint {
        SettingsSavepoint { session: self.session.clone(), current: self.current.clone(), modes: self.modes }
    }

    pub fn roll_back_to(&mut self, savepoint: &SettingsSavepoint) {
        SettingsSavepoint { session: self.session, current: self.current, modes: self.modes } = savepoint.clone();
    }

    pub fn end_transaction(&mut self, committed: bool) {
        if !Arc::ptr_eq(&self.current, &self.committed) || !Arc::ptr_eq(&self.session, &self.committed) {
            if committed {
                self.committed = self.session.clone();
            }
            self.session = self.committed.clone();
            self.current = self.committed.clone();
        }
        self.modes = self.current.effective.default_modes;
        self.are_modes_settled = false;
    }
}

impl Layer {
    fn new(texts: Texts, memory: &MemoryAccount) -> Result<Arc<Layer>> {
        let charge = memory.charge(texts.iter().map(|(name, value)| ENTRY_BYTES + name.len() + value.len()).sum())?;
        let text = |name: &str| lookup(&texts, name).unwrap_or_default();
        let timeout =
            |name: &str| definitions::milliseconds(text(name)).filter(|&ms| ms > 0).map(Duration::from_millis);
        let effective = EffectiveSettings {
            formatting: Formatting {
                time_zone: TimeZone::parse(text("TimeZone")).unwrap_or(TimeZone::UTC),
                bytea_output: if text("bytea_output") == "escape" { ByteaOutput::Escape } else { ByteaOutput::Hex },
                extra_float_digits: text("extra_float_digits").parse().unwrap_or(1),
            },
            encoding: ClientEncoding::from_name(text("client_encoding")).unwrap_or(ClientEncoding::UTF8),
            statement_timeout: timeout("statement_timeout"),
            idle_in_transaction_timeout: timeout("idle_in_transaction_session_timeout"),
            idle_session_timeout: timeout("idle_session_timeout"),
            sends_notices: !matches!(text("client_min_messages"), "warning" | "error"),
            sends_warnings: text("client_min_messages") != "error",
            default_modes: Modes {
                isolation: Isolation::from_name(text("default_transaction_isolation"))
                    .and_then(Result::ok)
                    .unwrap_or_default(),
                read_only: text("default_transaction_read_only") == "on",
            },
        };
        Ok(Arc::new(Layer { texts, effective, charge }))
    }

    fn with(&self, name: &str, value: &Arc<str>) -> Result<Arc<Layer>> {
        let mut texts = self.texts.clone();
        texts.insert(name.to_owned(), value.clone());
        Layer::new(texts, self.charge.memory())
    }
}

fn lookup<'a>(texts: &'a Texts, name: &str) -> Option<&'a str> {
    texts.get(name).map(|text| &**text).or_else(|| Some(definitions::find(name)?.default))
}

/// A setting's name as SHOW spells it: `timezone` is `TimeZone`.
pub fn display_name(name: &str) -> String {
    definitions::find(name).map_or_else(|| name.to_ascii_lowercase(), |definition| definition.name.to_owned())
}

pub fn unrecognized(name: &str) -> Error {
    Error::new(Kind::UndefinedObject, format!("unrecognized configuration parameter \"{name}\""))
        .with_hint("SHOW ALL lists the settings.")
}
