//! The sending half of a connection. Messages gather in one buffer, and only `flush` writes to the socket.

use core::fmt::NumBuffer;
use std::borrow::Cow;
use std::future::poll_fn;

use bytes::{Buf, BufMut, BytesMut};
use futures::future::BoxFuture;
use pgaq_storage::{Interrupt, Interruption};
use pgaq_values::{Column, Error, Formatting, Kind, Notice, Result, Rows, Type, Value};
use pgwire::messages::Message;

use super::socket::WriteHalf;
use super::values;
use crate::encoding::ClientEncoding;
use crate::executor::{Formats, NoticeSink, TransactionStatus};
use crate::memory::{Charge, MemoryAccount, SMALL_BYTES, weight};
use crate::notifications::Notification;

/// Replies are sent once this much is buffered, unless they must wait for a commit.
const SEND_BYTES: usize = 64 << 10;
/// A buffer that grew past this is given back once it is sent.
const KEPT_BUFFER_BYTES: usize = 256 << 10;

/// How the values of a result are to be written.
pub struct RowLayout<'a> {
    pub columns: &'a [Column],
    pub formats: &'a Formats,
    pub formatting: &'a Formatting,
}

/// How a statement ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandTag {
    /// There was no statement, or only a piece of a block.
    Empty,
    /// It reached the row limit of its Execute.
    Suspended,
    Plain(&'static str),
    /// A command and its number of rows.
    Counted(&'static str, usize),
}

/// The messages that have no body.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum EmptyMessage {
    ParseComplete = b'1',
    BindComplete = b'2',
    CloseComplete = b'3',
    NoData = b'n',
    PortalSuspended = b's',
    EmptyQuery = b'I',
    CopyDone = b'c',
}

pub struct SocketOutput {
    socket: WriteHalf,
    buffer: BytesMut,
    charge: Charge,
    /// The most that may wait in the buffer for a commit.
    max_held_bytes: usize,
    /// How much of the buffer an interrupted flush had set out to send. The client may have half a message by then, so
    /// this much must still go out before any error can follow.
    promised_bytes: usize,
    /// What has been sent since the client's latest request.
    unanswered_bytes: usize,
    is_delivery_timed: bool,
    encoding: ClientEncoding,
    interrupt: Interrupt,
}

impl SocketOutput {
    pub fn new(socket: WriteHalf, interrupt: Interrupt, max_held_bytes: usize, memory: &MemoryAccount) -> SocketOutput {
        SocketOutput {
            socket,
            buffer: BytesMut::new(),
            charge: memory.nothing(),
            max_held_bytes,
            promised_bytes: 0,
            unanswered_bytes: 0,
            is_delivery_timed: false,
            encoding: ClientEncoding::UTF8,
            interrupt,
        }
    }

    pub fn note_request(&mut self) {
        self.unanswered_bytes = 0;
    }

    /// Turns the kernel's time limit on delivery on or off, before `bytes` more are sent.
    ///
    /// TCP keepalive does not probe while sent data is unacknowledged. So if a consumer's machine vanished just before
    /// its message was sent, its transaction would hold that message for a quarter of an hour. The time limit ends such
    /// a connection sooner, but it would also end a client that is only slow to read. So it is on only while all that
    /// was sent since the latest request fits in any client's receive buffer, and so needs no reading to arrive.
    #[inline]
    fn time_delivery(&mut self, bytes: usize) {
        self.unanswered_bytes = self.unanswered_bytes.saturating_add(bytes);
        let is_timed = self.unanswered_bytes <= SMALL_BYTES;
        if std::mem::replace(&mut self.is_delivery_timed, is_timed) != is_timed {
            self.socket.time_delivery(is_timed);
        }
    }

    /// Sends the buffer. It waits for a client that does not read, until the interrupt fires; the rest stays buffered.
    #[inline]
    pub async fn flush(&mut self) -> Result<()> {
        let bytes = self.buffer.len();
        self.time_delivery(bytes);
        match self.socket.write_now(&self.buffer) {
            Some(written) if written == bytes => self.buffer.clear(),
            written => {
                self.charge.insist(bytes);
                self.buffer.advance(written.unwrap_or(0));
                Box::pin(self.send_rest()).await?;
            }
        }
        self.promised_bytes = 0;
        if bytes > SMALL_BYTES || self.charge.bytes() > 0 {
            self.settle(bytes);
        }
        Ok(())
    }

    async fn send_rest(&mut self) -> Result<()> {
        let SocketOutput { socket, buffer, charge, promised_bytes, interrupt, .. } = self;
        let lost = || Error::from(Interruption::Disconnected);
        let send = async {
            while !buffer.is_empty() {
                *promised_bytes = buffer.len();
                let written = poll_fn(|cx| socket.poll_write(cx, buffer)).await;
                buffer.advance(written.ok().filter(|&bytes| bytes > 0).ok_or_else(lost)?);
            }
            *promised_bytes = 0;
            poll_fn(|cx| socket.poll_flush(cx)).await.map_err(|_| lost())
        };
        tokio::select! {
            biased;
            outcome = send => outcome,
            why = interrupt.fired() => Err(why.into()),
            error = charge.memory().clone().stalled(), if charge.bytes() > 0 => Err(error),
        }
    }

    /// Keeps a buffer that has grown only if it is of moderate size and the server can spare it.
    fn settle(&mut self, sent_bytes: usize) {
        let bytes = sent_bytes.max(self.buffer.capacity());
        if sent_bytes > KEPT_BUFFER_BYTES || bytes > 2 * KEPT_BUFFER_BYTES || !self.charge.keep(bytes) {
            self.buffer = BytesMut::new();
            self.charge.clear();
        }
    }

    /// Flushes between statements, where there is nothing for a cancel request to cancel.
    #[inline]
    pub async fn flush_despite_cancel(&mut self) -> Result<()> {
        loop {
            match self.flush().await {
                Err(error) if !error.is_fatal() => self.interrupt.reset(),
                outcome => return outcome,
            }
        }
    }

    /// For a connection that is ending, whose unsent replies may acknowledge work that will never commit.
    pub fn drop_unsent(&mut self) {
        self.buffer.truncate(self.promised_bytes);
    }

    /// Says why the connection ends, if there is a reason and the client has room for it.
    pub fn close(&mut self, reason: Option<&Error>) {
        if let Some(error) = reason {
            self.report("FATAL", error);
        }
        self.socket.write_last(&self.buffer);
    }

    /// Appends one of pgwire's messages.
    pub fn send(&mut self, message: &impl Message) -> Result<()> {
        let start = self.buffer.len();
        message.encode(&mut self.buffer).map_err(|error| {
            self.buffer.truncate(start);
            super::request::violation(error.to_string())
        })
    }

    pub fn empty_message(&mut self, message: EmptyMessage) {
        self.buffer.put_slice(&[message as u8, 0, 0, 0, 4]);
    }

    pub fn ready_for_query(&mut self, status: TransactionStatus) {
        let status = match status {
            TransactionStatus::Idle => b'I',
            TransactionStatus::InTransaction => b'T',
            TransactionStatus::Failed => b'E',
        };
        self.buffer.put_slice(&[b'Z', 0, 0, 0, 5, status]);
    }

    pub fn error(&mut self, error: &Error) {
        self.report("ERROR", error);
    }

    pub fn parameter_status(&mut self, name: &str, value: &str) {
        self.message(b'S', |output| {
            output.string(name);
            output.string(value);
        });
    }

    pub fn notification(&mut self, notification: &Notification) {
        self.message(b'A', |output| {
            output.buffer.put_i32(notification.pid);
            output.string(&notification.channel);
            output.string(&notification.payload);
        });
    }

    pub fn parameter_description(&mut self, types: &[Type]) {
        self.message(b't', |output| {
            output.buffer.put_u16(types.len() as u16);
            types.iter().for_each(|ty| output.buffer.put_u32(ty.oid()));
        });
    }

    pub fn set_encoding(&mut self, encoding: ClientEncoding) {
        self.encoding = encoding;
    }

    pub fn columns(&mut self, columns: &[Column], formats: &Formats) {
        self.message(b'T', |output| {
            output.buffer.put_u16(columns.len() as u16);
            for (index, column) in columns.iter().enumerate() {
                output.string(&column.name);
                // No source table or column, or else JDBC and ODBC go and look them up.
                output.buffer.put_slice(&[0; 6]);
                output.buffer.put_u32(column.ty.oid());
                output.buffer.put_i16(column.typlen);
                output.buffer.put_i32(-1);
                output.buffer.put_i16(formats.is_binary(index).into());
            }
        });
    }

    /// Fails if `rows` would, or if there is no memory for them. A dequeue asks before it is past undoing.
    pub fn reserve(&mut self, values: &[Value], layout: &RowLayout<'_>) -> Result<()> {
        // Bytes take twice their size as text.
        self.charge.cover(self.buffer.len() + 2 * weight(values))?;
        if self.encoding.passes_through() {
            return Ok(());
        }
        let mut scratch = BytesMut::new();
        values.iter().zip((0..layout.columns.len()).cycle()).try_for_each(|(value, index)| {
            scratch.clear();
            write_value(value, index, layout, self.encoding, &mut scratch)
        })
    }

    pub fn rows(&mut self, rows: &Rows, columns: &[Column], formats: &Formats, formatting: &Formatting) -> Result<()> {
        let start = self.buffer.len();
        let (encoding, layout) = (self.encoding, RowLayout { columns, formats, formatting });
        let written = rows.iter().try_for_each(|row| {
            self.message(b'D', |output| {
                output.buffer.put_u16(row.len() as u16);
                let mut values = row.iter().enumerate();
                values.try_for_each(|(index, value)| write_value(value, index, &layout, encoding, &mut output.buffer))
            })
        });
        written.inspect_err(|_| self.buffer.truncate(start))
    }

    pub fn copy_begin(&mut self, columns: usize) {
        self.message(b'H', |output| {
            output.buffer.put_u8(0);
            output.buffer.put_u16(columns as u16);
            output.buffer.put_bytes(0, 2 * columns);
        });
    }

    pub fn copy_line(&mut self, line: &str) -> Result<()> {
        let line = self.encoding.encode(line)?;
        self.message(b'd', |output| output.buffer.put_slice(&line));
        Ok(())
    }

    pub fn copy_end(&mut self) {
        self.empty_message(EmptyMessage::CopyDone);
    }

    pub fn complete(&mut self, tag: CommandTag) {
        match tag {
            CommandTag::Empty => self.empty_message(EmptyMessage::EmptyQuery),
            CommandTag::Suspended => self.empty_message(EmptyMessage::PortalSuspended),
            CommandTag::Plain(command) => self.message(b'C', |output| {
                output.buffer.put_slice(command.as_bytes());
                output.buffer.put_u8(0);
            }),
            CommandTag::Counted(command, rows) => self.message(b'C', |output| {
                output.buffer.put_slice(command.as_bytes());
                output.buffer.put_u8(b' ');
                output.buffer.put_slice(rows.format_into(&mut NumBuffer::new()).as_bytes());
                output.buffer.put_u8(0);
            }),
        }
    }

    fn report(&mut self, severity: &str, error: &Error) {
        let position = error.position().map(|position| position.to_string());
        let details =
            [(b'D', error.detail()), (b'H', error.hint()), (b'P', position.as_deref()), (b'W', error.context())];
        self.response(b'E', severity, error.sqlstate(), &error.to_string(), &details);
    }

    fn response(&mut self, tag: u8, severity: &str, sqlstate: &str, text: &str, details: &[(u8, Option<&str>)]) {
        let fields = [(b'S', Some(severity)), (b'V', Some(severity)), (b'C', Some(sqlstate)), (b'M', Some(text))];
        self.message(tag, |output| {
            for (code, value) in fields.iter().chain(details) {
                if let Some(value) = value {
                    output.buffer.put_u8(*code);
                    output.string(value);
                }
            }
            output.buffer.put_u8(0);
        });
    }

    fn message<T>(&mut self, tag: u8, body: impl FnOnce(&mut SocketOutput) -> T) -> T {
        let start = self.buffer.len() + 1;
        self.buffer.put_slice(&[tag, 0, 0, 0, 0]);
        let outcome = body(self);
        let length = (self.buffer.len() - start) as u32;
        self.buffer[start..start + 4].copy_from_slice(&length.to_be_bytes());
        outcome
    }

    /// Appends a terminated string. A NUL within it would end the field, and make the rest a field of its own.
    fn string(&mut self, text: &str) {
        let text = if text.contains('\0') { Cow::Owned(text.replace('\0', "\\0")) } else { Cow::Borrowed(text) };
        self.buffer.put_slice(&self.encoding.encode_lossy(&text));
        self.buffer.put_u8(0);
    }
}

impl NoticeSink for SocketOutput {
    fn notice(&mut self, notice: &Notice) {
        self.response(b'N', notice.severity, notice.kind.sqlstate(), &notice.message, &[]);
    }

    fn has_buffered(&self) -> bool {
        !self.buffer.is_empty()
    }

    #[inline]
    fn must_deliver(&mut self, is_provisional: bool) -> Result<bool> {
        let (buffered, limit) = (self.buffer.len(), self.max_held_bytes);
        if buffered < SEND_BYTES {
            Ok(false)
        } else if !is_provisional {
            Ok(true)
        } else if buffered <= limit {
            self.charge.cover(buffered).map(|()| false)
        } else {
            let message =
                format!("the results that wait for this implicit transaction's commit are over {limit} bytes");
            Err(Error::new(Kind::ProgramLimitExceeded, message)
                .with_hint("Use BEGIN and COMMIT, so that they can be sent."))
        }
    }

    fn deliver(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(self.flush())
    }
}

fn write_value(
    value: &Value,
    index: usize,
    layout: &RowLayout<'_>,
    encoding: ClientEncoding,
    out: &mut BytesMut,
) -> Result<()> {
    values::write(value, layout.columns[index].ty, layout.formats.is_binary(index), layout.formatting, encoding, out)
}
