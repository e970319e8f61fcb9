//! What a transaction or a job has on a queue. Each is given back when dropped, so none can leak.

use std::sync::Arc;

use super::lane::{Holder, Lane};
use super::locks::{Blocker, Owner};
use super::queue::{LiveQueue, QueueState};
use crate::cache::reader::{Reach, Read, Reader};
use crate::format::entry::Entry;
use crate::format::ids::{Address, Position};
use crate::format::places::Places;
use crate::format::record::{Action, Change};
use crate::{Directions, Timestamp};

/// Places that nobody else may take or change.
pub struct Hold {
    queue: Arc<LiveQueue>,
    address: Address,
    places: Places,
}

impl Hold {
    /// `entry` is the current value at `position`, and the holder's places are free.
    pub fn new(queue: &Arc<LiveQueue>, lane: &mut Lane, position: Position, entry: Arc<Entry>, holder: Holder) -> Hold {
        let address = Address { consumer: lane.consumer.id, position };
        let places = holder.places;
        lane.hold(position, entry, holder);
        Hold { queue: queue.clone(), address, places }
    }

    /// Holds those of the places that `pick` chooses that are free, going by the entry's current value.
    ///
    /// Under the lock, the store is at least as new as memory, and whatever is changing in it is held. The caller has
    /// just read the entry, so reading it again there does not reach the disk.
    pub fn pick(
        queue: &Arc<LiveQueue>,
        state: &mut QueueState,
        reader: Reader<'_>,
        address: Address,
        (owner, since): (Option<&Arc<Owner>>, Timestamp),
        pick: impl FnOnce(&Entry) -> Places,
    ) -> Read<Option<Hold>> {
        let Some(lane) = state.lanes.get_mut(&address.consumer) else { return Ok(None) };
        let Some(entry) = lane.known_entry(address.position).map_or_else(|| reader.entry(address), Ok)? else {
            return Ok(None);
        };
        let places = pick(&entry) - lane.held_places(address.position);
        let holder = Holder { owner: owner.cloned(), places, since };
        Ok((!places.is_empty()).then(|| Hold::new(queue, lane, address.position, entry, holder)))
    }

    /// As [`Hold::pick`], for a caller that has not read the entry.
    pub fn pick_unread(
        queue: &Arc<LiveQueue>,
        reader: Reader<'_>,
        address: Address,
        holder: (Option<&Arc<Owner>>, Timestamp),
        pick: impl FnOnce(&Entry) -> Places,
    ) -> Read<Option<Hold>> {
        if reader.reach() == Reach::Disk && reader.entry(address)?.is_none() {
            return Ok(None);
        }
        Hold::pick(queue, &mut queue.lock(), reader, address, holder, pick)
    }

    pub fn places(&self) -> Places {
        self.places
    }

    pub fn change(&self, action: Action) -> Change {
        Change { address: self.address, places: self.places, action }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.queue.release(self.address, self.places);
    }
}

/// A transaction's being on a queue, which stopping or dropping it waits for.
pub struct Membership {
    pub queue: Arc<LiveQueue>,
    pub ticket: u64,
}

impl Membership {
    pub fn new(queue: &Arc<LiveQueue>, state: &mut QueueState, owner: &Arc<Owner>) -> Membership {
        let ticket = state.ticket();
        state.members.insert(ticket, owner.clone());
        Membership { queue: queue.clone(), ticket }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        let owner = self.queue.lock().members.remove(&self.ticket);
        owner.inspect(|owner| owner.announce_release());
    }
}

/// Keeps new transactions off a queue while a stop waits for the old ones.
pub struct Gate {
    queue: Arc<LiveQueue>,
    ticket: u64,
}

impl Gate {
    pub fn close(queue: &Arc<LiveQueue>, directions: Directions) -> Gate {
        let mut state = queue.lock();
        let ticket = state.ticket();
        state.gates.insert(ticket, directions);
        if directions.dequeue {
            state.wake_all();
        }
        Gate { queue: queue.clone(), ticket }
    }

    /// A transaction that was on the queue before the gate closed, and still is.
    pub fn blocker(&self) -> Option<Blocker> {
        self.queue.lock().members.range(..self.ticket).next().map(|(_, owner)| owner.blocks())
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.queue.lock().gates.remove(&self.ticket);
    }
}

/// The right to be the first enqueue with a dedup key.
pub struct KeyLock {
    queue: Arc<LiveQueue>,
    pub key: Arc<str>,
}

impl KeyLock {
    pub fn try_new(queue: &Arc<LiveQueue>, key: &str, owner: &Arc<Owner>) -> Result<KeyLock, Blocker> {
        let mut state = queue.lock();
        if let Some(holder) = state.keys.get(key) {
            return Err(holder.blocks());
        }
        let key = Arc::<str>::from(key);
        state.keys.insert(key.clone(), owner.clone());
        Ok(KeyLock { queue: queue.clone(), key })
    }
}

impl Drop for KeyLock {
    fn drop(&mut self) {
        let owner = self.queue.lock().keys.remove(&self.key);
        owner.inspect(|owner| owner.announce_release());
    }
}
