//! The command line.

use std::path::PathBuf;

use clap::builder::{BoolishValueParser, RangedU64ValueParser};
use clap::error::ErrorKind;
use clap::{Arg, Args, CommandFactory, FromArgMatches, Parser, ValueEnum};

use super::limits::LimitFlags;

const MAX_THREADS: u64 = 1024;

const OVERVIEW: &str = "\
To get going, run \"pgaq serve\", paste the psql line that it prints, and try:
  CALL dbms_aqadm.create_queue('orders');
  CALL dbms_aq.enqueue('orders', 'hello');
  SELECT convert_from(payload, 'UTF8') FROM dbms_aq.dequeue('orders', wait => 5);

\"pgaq help COMMAND\" lists a command's flags. Each can also be set by a variable, such as PGAQ_DATA.";

#[derive(Parser)]
#[command(name = "pgaq", about, after_help = OVERVIEW)]
pub enum Command {
    /// Serve queues over the PostgreSQL protocol
    #[command(after_help = "The first start creates the data directory, and the superuser \"postgres\" with the \
        password in PGAQ_PASSWORD,\nor else with a random one, kept in the file \"password\" in that directory.")]
    Serve(Box<Serve>),
    /// Verify a stopped store's checksums, indexes and counters. It exits with 0 only if the store is whole
    Check(Data),
    /// Restore the newest backup into an empty data directory
    #[command(after_help = "A running server makes a backup with: CALL dbms_aqadm.backup('/path/to/BACKUP')")]
    Restore {
        /// The directory that dbms_aqadm.backup was given
        #[arg(long, env = "PGAQ_FROM", value_name = "BACKUP")]
        from: PathBuf,
        #[command(flatten)]
        data: Data,
    },
    /// Copy what can be read of a damaged store into a new one, and list what was lost
    Salvage {
        #[command(flatten)]
        data: Data,
        /// Where the new store goes. It must be empty or missing
        #[arg(long, env = "PGAQ_INTO", value_name = "NEW")]
        into: PathBuf,
    },
    /// Give the superuser "postgres" of a stopped store a new password
    #[command(after_help = "It takes the password in PGAQ_PASSWORD, \
        or else a random one, kept in the file \"password\" in the data directory.")]
    ResetPassword(Data),
    /// Print a script that makes a shell complete pgaq's commands and flags
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a directory
    ManPages {
        #[arg(value_name = "DIR")]
        directory: PathBuf,
    },
}

#[derive(Args)]
pub struct Data {
    /// The data directory
    #[arg(long = "data", env = "PGAQ_DATA", value_name = "DIR", default_value = "./pgaq-data")]
    pub directory: PathBuf,
}

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    pub data: Data,
    /// Where clients connect. Port 0 picks a free one
    #[arg(long, env = "PGAQ_LISTEN", value_name = "HOST:PORT", default_value = "127.0.0.1:5433")]
    pub listen: String,
    /// Where the console, /metrics, /healthz and /readyz are served, or "off"
    #[arg(long, env = "PGAQ_HTTP", value_name = "HOST:PORT", default_value = "127.0.0.1:5480")]
    pub http: String,
    /// The certificate chain for TLS on both ports, as PEM
    #[arg(long, env = "PGAQ_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// Its private key, as PEM with no passphrase
    #[arg(long, env = "PGAQ_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Let clients beyond loopback go without TLS
    #[arg(long, env = "PGAQ_ALLOW_PLAINTEXT", value_parser = BoolishValueParser::new())]
    pub allow_plaintext: bool,
    /// The threads that serve connections. The default is half the cores; queries and storage have their own
    #[arg(long, env = "PGAQ_THREADS", value_name = "COUNT", default_value_t = default_threads())]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_THREADS))]
    pub threads: usize,
    /// The least severe log lines that are written: error, warn, info or debug
    #[arg(long, env = "PGAQ_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    pub log_level: tracing::Level,
    /// How log lines are written to standard error
    #[arg(long, env = "PGAQ_LOG_FORMAT", value_name = "FORMAT", default_value = "text", ignore_case = true)]
    pub log_format: LogFormat,
    #[command(flatten, next_help_heading = "Limits")]
    pub limits: LimitFlags,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

impl Command {
    pub fn definition() -> clap::Command {
        let version = format!("{} (store format {})", env!("CARGO_PKG_VERSION"), pgaq_storage::FORMAT_VERSION);
        Command::command().version(&*version.leak())
    }

    /// Exits with status 2 if the flags or their variables make no sense.
    pub fn read() -> Command {
        let mut parser = Command::definition().mut_subcommands(|command| command.mut_args(without_empty_variable));
        if let Some(name) = variable_with_line_end() {
            let message = format!("{name} ends in a line break. Was it read from a file with Windows line ends?");
            parser.error(ErrorKind::InvalidValue, message).exit();
        }
        Command::from_arg_matches(&parser.get_matches()).unwrap_or_else(|error| error.exit())
    }
}

/// Compose files and templates leave a variable empty to mean its default.
fn without_empty_variable(flag: Arg) -> Arg {
    let is_empty = flag.get_env().and_then(std::env::var_os).is_some_and(|value| value.is_empty());
    if is_empty { flag.env(None) } else { flag }
}

/// It would name a new, empty data directory, or set a password that nobody can type.
fn variable_with_line_end() -> Option<String> {
    std::env::vars_os()
        .filter(|(_, value)| matches!(value.as_encoded_bytes().last(), Some(b'\r' | b'\n')))
        .filter_map(|(name, _)| name.into_string().ok())
        .find(|name| name.starts_with("PGAQ_"))
}

fn default_threads() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).max(1))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::Command;

    #[test]
    fn every_flag_has_its_variable_and_is_in_the_manual() {
        let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/server.md")).unwrap();
        let definition = Command::command();
        let arguments = definition.get_subcommands().flat_map(clap::Command::get_arguments);
        for flag in arguments.filter(|argument| !argument.is_positional()) {
            let name = flag.get_long().unwrap();
            let variable = format!("PGAQ_{}", name.to_uppercase().replace('-', "_"));
            assert_eq!(flag.get_env(), Some(variable.as_ref()));
            assert!(manual.contains(&format!("--{name}")), "docs/server.md lacks --{name}");
        }
    }
}
