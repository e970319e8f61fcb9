//! What a record costs the committer, which decides how large a batch gets and on which thread it commits.

use super::pacing::MAX_IN_PLACE_WEIGHT;
use crate::format::record::{NewRun, PreparedWork, Record, Work};
use crate::machine::StateMachine;
use crate::store::WRITE_WEIGHT;

/// Roughly what applying a record costs, in bytes of payload.
pub fn weight(record: &Record, machine: &StateMachine) -> usize {
    match record {
        Record::Commit(work) | Record::Prepare(PreparedWork { work, .. }) => work_weight(work),
        Record::FinishPrepared { gid, .. } => {
            machine.prepared.get(gid).map_or(0, |prepared| work_weight(&prepared.work))
        }
        Record::Stage(runs) => runs.iter().map(|(_, contents)| contents.bytes()).sum(),
        Record::Catalog { .. } | Record::Superuser { .. } | Record::Trim { .. } => WRITE_WEIGHT,
        // It reads entries that nobody has read lately, and so may wait for the disk.
        Record::Sweep { .. } => MAX_IN_PLACE_WEIGHT + 1,
    }
}

fn work_weight(work: &Work) -> usize {
    let runs = work.runs.iter().map(|NewRun { summary, contents }| {
        summary.addressees.len() * summary.schedules.len() * WRITE_WEIGHT
            + contents.as_ref().map_or(WRITE_WEIGHT, |contents| contents.bytes())
    });
    runs.sum::<usize>() + (work.changes.len() + work.keys.len() + work.abandoned.len()) * WRITE_WEIGHT
}
