//! Who may do what. Every call, scan and alert asks these functions, whatever interface it came through.
//!
//! A superuser may do anything. A role manages what it owns, and with MANAGE_ANY what anyone owns. Otherwise it needs a
//! grant. DEQUEUE on a queue extends to the messages that died in it, in whichever exception queue they lie.

use std::sync::Arc;

use parking_lot::RwLock;

use crate::format::entry::Entry;
use crate::format::ids::Id;
use crate::{Error, Grant, Privilege, Queue, QueueTable, Result, Role};

impl Role {
    /// Its grants of `privilege` on one queue, or on every queue.
    pub(crate) fn grants_of(&self, privilege: Privilege, queue: Option<Id>) -> &[Grant] {
        let start = self.grants.partition_point(|grant| (grant.queue, grant.privilege) < (queue, privilege));
        let rest = &self.grants[start..];
        &rest[..rest.partition_point(|grant| (grant.queue, grant.privilege) == (queue, privilege))]
    }

    fn holds(&self, privilege: Privilege, queue: Option<Id>) -> bool {
        !self.grants_of(privilege, queue).is_empty()
    }

    pub(crate) fn may_pass_on(&self, privilege: Privilege, queue: Option<Id>) -> bool {
        self.grants_of(privilege, queue).iter().any(|grant| grant.grantable)
    }

    fn manages_any(&self) -> bool {
        self.superuser || self.holds(Privilege::Manage, None)
    }

    pub(crate) fn manages(&self, owner: &str) -> bool {
        self.manages_any() || self.name == owner
    }

    fn acts_for(&self, role: &str) -> bool {
        self.superuser || self.name == role
    }

    fn may(&self, privilege: Privilege, queue: &Queue) -> bool {
        self.manages(&queue.table.spec.owner) || self.holds(privilege, None) || self.holds(privilege, Some(queue.id))
    }

    /// Whether it may read the messages of `entry`, which lies in `queue`.
    pub(crate) fn may_read(&self, queue: &Queue, entry: &Entry) -> bool {
        let granted = |origin: Id| self.holds(Privilege::Dequeue, Some(origin));
        self.may(Privilege::Dequeue, queue) || entry.origin.as_ref().is_some_and(|origin| granted(origin.queue_id))
    }

    pub(crate) fn check(&self, privilege: Privilege, queue: &Queue) -> Result<()> {
        self.may(privilege, queue).ok_or_else(|| denied(privilege, queue))
    }

    /// `action` completes "permission denied to".
    pub(crate) fn check_manages(&self, owner: &str, action: impl FnOnce() -> String) -> Result<()> {
        self.manages(owner).ok_or_else(|| Error::Denied { action: action(), needs: MANAGER })
    }

    pub(crate) fn check_table(&self, table: &QueueTable) -> Result<()> {
        self.check_manages(&table.spec.owner, || format!("administer queue table \"{}\"", table.name))
    }

    pub(crate) fn check_acts_for(&self, role: &str, action: &str) -> Result<()> {
        if self.acts_for(role) { Ok(()) } else { self.check_superuser(action) }
    }

    pub(crate) fn check_superuser(&self, action: &str) -> Result<()> {
        self.superuser.ok_or_else(|| Error::Denied { action: action.into(), needs: "a superuser" })
    }
}

const MANAGER: &str = "the owner or a role with MANAGE_ANY";

fn denied(privilege: Privilege, queue: &Queue) -> Error {
    let (verb, needs) = match privilege {
        Privilege::Enqueue => ("enqueue into", "a role with ENQUEUE on it"),
        Privilege::Dequeue => ("read", "a role with DEQUEUE on it"),
        Privilege::Manage => ("administer", MANAGER),
    };
    Error::Denied { action: format!("{verb} queue \"{}\"", queue.name), needs }
}

/// One role's rights as they are now. It follows grants and revokes, and allows nothing once the role is dropped, even
/// if another of that name is made.
#[derive(Clone)]
pub struct Access(Arc<Cell>);

struct Cell {
    id: Id,
    name: String,
    role: RwLock<Option<Arc<Role>>>,
}

impl Access {
    pub(crate) fn new(role: Arc<Role>) -> Access {
        Access(Arc::new(Cell { id: role.id, name: role.name.clone(), role: RwLock::new(Some(role)) }))
    }

    pub(crate) fn set(&self, role: Option<Arc<Role>>) {
        *self.0.role.write() = role;
    }

    pub(crate) fn id(&self) -> Id {
        self.0.id
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// `None` once it has been dropped.
    pub fn role(&self) -> Option<Arc<Role>> {
        self.0.role.read().clone()
    }

    pub(crate) fn existing(&self) -> Result<Arc<Role>> {
        self.role().ok_or(Error::RoleDropped)
    }

    pub(crate) fn is(&self, test: impl FnOnce(&Role) -> bool) -> bool {
        self.0.role.read().as_deref().is_some_and(test)
    }

    pub fn is_superuser(&self) -> bool {
        self.is(|role| role.superuser)
    }

    /// Whether it may see and end that role's sessions and prepared transactions.
    pub fn acts_for(&self, role: &str) -> bool {
        self.is(|own| own.acts_for(role))
    }

    pub fn manages_any(&self) -> bool {
        self.is(Role::manages_any)
    }

    pub fn manages(&self, owner: &str) -> bool {
        self.is(|role| role.manages(owner))
    }

    pub fn may(&self, privilege: Privilege, queue: &Queue) -> bool {
        self.is(|role| role.may(privilege, queue))
    }

    /// Whether it has any privilege on the queue.
    pub fn may_see(&self, queue: &Queue) -> bool {
        self.is(|role| role.may(Privilege::Enqueue, queue) || role.may(Privilege::Dequeue, queue))
    }

    pub(crate) fn check(&self, privilege: Privilege, queue: &Queue) -> Result<()> {
        self.0.role.read().as_ref().ok_or(Error::RoleDropped)?.check(privilege, queue)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_role_does_not_act_for_its_namesake() {
        let role = Role { id: 1, name: "kim".into(), superuser: false, verifier: None, grants: Vec::new() };
        let access = Access::new(Arc::new(role));
        assert!(access.acts_for("kim") && !access.acts_for("lee"));
        access.set(None);
        assert!(!access.acts_for("kim"));
    }
}
