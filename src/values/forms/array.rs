//! The text form of arrays: `{1,"two words",NULL}`.

use bytes::{BufMut, BytesMut};

use crate::limits::MAX_ARRAY_ELEMENTS;
use crate::text::{self, excerpt};
use crate::{Error, Formatting, Kind, Result, Type, Value};

/// Reads an array whose elements have no type yet: each is `Value::Unknown` or NULL.
pub fn parse_array(text: &str) -> Result<Vec<Value>> {
    read_text(text, Type::Unknown, &Formatting::DEFAULT)
}

pub(crate) fn read_text(text: &str, element: Type, formatting: &Formatting) -> Result<Vec<Value>> {
    let mut items = Vec::new();
    for_each_element(text, |item| {
        items.push(item.map_or(Ok(Value::Null), |item| text::read(item, element, formatting))?);
        Ok(())
    })?;
    Ok(items)
}

/// Hands over the text of each element of an array in turn, or `None` for NULL, allocating nothing per element.
pub fn for_each_element(text: &str, mut each: impl FnMut(Option<&str>) -> Result<()>) -> Result<()> {
    let malformed =
        || Error::new(Kind::InvalidTextRepresentation, format!("malformed array literal: \"{}\"", excerpt(text)));
    let mut rest = text.trim_ascii();
    if let Some((_, elements)) = rest.strip_prefix("[1:").and_then(|bounds| bounds.split_once("]=")) {
        rest = elements;
    }
    rest = rest.strip_prefix('{').ok_or_else(|| malformed().with_detail("Array value must start with \"{\"."))?;
    rest = rest.trim_ascii_start();
    if rest == "}" {
        return Ok(());
    }
    if rest.starts_with('{') && rest[1..].contains('}') && rest.ends_with("}}") {
        return Err(multidimensional());
    }
    let mut element = String::new();
    let mut count = 0;
    loop {
        count += 1;
        check_length(count)?;
        element.clear();
        let literal;
        (literal, rest) = match rest.strip_prefix('"') {
            Some(quoted) => (true, read_quoted(quoted, &mut element).ok_or_else(malformed)?),
            None => read_bare(rest, &mut element).ok_or_else(malformed)?,
        };
        each(Some(element.as_str()).filter(|element| literal || !element.eq_ignore_ascii_case("null")))?;
        match rest.trim_ascii_start() {
            "}" => return Ok(()),
            more => rest = more.strip_prefix(',').ok_or_else(malformed)?.trim_ascii_start(),
        }
    }
}

pub(crate) fn check_length(elements: usize) -> Result<()> {
    if elements <= MAX_ARRAY_ELEMENTS {
        return Ok(());
    }
    Err(Error::new(Kind::ProgramLimitExceeded, format!("an array may have at most {MAX_ARRAY_ELEMENTS} elements")))
}

pub(crate) fn multidimensional() -> Error {
    Error::unsupported("multidimensional arrays are not supported", "Use an array of one dimension.")
}

/// Reads up to the closing quote, and returns what follows it.
fn read_quoted<'a>(mut rest: &'a str, element: &mut String) -> Option<&'a str> {
    loop {
        let special = memchr::memchr2(b'"', b'\\', rest.as_bytes())?;
        element.push_str(&rest[..special]);
        let mut after = rest[special..].chars();
        if after.next()? == '"' {
            return Some(after.as_str());
        }
        element.push(after.next()?);
        rest = after.as_str();
    }
}

/// Reads up to the next `,` or `}`. Returns whether there was an escape, and the rest from that delimiter on.
fn read_bare<'a>(mut rest: &'a str, element: &mut String) -> Option<(bool, &'a str)> {
    let mut escaped = false;
    loop {
        let (plain, after) = rest.split_at(memchr::memchr3(b',', b'}', b'\\', rest.as_bytes())?);
        if memchr::memchr2(b'"', b'{', plain.as_bytes()).is_some() {
            return None;
        }
        let Some(escape) = after.strip_prefix('\\') else {
            element.push_str(plain.trim_ascii_end());
            return (!element.is_empty()).then_some((escaped, after));
        };
        let mut escape = escape.chars();
        element.push_str(plain);
        element.push(escape.next()?);
        (escaped, rest) = (true, escape.as_str());
    }
}

pub(crate) fn write_text(items: &[Value], formatting: &Formatting, out: &mut BytesMut) {
    let mut element = BytesMut::new();
    out.put_u8(b'{');
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.put_u8(b',');
        }
        element.clear();
        item.write_text(formatting, &mut element);
        let special = |byte: &u8| b"\"\\{},".contains(byte) || byte.is_ascii_whitespace();
        if item.is_null() {
            out.put_slice(b"NULL");
        } else if element.is_empty() || element.eq_ignore_ascii_case(b"null") || element.iter().any(special) {
            text::write_quoted(&element, |_| b'\\', out);
        } else {
            out.put_slice(&element);
        }
    }
    out.put_u8(b'}');
}
