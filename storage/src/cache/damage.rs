//! Reading what can be read of a damaged store.

use std::ops::ControlFlow;

use super::reader::{ReadError, Reader};
use crate::format::keys::{KeyBytes, Span};
use crate::{Error, Result};

impl Reader<'_> {
    /// Shows `each` the readable keys and values of `span`. Returns why each stretch that it passed over was unreadable.
    pub fn visit_readable(self, span: &Span, mut each: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<Vec<Error>> {
        let (mut rest, mut faults) = (span.clone(), Vec::new());
        loop {
            let (mut last, mut failure) = (rest.start.clone(), Ok(()));
            let outcome = self.visit(&rest, |key, value| {
                (last, failure) = (key.into(), each(key, value));
                Ok(if failure.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
            });
            failure?;
            let Err(ReadError::Failed(fault)) = outcome else { return Ok(faults) };
            faults.push(fault);
            match self.first_after_damage(span, &last) {
                Some(start) => rest.start = start,
                None => return Ok(faults),
            }
        }
    }

    /// Seeks ever farther beyond `last` until one succeeds, and then steps back as far as it can.
    fn first_after_damage(self, span: &Span, last: &[u8]) -> Option<KeyBytes> {
        let raised = |at: usize| (last[at]..u8::MAX).map(move |byte| [&last[..at], &[byte + 1]].concat());
        let seek = |target: Vec<u8>| {
            let mut keys = self.iterator(span).ok()?;
            keys.seek(target);
            keys.valid().then_some(keys)
        };
        let mut keys = (1..last.len()).rev().flat_map(raised).find_map(seek).or_else(|| {
            let mut keys = self.iterator(span).ok()?;
            keys.seek_to_last();
            Some(keys)
        })?;
        let mut first = None;
        while let Some(key) = keys.key().filter(|key| *key > last) {
            first = Some(key.into());
            keys.prev();
        }
        first
    }
}
