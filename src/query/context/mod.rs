//! The state of one run of a query, an expression or a condition: its session, snapshot, rights, memory and thread.

mod caches;
pub(crate) mod environment;
pub(crate) mod memory;
pub(crate) mod permit;
pub(crate) mod requirements;
pub(crate) mod resources;
pub(crate) mod workers;

use std::any::Any;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use pgaq_storage::{Access, Engine, QueueTable, Timestamp, View};
use pgaq_values::{Error, Formatting, Kind, Result, Type, Value, coerce};

use crate::schema::messages::no_such_table;
use crate::schema::routines::RoutineInfo;
use caches::RunCaches;
use environment::Environment;
use memory::MemoryReservation;
use permit::Permit;
use requirements::Requirements;
use resources::QueryResources;

pub(crate) struct QueryContext {
    resources: Arc<QueryResources>,
    environment: Arc<Environment>,
    view: Option<View>,
    /// Those that the run was permitted to read.
    tables: Vec<Arc<QueueTable>>,
    pub(crate) parameters: Vec<Value>,
    /// A place for each expression that has one value throughout a run.
    pub(crate) constants: Vec<OnceLock<Value>>,
    /// For the indexes that the catalog builds on first use. Only the catalog, which lies above, knows their type.
    pub(crate) directory: OnceLock<Box<dyn Any + Send + Sync>>,
    caches: OnceLock<Box<RunCaches>>,
    /// How many more bytes functions may read and make. Only a condition, which nothing can cancel, has a limit.
    allowance: AtomicUsize,
}

impl QueryContext {
    pub(crate) fn new(resources: Arc<QueryResources>, environment: Arc<Environment>, constants: usize) -> QueryContext {
        QueryContext {
            resources,
            environment,
            view: None,
            tables: Vec::new(),
            parameters: Vec::new(),
            constants: vec![OnceLock::new(); constants],
            directory: OnceLock::new(),
            caches: OnceLock::new(),
            allowance: AtomicUsize::new(usize::MAX),
        }
    }

    /// Lets the run read what its statement names, if its role may. `view` is called only if it names anything.
    pub(crate) fn reading(
        self,
        wanted: &Requirements,
        view: impl FnOnce() -> View,
    ) -> Result<(QueryContext, Option<Permit>)> {
        if !wanted.needs_view() {
            return Ok((self, None));
        }
        let view = view();
        let permit = Permit::take(self.engine(), view.access(), wanted)?;
        Ok((QueryContext { view: Some(view), tables: permit.tables.clone(), ..self }, Some(permit)))
    }

    /// Takes the values of `$1`, `$2` and so on, reading those that came as untyped text.
    pub(crate) fn with_parameters(self, values: &[Value], types: &[Type]) -> Result<QueryContext> {
        if values.len() < types.len() {
            return Err(Error::no_parameter(values.len() + 1));
        }
        let read = |(value, &ty): (&Value, &Type)| match value {
            Value::Unknown(_) | Value::Array(_) if ty != Type::Unknown => coerce(value.clone(), ty, self.formatting()),
            _ if value.ty() != ty && ty.is_number() => coerce(value.clone(), ty, self.formatting()),
            _ => Ok(value.clone()),
        };
        Ok(QueryContext { parameters: values.iter().zip(types).map(read).collect::<Result<_>>()?, ..self })
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.resources.engine
    }

    pub(crate) fn environment(&self) -> &Environment {
        &self.environment
    }

    /// The caller's rights. A condition has none.
    pub(crate) fn access(&self) -> Result<&Access> {
        self.view().map(View::access)
    }

    /// The table that had this name when the run began, unless it has been dropped since.
    pub(crate) fn table(&self, name: &str) -> Result<Arc<QueueTable>> {
        let table = self.engine().table(name).filter(|table| self.tables.iter().any(|known| known.id == table.id));
        table.ok_or_else(|| no_such_table(name))
    }

    pub(crate) fn server_start(&self) -> Timestamp {
        self.resources.started
    }

    pub(crate) fn formatting(&self) -> &Formatting {
        &self.environment.formatting
    }

    pub(crate) fn routines(&self) -> &[RoutineInfo] {
        &self.resources.routines
    }

    /// Blocks until a future is ready. Only code that is sure to be on a query's own thread may call it: scans, system
    /// tables and functions declared `slow`.
    pub(crate) fn block_on<F: Future>(&self, future: F) -> F::Output {
        futures::executor::block_on(future)
    }

    /// Fails once the statement is cancelled or its connection is gone.
    pub(crate) fn check_interrupt(&self) -> Result<()> {
        Ok(self.environment.interrupt.check()?)
    }

    /// Sets how many more bytes [`QueryContext::spend`] will accept.
    pub(crate) fn allow(&self, bytes: usize) {
        self.allowance.store(bytes, Ordering::Relaxed);
    }

    /// Accounts for work on so many bytes, and fails if the run must stop.
    pub(crate) fn spend(&self, bytes: usize) -> Result<()> {
        let too_much = || Error::new(Kind::ProgramLimitExceeded, "the condition does too much work for one message");
        self.allow(self.allowance.load(Ordering::Relaxed).checked_sub(bytes).ok_or_else(too_much)?);
        self.check_interrupt()
    }

    pub(crate) fn view(&self) -> Result<&View> {
        self.view.as_ref().ok_or_else(|| Error::internal("the statement has no snapshot"))
    }

    /// An empty share of the memory for queries.
    pub(crate) fn reserve(&self) -> MemoryReservation {
        self.resources.memory.reserve()
    }

    /// Ends the run. A suspended WITH query holds this context, so the caches would otherwise keep it for ever.
    pub(crate) fn release(&self) {
        if let Some(caches) = self.caches.get() {
            caches.clear();
        }
    }

    pub(crate) fn caches(&self) -> &RunCaches {
        self.caches.get_or_init(|| Box::new(RunCaches::new(self.reserve())))
    }
}
