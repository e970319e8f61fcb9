//! What one block may use. `docs/limits.md` states each of these.

use pgaq_values::{Error, Kind};

const MIB: usize = 1 << 20;

pub const MAX_TOKENS: usize = 2_000_000;
pub const MAX_OPERATIONS: usize = MAX_TOKENS;
/// The initial values that a compiled block holds.
pub const MAX_CONSTANT_BYTES: usize = 128 * MIB;
/// Statements, expressions and local routines within one another.
pub const MAX_NESTING: usize = 100;
pub const MAX_FIELDS: usize = 1_000;
pub const MAX_ATTRIBUTE_NAME_BYTES: usize = 128;
/// What the `set_` methods may give one JMS message.
pub const MAX_JMS_PROPERTIES: usize = 100;
pub const MAX_CALL_DEPTH: usize = 2_000;
/// Blocks that run blocks with EXECUTE IMMEDIATE.
pub const MAX_DYNAMIC_DEPTH: usize = 8;
pub const MAX_OPEN_CURSORS: usize = 50;
pub const MAX_ELEMENTS: usize = 1_000_000;
/// The longest VARCHAR2 or RAW that can be declared.
pub const MAX_DECLARED_BYTES: usize = 32_767;
/// A CLOB, a BLOB, or the result of an expression.
pub const MAX_VALUE_BYTES: usize = 64 * MIB;
/// All of one block's values.
pub const MAX_BLOCK_BYTES: usize = 512 * MIB;
/// The values of all running blocks.
pub const MAX_SERVER_BYTES: usize = 1024 * MIB;
/// Compiled blocks, by an estimate of their size.
pub const CACHE_BYTES: usize = 32 * MIB;

pub fn exceeded(what: &str, limit: usize, unit: &str) -> Error {
    Error::new(Kind::ProgramLimitExceeded, format!("{what} is past the limit of {limit} {unit}"))
}

pub fn too_deep(what: &str, limit: usize) -> Error {
    Error::new(Kind::StatementTooComplex, format!("{what} deeper than the limit of {limit} levels"))
}
