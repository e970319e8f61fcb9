//! Roles and grants. As with all administration, each call is durable when it returns.

use super::Session;
use crate::format::record::{CatalogChange, Privileges, RoleEdit};
use crate::{Name, Privilege, Result, RoleOptions};

impl Session {
    async fn change_role(&self, name: &str, change: RoleEdit) -> Result<()> {
        self.change_catalog(CatalogChange::Role { name: name.to_owned(), change }).await
    }

    pub async fn create_role(&mut self, name: &str, options: RoleOptions) -> Result<()> {
        self.change_role(name, RoleEdit::Create { id: self.new_id(), options }).await
    }

    pub async fn alter_role(&mut self, name: &str, options: RoleOptions) -> Result<()> {
        self.change_role(name, RoleEdit::Alter(options)).await
    }

    pub async fn drop_role(&mut self, name: &str) -> Result<()> {
        self.change_role(name, RoleEdit::Drop).await
    }

    /// With no `queue`, on every queue.
    pub async fn grant(
        &mut self,
        grantee: &str,
        privileges: &[Privilege],
        queue: Option<&Name>,
        grantable: bool,
    ) -> Result<()> {
        let privileges = Privileges { privileges: privileges.to_vec(), queue: queue.cloned() };
        self.change_role(grantee, RoleEdit::Grant { privileges, grantable }).await
    }

    /// What the grantee has passed on goes too, unless it was on every queue.
    pub async fn revoke(&mut self, grantee: &str, privileges: &[Privilege], queue: Option<&Name>) -> Result<()> {
        let privileges = Privileges { privileges: privileges.to_vec(), queue: queue.cloned() };
        self.change_role(grantee, RoleEdit::Revoke(privileges)).await
    }
}
