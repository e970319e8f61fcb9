//! A prepared transaction in memory. It is stored as the work that it will commit, and keeps its holds and dedup keys
//! here, where a start puts them back.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Transaction;
use crate::cache::reader::Reader;
use crate::format::entry::MessageCounts;
use crate::format::ids::Id;
use crate::format::record::{Consumer, PreparedInfo, PreparedWork};
use crate::live::guards::{Hold, KeyLock};
use crate::live::locks::Owner;
use crate::live::registry::Registry;
use crate::live::soft_limit::SoftLimit;
use crate::machine::StateMachine;
use crate::{Error, Result};

/// Dropping it lets go of what it holds.
pub struct ParkedTransaction {
    pub info: PreparedInfo,
    /// Held by whoever is committing it or rolling it back.
    pub finishing: Arc<tokio::sync::Mutex<()>>,
    transaction: Transaction,
    /// Of its connection's LOCKED dequeues, which have passed what a rollback would let go.
    gaps: Vec<Gap>,
    /// Keeps the lanes of recipients that have no other message.
    _recipients: Vec<Arc<Consumer>>,
}

/// Tells a connection that a message behind its LOCKED position may have been let go without its knowing which. The
/// connection then starts from the beginning before it answers that there is nothing.
#[derive(Clone, Default)]
pub struct Gap(Arc<AtomicBool>);

impl Gap {
    pub fn open(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    /// Returns whether it was open.
    pub fn close(&self) -> bool {
        self.0.swap(false, Ordering::SeqCst)
    }
}

impl ParkedTransaction {
    pub fn new(info: PreparedInfo, transaction: Transaction, gaps: Vec<Gap>) -> ParkedTransaction {
        ParkedTransaction { info, finishing: Arc::default(), transaction, gaps, _recipients: Vec::new() }
    }

    /// Takes again all that the stored transaction held.
    pub fn recover(
        PreparedWork { info, work }: &PreparedWork,
        machine: &StateMachine,
        registry: &Registry,
        reader: Reader<'_>,
        buffered: &Arc<SoftLimit>,
    ) -> Result<ParkedTransaction> {
        let damaged = || Error::Damaged(format!("prepared transaction \"{}\" names what is not there", info.gid));
        let queue = |id| registry.queue_by_id(id).ok_or_else(damaged);
        let owner = Owner::new(None);
        let mut transaction = Transaction::new(buffered, owner.clone(), 0);
        for (id, _) in &work.queues {
            let queue = queue(*id)?;
            transaction.join(&queue, &mut queue.lock());
        }
        for change in work.changes.iter().filter(|change| change.address.position.uncommitted_run().is_none()) {
            let Some(consumer) = machine.consumers.get(&change.address.consumer) else { continue };
            let holder = (Some(&owner), info.prepared_at);
            let hold = Hold::pick_unread(&queue(consumer.queue)?, reader, change.address, holder, |_| change.places)?;
            transaction.record_change(*change, hold);
        }
        for key in &work.keys {
            let lock = KeyLock::try_new(&queue(key.queue)?, &key.key, &owner).map_err(|_| damaged())?;
            transaction.record_key(key.queue, lock, key.message);
        }
        let mut recipients = Vec::new();
        for summary in work.runs.iter().map(|run| &run.summary) {
            let queue = queue(summary.queue)?;
            for addressee in
                summary.addressees.iter().filter(|addressee| !machine.retired.contains_key(&addressee.consumer.id))
            {
                recipients.push(queue.lock().add_lane(addressee.consumer.clone(), MessageCounts::default(), 0));
            }
        }
        Ok(ParkedTransaction {
            _recipients: recipients,
            ..ParkedTransaction::new(info.clone(), transaction, Vec::new())
        })
    }

    pub fn is_on(&self, queue: Id) -> bool {
        self.transaction.ticket(queue).is_some()
    }

    pub fn entries(&self) -> usize {
        self.transaction.entries()
    }

    /// Call before dropping a transaction that has been rolled back.
    pub fn open_gaps(&self) {
        self.gaps.iter().for_each(Gap::open);
    }
}
