//! One queue in memory, under one lock: its definition, its consumers' lanes, and the transactions on it.
//!
//! The guards of `super::guards` take this lock when dropped, so none may be dropped while it is held.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::alarm::Alarm;
use super::alerts::{ObserverSlot, Ready};
use super::lane::{Lane, LaneFactory};
use super::locks::Owner;
use super::waiters::Woken;
use crate::cache::CachedStore;
use crate::cache::reader::{Chunk, Read, Reader};
use crate::format::entry::{Entry, MessageCounts, Readiness};
use crate::format::ids::{Address, Id, Position};
use crate::format::places::Places;
use crate::format::record::Consumer;
use crate::machine::LaneChange;
use crate::{Directions, Error, HashMap, Name, Queue, Result};

/// Lanes that a queue has before it first looks for unused ones.
const MIN_LANES_TO_PRUNE: usize = 64;

pub struct LiveQueue {
    pub id: Id,
    state: Mutex<QueueState>,
    store: Arc<CachedStore>,
    alarm: Arc<Alarm>,
    observer: Arc<ObserverSlot>,
}

pub struct QueueState {
    pub definition: Arc<Queue>,
    pub lanes: HashMap<Id, Lane>,
    /// The transactions that have holds or enqueues here, by the ticket that each drew on arriving.
    pub members: BTreeMap<u64, Arc<Owner>>,
    /// Stops that wait for older members, by ticket. They refuse everyone newer.
    pub gates: BTreeMap<u64, Directions>,
    /// Dedup keys that are not committed yet.
    pub keys: HashMap<Arc<str>, Arc<Owner>>,
    dropped: bool,
    consumer_ids: HashMap<Name, Id>,
    tickets: u64,
    prune_at: usize,
    factory: Arc<LaneFactory>,
}

/// Places that have become available, on their way to the observer.
struct Arrival {
    consumer: Arc<Consumer>,
    entry: Arc<Entry>,
    places: Places,
    /// Whether someone waits for particular correlations, which takes the run's body to tell.
    wake_by_correlation: bool,
}

impl QueueState {
    pub fn ticket(&mut self) -> u64 {
        self.tickets += 1;
        self.tickets
    }

    /// Whether a transaction may go `directions`. `member` is its ticket if it is on the queue already.
    pub fn admit(&self, directions: Directions, member: Option<u64>) -> Result<()> {
        let queue = &self.definition;
        let gates = || self.gates.range(..member.unwrap_or(u64::MAX)).map(|(_, closed)| closed);
        let refusal = if self.dropped {
            Error::NoSuchQueue
        } else if directions.enqueue && queue.exception {
            Error::EnqueueIntoExceptionQueue
        } else if directions.enqueue && (!queue.enqueue_enabled || gates().any(|closed| closed.enqueue)) {
            Error::EnqueueStopped
        } else if directions.dequeue && (!queue.dequeue_enabled || gates().any(|closed| closed.dequeue)) {
            Error::DequeueStopped
        } else {
            return Ok(());
        };
        Err(refusal(queue.name.clone()))
    }

    pub fn lane(&mut self, consumer: &Consumer) -> Result<&mut Lane> {
        let (queue, dropped) = (&self.definition.name, self.dropped);
        self.lanes.get_mut(&consumer.id).ok_or_else(|| match consumer.name.as_ref().filter(|_| !dropped) {
            Some(consumer) => Error::NotSubscriber { queue: queue.clone(), consumer: consumer.clone() },
            None => Error::NoSuchQueue(queue.clone()),
        })
    }

    /// Anyone may be named as a recipient, so a name that is new gets an empty lane. It lasts at least as long as
    /// the returned reference.
    pub fn consumer(&mut self, name: Option<&Name>) -> Result<Arc<Consumer>> {
        let queue = &self.definition;
        let id = match (name, queue.has_named_consumers()) {
            _ if self.dropped => return Err(Error::NoSuchQueue(queue.name.clone())),
            (None, false) => Some(queue.id),
            (Some(name), true) => self.consumer_ids.get(name).copied(),
            (None, true) => return Err(Error::ConsumerMissing(queue.name.clone())),
            (Some(_), false) => return Err(Error::SingleConsumer(queue.name.clone())),
        };
        if let Some(lane) = id.and_then(|id| self.lanes.get(&id)) {
            return Ok(lane.consumer.clone());
        }
        self.prune_lanes();
        let consumer = Consumer { id: self.factory.ids.next(), name: name.cloned() };
        Ok(self.add_lane(Arc::new(consumer), MessageCounts::default(), 0))
    }

    /// Keeps a lane that exists already.
    pub fn add_lane(&mut self, consumer: Arc<Consumer>, counts: MessageCounts, newest: u64) -> Arc<Consumer> {
        if let Some(name) = &consumer.name {
            self.consumer_ids.insert(name.clone(), consumer.id);
        }
        self.lanes
            .entry(consumer.id)
            .or_insert_with(|| Lane::new(consumer, counts, newest, &self.factory))
            .consumer
            .clone()
    }

    fn prune_lanes(&mut self) {
        if self.lanes.len() >= self.prune_at {
            let queue = &self.definition;
            let used = |lane: &Lane| !lane.counts.is_empty() || Arc::strong_count(&lane.consumer) > 1;
            self.lanes.retain(|id, lane| used(lane) || queue.keeps_consumer(*id));
            self.consumer_ids.retain(|_, id| self.lanes.contains_key(id));
            self.prune_at = MIN_LANES_TO_PRUNE.max(2 * self.lanes.len());
        }
    }

    pub fn wake_all(&self) {
        self.lanes.values().for_each(|lane| lane.waiters.wake_all());
    }
}

impl LiveQueue {
    pub fn new(
        definition: Arc<Queue>,
        store: Arc<CachedStore>,
        alarm: Arc<Alarm>,
        observer: Arc<ObserverSlot>,
        factory: Arc<LaneFactory>,
    ) -> LiveQueue {
        let id = definition.id;
        let state = QueueState {
            definition,
            lanes: HashMap::default(),
            members: BTreeMap::new(),
            gates: BTreeMap::new(),
            keys: HashMap::default(),
            dropped: false,
            consumer_ids: HashMap::default(),
            tickets: 0,
            prune_at: MIN_LANES_TO_PRUNE,
            factory,
        };
        LiveQueue { id, state: Mutex::new(state), store, alarm, observer }
    }

    pub fn lock(&self) -> MutexGuard<'_, QueueState> {
        self.state.lock()
    }

    pub fn lane(&self, consumer: &Consumer) -> Result<MappedMutexGuard<'_, Lane>> {
        MutexGuard::try_map_or_err(self.lock(), |state| state.lane(consumer)).map_err(|(_, error)| error)
    }

    pub fn definition(&self) -> Arc<Queue> {
        self.lock().definition.clone()
    }

    pub fn redefine(&self, definition: Arc<Queue>) {
        let mut state = self.lock();
        let sole = (!definition.has_named_consumers()).then_some((self.id, None));
        let subscribers = definition.subscribers.iter().map(|subscriber| (subscriber.consumer, Some(&subscriber.name)));
        for (id, name) in subscribers.chain(sole) {
            if !state.lanes.contains_key(&id) {
                state.add_lane(Arc::new(Consumer { id, name: name.cloned() }), MessageCounts::default(), 0);
            }
        }
        if !definition.dequeue_enabled {
            state.wake_all();
        }
        state.definition = definition;
    }

    pub fn retire(&self, consumer: Id) {
        let mut state = self.lock();
        if let Some(lane) = state.lanes.remove(&consumer) {
            lane.waiters.wake_all();
            lane.consumer.name.as_ref().map(|name| state.consumer_ids.remove(name));
        }
    }

    pub fn set_dropped(&self) {
        let mut state = self.lock();
        state.dropped = true;
        state.wake_all();
        state.lanes.clear();
    }

    /// Takes in one batch's changes to this queue, all at once.
    pub fn publish(&self, changes: impl Iterator<Item = LaneChange>) {
        let (mut arrivals, mut woken) = (Vec::new(), Woken::default());
        let mut state = self.lock();
        for change in changes {
            match change {
                LaneChange::Counts { consumer, counts } => {
                    state.lanes.entry(consumer).and_modify(|lane| lane.set_counts(counts));
                }
                LaneChange::Entry { address: Address { consumer, position }, entry, arrived } => {
                    let Some(lane) = state.lanes.get_mut(&consumer) else { continue };
                    lane.update(position, entry.clone());
                    let (Some(entry), held) = (entry, lane.held_places(position)) else { continue };
                    // Held places are announced when they are released, so that whoever is alerted can take them.
                    // A browser sees them at once, and must learn of them before any later arrival.
                    if arrived.meets(held) {
                        lane.note_arrival(position, &entry);
                    }
                    arrivals.extend(arrive(lane, position, entry, arrived - held, &mut woken));
                }
            }
        }
        let definition = state.definition.clone();
        drop(state);
        arrivals.into_iter().for_each(|arrival| self.announce(&definition, arrival, &mut woken));
    }

    /// Lets go of held places. Those that are ready count as having become so.
    pub(super) fn release(&self, address: Address, places: Places) {
        let mut woken = Woken::default();
        let mut state = self.lock();
        let Some(lane) = state.lanes.get_mut(&address.consumer) else { return };
        let Some(entry) = lane.release(address.position, places) else { return };
        // The timer job may have passed these places over.
        let deadline = entry.deadlines(places).first().copied();
        let ready = entry.ready() & places;
        let arrival = arrive(lane, address.position, entry, ready, &mut woken);
        let arrival = arrival.map(|arrival| (state.definition.clone(), arrival));
        drop(state);
        if let Some(deadline) = deadline {
            self.alarm.set(deadline);
        }
        if let Some((definition, arrival)) = arrival {
            self.announce(&definition, arrival, &mut woken);
        }
    }

    fn announce(&self, queue: &Queue, arrival: Arrival, woken: &mut Woken) {
        let Arrival { consumer, entry, places, wake_by_correlation } = arrival;
        let store = &*self.store;
        if let Some(observer) = self.observer.get() {
            observer.messages_ready(&Ready { store, queue, consumer: consumer.name.as_ref(), entry: &entry, places });
        }
        if wake_by_correlation {
            let body = store.reader().body(entry.run);
            let Ok(mut lane) = self.lane(&consumer) else { return };
            match body {
                Ok(Some(body)) => lane.waiters.wake(body.correlations(places).map(|(text, _)| text), woken),
                Ok(None) => {}
                // Let them meet the fault themselves, and report it.
                Err(_) => lane.waiters.wake_all(),
            }
        }
    }

    /// Refills the consumer's window if it is empty and the store has more.
    pub async fn refill(&self, consumer: &Consumer) -> Result<()> {
        let turn = self.lane(consumer).map(|lane| lane.needs_refill().then(|| lane.refill_turn.clone()))?;
        let Some(turn) = turn else { return Ok(()) };
        let _turn = turn.lock().await;
        let begun = self.lane(consumer).map(|mut lane| lane.needs_refill().then(|| lane.begin_refill()))?;
        let Some((from, limit)) = begun else { return Ok(()) };
        let read = |reader: Reader<'_>| reader.entries(consumer.id, Readiness::Ready, from..Position::END, limit);
        let (chunk, outcome) = match self.store.read(read).await {
            Ok(chunk) => (Some(chunk), Ok(())),
            Err(error) => (None, Err(error)),
        };
        self.lane(consumer)?.finish_refill(from, chunk);
        outcome
    }

    /// The consumer's next entries with ready places, from memory as far as it reaches.
    pub fn chunk(
        &self,
        reader: Reader<'_>,
        consumer: &Consumer,
        from: Position,
        limit: usize,
        with_held: bool,
    ) -> Read<Chunk> {
        let in_memory = self.lane(consumer)?.chunk(from, limit, with_held);
        in_memory.map_or_else(|| reader.entries(consumer.id, Readiness::Ready, from..Position::END, limit), Ok)
    }

    pub fn entry(&self, reader: Reader<'_>, consumer: &Consumer, position: Position) -> Read<Option<Arc<Entry>>> {
        let known = self.lane(consumer)?.known_entry(position);
        known.map_or_else(|| reader.entry(Address { consumer: consumer.id, position }), Ok)
    }
}

fn arrive(
    lane: &mut Lane,
    position: Position,
    entry: Arc<Entry>,
    places: Places,
    woken: &mut Woken,
) -> Option<Arrival> {
    if places.is_empty() {
        return None;
    }
    lane.note_arrival(position, &entry);
    let wake_by_correlation = entry.correlated && lane.waiters.want_correlations();
    if !wake_by_correlation {
        lane.waiters.wake(std::iter::empty(), woken);
    }
    Some(Arrival { consumer: lane.consumer.clone(), entry, places, wake_by_correlation })
}
