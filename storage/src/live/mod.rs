//! What is kept in memory while an engine runs. All of it can be rebuilt from the store.
//!
//! The registry finds a queue by its name. A queue has a lane for each consumer, and a lane has the window of its first
//! entries, its holds and its waiters. They learn of commits only from the effects that are published to them.

pub mod alarm;
pub mod alerts;
pub mod guards;
pub mod lane;
pub mod locks;
pub mod queue;
pub mod registry;
pub mod soft_limit;
pub mod trail;
pub mod waiters;
pub mod waits;
