//! Which types convert to which, and the one type that several expressions come to.

use pgaq_values::{Error, Kind, Result, Type, Value};
use sqlparser::ast::{self, ArrayElemTypeDef, DataType};

use super::{Binder, unsupported};
use crate::syntax;
use crate::tree::scalar::{Op, Scalar};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Category {
    Number,
    Text,
    Moment,
    Array,
    Alone(Type),
}

pub(super) fn category(ty: Type) -> Category {
    match ty {
        _ if ty.is_number() || ty.is_oid() => Category::Number,
        _ if ty.is_text() => Category::Text,
        _ if ty.element().is_some() => Category::Array,
        Type::Date | Type::Timestamp | Type::Timestamptz => Category::Moment,
        _ => Category::Alone(ty),
    }
}

/// Whether a value converts with no cast written.
pub(super) fn is_implicit(from: Type, to: Type) -> bool {
    use Type::*;
    let rises = |ladder: &[Type]| ladder.iter().skip_while(|&&step| step != from).any(|&step| step == to);
    match (from.element(), to.element()) {
        (Some(from), Some(to)) => is_implicit(from, to),
        _ => {
            from == to
                || from == Unknown
                || rises(&[Int2, Int4, Int8, Numeric, Float4, Float8])
                || rises(&[Date, Timestamp, Timestamptz])
                || (from.is_integer() || from.is_oid()) && to.is_oid()
                || from.is_text() && to == Text
                || matches!((from, to), (Text | Varchar | Bpchar, Varchar | Bpchar | Name) | (Text | Varchar, Regclass))
                || (from, to) == (Time, Interval)
        }
    }
}

fn is_castable(from: Type, to: Type) -> bool {
    use Type::*;
    match (from.element(), to.element()) {
        (Some(from), Some(to)) => is_castable(from, to),
        _ => {
            is_implicit(from, to)
                || from.is_text()
                || to.is_text()
                || (from.is_number() || from == Jsonb) && to.is_number()
                || from.is_oid() && matches!(to, Int4 | Int8)
                || matches!((from, to), (Int4 | Jsonb, Bool) | (Bool, Int4) | (Json, Jsonb) | (Jsonb, Json))
                || matches!((from, to), (Timestamp | Timestamptz, Date | Time | Timestamp) | (Interval, Time))
        }
    }
}

/// The type that CASE, UNION and their kind give to a mixture, or the two that do not mix. It is unknown if all are.
pub(super) fn common_type(types: impl IntoIterator<Item = Type>) -> Result<Type, (Type, Type)> {
    types.into_iter().filter(|&ty| ty != Type::Unknown).try_fold(Type::Unknown, |common, next| {
        let (forward, back) = (is_implicit(common, next), is_implicit(next, common));
        match common {
            Type::Unknown => Ok(next),
            _ if category(common) != category(next) || !forward && !back && !common.is_text() => Err((common, next)),
            _ if forward && !back => Ok(next),
            _ => Ok(common),
        }
    })
}

pub(super) fn array_of(element: Type) -> Result<Type> {
    element.array().ok_or_else(|| unsupported(format_args!("an array of {element}")))
}

/// Refuses to sort or group by json, which has no equality.
pub(super) fn check_comparable(ty: Type) -> Result<()> {
    if matches!(ty, Type::Json | Type::JsonArray) {
        let message = format!("could not identify an equality operator for type {ty}");
        return Err(Error::new(Kind::UndefinedFunction, message).with_hint("Cast it to jsonb or text."));
    }
    Ok(())
}

impl Binder<'_> {
    /// Converts as an explicit cast does. This is where a quoted literal is read and a parameter gets its type.
    pub(super) fn convert(&mut self, scalar: Scalar, to: Type) -> Result<Scalar> {
        let from = scalar.ty();
        match scalar.op() {
            _ if from == to => Ok(scalar),
            _ if !is_castable(from, to) => {
                Err(Error::new(Kind::CannotCoerce, format!("cannot cast type {from} to {to}")))
            }
            Op::Constant(Value::Null) => Ok(Scalar::null(to)),
            Op::Constant(Value::Unknown(text)) if to.element().unwrap_or(to).shows_name() => {
                let names = if to.element().is_some() { Type::TextArray } else { Type::Text };
                self.make(
                    Op::Cast,
                    to,
                    vec![Scalar::constant(Value::from_text(text, names, &self.environment.formatting)?, names)],
                )
            }
            Op::Constant(Value::Unknown(text)) => {
                Ok(Scalar::constant(Value::from_text(text, to, &self.environment.formatting)?, to))
            }
            &Op::Parameter(index) if from == Type::Unknown => {
                let ty = &mut self.requirements.parameters[index];
                if *ty == Type::Unknown {
                    *ty = if to.shows_name() { Type::Text } else { to };
                }
                let typed = Scalar::new(Op::Parameter(index), *ty, Vec::new());
                self.convert(typed, to)
            }
            _ => self.make(Op::Cast, to, vec![scalar]),
        }
    }

    /// Makes text of a literal or a parameter whose use has not given it a type, as PostgreSQL does.
    pub(super) fn settle(&mut self, scalar: Scalar) -> Result<Scalar> {
        let known =
            if let Op::Parameter(index) = scalar.op() { self.requirements.parameters[*index] } else { scalar.ty() };
        self.convert(scalar, if known == Type::Unknown { Type::Text } else { known })
    }

    /// Readies a value to be written as text. Only the catalog knows the names that regclass and its kind are shown by.
    pub(super) fn shown(&mut self, scalar: Scalar) -> Result<Scalar> {
        match scalar.ty().element() {
            None if scalar.ty().shows_name() => self.convert(scalar, Type::Text),
            Some(element) if element.shows_name() => self.convert(scalar, Type::TextArray),
            _ => self.settle(scalar),
        }
    }

    /// Converts with no cast written, or says what `construct` needs.
    pub(super) fn require(&mut self, scalar: Scalar, ty: Type, construct: &str) -> Result<Scalar> {
        let scalar = self.facing(scalar, ty)?;
        if !(is_implicit(scalar.ty(), ty) || scalar.ty().is_number() && ty.is_number()) {
            let message = format!("argument of {construct} must be type {ty}, not type {}", scalar.ty());
            return Err(Error::new(Kind::DatatypeMismatch, message));
        }
        self.convert(scalar, ty)
    }

    pub(super) fn boolean(&mut self, expression: &ast::Expr, construct: &str) -> Result<Scalar> {
        let scalar = self.expression(expression)?;
        self.require(scalar, Type::Bool, construct)
    }

    /// Converts the alternatives of `construct` to their common type.
    pub(super) fn unify(&mut self, scalars: Vec<Scalar>, construct: &str) -> Result<(Type, Vec<Scalar>)> {
        let scalars = self.meet(scalars)?;
        let ty = match common_type(scalars.iter().map(Scalar::ty)) {
            Ok(Type::Unknown) => Type::Text,
            Ok(ty) => ty,
            Err((a, b)) => {
                let message = format!("{construct} types {a} and {b} cannot be matched");
                return Err(Error::new(Kind::DatatypeMismatch, message));
            }
        };
        Ok((ty, scalars.into_iter().map(|scalar| self.convert(scalar, ty)).collect::<Result<_>>()?))
    }

    /// A cast as it is written, with the length or precision of its type.
    pub(super) fn cast(&mut self, scalar: Scalar, data_type: &DataType) -> Result<Scalar> {
        let ty = syntax::type_of(data_type)?;
        let converted = self.before_cast(scalar, ty).and_then(|scalar| self.convert(scalar, ty))?;
        let mut modifiers = modifiers(data_type);
        if modifiers.is_empty() && matches!(data_type, DataType::Char(None) | DataType::Character(None)) {
            modifiers.push(Scalar::of(1));
        }
        match ty {
            _ if modifiers.is_empty() => Ok(converted),
            Type::Float4 | Type::Float8 => Ok(converted),
            Type::Varchar | Type::Bpchar | Type::Numeric | Type::Timestamp | Type::Timestamptz | Type::Time => {
                self.call("type modifier", [vec![converted], modifiers].concat())
            }
            _ => Err(unsupported(format_args!("the modifier in {data_type}"))),
        }
    }
}

/// The numbers in brackets after a type's name.
fn modifiers(data_type: &DataType) -> Vec<Scalar> {
    let spelling = data_type.to_string();
    let inside =
        spelling.split_once('(').and_then(|(_, rest)| rest.split_once(')')).map_or_default(|(inside, _)| inside);
    inside.split(',').filter_map(|number| number.trim().parse::<i32>().ok()).map(Scalar::of).collect()
}

/// The type of an array type's elements, as it is written.
pub(super) fn written_element(data_type: &DataType) -> Option<&DataType> {
    match data_type {
        DataType::Array(ArrayElemTypeDef::SquareBracket(element, _)) => Some(element),
        _ => None,
    }
}
