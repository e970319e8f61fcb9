//! A part of a JSON payload has no declared type, so it takes the one that its use asks for.

use pgaq_storage::AttributeType;
use pgaq_values::{Result, Type, Value};

use super::Binder;
use super::overload::choose;
use super::types::{Category, category};
use crate::schema::payload::{PayloadForm, PayloadPart};
use crate::tree::scalar::{Op, Scalar};

const MESSAGE_ID_DIGITS: usize = 32;

/// The types to try for the arguments of a function, in order.
fn candidates(function: &str) -> &'static [Type] {
    match function {
        "+" | "-" | "*" | "/" => &[Type::Numeric, Type::Timestamptz],
        "||" | "concat" | "concat_ws" | "format" | "quote_literal" | "quote_nullable" => &[Type::Text],
        _ => &[Type::Jsonb, Type::Text, Type::Numeric, Type::Bool, Type::Timestamptz],
    }
}

impl Binder<'_> {
    pub(super) fn is_untyped(&self, scalar: &Scalar) -> bool {
        self.form(scalar) == Some(&PayloadForm::Untyped)
    }

    pub(super) fn read_as(&mut self, part: Scalar, ty: Type) -> Result<Scalar> {
        if ty == Type::Jsonb { Ok(part) } else { self.make(Op::ReadAs, ty, vec![part]) }
    }

    /// Prepares a value to be compared with one of type `other`. A part of a JSON payload has no type of its own, so it
    /// is read as the widest type of the same kind: as numeric beside an integer, for example.
    pub(super) fn facing(&mut self, value: Scalar, other: Type) -> Result<Scalar> {
        match category(other) {
            _ if !self.is_untyped(&value) || other == Type::Json => Ok(value),
            Category::Number => self.read_as(value, Type::Numeric),
            Category::Moment => self.read_as(value, Type::Timestamptz),
            Category::Text | Category::Alone(Type::Unknown) => self.read_as(value, Type::Text),
            Category::Array | Category::Alone(_) => self.read_as(value, other),
        }
    }

    /// Gives types to the untyped among values that are compared, or that are the branches of one CASE or the like.
    pub(super) fn meet(&mut self, operands: Vec<Scalar>) -> Result<Vec<Scalar>> {
        let is_null = |operand: &Scalar| matches!(operand.op(), Op::Constant(Value::Null));
        let others = operands.iter().filter(|operand| !self.is_untyped(operand) && !is_null(operand));
        let Some(other) = others.map(Scalar::ty).min_by_key(|&ty| ty == Type::Unknown) else { return Ok(operands) };
        let form = operands.iter().find_map(|operand| self.form(operand)).cloned();
        let ready = |operand| self.hex_if_raw(operand, form.as_ref()).and_then(|operand| self.facing(operand, other));
        operands.into_iter().map(ready).collect()
    }

    /// Oracle reads a literal beside a RAW as hex. As text, 32 digits could never equal the 16 bytes of an id.
    fn hex_if_raw(&mut self, operand: Scalar, beside: Option<&PayloadForm>) -> Result<Scalar> {
        if matches!(
            (operand.op(), operand.ty(), beside),
            (Op::Parameter(_), Type::Unknown, Some(PayloadForm::MessageId))
        ) {
            return self.call("message id", vec![operand]);
        }
        let Op::Constant(Value::Unknown(text)) = operand.op() else { return Ok(operand) };
        let fits = match beside {
            Some(PayloadForm::MessageId) => text.len() == MESSAGE_ID_DIGITS,
            form => matches!(form, Some(PayloadForm::Declared(AttributeType::Raw { .. }))),
        };
        if fits && text.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return self.call("hextoraw", vec![operand]);
        }
        Ok(operand)
    }

    /// `part < '10'`, or `part < $1` where the client declares no type: by number wherever the part is one.
    pub(super) fn order_by_json_type(&mut self, symbol: &str, operands: [&Scalar; 2]) -> Result<Option<Scalar>> {
        let Some(at) = operands.iter().position(|operand| self.is_untyped(operand)) else { return Ok(None) };
        if operands[1 - at].ty() != Type::Unknown || matches!(symbol, "=" | "<>") {
            return Ok(None);
        }
        let given = self.settle(operands[1 - at].clone()).and_then(|text| self.call("to_jsonb", vec![text]))?;
        let mut sides = [
            operands[at].clone(),
            self.make(Op::Part(PayloadPart::whole(PayloadForm::Untyped).into()), Type::Jsonb, vec![given])?,
        ];
        sides.swap(0, at);
        let mut compare = |ty| {
            let (left, right) = (self.read_as(sides[0].clone(), ty)?, self.read_as(sides[1].clone(), ty)?);
            self.operator(symbol, left, right)
        };
        let (as_numbers, as_texts) = (compare(Type::Numeric)?, compare(Type::Text)?);
        let kind = self.call("jsonb_typeof", vec![operands[at].clone()])?;
        let is_number = self.operator("=", kind, Scalar::of("number"))?;
        self.choice(vec![is_number], vec![as_numbers], as_texts).map(Some)
    }

    /// Gives the untyped arguments of a function the first type with which it takes them.
    pub(super) fn typed_for(&mut self, function: &str, arguments: Vec<Scalar>) -> Result<Vec<Scalar>> {
        if !arguments.iter().any(|argument| self.is_untyped(argument)) {
            return Ok(arguments);
        }
        let takes = |&&ty: &&Type| {
            let types = arguments.iter().map(|argument| if self.is_untyped(argument) { ty } else { argument.ty() });
            choose(function, &types.collect::<Vec<_>>()).is_ok()
        };
        let Some(&ty) = candidates(function).iter().find(takes) else { return Ok(arguments) };
        let typed = |argument| if self.is_untyped(&argument) { self.read_as(argument, ty) } else { Ok(argument) };
        arguments.into_iter().map(typed).collect()
    }

    /// Prepares an untyped part for an explicit cast to `ty`. It becomes text, without a JSON string's quotes, so that
    /// the cast fails on a part that does not fit instead of giving NULL.
    pub(super) fn before_cast(&mut self, value: Scalar, ty: Type) -> Result<Scalar> {
        if !self.is_untyped(&value) || matches!(ty, Type::Json | Type::Jsonb) {
            return Ok(value);
        }
        let text = self.read_as(value, Type::Text)?;
        if ty.is_number() { self.convert(text, Type::Numeric) } else { Ok(text) }
    }
}
