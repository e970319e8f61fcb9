//! Builds `preload.c`, and changes its settings.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::support::run;

/// In the order of their bytes in the file.
#[derive(Clone, Copy)]
pub enum Setting {
    /// Moves the clock by [`clock_offset_seconds`].
    Clock,
    /// With 1, the next sync of a log fails.
    FailLogSync,
    /// With n, the nth sync from now of any file fails.
    SyncsUntilFailure,
    /// With 1, syncs of the log and of the mark do nothing and report success.
    SkipCommitSyncs,
    /// With 1, the log is written through the page cache from then on, so that a power cut loses what is not synced.
    BufferLog,
}

/// Squared, so that one byte spans seconds and hours.
pub fn clock_offset_seconds(setting: i8) -> i64 {
    i64::from(setting) * i64::from(setting).abs()
}

pub struct Preload {
    library: PathBuf,
    path: PathBuf,
    settings: File,
}

impl Preload {
    pub fn build(directory: &Path) -> Result<Self> {
        let (library, path) = (directory.join("preload.so"), directory.join("settings"));
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", "-O2", "-xc", "-", "-o"]).arg(&library);
        run(&mut compiler, include_bytes!("preload.c"))?.ok()?;
        let settings = File::create(&path)?;
        settings.set_len(Setting::BufferLog as u64 + 1)?;
        Ok(Self { library, path, settings })
    }

    pub fn load_into(&self, command: &mut Command) {
        command.env("LD_PRELOAD", &self.library).env("TORTURE_SETTINGS", &self.path);
    }

    pub fn set(&self, setting: Setting, value: i8) -> Result<()> {
        Ok(self.settings.write_all_at(&value.to_ne_bytes(), setting as u64)?)
    }
}
