//! Each routine as each role, by CALL, by SELECT and from a block. A refused call must also change nothing.

use anyhow::{Context, Result, ensure};
use libtest_mimic::Trial;

use super::*;
use crate::support::trial;

const ANY_OWNER: Roles = &[MANAGER, SUPERUSER];
const STOP: &str = "CALL dbms_aqadm.stop_queue('vault')";

/// A routine, its arguments, what the superuser does first, and who may call it.
const CALLS: &[(&str, &str, &str, Roles)] = &[
    ("dbms_aq.enqueue", "'vault', 'x'", "", WRITERS),
    ("dbms_aq.enqueue", "'owner.vault', NULL, NULL, 'FF'", "", WRITERS),
    ("dbms_aq.enqueue_array", "'vault', ARRAY['x'], visibility => 0", "", WRITERS),
    ("dbms_aq.dequeue", "'vault', consumer_name => 'red'", "", READERS),
    ("dbms_aq.dequeue", "'vault', consumer_name => 'red', dequeue_mode => 1, deq_condition => 'true'", "", READERS),
    ("dbms_aq.dequeue", "'aq$_vault_e', wait => 0", "", READERS),
    ("dbms_aq.dequeue_array", "'vault', 9, consumer_name => 'red', lease => 60", "", READERS),
    ("dbms_aq.listen", "ARRAY['vault:red']", "", READERS),
    ("dbms_aq.ack", "'vault', '{receipt}'", "", READERS),
    ("dbms_aq.nack", "'vault', '{receipt}'", "", READERS),
    ("dbms_aq.extend_lease", "'vault', '{receipt}', 90", "", READERS),
    ("dbms_aqadm.create_queue_table", "'new'", "", EVERYONE),
    ("dbms_aqadm.create_queue_table", "'owner.new'", "", MANAGERS),
    ("dbms_aqadm.create_queue", "'new'", "", EVERYONE),
    ("dbms_aqadm.create_queue", "'postgres.new'", "", ANY_OWNER),
    ("dbms_aqadm.create_queue", "'new', 'vault'", "", MANAGERS),
    ("dbms_aqadm.create_transactional_event_queue", "'new'", "", EVERYONE),
    ("dbms_aqadm.create_transactional_event_queue", "'owner.new'", "", MANAGERS),
    ("dbms_aqadm.create_sharded_queue", "'owner.new'", "", MANAGERS),
    ("dbms_aqadm.alter_queue", "'vault', max_retries => 0", "", MANAGERS),
    ("dbms_aqadm.start_queue", "'vault'", STOP, MANAGERS),
    ("dbms_aqadm.stop_queue", "'vault'", "", MANAGERS),
    ("dbms_aqadm.drop_queue", "'vault', if_exists => true", STOP, MANAGERS),
    ("dbms_aqadm.drop_queue", "'owner.vault', force => true, if_exists => true", "", MANAGERS),
    ("dbms_aqadm.drop_transactional_event_queue", "'vault', true", "", MANAGERS),
    ("dbms_aqadm.drop_sharded_queue", "'vault'", STOP, MANAGERS),
    ("dbms_aqadm.drop_queue_table", "'vault', true", "", MANAGERS),
    ("dbms_aqadm.add_subscriber", "'vault', 'blue', 'priority = 1'", "", MANAGERS),
    ("dbms_aqadm.alter_subscriber", "'vault', 'red', 'false'", "", MANAGERS),
    ("dbms_aqadm.remove_subscriber", "'vault', 'red'", "", MANAGERS),
    ("dbms_aqadm.purge_queue_table", "'vault', NULL", "", MANAGERS),
    ("dbms_aqadm.redrive", "'vault'", "", MANAGERS),
    ("dbms_aqadm.grant_queue_privilege", "'ALL', 'vault', 'stranger'", "", MANAGERS),
    ("dbms_aqadm.revoke_queue_privilege", "'DEQUEUE', 'vault', 'consumer'", "", MANAGERS),
    ("dbms_aqadm.grant_system_privilege", "'MANAGE_ANY', 'manager'", "", &[SUPERUSER]),
    ("dbms_aqadm.revoke_system_privilege", "'DEQUEUE_ANY', 'stranger'", "", &[SUPERUSER]),
    ("dbms_aqadm.backup", "'{directory}'", "", &[SUPERUSER]),
];

const MANNERS: [(&str, &str); 3] = [
    ("by_call", "CALL {call}"),
    ("by_select", "SELECT * FROM {call}"),
    ("in_a_block", "BEGIN FOR r IN (SELECT * FROM {call}) LOOP NULL; END LOOP; END;"),
];

const CLEAR: &str = "SELECT count(dbms_aqadm.drop_queue_table(queue_table, true)) FROM dba_queue_tables";
const LEASE: &str = "SELECT receipt FROM dbms_aq.dequeue('vault', consumer_name => 'red', lease => 60)";
/// Its deadline has passed, so it goes to the exception queue when the timers next run.
const DOOMED: &str = "CALL dbms_aq.enqueue('vault', 'lead', expiration => 0)";
const STATE: &str = "SELECT * FROM dba_queue_tables; SELECT * FROM dba_queues; SELECT * FROM dba_queue_subscribers;
    SELECT * FROM queue_privileges; SELECT * FROM dba_sys_privs; SELECT * FROM aq$vault; SELECT * FROM aq.holds";

pub fn trials() -> Vec<Trial> {
    let each =
        MANNERS.map(|(name, manner)| trial(format!("behaviour::access::routines::{name}"), move || try_all(manner)));
    each.into_iter().chain([trial("access::routines::each_has_a_row", each_has_a_row)]).collect()
}

fn each_has_a_row() -> Result<()> {
    let (_server, mut superuser) = start()?;
    let query = "SELECT nspname || '.' || proname FROM pg_proc JOIN pg_namespace n ON n.oid = pronamespace
        WHERE prokind = 'p'";
    covers(CALLS.iter().map(|(routine, ..)| *routine), &mut superuser, query)
}

fn try_all(manner: &str) -> Result<()> {
    let ((server, mut superuser), directory) = (start()?, tempfile::tempdir()?);
    let mut everyone = connect_everyone(&server)?;
    for (routine, arguments, first, allowed) in CALLS {
        let mut untouched = None;
        for (role, client) in &mut everyone {
            let (receipt, before) = untouched.take().map_or_else(|| reset(&server, &mut superuser, first), Ok)?;
            let arguments = arguments.replace("{receipt}", &receipt);
            let arguments = arguments.replace("{directory}", &directory.path().to_string_lossy());
            let sql = manner.replace("{call}", &format!("{routine}({arguments})"));
            let answer = client.query(&sql)?;
            if allowed.contains(role) {
                answer.ok().with_context(|| format!("{role} was refused {sql}"))?;
                continue;
            }
            let refused = answer.error.as_ref().is_some_and(|error| error.code == "42501");
            ensure!(refused && answer.rows.is_empty(), "{role} got {:?} from {sql}", answer.error);
            ensure!(superuser.run(STATE)? == before, "{role} changed something with {sql}");
            untouched = Some((receipt, before));
        }
    }
    Ok(())
}

/// Makes the vault anew, with a ready, a leased and a dead message. Gives the receipt and all that can be seen.
fn reset(server: &TestServer, superuser: &mut Client, first: &str) -> Result<(String, Vec<Vec<String>>)> {
    superuser.run(&format!("{CLEAR}; {VAULT}; {DOOMED}"))?;
    server.advance(std::time::Duration::from_secs(1))?;
    let receipt = superuser.value(LEASE)?;
    superuser.run(first)?;
    Ok((receipt, superuser.run(STATE)?))
}
