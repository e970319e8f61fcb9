//! Each folder of `storage/tests/fixtures` is a store of one format, with every kind of key and state, some in table files
//! and some in the log. This release must open each whole: `contents.txt` says what is in it.
//!
//! To make the folder for a new format, run the ignored test here.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use pgaq_storage::*;

use crate::support::*;

const MINUTE: Duration = Duration::from_secs(60);
const EVERY_KIND: &[u8] = b"!#CGPQRSTXYbcdehpt";

fn fixture(format: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/format-{format}"))
}

fn copy_store(from: &Path, to: &Path) {
    for folder in ["rocksdb", "log"] {
        fs::create_dir_all(to.join(folder)).unwrap();
        for file in from.join(folder).read_dir().unwrap().map(|entry| entry.unwrap().file_name()) {
            if !["LOG", "LOCK", "OPTIONS"].iter().any(|unneeded| file.to_str().unwrap().starts_with(unneeded)) {
                fs::copy(from.join(folder).join(&file), to.join(folder).join(&file)).unwrap();
            }
        }
    }
    fs::copy(from.join("mark"), to.join("mark")).unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn every_format_opens_whole() {
    for format in 1..=FORMAT_VERSION {
        let (site, receipt) = (Site::new(Tuning::small()), fs::read(fixture(format).join("receipt")).unwrap());
        copy_store(&fixture(format), &site.path());
        check(&site.path(), &mut |_| {}).unwrap();
        let salvaged = Site::new(Tuning::small());
        assert_eq!(salvage(&site.path(), &salvaged.path(), &mut |_| {}).unwrap().lost, [""; 0]);
        let expected = fs::read_to_string(fixture(format).join("contents.txt")).unwrap();
        assert_eq!(describe_and_use(&site, &receipt).await, expected);
        assert_eq!(describe_and_use(&salvaged, &receipt).await, expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_newest_fixture_has_every_kind_of_key() {
    let site = Site::new(Tuning::small());
    copy_store(&fixture(FORMAT_VERSION), &site.path());
    let db = site.open_raw().await;
    let keys = |family| db.iterator_cf(db.cf_handle(family).unwrap(), rocksdb::IteratorMode::Start);
    let kinds: BTreeSet<_> = FAMILIES.into_iter().flat_map(keys).map(|item| item.unwrap().0[0]).collect();
    assert_eq!(Vec::from_iter(kinds), EVERY_KIND);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "it rewrites the newest fixture, which is wrong once that format is released"]
async fn write_the_newest_fixture() {
    let (site, folder) = (Site::new(Tuning::small()), fixture(FORMAT_VERSION));
    define_catalog(&site.open().await).await;
    let receipt = fill(&site).await;
    let _ = fs::remove_dir_all(&folder);
    copy_store(&site.path(), &folder);
    fs::write(folder.join("receipt"), &receipt).unwrap();
    let copy = Site::new(Tuning::small());
    copy_store(&folder, &copy.path());
    fs::write(folder.join("contents.txt"), describe_and_use(&copy, &receipt).await).unwrap();
}

async fn define_catalog(engine: &Engine) {
    let mut session = connect(engine);
    let attribute = |name: &str, ty| Attribute { name: name.into(), ty };
    let number = AttributeType::Number { precision: Some(9), scale: Some(2) };
    let shapes = [
        ("amounts", TypeShape::Varray { limit: 3, element: number }),
        ("days", TypeShape::Table { element: AttributeType::Date }),
    ];
    for (ty, shape) in shapes {
        session.put_type(&name(ty), "owner".into(), shape, false).await.unwrap();
    }
    let attributes = vec![
        attribute("code", AttributeType::Text { limit: Some(8), counts_chars: true, padded: false }),
        attribute("seal", AttributeType::Raw { limit: None }),
        attribute("paid", AttributeType::Boolean),
        attribute("at", AttributeType::Timestamp { zoned: true }),
        attribute("amounts", AttributeType::User(engine.user_type("amounts").unwrap())),
    ];
    session.put_type(&name("bill"), "owner".into(), TypeShape::Object(attributes), false).await.unwrap();
    let bill = PayloadType::User(engine.user_type("bill").unwrap());
    for (queue, payload_type) in [("bills", bill), ("events", PayloadType::Json), ("jms", PayloadType::JmsText)] {
        let spec = TableSpec { payload_type, comment: Some("typed".into()), ..spec("ENQ_TIME", false) };
        session.create_queue_with_table(&name(queue), spec, QueueSettings::default()).await.unwrap();
    }

    let comment = Some("plain".into());
    let settings = QueueSettings {
        max_retries: Some(1),
        retry_delay: Duration::ZERO,
        retention: 9 * MINUTE,
        dedup_window: 9 * MINUTE,
        comment,
    };
    session.create_queue_with_table(&name("q"), spec("PRIORITY,ENQ_TIME", false), settings).await.unwrap();
    session.create_queue(&name("failures"), &name("q"), true, QueueSettings::default()).await.unwrap();
    session.create_queue_with_table(&name("topic"), spec("ENQ_TIME", true), QueueSettings::default()).await.unwrap();
    for (subscriber, rule) in [("red", None), ("gone", None), ("picky", Some("priority > 5".to_owned()))] {
        session.add_subscriber(&name("topic"), &name(subscriber), rule).await.unwrap();
    }
    session.remove_subscriber(&name("topic"), &name("gone")).await.unwrap();

    for role in ["app", "guest"] {
        session.create_role(role, RoleOptions { superuser: None, verifier: Some(Some(role.into())) }).await.unwrap();
    }
    session.grant("app", &[Privilege::Dequeue], Some(&name("q")), true).await.unwrap();
    session.grant("app", &[Privilege::Enqueue], None, false).await.unwrap();
    let mut app = engine.session(2, engine.access("app").unwrap(), Interrupt::default());
    app.grant("guest", &[Privilege::Dequeue], Some(&name("q")), false).await.unwrap();
    engine.close().await.unwrap();
}

async fn send(session: &mut Session, queue: &str, payload: &str, message: NewMessage<'_>) -> MessageId {
    let message = NewMessage { payload: Some(payload.as_bytes()), ..message };
    session.enqueue(&name(queue), &[message], EnqueueOptions::default()).await.unwrap()[0]
}

/// Returns the receipt of a lease.
async fn fill(site: &Site) -> Vec<u8> {
    let engine = site.open().await;
    let (mut session, plain, failures) = (connect(&engine), NewMessage::default(), name("failures"));
    let mut ids = Vec::new();
    for payload in ["retained", "leased", "removed when prepared", "failed twice", &"large ".repeat(800)] {
        ids.push(send(&mut session, "q", payload, plain).await);
    }
    let marked =
        NewMessage { priority: -3, correlation: Some("eu"), sender: Some("shop"), dedup_key: Some("key"), ..plain };
    send(&mut session, "q", "marked", marked).await;
    send(&mut session, "q", "delayed", NewMessage { delay: 5 * MINUTE, ..plain }).await;
    send(
        &mut session,
        "q",
        "expired",
        NewMessage { expiration: Some(Duration::ZERO), exception_queue: Some(&failures), ..plain },
    )
    .await;
    send(&mut session, "topic", "addressed", NewMessage { recipients: &[name("red"), name("stranger")], ..plain })
        .await;
    send(&mut session, "bills", r#"{"code":"a","amounts":[1.50]}"#, plain).await;
    send(&mut session, "events", "[1]", plain).await;
    send(&mut session, "jms", r#"{"text":"hello"}"#, plain).await;
    session.enqueue(&name("q"), &[plain], EnqueueOptions::default()).await.unwrap();
    session.commit().await.unwrap();
    engine.close().await.unwrap();
    drop((session, engine));

    let engine = site.open().await;
    let mut session = connect(&engine);
    let by_id = |index: usize| DequeueOptions { id: Some(ids[index]), ..Default::default() };
    dequeue(&mut session, by_id(0)).await.unwrap();
    session.commit().await.unwrap();
    let leased = dequeue(&mut session, DequeueOptions { lease: Some(MINUTE), ..by_id(1) }).await.unwrap();
    for _ in 0..2 {
        dequeue(&mut session, by_id(3)).await.unwrap();
        session.rollback().await.unwrap();
    }
    dequeue(&mut session, by_id(2)).await.unwrap();
    send(&mut session, "q", "added when prepared", NewMessage { dedup_key: Some("prepared"), ..plain }).await;
    session.prepare("branch").await.unwrap();
    engine.run_due_timers().await.unwrap();
    engine.close().await.unwrap();
    leased[0].receipt().unwrap()
}

async fn describe_and_use(site: &Site, receipt: &[u8]) -> String {
    let engine = site.open().await;
    let (mut session, mut text) = (connect(&engine), String::new());
    engine.roles().iter().for_each(|role| writeln!(text, "{role:?}").unwrap());
    engine.user_types().iter().for_each(|ty| writeln!(text, "{ty:?}").unwrap());
    engine.queues().iter().for_each(|queue: &Arc<Queue>| writeln!(text, "{queue:?}").unwrap());
    writeln!(text, "{:?}", engine.prepared()).unwrap();
    describe_messages(&session, &mut text).await;

    session.ack(&name("q"), &[receipt]).await.unwrap();
    let first = send(&mut session, "q", "repeated", NewMessage { dedup_key: Some("key"), ..Default::default() }).await;
    session.commit().await.unwrap();
    session.finish_prepared("branch", true).await.unwrap();
    site.clock.advance(10 * MINUTE);
    engine.run_due_timers().await.unwrap();
    writeln!(text, "\nThe key is that of {first}. After an ack, COMMIT PREPARED and ten minutes:").unwrap();
    describe_messages(&session, &mut text).await;
    engine.check().await.unwrap();
    text
}

async fn describe_messages(session: &Session, text: &mut String) {
    for table in session.engine().tables() {
        for it in
            scan(session, &table.name, ScanRequest { per_consumer: true, payloads: true, ..Default::default() }).await
        {
            let payload =
                it.payload().map(|bytes| (String::from_utf8_lossy(&bytes[..bytes.len().min(40)]), bytes.len()));
            let place = (&it.queue().name, it.consumer(), it.id(), payload, it.state(), it.attempts());
            let sent = (it.priority(), it.correlation(), it.sender(), it.enqueued_by(), it.enqueued_at(), it.delay());
            let fate = (it.expiration(), it.exception_queue(), it.original_queue(), it.death());
            writeln!(text, "{place:?} {sent:?} {fate:?}").unwrap();
        }
    }
    let stats = session.engine().stats(session.access(), &session.engine().queues()).await.unwrap();
    stats.iter().for_each(|row| writeln!(text, "{row:?}").unwrap());
}
