//! The forms for JSON that are more than a function: `IS JSON`, `RETURNING`, and records whose columns the query lists.

use pgaq_values::{Error, Result, Type, Value};
use sqlparser::ast::{DataType, Expr, JsonPredicateType, TableAlias};

use super::scope::{NameScope, Named};
use super::{Binder, unsupported};
use crate::syntax::{name, type_of};
use crate::tree::relation::{Node, Relation};
use crate::tree::scalar::{Comparison, Op, Scalar, Test};

/// The type that a function of the `jsonb_to_record` kind reads, and whether that is an array of records.
pub(super) fn record_function(function: &str) -> Option<(Type, bool)> {
    let (ty, result) = function.split_once("_to_")?;
    let ty = [Type::Json, Type::Jsonb].into_iter().find(|known| known.name() == ty)?;
    matches!(result, "record" | "recordset").then_some((ty, result == "recordset"))
}

impl Binder<'_> {
    pub(super) fn is_json(&mut self, operand: &Expr, kind: Option<&JsonPredicateType>) -> Result<Scalar> {
        let operand = self.expression(operand)?;
        let text = match operand.ty() {
            Type::Bytea => self.call("convert_from", vec![operand, Scalar::of("UTF8")])?,
            Type::Json | Type::Jsonb => self.convert(operand, Type::Text)?,
            _ => self.require(operand, Type::Text, "IS JSON")?,
        };
        let kinds: &[&str] = match kind {
            None | Some(JsonPredicateType::Value) => &["object", "array", "string", "number", "boolean", "null"],
            Some(JsonPredicateType::Scalar) => &["string", "number", "boolean", "null"],
            Some(JsonPredicateType::Array) => &["array"],
            Some(JsonPredicateType::Object) => &["object"],
        };
        let kinds = Scalar::of(Value::Array(kinds.iter().map(|&kind| kind.into()).collect()));
        let operands = vec![self.call("json kind", vec![text])?, kinds];
        self.make(Op::Quantified { test: Test::Compare(Comparison::Equal), all: false }, Type::Bool, operands)
    }

    /// `json_value(document, path RETURNING type)`, which is NULL where the value is not of that type.
    pub(super) fn json_value(&mut self, arguments: Vec<Scalar>, returning: &DataType) -> Result<Scalar> {
        let part = self.call("json_value", arguments).and_then(|text| self.call("to_jsonb", vec![text]))?;
        if returning.to_string().eq_ignore_ascii_case("number") {
            return self.read_as(part, Type::Numeric);
        }
        self.read_as(part, type_of(returning)?).and_then(|value| self.cast(value, returning))
    }

    /// `jsonb_to_record(document) AS r (id int, name text)`
    pub(super) fn json_records(
        &mut self,
        (ty, many): (Type, bool),
        arguments: Vec<Scalar>,
        alias: Option<&TableAlias>,
    ) -> Result<(Relation, NameScope)> {
        let unlisted = || Error::syntax("a column definition list is required for functions returning \"record\"");
        let alias = alias.filter(|alias| !alias.columns.is_empty()).ok_or_else(unlisted)?;
        let (source, document) = if many {
            let (mut attributes, call) = self.series_call(&format!("{}_array_elements", ty.name()), arguments)?;
            attributes.push(self.attribute(Type::Int8));
            let element = attributes[0].into();
            (Relation::new(Node::Series(vec![call]), attributes), element)
        } else {
            // An empty path leads to the whole, and the call checks the arguments.
            let (whole, attribute) =
                (self.call(&format!("{}_extract_path", ty.name()), arguments)?, self.attribute(ty));
            (Relation::new(Node::Values(vec![vec![whole]]), vec![attribute]), attribute.into())
        };
        let object = self.call("json object", vec![document])?;
        let mut columns = Vec::new();
        for column in &alias.columns {
            let (key, written) = (name(&column.name), column.data_type.as_ref().ok_or_else(unlisted)?);
            let arguments = vec![object.clone(), Scalar::of(key.as_str())];
            let member = match type_of(written)? {
                Type::Json | Type::Jsonb => self.call("json member", arguments)?,
                ty if ty.element().is_some() => return Err(unsupported("an array in a column definition list")),
                _ => self.call("->>", arguments)?,
            };
            columns.push(Named::new(key, self.cast(member, written)?));
        }
        let relation = self.materialize(source, columns.iter_mut().map(|column| &mut column.value).collect());
        Ok((relation, NameScope::table(&name(&alias.name), columns)))
    }
}
