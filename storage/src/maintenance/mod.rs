//! Looking after a store: backups, verification and salvage.

pub mod backup;
pub mod check;
mod new_store;
pub mod salvage;

/// How far a long job has come. A new step starts again from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// What it is doing.
    pub step: &'static str,
    pub done: u64,
    /// An estimate, which `done` never exceeds.
    pub total: u64,
}

/// Counts the work of one step, and now and then reports it.
struct Counter<'a> {
    progress: Progress,
    items: u64,
    report: &'a mut dyn FnMut(Progress),
}

impl<'a> Counter<'a> {
    const ITEMS_PER_REPORT: u64 = 4096;

    fn start(step: &'static str, total: u64, report: &'a mut dyn FnMut(Progress)) -> Counter<'a> {
        let progress = Progress { step, done: 0, total: total.max(1) };
        report(progress);
        Counter { progress, items: 0, report }
    }

    fn add(&mut self, amount: usize) {
        self.progress.done = self.progress.total.min(self.progress.done + amount as u64);
        self.items += 1;
        if self.items.is_multiple_of(Counter::ITEMS_PER_REPORT) {
            (self.report)(self.progress);
        }
    }

    fn finish(self) {
        (self.report)(Progress { done: self.progress.total, ..self.progress });
    }
}
