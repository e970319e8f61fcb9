//! The routines of `dbms_aq` and `dbms_aqadm`.
//!
//! Each is declared once, as a [`Routine`] in its package's table. Matching a call's argument names to one of its forms
//! gives an [`Invocation`], which blocks run directly. A [`RoutineCall`] wraps one for CALL and SELECT, with the way to
//! evaluate the arguments and to shape the rows. The queue semantics are the engine's.
//!
//! The `async fn`s on the way to an enqueue or a dequeue are `#[inline]`, so that their futures are built in place.

mod aq;
mod aqadm;
mod arguments;
mod call;
mod conditions;
mod context;
mod conversion;
mod invocation;
mod listing;
mod lookup;
mod names;
mod parameter;
mod routine;
mod unbuilt;

pub use call::{CallProgress, RoutineCall};
pub use context::{CallContext, MakeEnvironment, Receiver};
pub use invocation::Invocation;
pub use listing::routine_infos;
pub use lookup::{find_routine, find_type};
pub use names::{name_rule, payload_type};
pub use parameter::{DataType, Parameter};
pub use routine::Routine;
pub use unbuilt::refuse_unbuilt;
