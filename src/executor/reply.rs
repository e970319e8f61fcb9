//! What a session answers with. The wire layer turns it into protocol messages.

use futures::future::BoxFuture;
use pgaq_values::{Column, Formatting, Notice, Result, Rows, Value};
use smallvec::SmallVec;

use crate::encoding::ClientEncoding;

/// Which values are in binary format. No entry means that none is, and a single entry holds for all.
#[derive(Clone, Debug, Default)]
pub struct Formats(pub SmallVec<bool, 8>);

impl Formats {
    pub fn all(binary: bool) -> Formats {
        Formats(SmallVec::inline([binary]))
    }

    pub fn is_binary(&self, index: usize) -> bool {
        self.0.get(index).or(self.0.first()).is_some_and(|&binary| binary)
    }

    pub fn fits(&self, values: usize) -> bool {
        self.0.len() <= 1 || self.0.len() == values
    }
}

/// How the values of a result are to be written.
pub struct RowLayout<'a> {
    pub columns: &'a [Column],
    pub formats: &'a Formats,
    pub formatting: &'a Formatting,
}

/// How a statement ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandTag {
    /// There was no statement, or only a piece of a block.
    Empty,
    /// It reached the row limit of its Execute.
    Suspended,
    Plain(&'static str),
    /// A command and its number of rows.
    Counted(&'static str, usize),
}

/// The transaction status that a client is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransactionStatus {
    Idle,
    InTransaction,
    Failed,
}

/// A buffer of replies. None of them reaches the client until the round trip ends or `send_buffered` is called.
pub trait Reply: Send {
    fn set_encoding(&mut self, encoding: ClientEncoding);
    fn notice(&mut self, notice: &Notice);
    fn columns(&mut self, columns: &[Column], formats: &Formats);
    /// Fails if `rows` would, or if there is no memory for them. A dequeue asks before it is past undoing.
    fn reserve(&mut self, _values: &[Value], _layout: &RowLayout<'_>) -> Result<()> {
        Ok(())
    }
    /// Fails if there is no memory to keep what is buffered until a commit.
    fn hold_buffered(&mut self) -> Result<()> {
        Ok(())
    }
    fn rows(&mut self, rows: &Rows, columns: &[Column], formats: &Formats, formatting: &Formatting) -> Result<()>;
    fn copy_begin(&mut self, columns: usize);
    fn copy_line(&mut self, line: &str) -> Result<()>;
    fn copy_end(&mut self);
    fn complete(&mut self, tag: CommandTag);
    fn buffered_bytes(&self) -> usize;
    /// Waits for the client to take what is buffered, or for the statement to be interrupted.
    fn send_buffered(&mut self) -> BoxFuture<'_, Result<()>>;
}
