//! `tab.user_data.<attribute>`: the parts of a typed payload, and the methods that Oracle gives them.

use std::sync::Arc;

use pgaq_storage::{AttributeType, PayloadType, TypeShape};
use pgaq_values::payload::{AttributePath, JMS_HEADER};
use pgaq_values::{Error, Kind, Result, Type};
use sqlparser::ast::{self, FunctionArguments, Ident};

use super::scope::{Named, find};
use super::{Binder, unsupported};
use crate::schema::messages::{MessageColumns, MessageField};
use crate::schema::payload::{PayloadForm, PayloadPart};
use crate::syntax::name;
use crate::tree::relation::{Node, Relation, RelationAttribute};
use crate::tree::scalar::{Op, Scalar};

/// The methods that give a part of a JSON payload a type.
const ITEM_METHODS: [(&str, Type); 6] = [
    ("string", Type::Text),
    ("number", Type::Numeric),
    ("double", Type::Float8),
    ("boolean", Type::Bool),
    ("date", Type::Timestamp),
    ("timestamp", Type::Timestamp),
];

/// The header's attributes that have a `get_` method.
const HEADER_GETTERS: [&str; 6] = ["replyto", "type", "userid", "appid", "groupid", "groupseq"];

/// What `get_<kind>_property` gives.
fn property_type(method: &str) -> Option<Type> {
    match method.strip_circumfix("get_", "_property")? {
        "string" => Some(Type::Text),
        "boolean" => Some(Type::Bool),
        "byte" | "short" | "int" | "long" | "float" | "double" => Some(Type::Numeric),
        _ => None,
    }
}

impl Binder<'_> {
    /// The attributes that a scan of messages gives, and the columns that a query sees.
    pub(super) fn message_columns(
        &mut self,
        columns: &MessageColumns,
        payload: &PayloadType,
    ) -> Result<(Vec<RelationAttribute>, Vec<Named>)> {
        let attributes: Vec<_> = columns.iter().map(|&(_, ty, _)| self.attribute(ty)).collect();
        let mut named = Vec::new();
        for (&(name, _, field), &attribute) in columns.iter().zip(&attributes) {
            let mut value = Scalar::from(attribute);
            match (field, PayloadForm::of_payload(payload)) {
                (MessageField::Id, _) => drop(self.forms.insert(attribute.id, PayloadForm::MessageId)),
                (MessageField::Payload, PayloadForm::RawPayload) => {
                    drop(self.forms.insert(attribute.id, PayloadForm::RawPayload))
                }
                (MessageField::Payload, form) => value = self.part(value, PayloadPart::whole(form))?,
                _ => {}
            }
            named.push(Named::new(name, value));
        }
        Ok((attributes, named))
    }

    pub(super) fn form<'s>(&'s self, scalar: &'s Scalar) -> Option<&'s PayloadForm> {
        match scalar.op() {
            Op::Part(part) => Some(&part.form),
            Op::Column(id) => self.forms.get(id),
            Op::Coalesce if scalar.arguments().iter().all(|part| self.is_untyped(part)) => Some(&PayloadForm::Untyped),
            _ => None,
        }
    }

    /// A new attribute whose values are those of `sources`, unchanged.
    pub(super) fn copy_of(&mut self, ty: Type, sources: &[Scalar]) -> RelationAttribute {
        let attribute = self.attribute_from(ty, sources);
        let form = sources.first().and_then(|first| self.form(first));
        if let Some(form) = form.filter(|&form| sources.iter().all(|source| self.form(source) == Some(form))).cloned() {
            self.forms.insert(attribute.id, form);
        }
        attribute
    }

    fn part(&mut self, json: Scalar, part: PayloadPart) -> Result<Scalar> {
        let ty = part.form.ty();
        self.make(Op::Part(Arc::new(part)), ty, vec![json])
    }

    /// What a dotted name stands for, if it starts with a payload or a part of one.
    pub(super) fn payload_path(&mut self, written: &[Ident]) -> Result<Option<Scalar>> {
        let names: Vec<_> = written.iter().map(name).collect();
        let is_payload = |column: &Scalar| self.form(column).is_some_and(|form| *form != PayloadForm::MessageId);
        let qualified = |at: usize| {
            let column = find(&self.find_table(names.get(at)?)?.columns, names.get(at + 1)?).ok()??;
            Some((column.clone(), at + 2))
        };
        let start = match names.first() {
            Some(first) if self.find_table(first).is_some() => qualified(0),
            Some(first) if let Some(column) = self.find_column(first)? => Some((column, 1)),
            _ => qualified(1).or_else(|| qualified(2)),
        };
        let Some((column, used)) = start.filter(|(column, _)| is_payload(column)) else { return Ok(None) };
        written[used..].iter().try_fold(column, |value, next| self.member(value, &next.value)).map(Some)
    }

    /// `value.name`. The name is as it was written, since the keys of JSON mind letter case even without quotes.
    pub(super) fn member(&mut self, value: Scalar, name: &str) -> Result<Scalar> {
        if let Some(message) = self.jms_message(&value) {
            let is_header = self.form(&value) != Some(&PayloadForm::JmsMessage);
            if name.eq_ignore_ascii_case("properties") {
                return self.jms_properties(message);
            } else if !is_header && name.eq_ignore_ascii_case("text_len") {
                return self.jms_part(message, &["text"]).and_then(|text| self.call("length", vec![text]));
            } else if !is_header {
                return self.jms_part(message, &[name]);
            }
        }
        let (json, path) = match (value.op(), self.form(&value)) {
            (Op::Part(part), _) => (value.arguments()[0].clone(), part.path.clone()),
            (_, None | Some(PayloadForm::MessageId | PayloadForm::RawPayload)) => {
                let hint = "Read a JSON payload with convert_from(user_data, 'UTF8')::jsonb ->> 'name', or give the \
                            queue table a payload type.";
                return Err(Error::unsupported("a RAW payload has no attributes", hint));
            }
            (_, Some(form)) => (value.clone(), PayloadPart::whole(form.clone()).path),
        };
        self.part(json, PayloadPart::at(path.descend(name)?))
    }

    /// What a subscript picked out of `array`, with the type of the array's elements.
    pub(super) fn as_element(&mut self, array: &Scalar, picked: Scalar) -> Result<Scalar> {
        match self.form(array).and_then(PayloadForm::element) {
            Some(form) => self.part(picked, PayloadPart::whole(form)),
            None => Ok(picked),
        }
    }

    /// The JSON of the message, if `value` is a JMS message or its header.
    fn jms_message(&self, value: &Scalar) -> Option<Scalar> {
        match (self.form(value)?, value.arguments()) {
            (PayloadForm::JmsMessage, [json]) => Some(json.clone()),
            (PayloadForm::JmsMessage, _) => Some(value.clone()),
            (PayloadForm::Declared(AttributeType::User(ty)), [json]) if Arc::ptr_eq(ty, &JMS_HEADER) => {
                Some(json.clone())
            }
            _ => None,
        }
    }

    fn jms_part(&mut self, message: Scalar, names: &[&str]) -> Result<Scalar> {
        self.part(message, PayloadPart::at(AttributePath::resolve(&PayloadType::JmsText, names)?))
    }

    fn jms_properties(&mut self, message: Scalar) -> Result<Scalar> {
        let path = AttributePath::resolve(&PayloadType::JmsText, &["properties"])?;
        self.part(message, PayloadPart { path, form: PayloadForm::JmsProperties })
    }

    /// The call, if it is of a method of a payload or of a part of one. `of` is what stands before its name.
    pub(super) fn method(&mut self, of: Option<Scalar>, function: &ast::Function) -> Result<Option<Scalar>> {
        let written: Vec<_> = function.name.0.iter().filter_map(ast::ObjectNamePart::as_ident).cloned().collect();
        let Some((method, before)) = written.split_last() else { return Ok(None) };
        let value = match of {
            Some(value) => before.iter().try_fold(value, |value, next| self.member(value, &next.value))?,
            None if let Some(value) = self.payload_path(before)? => value,
            None => return Ok(None),
        };
        let method = name(method);
        let arguments = match &function.args {
            FunctionArguments::List(list) if function.over.is_none() && function.filter.is_none() => {
                self.arguments(&method, &list.args)?
            }
            _ => return Err(unsupported(function)),
        };
        let item_type = ITEM_METHODS.iter().find(|(known, _)| *known == method).map(|&(_, ty)| ty);
        match (self.jms_message(&value), item_type) {
            (Some(message), _) => self.jms_method(message, &method, &arguments),
            (None, Some(ty)) if arguments.is_empty() && self.is_untyped(&value) => self.read_as(value, ty),
            _ => Err(no_method(&method)),
        }
        .map(Some)
    }

    fn jms_method(&mut self, message: Scalar, method: &str, arguments: &[Scalar]) -> Result<Scalar> {
        match (method.strip_prefix("get_"), arguments) {
            (Some("text"), []) => self.jms_part(message, &["text"]),
            (Some(field), []) if HEADER_GETTERS.contains(&field) => self.jms_part(message, &["header", field]),
            (Some("boolean_property_as_int"), [_]) => {
                let truth = self.jms_method(message, "get_boolean_property", arguments)?;
                self.convert(truth, Type::Int4)
            }
            (_, [key]) if let Some(ty) = property_type(method) => {
                let arguments = vec![self.jms_properties(message)?, self.require(key.clone(), Type::Text, method)?];
                let property = self.call("->", arguments)?;
                self.part(property, PayloadPart::whole(PayloadForm::Untyped))
                    .and_then(|property| self.read_as(property, ty))
            }
            _ => Err(no_method(method)),
        }
    }

    /// Oracle's `TABLE(collection)`: a row for each element, with a column for each of its attributes.
    pub(super) fn collection_rows(&mut self, collection: Scalar) -> Result<(Relation, Vec<Named>)> {
        let element = match self.form(&collection) {
            Some(PayloadForm::JmsProperties) => None,
            Some(form) if let Some(element) = form.element() => Some(element),
            _ => return Err(Error::new(Kind::DatatypeMismatch, "TABLE needs a collection within a typed payload")),
        };
        let function = if element.is_some() { "jsonb_array_elements" } else { "jsonb_each" };
        let (mut attributes, call) = self.series_call(function, vec![collection])?;
        let (key, last) = (attributes[0], attributes[attributes.len() - 1]);
        let value = self.part(last.into(), PayloadPart::whole(element.clone().unwrap_or(PayloadForm::Untyped)))?;
        let columns = match &element {
            None => vec![
                Named::new("name", key),
                Named::new("str_value", self.read_as(value.clone(), Type::Text)?),
                Named::new("num_value", self.read_as(value, Type::Numeric)?),
            ],
            Some(PayloadForm::Declared(AttributeType::User(ty))) if let TypeShape::Object(members) = &ty.shape => {
                let column = |name| Ok(Named::new(name, self.member(value.clone(), name)?));
                members.iter().map(|member| member.name.as_str()).map(column).collect::<Result<_>>()?
            }
            Some(_) => vec![Named::new("column_value", value)],
        };
        attributes.push(self.attribute(Type::Int8));
        Ok((Relation::new(Node::Series(vec![call]), attributes), columns))
    }
}

fn no_method(method: &str) -> Error {
    Error::new(Kind::UndefinedFunction, format!("this part of the payload has no method {method} with these arguments"))
        .with_hint("docs/queries.md lists the methods of JMS messages and of JSON.")
}
