//! The same scripts through each client, and as people really save them.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use libtest_mimic::Trial;

use super::scripts_in;
use crate::clients::{drain, expect, server_with_queue, with_drivers};
use crate::support::{Endpoint, Process, TestServer, eventually, python, repository, run, trial, trials};

const NOTICES: [&str; 7] = [
    "queues are ready",
    "a letter has an id of 32 digits",
    "4 parcels have 4 ids",
    "took 03",
    "parcel(1): 04",
    "parcel(2): 02",
    "moved 1 parcel",
];
pub const CLIENTS: &[&str] =
    &["psql_f", "psql_c", "psql_on_error_rollback", "paste", "jdbc", "odbc", "psycopg2", "psycopg3"];

type Variant = (&'static str, fn(&str) -> String);

pub const VARIANTS: &[Variant] = &[
    ("crlf", |script| script.replace('\n', "\r\n")),
    ("byte_order_mark", |script| format!("\u{feff}{script}")),
    ("tabs", |script| outside_strings(script, |code| code.replace(' ', "\t"))),
    ("capitals", |script| outside_strings(script, str::to_uppercase)),
    ("blank_lines", |script| format!("\n{}", script.replace('\n', "  \n\n"))),
    ("comments", |script| format!("/* end; */\n{}", script.replace(";\n", "; -- it's the end; /*\n/* begin;\n*/\n"))),
    ("no_slash", |script| script.trim_end_matches(['/', '\n']).to_owned()),
];

pub fn trials() -> Vec<Trial> {
    let mut all = trials![
        a_message_of_too_many_parts_runs_none,
        binds_from_jdbc,
        binds_from_python,
        psql_runs_nothing_of_a_faulty_block,
        psql_runs_nothing_of_a_stored_body,
        psql_learns_that_its_rollback_undid_nothing,
        the_callback_example_serves_a_queue
    ];
    for client in CLIENTS {
        all.push(trial(format!("clients::blocks::parcels::{client}"), || check(client, str::to_owned)));
    }
    for (name, variant) in VARIANTS {
        let through_both = || ["psql_f", "psql_c"].iter().try_for_each(|client| check(client, *variant));
        all.push(trial(format!("clients::blocks::parcels::saved_with_{name}"), through_both));
    }
    all
}

fn outside_strings(script: &str, change: fn(&str) -> String) -> String {
    let parts =
        script.split('\'').enumerate().map(|(index, part)| if index % 2 == 0 { change(part) } else { part.to_owned() });
    parts.collect::<Vec<_>>().join("'")
}

pub fn driver(file: &str) -> PathBuf {
    repository("tests/clients/blocks/drivers").join(file)
}

/// Runs the scripts through one of the clients. None may fail.
pub fn notices_of(server: &Endpoint, client: &str, scripts: &[String]) -> Result<Vec<String>> {
    let folder = tempfile::tempdir()?;
    let paths: Vec<PathBuf> = (0..scripts.len()).map(|index| folder.path().join(format!("{index}.sql"))).collect();
    paths.iter().zip(scripts).try_for_each(|(path, script)| std::fs::write(path, script))?;
    let mut command = with_drivers(
        server,
        match client {
            "jdbc" => "java".into(),
            _ if client.starts_with("psql") => "psql".into(),
            _ => python(),
        },
    );
    match client {
        "psql_c" => command.args(scripts.iter().flat_map(|script| ["-c", script])),
        "psql_f" => command.args(paths.iter().flat_map(|path| ["-f".as_ref(), path.as_os_str()])),
        "psql_on_error_rollback" => command
            .args(["-v", "ON_ERROR_ROLLBACK=on", "-v", "AUTOCOMMIT=off"])
            .args(paths.iter().flat_map(|path| ["-f".as_ref(), path.as_os_str()]))
            .args(["-c", "COMMIT"]),
        "jdbc" => command.arg(driver("RunScript.java")).args(&paths),
        _ => command.arg(driver("run_script.py")).arg(client).args(&paths),
    };
    let finished = run(&mut command, b"")?;
    let output = format!("{}{}", finished.stdout, finished.stderr);
    ensure!(finished.status.success() && !output.contains("ERROR") && !output.contains("WARNING"), "{output}");
    Ok(after(&output, "NOTICE:").into_iter().map(str::to_owned).collect())
}

fn check(client: &str, saved_as: fn(&str) -> String) -> Result<()> {
    let server = TestServer::start()?;
    let scripts: Vec<String> = scripts_in("parcels")?.iter().map(|script| saved_as(script)).collect();
    expect(notices_of(&server, client, &scripts)?, NOTICES)?;
    let left = "SELECT q_name, priority, corrid, rawtohex(user_data) FROM letters UNION ALL \
                SELECT q_name, priority, corrid, rawtohex(user_data) FROM parcel_t ORDER BY 2";
    let left: Vec<String> = server.connect()?.run(left)?.iter().map(|row| row.join(" ")).collect();
    expect(left, ["LETTERS 4 a;b C0FFEE", "LETTERS 9 NULL 01"])
}

/// What follows the mark on each line that has it.
fn after<'a>(output: &'a str, mark: &str) -> Vec<&'a str> {
    output.lines().filter_map(|line| line.split_once(mark)).map(|(_, rest)| rest.trim()).collect()
}

fn a_message_of_too_many_parts_runs_none() -> Result<()> {
    let server = server_with_queue()?;
    let script = format!("EXEC dbms_aq.enqueue('orders', 'first')\n{}", "PRO\n".repeat(100_001));
    expect(server.connect()?.query(&script)?.error.context("no error")?.code, "54000")?;
    ensure!(drain(&server)?.is_empty());
    Ok(())
}

fn binds_from_jdbc() -> Result<()> {
    let server = server_with_queue()?;
    expect(run(with_drivers(&server, "java").arg(driver("Binds.java")), b"")?.ok()?, "4 binds\n42601\n")?;
    expect(drain(&server)?, (1..=8).map(|run| format!("run {run}")).collect::<Vec<_>>())
}

fn binds_from_python() -> Result<()> {
    let server = server_with_queue()?;
    let refusals = run(with_drivers(&server, python()).arg(driver("binds.py")), b"")?.ok()?;
    expect(refusals, "psycopg3 42601\npsycopg2 42601\nodbc 42601\n")?;
    expect(drain(&server)?, [r"psycopg3 it's \", r"psycopg2 it's \", r"odbc it's \", "asyncpg"])
}

/// What psql writes to standard error for a script that goes on after errors.
fn through_psql(server: &Endpoint, script: &str) -> Result<String> {
    Ok(run(with_drivers(server, "psql").args(["-f", "-"]), script.as_bytes())?.stderr)
}

fn psql_runs_nothing_of_a_faulty_block() -> Result<()> {
    let server = server_with_queue()?;
    let script = "
        BEGIN
          dbms_output.put_line('one' 'two');
          CALL dbms_aq.enqueue('orders', 'after a bad expression');
        END;
        /
        BEGIN
          IF 1 = 1 THEN
            NULL;
          END;
          CALL dbms_aq.enqueue('orders', 'after a short END IF');
        END;
        /
        BEGIN
          LOOP
            NULL;
        END;
        /
        CALL dbms_aq.enqueue('orders', 'after the blocks');
        BEGIN
          dbms_aq.enqueue('orders', 'in a block that the file cuts short');
          COMMIT;";
    let expected = [
        r#"line 2, column 38: syntax error: expected ")", found "'two'""#,
        r#"line 4, column 4: syntax error: expected "IF", found ";""#,
        r#"line 4, column 4: syntax error: expected "LOOP", found ";""#,
    ];
    expect(after(&through_psql(&server, script)?, "ERROR:"), expected)?;
    expect(drain(&server)?, ["after the blocks"])
}

fn psql_runs_nothing_of_a_stored_body() -> Result<()> {
    let server = server_with_queue()?;
    let body = "BEGIN\nIF 1 = 1 THEN\nNULL;\nEND IF;\nCALL dbms_aq.enqueue('orders', 'stored');\nCOMMIT;\nEND;";
    let script = format!(
        "CREATE OR REPLACE PROCEDURE p(x IN NUMBER) IS\n{body}\n/\nSHOW ERRORS
         CREATE FUNCTION f RETURN NUMBER AS\nx NUMBER;\n{body}\n/
         CREATE PACKAGE k AS\nPROCEDURE p;\nFUNCTION f RETURN NUMBER;\nEND k;\n/
         CREATE PACKAGE BODY k AS\nPROCEDURE p IS\n{body}\n{body}\n/
         CREATE TRIGGER t AFTER INSERT ON orders FOR EACH ROW\nDECLARE\nx NUMBER;\n{body}\n/
         CREATE FUNCTION g() RETURNS int AS $$ SELECT 1; $$ LANGUAGE sql;
         CALL dbms_aq.enqueue('orders', 'after them');"
    );
    let kinds = ["stored procedures", "stored functions", "packages", "packages", "triggers", "stored functions"];
    expect(after(&through_psql(&server, &script)?, "ERROR:"), kinds.map(|kind| format!("{kind} are not supported")))?;
    expect(drain(&server)?, ["after them"])
}

fn psql_learns_that_its_rollback_undid_nothing() -> Result<()> {
    let server = server_with_queue()?;
    for autocommit in ["on", "off"] {
        let block = format!("BEGIN\ndbms_aq.enqueue('orders', '{autocommit}');\nEND;\n/");
        let script =
            format!("\\set AUTOCOMMIT {autocommit}\n{block}\nROLLBACK;\nSTART TRANSACTION;\n{block}\nROLLBACK;");
        let errors = through_psql(&server, &script)?;
        expect(after(&errors, "ERROR:"), ["ROLLBACK undid nothing: the block before it has already committed"])?;
        expect(drain(&server)?, [autocommit])?;
    }
    Ok(())
}

fn the_callback_example_serves_a_queue() -> Result<()> {
    let page = std::fs::read_to_string(repository("docs/migrating.md"))?;
    let example = page.split("```").find_map(|part| part.strip_prefix("python\n")).context("no example")?;
    let program =
        format!("{example}\nserve(psycopg.connect(autocommit=True), lambda body: print(body.decode(), flush=True))");
    let server = TestServer::start()?;
    let mut client = server.connect()?;
    client.run("CALL dbms_aqadm.create_queue('invoices', multiple_consumers => true)")?;
    client.run("CALL dbms_aqadm.add_subscriber('invoices', 'billing'); CALL dbms_aq.enqueue('invoices', 'early')")?;
    let worker = Process::spawn(with_drivers(&server, python()).args(["-c", &program]), b"")?;
    eventually(|| expect(worker.stdout()?, "early\n"))?;
    client.run("CALL dbms_aq.enqueue('invoices', 'late')")?;
    eventually(|| expect(worker.stdout()?, "early\nlate\n"))
}
