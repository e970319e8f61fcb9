//! LISTEN and NOTIFY, and the alerts that a queue sends when messages become ready.
//!
//! A notification goes from a commit, through the one [`NotificationRouter`], to the inbox of each [`ChannelListener`]
//! that it concerns. It waits there until the listener's owner takes it. Nothing here knows how it reaches a client.

mod channel;
mod inbox;
mod listened;
mod listener;
mod pending;
mod router;

pub use channel::check_not_a_queue;
pub use inbox::Notification;
pub use listened::ListenedChannels;
pub use listener::ChannelListener;
pub use pending::PendingNotifies;
pub use router::NotificationRouter;
