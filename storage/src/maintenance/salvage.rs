//! Copies what can be read of a damaged store into a new one, and says what could not.
//!
//! The log is replayed past its damage, so commits after a lost one survive. A message is kept if its entry, its body and
//! its payload can all be read. One whose entry or queue cannot goes to the queue `lost_and_found`. One whose removal was
//! in a lost commit comes back.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::check::{Census, verify};
use super::new_store::NewStore;
use super::{Counter, Progress};
use crate::cache::CachedStore;
use crate::cache::reader::Reader;
use crate::format::body::{Body, Contents, Payload};
use crate::format::decode;
use crate::format::entry::{Entry, StoredConsumer};
use crate::format::ids::{Address, Id, RunId};
use crate::format::keys::{Key, KeyKind, KeyReader, Span};
use crate::format::places::Places;
use crate::format::record::{PreparedWork, Remembered};
use crate::machine::{Applier, StateMachine};
use crate::storage::{BatchWriter, recovery};
use crate::store::open::Purpose;
use crate::{Clock, Error, HashSet, Name, Queue, Result, SystemClock, Tuning};

/// A batch of the new store ends at this many keys or bytes, which bounds memory and still needs few syncs.
const BATCH_KEYS: usize = 4096;
const BATCH_BYTES: usize = 4 << 20;
/// Lost messages beyond this many are only counted.
const MAX_NAMED_LOSSES: u64 = 1000;

#[derive(Clone, Debug)]
pub struct Salvaged {
    pub kept: Census,
    /// A sentence for each loss. Empty if the store was whole.
    pub lost: Vec<String>,
}

/// `into` must be empty or missing. `data` is not changed.
pub fn salvage(data: &Path, into: &Path, report: &mut dyn FnMut(Progress)) -> Result<Salvaged> {
    let mut lost = Vec::new();
    match recovery::open_to_read(data, Purpose::Check) {
        Err(Error::Damaged(fault)) => lost.push(format!(
            "The store does not open: {fault}. Commits that could not be read are lost, so their messages are missing \
             and what they removed is back."
        )),
        outcome => drop(outcome?),
    }
    let new = NewStore::begin(into)?;
    let damaged = match recovery::open_to_read(data, Purpose::Salvage) {
        Ok(store) if lost.is_empty() || !store.has_unlisted_tables()? => store,
        outcome @ (Ok(_) | Err(Error::Damaged(_))) => {
            drop(outcome);
            lost.push("Its list of files was rebuilt, so messages that had been removed may be back.".into());
            recovery::open_to_read(data, Purpose::Rebuild)?
        }
        Err(error) => return Err(error),
    };
    let source = CachedStore::new(damaged.clone(), &Tuning::default());
    new.finish(|store, writer| {
        let (machine, broken_runs) = (StateMachine::default(), HashSet::default());
        let mut copy = Salvage { from: source.reader(), store, writer, machine, lost, lost_messages: 0, broken_runs };
        let consumers = copy.catalog()?;
        copy.messages(&consumers, report)?;
        copy.prepared_transactions()?;
        copy.compare_counts(&consumers);
        copy.stray_runs()?;
        copy.dedup_keys()?;
        if copy.lost_messages > MAX_NAMED_LOSSES {
            copy.lost.push(format!("{} more messages are lost.", copy.lost_messages - MAX_NAMED_LOSSES));
        }
        let lost = copy.lost.iter().map(|loss| damaged.with_true_paths(loss)).collect();
        Ok(Salvaged { kept: verify(store, report)?, lost })
    })
}

/// Each consumer's queue and counters.
type StoredConsumers = BTreeMap<Id, (Id, StoredConsumer)>;

struct Salvage<'a> {
    from: Reader<'a>,
    store: &'a CachedStore,
    writer: &'a mut BatchWriter,
    machine: StateMachine,
    lost: Vec<String>,
    lost_messages: u64,
    /// Runs that have lost messages, or that belong to consumers who are gone.
    broken_runs: HashSet<RunId>,
}

impl Salvage<'_> {
    /// Hands `adopt` each readable key of a kind with its value, and commits as the batches fill.
    fn each<T: DeserializeOwned>(
        &mut self,
        kind: KeyKind,
        mut adopt: impl FnMut(&mut Applier<'_>, &mut Losses<'_>, &[u8], T) -> Result<()>,
    ) -> Result<()> {
        let Salvage { from, store, writer, machine, lost, lost_messages, broken_runs } = self;
        let mut losses = Losses { lost, lost_messages, broken_runs };
        let mut pending = Vec::new();
        let mut commit = |pending: &mut Vec<(Vec<u8>, T)>| {
            let mut pending = pending.drain(..).peekable();
            while pending.peek().is_some() {
                let mut applier = Applier::new(machine, store, SystemClock.now());
                while let Some((key, value)) = pending.next_if(|_| applier.batch_bytes() < BATCH_BYTES) {
                    adopt(&mut applier, &mut losses, &key, value)?;
                }
                let (batch, effects) = applier.finish()?;
                batch.commit(writer, effects.totals.batches)?;
            }
            Ok(())
        };
        let faults = from.visit_readable(&Span::all(kind), |key, value| {
            // A value that cannot be decoded is passed over, like one that cannot be read.
            pending.extend(decode(value).ok().map(|value| (key.to_vec(), value)));
            if pending.len() < BATCH_KEYS { Ok(()) } else { commit(&mut pending) }
        })?;
        commit(&mut pending)?;
        lost.extend(faults.iter().map(|fault| format!("Some keys of the kind {kind:?} cannot be read: {fault}.")));
        Ok(())
    }

    fn catalog(&mut self) -> Result<StoredConsumers> {
        self.each(KeyKind::Totals, |new, _, _, totals| {
            new.adopt_totals(totals);
            Ok(())
        })?;
        self.each(KeyKind::Role, |new, _, _, role| {
            new.adopt_role(role);
            Ok(())
        })?;
        self.each(KeyKind::Type, |new, _, _, ty| {
            new.adopt_type(&ty);
            Ok(())
        })?;
        self.each(KeyKind::Queue, |new, losses, _, queue: Queue| {
            let name = queue.name.clone();
            if !new.adopt_queue(queue) {
                losses
                    .lost
                    .push(format!("Queue \"{name}\" is lost: an older one of its name, or of its table's, is back."));
            }
            Ok(())
        })?;
        self.each(KeyKind::Grant, |new, _, key, grant| {
            KeyReader::new(key).id().map(|role| new.adopt_grant(role, grant))
        })?;
        self.each(KeyKind::Retired, |new, _, key, _: bool| KeyReader::new(key).id().map(|id| new.adopt_retired(id)))?;
        let mut consumers = StoredConsumers::default();
        self.each(KeyKind::Consumer, |new, _, key, stored| {
            let mut key = KeyReader::new(key);
            let (queue, consumer) = (key.id()?, key.id()?);
            new.adopt_consumer(queue, consumer, &stored);
            consumers.insert(consumer, (queue, stored));
            Ok(())
        })?;
        Ok(consumers)
    }

    fn messages(&mut self, consumers: &StoredConsumers, report: &mut dyn FnMut(Progress)) -> Result<()> {
        let total = consumers.values().map(|(_, stored)| stored.counts.stored()).sum();
        let (from, mut count) = (self.from, Counter::start("copying messages", total, report));
        self.each(KeyKind::Entry, |new, losses, key, mut entry: Entry| {
            let address = Address { consumer: KeyReader::new(key).id()?, position: KeyReader::last_position(key)? };
            count.add(entry.places().len());
            if new.is_retired(address.consumer) {
                losses.broken_runs.insert(entry.run);
                return Ok(());
            }
            for consumer in [address.consumer, address.position.origin] {
                consumers.get(&consumer).inspect(|(queue, stored)| new.adopt_consumer(*queue, consumer, stored));
            }
            if !new.knows_consumer(address.consumer) {
                return Ok(());
            }
            let contents = read_contents(from, entry.run);
            let gone = entry.places() - contents.as_ref().map_or_default(whole_places);
            losses.messages(entry.run, gone);
            entry.remove(gone);
            let Some(contents) = contents.filter(|_| !entry.groups.is_empty()) else { return Ok(()) };
            if !new.has_run(entry.run)? {
                new.adopt_run(entry.run, address.position.sequence, &contents);
            }
            new.adopt_entry(address, &entry)
        })?;
        count.finish();
        Ok(())
    }

    fn prepared_transactions(&mut self) -> Result<()> {
        let from = self.from;
        self.each(KeyKind::Prepared, |new, losses, _, prepared: PreparedWork| {
            let (gid, mut runs) = (prepared.info.gid.clone(), Vec::new());
            for run in prepared.work.runs.iter().map(|run| run.summary.id) {
                // If the new store has the run, the lost commit was this transaction's.
                let is_new = !new.has_run(run)?;
                let contents = read_contents(from, run).filter(|it| is_new && whole_places(it) == it.body.places());
                runs.extend(contents.map(|contents| (run, contents)));
            }
            if runs.len() < prepared.work.runs.len() || !new.adopt_prepared(prepared, &runs) {
                losses.lost.push(format!("Prepared transaction \"{gid}\" is lost, as if it had been rolled back."));
            }
            Ok(())
        })
    }

    /// Puts the committed runs that no readable entry or queue leads to in a queue of their own.
    fn stray_runs(&mut self) -> Result<()> {
        let (from, mut found) = (self.from, None::<(Name, usize)>);
        self.each(KeyKind::Body, |new, losses, key, ()| {
            let run = KeyReader::new(key).run()?;
            let is_uncommitted = || from.get::<()>(Key::Staged(run)).is_ok_and(|staged| staged.is_some());
            if !new.has_run(run)?
                && !losses.broken_runs.contains(&run)
                && !is_uncommitted()
                && let Some(contents) = read_contents(from, run)
            {
                let places = whole_places(&contents);
                let queue = new.adopt_stray(run, contents, places)?;
                found.get_or_insert((queue, 0)).1 += places.len();
            }
            Ok(())
        })?;
        self.lost.extend(found.map(|(queue, count)| {
            format!(
                "{count} messages have lost their queue, and are now in \"{queue}\". Some may have been removed before."
            )
        }));
        Ok(())
    }

    fn compare_counts(&mut self, consumers: &StoredConsumers) {
        let messages = |stored: &StoredConsumer| stored.counts.stored();
        for (consumer, (queue, stored)) in consumers {
            let (had, has) =
                (messages(stored), self.machine.consumers.get(consumer).map_or(0, |new| messages(&new.stored)));
            if let Some(queue) = self.machine.queues.get(queue).filter(|_| had != has) {
                let consumer = stored.name.as_ref().map_or_default(|name| format!(" for \"{name}\""));
                self.lost.push(format!("Queue \"{}\" had {had} messages{consumer}, and has {has}.", queue.name));
            }
        }
    }

    /// The key of a lost message is forgotten, so that it can be sent again.
    fn dedup_keys(&mut self) -> Result<()> {
        self.each(KeyKind::Dedup, |new, losses, key, remembered: Remembered| {
            let mut key = KeyReader::new(key);
            if !losses.broken_runs.contains(&remembered.message.run()) {
                new.adopt_dedup_key(key.id()?, key.text()?, &remembered);
            }
            Ok(())
        })
    }
}

struct Losses<'a> {
    lost: &'a mut Vec<String>,
    lost_messages: &'a mut u64,
    broken_runs: &'a mut HashSet<RunId>,
}

impl Losses<'_> {
    fn messages(&mut self, run: RunId, places: Places) {
        for place in places.iter() {
            self.broken_runs.insert(run);
            *self.lost_messages += 1;
            if *self.lost_messages <= MAX_NAMED_LOSSES {
                self.lost.push(format!("Message {} is lost.", run.message(place)));
            }
        }
    }
}

/// The body, with those of its payloads that can be read.
fn read_contents(from: Reader<'_>, run: RunId) -> Option<Contents> {
    let body: Arc<Body> = from.body(run).ok()??;
    let read = |place| Some((place, from.payload(run.message(place)).ok()??));
    Some(Contents { apart: apart_places(&body).iter().filter_map(read).collect(), body })
}

fn apart_places(body: &Body) -> Places {
    let is_apart = |place: &u8| body.properties(*place).is_some_and(|it| matches!(it.payload, Payload::Apart(_)));
    body.places().iter().filter(is_apart).collect()
}

fn whole_places(contents: &Contents) -> Places {
    contents.body.places() - (apart_places(&contents.body) - contents.apart_places())
}
