//! The memory that all of a server's queries share.
//!
//! Whatever a query holds in proportion to its input is counted here: what it collects before that is allocated, and
//! a batch once it is made. Nothing spills to disk: the query that would pass the limit fails, and the others go on.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pgaq_values::{Error, Kind, Result};

pub(crate) struct QueryMemory {
    limit: usize,
    /// The sum of all reservations. It never passes the limit.
    used: AtomicUsize,
}

impl QueryMemory {
    pub(crate) fn new(limit: usize) -> Arc<QueryMemory> {
        Arc::new(QueryMemory { limit, used: AtomicUsize::new(0) })
    }

    /// A reservation of no bytes yet.
    pub(crate) fn reserve(self: &Arc<Self>) -> MemoryReservation {
        MemoryReservation { account: self.clone(), bytes: AtomicUsize::new(0) }
    }
}

pub(crate) fn out_of_memory() -> Error {
    Error::new(Kind::OutOfMemory, "out of memory for queries")
        .with_hint("Sort, group or join fewer rows or columns, or give the server more memory for queries.")
}

/// The bytes that one operation holds. They go back to the account when it is dropped.
pub(crate) struct MemoryReservation {
    account: Arc<QueryMemory>,
    bytes: AtomicUsize,
}

impl MemoryReservation {
    pub(crate) fn grow(&self, bytes: usize) -> Result<()> {
        let QueryMemory { limit, used } = &*self.account;
        let fitting = |used: usize| used.checked_add(bytes).filter(|total| total <= limit);
        used.try_update(Relaxed, Relaxed, fitting).map_err(|_| out_of_memory())?;
        self.bytes.fetch_add(bytes, Relaxed);
        Ok(())
    }

    fn shrink(&self, bytes: usize) {
        self.bytes.fetch_sub(bytes, Relaxed);
        self.account.used.fetch_sub(bytes, Relaxed);
    }

    /// Counts `new` bytes in place of `old` ones, which were counted before.
    #[inline]
    pub(crate) fn exchange(&self, old: usize, new: usize) -> Result<()> {
        if new > old {
            self.grow(new - old)?;
        } else if new < old {
            self.shrink(old - new);
        }
        Ok(())
    }

    pub(crate) fn resize(&self, bytes: usize) -> Result<()> {
        self.exchange(self.bytes.load(Relaxed), bytes)
    }

    /// Lengthens a list with default items, and counts the room that it takes. It must grow in no other way.
    pub(crate) fn lengthen<T: Default>(&self, list: &mut Vec<T>, length: usize) -> Result<()> {
        if length > list.capacity() {
            let capacity = length.max(2 * list.capacity());
            self.grow((capacity - list.capacity()) * size_of::<T>())?;
            list.reserve_exact(capacity - list.len());
        }
        list.resize_with(length, T::default);
        Ok(())
    }
}

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        self.shrink(self.bytes.load(Relaxed));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reservations_share_the_limit_and_give_back_what_they_took() {
        let account = QueryMemory::new(100);
        let (first, second) = (account.reserve(), account.reserve());
        first.grow(60).unwrap();
        assert!(second.grow(41).is_err());
        assert!(second.grow(usize::MAX).is_err());
        second.grow(40).unwrap();
        first.resize(10).unwrap();
        drop(second);
        first.lengthen(&mut Vec::<u16>::new(), 45).unwrap();
        assert!(first.grow(1).is_err());
        drop(first);
        assert_eq!(account.used.load(Relaxed), 0);
    }
}
