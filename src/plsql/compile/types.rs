//! Type names to types.

use std::sync::Arc;

use pgaq_query::find_queue_table;
use pgaq_storage::MAX_TYPE_DEPTH;
use pgaq_values::limits::NUMBER_DIGITS;
use pgaq_values::text::quoted_name;
use pgaq_values::{Error, Formatting, Kind};

use super::Compiler;
use super::scope::{Symbol, misused};
use super::stored_types::{self, no_such_type};
use crate::plsql::data::json::JsonNodeKind;
use crate::plsql::data::{CollectionKind, CollectionType, RecordField, RecordOrigin, RecordType, Ty, supplied};
use crate::plsql::limits::{self, MAX_DECLARED_BYTES, MAX_FIELDS};
use crate::plsql::syntax::ast::{Anchor, CollectionShape, Identifier, TypeName, VariableDefinition};
use crate::plsql::syntax::{Checked, Offset, SourceError};

impl Compiler<'_> {
    pub(super) fn resolve_type(&mut self, written: &TypeName) -> Checked<Ty> {
        let name = &written.name;
        match (written.anchor, self.scopes.find(&name.text)) {
            (Some(Anchor::Rowtype), None | Some(Symbol::Cursor(..))) => Ok(Ty::Row),
            (Some(Anchor::Rowtype), _) => Err(misused(name, "is neither a table nor a cursor")),
            (Some(Anchor::Type), _) => self.anchored_type(name),
            (None, Some(Symbol::Type(ty))) => Ok(ty),
            (None, _) if let Some(ty) = supplied::find(&name.text) => Ok(ty),
            (None, _) => built_in(written)?.or_else(|| self.stored_type(&name.text)).ok_or_else(|| no_such_type(name)),
        }
    }

    pub(super) fn stored_type(&mut self, name: &str) -> Option<Ty> {
        stored_types::find(self.catalog(), name).map(|stored| self.importer.stored(&stored))
    }

    /// The type of `table.column`. That of any column but a typed payload shows when the block runs.
    fn column_type(&mut self, column: &str) -> Ty {
        let table = column.strip_suffix(".user_data").and_then(|table| table.rsplit('.').next());
        let table = table.and_then(|table| find_queue_table(self.catalog(), None, table));
        table.map_or(Ty::Any, |(table, _)| self.importer.payload(&table.spec.payload_type))
    }

    /// A parameter or a result, where CHAR has no length.
    pub(super) fn resolve_unconstrained(&mut self, written: &TypeName) -> Checked<Ty> {
        let ty = self.resolve_type(written)?;
        Ok(if matches!(ty, Ty::Text { padded: true, .. }) && written.size.is_none() { Ty::TEXT } else { ty })
    }

    /// `variable%TYPE`, `record.field%TYPE` or `table.column%TYPE`.
    fn anchored_type(&mut self, name: &Identifier) -> Checked<Ty> {
        let mut parts = name.text.split('.');
        let mut ty = match self.scopes.find(parts.next().unwrap_or_default()) {
            Some(Symbol::Variable(variable)) => variable.ty,
            Some(Symbol::Type(ty)) => ty,
            None if name.text.contains('.') => return Ok(self.column_type(&name.text)),
            _ => return Err(misused(name, "is neither a variable nor a column")),
        };
        for part in parts {
            ty = match &ty {
                Ty::Record(record) => {
                    record.fields[record.position(part).map_err(|error| SourceError { at: name.at, error })?].ty.clone()
                }
                Ty::Row => Ty::Any,
                _ => return Err(misused(name, "is not a field")),
            };
        }
        Ok(ty)
    }

    /// The query whose columns `table%ROWTYPE` or `table.column%TYPE` stands for.
    pub(super) fn anchor_query(&self, written: &TypeName) -> Option<String> {
        let name = &written.name.text;
        if self.scopes.find(name.split('.').next()?).is_some() {
            return None;
        }
        let quoted = |name: &str| name.split('.').map(quoted_name).collect::<Vec<_>>().join(".");
        Some(match written.anchor? {
            Anchor::Rowtype => format!("SELECT * FROM {}", quoted(name)),
            Anchor::Type => name
                .rsplit_once('.')
                .map(|(table, column)| format!("SELECT {} FROM {}", quoted(column), quoted(table)))?,
        })
    }

    pub(super) fn record_type(
        &mut self,
        name: &Identifier,
        written: &[(Identifier, VariableDefinition)],
    ) -> Checked<Ty> {
        if written.len() > MAX_FIELDS {
            return Err(SourceError { at: name.at, error: limits::exceeded("the record", MAX_FIELDS, "fields") });
        }
        let mut fields: Vec<RecordField> = Vec::new();
        for (field, VariableDefinition { ty, not_null, default }) in written {
            if fields.iter().any(|earlier| earlier.name == field.text) {
                return Err(SourceError::new(
                    field.at,
                    Kind::DuplicateObject,
                    format!("\"{}\" is declared twice", field.text),
                ));
            }
            let ty = self.resolve_type(ty)?;
            let initial = match default {
                None => ty.initial(),
                Some(default) => self.known_value(default).ok_or_else(|| {
                    let hint = "Assign the field in the block's body.";
                    SourceError::unsupported(default.at, "a field's default must be a literal or a constant", hint)
                })?,
            };
            let initial = ty.admit(initial, *not_null, &field.text, &Formatting::DEFAULT);
            let initial = self.constant(initial.map_err(|error| SourceError { at: field.at, error })?)?;
            fields.push(RecordField { name: field.text.clone(), ty, not_null: *not_null, initial });
        }
        check_depth(name, Ty::Record(RecordType::new(&name.text, RecordOrigin::Declared, fields)))
    }

    pub(super) fn collection_type(
        &mut self,
        name: &Identifier,
        element: &TypeName,
        shape: &CollectionShape,
    ) -> Checked<Ty> {
        let kind = match shape {
            CollectionShape::Nested => CollectionKind::Nested,
            CollectionShape::Varray(limit) => {
                CollectionKind::Varray { limit: within(name.at, *limit, 1, i32::MAX.into())? }
            }
            CollectionShape::Indexed(key) => match self.resolve_type(key)? {
                Ty::Small { .. } => CollectionKind::IndexedByInteger,
                Ty::Text { max, in_characters, .. } => CollectionKind::IndexedByText { max, in_characters },
                _ => return Err(misused(&key.name, "cannot index a table: use PLS_INTEGER or VARCHAR2")),
            },
        };
        let element = self.resolve_type(element)?;
        check_depth(name, Ty::Collection(CollectionType::new(&name.text, element, kind)))
    }
}

fn check_depth(name: &Identifier, ty: Ty) -> Checked<Ty> {
    if ty.depth() > MAX_TYPE_DEPTH {
        return Err(SourceError { at: name.at, error: limits::too_deep("the type nests", MAX_TYPE_DEPTH) });
    }
    Ok(ty)
}

pub fn within(at: Offset, size: i64, least: i64, most: i64) -> Checked<i64> {
    if (least..=most).contains(&size) {
        return Ok(size);
    }
    Err(SourceError::new(at, Kind::InvalidParameterValue, format!("{size} is not between {least} and {most}")))
}

pub fn built_in(written: &TypeName) -> Checked<Option<Ty>> {
    let Identifier { at, text } = &written.name;
    let size = |least, most| written.size.map(|size| within(*at, size, least, most)).transpose();
    let length = || size(1, MAX_DECLARED_BYTES as i64).map(|length| length.map(|length| length as usize));
    let in_characters = written.in_characters || text.starts_with('n');
    Ok(Some(match text.trim_start_matches("sys.") {
        "number" | "numeric" | "decimal" | "dec" => match (size(1, NUMBER_DIGITS)?, written.scale) {
            (None, None) => Ty::Number,
            (precision, scale) => Ty::Fixed {
                precision: precision.unwrap_or(NUMBER_DIGITS),
                scale: within(*at, scale.unwrap_or(0), -84, 127)?,
            },
        },
        "float" | "real" | "binary_float" | "binary_double" => Ty::Number,
        "integer" | "int" | "smallint" | "bigint" => {
            Ty::Fixed { precision: size(1, NUMBER_DIGITS)?.unwrap_or(NUMBER_DIGITS), scale: 0 }
        }
        "pls_integer" | "binary_integer" | "simple_integer" => Ty::INTEGER,
        "natural" | "naturaln" => Ty::Small { minimum: 0 },
        "positive" | "positiven" => Ty::Small { minimum: 1 },
        "varchar2" | "varchar" | "nvarchar2" | "string" => {
            length()?.map_or(Ty::TEXT, |max| Ty::Text { max, in_characters, padded: false })
        }
        "char" | "nchar" | "character" => Ty::Text { max: length()?.unwrap_or(1), in_characters, padded: true },
        "clob" | "nclob" | "long" | "text" => Ty::TEXT,
        "raw" => length()?.map_or(Ty::RAW, |max| Ty::Raw { max }),
        "blob" | "bytea" => Ty::RAW,
        "boolean" => Ty::Bool,
        "date" => Ty::Date,
        "timestamp" | "timestamptz" => {
            Ty::Timestamp { zoned: text == "timestamptz", digits: size(0, 9)?.unwrap_or(6).min(6) as u32 }
        }
        "interval" => Ty::Interval,
        "sys_refcursor" => {
            return Err(SourceError::unsupported(
                *at,
                "SYS_REFCURSOR is not supported",
                "Declare CURSOR name IS SELECT ...",
            ));
        }
        "json" => Ty::Json,
        "json_element_t" => Ty::Tree(JsonNodeKind::Element),
        "json_object_t" => Ty::Tree(JsonNodeKind::Object),
        "json_array_t" => Ty::Tree(JsonNodeKind::Array),
        other if other.starts_with("aq$_jms_") || matches!(other, "xmltype" | "anydata" | "bfile") => {
            let hint = "Use SYS.AQ$_JMS_TEXT_MESSAGE, JSON, an object type, a CLOB or RAW.";
            return Err(SourceError::unsupported(*at, format!("type \"{text}\" is not supported"), hint));
        }
        _ => return Ok(None),
    }))
}

/// Refuses what could never be converted. The rest is checked when the block runs.
pub fn check_assignable(at: Offset, from: &Ty, to: &Ty) -> Checked<()> {
    let fits = match (from, to) {
        (Ty::Any, _) | (Ty::Row, Ty::Row) | (Ty::Tree(_), Ty::Tree(_)) => true,
        (Ty::Row, Ty::Record(record)) | (Ty::Record(record), Ty::Row) => !record.is_object(),
        (Ty::Tree(_), _) | (_, Ty::Tree(_)) => false,
        (Ty::Record(from), Ty::Record(to)) => Arc::ptr_eq(from, to),
        (Ty::Collection(from), Ty::Collection(to)) => Arc::ptr_eq(from, to),
        (Ty::Bool, Ty::Bool | Ty::Any | Ty::Text { .. }) => true,
        (Ty::Bool, _) | (_, Ty::Bool) => false,
        _ => from.depth() == 0 && to.depth() == 0,
    };
    fits.ok_or_else(|| mismatch(at, from, to.name()))
}

pub fn mismatch(at: Offset, found: &Ty, wanted: &str) -> SourceError {
    SourceError {
        at,
        error: Error::new(Kind::DatatypeMismatch, format!("expected {wanted}, but got {}", found.name())),
    }
}
