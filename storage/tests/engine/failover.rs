//! The log and the store outlive an engine, and serve one engine at a time.

use pgaq_storage::*;

use crate::support::*;

async fn open_storage_with_queue(site: &Site) -> Storage {
    site.open_with_queue().await.0.close().await.unwrap();
    Storage::open(site.config()).await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn storage_takes_one_engine_at_a_time_until_it_is_closed() {
    let site = Site::new(Tuning::small());
    let storage = open_storage_with_queue(&site).await;
    let first = start(&storage).await;
    assert!(matches!(Engine::start(&storage).await, Err(Error::Locked(_))));
    let mut straggler = connect(&first);
    enqueue(&mut straggler, &[b"too late"]).await;
    first.close().await.unwrap();

    let second = start(&storage).await;
    assert!(matches!(straggler.commit().await, Err(Error::Closed)));
    assert!(dequeue_payloads(&mut connect(&second), 1).await.is_empty());
    second.close().await.unwrap();
    storage.close().await.unwrap();
    assert!(matches!(Engine::start(&storage).await, Err(Error::Closed)));
}

#[tokio::test(flavor = "multi_thread")]
async fn rocksdb_goes_on_flushing_after_an_engine_has_closed() {
    // Each engine writes more than the log holds, which it cannot do unless RocksDB flushes.
    let site = Site::new(Tuning { log_bytes: 16 << 10, ..Tuning::small() });
    let storage = open_storage_with_queue(&site).await;
    for _ in 0..3 {
        let engine = start(&storage).await;
        let mut session = connect(&engine);
        for _ in 0..20 {
            enqueue(&mut session, &[&[0; 5000]]).await;
            session.commit().await.unwrap();
        }
        engine.close().await.unwrap();
    }
    storage.close().await.unwrap();
    drop(storage);
    assert_eq!(check(&site.path(), &mut |_| {}).unwrap().messages, 60);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_engine_knows_the_dedup_keys_of_the_last() {
    let site = Site::new(Tuning::small());
    let storage = open_storage_with_queue(&site).await;
    let mut ids = Vec::new();
    for _ in 0..2 {
        let engine = start(&storage).await;
        // This builds the Bloom filter, which alone answers for a key that it takes to be new.
        engine.run_due_timers().await.unwrap();
        let message = NewMessage { dedup_key: Some("key"), ..Default::default() };
        let options = EnqueueOptions { visibility: Visibility::Immediate, ..Default::default() };
        ids.extend(connect(&engine).enqueue(&name("q"), &[message], options).await.unwrap());
        engine.close().await.unwrap();
    }
    assert_eq!(ids[0], ids[1]);
}
