//! The name that PostgreSQL gives a result column with no alias.

use sqlparser::ast::{AccessExpr, DataType, Expr, TrimWhereField};

use super::Binder;
use super::types::written_element;
use crate::syntax::{self, name};

enum ColumnNaming {
    /// That of a column or a function, which shows through a cast or a CASE.
    Strong(String),
    Weak(&'static str),
}

impl Binder<'_> {
    /// The expression must have been bound.
    pub(super) fn column_name(&self, expression: &Expr) -> String {
        match self.suggested_name(expression) {
            Some(ColumnNaming::Strong(name)) => name,
            Some(ColumnNaming::Weak(name)) => name.to_owned(),
            None => "?column?".to_owned(),
        }
    }

    fn suggested_name(&self, expression: &Expr) -> Option<ColumnNaming> {
        let inner = |inner: &Expr| syntax::recurse(|| self.suggested_name(inner));
        let strong = |inner: Option<ColumnNaming>| inner.filter(|name| matches!(name, ColumnNaming::Strong(_)));
        let keyword = match expression {
            Expr::Identifier(identifier) => return Some(ColumnNaming::Strong(name(identifier))),
            Expr::CompoundIdentifier(parts) => return parts.last().map(name).map(ColumnNaming::Strong),
            Expr::Function(function) => return function.name.0.last()?.as_ident().map(name).map(ColumnNaming::Strong),
            Expr::CompoundFieldAccess { root, access_chain } => {
                let field = access_chain.iter().rev().find_map(|step| match step {
                    AccessExpr::Dot(field) => Some(field),
                    AccessExpr::Subscript(_) => None,
                });
                return inner(field.unwrap_or(root));
            }
            Expr::Nested(expr) | Expr::Collate { expr, .. } => return inner(expr),
            Expr::Cast { expr, data_type, .. } => return strong(inner(expr)).or_else(|| type_name(data_type)),
            Expr::TypedString(literal) => return type_name(&literal.data_type),
            Expr::Interval(_) => return Some(ColumnNaming::Weak("interval")),
            Expr::Case { else_result, .. } => {
                return strong(else_result.as_deref().and_then(inner)).or(Some(ColumnNaming::Weak("case")));
            }
            Expr::Subquery(query) => self.subquery_names.get(&std::ptr::from_ref(&**query).addr())?,
            Expr::Exists { negated: false, .. } => "exists",
            Expr::Array(_) => "array",
            Expr::Tuple(_) => "row",
            Expr::AtTimeZone { .. } => "timezone",
            Expr::Extract { .. } => "extract",
            Expr::Ceil { .. } => "ceil",
            Expr::Floor { .. } => "floor",
            Expr::Position { .. } => "position",
            Expr::Overlay { .. } => "overlay",
            Expr::Substring { shorthand: true, .. } => "substr",
            Expr::Substring { .. } => "substring",
            Expr::Trim { trim_where: Some(TrimWhereField::Leading), .. } => "ltrim",
            Expr::Trim { trim_where: Some(TrimWhereField::Trailing), .. } => "rtrim",
            Expr::Trim { .. } => "btrim",
            _ => return None,
        };
        Some(ColumnNaming::Strong(keyword.to_owned()))
    }
}

fn type_name(data_type: &DataType) -> Option<ColumnNaming> {
    syntax::type_of(written_element(data_type).unwrap_or(data_type)).ok().map(|ty| ColumnNaming::Weak(ty.name()))
}
