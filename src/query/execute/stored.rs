//! What a run computes once and keeps: constants, subqueries' results, indexes and WITH queries.

use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use pgaq_values::{Result, Value, footprint};

use super::{Demand, Row, RowBatches, Runner};
use crate::columnar::{KeyIndex, NO_ROW, Packed, RowBatch, Vector, batch_sizes};
use crate::order;
use crate::schema::messages::MessageField;
use crate::tree::relation::{Branch, Relation, RelationAttribute};
use crate::tree::scalar::Scalar;

/// A correlated subquery's results are remembered up to about this size.
const REMEMBERED_BYTES: usize = 4 << 20;

/// A constant smaller than this is not worth counting as query memory.
const SMALL_BYTES: usize = 64 << 10;

/// So many keys are looked up in the engine before a correlated subquery builds an index of its own.
const DIRECT_LOOKUPS: usize = 1000;

/// What an entry of a hash table takes beyond its key's bytes.
const ENTRY_BYTES: usize = 64;

struct ListMembers {
    keys: HashSet<Vec<u8>>,
    has_null: bool,
    /// Whether some row has a NULL field, so that a miss may be unknown rather than false.
    has_null_field: bool,
}

fn has_null_field(value: &Value) -> bool {
    matches!(value, Value::Record(fields) if fields.iter().any(Value::is_null))
}

#[derive(Default)]
struct SubqueryResults {
    values: HashMap<Vec<u8>, Value>,
    bytes: usize,
}

impl Runner {
    pub(super) fn constant(&self, place: usize, compute: impl FnOnce() -> Result<Value>) -> Result<&Value> {
        let cell = &self.cx.constants[place];
        if let Some(value) = cell.get() {
            return Ok(value);
        }
        let value = compute()?;
        let bytes = footprint(std::slice::from_ref(&value));
        if bytes > SMALL_BYTES {
            self.cx.caches().memory.grow(bytes)?;
        }
        Ok(cell.get_or_init(|| value))
    }

    /// `value IN items`, where `items` is the value of the constant `list`. None if hashing cannot tell.
    pub(super) fn contains(&self, list: &Scalar, items: &[Value], value: &Value) -> Result<Option<Option<bool>>> {
        let caches = self.cx.caches();
        let members = caches.entry(list.identity(), || {
            caches.memory.grow(footprint(items) + items.len() * ENTRY_BYTES)?;
            Ok(ListMembers {
                keys: items.iter().map(|item| order::key([item])).collect(),
                has_null: items.iter().any(Value::is_null),
                has_null_field: items.iter().any(has_null_field),
            })
        })?;
        Ok(match value {
            Value::Null => Some(None),
            _ if has_null_field(value) => None,
            _ if members.keys.contains(&order::key([value])) => Some(Some(true)),
            _ => (!members.has_null_field).then_some((!members.has_null).then_some(false)),
        })
    }

    /// The result of a correlated subquery for these outer values.
    pub(super) fn remembered(
        &self,
        subquery: &Scalar,
        outer: Vec<u8>,
        run: impl FnOnce() -> Result<Value>,
    ) -> Result<Value> {
        let caches = self.cx.caches();
        let results = caches.entry(subquery.identity(), || Ok(Mutex::<SubqueryResults>::default()))?;
        if let Some(value) = results.lock().values.get(&outer) {
            return Ok(value.clone());
        }
        let value = run()?;
        let (mut results, bytes) =
            (results.lock(), outer.len() + footprint(std::slice::from_ref(&value)) + ENTRY_BYTES);
        if results.bytes + bytes < REMEMBERED_BYTES {
            caches.memory.grow(bytes)?;
            results.bytes += bytes;
            results.values.insert(outer, value.clone());
        }
        Ok(value)
    }
}

/// Whether to ask the engine for this key. An index pays off only after many, and would have to hold every payload.
pub(super) fn goes_direct(runner: &Runner, direct: &Relation, demand: Demand) -> Result<bool> {
    let asked = runner.cx.caches().entry(direct.identity(), || Ok(AtomicUsize::new(0)))?;
    let is_payload = |attribute: RelationAttribute| direct.field(&attribute.into()) == Some(MessageField::Payload);
    Ok(asked.fetch_add(1, Ordering::Relaxed) < DIRECT_LOOKUPS || demand.of(direct).into_iter().any(is_payload))
}

pub(super) fn lookup(
    runner: &Runner,
    relation: &Relation,
    input: &Relation,
    keys: &[(Scalar, Scalar)],
    demand: Demand,
) -> Result<RowBatches> {
    let index = runner.cx.caches().entry(relation.identity(), || {
        let inner: Vec<_> = keys.iter().map(|(inner, _)| inner.clone()).collect();
        KeyIndex::new(runner.hold(runner.open(input, demand)?, &demand.of(input), &inner)?, &runner.cx)
    })?;
    if keys.is_empty() || index.held.batch.rows == 0 {
        return Ok(Box::new(index.held.batch.clone().split().map(Ok)));
    }
    let wanted_key = |(inner, outer): &(Scalar, Scalar)| {
        let mut key = Vector::default();
        key.push(Packed::key(&runner.evaluate(outer, Row::None)?, inner.ty(), &mut Vec::new())?);
        Ok(key.finish())
    };
    let mut next = index.first(&keys.iter().map(wanted_key).collect::<Result<Vec<_>>>()?, 0);
    Ok(Box::new(batch_sizes().map_while(move |size| {
        let mut rows = Vec::new();
        while next != NO_ROW && rows.len() < size {
            rows.push(next);
            next = index.after(next);
        }
        (!rows.is_empty()).then(|| Ok(index.held.batch.take(&rows)))
    })))
}

/// A WITH query, computed as far as its furthest reader has got.
struct WithProgress {
    done: Vec<RowBatch>,
    rest: std::iter::Fuse<RowBatches>,
}

pub(super) fn shared(runner: &Runner, branch: &Branch, attributes: &[RelationAttribute]) -> RowBatches {
    let (runner, branch, attributes) = (runner.clone(), branch.clone(), attributes.to_vec());
    if !branch.relation.free().is_empty() {
        return super::or_error(runner.open_as(&branch, &attributes, usize::MAX));
    }
    let next = move |position: usize| {
        let start = || {
            Ok(Mutex::new(WithProgress {
                done: Vec::new(),
                rest: runner.open_as(&branch, &attributes, usize::MAX)?.fuse(),
            }))
        };
        // The relation may be a lookup, whose index is cached under its address, so its rows go under the next one.
        let progress = runner.cx.caches().entry(branch.relation.identity() + 1, start)?;
        let mut progress = progress.lock();
        if position == progress.done.len() {
            let Some(batch) = progress.rest.next().transpose()? else { return Ok(None) };
            progress.done.push(batch.kept(&runner.cx.caches().memory)?);
        }
        runner.cx.check_interrupt()?;
        Ok(Some(progress.done[position].clone().renamed(&attributes)))
    };
    Box::new((0..).map_while(move |position| next(position).transpose()))
}
