//! `pgaq check`, `pgaq restore` and `pgaq salvage`. Progress goes to standard error, and the result to standard output.

use std::io::{self, Write};
use std::path::Path;

use indicatif::HumanBytes;
use pgaq_storage::{Backup, Census, Error, Salvaged};

use super::announce::shell_word;
use super::failure::{Failure, Result};
use super::progress;

pub const STORE_ADVICE: &str = "Give --data the directory that the server used, and run this as the server's user.";

pub fn check(data: &Path) -> Result<()> {
    let census = pgaq_storage::check(data, &mut progress::show()).map_err(|error| match error {
        Error::Unusable { .. } | Error::Io(_) => Failure::new(error, STORE_ADVICE),
        _ => Failure::of_store(&error, &error),
    })?;
    Ok(writeln!(io::stdout(), "The store in {} is whole: {}.", data.display(), contents(&census))?)
}

pub fn restore(from: &Path, data: &Path) -> Result<()> {
    let restored = pgaq_storage::restore(from, data, &mut progress::show());
    let Backup { number, bytes } = restored.map_err(|error| {
        let advice = match &error {
            Error::Unusable { path, .. } if path == from => {
                "Give --from the directory that dbms_aqadm.backup was given."
            }
            Error::Unusable { .. } => "Give --data a new or empty directory that this user can write to.",
            Error::Damaged(_) => "Empty the data directory, and restore from another copy of the backup.",
            _ => "Mend that, empty the data directory, and restore again.",
        };
        Failure::new(format!("cannot restore from {}: {error}", from.display()), advice)
    })?;
    Ok(writeln!(
        io::stdout(),
        "Restored backup {number} ({}), and verified it.\n{}",
        HumanBytes(bytes),
        next_step(data)
    )?)
}

pub fn salvage(data: &Path, into: &Path) -> Result<()> {
    let Salvaged { kept, lost } = pgaq_storage::salvage(data, into, &mut progress::show()).map_err(|error| {
        let cause = format!("cannot salvage {}: {error}", data.display());
        match &error {
            Error::Unusable { path, .. } if path == data && path != into => Failure::new(cause, STORE_ADVICE),
            Error::Unusable { .. } | Error::Io(_) | Error::Failed(_) => {
                Failure::new(cause, "Give --into a new or empty directory, on a disk with room for a second store.")
            }
            Error::Damaged(_) => Failure::new(cause, "Go back to a backup with \"pgaq restore\"."),
            _ => Failure::of_store(cause, &error),
        }
    })?;
    let losses =
        if lost.is_empty() { "Nothing was lost.".to_owned() } else { format!("Lost:\n  {}", lost.join("\n  ")) };
    Ok(writeln!(io::stdout(), "{losses}\nKept: {}.\n{}", contents(&kept), next_step(into))?)
}

fn contents(census: &Census) -> String {
    let counts = [
        (census.queues as u64, "queue"),
        (census.messages, "message"),
        (census.prepared as u64, "prepared transaction"),
        (census.dedup_keys, "dedup key"),
        (census.roles as u64, "role"),
        (census.types as u64, "type"),
    ];
    counts.map(|(count, noun)| format!("{count} {noun}{}", if count == 1 { "" } else { "s" })).join(", ")
}

fn next_step(data: &Path) -> String {
    format!("Roles keep their passwords. Start the server with:\n  pgaq serve --data {}", shell_word(data))
}
