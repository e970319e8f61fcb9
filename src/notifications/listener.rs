//! The part of a listening session that committing threads reach.

use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};

use futures::task::AtomicWaker;
use parking_lot::Mutex;
use pgaq_storage::Access;

use super::inbox::{NotificationInbox, UnsentNotifications};
use crate::memory::MemoryAccount;

pub struct ChannelListener {
    pub(super) pid: i32,
    pub(super) access: Access,
    pub(super) inbox: Mutex<NotificationInbox>,
    is_woken: AtomicBool,
    waker: AtomicWaker,
}

impl ChannelListener {
    pub fn new(pid: i32, access: Access, inbox_bytes: usize, memory: &MemoryAccount) -> ChannelListener {
        let inbox = Mutex::new(NotificationInbox::new(inbox_bytes, memory));
        ChannelListener { pid, access, inbox, is_woken: AtomicBool::new(false), waker: AtomicWaker::new() }
    }

    /// Wakes the task that waits in `poll_woken`, or else makes its next poll ready.
    pub fn wake(&self) {
        self.is_woken.store(true, Ordering::Release);
        self.waker.wake();
    }

    pub fn poll_woken(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.waker.register(cx.waker());
        if self.is_woken.swap(false, Ordering::Acquire) { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Adds to one part of the inbox. If that held something already, the listener has been woken for it.
    pub(super) fn deliver(
        &self,
        part: fn(&mut NotificationInbox) -> &mut UnsentNotifications,
        add: impl FnOnce(&mut UnsentNotifications),
    ) {
        let mut inbox = self.inbox.lock();
        let unsent = part(&mut inbox);
        let was_empty = unsent.is_empty();
        add(unsent);
        drop(inbox);
        if was_empty {
            self.wake();
        }
    }
}
