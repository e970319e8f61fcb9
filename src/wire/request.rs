//! The messages of a client that has logged in.
//!
//! They are decoded in place: pgwire's decoders allocate for every field, and replace invalid UTF-8 silently.

use bytes::Bytes;
use pgaq_values::{Error, Kind, Result};
use smallvec::SmallVec;

use crate::executor::Formats;

pub const QUERY: u8 = b'Q';
pub const EXECUTE: u8 = b'E';
pub const FUNCTION_CALL: u8 = b'F';
pub const FLUSH: u8 = b'H';
pub const SYNC: u8 = b'S';
pub const TERMINATE: u8 = b'X';

/// Text is still in the client's encoding.
pub enum ClientMessage<'a> {
    Query { text: &'a [u8] },
    Parse { name: &'a [u8], text: &'a [u8], type_oids: SmallVec<u32, 8> },
    Bind(Bind<'a>),
    Describe { target: StatementOrPortal, name: &'a [u8] },
    Execute { portal: &'a [u8], row_limit: Option<usize> },
    Close { target: StatementOrPortal, name: &'a [u8] },
}

pub struct Bind<'a> {
    pub portal: &'a [u8],
    pub statement: &'a [u8],
    pub parameter_formats: Formats,
    pub parameters: SmallVec<Option<&'a [u8]>, 4>,
    pub result_formats: Formats,
}

#[derive(Clone, Copy)]
pub enum StatementOrPortal {
    Statement,
    Portal,
}

impl ClientMessage<'_> {
    /// A malformed body is an ordinary error. An unknown tag is fatal, since the stream can no longer be trusted.
    pub fn decode(tag: u8, body: &Bytes) -> Result<ClientMessage<'_>> {
        let mut fields = BodyReader(body);
        let request = match tag {
            QUERY => ClientMessage::Query { text: fields.string()? },
            b'P' => ClientMessage::Parse {
                name: fields.string()?,
                text: fields.string()?,
                type_oids: fields.list(BodyReader::oid)?,
            },
            b'B' => ClientMessage::Bind(Bind {
                portal: fields.string()?,
                statement: fields.string()?,
                parameter_formats: Formats(fields.list(BodyReader::is_binary)?),
                parameters: fields.list(BodyReader::value)?,
                result_formats: Formats(fields.list(BodyReader::is_binary)?),
            }),
            b'D' => ClientMessage::Describe { target: fields.target()?, name: fields.string()? },
            EXECUTE => ClientMessage::Execute {
                portal: fields.string()?,
                row_limit: usize::try_from(i32::from_be_bytes(fields.array()?)).ok().filter(|&rows| rows > 0),
            },
            b'C' => ClientMessage::Close { target: fields.target()?, name: fields.string()? },
            FUNCTION_CALL => {
                return Err(Error::unsupported("the FunctionCall message is not supported", "Use CALL or SELECT."));
            }
            _ => return Err(violation(format!("invalid frontend message type {tag}")).fatal()),
        };
        if fields.0.is_empty() { Ok(request) } else { Err(violation("invalid message format: bytes are left over")) }
    }
}

pub fn violation(message: impl Into<String>) -> Error {
    Error::new(Kind::ProtocolViolation, message)
}

/// The unread part of a message's body.
struct BodyReader<'a>(&'a [u8]);

impl<'a> BodyReader<'a> {
    fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(|| violation("insufficient data left in message"))
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.bytes(N)?);
        Ok(array)
    }

    fn string(&mut self) -> Result<&'a [u8]> {
        let length = memchr::memchr(0, self.0).ok_or_else(|| violation("invalid string in message"))?;
        Ok(&self.bytes(length + 1)?[..length])
    }

    /// The count sizes no allocation: the list grows only as its items are found.
    fn list<T, const N: usize>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<SmallVec<T, N>> {
        let mut items = SmallVec::new();
        for _ in 0..u16::from_be_bytes(self.array()?) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn oid(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    fn is_binary(&mut self) -> Result<bool> {
        match i16::from_be_bytes(self.array()?) {
            0 => Ok(false),
            1 => Ok(true),
            code => Err(Error::new(Kind::InvalidParameterValue, format!("unsupported format code: {code}"))),
        }
    }

    fn value(&mut self) -> Result<Option<&'a [u8]>> {
        match i32::from_be_bytes(self.array()?) {
            -1 => Ok(None),
            length => self.bytes(usize::try_from(length).unwrap_or(usize::MAX)).map(Some),
        }
    }

    fn target(&mut self) -> Result<StatementOrPortal> {
        match self.array()? {
            [b'S'] => Ok(StatementOrPortal::Statement),
            [b'P'] => Ok(StatementOrPortal::Portal),
            [other] => Err(violation(format!("invalid DESCRIBE or CLOSE message subtype {other}"))),
        }
    }
}
