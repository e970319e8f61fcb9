//! Applying changes to roles and grants.

use std::sync::Arc;

use super::{Applier, CatalogEffect};
use crate::format::ids::Id;
use crate::format::keys::Key;
use crate::format::record::{Privileges, RoleEdit};
use crate::{Error, Grant, HashSet, Privilege, Result, Role, RoleOptions};

impl Applier<'_> {
    pub(super) fn set_superuser(&mut self, id: Id, name: String, verifier: String) {
        let role = self.existing_role(&name).map_or_else(|_| new_role(id, name), Arc::unwrap_or_clone);
        self.put_role(role, RoleOptions { superuser: Some(true), verifier: Some(Some(verifier)) });
    }

    pub(super) fn change_role(&mut self, by: &Role, name: String, change: RoleEdit) -> Result<()> {
        match change {
            RoleEdit::Create { id, options } => {
                by.check_superuser("create roles")?;
                if self.machine.role_ids.contains_key(&name) {
                    return Err(Error::RoleExists(name));
                }
                self.put_role(new_role(id, name), options);
                Ok(())
            }
            RoleEdit::Alter(options) => self.alter_role(by, name, options),
            RoleEdit::Drop => self.drop_role(by, name),
            RoleEdit::Grant { privileges, grantable } => self.grant(by, &name, &privileges, grantable),
            RoleEdit::Revoke(privileges) => self.revoke(by, &name, &privileges),
        }
    }

    pub(super) fn existing_role(&self, name: &str) -> Result<Arc<Role>> {
        let id = self.machine.role_ids.get(name).ok_or_else(|| Error::NoSuchRole(name.to_owned()))?;
        Ok(self.machine.roles[id].clone())
    }

    pub(super) fn put_role(&mut self, mut role: Role, options: RoleOptions) {
        role.superuser = options.superuser.unwrap_or(role.superuser);
        role.verifier = options.verifier.unwrap_or(role.verifier);
        self.use_id(role.id);
        self.batch.put(Key::Role(role.id), &role);
        self.machine.role_ids.insert(role.name.clone(), role.id);
        self.remember_role(role);
    }

    fn remember_role(&mut self, role: Role) {
        let role = Arc::new(role);
        self.machine.roles.insert(role.id, role.clone());
        self.effects.catalog.push(CatalogEffect::Role(role));
    }

    fn alter_role(&mut self, by: &Role, name: String, options: RoleOptions) -> Result<()> {
        if name != by.name || options.superuser.is_some() {
            by.check_superuser("alter roles, other than to change one's own password")?;
        }
        let role = self.existing_role(&name)?;
        let is_other_superuser = |other: &Arc<Role>| other.superuser && other.id != role.id;
        if options.superuser == Some(false) && !self.machine.roles.values().any(is_other_superuser) {
            return Err(Error::RoleInUse { role: name, reason: "it is the only superuser".into() });
        }
        self.effects.narrowed |= options.superuser == Some(false);
        self.put_role(Arc::unwrap_or_clone(role), options);
        Ok(())
    }

    fn drop_role(&mut self, by: &Role, name: String) -> Result<()> {
        by.check_superuser("drop roles")?;
        let role = self.existing_role(&name)?;
        let machine = &*self.machine;
        let tables = machine.tables.values().filter(|table| table.spec.owner == name).map(|table| &table.name);
        let types = machine.types.values().filter(|ty| ty.owner == name).map(|ty| &ty.name);
        let prepared = machine.prepared.values().find(|prepared| prepared.info.owner == name);
        let reason = (role.id == by.id).then(|| "it is the current user".to_owned());
        let reason = reason.or(tables.min().map(|table| format!("it owns queue table \"{table}\"")));
        let reason = reason.or(types.min().map(|ty| format!("it owns type \"{ty}\"")));
        let reason = reason.or(prepared.map(|it| format!("it has prepared transaction \"{}\"", it.info.gid)));
        if let Some(reason) = reason {
            return Err(Error::RoleInUse { role: name, reason });
        }
        self.take_grants(role.id, |_| true);
        self.machine.roles.remove(&role.id);
        self.machine.role_ids.remove(&name);
        self.batch.delete(Key::Role(role.id));
        self.effects.catalog.push(CatalogEffect::RoleDropped(name));
        self.effects.narrowed = true;
        Ok(())
    }

    /// The queue, and the grantor that grants made or revoked by `by` have.
    fn authority(&self, by: &Role, Privileges { privileges, queue }: &Privileges) -> Result<(Option<Id>, Option<Id>)> {
        let queue = queue.as_ref().map(|name| self.existing_queue(name)).transpose()?;
        let id = queue.as_ref().map(|queue| queue.id);
        let may_pass_on = privileges.iter().all(|privilege| by.may_pass_on(*privilege, id));
        match queue {
            None if by.superuser || may_pass_on => Ok((None, None)),
            None => Err(Error::Denied {
                action: "grant or revoke this privilege on every queue".into(),
                needs: "a superuser, or a role that has it with admin_option",
            }),
            Some(queue) if by.manages(&queue.table.spec.owner) => Ok((id, None)),
            Some(_) if may_pass_on => Ok((id, Some(by.id))),
            Some(queue) => Err(Error::Denied {
                action: format!("grant or revoke this privilege on queue \"{}\"", queue.name),
                needs: "its owner, a role with MANAGE_ANY, or one that has the privilege with grant_option",
            }),
        }
    }

    fn grant(&mut self, by: &Role, grantee: &str, privileges: &Privileges, grantable: bool) -> Result<()> {
        let (queue, grantor) = self.authority(by, privileges)?;
        let mut role = Arc::unwrap_or_clone(self.existing_role(grantee)?);
        for &privilege in &privileges.privileges {
            self.add_grant(&mut role, Grant { queue, privilege, grantor, grantable });
        }
        self.remember_role(role);
        Ok(())
    }

    /// Granting again never takes the option away.
    fn add_grant(&mut self, role: &mut Role, mut grant: Grant) {
        let identity = |grant: &Grant| (grant.queue, grant.privilege, grant.grantor);
        match role.grants.binary_search_by_key(&identity(&grant), identity) {
            Ok(index) => {
                role.grants[index].grantable |= grant.grantable;
                grant = role.grants[index];
            }
            Err(index) => role.grants.insert(index, grant),
        }
        self.batch.put(Key::Grant(role.id, grant), &grant);
    }

    fn revoke(&mut self, by: &Role, grantee: &str, privileges: &Privileges) -> Result<()> {
        let (queue, grantor) = self.authority(by, privileges)?;
        let named = |grant: &Grant| grant.queue == queue && privileges.privileges.contains(&grant.privilege);
        let role = self.existing_role(grantee)?.id;
        self.take_grants(role, |grant| named(grant) && (grantor.is_none() || grant.grantor == grantor));
        self.effects.narrowed = true;
        Ok(())
    }

    /// Removes a role's grants, and those that rested on them.
    fn take_grants(&mut self, role: Id, is_doomed: impl Fn(&Grant) -> bool) {
        for grant in self.remove_grants(role, is_doomed).into_iter().filter(|grant| grant.grantable) {
            if grant.queue.is_some() {
                self.remove_unfounded(grant.privilege, grant.queue);
            }
        }
    }

    pub(super) fn remove_grants(&mut self, role: Id, is_doomed: impl Fn(&Grant) -> bool) -> Vec<Grant> {
        if !self.machine.roles[&role].grants.iter().any(&is_doomed) {
            return Vec::new();
        }
        let mut role = Role::clone(&self.machine.roles[&role]);
        let removed: Vec<_> = role.grants.extract_if(.., |grant| is_doomed(grant)).collect();
        removed.iter().for_each(|grant| self.batch.delete(Key::Grant(role.id, *grant)));
        self.remember_role(role);
        removed
    }

    /// Keeps only the grants that a chain of options leads to from a manager, so that two roles cannot hold each other up.
    fn remove_unfounded(&mut self, privilege: Privilege, queue: Option<Id>) {
        let holds = |role: &&Arc<Role>| !role.grants_of(privilege, queue).is_empty();
        let holders: Vec<_> = self.machine.roles.values().filter(holds).cloned().collect();
        let mut founded: HashSet<Option<Id>> = [None].into_iter().collect();
        let mut known = 0;
        // Each round follows the chains one grant further, until one finds no new role.
        while known < founded.len() {
            known = founded.len();
            for role in &holders {
                if role.grants_of(privilege, queue).iter().any(|it| it.grantable && founded.contains(&it.grantor)) {
                    founded.insert(Some(role.id));
                }
            }
        }
        for role in holders {
            self.remove_grants(role.id, |it| {
                (it.privilege, it.queue) == (privilege, queue) && !founded.contains(&it.grantor)
            });
        }
    }
}

fn new_role(id: Id, name: String) -> Role {
    Role { id, name, superuser: false, verifier: None, grants: Vec::new() }
}
