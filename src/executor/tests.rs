//! Executors with no socket, as a job in the background would use them.

use std::sync::Arc;

use pgaq_storage::{Config, Engine, Tuning};
use pgaq_values::{Error, Formatting, Value};
use tempfile::TempDir;

use super::{Executor, ExecutorOptions, Instance};
use crate::limits::ServerLimits;

const ADMIN: &str = "postgres";
const ENQUEUE: &str = "CALL dbms_aq.enqueue('q', $1)";
const DEQUEUE: &str = "SELECT convert_from(payload, 'UTF8') FROM dbms_aq.dequeue_array('q', 10, wait => 0)";

/// An instance on a new store, with a superuser and the queue `q`.
struct Fixture {
    instance: Arc<Instance>,
    _directory: TempDir,
}

impl Fixture {
    async fn new(limits: ServerLimits) -> (Fixture, Executor) {
        let directory = tempfile::tempdir().unwrap();
        let config = Config { tuning: Tuning::small(), ..Config::new(directory.path().join("data")) };
        let engine = Engine::open(config).await.unwrap();
        engine.set_superuser(ADMIN, "no password matches this".to_owned()).await.unwrap();
        let fixture = Fixture { instance: Arc::new(Instance::new(engine, limits).unwrap()), _directory: directory };
        let mut admin = fixture.open(ADMIN).unwrap();
        run_all(&mut admin, &["CALL dbms_aqadm.create_queue('q')"]).await;
        (fixture, admin)
    }

    fn open(&self, role: &str) -> Result<Executor, Error> {
        let access = self.instance.engine().access(role).unwrap();
        Executor::open(&self.instance, ExecutorOptions::internal(&self.instance, access, "job"))
    }

    async fn close(self) {
        self.instance.engine().close().await.unwrap();
    }
}

async fn run_all(executor: &mut Executor, statements: &[&str]) {
    for statement in statements {
        executor.run(statement, Vec::new()).await.unwrap();
    }
}

async fn enqueue(executor: &mut Executor, payload: &str) {
    executor.run(ENQUEUE, vec![payload.into()]).await.unwrap();
}

/// Every value of the result as text, row by row.
async fn texts(executor: &mut Executor, statement: &str) -> Vec<String> {
    let rows = executor.run(statement, Vec::new()).await.unwrap();
    rows.values().iter().map(|value| value.to_text(&Formatting::DEFAULT)).collect()
}

async fn sqlstate(executor: &mut Executor, statement: &str) -> &'static str {
    executor.run(statement, Vec::new()).await.unwrap_err().sqlstate()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_statement_takes_values_gives_rows_and_commits_by_itself() {
    let (fixture, mut job) = Fixture::new(ServerLimits::default()).await;
    let rows = job.run("SELECT n * $1 FROM generate_series(1, 3) n", vec![Value::Int4(2)]).await.unwrap();
    assert_eq!((rows.len(), rows.values()), (3, &[2, 4, 6].map(Value::Int4)[..]));
    assert_eq!(sqlstate(&mut job, ENQUEUE).await, "42P02");
    assert_eq!(sqlstate(&mut job, "COPY (SELECT 1) TO STDOUT").await, "0A000");

    enqueue(&mut job, "one").await;
    job.run("BEGIN dbms_aq.enqueue('q', $1); dbms_output.put_line('sent'); END;", vec!["two".into()]).await.unwrap();
    assert_eq!(texts(&mut fixture.open(ADMIN).unwrap(), DEQUEUE).await, ["one", "two"]);
    fixture.close().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_transaction_shows_to_others_only_once_it_commits() {
    let (fixture, mut job) = Fixture::new(ServerLimits::default()).await;
    let mut other = fixture.open(ADMIN).unwrap();
    run_all(&mut job, &["BEGIN"]).await;
    enqueue(&mut job, "kept").await;
    run_all(&mut job, &["SAVEPOINT s"]).await;
    enqueue(&mut job, "undone").await;
    run_all(&mut job, &["ROLLBACK TO s"]).await;
    assert_eq!(texts(&mut other, DEQUEUE).await, [""; 0]);
    run_all(&mut job, &["COMMIT"]).await;
    assert_eq!(texts(&mut other, DEQUEUE).await, ["kept"]);
    fixture.close().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rollback_an_error_and_closing_each_give_a_message_back() {
    let (fixture, mut other) = Fixture::new(ServerLimits::default()).await;
    let mut job = fixture.open(ADMIN).unwrap();
    enqueue(&mut other, "one").await;

    run_all(&mut job, &["BEGIN"]).await;
    assert_eq!(texts(&mut job, DEQUEUE).await, ["one"]);
    assert_eq!(texts(&mut other, DEQUEUE).await, [""; 0]);
    run_all(&mut job, &["ROLLBACK", "BEGIN"]).await;

    assert_eq!(texts(&mut job, DEQUEUE).await, ["one"]);
    assert_eq!(sqlstate(&mut job, "SELECT 1 / 0").await, "22012");
    assert_eq!(sqlstate(&mut job, "SELECT 1").await, "25P02");
    run_all(&mut job, &["COMMIT", "BEGIN"]).await;

    assert_eq!(texts(&mut job, DEQUEUE).await, ["one"]);
    job.close().await.unwrap();
    assert_eq!(texts(&mut other, DEQUEUE).await, ["one"]);
    fixture.close().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn it_has_the_rights_of_its_role_and_ends_with_it() {
    let (fixture, mut admin) = Fixture::new(ServerLimits::default()).await;
    run_all(&mut admin, &["CREATE ROLE shop"]).await;
    let mut shop = fixture.open("shop").unwrap();
    assert_eq!(sqlstate(&mut shop, "CALL dbms_aq.enqueue('q', 'refused')").await, "42501");

    run_all(&mut admin, &["CALL dbms_aqadm.grant_queue_privilege('ENQUEUE', 'q', 'shop')"]).await;
    enqueue(&mut shop, "allowed").await;
    assert_eq!(sqlstate(&mut shop, DEQUEUE).await, "42501");
    assert_eq!(texts(&mut admin, DEQUEUE).await, ["allowed"]);

    run_all(&mut admin, &["CALL dbms_aqadm.revoke_queue_privilege('ENQUEUE', 'q', 'shop')", "DROP ROLE shop"]).await;
    assert_eq!(sqlstate(&mut shop, "SELECT 1").await, "57P01");
    fixture.close().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn its_settings_are_its_own_and_take_effect() {
    let (fixture, mut job) = Fixture::new(ServerLimits::default()).await;
    run_all(&mut job, &["SET TimeZone = 'Asia/Seoul'", "BEGIN", "SET TimeZone = 'Europe/Rome'", "ROLLBACK"]).await;
    assert_eq!(texts(&mut job, "SELECT '2030-01-01 00:00+00'::timestamptz::text").await, ["2030-01-01 09:00:00+09"]);
    assert_eq!(texts(&mut fixture.open(ADMIN).unwrap(), "SHOW TimeZone").await, ["UTC"]);

    run_all(&mut job, &["SET application_name = 'other'", "RESET ALL"]).await;
    assert_eq!(texts(&mut job, "SHOW application_name").await, ["job"]);

    // Nothing is ever enqueued, so only the time limit can end this wait.
    run_all(&mut job, &["SET statement_timeout = 1"]).await;
    assert_eq!(sqlstate(&mut job, "SELECT * FROM dbms_aq.dequeue('q')").await, "57014");
    fixture.close().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn it_keeps_prepared_statements_and_cursors() {
    let (fixture, mut job) = Fixture::new(ServerLimits::default()).await;
    run_all(&mut job, &["PREPARE twice(int) AS SELECT 2 * $1"]).await;
    assert_eq!(texts(&mut job, "EXECUTE twice(21)").await, ["42"]);

    run_all(&mut job, &["BEGIN", "DECLARE c CURSOR FOR SELECT generate_series(1, 5)"]).await;
    assert_eq!(texts(&mut job, "FETCH 2 FROM c").await, ["1", "2"]);
    assert_eq!(texts(&mut job, "MOVE 1 FROM c").await, [""; 0]);
    assert_eq!(texts(&mut job, "FETCH ALL FROM c").await, ["4", "5"]);
    fixture.close().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn it_is_listed_counted_and_shut_down_like_a_connection() {
    let (fixture, mut admin) = Fixture::new(ServerLimits { connections: 2, ..ServerLimits::default() }).await;
    let mut job = fixture.open(ADMIN).unwrap();
    run_all(&mut job, &["BEGIN"]).await;
    let activity = format!("SELECT application_name, state, query FROM pg_stat_activity WHERE pid = {}", job.pid());
    assert_eq!(texts(&mut admin, &activity).await, ["job", "idle in transaction", "BEGIN"]);
    let addressed =
        "SELECT count(*)::text FROM pg_stat_activity WHERE client_addr IS NOT NULL OR client_port IS NOT NULL";
    assert_eq!(texts(&mut admin, addressed).await, ["0"]);
    assert_eq!(fixture.open(ADMIN).err().map(|error| error.sqlstate()), Some("53300"));
    job.close().await.unwrap();
    assert_eq!(texts(&mut admin, &activity).await, [""; 0]);

    fixture.instance.shut_down();
    assert_eq!(sqlstate(&mut admin, "SELECT 1").await, "57P01");
    assert_eq!(sqlstate(&mut fixture.open(ADMIN).unwrap(), "SELECT 1").await, "57P01");
    fixture.close().await;
}
