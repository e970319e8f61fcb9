//! The catalog as sessions see it: published, and found by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::{RwLock, RwLockReadGuard};

use super::alarm::Alarm;
use super::alerts::{Observer, ObserverSlot};
use super::lane::LaneFactory;
use super::queue::LiveQueue;
use crate::cache::CachedStore;
use crate::format::ids::Id;
use crate::format::record::Consumer;
use crate::machine::{CatalogEffect, LaneEffect, StateMachine};
use crate::{Access, Error, HashMap, Name, Queue, QueueTable, Result, UserType};

pub struct Registry {
    catalog: RwLock<LiveCatalog>,
    /// The rest is what each new queue is handed.
    store: Arc<CachedStore>,
    alarm: Arc<Alarm>,
    observer: Arc<ObserverSlot>,
    factory: Arc<LaneFactory>,
}

#[derive(Default)]
pub struct LiveCatalog {
    pub version: u64,
    pub roles: BTreeMap<String, Access>,
    pub types: BTreeMap<Name, Arc<UserType>>,
    pub tables: BTreeMap<Name, Arc<QueueTable>>,
    pub by_name: HashMap<Name, Arc<LiveQueue>>,
    pub by_id: BTreeMap<Id, Arc<LiveQueue>>,
    /// Each table's queues, by table and queue.
    by_table: BTreeMap<(Id, Id), Arc<LiveQueue>>,
}

impl Registry {
    pub fn load(machine: &StateMachine, store: Arc<CachedStore>, alarm: Arc<Alarm>, factory: LaneFactory) -> Registry {
        let (catalog, observer, factory) = (RwLock::default(), Arc::default(), Arc::new(factory));
        let mut registry = Registry { catalog, store, alarm, observer, factory };
        let mut catalog = LiveCatalog {
            roles: machine.roles.values().map(|role| (role.name.clone(), Access::new(role.clone()))).collect(),
            types: machine.types.clone().into_iter().collect(),
            tables: machine.tables.clone().into_iter().collect(),
            ..LiveCatalog::default()
        };
        for queue in machine.queues.values() {
            registry.add_queue(&mut catalog, queue);
        }
        for (&id, consumer) in &machine.consumers {
            if let Some(queue) = catalog.by_id.get(&consumer.queue) {
                let named = Arc::new(Consumer { id, name: consumer.stored.name.clone() });
                queue.lock().add_lane(named, consumer.stored.counts, machine.totals.sequence);
            }
        }
        *registry.catalog.get_mut() = catalog;
        registry
    }

    fn add_queue(&self, catalog: &mut LiveCatalog, queue: &Arc<Queue>) -> Arc<LiveQueue> {
        let Registry { store, alarm, observer, factory, .. } = self;
        let live = LiveQueue::new(queue.clone(), store.clone(), alarm.clone(), observer.clone(), factory.clone());
        let live = Arc::new(live);
        catalog.by_name.insert(queue.name.clone(), live.clone());
        catalog.by_id.insert(queue.id, live.clone());
        catalog.by_table.insert((queue.table.id, queue.id), live.clone());
        live
    }

    /// Only the first observer is kept.
    pub fn observe(&self, observer: Arc<dyn Observer>) {
        self.observer.get_or_init(|| observer);
    }

    pub fn read(&self) -> RwLockReadGuard<'_, LiveCatalog> {
        self.catalog.read()
    }

    pub fn queue(&self, name: &Name) -> Result<Arc<LiveQueue>> {
        self.read().by_name.get(name).cloned().ok_or_else(|| Error::NoSuchQueue(name.clone()))
    }

    pub fn queue_by_id(&self, id: Id) -> Option<Arc<LiveQueue>> {
        self.read().by_id.get(&id).cloned()
    }

    /// In the order of their ids.
    pub fn queues_of(&self, table: &QueueTable) -> Vec<Arc<LiveQueue>> {
        self.read().by_table.range((table.id, 0)..=(table.id, Id::MAX)).map(|(_, queue)| queue.clone()).collect()
    }

    /// Wakes every call that waits for a message, so that it checks its rights again.
    pub fn wake_all(&self) {
        self.read().by_id.values().for_each(|queue| queue.lock().wake_all());
    }

    /// Takes in one batch's changes to the catalog, all at once.
    pub fn publish_catalog(&self, effects: Vec<CatalogEffect>) {
        let mut catalog = self.catalog.write();
        for effect in effects {
            self.change_catalog(&mut catalog, effect);
        }
    }

    fn change_catalog(&self, catalog: &mut LiveCatalog, effect: CatalogEffect) {
        catalog.version += 1;
        match effect {
            CatalogEffect::Role(role) => {
                catalog.roles.entry(role.name.clone()).or_insert_with(|| Access::new(role.clone())).set(Some(role));
            }
            CatalogEffect::RoleDropped(name) => catalog.roles.remove(&name).iter().for_each(|access| access.set(None)),
            CatalogEffect::Type(ty) => drop(catalog.types.insert(ty.name.clone(), ty)),
            CatalogEffect::TypeDropped(name) => drop(catalog.types.remove(&name)),
            CatalogEffect::Table(table) => drop(catalog.tables.insert(table.name.clone(), table)),
            CatalogEffect::TableDropped(name) => drop(catalog.tables.remove(&name)),
            CatalogEffect::Queue(queue) => {
                let known = catalog.by_id.get(&queue.id).cloned();
                known.unwrap_or_else(|| self.add_queue(catalog, &queue)).redefine(queue);
            }
            CatalogEffect::QueueDropped(id) => {
                if let Some(live) = catalog.by_id.remove(&id) {
                    let queue = live.definition();
                    catalog.by_name.remove(&queue.name);
                    catalog.by_table.remove(&(queue.table.id, id));
                    live.set_dropped();
                }
            }
            CatalogEffect::ConsumerRetired { queue, consumer } => {
                catalog.by_id.get(&queue).inspect(|queue| queue.retire(consumer));
            }
        }
    }

    /// Gives each queue its share of one batch's changes, in their order and under one lock.
    pub fn publish_lanes(&self, mut effects: Vec<LaneEffect>) {
        effects.sort_by_key(|effect| effect.queue);
        let mut effects = effects.into_iter().peekable();
        while let Some(id) = effects.peek().map(|effect| effect.queue) {
            let of_queue = std::iter::from_fn(|| effects.next_if(|effect| effect.queue == id));
            match self.queue_by_id(id) {
                Some(queue) => queue.publish(of_queue.map(|effect| effect.change)),
                None => of_queue.for_each(drop),
            }
        }
    }
}
