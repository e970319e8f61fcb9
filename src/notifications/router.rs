//! Who listens on which channel, and the way from a commit to their inboxes.
//!
//! A channel may be listened to before a queue of that name exists, so every listener is filed under the queue that
//! its channel would name. `"Orders:red"` and `orders` are both under `orders`. Within that it is filed by qualifier
//! and consumer, so a commit looks only at those whom it concerns. Rights are checked then, and again when alerts that
//! have waited are taken.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;
use pgaq_storage::{Observer, Ready};
use pgaq_values::{Error, Kind, Result, json};

use super::channel::{Audience, ChannelTarget};
use super::inbox::UnsentNotifications;
use super::listener::ChannelListener;

/// Of one channel, in different letter case. Each costs every commit on its queue a little.
const MAX_SPELLINGS: usize = 16;

#[derive(Default)]
pub struct NotificationRouter {
    by_queue: RwLock<HashMap<String, HashMap<Audience, ChannelListeners>>>,
}

/// By pid and by the channel as the client spelled it.
type ChannelListeners = BTreeMap<(i32, Arc<str>), Arc<ChannelListener>>;

impl NotificationRouter {
    pub(super) fn add(&self, channel: &Arc<str>, listener: &Arc<ChannelListener>) -> Result<()> {
        let (ChannelTarget { queue, audience }, pid) = (ChannelTarget::of(channel), listener.pid);
        let mut by_queue = self.by_queue.write();
        let filed = by_queue.entry(queue).or_default().entry(audience).or_default();
        if filed.range((pid, Arc::from(""))..).take_while(|((other, _), _)| *other == pid).count() >= MAX_SPELLINGS {
            let message = format!("a session may listen on {MAX_SPELLINGS} spellings of one channel at most");
            return Err(Error::new(Kind::ProgramLimitExceeded, message));
        }
        filed.insert((pid, channel.clone()), listener.clone());
        Ok(())
    }

    pub(super) fn remove(&self, channel: Arc<str>, pid: i32) {
        let ChannelTarget { queue, audience } = ChannelTarget::of(&channel);
        let mut by_queue = self.by_queue.write();
        let Some(audiences) = by_queue.get_mut(&queue) else { return };
        let Some(filed) = audiences.get_mut(&audience) else { return };
        filed.remove(&(pid, channel));
        if filed.is_empty() {
            audiences.remove(&audience);
        }
        if audiences.is_empty() {
            by_queue.remove(&queue);
        }
    }

    /// Sends a committed NOTIFY to those who listen on exactly that channel.
    pub(super) fn notify(&self, pid: i32, channel: &Arc<str>, payload: Arc<str>) {
        let (target, payloads, by_queue) = (ChannelTarget::of(channel), [payload], self.by_queue.read());
        let filed = by_queue.get(&target.queue).and_then(|audiences| audiences.get(&target.audience));
        for (_, listener) in filed.into_iter().flatten().filter(|((_, spelled), _)| spelled == channel) {
            let add = |unsent: &mut UnsentNotifications| unsent.extend(pid, channel, channel, &payloads, 1);
            listener.deliver(|inbox| &mut inbox.notifies, add);
        }
    }
}

impl Observer for NotificationRouter {
    fn messages_ready(&self, ready: &Ready<'_>) {
        let by_queue = self.by_queue.read();
        let queue: &str = ready.queue();
        let Some(audiences) = by_queue.get(queue) else { return };
        let hearers: Vec<_> = Audience::all_of(ready.owner(), ready.consumer().map(|name| &**name))
            .filter_map(|audience| audiences.get(&audience))
            .flatten()
            .filter(|(_, listener)| ready.may_hear(&listener.access))
            .collect();
        let room = hearers.iter().map(|(_, listener)| listener.inbox.lock().alerts.free_bytes()).max();
        let payloads = payloads(ready, room.unwrap_or(0));
        for ((_, channel), listener) in hearers {
            let add = |unsent: &mut UnsentNotifications| unsent.extend(0, channel, queue, &payloads, ready.count());
            listener.deliver(|inbox| &mut inbox.alerts, add);
        }
    }
}

/// The alerts for the first of these messages, as many as could fit in `room_bytes`.
fn payloads(ready: &Ready<'_>, mut room_bytes: usize) -> Vec<Arc<str>> {
    let mut payloads = Vec::new();
    if room_bytes == 0 {
        return payloads;
    }
    let quoted = |text: Option<&str>| text.map_or_else(|| "null".to_owned(), json::quote);
    let (queue, consumer) = (json::quote(ready.queue()), quoted(ready.consumer().map(|name| &**name)));
    ready.for_each(|msgid, priority, correlation| {
        if room_bytes > 0 {
            let correlation = quoted(correlation);
            let payload = format!(
                "{{\"queue\":{queue},\"consumer\":{consumer},\"msgid\":\"{msgid}\",\"priority\":{priority},\
                 \"correlation\":{correlation}}}"
            );
            room_bytes = room_bytes.saturating_sub(payload.len());
            payloads.push(payload.into());
        }
    });
    payloads
}
