//! Adding, changing and removing subscribers.

use pgaq_values::Error;

use super::*;
use crate::packages::aq::{AGENT_ADDRESS, AGENT_NAME};
use crate::packages::conditions::ConditionSubject;
use crate::packages::names;

pub(super) async fn add(context: &mut CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<()> {
    let (queue, name) = (queue(context, arguments)?, subscriber(arguments)?);
    let rule = rule(context, arguments, &queue)?;
    names::check_unreserved(&name, Kind::BadAgentName)?;
    Ok(context.session.add_subscriber(&queue, &name, rule).await?)
}

pub(super) async fn alter(context: &mut CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<()> {
    let (queue, name) = (queue(context, arguments)?, subscriber(arguments)?);
    let rule = rule(context, arguments, &queue)?;
    Ok(context.session.alter_subscriber(&queue, &name, rule).await?)
}

pub(super) async fn remove(context: &mut CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<()> {
    let (queue, name) = (queue(context, arguments)?, subscriber(arguments)?);
    Ok(context.session.remove_subscriber(&queue, &name).await?)
}

fn subscriber(arguments: RoutineArguments<'_>) -> Result<Name> {
    arguments.require_defaults(&[TRANSFORMATION, QUEUE_TO_QUEUE, DELIVERY_MODE])?;
    let agent = arguments.record(&SUBSCRIBER);
    if agent.text(&AGENT_ADDRESS).is_some_and(|address| !address.is_empty()) {
        let hint = "Messages are not propagated. Leave the address NULL, and dequeue as this subscriber.";
        return Err(Error::unsupported("a subscriber with an address is not supported", hint));
    }
    names::consumer(agent.text(&AGENT_NAME))
}

/// The rule, once it is known to compile.
fn rule(context: &CallContext<'_>, arguments: RoutineArguments<'_>, queue: &Name) -> Result<Option<String>> {
    context.condition(arguments, &RULE, ConditionSubject::Rule(queue))?;
    Ok(arguments.text(&RULE).map(String::from))
}
