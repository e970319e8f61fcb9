//! The functions on bytes and text that queries and blocks both offer.

use std::borrow::Cow;
use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::{Bytes, BytesMut};

use crate::Type::{Bytea, Int4, Text};
use crate::text::{self, excerpt, utf8};
use crate::{Error, Formatting, Kind, Result, Type, Value, coerce};

const BASE64_LINE_BYTES: usize = 57;

pub struct Function {
    pub name: &'static str,
    pub parameters: &'static [Type],
    /// How many of the parameters must be given.
    pub required: usize,
    pub returns: Type,
    /// Whether any NULL argument makes the result NULL.
    pub strict: bool,
    body: Implementation,
}

type Implementation = fn(&Arguments) -> Result<Value>;

pub static ALL: &[Function] = &[
    Function::new("hextoraw", &[Text], Bytea, |a| hextoraw(a.text(0)).map(Value::from)),
    Function::new("rawtohex", &[Bytea], Text, |a| Ok(rawtohex(&a.bytes(0)).into())),
    Function::new("convert_from", &[Bytea, Text], Text, |a| {
        Ok(convert_from(&a.bytes(0), a.text(1))?.into_owned().into())
    }),
    Function::new("convert_to", &[Text, Text], Bytea, |a| Ok(convert_to(a.text(0), a.text(1))?.into_owned().into())),
    Function::new("encode", &[Bytea, Text], Text, |a| encode(&a.bytes(0), a.text(1)).map(Value::from)),
    Function::new("decode", &[Text, Text], Bytea, |a| decode(a.text(0), a.text(1)).map(Value::from)),
    Function::new("utl_raw.cast_to_raw", &[Text], Bytea, |a| Ok(a.text(0).as_bytes().to_vec().into())),
    Function::new("utl_raw.cast_to_varchar2", &[Bytea], Text, |a| utf8(&a.bytes(0)).map(Value::from)),
    Function::new("utl_raw.length", &[Bytea], Int4, |a| Ok(Value::Int4(a.bytes(0).len() as i32))),
    Function { required: 2, ..Function::new("utl_raw.substr", &[Bytea, Int4, Int4], Bytea, raw_substr) },
    Function { required: 1, strict: false, ..Function::new("utl_raw.concat", &[Bytea; 12], Bytea, raw_concat) },
    Function { required: 2, strict: false, ..Function::new("utl_raw.compare", &[Bytea; 3], Int4, raw_compare) },
];

/// The function of this name, in any letter case.
pub fn find(name: &str) -> Option<&'static Function> {
    ALL.iter().find(|function| function.name.eq_ignore_ascii_case(name))
}

impl Function {
    const fn new(name: &'static str, parameters: &'static [Type], returns: Type, body: Implementation) -> Function {
        Function { name, parameters, required: parameters.len(), returns, strict: true, body }
    }

    pub fn call(&self, arguments: &[Value]) -> Result<Value> {
        if !(self.required..=self.parameters.len()).contains(&arguments.len()) {
            let message = format!("function {} does not take {} arguments", self.name, arguments.len());
            return Err(Error::new(Kind::UndefinedFunction, message));
        }
        if self.strict && arguments.iter().any(Value::is_null) {
            return Ok(Value::Null);
        }
        let typed = arguments.iter().zip(self.parameters);
        let typed = typed.map(|(value, ty)| coerce(value.clone(), *ty, &Formatting::DEFAULT));
        (self.body)(&Arguments(typed.collect::<Result<_>>()?))
    }
}

/// Arguments that have their parameters' types. One that is NULL or left out reads as empty.
struct Arguments(Vec<Value>);

impl Arguments {
    fn text(&self, index: usize) -> &str {
        self.0.get(index).and_then(Value::as_str).unwrap_or_default()
    }

    fn bytes(&self, index: usize) -> Bytes {
        match self.0.get(index) {
            Some(Value::Bytea(bytes)) => bytes.clone(),
            _ => Bytes::new(),
        }
    }

    fn integer(&self, index: usize) -> Option<i64> {
        self.0.get(index).and_then(Value::as_i64)
    }
}

/// Oracle's HEXTORAW, which reads an odd number of digits as if a zero led them.
pub fn hextoraw(hex: &str) -> Result<Vec<u8>> {
    let even = if hex.len().is_multiple_of(2) { Cow::Borrowed(hex) } else { Cow::Owned(format!("0{hex}")) };
    text::hex_pairs(&even).ok_or_else(|| {
        Error::new(Kind::InvalidTextRepresentation, format!("invalid hex number: \"{}\"", excerpt(hex))).with_ora(1465)
    })
}

pub fn rawtohex(bytes: &[u8]) -> String {
    const_hex::encode_upper(bytes)
}

enum Encoding {
    Utf8,
    Latin1,
}

impl Encoding {
    fn named(name: &str) -> Result<Encoding> {
        let is = |known: &str| {
            name.bytes().filter(u8::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).eq(known.bytes())
        };
        if is("utf8") || is("unicode") || is("sqlascii") {
            Ok(Encoding::Utf8)
        } else if is("latin1") || is("iso88591") {
            Ok(Encoding::Latin1)
        } else {
            let error = Error::new(Kind::InvalidParameterValue, format!("invalid encoding name \"{}\"", excerpt(name)));
            Err(error.with_hint("The encodings are UTF8, LATIN1 and SQL_ASCII."))
        }
    }
}

pub fn convert_from<'a>(bytes: &'a [u8], encoding: &str) -> Result<Cow<'a, str>> {
    match Encoding::named(encoding)? {
        Encoding::Utf8 => utf8(bytes).map(Cow::Borrowed),
        Encoding::Latin1 => {
            let text: String = bytes.iter().copied().map(char::from).collect();
            utf8(text.as_bytes())?;
            Ok(Cow::Owned(text))
        }
    }
}

pub fn convert_to<'a>(text: &'a str, encoding: &str) -> Result<Cow<'a, [u8]>> {
    let latin1 = |c: char| {
        u8::try_from(c).map_err(|_| {
            Error::new(
                Kind::UntranslatableCharacter,
                format!("character \"{c}\" has no equivalent in encoding \"LATIN1\""),
            )
        })
    };
    match Encoding::named(encoding)? {
        Encoding::Utf8 => Ok(Cow::Borrowed(text.as_bytes())),
        Encoding::Latin1 => text.chars().map(latin1).collect::<Result<Vec<u8>>>().map(Cow::Owned),
    }
}

pub fn encode(bytes: &[u8], format: &str) -> Result<String> {
    match format.to_ascii_lowercase().as_str() {
        "hex" => Ok(const_hex::encode(bytes)),
        "base64" => {
            let line = |chunk: &[u8]| STANDARD.encode(chunk) + if chunk.len() == BASE64_LINE_BYTES { "\n" } else { "" };
            Ok(bytes.chunks(BASE64_LINE_BYTES).map(line).collect())
        }
        "escape" => {
            let mut out = BytesMut::new();
            text::write_escaped(bytes, |byte| byte == 0 || !byte.is_ascii(), &mut out);
            utf8(&out).map(String::from)
        }
        _ => Err(unknown_format(format)),
    }
}

pub fn decode(encoded: &str, format: &str) -> Result<Vec<u8>> {
    match format.to_ascii_lowercase().as_str() {
        "hex" => text::parse_hex(encoded),
        "base64" => STANDARD.decode(encoded.split_ascii_whitespace().collect::<String>()).map_err(|cause| {
            Error::new(Kind::InvalidParameterValue, "invalid base64 sequence").with_detail(cause.to_string())
        }),
        "escape" => text::parse_escaped(encoded),
        _ => Err(unknown_format(format)),
    }
}

/// A character of `from` that has no counterpart in `to` is dropped.
pub fn translate(text: &str, from: &str, to: &str) -> String {
    let mut table = HashMap::new();
    for (from, to) in from.chars().zip(to.chars().map(Some).chain(std::iter::repeat(None))) {
        table.entry(from).or_insert(to);
    }
    text.chars().filter_map(|character| table.get(&character).copied().unwrap_or(Some(character))).collect()
}

fn unknown_format(format: &str) -> Error {
    Error::new(Kind::InvalidParameterValue, format!("unrecognized encoding: \"{}\"", excerpt(format)))
}

/// A negative position counts from the end. Unlike text's SUBSTR, it refuses a range that leaves the value.
fn raw_substr(arguments: &Arguments) -> Result<Value> {
    let bytes = arguments.bytes(0);
    let size = bytes.len() as i64;
    let position = arguments.integer(1).unwrap_or(1);
    let start = if position < 0 { size + position } else { position.max(1) - 1 };
    let end = arguments.integer(2).map_or(size, |length| start + length);
    if start < 0 || end <= start || end > size {
        let message = format!("utl_raw.substr was asked for a range outside a value of {size} bytes");
        return Err(Error::new(Kind::SubstringError, message).with_ora(6502));
    }
    Ok(bytes.slice(start as usize..end as usize).into())
}

fn raw_concat(arguments: &Arguments) -> Result<Value> {
    if arguments.0.iter().all(Value::is_null) {
        return Ok(Value::Null);
    }
    Ok((0..arguments.0.len()).map(|index| arguments.bytes(index)).collect::<Vec<_>>().concat().into())
}

/// The position of the first byte that differs, or 0. The shorter value is padded with the third argument's byte.
fn raw_compare(arguments: &Arguments) -> Result<Value> {
    let (left, right) = (arguments.bytes(0), arguments.bytes(1));
    let pad = arguments.bytes(2).first().copied().unwrap_or(0);
    let differs = |&at: &usize| left.get(at).unwrap_or(&pad) != right.get(at).unwrap_or(&pad);
    Ok(Value::Int4((0..left.len().max(right.len())).find(differs).map_or(0, |at| at as i32 + 1)))
}
