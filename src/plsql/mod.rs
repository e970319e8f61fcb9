//! Anonymous PL/SQL blocks: text to syntax tree, tree to a [`Program`] of stack instructions, and the interpreter that runs
//! it.
//!
//! Names become slots and calls are bound once, when the block is compiled. A program holds nothing of any session, so
//! all connections share one cache of them. One that names a stored type is compiled again when the catalog has changed.
//! The interpreter keeps its calls on the heap and reaches everything
//! outside the block through a [`Host`].

mod builtins;
mod compile;
mod data;
mod exceptions;
mod host;
mod interpreter;
mod limits;
mod program;
mod runtime;
mod syntax;

pub use host::{Host, TransactionControl};
pub use runtime::Runtime;
