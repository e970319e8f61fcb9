//! Verifies a store: every checksum, and that all that is derived from the entries agrees with them.
//!
//! Sets of keys are compared by the sums of their hashes, so memory does not grow with the store.

use std::hash::BuildHasher;
use std::ops::ControlFlow;
use std::path::Path;

use super::{Counter, Progress};
use crate::cache::CachedStore;
use crate::cache::reader::{Read, Reader};
use crate::cache::walker::BodyWalker;
use crate::format::decode;
use crate::format::entry::{Entry, Header, MessageCounts, Phase, Readiness};
use crate::format::ids::{Address, Id, RunId};
use crate::format::keys::{Family, Key, KeyKind, KeyReader, Span};
use crate::format::record::Remembered;
use crate::machine::StateMachine;
use crate::storage::recovery;
use crate::store::open::Purpose;
use crate::{Engine, Error, HashMap, Result, Tuning};

/// What a store holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// Not counting the exception queue that each table has.
    pub queues: usize,
    /// A message counts once for each consumer that has it.
    pub messages: u64,
    pub roles: usize,
    pub types: usize,
    pub prepared: usize,
    /// With those whose window has ended and that no compaction has met yet.
    pub dedup_keys: u64,
}

/// Verifies a stopped store, and changes nothing. Fails with [`Error::Damaged`] at the first fault.
pub fn check(data: &Path, report: &mut dyn FnMut(Progress)) -> Result<Census> {
    let store = CachedStore::new(recovery::open_to_read(data, Purpose::Check)?, &Tuning::default());
    verify(&store, report).map_err(|error| match error {
        Error::Damaged(fault) => Error::Damaged(store.uncached().with_true_paths(&fault)),
        error => error,
    })
}

pub(super) fn verify(store: &CachedStore, report: &mut dyn FnMut(Progress)) -> Result<Census> {
    verify_checksums(store, report)?;
    Ok(cross_check(store.reader(), report)?)
}

pub(super) fn verify_checksums(store: &CachedStore, report: &mut dyn FnMut(Progress)) -> Result<()> {
    let bytes = Family::ALL.map(|family| store.uncached().file_bytes(family)).iter().sum();
    let mut count = Counter::start("verifying checksums", bytes, report);
    for family in Family::ALL {
        each(store.reader(), &Span::family(family), |key, value| {
            count.add(key.len() + value.len());
            Ok(())
        })?;
    }
    count.finish();
    Ok(())
}

impl Engine {
    /// As [`check`], on a snapshot of a running store and without reading every checksum.
    pub async fn check(&self) -> Result<()> {
        let snapshot = self.snapshot();
        self.store().read_slowly(|reader| cross_check(reader.at(&snapshot), &mut |_| {}).map(drop)).await
    }
}

/// What the entries imply, less what has been found stored.
#[derive(Default)]
struct Balance {
    counts: HashMap<Id, MessageCounts>,
    /// By kind of key. A header counts once for each of its claims.
    sums: HashMap<u8, u64>,
    live_bytes: u64,
    hasher: foldhash::quality::RandomState,
}

fn require(holds: bool, fault: impl FnOnce() -> String) -> Read<()> {
    holds.ok_or_else(|| Error::Damaged(fault()).into())
}

fn each(reader: Reader<'_>, span: &Span, mut each: impl FnMut(&[u8], &[u8]) -> Read<()>) -> Read<()> {
    reader.visit(span, |key, value| each(key, value).map(ControlFlow::Continue))
}

fn cross_check(reader: Reader<'_>, report: &mut dyn FnMut(Progress)) -> Read<Census> {
    let machine = StateMachine::load(reader)?;
    let counts = machine.consumers.values().map(|consumer| consumer.stored.counts);
    let messages = counts.map(|counts| counts.stored()).sum();
    let (mut balance, mut bodies) = (Balance::default(), reader.body_walker()?);
    let mut count = Counter::start("verifying indexes", messages, report);
    each(reader, &Span::all(KeyKind::Entry), |key, value| {
        let entry: Entry = decode(value)?;
        count.add(entry.places().len());
        balance.add_entry(&mut bodies, &machine, key, &entry)
    })?;
    balance.settle(reader, &machine)?;
    count.finish();

    let mut dedup_keys = 0;
    each(reader, &Span::all(KeyKind::Dedup), |_, value| Ok(decode::<Remembered>(value).map(|_| dedup_keys += 1)?))?;
    let queues = machine.queues.values().filter(|queue| !queue.is_default_exception_queue()).count();
    let (roles, types, prepared) = (machine.roles.len(), machine.types.len(), machine.prepared.len());
    Ok(Census { queues, messages, roles, types, prepared, dedup_keys })
}

impl Balance {
    fn add(&mut self, key: &[u8], times: i64) {
        // The sums are of hashes, and are meant to wrap.
        let sum = self.sums.entry(key[0]).or_default();
        *sum = sum.wrapping_add(self.hasher.hash_one(key).wrapping_mul(times as u64));
    }

    fn add_entry(
        &mut self,
        bodies: &mut BodyWalker<'_>,
        machine: &StateMachine,
        key: &[u8],
        entry: &Entry,
    ) -> Read<()> {
        let address = Address { consumer: KeyReader::new(key).id()?, position: KeyReader::last_position(key)? };
        let owned =
            machine.consumers.contains_key(&address.consumer) || machine.retired.get(&address.consumer) == Some(&false);
        let is_filed_right = *Key::Entry(entry.readiness(), address).encode() == *key;
        require(owned && is_filed_right, || format!("the entry at {address:?} is misplaced"))?;
        let body = bodies.body(entry.run)?.filter(|body| (entry.places() - body.places()).is_empty());
        let body =
            body.ok_or_else(|| Error::Damaged(format!("the entry at {address:?} names messages that are gone")))?;

        self.add(&Key::Header(entry.run).encode(), 1);
        for moment in entry.deadlines(entry.places()) {
            self.add(&Key::Timer(moment, address).encode(), 1);
        }
        for readiness in Readiness::BOTH {
            for (correlation, _) in body.correlations(entry.places_with(readiness)) {
                self.add(&Key::Correlation { readiness, correlation, address }.encode(), 1);
            }
        }
        for group in &entry.groups {
            let places = group.places.len() as u64;
            *self.counts.entry(address.consumer).or_default().of_phase(group.state.phase) += places;
            if entry.origin.is_some() && !matches!(group.state.phase, Phase::Processed { .. }) {
                self.counts.entry(address.position.origin).or_default().dead += places;
            }
        }
        Ok(())
    }

    fn add_run(&mut self, run: RunId, header: &Header) {
        self.add(&Key::Header(run).encode(), -i64::from(header.claims));
        self.add(&Key::Body(run).encode(), 1);
        header.apart.iter().for_each(|place| self.add(&Key::Payload(run.message(place)).encode(), 1));
        self.live_bytes += header.bytes;
    }

    fn settle(mut self, reader: Reader<'_>, machine: &StateMachine) -> Read<()> {
        for (id, consumer) in &machine.consumers {
            let (stored, counted) = (consumer.stored.counts, self.counts.remove(id).unwrap_or_default());
            let counted = MessageCounts { enqueued: stored.enqueued, dequeued: stored.dequeued, ..counted };
            require(stored == counted, || format!("consumer {id} has counters {stored:?} and entries {counted:?}"))?;
        }
        machine.staged.iter().for_each(|(run, header)| self.add_run(*run, header));
        each(reader, &Span::all(KeyKind::Header), |key, value| {
            let (run, header) = (KeyReader::new(key).run()?, decode::<Header>(value)?);
            self.add_run(run, &header);
            require(header.claims > 0, || format!("run {} has no claims", run.message(0)))
        })?;
        let (bytes, totals) = (self.live_bytes, machine.totals);
        require(bytes == totals.live_bytes, || format!("runs take {bytes} bytes, and {totals:?}"))?;

        for kind in [KeyKind::Timer, KeyKind::Correlation, KeyKind::Body, KeyKind::Payload] {
            each(reader, &Span::all(kind), |key, _| {
                self.add(key, -1);
                Ok(())
            })?;
        }
        [KeyKind::Header, KeyKind::Timer, KeyKind::Correlation, KeyKind::Body, KeyKind::Payload]
            .into_iter()
            .try_for_each(|kind| {
                let is_even = self.sums.get(&(kind as u8)).is_none_or(|sum| *sum == 0);
                require(is_even, || format!("the {kind:?} keys are not those that the entries call for"))
            })
    }
}
