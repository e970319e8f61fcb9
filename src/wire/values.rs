//! Parameters and result values, in either format and in the client's encoding.

use bytes::{BufMut, Bytes, BytesMut};
use pgaq_values::{Error, Formatting, Result, Type, Value, text};

use crate::encoding::ClientEncoding;

pub fn read_text(bytes: &[u8], ty: Type, formatting: &Formatting, encoding: ClientEncoding) -> Result<Value> {
    Value::from_text(&encoding.decode(bytes)?, ty, formatting)
}

pub fn read_binary(bytes: Bytes, ty: Type, encoding: ClientEncoding) -> Result<Value> {
    if encoding.passes_through() {
        Value::from_binary(bytes, ty)
    } else if is_text_in_binary(ty) {
        Value::from_binary(Bytes::from(encoding.decode(&bytes)?.into_owned()), ty)
    } else {
        let value = Value::from_binary(bytes, ty)?;
        refuse_nested_text(&value, encoding)?;
        Ok(value)
    }
}

/// Appends a value with its length before it.
pub fn write(
    value: &Value,
    ty: Type,
    binary: bool,
    formatting: &Formatting,
    encoding: ClientEncoding,
    out: &mut BytesMut,
) -> Result<()> {
    out.put_i32(-1);
    if value.is_null() {
        return Ok(());
    }
    let start = out.len();
    if binary {
        value.write_binary(ty, out)?;
    } else {
        value.write_text(formatting, out);
    }
    if !encoding.passes_through() {
        if binary && !is_text_in_binary(ty) {
            refuse_nested_text(value, encoding)?;
        } else if !out[start..].is_ascii() {
            let converted = encoding.encode(text::utf8(&out[start..])?)?.into_owned();
            out.truncate(start);
            out.put_slice(&converted);
        }
    }
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    Ok(())
}

/// Whether a type's binary form is its text. That of jsonb has a version byte in front, which converts to itself.
fn is_text_in_binary(ty: Type) -> bool {
    ty.is_text() || matches!(ty, Type::Json | Type::Jsonb | Type::Unknown)
}

fn refuse_nested_text(value: &Value, encoding: ClientEncoding) -> Result<()> {
    match value {
        Value::Array(items) | Value::Record(items) => {
            items.iter().try_for_each(|item| refuse_nested_text(item, encoding))
        }
        _ if value.as_str().is_none_or(str::is_ascii) => Ok(()),
        _ => Err(Error::unsupported(
            format!("text within a binary array or record cannot be converted for encoding \"{}\"", encoding.name()),
            "Use the text format, or set client_encoding to UTF8.",
        )),
    }
}
