//! Granting and revoking privileges, on one queue or on all. The engine decides who may.

use pgaq_storage::Privilege::{self, Dequeue, Enqueue, Manage};
use pgaq_values::Notice;
use pgaq_values::text::excerpt;

use super::*;
use crate::packages::names;

type Choices = &'static [(&'static str, &'static [Privilege])];

const ON_QUEUE: Choices = &[("ENQUEUE", &[Enqueue]), ("DEQUEUE", &[Dequeue]), ("ALL", &[Enqueue, Dequeue])];
const ON_ALL: Choices = &[("ENQUEUE_ANY", &[Enqueue]), ("DEQUEUE_ANY", &[Dequeue]), ("MANAGE_ANY", &[Manage])];

pub(super) async fn grant_on_queue(context: &mut CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<()> {
    let ((grantee, privileges), queue) = (terms(arguments, ON_QUEUE)?, queue(context, arguments)?);
    Ok(context.session.grant(&grantee, privileges, Some(&queue), arguments.flag(&GRANT_OPTION)).await?)
}

pub(super) async fn revoke_on_queue(context: &mut CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<()> {
    let ((grantee, privileges), queue) = (terms(arguments, ON_QUEUE)?, queue(context, arguments)?);
    context.session.revoke(&grantee, privileges, Some(&queue)).await?;
    warn_if_kept(context, &grantee, privileges, &queue);
    Ok(())
}

pub(super) async fn grant_on_all(context: &mut CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<()> {
    let (grantee, privileges) = terms(arguments, ON_ALL)?;
    Ok(context.session.grant(&grantee, privileges, None, arguments.flag(&ADMIN_OPTION)).await?)
}

pub(super) async fn revoke_on_all(context: &mut CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<()> {
    let (grantee, privileges) = terms(arguments, ON_ALL)?;
    Ok(context.session.revoke(&grantee, privileges, None).await?)
}

fn terms(arguments: RoutineArguments<'_>, choices: Choices) -> Result<(String, &'static [Privilege])> {
    let written = arguments.text(&PRIVILEGE).unwrap_or("NULL");
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(written.trim())).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        PRIVILEGE
            .out_of_range(format_args!("\"{}\"", excerpt(written)))
            .with_hint(format!("Give {}.", names.join(" or ")))
    })?;
    Ok((names::role(arguments.text(&GRANTEE))?, chosen.1))
}

/// Whoever revokes expects the role to be shut out, which it is not if it has the right in some other way.
fn warn_if_kept(context: &mut CallContext<'_>, grantee: &str, privileges: &[Privilege], queue: &Name) {
    let engine = context.session.engine();
    if let Some((access, queue)) = engine.access(grantee).zip(engine.queue(queue))
        && privileges.iter().any(|privilege| access.may(*privilege, &queue))
    {
        let message = format!(
            "role \"{grantee}\" can still use queue \"{}\": as its owner, by a system privilege or by another's grant",
            queue.name
        );
        context.notices.push(Notice::warning(Kind::Warning, message));
    }
}
