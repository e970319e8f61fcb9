//! `pg_type`, with PostgreSQL's facts about each type that pgaq has.

use pgaq_values::{Result, Type};

use super::{oid, procedures};
use crate::context::QueryContext;
use crate::tree::system_table::{SystemRows, SystemTable, collected, record};

pub(super) fn tables() -> Vec<SystemTable> {
    vec![
        SystemTable::table(
            1247,
            "pg_type",
            "oid:oid typname:name typnamespace:oid=11 typowner:oid=10 typlen:int2 typbyval:bool typtype:char
             typcategory:char typispreferred:bool typisdefined:bool=t typdelim:char=, typrelid:oid typsubscript:regproc
             typelem:oid typarray:oid typinput:regproc typoutput:regproc typreceive:regproc typsend:regproc
             typmodin:regproc typmodout:regproc typanalyze:regproc typalign:char typstorage:char typnotnull:bool
             typbasetype:oid typtypmod:int4=-1 typndims:int4=0 typcollation:oid typdefaultbin typdefault typacl:text[]",
        )
        .from(types),
    ]
}

/// How PostgreSQL stores a type, which clients compare between a column and its type.
pub(super) struct TypeStorage {
    pub by_value: bool,
    pub align: &'static str,
    pub storage: &'static str,
    pub collation: u32,
}

impl TypeStorage {
    pub fn of(ty: Type) -> TypeStorage {
        let scalar = ty.element().unwrap_or(ty);
        let align = match (scalar.typlen(), ty) {
            (8, _) => "d",
            _ if matches!(scalar, Type::Interval | Type::Record) => "d",
            (_, Type::Bool | Type::Char | Type::Name | Type::Uuid | Type::Unknown) => "c",
            (_, Type::Int2) => "s",
            _ => "i",
        };
        let storage = match ty {
            Type::Numeric => "m",
            _ if ty.typlen() == -1 => "x",
            _ => "p",
        };
        let collation = match scalar {
            Type::Name => oid::C_COLLATION,
            Type::Text | Type::Varchar | Type::Bpchar => oid::DEFAULT_COLLATION,
            _ => 0,
        };
        TypeStorage { by_value: matches!(ty.typlen(), 1..=8), align, storage, collation }
    }
}

/// The names of a type's input, output, receive and send functions. Drivers recognise an array by them.
pub(super) fn conversions(ty: Type) -> [String; 4] {
    use Type::{Date, Interval, Json, Jsonb, Numeric, Record, Time, Timestamp, Timestamptz, Uuid, Void};
    let stem = match ty {
        _ if ty.element().is_some() => "array_".to_owned(),
        Json | Jsonb | Date | Time | Timestamp | Timestamptz | Interval | Numeric | Uuid | Record | Void => {
            format!("{}_", ty.name())
        }
        _ => ty.name().to_owned(),
    };
    ["in", "out", "recv", "send"].map(|suffix| format!("{stem}{suffix}"))
}

fn category(ty: Type) -> &'static str {
    match ty {
        Type::Record | Type::RecordArray | Type::Void => "P",
        Type::Unknown => "X",
        Type::Bool => "B",
        Type::Char => "Z",
        Type::Date | Type::Time | Type::Timestamp | Type::Timestamptz => "D",
        Type::Interval => "T",
        _ if ty.element().is_some() => "A",
        _ if ty.is_text() => "S",
        _ if ty.is_number() || ty.is_oid() && ty != Type::Xid => "N",
        _ => "U",
    }
}

fn types(cx: &QueryContext) -> Result<SystemRows> {
    collected(Type::ALL.iter().map(|&ty| {
        let layout = TypeStorage::of(ty);
        let [input, output, receive, send] =
            conversions(ty).map(|name| procedures::named(cx, None, &name).next().map(|function| function.oid));
        record! {
            oid: ty.oid(),
            typname: ty.name(),
            typlen: ty.typlen(),
            typbyval: layout.by_value,
            typtype: if matches!(category(ty), "P" | "X") { "p" } else { "b" },
            typcategory: category(ty),
            typispreferred: ty.is_preferred(),
            typelem: ty.element().map_or(0, Type::oid),
            typarray: ty.array().map_or(0, Type::oid),
            typinput: input,
            typoutput: output,
            typreceive: receive,
            typsend: send,
            typalign: layout.align,
            typstorage: layout.storage,
            typcollation: layout.collation,
        }
    }))
}
