//! `user_data.<attribute>`: one value inside a payload, found without reading the rest into memory.

use pgaq_common::{AttributeType, PayloadType, TypeShape};

use super::objects::read_attribute;
use super::{JMS_HEADER, Misfit, Reading, jms, sql_type, stream};
use crate::{Error, Kind, Result, Type, Value, json};

#[derive(Clone, Debug, PartialEq)]
pub struct AttributePath {
    keys: Vec<String>,
    /// `None` where no type says what the value is: in a JSON payload, and among a JMS message's properties.
    leaf: Option<AttributeType>,
}

impl AttributePath {
    /// Attributes ignore letter case. The keys of JSON and the names of JMS properties do not.
    pub fn resolve(ty: &PayloadType, names: &[&str]) -> Result<AttributePath> {
        let lower = names.first().map(|name| name.to_lowercase()).unwrap_or_default();
        let rest = names.get(1..).unwrap_or_default();
        let (first, leaf, rest) = match (ty, lower.as_str()) {
            (PayloadType::User(user), _) => (None, Some(AttributeType::User(user.clone())), names),
            (PayloadType::Json, _) => (None, None, names),
            (PayloadType::JmsText, "text" | "text_vc" | "text_lob") => (Some("text"), Some(jms::TEXT), rest),
            (PayloadType::JmsText, "header") => (Some("header"), Some(AttributeType::User(JMS_HEADER.clone())), rest),
            (PayloadType::JmsText, "properties") => (Some("properties"), None, rest),
            (PayloadType::JmsText, _) => return Err(missing(&lower, ty.name(), &["text", "properties", "header"])),
            (PayloadType::Raw, _) => return Err(missing(&lower, ty.name(), &[])),
        };
        let start = AttributePath { keys: first.into_iter().map(String::from).collect(), leaf };
        rest.iter().try_fold(start, |path, name| path.descend(name))
    }

    /// The path to the payload itself, or to a value of this type that has been taken out of one.
    pub fn of(leaf: Option<AttributeType>) -> AttributePath {
        AttributePath { keys: Vec::new(), leaf }
    }

    pub fn leaf(&self) -> Option<&AttributeType> {
        self.leaf.as_ref()
    }

    pub fn descend(mut self, name: &str) -> Result<AttributePath> {
        let Some(ty) = &self.leaf else {
            self.keys.push(name.into());
            return Ok(self);
        };
        let name = name.to_lowercase();
        let (type_name, attributes) = match ty {
            AttributeType::User(user) if let TypeShape::Object(attributes) = &user.shape => {
                (&*user.name, &attributes[..])
            }
            AttributeType::User(collection) => (&*collection.name, &[][..]),
            scalar => (sql_type(scalar).sql_name(), &[][..]),
        };
        let Some(attribute) = attributes.iter().find(|attribute| attribute.name == name) else {
            let known: Vec<&str> = attributes.iter().map(|attribute| attribute.name.as_str()).collect();
            return Err(missing(&name, type_name, &known));
        };
        self.keys.push(name);
        Ok(AttributePath { leaf: Some(attribute.ty.clone()), keys: self.keys })
    }

    /// Jsonb for an object, a collection and whatever has no declared type.
    pub fn ty(&self) -> Type {
        self.leaf.as_ref().map_or(Type::Jsonb, sql_type)
    }

    /// The value in a payload that has passed [`super::check`]. NULL if it or anything around it is null or absent.
    pub fn read(&self, payload: &[u8]) -> Result<Value> {
        let unreadable = |misfit: Misfit| misfit.into_error(self.ty().sql_name());
        match (self.find(payload).map_err(unreadable)?, &self.leaf) {
            ("null", _) => Ok(Value::Null),
            (found, None | Some(AttributeType::User(_))) => json::normalize(found).map(Value::Jsonb),
            (found, Some(scalar)) => read_attribute(scalar, found, &Reading::to_build()).map_err(unreadable),
        }
    }

    fn find<'a>(&self, payload: &'a [u8]) -> Result<&'a str, Misfit> {
        self.keys.iter().try_fold(stream::document(payload)?, |json, wanted| {
            let mut found = "null";
            if json.starts_with('{') {
                stream::members(json, |key, member| {
                    found = if key == wanted.as_str() { member } else { found };
                    Ok(())
                })?;
            }
            Ok(found)
        })
    }
}

fn missing(name: &str, type_name: &str, known: &[&str]) -> Error {
    let error = Error::new(Kind::UndefinedColumn, format!("type {type_name} has no attribute \"{name}\""));
    if known.is_empty() { error } else { error.with_hint(format!("Its attributes are {}.", known.join(", "))) }
}
