//! Declared types, and the conversion that each assignment makes.

use std::sync::{Arc, LazyLock};

use bigdecimal::RoundingMode;
use pgaq_storage::UserType;
use pgaq_values::datetime::round_to_digits;
use pgaq_values::{Column, Error, Formatting, Interval, Kind, Result, Value};

use super::json::{self, JsonNodeKind};
use super::{Collection, Datum, moment, number, objects};
use crate::plsql::exceptions::{ROWTYPE_MISMATCH, value_error};
use crate::plsql::limits::MAX_VALUE_BYTES;

#[derive(Clone, Debug)]
pub enum Ty {
    /// A scalar whose type shows only when the block runs: a bind, a column, or the result of an expression.
    Any,
    /// A row of a query, whose fields show only when the block runs.
    Row,
    Bool,
    Number,
    /// A NUMBER that the packages hold as a float.
    Seconds,
    /// `NUMBER(precision, scale)`.
    Fixed {
        precision: i64,
        scale: i64,
    },
    /// PLS_INTEGER, or a subtype with a higher minimum.
    Small {
        minimum: i64,
    },
    Text {
        max: usize,
        in_characters: bool,
        padded: bool,
    },
    Raw {
        max: usize,
    },
    Date,
    Timestamp {
        zoned: bool,
        digits: u32,
    },
    Interval,
    Json,
    /// `JSON_OBJECT_T` or one of its relatives.
    Tree(JsonNodeKind),
    /// A record or an object.
    Record(Arc<RecordType>),
    Collection(Arc<CollectionType>),
}

#[derive(Debug)]
pub struct RecordType {
    pub name: String,
    pub origin: RecordOrigin,
    pub fields: Vec<RecordField>,
    /// How many records and collections lie within one another here, itself included.
    pub depth: usize,
}

#[derive(Debug)]
pub enum RecordOrigin {
    /// A record of the block or of the packages.
    Declared,
    Row,
    Stored(Arc<UserType>),
    JmsMessage,
    JmsHeader,
    JmsProperty,
}

#[derive(Debug)]
pub struct RecordField {
    pub name: String,
    pub ty: Ty,
    pub not_null: bool,
    pub initial: Datum,
}

#[derive(Debug)]
pub struct CollectionType {
    pub name: String,
    pub element: Ty,
    pub kind: CollectionKind,
    pub stored: Option<Arc<UserType>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CollectionKind {
    Varray { limit: i64 },
    Nested,
    IndexedByInteger,
    IndexedByText { max: usize, in_characters: bool },
}

impl CollectionKind {
    pub fn is_indexed(self) -> bool {
        matches!(self, CollectionKind::IndexedByInteger | CollectionKind::IndexedByText { .. })
    }
}

impl RecordField {
    pub fn new(name: &str, ty: Ty) -> RecordField {
        RecordField { name: name.to_owned(), ty, not_null: false, initial: Datum::Null }
    }
}

impl RecordType {
    pub fn new(name: &str, origin: RecordOrigin, fields: Vec<RecordField>) -> Arc<RecordType> {
        let depth = 1 + fields.iter().map(|field| field.ty.depth()).max().unwrap_or(0);
        Arc::new(RecordType { name: name.to_owned(), origin, fields, depth })
    }

    pub fn of_columns(columns: &[Column]) -> Arc<RecordType> {
        let field = |column: &Column| RecordField::new(&column.name.to_lowercase(), Ty::Any);
        RecordType::new(Ty::Row.name(), RecordOrigin::Row, columns.iter().map(field).collect())
    }

    /// Unlike a record, an object is NULL until it is constructed.
    pub fn is_object(&self) -> bool {
        !matches!(self.origin, RecordOrigin::Declared | RecordOrigin::Row)
    }

    /// A value whose fields have their defaults.
    pub fn blank(self: &Arc<Self>) -> Datum {
        Datum::record(self.clone(), self.fields.iter().map(|field| field.initial.clone()).collect())
    }

    pub fn position(&self, name: &str) -> Result<usize> {
        self.fields.iter().position(|field| field.name == name).ok_or_else(|| {
            let noun = if self.is_object() { "attribute" } else { "field" };
            let names: Vec<&str> = self.fields.iter().map(|field| field.name.as_str()).collect();
            Error::new(Kind::UndefinedColumn, format!("{} has no {noun} \"{name}\"", self.name))
                .with_hint(format!("Its {noun}s are {}.", names.join(", ")))
        })
    }

    /// Makes a record of one value for each field.
    pub fn build(
        self: &Arc<Self>,
        values: impl ExactSizeIterator<Item = Datum>,
        formatting: &Formatting,
    ) -> Result<Datum> {
        if values.len() != self.fields.len() {
            let (given, wanted) = (values.len(), self.fields.len());
            return Err(
                ROWTYPE_MISMATCH.saying(format!("{given} values were given for the {wanted} fields of {}", self.name))
            );
        }
        let fields = self
            .fields
            .iter()
            .zip(values)
            .map(|(field, value)| field.ty.admit(value, field.not_null, &field.name, formatting));
        Ok(Datum::record(self.clone(), fields.collect::<Result<_>>()?))
    }
}

impl CollectionType {
    /// The type of `ARRAY[...]`, and of an array that a client binds.
    pub fn sql_array() -> Arc<CollectionType> {
        static TYPE: LazyLock<Arc<CollectionType>> =
            LazyLock::new(|| CollectionType::new("an array", Ty::Any, CollectionKind::Nested));
        TYPE.clone()
    }

    pub fn new(name: &str, element: Ty, kind: CollectionKind) -> Arc<CollectionType> {
        Arc::new(CollectionType { name: name.to_owned(), element, kind, stored: None })
    }

    /// A varray of any length.
    pub fn list(name: &str, element: Ty) -> Arc<CollectionType> {
        CollectionType::new(name, element, CollectionKind::Varray { limit: i32::MAX.into() })
    }

    pub fn indexed(name: &str, element: Ty) -> Arc<CollectionType> {
        CollectionType::new(name, element, CollectionKind::IndexedByInteger)
    }
}

impl Ty {
    pub const INTEGER: Ty = Ty::Small { minimum: i32::MIN as i64 };
    pub const TEXT: Ty = Ty::Text { max: MAX_VALUE_BYTES, in_characters: false, padded: false };
    pub const RAW: Ty = Ty::Raw { max: MAX_VALUE_BYTES };

    pub fn name(&self) -> &str {
        match self {
            Ty::Any => "a scalar",
            Ty::Row => "a query's row",
            Ty::Bool => "BOOLEAN",
            Ty::Number | Ty::Seconds | Ty::Fixed { .. } | Ty::Small { .. } => "NUMBER",
            Ty::Text { .. } => "VARCHAR2",
            Ty::Raw { .. } => "RAW",
            Ty::Date => "DATE",
            Ty::Timestamp { .. } => "TIMESTAMP",
            Ty::Interval => "INTERVAL",
            Ty::Json => "JSON",
            Ty::Tree(node) => node.name(),
            Ty::Record(record) => &record.name,
            Ty::Collection(collection) => &collection.name,
        }
    }

    pub fn depth(&self) -> usize {
        match self {
            Ty::Row => 1,
            Ty::Record(record) => record.depth,
            Ty::Collection(collection) => 1 + collection.element.depth(),
            _ => 0,
        }
    }

    /// The value with which a variable starts. An object, a varray or a nested table starts as NULL.
    pub fn initial(&self) -> Datum {
        match self {
            Ty::Record(record) if !record.is_object() => record.blank(),
            Ty::Collection(ty) if ty.kind.is_indexed() => Datum::Collection(Arc::new(Collection::new(ty.clone()))),
            _ => Datum::Null,
        }
    }

    /// Converts a value for the variable or field of this name.
    #[inline]
    pub fn admit(&self, value: Datum, not_null: bool, name: &str, formatting: &Formatting) -> Result<Datum> {
        if not_null && value.is_null() {
            return Err(value_error(Kind::NullValueNotAllowed, format!("\"{name}\" may not be NULL")));
        }
        self.convert(value, formatting).map_err(|error| error.prefixed(format_args!("\"{name}\"")))
    }

    pub fn convert(&self, value: Datum, formatting: &Formatting) -> Result<Datum> {
        match (self, &value) {
            (Ty::Collection(_), Datum::Null) => Ok(self.initial()),
            (_, Datum::Null) | (Ty::Number | Ty::Seconds, Datum::Integer(_)) | (Ty::Interval, Datum::Interval(_)) => {
                Ok(value)
            }
            (Ty::Record(_) | Ty::Collection(_) | Ty::Row, _) | (_, Datum::Record(_) | Datum::Collection(_)) => {
                self.convert_composite(value, formatting)
            }
            (Ty::Any, _) => Ok(value),
            (Ty::Json, _) => json::convert(value),
            (Ty::Tree(node), _) => node.convert(value),
            (_, Datum::Json(text)) if !matches!(self, Ty::Raw { .. }) => self.convert(json::scalar(text)?, formatting),
            (Ty::Bool, _) => value.to_truth().map(Datum::from),
            (Ty::Number | Ty::Seconds, _) => number::of(&value),
            (Ty::Fixed { precision, scale }, _) => fix(&value, *precision, *scale),
            (Ty::Small { minimum }, _) => match number::small_integer(&value)? {
                integer if integer >= *minimum => Ok(Datum::Integer(integer)),
                integer => Err(value_error(Kind::NumericValueOutOfRange, format!("{integer} is below {minimum}"))),
            },
            (Ty::Text { max, in_characters, padded }, _) => fit_text(value, *max, *in_characters, *padded, formatting),
            (Ty::Raw { max }, _) => match value.to_raw()? {
                bytes if bytes.len() <= *max => Ok(Datum::Raw(bytes)),
                bytes => Err(too_long(bytes.len(), *max, "bytes")),
            },
            (Ty::Date, _) => moment::date(moment::local(&value, formatting)?),
            (Ty::Timestamp { zoned, digits }, _) => {
                let round = |micros: i64| moment::checked(round_to_digits(micros, (*digits).into()));
                match zoned {
                    true => round(moment::utc(&value, formatting)?).map(Datum::Timestamptz),
                    false => round(moment::local(&value, formatting)?).map(Datum::Timestamp),
                }
            }
            (Ty::Interval, Datum::Text(text)) => Interval::parse(text).map(Datum::Interval),
            (Ty::Interval, _) => Err(value.mismatch(self.name())),
        }
    }

    /// No value but a row gets deeper than its declared type, so that dropping or converting one cannot overflow the
    /// stack.
    fn convert_composite(&self, value: Datum, formatting: &Formatting) -> Result<Datum> {
        match (self, &value) {
            (Ty::Row, Datum::Record(record))
                if record.ty.depth == 1 || matches!(record.ty.origin, RecordOrigin::Row) =>
            {
                Ok(value)
            }
            (Ty::Record(ty), Datum::Record(record)) if Arc::ptr_eq(ty, &record.ty) => Ok(value),
            (Ty::Record(ty), Datum::Record(record)) if !ty.is_object() || ty.name == record.ty.name => {
                ty.build(record.fields.iter().cloned(), formatting)
            }
            (Ty::Collection(ty), Datum::Collection(items)) if Arc::ptr_eq(ty, &items.ty) => Ok(value),
            (Ty::Collection(ty), Datum::Collection(items)) => {
                Collection::of(ty.clone(), items.values().map(|item| ty.element.convert(item.clone(), formatting)))
            }
            (_, Datum::Raw(bytes)) if let Some(decoded) = self.decode(bytes) => decoded,
            (_, Datum::Json(text) | Datum::Text(text)) if let Some(decoded) = self.decode(text.as_bytes()) => decoded,
            (Ty::Raw { .. }, _) if let Some(text) = objects::encode(&value) => {
                self.convert(Datum::Raw(text.into()), formatting)
            }
            (Ty::Any | Ty::Json | Ty::Tree(_) | Ty::Text { .. }, _) if let Some(text) = objects::encode(&value) => {
                self.convert(json::written(text)?, formatting)
            }
            _ => Err(value.mismatch(self.name())),
        }
    }

    /// Reads what a routine of the packages returned for this type. The result has yet to be converted.
    pub fn read(&self, value: &Value, formatting: &Formatting) -> Result<Datum> {
        let converted = |ty: &Ty, value| ty.convert(ty.read(value, formatting)?, formatting);
        match (self, value) {
            (Ty::Record(ty), Value::Record(values)) => {
                let fields = ty.fields.iter().enumerate().map(|(index, field)| {
                    values.get(index).map_or_else(|| Ok(field.initial.clone()), |value| converted(&field.ty, value))
                });
                Ok(Datum::record(ty.clone(), fields.collect::<Result<_>>()?))
            }
            (Ty::Collection(ty), Value::Array(values)) => {
                Collection::of(ty.clone(), values.iter().map(|value| converted(&ty.element, value)))
            }
            _ => Datum::from_value(value, formatting),
        }
    }
}

fn too_long(length: usize, max: usize, unit: &str) -> Error {
    value_error(Kind::StringDataRightTruncation, format!("a value of {length} {unit} does not fit in {max}"))
}

fn fit_text(value: Datum, max: usize, in_characters: bool, padded: bool, formatting: &Formatting) -> Result<Datum> {
    let text = value.to_text(formatting)?;
    let length = if in_characters && (padded || text.len() > max) { text.chars().count() } else { text.len() };
    if length > max {
        Err(too_long(length, max, if in_characters { "characters" } else { "bytes" }))
    } else if padded && length < max {
        Ok(Datum::text(text.into_owned() + &" ".repeat(max - length)))
    } else if matches!(value, Datum::Text(_)) {
        Ok(value)
    } else {
        Ok(Datum::text(text))
    }
}

fn fix(value: &Datum, precision: i64, scale: i64) -> Result<Datum> {
    let rounded = number::round(value, scale, RoundingMode::HalfUp)?;
    let magnitude = match &rounded {
        Datum::Integer(0) => return Ok(rounded),
        Datum::Integer(integer) => integer.unsigned_abs().ilog10().into(),
        _ => number::decimal(&rounded)?.order_of_magnitude(),
    };
    if magnitude < precision - scale {
        return Ok(rounded);
    }
    Err(value_error(Kind::NumericValueOutOfRange, format!("the number is too large for NUMBER({precision}, {scale})")))
}
