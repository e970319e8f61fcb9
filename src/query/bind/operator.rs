//! Operators, comparisons and their quantified forms.

use pgaq_values::{Error, Kind, Result, Type, Value};
use sqlparser::ast::{self, BinaryOperator, Expr};

use super::overload::{choose, undefined};
use super::types::{array_of, common_type};
use super::{Binder, unsupported};
use crate::tree::function::TypePattern;
use crate::tree::scalar::{Comparison, Op, Scalar, Subquery, SubqueryKind, Test};

pub(super) fn symbol(operator: &BinaryOperator) -> String {
    let symbol = match operator {
        BinaryOperator::PGCustomBinaryOperator(parts) => parts.last().cloned().unwrap_or_default(),
        other => other.to_string(),
    };
    if symbol == "!=" { "<>".to_owned() } else { symbol }
}

/// The type in which values of these types are compared.
fn compared_as(symbol: &str, types: &[Type]) -> Result<Type> {
    match common_type(types.iter().copied()) {
        Ok(Type::Json | Type::JsonArray) => Err(undefined(symbol, &types[..2])),
        Ok(Type::Float4) if types.iter().any(|ty| !matches!(ty, Type::Float4 | Type::Unknown)) => Ok(Type::Float8),
        Ok(Type::Unknown | Type::Varchar) => Ok(Type::Text),
        Ok(ty) if ty.is_text() && types.iter().any(|&other| other != ty && other != Type::Unknown) => Ok(Type::Text),
        Ok(ty) => Ok(ty),
        Err((a, b)) => Err(undefined(symbol, &[a, b])),
    }
}

fn is_row(scalar: &Scalar) -> bool {
    matches!(scalar.op(), Op::Record(_))
}

impl Binder<'_> {
    pub(super) fn binary(&mut self, left: &Expr, operator: &BinaryOperator, right: &Expr) -> Result<Scalar> {
        if matches!(operator, BinaryOperator::And | BinaryOperator::Or) {
            return self.connective(left, operator, right);
        }
        let (left, right) = (self.expression(left)?, self.expression(right)?);
        let right = match operator {
            BinaryOperator::Plus | BinaryOperator::Minus => self.days_if_after_sysdate(&left, right)?,
            _ => right,
        };
        self.operator(&symbol(operator), left, right)
    }

    /// Flattens `a AND b AND c`, which the parser nests to the left.
    fn connective(&mut self, mut first: &Expr, operator: &BinaryOperator, last: &Expr) -> Result<Scalar> {
        let mut operands = vec![last];
        while let Expr::BinaryOp { left, op, right } = first
            && op == operator
        {
            operands.push(right);
            first = left;
        }
        operands.push(first);
        let (op, construct) = if *operator == BinaryOperator::And { (Op::And, "AND") } else { (Op::Or, "OR") };
        let operands = operands.iter().rev().map(|operand| self.boolean(operand, construct)).collect::<Result<_>>()?;
        self.make(op, Type::Bool, operands)
    }

    pub(super) fn operator(&mut self, symbol: &str, left: Scalar, right: Scalar) -> Result<Scalar> {
        let Some(comparison) = Comparison::from_symbol(symbol) else {
            return match (symbol, left.op(), left.arguments()) {
                ("->" | "->>" | "#>" | "#>>", Op::Cast, [text]) if left.ty() == Type::Jsonb => {
                    self.jsonb_part(symbol, text.clone(), right)
                }
                _ => self.call(symbol, vec![left, right]),
            };
        };
        if let Some(test) = self.order_by_json_type(symbol, [&left, &right])? {
            return Ok(test);
        }
        let test =
            if is_row(&left) && is_row(&right) { Test::CompareRows(comparison) } else { Test::Compare(comparison) };
        let operands = self.comparable(symbol, vec![left, right])?;
        self.make(Op::Test(test), Type::Bool, operands)
    }

    /// `text::jsonb -> path`, which is how payloads are read. Only the part is put in jsonb's form, not the whole.
    fn jsonb_part(&mut self, symbol: &str, text: Scalar, path: Scalar) -> Result<Scalar> {
        let document = self.convert(text, Type::Json)?;
        let part = self.call(&symbol[..2], vec![document, path])?;
        let part = self.convert(part, Type::Jsonb)?;
        if symbol.ends_with(">>") {
            self.call("#>>", vec![part, Scalar::of(Value::Array(Vec::new()))])
        } else {
            Ok(part)
        }
    }

    pub(super) fn is_distinct(&mut self, left: Scalar, right: Scalar) -> Result<Scalar> {
        let operands = self.comparable("=", vec![left, right])?;
        self.make(Op::IsDistinct, Type::Bool, operands)
    }

    /// Converts operands to the type in which they are compared, and row constructors field by field.
    fn comparable(&mut self, symbol: &str, operands: Vec<Scalar>) -> Result<Vec<Scalar>> {
        if operands.iter().all(is_row) {
            return self.comparable_rows(symbol, &operands);
        }
        let operands = self.meet(operands)?;
        let ty = compared_as(symbol, &operands.iter().map(Scalar::ty).collect::<Vec<_>>())?;
        // A char's padding does not count in a comparison, and a further cast to text drops it.
        let unpadded = if ty == Type::Bpchar { Type::Text } else { ty };
        let convert = |operand| self.convert(operand, ty).and_then(|operand| self.convert(operand, unpadded));
        operands.into_iter().map(convert).collect()
    }

    fn comparable_rows(&mut self, symbol: &str, rows: &[Scalar]) -> Result<Vec<Scalar>> {
        let width = rows[0].arguments().len();
        if rows.iter().any(|row| row.arguments().len() != width) {
            return Err(Error::syntax("unequal number of entries in row expressions"));
        }
        let mut converted = vec![Vec::new(); rows.len()];
        for field in 0..width {
            let fields = self.comparable(symbol, rows.iter().map(|row| row.arguments()[field].clone()).collect())?;
            converted.iter_mut().zip(fields).for_each(|(row, field)| row.push(field));
        }
        converted.into_iter().map(|fields| self.row(fields)).collect()
    }

    pub(super) fn negate_if(&mut self, negated: bool, test: Scalar) -> Result<Scalar> {
        if negated { self.make(Op::Not, Type::Bool, vec![test]) } else { Ok(test) }
    }

    pub(super) fn between(&mut self, value: &Expr, low: &Expr, high: &Expr) -> Result<Scalar> {
        let (value, low, high) = (self.expression(value)?, self.expression(low)?, self.expression(high)?);
        let bounds = vec![self.operator(">=", value.clone(), low)?, self.operator("<=", value, high)?];
        self.make(Op::And, Type::Bool, bounds)
    }

    pub(super) fn pattern(
        &mut self,
        symbol: &str,
        value: &Expr,
        pattern: &Expr,
        escape: Option<&Expr>,
    ) -> Result<Scalar> {
        let (value, mut pattern) = (self.expression(value)?, vec![self.expression(pattern)?]);
        pattern.extend(escape.map(|escape| self.expression(escape)).transpose()?);
        let pattern = match (symbol, pattern.len()) {
            ("~", _) => self.call("similar_to_escape", pattern)?,
            (_, 2) => self.call("like_escape", pattern)?,
            _ => pattern.remove(0),
        };
        self.call(symbol, vec![value, pattern])
    }

    pub(super) fn in_list(&mut self, value: &Expr, list: &[Expr]) -> Result<Scalar> {
        let mut operands = self.expressions(std::iter::once(value).chain(list))?;
        if operands.len() == 2 || operands[0].ty().array().is_none() && operands[0].ty() != Type::Unknown {
            let value = operands.remove(0);
            let tests = operands.into_iter().map(|item| self.operator("=", value.clone(), item));
            let mut tests = tests.collect::<Result<Vec<_>>>()?;
            return if tests.len() == 1 { Ok(tests.remove(0)) } else { self.make(Op::Or, Type::Bool, tests) };
        }
        let test = if is_row(&operands[0]) { Test::CompareRows } else { Test::Compare }(Comparison::Equal);
        let mut items = self.comparable("=", operands)?;
        let value = items.remove(0);
        let items = self.make(Op::Array, array_of(value.ty())?, items)?;
        self.make(Op::Quantified { test, all: false }, Type::Bool, vec![value, items])
    }

    /// `left operator ANY (right)`, or ALL.
    pub(super) fn quantified(&mut self, left: &Expr, symbol: &str, right: &Expr, all: bool) -> Result<Scalar> {
        if let Expr::Subquery(query) = right {
            return self.quantified_query(left, symbol, query, all);
        }
        let (value, items) = (self.expression(left)?, self.expression(right)?);
        let Some(element) = items.ty().element().or((items.ty() == Type::Unknown).then_some(Type::Unknown)) else {
            return Err(Error::new(Kind::WrongObjectType, "op ANY/ALL (array) requires array on right side"));
        };
        let value = self.facing(value, element)?;
        let (test, value_type, element) = element_test(symbol, value.ty(), element)?;
        let operands = vec![self.convert(value, value_type)?, self.convert(items, array_of(element)?)?];
        self.make(Op::Quantified { test, all }, Type::Bool, operands)
    }

    pub(super) fn quantified_query(
        &mut self,
        left: &Expr,
        symbol: &str,
        query: &ast::Query,
        all: bool,
    ) -> Result<Scalar> {
        let value = self.expression(left)?;
        let (relation, mut outputs) = self.subquery_rows(query)?;
        let width = if is_row(&value) { value.arguments().len() } else { 1 };
        if outputs.len() != width {
            let amount = if outputs.len() > width { "many" } else { "few" };
            return Err(Error::syntax(format!("subquery has too {amount} columns")));
        }
        let (test, value, output) = if is_row(&value) {
            let comparison =
                Comparison::from_symbol(symbol).ok_or_else(|| unsupported(format_args!("{symbol} on rows")))?;
            let row = self.row(outputs)?;
            let mut rows = self.comparable_rows(symbol, &[value, row])?;
            (Test::CompareRows(comparison), rows.remove(0), rows.remove(0))
        } else {
            let mut sides = self.meet(vec![value, outputs.remove(0)])?;
            let (test, value_type, element) = element_test(symbol, sides[0].ty(), sides[1].ty())?;
            (test, self.convert(sides.remove(0), value_type)?, self.convert(sides.remove(0), element)?)
        };
        let items = Subquery { kind: SubqueryKind::Array, relation, output };
        let items = self.make(Op::Subquery(items), Type::RecordArray, Vec::new())?;
        self.make(Op::Quantified { test, all }, Type::Bool, vec![value, items])
    }

    pub(super) fn is_null(&mut self, operand: &Expr, negated: bool) -> Result<Scalar> {
        let operand = self.expression(operand)?;
        if operand.ty() == Type::Record {
            return self.call("row is null", vec![operand, Scalar::of(negated)]);
        }
        let test = self.make(Op::IsNull, Type::Bool, vec![operand])?;
        self.negate_if(negated, test)
    }

    /// `operand IS [NOT] TRUE`, `FALSE` or `UNKNOWN`.
    pub(super) fn is_truth(&mut self, operand: &Expr, truth: Value, negated: bool) -> Result<Scalar> {
        let operand = self.boolean(operand, "IS")?;
        let differs = self.make(Op::IsDistinct, Type::Bool, vec![operand, Scalar::constant(truth, Type::Bool)])?;
        self.negate_if(!negated, differs)
    }
}

/// The test of a value against each element, with the types that the two must have.
fn element_test(symbol: &str, value: Type, element: Type) -> Result<(Test, Type, Type)> {
    if let Some(comparison) = Comparison::from_symbol(symbol) {
        let ty = compared_as(symbol, &[value, element])?;
        return Ok((Test::Compare(comparison), ty, ty));
    }
    let (function, _) = choose(symbol, &[value, element])?;
    match (&function.parameters[..], function.returns) {
        (&[TypePattern::Exact(left), TypePattern::Exact(right)], TypePattern::Exact(Type::Bool)) => {
            Ok((Test::Call(function), left, right))
        }
        _ => Err(Error::new(Kind::WrongObjectType, "op ANY/ALL (array) requires operator to yield boolean")),
    }
}
