//! Ending and extending leases. A receipt counts only while the lease that it was issued for runs.

use std::sync::Arc;
use std::time::Duration;

use super::Session;
use crate::cache::reader::{Read, Reader};
use crate::format::entry::Entry;
use crate::format::places::Places;
use crate::format::record::{Action, Change, Record, Work};
use crate::live::alarm::Alarm;
use crate::live::guards::Hold;
use crate::live::lane::Lane;
use crate::live::locks::Owner;
use crate::live::queue::LiveQueue;
use crate::read::receipt::Receipt;
use crate::transaction::WorkSize;
use crate::{Clock, Error, Name, Result};

/// More receipts than this are looked up off the serving threads.
const MAX_RECEIPTS_IN_PLACE: usize = 256;

impl Session {
    fn readable_queue(&self, name: &Name) -> Result<Arc<LiveQueue>> {
        let queue = self.engine.registry().queue(name)?;
        self.engine.readable(&self.access, &queue.definition()).map(|_| queue)
    }

    /// Consumes leased messages as part of the transaction, which holds them meanwhile.
    pub async fn ack(&mut self, queue: &Name, receipts: &[&[u8]]) -> Result<()> {
        let live = self.readable_queue(queue)?;
        let (engine, transaction) = (&self.engine, &mut self.transactions.current);
        Error::check_limit(receipts.len(), engine.limits().array_messages, "the array", "receipts")?;
        let receipts = receipts.iter().map(|receipt| decode(receipt)).collect::<Result<Vec<_>>>()?;
        // Receipts from one array dequeue share entries, and so holds.
        let leases: Vec<_> = receipts.chunk_by(|a, b| (a.address, a.token) == (b.address, b.token)).collect();
        transaction.check_room(WorkSize { bytes: 0, entries: leases.len() }, engine.limits())?;

        wait_out_timers(engine.alarm(), &live, &receipts).await;
        let steps = transaction.steps();
        let mut rest = leases.as_slice();
        let acknowledge = |reader: Reader<'_>| {
            while let Some((receipts, after)) = rest.split_first() {
                let hold = hold_lease(&**engine.clock(), &live, reader, receipts, Some(&transaction.owner))?;
                transaction.join(&live, &mut live.lock());
                transaction.record_change(hold.change(Action::Acknowledge), Some(hold));
                rest = after;
            }
            Ok(())
        };
        let outcome = engine.store().read_sized(leases.len() > MAX_RECEIPTS_IN_PLACE, acknowledge).await;
        outcome.inspect_err(|_| transaction.retract(engine.commits(), steps))
    }

    /// Gives a leased message back at once, counting an attempt. With no `delay` the queue's retry delay holds.
    pub async fn nack(&mut self, queue: &Name, receipt: &[u8], delay: Option<Duration>) -> Result<()> {
        let engine = &self.engine;
        let (live, receipts) = (self.readable_queue(queue)?, [decode(receipt)?]);
        wait_out_timers(engine.alarm(), &live, &receipts).await;
        let hold = engine.store().read(|reader| hold_lease(&**engine.clock(), &live, reader, &receipts, None)).await?;
        engine.commits().commit_holds(vec![hold], Action::Fail { delay }).await.map(drop)
    }

    /// Makes the lease end `lease` from now. It takes no hold, so that it cannot get in the way of an ack.
    pub async fn extend_lease(&mut self, queue: &Name, receipt: &[u8], lease: Duration) -> Result<()> {
        let engine = &self.engine;
        let (live, Receipt { address, place, token }) = (self.readable_queue(queue)?, decode(receipt)?);
        let own_consumer = live.lock().lanes.contains_key(&address.consumer);
        let change = Change { address, places: Places::one(place), action: Action::Extend { duration: lease, token } };
        let work = Work { changes: [change].into(), ..Work::default() };
        if !own_consumer || engine.commits().commit(Record::Commit(work)).await? == 0 {
            return Err(Error::StaleReceipt(queue.clone()));
        }
        Ok(())
    }
}

fn decode(receipt: &[u8]) -> Result<Receipt> {
    let committed = |receipt: &Receipt| receipt.address.position.uncommitted_run().is_none();
    Receipt::decode(receipt).filter(committed).ok_or(Error::MalformedReceipt)
}

/// The timers can hold a lease that still runs: it was being extended, or the clock has stepped back since they read it.
/// Their hold changes nothing, so it must not make a receipt stale.
async fn wait_out_timers(alarm: &Alarm, queue: &LiveQueue, receipts: &[Receipt]) {
    let is_held_by_job = |&Receipt { address, place, .. }: &Receipt| {
        let by_jobs = |lane: &Lane| lane.held_places(address.position) - lane.owned_places(address.position);
        queue.lock().lanes.get(&address.consumer).is_some_and(|lane| by_jobs(lane).contains(place))
    };
    if receipts.iter().any(is_held_by_job) {
        alarm.end_of_pass().await;
    }
}

/// Holds the messages of `receipts`, which share an entry and a token: all of them or none.
fn hold_lease(
    clock: &dyn Clock,
    queue: &Arc<LiveQueue>,
    reader: Reader<'_>,
    receipts: &[Receipt],
    owner: Option<&Arc<Owner>>,
) -> Read<Hold> {
    let (Receipt { address, token, .. }, now) = (receipts[0], clock.now());
    let places: Places = receipts.iter().map(|receipt| receipt.place).collect();
    let leased = |entry: &Entry| places & entry.places_where(|state| state.is_leased_with(token, now));
    let hold = Hold::pick_unread(queue, reader, address, (owner, now), leased)?;
    let whole = hold.filter(|hold| hold.places().len() == receipts.len());
    Ok(whole.ok_or_else(|| Error::StaleReceipt(queue.definition().name.clone()))?)
}
