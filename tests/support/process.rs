//! Child processes that cannot outlive or hang their test.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};

use super::eventually;

/// Killed when dropped. Its output goes to files, so it never blocks on a pipe.
pub struct Process {
    child: Child,
    stdout: tempfile::NamedTempFile,
    stderr: tempfile::NamedTempFile,
}

#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    pub fn spawn(command: &mut Command, input: &[u8]) -> Result<Self> {
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(input)?;
        stdin.rewind()?;
        let (stdout, stderr) = (tempfile::NamedTempFile::new()?, tempfile::NamedTempFile::new()?);
        command.stdin(stdin).stdout(stdout.reopen()?).stderr(stderr.reopen()?);
        let child = command.spawn().with_context(|| {
            format!("starting {:?} (`make test` installs what the tests need)", command.get_program())
        })?;
        Ok(Self { child, stdout, stderr })
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn stdout(&self) -> Result<String> {
        text_of(self.stdout.reopen()?)
    }

    pub fn stderr(&self) -> Result<String> {
        text_of(self.stderr.reopen()?)
    }

    pub fn has_exited(&mut self) -> Result<bool> {
        Ok(self.child.try_wait()?.is_some())
    }

    pub fn signal(&mut self, signal: Signal) -> Result<()> {
        if !self.has_exited()? {
            kill_process(self.pid(), signal)?;
        }
        Ok(())
    }

    pub fn wait(&mut self) -> Result<Finished> {
        let status = eventually(|| self.child.try_wait()?.context("the process is running"));
        let (stdout, stderr) = (self.stdout()?, self.stderr()?);
        Ok(Finished { status: status.with_context(|| format!("{stdout}{stderr}"))?, stdout, stderr })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Finished {
    /// The standard output of a process that succeeded.
    pub fn ok(self) -> Result<String> {
        ensure!(self.status.success(), "{}\n{}{}", self.status, self.stdout, self.stderr);
        Ok(self.stdout)
    }
}

/// Runs a command to its end, with this as its standard input.
pub fn run(command: &mut Command, input: &[u8]) -> Result<Finished> {
    Process::spawn(command, input)?.wait()
}

/// A command that inherits no `PG*` or `PGAQ_*` variable.
pub fn isolated(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PG")) {
        command.env_remove(name);
    }
    command
}

/// A path among what `tests/clients/install` has installed.
pub fn installed(path: &str) -> PathBuf {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let cache = || variable("XDG_CACHE_HOME").unwrap_or_else(|| variable("HOME").unwrap_or_default().join(".cache"));
    variable("PGAQ_CLIENTS").unwrap_or_else(|| cache().join("pgaq/clients")).join(path)
}

/// The Python that has the drivers.
pub fn python() -> PathBuf {
    installed("python/bin/python")
}

fn text_of(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy_owned(bytes))
}

/// A loopback port that stays free while its server is down. It lies below the range that the kernel hands out,
/// and other tests keep off it because its UDP twin is held.
pub struct Port {
    pub address: SocketAddr,
    _twin: UdpSocket,
}

impl Port {
    pub fn reserve() -> Result<Self> {
        eventually(|| {
            let address = SocketAddr::from((Ipv4Addr::LOCALHOST, fastrand::u16(20_000..32_000)));
            let twin = UdpSocket::bind(address)?;
            // Bound but never listening, so a copy that leaks into a starting child blocks nobody.
            let probe = tokio::net::TcpSocket::new_v4()?;
            probe.set_reuseaddr(true)?;
            probe.bind(address)?;
            Ok(Self { address, _twin: twin })
        })
    }
}
