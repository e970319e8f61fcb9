//! Calls of functions of every kind.

use pgaq_values::{Error, Kind, Result, Type};
use sqlparser::ast::{
    self, DuplicateTreatment, Expr, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments,
};

use super::from::split_name;
use super::overload::{Resolved, undefined};
use super::scope::{Clause, Named};
use super::types::check_comparable;
use super::{Binder, check_length, unsupported};
use crate::catalog;
use crate::syntax::name;
use crate::tree::function::{Fold, FunctionBody};
use crate::tree::relation::{Call, RelationAttribute, SortKey};
use crate::tree::scalar::{Op, Scalar, SubqueryKind};

const INTERVAL_PARAMETERS: [&str; 7] = ["years", "months", "weeks", "days", "hours", "mins", "secs"];

/// The name by which a function is declared: built-in ones have no schema, and a package's keep theirs.
pub(super) fn function_name(written: &ast::ObjectName) -> Result<String> {
    Ok(match split_name(written)? {
        (Some(schema), name) if !matches!(schema.as_str(), "pg_catalog" | "information_schema") => {
            format!("{schema}.{name}")
        }
        (_, name) => name,
    })
}

impl Binder<'_> {
    pub(super) fn function(&mut self, function: &ast::Function) -> Result<Scalar> {
        if let Some(method) = self.method(None, function)? {
            return Ok(method);
        }
        let name = function_name(&function.name)?;
        let list = match &function.args {
            FunctionArguments::Subquery(query) if name == "array" => return self.subquery(query, SubqueryKind::Array),
            FunctionArguments::Subquery(_) => {
                return Err(Error::syntax("a subquery as an argument needs its own brackets"));
            }
            FunctionArguments::None => return self.call(&name, Vec::new()),
            FunctionArguments::List(list) => list,
        };
        if function.null_treatment.is_some() || function.parameters != FunctionArguments::None {
            return Err(unsupported(function));
        }
        let body = catalog::overloads(&name).first().map(|function| &function.body);
        let is_plain = list.duplicate_treatment.is_none()
            && list.clauses.is_empty()
            && function.filter.is_none()
            && function.within_group.is_empty();
        match (body, &function.over) {
            (Some(FunctionBody::Aggregate(_) | FunctionBody::Window(_)), Some(over)) => {
                self.window_call(&name, function, list, over)
            }
            (Some(FunctionBody::Aggregate(_)), None) => self.aggregate(&name, function, list),
            (Some(FunctionBody::Window(_)), None) => {
                Err(Error::new(Kind::WrongObjectType, format!("window function {name} requires an OVER clause")))
            }
            (Some(_), None)
                if let ("json_value", [FunctionArgumentClause::JsonReturningClause(returning)]) =
                    (&*name, &list.clauses[..]) =>
            {
                self.arguments(&name, &list.args).and_then(|arguments| self.json_value(arguments, &returning.data_type))
            }
            (Some(_), over) if over.is_some() || !is_plain => {
                Err(Error::new(Kind::WrongObjectType, format!("{name} is neither an aggregate nor a window function")))
            }
            (Some(FunctionBody::Table(_)), _) => self.series(&name, &list.args),
            (Some(_), _) if name == "decode" && list.args.len() > 2 => {
                self.arguments(&name, &list.args).and_then(|arguments| self.decode(arguments))
            }
            (Some(_), _) => self.arguments(&name, &list.args).and_then(|arguments| self.call(&name, arguments)),
            (None, _) => self.arguments(&name, &list.args).and_then(|arguments| self.special_form(&name, arguments)),
        }
    }

    pub(super) fn arguments(&mut self, function: &str, written: &[FunctionArg]) -> Result<Vec<Scalar>> {
        // The one function that people call with named arguments, all of which default to 0.
        let mut arguments = if function == "make_interval" { vec![Scalar::of(0); 7] } else { Vec::new() };
        for (position, argument) in written.iter().enumerate() {
            let (position, value) = match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => (Some(position), self.expression(value)?),
                FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(table)) => {
                    (Some(position), self.whole_row(&split_name(table)?.1)?)
                }
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if function == "count" && written.len() == 1 => {
                    continue;
                }
                FunctionArg::ExprNamed {
                    name: Expr::Identifier(parameter), arg: FunctionArgExpr::Expr(value), ..
                } => {
                    let position = INTERVAL_PARAMETERS.iter().position(|&known| known == name(parameter));
                    (position.filter(|_| function == "make_interval"), self.expression(value)?)
                }
                other => return Err(Error::syntax(format!("syntax error at or near \"{other}\""))),
            };
            match position {
                Some(position) if position < arguments.len() => arguments[position] = value,
                Some(_) => arguments.push(value),
                None if function.starts_with("dbms_aq") => return Err(undefined(function, &[])),
                None => return Err(unsupported(format_args!("the named argument {argument}"))),
            }
        }
        Ok(arguments)
    }

    /// What is written like a function but types or evaluates its arguments in a way of its own.
    fn special_form(&mut self, name: &str, arguments: Vec<Scalar>) -> Result<Scalar> {
        match (name, &arguments[..]) {
            ("row", _) => self.row(arguments),
            ("coalesce", [_, ..]) | ("nvl", [_, _]) => {
                let (ty, arguments) = self.unify(arguments, "COALESCE")?;
                self.make(Op::Coalesce, ty, arguments)
            }
            ("greatest" | "least", [_, ..]) => {
                let (_, arguments) = self.unify(arguments, &name.to_uppercase())?;
                self.call(&format!("{name} of"), arguments)
            }
            ("nullif", [value, other]) => self.once(value.clone(), |binder, value| binder.null_if(&value, other)),
            ("nvl2", [value, present, absent]) => {
                let is_null = self.make(Op::IsNull, Type::Bool, vec![value.clone()])?;
                self.choice(vec![is_null], vec![absent.clone()], present.clone())
            }
            ("bitand", [a, b]) => {
                let operands =
                    vec![self.require(a.clone(), Type::Int8, name)?, self.require(b.clone(), Type::Int8, name)?];
                self.call("&", operands)
            }
            ("pg_typeof", [value]) => Ok(Scalar::constant(value.ty().oid().into(), Type::Regtype)),
            ("grouping", [_, ..]) => {
                self.allow_aggregate()?;
                let attribute = self.attribute(Type::Int4);
                self.level().groupings.push((attribute, arguments));
                Ok(attribute.into())
            }
            (_, [value]) if let Some(&ty) = Type::ALL.iter().find(|ty| ty.name() == name) => {
                self.convert(value.clone(), ty)
            }
            _ => Err(undefined(name, &arguments.iter().map(Scalar::ty).collect::<Vec<_>>())),
        }
    }

    fn null_if(&mut self, value: &Scalar, other: &Scalar) -> Result<Scalar> {
        let equal = self.operator("=", value.clone(), other.clone())?;
        let is_exact = |ty: Type| ty.is_integer() || ty.is_text() && ty != Type::Varchar;
        let keeps_type = is_exact(value.ty()) && is_exact(equal.arguments()[0].ty());
        let value = if keeps_type { value } else { &equal.arguments()[0] }.clone();
        self.choice(vec![equal], vec![Scalar::null(Type::Unknown)], value)
    }

    fn allow_aggregate(&mut self) -> Result<()> {
        match self.level().clause {
            Clause::Select | Clause::Grouped(_) => Ok(()),
            clause => Err(misplaced(Kind::GroupingError, "aggregate functions", clause)),
        }
    }

    fn aggregate(&mut self, name: &str, function: &ast::Function, list: &ast::FunctionArgumentList) -> Result<Scalar> {
        self.allow_aggregate()?;
        let inner = Clause::Plain("the arguments of an aggregate");
        let (call, ty) = self.in_clause(inner, |binder| binder.aggregate_call(name, function, list))?;
        let read: Vec<_> = call.scalars().flat_map(Scalar::columns).collect();
        let scope = &self.level().scope;
        let mut local = scope.tables.iter().flat_map(|table| &table.columns).flat_map(|column| column.value.columns());
        if !read.is_empty() && !local.any(|id| read.contains(&id)) {
            return Err(unsupported("an aggregate of an outer query's columns alone"));
        }
        let is_same = |known: &&(RelationAttribute, Call)| known.1 == call && !call.scalars().any(Scalar::is_volatile);
        if let Some((known, _)) = self.level().aggregates.iter().find(is_same) {
            return Ok((*known).into());
        }
        let attribute = self.attribute_from(ty, &call.arguments);
        check_length(&self.level().aggregates, "aggregates")?;
        self.level().aggregates.push((attribute, call));
        Ok(attribute.into())
    }

    /// An aggregate or window function with all that is written before OVER, and its type.
    pub(super) fn aggregate_call(
        &mut self,
        name: &str,
        function: &ast::Function,
        list: &ast::FunctionArgumentList,
    ) -> Result<(Call, Type)> {
        let mut arguments = self.arguments(name, &list.args)?;
        let mut order = self.sort_keys(&function.within_group)?;
        if order.is_empty() == matches!(name, "percentile_cont" | "percentile_disc" | "mode") {
            let message =
                format!("WITHIN GROUP is {} for {name}", if order.is_empty() { "required" } else { "not allowed" });
            return Err(Error::new(Kind::WrongObjectType, message));
        }
        // The values that WITHIN GROUP sorts come first among the arguments.
        arguments.splice(..0, order.iter().map(|key| key.value.clone()));
        for clause in &list.clauses {
            let FunctionArgumentClause::OrderBy(keys) = clause else { return Err(unsupported(clause)) };
            order = self.sort_keys(keys)?;
        }
        let of_rows =
            name == "json_agg" && arguments.iter().any(|it| it.ty() == Type::Record || it.ty().element().is_some());
        let resolved = self.resolve(if of_rows { "json_agg of rows" } else { name }, arguments)?;
        let ty = resolved.returns()?;
        let Resolved { function: chosen, arguments, .. } = resolved;
        let distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
        if distinct && order.is_empty() {
            order = arguments.iter().cloned().map(SortKey::ascending).collect();
            order.iter().try_for_each(|key| check_comparable(key.value.ty()))?;
        }
        if !matches!(chosen.body, FunctionBody::Aggregate(Fold::Collect(_))) {
            order.clear();
        }
        let filter = function.filter.as_deref().map(|filter| self.boolean(filter, "FILTER")).transpose()?;
        Ok((Call { function: chosen, arguments, distinct, filter, order }, ty))
    }

    /// A set-returning function in a select list.
    fn series(&mut self, name: &str, written: &[FunctionArg]) -> Result<Scalar> {
        let clause = self.level().clause;
        if clause != Clause::Select {
            return Err(misplaced(Kind::FeatureNotSupported, "set-returning functions", clause));
        }
        let arguments = self.arguments(name, written)?;
        let (attributes, call) = self.series_call(name, arguments)?;
        let known = self.level().series.iter().find(|(_, known)| *known == call).map(|(known, _)| known.clone());
        let columns = call.function.columns.iter().zip(known.as_ref().unwrap_or(&attributes));
        let mut columns: Vec<_> = columns.map(|(&(name, _), &attribute)| Named::new(name, attribute)).collect();
        if known.is_none() {
            check_length(&self.level().series, "set-returning functions")?;
            self.level().series.push((attributes, call));
        }
        if columns.len() == 1 { Ok(columns.remove(0).value) } else { self.record(columns) }
    }

    pub(super) fn series_call(&mut self, name: &str, arguments: Vec<Scalar>) -> Result<(Vec<RelationAttribute>, Call)> {
        let resolved = self.resolve(name, arguments)?;
        let mut attributes = Vec::new();
        for &(_, shape) in &resolved.function.columns {
            attributes.push(self.attribute_from(resolved.type_of(shape)?, &resolved.arguments));
        }
        Ok((attributes, Call::new(resolved.function, resolved.arguments)))
    }
}

pub(super) fn misplaced(kind: Kind, functions: &str, clause: Clause) -> Error {
    match clause {
        Clause::Grouped(place) | Clause::Plain(place) => {
            Error::new(kind, format!("{functions} are not allowed in {place}"))
        }
        Clause::Select | Clause::Row => Error::unsupported(
            format!("{functions} are not allowed in a condition, in a routine's arguments or over a dequeue"),
            "Choose messages with deq_condition and array_size, or query the queue table.",
        ),
    }
}
