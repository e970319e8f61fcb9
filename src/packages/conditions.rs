//! Compiles the arguments that are SQL conditions, over the queue table that they are about.

use std::sync::Arc;

use pgaq_query::ConditionKind;
use pgaq_storage::{Condition, Name};
use pgaq_values::{Error, Formatting, Result};

use super::CallContext;
use super::arguments::RoutineArguments;
use super::names::ObjectKind;
use super::parameter::Parameter;

#[derive(Clone, Copy)]
pub(super) enum ConditionSubject<'a> {
    /// The messages of this queue.
    Queue(&'a Name),
    /// The same, for a rule, which does not depend on the settings of whoever adds it.
    Rule(&'a Name),
    /// The `aq$` view of this queue table.
    View(&'a Name),
}

impl CallContext<'_> {
    /// `None` if the argument is NULL.
    #[inline]
    pub(super) fn condition(
        &self,
        arguments: RoutineArguments<'_>,
        parameter: &Parameter,
        subject: ConditionSubject<'_>,
    ) -> Result<Option<Arc<dyn Condition>>> {
        arguments.text(parameter).map(|text| self.compile(text, parameter, subject)).transpose()
    }

    fn compile(&self, text: &str, parameter: &Parameter, subject: ConditionSubject<'_>) -> Result<Arc<dyn Condition>> {
        if text.trim().is_empty() {
            return Err(
                Error::syntax(format!("{} is empty", parameter.name)).with_hint("Pass NULL to match every message.")
            );
        }
        let (object, name, kind, formatting) = match subject {
            ConditionSubject::Queue(queue) => (ObjectKind::Queue, queue, ConditionKind::Table, self.formatting),
            ConditionSubject::Rule(queue) => (ObjectKind::Queue, queue, ConditionKind::Table, &Formatting::DEFAULT),
            ConditionSubject::View(table) => (ObjectKind::Table, table, ConditionKind::View, self.formatting),
        };
        let table = object.table(name, self.session)?;
        // A position in the condition is not one in the statement.
        let blame = |error: Error| error.without_position().prefixed(parameter.name);
        self.queries.condition_over(&table, text, kind, self.user, formatting).map_err(blame)
    }
}
