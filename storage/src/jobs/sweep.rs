//! Deletes the entries of removed subscribers and dropped queues, so that those calls return at once.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::STEP_MESSAGES;
use crate::cache::CachedStore;
use crate::commit::Commits;
use crate::format::entry::Readiness;
use crate::format::ids::{Address, Id, Position};
use crate::format::record::Record;
use crate::{Interrupt, Result};

/// Deleting an entry also reads its run's header, and may delete the run. So a step has fewer entries than messages.
const ENTRIES_PER_STEP: usize = 256;

pub struct Sweeper {
    store: Arc<CachedStore>,
    commits: Arc<Commits>,
    /// Retired consumers that may still have entries.
    unswept: Mutex<Vec<Id>>,
    added: Notify,
    /// Held during a sweep, so that a second caller does not return while the first is still at a consumer.
    turn: tokio::sync::Mutex<()>,
}

impl Sweeper {
    pub fn new(store: Arc<CachedStore>, commits: Arc<Commits>) -> Sweeper {
        Sweeper { store, commits, unswept: Mutex::default(), added: Notify::new(), turn: Default::default() }
    }

    pub fn add(&self, consumer: Id) {
        self.unswept.lock().push(consumer);
        self.added.notify_one();
    }

    pub async fn run(self: Arc<Self>, stop: Interrupt) -> Result<()> {
        loop {
            stop.unless_fired(self.added.notified()).await?;
            self.run_due(&stop).await?;
        }
    }

    pub async fn run_due(&self, stop: &Interrupt) -> Result<()> {
        let _turn = self.turn.lock().await;
        loop {
            let Some(consumer) = self.unswept.lock().pop() else { return Ok(()) };
            for readiness in Readiness::BOTH {
                self.sweep(consumer, readiness, stop).await?;
            }
            self.commits.commit(Record::Sweep { consumer, entries: Vec::new(), done: true }).await?;
        }
    }

    async fn sweep(&self, consumer: Id, readiness: Readiness, stop: &Interrupt) -> Result<()> {
        let mut from = Position::START;
        loop {
            stop.check()?;
            let range = from..Position::END;
            let chunk = self.store.read_slowly(|reader| reader.entries(consumer, readiness, range, ENTRIES_PER_STEP));
            let (mut entries, mut keys) = (Vec::new(), 0);
            for (position, entry) in chunk.await?.entries {
                entries.push(Address { consumer, position });
                // Each message may have a key in the correlation index.
                keys += if entry.correlated { entry.places().len() } else { 1 };
                from = position.next();
                if keys >= STEP_MESSAGES {
                    break;
                }
            }
            if entries.is_empty() {
                return Ok(());
            }
            self.commits.commit(Record::Sweep { consumer, entries, done: false }).await?;
        }
    }
}
