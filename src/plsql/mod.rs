//! Anonymous PL/SQL blocks. `syntax` turns text into a tree, `compile` turns the tree into a `Program` of stack
//! instructions, and `interpreter` runs that.
//!
//! Names become slots and calls are bound once, when the block is compiled. A program holds nothing of any session, so
//! all of them share one cache of programs. One that names a stored type is compiled again when the catalog has
//! changed. The interpreter keeps its call frames on the heap, and reaches everything outside the block through a
//! [`Host`].

mod builtins;
mod compile;
mod data;
mod exceptions;
mod host;
mod interpreter;
mod limits;
mod program;
mod raised;
mod runtime;
mod syntax;

pub use host::{Host, TransactionControl};
pub use interpreter::run_block;
pub use runtime::Runtime;
