//! What the catalog is told about the routines of the packages.

use pgaq_values::Type;

/// One form of a routine, as `pg_proc` lists it.
#[derive(Clone, Debug)]
pub struct RoutineInfo {
    /// The package, such as `dbms_aq`.
    pub schema: String,
    pub name: String,
    /// In the order in which a call gives them; result columns are `Out` parameters.
    pub parameters: Vec<ParameterInfo>,
    pub comment: String,
}

#[derive(Clone, Debug)]
pub struct ParameterInfo {
    pub name: String,
    pub ty: Type,
    pub mode: ParameterMode,
    /// The default as SQL text, or `None` where the parameter is required.
    pub default: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterMode {
    In,
    Out,
    InOut,
}

impl ParameterMode {
    pub(crate) fn keyword(self) -> &'static str {
        match self {
            ParameterMode::In => "IN",
            ParameterMode::Out => "OUT",
            ParameterMode::InOut => "INOUT",
        }
    }

    /// As `pg_proc.proargmodes` has it.
    pub(crate) fn letter(self) -> &'static str {
        match self {
            ParameterMode::In => "i",
            ParameterMode::Out => "o",
            ParameterMode::InOut => "b",
        }
    }
}
