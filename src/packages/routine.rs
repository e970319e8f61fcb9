//! What the table of a package says of each routine.

use std::fmt;

use futures::future::BoxFuture;
use pgaq_values::{Result, Rows};

use super::CallContext;
use super::arguments::RoutineArguments;
use super::parameter::{Parameter, Preset};

pub struct Routine {
    pub(super) package: &'static str,
    pub(super) name: &'static str,
    pub(super) summary: &'static str,
    pub(super) flat: RoutineForm,
    /// The form that takes records.
    pub(super) manual: Option<RoutineForm>,
    pub(super) action: RoutineAction,
}

/// One way to call a routine.
pub(super) struct RoutineForm {
    pub parameters: &'static [Parameter],
    /// How many of the parameters may be given by position.
    pub positional: usize,
    pub results: &'static [Parameter],
}

/// Which of its four variants an enqueue or a dequeue is called in.
#[derive(Clone, Copy)]
pub(super) struct CallVariant {
    /// It takes records, as in Oracle's manual, and not flat arguments.
    pub manual: bool,
    /// It is `enqueue_array` or `dequeue_array`.
    pub array: bool,
}

/// What a routine does. Those that carry the traffic are named, so that calling them allocates no future.
#[derive(Clone, Copy)]
pub(super) enum RoutineAction {
    Enqueue,
    EnqueueArray,
    Dequeue,
    DequeueArray,
    Listen,
    Run(RoutineBody),
}

pub(super) type RoutineBody =
    for<'a, 'b> fn(&'a mut CallContext<'b>, RoutineArguments<'a>) -> BoxFuture<'a, Result<Rows>>;

/// The action that runs an `async fn(&mut CallContext, RoutineArguments)` with no result.
macro_rules! procedure {
    ($function:path) => {
        RoutineAction::Run(|context, arguments| {
            Box::pin(async move { $function(context, arguments).await.map(|()| pgaq_values::Rows::single(Vec::new())) })
        })
    };
}
pub(super) use procedure;

impl RoutineForm {
    /// A form with no result, all of whose parameters may be given by position.
    pub const fn new(parameters: &'static [Parameter]) -> RoutineForm {
        RoutineForm { parameters, positional: parameters.len(), results: &[] }
    }

    pub const fn positional(self, positional: usize) -> RoutineForm {
        RoutineForm { positional, ..self }
    }

    pub const fn results(self, results: &'static [Parameter]) -> RoutineForm {
        RoutineForm { results, ..self }
    }
}

/// Lists the parameters as a call would give them, for hints.
impl fmt::Display for RoutineForm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spell = |(index, parameter): (usize, &Parameter)| {
            let arrow = if index < self.positional { "" } else { " =>" };
            let (open, close) = if parameter.preset == Preset::Required { ("", "") } else { ("[", "]") };
            format!("{open}{}{arrow}{close}", parameter.name)
        };
        write!(f, "({})", self.parameters.iter().enumerate().map(spell).collect::<Vec<_>>().join(", "))
    }
}

impl Routine {
    pub(super) fn is_dequeue(&self) -> bool {
        matches!(self.action, RoutineAction::Dequeue | RoutineAction::DequeueArray)
    }
}

impl fmt::Display for Routine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.package, self.name)
    }
}
