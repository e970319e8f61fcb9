//! The state machine: records in, writes and effects out. It never looks at sessions, holds or the clock.
//!
//! An [`Applier`] turns the records of one batch into writes, against the [`StateMachine`] and the store. It writes
//! nothing itself: its caller commits the batch, and then publishes the [`Effects`].

mod adoption;
mod applier;
mod catalog;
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
