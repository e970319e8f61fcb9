//! A session's prepared statements: those that its client named, and a cache of recent ones by their text.

use std::sync::Arc;

use foldhash::HashMap;
use pgaq_values::{Error, Formatting, Kind, Result, Type};

use super::prepared::{PreparedStatement, StatementAction};
use crate::memory::{Charge, MemoryAccount};
use crate::sql::CallTemplate;

const MAX_NAMED: usize = 10_000;
const MAX_CACHED: usize = 64;
const MAX_CACHED_TEXT_BYTES: usize = 128 << 10;

/// SQL's PREPARE and the executor's owner share these names. The unnamed statement is called `""`.
pub struct Statements {
    unnamed: Option<Arc<PreparedStatement>>,
    named: HashMap<String, (Arc<PreparedStatement>, Charge)>,
    memory: MemoryAccount,
    pub(super) cache: StatementCache,
}

impl Statements {
    pub(super) fn new(memory: &MemoryAccount) -> Statements {
        let cache = StatementCache {
            by_text: HashMap::default(),
            text_bytes: 0,
            template: CallTemplate::default(),
            memory: memory.clone(),
            bound_under: Default::default(),
        };
        Statements { unnamed: None, named: HashMap::default(), memory: memory.clone(), cache }
    }

    pub fn get(&self, name: &str) -> Result<&Arc<PreparedStatement>> {
        let found = if name.is_empty() { self.unnamed.as_ref() } else { self.named.get(name).map(|(found, _)| found) };
        found.ok_or_else(|| missing(name))
    }

    pub fn insert(&mut self, name: &str, prepared: Arc<PreparedStatement>) -> Result<()> {
        if name.is_empty() {
            self.unnamed = Some(prepared);
            return Ok(());
        }
        if self.named.contains_key(name) {
            let message = format!("prepared statement \"{name}\" already exists");
            return Err(Error::new(Kind::DuplicatePreparedStatement, message));
        }
        if self.named.len() >= MAX_NAMED {
            let message = format!("a session may hold {MAX_NAMED} prepared statements at most");
            return Err(Error::new(Kind::ProgramLimitExceeded, message).with_hint("Close those that are done with."));
        }
        let bytes = name.len() + prepared.uncharged_bytes();
        let charge = self.memory.charge(bytes).or_else(|_| {
            self.cache.clear();
            self.memory.charge(bytes)
        })?;
        self.named.insert(name.to_owned(), (prepared, charge));
        Ok(())
    }

    /// Returns whether there was one of that name.
    pub fn close(&mut self, name: &str) -> bool {
        if name.is_empty() {
            return self.unnamed.take().is_some();
        }
        self.named.remove(name).is_some()
    }

    /// What EXECUTE names. PREPARE can only make a query or a call, but an owner can name any statement.
    pub(super) fn executable(&self, name: &str) -> Result<Arc<PreparedStatement>> {
        let target = self.get(name)?;
        match target.action {
            StatementAction::Call(_) | StatementAction::Query(_) | StatementAction::Inlined { .. } => {
                Ok(target.clone())
            }
            _ => Err(Error::unsupported(
                format!("EXECUTE cannot run \"{name}\", which is neither a query nor a call"),
                "Run it with Bind and Execute messages.",
            )),
        }
    }

    pub fn deallocate(&mut self, name: &str) -> Result<()> {
        self.close(name).ok_or_else(|| missing(name))
    }

    pub fn deallocate_all(&mut self) {
        self.named = HashMap::default();
    }
}

fn missing(name: &str) -> Error {
    let message = match name {
        "" => "unnamed prepared statement does not exist".to_owned(),
        _ => format!("prepared statement \"{name}\" does not exist"),
    };
    Error::new(Kind::InvalidSqlStatementName, message)
}

/// An application repeats a few statements, so a full cache is simply emptied.
pub struct StatementCache {
    by_text: HashMap<String, (Arc<PreparedStatement>, Charge)>,
    text_bytes: usize,
    /// The latest call with its literals lifted out. Calls that differ only in values are cached under that one text.
    pub template: CallTemplate,
    memory: MemoryAccount,
    /// What binding depends on beside the text: the time zone of literals, and the catalog's version.
    bound_under: (Formatting, u64),
}

impl StatementCache {
    /// Empties the cache if what its statements were bound under has changed.
    pub fn validate(&mut self, formatting: Formatting, catalog_version: u64) {
        if self.bound_under != (formatting, catalog_version) {
            self.bound_under = (formatting, catalog_version);
            self.clear();
        }
    }

    pub fn clear(&mut self) {
        self.by_text.clear();
        self.text_bytes = 0;
    }

    pub fn get(&self, text: &str, declared: &[Type]) -> Option<Arc<PreparedStatement>> {
        self.by_text.get(text).map(|(prepared, _)| prepared).filter(|prepared| prepared.declared == declared).cloned()
    }

    pub fn insert(&mut self, prepared: &Arc<PreparedStatement>) {
        let bytes = prepared.text.len();
        if bytes > MAX_CACHED_TEXT_BYTES {
            return;
        }
        if self.by_text.len() >= MAX_CACHED || self.text_bytes + bytes > MAX_CACHED_TEXT_BYTES {
            self.clear();
        }
        let mut charge = self.memory.nothing();
        if !charge.keep(prepared.bytes()) {
            return self.clear();
        }
        if self.by_text.insert(prepared.text.clone(), (prepared.clone(), charge)).is_none() {
            self.text_bytes += bytes;
        }
    }
}
