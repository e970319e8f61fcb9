//! The methods of the supplied object types, and the procedures that change one of their arguments.

use pgaq_values::{Error, Formatting, Result};

use super::{Builtin, jms, json_trees};
use crate::plsql::data::{Datum, RecordOrigin, Ty};
use crate::plsql::exceptions::{CONSTRUCT_FIRST, SELF_IS_NULL};

pub enum Member {
    /// It takes the object, then a value for each of these parameters.
    Function(Builtin, &'static [&'static str]),
    /// A procedure whose one parameter, of this name, is OUT. The function gives its value.
    Output(Builtin, &'static str),
    Procedure(BuiltinProcedure),
}

pub struct BuiltinProcedure {
    pub name: &'static str,
    pub parameters: &'static [&'static str],
    pub required: usize,
    pub body: ProcedureBody,
}

type ProcedureBody = fn(&mut Datum, &ProcedureArguments<'_>) -> Result<()>;

/// The declared type of what a procedure changes, and its other arguments. One that was left out is NULL.
pub struct ProcedureArguments<'a> {
    pub ty: &'a Ty,
    pub values: &'a [Datum],
    pub formatting: &'a Formatting,
}

pub(super) const fn procedure(name: &'static str, parameters: &'static [&'static str], body: ProcedureBody) -> Member {
    Member::Procedure(BuiltinProcedure { name, parameters, required: parameters.len(), body })
}

pub fn find_member(ty: &Ty, name: &str) -> Option<&'static Member> {
    let tables: &[&'static [Member]] = match ty {
        Ty::Record(record) if matches!(record.origin, RecordOrigin::JmsMessage) => &[jms::OF_TEXT, jms::OF_HEADER],
        Ty::Record(record) if matches!(record.origin, RecordOrigin::JmsHeader) => &[jms::OF_HEADER],
        Ty::Tree(_) => &[json_trees::MEMBERS],
        _ => &[],
    };
    tables.iter().copied().flatten().find(|member| match member {
        Member::Function(builtin, _) | Member::Output(builtin, _) => builtin.name == name,
        Member::Procedure(procedure) => procedure.name == name,
    })
}

pub(super) fn null_object() -> Error {
    SELF_IS_NULL.error().with_hint(CONSTRUCT_FIRST)
}
