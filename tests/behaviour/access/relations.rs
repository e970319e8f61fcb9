//! Each table and view as each role. It is read whole, and searched for a word that only some may learn.

use anyhow::{Result, ensure};
use libtest_mimic::Trial;

use super::*;
use crate::support::trials;

const DBAS: Roles = &[MANAGER, SUPERUSER];

/// Relations, the word to look for, who finds it there, and who may read them at all.
const RELATIONS: &[(&str, &str, Roles, Roles)] = &[
    ("public.vault public.aq$vault", "vault", READERS, READERS),
    ("aq.holds", "vault", READERS, EVERYONE),
    ("aq.stats all_queues all_queue_tables all_queue_subscribers queue_privileges", "vault", GRANTEES, EVERYONE),
    ("user_queues user_queue_tables user_queue_subscribers", "vault", &[OWNER], EVERYONE),
    ("dba_queues dba_queue_tables dba_queue_subscribers", "vault", DBAS, DBAS),
    ("user_types user_type_attrs user_coll_types", "coin", &[OWNER], EVERYONE),
    ("all_types all_type_attrs all_coll_types", "coin", EVERYONE, EVERYONE),
    ("dba_types dba_type_attrs dba_coll_types", "coin", DBAS, DBAS),
    ("user_sys_privs", "manager", &[MANAGER], EVERYONE),
    ("dba_sys_privs", "manager", DBAS, DBAS),
    ("pg_stat_activity pg_prepared_xacts", "vault", &[OWNER, SUPERUSER], EVERYONE),
    ("pg_class pg_tables pg_views", "vault", READERS, EVERYONE),
    ("pg_attribute", "corrid", READERS, EVERYONE),
    ("pg_description", "the strongroom", READERS, EVERYONE),
    (
        "information_schema.tables information_schema.views information_schema.columns
         information_schema.table_privileges",
        "vault",
        READERS,
        EVERYONE,
    ),
    ("pg_roles pg_user", "scram-sha-256", &[], EVERYONE),
    (WITHOUT_SECRETS, "vault", &[], EVERYONE),
];

const WITHOUT_SECRETS: &str = "dual pg_aggregate pg_am pg_attrdef pg_auth_members pg_available_extensions pg_cast
    pg_collation pg_constraint pg_conversion pg_database pg_db_role_setting pg_default_acl pg_depend pg_enum
    pg_event_trigger pg_extension pg_foreign_data_wrapper pg_foreign_server pg_foreign_table pg_index pg_indexes
    pg_inherits pg_language pg_largeobject_metadata pg_matviews pg_namespace pg_opclass pg_operator pg_opfamily
    pg_parameter_acl pg_partitioned_table pg_policies pg_policy pg_proc pg_publication pg_publication_namespace
    pg_publication_rel pg_range pg_rewrite pg_sequence pg_settings pg_shdescription pg_statistic_ext pg_subscription
    pg_tablespace pg_timezone_names pg_trigger pg_ts_config pg_ts_config_map pg_ts_dict pg_ts_parser pg_ts_template
    pg_type pg_user_mappings information_schema.constraint_column_usage information_schema.key_column_usage
    information_schema.parameters information_schema.referential_constraints information_schema.routines
    information_schema.schemata information_schema.sequences information_schema.table_constraints
    information_schema.triggers";

pub fn trials() -> Vec<Trial> {
    trials![each_has_a_row, each_shows_a_role_only_its_share]
}

fn each_has_a_row() -> Result<()> {
    let (_server, mut superuser) = start()?;
    superuser.run(VAULT)?;
    let query = "SELECT replace(table_schema || '.' || table_name, 'pg_catalog.', '') FROM information_schema.tables";
    covers(RELATIONS.iter().flat_map(|(names, ..)| names.split_whitespace()), &mut superuser, query)
}

fn each_shows_a_role_only_its_share() -> Result<()> {
    let (server, mut superuser) = start()?;
    superuser.run(VAULT)?;
    let mut busy = server.connect_with(&[("user", OWNER)])?;
    busy.run("CREATE TYPE coin AS OBJECT (weight NUMBER)")?;
    busy.run("CREATE TYPE coins AS TABLE OF coin")?;
    busy.run("BEGIN; CALL dbms_aq.enqueue('vault', 'x'); PREPARE TRANSACTION 'vault'")?;
    busy.run("BEGIN; CALL dbms_aq.dequeue('vault', consumer_name => 'red')")?;

    let mut faults = Vec::new();
    for (role, client) in &mut connect_everyone(&server)? {
        for (names, word, finders, readers) in RELATIONS {
            for name in names.split_whitespace() {
                let answer = client.query(&format!("SELECT * FROM {name}"))?;
                let found = answer.text().concat().iter().any(|value| value.to_lowercase().contains(word));
                let actual = (answer.error.as_ref().map(|error| &*error.code), found);
                let expected = ((!readers.contains(role)).then_some("42501"), finders.contains(role));
                if actual != expected {
                    faults.push(format!("{name} as {role}: (error, shows \"{word}\") is {actual:?}, not {expected:?}"));
                }
            }
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}
