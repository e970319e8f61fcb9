//! Where a statement's notices go.

use futures::future::BoxFuture;
use pgaq_values::{Notice, Result};

/// Takes notices, such as the lines of `dbms_output`. A block may write any number of them and then wait for a long
/// time, so a sink that buffers them says when it is full, and is asked to deliver before the block waits.
pub trait NoticeSink: Send {
    fn notice(&mut self, notice: &Notice);

    fn has_buffered(&self) -> bool {
        false
    }

    /// Whether `deliver` must be called before more is added. While `is_provisional`, what is buffered may speak of
    /// work that has yet to commit. It must then stay, so a sink that cannot keep it fails.
    fn must_deliver(&mut self, _is_provisional: bool) -> Result<bool> {
        Ok(false)
    }

    /// Waits for the reader to take what is buffered, or for the statement to be interrupted.
    fn deliver(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async { Ok(()) })
    }
}

/// For an owner with nobody to show notices to. They are not logged, since they may quote a payload.
pub struct DiscardNotices;

impl NoticeSink for DiscardNotices {
    fn notice(&mut self, _: &Notice) {}
}
