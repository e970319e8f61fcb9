//! What queries know of the things that they read: the columns of queue tables, the parts of payloads, the routines of
//! the packages, and how names are written.

pub(crate) mod keywords;
pub(crate) mod messages;
pub(crate) mod payload;
pub(crate) mod routines;

pub const DATABASE: &str = "postgres";
pub(crate) const PG_CATALOG: &str = "pg_catalog";
pub(crate) const PUBLIC: &str = "public";
