//! Chooses among the functions or operators of one name, as PostgreSQL does.

use pgaq_values::{Error, Kind, Result, Type};

use super::Binder;
use super::types::{Category, array_of, category, common_type, is_implicit};
use crate::catalog;
use crate::tree::function::{SqlFunction, TypePattern};
use crate::tree::scalar::{Op, Scalar};

pub(super) struct Resolved {
    pub(super) function: &'static SqlFunction,
    /// Converted to the parameters' types.
    pub(super) arguments: Vec<Scalar>,
    element: Type,
}

impl Resolved {
    pub(super) fn type_of(&self, shape: TypePattern) -> Result<Type> {
        match shape {
            TypePattern::Exact(ty) => Ok(ty),
            TypePattern::Any | TypePattern::Element => Ok(self.element),
            TypePattern::Array => array_of(self.element),
        }
    }

    pub(super) fn returns(&self) -> Result<Type> {
        self.type_of(self.function.returns)
    }
}

fn is_operator(name: &str) -> bool {
    !name.starts_with(|first: char| first.is_alphanumeric() || first == '_')
}

fn shapes(function: &SqlFunction) -> impl Iterator<Item = TypePattern> {
    function.parameters.iter().chain(function.parameters.last().into_iter().cycle()).copied()
}

/// The element type with which a function takes these arguments, if it does.
fn fit(function: &SqlFunction, types: &[Type]) -> Option<Type> {
    let declared = function.parameters.len();
    if types.len() != declared && !(function.variadic && types.len() + 1 >= declared) {
        return None;
    }
    let mut elements = Vec::new();
    for (shape, &ty) in shapes(function).zip(types) {
        match shape {
            TypePattern::Exact(wanted) if !is_implicit(ty, wanted) => return None,
            // `||` joins text with a value of any other type, except an array, which has overloads of its own.
            TypePattern::Any if function.name == "||" && ty.element().is_some() => return None,
            TypePattern::Element => elements.push(ty),
            TypePattern::Array if ty != Type::Unknown => elements.push(ty.element()?),
            _ => {}
        }
    }
    common_type(elements).ok().map(|element| if element == Type::Unknown { Type::Text } else { element })
}

/// Higher is better: exact matches count first, then preferred types, and an untyped argument leans to text.
fn score(function: &SqlFunction, types: &[Type]) -> [usize; 5] {
    let mut score = [0; 5];
    if let (true, &[a, b]) = (is_operator(function.name), types) {
        let known = if a == Type::Unknown { b } else { a };
        let one_untyped = (a == Type::Unknown) != (b == Type::Unknown);
        score[0] = usize::from(one_untyped && function.parameters == [TypePattern::Exact(known); 2]);
    }
    for (shape, &ty) in shapes(function).zip(types) {
        let TypePattern::Exact(wanted) = shape else { continue };
        if ty == Type::Unknown {
            score[3] += usize::from(category(wanted) == Category::Text);
            score[4] += usize::from(wanted.is_preferred());
        } else {
            score[1] += usize::from(ty == wanted);
            score[2] += usize::from(ty == wanted || wanted.is_preferred() && category(wanted) == category(ty));
        }
    }
    score
}

/// The best overload for these types, with its element type. Of equals, the first declared wins.
pub(super) fn choose(name: &str, types: &[Type]) -> Result<(&'static SqlFunction, Type)> {
    let fitting = catalog::overloads(name).iter().rev().filter_map(|function| Some((function, fit(function, types)?)));
    fitting.max_by_key(|(function, _)| score(function, types)).ok_or_else(|| undefined(name, types))
}

pub(super) fn undefined(name: &str, types: &[Type]) -> Error {
    let message = match types {
        [left, right] if is_operator(name) => format!("operator does not exist: {left} {name} {right}"),
        [operand] if is_operator(name) => format!("operator does not exist: {name} {operand}"),
        _ => {
            let types: Vec<_> = types.iter().map(|ty| ty.sql_name()).collect();
            format!("function {name}({}) does not exist", types.join(", "))
        }
    };
    if ["pg_read_", "pg_ls_", "pg_stat_file", "lo_import", "lo_export"].iter().any(|start| name.starts_with(start)) {
        return Error::unsupported(format!("{name} is not supported"), "SQL cannot reach the server's files.");
    }
    let hint = if name.starts_with("dbms_aq") {
        "A routine must be the only item of a top-level SELECT or of its FROM. To choose messages, use deq_condition \
         or array_size."
    } else if types.contains(&Type::Bytea) && name.contains('>') {
        "Read a JSON payload with convert_from(user_data, 'UTF8')::jsonb."
    } else if name == "convert_from" && types.first() == Some(&Type::Jsonb) {
        "A typed payload is jsonb already. Read user_data itself, or user_data::text."
    } else {
        "You might need to add explicit type casts. docs/queries.md lists the functions and operators."
    };
    let kind = if name.starts_with("dbms_aq") { Kind::FeatureNotSupported } else { Kind::UndefinedFunction };
    Error::new(kind, message).with_hint(hint)
}

impl Binder<'_> {
    pub(super) fn resolve(&mut self, name: &str, arguments: Vec<Scalar>) -> Result<Resolved> {
        let arguments = self.typed_for(name, arguments)?;
        let (function, element) = choose(name, &arguments.iter().map(Scalar::ty).collect::<Vec<_>>())?;
        let mut resolved = Resolved { function, arguments: Vec::new(), element };
        for (shape, argument) in shapes(function).zip(arguments) {
            let converted = match shape {
                TypePattern::Any if name.contains("json") => self.with_field_names(argument)?,
                TypePattern::Any => self.shown(argument)?,
                TypePattern::Array if name == "array_to_string" && argument.ty() != Type::Unknown => {
                    self.shown(argument)?
                }
                shape => self.convert(argument, resolved.type_of(shape)?)?,
            };
            resolved.arguments.push(converted);
        }
        Ok(resolved)
    }

    /// A call of a scalar function or an operator.
    pub(super) fn call(&mut self, name: &str, arguments: Vec<Scalar>) -> Result<Scalar> {
        let resolved = self.resolve(name, arguments)?;
        if self.in_condition && name == "substr" {
            super::oracle::check_position(&resolved.arguments[1])?;
        }
        self.make(Op::Call(resolved.function), resolved.returns()?, resolved.arguments)
    }
}
