//! A statement on stored types to the change that it asks of the engine.

use std::collections::HashSet;
use std::sync::Arc;

use pgaq_storage::{Attribute, AttributeType, Engine, TypeShape, UserType};
use pgaq_values::{Error, Kind, Result};

use super::types::{built_in, within};
use crate::packages::name_rule;
use crate::plsql::builtins;
use crate::plsql::data::objects::attribute_type;
use crate::plsql::data::supplied;
use crate::plsql::limits::{self, MAX_ATTRIBUTE_NAME_BYTES, MAX_FIELDS};
use crate::plsql::syntax::ast::{Identifier, TypeName};
use crate::plsql::syntax::stored_types::{TypeBody, TypeStatement};
use crate::plsql::syntax::tokens::tokenize;
use crate::plsql::syntax::{Checked, Parser, SourceError};

/// Set-up scripts also grant the packages behind Oracle's own drivers.
const PACKAGES: &[&str] = &[
    "dbms_aq",
    "dbms_aqadm",
    "dbms_aqin",
    "dbms_aqjms",
    "dbms_aqjms_internal",
    "dbms_lob",
    "dbms_lock",
    "dbms_output",
    "dbms_random",
    "dbms_session",
    "dbms_utility",
    "utl_i18n",
    "utl_raw",
];

pub enum TypeChange {
    Put { name: pgaq_storage::Name, owner: String, shape: TypeShape, replace: bool },
    Drop(pgaq_storage::Name),
    Nothing,
}

/// Returns the command tag too.
pub fn compile_type_statement(text: &str, engine: &Engine, user: &str) -> Result<(TypeChange, &'static str)> {
    let statement = tokenize(text).and_then(|tokens| Parser::new(text, &tokens.list, 0).type_statement());
    statement.and_then(|statement| change(statement, engine, user)).map_err(|fault| fault.into_error(text))
}

/// A qualifier must be `public` or the type's owner.
pub fn find(engine: &Engine, name: &str) -> Option<Arc<UserType>> {
    let (qualifier, bare) = name.split_once('.').unwrap_or(("public", name));
    engine.user_type(bare).filter(|found| qualifier == "public" || found.owner.eq_ignore_ascii_case(qualifier))
}

pub fn no_such_type(name: &Identifier) -> SourceError {
    SourceError::new(name.at, Kind::UndefinedObject, format!("type \"{}\" does not exist", name.text))
}

fn change(statement: TypeStatement, engine: &Engine, user: &str) -> Checked<(TypeChange, &'static str)> {
    Ok(match statement {
        TypeStatement::Create { name, if_not_exists: true, .. } if find(engine, &name.text).is_some() => {
            (TypeChange::Nothing, "CREATE TYPE")
        }
        TypeStatement::Create { name, body, replace, .. } => {
            let (name, owner) = new_name(&name, engine, user)?;
            let shape = shape(&body, &name, engine)?;
            (TypeChange::Put { name, owner, shape, replace }, "CREATE TYPE")
        }
        TypeStatement::Drop { name, if_exists } => match find(engine, &name.text) {
            Some(found) => (TypeChange::Drop(found.name.clone()), "DROP TYPE"),
            None if if_exists => (TypeChange::Nothing, "DROP TYPE"),
            None => return Err(SourceError { at: name.at, error: no_such_type(&name).error.with_ora(4043) }),
        },
        TypeStatement::Grant { object, grantees } => {
            check_executable(&object, engine)?;
            for grantee in grantees.iter().filter(|grantee| grantee.text != "public") {
                role(grantee.at, &grantee.text, engine)?;
            }
            (TypeChange::Nothing, "GRANT")
        }
    })
}

/// The role's name as it is spelled.
fn role(at: u32, name: &str, engine: &Engine) -> Checked<String> {
    let found = engine.role(name).map(|role| role.name.to_string());
    found.ok_or_else(|| SourceError::new(at, Kind::UndefinedObject, format!("role \"{name}\" does not exist")))
}

fn check_executable(object: &Identifier, engine: &Engine) -> Checked<()> {
    let is_package = PACKAGES.contains(&object.text.trim_start_matches("sys."));
    if is_package || supplied::find(&object.text).is_some() || find(engine, &object.text).is_some() {
        return Ok(());
    }
    let error = Error::new(Kind::UndefinedObject, format!("there is no type or package \"{}\"", object.text));
    Err(SourceError { at: object.at, error: error.with_ora(4042) })
}

/// The name and the owner.
fn new_name(written: &Identifier, engine: &Engine, user: &str) -> Checked<(pgaq_storage::Name, String)> {
    let (at, (qualifier, bare)) = (written.at, written.text.split_once('.').unwrap_or(("public", &written.text)));
    let name = pgaq_storage::Name::parse(bare).ok_or_else(|| {
        let error = Error::new(Kind::InvalidName, format!("\"{}\" is not a valid type name", written.text));
        SourceError { at, error: error.with_hint(name_rule()) }
    })?;
    // Such a name would never mean the new type.
    let is_taken = !matches!(built_in(&TypeName::plain(Identifier { at, text: bare.to_owned() })), Ok(None))
        || supplied::find(bare).is_some()
        || builtins::find(bare).is_some()
        || pgaq_values::functions::find(bare).is_some();
    if is_taken || name.is_reserved() {
        let error = Error::new(Kind::ReservedName, format!("the name \"{bare}\" is reserved"));
        let hint = "A type's name may not start with aq$ or pg_, or be that of a built-in type or function.";
        return Err(SourceError { at, error: error.with_hint(hint) });
    }
    let is_own = qualifier == "public" || qualifier.eq_ignore_ascii_case(user);
    Ok((name, if is_own { user.to_owned() } else { role(at, qualifier, engine)? }))
}

fn shape(body: &TypeBody, own_name: &str, engine: &Engine) -> Checked<TypeShape> {
    let attributes = match body {
        TypeBody::Object(attributes) => attributes,
        TypeBody::Collection { element: written, limit } => {
            let element = resolve(written, own_name, engine)?;
            let Some(limit) = limit else { return Ok(TypeShape::Table { element }) };
            return Ok(TypeShape::Varray {
                limit: within(written.name.at, *limit, 1, i32::MAX.into())? as u32,
                element,
            });
        }
    };
    let mut names = HashSet::new();
    let attribute = |(Identifier { at, text }, ty): &(Identifier, TypeName)| {
        let error = if text.len() > MAX_ATTRIBUTE_NAME_BYTES {
            limits::exceeded("the attribute's name", MAX_ATTRIBUTE_NAME_BYTES, "bytes")
        } else if !names.insert(text.clone()) {
            Error::new(Kind::DuplicateColumn, format!("\"{text}\" is declared twice"))
        } else if names.len() > MAX_FIELDS {
            limits::exceeded("the type", MAX_FIELDS, "attributes")
        } else {
            return Ok(Attribute { name: text.clone(), ty: resolve(ty, own_name, engine)? });
        };
        Err(SourceError { at: *at, error })
    };
    attributes.iter().map(attribute).collect::<Checked<_>>().map(TypeShape::Object)
}

fn resolve(written: &TypeName, own_name: &str, engine: &Engine) -> Checked<AttributeType> {
    let name = &written.name;
    let refusal = || {
        let hint = "Use NUMBER, VARCHAR2, CHAR, CLOB, RAW, BLOB, BOOLEAN, DATE, TIMESTAMP or a type of your own.";
        SourceError::unsupported(name.at, "a stored type cannot hold a value of this type", hint)
    };
    if written.anchor.is_some() || supplied::find(&name.text).is_some() {
        return Err(refusal());
    } else if let Some(ty) = built_in(written)? {
        return attribute_type(&ty).ok_or_else(refusal);
    } else if name.text.rsplit('.').next() == Some(own_name) {
        return Err(SourceError::unsupported(name.at, "a type cannot hold itself", "Hold a key, or JSON in a CLOB."));
    }
    find(engine, &name.text).map(AttributeType::User).ok_or_else(|| no_such_type(name))
}
