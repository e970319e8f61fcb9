//! The channels that one session listens on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use pgaq_storage::Engine;
use pgaq_values::{Error, Kind, Notice, Result};

use super::channel::{ChannelTarget, check_channel};
use super::inbox::Notification;
use super::listener::ChannelListener;
use super::router::NotificationRouter;
use crate::memory::{Charge, MemoryAccount};

const MAX_CHANNELS: usize = 100_000;
/// What listening on a channel takes beside the copies of its name.
const CHANNEL_BYTES: usize = 1024;

/// Its owner must call `unlisten(None)` before dropping it, or the router keeps the listener.
pub struct ListenedChannels {
    router: Arc<NotificationRouter>,
    listener: Arc<ChannelListener>,
    memory: MemoryAccount,
    channels: BTreeMap<Arc<str>, Charge>,
    /// The catalog's version when the alerts in the inbox were last checked against the role's rights.
    alerts_checked_at: u64,
}

impl ListenedChannels {
    pub fn new(router: Arc<NotificationRouter>, listener: Arc<ChannelListener>, memory: MemoryAccount) -> Self {
        ListenedChannels { router, listener, memory, channels: BTreeMap::new(), alerts_checked_at: 0 }
    }

    pub fn listen(&mut self, channel: &str, engine: &Engine, notices: &mut Vec<Notice>) -> Result<()> {
        check_channel(channel)?;
        let target = ChannelTarget::of(channel);
        if !self.may_hear(&target, engine) {
            let message = format!("no alerts will come until this role has DEQUEUE on queue \"{}\"", target.queue);
            notices.push(Notice::warning(Kind::Warning, message));
        }
        if self.channels.contains_key(channel) {
            return Ok(());
        }
        if self.channels.len() >= MAX_CHANNELS {
            let message = format!("a session may listen on {MAX_CHANNELS} channels at most");
            return Err(Error::new(Kind::ProgramLimitExceeded, message));
        }
        let charge = self.memory.charge(CHANNEL_BYTES + 3 * channel.len())?;
        let channel = Arc::from(channel);
        self.router.add(&channel, &self.listener)?;
        self.channels.insert(channel, charge);
        Ok(())
    }

    /// With no channel, stops listening altogether.
    pub fn unlisten(&mut self, channel: Option<&str>) {
        let dropped = match channel {
            Some(channel) => self.channels.remove_entry(channel).into_iter().collect(),
            None => std::mem::take(&mut self.channels),
        };
        if dropped.is_empty() {
            return;
        }
        dropped.into_keys().for_each(|channel| self.router.remove(channel, self.listener.pid));
        self.listener.inbox.lock().retain(|channel| self.channels.contains_key(channel));
    }

    /// Takes what has arrived. Within a transaction that is only the queues' alerts.
    #[inline]
    pub fn take(&mut self, engine: &Engine, in_transaction: bool) -> Vec<Notification> {
        if self.channels.is_empty() {
            return Vec::new();
        }
        let version = engine.catalog_version();
        if self.alerts_checked_at != version {
            self.alerts_checked_at = version;
            self.drop_forbidden_alerts(engine);
        }
        self.listener.inbox.lock().take(in_transaction)
    }

    fn drop_forbidden_alerts(&self, engine: &Engine) {
        // The catalog is not read under the inbox's lock, which the committer takes.
        let waiting = self.listener.inbox.lock().alerts.channels();
        let forbidden: BTreeSet<_> =
            waiting.into_iter().filter(|channel| !self.may_hear(&ChannelTarget::of(channel), engine)).collect();
        if !forbidden.is_empty() {
            self.listener.inbox.lock().alerts.retain(|channel| !forbidden.contains(channel));
        }
    }

    /// False only for a queue of which the role may read nothing.
    fn may_hear(&self, target: &ChannelTarget, engine: &Engine) -> bool {
        target.find(engine).is_none_or(|queue| engine.may_read_queue(&self.listener.access, &queue))
    }
}
