//! Administration. Each call is durable when it returns, whatever becomes of the open transaction.

use std::sync::Arc;

use super::Session;
use crate::format::record::{CatalogChange, QueueChange, Record};
use crate::live::guards::Gate;
use crate::live::queue::LiveQueue;
use crate::{Directions, Error, Name, Privilege, QueueChanges, QueueSettings, Result, Subscriber, TableSpec};

impl Session {
    pub(super) async fn change_catalog(&self, change: CatalogChange) -> Result<()> {
        self.engine.commits().commit(Record::Catalog { by: self.access.id(), change }).await.map(drop)
    }

    async fn change_queue(&self, name: &Name, change: QueueChange) -> Result<()> {
        self.change_catalog(CatalogChange::AlterQueue { name: name.clone(), change }).await
    }

    /// The committer checks too. This is for calls that do something before they commit.
    pub(super) fn managed_queue(&self, name: &Name) -> Result<Arc<LiveQueue>> {
        let queue = self.engine.registry().queue(name)?;
        self.access.check(Privilege::Manage, &queue.definition()).map(|()| queue)
    }

    pub(super) fn new_id(&self) -> u64 {
        self.engine.new_id()
    }

    async fn create(&self, name: &Name, spec: TableSpec, settings: Option<QueueSettings>) -> Result<()> {
        let (id, exception_queue) = (self.new_id(), self.new_id());
        let queue = settings.map(|settings| (self.new_id(), settings));
        self.change_catalog(CatalogChange::CreateTable { id, name: name.clone(), spec, exception_queue, queue }).await
    }

    pub async fn create_table(&mut self, name: &Name, spec: TableSpec) -> Result<()> {
        self.create(name, spec, None).await
    }

    /// Makes a queue table and a started queue, both called `name`.
    pub async fn create_queue_with_table(
        &mut self,
        name: &Name,
        spec: TableSpec,
        settings: QueueSettings,
    ) -> Result<()> {
        self.create(name, spec, Some(settings)).await
    }

    pub async fn drop_table(&mut self, name: &Name, force: bool) -> Result<()> {
        self.change_catalog(CatalogChange::DropTable { name: name.clone(), force }).await
    }

    pub async fn create_queue(
        &mut self,
        name: &Name,
        table: &Name,
        exception: bool,
        settings: QueueSettings,
    ) -> Result<()> {
        let (id, name, table) = (self.new_id(), name.clone(), table.clone());
        self.change_catalog(CatalogChange::CreateQueue { id, name, table, exception, settings }).await
    }

    pub async fn alter_queue(&mut self, name: &Name, changes: QueueChanges) -> Result<()> {
        self.change_queue(name, QueueChange::Settings(changes)).await
    }

    /// Without `force`, the queue must be stopped, and the call waits for transactions on it.
    pub async fn drop_queue(&mut self, name: &Name, force: bool) -> Result<()> {
        let queue = self.managed_queue(name)?;
        let definition = queue.definition();
        let stopped = !definition.enqueue_enabled && !definition.dequeue_enabled;
        let _gate = if stopped && !force {
            self.check_not_prepared(&queue)?;
            Some(self.drain(&queue, Directions::BOTH).await?)
        } else {
            None
        };
        self.change_catalog(CatalogChange::DropQueue { name: name.clone(), force }).await
    }

    pub async fn start_queue(&mut self, name: &Name, directions: Directions) -> Result<()> {
        self.change_queue(name, QueueChange::Start(directions)).await
    }

    /// Transactions that are on the queue may go on using it until they end. Without `wait` they make the call fail.
    pub async fn stop_queue(&mut self, name: &Name, directions: Directions, wait: bool) -> Result<()> {
        let queue = self.managed_queue(name)?;
        self.check_not_own(&queue)?;
        if !wait && !queue.lock().members.is_empty() {
            self.check_not_prepared(&queue)?;
            return Err(Error::OpenTransactions(name.clone()));
        }
        let _gate = self.drain(&queue, directions).await?;
        self.change_queue(name, QueueChange::Stop(directions)).await
    }

    fn check_not_own(&self, queue: &LiveQueue) -> Result<()> {
        match self.transactions.current.ticket(queue.id) {
            Some(_) => Err(Error::OwnTransaction(queue.definition().name.clone())),
            None => Ok(()),
        }
    }

    pub(super) fn check_not_prepared(&self, queue: &LiveQueue) -> Result<()> {
        let prepared = self.engine.parked().lock();
        match prepared.iter().find(|(_, parked)| parked.is_on(queue.id)) {
            Some((gid, _)) => Err(Error::QueuePrepared { queue: queue.definition().name.clone(), gid: gid.clone() }),
            None => Ok(()),
        }
    }

    /// Closes `directions` to new transactions, and waits for those that are on the queue to end.
    pub(super) async fn drain(&self, queue: &Arc<LiveQueue>, directions: Directions) -> Result<Gate> {
        self.check_not_own(queue)?;
        let gate = Gate::close(queue, directions);
        while let Some(blocker) = gate.blocker() {
            let allowed = || self.access.check(Privilege::Manage, &queue.definition());
            self.engine.waits().wait_for(&self.transactions.current.owner, blocker, &self.interrupt, allowed).await?;
        }
        Ok(gate)
    }

    /// Messages that recipient lists have already addressed to `name` stay its own.
    pub async fn add_subscriber(&mut self, queue: &Name, name: &Name, rule: Option<String>) -> Result<()> {
        let engine = &self.engine;
        let _turn = engine.subscribing().lock().await;
        let consumer = self.managed_queue(queue)?.lock().consumer(Some(name))?;
        let subscriber = Subscriber { name: name.clone(), rule, consumer: consumer.id };
        self.change_queue(queue, QueueChange::AddSubscriber(subscriber)).await
    }

    pub async fn alter_subscriber(&mut self, queue: &Name, name: &Name, rule: Option<String>) -> Result<()> {
        self.change_queue(queue, QueueChange::AlterSubscriber { name: name.clone(), rule }).await
    }

    pub async fn remove_subscriber(&mut self, queue: &Name, name: &Name) -> Result<()> {
        let _turn = self.engine.subscribing().lock().await;
        self.change_queue(queue, QueueChange::RemoveSubscriber(name.clone())).await
    }
}
