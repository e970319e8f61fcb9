//! `SELECT f(...) FROM ...`, which calls the routine for each row of the query.

use pgaq_query::Plan;
use pgaq_storage::{Session, Visibility};
use pgaq_values::{Error, Kind, Result, Rows, Value, footprint};
use sqlparser::ast::{self, Expr, GroupByExpr, OrderByKind, SelectItem, SetExpr};

use super::RoutineCall;
use super::binder::Uses;
use super::site::{item_parts, misplaced, would_hide_messages};
use crate::packages::CallContext;
use crate::packages::aq::enqueue;
use crate::packages::invocation::Started;
use crate::packages::routine::{Routine, RoutineAction};

/// The result waits in memory until every call has been made.
const MAX_RESULT_BYTES: usize = 256 << 20;
const MAX_NOTICES: usize = 100_000;

/// The query without the select item at `index`, and with the call's `arguments` as its last items.
pub(super) fn source_query(
    query: &ast::Query,
    index: usize,
    arguments: &[&Expr],
    routine: &Routine,
) -> Result<ast::Query> {
    let mut query = query.clone();
    let SetExpr::Select(select) = &mut *query.body else {
        return Err(misplaced(routine, "a set operation"));
    };
    if select.projection.iter().any(|item| item_parts(item).is_none()) {
        return Err(misplaced(routine, "*"));
    }
    select.projection.remove(index);
    let mut keys: Vec<&mut Expr> = Vec::new();
    if let GroupByExpr::Expressions(groups, _) = &mut select.group_by {
        keys.extend(groups);
    }
    if let Some(ast::OrderBy { kind: OrderByKind::Expressions(order), .. }) = &mut query.order_by {
        keys.extend(order.iter_mut().map(|key| &mut key.expr));
    }
    for key in keys {
        if let Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) = key {
            match digits.parse::<usize>() {
                Ok(position) if position == index + 1 => {
                    return Err(misplaced(routine, "sorting or grouping by its result"));
                }
                Ok(position) if position > index + 1 => *digits = (position - 1).to_string(),
                _ => {}
            }
        }
    }
    // Under an alias, an argument cannot capture a name in ORDER BY.
    let hidden =
        |argument: &&Expr| SelectItem::ExprWithAlias { expr: (*argument).clone(), alias: ast::Ident::new("?") };
    select.projection.extend(arguments.iter().map(hidden));
    Ok(query)
}

impl RoutineCall {
    /// Enqueues all or nothing: a failure undoes the rows before it, IMMEDIATE ones too.
    pub(super) async fn run_per_row(
        &self,
        plan: &Uses<Plan>,
        beside: usize,
        parameters: &[Value],
        context: &mut CallContext<'_>,
    ) -> Result<Rows> {
        let savepoint = context.session.savepoint();
        let outcome = self.run_rows(plan, beside, parameters, context).await;
        if outcome.is_err() {
            context.session.rollback_to(savepoint).await?;
        }
        outcome
    }

    async fn run_rows(
        &self,
        plan: &Uses<Plan>,
        beside: usize,
        parameters: &[Value],
        context: &mut CallContext<'_>,
    ) -> Result<Rows> {
        let environment = (context.environment)();
        let mut stream = plan.run(|| context.view(), parameters, &environment)?;
        let mut autonomous = context.session.engine().session(
            environment.pid,
            context.session.access().clone(),
            environment.interrupt.clone(),
        );
        let (mut output, mut count, mut bytes) = (Rows::new(self.output.width()), 0, 0);
        while let Some(batch) = stream.next().await? {
            let mut results: Option<Rows> = None;
            for index in 0..batch.len() {
                environment.interrupt.check()?;
                let (others, computed) = batch.row(index).split_at(beside);
                let rows = self.run_row(parameters, computed, &mut autonomous, context).await?;
                let rows = self.output.arrange(rows, context.formatting)?;
                for row in rows.iter() {
                    results
                        .get_or_insert_with(|| Rows::new(row.len() + beside))
                        .push(row.iter().chain(others).cloned());
                }
            }
            let results = results.unwrap_or_default();
            count += results.len() as i64;
            if !self.output.counts() {
                let rows = self.output.select(results, parameters, self.output.surroundings(context)).await?;
                bytes += footprint(rows.values());
                output.append(rows);
            }
            if bytes > MAX_RESULT_BYTES || context.notices.len() > MAX_NOTICES {
                let message = format!("the result of calling {} for each row is too large", self.invocation.routine);
                return Err(Error::new(Kind::ProgramLimitExceeded, message)
                    .with_hint("Select only count(...) of the call, or make it for fewer rows at a time."));
            }
        }
        autonomous.commit().await?;
        Ok(if self.output.counts() { Rows::single(vec![Value::Int8(count)]) } else { output })
    }

    /// The statement's IMMEDIATE enqueues gather in `autonomous`, a transaction apart from the caller's.
    async fn run_row(
        &self,
        parameters: &[Value],
        computed: &[Value],
        autonomous: &mut Session,
        context: &mut CallContext<'_>,
    ) -> Result<Rows> {
        let values = self.values(parameters, computed, context)?;
        if !matches!(self.invocation.routine.action, RoutineAction::Enqueue | RoutineAction::EnqueueArray) {
            return match self.invocation.start(context, &values).await? {
                Started::Done(rows) => Ok(rows),
                Started::Dequeue(_) => Err(would_hide_messages("FROM")),
            };
        }
        let arguments = self.invocation.admit(context, &values)?;
        let mut request = enqueue::EnqueueRequest::new(self.invocation.variant(), arguments, context.session)?;
        let immediate = matches!(std::mem::take(&mut request.visibility), Visibility::Immediate);
        // Either transaction could wait for a key that the other holds, and neither would ever end.
        let other_has_work = if immediate { context.session.has_work() } else { autonomous.has_work() };
        if other_has_work && request.has_dedup_key() {
            return Err(Error::unsupported(
                "IMMEDIATE enqueues from a query cannot have a dedup_key while the transaction has other work",
                "Commit first, or use ON_COMMIT.",
            ));
        }
        request.run(if immediate { autonomous } else { &mut *context.session }, context.queries).await
    }
}
