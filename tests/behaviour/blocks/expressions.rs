//! Each line of `expressions.txt` is an expression, ` -> `, and what `dbms_output` prints for it or the error's number.

use anyhow::{Context, Result, ensure};
use libtest_mimic::Trial;

use crate::support::{TestServer, repository, trials};

pub fn trials() -> Vec<Trial> {
    trials![have_their_values]
}

fn have_their_values() -> Result<()> {
    let server = TestServer::start()?;
    let (mut client, mut faults) = (server.connect()?, Vec::new());
    let table = std::fs::read_to_string(repository("tests/behaviour/blocks/expressions.txt"))?;
    for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (expression, expected) = line.split_once(" -> ").with_context(|| format!("no arrow in {line}"))?;
        let answer = client.query(&format!(
            "BEGIN dbms_output.put_line(CASE WHEN ({expression}) IS NULL THEN 'NULL' ELSE '[' || ({expression}) || ']' END);
             EXCEPTION WHEN OTHERS THEN dbms_output.put_line(substr(SQLERRM, 1, 9)); END;"
        ))?;
        let found = answer.error.as_ref().or(answer.notices.first()).map_or("", |said| &said.message);
        if found != expected {
            faults.push(format!("{line}, but got {found}"));
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}
