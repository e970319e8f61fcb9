//! What the server calls: a SELECT as a plan, expressions outside a query, and conditions over messages.

pub(crate) mod condition;
pub(crate) mod expressions;
pub(crate) mod plan;
