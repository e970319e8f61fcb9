//! Who listens on which channel, and the way from a commit to their inboxes.
//!
//! A channel may be listened to before a queue of that name exists, so every listener is filed under the queue that
//! its channel would name. `"Orders:red"` and `orders` are both under `orders`. Within that it is filed by qualifier
//! and consumer, so a commit looks only at those whom it concerns. Rights are checked then, and again when alerts that
//! have waited are sent.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;
use pgaq_storage::{Engine, Observer, Queue, Ready};
use pgaq_values::{Error, Kind, Notice, Result, json};

use super::backend::Backend;
use super::inbox::{Notification, NotificationInbox, UnsentNotifications};
use super::{Executor, TransactionStatus};
use crate::limits::MAX_NAME_BYTES;

const MAX_CHANNELS: usize = 100_000;
/// Of one channel, in different letter case. Each costs every commit on its queue a little.
const MAX_SPELLINGS: usize = 16;
/// What listening on a channel takes beside the copies of its name.
const CHANNEL_BYTES: usize = 1024;

#[derive(Default)]
pub struct Alerts {
    by_queue: RwLock<HashMap<String, HashMap<Audience, Listeners>>>,
}

/// By pid and by the channel as the client spelled it.
type Listeners = BTreeMap<(i32, Arc<str>), Arc<Backend>>;

fn deliver(
    backend: &Backend,
    backlog: fn(&mut NotificationInbox) -> &mut UnsentNotifications,
    add: impl FnOnce(&mut UnsentNotifications),
) {
    let mut inbox = backend.inbox.lock();
    let backlog = backlog(&mut inbox);
    let is_news = backlog.is_empty();
    add(backlog);
    drop(inbox);
    if is_news {
        backend.ring();
    }
}

impl Alerts {
    /// Sends a committed NOTIFY to those who listen on exactly that channel.
    pub fn notify(&self, pid: i32, channel: &Arc<str>, payload: Arc<str>) {
        let (target, payloads, by_queue) = (ChannelTarget::of(channel), [payload], self.by_queue.read());
        let filed = by_queue.get(&target.queue).and_then(|audiences| audiences.get(&target.audience));
        for (_, backend) in filed.into_iter().flatten().filter(|((_, spelled), _)| spelled == channel) {
            let add = |backlog: &mut UnsentNotifications| backlog.extend(pid, channel, channel, &payloads, 1);
            deliver(backend, |inbox| &mut inbox.notifies, add);
        }
    }
}

impl Observer for Alerts {
    fn messages_ready(&self, ready: &Ready<'_>) {
        let by_queue = self.by_queue.read();
        let queue: &str = ready.queue();
        let Some(audiences) = by_queue.get(queue) else { return };
        let hearers: Vec<_> = Audience::all_of(ready.owner(), ready.consumer().map(|name| &**name))
            .filter_map(|audience| audiences.get(&audience))
            .flatten()
            .filter(|(_, backend)| ready.may_hear(&backend.access))
            .collect();
        let room = hearers.iter().map(|(_, backend)| backend.inbox.lock().alerts.free_bytes()).max();
        let payloads = payloads(ready, room.unwrap_or(0));
        for ((_, channel), backend) in hearers {
            let add = |backlog: &mut UnsentNotifications| backlog.extend(0, channel, queue, &payloads, ready.count());
            deliver(backend, |inbox| &mut inbox.alerts, add);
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

/// A channel's name read as `[qualifier.]queue[:consumer]`, in lower case.
struct ChannelTarget {
    queue: String,
    audience: Audience,
}

#[derive(PartialEq, Eq, Hash)]
struct Audience {
    qualifier: Option<String>,
    consumer: Option<String>,
}

impl ChannelTarget {
    fn of(channel: &str) -> ChannelTarget {
        let channel = channel.to_lowercase();
        let (queue, consumer) = channel.split_once(':').map_or((&*channel, None), |(left, right)| (left, Some(right)));
        let (qualifier, queue) = queue.rsplit_once('.').map_or((None, queue), |(left, right)| (Some(left), right));
        let audience = Audience { qualifier: qualifier.map(Into::into), consumer: consumer.map(Into::into) };
        ChannelTarget { queue: queue.to_owned(), audience }
    }

    /// The queue that it names, if there is one.
    fn find(&self, engine: &Engine) -> Option<Arc<Queue>> {
        let is_meant = |owner: &str| qualifiers(owner).any(|qualifier| qualifier == self.audience.qualifier);
        engine.queue(&self.queue).filter(|queue| is_meant(&queue.table.spec.owner))
    }
}

impl Audience {
    fn all_of(owner: &str, consumer: Option<&str>) -> impl Iterator<Item = Audience> {
        qualifiers(owner).flat_map(move |qualifier| {
            let consumers = [None].into_iter().chain(consumer.map(|name| Some(name.to_owned())));
            consumers.map(move |consumer| Audience { qualifier: qualifier.clone(), consumer })
        })
    }
}

/// What may stand before the name of a queue that has this owner.
fn qualifiers(owner: &str) -> impl Iterator<Item = Option<String>> + use<> {
    let own = Some(owner.to_lowercase()).filter(|owner| owner != "public");
    [None, Some("public".to_owned())].into_iter().chain(own.map(Some))
}

pub fn check_channel(channel: &str) -> Result<()> {
    match channel.len() {
        0 => Err(Error::new(Kind::InvalidParameterValue, "channel name cannot be empty")),
        1..=MAX_NAME_BYTES => Ok(()),
        _ => Err(Error::new(Kind::InvalidParameterValue, format!("channel name is over {MAX_NAME_BYTES} bytes long"))),
    }
}

/// A queue's listeners can trust that each notification stands for a message.
pub fn check_not_a_queue(channel: &str, engine: &Engine) -> Result<()> {
    let target = ChannelTarget::of(channel);
    if target.find(engine).is_none() {
        return Ok(());
    }
    Err(Error::new(Kind::WrongObjectType, format!("channel \"{channel}\" belongs to queue \"{}\"", target.queue))
        .with_hint("Enqueue a message to alert its listeners, or notify another channel."))
}

impl Executor {
    pub(super) fn listen(&mut self, channel: &str) -> Result<()> {
        check_channel(channel)?;
        let (channel, target): (Arc<str>, _) = (channel.into(), ChannelTarget::of(channel));
        if !self.may_hear(&target) {
            let message = format!("no alerts will come until this role has DEQUEUE on queue \"{}\"", target.queue);
            self.notices.push(Notice::warning(Kind::Warning, message));
        }
        if self.channels.contains_key(&channel) {
            return Ok(());
        }
        let too_many = |message: String| Err(Error::new(Kind::ProgramLimitExceeded, message));
        if self.channels.len() >= MAX_CHANNELS {
            return too_many(format!("a session may listen on {MAX_CHANNELS} channels at most"));
        }
        let charge = self.memory().charge(CHANNEL_BYTES + 3 * channel.len())?;
        let mut by_queue = self.instance.alerts.by_queue.write();
        let filed = by_queue.entry(target.queue).or_default().entry(target.audience).or_default();
        let pid = self.backend.pid;
        if filed.range((pid, Arc::from(""))..).take_while(|((other, _), _)| *other == pid).count() >= MAX_SPELLINGS {
            return too_many(format!("a session may listen on {MAX_SPELLINGS} spellings of one channel at most"));
        }
        filed.insert((pid, channel.clone()), self.backend.clone());
        self.channels.insert(channel, charge);
        Ok(())
    }

    /// With no channel, stops listening altogether.
    pub(super) fn unlisten(&mut self, channel: Option<&str>) {
        let dropped = match channel {
            Some(channel) => self.channels.remove_entry(channel).into_iter().collect(),
            None => std::mem::take(&mut self.channels),
        };
        if dropped.is_empty() {
            return;
        }
        for channel in dropped.into_keys() {
            let ChannelTarget { queue, audience } = ChannelTarget::of(&channel);
            let mut by_queue = self.instance.alerts.by_queue.write();
            let Some(audiences) = by_queue.get_mut(&queue) else { continue };
            let Some(filed) = audiences.get_mut(&audience) else { continue };
            filed.remove(&(self.backend.pid, channel));
            if filed.is_empty() && audiences.remove(&audience).is_some() && audiences.is_empty() {
                by_queue.remove(&queue);
            }
        }
        self.backend.inbox.lock().retain(|channel| self.channels.contains_key(channel));
    }

    #[inline]
    pub fn take_notifications(&mut self) -> Vec<Notification> {
        if self.channels.is_empty() {
            return Vec::new();
        }
        let version = self.instance.engine.catalog_version();
        if std::mem::replace(&mut self.alerts_checked_at, version) != version {
            self.drop_forbidden_alerts();
        }
        self.backend.inbox.lock().take(self.status() != TransactionStatus::Idle)
    }

    fn drop_forbidden_alerts(&self) {
        // The catalog is not read under the inbox's lock, which the committer takes.
        let waiting = self.backend.inbox.lock().alerts.channels();
        let forbidden: BTreeSet<_> = waiting.into_iter().filter(|it| !self.may_hear(&ChannelTarget::of(it))).collect();
        if !forbidden.is_empty() {
            self.backend.inbox.lock().alerts.retain(|channel| !forbidden.contains(channel));
        }
    }

    /// False only for a queue of which the role may read nothing.
    fn may_hear(&self, target: &ChannelTarget) -> bool {
        let engine = &self.instance.engine;
        target.find(engine).is_none_or(|queue| engine.may_read_queue(&self.backend.access, &queue))
    }
}
