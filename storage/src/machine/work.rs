//! Applying a transaction's work, at once or in two phases.

use super::Applier;
use crate::format::keys::Key;
use crate::format::record::{NewKey, PreparedWork, Remembered, Work};
use crate::{Error, Result};

impl Applier<'_> {
    fn check_queues(&self, work: &Work) -> Result<()> {
        match work.queues.iter().find(|(id, _)| !self.machine.queues.contains_key(id)) {
            Some((_, name)) => Err(Error::NoSuchQueue(name.clone())),
            None => Ok(()),
        }
    }

    pub(super) fn commit(&mut self, work: Work) -> Result<u64> {
        self.check_queues(&work)?;
        let first_sequence = self.machine.totals.sequence + 1;
        for run in &work.runs {
            self.commit_run(run)?;
        }
        let mut changed = 0;
        for mut change in work.changes {
            if let Some(index) = change.address.position.uncommitted_run() {
                change.address.position.sequence = first_sequence + index as u64;
            }
            changed += self.change(change)?;
        }
        for NewKey { queue, key, message } in work.keys {
            let until = self.now.after(self.machine.queues[&queue].settings.dedup_window);
            self.batch.put(Key::Dedup { queue, key: &key }, &Remembered { message, until });
        }
        for run in work.abandoned {
            self.abandon(run)?;
        }
        Ok(changed)
    }

    pub(super) fn prepare(&mut self, prepared: PreparedWork) -> Result<()> {
        self.check_queues(&prepared.work)?;
        if self.machine.prepared.contains_key(&prepared.info.gid) {
            return Err(Error::PreparedExists(prepared.info.gid));
        }
        let consumers =
            prepared.work.runs.iter().flat_map(|run| &run.summary.addressees).map(|addressee| addressee.consumer.id);
        self.use_id(consumers.fold(prepared.info.id, u64::max));
        self.batch.put(Key::Prepared(prepared.info.id), &prepared);
        self.machine.prepared.insert(prepared.info.gid.clone(), prepared);
        Ok(())
    }

    /// Cannot be refused once the transaction is found: its queues cannot have been dropped.
    pub(super) fn finish_prepared(&mut self, gid: String, commit: bool) -> Result<u64> {
        let PreparedWork { info, work } = self.machine.prepared.remove(&gid).ok_or(Error::NoSuchPrepared(gid))?;
        self.batch.delete(Key::Prepared(info.id));
        self.commit(if commit { work } else { work.undone() })
    }
}
