//! Verification, salvage, backups and a nearly full disk.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use pgaq_storage::*;

use crate::support::*;

const MESSAGES: usize = 3000;

fn payload(number: usize) -> Vec<u8> {
    format!("payload {number:05} {:x<200}", "").into_bytes()
}

/// Commits ten messages at a time. The next start moves them from the log into table files.
async fn fill(site: &Site) {
    let (engine, mut session) = site.open_with_queue().await;
    for first in (0..MESSAGES).step_by(10) {
        let payloads: Vec<_> = (first..first + 10).map(payload).collect();
        enqueue(&mut session, &payloads.iter().map(Vec::as_slice).collect::<Vec<_>>()).await;
        session.commit().await.unwrap();
    }
    engine.close().await.unwrap();
}

fn every_byte(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| every_byte(&entry.unwrap().path())).collect(),
        Err(_) => [(path.to_owned(), fs::read(path).unwrap())].into(),
    }
}

/// Returns the numbers of the messages that salvage did not recover, and what it said.
async fn salvage_losses(site: &Site) -> (Vec<usize>, Vec<String>) {
    let before = every_byte(&site.path());
    assert!(matches!(check(&site.path(), &mut |_| {}), Err(Error::Damaged(_))));
    let new = Site::new(Tuning::small());
    let salvaged = salvage(&site.path(), &new.path(), &mut |_| {}).unwrap();
    assert!(every_byte(&site.path()) == before, "the damaged store was changed");
    let (session, mut payloads) = (connect(&new.open().await), Vec::new());
    for table in session.engine().tables() {
        let messages = scan(&session, &table.name, ScanRequest { payloads: true, ..Default::default() }).await;
        assert!(messages.is_sorted_by_key(Message::payload));
        payloads.extend(messages.iter().map(|message| message.payload().unwrap().to_vec()));
    }
    assert_eq!(payloads.len() as u64, salvaged.kept.messages);
    let mut found: BTreeSet<_> = payloads.into_iter().collect();
    let missing = (0..MESSAGES).filter(|number| !found.remove(&payload(*number))).collect();
    assert_eq!(found, BTreeSet::new());
    (missing, salvaged.lost)
}

#[tokio::test(flavor = "multi_thread")]
async fn salvage_keeps_the_commits_on_both_sides_of_damage_in_the_log() {
    let site = Site::new(Tuning::small());
    fill(&site).await;
    assert_eq!(check(&site.path(), &mut |_| {}).unwrap().messages, MESSAGES as u64);
    flip_byte_of(&site.files("log").remove(0).0, "payload 01500");
    let (missing, lost) = salvage_losses(&site).await;
    assert_eq!(missing, Vec::from_iter(1500..1510));
    assert!(lost[0].contains("were acknowledged"), "{lost:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_damaged_body_is_never_served_and_salvage_names_its_messages() {
    let site = Site::new(Tuning::small());
    fill(&site).await;
    site.open().await.close().await.unwrap();
    flip_byte_of(&site.files("sst").into_iter().max_by_key(|(_, bytes)| *bytes).unwrap().0, "payload 01500");
    let engine = site.open().await;
    let outcome = dequeue(&mut connect(&engine), DequeueOptions { limit: MESSAGES, ..Default::default() }).await;
    assert!(matches!(outcome, Err(Error::Damaged(_))));
    engine.close().await.unwrap();
    drop(engine);

    let (missing, lost) = salvage_losses(&site).await;
    assert!(missing.contains(&1500) && missing.len() < 100, "{missing:?}");
    assert_eq!(lost.iter().filter(|loss| loss.starts_with("Message ")).count(), missing.len());
}

#[tokio::test(flavor = "multi_thread")]
async fn salvage_finds_every_message_although_a_block_of_the_index_is_damaged() {
    for (offset, strays) in [(10, MESSAGES..MESSAGES + 1), (6000, 1..MESSAGES / 2)] {
        let site = Site::new(Tuning::small());
        fill(&site).await;
        site.open().await.close().await.unwrap();
        let (index, _) =
            site.files("sst").into_iter().filter(|(_, bytes)| *bytes > 10_000).min_by_key(|(_, bytes)| *bytes).unwrap();
        let mut bytes = fs::read(&index).unwrap();
        bytes[offset] ^= 1;
        fs::write(index, bytes).unwrap();
        let (missing, lost) = salvage_losses(&site).await;
        assert_eq!(missing, [0; 0]);
        let found = lost.iter().find_map(|loss| loss.split_once(" messages have lost their queue")).unwrap().0;
        assert!(strays.contains(&found.parse().unwrap()), "{lost:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_missing_mark_or_list_of_files_is_damage_that_costs_no_message() {
    for file in ["mark", "rocksdb/CURRENT"] {
        let site = Site::new(Tuning::small());
        fill(&site).await;
        fs::remove_file(site.path().join(file)).unwrap();
        assert!(matches!(site.try_open().await, Err(Error::Damaged(_))), "{file}");
        assert_eq!(salvage_losses(&site).await.0, [0; 0]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_list_of_files_that_is_cut_short_is_rebuilt() {
    let site = Site::new(Tuning::small());
    fill(&site).await;
    site.open().await.close().await.unwrap();
    let current = fs::read_to_string(site.path().join("rocksdb/CURRENT")).unwrap();
    let list = fs::File::options().write(true).open(site.path().join("rocksdb").join(current.trim())).unwrap();
    list.set_len(list.metadata().unwrap().len() / 2).unwrap();
    assert_eq!(salvage_losses(&site).await.0, [0; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn check_finds_each_kind_of_key_that_is_missing() {
    for (family, kind) in [
        ("default", b'e'),
        ("default", b'h'),
        ("default", b'c'),
        ("default", b't'),
        ("contents", b'b'),
        ("contents", b'p'),
    ] {
        let site = Site::new(tiny());
        let (engine, mut session) = site.open_with_queue().await;
        let expiration = Some(std::time::Duration::from_secs(60));
        let message = NewMessage { payload: Some(&[0; 99]), correlation: Some("c"), expiration, ..Default::default() };
        session.enqueue(&name("q"), &[message], EnqueueOptions::default()).await.unwrap();
        session.commit().await.unwrap();
        engine.close().await.unwrap();
        drop((session, engine));

        let db = site.open_raw().await;
        let family = db.cf_handle(family).unwrap();
        db.delete_range_cf(family, [kind], [kind + 1]).unwrap();
        drop(db);
        assert!(matches!(check(&site.path(), &mut |_| {}), Err(Error::Damaged(_))), "{}", kind as char);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_newest_backup_is_restored_and_a_damaged_one_is_never_served() {
    let (site, backups) = (Site::new(Tuning { prime_log: true, ..Tuning::small() }), tempfile::tempdir().unwrap());
    let (_engine, mut session) = site.open_with_queue().await;
    for number in 1..=2 {
        enqueue(&mut session, &[&payload(number)]).await;
        session.commit().await.unwrap();
        assert_eq!(session.backup(backups.path(), &mut |_| {}).await.unwrap().number, number as u32);
    }
    assert!(matches!(session.backup(&site.path().join("in"), &mut |_| {}).await, Err(Error::Unusable { .. })));
    let new = Site::new(Tuning::small());
    assert_eq!(restore(backups.path(), &new.path(), &mut |_| {}).unwrap().number, 2);
    assert!(matches!(restore(backups.path(), &new.path(), &mut |_| {}), Err(Error::Unusable { .. })));
    assert_eq!(dequeue_payloads(&mut connect(&new.open().await), 9).await, [payload(1), payload(2)]);

    let table = backups.path().join("shared_checksum").read_dir().unwrap().next().unwrap().unwrap().path();
    flip_byte_of(&table, "rocksdb.");
    let new = Site::new(Tuning::small());
    assert!(matches!(restore(backups.path(), &new.path(), &mut |_| {}), Err(Error::Damaged(_))));
    assert!(matches!(new.try_open().await, Err(Error::Unusable { .. })));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_low_disk_refuses_only_enqueues() {
    let mut site = Site::new(Tuning::small());
    fill(&site).await;
    site.limits.free_disk_bytes = u64::MAX;
    let mut session = connect(&site.open().await);
    let refused = session.enqueue(&name("q"), &[NewMessage::default()], EnqueueOptions::default()).await;
    assert!(matches!(refused, Err(Error::DiskFull { .. })));
    assert_eq!(dequeue_payloads(&mut session, 1).await, [payload(0)]);
    session.commit().await.unwrap();
    assert_eq!(session.purge(&name("q"), None, false).await.unwrap(), MESSAGES as u64 - 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_that_has_lost_a_column_family_is_refused() {
    let site = Site::new(Tuning::small());
    fill(&site).await;
    site.open_raw().await.drop_cf("dedup").unwrap();
    assert!(matches!(site.try_open().await, Err(Error::Damaged(_))));
    assert_eq!(salvage_losses(&site).await.0, [0; 0]);
}
