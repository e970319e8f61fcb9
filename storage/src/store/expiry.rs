//! Dedup keys are never deleted: a compaction drops those whose window has ended, which readers ignore anyway.
//!
//! A timer for each key would double its cost when it is written, and again when it goes.

use std::sync::{Arc, OnceLock};

use rocksdb::compaction_filter::Decision;

use super::{Store, options};
use crate::Clock;
use crate::format::decode;
use crate::format::keys::{Family, KeyKind};
use crate::format::record::Remembered;

/// The clock by which windows end. A store that is not being served has none, and drops nothing.
#[derive(Clone, Default)]
pub struct DedupExpiry(Arc<OnceLock<Arc<dyn Clock>>>);

impl DedupExpiry {
    fn covers(&self, key: &[u8], value: &[u8]) -> bool {
        let has_expired = |remembered: Remembered| self.0.get().is_some_and(|clock| remembered.until <= clock.now());
        key.first() == Some(&(KeyKind::Dedup as u8)) && decode(value).is_ok_and(has_expired)
    }

    pub fn judge(&self, key: &[u8], value: &[u8]) -> Decision {
        if self.covers(key, value) { Decision::Remove } else { Decision::Keep }
    }
}

impl Store {
    pub fn let_keys_expire(&self, clock: Arc<dyn Clock>) {
        self.expiry.0.get_or_init(|| clock);
    }

    /// An estimate, in which the first and the last dedup key of each table file stand for half of it each. It can be
    /// wrong only about files that hold keys of several ages or windows. What cannot be read counts as live.
    pub fn expired_dedup_bytes(&self) -> u64 {
        let files = self.db.live_files().into_iter().flatten();
        // Only what is in table files matters here.
        let (mut keys, mut bytes) = (self.db.raw_iterator_cf(self.family(Family::Dedup)), 0);
        for file in files.filter(|file| file.column_family_name == options::family_name(Family::Dedup)) {
            for end in [file.start_key, file.end_key].into_iter().flatten() {
                keys.seek(end.max(vec![KeyKind::Dedup as u8]));
                if keys.item().is_some_and(|(key, value)| self.expiry.covers(key, value)) {
                    bytes += file.size as u64 / 2;
                }
            }
        }
        bytes
    }
}
