//! Objects and collections, to and from JSON.

use pgaq_common::{Attribute, AttributeType, TypeShape, UserType};

use super::{Misfit, Reading, scalars, stream};
use crate::json::{self, write_list};
use crate::{Formatting, Value};

pub(super) fn read(ty: &UserType, json: &str, reading: &Reading) -> Result<Value, Misfit> {
    match &ty.shape {
        TypeShape::Object(attributes) => read_object(attributes, json, reading).map(Value::Record),
        TypeShape::Varray { limit, element } => read_list(element, *limit as usize, json, reading),
        TypeShape::Table { element } => read_list(element, usize::MAX, json, reading),
    }
}

pub(super) fn read_attribute(ty: &AttributeType, json: &str, reading: &Reading) -> Result<Value, Misfit> {
    match *ty {
        _ if json == "null" => Ok(Value::Null),
        AttributeType::Number { precision, scale } => scalars::number(json, precision, scale, reading),
        AttributeType::Text { limit, counts_chars, padded } => {
            scalars::text(json, limit, counts_chars, padded, reading)
        }
        AttributeType::Raw { limit } => scalars::raw(json, limit, reading),
        AttributeType::Boolean => json.parse().map(Value::Bool).map_err(|_| Misfit::expected("true or false", json)),
        AttributeType::Date => scalars::date(json),
        AttributeType::Timestamp { zoned } => scalars::timestamp(json, zoned),
        AttributeType::User(ref nested) => read(nested, json, reading),
    }
}

fn read_object(attributes: &[Attribute], json: &str, reading: &Reading) -> Result<Vec<Value>, Misfit> {
    reading.spend_on_values(attributes.len())?;
    let mut values = vec![Value::Null; if reading.builds { attributes.len() } else { 0 }];
    named_members(
        json,
        attributes,
        |attribute| attribute.name.as_str(),
        |index, member| {
            let value = read_attribute(&attributes[index].ty, member, reading)?;
            if let Some(slot) = values.get_mut(index) {
                *slot = value;
            }
            Ok(())
        },
    )?;
    Ok(values)
}

/// Calls `each` with the index among `known` of each member's key. Refuses any other key, and one that is repeated.
pub(super) fn named_members<'a, T>(
    json: &'a str,
    known: &[T],
    name: impl Fn(&T) -> &str,
    mut each: impl FnMut(usize, &'a str) -> Result<(), Misfit>,
) -> Result<(), Misfit> {
    let (mut seen, mut next) = (vec![false; known.len()], 0);
    stream::members(json, |key, member| {
        // Keys mostly come in the type's order.
        let Some(index) = (next..known.len()).chain(0..next).find(|&index| name(&known[index]) == key) else {
            let names: Vec<&str> = known.iter().map(&name).collect();
            let hint = format!("The keys there are these, in lower case: {}.", names.join(", "));
            return Err(Misfit::new("is not in the type").with_hint(hint).in_member(&key));
        };
        next = index + 1;
        let repeated = std::mem::replace(&mut seen[index], true);
        if repeated { Err(Misfit::new("is given twice")) } else { each(index, member) }
            .map_err(|misfit| misfit.in_member(&key))
    })
}

fn read_list(element: &AttributeType, limit: usize, json: &str, reading: &Reading) -> Result<Value, Misfit> {
    let (mut items, mut count) = (Vec::new(), 0);
    stream::elements(json, |item| {
        if count == limit {
            return Err(Misfit::new(format!("has more than {limit} elements")));
        }
        reading.spend_on_values(1)?;
        let value = read_attribute(element, item, reading).map_err(|misfit| misfit.in_element(count))?;
        items.extend(reading.builds.then_some(value));
        count += 1;
        Ok(())
    })?;
    Ok(Value::Array(items))
}

pub(super) fn write(ty: &UserType, value: &Value, out: &mut String) {
    match (&ty.shape, value) {
        (TypeShape::Object(attributes), Value::Record(values)) => {
            write_list(['{', '}'], attributes.iter().zip(values), out, |(attribute, value), out| {
                write_key(&attribute.name, out);
                write_attribute(&attribute.ty, value, out);
            });
        }
        (TypeShape::Varray { element, .. } | TypeShape::Table { element }, Value::Array(items)) => {
            write_list(['[', ']'], items, out, |item, out| write_attribute(element, item, out));
        }
        _ => write_scalar(value, out),
    }
}

fn write_attribute(ty: &AttributeType, value: &Value, out: &mut String) {
    match ty {
        AttributeType::User(nested) => write(nested, value, out),
        _ => write_scalar(value, out),
    }
}

pub(super) fn write_scalar(value: &Value, out: &mut String) {
    out.push_str(&match value {
        Value::Bytea(bytes) => format!("\"{}\"", const_hex::encode_upper(bytes)),
        _ => json::to_json(value, &Formatting::DEFAULT),
    });
}

pub(super) fn write_key(key: &str, out: &mut String) {
    out.push_str(&json::quote(key));
    out.push_str(": ");
}
