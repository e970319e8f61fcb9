//! The text form of records: `(1,"two words",)`.

use bytes::{BufMut, BytesMut};

use crate::limits::MAX_COLUMNS;
use crate::text::{self, excerpt};
use crate::{Error, Formatting, Kind, Result, Value};

/// Reads a record whose fields have no type yet: each is `Value::Unknown` or NULL.
pub fn parse_composite(text: &str) -> Result<Vec<Value>> {
    read_fields(text).ok_or_else(|| {
        Error::new(Kind::InvalidTextRepresentation, format!("malformed record literal: \"{}\"", excerpt(text)))
    })
}

fn read_fields(text: &str) -> Option<Vec<Value>> {
    let mut rest = text.trim_ascii().strip_prefix('(')?.chars();
    let mut fields = Vec::new();
    let mut field: Option<String> = None;
    let mut quoted = false;
    loop {
        match rest.next()? {
            '\\' => field.get_or_insert_default().push(rest.next()?),
            '"' if quoted && rest.as_str().starts_with('"') => field.get_or_insert_default().push(rest.next()?),
            '"' => {
                quoted = !quoted;
                field.get_or_insert_default();
            }
            ',' if !quoted && fields.len() == MAX_COLUMNS => return None,
            end @ (',' | ')') if !quoted => {
                fields.push(field.take().map_or(Value::Null, Value::Unknown));
                if end == ')' {
                    return rest.as_str().is_empty().then_some(fields);
                }
            }
            other => field.get_or_insert_default().push(other),
        }
    }
}

pub(crate) fn write(fields: &[Value], formatting: &Formatting, out: &mut BytesMut) {
    let mut written = BytesMut::new();
    out.put_u8(b'(');
    for (index, field) in fields.iter().enumerate() {
        if index > 0 {
            out.put_u8(b',');
        }
        written.clear();
        field.write_text(formatting, &mut written);
        let special = |byte: &u8| b"\"\\(),".contains(byte) || byte.is_ascii_whitespace();
        if !field.is_null() && (written.is_empty() || written.iter().any(special)) {
            text::write_quoted(&written, |special| special, out);
        } else {
            out.put_slice(&written);
        }
    }
    out.put_u8(b')');
}
