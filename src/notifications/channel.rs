//! What a channel's name means.

use std::sync::Arc;

use pgaq_storage::{Engine, Queue};
use pgaq_values::{Error, Kind, Result};

use crate::limits::MAX_NAME_BYTES;

/// A channel's name read as `[qualifier.]queue[:consumer]`, in lower case.
pub struct ChannelTarget {
    pub queue: String,
    pub audience: Audience,
}

/// Which of a queue's alerts a channel asks for, and how it spells the queue's owner.
#[derive(PartialEq, Eq, Hash)]
pub struct Audience {
    qualifier: Option<String>,
    consumer: Option<String>,
}

impl ChannelTarget {
    pub fn of(channel: &str) -> ChannelTarget {
        let channel = channel.to_lowercase();
        let (queue, consumer) = channel.split_once(':').map_or((&*channel, None), |(left, right)| (left, Some(right)));
        let (qualifier, queue) = queue.rsplit_once('.').map_or((None, queue), |(left, right)| (Some(left), right));
        let audience = Audience { qualifier: qualifier.map(Into::into), consumer: consumer.map(Into::into) };
        ChannelTarget { queue: queue.to_owned(), audience }
    }

    /// The queue that it names, if there is one.
    pub fn find(&self, engine: &Engine) -> Option<Arc<Queue>> {
        let is_meant = |owner: &str| qualifiers(owner).any(|qualifier| qualifier == self.audience.qualifier);
        engine.queue(&self.queue).filter(|queue| is_meant(&queue.table.spec.owner))
    }
}

impl Audience {
    /// Every audience of the alerts for one consumer of a queue.
    pub fn all_of(owner: &str, consumer: Option<&str>) -> impl Iterator<Item = Audience> {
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
