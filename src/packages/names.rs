//! The names of queues, queue tables, types, consumers and roles, as arguments spell them.

use std::sync::Arc;

use pgaq_query::catalog::is_builtin_name;
use pgaq_storage::{Error as EngineError, Name, PayloadType, QueueTable, Session};
use pgaq_values::text::excerpt;
use pgaq_values::{Error, Kind, Result, constants};

use super::CallContext;

/// What a name is of.
#[derive(Clone, Copy)]
pub(super) enum ObjectKind {
    Queue,
    Table,
}

impl ObjectKind {
    fn noun(self) -> &'static str {
        match self {
            ObjectKind::Queue => "queue",
            ObjectKind::Table => "queue table",
        }
    }

    /// The name of one that should exist. A qualifier must be `public` or its owner.
    pub fn existing(self, text: Option<&str>, session: &Session) -> Result<Name> {
        let (qualifier, name) = self.split(text)?;
        let Some(qualifier) = qualifier else {
            return Ok(name);
        };
        let table = self.table(&name, session)?;
        let owner = &table.spec.owner;
        if is_role(&qualifier, owner) {
            return Ok(name);
        }
        let message = format!("{} \"{qualifier}.{name}\" does not exist", self.noun());
        let hint = format!("\"{name}\" belongs to \"{owner}\". Leave out the qualifier.");
        Err(Error::new(self.missing(&name).kind(), message).with_hint(hint))
    }

    /// The queue table that it is or is in. A role with no privilege there is told nothing about it.
    pub fn table(self, name: &Name, session: &Session) -> Result<Arc<QueueTable>> {
        let (engine, access) = (session.engine(), session.access());
        let (table, has_privilege) = match self {
            ObjectKind::Queue => engine.queue(name).map(|queue| (queue.table.clone(), access.may_see(&queue))),
            ObjectKind::Table => engine.table(name).map(|table| (table, false)),
        }
        .ok_or_else(|| self.missing(name))?;
        if has_privilege || engine.may_see_table(access, &table) {
            return Ok(table);
        }
        let action = format!("use {} \"{name}\"", self.noun());
        Err(EngineError::Denied { action, needs: "its owner or a role with a grant" }.into())
    }

    fn missing(self, name: &Name) -> Error {
        match self {
            ObjectKind::Queue => EngineError::NoSuchQueue(name.clone()).into(),
            ObjectKind::Table => EngineError::NoSuchTable(name.clone()).into(),
        }
    }

    /// The name of one that is to be created, and its owner if a qualifier says who that is.
    pub fn new_name(self, text: Option<&str>, context: &CallContext<'_>) -> Result<(Name, Option<String>)> {
        let (qualifier, name) = self.split(text)?;
        check_unreserved(&name, Kind::BadQueueName)?;
        let owner = |qualifier: Name| match context.session.engine().role(&qualifier) {
            _ if is_role(&qualifier, context.user) => Ok(context.user.to_owned()),
            Some(role) => Ok(role.name.clone()),
            None => Err(Error::from(EngineError::NoSuchRole(qualifier.to_string())).with_hint(format!(
                "A qualifier names the owner of the {}. Leave it out, or use public.",
                self.noun()
            ))),
        };
        Ok((name, qualifier.map(owner).transpose()?))
    }

    /// Splits off a qualifier, unless it is `public`.
    fn split(self, text: Option<&str>) -> Result<(Option<Name>, Name)> {
        let invalid = || invalid(Kind::BadQueueName, self.noun(), text);
        let text = text.ok_or_else(invalid)?;
        let Some((qualifier, name)) = text.split_once('.') else {
            return Ok((None, Name::parse(text).ok_or_else(invalid)?));
        };
        let (qualifier, name) = Name::parse(qualifier).zip(Name::parse(name)).ok_or_else(invalid)?;
        Ok((Some(qualifier).filter(|qualifier| &**qualifier != "public"), name))
    }
}

fn is_role(qualifier: &Name, role: &str) -> bool {
    role.chars().flat_map(char::to_lowercase).eq(qualifier.chars())
}

/// What the payloads of a queue are, if there is such a queue and the session's role may know.
pub fn payload_type(session: &Session, queue_name: &str) -> Option<PayloadType> {
    let queue = ObjectKind::Queue.existing(Some(queue_name), session).ok()?;
    Some(ObjectKind::Queue.table(&queue, session).ok()?.spec.payload_type.clone())
}

/// The type that a `queue_payload_type` names.
pub(super) fn named_payload_type(text: &str, session: &Session) -> Result<PayloadType> {
    let hint = "Give RAW, JSON, SYS.AQ$_JMS_TEXT_MESSAGE, or a type made with CREATE TYPE.";
    let missing = || Error::new(Kind::NoSuchType, format!("type \"{}\" does not exist", excerpt(text))).with_hint(hint);
    let (qualifier, name) = ObjectKind::Table.split(Some(text.trim())).map_err(|_| missing())?;
    let is_owner = |owner: &str| qualifier.as_ref().is_none_or(|qualifier| is_role(qualifier, owner));
    match &*name {
        "raw" if is_owner("sys") => Ok(PayloadType::Raw),
        "json" if is_owner("sys") => Ok(PayloadType::Json),
        "aq$_jms_text_message" if is_owner("sys") => Ok(PayloadType::JmsText),
        _ if let Some(ty) = session.engine().user_type(&name).filter(|ty| is_owner(&ty.owner)) => {
            Ok(PayloadType::User(ty))
        }
        _ if name.eq_ignore_ascii_case(constants::JMS_TYPE) && is_owner("sys") => Ok(PayloadType::JmsText),
        _ if is_owner("sys") && (name.starts_with("aq$_") || matches!(&*name, "xmltype" | "anydata")) => {
            Err(Error::unsupported(format!("queue_payload_type \"{}\" is not supported", excerpt(text)), hint))
        }
        _ => Err(missing()),
    }
}

/// A role's name is read as in SQL: in lower case, unless it is in double quotes.
pub(super) fn role(text: Option<&str>) -> Result<String> {
    let text = text.ok_or_else(|| Error::new(Kind::InvalidParameterValue, "grantee is NULL"))?;
    match text.strip_circumfix('"', '"') {
        Some(quoted) => Ok(excerpt(quoted).replace("\"\"", "\"")),
        None if text.eq_ignore_ascii_case("public") => {
            Err(Error::unsupported("a grant to PUBLIC is not supported", "Name each role that needs the privilege."))
        }
        None => Ok(excerpt(text).to_ascii_lowercase()),
    }
}

pub(super) fn consumer(text: Option<&str>) -> Result<Name> {
    text.and_then(Name::parse).ok_or_else(|| invalid(Kind::BadAgentName, "agent", text))
}

/// Refuses the names that only the server's own objects have.
pub(super) fn check_unreserved(name: &Name, kind: Kind) -> Result<()> {
    if !(name.is_reserved() || is_builtin_name(name)) {
        return Ok(());
    }
    Err(Error::new(kind, format!("the name \"{name}\" is reserved"))
        .with_hint("A new name may not start with aq$ or pg_, or be that of a built-in view."))
}

fn invalid(kind: Kind, noun: &str, text: Option<&str>) -> Error {
    let shown = text.map_or("NULL".into(), |text| format!("\"{}\"", excerpt(text)));
    Error::new(kind, format!("{shown} is not a valid {noun} name")).with_hint(name_rule())
}

/// The hint for a name that is not valid.
pub fn name_rule() -> String {
    format!("A name has 1 to {} bytes of letters, digits and _ $ # -.", Name::MAX_BYTES)
}
