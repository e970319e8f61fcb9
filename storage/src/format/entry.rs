//! Entries: which places of a run one consumer still has, and in what state.
//!
//! Places with the same history share a group, so an array of 100 costs one entry with one group. After the
//! first of them is leased and the second fails once, the entry has three groups.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::ids::{Id, RunId};
use super::places::Places;
use crate::{Name, Timestamp};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub run: RunId,
    pub committed_at: Timestamp,
    /// Whether any message of the run has a correlation, and so an index key to keep up.
    pub correlated: bool,
    /// Set in an exception queue.
    pub origin: Option<Arc<Origin>>,
    /// Disjoint, and none empty.
    pub groups: SmallVec<Group, 1>,
}

/// Where dead messages came from. It has the names, since it may outlive the queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub queue_id: Id,
    pub queue: Name,
    pub consumer: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub places: Places,
    pub state: PlaceState,
}

/// Where a message stands, for one consumer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlaceState {
    pub phase: Phase,
    /// When the phase began.
    pub since: Timestamp,
    pub attempts: u32,
    pub expires_at: Option<Timestamp>,
    pub death: Option<Death>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    /// A navigation snapshot is a sequence number, and holds what became ready at or before it.
    Ready {
        sequence: u64,
    },
    Waiting {
        until: Timestamp,
    },
    Leased {
        until: Timestamp,
        token: u64,
    },
    Processed {
        until: Timestamp,
    },
}

/// Why a message is in an exception queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Death {
    TimeExpiration,
    MaxRetryExceeded,
}

/// Whether an entry has a ready message. It is part of the entry's key, which keeps the entries with nothing ready
/// apart, so that a million delayed messages cost a dequeue nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    Idle,
}

impl Readiness {
    pub const BOTH: [Readiness; 2] = [Readiness::Ready, Readiness::Idle];
}

impl PlaceState {
    pub fn is_ready(&self) -> bool {
        matches!(self.phase, Phase::Ready { .. })
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|moment| moment <= now)
    }

    pub fn is_leased_with(&self, receipt_token: u64, now: Timestamp) -> bool {
        matches!(self.phase, Phase::Leased { until, token } if token == receipt_token && now < until)
    }

    /// When time alone next changes this state.
    pub fn deadline(&self) -> Timestamp {
        let expiry = self.expires_at.unwrap_or(Timestamp::NEVER);
        match self.phase {
            Phase::Ready { .. } => expiry,
            Phase::Waiting { until } => until.min(expiry),
            Phase::Leased { until, .. } | Phase::Processed { until } => until,
        }
    }
}

impl Entry {
    pub fn places_where(&self, test: impl Fn(&PlaceState) -> bool) -> Places {
        self.groups.iter().filter(|group| test(&group.state)).map(|group| group.places).collect()
    }

    pub fn places(&self) -> Places {
        self.places_where(|_| true)
    }

    pub fn ready(&self) -> Places {
        self.places_where(PlaceState::is_ready)
    }

    /// The places that the correlation index lists under `readiness`.
    pub fn places_with(&self, readiness: Readiness) -> Places {
        self.places_where(|state| state.is_ready() == (readiness == Readiness::Ready))
    }

    pub fn readiness(&self) -> Readiness {
        if self.ready().is_empty() { Readiness::Idle } else { Readiness::Ready }
    }

    pub fn state(&self, place: u8) -> Option<&PlaceState> {
        self.groups.iter().find(|group| group.places.contains(place)).map(|group| &group.state)
    }

    /// The moments at which any of `places` needs a timer, in order. One timer for the earliest would not do: it
    /// stays in place while its message is held, and would hide the others.
    pub fn deadlines(&self, places: Places) -> SmallVec<Timestamp, 2> {
        let deadlines =
            self.groups.iter().filter(|group| group.places.meets(places)).map(|group| group.state.deadline());
        let mut moments: SmallVec<_, _> = deadlines.filter(|moment| *moment != Timestamp::NEVER).collect();
        moments.sort_unstable();
        moments.dedup();
        moments
    }

    pub fn insert(&mut self, places: Places, state: PlaceState) {
        match self.groups.iter_mut().find(|group| group.state == state) {
            Some(group) => group.places |= places,
            None => self.groups.push(Group { places, state }),
        }
    }

    pub fn remove(&mut self, places: Places) {
        self.groups.retain_mut(|group| {
            group.places -= places;
            !group.places.is_empty()
        });
    }

    /// An entry of the same run with no places yet.
    pub fn emptied(&self, origin: Option<Arc<Origin>>) -> Entry {
        Entry { origin, groups: SmallVec::new(), ..*self }
    }
}

/// Written when a run commits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub sequence: u64,
    /// How many entries name the run. The last one to go frees it.
    pub claims: u32,
    /// The places whose payloads are stored apart from the body.
    pub apart: Places,
    /// The size of the body and of those payloads.
    pub bytes: u64,
}

/// One consumer's name and counters, kept in the same batch as what they count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredConsumer {
    pub name: Option<Name>,
    pub counts: MessageCounts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MessageCounts {
    pub ready: u64,
    pub waiting: u64,
    pub leased: u64,
    pub processed: u64,
    /// This consumer's messages that lie unconsumed in exception queues.
    pub dead: u64,
    pub enqueued: u64,
    pub dequeued: u64,
}

impl MessageCounts {
    pub fn of_phase(&mut self, phase: Phase) -> &mut u64 {
        match phase {
            Phase::Ready { .. } => &mut self.ready,
            Phase::Waiting { .. } => &mut self.waiting,
            Phase::Leased { .. } => &mut self.leased,
            Phase::Processed { .. } => &mut self.processed,
        }
    }

    /// Messages that are stored but not ready.
    pub fn idle(&self) -> u64 {
        self.waiting + self.leased + self.processed
    }

    /// The messages in the consumer's own entries.
    pub fn stored(&self) -> u64 {
        self.ready + self.idle()
    }

    pub fn is_empty(&self) -> bool {
        self.stored() + self.dead == 0
    }
}
