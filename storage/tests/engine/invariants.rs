//! A count that proves wrong stops the engine before the batch that found it is written, so no message is lost to it.

use pgaq_storage::*;

use crate::support::*;

const PAYLOAD: &[u8] = b"claimed twice";
const SUBSCRIBERS: [&str; 2] = ["red", "green"];

/// A number in the value of some kind of key. Each that is used here takes one byte, as do those before it.
#[derive(Clone, Copy)]
struct Count {
    kind: u8,
    byte: usize,
}

/// After the run's sequence number.
const CLAIMS: Count = Count { kind: b'h', byte: 1 };
/// After the numbers of batches, of runs and of ids.
const LIVE_BYTES: Count = Count { kind: b'#', byte: 3 };
/// After the name, which the only consumer of a queue lacks.
const READY: Count = Count { kind: b'C', byte: 1 };

/// Changes a count behind the engine's back, in the last key of its kind, and returns what it was.
async fn plant(site: &Site, Count { kind, byte }: Count, count: u8) -> u8 {
    let db = site.open_raw().await;
    let mut items = db.iterator(rocksdb::IteratorMode::End).map(Result::unwrap);
    let (key, mut value) = items.find(|(key, _)| key[0] == kind).unwrap();
    let old = std::mem::replace(&mut value[byte], count);
    db.put(key, value).unwrap();
    old
}

/// One run with two entries: one for each subscriber, or else one for each of two priorities.
async fn site_with_two_claims(fans_out: bool) -> Site {
    let site = Site::new(Tuning::small());
    let engine = site.open().await;
    let mut session = connect(&engine);
    session.create_queue_with_table(&name("q"), spec("PRIORITY", fans_out), QueueSettings::default()).await.unwrap();
    for subscriber in SUBSCRIBERS.into_iter().filter(|_| fans_out) {
        session.add_subscriber(&name("q"), &name(subscriber), None).await.unwrap();
    }
    let messages = [1, 2].map(|priority| NewMessage { payload: Some(PAYLOAD), priority, ..Default::default() });
    let messages = if fans_out { &messages[..1] } else { &messages[..] };
    session.enqueue(&name("q"), messages, EnqueueOptions::default()).await.unwrap();
    session.commit().await.unwrap();
    engine.close().await.unwrap();
    site
}

/// Dequeues and commits the message of the first or the second entry.
async fn consume(engine: &Engine, entry: usize) -> Result<()> {
    let consumer = engine.queue("q").unwrap().has_named_consumers().then(|| name(SUBSCRIBERS[entry]));
    let mut session = connect(engine);
    let messages = dequeue(&mut session, DequeueOptions { consumer, ..Default::default() }).await.unwrap();
    assert_eq!(Vec::from_iter(messages.iter().map(Message::payload)), [Some(PAYLOAD)]);
    session.commit().await
}

/// Consumes the entries before `fatal`, and requires that one to stop the engine with the log as it was.
async fn assert_stops_at(site: &Site, fatal: usize, complaint: &str) {
    let engine = site.open().await;
    for entry in 0..fatal {
        consume(&engine, entry).await.unwrap();
    }
    let log = || Vec::from_iter(site.files("log").into_iter().map(|(path, _)| std::fs::read(path).unwrap()));
    let before = log();
    assert!(matches!(consume(&engine, fatal).await, Err(Error::Failed(cause)) if cause.contains(complaint)));
    assert!(matches!(engine.failed().await, Error::Damaged(cause) if cause.contains(complaint)));
    assert!(matches!(engine.set_superuser("later", String::new()).await, Err(Error::Failed(_))));
    engine.close().await.unwrap();
    assert!(log() == before, "the log was written to");
}

/// `check` must report the damage, and `salvage` must keep the entries from `first` on, with their payloads.
async fn assert_salvage_keeps(site: &Site, first: usize) {
    assert!(matches!(check(&site.path(), &mut |_| {}), Err(Error::Damaged(_))));
    let salvaged = Site::new(Tuning::small());
    assert_eq!(salvage(&site.path(), &salvaged.path(), &mut |_| {}).unwrap().kept.messages, 2 - first as u64);
    let engine = salvaged.open().await;
    for entry in first..2 {
        consume(&engine, entry).await.unwrap();
    }
    engine.check().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_miscount_of_claims_stops_the_engine_and_loses_no_body() {
    for fans_out in [true, false] {
        let site = site_with_two_claims(fans_out).await;
        assert_eq!(plant(&site, CLAIMS, 0).await, 2);
        assert_stops_at(&site, 0, "fewer claims").await;
        assert_salvage_keeps(&site, 0).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn check_finds_a_stored_count_of_claims_that_is_off_by_one() {
    for claims in [1, 3] {
        let site = site_with_two_claims(true).await;
        assert_eq!(plant(&site, CLAIMS, claims).await, 2);
        assert_salvage_keeps(&site, 0).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_miscount_of_live_bytes_stops_the_engine() {
    let site = site_with_two_claims(false).await;
    assert!(usize::from(plant(&site, LIVE_BYTES, 1).await) > 2 * PAYLOAD.len());
    assert_stops_at(&site, 1, "larger than all runs together").await;
    assert_salvage_keeps(&site, 1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_miscount_of_a_consumers_messages_stops_the_engine() {
    let site = site_with_two_claims(false).await;
    assert_eq!(plant(&site, READY, 1).await, 2);
    let engine = site.open().await;
    let mut session = connect(&engine);
    assert_eq!(dequeue_payloads(&mut session, 2).await, [PAYLOAD; 2]);
    assert!(matches!(session.commit().await, Err(Error::Failed(_))));
    assert!(matches!(engine.failed().await, Error::Damaged(_)));
    engine.close().await.unwrap();
    drop((session, engine));
    assert_salvage_keeps(&site, 0).await;
}
