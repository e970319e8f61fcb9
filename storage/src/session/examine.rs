//! Deciding which messages of an entry a search takes.
//!
//! A message is judged outside the queue's lock, since a condition can take long. It is held only if it is then still
//! free and unchanged.

use std::sync::Arc;
use std::time::Duration;

use super::options::Mode;
use super::search::{DEQUEUE, MessageSearch};
use crate::cache::reader::{Read, Reader};
use crate::format::body::{Body, Contents};
use crate::format::entry::Entry;
use crate::format::ids::Position;
use crate::format::places::Places;
use crate::format::record::{Action, Change};
use crate::live::guards::Hold;
use crate::{Error, Message};

/// A chunk ends early once it has read this much, since all of it stays in memory until then.
const MAX_CHUNK_BYTES: usize = 4 << 20;
/// Or once its condition has taken this long, so that the call notices its timeout.
const MAX_CHUNK_TIME: Duration = Duration::from_millis(20);

struct MatchCandidate {
    position: Position,
    entry: Arc<Entry>,
    body: Arc<Body>,
    unwritten: Option<Contents>,
    places: Places,
}

impl MessageSearch<'_> {
    /// Takes what passes the filter among the `wanted` places of `entries`, in order. It tells `settled` of each
    /// entry that has nothing more to give, and stops at the first that may have.
    pub fn examine(
        &mut self,
        reader: Reader<'_>,
        entries: &[(Position, Arc<Entry>)],
        wanted: &dyn Fn(Position, &Entry) -> Places,
        settled: &mut dyn FnMut(Position),
    ) -> Read<()> {
        let (mut bytes, until) = (0, self.judge.spent() + MAX_CHUNK_TIME);
        for (position, entry) in entries {
            if let Some(mut candidate) = self.candidate(reader, *position, entry, wanted(*position, entry))? {
                bytes += candidate.body.memory_bytes();
                let failure = self.apply_condition(reader, &mut candidate, &mut bytes)?;
                if !self.take(reader, &candidate)? {
                    break;
                }
                if let Some(failure) = failure {
                    // What was found ahead of the failure is returned, and the next call meets it.
                    self.limit = self.found.len();
                    return if self.found.is_empty() { Err(failure.into()) } else { Ok(()) };
                }
            }
            settled(*position);
            if self.is_full() || bytes > MAX_CHUNK_BYTES || self.judge.spent() > until {
                break;
            }
        }
        Ok(())
    }

    /// Narrows the candidate to the matches that lie before the first failure, which it returns.
    fn apply_condition(
        &mut self,
        reader: Reader<'_>,
        candidate: &mut MatchCandidate,
        bytes: &mut usize,
    ) -> Read<Option<Error>> {
        let Some(condition) = &self.filter.condition else { return Ok(None) };
        let (MatchCandidate { position, entry, body, unwritten, places }, mut rows) = (candidate, Vec::new());
        let source = self.source(*position, entry, body, condition.reads_payload());
        source.read(reader, *places, unwritten.as_ref(), &mut rows)?;
        *bytes += places.iter().map(|place| body.payload_bytes(place)).sum::<usize>();
        let (answers, failure) = self.judge.evaluate(&**condition, &rows);
        *places = rows.iter().zip(answers).filter(|(_, matches)| *matches).map(|(row, _)| row.place()).collect();
        Ok(failure)
    }

    /// Narrows `wanted` to what this connection may have and the pattern passes. `None` if that is nothing.
    fn candidate(
        &self,
        reader: Reader<'_>,
        position: Position,
        entry: &Arc<Entry>,
        wanted: Places,
    ) -> Read<Option<MatchCandidate>> {
        if wanted.is_empty() || (self.filter.key.pattern.is_some() && !entry.correlated) {
            return Ok(None);
        }
        let taken = self.transaction.taken(self.address(position));
        let held = self.target.queue.lane(&self.target.consumer)?.held_places(position);
        // A held message does not expire.
        let expired = entry.places_where(|state| state.has_expired(self.now)) - held;
        let others = if self.mode == Mode::Browse { Places::NONE } else { held - taken.locked };
        let places = wanted - taken.removed - expired - others;
        if places.is_empty() {
            return Ok(None);
        }
        let unwritten = self.transaction.unwritten(position);
        let body = match &unwritten {
            Some(contents) => Some(contents.body.clone()),
            None if self.filter.key.pattern.is_some() => reader.stray_body(entry.run)?,
            None => reader.body(entry.run)?,
        };
        let Some(body) = body else { return Ok(None) };
        let places = self.filter.correlated(&body, places);
        Ok((!places.is_empty()).then(|| MatchCandidate { position, entry: entry.clone(), body, unwritten, places }))
    }

    /// Returns whether there was room for all of the candidate's places.
    fn take(&mut self, reader: Reader<'_>, candidate: &MatchCandidate) -> Read<bool> {
        let MatchCandidate { position, entry, body, unwritten, .. } = candidate;
        let mut rest = candidate.places;
        while !rest.is_empty() && !self.is_full() {
            let places = rest.first(self.limit - self.found.len());
            let mut messages = Vec::new();
            let source = self.source(*position, entry, body, self.mode != Mode::RemoveNoData);
            source.read(reader, places, unwritten.as_ref(), &mut messages)?;
            if let Some(action) = self.action {
                let taken = self.hold(reader, candidate, messages.iter().map(Message::place).collect(), action)?;
                messages.retain(|message| taken.contains(message.place()));
            }
            let before = self.found.len();
            self.found.append(&mut messages);
            self.count_bytes(before);
            rest -= places;
        }
        Ok(rest.is_empty())
    }

    /// Returns those of `places` that the transaction now has.
    fn hold(&mut self, reader: Reader<'_>, candidate: &MatchCandidate, places: Places, action: Action) -> Read<Places> {
        let (queue, address) = (&self.target.queue, self.address(candidate.position));
        let uncommitted = candidate.position.uncommitted_run().is_some();
        let own = if uncommitted { places } else { places & self.transaction.taken(address).locked };
        let mut taken = own;
        if places != own {
            let unchanged = |current: &Entry| {
                (places - own).iter().filter(|place| current.state(*place) == candidate.entry.state(*place)).collect()
            };
            let mut state = queue.lock();
            state.admit(DEQUEUE, self.transaction.ticket(queue.id))?;
            let holder = (Some(&self.transaction.owner), self.now);
            if let Some(hold) = Hold::pick(queue, &mut state, reader, address, holder, unchanged)? {
                self.transaction.join(queue, &mut state);
                drop(state);
                taken |= hold.places();
                self.transaction.record_change(hold.change(action), Some(hold));
            }
        }
        if !own.is_empty() && action != Action::Lock {
            self.transaction.record_change(Change { address, places: own, action }, None);
        }
        Ok(taken)
    }
}
