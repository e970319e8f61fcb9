//! What a query knows of a typed payload and its parts, beyond their SQL type.

use pgaq_storage::{AttributeType, PayloadType, TypeShape};
use pgaq_values::payload::{AttributePath, sql_type};
use pgaq_values::{Formatting, Result, Type, Value};

/// What a value is to its message. It decides which attributes the value has, and how it meets other values.
#[derive(Clone, PartialEq)]
pub(crate) enum PayloadForm {
    MessageId,
    RawPayload,
    /// A JSON payload as a whole.
    Document,
    JmsMessage,
    JmsProperties,
    /// A part of a JSON payload, or a JMS property. It is jsonb until its use asks for another type.
    Untyped,
    Declared(AttributeType),
}

impl PayloadForm {
    pub(crate) fn of_payload(payload: &PayloadType) -> PayloadForm {
        match payload {
            PayloadType::Raw => PayloadForm::RawPayload,
            PayloadType::Json => PayloadForm::Document,
            PayloadType::JmsText => PayloadForm::JmsMessage,
            PayloadType::User(ty) => PayloadForm::Declared(AttributeType::User(ty.clone())),
        }
    }

    pub(crate) fn ty(&self) -> Type {
        match self {
            PayloadForm::MessageId | PayloadForm::RawPayload => Type::Bytea,
            PayloadForm::Declared(AttributeType::Text { padded: true, .. }) => Type::Bpchar,
            PayloadForm::Declared(ty) => sql_type(ty),
            PayloadForm::Document | PayloadForm::JmsMessage | PayloadForm::JmsProperties | PayloadForm::Untyped => {
                Type::Jsonb
            }
        }
    }

    /// The form of its elements, if it can be an array.
    pub(crate) fn element(&self) -> Option<PayloadForm> {
        match self {
            PayloadForm::Document | PayloadForm::Untyped => Some(PayloadForm::Untyped),
            PayloadForm::Declared(AttributeType::User(ty)) => match &ty.shape {
                TypeShape::Varray { element, .. } | TypeShape::Table { element } => {
                    Some(PayloadForm::Declared(element.clone()))
                }
                TypeShape::Object(_) => None,
            },
            _ => None,
        }
    }

    /// Whether a plan that was bound for one reads the other aright, as when a type is dropped and made again.
    pub(crate) fn is_like(&self, other: &PayloadForm) -> bool {
        match (self, other) {
            (PayloadForm::Declared(a), PayloadForm::Declared(b)) => are_alike(a, b),
            _ => self == other,
        }
    }
}

fn are_alike(a: &AttributeType, b: &AttributeType) -> bool {
    let (AttributeType::User(a), AttributeType::User(b)) = (a, b) else { return a == b };
    match (&a.shape, &b.shape) {
        (TypeShape::Object(a), TypeShape::Object(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.name == b.name && are_alike(&a.ty, &b.ty))
        }
        (TypeShape::Varray { element: a, .. }, TypeShape::Varray { element: b, .. })
        | (TypeShape::Table { element: a }, TypeShape::Table { element: b }) => are_alike(a, b),
        _ => false,
    }
}

/// A value within JSON. Only that value is taken apart, so an attribute costs one pass over its payload's text.
#[derive(PartialEq)]
pub(crate) struct PayloadPart {
    pub(crate) path: AttributePath,
    pub(crate) form: PayloadForm,
}

impl PayloadPart {
    /// All of the JSON, as a value of this form.
    pub(crate) fn whole(form: PayloadForm) -> PayloadPart {
        let declared = if let PayloadForm::Declared(ty) = &form { Some(ty.clone()) } else { None };
        PayloadPart { path: AttributePath::of(declared), form }
    }

    pub(crate) fn at(path: AttributePath) -> PayloadPart {
        PayloadPart { form: path.leaf().cloned().map_or(PayloadForm::Untyped, PayloadForm::Declared), path }
    }

    /// `json` is a payload's bytes, or jsonb.
    pub(crate) fn read(&self, json: &Value) -> Result<Value> {
        let part = match json {
            Value::Bytea(payload) => self.path.read(payload)?,
            Value::Jsonb(text) => self.path.read(text.as_bytes())?,
            _ => return Ok(Value::Null),
        };
        Ok(if part.is_null() && self.form == PayloadForm::Document { Value::Jsonb("null".to_owned()) } else { part })
    }
}

/// An untyped part as a value of type `ty`. It is NULL where it is no such value, as in Oracle, so that one odd message
/// cannot stop a queue.
pub(crate) fn read_as(part: Value, ty: Type, formatting: &Formatting) -> Value {
    let Value::Jsonb(json) = part else { return Value::Null };
    let text = if json.starts_with('"') { serde_json::from_str(&json).unwrap_or_default() } else { json };
    match ty {
        Type::Text => Value::Text(text),
        _ => Value::from_text(&text, ty, formatting).unwrap_or_default(),
    }
}
