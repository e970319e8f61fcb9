//! Passes on the notices of a long call, such as a backup, while it runs.

use pgaq_values::{Result, Rows};
use tokio::sync::mpsc;

use super::portal::Portal;
use super::{Executor, Reply};

impl Executor {
    pub(super) async fn rows_with_progress(
        &mut self,
        portal: &mut Portal,
        limit: Option<usize>,
        reply: &mut dyn Reply,
    ) -> Result<Rows> {
        let (sender, mut reports) = mpsc::unbounded_channel();
        let (settings, may_send) = (self.settings(), !self.is_holding_replies());
        self.progress = Some(sender);
        let call = async {
            let rows = self.next_rows(portal, limit, None).await;
            self.progress = None;
            rows
        };
        let pass_on = async {
            while let Some(notice) = reports.recv().await {
                if settings.sends(&notice) {
                    reply.notice(&notice);
                }
                if may_send {
                    // A send that fails has been interrupted or has lost its client, and the call will find that too.
                    let _ = reply.send_buffered().await;
                }
            }
        };
        tokio::join!(call, pass_on).0
    }
}
