//! Deletes the entries of removed subscribers and dropped queues, so that those calls return at once.

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::STEP_MESSAGES;
use crate::Result;
use crate::engine::Core;
use crate::format::entry::Readiness;
use crate::format::ids::{Address, Id, Position};
use crate::format::record::Record;

const ENTRIES_PER_STEP: usize = 256;

/// Retired consumers that may still have entries.
#[derive(Default)]
pub struct Unswept {
    consumers: Mutex<Vec<Id>>,
    added: Notify,
    turn: tokio::sync::Mutex<()>,
}

impl Unswept {
    pub fn add(&self, consumer: Id) {
        self.consumers.lock().push(consumer);
        self.added.notify_one();
    }
}

pub async fn run(core: &Core) -> Result<()> {
    loop {
        core.stop.unless_fired(core.unswept.added.notified()).await?;
        run_due(core).await?;
    }
}

pub async fn run_due(core: &Core) -> Result<()> {
    let _turn = core.unswept.turn.lock().await;
    loop {
        let Some(consumer) = core.unswept.consumers.lock().pop() else { return Ok(()) };
        for readiness in Readiness::BOTH {
            sweep_entries(core, consumer, readiness).await?;
        }
        core.commits.commit(Record::Sweep { consumer, entries: Vec::new(), done: true }).await?;
    }
}

async fn sweep_entries(core: &Core, consumer: Id, readiness: Readiness) -> Result<()> {
    let mut from = Position::START;
    loop {
        core.stop.check()?;
        let range = from..Position::END;
        let chunk =
            core.services.store.read_slowly(|reader| reader.entries(consumer, readiness, range, ENTRIES_PER_STEP));
        let (mut entries, mut keys) = (Vec::new(), 0);
        for (position, entry) in chunk.await?.entries {
            entries.push(Address { consumer, position });
            keys += if entry.correlated { entry.places().len() } else { 1 };
            from = position.next();
            if keys >= STEP_MESSAGES {
                break;
            }
        }
        if entries.is_empty() {
            return Ok(());
        }
        core.commits.commit(Record::Sweep { consumer, entries, done: false }).await?;
    }
}
