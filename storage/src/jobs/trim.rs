//! Rewrites idle runs of which little is left, so that one straggler does not keep a hundred payloads on disk.
//!
//! Candidates are known only in memory. One that is forgotten costs space until its last message goes.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use crate::engine::Core;
use crate::format::ids::{Id, RunId};
use crate::format::record::Record;
use crate::{HashMap, Result, Timestamp};

const MAX_CANDIDATES: usize = 65_536;
const RUNS_PER_STEP: usize = 32;

#[derive(Default)]
pub struct SparseRuns(Mutex<HashMap<RunId, SparseRun>>);

#[derive(Default)]
struct SparseRun {
    changed_at: Timestamp,
    /// Consumers, each with an origin, whose entries have changed.
    claimants: BTreeSet<(Id, Id)>,
}

impl SparseRuns {
    pub fn note(&self, thinned: &[(RunId, Id, Id)], freed: &[RunId], now: Timestamp) {
        let mut candidates = self.0.lock();
        for &(run, consumer, origin) in thinned {
            if candidates.len() < MAX_CANDIDATES || candidates.contains_key(&run) {
                let candidate = candidates.entry(run).or_default();
                candidate.changed_at = now;
                candidate.claimants.insert((consumer, origin));
            }
        }
        for run in freed {
            candidates.remove(run);
        }
    }
}

pub async fn run_due(core: &Core) -> Result<()> {
    let now = core.clock.now();
    let idle =
        |_: &RunId, candidate: &mut SparseRun| now.since(candidate.changed_at) >= core.services.tuning.trim_after;
    let due: Vec<_> = core.sparse_runs.0.lock().extract_if(idle).collect();
    for step in due.chunks(RUNS_PER_STEP) {
        core.stop.check()?;
        let mut trims = Vec::new();
        for (run, SparseRun { claimants, .. }) in step {
            trims.push(core.commits.commit(Record::Trim { run: *run, claimants: claimants.iter().copied().collect() }));
        }
        futures::future::try_join_all(trims).await?;
    }
    Ok(())
}
