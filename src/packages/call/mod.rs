//! A CALL or a SELECT of a routine, bound once and run any number of times.
//!
//! `site` finds the call in the statement. `binder` turns each argument into an `operand`, and `output` turns the
//! routine's rows into the statement's. `per_row` runs a call that has a FROM clause.
//!
//! No removed message may go unseen. So `site` refuses whatever could drop a dequeue's rows, each fetch dequeues only
//! what it sends, and the dequeue is confirmed only after its rows have been computed.

mod binder;
mod operand;
mod output;
mod per_row;
mod site;

use std::vec;

use pgaq_query::{Expressions, Plan, Queries};
use pgaq_storage::Dequeued;
use pgaq_values::{Column, Error, Kind, Result, Rows, Type, Value, coerce};
use smallvec::SmallVec;
use sqlparser::ast;

use super::aq::dequeue;
use super::invocation::{ArgumentValues, Invocation, Started};
use super::{CallContext, MakeEnvironment, aqadm};
use binder::{CallBinder, Uses};
use operand::CallOperand;
use output::CallOutput;
use site::{CallPosition, CallSite};

pub struct RoutineCall {
    invocation: Invocation,
    operands: SmallVec<CallOperand, 4>,
    source: ArgumentSource,
    output: CallOutput,
    limit: Option<CallOperand>,
    parameters: Vec<Type>,
    is_select: bool,
}

/// Where the arguments come from that are more than a literal or a parameter.
enum ArgumentSource {
    Nothing,
    Expressions(Box<Uses<Expressions>>),
    /// The routine runs for each row: first the select items that do not call it, then the arguments.
    Query {
        plan: Box<Uses<Plan>>,
        beside: usize,
    },
}

/// How far one run of a [`RoutineCall`] has come.
#[derive(Default)]
pub struct CallProgress(Stage);

#[derive(Default)]
enum Stage {
    #[default]
    Fresh,
    Dequeuing(Box<dequeue::DequeueRequest>),
    /// The work is done, and these rows have yet to be sent.
    Sending {
        values: vec::IntoIter<Value>,
        width: usize,
        rows: usize,
    },
    Done,
}

impl CallProgress {
    pub fn is_done(&self) -> bool {
        matches!(self.0, Stage::Done)
    }
}

impl RoutineCall {
    /// Binds a statement that calls a routine, or gives `None` for any other. In `declared`, `Type::Unknown` asks for a
    /// parameter's type to be inferred, and `Type::Void` stands for an OUT placeholder.
    pub fn bind(
        statement: &ast::Statement,
        declared: &[Type],
        queries: &Queries,
        environment: MakeEnvironment<'_>,
    ) -> Result<Option<RoutineCall>> {
        let Some(site) = CallSite::of(statement)? else {
            return Ok(None);
        };
        let bind = |site: &CallSite<'_>| RoutineCall::bind_site(site, CallBinder::new(declared, queries, environment));
        match (bind(&site), site.per_row()) {
            // An argument such as `unnest(...)` gives several rows, which only a query can do.
            (Err(error), Some(per_row)) if error.kind() == Kind::FeatureNotSupported => bind(&per_row),
            (bound, _) => bound,
        }
        .map(Some)
    }

    fn bind_site<'a>(site: &CallSite<'a>, mut binder: CallBinder<'a>) -> Result<RoutineCall> {
        let (invocation, operands, placeholders) = binder.arguments(site.routine, site.arguments)?;
        let limit = site.limit.map(|limit| binder.limit(limit)).transpose()?;
        let (source, beside) = binder.source(site)?;
        let output = CallOutput::bind(site, &invocation, placeholders, beside, &mut binder)?;
        let is_select = !matches!(site.position, CallPosition::Call);
        Ok(RoutineCall { invocation, operands, source, output, limit, parameters: binder.finish(), is_select })
    }

    pub fn parameters(&self) -> &[Type] {
        &self.parameters
    }

    /// `None` if the statement returns no rows.
    pub fn columns(&self) -> Option<&[Column]> {
        self.output.columns.as_deref()
    }

    /// Whether its tag is `SELECT n`, as against `CALL`.
    pub fn is_select(&self) -> bool {
        self.is_select
    }

    /// Whether every row that is fetched must reach the client.
    pub fn is_dequeue(&self) -> bool {
        self.invocation.routine.is_dequeue()
    }

    /// Whether it sends notices while it runs.
    pub fn reports_progress(&self) -> bool {
        self.invocation.routine.name == aqadm::BACKUP
    }

    /// Gives the next rows, at most `limit` of them. Everything but a dequeue does all its work in the first fetch.
    ///
    /// A text parameter whose type the client did not declare must be a `Value::Unknown`, whatever type was inferred.
    #[inline]
    pub async fn fetch(
        &self,
        progress: &mut CallProgress,
        parameters: &[Value],
        limit: Option<usize>,
        context: &mut CallContext<'_>,
    ) -> Result<Rows> {
        if limit == Some(0) {
            return Ok(Rows::new(self.output.width()));
        }
        let mut request = match std::mem::replace(&mut progress.0, Stage::Done) {
            Stage::Fresh => match self.start(parameters, context).await? {
                Started::Dequeue(request) => request,
                Started::Done(rows) => return Ok(progress.send(rows, limit)),
            },
            Stage::Dequeuing(request) => *request,
            Stage::Sending { values, width, rows } => return Ok(progress.send_from(values, width, rows, limit)),
            Stage::Done => return Ok(Rows::new(self.output.width())),
        };
        request.limit_rows(limit);
        let surroundings = self.output.surroundings(context);
        let (rows, dequeued) = request.take(context.session, context.in_block).await?;
        let formatting = context.formatting;
        let surroundings = &surroundings;
        let show = |rows| async move {
            self.output.select(self.output.arrange(rows, formatting)?, parameters, surroundings.clone()).await
        };
        let rows = match show(rows).await {
            Ok(rows) => rows,
            Err(error) => return Box::pin(blame(error, &request, dequeued, show)).await,
        };
        if let Some(receiver) = &mut context.receiver {
            receiver(rows.values())?;
        }
        dequeued.confirm().await?;
        if !request.is_finished() {
            progress.0 = Stage::Dequeuing(Box::new(request));
        }
        Ok(rows)
    }

    /// Rows come back as the statement shows them.
    #[inline]
    async fn start(&self, parameters: &[Value], context: &mut CallContext<'_>) -> Result<Started> {
        let computed = match &self.source {
            ArgumentSource::Nothing => Rows::default(),
            ArgumentSource::Expressions(expressions) => {
                let environment = (context.environment)();
                let view = expressions.bound.needs_view().then(|| context.view());
                Box::pin(expressions.evaluate(Rows::single(Vec::new()), view, parameters, &environment)).await?
            }
            ArgumentSource::Query { plan, beside } => {
                return Box::pin(self.run_per_row(plan, *beside, parameters, context)).await.map(Started::Done);
            }
        };
        let limit = self.row_limit(parameters, computed.values(), context)?;
        if limit == 0 && !self.is_dequeue() {
            return Ok(Started::Done(Rows::new(self.output.width())));
        }
        let values = self.values(parameters, computed.values(), context)?;
        match self.invocation.start(context, &values).await? {
            Started::Dequeue(request) if limit < request.max_rows() => {
                Err(site::would_hide_messages("a LIMIT below array_size"))
            }
            Started::Done(rows) => {
                let rows = self.output.arrange(rows, context.formatting)?;
                let mut rows = self.output.select(rows, parameters, self.output.surroundings(context)).await?;
                rows.truncate(limit);
                Ok(Started::Done(rows))
            }
            dequeue => Ok(dequeue),
        }
    }

    /// The arguments, with their parameters' types.
    fn values<'a>(
        &'a self,
        parameters: &'a [Value],
        computed: &'a [Value],
        context: &CallContext<'_>,
    ) -> Result<ArgumentValues<'a>> {
        let mut values = ArgumentValues::new();
        for (index, operand) in self.operands.iter().enumerate() {
            let value = operand.evaluate(parameters, computed, context.formatting)?;
            let parameter = self.invocation.parameter(index);
            if parameter.out && !value.is_null() {
                let fault = format_args!("returns \"{}\" in this form, so it must be NULL or left out", parameter.name);
                return Err(self.invocation.routine.mismatch(fault));
            }
            values.push(value);
        }
        self.invocation.convert(&mut values)?;
        Ok(values)
    }

    fn row_limit(&self, parameters: &[Value], computed: &[Value], context: &CallContext<'_>) -> Result<usize> {
        let Some(limit) = &self.limit else {
            return Ok(usize::MAX);
        };
        let limit = limit.evaluate(parameters, computed, context.formatting)?.into_owned();
        usize::try_from(coerce(limit, Type::Int8, context.formatting)?.as_i64().unwrap_or(i64::MAX))
            .map_err(|_| Error::new(Kind::InvalidRowCountInLimitClause, "LIMIT must not be negative"))
    }
}

/// Counts an attempt against the first message whose data the select list fails on. Otherwise that message would stay
/// at the head, and stop every worker for ever.
async fn blame<F: Future<Output = Result<Rows>>>(
    error: Error,
    request: &dequeue::DequeueRequest,
    dequeued: Dequeued<'_>,
    show: impl Fn(Rows) -> F,
) -> Result<Rows> {
    let is_of_data = |error: &Error| error.sqlstate().starts_with("22");
    for index in (0..dequeued.messages().len()).filter(|_| is_of_data(&error)) {
        let message = &dequeued.messages()[index..=index];
        match show(request.rows(message)).await {
            Ok(_) => {}
            Err(error) if is_of_data(&error) => {
                let context = format!("message {}", message[0].id());
                dequeued.blame(index).await?;
                return Err(error.with_context(context));
            }
            Err(error) => return Err(error),
        }
    }
    Err(error)
}

impl CallProgress {
    fn send(&mut self, rows: Rows, limit: Option<usize>) -> Rows {
        let (width, count) = (rows.width(), rows.len());
        if limit.is_none_or(|limit| count <= limit) {
            return rows;
        }
        self.send_from(rows.into_values().into_iter(), width, count, limit)
    }

    fn send_from(&mut self, mut values: vec::IntoIter<Value>, width: usize, rows: usize, limit: Option<usize>) -> Rows {
        let count = limit.unwrap_or(rows).min(rows);
        let mut batch = Rows::with_capacity(width, count);
        (0..count).for_each(|_| batch.push(values.by_ref().take(width)));
        if count < rows {
            self.0 = Stage::Sending { values, width, rows: rows - count };
        }
        batch
    }
}
