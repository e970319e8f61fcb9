//! Background work. A job changes what is stored only through records, a bounded step at a time. Compactions and
//! scans run on threads that serve no connection.

pub mod dedup;
pub mod reclaim;
pub mod sweep;
pub mod timers;
pub mod trim;
mod upkeep;

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use crate::engine::Core;
use crate::{Error, Result};

/// Messages that one step of a long job touches, so that others' commits are never far behind it.
pub const STEP_MESSAGES: usize = 1024;
const TICK: Duration = Duration::from_secs(1);

/// Starts every job. They end when the engine stops.
pub fn start(core: &Arc<Core>, tasks: &mut JoinSet<()>) {
    spawn(core, tasks, |core| async move { upkeep::apply(&core).await });
    spawn(core, tasks, |core| async move { upkeep::flush(&core).await });
    spawn(core, tasks, |core| async move { timers::run(&core).await });
    spawn(core, tasks, |core| async move { sweep::run(&core).await });
    spawn(core, tasks, |core| async move {
        loop {
            tick(&core).await?;
            core.reserve.measure();
            trim::run_due(&core).await?;
            reclaim::run_if_quiet(&core);
        }
    });
    spawn(core, tasks, |core| async move { dedup::run(&core).await });
    spawn(core, tasks, |core| async move {
        let store = &core.services.store;
        let mut synced = store.syncs();
        loop {
            tick(&core).await?;
            if std::mem::replace(&mut synced, store.syncs()) != synced {
                tokio::task::block_in_place(|| store.sync_mark())?;
            }
        }
    });
}

async fn tick(core: &Core) -> Result<()> {
    core.stop.unless_fired(tokio::time::sleep(TICK)).await
}

fn spawn<F>(core: &Arc<Core>, tasks: &mut JoinSet<()>, job: impl FnOnce(Arc<Core>) -> F)
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let (job, core) = (job(core.clone()), core.clone());
    tasks.spawn(async move {
        match job.await {
            Ok(()) | Err(Error::Interrupted(_) | Error::Closed | Error::Failed(_)) => {}
            // Going on without a job would silently leave messages delayed or unexpired.
            Err(error) => core.commits.fail(error),
        }
    });
}
