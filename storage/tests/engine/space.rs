//! Disk space goes back when messages do.

use std::time::Duration;

use pgaq_storage::*;

use crate::support::*;

fn noise(bytes: usize) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    noise
}

/// The bytes of all bodies and payloads in a closed store.
async fn content_bytes(site: &Site) -> usize {
    let db = site.open_raw().await;
    let contents = db.cf_handle("contents").unwrap();
    // Compacting is what would show a single delete that met two puts.
    db.compact_range_cf(contents, None::<&[u8]>, None::<&[u8]>);
    db.iterator_cf(contents, rocksdb::IteratorMode::From(b"b", rocksdb::Direction::Forward))
        .map(|item| item.unwrap().1.len())
        .sum()
}

async fn close(engine: Engine, session: Session) {
    engine.check().await.unwrap();
    engine.close().await.unwrap();
    drop(session);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_idle_run_is_rewritten_around_its_straggler_and_then_freed() {
    let site = Site::new(Tuning::small());
    let (engine, mut session) = site.open_with_queue().await;
    let payload = noise(200);
    enqueue(&mut session, &[payload.as_slice(); 100]).await;
    session.commit().await.unwrap();
    dequeue_payloads(&mut session, 99).await;
    session.commit().await.unwrap();
    site.clock.advance(site.tuning.trim_after);
    engine.run_due_timers().await.unwrap();
    close(engine, session).await;
    assert!((200..400).contains(&content_bytes(&site).await));

    let engine = site.open().await;
    let mut session = connect(&engine);
    assert_eq!(dequeue_payloads(&mut session, 9).await, [payload]);
    session.commit().await.unwrap();
    close(engine, session).await;
    assert_eq!(content_bytes(&site).await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_payload_is_stored_once_for_all_its_subscribers() {
    let site = Site::new(Tuning::small());
    let engine = site.open().await;
    let mut session = connect(&engine);
    session.create_queue_with_table(&name("q"), spec("ENQ_TIME", true), QueueSettings::default()).await.unwrap();
    for number in 0..10 {
        session.add_subscriber(&name("q"), &name(&format!("s{number}")), None).await.unwrap();
    }
    enqueue(&mut session, &[&noise(10_000)]).await;
    session.commit().await.unwrap();
    close(engine, session).await;
    assert!((10_000..10_100).contains(&content_bytes(&site).await));
}

#[tokio::test(flavor = "multi_thread")]
async fn what_a_crashed_transaction_staged_is_deleted_at_the_next_start() {
    let site = Site::new(Tuning { stage_bytes: 10_000, ..Tuning::small() });
    let (engine, mut session) = site.open_with_queue().await;
    enqueue(&mut session, &[noise(1000).as_slice(); 100]).await;
    close(engine, session).await;
    assert!(content_bytes(&site).await > 90_000);

    let engine = site.open().await;
    close(engine.clone(), connect(&engine)).await;
    drop(engine);
    assert_eq!(content_bytes(&site).await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dropped_queue_leaves_nothing() {
    let site = Site::new(Tuning::small());
    let (engine, mut session) = site.open_with_queue().await;
    for (key, delay) in [("a", 0), ("b", 5)] {
        let (correlation, delay) = (Some(key), Duration::from_secs(delay));
        let message = NewMessage { payload: Some(b"payload"), correlation, delay, ..Default::default() };
        session.enqueue(&name("q"), &[message], EnqueueOptions::default()).await.unwrap();
    }
    session.commit().await.unwrap();
    session.drop_queue(&name("q"), true).await.unwrap();
    engine.run_due_timers().await.unwrap();
    close(engine, session).await;

    assert_eq!(content_bytes(&site).await, 0);
    let db = site.open_raw().await;
    let kinds: Vec<u8> = db.iterator(rocksdb::IteratorMode::Start).map(|item| item.unwrap().0[0]).collect();
    assert_eq!(String::from_utf8(kinds).unwrap(), "!#RXX", "the format, the totals, a role and two retired consumers");
}

#[tokio::test(flavor = "multi_thread")]
async fn dedup_keys_leave_the_disk_once_most_have_expired_and_the_others_stay() {
    let site = Site::new(Tuning { reclaim_bytes: 1, ..Tuning::small() });
    let window = QueueSettings::default().dedup_window;
    let send = async |session: &mut Session, prefix: &str, count: usize| {
        let keys: Vec<_> = (0..count).map(|number| format!("{prefix}{number}")).collect();
        let messages: Vec<_> =
            keys.iter().map(|key| NewMessage { dedup_key: Some(key), ..Default::default() }).collect();
        let ids = session.enqueue(&name("q"), &messages, EnqueueOptions::default()).await.unwrap();
        session.commit().await.unwrap();
        ids
    };
    let (engine, mut session) = site.open_with_queue().await;
    send(&mut session, "old", 5000).await;
    close(engine, session).await;

    // A start moves the log into table files.
    let mut young = Vec::new();
    for (step, kept) in [(window - Duration::from_micros(1), 5010), (Duration::from_micros(1), 10), (window, 0)] {
        site.clock.advance(step);
        let engine = site.open().await;
        let mut session = connect(&engine);
        engine.run_due_timers().await.unwrap();
        if kept > 0 {
            young.push(send(&mut session, "young", 10).await);
        }
        close(engine, session).await;
        assert_eq!(check(&site.path(), &mut |_| {}).unwrap().dedup_keys, kept);
    }
    assert_eq!(young[0], young[1]);
}
