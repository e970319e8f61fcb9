//! The integration tests, as one program so that the server is linked once. See docs/testing.md.

mod behaviour;
mod clients;
mod console;
mod crash;
mod differential;
mod protocol;
mod recipes;
mod runner;
mod service;
mod support;
mod torture;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

fn main() -> std::process::ExitCode {
    // A thousand connections need more descriptors than the usual soft limit.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });

    let suites = [
        // One suite a line.
        recipes::trials(),
        crash::trials(),
        clients::trials(),
        torture::trials(),
        service::trials(),
        console::trials(),
        behaviour::trials(),
        differential::trials(),
        runner::trials(),
        protocol::trials(),
    ];
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), suites.into_iter().flatten().collect()).exit_code()
}
