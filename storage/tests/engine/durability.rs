//! What is acknowledged is on disk, and a store that has lost any of it says so.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use pgaq_storage::*;

use crate::support::*;

/// Leaves twenty commits in the log, each with a payload that can be found there. Returns the log.
async fn twenty_commits(site: &Site) -> std::path::PathBuf {
    let (engine, mut session) = site.open_with_queue().await;
    for number in 0..20 {
        enqueue(&mut session, &[format!("payload {number:02}").as_bytes()]).await;
        session.commit().await.unwrap();
    }
    engine.close().await.unwrap();
    site.files("log").remove(0).0
}

#[tokio::test(flavor = "multi_thread")]
async fn damage_in_the_middle_of_the_log_is_reported_and_left_as_it_is() {
    let site = Site::new(Tuning::small());
    let log = twenty_commits(&site).await;
    flip_byte_of(&log, "payload 10");
    for _ in 0..2 {
        let error = site.try_open().await.err().unwrap();
        assert!(matches!(&error, Error::Damaged(text) if text.contains("were acknowledged")), "{error}");
    }
    flip_byte_of(&log, "qayload 10");
    assert_eq!(dequeue_payloads(&mut connect(&site.open().await), 100).await.len(), 20);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_torn_last_write_is_not_damage() {
    let site = Site::new(Tuning::small());
    let (engine, mut session) = site.open_with_queue().await;
    enqueue(&mut session, &[b"acknowledged"]).await;
    session.commit().await.unwrap();
    let mark = fs::read(site.path().join("mark")).unwrap();
    enqueue(&mut session, &[b"torn"]).await;
    session.commit().await.unwrap();
    engine.close().await.unwrap();
    drop((session, engine));

    // As a power cut during the last sync leaves things.
    fs::write(site.path().join("mark"), mark).unwrap();
    flip_byte_of(&site.files("log")[0].0, "torn");
    assert_eq!(dequeue_payloads(&mut connect(&site.open().await), 100).await, [b"acknowledged"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_newer_format_is_refused() {
    let site = Site::new(Tuning::small());
    site.open().await.close().await.unwrap();
    let db = site.open_raw().await;
    db.put(b"!", [FORMAT_VERSION as u8 + 1]).unwrap();
    drop(db);
    let error = site.try_open().await.err().unwrap();
    assert!(matches!(error, Error::NewerFormat { found, supported: FORMAT_VERSION } if found == FORMAT_VERSION + 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_directory_serves_one_engine() {
    let site = Site::new(Tuning::small());
    let _first = site.open().await;
    assert!(matches!(site.try_open().await, Err(Error::Locked(_))));
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_failed_write_nothing_is_acknowledged() {
    let failing = Arc::new(AtomicBool::new(false));
    let fails = failing.clone();
    let hook =
        move || if fails.swap(false, Ordering::SeqCst) { Err(std::io::Error::other("disk gone")) } else { Ok(()) };
    let site = Site::new(Tuning { write_hook: Some(Arc::new(hook)), ..Tuning::small() });
    let (engine, mut session) = site.open_with_queue().await;
    failing.store(true, Ordering::SeqCst);
    for _ in 0..2 {
        enqueue(&mut session, &[b"refused"]).await;
        assert!(matches!(session.commit().await, Err(Error::Failed(cause)) if cause.contains("disk gone")));
    }
    assert!(matches!(engine.failed().await, Error::Failed(_)));
    assert!(dequeue_payloads(&mut session, 1).await.is_empty());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_stalled_sync_hides_its_commit_holds_up_no_reader_and_gathers_the_next_batch() {
    let stalling = Arc::new(AtomicBool::new(false));
    let (entered, mut has_entered) = tokio::sync::mpsc::unbounded_channel();
    let (resume, resumed) = mpsc::channel();
    let (stalls, resumed) = (stalling.clone(), Mutex::new(resumed));
    let hook = move || {
        if stalls.swap(false, Ordering::SeqCst) {
            entered.send(()).unwrap();
            resumed.lock().unwrap().recv().unwrap()
        }
        Ok(())
    };
    let site = Site::new(Tuning { write_hook: Some(Arc::new(hook)), ..Tuning::small() });
    let (engine, mut first) = site.open_with_queue().await;
    enqueue(&mut first, &[b"old"]).await;
    first.commit().await.unwrap();

    let syncs = engine.syncs();
    stalling.store(true, Ordering::SeqCst);
    enqueue(&mut first, &[b"new"]).await;
    let stalled = tokio::spawn(async move { first.commit().await });
    has_entered.recv().await;
    let mut reader = connect(&engine);
    let reading = tokio::spawn(async move {
        // Only a runtime that still drives its timers and sockets gets past this.
        tokio::time::sleep(std::time::Duration::from_nanos(1)).await;
        (scan(&reader, "q", ScanRequest::default()).await.len(), dequeue_payloads(&mut reader, 10).await, reader)
    });
    let (rows, payloads, _reader) = reading.await.unwrap();
    assert_eq!((rows, payloads), (1, vec![b"old".to_vec()]));

    let mut sessions: Vec<_> = (0..8).map(|_| connect(&engine)).collect();
    for session in &mut sessions {
        enqueue(session, &[b"batched"]).await;
    }
    let mut commits = Box::pin(futures::future::try_join_all(sessions.iter_mut().map(Session::commit)));
    assert!(futures::poll!(&mut commits).is_pending() && !stalled.is_finished());
    resume.send(()).unwrap();
    stalled.await.unwrap().unwrap();
    commits.await.unwrap();
    assert_eq!(engine.syncs(), syncs + 2);
}
