//! Opening a directory: look before touching anything, check that the log has all that was acknowledged, and replay it.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use super::BatchWriter;
use crate::failure::StorageFailure;
use crate::format::writes::Writes;
use crate::log::mark::HighWaterMark;
use crate::log::{self, Log};
use crate::store::Store;
use crate::store::open::{Purpose, inspect};
use crate::{Error, Result, Tuning, directory};

/// `lock` is the directory's. It creates a store if there is none.
pub fn open_to_write(data: &Path, lock: File, tuning: &Tuning, failure: Arc<StorageFailure>) -> Result<BatchWriter> {
    let store = replay(data, lock, tuning, Purpose::Write)?;
    store.write_format()?;
    // Starting a log discards the old one.
    store.flush()?;
    let log = Log::start(data, tuning.log_bytes, store.version())?;
    directory::sync(data)?;
    Ok(BatchWriter::new(log, Arc::new(store), failure, tuning.write_hook.clone()))
}

/// Changes nothing in the directory: the log is replayed into a stand-in. `purpose` is any but [`Purpose::Write`].
pub fn open_to_read(data: &Path, purpose: Purpose) -> Result<Arc<Store>> {
    if !directory::database(data).try_exists()? {
        return Err(Error::unusable(data, "it holds no store"));
    }
    replay(data, directory::lock_data(data)?, &Tuning::default(), purpose).map(Arc::new)
}

fn replay(data: &Path, lock: File, tuning: &Tuning, purpose: Purpose) -> Result<Store> {
    let is_new = purpose == Purpose::Write && !directory::has_store(data)?;
    // Rebuilt families may be of different moments, so all of the log is replayed over them.
    let flushed = if is_new || purpose == Purpose::Rebuild { 0 } else { inspect(data, tuning, purpose)? };
    // A store that has lost its list of files looks new, and the mark must refuse it.
    let logged = if is_new { BTreeMap::new() } else { log::read_batches(data, flushed, !purpose.is_strict())? };
    if purpose.is_strict() {
        let recovered = (flushed + 1..).take_while(|number| logged.contains_key(number)).last().unwrap_or(flushed);
        // A batch is written only once the one before it is synced, so no torn write leaves a gap.
        let last_written = logged.last_key_value().map_or(0, |(number, _)| *number);
        HighWaterMark::check(data, recovered, last_written)?;
    }
    let store = Store::open(data, lock, tuning, purpose, flushed)?;
    for batch in logged.into_values() {
        let batch = Writes::decode(batch)?;
        // A damaged store's table files may have some of it already.
        store.defer(if purpose.is_strict() { batch } else { batch.repeatable() });
        store.limit_lag()?;
    }
    store.apply_deferred()?;
    Ok(store)
}
