//! Finds PL/SQL blocks, statements on types and SQL*Plus lines in what a client sends, and joins a block that arrives
//! in pieces.
//!
//! psql and pgjdbc cut a script at every semicolon, so `BEGIN a; COMMIT; END;` reaches the server as three
//! statements, two of which are valid SQL. The rules that keep them together:
//!
//! 1. A block runs at its balancing `END;`. A `/` line is an empty query, and inside a block a syntax error.
//! 2. `BEGIN` and `DECLARE` open a block unless they read as PostgreSQL's statements of those names.
//! 3. Only a Query of one statement that ends in `;` may leave a block open. Any other, or a Sync, ends it with an
//!    error, so that an unfinished block cannot swallow a driver's COMMIT.
//! 4. No piece of a faulty block, or of a stored routine's body, runs as a statement.
//! 5. In the extended protocol Parse accepts any piece, and Execute adds it to the block with its own binds.

mod bounds;
mod ends;
mod joiner;
mod opening;

pub use joiner::{Joiner, PSQL_SAVEPOINT, Parsed, ScriptPart, ScriptStep};
pub use opening::{Dynamic, classify_dynamic};
