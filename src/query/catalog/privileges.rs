//! `has_table_privilege` and its like. Every relation is read-only, and nothing is created through SQL.

use pgaq_storage::Access;
use pgaq_values::{Error, Kind, Result, Type, Value};

use super::directory::{CatalogRelation, relations, role_name, schemas};
use super::functions::{oid, text};
use super::{DATABASE, names};
use crate::context::QueryContext;
use crate::tree::function::SqlFunction;

#[derive(Clone, Copy, PartialEq)]
enum PrivilegeTarget {
    Table,
    Column,
    Schema,
    Database,
    Function,
}

/// Each function, its kind of object, and the privileges on that kind. Only the first of those is ever held.
const CHECKS: [(&str, PrivilegeTarget, &str); 6] = [
    ("has_table_privilege", PrivilegeTarget::Table, "SELECT INSERT UPDATE DELETE TRUNCATE REFERENCES TRIGGER MAINTAIN"),
    ("has_any_column_privilege", PrivilegeTarget::Table, "SELECT INSERT UPDATE REFERENCES"),
    ("has_column_privilege", PrivilegeTarget::Column, "SELECT INSERT UPDATE REFERENCES"),
    ("has_schema_privilege", PrivilegeTarget::Schema, "USAGE CREATE"),
    ("has_database_privilege", PrivilegeTarget::Database, "CONNECT CREATE TEMPORARY TEMP"),
    ("has_function_privilege", PrivilegeTarget::Function, "EXECUTE"),
];

pub(super) fn functions() -> Vec<SqlFunction> {
    let mut functions = Vec::new();
    for role in [&[][..], &[Type::Name], &[Type::Oid]] {
        for named_by in [Type::Text, Type::Oid] {
            functions.push(SqlFunction::new(
                "pg_has_role",
                &[role, &[named_by, Type::Text]].concat(),
                Type::Bool,
                has_role,
            ));
            for (name, object, known) in CHECKS {
                let columns: &[&[Type]] =
                    if object == PrivilegeTarget::Column { &[&[Type::Text], &[Type::Int2]] } else { &[&[]] };
                functions.extend(columns.iter().map(|&column| {
                    let parameters = [role, &[named_by], column, &[Type::Text]].concat();
                    SqlFunction::new(name, &parameters, Type::Bool, move |cx, arguments| {
                        let (role, rest) = arguments.split_at(role.len());
                        check(cx, role.first(), object, rest, known)
                    })
                }));
            }
        }
    }
    functions
}

/// The arguments are the object, its column if it is asked about, and a list of privileges.
fn check(
    cx: &QueryContext,
    role: Option<&Value>,
    object: PrivilegeTarget,
    arguments: &[Value],
    known: &str,
) -> Result<Value> {
    let [named, column @ .., privileges] = arguments else { return Ok(Value::Null) };
    let access = access(cx, role)?;
    let read = |ty| if let Value::Text(name) = named { names::read(cx, ty, name) } else { Ok(oid(named)) };
    let reaches = match object {
        PrivilegeTarget::Table | PrivilegeTarget::Column => match relations(cx).get(&read(Type::Regclass)?) {
            Some(relation) if has_column(relation, column.first())? => {
                Some(access.is_some_and(|access| relation.is_readable(cx.engine(), &access)))
            }
            // Its name was found, so it is a table that is hidden from the caller.
            None if matches!(named, Value::Text(_)) => role.is_none().then_some(false),
            _ => None,
        },
        PrivilegeTarget::Schema => {
            read(Type::Regnamespace).map(|id| schemas(cx).iter().any(|it| it.oid == id).then_some(true))?
        }
        PrivilegeTarget::Database => match named {
            Value::Text(name) if name != DATABASE => {
                return Err(Error::new(Kind::InvalidCatalogName, format!("database \"{name}\" does not exist")));
            }
            Value::Oid(id) => (*id == super::oid::DATABASE).then_some(true),
            _ => Some(true),
        },
        PrivilegeTarget::Function => Some(true),
    };
    let is_held = asks_for_first(text(privileges), known)?;
    Ok(reaches.map(|reaches| reaches && is_held).into())
}

fn has_column(relation: &CatalogRelation, column: Option<&Value>) -> Result<bool> {
    let columns = relation.columns();
    match column {
        Some(Value::Text(name)) if !columns.iter().any(|(known, _)| known == name) => {
            let message = format!("column \"{name}\" of relation \"{}\" does not exist", relation.name());
            Err(Error::new(Kind::UndefinedColumn, message))
        }
        Some(&Value::Int2(number)) => Ok((1..=columns.len() as i16).contains(&number)),
        _ => Ok(true),
    }
}

fn asks_for_first(list: &str, known: &str) -> Result<bool> {
    list.split(',').try_fold(false, |found, asked| {
        let upper = asked.trim().to_uppercase();
        let privilege = upper.trim_end_matches(" WITH GRANT OPTION");
        let position = known.split(' ').position(|known| known == privilege).ok_or_else(|| {
            Error::new(Kind::InvalidParameterValue, format!("unrecognized privilege type: \"{}\"", asked.trim()))
        })?;
        Ok(found || position == 0 && privilege == upper)
    })
}

fn has_role(cx: &QueryContext, arguments: &[Value]) -> Result<Value> {
    let [member @ .., role, _] = arguments else { return Ok(Value::Null) };
    let both = access(cx, member.first())?.zip(access(cx, Some(role))?);
    Ok(both.is_some_and(|(member, role)| member.acts_for(role.name())).into())
}

/// The caller's, unless a role is given. An OID that is no role's, like `public`, has no privilege of its own.
fn access(cx: &QueryContext, role: Option<&Value>) -> Result<Option<Access>> {
    match role {
        None => cx.access().cloned().map(Some),
        Some(Value::Oid(id)) => Ok(role_name(cx, *id).and_then(|name| cx.engine().access(&name))),
        Some(name) if text(name) == "public" => Ok(None),
        Some(name) => cx
            .engine()
            .access(text(name))
            .map(Some)
            .ok_or_else(|| Error::new(Kind::UndefinedObject, format!("role \"{}\" does not exist", text(name)))),
    }
}
