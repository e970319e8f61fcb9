//! The types whose values are OIDs, but are read and written as names: regclass and its like.

use pgaq_values::{Error, Kind, Result, Type, Value};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::Parser;

use super::directory::{is_visible, relation_named, relations, role_name, role_oid, schema_oid, schemas};
use super::{procedures, quote_identifier};
use crate::context::QueryContext;

/// Casts between text and a name type. `None` leaves any other cast to the general rules.
pub(crate) fn cast(cx: &QueryContext, value: &Value, from: Type, to: Type) -> Option<Result<Value>> {
    match value {
        Value::Oid(oid) if from.shows_name() && to.is_text() => Some(Ok(name(cx, from, *oid).into())),
        Value::Text(text) | Value::Unknown(text) if to.shows_name() => Some(read(cx, to, text).map(Value::Oid)),
        _ => None,
    }
}

/// The object's name, qualified where a query would need that, or else the number.
fn name(cx: &QueryContext, ty: Type, oid: u32) -> String {
    let qualified = |schema: &str, name: &str| match is_visible(schema) {
        true => quote_identifier(name).into_owned(),
        false => format!("{schema}.{}", quote_identifier(name)),
    };
    let name = match ty {
        _ if oid == 0 => Some("-".to_owned()),
        Type::Regclass => relations(cx).get(&oid).map(|relation| qualified(relation.schema(), &relation.name())),
        Type::Regproc => procedures::find(cx, oid).map(|procedure| qualified(&procedure.schema, &procedure.name)),
        Type::Regnamespace => schemas(cx).iter().find(|schema| schema.oid == oid).map(|schema| schema.name.clone()),
        Type::Regrole => role_name(cx, oid).map(|name| quote_identifier(&name).into_owned()),
        _ => Type::from_oid(oid).map(|ty| ty.to_string()),
    };
    name.unwrap_or_else(|| oid.to_string())
}

/// Reads a number or the name of an object that must exist.
pub(super) fn read(cx: &QueryContext, ty: Type, text: &str) -> Result<u32> {
    if let Some(oid) = if text == "-" { Some(0) } else { text.parse().ok() } {
        return Ok(oid);
    }
    look_up(cx, ty, text)?.ok_or_else(|| {
        let (kind, what) = match ty {
            Type::Regclass => (Kind::UndefinedTable, "relation"),
            Type::Regproc => (Kind::UndefinedFunction, "function"),
            Type::Regnamespace => (Kind::InvalidSchemaName, "schema"),
            Type::Regrole => (Kind::UndefinedObject, "role"),
            _ => (Kind::UndefinedObject, "type"),
        };
        Error::new(kind, format!("{what} \"{}\" does not exist", text.replace('"', "")))
    })
}

pub(super) fn look_up(cx: &QueryContext, ty: Type, text: &str) -> Result<Option<u32>> {
    if ty == Type::Regtype {
        return Ok(Type::from_name(text).map(Type::oid));
    }
    let parts = split(text)?;
    let (schema, name) = match parts.as_slice() {
        [name] => (None, name),
        [schema, name] => (Some(schema.as_str()), name),
        [database, schema, name] if database == super::DATABASE => (Some(schema.as_str()), name),
        _ => return Ok(None),
    };
    Ok(match (ty, schema) {
        (Type::Regclass, _) => relation_named(cx, schema, name).map(|relation| relation.oid()),
        (Type::Regproc, _) => match procedures::named(cx, schema, name).collect::<Vec<_>>().as_slice() {
            [] => None,
            [procedure] => Some(procedure.oid),
            _ => return Err(Error::new(Kind::AmbiguousFunction, format!("more than one function named \"{text}\""))),
        },
        (Type::Regnamespace, None) => schema_oid(cx, name),
        (Type::Regrole, None) => cx.engine().role(name).map(|role| role_oid(&role.name)),
        _ => None,
    })
}

/// The parts of a dotted name, in lower case unless quoted.
fn split(text: &str) -> Result<Vec<String>> {
    let parts = Parser::new(&PostgreSqlDialect {})
        .try_with_sql(text)
        .and_then(|mut parser| parser.parse_multipart_identifier())
        .map_err(|_| Error::new(Kind::InvalidName, "invalid name syntax"))?;
    Ok(parts.into_iter().map(|part| part.quote_style.map_or(part.value.to_lowercase(), |_| part.value)).collect())
}
