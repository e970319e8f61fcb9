//! Rewrites idle runs of which little is left, so that one straggler does not keep a hundred payloads on disk.
//!
//! Such runs are known only in memory. One that is forgotten costs space until its last message goes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::commit::Commits;
use crate::format::ids::{Id, RunId};
use crate::format::record::Record;
use crate::{Clock, HashMap, Interrupt, Result, Timestamp};

/// Bounds this job's memory. Runs beyond it are not noted.
const MAX_SPARSE_RUNS: usize = 65_536;
/// The committer reads the body of each, so a step is about a megabyte of reading.
const RUNS_PER_STEP: usize = 32;
/// Short beside the time that a run must have been idle.
const PERIOD: Duration = Duration::from_secs(1);

pub struct Trimmer {
    clock: Arc<dyn Clock>,
    commits: Arc<Commits>,
    /// A run that is still being consumed will soon be freed whole, and a rewrite would be wasted.
    idle_time: Duration,
    sparse_runs: Mutex<HashMap<RunId, SparseRun>>,
}

/// A run that has lost some of its places.
#[derive(Default)]
struct SparseRun {
    changed_at: Timestamp,
    /// Consumers, each with an origin, whose entries have changed.
    claimants: BTreeSet<(Id, Id)>,
}

impl Trimmer {
    pub fn new(clock: Arc<dyn Clock>, commits: Arc<Commits>, idle_time: Duration) -> Trimmer {
        Trimmer { clock, commits, idle_time, sparse_runs: Mutex::default() }
    }

    /// Takes in the runs that a batch has left with fewer places, and those that it has freed.
    pub fn note_batch(&self, thinned: &[(RunId, Id, Id)], freed: &[RunId]) {
        let now = self.clock.now();
        let mut sparse_runs = self.sparse_runs.lock();
        for &(run, consumer, origin) in thinned {
            if sparse_runs.len() < MAX_SPARSE_RUNS || sparse_runs.contains_key(&run) {
                let sparse = sparse_runs.entry(run).or_default();
                sparse.changed_at = now;
                sparse.claimants.insert((consumer, origin));
            }
        }
        for run in freed {
            sparse_runs.remove(run);
        }
    }

    pub async fn run(self: Arc<Self>, stop: Interrupt) -> Result<()> {
        loop {
            stop.sleep(PERIOD).await?;
            self.run_due(&stop).await?;
        }
    }

    pub async fn run_due(&self, stop: &Interrupt) -> Result<()> {
        let now = self.clock.now();
        let is_idle = |_: &RunId, sparse: &mut SparseRun| now.since(sparse.changed_at) >= self.idle_time;
        let due: Vec<_> = self.sparse_runs.lock().extract_if(is_idle).collect();
        for step in due.chunks(RUNS_PER_STEP) {
            stop.check()?;
            let mut trims = Vec::new();
            for (run, SparseRun { claimants, .. }) in step {
                let claimants = claimants.iter().copied().collect();
                trims.push(self.commits.commit(Record::Trim { run: *run, claimants }));
            }
            futures::future::try_join_all(trims).await?;
        }
        Ok(())
    }
}
