//! The state machine: records in, writes and effects out. It never looks at sessions, holds or the clock.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::format::body::Body;
use crate::format::entry::{Entry, Group, Header, MessageCounts, Phase, StoredConsumer};
use crate::format::ids::{Address, Id, RunId};
use crate::format::keys::{Key, KeyKind, KeyReader, Span};
use crate::format::places::Places;
use crate::format::record::{PreparedWork, Record};
use crate::format::{Totals, decode};
use crate::store::reader::Reader;
use crate::store::{Batch, Store};
use crate::{Error, Grant, HashMap, HashSet, Name, Queue, QueueTable, Result, Role, Timestamp, UserType};

/// Entries and headers remembered from one batch to the next.
const MAX_RECENT: usize = 16_384;

/// The small part of the store that the committer keeps whole, and a cache of what it wrote last.
#[derive(Default)]
pub struct StateMachine {
    pub totals: Totals,
    pub roles: BTreeMap<Id, Arc<Role>>,
    pub role_ids: HashMap<String, Id>,
    pub types: HashMap<Name, Arc<UserType>>,
    pub tables: HashMap<Name, Arc<QueueTable>>,
    pub queues: HashMap<Id, Arc<Queue>>,
    pub queue_ids: HashMap<Name, Id>,
    pub consumers: HashMap<Id, ConsumerState>,
    /// Whether each retired consumer's entries have all been deleted.
    pub retired: HashMap<Id, bool>,
    pub staged: HashMap<RunId, Header>,
    pub prepared: BTreeMap<String, PreparedWork>,
    pub(super) table_queues: Children,
    pub(super) queue_consumers: Children,
    pub(super) recent_entries: HashMap<Address, Arc<Entry>>,
    pub(super) recent_headers: HashMap<RunId, Header>,
}

/// Pairs of a parent's id and a child's, so that a drop need not look through everyone's children.
#[derive(Default)]
pub(super) struct Children(pub BTreeSet<(Id, Id)>);

impl Children {
    pub fn of(&self, parent: Id) -> impl Iterator<Item = Id> {
        self.0.range((parent, 0)..=(parent, Id::MAX)).map(|(_, child)| *child)
    }
}

pub struct ConsumerState {
    pub queue: Id,
    pub stored: StoredConsumer,
    /// Whether this batch has changed the counts.
    pub(super) touched: bool,
}

impl StateMachine {
    pub fn load(reader: Reader<'_>) -> Result<StateMachine> {
        let queues = reader.all::<Arc<Queue>>(KeyKind::Queue)?;
        let consumers = reader.collect(&Span::all(KeyKind::Consumer), usize::MAX, |key, value| {
            let mut key = KeyReader::new(key);
            let queue = key.id()?;
            Ok((key.id()?, ConsumerState { queue, stored: decode(value)?, touched: false }))
        })?;
        let retired = reader.collect(&Span::all(KeyKind::Retired), usize::MAX, |key, value| {
            Ok((KeyReader::new(key).id()?, decode::<bool>(value)?))
        })?;
        let staged = reader.collect(&Span::all(KeyKind::Staged), usize::MAX, |key, value| {
            Ok((KeyReader::new(key).run()?, decode::<Header>(value)?))
        })?;
        let (tables, prepared) =
            (reader.all::<Arc<QueueTable>>(KeyKind::Table)?, reader.all::<PreparedWork>(KeyKind::Prepared)?);
        let roles = load_roles(reader)?;
        Ok(StateMachine {
            role_ids: roles.values().map(|role| (role.name.clone(), role.id)).collect(),
            roles,
            types: reader.all::<Arc<UserType>>(KeyKind::Type)?.into_iter().map(|ty| (ty.name.clone(), ty)).collect(),
            totals: reader.get(Key::Totals)?.unwrap_or_default(),
            tables: tables.into_iter().map(|table| (table.name.clone(), table)).collect(),
            table_queues: Children(queues.iter().map(|queue| (queue.table.id, queue.id)).collect()),
            queue_consumers: Children(consumers.iter().map(|(id, consumer)| (consumer.queue, *id)).collect()),
            queue_ids: queues.iter().map(|queue| (queue.name.clone(), queue.id)).collect(),
            queues: queues.into_iter().map(|queue| (queue.id, queue)).collect(),
            consumers: consumers.into_iter().collect(),
            retired: retired.into_iter().collect(),
            staged: staged.into_iter().collect(),
            prepared: prepared.into_iter().map(|prepared| (prepared.info.gid.clone(), prepared)).collect(),
            ..StateMachine::default()
        })
    }

    /// No window keeps an entry whose messages are all leased, and their acks will soon read it.
    pub(super) fn share_leased(&self, effects: &Effects, store: &Store) {
        let is_leased = |group: &Group| matches!(group.state.phase, Phase::Leased { .. });
        for effect in &effects.lanes {
            if let LaneChange::Entry { address, entry: Some(entry), .. } = &effect.change
                && entry.groups.iter().any(is_leased)
                && let Some(latest) = self.recent_entries.get(address)
            {
                store.cache_entry(*address, latest.clone());
            }
        }
    }

    pub(super) fn queue_named(&self, name: &str) -> Option<&Arc<Queue>> {
        self.queues.get(self.queue_ids.get(name)?)
    }
}

fn load_roles(reader: Reader<'_>) -> Result<BTreeMap<Id, Arc<Role>>> {
    let mut roles: BTreeMap<_, _> =
        reader.all::<Role>(KeyKind::Role)?.into_iter().map(|role| (role.id, role)).collect();
    let grant = |key: &[u8], value: &[u8]| Ok((KeyReader::new(key).id()?, decode::<Grant>(value)?));
    // The keys are in the order that a role keeps its grants in.
    for (role, grant) in reader.collect(&Span::all(KeyKind::Grant), usize::MAX, grant)? {
        roles.get_mut(&role).ok_or_else(|| Error::Damaged("a grant has no role".into()))?.grants.push(grant);
    }
    Ok(roles.into_iter().map(|(id, role)| (id, Arc::new(role))).collect())
}

/// What memory must learn once a batch is synced.
#[derive(Default)]
pub struct Effects {
    /// Published first, in order.
    pub catalog: Vec<CatalogEffect>,
    /// Whether a role has lost a right, so that waiting calls must be checked again.
    pub narrowed: bool,
    pub lanes: Vec<LaneEffect>,
    pub earliest_timer: Option<Timestamp>,
    /// Runs that lost places and live on, each with a consumer and an origin that may still claim it.
    pub thinned: Vec<(RunId, Id, Id)>,
    pub freed: Vec<RunId>,
    pub freed_bytes: u64,
    pub totals: Totals,
}

pub enum CatalogEffect {
    Role(Arc<Role>),
    RoleDropped(String),
    Type(Arc<UserType>),
    TypeDropped(Name),
    Table(Arc<QueueTable>),
    TableDropped(Name),
    Queue(Arc<Queue>),
    QueueDropped(Id),
    ConsumerRetired { queue: Id, consumer: Id },
}

pub struct LaneEffect {
    pub queue: Id,
    pub change: LaneChange,
}

pub enum LaneChange {
    /// The entry's new value, and its places that were not ready before.
    Entry {
        address: Address,
        entry: Option<Arc<Entry>>,
        arrived: Places,
    },
    Counts {
        consumer: Id,
        counts: MessageCounts,
    },
}

/// Applies the records of one batch.
///
/// A record is checked before it changes anything, so a refused one leaves no trace. Only a failed read can stop
/// one halfway, and that ends the committer.
pub struct Applier<'a> {
    pub(super) machine: &'a mut StateMachine,
    pub(super) store: &'a Store,
    pub(super) now: Timestamp,
    pub(super) batch: Batch<'a>,
    pub(super) effects: Effects,
    /// What this batch has deleted or written and the store does not show yet.
    pub(super) deleted_entries: HashSet<Address>,
    pub(super) deleted_headers: HashSet<RunId>,
    pub(super) written_bodies: HashMap<RunId, Arc<Body>>,
    touched_consumers: Vec<Id>,
}

impl<'a> Applier<'a> {
    pub fn new(machine: &'a mut StateMachine, store: &'a Store, now: Timestamp) -> Applier<'a> {
        if machine.recent_entries.len().max(machine.recent_headers.len()) > MAX_RECENT {
            machine.recent_entries = HashMap::default();
            machine.recent_headers = HashMap::default();
        }
        Applier {
            machine,
            store,
            now,
            batch: store.batch(),
            effects: Effects::default(),
            deleted_entries: HashSet::default(),
            deleted_headers: HashSet::default(),
            written_bodies: HashMap::default(),
            touched_consumers: Vec::new(),
        }
    }

    /// Returns how many messages the record's changes applied to.
    pub fn apply(&mut self, record: Record) -> Result<u64> {
        match record {
            Record::Commit(work) => return self.commit(work),
            Record::FinishPrepared { gid, commit } => return self.finish_prepared(gid, commit),
            Record::Stage(runs) => runs.into_iter().for_each(|(run, contents)| self.stage(run, &contents)),
            Record::Prepare(prepared) => self.prepare(prepared)?,
            Record::Catalog { by, change } => self.change_catalog(by, change)?,
            Record::Superuser { id, name, verifier } => self.set_superuser(id, name, verifier),
            Record::Sweep { consumer, entries, done } => self.sweep(consumer, entries, done)?,
            Record::Trim { run, claimants } => self.trim(run, &claimants)?,
        }
        Ok(0)
    }

    pub fn finish(mut self) -> (Batch<'a>, Effects) {
        for consumer in std::mem::take(&mut self.touched_consumers) {
            self.write_consumer(consumer);
        }
        if !self.batch.is_empty() {
            self.machine.totals.batches += 1;
            self.batch.put(Key::Totals, &self.machine.totals);
        }
        self.effects.totals = self.machine.totals;
        (self.batch, self.effects)
    }

    fn write_consumer(&mut self, consumer: Id) {
        let Some(state) = self.machine.consumers.get_mut(&consumer) else { return };
        state.touched = false;
        let (queue, counts) = (state.queue, state.stored.counts);
        self.effects.lanes.push(LaneEffect { queue, change: LaneChange::Counts { consumer, counts } });
        if counts.is_empty() && !self.machine.queues[&queue].keeps_consumer(consumer) {
            self.remove_consumer(queue, consumer);
        } else {
            self.batch.put(Key::Consumer { queue, consumer }, &state.stored);
        }
    }

    pub(super) fn remove_consumer(&mut self, queue: Id, consumer: Id) {
        self.machine.consumers.remove(&consumer);
        self.machine.queue_consumers.0.remove(&(queue, consumer));
        self.batch.delete(Key::Consumer { queue, consumer });
    }

    /// A consumer's counts, to be changed. `None` if it has been retired.
    pub(super) fn counts(&mut self, consumer: Id) -> Option<&mut MessageCounts> {
        let state = self.machine.consumers.get_mut(&consumer)?;
        if !std::mem::replace(&mut state.touched, true) {
            self.touched_consumers.push(consumer);
        }
        Some(&mut state.stored.counts)
    }

    /// Makes sure that a consumer exists. False if it has been retired.
    pub(super) fn declare_consumer(&mut self, queue: Id, consumer: Id, name: Option<&Name>) -> bool {
        if !self.machine.consumers.contains_key(&consumer) && !self.machine.retired.contains_key(&consumer) {
            let stored = StoredConsumer { name: name.cloned(), counts: MessageCounts::default() };
            self.machine.consumers.insert(consumer, ConsumerState { queue, stored, touched: false });
            self.machine.queue_consumers.0.insert((queue, consumer));
            self.use_id(consumer);
        }
        self.counts(consumer).is_some()
    }

    pub(super) fn use_id(&mut self, id: Id) {
        self.machine.totals.last_id = self.machine.totals.last_id.max(id);
    }

    pub(super) fn next_sequence(&mut self) -> u64 {
        self.machine.totals.sequence += 1;
        self.machine.totals.sequence
    }

    pub(super) fn note_timer(&mut self, moment: Timestamp) {
        self.effects.earliest_timer = Some(self.effects.earliest_timer.map_or(moment, |other| other.min(moment)));
    }
}
