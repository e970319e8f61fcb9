//! Who waits on one consumer, indexed so that an arrival costs nothing for those it cannot interest.
//!
//! Waiters with the same filter stand in one line. An arrival wakes every watcher in each line that it may match,
//! and the oldest remover. A remover that leaves wakes the next, so a line sleeps only after one of its members has
//! looked and found nothing. Being woken takes a waiter out of its line; it joins again before it looks.
//!
//! Only a waiter can evaluate its condition. So when one arrival picks removers from several lines, they look in
//! turn, oldest first, each handing a baton to the next.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::read::filter::FilterKey;
use crate::read::pattern::{Pattern, PatternShape};
use crate::{HashMap, HashSet};

/// More removers than this are woken at once, since the last would wait too long for its turn.
pub const MAX_RELAY: usize = 16;

#[derive(Default)]
pub struct WakeSignal {
    rung: Notify,
    batons: Mutex<Vec<Baton>>,
}

impl WakeSignal {
    fn ring(&self) {
        self.rung.notify_one();
    }

    /// The caller drops the batons once it has looked.
    pub async fn rung(&self) -> Vec<Baton> {
        self.rung.notified().await;
        std::mem::take(&mut self.batons.lock())
    }
}

/// Removers who have yet to look, youngest first. Dropping it wakes the oldest that is still there.
pub struct Baton(Vec<Weak<WakeSignal>>);

impl Drop for Baton {
    fn drop(&mut self) {
        if let Some(next) = std::iter::from_fn(|| self.0.pop()).find_map(|signal| signal.upgrade()) {
            if !self.0.is_empty() {
                next.batons.lock().push(Baton(std::mem::take(&mut self.0)));
            }
            next.ring();
        }
    }
}

pub struct Waiter {
    /// Lower is older.
    pub ticket: u64,
    pub filter: FilterKey,
    pub removes: bool,
    pub signal: Arc<WakeSignal>,
}

#[derive(Default)]
struct Line {
    removers: BTreeMap<u64, Arc<WakeSignal>>,
    watchers: BTreeMap<u64, Arc<WakeSignal>>,
}

impl Line {
    fn members(&mut self, removes: bool) -> &mut BTreeMap<u64, Arc<WakeSignal>> {
        if removes { &mut self.removers } else { &mut self.watchers }
    }

    fn is_empty(&self) -> bool {
        self.removers.is_empty() && self.watchers.is_empty()
    }
}

/// Lines by condition.
type LinesByCondition = HashMap<Option<Arc<str>>, Line>;

#[derive(Default)]
pub struct Waiters {
    /// Also of those who have been woken to look, and so are in no line.
    tickets: HashSet<u64>,
    any_correlation: LinesByCondition,
    /// Patterns without `%`, which an arrival finds by look-up.
    whole: HashMap<Pattern, LinesByCondition>,
    /// How many patterns in `whole` have each shape.
    shapes: HashMap<PatternShape, usize>,
    /// Patterns with `%`, which an arrival tries one by one.
    open_ended: HashMap<Pattern, LinesByCondition>,
}

impl Waiters {
    fn all_lines(&self) -> impl Iterator<Item = &Line> {
        self.whole
            .values()
            .chain(self.open_ended.values())
            .chain([&self.any_correlation])
            .flat_map(LinesByCondition::values)
    }

    pub fn count(&self) -> usize {
        self.tickets.len()
    }

    pub fn want_correlations(&self) -> bool {
        !self.whole.is_empty() || !self.open_ended.is_empty()
    }

    /// Whether `shapes` can be right, as far as that shows without counting. An arrival would pass over the waiters
    /// of a shape that it had lost.
    pub fn is_indexed(&self) -> bool {
        self.shapes.len() <= self.whole.len() && self.shapes.is_empty() == self.whole.is_empty()
    }

    /// Puts `waiter` in its line, and returns how many other lines an arrival wakes together with that one.
    pub fn join(&mut self, waiter: &Waiter) -> usize {
        self.tickets.insert(waiter.ticket);
        let lines = match &waiter.filter.pattern {
            None => &mut self.any_correlation,
            Some(pattern) => match pattern.shape() {
                None => self.open_ended.entry(pattern.clone()).or_default(),
                Some(shape) => self.whole.entry(pattern.clone()).or_insert_with(|| {
                    *self.shapes.entry(shape).or_default() += 1;
                    LinesByCondition::default()
                }),
            },
        };
        let line = lines.entry(waiter.filter.condition.clone()).or_default();
        line.members(waiter.removes).insert(waiter.ticket, waiter.signal.clone());
        lines.len() - 1
    }

    pub fn leave(&mut self, waiter: &Waiter, pass_on: bool) {
        self.tickets.remove(&waiter.ticket);
        let FilterKey { pattern, condition } = &waiter.filter;
        let lines = match pattern {
            None => Some(&mut self.any_correlation),
            Some(pattern) => self.whole.get_mut(pattern).or_else(|| self.open_ended.get_mut(pattern)),
        };
        let Some(lines) = lines else { return };
        if let Some(line) = lines.get_mut(condition) {
            line.members(waiter.removes).remove(&waiter.ticket);
            if pass_on
                && waiter.removes
                && let Some((_, next)) = line.removers.pop_first()
            {
                next.ring();
            }
            if line.is_empty() {
                lines.remove(condition);
            }
        }
        if lines.is_empty()
            && let Some(pattern) = pattern
        {
            self.forget(pattern);
        }
    }

    fn forget(&mut self, pattern: &Pattern) {
        self.open_ended.remove(pattern);
        if let (Some(_), Some(shape)) = (self.whole.remove(pattern), pattern.shape()) {
            match self.shapes.get_mut(&shape) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(self.shapes.remove(&shape)),
            }
        }
    }

    /// Picks whom an arrival with these correlations wakes.
    pub fn wake<'a>(&mut self, correlations: impl Iterator<Item = &'a str>, woken: &mut Woken) {
        woken.take_from(&mut self.any_correlation);
        for correlation in correlations {
            for shape in self.shapes.keys() {
                if let Some(lines) = shape.pattern_for(correlation).and_then(|text| self.whole.get_mut(&*text)) {
                    woken.take_from(lines);
                }
            }
            for (_, lines) in self.open_ended.iter_mut().filter(|(pattern, _)| pattern.matches(correlation)) {
                woken.take_from(lines);
            }
        }
    }

    /// For when the queue or the consumer changes in a way that may end the waits.
    pub fn wake_all(&self) {
        for line in self.all_lines() {
            line.removers.values().chain(line.watchers.values()).for_each(|signal| signal.ring());
        }
    }
}

/// Waiters who are woken when this is dropped: after the queue's lock is released.
#[derive(Default)]
pub struct Woken {
    removers: Vec<(u64, Arc<WakeSignal>)>,
    watchers: Vec<Arc<WakeSignal>>,
}

impl Woken {
    fn take_from(&mut self, lines: &mut LinesByCondition) {
        for line in lines.values_mut() {
            self.removers.extend(line.removers.pop_first());
            self.watchers.extend(std::mem::take(&mut line.watchers).into_values());
        }
    }
}

impl Drop for Woken {
    fn drop(&mut self) {
        self.watchers.iter().for_each(|signal| signal.ring());
        self.removers.sort_unstable_by_key(|(ticket, _)| *ticket);
        if (2..=MAX_RELAY).contains(&self.removers.len()) {
            drop(Baton(self.removers.iter().rev().map(|(_, signal)| Arc::downgrade(signal)).collect()));
        } else {
            self.removers.iter().for_each(|(_, signal)| signal.ring());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_waiter_counts_while_it_is_awake_to_look() {
        let waiter = Waiter { ticket: 1, filter: FilterKey::default(), removes: true, signal: Arc::default() };
        let mut waiters = Waiters::default();
        waiters.join(&waiter);
        waiters.wake(std::iter::empty(), &mut Woken::default());
        assert_eq!(waiters.count(), 1);
        waiters.join(&waiter);
        assert_eq!(waiters.count(), 1);
        waiters.leave(&waiter, false);
        assert_eq!(waiters.count(), 0);
    }
}
