//! `pgaq serve`.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use pgaq::{Server, ServerConfig, Tls};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

use super::failure::{Failure, Result, ensure_own_store};
use super::flags::Serve;
use super::{announce, logging, password};

/// For the store, the HTTP port and clients that are logging in, beside one for each session.
const SPARE_FILES: u64 = 2_048;
/// For the threads that still hold the store to close it. RocksDB aborts a process that exits while one is at it.
const CLOSING_TIME: Duration = Duration::from_secs(10);

pub fn run(flags: &Serve) -> Result<()> {
    logging::start(flags.log_level, flags.log_format);
    let runtime = runtime(flags.threads)?;
    let outcome = runtime.block_on(serve(flags));
    runtime.shutdown_timeout(CLOSING_TIME);
    outcome
}

pub fn runtime(threads: usize) -> io::Result<Runtime> {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        // While RocksDB holds writes back, each query that begins waits on one. Serving needs another.
        .max_blocking_threads(1 << 16)
        .thread_name("pgaq")
        .thread_stack_size(8 << 20)
        // Spare threads take turns, so under load none would be idle for long, and each keeps megabytes of heap.
        .thread_keep_alive(Duration::from_millis(10))
        .enable_all()
        .build()
}

async fn serve(flags: &Serve) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (config, address) = (config(flags)?, address(flags, "--listen", &flags.listen)?);
    let listener = pgaq::listen(address)
        .map_err(|error| Failure::of_listening(format!("cannot listen on {address}: {error}"), &error, "--listen"))?;
    ensure_own_store(&flags.data.directory)?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), data = %flags.data.directory.display(), "starting");
    raise_file_limit(config.limits.connections);

    let tls = config.tls.is_some();
    let server = Server::open(listener, config).await?;
    let http = server.http_address().map(tracing::field::display);
    tracing::info!(address = %server.address(), http, tls, "serving");
    // A closed standard output is no reason to stop.
    let _ = announce::greet(&server, tls);
    announce::tell_systemd("READY=1");

    let shutdown = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        announce::tell_systemd("STOPPING=1");
    };
    server.run(shutdown).await?;
    tracing::info!("stopped");
    Ok(())
}

fn config(flags: &Serve) -> Result<ServerConfig> {
    let mut config = ServerConfig::new(pgaq_storage::Config::new(&flags.data.directory));
    config.engine.limits = flags.limits.of_engine();
    config.limits = flags.limits.of_server();
    config.password = password::given()?;
    config.allow_plaintext = flags.allow_plaintext;
    if !flags.http.eq_ignore_ascii_case("off") {
        config.http = Some(address(flags, "--http", &flags.http)?);
    }
    if let Some((cert, key)) = flags.tls_cert.as_ref().zip(flags.tls_key.as_ref()) {
        let advice = "Give --tls-cert a certificate chain and --tls-key its key, as PEM files that this user can read.";
        config.tls = Some(Tls::load(cert, key).map_err(|cause| Failure::of_setting(cause, advice))?);
    }
    Ok(config)
}

fn address(flags: &Serve, flag: &str, text: &str) -> Result<SocketAddr> {
    let unusable = |cause: &str| {
        let advice = format!("Write {flag} as HOST:PORT, where HOST is 127.0.0.1, or 0.0.0.0 for every interface.");
        Failure::new(format!("cannot listen on {text:?}: {cause}"), advice)
    };
    // A name that cannot be looked up now may be later.
    let found = text.to_socket_addrs().map_err(|error| Failure {
        is_of_setting: error.kind() == io::ErrorKind::InvalidInput,
        ..unusable(&error.to_string())
    })?;
    let address = found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| unusable("it has no address"))?;
    if Tls::is_required(address, flags.allow_plaintext) && flags.tls_cert.is_none() {
        return Err(Failure::of_setting(
            format!("refusing {flag} {address}, because connections from other machines would not be encrypted"),
            "Give --tls-cert and --tls-key, or --allow-plaintext if the network can be trusted.",
        ));
    }
    Ok(address)
}

/// The usual soft limit of 1,024 files would run out long before the limit on connections.
fn raise_file_limit(connections: usize) {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let allowed = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).map_or(current, |()| maximum);
    if let Some(files) = allowed.filter(|&files| files < connections as u64 + SPARE_FILES) {
        tracing::warn!(files, "the limit on open files (ulimit -n) is too low for --max-connections");
    }
}
