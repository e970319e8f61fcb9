//! `ack`, `nack` and `extend_lease`.

use pgaq_values::{Error, Kind, Result, Value};
use smallvec::SmallVec;

use super::*;
use crate::packages::CallContext;
use crate::packages::arguments::bytes;
use crate::packages::names::ObjectKind;

pub(super) async fn ack(context: &mut CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<()> {
    let queue = ObjectKind::Queue.existing(arguments.text(&QUEUE_NAME), context.session)?;
    let receipts = arguments.list(&RECEIPT).unwrap_or(std::slice::from_ref(arguments.value(&RECEIPT)));
    let mut receipts: SmallVec<&[u8], 1> = receipts.iter().map(receipt).collect();
    receipts.sort_unstable();
    receipts.dedup();
    Ok(context.session.ack(&queue, &receipts).await?)
}

pub(super) async fn nack(context: &mut CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<()> {
    let queue = ObjectKind::Queue.existing(arguments.text(&QUEUE_NAME), context.session)?;
    Ok(context.session.nack(&queue, receipt(arguments.value(&RECEIPT)), arguments.duration(&DELAY)?).await?)
}

pub(super) async fn extend(context: &mut CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<()> {
    let queue = ObjectKind::Queue.existing(arguments.text(&QUEUE_NAME), context.session)?;
    Ok(context.session.extend_lease(&queue, receipt(arguments.value(&RECEIPT)), length(arguments)?).await?)
}

/// NULL reads as empty, which the engine refuses as it does anything else that is no receipt.
fn receipt(value: &Value) -> &[u8] {
    bytes(value).unwrap_or_default()
}

/// The length of a lease that was asked for. NULL cannot mean the default, which would remove the message for good.
pub(super) fn length(arguments: RoutineArguments<'_>) -> Result<Duration> {
    arguments.duration(&LEASE)?.filter(|lease| !lease.is_zero()).ok_or_else(|| {
        Error::new(Kind::InvalidParameterValue, "a lease cannot be NULL or 0")
            .with_hint("Give the number of seconds for which the message is to be hidden.")
    })
}
