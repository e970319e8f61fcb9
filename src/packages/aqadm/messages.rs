//! Purging messages, and sending dead ones back.

use pgaq_values::{Error, Rows, Value};

use super::*;
use crate::packages::conditions::ConditionSubject;
use crate::packages::names;

pub(super) async fn purge(context: &mut CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<()> {
    let table = table(context, arguments)?;
    let options = arguments.record(&PURGE_OPTIONS);
    options.require_defaults(&[DELIVERY_MODE])?;
    let condition = context.condition(arguments, &PURGE_CONDITION, ConditionSubject::View(&table))?;
    context.session.purge(&table, condition, options.flag(&BLOCK)).await?;
    Ok(())
}

pub(super) async fn redrive(context: &mut CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<Rows> {
    let queue = queue(context, arguments)?;
    let consumer = arguments.text(&CONSUMER_NAME).map(|name| names::consumer(Some(name))).transpose()?;
    let condition = context.condition(arguments, &CONDITION, ConditionSubject::Queue(&queue))?;
    let found = context.session.engine().queue(&queue);
    if found.is_some_and(|found| found.exception && context.session.access().may_see(&found)) {
        return Err(Error::new(Kind::InvalidParameterValue, format!("\"{queue}\" is an exception queue"))
            .with_hint("Name the queue in which the messages died. They go back to it."));
    }
    let count = context.session.redrive(&queue, consumer.as_ref(), condition).await?;
    Ok(Rows::single(vec![Value::Int8(count as i64)]))
}
