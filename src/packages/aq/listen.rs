//! `listen`.

use pgaq_storage::{Name, Session};
use pgaq_values::{Error, Kind, Result, Rows, Value};

use super::*;
use crate::packages::CallContext;
use crate::packages::names::{self, ObjectKind};

pub(in crate::packages) async fn run(
    context: &mut CallContext<'_>,
    arguments: RoutineArguments<'_>,
    manual: bool,
) -> Result<Rows> {
    let agents = arguments.list(&AGENT_LIST).filter(|agents| !agents.is_empty()).ok_or_else(|| {
        Error::new(Kind::InvalidParameterValue, "agent_list is empty")
            .with_hint("List each as 'queue' or 'queue:consumer'.")
    })?;
    let sources = agents.iter().map(|agent| source(agent, context.session)).collect::<Result<Vec<_>>>()?;
    match context.session.listen(&sources, wait(arguments)?).await? {
        Some(index) if manual => Ok(Rows::single(vec![agents[index].clone()])),
        Some(index) => {
            let (queue, consumer) = &sources[index];
            Ok(Rows::single(vec![(&**queue).into(), consumer.as_deref().into()]))
        }
        None if context.in_block => Err(Error::new(Kind::ListenTimedOut, "no listed agent had a message in time")),
        None => Ok(Rows::new(2)),
    }
}

/// Oracle's agent has the queue as its address. One with no address is named `queue` or `queue:consumer`.
fn source(agent: &Value, session: &Session) -> Result<(Name, Option<Name>)> {
    let agent = RoutineArguments::of_record(agent, LISTENING_AGENT.ty);
    let (queue, consumer) = match (agent.text(&AGENT_ADDRESS), agent.text(&AGENT_NAME)) {
        (None, Some(name)) if let Some((queue, consumer)) = name.split_once(':') => (Some(queue), Some(consumer)),
        (None, queue) => (queue, None),
        addressed => addressed,
    };
    Ok((ObjectKind::Queue.existing(queue, session)?, consumer.map(|name| names::consumer(Some(name))).transpose()?))
}
