//! What several batches come to, which is all that RocksDB is given of them.

use std::collections::hash_map::Entry;

use rocksdb::WriteBatch;

use super::Families;
use crate::HashMap;
use crate::format::keys::Family;
use crate::format::writes::{Verb, Write, Writes};

/// One batch with the effect of all these in turn. A key that they insert and then delete is not in it.
pub fn net_effect(batches: &[Writes], families: Families<'_>) -> WriteBatch {
    let count = batches.iter().map(|batch| batch.count).sum();
    let mut places = HashMap::with_capacity_and_hasher(count, Default::default());
    // For each key: whether it may have existed before, and its last write.
    let mut fates = Vec::<(bool, Write<'_>)>::with_capacity(count);
    for write in batches.iter().flat_map(Writes::each) {
        match places.entry((write.family as u8, write.key)) {
            Entry::Occupied(place) => fates[*place.get() as usize].1 = write,
            Entry::Vacant(place) => {
                place.insert(fates.len() as u32);
                fates.push((write.verb != Verb::Insert, write));
            }
        }
    }
    fates.retain(|(existed, last)| *existed || last.verb != Verb::Delete);
    // With room for what RocksDB puts around each write.
    let bytes = fates.iter().map(|(_, last)| last.key.len() + last.value.len() + 16).sum();
    let mut net = WriteBatch::with_capacity_bytes(bytes);
    for (existed, Write { verb, family, key, value }) in fates {
        let handle = families[family as usize];
        // A single delete vanishes together with the put that it cancels, but must meet only one.
        if family == Family::Contents && existed {
            net.single_delete_cf(handle, key);
        } else if verb == Verb::Delete {
            net.delete_cf(handle, key);
        }
        if verb != Verb::Delete {
            net.put_cf(handle, key, value);
        }
    }
    net
}
