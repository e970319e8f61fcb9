//! How the parameters of routines, their result columns and the fields of records are declared.

use pgaq_values::constants::Constants;
use pgaq_values::{Column, Kind, Type, Value};

/// The type of a parameter or a field.
#[derive(Clone, Copy, Debug)]
pub enum DataType {
    Sql(Type),
    /// Bytes, read by the type that the client gave them.
    Payload,
    Record(&'static PackageRecordType),
    List(&'static ListType),
}

#[derive(Debug)]
pub struct PackageRecordType {
    pub name: &'static str,
    pub fields: &'static [Parameter],
}

#[derive(Debug)]
pub struct ListType {
    pub name: &'static str,
    pub element: DataType,
    /// An `INDEX BY` table, as against a varray.
    pub indexed: bool,
}

impl PackageRecordType {
    pub(super) fn fields_hint(&self) -> String {
        let names: Vec<&str> = self.fields.iter().map(|field| field.name).collect();
        format!("The fields of {} are ({}).", self.name, names.join(", "))
    }
}

impl DataType {
    /// The type that clients see. Records travel as text.
    pub(super) fn sql(self) -> Type {
        match self {
            DataType::Sql(ty) => ty,
            DataType::Payload => Type::Bytea,
            DataType::Record(_) => Type::Text,
            DataType::List(list) => list.element.sql().array().unwrap_or(Type::TextArray),
        }
    }

    /// The type of the elements, if it is a list or an array.
    pub(super) fn element(self) -> Option<DataType> {
        match self {
            DataType::List(list) => Some(list.element),
            other => other.sql().element().map(DataType::Sql),
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            DataType::Record(record) => record.name,
            DataType::List(list) => list.name,
            scalar => scalar.sql().sql_name(),
        }
    }
}

/// What a parameter that is NULL or left out stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Preset {
    /// It may not be left out.
    Required,
    Null,
    Number(i32),
    Flag(bool),
    Text(&'static str),
}

/// What a parameter takes besides a value of its type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Also {
    Nothing,
    /// A uuid or 32 hex digits.
    MessageIdText,
    /// An array of such values.
    Array,
    /// By position, Tibero's comment.
    Comment,
}

#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    pub name: &'static str,
    pub ty: DataType,
    pub out: bool,
    /// The length of the field, to which blocks hold an assignment.
    pub max_length: Option<usize>,
    pub(super) preset: Preset,
    pub(super) also: Also,
    /// The constants whose names it takes as text.
    pub(super) constants: Constants,
    /// The kind of error for a value outside its range.
    pub(super) fault: Kind,
}

impl Parameter {
    pub(super) const fn new(name: &'static str, ty: DataType) -> Parameter {
        Parameter {
            name,
            ty,
            out: false,
            max_length: None,
            preset: Preset::Null,
            also: Also::Nothing,
            constants: &[],
            fault: Kind::InvalidParameterValue,
        }
    }

    pub(super) const fn of(name: &'static str, ty: Type) -> Parameter {
        Parameter::new(name, DataType::Sql(ty))
    }

    pub(super) const fn text(name: &'static str) -> Parameter {
        Parameter::of(name, Type::Text)
    }

    pub(super) const fn integer(name: &'static str) -> Parameter {
        Parameter::of(name, Type::Int4)
    }

    pub(super) const fn seconds(name: &'static str) -> Parameter {
        Parameter::of(name, Type::Float8)
    }

    pub(super) const fn flag(name: &'static str, default: bool) -> Parameter {
        Parameter::of(name, Type::Bool).preset(Preset::Flag(default))
    }

    pub(super) const fn preset(self, preset: Preset) -> Parameter {
        Parameter { preset, ..self }
    }

    pub(super) const fn default(self, number: i32) -> Parameter {
        self.preset(Preset::Number(number))
    }

    pub(super) const fn required(self) -> Parameter {
        self.preset(Preset::Required)
    }

    pub(super) const fn out(self) -> Parameter {
        Parameter { out: true, preset: Preset::Null, ..self }
    }

    pub(super) const fn max_length(self, length: usize) -> Parameter {
        Parameter { max_length: Some(length), ..self }
    }

    pub(super) const fn also(self, also: Also) -> Parameter {
        Parameter { also, ..self }
    }

    pub(super) const fn constants(self, constants: Constants) -> Parameter {
        Parameter { constants, ..self }
    }

    pub(super) const fn fault(self, fault: Kind) -> Parameter {
        Parameter { fault, ..self }
    }

    /// The value with which a record's field starts.
    pub fn default_value(&self) -> Value {
        match (self.preset, self.ty) {
            (Preset::Required | Preset::Null, _) => Value::Null,
            (Preset::Number(number), DataType::Sql(Type::Float8)) => Value::Float8(number.into()),
            (Preset::Number(number), _) => Value::Int4(number),
            (Preset::Flag(flag), _) => Value::Bool(flag),
            (Preset::Text(text), _) => text.into(),
        }
    }

    pub(super) fn column(&self) -> Column {
        let column = Column::new(self.name, self.ty.sql());
        // With a length of -1, pgjdbc would wait for the answer to each entry of a batch.
        if self.also == Also::MessageIdText { Column { typlen: 16, ..column } } else { column }
    }
}
