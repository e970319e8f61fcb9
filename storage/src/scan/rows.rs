//! Turning the entries at one position into a scan's rows.

use std::sync::Arc;

use super::merge::ConsumerEntry;
use super::{ScanRequest, View};
use crate::Queue;
use crate::cache::reader::{Read, Reader};
use crate::cache::walker::BodyWalker;
use crate::format::body::Body;
use crate::format::entry::Phase;
use crate::format::ids::{Address, Position};
use crate::format::places::Places;
use crate::read::message::{Message, MessageSource};
use crate::transaction::pending::PendingRun;

pub struct RowReader<'a> {
    view: &'a View,
    request: &'a ScanRequest,
    /// The caller's own runs may have been staged after the snapshot.
    latest: Reader<'a>,
    reader: Reader<'a>,
    bodies: BodyWalker<'a>,
    /// What the rows read so far keep in memory.
    pub bytes: usize,
}

impl<'a> RowReader<'a> {
    pub fn new(view: &'a View, request: &'a ScanRequest, latest: Reader<'a>) -> Read<RowReader<'a>> {
        let reader = latest.at(&view.snapshot);
        Ok(RowReader { view, request, latest, reader, bodies: reader.body_walker()?, bytes: 0 })
    }

    pub fn read(
        &mut self,
        queue: &Arc<Queue>,
        position: Position,
        entries: &[ConsumerEntry],
        rows: &mut Vec<Message>,
    ) -> Read<()> {
        let own = position.uncommitted_run().and_then(|index| self.view.own.runs.get(index));
        let unwritten = own.and_then(PendingRun::contents);
        let reader = if own.is_some() { self.latest } else { self.reader };
        let body = match (&unwritten, own) {
            (Some(contents), _) => Some(contents.body.clone()),
            (None, Some(run)) => reader.body(run.summary.id)?,
            (None, None) => self.bodies.body(entries[0].1.run)?,
        };
        let Some(body) = body else { return Ok(()) };
        self.bytes += body.memory_bytes();

        let first_row = rows.len();
        let mut wanted = self.wanted(&body);
        let every_entry = self.request.per_consumer || entries.len() == 1;
        // A message that shows once shows as its least advanced consumer has it, so those are tried first.
        let ranks: &[Option<u8>] = if every_entry { &[None] } else { &[Some(0), Some(1), Some(2)] };
        for rank in ranks {
            for (consumer, entry) in entries {
                let removed = self.view.own.taken(Address { consumer: consumer.id, position }).removed;
                let places = entry.places_where(|state| rank.is_none_or(|rank| rank == progress(state.phase)));
                let places = (places & wanted) - removed;
                if places.is_empty() {
                    continue;
                }
                if !every_entry {
                    wanted -= places;
                }
                let (queue, consumer, entry, body) = (queue.clone(), consumer.clone(), entry.clone(), body.clone());
                let with_payloads = self.request.payloads;
                let source = MessageSource { queue, consumer, position, entry, body, with_payloads, lease_token: None };
                source.read(reader, places, unwritten.as_ref(), rows)?;
            }
        }
        if entries.len() > 1 {
            rows[first_row..].sort_by_key(Message::place);
        }
        if self.request.payloads {
            self.bytes += rows[first_row..].iter().map(|row| body.payload_bytes(row.place())).sum::<usize>();
        }
        Ok(())
    }

    fn wanted(&self, body: &Body) -> Places {
        let places = self.request.id.map_or(Places::ALL, |id| Places::one(id.place()));
        let Some(correlation) = self.request.correlation.as_deref() else { return places };
        (places & body.places()).iter().filter(|place| body.correlation(*place) == Some(correlation)).collect()
    }
}

/// How far from ready a message is for a consumer.
fn progress(phase: Phase) -> u8 {
    match phase {
        Phase::Ready { .. } | Phase::Leased { .. } => 0,
        Phase::Waiting { .. } => 1,
        Phase::Processed { .. } => 2,
    }
}
