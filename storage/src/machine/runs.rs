//! The life of a run: staged, committed, rewritten, freed.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Applier;
use super::claims::too_few_claims;
use crate::format::body::{Body, Contents};
use crate::format::entry::Header;
use crate::format::ids::{Address, Id, Position, RunId};
use crate::format::keys::Key;
use crate::format::places::Places;
use crate::format::record::NewRun;
use crate::{Error, Result};

/// A body is rewritten when that leaves at most this share of the run's bytes, as a divisor. Each rewrite of a run
/// is then at most a quarter of the last, so all of them together write less than the run did.
const TRIM_DIVISOR: u64 = 4;

impl Applier<'_> {
    pub(super) fn body(&self, run: RunId) -> Result<Arc<Body>> {
        if let Some(body) = self.written_bodies.get(&run) {
            return Ok(body.clone());
        }
        self.store.reader().body(run)?.ok_or_else(|| Error::Damaged(format!("run {} has no body", run.message(0))))
    }

    pub(super) fn header(&self, run: RunId) -> Result<Option<Header>> {
        match self.machine.recent_headers.get(&run) {
            Some(header) => Ok(Some(*header)),
            None if self.deleted_headers.contains(&run) => Ok(None),
            None => Ok(self.store.reader().header(run)?),
        }
    }

    pub(super) fn insert_header(&mut self, run: RunId, header: Header) {
        self.ledger.note_claims(0, header.claims);
        self.batch.insert(Key::Header(run), &header);
        self.machine.recent_headers.insert(run, header);
    }

    pub(super) fn replace_header(&mut self, run: RunId, old: &Header, header: Header) {
        self.ledger.note_claims(old.claims, header.claims);
        self.batch.put(Key::Header(run), &header);
        self.machine.recent_headers.insert(run, header);
    }

    /// Returns a header that lacks its sequence number and claims.
    pub(super) fn put_contents(&mut self, run: RunId, contents: &Contents) -> Header {
        self.batch.insert_contents(Key::Body(run), contents.body.encoded());
        for (place, payload) in &contents.apart {
            self.batch.insert_contents(Key::Payload(run.message(*place)), payload);
        }
        self.machine.totals.live_bytes += contents.bytes() as u64;
        Header { sequence: 0, claims: 0, apart: contents.apart_places(), bytes: contents.bytes() as u64 }
    }

    /// Deletes the body and the payloads at `apart`, which frees `bytes`.
    fn delete_contents(&mut self, run: RunId, apart: Places, bytes: u64) -> Result<()> {
        self.batch.delete(Key::Body(run));
        for place in apart.iter() {
            self.batch.delete(Key::Payload(run.message(place)));
        }
        let too_large = || Error::Damaged(format!("run {} is larger than all runs together", run.message(0)));
        self.machine.totals.live_bytes = self.machine.totals.live_bytes.checked_sub(bytes).ok_or_else(too_large)?;
        self.effects.freed_bytes += bytes;
        self.effects.freed.push(run);
        Ok(())
    }

    pub(super) fn stage(&mut self, run: RunId, contents: &Contents) {
        let header = self.put_contents(run, contents);
        self.batch.insert(Key::Staged(run), &header);
        self.machine.staged.insert(run, header);
    }

    fn unstage(&mut self, run: RunId) -> Option<Header> {
        let header = self.machine.staged.remove(&run)?;
        self.batch.delete(Key::Staged(run));
        Some(header)
    }

    /// Does nothing to a run that has committed.
    pub(super) fn abandon(&mut self, run: RunId) -> Result<()> {
        self.unstage(run).map_or(Ok(()), |header| self.delete_contents(run, header.apart, header.bytes))
    }

    pub(super) fn commit_run(&mut self, NewRun { summary, contents }: &NewRun) -> Result<()> {
        let (run, sequence) = (summary.id, self.next_sequence());
        let mut body = contents.as_ref().map(|contents| contents.body.clone());
        let mut claims = 0;
        for addressee in summary.addressees.iter().filter(|addressee| !addressee.places.is_empty()) {
            let consumer = addressee.consumer.id;
            let exists = self.declare_consumer(summary.queue, consumer, addressee.consumer.name.as_ref());
            if !exists {
                continue;
            }
            if summary.correlated && body.is_none() {
                body = Some(self.body(run)?);
            }
            for (priority, entry) in summary.entries(addressee.places, sequence, self.now) {
                if !entry.groups.is_empty() {
                    let address = Address { consumer, position: Position::new(priority, sequence) };
                    self.write_entry(address, None, entry, body.as_deref().filter(|_| summary.correlated))?;
                    claims += 1;
                }
            }
            if let Some(counts) = self.counts(consumer) {
                counts.enqueued += addressee.places.len() as u64;
            }
        }
        if claims == 0 {
            // Every message was rolled back, or its consumers have been removed.
            return self.abandon(run);
        }
        let header = match contents {
            Some(contents) => {
                self.store.cache_body(run, contents.body.clone());
                if summary.correlated {
                    self.written_bodies.insert(run, contents.body.clone());
                }
                self.put_contents(run, contents)
            }
            None => self.unstage(run).ok_or_else(|| Error::Damaged("a staged run is missing".into()))?,
        };
        self.insert_header(run, Header { sequence, claims, ..header });
        Ok(())
    }

    /// Deletes a run that nothing claims any more.
    pub(super) fn free(&mut self, run: RunId, header: &Header) -> Result<()> {
        self.ledger.note_claims(header.claims, 0);
        self.batch.delete(Key::Header(run));
        self.machine.recent_headers.remove(&run);
        self.deleted_headers.insert(run);
        self.delete_contents(run, header.apart, header.bytes)
    }

    /// Rewrites the body only if `claimants` account for every claim, since only then are all live places known.
    pub(super) fn trim(&mut self, run: RunId, claimants: &[(Id, Id)]) -> Result<()> {
        let Some(header) = self.header(run)? else { return Ok(()) };
        let body = self.body(run)?;
        let own_priorities = body.places().iter().filter_map(|place| Some(body.properties(place)?.priority));
        let priorities: BTreeSet<i32> = own_priorities.chain([0]).collect();
        let (mut live, mut claims) = (Places::NONE, 0);
        for &(consumer, origin) in claimants {
            for &priority in &priorities {
                let position = Position { priority, sequence: header.sequence, origin };
                if let Some(entry) = self.entry(Address { consumer, position })? {
                    live |= entry.places();
                    claims += 1;
                }
            }
        }
        let (trimmed, apart) = (body.trimmed(live), header.apart & live);
        let bytes =
            (trimmed.encoded().len() + apart.iter().map(|place| body.payload_bytes(place)).sum::<usize>()) as u64;
        if claims > header.claims {
            return Err(too_few_claims(run));
        }
        if claims == header.claims && bytes * TRIM_DIVISOR <= header.bytes {
            self.delete_contents(run, header.apart - live, header.bytes - bytes)?;
            self.batch.insert_contents(Key::Body(run), trimmed.encoded());
            self.replace_header(run, &header, Header { apart, bytes, ..header });
        }
        Ok(())
    }
}
