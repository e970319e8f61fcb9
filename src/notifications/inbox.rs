//! The notifications that wait for one listener. Memory is bounded: past the limit, or when the
//! server is short of it, only a count is kept.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use pgaq_values::json;

use crate::memory::{Charge, MemoryAccount};

/// What a notification takes beside its channel and payload.
const OVERHEAD_BYTES: usize = 64;
/// Alerts are added while commits wait, so the budget is not asked about each.
const CHARGE_STEP_BYTES: usize = 16 << 10;

#[derive(Clone, Debug)]
pub struct Notification {
    /// The session that sent it, or 0 for a queue's alert.
    pub pid: i32,
    pub channel: Arc<str>,
    pub payload: Arc<str>,
}

pub struct NotificationInbox {
    pub alerts: UnsentNotifications,
    /// From NOTIFY. As in PostgreSQL, these wait until the listener is outside a transaction.
    pub notifies: UnsentNotifications,
}

impl NotificationInbox {
    pub fn new(limit_bytes: usize, memory: &MemoryAccount) -> NotificationInbox {
        let unsent = |subject_key| UnsentNotifications::new(subject_key, limit_bytes, memory);
        NotificationInbox { alerts: unsent("queue"), notifies: unsent("channel") }
    }

    pub fn take(&mut self, in_transaction: bool) -> Vec<Notification> {
        let mut taken = self.alerts.take();
        if !in_transaction {
            taken.append(&mut self.notifies.take());
        }
        taken
    }

    /// Drops what waits on the channels that are no longer wanted.
    pub fn retain(&mut self, is_wanted: impl Fn(&Arc<str>) -> bool) {
        self.alerts.retain(&is_wanted);
        self.notifies.retain(&is_wanted);
    }
}

pub struct UnsentNotifications {
    waiting: Vec<Notification>,
    bytes: usize,
    limit_bytes: usize,
    charge: Charge,
    /// By channel: what its notifications were about, and how many were dropped.
    missed: BTreeMap<Arc<str>, (String, usize)>,
    /// The JSON key under which a count names its subject.
    subject_key: &'static str,
}

impl UnsentNotifications {
    fn new(subject_key: &'static str, limit_bytes: usize, memory: &MemoryAccount) -> UnsentNotifications {
        let charge = memory.nothing();
        UnsentNotifications { waiting: Vec::new(), bytes: 0, limit_bytes, charge, missed: BTreeMap::new(), subject_key }
    }

    pub fn retain(&mut self, mut is_wanted: impl FnMut(&Arc<str>) -> bool) {
        self.waiting.retain(|notification| is_wanted(&notification.channel));
        self.missed.retain(|channel, _| is_wanted(channel));
        self.bytes = self.waiting.iter().map(bytes_of).sum();
        self.charge.reduce(self.bytes);
    }

    /// Those on which something waits.
    pub fn channels(&self) -> BTreeSet<Arc<str>> {
        self.waiting.iter().map(|notification| &notification.channel).chain(self.missed.keys()).cloned().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.missed.is_empty()
    }

    pub fn free_bytes(&self) -> usize {
        self.limit_bytes.saturating_sub(self.bytes)
    }

    /// Adds what fits of `payloads`, which are the first of `total`, and counts the rest as missed.
    pub fn extend(&mut self, pid: i32, channel: &Arc<str>, subject: &str, payloads: &[Arc<str>], total: usize) {
        let mut missed = total;
        for payload in payloads {
            let notification = Notification { pid, channel: channel.clone(), payload: payload.clone() };
            let bytes = self.bytes + bytes_of(&notification);
            if self.free_bytes() == 0 || self.charge.cover(bytes.next_multiple_of(CHARGE_STEP_BYTES)).is_err() {
                break;
            }
            self.bytes = bytes;
            self.waiting.push(notification);
            missed = missed.saturating_sub(1);
        }
        if missed > 0 {
            self.missed.entry(channel.clone()).or_insert_with(|| (subject.to_owned(), 0)).1 += missed;
        }
    }

    fn take(&mut self) -> Vec<Notification> {
        self.bytes = 0;
        self.charge.clear();
        let mut taken = std::mem::take(&mut self.waiting);
        while let Some((channel, (subject, count))) = self.missed.pop_first() {
            let payload = format!("{{\"{}\":{},\"missed\":{count}}}", self.subject_key, json::quote(&subject));
            taken.push(Notification { pid: 0, channel, payload: payload.into() });
        }
        taken
    }
}

fn bytes_of(notification: &Notification) -> usize {
    notification.channel.len() + notification.payload.len() + OVERHEAD_BYTES
}
