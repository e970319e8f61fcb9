//! Starts each system on loopback, set to sync before it acknowledges.

use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use crate::Options;
use crate::client::{Resp, Sql};
use crate::usage::Usage;

/// PostgreSQL refuses to run as root, so root runs it as this user.
const NOBODY: u32 = 65534;

const POSTGRES_SETTINGS: [&str; 7] = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "shared_buffers=2GB",
    "min_wal_size=1GB",
    "max_wal_size=8GB",
    "autovacuum_naptime=1s",
    "jit=off",
];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum System {
    Pgaq,
    Postgres,
    Valkey,
    Pgmq,
}

impl System {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pgaq => "pgaq",
            Self::Postgres => "PostgreSQL",
            Self::Valkey => "Valkey",
            Self::Pgmq => "pgmq",
        }
    }
}

pub struct Server {
    pub system: System,
    address: SocketAddr,
    password: String,
    peers: Option<PathBuf>,
    command: Command,
    child: Child,
    directory: TempDir,
}

impl Server {
    /// `build` is the program to run if the system is pgaq, and by default the one beside this program.
    pub async fn start(system: System, build: Option<&Path>, options: &Options) -> Result<Self> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let directory =
            tempfile::Builder::new().prefix("pgaq-bench-").permissions(private).tempdir_in(&options.data)?;
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let password: String = std::iter::repeat_with(fastrand::alphanumeric).take(24).collect();
        let peer = |path| anyhow::Ok(options.peers.as_ref().context("peers need --peers")?.canonicalize()?.join(path));
        let mut command = match system {
            System::Pgaq => pgaq(build, address, &password)?,
            System::Valkey => valkey(&peer("bin")?, directory.path(), address, &password)?,
            System::Postgres | System::Pgmq => postgres(&peer("bin")?, directory.path(), address, &password)?,
        };
        let log = File::create(directory.path().join("output"))?;
        command.current_dir(&directory).stdout(log.try_clone()?).stderr(log);
        let child = command.spawn().with_context(|| format!("starting {:?}", command.get_program()))?;
        let mut server = Self { system, address, password, peers: options.peers.clone(), command, child, directory };
        server.until_serving().await?;
        if system == System::Pgmq {
            server.sql().await?.run(&std::fs::read_to_string(peer("pgmq.sql")?)?).await?;
        }
        Ok(server)
    }

    async fn until_serving(&mut self) -> Result<()> {
        let started = Instant::now();
        loop {
            let attempt = match self.system {
                System::Valkey => self.resp().await.map(drop),
                _ => self.sql().await.map(drop),
            };
            let Err(error) = attempt else { return Ok(()) };
            if self.child.try_wait()?.is_some() || started.elapsed() > Duration::from_secs(120) {
                return Err(error.context(std::fs::read_to_string(self.directory.path().join("output"))?));
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    pub async fn sql(&self) -> Result<Sql> {
        Sql::connect(self.address, &self.password).await
    }

    pub async fn resp(&self) -> Result<Resp> {
        Resp::connect(self.address, &self.password).await
    }

    /// One of PostgreSQL's client programs, set to connect to this server.
    pub fn peer_client(&self, program: &str) -> Result<tokio::process::Command> {
        let mut command =
            tokio::process::Command::new(self.peers.as_ref().context("it needs --peers")?.join("bin").join(program));
        command.env("PGHOST", self.address.ip().to_string()).env("PGPORT", self.address.port().to_string());
        command
            .env("PGUSER", "postgres")
            .env("PGDATABASE", "postgres")
            .env("PGPASSWORD", &self.password)
            .kill_on_drop(true);
        Ok(command)
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn data(&self) -> PathBuf {
        self.directory.path().join("data")
    }

    pub fn usage(&self) -> Usage {
        Usage::so_far(self.pid(), self.directory.path())
    }

    /// `kill -9`, then the time until a client can log in again.
    pub async fn kill_and_restart(&mut self) -> Result<Duration> {
        self.child.kill()?;
        self.child.wait()?;
        let started = Instant::now();
        self.child = self.command.spawn()?;
        self.until_serving().await?;
        Ok(started.elapsed())
    }

    /// Starts the server again, with one of the libraries that bench/install builds loaded into it.
    pub async fn restart_with(&mut self, library: &str) -> Result<()> {
        let library = self.peers.as_ref().context("it needs --peers")?.join(library);
        self.command.env("LD_PRELOAD", library.canonicalize().context("run bench/install")?);
        self.kill_and_restart().await.map(drop)
    }

    /// Lets background work end, so that it does not fall in another system's turn.
    pub async fn settle(&self) -> Result<()> {
        if matches!(self.system, System::Postgres | System::Pgmq) {
            let mut sql = self.sql().await?;
            sql.run("VACUUM").await?;
            // This also recycles its log, as on a server that has been up for a while.
            sql.run("CHECKPOINT").await?;
        }
        let started = Instant::now();
        while started.elapsed() < Duration::from_secs(60) {
            let before = self.usage();
            tokio::time::sleep(Duration::from_millis(200)).await;
            if self.usage().since(before).cpu < Duration::from_millis(25) {
                break;
            }
        }
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let signal = match self.system {
            // A build with counters writes them as it exits.
            System::Pgaq => Signal::TERM,
            // It takes its children and shared memory with it.
            System::Postgres | System::Pgmq => Signal::QUIT,
            System::Valkey => Signal::KILL,
        };
        if let Ok(None) = self.child.try_wait() {
            let _ = kill_process(Pid::from_child(&self.child), signal);
            let _ = self.child.wait();
        }
    }
}

fn pgaq(program: Option<&Path>, address: SocketAddr, password: &str) -> Result<Command> {
    let program = program.map_or(std::env::current_exe()?.with_file_name("pgaq"), Path::to_owned);
    let mut command = Command::new(program.canonicalize().with_context(|| program.display().to_string())?);
    command
        .args(["serve", "--data", "data", "--listen", &address.to_string()])
        .env("PGAQ_PASSWORD", password)
        .env("PGAQ_HTTP", "127.0.0.1:0");
    Ok(command)
}

fn valkey(programs: &Path, directory: &Path, address: SocketAddr, password: &str) -> Result<Command> {
    let (host, port) = (address.ip(), address.port());
    let settings =
        format!("bind {host}\nport {port}\nrequirepass {password}\nappendonly yes\nappendfsync always\nsave \"\"\n");
    std::fs::write(directory.join("valkey.conf"), settings)?;
    let mut command = Command::new(programs.join("valkey-server"));
    command.arg("valkey.conf");
    Ok(command)
}

fn postgres(programs: &Path, directory: &Path, address: SocketAddr, password: &str) -> Result<Command> {
    let command = |name| {
        let mut command = Command::new(programs.join(name));
        command.current_dir(directory).args(["-D", "data"]);
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    };
    std::fs::write(directory.join("password"), password)?;
    if geteuid().is_root() {
        for path in [directory, &directory.join("password")] {
            std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY))?;
        }
    }
    let arguments = ["-U", "postgres", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "--no-locale"];
    let initdb = command("initdb").args(arguments).output().context("starting initdb")?;
    ensure!(initdb.status.success(), "initdb failed: {}", String::from_utf8_lossy(&initdb.stderr));

    let mut postgres = command("postgres");
    postgres.args(["-p", &address.port().to_string()]);
    postgres.args(POSTGRES_SETTINGS.iter().flat_map(|setting| ["-c", setting]));
    Ok(postgres)
}
