//! The procedures of `dbms_lob` with which scripts build a payload. A LOB is a plain value, so there is nothing to
//! open.

use bytes::{Bytes, BytesMut};
use pgaq_values::{Formatting, Result};

use super::members::{BuiltinProcedure, ProcedureArguments};
use super::texts::byte_offset;
use super::{Builtin, out_of_range, strict};
use crate::plsql::data::{BinaryOperator, Datum, Ty, number};

pub static CONSTANTS: &[Builtin] = &[
    strict("dbms_lob.session", 0..=0, |_| Ok(Datum::Integer(10))),
    strict("dbms_lob.call", 0..=0, |_| Ok(Datum::Integer(12))),
    strict("dbms_lob.lob_readonly", 0..=0, |_| Ok(Datum::Integer(0))),
    strict("dbms_lob.lob_readwrite", 0..=0, |_| Ok(Datum::Integer(1))),
];

/// Each changes its first argument.
pub static PROCEDURES: &[BuiltinProcedure] = &[
    BuiltinProcedure {
        name: "dbms_lob.createtemporary",
        parameters: &["lob_loc", "cache", "dur"],
        required: 2,
        body: empty,
    },
    BuiltinProcedure { name: "dbms_lob.freetemporary", parameters: &["lob_loc"], required: 1, body: free },
    BuiltinProcedure { name: "dbms_lob.open", parameters: &["lob_loc", "open_mode"], required: 2, body: |_, _| Ok(()) },
    BuiltinProcedure { name: "dbms_lob.close", parameters: &["lob_loc"], required: 1, body: |_, _| Ok(()) },
    BuiltinProcedure {
        name: "dbms_lob.append",
        parameters: &["dest_lob", "src_lob"],
        required: 2,
        body: |lob, change| append(lob, change.ty, &change.values[0], change.formatting),
    },
    BuiltinProcedure {
        name: "dbms_lob.writeappend",
        parameters: &["lob_loc", "amount", "buffer"],
        required: 3,
        body: append_part,
    },
];

fn empty(lob: &mut Datum, change: &ProcedureArguments<'_>) -> Result<()> {
    *lob = if matches!(change.ty, Ty::Raw { .. }) { Datum::Raw(Bytes::new()) } else { Datum::Null };
    Ok(())
}

fn free(lob: &mut Datum, _: &ProcedureArguments<'_>) -> Result<()> {
    *lob = Datum::Null;
    Ok(())
}

fn append_part(lob: &mut Datum, change: &ProcedureArguments<'_>) -> Result<()> {
    let amount = usize::try_from(number::small_integer(&change.values[0])?).unwrap_or(0);
    let part = match change.ty.convert(change.values[1].clone(), change.formatting)? {
        Datum::Raw(bytes) if (1..=bytes.len()).contains(&amount) => Datum::Raw(bytes.slice(..amount)),
        Datum::Text(text) if (1..=text.chars().count()).contains(&amount) => {
            Datum::text(&text[..byte_offset(&text, amount)])
        }
        _ => return Err(out_of_range("the amount")),
    };
    append(lob, change.ty, &part, change.formatting)
}

/// In place when nothing shares the LOB, so that a loop takes linear time.
fn append(lob: &mut Datum, ty: &Ty, tail: &Datum, formatting: &Formatting) -> Result<()> {
    if tail.is_null() {
        return Ok(());
    } else if !matches!(ty, Ty::Raw { .. }) {
        return BinaryOperator::Concatenate.apply(lob, tail, formatting);
    }
    let tail = tail.to_raw()?;
    let head = if let Datum::Raw(head) = lob { head } else { &mut Bytes::new() };
    Datum::check_length(head.len() + tail.len())?;
    let mut whole = BytesMut::from(std::mem::take(head));
    whole.extend_from_slice(&tail);
    *lob = Datum::Raw(whole.freeze());
    Ok(())
}
