//! Taking in what was salvaged from another store. All that follows from it, such as counters, timers and claims, is
//! derived afresh. A function that returns false has refused something that lacks what it depends on.

use std::sync::Arc;
use std::time::Duration;

use super::Applier;
use crate::format::Totals;
use crate::format::body::Contents;
use crate::format::entry::{Entry, Header, Phase, StoredConsumer};
use crate::format::ids::{Address, Id, RunId};
use crate::format::keys::Key;
use crate::format::places::Places;
use crate::format::record::{Addressee, Consumer, NewRun, PreparedWork, Remembered, RunSummary, Schedule};
use crate::{Grant, Name, PayloadType, Queue, QueueTable, Result, Role, RoleOptions, TableSpec, UserType};

const STRAYS_QUEUE: &str = "lost_and_found";

impl Applier<'_> {
    pub fn adopt_totals(&mut self, totals: Totals) {
        self.machine.totals.sequence = self.machine.totals.sequence.max(totals.sequence);
        self.use_id(totals.last_id);
    }

    pub fn adopt_role(&mut self, role: Role) {
        self.put_role(role, RoleOptions::default());
    }

    pub fn adopt_grant(&mut self, role: Id, grant: Grant) {
        let has_queue = grant.queue.is_none_or(|queue| self.machine.queues.contains_key(&queue));
        if has_queue && self.machine.roles.contains_key(&role) {
            self.batch.put(Key::Grant(role, grant), &grant);
        }
    }

    pub fn adopt_type(&mut self, ty: &Arc<UserType>) {
        if !self.machine.types.contains_key(&ty.name) {
            ty.shape.uses().into_iter().for_each(|used| self.adopt_type(used));
            self.put_type(ty.clone());
        }
    }

    /// Queues come in the order of their ids, so a table's own exception queue is its first, unless it is lost.
    pub fn adopt_queue(&mut self, queue: Queue) -> bool {
        let table = queue.table.clone();
        if !self.machine.tables.contains_key(&table.name) {
            table.spec.payload_type.user_type().inspect(|ty| self.adopt_type(ty));
            // No queue can have the table's own id.
            self.put_table(&table, if queue.is_default_exception_queue() { queue.id } else { table.id });
        }
        let is_taken = self.machine.queue_ids.get(&queue.name).is_some_and(|id| *id != queue.id);
        if is_taken || self.machine.tables[&table.name].id != table.id {
            return false;
        }
        self.create_queue(queue.clone());
        for subscriber in &queue.subscribers {
            self.declare_consumer(queue.id, subscriber.consumer, Some(&subscriber.name));
        }
        true
    }

    pub fn adopt_retired(&mut self, consumer: Id) {
        if !self.machine.consumers.contains_key(&consumer) {
            self.use_id(consumer);
            self.put_retired(consumer, true);
        }
    }

    /// A consumer that has no messages lasts only to the end of the batch, unless its queue keeps it.
    pub fn adopt_consumer(&mut self, queue: Id, consumer: Id, stored: &StoredConsumer) {
        if self.machine.queues.contains_key(&queue) {
            self.declare_consumer(queue, consumer, stored.name.as_ref());
            if let Some(counts) = self.counts(consumer) {
                (counts.enqueued, counts.dequeued) = (stored.counts.enqueued, stored.counts.dequeued);
            }
        }
    }

    pub fn knows_consumer(&self, consumer: Id) -> bool {
        self.machine.consumers.contains_key(&consumer)
    }

    pub fn is_retired(&self, consumer: Id) -> bool {
        self.machine.retired.contains_key(&consumer)
    }

    pub fn has_run(&self, run: RunId) -> Result<bool> {
        Ok(self.header(run)?.is_some() || self.machine.staged.contains_key(&run))
    }

    /// An entry must follow in the same batch.
    pub fn adopt_run(&mut self, run: RunId, sequence: u64, contents: &Contents) {
        let header = self.put_contents(run, contents);
        self.insert_header(run, Header { sequence, ..header });
        self.written_bodies.insert(run, contents.body.clone());
    }

    /// Where a lost commit has left a message under both a ready and an idle key, the first one counts.
    pub fn adopt_entry(&mut self, address: Address, entry: &Entry) -> Result<()> {
        let old = self.entry(address)?;
        let mut new = old.as_deref().cloned().unwrap_or_else(|| entry.emptied(entry.origin.clone()));
        for group in &entry.groups {
            let ready_at = if let Phase::Ready { sequence } = group.state.phase { sequence } else { 0 };
            self.adopt_totals(Totals { sequence: ready_at.max(address.position.sequence), ..Totals::default() });
            let places = group.places - new.places();
            if !places.is_empty() {
                new.insert(places, group.state);
            }
        }
        self.use_id(address.position.origin);
        self.replace_entry(address, old.as_deref(), new)
    }

    /// Enqueues a run whose queue is not known, and returns the queue that it went to.
    pub fn adopt_stray(&mut self, run: RunId, contents: Contents, places: Places) -> Result<Name> {
        let queue = self.queue_for_strays()?;
        let summary = RunSummary {
            id: run,
            queue: queue.id,
            correlated: true,
            schedules: [Schedule { sort_priority: 0, delay: Duration::ZERO, expiration: None, places }].into(),
            addressees: [Addressee { consumer: Arc::new(Consumer { id: queue.id, name: None }), places }].into(),
        };
        self.commit_run(&NewRun { summary, contents: Some(contents) })?;
        Ok(queue.name.clone())
    }

    fn queue_for_strays(&mut self) -> Result<Arc<Queue>> {
        let superuser = self.machine.roles.values().find(|role| role.superuser);
        let owner = superuser.map_or("postgres", |role| &role.name).to_owned();
        let (sort_list, comment) = ("ENQ_TIME".into(), Some("Salvaged messages whose queue is not known".into()));
        let spec = TableSpec { owner, payload_type: PayloadType::Raw, sort_list, multiple_consumers: false, comment };
        let name = Name::parse(STRAYS_QUEUE).expect("it is a name");
        if let Some(queue) = self.machine.queue_named(&name).filter(|queue| queue.table.spec == spec) {
            return Ok(queue.clone());
        }
        let id = self.machine.totals.last_id + 1;
        self.create_table(
            Arc::new(QueueTable { id, name: name.clone(), spec }),
            id + 1,
            Some((id + 2, Default::default())),
        )?;
        self.existing_queue(&name)
    }

    pub fn adopt_prepared(&mut self, prepared: PreparedWork, runs: &[(RunId, Contents)]) -> bool {
        let is_adopted = self.prepare(prepared).is_ok();
        runs.iter().filter(|_| is_adopted).for_each(|(run, contents)| self.stage(*run, contents));
        is_adopted
    }

    pub fn adopt_dedup_key(&mut self, queue: Id, key: &str, remembered: &Remembered) {
        self.batch.put(Key::Dedup { queue, key }, remembered);
    }

    pub fn batch_bytes(&self) -> usize {
        self.batch.bytes()
    }
}
