//! `SYS.AQ$_JMS_TEXT_MESSAGE`, with the attributes that it has in Oracle, since scripts also read and set those.

use std::sync::{Arc, LazyLock};

use pgaq_values::payload::{JMS_HEADER, JmsText};
use pgaq_values::{Formatting, Result, Value};

use super::objects::{Importer, attribute_value};
use super::{Collection, CollectionType, Datum, RecordField, RecordOrigin, RecordType, RecordValue, Ty, supplied};
use crate::packages;

/// A longer text lies in `text_lob`.
const MAX_SHORT_TEXT_BYTES: usize = 4_000;

/// Oracle's codes for a property's `type`, and for its `java_type`.
const IN_STR_VALUE: i64 = 100;
const IN_NUM_VALUE: i64 = 200;
pub const BOOLEAN: i64 = 20;
pub const BYTE: i64 = 21;
pub const SHORT: i64 = 22;
pub const INT: i64 = 23;
pub const LONG: i64 = 24;
pub const FLOAT: i64 = 25;
pub const DOUBLE: i64 = 26;
pub const STRING: i64 = 27;

/// The places of `header` in a message, and of `properties` in that.
pub const HEADER_FIELD: usize = 0;
pub const PROPERTIES_FIELD: usize = 6;

pub static PROPERTY: LazyLock<Arc<RecordType>> = LazyLock::new(|| {
    let fields = [
        ("name", Ty::TEXT),
        ("type", Ty::INTEGER),
        ("str_value", Ty::TEXT),
        ("num_value", Ty::Number),
        ("java_type", Ty::INTEGER),
    ];
    let fields = fields.map(|(name, ty)| RecordField::new(name, ty));
    RecordType::new("sys.aq$_jms_userproperty", RecordOrigin::JmsProperty, fields.into())
});

pub static PROPERTIES: LazyLock<Arc<CollectionType>> =
    LazyLock::new(|| CollectionType::list("sys.aq$_jms_userproparray", Ty::Record(PROPERTY.clone())));

pub static HEADER: LazyLock<Arc<RecordType>> = LazyLock::new(|| {
    let mut fields = vec![RecordField::new("replyto", agent())];
    if let Ty::Record(stored) = Importer::default().stored(&JMS_HEADER) {
        fields.extend(stored.fields[1..].iter().map(|field| RecordField::new(&field.name, field.ty.clone())));
    }
    fields.push(RecordField::new("properties", Ty::Collection(PROPERTIES.clone())));
    RecordType::new("sys.aq$_jms_header", RecordOrigin::JmsHeader, fields)
});

pub static MESSAGE: LazyLock<Arc<RecordType>> = LazyLock::new(|| {
    let short = Ty::Text { max: MAX_SHORT_TEXT_BYTES, in_characters: false, padded: false };
    let fields =
        [("header", Ty::Record(HEADER.clone())), ("text_len", Ty::INTEGER), ("text_vc", short), ("text_lob", Ty::TEXT)];
    let fields = fields.map(|(name, ty)| RecordField::new(name, ty));
    RecordType::new("sys.aq$_jms_text_message", RecordOrigin::JmsMessage, fields.into())
});

pub fn agent() -> Ty {
    packages::find_type("sys.aq$_agent").map_or(Ty::Any, supplied::import)
}

/// `text` is a text or NULL.
pub fn message(header: Datum, text: Datum) -> Datum {
    let fields = match &text {
        Datum::Text(whole) if whole.len() > MAX_SHORT_TEXT_BYTES => [whole.chars().count().into(), Datum::Null, text],
        Datum::Text(whole) => [whole.chars().count().into(), text, Datum::Null],
        _ => Default::default(),
    };
    Datum::record(MESSAGE.clone(), std::iter::once(header).chain(fields).collect())
}

pub fn text(message: &RecordValue) -> &Datum {
    message.fields[2..].iter().find(|text| !text.is_null()).unwrap_or(&Datum::Null)
}

/// `value` already has the type that `java_type` stands for.
pub fn property(name: Datum, value: Datum, java_type: i64) -> Datum {
    let (place, text, number) = match value {
        _ if java_type == STRING => (IN_STR_VALUE, value, Datum::Null),
        Datum::Bool(truth) => (IN_NUM_VALUE, Datum::Null, Datum::Integer(truth.into())),
        _ => (IN_NUM_VALUE, Datum::Null, value),
    };
    Datum::record(PROPERTY.clone(), vec![name, Datum::Integer(place), text, number, Datum::Integer(java_type)])
}

/// The name and the value of each property in a header.
pub fn properties(header: &Datum) -> impl Iterator<Item = (&str, Datum)> {
    let list = match header {
        Datum::Record(header) if let Datum::Collection(list) = &header.fields[PROPERTIES_FIELD] => Some(list),
        _ => None,
    };
    list.into_iter().flat_map(|list| list.values()).filter_map(|property| {
        let Datum::Record(property) = property else { return None };
        let [name, _, text, number, java_type] = &property.fields[..] else { return None };
        let value = match (number, java_type) {
            (Datum::Null, _) | (_, Datum::Integer(STRING)) => text.clone(),
            (_, Datum::Integer(BOOLEAN)) => Datum::Bool(!matches!(number, Datum::Integer(0))),
            _ => number.clone(),
        };
        Some((if let Datum::Text(name) = name { name.as_str() } else { "" }, value))
    })
}

pub(super) fn encode(message: &RecordValue) -> String {
    let header = &message.fields[HEADER_FIELD];
    let payload = JmsText {
        text: if let Datum::Text(text) = text(message) { Some(String::clone(text)) } else { None },
        properties: properties(header).map(|(name, value)| (name.to_owned(), attribute_value(&value))).collect(),
        header: match header {
            Datum::Record(header) => {
                Value::Record(header.fields[..PROPERTIES_FIELD].iter().map(attribute_value).collect())
            }
            _ => Value::Null,
        },
    };
    payload.encode()
}

pub(super) fn decode(json: &[u8]) -> Result<Datum> {
    let (JmsText { text, properties, header }, formatting) = (JmsText::decode(json)?, &Formatting::DEFAULT);
    let properties = properties.into_iter().map(|(name, value)| {
        let value = Datum::from_value(&value, formatting)?;
        let java_type = match value {
            Datum::Bool(_) => BOOLEAN,
            Datum::Integer(whole) if i32::try_from(whole).is_ok() => INT,
            Datum::Integer(_) => LONG,
            Datum::Decimal(_) => DOUBLE,
            _ => STRING,
        };
        Ok(property(Datum::text(name), value, java_type))
    });
    let properties = Collection::of(PROPERTIES.clone(), properties)?;
    let header = if header.is_null() { Value::Record(Vec::new()) } else { header };
    let mut header = Ty::Record(HEADER.clone()).read(&header, formatting)?;
    header.update_field(PROPERTIES_FIELD, |field, _| {
        *field = properties;
        Ok(())
    })?;
    Ok(message(header, text.map_or(Datum::Null, Datum::text)))
}
