//! The catalog as sessions see it: published, and found by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Services;
use super::queue::LiveQueue;
use crate::format::ids::Id;
use crate::format::record::Consumer;
use crate::machine::{CatalogEffect, StateMachine};
use crate::{Access, HashMap, Name, Queue, QueueTable, UserType};

#[derive(Default)]
pub struct Registry {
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
    pub fn load(machine: &StateMachine, services: &Arc<Services>) -> Registry {
        let mut registry = Registry {
            roles: machine.roles.values().map(|role| (role.name.clone(), Access::new(role.clone()))).collect(),
            types: machine.types.clone().into_iter().collect(),
            tables: machine.tables.clone().into_iter().collect(),
            ..Registry::default()
        };
        for queue in machine.queues.values() {
            registry.add(queue, services);
        }
        for (&id, consumer) in &machine.consumers {
            if let Some(queue) = registry.by_id.get(&consumer.queue) {
                let named = Arc::new(Consumer { id, name: consumer.stored.name.clone() });
                queue.lock().add_lane(named, consumer.stored.counts, machine.totals.sequence, services);
            }
        }
        registry
    }

    fn add(&mut self, queue: &Arc<Queue>, services: &Arc<Services>) -> Arc<LiveQueue> {
        let live = Arc::new(LiveQueue::new(queue.clone(), services.clone()));
        self.by_name.insert(queue.name.clone(), live.clone());
        self.by_id.insert(queue.id, live.clone());
        self.by_table.insert((queue.table.id, queue.id), live.clone());
        live
    }

    pub fn queues_of(&self, table: &QueueTable) -> Vec<Arc<LiveQueue>> {
        self.by_table.range((table.id, 0)..=(table.id, Id::MAX)).map(|(_, queue)| queue.clone()).collect()
    }

    pub fn publish(&mut self, effect: CatalogEffect, services: &Arc<Services>) {
        self.version += 1;
        match effect {
            CatalogEffect::Role(role) => {
                self.roles.entry(role.name.clone()).or_insert_with(|| Access::new(role.clone())).set(Some(role));
            }
            CatalogEffect::RoleDropped(name) => self.roles.remove(&name).iter().for_each(|access| access.set(None)),
            CatalogEffect::Type(ty) => drop(self.types.insert(ty.name.clone(), ty)),
            CatalogEffect::TypeDropped(name) => drop(self.types.remove(&name)),
            CatalogEffect::Table(table) => drop(self.tables.insert(table.name.clone(), table)),
            CatalogEffect::TableDropped(name) => drop(self.tables.remove(&name)),
            CatalogEffect::Queue(queue) => {
                self.by_id.get(&queue.id).cloned().unwrap_or_else(|| self.add(&queue, services)).redefine(queue);
            }
            CatalogEffect::QueueDropped(id) => {
                if let Some(live) = self.by_id.remove(&id) {
                    let queue = live.definition();
                    self.by_name.remove(&queue.name);
                    self.by_table.remove(&(queue.table.id, id));
                    live.set_dropped();
                }
            }
            CatalogEffect::ConsumerRetired { queue, consumer } => {
                self.by_id.get(&queue).inspect(|queue| queue.retire(consumer));
            }
        }
    }
}
