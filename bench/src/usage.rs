//! What a server has used, as Linux counts it, so that every system is measured alike.

use std::fs::read_to_string;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::fs::{major, minor};

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub cpu: Duration,
    /// Cache flushes of the whole disk. None where the kernel does not count them.
    pub syncs: Option<u64>,
}

impl Usage {
    pub fn so_far(pid: u32, directory: &Path) -> Self {
        let seconds = cpu_ticks(pid) as f64 / rustix::param::clock_ticks_per_second() as f64;
        Self { cpu: Duration::from_secs_f64(seconds), syncs: disk_flushes(directory) }
    }

    pub fn since(self, earlier: Self) -> Self {
        let syncs = self.syncs.zip(earlier.syncs).map(|(now, then)| now - then);
        Self { cpu: self.cpu.saturating_sub(earlier.cpu), syncs }
    }
}

/// Of a process and its children, living or reaped.
fn cpu_ticks(pid: u32) -> u64 {
    let pid = pid.to_string();
    let ticks = |process: std::fs::DirEntry| {
        let stat = read_to_string(process.path().join("stat")).ok()?;
        // From the state on, proc_pid_stat(5) has the parent second, and four times from the twelfth.
        let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        let belongs = process.file_name() == *pid || *fields.get(1)? == pid;
        fields.get(11..15).filter(|_| belongs)?.iter().map(|time| time.parse::<u64>().ok()).sum::<Option<u64>>()
    };
    Path::new("/proc").read_dir().into_iter().flatten().flatten().filter_map(ticks).sum()
}

fn disk_flushes(directory: &Path) -> Option<u64> {
    let device = directory.metadata().ok()?.dev();
    let mut disk = Path::new("/sys/dev/block").join(format!("{}:{}", major(device), minor(device)));
    if disk.join("partition").exists() {
        disk.push("..");
    }
    let flushes = read_to_string(disk.join("stat")).ok()?.split_whitespace().nth(15)?.parse().ok()?;
    (flushes > 0).then_some(flushes)
}

/// What a process has resident (`VmRSS`), or the most that it has had (`VmHWM`).
pub fn memory_mib(pid: u32, field: &str) -> Result<u64> {
    let status = read_to_string(format!("/proc/{pid}/status"))?;
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.strip_suffix("kB"));
    let kib = kib.with_context(|| format!("no {field}"))?;
    Ok(kib.trim().parse::<u64>()? / 1024)
}
