//! Where a read runs, so that the threads that serve connections are kept from waiting for the disk.
//!
//! A read first runs in place, on memory alone. If it misses, another thread fetches what it lacked, and it runs again.
//! Only a read that keeps missing, or is known to be long, has its thread's connections handed to another.

use std::sync::Arc;

use super::CachedStore;
use super::reader::{ColdFetch, Reach, Read, ReadError, Reader};
use crate::Result;

/// Enough to look up one message: its correlation, header, entry and body.
const MAX_FETCHES: usize = 4;

impl CachedStore {
    /// Runs `read` in place if it finds all it needs in memory, and otherwise again, perhaps several times.
    #[inline]
    pub async fn read<T>(self: &Arc<Self>, mut read: impl FnMut(Reader<'_>) -> Read<T>) -> Result<T> {
        match read(Reader::new(self, Reach::Memory)) {
            Err(ReadError::Cold(fetch)) => Box::pin(self.read_cold(fetch, read)).await,
            outcome => Ok(outcome?),
        }
    }

    /// Another thread can fetch a few things for much less than it costs to hand this thread's connections over.
    async fn read_cold<T>(
        self: &Arc<Self>,
        mut fetch: Option<ColdFetch>,
        mut read: impl FnMut(Reader<'_>) -> Read<T>,
    ) -> Result<T> {
        for _ in 0..MAX_FETCHES {
            let Some(next) = fetch else { break };
            if !self.fetch(next).await {
                break;
            }
            fetch = match read(Reader::new(self, Reach::Memory)) {
                Err(ReadError::Cold(fetch)) => fetch,
                outcome => return Ok(outcome?),
            };
        }
        self.read_slowly(read).await
    }

    /// As [`CachedStore::read`], unless the job is `large` enough to hold up connections even without the disk.
    pub async fn read_sized<T>(self: &Arc<Self>, large: bool, read: impl FnMut(Reader<'_>) -> Read<T>) -> Result<T> {
        if large { self.read_slowly(read).await } else { self.read(read).await }
    }

    /// Runs `read` after handing this thread's connections to another.
    pub async fn read_slowly<T>(&self, read: impl FnOnce(Reader<'_>) -> Read<T>) -> Result<T> {
        let outcome = {
            let _permit = self.fetchers.slow_reads.acquire().await;
            tokio::task::block_in_place(|| read(self.reader()))
        };
        // Lets the caller's task look at its socket and its timeout between the steps of a long job.
        tokio::task::yield_now().await;
        Ok(outcome?)
    }
}
