//! What a running block needs from the executor that runs it.

use std::time::Duration;

use pgaq_storage::{Interrupt, Savepoint, Session};
use pgaq_values::{Column, Formatting, Result, Rows, Value};

use crate::packages::{Invocation, Receiver};
use crate::sql::block::Dynamic;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TransactionControl {
    Commit,
    Rollback,
    Savepoint(String),
    RollbackTo(String),
}

/// A call that fails has changed nothing, and leaves the transaction usable.
pub trait Host: Send {
    /// A SQL statement that has been started.
    type Cursor: Send;

    fn formatting(&self) -> Formatting;

    fn user(&self) -> &str;

    /// Microseconds since 1970 in UTC.
    fn now(&self) -> i64;

    fn interrupt(&self) -> &Interrupt;

    /// For the catalog. Queue work goes through `invoke`.
    fn storage(&mut self) -> &mut Session;

    fn is_read_only(&self) -> bool;

    /// What the text of an EXECUTE IMMEDIATE is. Stored code is refused here.
    fn classify(&self, text: &str) -> Result<Dynamic>;

    /// Overwrites the OUT arguments, and returns a function's result.
    fn invoke(
        &mut self,
        invocation: &Invocation,
        arguments: &mut [Value],
        receiver: Receiver<'_>,
    ) -> impl Future<Output = Result<Value>> + Send;

    fn savepoint(&self) -> Savepoint;

    /// Undoes the queue work since the savepoint, for a call whose results did not fit their variables.
    fn undo(&mut self, savepoint: Savepoint) -> impl Future<Output = Result<()>> + Send;

    /// The columns that a query would return. Nothing runs.
    fn describe(&mut self, sql: &str, parameters: &[Value]) -> impl Future<Output = Result<Vec<Column>>> + Send;

    fn open(
        &mut self,
        sql: &str,
        parameters: Vec<Value>,
    ) -> impl Future<Output = Result<(Self::Cursor, Vec<Column>)>> + Send;

    /// Returns at most `limit` rows, and none at the end. Only a dequeue calls the receiver.
    fn fetch(
        &mut self,
        cursor: &mut Self::Cursor,
        limit: usize,
        receiver: Receiver<'_>,
    ) -> impl Future<Output = Result<Rows>> + Send;

    fn control(&mut self, control: &TransactionControl) -> impl Future<Output = Result<()>> + Send;

    /// Sends a line of `dbms_output`, and waits if the client is not reading.
    fn output(&mut self, line: String) -> impl Future<Output = Result<()>> + Send;

    fn enable_output(&mut self, is_enabled: bool);

    /// Lets other connections run, and sends the output so far.
    fn pause(&mut self, duration: Duration) -> impl Future<Output = Result<()>> + Send;
}
