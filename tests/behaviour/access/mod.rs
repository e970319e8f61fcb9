//! Who may do what: every routine and every relation, tried as every kind of role.
//!
//! Both lists come from the server's catalogs, so one that is added without a row here fails the test.

mod backup;
mod relations;
mod routines;

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use libtest_mimic::Trial;

use crate::support::{Client, PASSWORD, TestServer};

/// Owns the queue `vault`.
const OWNER: &str = "owner";
/// Has ENQUEUE on it.
const PRODUCER: &str = "producer";
/// Has DEQUEUE on it.
const CONSUMER: &str = "consumer";
/// Has MANAGE_ANY.
const MANAGER: &str = "manager";
const STRANGER: &str = "stranger";
const SUPERUSER: &str = "postgres";

type Roles = &'static [&'static str];

const EVERYONE: Roles = &[OWNER, PRODUCER, CONSUMER, MANAGER, STRANGER, SUPERUSER];
const GRANTEES: Roles = &[OWNER, PRODUCER, CONSUMER, MANAGER, SUPERUSER];
const WRITERS: Roles = &[OWNER, PRODUCER, MANAGER, SUPERUSER];
const READERS: Roles = &[OWNER, CONSUMER, MANAGER, SUPERUSER];
const MANAGERS: Roles = &[OWNER, MANAGER, SUPERUSER];

/// A started queue with a subscriber, its grants, and two messages.
const VAULT: &str = "
    CALL dbms_aqadm.create_queue_table('owner.vault', multiple_consumers => true, comment => 'the strongroom');
    CALL dbms_aqadm.create_queue('vault', 'vault');
    CALL dbms_aqadm.start_queue('vault');
    CALL dbms_aqadm.add_subscriber('vault', 'red');
    CALL dbms_aqadm.grant_queue_privilege('ENQUEUE', 'vault', 'producer');
    CALL dbms_aqadm.grant_queue_privilege('DEQUEUE', 'vault', 'consumer');
    CALL dbms_aq.enqueue_array('vault', ARRAY['gold', 'silver'])";

pub fn trials() -> Vec<Trial> {
    [routines::trials(), relations::trials(), backup::trials()].into_iter().flatten().collect()
}

/// A server with the roles, and a superuser's connection to it.
fn start() -> Result<(TestServer, Client)> {
    let server = TestServer::start()?;
    let mut superuser = server.connect()?;
    for role in EVERYONE.iter().filter(|role| **role != SUPERUSER) {
        superuser.run(&format!("CREATE ROLE {role} PASSWORD '{PASSWORD}'"))?;
    }
    superuser.run("CALL dbms_aqadm.grant_system_privilege('MANAGE_ANY', 'manager')")?;
    Ok((server, superuser))
}

fn connect_everyone(server: &TestServer) -> Result<Vec<(&'static str, Client)>> {
    EVERYONE.iter().map(|&role| Ok((role, server.connect_with(&[("user", role)])?))).collect()
}

/// Fails unless the table has a row for each name that the query lists, and for no other.
fn covers<'a>(rows: impl Iterator<Item = &'a str>, superuser: &mut Client, query: &str) -> Result<()> {
    let listed = superuser.run(query)?.concat();
    let (listed, rows): (BTreeSet<&str>, BTreeSet<&str>) =
        (listed.iter().map(|name| &**name).collect(), rows.collect());
    let (new, gone) = (Vec::from_iter(listed.difference(&rows)), Vec::from_iter(rows.difference(&listed)));
    ensure!(new.is_empty(), "tests/behaviour/access has no row that says who may use {new:?}");
    ensure!(gone.is_empty(), "tests/behaviour/access has rows for {gone:?}, which the catalog does not list");
    Ok(())
}
