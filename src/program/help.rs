//! Shell completions and man pages, made from the command line's own definition.

use std::io::{self, Write};
use std::path::Path;

use clap::Arg;
use clap_complete::Shell;

use super::failure::{Failure, Result};
use super::flags::Command;

/// Their defaults are worked out from this machine's cores, and a man page is read on other machines.
const FLAGS_WITH_LOCAL_DEFAULTS: [&str; 2] = ["threads", "min_free_disk"];

pub fn print_completions(shell: Shell) -> Result<()> {
    // The generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::definition(), "pgaq", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

pub fn write_man_pages(directory: &Path) -> Result<()> {
    let for_any_machine = |flag: Arg| {
        let is_local = FLAGS_WITH_LOCAL_DEFAULTS.contains(&flag.get_id().as_str());
        if is_local { flag.hide_default_value(true) } else { flag }
    };
    let definition = Command::definition().mut_subcommands(|command| command.mut_args(for_any_machine));
    clap_mangen::generate_to(definition, directory).map_err(|error| {
        let cause = format!("cannot write the man pages into {}: {error}", directory.display());
        Failure::new(cause, "Name a directory that exists, and that this user can write to.")
    })
}
