//! Records. A value has only its fields' positions, so binding keeps track of their names and types.

use std::sync::Arc;

use pgaq_values::{Error, Kind, Result, Type, Value};

use super::Binder;
use super::scope::Named;
use crate::tree::relation::RelationAttribute;
use crate::tree::scalar::{Op, Scalar};

pub(super) type NamedFields = Arc<[NamedField]>;

pub(super) struct NamedField {
    name: String,
    ty: Type,
    fields: Option<NamedFields>,
}

impl Binder<'_> {
    /// `ROW(...)`. Its literals stay untyped, for a comparison to type.
    pub(super) fn row(&mut self, fields: Vec<Scalar>) -> Result<Scalar> {
        let names = (1..=fields.len()).map(|number| format!("f{number}")).collect();
        self.make(Op::Record(names), Type::Record, fields)
    }

    pub(super) fn record(&mut self, fields: Vec<Named>) -> Result<Scalar> {
        let (names, values) = fields.into_iter().map(|field| (field.name, field.value)).unzip();
        self.make(Op::Record(names), Type::Record, values)
    }

    /// A table's name as a value.
    pub(super) fn whole_row(&mut self, name: &str) -> Result<Scalar> {
        let mut table = self.table_in_scope(name)?.clone();
        if table.bare {
            return Ok(table.columns.remove(0).value);
        }
        let row = self.record(table.columns)?;
        if !table.optional {
            return Ok(row);
        }
        let absent = self.call("row is null", vec![row.clone(), Scalar::of(false)])?;
        self.choice(vec![absent], vec![Scalar::null(Type::Record)], row)
    }

    /// The fields of a record, or of the records in an array.
    fn fields(&self, scalar: &Scalar) -> Option<NamedFields> {
        if !matches!(scalar.ty(), Type::Record | Type::RecordArray) {
            return None;
        }
        match scalar.op() {
            Op::Record(names) => {
                let field = |(name, value): (&String, &Scalar)| NamedField {
                    name: name.clone(),
                    ty: value.ty(),
                    fields: self.fields(value),
                };
                Some(names.iter().zip(scalar.arguments()).map(field).collect())
            }
            Op::Column(id) => self.records.get(id).cloned(),
            Op::Subquery(subquery) => self.fields(&subquery.output),
            Op::Field(position) => self.fields(&scalar.arguments()[0])?.get(*position)?.fields.clone(),
            _ => scalar.arguments().iter().find_map(|argument| self.fields(argument)),
        }
    }

    /// A new attribute whose values come from `sources`, and so have their fields.
    pub(super) fn attribute_from(&mut self, ty: Type, sources: &[Scalar]) -> RelationAttribute {
        let attribute = self.attribute(ty);
        if let Some(fields) = sources.iter().find_map(|source| self.fields(source)) {
            self.records.insert(attribute.id, fields);
        }
        attribute
    }

    pub(super) fn field(&mut self, record: Scalar, name: &str) -> Result<Scalar> {
        if record.ty() != Type::Record {
            let message =
                format!("column notation .{name} applied to type {}, which is not a composite type", record.ty());
            return Err(Error::new(Kind::WrongObjectType, message));
        }
        let fields = self.fields(&record).unwrap_or_default();
        let Some(position) = fields.iter().position(|field| field.name == name) else {
            let message = format!("could not identify column \"{name}\" in record data type");
            return Err(Error::new(Kind::UndefinedColumn, message));
        };
        match record.op() {
            Op::Record(_) => Ok(record.arguments()[position].clone()),
            _ => self.make(Op::Field(position), fields[position].ty, vec![record]),
        }
    }

    /// An argument for a JSON function: records become JSON here, where their names are known.
    pub(super) fn with_field_names(&mut self, argument: Scalar) -> Result<Scalar> {
        match self.fields(&argument) {
            Some(fields) => self.call("named fields", vec![argument, Scalar::constant(names(&fields), Type::Record)]),
            None => self.shown(argument),
        }
    }
}

/// For each field, its name and the names within it.
fn names(fields: &[NamedField]) -> Value {
    let entry =
        |field: &NamedField| Value::Record(vec![field.name.as_str().into(), field.fields.as_deref().map(names).into()]);
    Value::Record(fields.iter().map(entry).collect())
}
