//! How a routine reads its arguments. A record's fields are read in the same way, which is what lets the flat form and
//! the manual's share one implementation.

use std::borrow::Cow;
use std::time::Duration;

use pgaq_values::{Error, Formatting, Result, Value};

use super::parameter::{Also, DataType, Parameter, Preset};

/// About three centuries: far beyond any use, and far from overflowing a timestamp.
const MAX_SECONDS: f64 = 1e10;

static NULL: Value = Value::Null;

/// Values that already have their parameters' types. Reading one that is NULL or absent gives its default.
#[derive(Clone, Copy)]
pub(super) struct RoutineArguments<'a> {
    source: ArgumentList<'a>,
    /// Which message's value to read from an option that is an array.
    index: Option<usize>,
}

#[derive(Clone, Copy)]
enum ArgumentList<'a> {
    Call(&'a [&'static Parameter], &'a [Cow<'a, Value>]),
    Record(&'static [Parameter], &'a [Value]),
}

impl<'a> RoutineArguments<'a> {
    pub fn new(parameters: &'a [&'static Parameter], values: &'a [Cow<'a, Value>]) -> RoutineArguments<'a> {
        RoutineArguments { source: ArgumentList::Call(parameters, values), index: None }
    }

    /// The fields of a record of type `ty`. A NULL record has all its defaults.
    pub fn of_record(record: &'a Value, ty: DataType) -> RoutineArguments<'a> {
        let source = match (record, ty) {
            (Value::Record(values), DataType::Record(record)) => ArgumentList::Record(record.fields, values),
            _ => ArgumentList::Record(&[], &[]),
        };
        RoutineArguments { source, index: None }
    }

    /// The same arguments, with each array of options reduced to one message's.
    pub fn at(self, index: usize) -> RoutineArguments<'a> {
        RoutineArguments { index: Some(index), ..self }
    }

    /// The value given for a parameter, if the call names it or has its position.
    pub fn given(self, wanted: &Parameter) -> Option<&'a Value> {
        let value = match self.source {
            ArgumentList::Call(parameters, values) => {
                &*values[parameters.iter().position(|parameter| parameter.name == wanted.name)?]
            }
            ArgumentList::Record(fields, values) => {
                values.get(fields.iter().position(|field| field.name == wanted.name)?)?
            }
        };
        match (value, self.index) {
            (Value::Array(items), Some(index)) if !matches!(wanted.ty, DataType::List(_)) => items.get(index),
            _ => Some(value),
        }
    }

    /// The options that were given as arrays, with their lengths.
    pub fn arrays(self) -> impl Iterator<Item = (&'static str, usize)> {
        let (parameters, values) = match self.source {
            ArgumentList::Call(parameters, values) => (parameters, values),
            ArgumentList::Record(..) => Default::default(),
        };
        parameters.iter().zip(values).filter_map(|(parameter, value)| match &**value {
            Value::Array(items) if parameter.also == Also::Array => Some((parameter.name, items.len())),
            _ => None,
        })
    }

    pub fn value(self, parameter: &Parameter) -> &'a Value {
        self.given(parameter).unwrap_or(&NULL)
    }

    pub fn record(self, parameter: &Parameter) -> RoutineArguments<'a> {
        RoutineArguments::of_record(self.value(parameter), parameter.ty)
    }

    /// The record's fields if the call has that parameter, and otherwise the flat arguments.
    pub fn record_or_flat(self, parameter: &Parameter, manual: bool) -> RoutineArguments<'a> {
        if manual { self.record(parameter) } else { self }
    }

    pub fn list(self, parameter: &Parameter) -> Option<&'a [Value]> {
        match self.value(parameter) {
            Value::Array(items) => Some(items),
            _ => None,
        }
    }

    pub fn text(self, parameter: &Parameter) -> Option<&'a str> {
        match (self.value(parameter).as_str(), parameter.preset) {
            (None, Preset::Text(default)) => Some(default),
            (text, _) => text,
        }
    }

    pub fn flag(self, parameter: &Parameter) -> bool {
        match self.value(parameter) {
            Value::Bool(flag) => *flag,
            _ => parameter.preset == Preset::Flag(true),
        }
    }

    pub fn integer(self, parameter: &Parameter) -> Option<i32> {
        match (self.value(parameter), parameter.preset) {
            (&Value::Int4(number), _) | (_, Preset::Number(number)) => Some(number),
            _ => None,
        }
    }

    /// What a constant stands for among `choices`.
    pub fn choice<T: Copy>(self, parameter: &Parameter, choices: &[(i32, T)]) -> Result<Option<T>> {
        let choose = |number| {
            let chosen = choices.iter().find(|(constant, _)| *constant == number);
            chosen.map(|(_, choice)| *choice).ok_or_else(|| parameter.out_of_range(number))
        };
        self.integer(parameter).map(choose).transpose()
    }

    /// A number of seconds. The parameter's negative constant, if it has one, is `Duration::MAX`.
    pub fn duration(self, parameter: &Parameter) -> Result<Option<Duration>> {
        let seconds = match (self.value(parameter), parameter.preset) {
            (Value::Float8(seconds), _) => *seconds,
            (_, Preset::Number(seconds)) => seconds.into(),
            _ => return Ok(None),
        };
        if (0.0..=MAX_SECONDS).contains(&seconds) {
            Ok(Some(Duration::from_secs_f64(seconds.abs())))
        } else if parameter.constants.iter().any(|(_, constant)| f64::from(*constant) == seconds) {
            Ok(Some(Duration::MAX))
        } else {
            Err(parameter.out_of_range(Value::Float8(seconds).to_text(&Formatting::DEFAULT)))
        }
    }

    /// Refuses options that would change behaviour and are not built, unless they have their defaults.
    pub fn require_defaults(self, parameters: &[Parameter]) -> Result<()> {
        let differs = |parameter: &&Parameter| {
            let value = self.value(parameter);
            let comment = parameter.also == Also::Comment && value.as_str().is_some();
            !value.is_null() && !comment && *value != parameter.default_value()
        };
        parameters.iter().find(differs).map_or(Ok(()), |parameter| {
            Err(Error::unsupported(
                format!("{} is not supported", parameter.name),
                "Leave it out, or give its default.",
            ))
        })
    }
}

/// The bytes of a payload or a receipt; `None` for NULL.
pub(super) fn bytes(value: &Value) -> Option<&[u8]> {
    match value {
        Value::Bytea(bytes) => Some(bytes),
        text => text.as_str().map(str::as_bytes),
    }
}
