//! Which conditions the engine can use, so as not to read the messages that they rule out.

use std::collections::BTreeSet;

use pgaq_storage::{Bounds, Engine, MessageId, MessageState, Name, QueueTable, ScanRequest};
use pgaq_values::{Result, Value};

use super::{Row, Runner};
use crate::schema::messages::{MessageField, STATES, state_name};
use crate::tree::scalar::{Comparison, Op, Scalar, Test};

/// What holds of every message that passes some conditions. The conditions still decide.
#[derive(Default)]
pub(crate) struct Narrowing {
    is_empty: bool,
    ids: Option<BTreeSet<MessageId>>,
    queues: Option<BTreeSet<Name>>,
    correlation: Option<String>,
    consumer: Option<Name>,
    only_dead: bool,
    only_idle: bool,
}

impl Narrowing {
    /// `field` tells what a bare column shows, and `is_given` whether a value can be computed now for all messages.
    pub(crate) fn of(
        runner: &Runner,
        conjuncts: &[Scalar],
        field: impl Fn(&Scalar) -> Option<MessageField>,
        is_given: impl Fn(&Scalar) -> bool,
    ) -> Result<Narrowing> {
        use MessageField::{Consumer, Correlation, Death, Id, OriginalQueue, Queue, State, StateName};
        let is_key = |side: &Scalar| {
            matches!(field(side), Some(Queue | Id | Correlation | Consumer | State | StateName | OriginalQueue | Death))
        };
        let mut narrowing = Narrowing::default();
        for conjunct in conjuncts {
            let allowed = allowed(runner, conjunct, is_key, &is_given)?;
            match allowed.and_then(|(column, values)| Some((field(&column)?, values))) {
                Some((_, values)) if values.is_empty() => return Ok(Narrowing { is_empty: true, ..narrowing }),
                Some((field, values)) => narrowing.restrict(field, &values),
                None => {}
            }
        }
        Ok(narrowing)
    }

    /// Takes note that a field must have one of these values.
    fn restrict(&mut self, field: MessageField, values: &[Value]) {
        let states = || STATES.into_iter().filter(|&state| values.iter().any(|value| shows(value, state)));
        let names = || values.iter().filter_map(|value| Name::parse(value.as_str()?));
        match (field, values) {
            (MessageField::Id, _) => self.ids = Some(values.iter().filter_map(id).collect()),
            (MessageField::Queue, _) => self.queues = Some(names().collect()),
            (MessageField::Correlation, [Value::Text(correlation)]) => self.correlation = Some(correlation.clone()),
            (MessageField::Consumer, [_]) => self.consumer = names().next(),
            (MessageField::OriginalQueue | MessageField::Death, _) => self.only_dead = true,
            (MessageField::State | MessageField::StateName, _) => {
                self.only_dead |= states().all(|state| state == MessageState::Expired);
                self.only_idle |=
                    states().all(|state| matches!(state, MessageState::Waiting | MessageState::Processed));
            }
            _ => {}
        }
    }

    /// The scans that between them find every such message.
    pub(super) fn scans(self, engine: &Engine, table: &QueueTable, request: ScanRequest) -> Vec<ScanRequest> {
        let Narrowing { is_empty, ids, queues, correlation, consumer, only_dead, only_idle } = self;
        if is_empty {
            return Vec::new();
        }
        let request = ScanRequest { correlation, consumer, idle_only: only_idle, ..request };
        let of_dead = || engine.exception_queues(table).iter().map(|queue| queue.name.clone()).collect();
        // With several queues and several ids there would be a scan for each pair, so the ids alone are used.
        let queues = queues.or_else(|| only_dead.then(of_dead)).filter(|queues| ids.is_none() || queues.len() < 2);
        let (queues, ids) = (each(queues), each(ids));
        let scans = queues.iter().flat_map(|queue| ids.iter().map(move |id| (queue.clone(), *id)));
        scans.map(|(queue, id)| ScanRequest { queue, id, ..request.clone() }).collect()
    }

    /// As much as one scan can use.
    pub(crate) fn bounds(self) -> Bounds {
        Bounds { queue: only(self.queues), id: only(self.ids), correlation: self.correlation }
    }
}

/// If a condition limits a key column to a list of values, as `=`, `IN` and `= ANY` do: that column, and the values
/// that are not NULL.
pub(super) fn allowed(
    runner: &Runner,
    conjunct: &Scalar,
    is_key: impl Fn(&Scalar) -> bool + Copy,
    is_given: impl Fn(&Scalar) -> bool,
) -> Result<Option<(Scalar, Vec<Value>)>> {
    let is_given = |side: &Scalar| is_given(side) && !side.is_volatile();
    let (column, mut values) = match (conjunct.equates(is_key, is_given), conjunct.op(), conjunct.arguments()) {
        (Some((column, given)), ..) => (column, vec![runner.evaluate(&given, Row::None)?]),
        (None, Op::Quantified { test: Test::Compare(Comparison::Equal), all: false }, [column, list])
            if is_key(column) && is_given(list) && !matches!(list.op(), Op::Subquery(_)) =>
        {
            let listed = if let Value::Array(listed) = runner.evaluate(list, Row::None)? { listed } else { Vec::new() };
            (column.clone(), listed)
        }
        _ => return Ok(None),
    };
    values.retain(|value| !value.is_null());
    Ok(Some((column, values)))
}

fn shows(value: &Value, state: MessageState) -> bool {
    value.as_str() == Some(state_name(state)) || value.as_i64() == Some(state as i64)
}

fn id(value: &Value) -> Option<MessageId> {
    if let Value::Bytea(bytes) = value { bytes[..].try_into().ok().map(MessageId) } else { None }
}

/// What to ask for in turn. `None` asks for all.
fn each<T>(wanted: Option<BTreeSet<T>>) -> Vec<Option<T>> {
    wanted.map_or_else(|| vec![None], |wanted| wanted.into_iter().map(Some).collect())
}

fn only<T: Ord>(wanted: Option<BTreeSet<T>>) -> Option<T> {
    wanted.filter(|wanted| wanted.len() == 1)?.pop_first()
}
