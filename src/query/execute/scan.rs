//! The sources of rows.

use pgaq_storage::{Message, Scan, ScanRequest};
use pgaq_values::{Result, Type, Value};

use super::narrowing::allowed;
use super::packing::{each_row, listed_rows};
use super::streaming::sift;
use super::{Demand, Narrowing, Row, RowBatches, Runner, reading};
use crate::columnar::{BATCH_ROWS, FIRST_BATCH_ROWS, Packed, RowBatch, SharedVector, Vector};
use crate::schema::messages::{self, MessageField};
use crate::tree::function::{FunctionBody, RowIterator};
use crate::tree::relation::{Call, Node, Relation};
use crate::tree::scalar::{ColumnId, Op, Scalar};
use crate::tree::system_table::SystemTable;

/// The positions of the attributes that are wanted.
fn positions(relation: &Relation, columns: &[ColumnId]) -> Vec<usize> {
    (0..relation.attributes().len()).filter(|&at| columns.contains(&relation.attributes()[at].id)).collect()
}

pub(super) fn values(runner: &Runner, relation: &Relation, demand: Demand) -> RowBatches {
    fn written(relation: &Relation) -> &[Vec<Scalar>] {
        if let Node::Values(rows) = relation.node() { rows } else { &[] }
    }
    let (row_runner, source, count) = (runner.clone(), relation.clone(), written(relation).len().min(demand.rows));
    let rows = each_row(0..count, move |at, row| row_runner.evaluate_into(&written(&source)[at], Row::None, row));
    runner.pack(relation.attributes().to_vec(), 0, rows)
}

/// The caller applies `conjuncts`.
pub(super) fn system(
    runner: &Runner,
    relation: &Relation,
    table: &'static SystemTable,
    conjuncts: &[Scalar],
    demand: Demand,
) -> Result<RowBatches> {
    let is_key = |side: &Scalar| {
        let column = match (side.op(), side.arguments()) {
            (Op::Cast, [name]) if (name.ty(), side.ty()) == (Type::Name, Type::Text) => name,
            (Op::Cast, [oid]) if oid.ty().is_oid() && side.ty().is_oid() => oid,
            _ => side,
        };
        positions(relation, column.as_column().as_slice()).iter().any(|&at| table.is_key(at))
    };
    let mut lists = conjuncts.iter().map(|conjunct| allowed(runner, conjunct, is_key, |side| !side.reads(relation)));
    // A key that fails is left to the filter, where an earlier condition may guard it.
    let keys = lists.find_map(|list| list.ok()?).map(|(_, values)| values);
    let rows = table.rows(&runner.cx, &positions(relation, demand.columns), keys.as_deref())?;
    let rows = rows.take(demand.rows);
    Ok(runner.pack(demand.of(relation), rows.size_hint().0, listed_rows(rows)))
}

/// A function that runs out before the others gives NULLs.
pub(super) fn series(runner: &Runner, relation: &Relation, calls: &[Call], demand: Demand) -> Result<RowBatches> {
    let mut sources = Vec::new();
    for Call { function, arguments, .. } in calls {
        let arguments = runner.evaluate_all(arguments, Row::None)?;
        let rows: RowIterator = match &function.body {
            FunctionBody::Table(compute) if !(function.strict && arguments.iter().any(Value::is_null)) => {
                compute(&runner.cx, &arguments)?
            }
            _ => Box::new(std::iter::empty()),
        };
        sources.push((rows.fuse(), function.columns.len()));
    }
    let mut numbers = (1i64..).take(demand.rows);
    let make = move |row: &mut Vec<Value>| {
        let Some(number) = numbers.next() else { return Ok(false) };
        let mut any = false;
        for (source, width) in &mut sources {
            let values = source.next().transpose()?;
            any |= values.is_some();
            row.extend(values.unwrap_or_else(|| vec![Value::Null; *width]));
        }
        row.push(number.into());
        Ok(any)
    };
    Ok(runner.pack(relation.attributes().to_vec(), 0, make))
}

pub(super) fn working(runner: &Runner, relation: &Relation, id: ColumnId) -> Result<RowBatches> {
    let rows = if let Value::Array(rows) = runner.column(id, Row::None)? { rows } else { Vec::new() };
    let rows = rows.into_iter().filter_map(|row| if let Value::Record(values) = row { Some(values) } else { None });
    Ok(runner.pack(relation.attributes().to_vec(), 0, listed_rows(rows)))
}

pub(super) fn messages(
    runner: &Runner,
    relation: &Relation,
    table: &str,
    per_consumer: bool,
    conjuncts: &[Scalar],
    demand: Demand,
) -> Result<RowBatches> {
    let table = runner.cx.table(table)?;
    let (columns, first) = (messages::columns(per_consumer), relation.attributes()[0].id.0);
    let fields_of = |ids: &[ColumnId]| positions(relation, ids).into_iter().map(|at| columns[at].2).collect::<Vec<_>>();
    let payloads = fields_of(&reading(demand.columns, conjuncts)).contains(&MessageField::Payload);
    let narrowing = Narrowing::of(runner, conjuncts, |side| relation.field(side), |side| !side.reads(relation))?;
    let request = ScanRequest { per_consumer, payloads, ..ScanRequest::default() };
    let requests = narrowing.scans(runner.cx.engine(), &table, request);
    let view = runner.cx.view()?.clone();
    let mut scans = requests.into_iter().map(move |request| view.scan(&table, request));

    let charger = runner;
    let (runner, conjuncts, attributes, fields) =
        (runner.clone(), conjuncts.to_vec(), demand.of(relation), fields_of(demand.columns));
    let (mut scan, mut wanted): (Option<Scan>, _) = (scans.next(), demand.rows);
    let mut size = if demand.rows < BATCH_ROWS { FIRST_BATCH_ROWS } else { BATCH_ROWS };
    let mut pending = None;
    let mut next = move || {
        while let Some(current) = scan.as_mut().filter(|_| wanted > 0 && pending.is_none()) {
            runner.cx.check_interrupt()?;
            let found = runner.cx.block_on(current.next_batch(if conjuncts.is_empty() {
                wanted.min(BATCH_ROWS)
            } else {
                size
            }))?;
            if found.is_empty() {
                scan = scans.next();
            }
            size = (size * 4).min(BATCH_ROWS);
            let passes = |message| runner.passes(&conjuncts, Row::Message { message, columns, first });
            let kept = sift(found.iter(), wanted, passes, &mut pending);
            wanted -= kept.len();
            if !kept.is_empty() {
                let vectors = fields.iter().zip(&attributes).map(|(&field, it)| field_vector(field, it.ty, &kept));
                return Ok(Some(RowBatch::new(&attributes, vectors.collect::<Result<Vec<_>>>()?, kept.len())));
            }
        }
        pending.take().map_or(Ok(None), Err)
    };
    Ok(charger.charged(std::iter::from_fn(move || next().transpose())))
}

/// What [`MessageField::read`] gives for each message. The fields that large queries read most skip the making of a
/// value.
fn field_vector(field: MessageField, ty: Type, messages: &[&Message]) -> Result<SharedVector> {
    let (mut vector, messages) = (Vector::with_capacity(messages.len()), messages.iter());
    match field {
        MessageField::Priority => messages.for_each(|it| vector.push(Packed::Integer(it.priority().into()))),
        MessageField::EnqueuedAt => messages.for_each(|it| vector.push(Packed::Integer(it.enqueued_at().0))),
        MessageField::Id => messages.for_each(|it| vector.push(Packed::Bytes(&it.id().0))),
        MessageField::Payload => messages.for_each(|it| vector.push(it.payload().map_or(Packed::Null, Packed::Bytes))),
        MessageField::Correlation => {
            messages.for_each(|it| vector.push(it.correlation().map(str::as_bytes).map_or(Packed::Null, Packed::Bytes)))
        }
        _ => {
            let mut scratch = Vec::new();
            for message in messages {
                vector.push(Packed::new(&field.read(message), ty, &mut scratch)?);
            }
        }
    }
    Ok(vector.finish())
}
