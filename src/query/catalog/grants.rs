//! Oracle's dictionary views of who has been granted what.

use std::collections::{BTreeMap, HashMap};

use pgaq_storage::{Privilege, Role};
use pgaq_values::Result;

use super::queues::{DictionaryScope, yes_or_no};
use crate::context::QueryContext;
use crate::schema::messages::upper;
use crate::tree::system_table::{SystemRow, SystemRows, SystemTable, collected, record};

pub(super) fn tables() -> Vec<SystemTable> {
    vec![
        SystemTable::view(
            "queue_privileges",
            "grantee owner name grantor enqueue_privilege:int4 dequeue_privilege:int4 enqueue_grantable
             dequeue_grantable",
        )
        .from(queue_privileges),
        SystemTable::view("user_sys_privs", "username privilege admin_option")
            .from(|cx| collected(cx.access()?.role().iter().flat_map(|role| system_privileges(role, "username")))),
        SystemTable::view("dba_sys_privs", "grantee privilege admin_option").from(|cx| {
            DictionaryScope::Dba.access(cx)?;
            collected(cx.engine().roles().iter().flat_map(|role| system_privileges(role, "grantee")))
        }),
    ]
}

/// The grants to the caller or by it, and those on the queues that it manages.
fn queue_privileges(cx: &QueryContext) -> Result<SystemRows> {
    let (access, roles) = (cx.access()?, cx.engine().roles());
    let queues: HashMap<_, _> = cx.engine().queues().into_iter().map(|queue| (queue.id, queue)).collect();
    let names: HashMap<_, _> = roles.iter().map(|role| (role.id, &role.name)).collect();
    let mut records = Vec::new();
    for role in &roles {
        // By queue and grantor: whether enqueue and dequeue are grantable, where they are granted.
        let mut held: BTreeMap<_, [Option<bool>; 2]> = BTreeMap::new();
        for (queue, grant) in role.grants.iter().filter_map(|grant| Some((grant.queue?, grant))) {
            let both = held.entry((queue, grant.grantor)).or_default();
            both[usize::from(grant.privilege == Privilege::Dequeue)] = Some(grant.grantable);
        }
        for ((queue, grantor), [enqueue, dequeue]) in held {
            let Some(queue) = queues.get(&queue) else { continue };
            let owner = &queue.table.spec.owner;
            let grantor = grantor.and_then(|id| names.get(&id).copied()).unwrap_or(owner);
            records.extend((role.name == access.name() || grantor == access.name() || access.manages(owner)).then(
                || {
                    record! {
                        grantee: upper(&role.name),
                        owner: upper(owner),
                        name: upper(&queue.name),
                        grantor: upper(grantor),
                        enqueue_privilege: i32::from(enqueue.is_some()),
                        dequeue_privilege: i32::from(dequeue.is_some()),
                        enqueue_grantable: yes_or_no(enqueue == Some(true)),
                        dequeue_grantable: yes_or_no(dequeue == Some(true)),
                    }
                },
            ));
        }
    }
    collected(records)
}

fn system_privileges(role: &Role, name_column: &'static str) -> impl Iterator<Item = SystemRow> {
    let by_privilege = role.grants.chunk_by(|a, b| (a.queue, a.privilege) == (b.queue, b.privilege));
    by_privilege.filter(|grants| grants[0].queue.is_none()).map(move |grants| {
        let privilege = match grants[0].privilege {
            Privilege::Enqueue => "ENQUEUE ANY QUEUE",
            Privilege::Dequeue => "DEQUEUE ANY QUEUE",
            Privilege::Manage => "MANAGE ANY QUEUE",
        };
        let mut record =
            record! { privilege: privilege, admin_option: yes_or_no(grants.iter().any(|it| it.grantable)) };
        record.push((name_column, upper(&role.name)));
        record
    })
}
