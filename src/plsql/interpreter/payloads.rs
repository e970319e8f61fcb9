//! Where a running block meets the payload types of queues.

use std::sync::Arc;

use pgaq_query::find_queue_table;
use pgaq_storage::{Name, PayloadType, Session};
use pgaq_values::{Column, Error, Kind, Result, Type, Value};

use crate::packages;
use crate::plsql::data::objects::Importer;
use crate::plsql::data::{RecordField, RecordOrigin, RecordType, Ty};
use crate::plsql::program::{Fragment, Query};

/// Refuses a variable of another type than the queue's. Any other fault of the queue is left to the call.
pub fn check_type(queue: &Value, given: &PayloadType, storage: &Session) -> Result<()> {
    let queue = queue.as_str().unwrap_or_default();
    let Some(wanted) = packages::payload_type(storage, queue) else { return Ok(()) };
    if given.name() == wanted.name() || (*given == PayloadType::Json && wanted != PayloadType::Raw) {
        return Ok(());
    }
    let message = format!("queue \"{queue}\" carries {}, not {}", wanted.name(), given.name());
    let hint = format!("Declare the payload's variable as {}.", wanted.name());
    Err(Error::new(Kind::DatatypeMismatch, message).with_ora(25_215).with_hint(hint))
}

/// The type of a query's rows in which `user_data` is an object, if all the queue tables that it reads agree on one.
pub fn row_with_object(query: &Query, columns: &[Column], storage: &Session) -> Option<Arc<RecordType>> {
    let index = columns.iter().position(|column| column.name == "user_data" && column.ty == Type::Jsonb)?;
    let mut tables = query.relations.iter().filter_map(|relation| {
        let Fragment::Text(name) = query.fragments[relation.clone()].last()? else { return None };
        find_queue_table(storage.engine(), None, &Name::parse(name)?).map(|(table, _)| table)
    });
    let first = tables.next()?;
    let payload_type =
        Some(&first.spec.payload_type).filter(|ty| tables.all(|other| other.spec.payload_type == **ty))?;
    let mut fields: Vec<RecordField> =
        columns.iter().map(|column| RecordField::new(&column.name.to_lowercase(), Ty::Any)).collect();
    fields[index].ty = Importer::default().payload(payload_type);
    Some(RecordType::new(Ty::Row.name(), RecordOrigin::Row, fields))
}
