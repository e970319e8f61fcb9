//! What a transaction has enqueued and taken, and not committed yet.

use std::sync::Arc;

use bytes::Bytes;

use crate::format::body::{Body, BodyBuilder, Contents};
use crate::format::ids::{Address, Id, RunId};
use crate::format::places::{MAX_PLACES, Places};
use crate::format::record::{Addressee, Consumer, NewRun, RunSummary, Schedule};
use crate::{HashMap, NewMessage, Timestamp, Tuning};

/// A run with large payloads is closed at this many times the size of a body, since it is freed only as a whole.
const APART_FACTOR: usize = 8;

/// Queries share it with their transaction, which copies it only to change it while one of them is still open.
#[derive(Clone, Default)]
pub struct OwnWork {
    pub runs: Vec<PendingRun>,
    pub taken: HashMap<Address, TakenPlaces>,
}

/// What the transaction has done to one entry.
#[derive(Clone, Copy, Default)]
pub struct TakenPlaces {
    pub locked: Places,
    pub removed: Places,
}

impl OwnWork {
    pub fn taken(&self, address: Address) -> TakenPlaces {
        self.taken.get(&address).copied().unwrap_or_default()
    }
}

#[derive(Clone)]
pub struct PendingRun {
    pub summary: RunSummary,
    /// Counts the runs that the connection has opened, so that a navigation snapshot can leave out later ones.
    pub ordinal: u64,
    body: RunBody,
    apart: Vec<(u8, Bytes)>,
    apart_bytes: usize,
}

#[derive(Clone)]
enum RunBody {
    Open(BodyBuilder),
    Closed(Arc<Body>),
    Staged,
}

impl PendingRun {
    pub fn new(id: RunId, queue: Id, ordinal: u64, builder: BodyBuilder) -> PendingRun {
        let summary =
            RunSummary { id, queue, correlated: false, schedules: Default::default(), addressees: Default::default() };
        PendingRun { summary, ordinal, body: RunBody::Open(builder), apart: Vec::new(), apart_bytes: 0 }
    }

    /// Adds a message that is addressed to nobody yet, and returns its place. `None` if the run takes no more.
    pub fn push(
        &mut self,
        message: &NewMessage<'_>,
        sort_priority: i32,
        now: Timestamp,
        tuning: &Tuning,
    ) -> Option<u8> {
        let RunBody::Open(builder) = &mut self.body else { return None };
        let full = builder.places() >= tuning.run_places.min(MAX_PLACES)
            || builder.bytes() >= tuning.run_bytes
            || self.apart_bytes >= APART_FACTOR * tuning.run_bytes;
        if full && builder.places() > 0 {
            return None;
        }
        let place = builder.places() as u8;
        let apart = message.payload.filter(|payload| payload.len() > tuning.inline_payload_bytes);
        builder.push(message, now, apart.is_some());
        if let Some(payload) = apart {
            self.apart.push((place, Bytes::copy_from_slice(payload)));
            self.apart_bytes += payload.len();
        }
        self.summary.correlated |= message.correlation.is_some();

        let (schedules, delay, expiration) = (&mut self.summary.schedules, message.delay, message.expiration);
        let key = |schedule: &Schedule| (schedule.sort_priority, schedule.delay, schedule.expiration);
        match schedules.binary_search_by_key(&(sort_priority, delay, expiration), key) {
            Ok(index) => schedules[index].places |= Places::one(place),
            Err(index) => {
                schedules.insert(index, Schedule { sort_priority, delay, expiration, places: Places::one(place) })
            }
        }
        Some(place)
    }

    pub fn add_addressee(&mut self, consumer: &Arc<Consumer>, places: Places) {
        let addressees = &mut self.summary.addressees;
        match addressees.binary_search_by_key(&consumer.id, |addressee| addressee.consumer.id) {
            Ok(index) => addressees[index].places |= places,
            Err(index) => addressees.insert(index, Addressee { consumer: consumer.clone(), places }),
        }
    }

    /// Leaves holes: a place is never used again.
    pub fn withdraw(&mut self, places: Places) {
        self.summary.addressees.iter_mut().for_each(|addressee| addressee.places -= places);
        self.apart.retain(|(place, _)| !places.contains(*place));
    }

    /// How many entries the run will have, at most.
    pub fn entries(&self) -> usize {
        self.summary.addressees.len() * self.summary.schedules.len()
    }

    pub fn close(&mut self) {
        self.body = match std::mem::replace(&mut self.body, RunBody::Staged) {
            RunBody::Open(builder) => RunBody::Closed(Arc::new(builder.finish())),
            other => other,
        };
    }

    /// `None` once staged. It copies the body of a run that is still open.
    pub fn contents(&self) -> Option<Contents> {
        let body = match &self.body {
            RunBody::Open(builder) => Arc::new(builder.clone().finish()),
            RunBody::Closed(body) => body.clone(),
            RunBody::Staged => return None,
        };
        Some(Contents { body, apart: self.apart.clone() })
    }

    /// Gives the contents up, to be written ahead of the commit.
    pub fn stage(&mut self) -> Option<Contents> {
        self.close();
        let contents = self.contents();
        (self.body, self.apart) = (RunBody::Staged, Vec::new());
        contents
    }

    pub fn is_staged(&self) -> bool {
        matches!(self.body, RunBody::Staged)
    }

    pub fn to_new_run(&self) -> NewRun {
        NewRun { summary: self.summary.clone(), contents: self.contents() }
    }
}
