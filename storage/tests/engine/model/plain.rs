//! Queues as one list of claims, searched and sorted afresh for every call. It knows nothing of runs or windows.

use std::collections::HashMap;

use pgaq_storage::{MessageId, Mode, Navigation};

/// `single` is sorted by priority and has every setting. `multi` is first in, first out, with several consumers.
pub const SINGLE: &str = "single";
pub const MULTI: &str = "multi";
pub const MAX_RETRIES: u32 = 2;
pub const DEDUP_WINDOW: i64 = 20;

pub fn retry_delay(queue: &str) -> i64 {
    if queue == SINGLE { 2 } else { 0 }
}

pub fn retention(queue: &str) -> i64 {
    if queue == SINGLE { 3 } else { 0 }
}

/// Counts events. Transactions, savepoints and snapshots are all named by one.
pub type Tick = u64;
pub type Consumer = Option<&'static str>;

#[derive(Clone, Debug)]
pub struct Sent {
    pub payload: Option<Vec<u8>>,
    pub priority: i32,
    pub correlation: Option<&'static str>,
    pub delay: i64,
    pub expiration: Option<i64>,
    pub key: Option<&'static str>,
    pub recipients: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Ready(Tick),
    Waiting(i64),
    Leased(i64, Tick),
    Processed(i64),
}

/// Something that a transaction did, and when.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    transaction: Tick,
    at: Tick,
}

#[derive(Clone, Debug)]
pub struct Claim {
    pub id: MessageId,
    pub sent: Sent,
    pub table: &'static str,
    pub consumer: Consumer,
    pub dead: bool,
    pub phase: Phase,
    pub attempts: u32,
    /// Its consumer was removed while it was dead.
    orphaned: bool,
    expires_at: Option<i64>,
    /// Of the commit, and of the call.
    order: (Tick, Tick),
    pending: Option<Mark>,
    locked: Option<Mark>,
    removed: Option<Mark>,
}

impl Claim {
    fn sort_key(&self) -> SortKey {
        (if self.table == SINGLE { self.sent.priority } else { 0 }, self.order)
    }

    fn source(&self) -> Source {
        Source { table: self.table, dead: self.dead, consumer: self.consumer.filter(|_| !self.dead) }
    }

    fn spell(&self) -> Spell {
        (self.id, self.consumer, self.phase)
    }

    fn is_held_against(&self, transaction: Tick) -> bool {
        self.locked.or(self.removed).is_some_and(|mark| mark.transaction != transaction)
    }

    pub fn is_held(&self) -> bool {
        self.pending.is_none() && self.locked.or(self.removed).is_some()
    }

    pub fn is_committed(&self) -> bool {
        self.pending.is_none()
    }

    fn is_visible_to(&self, transaction: Tick) -> bool {
        let own = |mark: Mark| mark.transaction == transaction;
        self.pending.is_none_or(own) && !self.removed.is_some_and(own)
    }

    fn is_free(&self) -> bool {
        self.is_committed() && !self.is_held() && !matches!(self.phase, Phase::Leased(..))
    }

    /// Back to the start of its life: as after a commit, or a redrive.
    fn start(&mut self, delay: i64, now: i64, tick: Tick) {
        self.phase = if delay > 0 { Phase::Waiting(now + delay) } else { Phase::Ready(tick) };
        self.expires_at = self.sent.expiration.map(|expiration| now + delay + expiration);
    }

    fn die(&mut self, tick: Tick) {
        (self.dead, self.phase, self.expires_at) = (true, Phase::Ready(tick), None);
    }

    fn fail(&mut self, delay: Option<i64>, now: i64, tick: Tick) {
        self.attempts += 1;
        let mut until = now + delay.unwrap_or(if self.dead { 0 } else { retry_delay(self.table) });
        if let Phase::Waiting(delayed) = self.phase {
            until = until.max(delayed);
        }
        if !self.dead && self.attempts > MAX_RETRIES {
            self.die(tick);
        } else if until > now {
            self.phase = Phase::Waiting(until);
        } else if !matches!(self.phase, Phase::Ready(_)) {
            self.phase = Phase::Ready(tick);
        }
    }
}

type SortKey = (i32, (Tick, Tick));

/// A table's queue or its exception queue, and a consumer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub table: &'static str,
    pub dead: bool,
    pub consumer: Consumer,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Filter {
    pub pattern: Option<&'static str>,
    pub condition: Option<Condition>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
    PriorityAbove(i32),
    LongPayload,
    Retried,
}

impl Condition {
    pub fn holds(self, priority: i32, payload: Option<&[u8]>, attempts: u32) -> bool {
        match self {
            Condition::PriorityAbove(limit) => priority > limit,
            Condition::LongPayload => payload.is_some_and(|payload| payload.len() > 20),
            Condition::Retried => attempts > 0,
        }
    }
}

impl Filter {
    fn passes(self, Claim { sent, attempts, .. }: &Claim) -> bool {
        let chars = |text: &str| text.chars().collect::<Vec<_>>();
        self.pattern.is_none_or(|pattern| sent.correlation.is_some_and(|text| like(&chars(pattern), &chars(text))))
            && self.condition.is_none_or(|condition| condition.holds(sent.priority, sent.payload.as_deref(), *attempts))
    }
}

fn like(pattern: &[char], text: &[char]) -> bool {
    match pattern {
        [] => text.is_empty(),
        ['%', rest @ ..] => (0..=text.len()).any(|skipped| like(rest, &text[skipped..])),
        [wanted, rest @ ..] => text.first().is_some_and(|c| *wanted == '_' || c == wanted) && like(rest, &text[1..]),
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Dequeue {
    pub source: Source,
    pub mode: Mode,
    pub navigation: Navigation,
    pub filter: Filter,
    pub id: Option<MessageId>,
    pub lease: Option<i64>,
    pub limit: usize,
}

#[derive(Clone, Copy, Default)]
struct Span {
    after: Tick,
    until: Tick,
    behind: Option<SortKey>,
}

impl Span {
    fn has(self, claim: &Claim) -> bool {
        matches!(claim.phase, Phase::Ready(tick) if self.after < tick && tick <= self.until)
            && self.behind < Some(claim.sort_key())
    }
}

/// One spell of a claim's being ready.
type Spell = (MessageId, Consumer, Phase);

#[derive(Default)]
struct Cursor {
    filter: Filter,
    snapshot: Option<Tick>,
    browsing: Option<Browsing>,
}

#[derive(Default)]
struct Browsing {
    span: Span,
    /// What LOCKED has passed while others held it.
    skipped: Vec<Spell>,
    /// The transactions that the connection has prepared meanwhile, and whether one has been rolled back.
    prepared: Vec<Tick>,
    starts_over: bool,
}

struct Key {
    id: MessageId,
    pending: Option<Mark>,
    until: i64,
}

#[derive(Default)]
pub struct Plain {
    pub now: i64,
    pub claims: Vec<Claim>,
    /// With the priority that the rule wants exceeded, if there is a rule.
    pub subscribers: Vec<(&'static str, Option<i32>)>,
    tick: Tick,
    keys: HashMap<(&'static str, &'static str), Key>,
    /// Every change by an open or prepared transaction, and its table.
    steps: Vec<(Mark, &'static str)>,
    /// By connection.
    cursors: HashMap<(usize, Source), Cursor>,
}

impl Plain {
    pub fn tick(&mut self) -> Tick {
        self.tick += 1;
        self.tick
    }

    fn mark(&mut self, transaction: Tick, table: &'static str) -> Mark {
        let mark = Mark { transaction, at: self.tick() };
        self.steps.push((mark, table));
        mark
    }

    pub fn touches(&self, transaction: Tick, table: &str) -> bool {
        self.steps.iter().any(|(mark, touched)| mark.transaction == transaction && *touched == table)
    }

    /// Whether an enqueue with this key would wait.
    pub fn key_is_locked(&self, transaction: Tick, table: &'static str, key: &'static str) -> bool {
        self.keys.get(&(table, key)).is_some_and(|key| key.pending.is_some_and(|mark| mark.transaction != transaction))
    }

    pub fn first_with_key(&self, table: &'static str, sent: &Sent) -> Option<MessageId> {
        self.keys.get(&(table, sent.key?)).filter(|key| key.pending.is_some() || self.now < key.until).map(|key| key.id)
    }

    pub fn recipients(&self, table: &str, sent: &Sent) -> Vec<Consumer> {
        let subscribed = self.subscribers.iter().filter(|(_, rule)| rule.is_none_or(|limit| sent.priority > limit));
        match (table, sent.recipients.is_empty()) {
            (SINGLE, _) => vec![None],
            (_, true) => subscribed.map(|(name, _)| Some(*name)).collect(),
            (_, false) => sent.recipients.iter().copied().map(Some).collect(),
        }
    }

    /// Adds a message that is no duplicate.
    pub fn enqueue(&mut self, transaction: Tick, table: &'static str, sent: &Sent, id: MessageId) {
        let mark = self.mark(transaction, table);
        if let Some(key) = sent.key {
            self.keys.insert((table, key), Key { id, pending: Some(mark), until: 0 });
        }
        for consumer in self.recipients(table, sent) {
            let phase = if sent.delay > 0 { Phase::Waiting(i64::MAX) } else { Phase::Ready(mark.at) };
            self.claims.push(Claim {
                id,
                sent: sent.clone(),
                table,
                consumer,
                dead: false,
                phase,
                attempts: 0,
                orphaned: false,
                expires_at: None,
                order: (Tick::MAX, mark.at),
                pending: Some(mark),
                locked: None,
                removed: None,
            });
        }
    }

    /// The claims as they were found, and the token of a lease on them.
    pub fn dequeue(&mut self, connection: usize, transaction: Tick, call: Dequeue) -> (Vec<Claim>, Tick) {
        let (mut found, now) = (Vec::new(), self.tick());
        let take = |plain: &mut Plain, span: Span, found: &mut Vec<Claim>| {
            plain.take(transaction, call, |claim| span.has(claim), now, found)
        };
        if let Some(id) = call.id {
            let wanted = |claim: &Claim| claim.id == id && matches!(claim.phase, Phase::Ready(_) | Phase::Waiting(_));
            self.take(transaction, call, wanted, now, &mut found);
            return (found, now);
        }
        let kept = self.cursors.remove(&(connection, call.source)).filter(|cursor| cursor.filter == call.filter);
        let mut cursor = kept.unwrap_or(Cursor { filter: call.filter, ..Cursor::default() });
        if call.navigation == Navigation::First {
            cursor.snapshot = None;
            cursor.browsing.take_if(|_| !call.mode.removes());
        }
        let snapshot = Span { until: cursor.snapshot.unwrap_or(0), ..Span::default() };
        if call.mode.removes() {
            take(self, snapshot, &mut found);
            if found.len() < call.limit {
                take(self, Span { until: now, ..Span::default() }, &mut found);
                cursor.snapshot = Some(now);
            }
        } else {
            let Browsing { mut span, mut skipped, prepared, mut starts_over } =
                cursor.browsing.unwrap_or(Browsing { span: snapshot, ..Browsing::default() });
            let locks = call.mode == Mode::Locked;
            let passed = |plain: &Plain, span: Span, last: Option<SortKey>| {
                let held = plain.claims.iter().filter(|claim| locks && claim.is_held_against(transaction));
                let held =
                    held.filter(|claim| claim.is_committed() && claim.source() == call.source && span.has(claim));
                Vec::from_iter(held.filter(|claim| last.is_none_or(|last| claim.sort_key() < last)).map(Claim::spell))
            };
            if let Some(last) = take(self, span, &mut found) {
                skipped.extend(passed(self, span, Some(last)));
                span.behind = Some(last);
            }
            if locks {
                let last = self.take(transaction, call, |claim| skipped.contains(&claim.spell()), now, &mut found);
                let stays =
                    |claim: &Claim| claim.is_held() || (found.len() == call.limit && last < Some(claim.sort_key()));
                skipped.retain(|&spell| found.iter().all(|claim| claim.spell() != spell));
                skipped.retain(|&spell| self.claims.iter().any(|claim| claim.spell() == spell && stays(claim)));
                if found.is_empty() && std::mem::take(&mut starts_over) {
                    (span, skipped) = Default::default();
                }
            }
            let later = Span { after: span.until, until: now, behind: None };
            if let Some(last) = take(self, later, &mut found) {
                skipped.extend([passed(self, span, None), passed(self, later, Some(last))].concat());
                (span, cursor.snapshot) = (Span { behind: Some(last), ..later }, Some(now));
            }
            cursor.browsing = Some(Browsing { span, skipped, prepared, starts_over });
        }
        if !found.is_empty() {
            self.cursors.insert((connection, call.source), cursor);
        }
        (found, now)
    }

    /// Returns the sort key of the last one taken.
    fn take(
        &mut self,
        transaction: Tick,
        call: Dequeue,
        wanted: impl Fn(&Claim) -> bool,
        token: Tick,
        found: &mut Vec<Claim>,
    ) -> Option<SortKey> {
        let eligible = |claim: &Claim| {
            claim.source() == call.source
                && wanted(claim)
                && claim.is_visible_to(transaction)
                && (call.mode == Mode::Browse || !claim.is_held_against(transaction))
                && call.filter.passes(claim)
        };
        let mut chosen: Vec<_> = (0..self.claims.len()).filter(|index| eligible(&self.claims[*index])).collect();
        chosen.sort_by_key(|index| self.claims[*index].sort_key());
        chosen.truncate(call.limit - found.len());
        for &index in &chosen {
            let claim = self.claims[index].clone();
            if let Some(lease) = call.lease {
                self.claims[index].phase = Phase::Leased(self.now + lease, token);
            } else if call.mode.removes() {
                self.claims[index].removed = Some(self.mark(transaction, claim.table));
            } else if call.mode == Mode::Locked && claim.pending.or(claim.locked).is_none() {
                self.claims[index].locked = Some(self.mark(transaction, claim.table));
            }
            found.push(claim);
        }
        chosen.last().map(|index| self.claims[*index].sort_key())
    }

    pub fn commit(&mut self, transaction: Tick) {
        let (now, tick) = (self.now, self.tick());
        let own = |mark: &mut Mark| mark.transaction == transaction;
        for claim in &mut self.claims {
            claim.locked.take_if(own);
            if claim.pending.take_if(own).is_some() {
                claim.order.0 = tick;
                claim.start(claim.sent.delay, now, tick);
            }
            if claim.removed.take_if(own).is_some() {
                claim.phase = Phase::Processed(now + if claim.dead { 0 } else { retention(claim.table) });
            }
        }
        for key in self.keys.values_mut() {
            key.pending.take_if(own).inspect(|_| key.until = now + DEDUP_WINDOW);
        }
        self.steps.retain(|(mark, _)| mark.transaction != transaction);
    }

    pub fn prepare(&mut self, connection: usize, transaction: Tick) {
        let cursors = self.cursors.iter_mut().filter(|((owner, _), _)| *owner == connection);
        cursors.flat_map(|(_, cursor)| &mut cursor.browsing).for_each(|browsing| browsing.prepared.push(transaction));
    }

    /// Undoes what was done since `savepoint`, and returns whether that was anything.
    pub fn roll_back(&mut self, transaction: Tick, savepoint: Tick, count_attempts: bool) -> bool {
        let (now, tick) = (self.now, self.tick());
        let undone = |mark: Mark| mark.transaction == transaction && mark.at > savepoint;
        for browsing in self.cursors.values_mut().flat_map(|cursor| &mut cursor.browsing) {
            browsing.starts_over |= browsing.prepared.contains(&transaction);
        }
        self.claims.retain(|claim| !claim.pending.is_some_and(undone));
        for claim in &mut self.claims {
            claim.locked.take_if(|mark| undone(*mark));
            let delivered = claim.is_committed() && !matches!(claim.phase, Phase::Leased(..));
            if claim.removed.take_if(|mark| undone(*mark)).is_some() && delivered && count_attempts {
                claim.fail(None, now, tick);
            }
        }
        self.keys.retain(|_, key| !key.pending.is_some_and(undone));
        self.steps.extract_if(.., |(mark, _)| undone(*mark)).count() > 0
    }

    pub fn reset_navigation(&mut self, connection: usize) {
        self.cursors.retain(|(owner, _), _| *owner != connection);
    }

    fn leased(&mut self, id: MessageId, token: Tick) -> Option<&mut Claim> {
        let now = self.now;
        let current = |claim: &Claim| matches!(claim.phase, Phase::Leased(until, its) if its == token && now < until);
        self.claims.iter_mut().find(|claim| claim.id == id && current(claim))
    }

    pub fn ack(&mut self, transaction: Tick, id: MessageId, token: Tick) -> bool {
        let Some(table) = self.leased(id, token).filter(|claim| !claim.is_held()).map(|claim| claim.table) else {
            return false;
        };
        let mark = self.mark(transaction, table);
        self.leased(id, token).map(|claim| claim.removed = Some(mark)).is_some()
    }

    pub fn nack(&mut self, id: MessageId, token: Tick, delay: Option<i64>) -> bool {
        let (now, tick) = (self.now, self.tick());
        self.leased(id, token).filter(|claim| !claim.is_held()).map(|claim| claim.fail(delay, now, tick)).is_some()
    }

    pub fn extend(&mut self, id: MessageId, token: Tick, lease: i64) -> bool {
        let until = self.now + lease;
        self.leased(id, token).map(|claim| claim.phase = Phase::Leased(until, token)).is_some()
    }

    pub fn purge(&mut self, table: &str, filter: Filter) -> usize {
        self.claims.extract_if(.., |claim| claim.table == table && claim.is_free() && filter.passes(claim)).count()
    }

    pub fn redrive(&mut self, table: &str, consumer: Consumer, filter: Filter) -> usize {
        let (now, tick) = (self.now, self.tick());
        let dead = self.claims.iter_mut().filter(|claim| claim.table == table && claim.dead && !claim.orphaned);
        let chosen = dead.filter(|claim| claim.is_free() && filter.passes(claim));
        let revive = |claim: &mut Claim| {
            (claim.dead, claim.attempts) = (false, 0);
            claim.start(0, now, tick);
        };
        chosen.filter(|claim| consumer.is_none() || claim.consumer == consumer).map(revive).count()
    }

    pub fn unsubscribe(&mut self, name: &str) {
        self.subscribers.retain(|(other, _)| *other != name);
        self.claims.retain(|claim| claim.dead || claim.consumer != Some(name));
        self.claims.iter_mut().filter(|claim| claim.consumer == Some(name)).for_each(|claim| claim.orphaned = true);
        self.cursors.retain(|(_, source), _| source.consumer != Some(name));
    }

    /// Does all that the clock has made due.
    pub fn settle(&mut self) {
        let (now, tick) = (self.now, self.tick());
        self.claims.retain(|claim| !matches!(claim.phase, Phase::Processed(until) if until <= now));
        for claim in self.claims.iter_mut().filter(|claim| claim.is_committed() && !claim.is_held()) {
            match claim.phase {
                Phase::Leased(until, _) if until <= now => claim.fail(None, now, tick),
                Phase::Waiting(until) if until <= now => claim.phase = Phase::Ready(tick),
                _ => {}
            }
            if matches!(claim.phase, Phase::Ready(_) | Phase::Waiting(_))
                && claim.expires_at.is_some_and(|at| at <= now)
            {
                claim.die(tick);
            }
        }
    }

    pub fn rows(&self, transaction: Tick, table: &str) -> impl Iterator<Item = &Claim> {
        self.claims.iter().filter(move |claim| claim.table == table && claim.is_visible_to(transaction))
    }
}
