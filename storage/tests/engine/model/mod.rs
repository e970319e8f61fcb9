//! Random interleavings of calls must give the same results on the engine as on the model in `plain`.
//!
//! A failure names its seed. `PGAQ_MODEL_SEEDS=7..8` replays one, and a wider range searches for more.

mod plain;

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures::FutureExt;
use pgaq_storage::*;

use self::plain::{Claim, Dequeue, Filter, MULTI, Phase, Plain, SINGLE, Sent, Source, Tick};
use crate::support::*;

const STEPS: usize = 600;
const CONNECTIONS: usize = 3;
const CONSUMERS: [&str; 3] = ["red", "green", "blue"];
const CORRELATIONS: [&str; 6] = ["a_1", "ab1", "aé1", "a_2", "b", ""];
const PATTERNS: [&str; 7] = ["a_1", "a__", "a_2", "b", "%1", "a%", ""];
const KEYS: [&str; 4] = ["k1", "k2", "k3", "k4"];

#[tokio::test(flavor = "multi_thread")]
async fn the_engine_agrees_with_the_model() {
    let seeds = std::env::var("PGAQ_MODEL_SEEDS").unwrap_or("0..24".into());
    let (first, end) = seeds.split_once("..").unwrap();
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let mut steps = Vec::new();
        if std::panic::AssertUnwindSafe(run(seed, &mut steps)).catch_unwind().await.is_err() {
            panic!("{}\nseed {seed} failed at the last of these steps", steps.join("\n"));
        }
    }
}

async fn run(seed: u64, steps: &mut Vec<String>) {
    // A window of two keeps the list of arrivals too short to use, so some seeds get more.
    let site = Site::new(Tuning { window_entries: [2, 5, 64][seed as usize % 3], ..tiny() });
    let storage = Storage::open(site.config()).await.unwrap();
    let engine = start(&storage).await;
    for (table, sort_list) in [(SINGLE, "PRIORITY,ENQ_TIME"), (MULTI, "ENQ_TIME")] {
        let settings = QueueSettings {
            max_retries: Some(plain::MAX_RETRIES),
            retry_delay: seconds(plain::retry_delay(table)),
            retention: seconds(plain::retention(table)),
            dedup_window: seconds(plain::DEDUP_WINDOW),
            comment: None,
        };
        connect(&engine)
            .create_queue_with_table(&name(table), spec(sort_list, table == MULTI), settings)
            .await
            .unwrap();
    }
    let (random, plain, engine, storage) = (Rng::with_seed(seed), Plain::default(), Some(engine), Some(storage));
    let is_crowded = seed % 4 == 3;
    let mut world = World {
        random,
        is_crowded,
        steps,
        plain,
        connections: vec![],
        prepared: vec![],
        leases: vec![],
        engine,
        storage,
        site,
    };
    world.connect_all();
    world.change_subscribers(0).await;
    for step in 0..STEPS {
        world.step().await;
        world.engine().run_due_timers().await.unwrap();
        world.plain.settle();
        if step % 20 == 0 {
            world.compare_all().await;
        }
    }
}

fn seconds(count: i64) -> Duration {
    Duration::from_secs(count as u64)
}

struct Connection {
    session: Session,
    transaction: Tick,
    savepoints: Vec<(Savepoint, Tick)>,
    /// Connections mostly repeat their last dequeue, or navigation would never get far.
    habit: Option<Dequeue>,
}

struct Lease {
    queue: Name,
    receipt: Vec<u8>,
    id: MessageId,
    token: Tick,
}

struct World<'a> {
    random: Rng,
    /// Whether all dequeue as one consumer and mostly with LOCKED, so that they skip what the others hold.
    is_crowded: bool,
    steps: &'a mut Vec<String>,
    plain: Plain,
    connections: Vec<Connection>,
    prepared: Vec<Tick>,
    leases: Vec<Lease>,
    engine: Option<Engine>,
    storage: Option<Storage>,
    site: Site,
}

struct PriorityRules;

impl RuleCompiler for PriorityRules {
    fn compile(&self, _: &QueueTable, rule: &str) -> Result<Arc<dyn Condition>, ConditionError> {
        Ok(compile(plain::Condition::PriorityAbove(rule.parse()?)))
    }
}

fn compile(condition: plain::Condition) -> Arc<dyn Condition> {
    let test = move |message: &Message| condition.holds(message.priority(), message.payload(), message.attempts());
    Arc::new(Test(format!("{condition:?}"), test))
}

fn queue_of(source: Source) -> Name {
    if source.dead { name(source.table).default_exception_queue() } else { name(source.table) }
}

/// What both sides say of a message.
type Row = (MessageId, Option<String>, u8, u32, i32, Option<String>, Option<Vec<u8>>);

fn engine_row(message: &Message) -> Row {
    let (consumer, correlation) = (message.consumer().map(Name::to_string), message.correlation().map(str::to_owned));
    let payload = message.payload().map(<[u8]>::to_vec);
    (message.id(), consumer, message.state() as u8, message.attempts(), message.priority(), correlation, payload)
}

fn plain_row(claim: &Claim, with_payload: bool) -> Row {
    let state = match claim.phase {
        Phase::Processed(_) => MessageState::Processed,
        _ if claim.dead => MessageState::Expired,
        Phase::Waiting(_) => MessageState::Waiting,
        _ => MessageState::Ready,
    };
    let (consumer, correlation) = (claim.consumer.map(str::to_owned), claim.sent.correlation.map(str::to_owned));
    let payload = claim.sent.payload.clone().filter(|_| with_payload);
    (claim.id, consumer, state as u8, claim.attempts, claim.sent.priority, correlation, payload)
}

impl World<'_> {
    fn engine(&self) -> &Engine {
        self.engine.as_ref().unwrap()
    }

    fn one_in(&mut self, count: u8) -> bool {
        self.random.u8(..count) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn maybe<T: Copy>(&mut self, one_in: u8, choices: &[T]) -> Option<T> {
        self.one_in(one_in).then(|| self.pick(choices))
    }

    fn connect(&mut self) -> Connection {
        Connection {
            session: connect(self.engine()),
            transaction: self.plain.tick(),
            savepoints: Vec::new(),
            habit: None,
        }
    }

    fn connect_all(&mut self) {
        self.connections = (0..CONNECTIONS).map(|_| self.connect()).collect();
    }

    /// Returns the transaction that the connection had.
    fn begin(&mut self, who: usize) -> Tick {
        self.connections[who].savepoints.clear();
        std::mem::replace(&mut self.connections[who].transaction, self.plain.tick())
    }

    fn log(&mut self, who: usize, step: impl std::fmt::Debug) {
        self.steps.push(format!("{}s, connection {who}: {step:?}", self.plain.now));
    }

    async fn step(&mut self) {
        let who = self.random.usize(..CONNECTIONS);
        match self.random.u8(..201) {
            0..50 => self.enqueue(who).await,
            50..125 => self.dequeue(who).await,
            125..157 => self.end_transaction(who).await,
            157..169 => self.use_savepoint(who).await,
            169..179 => self.use_receipt(who).await,
            179..189 => {
                let step = self.random.i64(1..4);
                self.log(who, ("clock", step));
                self.plain.now += step;
                self.site.clock.advance(seconds(step));
            }
            189..192 => self.finish_prepared(who).await,
            192..195 => self.change_subscribers(who).await,
            195..199 => self.purge_or_redrive(who).await,
            199 => self.restart().await,
            _ => self.fail_over().await,
        }
    }

    fn random_message(&mut self, table: &'static str, transaction: Tick) -> Sent {
        let payload = (!self.one_in(10)).then(|| vec![self.random.u8(..); self.random.usize(..40)]);
        let listed = table == MULTI && self.one_in(4);
        Sent {
            payload,
            priority: self.random.i32(-1..3),
            correlation: self.maybe(2, &CORRELATIONS),
            delay: self.maybe(6, &[1, 4]).unwrap_or(0),
            expiration: self.maybe(6, &[2, 6]),
            key: self.maybe(8, &KEYS).filter(|key| !self.plain.key_is_locked(transaction, table, key)),
            recipients: CONSUMERS.into_iter().filter(|_| listed && self.random.bool()).collect(),
        }
    }

    /// The transaction of a call: the connection's, or one of its own.
    fn transaction(&mut self, who: usize, immediate: bool) -> (Tick, Visibility) {
        if immediate {
            (self.plain.tick(), Visibility::Immediate)
        } else {
            (self.connections[who].transaction, Visibility::OnCommit)
        }
    }

    async fn enqueue(&mut self, who: usize) {
        let (table, immediate) = (self.pick(&[SINGLE, MULTI]), self.one_in(3));
        let (transaction, visibility) = self.transaction(who, immediate);
        let sent: Vec<_> = (0..self.pick(&[1, 1, 2, 3, 9])).map(|_| self.random_message(table, transaction)).collect();
        self.log(who, ("enqueue", table, visibility, &sent));
        let lists: Vec<Vec<_>> =
            sent.iter().map(|sent| sent.recipients.iter().map(|text| name(text)).collect()).collect();
        let messages = sent.iter().zip(&lists).map(|(sent, recipients)| NewMessage {
            payload: sent.payload.as_deref(),
            priority: sent.priority,
            correlation: sent.correlation,
            delay: seconds(sent.delay),
            expiration: sent.expiration.map(seconds),
            dedup_key: sent.key,
            recipients,
            ..Default::default()
        });
        let options = EnqueueOptions { visibility, rules: Some(&PriorityRules), check: None };
        let outcome = self.connections[who].session.enqueue(&name(table), &messages.collect::<Vec<_>>(), options).await;

        let (before, mut unaddressed) = (self.plain.tick(), false);
        for (index, sent) in sent.iter().enumerate() {
            let id = outcome.as_ref().map_or(MessageId([0; 16]), |ids| ids[index]);
            match self.plain.first_with_key(table, sent) {
                Some(first) => assert!(outcome.is_err() || id == first, "{id} should be {first}"),
                None => {
                    assert!(
                        outcome.is_err() || self.plain.claims.iter().all(|claim| claim.id != id),
                        "{id} is not new"
                    );
                    unaddressed |= self.plain.recipients(table, sent).is_empty();
                    self.plain.enqueue(transaction, table, sent, id);
                }
            }
        }
        assert_eq!(
            outcome.as_ref().err().map(|error| matches!(error, Error::NoRecipients(_))),
            unaddressed.then_some(true)
        );
        if unaddressed {
            self.plain.roll_back(transaction, before, false);
        } else if immediate {
            self.plain.commit(transaction);
        }
    }

    fn random_condition(&mut self, one_in: u8) -> Option<plain::Condition> {
        self.maybe(
            one_in,
            &[plain::Condition::PriorityAbove(0), plain::Condition::LongPayload, plain::Condition::Retried],
        )
    }

    fn random_dequeue(&mut self, who: usize) -> Dequeue {
        let (table, dead) =
            self.pick(&[(SINGLE, false), (SINGLE, false), (SINGLE, true), (MULTI, false), (MULTI, false)]);
        let mut call = Dequeue {
            source: Source { table, dead, consumer: (table == MULTI).then(|| self.pick(&CONSUMERS)) },
            mode: self.pick(&[Mode::Browse, Mode::Locked, Mode::Remove, Mode::Remove, Mode::RemoveNoData]),
            navigation: if self.one_in(4) { Navigation::First } else { Navigation::Next },
            filter: Filter { pattern: self.maybe(3, &PATTERNS), condition: self.random_condition(4) },
            id: None,
            lease: None,
            limit: self.pick(&[1, 1, 1, 2, 7]),
        };
        if let Some(habit) = self.connections[who].habit.filter(|_| !self.one_in(5)) {
            let mode = if self.one_in(4) { call.mode } else { habit.mode };
            call = Dequeue { source: habit.source, filter: habit.filter, mode, ..call };
        }
        if self.is_crowded {
            call.source = Source { table: MULTI, dead: false, consumer: Some(CONSUMERS[0]) };
            call.mode = self.pick(&[Mode::Locked, Mode::Locked, call.mode]);
            call.navigation = self.pick(&[Navigation::Next, Navigation::Next, call.navigation]);
            call.filter.pattern = None;
        }
        self.connections[who].habit = Some(call);
        let ids: Vec<_> =
            self.plain.claims.iter().filter(|claim| claim.table == call.source.table).map(|claim| claim.id).collect();
        call.id = if ids.is_empty() { None } else { self.maybe(6, &ids) };
        call.lease = self.maybe(5, &[2, 9]).filter(|_| call.mode.removes());
        call
    }

    async fn dequeue(&mut self, who: usize) {
        let call = self.random_dequeue(who);
        let immediate = call.mode.removes() && (call.lease.is_some() || self.one_in(5));
        let (transaction, visibility) = self.transaction(who, immediate);
        self.log(who, (call, visibility));
        let options = DequeueOptions {
            consumer: call.source.consumer.map(name),
            mode: call.mode,
            navigation: call.navigation,
            visibility,
            wait: Wait::default(),
            id: call.id,
            correlation: call.filter.pattern.map(str::to_owned),
            condition: call.filter.condition.map(compile),
            lease: call.lease.map(seconds),
            limit: call.limit,
        };
        let queue = queue_of(call.source);
        let messages = self.connections[who].session.dequeue(&queue, &options).await.unwrap().confirm().await.unwrap();
        let (claims, token) = self.plain.dequeue(who, transaction, call);
        if immediate {
            self.plain.commit(transaction);
        }
        let expected: Vec<_> = claims.iter().map(|claim| plain_row(claim, call.mode != Mode::RemoveNoData)).collect();
        assert_eq!(messages.iter().map(engine_row).collect::<Vec<_>>(), expected);
        for message in messages.iter().filter(|_| call.lease.is_some()) {
            self.leases.push(Lease {
                queue: queue.clone(),
                receipt: message.receipt().unwrap(),
                id: message.id(),
                token,
            });
        }
    }

    async fn end_transaction(&mut self, who: usize) {
        let (how, transaction) = (self.random.u8(..16), self.begin(who));
        self.log(who, ("end: 0 prepares, 1 disconnects, up to 5 rolls back", how));
        let session = &mut self.connections[who].session;
        match how {
            0 => {
                session.prepare(&transaction.to_string()).await.unwrap();
                self.plain.prepare(who, transaction);
                return self.prepared.push(transaction);
            }
            1 => {
                self.connections[who] = self.connect();
                // The rollback is not waited for, but any later commit is behind it.
                self.connections[who].session.alter_queue(&name(SINGLE), QueueChanges::default()).await.unwrap();
            }
            2..6 => session.rollback().await.unwrap(),
            _ => {
                session.commit().await.unwrap();
                return self.plain.commit(transaction);
            }
        }
        self.plain.roll_back(transaction, 0, true);
        self.plain.reset_navigation(who);
    }

    async fn use_savepoint(&mut self, who: usize) {
        let index = self.random.usize(..=self.connections[who].savepoints.len());
        self.log(who, ("savepoint: make it, or roll back to it", index));
        let Connection { session, savepoints, transaction, .. } = &mut self.connections[who];
        let Some(&(savepoint, tick)) = savepoints.get(index) else {
            return savepoints.push((session.savepoint(), self.plain.tick()));
        };
        savepoints.truncate(index + 1);
        session.rollback_to(savepoint).await.unwrap();
        if self.plain.roll_back(*transaction, tick, true) {
            self.plain.reset_navigation(who);
        }
    }

    async fn use_receipt(&mut self, who: usize) {
        let (how, delay, back) = (self.random.u8(..4), self.maybe(2, &[0, 3]), self.random.usize(..4));
        let Some(index) = self.leases.len().checked_sub(1 + back) else { return };
        self.log(who, ("receipt: 0 extends, 1 nacks", how, self.leases[index].id, delay));
        let (Lease { queue, receipt, id, token }, Connection { session, transaction, .. }) =
            (&self.leases[index], &mut self.connections[who]);
        let (outcome, expected) = match how {
            0 => (session.extend_lease(queue, receipt, seconds(5)).await, self.plain.extend(*id, *token, 5)),
            1 => (session.nack(queue, receipt, delay.map(seconds)).await, self.plain.nack(*id, *token, delay)),
            _ => (session.ack(queue, &[receipt]).await, self.plain.ack(*transaction, *id, *token)),
        };
        assert_eq!(outcome.err().map(|error| matches!(error, Error::StaleReceipt(_))), (!expected).then_some(true));
    }

    async fn finish_prepared(&mut self, who: usize) {
        let Some(transaction) = self.prepared.pop() else { return };
        let commit = self.random.bool();
        self.log(who, ("finish prepared", transaction, commit));
        self.connections[who].session.finish_prepared(&transaction.to_string(), commit).await.unwrap();
        if commit {
            self.plain.commit(transaction);
        } else {
            self.plain.roll_back(transaction, 0, true);
        }
    }

    async fn change_subscribers(&mut self, who: usize) {
        let (consumer, rule) = (self.pick(&CONSUMERS), self.maybe(3, &[0]));
        self.log(who, ("add or remove", consumer, rule));
        let session = &mut self.connections[who].session;
        if self.plain.subscribers.iter().any(|(name, _)| *name == consumer) {
            session.remove_subscriber(&name(MULTI), &name(consumer)).await.unwrap();
            self.plain.unsubscribe(consumer);
        } else {
            session.add_subscriber(&name(MULTI), &name(consumer), rule.map(|limit| limit.to_string())).await.unwrap();
            self.plain.subscribers.push((consumer, rule));
        }
    }

    async fn purge_or_redrive(&mut self, who: usize) {
        let (table, purge) = (self.pick(&[SINGLE, MULTI]), self.one_in(3));
        let filter = Filter { pattern: None, condition: self.random_condition(if purge { 1 } else { 2 }) };
        let consumer = self.maybe(2, &CONSUMERS).filter(|_| table == MULTI);
        self.log(who, (if purge { "purge" } else { "redrive" }, table, filter, consumer));
        let (session, condition) = (&mut self.connections[who].session, filter.condition.map(compile));
        if !purge {
            let count = session.redrive(&name(table), consumer.map(name).as_ref(), condition).await.unwrap();
            return assert_eq!(count as usize, self.plain.redrive(table, consumer, filter));
        }
        let outcome = session.purge(&name(table), condition, false).await;
        if self.prepared.iter().any(|transaction| self.plain.touches(*transaction, table)) {
            assert!(matches!(outcome, Err(Error::QueuePrepared { .. })));
        } else {
            assert_eq!(outcome.unwrap() as usize, self.plain.purge(table, filter));
        }
    }

    /// Returns the sessions that are left of a crash, in which they get no chance to roll back.
    async fn close_engine(&mut self, step: &str) -> Vec<Connection> {
        let crash = self.random.bool();
        self.log(0, (step, "as a crash", crash));
        for who in 0..CONNECTIONS {
            self.plain.roll_back(self.connections[who].transaction, 0, !crash);
            self.plain.reset_navigation(who);
        }
        if !crash {
            self.connections.clear();
        }
        self.engine.take().unwrap().close().await.unwrap();
        std::mem::take(&mut self.connections)
    }

    async fn start_engine(&mut self) {
        self.engine = Some(start(self.storage.as_ref().unwrap()).await);
        self.connect_all();
    }

    async fn restart(&mut self) {
        drop(self.close_engine("restart").await);
        self.storage.take().unwrap().close().await.unwrap();
        self.storage = Some(Storage::open(self.site.config()).await.unwrap());
        self.start_engine().await;
    }

    /// A new engine on the log and the store that are still open.
    async fn fail_over(&mut self) {
        let stragglers = self.close_engine("fail over").await;
        self.start_engine().await;
        // They try to commit their rollbacks now, and the attempts would show if those reached the new engine.
        drop(stragglers);
    }

    async fn compare_all(&mut self) {
        self.engine().check().await.unwrap();
        assert_eq!(self.engine().prepared().len(), self.prepared.len());
        for table in [SINGLE, MULTI] {
            let (who, per_consumer, correlation) =
                (self.random.usize(..CONNECTIONS), self.random.bool(), self.maybe(3, &CORRELATIONS));
            let id = self.random.choice(&self.plain.claims).map(|claim| claim.id).filter(|_| self.one_in(5));
            let request = ScanRequest {
                per_consumer,
                id,
                correlation: correlation.map(str::to_owned),
                payloads: true,
                queue: None,
                ..Default::default()
            };
            self.log(who, (table, &request));
            let Connection { session, transaction, .. } = &self.connections[who];
            let found = scan(session, table, request).await.iter().map(engine_row).collect();
            let wanted = |claim: &&Claim| {
                id.is_none_or(|id| id == claim.id) && (correlation.is_none() || claim.sent.correlation == correlation)
            };
            let expected =
                self.plain.rows(*transaction, table).filter(wanted).map(|claim| plain_row(claim, true)).collect();
            let [found, mut expected] = [found, expected].map(|rows| comparable(rows, per_consumer));
            expected.dedup_by(|a, b| !per_consumer && a.0 == b.0 && a.2 != MessageState::Expired as u8);
            assert_eq!(found, expected);
        }
        for stats in self
            .engine()
            .stats(&owner(self.engine()), &self.engine().queues())
            .await
            .unwrap()
            .iter()
            .filter(|stats| !stats.queue.starts_with("aq$"))
        {
            let own = |claim: &&Claim| {
                claim.table == &*stats.queue && claim.consumer == stats.consumer.as_deref() && claim.is_committed()
            };
            let count = |test: fn(&Claim) -> bool| {
                self.plain.claims.iter().filter(own).filter(|claim| !claim.dead && test(claim)).count() as u64
            };
            let ready = count(|claim| matches!(claim.phase, Phase::Ready(_)) && !claim.is_held());
            let delayed = count(|claim| matches!(claim.phase, Phase::Waiting(_)) && !claim.is_held());
            let in_flight = count(|claim| matches!(claim.phase, Phase::Leased(..)) || claim.is_held());
            assert_eq!((stats.ready, stats.delayed, stats.in_flight), (ready, delayed, in_flight), "{stats:?}");
        }
    }
}

/// Sorted, and without what depends on which consumer stands for a message.
fn comparable(mut rows: Vec<Row>, per_consumer: bool) -> Vec<Row> {
    rows.iter_mut().filter(|_| !per_consumer).for_each(|row| (row.1, row.3) = (None, 0));
    rows.sort();
    rows
}
