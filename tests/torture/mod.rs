//! Clients under a mixed load record their history while faults strike, and a checker judges it.
//! See docs/testing.md.

mod checker;
mod client;
mod disk;
mod faults;
mod history;
mod machine;
mod planted;
mod preload;
mod queues;
mod round;
mod stage;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use libtest_mimic::Trial;

use self::faults::Fault;
use self::history::{History, Kind};
use self::machine::Machine;
use self::round::Round;
use self::stage::Tally;
use crate::support::{seed, seeded, trial, trials};

/// How often each fault strikes in the short run, and in each round of the long one.
const FAULTS: [(Fault, usize, usize); 12] = [
    (Fault::Kill, 5, 50),
    (Fault::KillInRecovery, 1, 6),
    (Fault::PowerCut, 3, 10),
    (Fault::PowerCutInRecovery, 1, 2),
    (Fault::PowerCutAsTheLogTurns, 1, 2),
    (Fault::FailedSync, 1, 2),
    (Fault::FailedSyncInRecovery, 1, 1),
    (Fault::FullDisk, 1, 1),
    (Fault::LowDisk, 1, 1),
    (Fault::DroppedConnections, 3, 10),
    (Fault::ClockStep, 3, 10),
    (Fault::Shutdown, 1, 1),
];
const ROUNDS: u64 = 20;

pub fn trials() -> Vec<Trial> {
    let mut trials = trials![a_short_run_finds_nothing, a_server_that_skips_its_syncs_is_caught];
    trials.push(trial("torture::long_run", long_run).with_ignored_flag(true));
    trials.extend(planted::trials());
    trials
}

fn machine() -> Result<Machine> {
    let program = std::env::var_os("PGAQ_TORTURE_PROGRAM");
    Machine::new(&program.map_or(env!("CARGO_BIN_EXE_pgaq").into(), PathBuf::from))
}

fn expect_sound(history: &History) -> Result<()> {
    let found = checker::violations(history);
    let first = String::from_iter(found.iter().take(20).map(|violation| format!("\n{violation}")));
    ensure!(found.is_empty(), "{} violations, starting with:{first}", found.len());
    Ok(())
}

fn a_short_run_finds_nothing() -> Result<()> {
    let mut machine = machine()?;
    let mut faults: Vec<_> = FAULTS.iter().flat_map(|&(fault, times, _)| vec![fault; times]).collect();
    if let Err(error) = machine.disk() {
        eprintln!("torture: left out of the short run, since {error}");
        faults.retain(|fault| !fault.needs_disk());
    }
    seeded(|mut rng| expect_sound(&Round { faults, skips_syncs: false }.play(&mut machine, &mut rng)?.0))
}

fn a_server_that_skips_its_syncs_is_caught() -> Result<()> {
    if let Err(error) = machine()?.disk() {
        eprintln!("torture: the server that skips its syncs was left out, since {error}");
        return Ok(());
    }
    // The kernel may write some of the store back unasked. The server can then notice the loss itself and refuse to
    // start, which leaves the checker nothing to judge.
    seeded(|mut rng| expect_loss(&mut rng).or_else(|_| expect_loss(&mut rng)).or_else(|_| expect_loss(&mut rng)))
}

fn expect_loss(rng: &mut Rng) -> Result<()> {
    let round = Round { faults: vec![Fault::PowerCut; 3], skips_syncs: true };
    let found = checker::violations(&round.play(&mut machine()?, rng)?.0);
    let lost = found.iter().filter(|violation| violation.kind == Kind::Lost).count();
    ensure!(lost > 0, "nothing was lost: {found:?}");
    eprintln!(
        "torture: without syncs there were {} violations, {lost} of them losses, as there should be",
        found.len()
    );
    Ok(())
}

/// Each round has a store and a seed of its own, so that one can be run again alone.
fn long_run() -> Result<()> {
    let rounds = std::env::var("PGAQ_TORTURE_ROUNDS").map_or(Ok(ROUNDS), |rounds| rounds.parse());
    let (rounds, began, mut total) = (rounds.context("in PGAQ_TORTURE_ROUNDS")?, Instant::now(), Tally::new());
    for (number, seed) in (1..=rounds).zip(seed()?..) {
        let mut machine = machine()?;
        machine.disk()?;
        let faults = FAULTS.iter().flat_map(|&(fault, _, times)| vec![fault; times]).collect();
        let played = Round { faults, skips_syncs: false }.play(&mut machine, &mut Rng::with_seed(seed));
        let judged = played.and_then(|(history, tally)| expect_sound(&history).map(|()| tally));
        for (what, count) in judged.with_context(|| format!("with PGAQ_TEST_SEED={seed}"))? {
            *total.entry(what).or_default() += count;
        }
        eprintln!("round {number} of {rounds}: no violation, {} s so far", began.elapsed().as_secs());
    }
    total.iter().for_each(|(what, count)| eprintln!("{count:>10}  {what}"));
    Ok(())
}
