//! Users' types. As with all administration, each call is durable when it returns.

use super::Session;
use crate::format::record::CatalogChange;
use crate::{Name, Result, TypeShape, UserType};

impl Session {
    /// Replacing a type with the same shape does nothing, and so succeeds even while it is in use.
    pub async fn put_type(&mut self, name: &Name, owner: String, shape: TypeShape, replace: bool) -> Result<()> {
        let ty = UserType { id: self.new_id(), name: name.clone(), owner, shape };
        self.change_catalog(CatalogChange::PutType { ty, replace }).await
    }

    pub async fn drop_type(&mut self, name: &Name) -> Result<()> {
        self.change_catalog(CatalogChange::DropType(name.clone())).await
    }
}
