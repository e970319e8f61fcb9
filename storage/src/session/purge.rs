//! Purge and redrive: scan a snapshot, and change what matches in small commits. Both skip what is held or leased.

use std::sync::Arc;

use super::Session;
use crate::cache::reader::{Read, Reader};
use crate::format::Totals;
use crate::format::entry::{Entry, Phase};
use crate::format::keys::Key;
use crate::format::places::Places;
use crate::format::record::Action;
use crate::jobs::STEP_MESSAGES;
use crate::live::guards::Hold;
use crate::live::queue::LiveQueue;
use crate::read::judge::Judge;
use crate::{Bounds, Condition, Directions, Error, Message, Name, Privilege, Result, ScanRequest, View};

impl Session {
    /// With `block`, it first waits for the transactions that are on the table's queues. Returns how many went.
    pub async fn purge(&mut self, table: &Name, condition: Option<Arc<dyn Condition>>, block: bool) -> Result<u64> {
        let table = self.engine.table(table).ok_or_else(|| Error::NoSuchTable(table.clone()))?;
        self.access.existing()?.check_table(&table)?;
        let queues = self.engine.registry().queues_of(&table);
        queues.iter().try_for_each(|queue| self.check_not_prepared(queue))?;
        if block {
            for queue in &queues {
                self.drain(queue, Directions::default()).await?;
            }
        }
        self.change_all(&queues, Action::Purge, &|_, _| true, condition.as_deref()).await
    }

    /// Sends back the messages that died in `queue`, or that lie in it if it is an exception queue. Returns how many.
    pub async fn redrive(
        &mut self,
        queue: &Name,
        consumer: Option<&Name>,
        condition: Option<Arc<dyn Condition>>,
    ) -> Result<u64> {
        let queue = self.managed_queue(queue)?.definition();
        if consumer.is_some() && !queue.table.spec.multiple_consumers {
            return Err(Error::SingleConsumer(queue.name.clone()));
        }
        let mut queues = self.engine.registry().queues_of(&queue.table);
        queues.retain(|other| if queue.exception { other.id == queue.id } else { other.definition().exception });
        let eligible = |message: &Message, last_sequence| {
            // One that has been sent back and has died again stays.
            let is_new = matches!(message.stored_state().phase, Phase::Ready { sequence } if sequence > last_sequence);
            let died_here = message.entry().origin.as_ref().is_some_and(|origin| origin.queue_id == queue.id);
            !is_new && (died_here || queue.exception) && consumer.is_none_or(|name| message.consumer() == Some(name))
        };
        self.change_all(&queues, Action::Redrive, &eligible, condition.as_deref()).await
    }

    /// Goes round again for matches that time or a rollback moved after the snapshot, but not for newer messages.
    async fn change_all(
        &self,
        queues: &[Arc<LiveQueue>],
        action: Action,
        eligible: &(dyn Fn(&Message, u64) -> bool + Sync),
        condition: Option<&dyn Condition>,
    ) -> Result<u64> {
        let engine = &self.engine;
        let totals = engine.store().read(|reader| reader.get::<Totals>(Key::Totals)).await?;
        let (last_sequence, payloads) =
            (totals.unwrap_or_default().sequence, condition.is_some_and(Condition::reads_payload));
        let Bounds { queue, id, correlation } = condition.and_then(Condition::bounds).cloned().unwrap_or_default();
        let request = ScanRequest { per_consumer: true, payloads, queue, id, correlation, ..ScanRequest::default() };
        let mut changed = 0;
        loop {
            let mut has_missed = false;
            let view = View { own: Arc::default(), ..self.view(self.engine.snapshot()) };
            for queue in queues {
                let mut scan = view.scan_queues(vec![queue.definition()], request.clone());
                loop {
                    self.interrupt.check()?;
                    self.access.check(Privilege::Manage, &queue.definition())?;
                    let mut messages = scan.next_batch(STEP_MESSAGES).await?;
                    if messages.is_empty() {
                        break;
                    }
                    messages.retain(|it| it.position().sequence <= last_sequence && eligible(it, last_sequence));
                    let hold =
                        |reader: Reader<'_>| self.hold_matches(reader, queue, messages, condition, &mut has_missed);
                    changed += engine.commits().commit_holds(engine.store().read_slowly(hold).await?, action).await?;
                }
            }
            if !has_missed {
                return Ok(changed);
            }
        }
    }

    /// Holds the messages that pass `condition` and are still as the snapshot had them.
    fn hold_matches(
        &self,
        reader: Reader<'_>,
        queue: &Arc<LiveQueue>,
        mut messages: Vec<Message>,
        condition: Option<&dyn Condition>,
        has_missed: &mut bool,
    ) -> Read<Vec<Hold>> {
        if let Some(condition) = condition {
            let (answers, failure) = Judge::new(&self.interrupt).evaluate(condition, &messages);
            failure.map_or(Ok(()), Err)?;
            messages = messages.into_iter().zip(answers).filter(|(_, matches)| *matches).map(|(row, _)| row).collect();
        }
        messages.retain(|message| !matches!(message.stored_state().phase, Phase::Leased { .. }));
        messages.sort_by_key(Message::address);
        let now = self.engine.clock().now();
        let mut holds = Vec::new();
        for group in messages.chunk_by(|a, b| a.address() == b.address()) {
            let address = group[0].address();
            let unchanged = |current: &Entry| -> Places {
                let same = |message: &&Message| current.state(message.place()) == Some(message.stored_state());
                group.iter().filter(same).map(Message::place).collect()
            };
            let hold = Hold::pick_unread(queue, reader, address, (None, now), unchanged)?;
            let left =
                group.iter().map(Message::place).collect::<Places>() - hold.as_ref().map_or_default(Hold::places);
            if !left.is_empty() {
                let owned =
                    queue.lock().lanes.get(&address.consumer).map_or(left, |lane| lane.owned_places(address.position));
                *has_missed |= !(left - owned).is_empty();
            }
            holds.extend(hold);
        }
        Ok(holds)
    }
}
