//! Narrow races, each forced by a hook that runs in the middle of a call.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;

use pgaq_storage::*;
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use crate::support::*;

const SECOND: Duration = Duration::from_secs(1);

async fn commit(session: &mut Session, messages: &[NewMessage<'_>]) {
    session.enqueue(&name("q"), messages, EnqueueOptions::default()).await.unwrap();
    session.commit().await.unwrap();
}

/// Tries to take a message at each alert, and notes how many it got.
struct Taker(Mutex<(Option<Session>, Vec<usize>)>);

impl Observer for Taker {
    fn messages_ready(&self, _: &Ready<'_>) {
        let Some(mut session) = self.0.lock().unwrap().0.take() else { return };
        let handle = Handle::current();
        let take = async move {
            let taken = tokio::time::timeout(20 * SECOND, dequeue_payloads(&mut session, 1)).await;
            taken.map_or(0, |payloads| payloads.len())
        };
        let taken = block_in_place(|| handle.block_on(take));
        self.0.lock().unwrap().1.push(taken);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_delayed_message_can_be_taken_as_soon_as_its_alert_is_sent() {
    let site = Site::new(Tuning::small());
    let (engine, mut session) = site.open_with_queue().await;
    commit(&mut session, &[NewMessage { delay: SECOND, payload: Some(b"due"), ..Default::default() }]).await;
    let taker = Arc::new(Taker(Mutex::new((Some(session), Vec::new()))));
    engine.observe(taker.clone());
    site.clock.advance(SECOND);
    engine.run_due_timers().await.unwrap();
    assert_eq!(taker.0.lock().unwrap().1, [1]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_locker_sees_a_message_that_was_let_go_just_after_it_was_skipped() {
    let site = Site::new(Tuning::small());
    let (engine, mut locker) = site.open_with_queue().await;
    let ids = enqueue(&mut locker, &[b"let go", b"free"]).await;
    locker.commit().await.unwrap();
    let lock = DequeueOptions { mode: Mode::Locked, navigation: Navigation::Next, ..Default::default() };
    let mut holder = connect(&engine);
    dequeue(&mut holder, lock.clone()).await.unwrap();

    let holder = Mutex::new(Some(holder));
    let lets_go = move |_: &Message| {
        holder.lock().unwrap().take();
        true
    };
    let options = DequeueOptions { condition: Some(Arc::new(Test("lets go".into(), lets_go))), ..lock };
    for expected in [Some(ids[1]), Some(ids[0]), None] {
        assert_eq!(dequeue(&mut locker, options.clone()).await.unwrap().first().map(Message::id), expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_locker_starts_over_if_more_are_let_go_during_its_search_than_are_remembered() {
    let site = Site::new(Tuning { window_entries: 2, ..Tuning::small() });
    let (engine, mut locker) = site.open_with_queue().await;
    let mut ids = Vec::new();
    for _ in 0..6 {
        ids.extend(enqueue(&mut locker, &[b"message"]).await);
        locker.commit().await.unwrap();
    }
    let lock = DequeueOptions { mode: Mode::Locked, navigation: Navigation::Next, ..Default::default() };
    let mut holder = connect(&engine);
    dequeue(&mut holder, DequeueOptions { limit: 5, ..lock.clone() }).await.unwrap();

    let holder = Mutex::new(Some(holder));
    let lets_go = move |_: &Message| {
        holder.lock().unwrap().take();
        true
    };
    let options = DequeueOptions { condition: Some(Arc::new(Test("lets go".into(), lets_go))), ..lock };
    for expected in [5, 0, 1, 2, 3, 4] {
        assert_eq!(dequeue(&mut locker, options.clone()).await.unwrap().first().map(Message::id), Some(ids[expected]));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_browser_sees_a_message_that_became_ready_under_a_hold_before_a_later_one() {
    let site = Site::new(Tuning::small());
    let (engine, mut session) = site.open_with_queue().await;
    let ids = enqueue(&mut session, &[b"given back", b"first"]).await;
    session.commit().await.unwrap();
    let leased = dequeue(&mut session, DequeueOptions { lease: Some(SECOND), ..Default::default() }).await.unwrap();
    let (mut browser, mut seen) = (connect(&engine), Vec::new());
    let next = || DequeueOptions { mode: Mode::Browse, navigation: Navigation::Next, ..Default::default() };
    seen.extend(dequeue(&mut browser, next()).await.unwrap());

    // Left unpolled, the nack keeps its hold although its commit has been published.
    let (mut worker, queue, receipt) = (connect(&engine), name("q"), leased[0].receipt().unwrap());
    let mut nack = Box::pin(futures::future::maybe_done(async { worker.nack(&queue, &receipt, None).await.unwrap() }));
    let _ = futures::poll!(&mut nack);
    let later = enqueue(&mut session, &[b"later"]).await;
    session.commit().await.unwrap();
    seen.extend(dequeue(&mut browser, next()).await.unwrap());
    nack.await;
    seen.extend(dequeue(&mut browser, next()).await.unwrap());
    assert_eq!(seen.iter().map(Message::id).collect::<Vec<_>>(), [ids[1], ids[0], later[0]]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_purge_takes_what_falls_due_or_expires_under_it_and_nothing_newer() {
    let site = Site::new(Tuning::small());
    let (engine, mut session) = site.open_with_queue().await;
    let plain = NewMessage::default();
    commit(&mut session, &[NewMessage { delay: SECOND, ..plain }, NewMessage { expiration: Some(SECOND), ..plain }])
        .await;
    let (clock, other) = (site.clock.clone(), Mutex::new(Some(connect(&engine))));
    let meddle = move |_: &Message| {
        if let Some(mut other) = other.lock().unwrap().take() {
            clock.advance(SECOND);
            Handle::current().block_on(async {
                other.engine().run_due_timers().await.unwrap();
                commit(&mut other, &[NewMessage { priority: 9, ..plain }]).await;
            });
        }
        true
    };
    assert_eq!(session.purge(&name("q"), Some(Arc::new(Test("meddle".into(), meddle))), false).await.unwrap(), 2);
    let left = scan(&session, "q", ScanRequest::default()).await;
    assert_eq!(left.iter().map(Message::priority).collect::<Vec<_>>(), [9]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stop_ends_the_wait_of_a_transaction_that_it_waits_for() {
    let site = Site::new(Tuning::small());
    let (engine, mut worker) = site.open_with_queue().await;
    commit(&mut worker, &[NewMessage::default()]).await;
    dequeue(&mut worker, DequeueOptions::default()).await.unwrap();
    let working = tokio::spawn(async move {
        let outcome = dequeue(&mut worker, DequeueOptions { wait: Wait::Forever, ..Default::default() }).await;
        worker.commit().await.unwrap();
        outcome.map(drop)
    });
    engine.waiters_reach(1).await;
    connect(&engine).stop_queue(&name("q"), Directions::BOTH, true).await.unwrap();
    assert!(matches!(working.await.unwrap(), Err(Error::DequeueStopped(_))));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_condition_is_cancelled_within_a_run() {
    let site = Site::new(Tuning::small());
    let (_engine, mut session) = site.open_with_queue().await;
    commit(&mut session, &[NewMessage::default(); 128]).await;
    let (calls, interrupt) = (Arc::new(AtomicUsize::new(0)), session.interrupt().clone());
    let counted = calls.clone();
    let cancel = move |_: &Message| {
        counted.fetch_add(1, Ordering::SeqCst);
        interrupt.fire(Interruption::Cancelled);
        false
    };
    let options = DequeueOptions { condition: Some(Arc::new(Test("cancel".into(), cancel))), ..Default::default() };
    assert!(matches!(dequeue(&mut session, options).await, Err(Error::Interrupted(Interruption::Cancelled))));
    assert_eq!(calls.load(Ordering::SeqCst), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_prepared_transaction_is_listed_until_its_end_is_durable() {
    let (watched, listed) = (Arc::new(Mutex::new(None::<Engine>)), Arc::new(AtomicUsize::new(0)));
    let (hooked, counted) = (watched.clone(), listed.clone());
    let hook = move || {
        hooked.lock().unwrap().take().inspect(|engine| counted.store(engine.prepared().len(), Ordering::SeqCst));
        Ok(())
    };
    let site = Site::new(Tuning { write_hook: Some(Arc::new(hook)), ..Tuning::small() });
    let (engine, mut first) = site.open_with_queue().await;
    enqueue(&mut first, &[b"once"]).await;
    first.prepare("branch").await.unwrap();
    *watched.lock().unwrap() = Some(engine.clone());
    let mut second = connect(&engine);
    let outcomes = tokio::join!(first.finish_prepared("branch", true), second.finish_prepared("branch", true));
    assert!(matches!(outcomes, (Ok(()), Err(Error::NoSuchPrepared(_)))));
    assert_eq!((listed.load(Ordering::SeqCst), engine.prepared().len()), (1, 0));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_lease_that_is_extended_as_it_ends_can_be_acknowledged_at_once() {
    let gate = Arc::new(Mutex::new(None::<Arc<Barrier>>));
    let hooked = gate.clone();
    let hook = move || {
        // Once to say that the write has begun, and again to go on with it.
        if let Some(barrier) = hooked.lock().unwrap().take() {
            barrier.wait();
            barrier.wait();
        }
        Ok(())
    };
    let site = Site::new(Tuning { write_hook: Some(Arc::new(hook)), ..Tuning::small() });
    let (engine, mut session) = site.open_with_queue().await;
    commit(&mut session, &[NewMessage::default()]).await;
    let leased = dequeue(&mut session, DequeueOptions { lease: Some(SECOND), ..Default::default() }).await.unwrap();

    let (mut worker, receipt, barrier) = (connect(&engine), leased[0].receipt().unwrap(), Arc::new(Barrier::new(2)));
    *gate.lock().unwrap() = Some(barrier.clone());
    let work = tokio::spawn(async move {
        worker.extend_lease(&name("q"), &receipt, 60 * SECOND).await?;
        worker.ack(&name("q"), &[&receipt]).await
    });
    barrier.wait();
    // Left unpolled, the timers keep their hold on what they read as an expired lease.
    site.clock.advance(SECOND);
    let mut timers = Box::pin(futures::future::maybe_done(engine.run_due_timers()));
    let _ = futures::poll!(&mut timers);
    barrier.wait();
    commit(&mut session, &[NewMessage::default()]).await;
    commit(&mut session, &[NewMessage::default()]).await;
    timers.await;
    work.await.unwrap().unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_dedup_key_is_missed_while_its_filter_is_built() {
    let site = Site::new(Tuning { bloom_bytes: 4096, ..Tuning::small() });
    let send = async |session: &mut Session, batch: usize| {
        let keys: Vec<_> = (0..200).map(|number| format!("{number}-{batch}")).collect();
        let messages: Vec<_> =
            keys.iter().map(|key| NewMessage { dedup_key: Some(key), ..Default::default() }).collect();
        let options = EnqueueOptions { visibility: Visibility::Immediate, ..Default::default() };
        session.enqueue(&name("q"), &messages, options).await.unwrap()
    };
    let (mut engine, mut session) = site.open_with_queue().await;
    let mut ids = Vec::new();
    for _ in 0..3 {
        // Each start scans the keys, while these are being committed.
        for _ in 0..30 {
            ids.push(send(&mut session, ids.len()).await);
        }
        engine.run_due_timers().await.unwrap();
        for (batch, first) in ids.iter().enumerate() {
            assert!(send(&mut session, batch).await == *first, "a key of batch {batch} was stored twice");
        }
        engine.close().await.unwrap();
        drop((session, engine));
        engine = site.open().await;
        session = connect(&engine);
    }
}
