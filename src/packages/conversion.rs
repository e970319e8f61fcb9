//! Gives an argument its parameter's type. Each function returns `None` for a value that needs no change, so that the
//! usual call copies nothing.

use pgaq_storage::MessageId;
use pgaq_values::text::{excerpt, hex_pairs, parse_message_id};
use pgaq_values::{Error, Formatting, Kind, Result, Type, Value, coerce, constants, for_each_element, parse_composite};

use super::aq::AGENT;
use super::parameter::{Also, DataType, PackageRecordType, Parameter};

type Converted = Result<Option<Value>>;

pub(super) fn convert(value: &Value, parameter: &Parameter, positional: bool) -> Converted {
    match (value, parameter.also) {
        (Value::Null, _) => Ok(None),
        (Value::Array(items), Also::Array) => {
            Ok(convert_each(items, |_, item| to_scalar(item, parameter))?.map(Value::Array))
        }
        // Text in braces is an array of receipts, since no receipt starts with a brace. A text option may, so it stays.
        (Value::Unknown(text) | Value::Text(text), Also::Array)
            if text.starts_with('{') && parameter.ty.sql() == Type::Bytea =>
        {
            Value::from_text(text, Type::ByteaArray, &Formatting::DEFAULT).map(Some)
        }
        (_, Also::MessageIdText) => to_message_id(value),
        (Value::Unknown(_) | Value::Text(_), Also::Comment) if positional => to_scalar(value, parameter).or(Ok(None)),
        _ => to_scalar(value, parameter),
    }
}

fn to_scalar(value: &Value, parameter: &Parameter) -> Converted {
    match value {
        Value::Unknown(text) | Value::Text(text) if !parameter.constants.is_empty() => {
            let text = text.trim_ascii();
            if !text.starts_with(|c: char| c.is_ascii_alphabetic()) {
                return to_type(value, parameter.ty);
            }
            let number = match text.split_once('.') {
                Some((package, name)) => {
                    constants::find(package, name).and(constants::among(parameter.constants, name))
                }
                None => constants::among(parameter.constants, text),
            };
            let number = number.ok_or_else(|| parameter.out_of_range(format_args!("\"{}\"", excerpt(text))))?;
            coerce(Value::Int4(number), parameter.ty.sql(), &Formatting::DEFAULT).map(Some)
        }
        // Rounding would turn a mistake into some other constant.
        Value::Float4(_) | Value::Float8(_) | Value::Numeric(_)
            if !parameter.constants.is_empty() && parameter.ty.sql() == Type::Int4 =>
        {
            match coerce(value.clone(), Type::Float8, &Formatting::DEFAULT)? {
                Value::Float8(number) if number.fract() != 0.0 => Err(parameter.out_of_range(number)),
                _ => to_type(value, parameter.ty),
            }
        }
        _ => to_type(value, parameter.ty),
    }
}

fn to_type(value: &Value, ty: DataType) -> Converted {
    match (value, ty) {
        (Value::Null, _) | (Value::Unknown(_), DataType::Sql(Type::Text)) => Ok(None),
        (Value::Interval(interval), DataType::Sql(Type::Float8)) => Ok(Some(Value::Float8(interval.seconds()))),
        (_, DataType::Sql(ty)) if value.ty() == ty => Ok(None),
        (_, DataType::Sql(ty)) => coerce(value.clone(), ty, &Formatting::DEFAULT).map(Some),
        (Value::Bytea(_) | Value::Text(_) | Value::Json(_) | Value::Jsonb(_), DataType::Payload) => Ok(None),
        (Value::Unknown(text), DataType::Payload) => Ok(hex_payload(text)),
        (_, DataType::Payload) => Err(mismatch(value, ty).with_hint("Cast a payload to text, json or bytea.")),
        (Value::Record(fields), DataType::Record(record)) => Ok(to_fields(fields, record)?.map(Value::Record)),
        (Value::Unknown(text) | Value::Text(text), DataType::Record(record)) => parse_record(text, record).map(Some),
        (Value::Array(items), DataType::List(list)) => {
            Ok(convert_each(items, |_, item| to_type(item, list.element))?.map(Value::Array))
        }
        (Value::Unknown(text) | Value::Text(text), DataType::List(list)) => parse_list(text, list.element).map(Some),
        _ => Err(mismatch(value, ty)),
    }
}

/// An untyped payload is hex only if it is wholly `\x` and hex pairs. Any other is its own bytes, backslashes and all.
fn hex_payload(text: &str) -> Option<Value> {
    text.strip_prefix("\\x").and_then(hex_pairs).map(Value::from)
}

fn to_message_id(value: &Value) -> Converted {
    let id = match value {
        Value::Bytea(bytes) if bytes.len() == 16 => return Ok(None),
        Value::Uuid(bytes) => Some(MessageId(*bytes)),
        // Some drivers encode whatever string they are given as the bytea that Describe asks for.
        Value::Bytea(text) => parse_message_id(text),
        Value::Unknown(text) | Value::Text(text) => parse_message_id(text.trim_ascii().as_bytes()),
        _ => return Err(mismatch(value, DataType::Sql(Type::Bytea))),
    };
    let id = id.ok_or_else(|| {
        let message = format!("\"{}\" is not a msgid", excerpt(&value.to_text(&Formatting::DEFAULT)));
        Error::new(Kind::InvalidTextRepresentation, message).with_hint("A msgid is 16 bytes, 32 hex digits or a uuid.")
    })?;
    Ok(Some(id.into()))
}

fn parse_record(text: &str, record: &PackageRecordType) -> Result<Value> {
    if record.name == AGENT.name && !text.trim_ascii_start().starts_with('(') {
        return Ok(Value::Record(vec![text.into()]));
    }
    let fields = parse_composite(text).map_err(|error| error.with_hint(record.fields_hint()))?;
    Ok(Value::Record(to_fields(&fields, record)?.unwrap_or(fields)))
}

/// Fields that are left off the end have their defaults.
fn to_fields(fields: &[Value], record: &PackageRecordType) -> Result<Option<Vec<Value>>> {
    if fields.len() > record.fields.len() {
        let message = format!("{} has {} fields, not {}", record.name, record.fields.len(), fields.len());
        return Err(Error::new(Kind::InvalidTextRepresentation, message).with_hint(record.fields_hint()));
    }
    convert_each(fields, |index, value| {
        let field = &record.fields[index];
        if field.out { Ok(None) } else { convert(value, field, false).map_err(|error| field.blame(error)) }
    })
}

fn parse_list(text: &str, element: DataType) -> Result<Value> {
    let mut items = Vec::new();
    for_each_element(text, |item| {
        items.push(match (item, element) {
            (None, _) => Value::Null,
            (Some(item), DataType::Payload) => hex_payload(item).unwrap_or_else(|| item.into()),
            (Some(item), _) => to_type(&item.into(), element)?.unwrap_or_else(|| item.into()),
        });
        Ok(())
    })?;
    Ok(Value::Array(items))
}

fn convert_each(items: &[Value], convert: impl Fn(usize, &Value) -> Converted) -> Result<Option<Vec<Value>>> {
    let mut changed: Option<Vec<Value>> = None;
    for (index, item) in items.iter().enumerate() {
        match (convert(index, item)?, &mut changed) {
            (None, None) => {}
            (converted, Some(changed)) => changed.push(converted.unwrap_or_else(|| item.clone())),
            (Some(converted), None) => {
                let changed = changed.insert(Vec::with_capacity(items.len()));
                changed.extend_from_slice(&items[..index]);
                changed.push(converted);
            }
        }
    }
    Ok(changed)
}

fn mismatch(value: &Value, ty: DataType) -> Error {
    Error::new(
        Kind::InvalidTextRepresentation,
        format!("a value of type {} was given for type {}", value.ty(), ty.name()),
    )
}

impl Parameter {
    /// The error for a value of the right type that the parameter does not take.
    pub(super) fn out_of_range(&self, value: impl std::fmt::Display) -> Error {
        let names = self.constants.iter().map(|(name, number)| format!("{name} ({number})"));
        let numbers = match self.ty.sql() {
            Type::Float8 => Some("a number of seconds"),
            _ => (self.constants == constants::UNLIMITED).then_some("a whole number from 0 up"),
        };
        let choices: Vec<String> = numbers.map(String::from).into_iter().chain(names).collect();
        let error = Error::new(self.fault, format!("{value} is not a valid {}", self.name));
        if choices.is_empty() { error } else { error.with_hint(format!("Give {}.", choices.join(" or "))) }
    }

    /// Names the parameter in an error from converting its argument. A wrong type counts as a bad value.
    pub(super) fn blame(&self, error: Error) -> Error {
        match error.kind() {
            kind if kind == self.fault && !self.constants.is_empty() => error,
            Kind::DatatypeMismatch => error.with_kind(Kind::InvalidTextRepresentation).prefixed(self.name),
            _ => error.prefixed(self.name),
        }
    }
}
