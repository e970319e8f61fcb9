//! Applying changes to queue tables, queues and subscribers.

use std::sync::Arc;

use super::{Applier, CatalogEffect};
use crate::config::MAX_SUBSCRIBERS;
use crate::format::ids::Id;
use crate::format::keys::Key;
use crate::format::record::{CatalogChange, QueueChange};
use crate::{Error, Name, Privilege, Queue, QueueSettings, QueueTable, Result, Role, Subscriber};

impl Applier<'_> {
    /// Privileges are judged here, in commit order, so that no change slips in behind a revoke.
    pub(super) fn change_catalog(&mut self, by: Id, change: CatalogChange) -> Result<()> {
        let by = self.machine.roles.get(&by).ok_or(Error::RoleDropped)?.clone();
        match change {
            CatalogChange::Role { name, change } => self.change_role(&by, name, change),
            CatalogChange::PutType { ty, replace } => self.define_type(&by, ty, replace),
            CatalogChange::DropType(name) => self.drop_type(&by, &name),
            CatalogChange::CreateTable { id, name, spec, exception_queue, queue } => {
                self.check_owner(&by, &spec.owner, "queue table")?;
                spec.payload_type.user_type().map_or(Ok(()), |ty| self.check_current(ty))?;
                self.create_table(Arc::new(QueueTable { id, name, spec }), exception_queue, queue)
            }
            CatalogChange::DropTable { name, force } => self.drop_table(&*self.managed_table(&by, name)?, force),
            CatalogChange::CreateQueue { id, name, table, exception, settings } => {
                let table = self.managed_table(&by, table)?;
                self.check_new_queue(&name)?;
                self.create_queue(new_queue(id, name, table, exception, settings));
                Ok(())
            }
            CatalogChange::DropQueue { name, force } => self.drop_queue(self.managed_queue(&by, &name)?, force),
            CatalogChange::AlterQueue { name, change } => {
                self.alter_queue(Arc::unwrap_or_clone(self.managed_queue(&by, &name)?), change)
            }
        }
    }

    /// Whether `by` may create something that `owner` will own.
    pub(super) fn check_owner(&self, by: &Role, owner: &str, noun: &str) -> Result<()> {
        by.check_manages(owner, || format!("create a {noun} for role \"{owner}\""))?;
        self.existing_role(owner).map(drop)
    }

    pub(super) fn existing_queue(&self, name: &Name) -> Result<Arc<Queue>> {
        self.machine.queue_named(name).cloned().ok_or_else(|| Error::NoSuchQueue(name.clone()))
    }

    fn managed_queue(&self, by: &Role, name: &Name) -> Result<Arc<Queue>> {
        let queue = self.existing_queue(name)?;
        by.check(Privilege::Manage, &queue).map(|()| queue)
    }

    fn managed_table(&self, by: &Role, name: Name) -> Result<Arc<QueueTable>> {
        let table = self.machine.tables.get(&name).ok_or(Error::NoSuchTable(name))?;
        by.check_table(table).map(|()| table.clone())
    }

    fn check_new_queue(&self, name: &Name) -> Result<()> {
        check_not_reserved(name)?;
        if self.machine.queue_ids.contains_key(name) { Err(Error::QueueExists(name.clone())) } else { Ok(()) }
    }

    pub(super) fn create_table(
        &mut self,
        table: Arc<QueueTable>,
        exception_queue: Id,
        queue: Option<(Id, QueueSettings)>,
    ) -> Result<()> {
        let name = &table.name;
        check_not_reserved(name)?;
        if queue.is_some() {
            self.check_new_queue(name)?;
        }
        if self.machine.tables.contains_key(name) {
            return Err(Error::TableExists(name.clone()));
        }
        self.put_table(&table, exception_queue);
        if let Some((id, settings)) = queue {
            let queue = new_queue(id, name.clone(), table.clone(), false, settings);
            self.create_queue(Queue { owns_table: true, enqueue_enabled: true, dequeue_enabled: true, ..queue });
        }
        Ok(())
    }

    pub(super) fn put_table(&mut self, table: &Arc<QueueTable>, exception_queue: Id) {
        self.use_id(table.id);
        self.batch.put(Key::Table(table.id), table);
        self.machine.tables.insert(table.name.clone(), table.clone());
        self.effects.catalog.push(CatalogEffect::Table(table.clone()));
        let name = table.name.default_exception_queue();
        self.create_queue(new_queue(exception_queue, name, table.clone(), true, QueueSettings::default()));
    }

    pub(super) fn create_queue(&mut self, queue: Queue) {
        self.use_id(queue.id);
        self.machine.queue_ids.insert(queue.name.clone(), queue.id);
        self.machine.table_queues.0.insert((queue.table.id, queue.id));
        if !queue.has_named_consumers() {
            self.declare_consumer(queue.id, queue.id, None);
        }
        self.put_queue(queue);
    }

    fn put_queue(&mut self, queue: Queue) {
        let queue = Arc::new(queue);
        self.batch.put(Key::Queue(queue.id), &queue);
        self.machine.queues.insert(queue.id, queue.clone());
        self.effects.catalog.push(CatalogEffect::Queue(queue));
    }

    fn alter_queue(&mut self, mut queue: Queue, change: QueueChange) -> Result<()> {
        match change {
            QueueChange::Settings(changes) => queue.settings = changes.applied_to(&queue.settings),
            QueueChange::Start(directions) if directions.enqueue && queue.exception => {
                return Err(Error::StartExceptionQueue(queue.name));
            }
            QueueChange::Start(directions) => {
                queue.enqueue_enabled |= directions.enqueue;
                queue.dequeue_enabled |= directions.dequeue;
            }
            QueueChange::Stop(directions) => {
                queue.enqueue_enabled &= !directions.enqueue;
                queue.dequeue_enabled &= !directions.dequeue;
            }
            _ if !queue.has_named_consumers() => return Err(Error::SingleConsumer(queue.name)),
            QueueChange::AddSubscriber(subscriber) => self.add_subscriber(&mut queue, subscriber)?,
            QueueChange::AlterSubscriber { name, rule } => {
                let index = subscriber_index(&queue, name)?;
                queue.subscribers[index].rule = rule;
            }
            QueueChange::RemoveSubscriber(name) => {
                let subscriber = queue.subscribers.remove(subscriber_index(&queue, name)?);
                // In this order, so that no enqueue sees a subscriber whose lane has gone.
                let id = queue.id;
                self.put_queue(queue);
                self.retire(id, subscriber.consumer);
                return Ok(());
            }
        }
        self.put_queue(queue);
        Ok(())
    }

    fn add_subscriber(&mut self, queue: &mut Queue, subscriber: Subscriber) -> Result<()> {
        check_not_reserved(&subscriber.name)?;
        if queue.subscriber(&subscriber.name).is_some() {
            return Err(Error::AlreadySubscriber { queue: queue.name.clone(), consumer: subscriber.name });
        }
        Error::check_limit(queue.subscribers.len() + 1, MAX_SUBSCRIBERS, "the queue", "subscribers")?;
        // The id was taken from a queue of this name that has been dropped since.
        let foreign = self.machine.consumers.get(&subscriber.consumer).is_some_and(|other| other.queue != queue.id);
        if foreign || self.is_retired(subscriber.consumer) {
            return Err(Error::NoSuchQueue(queue.name.clone()));
        }
        self.declare_consumer(queue.id, subscriber.consumer, Some(&subscriber.name));
        queue.subscribers.push(subscriber);
        Ok(())
    }

    /// The consumer's entries are swept up in the background.
    fn retire(&mut self, queue: Id, consumer: Id) {
        self.remove_consumer(queue, consumer);
        self.put_retired(consumer, false);
        self.effects.catalog.push(CatalogEffect::ConsumerRetired { queue, consumer });
    }

    pub(super) fn put_retired(&mut self, consumer: Id, is_swept: bool) {
        self.machine.retired.insert(consumer, is_swept);
        self.batch.put(Key::Retired(consumer), &is_swept);
    }

    /// In the order of their ids.
    fn queues_of(&self, table: &QueueTable) -> Vec<Arc<Queue>> {
        self.machine.table_queues.of(table.id).map(|id| self.machine.queues[&id].clone()).collect()
    }

    fn drop_queue(&mut self, queue: Arc<Queue>, force: bool) -> Result<()> {
        let name = &queue.name;
        if queue.is_default_exception_queue() {
            return Err(Error::DefaultExceptionQueue(name.clone()));
        }
        if !force && (queue.enqueue_enabled || queue.dequeue_enabled) {
            return Err(Error::QueueStarted(name.clone()));
        }
        let alone = |other: &Arc<Queue>| other.id == queue.id || other.is_default_exception_queue();
        if queue.owns_table && self.queues_of(&queue.table).iter().all(alone) {
            return self.drop_table(&queue.table, true);
        }
        self.remove_queues(&[queue])
    }

    fn drop_table(&mut self, table: &QueueTable, force: bool) -> Result<()> {
        let (name, queues) = (&table.name, self.queues_of(table));
        if !force && !queues.iter().all(|queue| queue.is_default_exception_queue()) {
            return Err(Error::TableHasQueues(name.clone()));
        }
        self.remove_queues(&queues)?;
        self.machine.tables.remove(name);
        self.batch.delete(Key::Table(table.id));
        self.effects.catalog.push(CatalogEffect::TableDropped(name.clone()));
        Ok(())
    }

    fn remove_queues(&mut self, queues: &[Arc<Queue>]) -> Result<()> {
        let doomed = |id: Id| queues.binary_search_by_key(&id, |queue| queue.id).is_ok();
        for (gid, prepared) in &self.machine.prepared {
            if let Some((_, queue)) = prepared.work.queues.iter().find(|(id, _)| doomed(*id)) {
                return Err(Error::QueuePrepared { queue: queue.clone(), gid: gid.clone() });
            }
        }
        for queue in queues {
            self.machine.queues.remove(&queue.id);
            self.machine.queue_ids.remove(&queue.name);
            self.machine.table_queues.0.remove(&(queue.table.id, queue.id));
            self.batch.delete(Key::Queue(queue.id));
            self.effects.catalog.push(CatalogEffect::QueueDropped(queue.id));
        }
        for role in self.machine.roles.keys().copied().collect::<Vec<_>>() {
            self.remove_grants(role, |grant| grant.queue.is_some_and(doomed));
        }
        for queue in queues {
            for consumer in self.machine.queue_consumers.of(queue.id).collect::<Vec<_>>() {
                self.retire(queue.id, consumer);
            }
        }
        Ok(())
    }
}

pub(super) fn check_not_reserved(name: &Name) -> Result<()> {
    if name.is_reserved() { Err(Error::ReservedName(name.clone())) } else { Ok(()) }
}

fn subscriber_index(queue: &Queue, consumer: Name) -> Result<usize> {
    let index = queue.subscribers.iter().position(|subscriber| subscriber.name == consumer);
    index.ok_or_else(|| Error::NotSubscriber { queue: queue.name.clone(), consumer })
}

/// A normal queue starts stopped. An exception queue can be dequeued from at once.
fn new_queue(id: Id, name: Name, table: Arc<QueueTable>, exception: bool, settings: QueueSettings) -> Queue {
    let (enqueue_enabled, dequeue_enabled) = (false, exception);
    Queue {
        id,
        name,
        table,
        exception,
        owns_table: false,
        settings,
        enqueue_enabled,
        dequeue_enabled,
        subscribers: Vec::new(),
    }
}
