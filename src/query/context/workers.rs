//! The threads that run queries, apart from those that serve connections or read for the engine.
//!
//! A query has a thread to itself while it computes, so the operating system shares the processors between a runaway
//! query and everything else.

use pgaq_values::{Error, Kind, Result};
use tokio::runtime::{Builder, Handle, Runtime};

/// Address space, not memory: enough for the deepest plan that binding allows.
const STACK_BYTES: usize = 64 << 20;

/// A query may wait for a read that needs a second thread, so there must always be room for one more.
const MAX_THREADS: usize = 1 << 16;

pub(crate) struct Workers {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Workers {
    pub(crate) fn start() -> Result<Workers> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(2)
            .max_blocking_threads(MAX_THREADS)
            .thread_stack_size(STACK_BYTES)
            .thread_name("query")
            .enable_time()
            .build()
            .map_err(|error| Error::new(Kind::InsufficientResources, format!("could not start a thread: {error}")))?;
        Ok(Workers { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    pub(crate) async fn run<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        self.handle.spawn_blocking(job).await.map_err(|error| Error::internal(format!("the query failed: {error}")))
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        // An ordinary drop would block, which an async caller must not.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
