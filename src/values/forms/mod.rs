//! A value as text, in binary, as JSON and as another type. These call each other, because arrays and records nest,
//! and because many casts go through text.

pub mod array;
mod binary;
pub mod cast;
pub mod composite;
mod datetime_input;
pub mod json;
pub mod number;
pub mod text;

use bytes::{Bytes, BytesMut};

use crate::{Formatting, Result, Type, Value};

impl Value {
    /// Reads PostgreSQL's text form. `Type::Unknown` keeps the text as `Value::Unknown`.
    pub fn from_text(text: &str, ty: Type, formatting: &Formatting) -> Result<Value> {
        text::read(text, ty, formatting)
    }

    /// Reads PostgreSQL's binary form. A bytea, and each element of a bytea array, is a slice of `bytes`.
    pub fn from_binary(bytes: Bytes, ty: Type) -> Result<Value> {
        binary::read(bytes, ty)
    }

    /// Appends PostgreSQL's text form, with no length before it. NULL appends nothing.
    pub fn write_text(&self, formatting: &Formatting, out: &mut BytesMut) {
        text::write(self, formatting, out);
    }

    /// Appends PostgreSQL's binary form for a column of type `ty`, with no length before it. NULL appends nothing.
    pub fn write_binary(&self, ty: Type, out: &mut BytesMut) -> Result<()> {
        binary::write(self, ty, out)
    }

    /// PostgreSQL's text form. NULL is empty.
    pub fn to_text(&self, formatting: &Formatting) -> String {
        let mut out = BytesMut::new();
        self.write_text(formatting, &mut out);
        String::from_utf8_lossy_owned(out.into())
    }
}
