//! An argument that has been bound. Only what is `Computed` needs the query engine.

use std::borrow::Cow;

use pgaq_values::{Error, Formatting, Result, Type, Value, cast};

pub(super) enum CallOperand {
    Literal(Value),
    /// A parameter of the statement, counted from 0.
    Parameter(usize),
    /// The value of the call's expression with this number.
    Computed(usize),
    Cast(Box<CallOperand>, Type),
    Array(Vec<CallOperand>),
    Record(Vec<CallOperand>),
}

impl CallOperand {
    /// An array or a record, folded into a literal if all its parts are.
    pub fn gather(
        parts: Vec<CallOperand>,
        open: fn(Vec<CallOperand>) -> CallOperand,
        folded: fn(Vec<Value>) -> Value,
    ) -> CallOperand {
        if !parts.iter().all(|part| matches!(part, CallOperand::Literal(_))) {
            return open(parts);
        }
        let values = parts
            .into_iter()
            .filter_map(|part| if let CallOperand::Literal(value) = part { Some(value) } else { None });
        CallOperand::Literal(folded(values.collect()))
    }

    pub fn evaluate<'a>(
        &'a self,
        parameters: &'a [Value],
        computed: &'a [Value],
        formatting: &Formatting,
    ) -> Result<Cow<'a, Value>> {
        let all = |parts: &'a [CallOperand]| -> Result<Vec<Value>> {
            parts.iter().map(|part| part.evaluate(parameters, computed, formatting).map(Cow::into_owned)).collect()
        };
        Ok(match self {
            CallOperand::Literal(value) => Cow::Borrowed(value),
            CallOperand::Parameter(index) => {
                Cow::Borrowed(parameters.get(*index).ok_or_else(|| Error::no_parameter(index + 1))?)
            }
            CallOperand::Computed(index) => Cow::Borrowed(&computed[*index]),
            CallOperand::Cast(operand, ty) => {
                let value = operand.evaluate(parameters, computed, formatting)?;
                match &*value {
                    Value::Unknown(text) => Cow::Owned(Value::from_text(text, *ty, formatting)?),
                    Value::Array(items)
                        if items.iter().all(|item| item.ty().array() == Some(*ty)) && ty.element().is_some() =>
                    {
                        value
                    }
                    scalar if scalar.ty() == *ty && ty.element().is_none() => value,
                    _ => Cow::Owned(cast(value.into_owned(), *ty, formatting)?),
                }
            }
            CallOperand::Array(items) => Cow::Owned(Value::Array(all(items)?)),
            CallOperand::Record(fields) => Cow::Owned(Value::Record(all(fields)?)),
        })
    }
}
