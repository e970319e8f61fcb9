//! The engine on real RocksDB, with no SQL in the way.

mod access;
mod care;
mod concurrency;
mod durability;
mod fixture;
mod log;
mod model;
mod races;
mod scans;
mod space;
mod support;
