//! Runs one statement as the signed-in role, in an executor of its own.

use std::mem::DropGuard;

use pgaq_storage::Interruption;
use pgaq_values::{Error, Rows, Value};

use crate::console::HttpError;
use crate::console::auth::HttpCaller;
use crate::executor::{Executor, ExecutorOptions};

/// Returns its rows once it has committed. If the browser goes away first, it is stopped like a lost client's.
pub async fn run(caller: &HttpCaller, text: &'static str, values: Vec<Value>) -> Result<Rows, HttpError> {
    let options = ExecutorOptions {
        client_address: Some(caller.peer.address),
        ..ExecutorOptions::internal(&caller.instance, caller.access.clone(), "pgaq console")
    };
    // This future is dropped with its request, but a statement has to unwind by itself. So that gets a task.
    let _stop = DropGuard::new(options.interrupt.clone(), |interrupt| interrupt.fire(Interruption::Disconnected));
    let mut executor = Executor::open(&caller.instance, options)?;
    let call = caller.console.calls.spawn(async move {
        let outcome = executor.run(text, values).await;
        let closed = executor.close().await;
        outcome.and_then(|rows| closed.map(|()| rows))
    });
    Ok(call.await.map_err(|_| Error::internal("an internal fault ended this call"))??)
}
