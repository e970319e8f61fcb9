//! `dbms_aqadm.backup`, which needs a directory and so cannot be a script.

use anyhow::{Result, ensure};
use libtest_mimic::Trial;

use crate::support::{TestServer, trials};

pub fn trials() -> Vec<Trial> {
    trials![it_tells_its_progress_and_keeps_roles_grants_and_types]
}

fn it_tells_its_progress_and_keeps_roles_grants_and_types() -> Result<()> {
    let ((_server, mut superuser), directory) = (super::start()?, tempfile::tempdir()?);
    let (backups, data) = (directory.path().join("backups"), directory.path().join("data"));
    superuser.run("CREATE TYPE coin AS OBJECT (weight NUMBER)")?;
    superuser.run(
        r#"CALL dbms_aqadm.create_queue('owner.purse', queue_payload_type => 'coin');
        CALL dbms_aqadm.grant_queue_privilege('ENQUEUE', 'purse', 'producer');
        CALL dbms_aq.enqueue('purse', '{"weight": 7.50}')"#,
    )?;
    for number in 1..=2 {
        let answer = superuser.query(&format!("CALL dbms_aqadm.backup('{}')", backups.display()))?.ok()?;
        let notices = Vec::from_iter(answer.notices.iter().map(|notice| &*notice.message));
        let is_last = |notice: &str| notice.starts_with(&format!("backup {number} in "));
        ensure!(matches!(notices[..], [first, .., last] if first.ends_with("(0%)") && is_last(last)), "{notices:?}");
    }

    pgaq_storage::restore(&backups, &data, &mut |_| {})?;
    let restored = TestServer::start_with(move |config| config.engine.directory = data.clone())?;
    ensure!(
        restored.connect_with(&[("user", super::OWNER)])?.value("SELECT user_data FROM purse")?
            == r#"{"weight": 7.50}"#
    );
    let mut producer = restored.connect_with(&[("user", super::PRODUCER)])?;
    for (sql, code) in [("CALL dbms_aq.enqueue('purse', '[]')", "22P02"), ("CALL dbms_aq.dequeue('purse')", "42501")] {
        ensure!(producer.query(sql)?.error.is_some_and(|error| error.code == code), "{sql} did not give {code}");
    }
    Ok(())
}
