//! A server's files: the space that they take, and whether the kernel has them in memory.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Some systems evict what lies unread for a minute, so a row that reads at random sets this before each round.
#[derive(Clone, Copy)]
pub enum PageCache {
    Warm,
    Cold,
}

impl PageCache {
    pub fn set_for(self, directory: &Path) -> io::Result<()> {
        for mut file in under(directory).iter().filter(|path| !is_log(path)).flat_map(File::open) {
            match self {
                PageCache::Warm => drop(io::copy(&mut file, &mut io::sink())?),
                #[cfg(target_os = "linux")]
                PageCache::Cold => rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed)?,
                #[cfg(not(target_os = "linux"))]
                PageCache::Cold => return Err(io::ErrorKind::Unsupported.into()),
            }
        }
        Ok(())
    }
}

pub fn is_log(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "log")
}

/// The space that the chosen files under a directory take.
pub fn disk_bytes(directory: &Path, chosen: fn(&Path) -> bool) -> u64 {
    under(directory)
        .iter()
        .filter(|path| chosen(path))
        .flat_map(|path| path.metadata())
        .map(|it| it.blocks() * 512)
        .sum()
}

/// Any of them may be gone by the time that it is used.
fn under(directory: &Path) -> Vec<PathBuf> {
    let paths = directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| if path.is_dir() { under(&path) } else { vec![path] }).collect()
}
