//! Reading the log back, at a start.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::frame::{self, TAG_BYTES};
use super::segment;
use crate::Result;

/// The whole batches that are numbered above `flushed`. There are gaps if the log is damaged.
///
/// A file that does not begin with its tag is unused, or else damaged there, and is read only if `thorough`.
pub fn read_batches(data: &Path, flushed: u64, thorough: bool) -> Result<BTreeMap<u64, Vec<u8>>> {
    let mut batches = BTreeMap::new();
    for (path, tag) in segment::list(data)? {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        (&file).take(TAG_BYTES as u64).read_to_end(&mut bytes)?;
        if thorough || bytes == tag {
            file.read_to_end(&mut bytes)?;
        }
        // Frames are found by their tag, and not by the length of the one before, so damage costs only what it hit.
        let (tags, mut rest, mut last) = (memchr::memmem::Finder::new(&tag), &bytes[..], 0);
        while let Some(at) = tags.find(rest) {
            rest = &rest[at + TAG_BYTES..];
            let Some((number, batch, after)) = frame::parse(rest) else { continue };
            if number < last {
                // The rest was written on an earlier lap.
                break;
            }
            if number > flushed {
                batches.insert(number, batch.to_vec());
            }
            (last, rest) = (number, after);
        }
        // Each direct write would have to drop what the page cache has of its blocks.
        #[cfg(target_os = "linux")]
        let _ = rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed);
    }
    Ok(batches)
}
