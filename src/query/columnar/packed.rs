//! How a value of each SQL type is kept in a vector: as an integer or as bytes.

use std::hash::{BuildHasher, Hash, Hasher};

use bytes::Bytes;
use foldhash::fast::RandomState;
use pgaq_values::{Error, Result, Type, Value};

use super::codec;
use crate::order;

/// One entry of a vector. Its column's type tells which value it stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Packed<'a> {
    Integer(i64),
    Bytes(&'a [u8]),
    Null,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Packing {
    Bool,
    Integer,
    Text,
    Bytes,
    /// By [`codec`], whose bytes keep the value exactly but do not compare as it does.
    Encoded,
}

#[inline]
fn packing(ty: Type) -> Packing {
    use Type::*;
    match ty {
        Bool => Packing::Bool,
        Int2 | Int4 | Int8 | Date | Time | Timestamp | Timestamptz => Packing::Integer,
        _ if ty.is_oid() => Packing::Integer,
        _ if ty.is_text() => Packing::Text,
        Bytea => Packing::Bytes,
        _ => Packing::Encoded,
    }
}

/// Whether a value of this type is packed as its key is, so that one vector serves as both.
pub(crate) fn is_own_key(ty: Type) -> bool {
    packing(ty) != Packing::Encoded
}

/// Whether a value of this type is packed as its [`order::integer`].
pub(super) fn is_packed_as_integer(ty: Type) -> bool {
    packing(ty) == Packing::Integer
}

impl<'a> Packed<'a> {
    /// Packs a value so that [`Packed::unpack`] gives it back. Bytes that the value lacks are made in `scratch`.
    #[inline]
    pub(crate) fn new(value: &'a Value, ty: Type, scratch: &'a mut Vec<u8>) -> Result<Packed<'a>> {
        Ok(match (packing(ty), value) {
            (_, Value::Null) => Packed::Null,
            (Packing::Bool, Value::Bool(truth)) => Packed::Integer((*truth).into()),
            (Packing::Integer, _) if let Some(number) = order::integer(value) => Packed::Integer(number),
            (Packing::Text, _) if let Some(text) = value.as_str() => Packed::Bytes(text.as_bytes()),
            (Packing::Bytes, Value::Bytea(bytes)) => Packed::Bytes(bytes),
            (Packing::Encoded, _) => {
                scratch.clear();
                codec::encode(value, scratch)?;
                Packed::Bytes(scratch)
            }
            _ => return Err(Error::internal(format!("a value of type {} is in a column of another", value.ty()))),
        })
    }

    /// Packs a value so that it compares with others of its type as in PostgreSQL: `1.0` and `1.00` have one key.
    #[inline]
    pub(crate) fn key(value: &'a Value, ty: Type, scratch: &'a mut Vec<u8>) -> Result<Packed<'a>> {
        if is_own_key(ty) || value.is_null() {
            return Packed::new(value, ty, scratch);
        }
        scratch.clear();
        order::write(value, scratch);
        Ok(Packed::Bytes(scratch))
    }

    #[inline]
    pub(crate) fn unpack(self, ty: Type) -> Value {
        match self {
            Packed::Null => Value::Null,
            Packed::Integer(truth) if ty == Type::Bool => Value::Bool(truth != 0),
            Packed::Integer(number) => order::from_integer(number, ty),
            Packed::Bytes(mut bytes) => match packing(ty) {
                Packing::Text => Value::Text(str::from_utf8(bytes).expect("text was packed from a string").to_owned()),
                Packing::Bytes => Value::Bytea(Bytes::copy_from_slice(bytes)),
                _ => codec::decode(&mut bytes),
            },
        }
    }

    /// The bytes that it takes beyond its slot.
    #[inline]
    pub(crate) fn extra_bytes(self) -> usize {
        if let Packed::Bytes(bytes) = self { bytes.len() } else { 0 }
    }
}

#[inline]
pub(super) fn hash_key<'a>(state: &RandomState, key: impl Iterator<Item = Packed<'a>>) -> u64 {
    let mut hasher = state.build_hasher();
    for part in key {
        match part {
            Packed::Integer(number) => number.hash(&mut hasher),
            Packed::Bytes(bytes) => hasher.write(bytes),
            Packed::Null => hasher.write_u8(1),
        }
    }
    hasher.finish()
}
