//! Reading messages: what a message is to callers, and the filters that pick some.

pub mod filter;
pub mod message;
pub mod pattern;
