//! The faults, each of which leaves the server running again.

use std::sync::atomic::Ordering::SeqCst;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use rustix::process::Signal;

use super::history::{Call, Leap};
use super::machine::Machine;
use super::preload::{Setting, clock_offset_seconds};
use super::stage::{LARGE, REFUSED, Stage};
use crate::support::eventually;

/// A start makes about thirty syncs.
const SYNCS_IN_A_START: i8 = 30;
/// The clock stays within an hour of the true time.
const CLOCK_RANGE: i8 = 60;
/// About so many fill all files of the log.
const LARGE_TRANSACTIONS_IN_A_LAP: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Kill,
    KillInRecovery,
    PowerCut,
    PowerCutInRecovery,
    PowerCutAsTheLogTurns,
    FailedSync,
    FailedSyncInRecovery,
    FullDisk,
    LowDisk,
    DroppedConnections,
    ClockStep,
    Shutdown,
}

impl Fault {
    pub fn needs_disk(self) -> bool {
        use Fault::{FullDisk, LowDisk, PowerCut, PowerCutAsTheLogTurns, PowerCutInRecovery};
        matches!(self, PowerCut | PowerCutInRecovery | PowerCutAsTheLogTurns | FullDisk | LowDisk)
    }
}

pub struct Striker<'a> {
    pub machine: &'a mut Machine,
    pub leaps: Vec<Leap>,
    stage: &'a Stage,
    rng: Rng,
    clock: i8,
}

impl<'a> Striker<'a> {
    pub fn new(machine: &'a mut Machine, stage: &'a Stage, rng: Rng) -> Self {
        Self { machine, leaps: Vec::new(), stage, rng, clock: 0 }
    }

    /// Lets the clients commit a random number of transactions first.
    pub fn strike(&mut self, fault: Fault) -> Result<()> {
        let (stage, commits) = (self.stage, self.rng.usize(1..400));
        let due = stage.commits() + commits;
        self.wait_until("the clients make no progress", || stage.commits() >= due)?;
        match fault {
            Fault::Kill => self.restart_after(Self::kill),
            Fault::KillInRecovery => self.restart_after(|this| {
                this.kill()?;
                this.interrupt_start(Self::kill)
            }),
            Fault::PowerCut => self.restart_after(Self::cut_power),
            Fault::PowerCutInRecovery => self.restart_after(|this| {
                this.kill()?;
                this.interrupt_start(Self::cut_power)
            }),
            Fault::PowerCutAsTheLogTurns => {
                stage.is_pressing.store(true, SeqCst);
                for _ in 0..self.rng.usize(LARGE_TRANSACTIONS_IN_A_LAP / 4..=LARGE_TRANSACTIONS_IN_A_LAP * 3 / 2) {
                    let large = stage.counted(LARGE);
                    self.wait_until("no large transaction commits", || stage.counted(LARGE) > large)?;
                }
                stage.is_pressing.store(false, SeqCst);
                self.restart_after(Self::cut_power)
            }
            Fault::FailedSync => self.fail_sync(),
            Fault::FailedSyncInRecovery => self.restart_after(Self::fail_sync_in_recovery),
            Fault::FullDisk | Fault::LowDisk => self.fill_disk(fault == Fault::LowDisk),
            Fault::DroppedConnections => {
                stage.drops.store(self.rng.usize(1..30), SeqCst);
                self.wait_until("no connection is dropped", || stage.drops.load(SeqCst) == 0)
            }
            Fault::ClockStep => {
                let range = if self.rng.bool() { 2 } else { CLOCK_RANGE };
                let setting = self.rng.i8(-range..=range);
                self.set_clock(setting)
            }
            Fault::Shutdown => self.restart_after(|this| this.machine.end(Signal::TERM)?.ok().map(drop)),
        }
        .and_then(|()| stage.expect_going())
        .inspect(|()| stage.count(&format!("fault: {fault:?}"), 1))
        .with_context(|| format!("at the fault {fault:?}"))
    }

    /// Fails as soon as the server or a client does.
    pub fn wait_until(&mut self, otherwise: &'static str, condition: impl Fn() -> bool) -> Result<()> {
        eventually(|| {
            let health = self.machine.expect_running().and_then(|()| self.stage.expect_going());
            ensure!(health.is_err() || condition(), otherwise);
            Ok(health)
        })?
    }

    pub fn set_clock(&mut self, setting: i8) -> Result<()> {
        let asked = self.stage.now();
        self.machine.preload.set(Setting::Clock, setting)?;
        let during = Call { asked, answered: self.stage.now() };
        if let Ok(seconds) = u64::try_from(clock_offset_seconds(setting) - clock_offset_seconds(self.clock)) {
            self.leaps.push(Leap { during, by: std::time::Duration::from_secs(seconds) });
        }
        self.clock = setting;
        Ok(())
    }

    fn restart_after(&mut self, take_down: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let _down = self.stage.serving.write();
        take_down(self)?;
        self.machine.preload.set(Setting::BufferLog, self.rng.bool().into())?;
        self.machine.start()
    }

    pub fn kill(&mut self) -> Result<()> {
        self.machine.expect_running()?;
        self.machine.end(Signal::KILL).map(drop)
    }

    fn cut_power(&mut self) -> Result<()> {
        self.machine.expect_running()?;
        self.machine.cut_power()
    }

    /// Strikes at a random point of a start. The log is replayed early on, so early points are likelier.
    pub fn interrupt_start(&mut self, strike: fn(&mut Self) -> Result<()>) -> Result<()> {
        self.machine.launch()?;
        std::thread::sleep(self.machine.start_time.mul_f64(self.rng.f64().powi(2)));
        strike(self)
    }

    /// What the failed sync should have kept is then really lost, where there is a disk to lose it.
    fn lose_what_is_not_synced(&mut self) -> Result<()> {
        if self.machine.disk.is_ok() && self.rng.bool() { self.machine.cut_power() } else { Ok(()) }
    }

    fn fail_sync(&mut self) -> Result<()> {
        self.machine.preload.set(Setting::FailLogSync, 1)?;
        let finished = self.machine.await_exit().context("the server went on after a failed sync")?;
        let is_reported = finished.stderr.contains("Input/output error");
        ensure!(finished.status.code().is_some_and(|code| code != 0) && is_reported, "it ended as {finished:?}");
        self.restart_after(Self::lose_what_is_not_synced)
    }

    fn fail_sync_in_recovery(&mut self) -> Result<()> {
        self.kill()?;
        self.machine.preload.set(Setting::SyncsUntilFailure, self.rng.i8(1..=SYNCS_IN_A_START))?;
        self.machine.try_start()?;
        self.machine.end(Signal::KILL)?;
        self.machine.preload.set(Setting::SyncsUntilFailure, 0)?;
        self.lose_what_is_not_synced()
    }

    /// With its guard the server refuses enqueues. Without, it writes until a write fails. Either way it is then
    /// started once on the full disk, which it may refuse but must not harm.
    fn fill_disk(&mut self, guards_space: bool) -> Result<()> {
        self.machine.guards_space = guards_space;
        self.restart_after(Self::kill)?;
        self.machine.guards_space = false;
        let (stage, refused) = (self.stage, self.stage.counted(REFUSED));
        self.machine.disk()?.fill()?;
        stage.is_pressing.store(true, SeqCst);
        for _ in 0..LARGE_TRANSACTIONS_IN_A_LAP * 3 / 2 {
            let large = stage.counted(LARGE);
            eventually(|| {
                let is_over = self.machine.has_exited()? || stage.counted(REFUSED) > refused;
                ensure!(is_over || stage.counted(LARGE) > large, "the server hangs on a full disk");
                Ok(())
            })?;
        }
        stage.is_pressing.store(false, SeqCst);
        stage.count("exits on a full disk", self.machine.has_exited()?.into());
        self.restart_after(|this| {
            this.machine.end(Signal::KILL)?;
            this.machine.try_start()?;
            this.machine.end(Signal::KILL)?;
            this.machine.disk()?.free()
        })
    }
}
