//! Whole PL/SQL scripts through each client. `tests/behaviour/blocks` has the language itself.

mod parcels;
mod payloads;

use anyhow::Result;
use libtest_mimic::Trial;

use crate::support::{files_under, repository};

pub fn trials() -> Vec<Trial> {
    [parcels::trials(), payloads::trials()].into_iter().flatten().collect()
}

/// Scripts in the style of SQL*Plus, to be run in order.
fn scripts_in(folder: &str) -> Result<Vec<String>> {
    let paths = files_under(&repository("tests/clients/blocks").join(folder), "sql")?;
    Ok(paths.iter().map(std::fs::read_to_string).collect::<Result<_, _>>()?)
}
