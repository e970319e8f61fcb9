//! Dequeue and listen: try, wait, and try again.

use std::slice;
use std::sync::Arc;

use super::Session;
use super::navigation::Navigator;
use super::options::{DequeueOptions, Mode, Visibility, Wait};
use super::search::{DequeueTarget, MessageSearch};
use super::waiting::{DequeueCaller, MessageWait, Resumed};
use crate::commit::Commits;
use crate::engine::Readable;
use crate::format::places::Places;
use crate::format::record::{Action, Change, Record, Work};
use crate::read::filter::Filter;
use crate::transaction::{JournalStep, Transaction, WorkSize};
use crate::{Condition, Error, Message, Name, Result};

/// The outcome of a dequeue, which is undone, with no attempt counted, unless it is confirmed.
#[must_use]
pub struct Dequeued<'a> {
    commits: &'a Commits,
    transaction: &'a mut Transaction,
    visibility: Visibility,
    /// The length of the journal before the call. `None` once confirmed.
    undo_to: Option<usize>,
    messages: Vec<Message>,
}

impl Dequeued<'_> {
    /// Empty if nothing was found.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// Commits an IMMEDIATE or leased dequeue, and leaves any other in the transaction.
    #[inline]
    pub async fn confirm(mut self) -> Result<Vec<Message>> {
        self.undo_to = None;
        if self.visibility == Visibility::Immediate {
            self.transaction.commit(self.commits).await?;
        }
        Ok(std::mem::take(&mut self.messages))
    }

    /// Undoes the dequeue, and counts an attempt against the one message that the caller could not handle.
    pub async fn blame(mut self, index: usize) -> Result<()> {
        let Some(steps) = self.undo_to.take() else { return Ok(()) };
        // The holds in `undone` last until the attempt is counted.
        let (_, undone) = self.transaction.unwind(steps);
        let removes =
            |step: &JournalStep| matches!(step, JournalStep::Changed(change, _) if change.action != Action::Lock);
        let (address, places) = (self.messages[index].address(), Places::one(self.messages[index].place()));
        let removal = Change { address, places, action: Action::Consume };
        if let Some(failure) = removal.undone().filter(|_| undone.iter().any(removes)) {
            self.commits
                .commit(Record::Commit(Work { changes: [failure].into_iter().collect(), ..Work::default() }))
                .await?;
        }
        Ok(())
    }
}

impl Drop for Dequeued<'_> {
    fn drop(&mut self) {
        if let Some(steps) = self.undo_to {
            self.transaction.retract(self.commits, steps);
        }
    }
}

impl Session {
    #[inline]
    pub async fn dequeue(&mut self, queue: &Name, options: &DequeueOptions) -> Result<Dequeued<'_>> {
        let (engine, caller) = (&self.engine, DequeueCaller { engine: &self.engine, access: &self.access });
        let target = caller.find_target(queue, options.consumer.as_ref())?;
        let (action, visibility) = plan(options)?;
        let filter = caller.filter(&target, options.correlation.as_deref(), options.condition.clone())?;
        Error::check_limit(options.limit, engine.limits().array_messages, "the array", "messages")?;
        let own_runs = self.transactions.current.index_own_runs(target.queue.id, &**engine.clock());
        let transaction = self.transactions.of(visibility);
        transaction.check_room(WorkSize { bytes: 0, entries: action.is_some().into() }, engine.limits())?;

        let undo_to = Some(transaction.steps());
        let mut dequeued =
            Dequeued { commits: engine.commits(), transaction, visibility, undo_to, messages: Vec::new() };
        let mut search =
            MessageSearch::new(engine, &target, dequeued.transaction, &self.interrupt, &filter, options.mode);
        (search.action, search.limit, search.own_runs) = (action, options.limit, own_runs);
        if let Some(id) = options.id {
            search.begin_try(engine).await?;
            Box::pin(search.take_by_id(id)).await?;
        } else {
            let navigator = self.navigators.entry(target.consumer.id).or_default();
            navigator.begin_call(&filter.key, options.mode, options.navigation);
            let outcome = search_until_found(caller, &mut search, navigator, options.wait).await;
            if outcome.is_err() || search.found.is_empty() {
                self.navigators.remove(&target.consumer.id);
            }
            outcome?;
        }
        dequeued.messages = search.found;
        Ok(dequeued)
    }

    /// Returns the index of the first of `agents`, each a queue and a consumer, that has a message to take.
    pub async fn listen(&mut self, agents: &[(Name, Option<Name>)], wait: Wait) -> Result<Option<usize>> {
        let engine = &self.engine;
        let caller = DequeueCaller { engine: &self.engine, access: &self.access };
        let targets = agents.iter().map(|(queue, consumer)| caller.find_target(queue, consumer.as_ref()));
        let targets = targets.collect::<Result<Vec<_>>>()?;
        let mut waiting = MessageWait::new(caller, &targets, &Filter::default(), false, wait);
        loop {
            for (index, target) in targets.iter().enumerate() {
                // With no action, this sees what a removal would and takes nothing.
                let (transaction, filter) = (&mut self.transactions.current, caller.filter(target, None, None)?);
                transaction.index_own_runs(target.queue.id, &**engine.clock());
                let mut search =
                    MessageSearch::new(engine, target, transaction, &self.interrupt, &filter, Mode::RemoveNoData);
                search.begin_try(engine).await?;
                Navigator::default().search(&mut search).await?;
                if !search.found.is_empty() {
                    return Ok(Some(index));
                }
            }
            let Some(waiting) = &mut waiting else { return Ok(None) };
            if waiting.pause(&self.interrupt).await? == Resumed::TimedOut {
                return Ok(None);
            }
        }
    }
}

impl DequeueCaller<'_> {
    fn find_target(self, queue: &Name, consumer: Option<&Name>) -> Result<DequeueTarget> {
        let queue = self.engine.registry().queue(queue)?;
        let definition = queue.definition();
        let readable = self.engine.readable(self.access, &definition)?;
        let consumer = queue.lock().consumer(consumer)?;
        Ok(DequeueTarget { queue, definition, consumer, readable })
    }

    fn filter(
        self,
        target: &DequeueTarget,
        correlation: Option<&str>,
        condition: Option<Arc<dyn Condition>>,
    ) -> Result<Filter> {
        match target.readable {
            Readable::All => Filter::new(correlation, condition),
            Readable::ByOrigin => Filter::new(correlation, Some(self.engine.by_origin(self.access, condition))),
        }
    }
}

/// What to do to the messages, and in which transaction.
fn plan(options: &DequeueOptions) -> Result<(Option<Action>, Visibility)> {
    match (options.mode, options.lease, options.visibility) {
        (Mode::Browse | Mode::Locked, Some(_), _) => Err(Error::LeaseWithoutRemoval),
        (Mode::Browse, None, _) => Ok((None, Visibility::OnCommit)),
        (Mode::Locked, None, Visibility::Immediate) => Err(Error::LockedImmediate),
        (Mode::Locked, None, visibility) => Ok((Some(Action::Lock), visibility)),
        (_, None, visibility) => Ok((Some(Action::Consume), visibility)),
        (_, Some(duration), _) => {
            Ok((Some(Action::Lease { duration, token: fastrand::u64(..) }), Visibility::Immediate))
        }
    }
}

#[inline]
async fn search_until_found(
    caller: DequeueCaller<'_>,
    search: &mut MessageSearch<'_>,
    navigator: &mut Navigator,
    wait: Wait,
) -> Result<()> {
    let (engine, mut waiting) = (caller.engine, None);
    let mut stale = search.filter.reads_clock();
    loop {
        if stale {
            navigator.forget_trails();
        }
        search.begin_try(engine).await?;
        navigator.search(search).await?;
        if !search.found.is_empty() {
            return Ok(());
        }
        let targets = slice::from_ref(search.target);
        waiting = waiting.or_else(|| MessageWait::new(caller, targets, search.filter, search.mode.removes(), wait));
        let Some(waiting) = &mut waiting else { return Ok(()) };
        match Box::pin(waiting.pause(search.interrupt)).await? {
            Resumed::TimedOut => return Ok(()),
            resumed => stale = resumed == Resumed::Recheck,
        }
    }
}
