//! The log's files are overwritten in turn, and a start finds in them exactly what RocksDB lacks.

use std::fs;

use pgaq_storage::*;

use crate::support::*;

const FILE_BYTES: usize = 16 << 10;

fn site() -> Site {
    Site::new(Tuning { log_bytes: FILE_BYTES, prime_log: true, ..Tuning::small() })
}

async fn commit(session: &mut Session, payload: &[u8]) {
    enqueue(session, &[payload]).await;
    session.commit().await.unwrap();
}

async fn queued(site: &Site) -> Vec<Vec<u8>> {
    let engine = site.open().await;
    let messages = scan(&connect(&engine), "q", ScanRequest { payloads: true, ..Default::default() }).await;
    engine.check().await.unwrap();
    engine.close().await.unwrap();
    messages.iter().map(|message| message.payload().unwrap().to_vec()).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn commits_overwrite_files_that_are_there_from_the_start() {
    let site = site();
    let (_engine, mut session) = site.open_with_queue().await;
    let files = site.files("log");
    assert_eq!(Vec::from_iter(files.iter().map(|(_, bytes)| *bytes)), [FILE_BYTES as u64; 3]);
    // This one stretches a file, until that file's next turn.
    commit(&mut session, &[0; 5 * FILE_BYTES]).await;
    for _ in 0..100 {
        commit(&mut session, &[0; 1000]).await;
    }
    assert_eq!(site.files("log"), files);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stop_at_any_point_of_any_lap_loses_nothing() {
    let (site, mut random, mut expected) = (site(), fastrand::Rng::with_seed(1), Vec::new());
    site.open_with_queue().await.0.close().await.unwrap();
    for _ in 0..12 {
        let engine = site.open().await;
        let mut session = connect(&engine);
        for _ in 0..random.usize(1..60) {
            // Some are longer than a file, and than the log's buffer.
            let most = [10, 5000, 5000, 9000, 3 << 20][random.usize(..41) / 10];
            expected.push(vec![random.u8(..); random.usize(..most)]);
            commit(&mut session, expected.last().unwrap()).await;
            if random.u8(..3) > 0 {
                assert!(dequeue_payloads(&mut session, 1).await == [expected.remove(0)]);
                session.commit().await.unwrap();
            }
        }
        engine.close().await.unwrap();
        drop((session, engine));
        assert_eq!(check(&site.path(), &mut |_| {}).unwrap().messages, expected.len() as u64);
        assert!(queued(&site).await == expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_gap_is_damage_although_the_mark_is_before_it() {
    let site = site();
    let (engine, mut session) = site.open_with_queue().await;
    // The mark can be a second behind after a power cut.
    let mark = fs::read(site.path().join("mark")).unwrap();
    commit(&mut session, b"damaged").await;
    commit(&mut session, b"behind it").await;
    engine.close().await.unwrap();
    drop((session, engine));
    fs::write(site.path().join("mark"), mark).unwrap();
    flip_byte_of(&site.files("log")[0].0, "damaged");
    assert!(matches!(site.try_open().await, Err(Error::Damaged(_))));
}

#[tokio::test(flavor = "multi_thread")]
async fn salvage_that_replays_all_of_the_log_brings_nothing_back() {
    let mut random = fastrand::Rng::with_seed(2);
    let mixed: Vec<_> = (0..100).map(|_| random.usize(..3000)).collect();
    // The small message outlasts a lap at the end of its file, and its dequeue does not.
    let with_stale_end = [vec![12_500, 10, 9000], vec![10_000; 9]].concat();
    for (sizes, depth) in [(mixed, 6), (with_stale_end, 1)] {
        let (site, salvaged, mut expected) = (site(), site(), Vec::new());
        let (engine, mut session) = site.open_with_queue().await;
        for (number, bytes) in sizes.into_iter().enumerate() {
            expected.push(vec![number as u8; bytes]);
            commit(&mut session, &expected[expected.len() - 1]).await;
            if expected.len() > depth {
                assert!(dequeue_payloads(&mut session, 1).await == [expected.remove(0)]);
                session.commit().await.unwrap();
            }
        }
        engine.close().await.unwrap();
        drop((session, engine));
        fs::remove_file(site.path().join("rocksdb/CURRENT")).unwrap();
        let kept = salvage(&site.path(), &salvaged.path(), &mut |_| {}).unwrap().kept;
        assert!(kept.messages == depth as u64 && queued(&salvaged).await == expected, "{kept:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn messages_that_come_and_go_unread_never_reach_rocksdb() {
    let site = Site::new(Tuning::small());
    let (engine, mut session) = site.open_with_queue().await;
    for _ in 0..200 {
        commit(&mut session, b"passing").await;
        assert_eq!(dequeue_payloads(&mut session, 1).await, [b"passing"]);
        session.commit().await.unwrap();
    }
    engine.close().await.unwrap();
    drop((session, engine));
    let writes = site.open_raw().await.latest_sequence_number();
    assert!(writes < 100, "{writes}");
}
