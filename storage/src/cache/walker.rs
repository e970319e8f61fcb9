//! Reading the bodies of many runs, as a scan or a check does.

use std::sync::Arc;

use bytes::Bytes;
use rocksdb::DBRawIterator;

use super::reader::{Read, Reader};
use crate::format::body::Body;
use crate::format::ids::RunId;
use crate::format::keys::{Key, KeyKind, Span};

/// Keys worth stepping over to save a seek.
const STEPS_PER_SEEK: usize = 8;

impl<'a> Reader<'a> {
    pub fn body_walker(self) -> Read<BodyWalker<'a>> {
        Ok(BodyWalker { keys: self.iterator(&Span::all(KeyKind::Body))?, last: None })
    }
}

/// Reads many bodies. Runs that are neighbours in a queue mostly are in the store too, and a step is much cheaper
/// than a look-up.
pub struct BodyWalker<'a> {
    keys: DBRawIterator<'a>,
    last: Option<(RunId, Arc<Body>)>,
}

impl BodyWalker<'_> {
    pub fn body(&mut self, run: RunId) -> Read<Option<Arc<Body>>> {
        if self.last.as_ref().is_none_or(|(last, _)| *last != run) {
            self.last = self.read(run)?.map(|body| (run, body));
        }
        Ok(self.last.as_ref().map(|(_, body)| body.clone()))
    }

    fn read(&mut self, run: RunId) -> Read<Option<Arc<Body>>> {
        let wanted = Key::Body(run).encode();
        let wanted = wanted.as_slice();
        for _ in 0..STEPS_PER_SEEK {
            match self.keys.key() {
                Some(key) if key < wanted => self.keys.next(),
                _ => break,
            }
        }
        if self.keys.key() != Some(wanted) {
            self.keys.status()?;
            self.keys.seek(wanted);
        }
        match self.keys.item() {
            Some((key, bytes)) if key == wanted => Ok(Some(Arc::new(Body::decode(Bytes::copy_from_slice(bytes))?))),
            _ => Ok(self.keys.status().map(|()| None)?),
        }
    }
}
