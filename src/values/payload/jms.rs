//! `SYS.AQ$_JMS_TEXT_MESSAGE`: `{"text": "...", "properties": {"colour": "red"}, "header": {"type": "order"}}`.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use pgaq_common::{Attribute, AttributeType, Name, PayloadType, TypeShape, UserType};

use super::objects::{self, read_attribute, write_key, write_scalar};
use super::{Misfit, Reading, stream};
use crate::json::write_list;
use crate::limits::{MAX_AGENT_ADDRESS_CHARS, NUMBER_DIGITS};
use crate::{Result, Value};

pub(super) const TEXT: AttributeType = text(None);
const NUMBER: AttributeType = AttributeType::Number { precision: None, scale: None };
const INTEGER: AttributeType = AttributeType::Number { precision: Some(NUMBER_DIGITS as u8), scale: Some(0) };

/// `replyto` (an agent: `name`, `address`, `protocol`), `type`, `userid`, `appid`, `groupid` and `groupseq`.
pub static JMS_HEADER: LazyLock<Arc<UserType>> = LazyLock::new(|| {
    let protocol = AttributeType::Number { precision: Some(9), scale: Some(0) };
    let (name, address) = (text(Some(Name::MAX_BYTES as u32)), text(Some(MAX_AGENT_ADDRESS_CHARS as u32)));
    let agent = object("aq$_agent", [("name", name), ("address", address), ("protocol", protocol)]);
    let short = || text(Some(100));
    let fields = [
        ("replyto", AttributeType::User(agent)),
        ("type", short()),
        ("userid", short()),
        ("appid", short()),
        ("groupid", short()),
        ("groupseq", INTEGER),
    ];
    object("aq$_jms_header", fields)
});

const fn text(limit: Option<u32>) -> AttributeType {
    AttributeType::Text { limit, counts_chars: true, padded: false }
}

fn object<const N: usize>(name: &str, fields: [(&str, AttributeType); N]) -> Arc<UserType> {
    let attributes = fields.into_iter().map(|(name, ty)| Attribute { name: name.into(), ty }).collect();
    let name = Name::parse(name).expect("a built-in type has a valid name");
    Arc::new(UserType { id: 0, name, owner: "sys".into(), shape: TypeShape::Object(attributes) })
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct JmsText {
    pub text: Option<String>,
    /// Names keep their letter case. A value is a text, a number, a boolean or NULL.
    pub properties: Vec<(String, Value)>,
    /// A record of [`JMS_HEADER`], or NULL.
    pub header: Value,
}

impl JmsText {
    pub fn decode(payload: &[u8]) -> Result<JmsText> {
        super::read(PayloadType::JmsText.name(), payload, |json| JmsText::read(json, &Reading::to_build()))
    }

    /// A header with nothing in it is left out.
    pub fn encode(&self) -> String {
        let mut out = String::from("{\"text\": ");
        write_scalar(&self.text.as_deref().into(), &mut out);
        out.push_str(", \"properties\": ");
        write_list(['{', '}'], &self.properties, &mut out, |(name, value), out| {
            write_key(name, out);
            write_scalar(value, out);
        });
        if matches!(&self.header, Value::Record(fields) if !fields.iter().all(Value::is_null)) {
            out.push_str(", \"header\": ");
            objects::write(&JMS_HEADER, &self.header, &mut out);
        }
        out + "}"
    }

    pub(super) fn read(json: &str, reading: &Reading) -> Result<JmsText, Misfit> {
        const KEYS: [&str; 3] = ["text", "properties", "header"];
        let mut message = JmsText::default();
        objects::named_members(
            json,
            &KEYS,
            |key| key,
            |index, member| {
                match KEYS[index] {
                    _ if member == "null" => {}
                    "text" => {
                        let text = stream::string(member)?;
                        message.text = reading.builds.then(|| text.into_owned());
                    }
                    "properties" => message.properties = properties(member, reading)?,
                    _ => message.header = objects::read(&JMS_HEADER, member, reading)?,
                }
                Ok(())
            },
        )?;
        Ok(message)
    }
}

fn properties(json: &str, reading: &Reading) -> Result<Vec<(String, Value)>, Misfit> {
    let (mut properties, mut names) = (Vec::new(), HashSet::new());
    stream::members(json, |name, member| {
        let value = match member.as_bytes().first() {
            _ if !names.insert(name.clone()) => Err(Misfit::new("is given twice")),
            _ if name.starts_with(stream::RESERVED_KEY_PREFIX) => Err(Misfit::new("has a reserved name")),
            Some(b'{' | b'[') => Err(Misfit::expected("a string, a number or a boolean", member)),
            Some(b'"') => read_attribute(&TEXT, member, reading),
            Some(b't' | b'f') => read_attribute(&AttributeType::Boolean, member, reading),
            _ => read_attribute(&NUMBER, member, reading),
        };
        let value = value.map_err(|misfit| misfit.in_member(&name))?;
        properties.extend(reading.builds.then(|| (name.into_owned(), value)));
        Ok(())
    })?;
    Ok(properties)
}
