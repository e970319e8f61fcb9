//! Dequeue conditions, subscribers' rules, and the conditions of purge and redrive.

use std::sync::{Arc, Weak};

use foldhash::fast::RandomState;
use pgaq_storage::{
    Bounds, Condition, ConditionError, Interrupt, Interruption, Message, PayloadType, QueueTable, RuleCompiler,
};
use pgaq_values::{Error, Formatting, Kind, Result};
use quick_cache::{Equivalent, UnitWeighter};

use super::Queries;
use crate::bind::Binder;
use crate::context::QueryContext;
use crate::context::environment::{Activity, Environment, SessionInfo, SettingInfo};
use crate::context::resources::QueryResources;
use crate::execute::{Narrowing, QueryRun, Row, Runner};
use crate::schema::messages::{self, MessageColumns, MessageField};
use crate::syntax;
use crate::tree::scalar::{Scalar, Traits, guards_first};

pub const MAX_CONDITION_CHARS: usize = 4000;
const CACHED_CONDITIONS: usize = 4096;

/// The engine evaluates a condition on threads that others need, so its work on one message is bounded: by these bytes
/// and so many times the payload.
const BASE_ALLOWANCE: usize = 4 << 20;
const PASSES_OVER_PAYLOAD: usize = 256;

/// Which columns a condition sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ConditionKind {
    /// A `deq_condition`, a rule or redrive's condition: the queue table's columns.
    Table,
    /// A purge condition: the columns of the `aq$` view.
    View,
}

pub(crate) struct ConditionCache(
    quick_cache::sync::Cache<ConditionKey<String>, Arc<CompiledCondition>, UnitWeighter, RandomState>,
);

impl Default for ConditionCache {
    fn default() -> ConditionCache {
        ConditionCache(quick_cache::sync::Cache::with(
            CACHED_CONDITIONS,
            CACHED_CONDITIONS as u64,
            UnitWeighter,
            RandomState::default(),
            Default::default(),
        ))
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct ConditionKey<S> {
    text: S,
    user: S,
    table: u64,
    kind: ConditionKind,
    formatting: Formatting,
}

impl Equivalent<ConditionKey<String>> for ConditionKey<&str> {
    fn equivalent(&self, other: &ConditionKey<String>) -> bool {
        (self.text, self.user, self.table, self.kind) == (&other.text, &other.user, other.table, other.kind)
            && self.formatting == other.formatting
    }
}

impl Queries {
    /// Compiles a condition, or finds it compiled. It picks the rows that a SELECT by `user` with that WHERE shows.
    pub fn condition_over(
        &self,
        table: &QueueTable,
        text: &str,
        kind: ConditionKind,
        user: &str,
        formatting: &Formatting,
    ) -> Result<Arc<dyn Condition>> {
        let (table, payload) = (table.id, &table.spec.payload_type);
        let ConditionCache(cache) = &*self.conditions;
        if let Some(compiled) = cache.get(&ConditionKey { text, user, table, kind, formatting: *formatting }) {
            return Ok(compiled);
        }
        let key = ConditionKey { text: text.to_owned(), user: user.to_owned(), table, kind, formatting: *formatting };
        let compiled = Arc::new(CompiledCondition::new(&self.resources, &key, payload)?);
        cache.insert(key, compiled.clone());
        Ok(compiled)
    }
}

impl RuleCompiler for Queries {
    /// A rule must not depend on who enqueues, so it runs as the table's owner with the default settings.
    fn compile(&self, table: &QueueTable, rule: &str) -> Result<Arc<dyn Condition>, ConditionError> {
        Ok(self.condition_over(table, rule, ConditionKind::Table, &table.spec.owner, &Formatting::default())?)
    }
}

struct CompiledCondition {
    /// Weak, because the engine in it holds the rules that it has compiled.
    resources: Weak<QueryResources>,
    key: String,
    test: Scalar,
    conjuncts: Vec<Scalar>,
    bounds: Bounds,
    columns: &'static MessageColumns,
    constants: usize,
    environment: Arc<Environment>,
}

impl CompiledCondition {
    fn new(
        resources: &Arc<QueryResources>,
        ConditionKey { text, user, kind, formatting, .. }: &ConditionKey<String>,
        payload: &PayloadType,
    ) -> Result<CompiledCondition> {
        if text.chars().count() > MAX_CONDITION_CHARS {
            let message = format!("a condition may have at most {MAX_CONDITION_CHARS} characters");
            return Err(Error::new(Kind::ProgramLimitExceeded, message));
        }
        let now = resources.engine.clock().now();
        let environment = Arc::new(Environment {
            pid: 0,
            user: user.clone(),
            formatting: *formatting,
            transaction_start: now,
            statement_start: now,
            interrupt: Interrupt::default(),
            activity: Arc::new(NoSession),
        });
        let columns = messages::columns(*kind == ConditionKind::View);
        let mut binder = Binder::new(&resources.engine, &environment, &[]);
        let test = binder.condition(&syntax::parse_expression(text)?, columns, payload)?;
        let (conjuncts, constants) = (guards_first(test.conjuncts()), binder.finish().constants);
        Ok(CompiledCondition {
            bounds: bounds(
                &QueryRun::new(QueryContext::new(resources.clone(), environment.clone(), constants)),
                &conjuncts,
                columns,
            ),
            resources: Arc::downgrade(resources),
            key: format!("{kind:?} {user:?} {formatting:?} {text}"),
            conjuncts,
            test,
            columns,
            constants,
            environment,
        })
    }
}

/// A constant that fails to evaluate gives no bounds, and fails again on the first message that reaches it.
fn bounds(runner: &Runner, conjuncts: &[Scalar], columns: &MessageColumns) -> Bounds {
    let field = |side: &Scalar| side.as_column().map(|column| columns[column.0].2);
    let is_constant = |side: &Scalar| side.columns().is_empty() && !side.traits().has(Traits::CLOCK);
    runner.cx.allow(BASE_ALLOWANCE);
    Narrowing::of(runner, conjuncts, field, is_constant).unwrap_or_default().bounds()
}

impl Condition for CompiledCondition {
    fn key(&self) -> &str {
        &self.key
    }

    fn reads_clock(&self) -> bool {
        self.test.traits().has(Traits::CLOCK | Traits::VOLATILE)
    }

    fn reads_payload(&self) -> bool {
        self.test.columns().iter().any(|column| self.columns[column.0].2 == MessageField::Payload)
    }

    fn bounds(&self) -> Option<&Bounds> {
        Some(&self.bounds)
    }

    fn matches(&self, messages: &[Message]) -> Result<Vec<bool>, ConditionError> {
        let resources = self.resources.upgrade().ok_or_else(|| Error::from(Interruption::ShuttingDown))?;
        let environment = if self.reads_clock() {
            let now = resources.engine.clock().now();
            Arc::new(Environment { transaction_start: now, statement_start: now, ..(*self.environment).clone() })
        } else {
            self.environment.clone()
        };
        let runner = QueryRun::new(QueryContext::new(resources, environment, self.constants));
        let holds = |message: &Message| {
            runner.cx.allow(BASE_ALLOWANCE + PASSES_OVER_PAYLOAD * message.payload().map_or_default(<[u8]>::len));
            runner.holds(&self.conjuncts, Row::Message { message, columns: self.columns, first: 0 })
        };
        Ok(messages.iter().map(holds).collect::<Result<_>>()?)
    }
}

/// A condition outlives the statement that named it, so binding refuses every function that needs a session.
struct NoSession;

impl NoSession {
    fn refuse<T>() -> Result<T> {
        Err(Error::internal("a condition has no session"))
    }
}

impl Activity for NoSession {
    fn sessions(&self) -> Vec<SessionInfo> {
        Vec::new()
    }

    fn signal(&self, _: i32, _: Interruption) -> Result<bool> {
        NoSession::refuse()
    }

    fn notify(&self, _: &str, _: &str) -> Result<()> {
        NoSession::refuse()
    }

    fn setting(&self, _: &str) -> Option<String> {
        None
    }

    fn settings(&self) -> Vec<SettingInfo> {
        Vec::new()
    }

    fn set_config(&self, _: &str, _: Option<&str>, _: bool) -> Result<String> {
        NoSession::refuse()
    }
}
