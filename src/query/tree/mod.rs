//! A bound query: relations, the scalars in them, and the declarations of the functions and built-in tables that they
//! name.
//!
//! Relations and scalars contain each other, as a subquery in a condition shows. `bind` builds the tree and `execute`
//! runs it.

pub(crate) mod function;
mod placement;
pub(crate) mod relation;
pub(crate) mod scalar;
pub(crate) mod system_table;
