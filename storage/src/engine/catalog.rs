//! Looking up roles, types, queue tables, queues and prepared transactions.

use std::sync::Arc;

use super::Engine;
use crate::format::record::Record;
use crate::{Access, PreparedInfo, Queue, QueueTable, Result, Role, UserType};

impl Engine {
    pub fn access(&self, role: &str) -> Option<Access> {
        self.registry().read().roles.get(role).cloned()
    }

    pub fn role(&self, name: &str) -> Option<Arc<Role>> {
        self.access(name)?.role()
    }

    pub fn roles(&self) -> Vec<Arc<Role>> {
        self.registry().read().roles.values().filter_map(Access::role).collect()
    }

    /// Creates a superuser, or makes an existing role one and sets its password. No client can reach this.
    pub async fn set_superuser(&self, name: &str, verifier: String) -> Result<()> {
        let record = Record::Superuser { id: self.new_id(), name: name.to_owned(), verifier };
        self.commits().commit(record).await.map(drop)
    }

    /// `name` is in lower case.
    pub fn user_type(&self, name: &str) -> Option<Arc<UserType>> {
        self.registry().read().types.get(name).cloned()
    }

    pub fn user_types(&self) -> Vec<Arc<UserType>> {
        self.registry().read().types.values().cloned().collect()
    }

    /// `name` is in lower case.
    pub fn table(&self, name: &str) -> Option<Arc<QueueTable>> {
        self.registry().read().tables.get(name).cloned()
    }

    pub fn tables(&self) -> Vec<Arc<QueueTable>> {
        self.registry().read().tables.values().cloned().collect()
    }

    /// `name` is in lower case.
    pub fn queue(&self, name: &str) -> Option<Arc<Queue>> {
        self.registry().read().by_name.get(name).map(|queue| queue.definition())
    }

    /// In the order in which they were made.
    pub fn queues(&self) -> Vec<Arc<Queue>> {
        self.registry().read().by_id.values().map(|queue| queue.definition()).collect()
    }

    /// Rises with every change to roles, grants, types, queue tables, queues and subscribers.
    pub fn catalog_version(&self) -> u64 {
        self.registry().read().version
    }

    pub fn prepared(&self) -> Vec<PreparedInfo> {
        self.parked().lock().values().map(|parked| parked.info.clone()).collect()
    }
}
