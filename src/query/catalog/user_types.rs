//! Oracle's dictionary views of the types that users define. Every role may use every type, and so may see it.

use std::sync::Arc;

use pgaq_storage::{AttributeType, TypeShape, UserType};
use pgaq_values::{Result, Value};

use super::queues::DictionaryScope;
use crate::context::QueryContext;
use crate::schema::messages::upper;
use crate::tree::system_table::{SystemRow, SystemRows, SystemTable, collected, record};

const TYPES: &str = "owner type_name typecode attributes:int4 methods:int4=0 predefined=NO incomplete=NO final=YES
                     instantiable=YES";
const ATTRIBUTES: &str =
    "owner type_name attr_name attr_type_owner attr_type_name length:int4 precision:int4 scale:int4
                          char_used attr_no:int4";
const COLLECTIONS: &str = "owner type_name coll_type upper_bound:int8 elem_type_owner elem_type_name length:int4
                           precision:int4 scale:int4 char_used";

pub(super) fn tables() -> Vec<SystemTable> {
    use DictionaryScope::{All, Dba, User};
    vec![
        SystemTable::view("user_types", TYPES).from(|cx| types(cx, User)),
        SystemTable::view("all_types", TYPES).from(|cx| types(cx, All)),
        SystemTable::view("dba_types", TYPES).from(|cx| types(cx, Dba)),
        SystemTable::view("user_type_attrs", ATTRIBUTES).from(|cx| attributes(cx, User)),
        SystemTable::view("all_type_attrs", ATTRIBUTES).from(|cx| attributes(cx, All)),
        SystemTable::view("dba_type_attrs", ATTRIBUTES).from(|cx| attributes(cx, Dba)),
        SystemTable::view("user_coll_types", COLLECTIONS).from(|cx| collections(cx, User)),
        SystemTable::view("all_coll_types", COLLECTIONS).from(|cx| collections(cx, All)),
        SystemTable::view("dba_coll_types", COLLECTIONS).from(|cx| collections(cx, Dba)),
    ]
}

fn shown(cx: &QueryContext, scope: DictionaryScope) -> Result<Vec<Arc<UserType>>> {
    let access = scope.access(cx)?;
    Ok(cx
        .engine()
        .user_types()
        .into_iter()
        .filter(|ty| scope != DictionaryScope::User || ty.owner == access.name())
        .collect())
}

fn named(ty: &UserType) -> SystemRow {
    record! { owner: upper(&ty.owner), type_name: upper(&ty.name) }
}

fn types(cx: &QueryContext, scope: DictionaryScope) -> Result<SystemRows> {
    collected(shown(cx, scope)?.iter().map(|ty| {
        let kind = match &ty.shape {
            TypeShape::Object(attributes) => record! { typecode: "OBJECT", attributes: attributes.len() as i32 },
            _ => record! { typecode: "COLLECTION", attributes: 0 },
        };
        [named(ty), kind].concat()
    }))
}

fn attributes(cx: &QueryContext, scope: DictionaryScope) -> Result<SystemRows> {
    collected(shown(cx, scope)?.iter().flat_map(|ty| {
        let attributes = if let TypeShape::Object(attributes) = &ty.shape { &attributes[..] } else { &[] };
        attributes.iter().zip(1i32..).map(|(attribute, number)| {
            let (owner, name) = type_name(&attribute.ty);
            let own = record! {
                attr_name: upper(&attribute.name),
                attr_type_owner: owner,
                attr_type_name: name,
                attr_no: number,
            };
            [named(ty), own, sizes(&attribute.ty)].concat()
        })
    }))
}

fn collections(cx: &QueryContext, scope: DictionaryScope) -> Result<SystemRows> {
    collected(shown(cx, scope)?.iter().filter_map(|ty| {
        let (kind, limit, element) = match &ty.shape {
            TypeShape::Object(_) => return None,
            TypeShape::Varray { limit, element } => ("VARYING ARRAY", Some(i64::from(*limit)), element),
            TypeShape::Table { element } => ("TABLE", None, element),
        };
        let (owner, name) = type_name(element);
        let own = record! { coll_type: kind, upper_bound: limit, elem_type_owner: owner, elem_type_name: name };
        Some([named(ty), own, sizes(element)].concat())
    }))
}

/// The owner, which a built-in type lacks, and the name.
fn type_name(ty: &AttributeType) -> (Value, Value) {
    let built_in = match ty {
        AttributeType::User(ty) => return (upper(&ty.owner), upper(&ty.name)),
        AttributeType::Number { .. } => "NUMBER",
        AttributeType::Text { limit: None, .. } => "CLOB",
        AttributeType::Text { padded: true, .. } => "CHAR",
        AttributeType::Text { .. } => "VARCHAR2",
        AttributeType::Raw { limit: None } => "BLOB",
        AttributeType::Raw { .. } => "RAW",
        AttributeType::Boolean => "BOOLEAN",
        AttributeType::Date => "DATE",
        AttributeType::Timestamp { zoned: false } => "TIMESTAMP",
        AttributeType::Timestamp { zoned: true } => "TIMESTAMP WITH TZ",
    };
    (Value::Null, built_in.into())
}

fn sizes(ty: &AttributeType) -> SystemRow {
    let length = |limit: u32| i32::try_from(limit).ok();
    match *ty {
        AttributeType::Number { precision, scale } => {
            record! { precision: precision.map(i32::from), scale: scale.map(i32::from) }
        }
        AttributeType::Text { limit: Some(limit), counts_chars, .. } => {
            record! { length: length(limit), char_used: if counts_chars { "C" } else { "B" } }
        }
        AttributeType::Raw { limit: Some(limit) } => record! { length: length(limit) },
        _ => SystemRow::new(),
    }
}
