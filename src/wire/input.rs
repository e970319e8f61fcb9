//! The receiving half of a connection: cuts the byte stream into messages, and notices a client that has gone.

use std::future::poll_fn;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use futures::FutureExt;
use futures::future::BoxFuture;
use pgaq_storage::{Interrupt, Interruption};
use pgaq_values::{Error, Kind, Result};

use super::socket::ReadHalf;
use crate::memory::{Charge, MemoryAccount, SMALL_BYTES};

const HEADER_BYTES: usize = 5;
/// A read makes room for the largest recent message, within these bounds, so that one read takes a whole request.
const MIN_READ_BYTES: usize = 4 << 10;
const MAX_READ_BYTES: usize = 256 << 10;
const KEPT_BUFFER_BYTES: usize = 2 * MAX_READ_BYTES;

pub enum InputFrame {
    Message {
        tag: u8,
        body: Bytes,
    },
    /// The header of a message past the size limit, or for which there is no memory. Its body is thrown away.
    Refused {
        tag: u8,
        error: Error,
    },
}

pub struct SocketInput {
    socket: ReadHalf,
    buffer: BytesMut,
    read_bytes: usize,
    max_message_bytes: usize,
    bytes_to_discard: usize,
    /// The size of the latest message, which keeps its part of the buffer while it is served.
    lent_bytes: usize,
    /// For the most that the buffer has held since it was last empty.
    charge: Charge,
    /// Set while a large message arrives. It resolves if that takes too long while other sessions are short of memory.
    stall: Option<BoxFuture<'static, Error>>,
}

impl SocketInput {
    pub fn new(socket: ReadHalf, max_message_bytes: usize, memory: &MemoryAccount) -> SocketInput {
        SocketInput {
            socket,
            buffer: BytesMut::new(),
            read_bytes: MIN_READ_BYTES,
            max_message_bytes,
            bytes_to_discard: 0,
            lent_bytes: 0,
            charge: memory.nothing(),
            stall: None,
        }
    }

    /// What has arrived and is not yet taken. Login decodes from it, since its first messages have no tag.
    pub fn buffer(&mut self) -> &mut BytesMut {
        &mut self.buffer
    }

    /// The tag of the next message, if its header has arrived.
    pub fn next_tag(&self) -> Option<u8> {
        (self.bytes_to_discard == 0 && self.buffer.len() >= HEADER_BYTES).then(|| self.buffer[0])
    }

    /// Takes the next message, if all of it has arrived. The one before it must be done with.
    pub fn next_frame(&mut self) -> Result<Option<InputFrame>> {
        let discarded = self.bytes_to_discard.min(self.buffer.len());
        self.buffer.advance(discarded);
        self.bytes_to_discard -= discarded;
        self.lent_bytes = 0;
        let Some(tag) = self.next_tag() else {
            if self.charge.bytes() > 0 {
                self.settle();
            }
            self.make_room()?;
            return Ok(None);
        };
        let length = (&self.buffer[1..]).get_i32();
        let Some(body_bytes) = usize::try_from(length).ok().and_then(|length| length.checked_sub(4)) else {
            return Err(Error::new(Kind::ProtocolViolation, format!("invalid message length {length}")).fatal());
        };
        let error = if body_bytes > self.max_message_bytes {
            too_large(body_bytes, self.max_message_bytes)
        } else if self.buffer.len() >= HEADER_BYTES + body_bytes {
            (self.lent_bytes, self.stall) = (body_bytes, None);
            self.buffer.advance(HEADER_BYTES);
            let mut body = self.buffer.split_to(body_bytes).freeze();
            // The body shares the buffer, and values cut from it may live on. If the buffer grew for other messages,
            // they would keep all of it alive after its charge is given back, so the body is copied.
            if self.charge.bytes() > KEPT_BUFFER_BYTES + 2 * body_bytes {
                body = Bytes::copy_from_slice(&body);
            }
            return Ok(Some(InputFrame::Message { tag, body }));
        } else {
            let Err(error) = self.expect(body_bytes) else { return Ok(None) };
            error
        };
        (self.bytes_to_discard, self.stall) = (HEADER_BYTES + body_bytes, None);
        Ok(Some(InputFrame::Refused { tag, error }))
    }

    /// Readies the buffer for more of a message that has begun to arrive.
    fn expect(&mut self, body_bytes: usize) -> Result<()> {
        self.read_bytes = self.read_bytes.max(body_bytes + MIN_READ_BYTES).min(MAX_READ_BYTES);
        self.make_room()?;
        if self.charge.bytes() > 0 && self.stall.is_none() {
            self.stall = Some(self.charge.memory().clone().stalled().boxed());
        }
        Ok(())
    }

    /// Charges for the next read, and makes that small if memory is short.
    #[inline]
    fn make_room(&mut self) -> Result<()> {
        let held = self.lent_bytes + self.buffer.len();
        self.charge.cover(held + self.read_bytes).or_else(|_| {
            self.read_bytes = MIN_READ_BYTES;
            self.charge.cover(held + MIN_READ_BYTES)
        })
    }

    /// Between messages, gives back a buffer that grew for a large one, or that the server cannot spare.
    fn settle(&mut self) {
        let bytes = self.charge.bytes();
        if bytes > KEPT_BUFFER_BYTES || !self.charge.keep(bytes) {
            (self.buffer, self.read_bytes) = (BytesMut::from(&self.buffer[..]), MIN_READ_BYTES);
            self.charge.clear();
        }
    }

    /// Reads once. Memory grows with what a client has sent, never with the length that it announced.
    pub fn poll_fill(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        if let Some(Poll::Ready(error)) = self.stall.as_mut().map(|stall| stall.poll_unpin(cx)) {
            self.stall = None;
            return Poll::Ready(Err(error));
        }
        self.buffer.reserve(self.read_bytes);
        let mut room = (&mut self.buffer).limit(self.read_bytes.max(SMALL_BYTES));
        Poll::Ready(match ready!(self.socket.poll_read(cx, &mut room)) {
            Ok(0) | Err(_) => Err(Interruption::Disconnected.into()),
            Ok(_) => Ok(()),
        })
    }

    /// Polls `work` to its end, and fires `interrupt` if the client goes away meanwhile.
    ///
    /// The socket is looked at before each resumption, so a consumer that died while waiting never takes the message
    /// that wakes it. The end of the stream lies behind whatever the client has pipelined, so that is read too, up to
    /// the size of one message and as far as memory allows.
    #[inline]
    pub async fn watch<T>(&mut self, interrupt: &Interrupt, mut work: impl FnMut(&mut Context<'_>) -> Poll<T>) -> T {
        let mut started = false;
        let mut gone = false;
        poll_fn(|cx| {
            if !started {
                started = true;
                if let Poll::Ready(output) = work(cx) {
                    return Poll::Ready(output);
                }
                gone = self.poll_gone(cx, interrupt);
                if !gone {
                    return Poll::Pending;
                }
            }
            gone = gone || self.poll_gone(cx, interrupt);
            work(cx)
        })
        .await
    }

    fn poll_gone(&mut self, cx: &mut Context<'_>, interrupt: &Interrupt) -> bool {
        // Asking for readiness first spares the buffer, which the running statement's parameters still share.
        while self.buffer.len() < self.max_message_bytes && self.socket.is_ready(cx) && self.make_room().is_ok() {
            match self.poll_fill(cx) {
                Poll::Ready(Ok(())) => {}
                Poll::Ready(Err(_)) => {
                    interrupt.fire(Interruption::Disconnected);
                    return true;
                }
                Poll::Pending => break,
            }
        }
        false
    }
}

fn too_large(bytes: usize, limit: usize) -> Error {
    Error::new(Kind::ProgramLimitExceeded, format!("a message of {bytes} bytes is past the limit of {limit} bytes"))
        .with_hint("Send less at a time, or raise --max-message-bytes.")
}
