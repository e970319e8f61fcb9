//! Each form of expression.

use pgaq_values::limits::MAX_PARAMETERS;
use pgaq_values::{Error, Interval, Kind, Result, Type, Value, constants, number};
use sqlparser::ast::{self, AccessExpr, CastKind, CeilFloorKind, DateTimeField, Expr, Subscript, UnaryOperator};

use super::operator::symbol;
use super::types::{array_of, written_element};
use super::{Binder, scope, unsupported};
use crate::syntax::{self, name};
use crate::tree::relation::Relation;
use crate::tree::scalar::{Op, Scalar, Subquery, SubqueryKind};

impl Binder<'_> {
    pub(super) fn expression(&mut self, expression: &Expr) -> Result<Scalar> {
        syntax::recurse(|| self.operand(expression))
    }

    pub(super) fn expressions<'e>(&mut self, expressions: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<Scalar>> {
        expressions.into_iter().map(|expression| self.expression(expression)).collect()
    }

    fn operand(&mut self, expression: &Expr) -> Result<Scalar> {
        match expression {
            Expr::Identifier(identifier) => self.identifier(identifier),
            Expr::CompoundIdentifier(parts) => self.qualified(parts),
            Expr::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            Expr::QualifiedWildcard(table, _) => self.whole_row(&super::from::split_name(table)?.1),
            Expr::Value(literal) => self.literal(&literal.value),
            Expr::TypedString(ast::TypedString { data_type, value, .. }) => {
                self.literal(&value.value).and_then(|literal| self.cast(literal, data_type))
            }
            Expr::Interval(interval) => self.interval(interval),
            Expr::Nested(inner) => self.expression(inner),
            Expr::Cast { kind: CastKind::Cast | CastKind::DoubleColon, expr, data_type, format: None } => {
                self.written_cast(expr, data_type)
            }
            Expr::Collate { expr, collation } => self.collate(expr, collation),
            Expr::UnaryOp { op, expr } => self.unary(*op, expr),
            Expr::BinaryOp { left, op, right } => self.binary(left, op, right),
            Expr::Function(function) => self.function(function),
            Expr::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Expr::Tuple(fields) => self.expressions(fields).and_then(|fields| self.row(fields)),
            Expr::Array(ast::Array { elem, named: true }) => self.expressions(elem).and_then(|items| self.array(items)),
            Expr::Subquery(query) => self.subquery(query, SubqueryKind::Value),
            _ => match self.predicate(expression)? {
                Some((test, negated)) => self.negate_if(negated, test),
                None => self.keyword_function(expression),
            },
        }
    }

    /// The boolean forms, each with whether it is negated.
    fn predicate(&mut self, expression: &Expr) -> Result<Option<(Scalar, bool)>> {
        Ok(Some(match expression {
            Expr::IsNull(operand) => (self.is_null(operand, false)?, false),
            Expr::IsNotNull(operand) => (self.is_null(operand, true)?, false),
            Expr::IsTrue(operand) => (self.is_truth(operand, true.into(), false)?, false),
            Expr::IsNotTrue(operand) => (self.is_truth(operand, true.into(), true)?, false),
            Expr::IsFalse(operand) => (self.is_truth(operand, false.into(), false)?, false),
            Expr::IsNotFalse(operand) => (self.is_truth(operand, false.into(), true)?, false),
            Expr::IsUnknown(operand) => (self.is_truth(operand, Value::Null, false)?, false),
            Expr::IsNotUnknown(operand) => (self.is_truth(operand, Value::Null, true)?, false),
            Expr::IsDistinctFrom(left, right) | Expr::IsNotDistinctFrom(left, right) => {
                let (left, right) = (self.expression(left)?, self.expression(right)?);
                (self.is_distinct(left, right)?, matches!(expression, Expr::IsNotDistinctFrom(..)))
            }
            Expr::IsJson { expr, kind, unique_keys: None, negated } => (self.is_json(expr, kind.as_ref())?, *negated),
            Expr::Between { expr, negated, low, high } => (self.between(expr, low, high)?, *negated),
            Expr::In { expr, target: ast::InTarget::List(list), negated, .. } => (self.in_list(expr, list)?, *negated),
            Expr::In { expr, target: ast::InTarget::Subquery(subquery), negated, .. } => {
                (self.quantified_query(expr, "=", subquery, false)?, *negated)
            }
            Expr::AnyOp { left, compare_op, right, .. } => {
                (self.quantified(left, &symbol(compare_op), right, false)?, false)
            }
            Expr::AllOp { left, compare_op, right } => {
                (self.quantified(left, &symbol(compare_op), right, true)?, false)
            }
            Expr::Exists { subquery, negated } => (self.subquery(subquery, SubqueryKind::Exists)?, *negated),
            Expr::Like { negated, any: false, expr, pattern, escape_char } => {
                (self.pattern("~~", expr, pattern, escape_char.as_deref())?, *negated)
            }
            Expr::ILike { negated, any: false, expr, pattern, escape_char } => {
                (self.pattern("~~*", expr, pattern, escape_char.as_deref())?, *negated)
            }
            Expr::SimilarTo { negated, expr, pattern, escape_char } => {
                (self.pattern("~", expr, pattern, escape_char.as_deref())?, *negated)
            }
            _ => return Ok(None),
        }))
    }

    /// The functions that SQL writes with keywords between their arguments.
    fn keyword_function(&mut self, expression: &Expr) -> Result<Scalar> {
        let arguments = match expression {
            Expr::AtTimeZone { timestamp, time_zone } => self.expressions([&**time_zone, timestamp])?,
            Expr::Extract { field, expr, .. } => {
                vec![Scalar::of(field.to_string().trim_matches('\'')), self.expression(expr)?]
            }
            Expr::Ceil { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) }
            | Expr::Floor { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
                vec![self.expression(expr)?]
            }
            Expr::Position { expr, r#in } => self.expressions([&**r#in, expr])?,
            Expr::Substring { expr, substring_from: None, substring_for: Some(count), .. } => {
                vec![self.expression(expr)?, Scalar::of(1), self.expression(count)?]
            }
            Expr::Substring { expr, substring_from, substring_for, .. } => {
                self.expressions([expr].into_iter().chain(substring_from).chain(substring_for).map(|part| &**part))?
            }
            Expr::Trim { expr, trim_what, trim_characters, .. } => {
                let characters = trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                self.expressions([&**expr].into_iter().chain(characters))?
            }
            Expr::Overlay { expr, overlay_what, overlay_from, overlay_for } => {
                self.expressions([expr, overlay_what, overlay_from].into_iter().chain(overlay_for).map(|part| &**part))?
            }
            _ => return Err(unsupported(expression)),
        };
        self.call(&self.column_name(expression), arguments)
    }

    fn identifier(&mut self, identifier: &ast::Ident) -> Result<Scalar> {
        let name = name(identifier);
        if let Some(column) = self.find_column(&name)? {
            return Ok(column);
        }
        match name.as_str() {
            _ if self.find_table(&name).is_some() => self.whole_row(&name),
            "current_schema" | "current_role" | "sysdate" | "systimestamp" => self.call(&name, Vec::new()),
            "rownum" => self.rownum(),
            _ => Err(Error::new(Kind::UndefinedColumn, format!("column \"{name}\" does not exist"))),
        }
    }

    fn qualified(&mut self, written: &[ast::Ident]) -> Result<Scalar> {
        if let Some(part) = self.payload_path(written)? {
            return Ok(part);
        }
        let [.., table, column] = &written.iter().map(name).collect::<Vec<_>>()[..] else {
            return Err(Error::internal("a qualified name has one part"));
        };
        if let (None, Some(constant)) = (self.find_table(table), constants::find(table, column)) {
            return Ok(Scalar::of(constant));
        }
        let missing = || Error::new(Kind::UndefinedColumn, format!("column {table}.{column} does not exist"));
        scope::find(&self.table_in_scope(table)?.columns, column)?.cloned().ok_or_else(missing)
    }

    /// Subscripts and fields. The parser puts the rest of a qualified name among them.
    fn access(&mut self, root: &Expr, mut chain: &[AccessExpr]) -> Result<Scalar> {
        let mut parts = Vec::new();
        if let Expr::Identifier(first) = root {
            parts.push(first.clone());
            while let [AccessExpr::Dot(Expr::Identifier(part)), rest @ ..] = chain {
                parts.push(part.clone());
                chain = rest;
            }
        }
        let mut value = if parts.len() > 1 { self.qualified(&parts)? } else { self.expression(root)? };
        for step in chain {
            value = match step {
                AccessExpr::Dot(Expr::Identifier(field)) if self.form(&value).is_some() => {
                    self.member(value, &field.value)?
                }
                AccessExpr::Dot(Expr::Identifier(field)) => self.field(value, &name(field))?,
                AccessExpr::Dot(Expr::Function(method)) if self.form(&value).is_some() => {
                    self.method(Some(value), method)?.ok_or_else(|| unsupported(method))?
                }
                AccessExpr::Subscript(subscript) => self.subscript(value, subscript)?,
                AccessExpr::Dot(other) => return Err(unsupported(other)),
            };
        }
        Ok(value)
    }

    fn subscript(&mut self, value: Scalar, subscript: &Subscript) -> Result<Scalar> {
        if value.ty().element().is_none() && value.ty() != Type::Jsonb {
            let message = format!("cannot subscript type {} because it does not support subscripting", value.ty());
            return Err(Error::new(Kind::DatatypeMismatch, message));
        }
        let mut position = |position: Option<&Expr>, default: i32| match position {
            Some(position) => self.expression(position).and_then(|position| self.require(position, Type::Int4, "[]")),
            None => Ok(Scalar::of(default)),
        };
        let (function, positions) = match subscript {
            Subscript::Index { index } if value.ty() == Type::Jsonb => ("->", vec![self.expression(index)?]),
            Subscript::Index { index } => ("array element", vec![position(Some(index), 0)?]),
            Subscript::Slice { lower_bound, upper_bound, stride: None } => {
                ("array slice", vec![position(lower_bound.as_ref(), 1)?, position(upper_bound.as_ref(), i32::MAX)?])
            }
            Subscript::Slice { .. } => return Err(unsupported("a slice with a stride")),
        };
        let picked = self.call(function, [vec![value.clone()], positions].concat())?;
        self.as_element(&value, picked)
    }

    fn literal(&mut self, literal: &ast::Value) -> Result<Scalar> {
        match literal {
            ast::Value::Null => Ok(Scalar::null(Type::Unknown)),
            ast::Value::Boolean(truth) => Ok(Scalar::of(*truth)),
            ast::Value::Number(digits, _) => Ok(Scalar::of(number::literal(digits)?)),
            ast::Value::SingleQuotedString(text)
            | ast::Value::EscapedStringLiteral(text)
            | ast::Value::UnicodeStringLiteral(text)
            | ast::Value::NationalStringLiteral(text)
            | ast::Value::DollarQuotedString(ast::DollarQuotedString { value: text, .. }) => {
                Ok(Scalar::of(Value::Unknown(text.clone())))
            }
            ast::Value::Placeholder(placeholder) => self.parameter(placeholder),
            other => Err(unsupported(format_args!("the literal {other}"))),
        }
    }

    fn parameter(&mut self, placeholder: &str) -> Result<Scalar> {
        let Some(number) = placeholder.strip_prefix('$').and_then(|digits| digits.parse::<usize>().ok()) else {
            return Err(Error::syntax(format!("syntax error at or near \"{placeholder}\"")));
        };
        if !(1..=MAX_PARAMETERS).contains(&number) {
            return Err(Error::no_parameter(number));
        }
        let types = &mut self.requirements.parameters;
        types.resize(types.len().max(number), Type::Unknown);
        Ok(Scalar::new(Op::Parameter(number - 1), types[number - 1], Vec::new()))
    }

    /// `INTERVAL '1 day'`, or a whole number with its unit after the quotes.
    fn interval(&mut self, interval: &ast::Interval) -> Result<Scalar> {
        let text = self.expression(&interval.value)?;
        let Op::Constant(Value::Unknown(text)) = text.op() else {
            return Err(Error::syntax("INTERVAL must be followed by a quoted literal")
                .with_hint("Multiply: n * interval '1 s'."));
        };
        let text = match (&interval.leading_field, &interval.last_field) {
            (None, _) => text.clone(),
            (Some(DateTimeField::Second), None) if text.trim().parse::<f64>().is_ok() => format!("{text} second"),
            (Some(unit), None) if text.trim().parse::<i64>().is_ok() => format!("{text} {unit}"),
            (Some(DateTimeField::Day), Some(DateTimeField::Second)) => text.clone(),
            _ => return Err(unsupported(interval)),
        };
        Ok(Scalar::of(Interval::parse(&text)?))
    }

    fn written_cast(&mut self, operand: &Expr, data_type: &ast::DataType) -> Result<Scalar> {
        // The cast types an array's elements, even if there are none.
        if let (Expr::Array(array), Some(element)) = (operand, written_element(data_type)) {
            let items = array.elem.iter().map(|item| self.written_cast(item, element)).collect::<Result<_>>()?;
            return self.make(Op::Array, syntax::type_of(data_type)?, items);
        }
        let operand = self.expression(operand)?;
        self.cast(operand, data_type)
    }

    fn collate(&mut self, operand: &Expr, collation: &ast::ObjectName) -> Result<Scalar> {
        match super::from::split_name(collation)?.1.as_str() {
            "C" | "POSIX" | "default" | "ucs_basic" => self.expression(operand),
            other => Err(Error::new(Kind::UndefinedObject, format!("collation \"{other}\" does not exist"))
                .with_hint("Text is compared byte by byte, as in the collation \"C\".")),
        }
    }

    fn unary(&mut self, operator: UnaryOperator, operand: &Expr) -> Result<Scalar> {
        match (operator, operand) {
            (UnaryOperator::Not, _) => self.boolean(operand, "NOT").and_then(|test| self.negate_if(true, test)),
            // The sign is part of the literal, which makes -2147483648 an integer.
            (UnaryOperator::Minus, Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. })) => {
                Ok(Scalar::of(number::literal(&format!("-{digits}"))?))
            }
            _ => self.expression(operand).and_then(|operand| self.call(&operator.to_string(), vec![operand])),
        }
    }

    fn case(&mut self, subject: Option<&Expr>, arms: &[ast::CaseWhen], otherwise: Option<&Expr>) -> Result<Scalar> {
        let Some(subject) = subject else { return self.arms(None, arms, otherwise) };
        let subject = self.expression(subject).and_then(|subject| self.settle(subject))?;
        self.once(subject, |binder, subject| binder.arms(Some(subject), arms, otherwise))
    }

    /// Binds something that uses `value` several times, so that it is evaluated once if that matters.
    pub(super) fn once(
        &mut self,
        value: Scalar,
        bind: impl FnOnce(&mut Self, Scalar) -> Result<Scalar>,
    ) -> Result<Scalar> {
        if !value.is_volatile() {
            return bind(self, value);
        }
        let column = self.attribute(value.ty());
        let body = bind(self, column.into())?;
        self.make(Op::Let(column.id), body.ty(), vec![value, body])
    }

    fn arms(&mut self, subject: Option<Scalar>, arms: &[ast::CaseWhen], otherwise: Option<&Expr>) -> Result<Scalar> {
        let (mut conditions, mut results) = (Vec::new(), Vec::new());
        for arm in arms {
            conditions.push(match &subject {
                Some(subject) => {
                    self.expression(&arm.condition).and_then(|it| self.operator("=", subject.clone(), it))?
                }
                None => self.boolean(&arm.condition, "CASE/WHEN")?,
            });
            results.push(self.expression(&arm.result)?);
        }
        let otherwise = otherwise.map_or(Ok(Scalar::null(Type::Unknown)), |result| self.expression(result))?;
        self.choice(conditions, results, otherwise)
    }

    pub(super) fn choice(
        &mut self,
        conditions: Vec<Scalar>,
        results: Vec<Scalar>,
        otherwise: Scalar,
    ) -> Result<Scalar> {
        // PostgreSQL considers the ELSE first when it chooses the type of the result.
        let (ty, mut results) = self.unify([vec![otherwise], results].concat(), "CASE")?;
        let otherwise = results.remove(0);
        let arms = conditions.into_iter().zip(results).flat_map(|(condition, result)| [condition, result]);
        self.make(Op::Case, ty, arms.chain([otherwise]).collect())
    }

    fn array(&mut self, items: Vec<Scalar>) -> Result<Scalar> {
        if items.is_empty() {
            return Err(Error::new(Kind::IndeterminateDatatype, "cannot determine type of empty array")
                .with_hint("Explicitly cast to the desired type, for example ARRAY[]::integer[]."));
        }
        let (element, items) = self.unify(items, "ARRAY")?;
        self.make(Op::Array, array_of(element)?, items)
    }

    pub(super) fn subquery_rows(&mut self, query: &ast::Query) -> Result<(Relation, Vec<Scalar>)> {
        let selection = self.query(query)?;
        if let Some(first) = selection.outputs.first() {
            self.subquery_names.insert(std::ptr::from_ref(query).addr(), first.name.clone());
        }
        let outputs = selection.outputs.into_iter().map(|output| self.settle(output.value));
        Ok((selection.relation, outputs.collect::<Result<_>>()?))
    }

    pub(super) fn subquery(&mut self, query: &ast::Query, kind: SubqueryKind) -> Result<Scalar> {
        let (relation, outputs) = self.subquery_rows(query)?;
        let (ty, output) = match (kind, &outputs[..]) {
            (SubqueryKind::Exists, _) => (Type::Bool, Scalar::of(true)),
            (SubqueryKind::Value, [output]) => (output.ty(), output.clone()),
            (SubqueryKind::Array, [output]) => (array_of(output.ty())?, output.clone()),
            _ => return Err(Error::syntax("subquery must return only one column")),
        };
        self.make(Op::Subquery(Subquery { kind, relation, output }), ty, Vec::new())
    }
}
