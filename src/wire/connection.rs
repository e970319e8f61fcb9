//! The message loop of a client that has logged in.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use bytes::{Buf, Bytes};
use pgaq_storage::Interrupt;
use pgaq_values::limits::MAX_ARRAY_ELEMENTS;
use pgaq_values::{Error, Kind, Result, Type, Value};
use smallvec::SmallVec;
use tokio::time::Instant;

use super::input::{InputFrame, SocketInput};
use super::output::{EmptyMessage, SocketOutput};
use super::request::{
    Bind, ClientMessage, EXECUTE, FLUSH, FUNCTION_CALL, QUERY, SYNC, StatementOrPortal, TERMINATE, violation,
};
use super::session::ClientSession;
use super::values;
use crate::blocking::block_in_place_if;
use crate::executor::{Formats, PreparedStatement};
use crate::memory::SMALL_BYTES;

/// Scanning, decoding and storing a message past this size takes too long for a serving thread.
const LARGE_MESSAGE_BYTES: usize = 512 << 10;
/// What an element of a decoded array takes beside its content.
const ELEMENT_BYTES: usize = 64;

pub struct Connection<'a> {
    session: &'a mut ClientSession,
    output: &'a mut SocketOutput,
    interrupt: &'a Interrupt,
    round_trip: RoundTrip,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum RoundTrip {
    /// ReadyForQuery has been given, so notifications may be pushed.
    Ready,
    /// Within a round trip.
    Busy,
    /// An extended message failed, and all up to the next Sync is passed over.
    Skipping,
}

impl<'a> Connection<'a> {
    pub fn new(
        session: &'a mut ClientSession,
        output: &'a mut SocketOutput,
        interrupt: &'a Interrupt,
    ) -> Connection<'a> {
        Connection { session, output, interrupt, round_trip: RoundTrip::Busy }
    }

    /// Returns when the client says goodbye. Any other end is a fatal error.
    pub async fn serve(mut self, input: &mut SocketInput) -> Result<()> {
        let interrupt = self.interrupt;
        let mut has_large_values = false;
        self.end_round_trip().await?;
        loop {
            match input.next_frame()? {
                None => self.wait_for_input(input).await?,
                Some(InputFrame::Message { tag: TERMINATE, .. }) => return Ok(()),
                // The Sync behind it flushes anyway, and only after its commit.
                Some(InputFrame::Message { tag: FLUSH, .. }) if input.next_tag() == Some(SYNC) => {}
                Some(InputFrame::Message { tag: FLUSH, .. }) => self.flush().await?,
                Some(InputFrame::Message { tag, body }) => {
                    let is_large = body.len() > LARGE_MESSAGE_BYTES;
                    let is_heavy = is_large || (tag == EXECUTE && std::mem::take(&mut has_large_values));
                    has_large_values |= is_large && tag != QUERY;
                    let mut work = pin!(self.handle(tag, body));
                    input.watch(interrupt, |cx| block_in_place_if(is_heavy, || work.as_mut().poll(cx))).await?;
                    // A long pipeline takes turns with the other connections.
                    tokio::task::consume_budget().await;
                }
                Some(InputFrame::Refused { tag, error }) => Box::pin(self.refuse(tag, error)).await?,
            }
        }
    }

    #[inline]
    async fn handle(&mut self, tag: u8, body: Bytes) -> Result<()> {
        let outcome = match (tag, self.round_trip) {
            (SYNC, _) => self.session.sync(self.output).await,
            // PostgreSQL ignores the messages of COPY FROM when none is going on.
            (_, RoundTrip::Skipping) | (b'd' | b'c' | b'f', _) => return Ok(()),
            _ => {
                if std::mem::replace(&mut self.round_trip, RoundTrip::Busy) == RoundTrip::Ready {
                    self.output.note_request();
                }
                self.respond(tag, &body).await
            }
        };
        drop(body);
        if let Err(error) = outcome {
            Box::pin(self.fail(error)).await?;
        }
        if ends_round_trip(tag) { self.end_round_trip().await } else { Ok(()) }
    }

    /// Answers a message that is too large at once, without waiting for its body.
    async fn refuse(&mut self, tag: u8, error: Error) -> Result<()> {
        if self.round_trip == RoundTrip::Skipping && tag != SYNC {
            return Ok(());
        }
        self.session.lose_piece();
        self.fail(error).await?;
        if ends_round_trip(tag) { self.end_round_trip().await } else { self.flush().await }
    }

    async fn fail(&mut self, error: Error) -> Result<()> {
        if error.is_fatal() {
            return Err(error);
        }
        // Only the code is logged, since a message may quote a payload.
        if error.sqlstate().starts_with("XX") || error.kind() == Kind::IoError {
            tracing::error!(sqlstate = error.sqlstate(), "a statement failed through a fault of the server's");
        } else {
            tracing::debug!(sqlstate = error.sqlstate(), "a statement failed");
        }
        self.session.executor.fail().await.map_err(Error::fatal)?;
        self.output.error(&error);
        self.round_trip = RoundTrip::Skipping;
        Ok(())
    }

    #[inline]
    async fn respond(&mut self, tag: u8, body: &Bytes) -> Result<()> {
        let request = ClientMessage::decode(tag, body).inspect_err(|_| self.session.lose_piece())?;
        self.session.make_room(self.output).await?;
        let encoding = self.session.executor.settings().encoding;
        match request {
            ClientMessage::Query { text } => {
                let text = encoding.decode(text).inspect_err(|_| self.session.lose_piece())?;
                self.session.query(&text, self.output).await?;
            }
            ClientMessage::Parse { name, text, type_oids } => {
                let types = type_oids.into_iter().map(declared_type).collect::<Result<SmallVec<Type, 8>>>()?;
                self.session.parse(&encoding.decode(name)?, &encoding.decode(text)?, &types)?;
                self.output.empty_message(EmptyMessage::ParseComplete);
            }
            ClientMessage::Bind(bind) => self.bind(bind, body)?,
            ClientMessage::Describe { target, name } => self.describe(target, &encoding.decode(name)?)?,
            ClientMessage::Execute { portal, row_limit } => {
                self.session.execute(&encoding.decode(portal)?, row_limit, self.output).await?;
            }
            ClientMessage::Close { target, name } => {
                match target {
                    StatementOrPortal::Statement => self.session.close_statement(&encoding.decode(name)?),
                    StatementOrPortal::Portal => self.session.close_portal(&encoding.decode(name)?),
                }
                self.output.empty_message(EmptyMessage::CloseComplete);
            }
        }
        Ok(())
    }

    fn bind(&mut self, bind: Bind<'_>, body: &Bytes) -> Result<()> {
        let settings = self.session.executor.settings();
        let name = settings.encoding.decode(bind.statement)?;
        let prepared = self.session.statement(&name)?;
        check_counts(&bind, &name, &prepared)?;
        let _decoding = self.session.executor.memory().charge_if_large(decoded_bytes(&bind, &prepared, body.len()))?;
        let is_short_lived = bind.portal.is_empty() && !self.session.keeps_parameters(&prepared);
        let mut parameters = Vec::with_capacity(bind.parameters.len());
        for (index, (&bytes, &ty)) in bind.parameters.iter().zip(prepared.parameters()).enumerate() {
            let value = match bytes.filter(|_| ty != Type::Void) {
                None => Ok(Value::Null),
                Some(bytes) if bind.parameter_formats.is_binary(index) => {
                    // A slice keeps the whole read buffer alive, but the value is charged only for its own size.
                    // So it is a slice only if it ends with the statement and is a good part of the message.
                    let may_share = is_short_lived && body.len() <= SMALL_BYTES + 2 * bytes.len();
                    let bytes = if may_share { body.slice_ref(bytes) } else { Bytes::copy_from_slice(bytes) };
                    let ty = if prepared.is_untyped(index) { Type::Bytea } else { ty };
                    values::read_binary(bytes, ty, settings.encoding)
                }
                Some(bytes) => {
                    values::read_text(bytes, prepared.text_type(index), &settings.formatting, settings.encoding)
                }
            };
            parameters.push(value.map_err(|error| error.with_context(format!("parameter ${}", index + 1)))?);
        }
        self.session.bind(&settings.encoding.decode(bind.portal)?, prepared, parameters, bind.result_formats)?;
        self.output.empty_message(EmptyMessage::BindComplete);
        Ok(())
    }

    fn describe(&mut self, target: StatementOrPortal, name: &str) -> Result<()> {
        let (described, formats) = match target {
            StatementOrPortal::Portal => self.session.describe_portal(name)?,
            StatementOrPortal::Statement => {
                let prepared = self.session.statement(name)?;
                self.output.parameter_description(prepared.describe_parameters());
                (self.session.executor.described(&prepared)?, &Formats::default())
            }
        };
        match described.columns() {
            Some(columns) => self.output.columns(columns, formats),
            None => self.output.empty_message(EmptyMessage::NoData),
        }
        Ok(())
    }

    #[inline]
    async fn end_round_trip(&mut self) -> Result<()> {
        self.session.end_round_trip(self.output);
        self.round_trip = RoundTrip::Ready;
        self.interrupt.reset();
        self.flush().await
    }

    /// A client that does not read counts as idle.
    #[inline]
    async fn flush(&mut self) -> Result<()> {
        within(self.deadline(), self.output.flush_despite_cancel()).await
    }

    /// Reads more, and pushes notifications until it comes.
    #[inline]
    async fn wait_for_input(&mut self, input: &mut SocketInput) -> Result<()> {
        let deadline = self.deadline();
        loop {
            let (session, input) = (&mut *self.session, &mut *input);
            let arrival = poll_fn(move |cx| match input.poll_fill(cx) {
                Poll::Ready(filled) => Poll::Ready(filled.map(|()| true)),
                Poll::Pending => session.executor.poll_attention(cx).map(|()| Ok(false)),
            });
            let has_input = within(deadline, arrival).await?;
            self.session.executor.check_alive()?;
            if has_input {
                // A cancel that found nothing running is not meant for the next statement.
                if self.round_trip == RoundTrip::Ready {
                    self.interrupt.reset();
                }
                return Ok(());
            }
            if self.round_trip == RoundTrip::Ready {
                self.session.push_notifications(self.output);
                within(deadline, self.output.flush_despite_cancel()).await?;
            }
        }
    }

    fn deadline(&self) -> Deadline {
        self.session.idle_timeout().map(|(limit, error)| (Instant::now() + limit, error))
    }
}

/// When an idle client's time is up, and the error that says so.
type Deadline = Option<(Instant, fn() -> Error)>;

#[inline]
async fn within<T>(deadline: Deadline, work: impl Future<Output = Result<T>>) -> Result<T> {
    match deadline {
        None => work.await,
        Some((at, error)) => Box::pin(tokio::time::timeout_at(at, work)).await.unwrap_or_else(|_| Err(error())),
    }
}

fn ends_round_trip(tag: u8) -> bool {
    matches!(tag, SYNC | QUERY | FUNCTION_CALL)
}

fn declared_type(oid: u32) -> Result<Type> {
    Type::from_oid(oid).ok_or_else(|| {
        Error::new(Kind::UndefinedObject, format!("type with OID {oid} does not exist"))
            .with_hint("Bind the parameter as text, or leave its type undeclared.")
    })
}

/// The most that a Bind's values can take once they are decoded. An array's elements are far larger than their text.
#[inline]
fn decoded_bytes(bind: &Bind<'_>, prepared: &PreparedStatement, message_bytes: usize) -> usize {
    if message_bytes * ELEMENT_BYTES <= 2 * SMALL_BYTES {
        return 0;
    }
    let elements = |(index, bytes): (usize, &Option<&[u8]>)| match bytes {
        Some(bytes) if prepared.parameters()[index].element().is_some() => {
            if bind.parameter_formats.is_binary(index) {
                // The count follows the dimensions, a flag and the element type.
                bytes.get(12..16).map_or(0, |mut count| count.get_u32() as usize).min(MAX_ARRAY_ELEMENTS)
            } else {
                memchr::memchr_iter(b',', bytes).take(MAX_ARRAY_ELEMENTS).count()
            }
        }
        _ => 0,
    };
    bind.parameters.iter().enumerate().map(elements).sum::<usize>() * ELEMENT_BYTES
}

fn check_counts(bind: &Bind<'_>, name: &str, prepared: &PreparedStatement) -> Result<()> {
    let (given, required) = (bind.parameters.len(), prepared.parameters().len());
    if !bind.parameter_formats.fits(given) {
        let formats = bind.parameter_formats.0.len();
        return Err(violation(format!("bind message has {formats} parameter formats but {given} parameters")));
    }
    if given != required {
        return Err(violation(format!(
            "bind message supplies {given} parameters, but prepared statement \"{name}\" requires {required}"
        )));
    }
    Ok(())
}
