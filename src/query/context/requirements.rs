//! What binding finds that each run of a statement will need.

use pgaq_values::Type;

use crate::schema::payload::PayloadForm;

/// What a run must provide.
#[derive(Default)]
pub(crate) struct Requirements {
    pub(crate) parameters: Vec<Type>,
    /// How many scalars have a place for their value.
    pub(crate) constants: usize,
    pub(crate) tables: Vec<TableUse>,
    pub(crate) reads_catalog: bool,
}

impl Requirements {
    pub(crate) fn needs_view(&self) -> bool {
        self.reads_catalog || !self.tables.is_empty()
    }
}

/// A queue table as a statement was bound to it.
pub(crate) struct TableUse {
    pub(crate) name: String,
    pub(crate) payload: PayloadForm,
}
