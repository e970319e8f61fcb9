//! A run's right to read, decided when it starts and again whenever its role has changed.
//!
//! The engine gives a scan only the rows that the role may read. But a cursor may hold rows that were sorted or fetched
//! ahead before a revoke, so a run that has lost a right fails instead of showing them.

use std::collections::BTreeSet;
use std::sync::Arc;

use pgaq_storage::{Access, Engine, Grant, Privilege, Queue, QueueTable, Role};
use pgaq_values::{Error, Kind, Result};

use super::requirements::{Requirements, TableUse};
use crate::schema::messages::no_such_table;
use crate::schema::payload::PayloadForm;

pub(crate) struct Permit {
    access: Access,
    /// The role as it was at the last check.
    role: Arc<Role>,
    pub(crate) tables: Vec<Arc<QueueTable>>,
    reads_catalog: bool,
}

pub(crate) fn denied(message: impl std::fmt::Display) -> Error {
    Error::new(Kind::InsufficientPrivilege, message.to_string())
}

fn role_of(access: &Access) -> Result<Arc<Role>> {
    access.role().ok_or_else(|| denied(format_args!("permission denied: role \"{}\" was dropped", access.name())))
}

impl Permit {
    pub(crate) fn take(engine: &Engine, access: &Access, wanted: &Requirements) -> Result<Permit> {
        let role = role_of(access)?;
        let tables = wanted.tables.iter().map(|table| open(engine, access, table)).collect::<Result<_>>()?;
        Ok(Permit { access: access.clone(), role, tables, reads_catalog: wanted.reads_catalog })
    }

    /// Fails if the role has lost a right that the run may have used.
    pub(crate) fn check(&mut self, engine: &Engine) -> Result<()> {
        let role = role_of(&self.access)?;
        if Arc::ptr_eq(&role, &self.role) {
            return Ok(());
        }
        if !role.superuser && self.has_lost(&role, engine) {
            return Err(denied("permission denied: a privilege was revoked while the query was open")
                .with_hint("Run the query again, to see what the role may still read."));
        }
        self.role = role;
        Ok(())
    }

    fn has_lost(&self, now: &Role, engine: &Engine) -> bool {
        let as_superuser = self.role.superuser.then_some((Privilege::Manage, None));
        let right = |grant: &Grant| (grant.privilege, grant.queue);
        let before = self.role.grants.iter().map(right).chain(as_superuser);
        let (kept, queues): (BTreeSet<_>, _) = (now.grants.iter().map(right).collect(), engine.queues());
        before.filter(|held| !kept.contains(held)).any(|(privilege, on)| {
            let is_hidden = |queue: &Arc<Queue>| {
                let is_scanned =
                    privilege != Privilege::Enqueue && self.tables.iter().any(|it| it.id == queue.table.id);
                on.is_none_or(|id| id == queue.id)
                    && (is_scanned && !self.access.may(Privilege::Dequeue, queue)
                        || self.reads_catalog && !self.access.may(privilege, queue))
            };
            self.reads_catalog && privilege == Privilege::Manage || queues.iter().any(is_hidden)
        })
    }
}

fn open(engine: &Engine, access: &Access, TableUse { name, payload }: &TableUse) -> Result<Arc<QueueTable>> {
    let table = engine.table(name).ok_or_else(|| no_such_table(name))?;
    if !engine.may_read_table(access, &table) {
        return Err(denied(format_args!("permission denied for queue table \"{name}\""))
            .with_hint("Reading it needs the DEQUEUE privilege on one of its queues."));
    }
    if !payload.is_like(&PayloadForm::of_payload(&table.spec.payload_type)) {
        return Err(Error::unsupported("cached plan must not change result type", "Prepare the statement again.")
            .with_detail(format!("Queue table \"{name}\" now has another payload type.")));
    }
    Ok(table)
}
