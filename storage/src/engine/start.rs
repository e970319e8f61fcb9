//! Building an engine on open storage, and handing each of its parts what that part uses.
//!
//! It reads the catalog, the counters and the prepared transactions, so its cost does not depend on the backlog.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::task::block_in_place;

use super::publish::Publisher;
use super::{Engine, EngineParts, OnClose};
use crate::cache::CachedStore;
use crate::commit::{Commits, Committer};
use crate::format::ids::{IdCounter, RunIds};
use crate::format::record::{Record, Work};
use crate::jobs::sweep::Sweeper;
use crate::jobs::timers::Timers;
use crate::jobs::trim::Trimmer;
use crate::jobs::{Jobs, STEP_MESSAGES};
use crate::live::alarm::Alarm;
use crate::live::lane::LaneFactory;
use crate::live::registry::Registry;
use crate::live::soft_limit::SoftLimit;
use crate::live::waits::Waits;
use crate::machine::StateMachine;
use crate::tasks::TaskGroup;
use crate::transaction::parked::ParkedTransaction;
use crate::{Config, Result, Storage};

pub async fn start(storage: &Storage, on_close: OnClose) -> Result<Engine> {
    let Storage { config: Config { clock, tuning, .. }, failure, .. } = storage;
    let writer = storage.lend_writer()?;
    let store = Arc::new(CachedStore::new(storage.store.clone(), tuning));
    let machine = block_in_place(|| StateMachine::load(store.reader()))?;

    let ids = Arc::new(IdCounter::after(machine.totals.last_id));
    let (alarm, waits) = (Arc::new(Alarm::default()), Arc::new(Waits::default()));
    let factory = LaneFactory::new(ids.clone(), tuning, failure.clone());
    let registry = Arc::new(block_in_place(|| Registry::load(&machine, store.clone(), alarm.clone(), factory)));
    let buffered = SoftLimit::new(tuning.buffered_bytes);
    let mut parked = BTreeMap::new();
    for (gid, prepared) in &machine.prepared {
        let recover = || ParkedTransaction::recover(prepared, &machine, &registry, store.reader(), &buffered);
        parked.insert(gid.clone(), block_in_place(recover)?);
    }

    let started_at = store.version();
    let (commits, inbox) = Commits::new(started_at, failure.clone());
    let jobs = Jobs {
        timers: Arc::new(Timers {
            alarm: alarm.clone(),
            clock: clock.clone(),
            store: store.clone(),
            registry: registry.clone(),
            commits: commits.clone(),
        }),
        sweeper: Arc::new(Sweeper::new(store.clone(), commits.clone())),
        trimmer: Arc::new(Trimmer::new(clock.clone(), commits.clone(), tuning.trim_after)),
        store: store.clone(),
    };
    machine.retired.iter().filter(|(_, swept)| !**swept).for_each(|(consumer, _)| jobs.sweeper.add(*consumer));
    let publisher = Publisher {
        registry: registry.clone(),
        waits: waits.clone(),
        alarm,
        store: store.clone(),
        sweeper: jobs.sweeper.clone(),
        trimmer: jobs.trimmer.clone(),
        reserve: storage.reserve.clone(),
        reclaimer: storage.reclaimer.clone(),
    };

    let orphans = machine.orphaned_runs();
    let publish = move |effects| publisher.publish(effects);
    let committer = Committer::new(machine, store.clone(), writer, clock.clone(), (commits.clone(), inbox), publish);
    let mut tasks = TaskGroup::new(failure.clone());
    // It ends when its inbox is closed, so that it first finishes what is in there.
    tasks.spawn(|_| async move {
        committer.run().await;
        Ok(())
    });
    for orphans in orphans.chunks(STEP_MESSAGES) {
        commits.commit(Record::Commit(Work { abandoned: orphans.to_vec(), ..Work::default() })).await?;
    }
    jobs.start(&mut tasks);

    Ok(Engine(Arc::new(EngineParts {
        store,
        registry,
        waits,
        commits,
        ids,
        run_ids: RunIds::new(),
        buffered,
        parked: Mutex::new(parked),
        subscribing: Default::default(),
        jobs,
        tasks,
        started_at,
        on_close,
        storage: storage.clone(),
    })))
}
