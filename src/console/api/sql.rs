//! Runs one statement as the signed-in role, in a session like any client's.

use std::collections::BTreeMap;

use futures::future::BoxFuture;
use pgaq_storage::{Interrupt, Interruption};
use pgaq_values::{Column, Error, Formatting, Notice, Result, Rows, Value};

use crate::console::HttpError;
use crate::console::auth::HttpCaller;
use crate::encoding::ClientEncoding;
use crate::executor::{Client, CommandTag, Executor, Formats, Reply};

/// Returns its rows once it has committed. If the browser goes away first, it is stopped like a lost client's.
pub async fn run(
    caller: &HttpCaller,
    text: &'static str,
    parameters: Vec<Value>,
) -> Result<Vec<Vec<Value>>, HttpError> {
    let hangup = Hangup(Interrupt::default());
    let client = Client {
        access: caller.access.clone(),
        address: caller.peer.address,
        parameters: BTreeMap::from([("application_name".to_owned(), "pgaq console".to_owned())]),
        interrupt: hangup.0.clone(),
        memory: caller.instance.memory(),
    };
    let mut session = Executor::open(&caller.instance, client)?;
    // The server may have signalled its sessions just before this one was listed.
    caller.console.instance()?;
    let call = caller.console.calls.spawn(async move {
        let outcome = execute(&mut session, text, parameters).await;
        let closed = session.close().await;
        outcome.and_then(|rows| closed.map(|()| rows))
    });
    Ok(call.await.map_err(|_| Error::internal("an internal fault ended this call"))??)
}

async fn execute(session: &mut Executor, text: &str, parameters: Vec<Value>) -> Result<Vec<Vec<Value>>> {
    let types: Vec<_> = parameters.iter().map(Value::ty).collect();
    let mut collected = Collected::default();
    session.parse("", text, &types)?;
    let statement = session.statement("")?;
    session.bind("", statement, parameters, Formats::default())?;
    session.execute("", None, &mut collected).await?;
    session.sync(&mut collected).await?;
    Ok(collected.0)
}

struct Hangup(Interrupt);

impl Drop for Hangup {
    fn drop(&mut self) {
        self.0.fire(Interruption::Disconnected);
    }
}

/// Keeps the rows of a reply, and nothing else.
#[derive(Default)]
struct Collected(Vec<Vec<Value>>);

impl Reply for Collected {
    fn rows(&mut self, rows: &Rows, _: &[Column], _: &Formats, _: &Formatting) -> Result<()> {
        self.0.extend(rows.iter().map(<[Value]>::to_vec));
        Ok(())
    }

    fn copy_line(&mut self, _: &str) -> Result<()> {
        Err(Error::internal("the console runs no COPY"))
    }

    fn buffered_bytes(&self) -> usize {
        0
    }

    fn send_buffered(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async { Ok(()) })
    }

    fn set_encoding(&mut self, _: ClientEncoding) {}
    fn notice(&mut self, _: &Notice) {}
    fn columns(&mut self, _: &[Column], _: &Formats) {}
    fn copy_begin(&mut self, _: usize) {}
    fn copy_end(&mut self) {}
    fn complete(&mut self, _: CommandTag) {}
}
