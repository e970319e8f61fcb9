//! The engine on real RocksDB, with no SQL in the way.

mod access;
mod concurrency;
mod durability;
mod failover;
mod fixture;
mod invariants;
mod log;
mod maintenance;
mod model;
mod races;
mod scans;
mod space;
mod support;
