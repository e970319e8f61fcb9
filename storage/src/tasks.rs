//! Background tasks that start and stop together.

use std::sync::Arc;

use tokio::task::JoinSet;

use crate::failure::StorageFailure;
use crate::{Error, Interrupt, Interruption, Result};

/// Dropping it aborts the tasks, and does not wait for them.
pub struct TaskGroup {
    stop: Interrupt,
    running: tokio::sync::Mutex<JoinSet<()>>,
    failure: Arc<StorageFailure>,
}

impl TaskGroup {
    pub fn new(failure: Arc<StorageFailure>) -> TaskGroup {
        TaskGroup { stop: Interrupt::default(), running: Default::default(), failure }
    }

    /// The task is given the signal at which it must end.
    pub fn spawn<F>(&mut self, task: impl FnOnce(Interrupt) -> F)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (task, failure) = (task(self.stop.clone()), self.failure.clone());
        self.running.get_mut().spawn(async move {
            match task.await {
                Ok(()) | Err(Error::Interrupted(_) | Error::Closed | Error::Failed(_)) => {}
                // Going on without a task would silently leave messages delayed, or the log unflushed.
                Err(error) => failure.report(error),
            }
        });
    }

    pub fn stop_signal(&self) -> &Interrupt {
        &self.stop
    }

    pub fn ask_to_stop(&self) {
        self.stop.fire(Interruption::ShuttingDown);
    }

    /// Returns once every task has ended, and has dropped all that it held.
    pub async fn join(&self) {
        let mut running = self.running.lock().await;
        while running.join_next().await.is_some() {}
    }
}
