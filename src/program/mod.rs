//! The `pgaq` program around the library.

mod announce;
mod failure;
mod flags;
mod help;
mod limits;
mod logging;
mod maintenance;
mod password;
mod progress;
mod serve;
mod size;

use std::process::ExitCode;

use rustix::fs::Mode;

use flags::{Command, LogFormat};

pub fn run() -> ExitCode {
    // Stores and backups hold payloads, and may be made inside a directory that anyone can read.
    rustix::process::umask(Mode::RWXG | Mode::RWXO);
    let command = Command::read();
    let log_format = if let Command::Serve(flags) = &command { flags.log_format } else { LogFormat::Text };
    let outcome = match command {
        Command::Serve(flags) => serve::run(&flags),
        Command::Check(data) => maintenance::check(&data.directory),
        Command::Restore { from, data } => maintenance::restore(&from, &data.directory),
        Command::Salvage { data, into } => maintenance::salvage(&data.directory, &into),
        Command::ResetPassword(data) => password::reset(&data.directory),
        Command::Completions { shell } => help::print_completions(shell),
        Command::ManPages { directory } => help::write_man_pages(&directory),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            logging::report(&failure, log_format);
            if failure.is_of_setting { ExitCode::from(2) } else { ExitCode::FAILURE }
        }
    }
}
