//! A statement with its parameters and its place among its rows. A cursor is a portal that DECLARE made.

use std::sync::Arc;

use foldhash::HashMap;
use pgaq_query::RowStream;
use pgaq_values::{Error, Kind, Result, Rows, Value};
use smallvec::SmallVec;

use super::prepared::{PreparedStatement, StatementAction};
use crate::limits::MAX_NAME_BYTES;
use crate::memory::{Charge, MemoryAccount, weight};
use crate::packages::CallProgress;

const MAX_PORTALS: usize = 1_000;
/// What an open portal takes beside its statement, its parameters and the rows that it has yet to give.
const PORTAL_BYTES: usize = 8 << 10;

/// Which values their reader wants in binary form. No entry means none, and a single entry holds for all.
///
/// Nothing is encoded here. A portal has to know, because DECLARE can ask for BINARY, and because a query gives a
/// `regclass` and its like as a name to a reader of text, and as a number to any other.
#[derive(Clone, Debug, Default)]
pub struct Formats(pub SmallVec<bool, 8>);

impl Formats {
    pub fn all(binary: bool) -> Formats {
        Formats(SmallVec::inline([binary]))
    }

    pub fn is_binary(&self, index: usize) -> bool {
        self.0.get(index).or(self.0.first()).is_some_and(|&binary| binary)
    }

    pub fn fits(&self, values: usize) -> bool {
        self.0.len() <= 1 || self.0.len() == values
    }
}

pub struct Portal {
    pub prepared: Arc<PreparedStatement>,
    pub parameters: Vec<Value>,
    pub formats: Formats,
    /// It outlives its transaction, if that commits.
    pub(super) hold: bool,
    /// The rows that it has given so far.
    pub position: usize,
    pub(super) state: PortalState,
    /// Its place in the order of opening.
    number: u64,
    charge: Option<Charge>,
}

pub(super) enum PortalState {
    Unstarted,
    Call(CallProgress),
    Batches(Box<BatchedRows>),
    Done,
    /// A fetch failed. It stays open so that it can be closed.
    Failed,
}

/// Rows that come in batches of a size that the reader did not choose.
pub(super) struct BatchedRows {
    stream: Option<RowStream>,
    /// What is left of the latest batch.
    values: std::vec::IntoIter<Value>,
    width: usize,
    rows_left: usize,
    _charge: Option<Charge>,
}

impl Portal {
    pub fn new(prepared: Arc<PreparedStatement>, parameters: Vec<Value>, formats: Formats) -> Portal {
        let state = PortalState::Unstarted;
        Portal { prepared, parameters, formats, hold: false, position: 0, state, number: 0, charge: None }
    }

    pub fn is_done(&self) -> bool {
        matches!(self.state, PortalState::Done)
    }

    /// Also lets go of the parameters, which may keep a much larger buffer alive.
    pub fn set_done(&mut self) {
        self.state = PortalState::Done;
        self.parameters.clear();
        if let Some(charge) = &mut self.charge {
            charge.reduce(PORTAL_BYTES + self.prepared.uncharged_bytes());
        }
    }

    /// Makes the literals that were lifted out of a call its parameters.
    pub(super) fn take_literals(&mut self) {
        if let StatementAction::Inlined { call, literals } = &self.prepared.action {
            (self.prepared, self.parameters) = (call.clone(), literals.clone());
        }
    }

    pub(super) fn set_failed(&mut self) {
        self.state = PortalState::Failed;
    }
}

impl BatchedRows {
    pub fn new(stream: Option<RowStream>, first: Rows, charge: Option<Charge>) -> Box<BatchedRows> {
        Box::new(BatchedRows {
            stream,
            width: first.width(),
            rows_left: first.len(),
            values: first.into_values().into_iter(),
            _charge: charge,
        })
    }

    /// `None` at the end.
    pub async fn next(&mut self, limit: usize, memory: &MemoryAccount) -> Result<Option<Rows>> {
        if let Some(stream) = &mut self.stream {
            stream.check_access()?;
        }
        if self.rows_left == 0 {
            let Some(stream) = &mut self.stream else { return Ok(None) };
            match stream.next().await? {
                Some(batch) if batch.len() > limit => {
                    let charge = memory.charge(weight(batch.values()))?;
                    *self = *BatchedRows::new(self.stream.take(), batch, Some(charge));
                }
                whole => return Ok(whole),
            }
        }
        let count = self.rows_left.min(limit);
        let mut rows = Rows::with_capacity(self.width, count);
        (0..count).for_each(|_| rows.push(self.values.by_ref().take(self.width)));
        self.rows_left -= count;
        Ok(Some(rows))
    }
}

/// The open portals. The unnamed one is called `""`. A portal is taken out while it runs.
#[derive(Default)]
pub struct Portals {
    unnamed: Option<Portal>,
    named: HashMap<String, Portal>,
    next_number: u64,
}

impl Portals {
    pub fn open(&mut self, name: &str, mut portal: Portal, memory: &MemoryAccount) -> Result<()> {
        let parameter_bytes = weight(&portal.parameters);
        if name.is_empty() {
            portal.charge = memory.charge_if_large(parameter_bytes)?;
        } else {
            if self.named.contains_key(name) {
                return Err(Error::new(Kind::DuplicateCursor, format!("cursor \"{name}\" already exists")));
            }
            if self.named.len() >= MAX_PORTALS || name.len() > MAX_NAME_BYTES {
                let longest = MAX_NAME_BYTES;
                let message = format!("a session may hold {MAX_PORTALS} cursors with names of {longest} bytes at most");
                return Err(
                    Error::new(Kind::ProgramLimitExceeded, message).with_hint("CLOSE those that are done with.")
                );
            }
            portal.charge = Some(memory.charge(PORTAL_BYTES + portal.prepared.uncharged_bytes() + parameter_bytes)?);
        }
        portal.number = self.next_number;
        self.next_number += 1;
        self.put_back(name, portal);
        Ok(())
    }

    /// `noun` is what the client calls it.
    pub fn get(&self, name: &str, noun: &str) -> Result<&Portal> {
        let found = if name.is_empty() { self.unnamed.as_ref() } else { self.named.get(name) };
        found.ok_or_else(|| missing(name, noun))
    }

    pub fn take(&mut self, name: &str, noun: &str) -> Result<Portal> {
        self.close(name).ok_or_else(|| missing(name, noun))
    }

    pub fn close(&mut self, name: &str) -> Option<Portal> {
        if name.is_empty() { self.unnamed.take() } else { self.named.remove(name) }
    }

    pub fn put_back(&mut self, name: &str, portal: Portal) {
        if name.is_empty() {
            self.unnamed = Some(portal);
        } else {
            self.named.insert(name.to_owned(), portal);
        }
    }

    pub fn next_number(&self) -> u64 {
        self.next_number
    }

    /// Closes those that were opened since `next_number` gave `first`.
    pub fn close_from(&mut self, first: u64) {
        self.retain(|portal| portal.number < first);
    }

    pub fn close_unheld(&mut self) {
        self.retain(|portal| portal.hold);
    }

    fn retain(&mut self, keeps: impl Fn(&Portal) -> bool) {
        self.unnamed.take_if(|portal| !keeps(portal));
        self.named.retain(|_, portal| keeps(portal));
    }
}

fn missing(name: &str, noun: &str) -> Error {
    Error::new(Kind::InvalidCursorName, format!("{noun} \"{name}\" does not exist"))
}
