//! Enqueue: check the messages, drop duplicates, append the rest to runs, and address them.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Session;
use super::options::{EnqueueOptions, RuleCompiler, Visibility};
use crate::cache::reader::{Read, Reader};
use crate::config::{MAX_DEDUP_KEY_BYTES, MAX_SENDER_BYTES, MAX_SUBSCRIBERS};
use crate::format::body::BodyBuilder;
use crate::format::ids::{Position, UNCOMMITTED};
use crate::format::places::Places;
use crate::format::record::Consumer;
use crate::live::guards::KeyLock;
use crate::live::queue::LiveQueue;
use crate::read::judge::Judge;
use crate::read::message::MessageSource;
use crate::read::pattern::check_correlation;
use crate::transaction::{JournalStep, Transaction, WorkSize};
use crate::{
    Access, Condition, Directions, Engine, Error, HashMap, HashSet, Interrupt, Message, MessageId, Name, NewMessage,
    PayloadType, Privilege, Queue, Result, Timestamp,
};

/// What a message costs beyond its payload and correlation.
const MESSAGE_OVERHEAD_BYTES: usize = 24;
/// More dedup keys than this are looked up off the serving threads.
const MAX_KEYS_IN_PLACE: usize = 256;

impl Session {
    /// Returns a msgid per message: for a duplicate, the first one's.
    #[inline]
    pub async fn enqueue(
        &mut self,
        queue: &Name,
        messages: &[NewMessage<'_>],
        options: EnqueueOptions<'_>,
    ) -> Result<Vec<MessageId>> {
        let engine = &self.engine;
        let queue = engine.registry().queue(queue)?;
        let transaction = self.transactions.of(options.visibility);
        let steps = transaction.steps();
        let outcome = match Enqueue::start(engine, transaction, &queue, &self.access, messages) {
            Ok(call) => call.run(messages, options, &self.interrupt).await,
            Err(error) => Err(error),
        };
        // Having only joined the queue, as a call of nothing but duplicates has, is not being on it.
        if !outcome.as_ref().is_ok_and(|(_, stored)| *stored) {
            transaction.retract(engine.commits(), steps);
        } else if options.visibility == Visibility::Immediate {
            transaction.commit(engine.commits()).await?;
        }
        Ok(outcome?.0)
    }
}

struct Subscription {
    consumer: Arc<Consumer>,
    rule: Option<Arc<dyn Condition>>,
}

enum KeyStatus {
    Fresh(KeyLock),
    Used(MessageId),
}

struct Enqueue<'a> {
    engine: &'a Engine,
    transaction: &'a mut Transaction,
    queue: &'a Arc<LiveQueue>,
    definition: Arc<Queue>,
    access: &'a Access,
    now: Timestamp,
    /// The single consumer, or else the subscribers in their order.
    subscriptions: SmallVec<Subscription, 1>,
    recipients: HashMap<&'a Name, Arc<Consumer>>,
    /// The bytes of the messages that are not appended yet.
    bytes_left: usize,
}

/// The messages that this call has put in one run.
#[derive(Default)]
struct Portion<'m> {
    run: usize,
    places: Places,
    /// Those that go to the subscribers.
    unaddressed: Places,
    bytes: usize,
    /// Messages with the same correlation share an index key, so only changes of it are counted.
    correlations: usize,
    last_correlation: Option<&'m str>,
    entries_before: usize,
}

impl<'a> Enqueue<'a> {
    fn start(
        engine: &'a Engine,
        transaction: &'a mut Transaction,
        queue: &'a Arc<LiveQueue>,
        access: &'a Access,
        messages: &'a [NewMessage<'a>],
    ) -> Result<Enqueue<'a>> {
        let mut state = queue.lock();
        access.check(Privilege::Enqueue, &state.definition)?;
        state.admit(Directions { enqueue: true, dequeue: false }, transaction.ticket(queue.id))?;
        transaction.join(queue, &mut state);
        let definition = state.definition.clone();
        let mut subscriptions = SmallVec::new();
        let subscribers = definition.subscribers.iter().map(|subscriber| Some(&subscriber.name));
        for name in subscribers.chain((!definition.has_named_consumers()).then_some(None)) {
            subscriptions.push(Subscription { consumer: state.consumer(name)?, rule: None });
        }
        drop(state);
        engine.reserve().check()?;

        let (now, recipients) = (engine.clock().now(), HashMap::default());
        let mut call =
            Enqueue { engine, transaction, queue, definition, access, now, subscriptions, recipients, bytes_left: 0 };
        Error::check_limit(messages.len(), engine.limits().array_messages, "the array", "messages")?;
        let mut previous: &[Name] = &[];
        for message in messages {
            call.check(message)?;
            // The messages of an array mostly have the same recipients, and finding them takes the queue's lock.
            if !message.recipients.is_empty() && message.recipients != previous {
                call.find_recipients(message.recipients)?;
                previous = message.recipients;
            }
            call.bytes_left += message_bytes(message);
        }
        call.transaction.check_room(WorkSize { bytes: call.bytes_left, entries: 0 }, engine.limits())?;
        Ok(call)
    }

    fn check(&self, message: &NewMessage<'_>) -> Result<()> {
        let length = |text: Option<&str>| text.map_or(0, str::len);
        Error::check_limit(
            message.payload.map_or(0, <[u8]>::len),
            self.engine.limits().payload_bytes,
            "the payload",
            "bytes",
        )?;
        Error::check_limit(length(message.sender), MAX_SENDER_BYTES, "the sender's name", "bytes")?;
        Error::check_limit(length(message.dedup_key), MAX_DEDUP_KEY_BYTES, "the dedup key", "bytes")?;
        message.correlation.map_or(Ok(()), check_correlation)?;
        let Some(name) = message.exception_queue else { return Ok(()) };
        let table = &self.definition.table;
        match self.engine.registry().queue(name).map(|queue| queue.definition()) {
            Ok(queue) if queue.exception && queue.table.id == table.id => Ok(()),
            _ => Err(Error::BadExceptionQueue { queue: name.clone(), table: table.name.clone() }),
        }
    }

    fn find_recipients(&mut self, names: &'a [Name]) -> Result<()> {
        Error::check_limit(names.len(), MAX_SUBSCRIBERS, "the recipient list", "names")?;
        let mut seen = HashSet::default();
        let mut state = self.queue.lock();
        for name in names {
            self.recipients.insert(name, state.consumer(Some(name))?);
            if !seen.insert(name) {
                return Err(Error::RecipientTwice(name.clone()));
            }
        }
        Ok(())
    }

    /// Returns the msgids, and whether any message was stored.
    #[inline]
    async fn run(
        mut self,
        messages: &[NewMessage<'_>],
        options: EnqueueOptions<'_>,
        interrupt: &Interrupt,
    ) -> Result<(Vec<MessageId>, bool)> {
        let payload_type = &self.definition.table.spec.payload_type;
        if let Some(check) = options.check.filter(|_| *payload_type != PayloadType::Raw) {
            check(payload_type, messages).map_err(Error::Payload)?;
        }
        if messages.iter().any(|message| message.recipients.is_empty()) {
            self.compile_rules(options.rules)?;
        }
        let mut keys = HashMap::default();
        if messages.iter().any(|message| message.dedup_key.is_some()) {
            keys = Box::pin(self.look_up_keys(messages, interrupt)).await?;
            // It may have waited for long.
            self.access.check(Privilege::Enqueue, &self.definition)?;
        }
        let mut ids = Vec::with_capacity(messages.len());
        let mut portion = None;
        for message in messages {
            let key = message.dedup_key.and_then(|key| keys.get_mut(key));
            if let Some(KeyStatus::Used(id)) = key {
                ids.push(*id);
                continue;
            }
            let id = loop {
                if let Some(id) = portion.as_mut().and_then(|portion| self.append(portion, message)) {
                    break id;
                }
                let reuse = portion.is_none();
                if let Some(full) = portion.take() {
                    self.finish(full, interrupt).await?;
                }
                portion = Some(self.next_portion(reuse));
            };
            if let Some(key) = key {
                // A later message of this call with the same key is a duplicate of this one.
                let status = std::mem::replace(key, KeyStatus::Used(id));
                if let KeyStatus::Fresh(lock) = status {
                    self.transaction.record_key(self.queue.id, lock, id);
                }
            }
            ids.push(id);
        }
        let stored = portion.is_some();
        if let Some(last) = portion {
            self.finish(last, interrupt).await?;
        }
        Ok((ids, stored))
    }

    fn compile_rules(&mut self, compiler: Option<&dyn RuleCompiler>) -> Result<()> {
        for (subscription, subscriber) in self.subscriptions.iter_mut().zip(&self.definition.subscribers) {
            let Some(rule) = &subscriber.rule else { continue };
            let compiled = compiler.ok_or_else(|| "rules cannot be evaluated here".into());
            let compiled = compiled.and_then(|compiler| compiler.compile(&self.definition.table, rule));
            subscription.rule =
                Some(compiled.map_err(|source| Error::Rule { subscriber: subscriber.name.clone(), source })?);
        }
        Ok(())
    }

    /// Waits for keys that are uncommitted elsewhere. They are locked in order, so two calls cannot deadlock.
    async fn look_up_keys<'m>(
        &self,
        messages: &[NewMessage<'m>],
        interrupt: &Interrupt,
    ) -> Result<HashMap<&'m str, KeyStatus>> {
        let mut statuses = HashMap::default();
        let mut keys: Vec<_> = messages.iter().filter_map(|message| message.dedup_key).collect();
        keys.sort_unstable();
        keys.dedup();
        let (queue, owner) = (self.queue.id, &self.transaction.owner);
        let allowed = || self.access.check(Privilege::Enqueue, &self.definition);
        for key in keys {
            let status = match self.transaction.keyed_message(queue, key) {
                Some(id) => KeyStatus::Used(id),
                None => loop {
                    match KeyLock::try_new(self.queue, key, owner) {
                        Ok(lock) => break KeyStatus::Fresh(lock),
                        Err(blocker) => self.engine.waits().wait_for(owner, blocker, interrupt, allowed).await?,
                    }
                },
            };
            statuses.insert(key, status);
        }
        let (many, now) = (statuses.len() > MAX_KEYS_IN_PLACE, self.engine.clock().now());
        let read = |reader: Reader<'_>| -> Read<()> {
            for (key, status) in statuses.iter_mut().filter(|(_, status)| matches!(status, KeyStatus::Fresh(_))) {
                if let Some(first) = reader.remembered(queue, key)?.filter(|first| now < first.until) {
                    *status = KeyStatus::Used(first.message);
                }
            }
            Ok(())
        };
        self.engine.store().read_sized(many, read).await?;
        Ok(statuses)
    }

    /// Goes on in the queue's last run if `reuse` and there is one, and otherwise opens a run.
    fn next_portion<'m>(&mut self, reuse: bool) -> Portion<'m> {
        let run = self.transaction.last_run(self.queue.id).filter(|_| reuse).unwrap_or_else(|| {
            let tuning = self.engine.tuning();
            let builder = BodyBuilder::new(
                self.access.name(),
                self.bytes_left.min(tuning.run_bytes + tuning.inline_payload_bytes),
            );
            self.transaction.open_run(self.engine.run_ids().next(self.now), self.queue.id, builder)
        });
        Portion { run, entries_before: self.transaction.run(run).entries(), ..Portion::default() }
    }

    /// `None` if the run is full.
    fn append<'m>(&mut self, portion: &mut Portion<'m>, message: &NewMessage<'m>) -> Option<MessageId> {
        let run = self.transaction.run(portion.run);
        let sort_priority = self.definition.table.sort_priority(message.priority);
        let place = run.push(message, sort_priority, self.now, self.engine.tuning())?;
        for name in message.recipients {
            run.add_addressee(&self.recipients[name], Places::one(place));
        }
        if message.recipients.is_empty() {
            portion.unaddressed |= Places::one(place);
        }
        if message.correlation.is_some() && message.correlation != portion.last_correlation {
            (portion.correlations, portion.last_correlation) = (portion.correlations + 1, message.correlation);
        }
        portion.places |= Places::one(place);
        portion.bytes += message_bytes(message);
        self.bytes_left -= message_bytes(message);
        Some(run.summary.id.message(place))
    }

    /// Gives the portion's messages to the subscribers, and puts it in the journal even if that fails.
    #[inline]
    async fn finish(&mut self, portion: Portion<'_>, interrupt: &Interrupt) -> Result<()> {
        let mut judge = Judge::new(interrupt);
        let claimed = self.claim_for_subscribers(portion.run, portion.unaddressed, &mut judge);
        let run = self.transaction.run(portion.run);
        let entries = run.entries() - portion.entries_before + portion.correlations * run.summary.addressees.len();
        let size = WorkSize { bytes: portion.bytes, entries };
        self.transaction.record(JournalStep::Appended { run: portion.run, places: portion.places, size });
        claimed?;
        self.transaction.check_room(WorkSize::default(), self.engine.limits())?;
        let stage_bytes = self.engine.tuning().stage_bytes;
        if self.transaction.is_heavy(stage_bytes) {
            interrupt.check()?;
            self.engine.reserve().check()?;
            Box::pin(self.transaction.stage(self.engine.commits(), stage_bytes)).await?;
        }
        if judge.is_slow() {
            // The caller's task looks at its timeout.
            tokio::task::yield_now().await;
        } else if self.bytes_left > 0 {
            // A long array gives other connections their turns.
            tokio::task::consume_budget().await;
        }
        Ok(())
    }

    fn claim_for_subscribers(&mut self, run: usize, places: Places, judge: &mut Judge<'_>) -> Result<()> {
        if places.is_empty() {
            return Ok(());
        }
        let ruled = self.subscriptions.iter().find(|subscription| subscription.rule.is_some());
        let rows =
            ruled.map(|subscription| subscription.consumer.clone()).map(|consumer| self.rows(run, places, consumer));
        let rows = rows.transpose()?.unwrap_or_default();
        let mut unclaimed = places;
        for Subscription { consumer, rule } in &self.subscriptions {
            let mut claimed = places;
            if let (Some(rule), Some(name)) = (rule, &consumer.name) {
                let answers = match judge.evaluate(&**rule, &rows) {
                    (answers, None) => answers,
                    (_, Some(Error::Condition { source, .. })) => {
                        return Err(Error::Rule { subscriber: name.clone(), source });
                    }
                    (_, Some(error)) => return Err(error),
                };
                claimed =
                    rows.iter().zip(answers).filter(|(_, matches)| *matches).map(|(row, _)| row.place()).collect();
            }
            if !claimed.is_empty() {
                self.transaction.run(run).add_addressee(consumer, claimed);
                unclaimed -= claimed;
            }
        }
        if unclaimed.is_empty() { Ok(()) } else { Err(Error::NoRecipients(self.definition.name.clone())) }
    }

    /// The messages at `places`, for rules to look at.
    fn rows(&mut self, run: usize, places: Places, consumer: Arc<Consumer>) -> Result<Vec<Message>> {
        let run = self.transaction.run(run);
        let mut rows = Vec::new();
        let Some(contents) = run.contents() else { return Ok(rows) };
        for (priority, entry) in run.summary.entries(places, UNCOMMITTED, self.now) {
            let places = entry.places();
            let source = MessageSource {
                queue: self.definition.clone(),
                consumer: consumer.clone(),
                position: Position::new(priority, UNCOMMITTED),
                entry: Arc::new(entry),
                body: contents.body.clone(),
                with_payloads: true,
                lease_token: None,
            };
            source.read(self.engine.store().reader(), places, Some(&contents), &mut rows)?;
        }
        Ok(rows)
    }
}

fn message_bytes(message: &NewMessage<'_>) -> usize {
    message.payload.map_or(0, <[u8]>::len) + message.correlation.map_or(0, str::len) + MESSAGE_OVERHEAD_BYTES
}
