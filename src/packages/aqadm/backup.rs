//! `backup`, which tells of its progress in notices.

use std::path::Path;

use pgaq_storage::Progress;
use pgaq_values::Notice;
use pgaq_values::text::excerpt;

use super::*;

pub(super) async fn run(context: &mut CallContext<'_>, arguments: RoutineArguments<'_>) -> Result<()> {
    let written = arguments.text(&DIRECTORY).unwrap_or_default();
    let directory = Path::new(written);
    if !directory.is_absolute() {
        let hint = "Give an absolute path on the server's machine, outside its data directory.";
        return Err(DIRECTORY.out_of_range(format_args!("\"{}\"", excerpt(written))).with_hint(hint));
    }
    let (notices, live, mut last) = (&mut *context.notices, context.progress, None);
    let mut report = |Progress { step, done, total }| {
        let percent = done.saturating_mul(100).checked_div(total).unwrap_or(0);
        if last.replace((step, percent)) != Some((step, percent)) {
            let notice = Notice::new(format!("{step}: {done} of {total} ({percent}%)"));
            match live {
                Some(live) => drop(live.send(notice)),
                None => notices.push(notice),
            }
        }
    };
    let backup = context.session.backup(directory, &mut report).await?;
    let message = format!("backup {} in \"{written}\" is complete, and has {} bytes", backup.number, backup.bytes);
    context.notices.push(Notice::new(message));
    Ok(())
}
