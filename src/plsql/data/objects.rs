//! Stored types as a block's types, and their values as payloads.

use std::collections::HashMap;
use std::sync::Arc;

use pgaq_storage::{AttributeType, Name, PayloadType, TypeShape, UserType};
use pgaq_values::limits::NUMBER_DIGITS;
use pgaq_values::{Formatting, Result, Value, payload};

use super::{CollectionKind, CollectionType, Datum, RecordField, RecordOrigin, RecordType, Ty, jms};
use crate::plsql::limits::MAX_VALUE_BYTES;

/// Makes each stored type once, since types are told apart by their address.
#[derive(Default)]
pub struct Importer(HashMap<Name, Ty>);

impl Importer {
    pub fn payload(&mut self, ty: &PayloadType) -> Ty {
        match ty {
            PayloadType::Raw => Ty::RAW,
            PayloadType::Json => Ty::Json,
            PayloadType::JmsText => Ty::Record(jms::MESSAGE.clone()),
            PayloadType::User(stored) => self.stored(stored),
        }
    }

    pub fn stored(&mut self, stored: &Arc<UserType>) -> Ty {
        if let Some(known) = self.0.get(&stored.name) {
            return known.clone();
        }
        let collection = |element, kind| {
            let (name, stored) = (stored.name.to_string(), Some(stored.clone()));
            Ty::Collection(Arc::new(CollectionType { name, element, kind, stored }))
        };
        let ty = match &stored.shape {
            TypeShape::Object(attributes) => {
                let fields =
                    attributes.iter().map(|each| RecordField::new(&each.name, self.attribute(&each.ty))).collect();
                Ty::Record(RecordType::new(&stored.name, RecordOrigin::Stored(stored.clone()), fields))
            }
            TypeShape::Varray { limit, element } => {
                collection(self.attribute(element), CollectionKind::Varray { limit: (*limit).into() })
            }
            TypeShape::Table { element } => collection(self.attribute(element), CollectionKind::Nested),
        };
        self.0.insert(stored.name.clone(), ty.clone());
        ty
    }

    fn attribute(&mut self, ty: &AttributeType) -> Ty {
        let max = |limit: Option<u32>| limit.map_or(MAX_VALUE_BYTES, |limit| limit as usize);
        match *ty {
            AttributeType::Number { precision: None, scale: None } => Ty::Number,
            AttributeType::Number { precision, scale } => {
                Ty::Fixed { precision: precision.map_or(NUMBER_DIGITS, i64::from), scale: scale.map_or(0, i64::from) }
            }
            AttributeType::Text { limit, counts_chars, padded } => {
                Ty::Text { max: max(limit), in_characters: counts_chars, padded }
            }
            AttributeType::Raw { limit } => Ty::Raw { max: max(limit) },
            AttributeType::Boolean => Ty::Bool,
            AttributeType::Date => Ty::Date,
            AttributeType::Timestamp { zoned } => Ty::Timestamp { zoned, digits: 6 },
            AttributeType::User(ref nested) => self.stored(nested),
        }
    }
}

/// How a scalar type is stored, if an attribute may have it.
pub fn attribute_type(ty: &Ty) -> Option<AttributeType> {
    let limit = |max: usize| (max < MAX_VALUE_BYTES).then_some(max as u32);
    Some(match *ty {
        Ty::Number => AttributeType::Number { precision: None, scale: None },
        Ty::Fixed { precision, scale } => {
            AttributeType::Number { precision: precision.try_into().ok(), scale: scale.try_into().ok() }
        }
        Ty::Text { max, in_characters, padded } => {
            AttributeType::Text { limit: limit(max), counts_chars: in_characters, padded }
        }
        Ty::Raw { max } => AttributeType::Raw { limit: limit(max) },
        Ty::Bool => AttributeType::Boolean,
        Ty::Date => AttributeType::Date,
        Ty::Timestamp { zoned, .. } => AttributeType::Timestamp { zoned },
        _ => return None,
    })
}

impl Ty {
    /// The type of the queues that take such values, unless those are RAW or there are none.
    pub fn payload_type(&self) -> Option<PayloadType> {
        match self {
            Ty::Json => Some(PayloadType::Json),
            Ty::Record(record) => match &record.origin {
                RecordOrigin::Stored(stored) => Some(PayloadType::User(stored.clone())),
                RecordOrigin::JmsMessage => Some(PayloadType::JmsText),
                _ => None,
            },
            Ty::Collection(collection) => collection.stored.clone().map(PayloadType::User),
            _ => None,
        }
    }

    /// Reads a payload, if this is a stored type or the JMS message.
    pub(super) fn decode(&self, json: &[u8]) -> Option<Result<Datum>> {
        Some(match self.payload_type()? {
            PayloadType::User(stored) => {
                payload::decode(&stored, json).and_then(|value| self.read(&value, &Formatting::DEFAULT))
            }
            PayloadType::JmsText => jms::decode(json),
            PayloadType::Raw | PayloadType::Json => return None,
        })
    }
}

/// The payload for a value of a stored type, or for a JMS message.
pub fn encode(value: &Datum) -> Option<String> {
    let stored = match value {
        Datum::Record(record) => match &record.ty.origin {
            RecordOrigin::Stored(stored) => stored,
            RecordOrigin::JmsMessage => return Some(jms::encode(record)),
            _ => return None,
        },
        Datum::Collection(items) => items.ty.stored.as_ref()?,
        _ => return None,
    };
    Some(payload::encode(stored, &attribute_value(value)))
}

/// Unlike a value for SQL, a date keeps its time of day whatever the session's zone.
pub fn attribute_value(value: &Datum) -> Value {
    match value {
        Datum::Record(record) => Value::Record(record.fields.iter().map(attribute_value).collect()),
        Datum::Collection(items) => Value::Array(items.values().map(attribute_value).collect()),
        Datum::Date(local) | Datum::Timestamp(local) => Value::Timestamp(*local),
        _ => value.to_value(&Formatting::DEFAULT),
    }
}
