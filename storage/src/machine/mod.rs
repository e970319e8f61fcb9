//! The state machine: records in, writes and effects out. It never looks at sessions, holds or the clock.
//!
//! An [`Applier`] turns the records of one batch into writes, against the [`StateMachine`] and the store. It writes
//! nothing itself: its caller commits the batch, and then publishes the [`Effects`].
//!
//! Invariants, which are checked as a batch is made, so that one that breaks them is never written:
//! - A run's header has one claim for each entry that names the run. `claims.rs` says how that is checked.
//! - A consumer's counts are those of its entries, and so never fall below zero.
//! - The live bytes are those of all runs that are stored, and so never fall below zero.

mod adoption;
mod applier;
mod catalog;
mod claims;
mod effects;
mod entries;
mod roles;
mod runs;
mod state;
mod transitions;
mod types;
mod work;

pub use self::applier::Applier;
pub use self::effects::{CatalogEffect, Effects, LaneChange, LaneEffect};
pub use self::state::StateMachine;
