//! The methods of `SYS.AQ$_JMS_TEXT_MESSAGE`. Those on its header and properties also answer on the header itself.

use std::sync::Arc;

use pgaq_values::{Error, Kind, Result};

use super::members::{Member, ProcedureArguments, null_object, procedure};
use super::{Builtin, BuiltinArguments, lenient, strict, typed};
use crate::plsql::data::jms::{
    self, BOOLEAN, BYTE, DOUBLE, FLOAT, HEADER, HEADER_FIELD, INT, LONG, MESSAGE, PROPERTIES, PROPERTIES_FIELD, SHORT,
    STRING,
};
use crate::plsql::data::{Collection, Datum, RecordOrigin, Ty, number};
use crate::plsql::limits::{self, MAX_JMS_PROPERTIES};

const NAME: &[&str] = &["property_name"];
const NAME_AND_VALUE: &[&str] = &["property_name", "property_value"];

pub static ALL: &[Builtin] = &[typed(
    strict("aq$_jms_text_message.construct", 0..=0, |_| Ok(jms::message(HEADER.blank(), Datum::Null))),
    || Ty::Record(MESSAGE.clone()),
)];

pub(super) static OF_TEXT: &[Member] =
    &[procedure("set_text", &["payload"], set_text), Member::Output(lenient("get_text", 1..=1, text), "payload")];

pub(super) static OF_HEADER: &[Member] = &[
    procedure("set_replyto", &["replyto"], |target, change| set(target, "replyto", change)),
    procedure("set_type", &["type"], |target, change| set(target, "type", change)),
    procedure("set_userid", &["userid"], |target, change| set(target, "userid", change)),
    procedure("set_appid", &["appid"], |target, change| set(target, "appid", change)),
    procedure("set_groupid", &["groupid"], |target, change| set(target, "groupid", change)),
    procedure("set_groupseq", &["groupseq"], |target, change| set(target, "groupseq", change)),
    Member::Function(typed(lenient("get_replyto", 1..=1, |a| get(a, "replyto")), jms::agent), &[]),
    Member::Function(lenient("get_type", 1..=1, |a| get(a, "type")), &[]),
    Member::Function(lenient("get_userid", 1..=1, |a| get(a, "userid")), &[]),
    Member::Function(lenient("get_appid", 1..=1, |a| get(a, "appid")), &[]),
    Member::Function(lenient("get_groupid", 1..=1, |a| get(a, "groupid")), &[]),
    Member::Function(lenient("get_groupseq", 1..=1, |a| get(a, "groupseq")), &[]),
    procedure("clear_properties", &[], clear_properties),
    procedure("set_boolean_property", NAME_AND_VALUE, |target, change| add_property(target, BOOLEAN, change)),
    procedure("set_byte_property", NAME_AND_VALUE, |target, change| add_property(target, BYTE, change)),
    procedure("set_short_property", NAME_AND_VALUE, |target, change| add_property(target, SHORT, change)),
    procedure("set_int_property", NAME_AND_VALUE, |target, change| add_property(target, INT, change)),
    procedure("set_long_property", NAME_AND_VALUE, |target, change| add_property(target, LONG, change)),
    procedure("set_float_property", NAME_AND_VALUE, |target, change| add_property(target, FLOAT, change)),
    procedure("set_double_property", NAME_AND_VALUE, |target, change| add_property(target, DOUBLE, change)),
    procedure("set_string_property", NAME_AND_VALUE, |target, change| add_property(target, STRING, change)),
    Member::Function(lenient("get_boolean_property", 2..=2, |a| property(a, BOOLEAN)), NAME),
    Member::Function(lenient("get_byte_property", 2..=2, |a| property(a, BYTE)), NAME),
    Member::Function(lenient("get_short_property", 2..=2, |a| property(a, SHORT)), NAME),
    Member::Function(lenient("get_int_property", 2..=2, |a| property(a, INT)), NAME),
    Member::Function(lenient("get_long_property", 2..=2, |a| property(a, LONG)), NAME),
    Member::Function(lenient("get_float_property", 2..=2, |a| property(a, FLOAT)), NAME),
    Member::Function(lenient("get_double_property", 2..=2, |a| property(a, DOUBLE)), NAME),
    Member::Function(lenient("get_string_property", 2..=2, |a| property(a, STRING)), NAME),
];

fn text(a: &BuiltinArguments<'_>) -> Result<Datum> {
    let Datum::Record(message) = &a.values[0] else { return Err(null_object()) };
    Ok(jms::text(message).clone())
}

fn set_text(target: &mut Datum, change: &ProcedureArguments<'_>) -> Result<()> {
    let Datum::Record(message) = target else { return Err(null_object()) };
    let text = Ty::TEXT.convert(change.values[0].clone(), change.formatting)?;
    *target = jms::message(message.fields[HEADER_FIELD].clone(), text);
    Ok(())
}

/// Takes a message or a header.
fn header(object: &Datum) -> Result<&Datum> {
    match object {
        Datum::Record(message) if matches!(message.ty.origin, RecordOrigin::JmsMessage) => {
            Ok(&message.fields[HEADER_FIELD])
        }
        Datum::Null => Err(null_object()),
        _ => Ok(object),
    }
}

fn update(object: &mut Datum, field: usize, change: impl FnOnce(&mut Datum, &Ty) -> Result<()>) -> Result<()> {
    match object {
        Datum::Record(message) if matches!(message.ty.origin, RecordOrigin::JmsMessage) => {
            object.update_field(HEADER_FIELD, |header, _| {
                if header.is_null() {
                    *header = HEADER.blank();
                }
                header.update_field(field, |value, field| change(value, &field.ty))
            })
        }
        Datum::Null => Err(null_object()),
        _ => object.update_field(field, |value, field| change(value, &field.ty)),
    }
}

fn get(a: &BuiltinArguments<'_>, name: &str) -> Result<Datum> {
    let Datum::Record(header) = header(&a.values[0])? else { return Ok(Datum::Null) };
    Ok(header.fields[HEADER.position(name)?].clone())
}

fn set(object: &mut Datum, name: &str, change: &ProcedureArguments<'_>) -> Result<()> {
    update(object, HEADER.position(name)?, |field, ty| {
        *field = ty.admit(change.values[0].clone(), false, name, change.formatting)?;
        Ok(())
    })
}

/// JSON does not tell Java's kinds of number apart, so a number is of each kind that can hold it.
fn is_of(java_type: i64, value: &Datum) -> bool {
    match (java_type, value) {
        (BYTE, Datum::Integer(whole)) => i8::try_from(*whole).is_ok(),
        (SHORT, Datum::Integer(whole)) => i16::try_from(*whole).is_ok(),
        (INT, Datum::Integer(whole)) => i32::try_from(*whole).is_ok(),
        (LONG, Datum::Integer(_)) | (FLOAT | DOUBLE, Datum::Integer(_) | Datum::Decimal(_)) => true,
        (BOOLEAN, Datum::Bool(_)) | (STRING, Datum::Text(_)) => true,
        _ => false,
    }
}

fn property(a: &BuiltinArguments<'_>, java_type: i64) -> Result<Datum> {
    let wanted = a.text(1)?;
    let found = jms::properties(header(&a.values[0])?).find(|(name, _)| *name == wanted);
    Ok(found.map(|(_, value)| value).filter(|value| is_of(java_type, value)).unwrap_or_default())
}

fn clear_properties(object: &mut Datum, _: &ProcedureArguments<'_>) -> Result<()> {
    update(object, PROPERTIES_FIELD, |list, _| {
        *list = Datum::Collection(Arc::new(Collection::new(PROPERTIES.clone())));
        Ok(())
    })
}

fn add_property(object: &mut Datum, java_type: i64, change: &ProcedureArguments<'_>) -> Result<()> {
    let (name, given) = (change.values[0].to_text(change.formatting)?, change.values[1].clone());
    let value = match java_type {
        _ if given.is_null() => given,
        BOOLEAN => given.to_truth()?.into(),
        STRING => Ty::TEXT.convert(given, change.formatting)?,
        FLOAT | DOUBLE => number::of(&given)?,
        _ => number::round(&given, 0, bigdecimal::RoundingMode::HalfUp)?,
    };
    let refusal = |problem: &str, number| {
        let message = format!("the property \"{}\" {problem}", pgaq_values::text::excerpt(&name));
        Err(Error::new(Kind::InvalidParameterValue, message).with_ora(number))
    };
    if name.is_empty() {
        return refusal("has no name", 24_192);
    } else if !value.is_null() && !is_of(java_type, &value) {
        return refusal("is outside the range of its Java type", 24_193);
    }
    for (count, (existing, _)) in (1..).zip(jms::properties(header(object)?)) {
        if existing == name {
            return refusal("is already set", 24_191).map_err(|error| error.with_hint("Call clear_properties first."));
        } else if count == MAX_JMS_PROPERTIES {
            return Err(limits::exceeded("the message", MAX_JMS_PROPERTIES, "properties"));
        }
    }
    let property = jms::property(Datum::text(name), value, java_type);
    update(object, PROPERTIES_FIELD, |list, _| match list {
        Datum::Collection(list) => Arc::make_mut(list).push(property),
        _ => Collection::of(PROPERTIES.clone(), std::iter::once(Ok(property))).map(|made| *list = made),
    })
}
