//! The limits on queries, whose inputs are too long for a script.

use anyhow::{Result, ensure};
use libtest_mimic::Trial;
use pgaq_query::syntax::{MAX_DEPTH, MAX_NESTING};

use crate::support::{Client, TestServer, trials};

pub fn trials() -> Vec<Trial> {
    trials![
        the_deepest_queries_run,
        deeper_queries_are_refused,
        a_query_that_outgrows_its_memory_fails_alone,
        held_rows_count_once,
        a_repeated_value_counts_once,
        paused_cursors_count_against_the_memory
    ]
}

fn nested(open: &str, core: &str, close: &str, times: usize) -> String {
    format!("{}{core}{}", open.repeat(times), close.repeat(times))
}

/// Each WITH query reads the one before it, as `from` says.
fn chained(from: &str, links: usize) -> String {
    let link = |n: usize| format!(", t{n} AS (SELECT n + 1 AS n FROM {})", from.replace('?', &format!("t{}", n - 1)));
    format!("WITH t0 AS (SELECT 0 AS n){} SELECT n FROM t{links}", (1..=links).map(link).collect::<String>())
}

fn fails(client: &mut Client, sql: &str, code: &str) -> Result<()> {
    let error = client.query(sql)?.error;
    ensure!(error.as_ref().is_some_and(|error| error.code == code), "{:.80} gave {error:?}", sql);
    Ok(())
}

fn the_deepest_queries_run() -> Result<()> {
    let server = TestServer::start()?;
    let mut client = server.connect()?;
    client.run("CALL dbms_aqadm.create_queue('q'); CALL dbms_aq.enqueue('q', 'one')")?;
    let sum = format!("priority{}", "+1".repeat(MAX_DEPTH - 1));
    let cases = [
        (format!("SELECT 0{}", "+1".repeat(MAX_DEPTH)), MAX_DEPTH),
        (format!("SELECT {sum} FROM q GROUP BY priority, {sum}"), MAX_DEPTH),
        (
            format!(
                "SELECT priority FROM dbms_aq.dequeue('q', dequeue_mode => 'BROWSE', deq_condition => '{sum} > 0')"
            ),
            1,
        ),
        (format!("SELECT {}", nested("abs(", "1", ")", MAX_NESTING)), 1),
        (format!("SELECT {}", nested("(SELECT ", "priority", " FROM q)", MAX_NESTING)), 1),
        (nested("SELECT * FROM (", "SELECT 1", ") t ORDER BY 1", MAX_NESTING), 1),
        (format!("SELECT count(*) FROM (SELECT 1{}) t", " UNION ALL SELECT 1".repeat(MAX_DEPTH - 10)), MAX_DEPTH - 9),
        (
            format!(
                "SELECT count(*) FROM q{}",
                (0..199).map(|n| format!(" JOIN q t{n} USING (msgid)")).collect::<String>()
            ),
            1,
        ),
        (format!("SELECT count(*) FROM q WHERE priority IN (1{})", ", 2".repeat(50_000)), 1),
        (chained("?", 400), 400),
        // Unless each is computed once, these take 2^60 steps.
        (chained("? JOIN ? b USING (n)", 60), 60),
    ];
    for (sql, expected) in cases {
        ensure!(client.value(&sql)? == expected.to_string(), "{sql:.80}");
    }
    Ok(())
}

fn deeper_queries_are_refused() -> Result<()> {
    let server = TestServer::start()?;
    let mut client = server.connect()?;
    let chains = ["+1", " OR true", "::text", " IS NULL", " UNION SELECT 1, 2", " COLLATE \"C\"", "::int[]", "[1]"];
    let nests = [("(", ")"), ("- ", ""), ("NOT ", ""), ("CASE WHEN true THEN ", " END"), ("(SELECT ", ")")];
    let too_deep = chains.map(|link| format!("SELECT 1{}", link.repeat(20_000))).into_iter();
    let too_deep = too_deep.chain(nests.map(|(open, close)| format!("SELECT {}", nested(open, "1", close, 20_000))));
    let too_large = [
        format!("SELECT {}", nested("(", "true", " BETWEEN false AND true)", 60)),
        format!("SELECT 1 FROM dual{}", " CROSS JOIN (SELECT 1)".repeat(5000)),
        chained("?", 1500),
    ];
    too_deep.chain(too_large).try_for_each(|sql| fails(&mut client, &sql, "54001"))?;
    // A parser that tried both forms of each call would take 2^60 steps, and never get as far as the function's name.
    fails(&mut client, &format!("SELECT {}", nested("position(", "1", ", 1)", 60)), "42883")?;
    client.run("SELECT 1").map(drop)
}

fn a_query_that_outgrows_its_memory_fails_alone() -> Result<()> {
    let server = TestServer::start_with(|config| config.limits.query_memory_bytes = 4 << 20)?;
    let mut client = server.connect()?;
    let endless = "(SELECT n, lpad(n::text, 200) AS s FROM generate_series(1, 2000000000) n) t";
    for sql in [
        "SELECT s FROM ? ORDER BY s",
        "SELECT s, count(*) FROM ? GROUP BY s",
        "SELECT count(DISTINCT s) FROM ?",
        "SELECT count(*) FROM (SELECT DISTINCT s FROM ?) d",
        "SELECT array_agg(s) FROM ?",
        "SELECT count(*) OVER (), s FROM ?",
        "SELECT 1 FROM dual JOIN ? ON s = dummy",
        "SELECT 1 FROM dual JOIN ? ON s > dummy",
        "SELECT 'a' IN (SELECT s FROM ?)",
        "SELECT EXISTS (SELECT FROM ? WHERE s = dummy) FROM dual",
        "SELECT 'a' EXCEPT SELECT s FROM ?",
        "WITH w AS MATERIALIZED (SELECT s FROM ?) SELECT count(*) FROM w",
    ] {
        fails(&mut client, &sql.replace('?', endless), "53200")?;
        // This needs a good part of the pool, so the failed query has given its share back.
        ensure!(client.value("SELECT count(DISTINCT n) FROM generate_series(1, 30000) n")? == "30000", "after {sql}");
    }
    Ok(())
}

fn held_rows_count_once() -> Result<()> {
    let server = TestServer::start_with(|config| config.limits.query_memory_bytes = 100 << 20)?;
    // These rows take 16 MB, and each of the sort's 20 batches refers to all of them.
    let sql = "SELECT count(DISTINCT s), max(r) FROM (SELECT s, rank() OVER (ORDER BY n % 1000) AS r
               FROM (SELECT n, repeat('x', 200) AS s FROM generate_series(1, 80000) n) a) b";
    ensure!(server.connect()?.run(sql)? == [["1", "79921"]]);
    Ok(())
}

fn a_repeated_value_counts_once() -> Result<()> {
    let server = TestServer::start_with(|config| config.limits.query_memory_bytes = 16 << 20)?;
    let mut client = server.connect()?;
    client.run("CALL dbms_aqadm.create_queue('q')")?;
    client.run("SELECT dbms_aq.enqueue('q', repeat('x', 1000000))")?;
    // Each of the join's 25 batches refers to the payload, and so does each batch of the half that the sort keeps.
    let sql = "SELECT g, length(user_data)
               FROM (SELECT g, user_data FROM generate_series(1, 100000) g, q ORDER BY g OFFSET 49999 LIMIT 1) t";
    ensure!(client.run(sql)? == [["50000", "1000000"]]);
    Ok(())
}

fn paused_cursors_count_against_the_memory() -> Result<()> {
    let server = TestServer::start_with(|config| config.limits.query_memory_bytes = 16 << 20)?;
    let mut client = server.connect()?;
    client.run("CALL dbms_aqadm.create_queue('q')")?;
    client.run("SELECT dbms_aq.enqueue('q', repeat('x', 20000)) FROM generate_series(1, 100)")?;
    for source in ["q", "(SELECT repeat('x', 20000) || n AS user_data FROM generate_series(1, 100) n OFFSET 0) t"] {
        client.run("BEGIN")?;
        let open = |n| format!("DECLARE c{n} CURSOR FOR SELECT user_data FROM {source}; FETCH 1 FROM c{n};");
        client.run(&open(0))?;
        fails(&mut client, &(1..20).map(open).collect::<String>(), "53200")?;
        client.run("ROLLBACK")?;
    }
    Ok(())
}
