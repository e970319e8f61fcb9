//! Applying changes to users' types.

use std::sync::Arc;

use super::{Applier, CatalogEffect};
use crate::config::{MAX_TYPE_ATTRIBUTES, MAX_TYPE_DEPTH};
use crate::format::keys::Key;
use crate::{Error, Name, Result, Role, UserType};

impl Applier<'_> {
    pub(super) fn define_type(&mut self, by: &Role, mut ty: UserType, replace: bool) -> Result<()> {
        self.check_owner(by, &ty.owner, "type")?;
        super::catalog::check_not_reserved(&ty.name)?;
        ty.shape.uses().into_iter().try_for_each(|used| self.check_current(used))?;
        let (depth, attributes) = ty.shape.extent();
        Error::check_limit(depth, MAX_TYPE_DEPTH, "the type", "levels of nesting")?;
        Error::check_limit(attributes, MAX_TYPE_ATTRIBUTES, "the type", "attributes, nested ones included")?;
        if let Some(old) = self.machine.types.get(&ty.name).cloned() {
            if !replace {
                return Err(Error::TypeExists(ty.name));
            }
            by.check_manages(&old.owner, || format!("replace type \"{}\"", old.name))?;
            // A set-up script may run again, although its queues exist by then.
            if old.shape == ty.shape {
                return Ok(());
            }
            if ty.shape.uses().iter().any(|used| used.id == old.id) {
                return Err(Error::TypeInUse { ty: ty.name, user: "its own new definition".into() });
            }
            self.drop_type(by, &old.name)?;
            ty.owner = old.owner.clone();
        }
        self.put_type(Arc::new(ty));
        Ok(())
    }

    pub(super) fn put_type(&mut self, ty: Arc<UserType>) {
        self.use_id(ty.id);
        self.batch.put(Key::Type(ty.id), &ty);
        self.machine.types.insert(ty.name.clone(), ty.clone());
        self.effects.catalog.push(CatalogEffect::Type(ty));
    }

    pub(super) fn drop_type(&mut self, by: &Role, name: &Name) -> Result<()> {
        let ty = self.machine.types.get(name).ok_or_else(|| Error::NoSuchType(name.clone()))?;
        by.check_manages(&ty.owner, || format!("drop type \"{name}\""))?;
        let id = ty.id;
        let is_it = |used: &Arc<UserType>| used.id == id;
        let tables =
            self.machine.tables.values().filter(|table| table.spec.payload_type.user_type().is_some_and(is_it));
        let types = self.machine.types.values().filter(|other| other.shape.uses().into_iter().any(is_it));
        let users = tables.map(|table| format!("queue table \"{}\"", table.name));
        if let Some(user) = users.chain(types.map(|other| format!("type \"{}\"", other.name))).min() {
            return Err(Error::TypeInUse { ty: name.clone(), user });
        }
        self.machine.types.remove(name);
        self.batch.delete(Key::Type(id));
        self.effects.catalog.push(CatalogEffect::TypeDropped(name.clone()));
        Ok(())
    }

    /// The caller looked `ty` up before its record was handed over.
    pub(super) fn check_current(&self, ty: &UserType) -> Result<()> {
        match self.machine.types.get(&ty.name) {
            Some(current) if current.id == ty.id => Ok(()),
            _ => Err(Error::NoSuchType(ty.name.clone())),
        }
    }
}
