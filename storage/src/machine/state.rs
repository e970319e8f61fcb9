//! What the state machine keeps in memory, and how it is loaded at a start.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Effects, LaneChange};
use crate::cache::CachedStore;
use crate::cache::reader::Reader;
use crate::format::entry::{Entry, Group, Header, Phase, StoredConsumer};
use crate::format::ids::{Address, Id, RunId};
use crate::format::keys::{Key, KeyKind, KeyReader, Span};
use crate::format::record::PreparedWork;
use crate::format::{Totals, decode};
use crate::{Error, Grant, HashMap, HashSet, Name, Queue, QueueTable, Result, Role, UserType};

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
        let totals: Totals = reader.get(Key::Totals)?.unwrap_or_default();
        Ok(StateMachine {
            role_ids: roles.values().map(|role| (role.name.clone(), role.id)).collect(),
            roles,
            types: reader.all::<Arc<UserType>>(KeyKind::Type)?.into_iter().map(|ty| (ty.name.clone(), ty)).collect(),
            totals,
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
    pub fn share_leased(&self, effects: &Effects, store: &CachedStore) {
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

    /// At a start: the runs that were staged by transactions that neither committed nor prepared.
    pub fn orphaned_runs(&self) -> Vec<RunId> {
        let prepared: HashSet<_> =
            self.prepared.values().flat_map(|prepared| &prepared.work.runs).map(|run| run.summary.id).collect();
        self.staged.keys().filter(|run| !prepared.contains(run)).copied().collect()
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
