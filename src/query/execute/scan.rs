//! The sources of rows.

use pgaq_storage::{Scan, ScanRequest};
use pgaq_values::{Result, Type, Value};

use super::batch::{BATCH_ROWS, Batch, FIRST_BATCH_ROWS, gather};
use super::narrowing::allowed;
use super::streaming::sift;
use super::{Batches, Demand, Frame, Narrowing, Row, reading};
use crate::catalog::SystemTable;
use crate::function::{Body, RowIterator};
use crate::messages::{self, Field};
use crate::relation::{Attribute, Call, Node, Relation};
use crate::scalar::{ColumnId, Op, Scalar};

/// The positions of the attributes that are wanted.
fn positions(relation: &Relation, columns: &[ColumnId]) -> Vec<usize> {
    (0..relation.attributes().len()).filter(|&at| columns.contains(&relation.attributes()[at].id)).collect()
}

pub(super) fn values(frame: &Frame, relation: &Relation, demand: Demand) -> Batches {
    let (row_frame, source) = (frame.clone(), relation.clone());
    let row = move |number: usize| match source.node() {
        Node::Values(rows) => rows.get(number).map(|row| row_frame.evaluate_all(row, Row::None)),
        _ => None,
    };
    frame.pack(relation.attributes().to_vec(), (0..demand.rows).map_while(row))
}

/// The caller applies `conjuncts`.
pub(super) fn system(
    frame: &Frame,
    relation: &Relation,
    table: &'static SystemTable,
    conjuncts: &[Scalar],
    demand: Demand,
) -> Result<Batches> {
    let is_key = |side: &Scalar| {
        let column = match (side.op(), side.arguments()) {
            (Op::Cast, [name]) if (name.ty(), side.ty()) == (Type::Name, Type::Text) => name,
            (Op::Cast, [oid]) if oid.ty().is_oid() && side.ty().is_oid() => oid,
            _ => side,
        };
        positions(relation, column.as_column().as_slice()).iter().any(|&at| table.is_key(at))
    };
    let mut lists = conjuncts.iter().map(|conjunct| allowed(frame, conjunct, is_key, |side| !side.reads(relation)));
    // A key that fails is left to the filter, where an earlier condition may guard it.
    let keys = lists.find_map(|list| list.ok()?).map(|(_, values)| values);
    let rows = table.rows(&frame.cx, &positions(relation, demand.columns), keys.as_deref())?;
    Ok(frame.pack(demand.of(relation), rows.take(demand.rows).map(Ok)))
}

/// A function that runs out before the others gives NULLs.
pub(super) fn series(frame: &Frame, relation: &Relation, calls: &[Call], demand: Demand) -> Result<Batches> {
    let mut sources = Vec::new();
    for Call { function, arguments, .. } in calls {
        let arguments = frame.evaluate_all(arguments, Row::None)?;
        let rows: RowIterator = match &function.body {
            Body::Table(compute) if !(function.strict && arguments.iter().any(Value::is_null)) => {
                compute(&frame.cx, &arguments)?
            }
            _ => Box::new(std::iter::empty()),
        };
        sources.push((rows.fuse(), function.columns.len()));
    }
    let width = relation.attributes().len();
    let mut row = move |number: i64| {
        let (mut row, mut any) = (Vec::with_capacity(width), false);
        for (source, width) in &mut sources {
            let values = source.next().transpose()?;
            any |= values.is_some();
            row.extend(values.unwrap_or_else(|| vec![Value::Null; *width]));
        }
        row.push(number.into());
        Ok(any.then_some(row))
    };
    Ok(frame
        .pack(relation.attributes().to_vec(), (1..).map_while(move |number| row(number).transpose()).take(demand.rows)))
}

pub(super) fn working(frame: &Frame, relation: &Relation, id: ColumnId) -> Result<Batches> {
    let rows = if let Value::Array(rows) = frame.column(id, Row::None)? { rows } else { Vec::new() };
    let rows = rows.into_iter().filter_map(|row| if let Value::Record(values) = row { Some(Ok(values)) } else { None });
    Ok(frame.pack(relation.attributes().to_vec(), rows))
}

pub(super) fn messages(
    frame: &Frame,
    relation: &Relation,
    table: &str,
    per_consumer: bool,
    conjuncts: &[Scalar],
    demand: Demand,
) -> Result<Batches> {
    let table = frame.cx.table(table)?;
    let (columns, first) = (messages::columns(per_consumer), relation.attributes()[0].id.0);
    let fields_of = |ids: &[ColumnId]| positions(relation, ids).into_iter().map(|at| columns[at].2).collect::<Vec<_>>();
    let payloads = fields_of(&reading(demand.columns, conjuncts)).contains(&Field::Payload);
    let narrowing = Narrowing::of(frame, conjuncts, |side| relation.field(side), |side| !side.reads(relation))?;
    let request = ScanRequest { per_consumer, payloads, ..ScanRequest::default() };
    let requests = narrowing.scans(frame.cx.engine(), &table, request);
    let view = frame.cx.view()?.clone();
    let mut scans = requests.into_iter().map(move |request| view.scan(&table, request));

    let charger = frame;
    let (frame, conjuncts, attributes, fields) =
        (frame.clone(), conjuncts.to_vec(), demand.of(relation), fields_of(demand.columns));
    let (mut scan, mut wanted): (Option<Scan>, _) = (scans.next(), demand.rows);
    let mut size = if demand.rows < BATCH_ROWS { FIRST_BATCH_ROWS } else { BATCH_ROWS };
    let mut pending = None;
    let mut next = move || {
        while let Some(current) = scan.as_mut().filter(|_| wanted > 0 && pending.is_none()) {
            frame.cx.check_interrupt()?;
            let found = frame.cx.block_on(current.next_batch(if conjuncts.is_empty() {
                wanted.min(BATCH_ROWS)
            } else {
                size
            }))?;
            if found.is_empty() {
                scan = scans.next();
            }
            size = (size * 4).min(BATCH_ROWS);
            let passes = |message| frame.passes(&conjuncts, Row::Message { message, columns, first });
            let kept = sift(found.iter(), wanted, passes, &mut pending);
            wanted -= kept.len();
            if !kept.is_empty() {
                let array = |(field, attribute): (&Field, &Attribute)| {
                    gather(attribute.ty, kept.iter().map(|it| field.read(it)))
                };
                let arrays = fields.iter().zip(&attributes).map(array).collect::<Result<_>>()?;
                return Ok(Some(Batch::new(&attributes, arrays, kept.len())));
            }
        }
        pending.take().map_or(Ok(None), Err)
    };
    Ok(charger.charged(std::iter::from_fn(move || next().transpose())))
}
