//! Binds a call's arguments, and infers the types of the statement's parameters.

use std::ops::ControlFlow;

use pgaq_query::{Environment, Expressions, Plan, Queries, syntax};
use pgaq_storage::View;
use pgaq_values::limits::MAX_PARAMETERS;
use pgaq_values::{Column, Error, Kind, Result, Rows, Type, Value, constants, number};
use smallvec::SmallVec;
use sqlparser::ast::{self, Expr, FunctionArg, UnaryOperator, Visit, Visitor};

use super::operand::CallOperand;
use super::output::Placeholder;
use super::site::{CallPosition, CallSite, argument_parts, plain_arguments};
use super::{ArgumentSource, per_row};
use crate::packages::MakeEnvironment;
use crate::packages::invocation::Invocation;
use crate::packages::lookup::{find_type, routines_of};
use crate::packages::parameter::{Also, DataType, PackageRecordType, Parameter};
use crate::packages::routine::Routine;

pub(super) struct CallBinder<'a> {
    declared: &'a [Type],
    /// The declared types, and those inferred so far.
    types: Vec<Type>,
    /// What the query engine must evaluate, by the number in `CallOperand::Computed`.
    computed: Vec<&'a Expr>,
    queries: &'a Queries,
    environment: MakeEnvironment<'a>,
}

type BoundArguments<'a> = (Invocation, SmallVec<CallOperand, 4>, Vec<Placeholder<'a>>);

impl<'a> CallBinder<'a> {
    pub fn new(declared: &'a [Type], queries: &'a Queries, environment: MakeEnvironment<'a>) -> CallBinder<'a> {
        CallBinder { declared, types: declared.to_vec(), computed: Vec::new(), queries, environment }
    }

    /// Takes out the OUT placeholders, and matches and binds the other arguments.
    pub fn arguments(&mut self, routine: &'static Routine, arguments: &'a [FunctionArg]) -> Result<BoundArguments<'a>> {
        let mut placeholders = Vec::new();
        let mut names: SmallVec<Option<&str>, 6> = SmallVec::new();
        let mut expressions: SmallVec<&Expr, 6> = SmallVec::new();
        for (position, argument) in arguments.iter().enumerate() {
            let (name, expression) = argument_parts(argument)?;
            if parameter_index(expression).is_some_and(|index| self.declared.get(index) == Some(&Type::Void)) {
                placeholders.push(name.map_or(Placeholder::Position(position), Placeholder::Name));
            } else {
                names.push(name);
                expressions.push(expression);
            }
        }
        let invocation = routine.resolve_statement(&names)?;
        let bind = |(index, expression)| self.argument(expression, invocation.parameter(index));
        let operands = expressions.into_iter().enumerate().map(bind).collect::<Result<_>>()?;
        Ok((invocation, operands, placeholders))
    }

    pub fn limit(&mut self, limit: &'a Expr) -> Result<CallOperand> {
        self.operand(limit, DataType::Sql(Type::Int8))
    }

    fn argument(&mut self, expression: &'a Expr, parameter: &Parameter) -> Result<CallOperand> {
        let spread = parameter.also == Also::Array && matches!(expression, Expr::Array(_));
        let array = parameter.ty.sql().array().filter(|_| spread);
        self.operand(expression, array.map_or(parameter.ty, DataType::Sql))
    }

    fn operand(&mut self, expression: &'a Expr, expected: DataType) -> Result<CallOperand> {
        if let Some(index) = parameter_index(expression) {
            self.infer(index, expected.sql());
            return Ok(CallOperand::Parameter(index));
        }
        if let Some(value) = literal(expression)? {
            return Ok(CallOperand::Literal(value));
        }
        match expression {
            Expr::Nested(inner) => self.operand(inner, expected),
            Expr::Array(array) if let Some(element) = expected.element() => self.list(array.elem.iter(), element),
            Expr::Tuple(fields) if let DataType::Record(record) = expected => self.row(fields.iter(), record),
            Expr::Cast { expr, data_type, format: None, .. } => self.cast(expression, expr, data_type, expected),
            Expr::Function(function) => self.constructor(expression, function, expected),
            _ => Ok(self.compute(expression)),
        }
    }

    fn compute(&mut self, expression: &'a Expr) -> CallOperand {
        self.computed.push(expression);
        CallOperand::Computed(self.computed.len() - 1)
    }

    fn list(&mut self, items: impl Iterator<Item = &'a Expr>, element: DataType) -> Result<CallOperand> {
        let items = items.map(|item| self.operand(item, element)).collect::<Result<_>>()?;
        Ok(CallOperand::gather(items, CallOperand::Array, Value::Array))
    }

    /// Surplus fields are bound too, and refused with those of any other record that is too long.
    fn row(&mut self, fields: impl Iterator<Item = &'a Expr>, record: &PackageRecordType) -> Result<CallOperand> {
        let types = record.fields.iter().map(|field| field.ty).chain(std::iter::repeat(DataType::Sql(Type::Text)));
        let fields = fields.zip(types).map(|(field, ty)| self.operand(field, ty)).collect::<Result<_>>()?;
        Ok(CallOperand::gather(fields, CallOperand::Record, Value::Record))
    }

    fn cast(
        &mut self,
        whole: &'a Expr,
        inner: &'a Expr,
        target: &ast::DataType,
        expected: DataType,
    ) -> Result<CallOperand> {
        let ty = match target {
            ast::DataType::Bytea => Type::Bytea,
            ast::DataType::Text => Type::Text,
            _ => {
                let spelling = target.to_string();
                if let Some(named) = find_type(spelling.trim_end_matches("[]")) {
                    return self.operand(
                        inner,
                        if spelling.ends_with("[]") { expected } else { check_type(named, expected)? },
                    );
                }
                match syntax::type_of(target)? {
                    // Modifiers, catalog look-ups and the fields of an interval are the query engine's.
                    ty if spelling.contains('(') || ty.is_oid() || ty == Type::Interval => {
                        return Ok(self.compute(whole));
                    }
                    ty => ty,
                }
            }
        };
        Ok(CallOperand::Cast(Box::new(self.operand(inner, DataType::Sql(ty))?), ty))
    }

    /// Binds `ROW(...)` or a type's constructor. Any other function is computed.
    fn constructor(&mut self, whole: &'a Expr, function: &'a ast::Function, expected: DataType) -> Result<CallOperand> {
        let name = function.name.to_string();
        let named = find_type(&name).map(|named| check_type(named, expected)).transpose()?;
        let arguments = || plain_arguments(function)?.iter().map(argument_parts).collect::<Result<Vec<_>>>();
        let positional = || {
            let unnamed = |(name, expression): (Option<&str>, &'a Expr)| name.is_none().then_some(expression);
            let all: Option<Vec<&Expr>> = arguments()?.into_iter().map(unnamed).collect();
            all.map(Vec::into_iter).ok_or_else(|| Error::syntax(format!("{name} takes no named arguments")))
        };
        match (named, expected) {
            (Some(DataType::Record(record)), _) => self.record(record, &arguments()?),
            (Some(DataType::List(list)), _) => self.list(positional()?, list.element),
            (None, DataType::Record(record)) if name.eq_ignore_ascii_case("row") => self.row(positional()?, record),
            _ => Ok(self.compute(whole)),
        }
    }

    fn record(&mut self, record: &PackageRecordType, arguments: &[(Option<&str>, &'a Expr)]) -> Result<CallOperand> {
        let mut fields: Vec<Option<CallOperand>> = record.fields.iter().map(|_| None).collect();
        for (position, &(name, expression)) in arguments.iter().enumerate() {
            let named = |name: &str| record.fields.iter().position(|field| field.name.eq_ignore_ascii_case(name));
            let free = |&index: &usize| fields.get(index).is_some_and(Option::is_none);
            let index = name.map_or(Some(position), named).filter(free).ok_or_else(|| {
                let field = name.map_or_else(|| (position + 1).to_string(), |name| format!("\"{name}\""));
                let message = format!("{} has no field {field}, or was given it twice", record.name);
                Error::new(Kind::UndefinedFunction, message).with_hint(record.fields_hint())
            })?;
            fields[index] = Some(self.operand(expression, record.fields[index].ty)?);
        }
        let fields = fields.into_iter().map(|field| field.unwrap_or(CallOperand::Literal(Value::Null))).collect();
        Ok(CallOperand::gather(fields, CallOperand::Record, Value::Record))
    }

    /// Binds what the arguments left to the query engine. With a FROM clause, also gives the columns of the other
    /// items.
    pub fn source(&mut self, site: &CallSite<'a>) -> Result<(ArgumentSource, Vec<Column>)> {
        let computed = std::mem::take(&mut self.computed);
        if let CallPosition::Item { index, query, per_row: true, .. } = site.position {
            let query = syntax::with_stack(|| per_row::source_query(query, index, &computed, site.routine))?;
            let plan = self.queries.plan(&query, self.declared, &(self.environment)())?;
            let beside = plan.columns()[..plan.columns().len() - computed.len()].to_vec();
            let types = plan.parameters().to_vec();
            let plan = Box::new(self.uses(plan, &types, [&query]));
            return Ok((ArgumentSource::Query { plan, beside: beside.len() }, beside));
        }
        if computed.is_empty() {
            return Ok((ArgumentSource::Nothing, Vec::new()));
        }
        Ok((ArgumentSource::Expressions(Box::new(self.expressions(&computed, "", &[])?)), Vec::new()))
    }

    pub fn expressions(&mut self, expressions: &[&Expr], alias: &str, input: &[Column]) -> Result<Uses<Expressions>> {
        let bound = self.queries.expressions(expressions, alias, input, self.declared, &(self.environment)())?;
        let types = bound.parameters().to_vec();
        Ok(self.uses(bound, &types, expressions.iter().copied()))
    }

    fn uses<'s, T, S: Visit + 's>(
        &mut self,
        bound: T,
        types: &[Type],
        syntax: impl IntoIterator<Item = &'s S>,
    ) -> Uses<T> {
        let mut uses = Uses { bound, parameters: Vec::new() };
        for tree in syntax {
            let _ = tree.visit(&mut uses);
        }
        for &index in &uses.parameters {
            self.infer(index, types.get(index).copied().unwrap_or(Type::Unknown));
        }
        uses
    }

    fn infer(&mut self, index: usize, ty: Type) {
        if self.types.len() <= index {
            self.types.resize(index + 1, Type::Unknown);
        }
        if self.types[index] == Type::Unknown {
            self.types[index] = ty;
        }
    }

    /// The parameters' types. One that nothing uses is text.
    pub fn finish(self) -> Vec<Type> {
        self.types.into_iter().map(|ty| if ty == Type::Unknown { Type::Text } else { ty }).collect()
    }
}

fn check_type(named: DataType, expected: DataType) -> Result<DataType> {
    if named.name() == expected.name() {
        return Ok(named);
    }
    let message = format!("a value of type {} was given for type {}", named.name(), expected.name());
    Err(Error::new(Kind::InvalidTextRepresentation, message))
}

fn parameter_index(expression: &Expr) -> Option<usize> {
    let Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(text), .. }) = expression else {
        return None;
    };
    text.strip_prefix('$')?.parse::<usize>().ok()?.checked_sub(1).filter(|&index| index < MAX_PARAMETERS)
}

/// The value of a literal or of a package's constant.
fn literal(expression: &Expr) -> Result<Option<Value>> {
    Ok(match expression {
        Expr::Value(value) => match &value.value {
            ast::Value::Null => Some(Value::Null),
            ast::Value::Boolean(truth) => Some(Value::Bool(*truth)),
            ast::Value::Number(digits, _) => Some(number::literal(digits)?),
            ast::Value::SingleQuotedString(text)
            | ast::Value::EscapedStringLiteral(text)
            | ast::Value::UnicodeStringLiteral(text)
            | ast::Value::DollarQuotedString(ast::DollarQuotedString { value: text, .. }) => {
                Some(Value::Unknown(text.clone()))
            }
            _ => None,
        },
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => match &**expr {
            Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) => {
                Some(number::literal(&format!("-{digits}"))?)
            }
            _ => None,
        },
        Expr::CompoundIdentifier(parts) => match &parts[..] {
            [package, name] if !routines_of(&package.value).is_empty() => {
                let unknown = || Error::new(Kind::UndefinedColumn, format!("constant {package}.{name} does not exist"));
                Some(constants::find(&package.value, &name.value).ok_or_else(unknown)?)
            }
            _ => None,
        },
        _ => None,
    })
}

/// Something that the query engine has bound, and what of the statement it needs in order to run.
pub(super) struct Uses<T> {
    pub bound: T,
    parameters: Vec<usize>,
}

impl<T> Uses<T> {
    /// The statement's parameters, with NULL for those that it does not use: a payload is not its to copy or to read.
    fn own_parameters(&self, parameters: &[Value]) -> Vec<Value> {
        let mut own = vec![Value::Null; parameters.len()];
        for &index in self.parameters.iter().filter(|&&index| index < parameters.len()) {
            own[index] = parameters[index].clone();
        }
        own
    }
}

impl Uses<Expressions> {
    /// `view` must be there if the expressions need one.
    pub async fn evaluate(
        &self,
        input: Rows,
        view: Option<View>,
        parameters: &[Value],
        environment: &Environment,
    ) -> Result<Rows> {
        let view = || view.expect("the expressions said that they need no view");
        self.bound.evaluate(input, view, &self.own_parameters(parameters), environment).await
    }
}

impl Uses<Plan> {
    pub fn run(
        &self,
        view: impl FnOnce() -> View,
        parameters: &[Value],
        environment: &Environment,
    ) -> Result<pgaq_query::RowStream> {
        self.bound.run(view, &self.own_parameters(parameters), environment)
    }
}

impl<T> Visitor for Uses<T> {
    type Break = ();

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<()> {
        self.parameters.extend(parameter_index(expression));
        ControlFlow::Continue(())
    }
}
