//! Reading messages: what a message is to callers, and the filters that pick some.

pub mod filter;
pub mod judge;
pub mod message;
pub mod pattern;
pub mod receipt;
