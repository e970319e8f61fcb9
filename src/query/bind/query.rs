//! A whole query: set operations, VALUES, and the ORDER BY and LIMIT around them.

use pgaq_values::{Error, Result, Type};
use sqlparser::ast::{self, LimitClause, OrderByKind, SetExpr, SetOperator, SetQuantifier};

use super::scope::{Clause, NameScope, Named};
use super::types::check_comparable;
use super::{Binder, check_length, unsupported};
use crate::syntax::recurse;
use crate::tree::relation::{Branch, Node, Relation, RelationAttribute, SortKey};
use crate::tree::scalar::Scalar;

/// A query's rows with its result columns, which are not computed yet and may still be untyped literals.
pub(super) struct Selection {
    pub(super) relation: Relation,
    pub(super) outputs: Vec<Named>,
    pub(super) order: Vec<SortKey>,
}

impl Selection {
    pub(super) fn new(relation: Relation, names: impl IntoIterator<Item = String>) -> Selection {
        let outputs =
            names.into_iter().zip(relation.attributes()).map(|(name, &each)| Named::new(name, each)).collect();
        Selection { relation, outputs, order: Vec::new() }
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.outputs.iter().map(|output| output.name.clone()).collect()
    }
}

impl Binder<'_> {
    pub(super) fn query(&mut self, query: &ast::Query) -> Result<Selection> {
        if !query.locks.is_empty() {
            let hint = "To hold a message, dequeue it with dequeue_mode => 'LOCKED'.";
            return Err(Error::unsupported("FOR UPDATE and FOR SHARE are not supported", hint));
        }
        if query.for_clause.is_some() {
            return Err(unsupported("FOR"));
        }
        let order_by = match query.order_by.as_ref().map(|order_by| &order_by.kind) {
            None => &[][..],
            Some(OrderByKind::Expressions(keys)) => keys,
            Some(OrderByKind::All(_)) => return Err(unsupported("ORDER BY ALL")),
        };
        let outer = self.with.count();
        let selection = recurse(|| {
            self.define(query)?;
            match &*query.body {
                SetExpr::Select(select) => self.select(select, order_by),
                body => self.body(body).and_then(|selection| self.sort_result(selection, order_by)),
            }
        })?;
        let selection = self.limit(selection, query)?;
        self.with.truncate(outer);
        self.admit(&selection.relation)?;
        Ok(selection)
    }

    pub(super) fn body(&mut self, body: &SetExpr) -> Result<Selection> {
        recurse(|| match body {
            SetExpr::Select(select) => self.select(select, &[]),
            SetExpr::Query(query) => self.query(query),
            SetExpr::Values(values) => self.values(values),
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let (left, right) = (self.body(left)?, self.body(right)?);
                self.set_operation(left, *op, *set_quantifier, right)
            }
            SetExpr::Table(_) => Err(Error::unsupported("TABLE is not supported", "Write SELECT * FROM.")),
            SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) | SetExpr::Merge(_) => {
                Err(Error::unsupported(
                    "a query cannot insert, update or delete",
                    "pgaq stores queues only: use dbms_aq.enqueue and dbms_aq.dequeue.",
                ))
            }
        })
    }

    fn sort_result(&mut self, selection: Selection, order_by: &[ast::OrderByExpr]) -> Result<Selection> {
        if order_by.is_empty() {
            return Ok(selection);
        }
        let (relation, mut outputs) = self.computed(selection)?;
        let mut scope = NameScope::table("", outputs.clone());
        let order = self.within(&mut scope, Clause::Plain("ORDER BY"), |it| it.result_order(order_by, &mut outputs))?;
        Ok(self.arrange(Selection { relation, outputs, order }, None, false))
    }

    fn limit(&mut self, selection: Selection, query: &ast::Query) -> Result<Selection> {
        let (count, offset) = match &query.limit_clause {
            None if query.fetch.is_none() => return Ok(selection),
            None => (None, None),
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) if limit_by.is_empty() => {
                (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
            }
            Some(other) => return Err(unsupported(other)),
        };
        let (count, default, ties) = match &query.fetch {
            None => (count, Scalar::null(Type::Int8), false),
            Some(fetch) if fetch.percent || count.is_some() => return Err(unsupported(fetch)),
            Some(fetch) => (fetch.quantity.as_ref(), Scalar::of(1i64), fetch.with_ties),
        };
        if ties && selection.order.is_empty() {
            return Err(Error::syntax("WITH TIES cannot be specified without ORDER BY clause"));
        }
        let mut number = |written: Option<&ast::Expr>, construct: &'static str| {
            let bind =
                |binder: &mut Self, it| binder.expression(it).and_then(|it| binder.require(it, Type::Int8, construct));
            written
                .map(|it| self.within(&mut NameScope::default(), Clause::Plain(construct), |binder| bind(binder, it)))
                .transpose()
        };
        let count = number(count, "LIMIT")?.unwrap_or(default);
        let offset = number(offset, "OFFSET")?.unwrap_or_else(|| Scalar::null(Type::Int8));
        let ties = selection.order.iter().filter(|_| ties).map(|key| key.value.clone()).collect();
        Ok(Selection {
            relation: selection.relation.wrap(|input| Node::Limit { input, offset, count, ties }),
            ..selection
        })
    }

    fn values(&mut self, values: &ast::Values) -> Result<Selection> {
        let written = self.within(&mut NameScope::default(), Clause::Plain("VALUES"), |binder| {
            values.rows.iter().map(|row| binder.expressions(&row.content)).collect::<Result<Vec<_>>>()
        })?;
        written.iter().try_for_each(|row| check_length(row, "result columns"))?;
        let width = written.first().map_or_default(Vec::len);
        if written.iter().any(|row| row.len() != width) {
            return Err(Error::syntax("VALUES lists must all be the same length"));
        }
        let (mut rows, mut attributes) = (vec![Vec::new(); written.len()], Vec::new());
        for position in 0..width {
            let (ty, column) = self.unify(written.iter().map(|row| row[position].clone()).collect(), "VALUES")?;
            attributes.push(self.attribute_from(ty, &column));
            rows.iter_mut().zip(column).for_each(|(row, value)| row.push(value));
        }
        let names = (1..=width).map(|number| format!("column{number}"));
        Ok(Selection::new(Relation::new(Node::Values(rows), attributes), names))
    }

    fn set_operation(
        &mut self,
        mut left: Selection,
        operator: SetOperator,
        quantifier: SetQuantifier,
        mut right: Selection,
    ) -> Result<Selection> {
        let all = keeps_duplicates(quantifier)?;
        let attributes = self.align(&mut left, &mut right, &operator.to_string())?;
        if !all || operator != SetOperator::Union {
            attributes.iter().try_for_each(|attribute| check_comparable(attribute.ty))?;
        }
        let names = left.names();
        let (left, right) = (self.branch(left)?, self.branch(right)?);
        let keys = attributes.iter().copied().map(Scalar::from).collect();
        let relation = match operator {
            SetOperator::Union if all => Relation::new(Node::Append(vec![left, right]), attributes),
            SetOperator::Union => {
                Relation::new(Node::Append(vec![left, right]), attributes).wrap(|input| Node::Distinct { input, keys })
            }
            _ => {
                Relation::new(Node::Match { left, right, common: operator == SetOperator::Intersect, all }, attributes)
            }
        };
        self.admit(&relation)?;
        Ok(Selection::new(relation, names))
    }

    /// Converts the columns of two queries to common types, and gives attributes of those types.
    pub(super) fn align(
        &mut self,
        left: &mut Selection,
        right: &mut Selection,
        construct: &str,
    ) -> Result<Vec<RelationAttribute>> {
        if left.outputs.len() != right.outputs.len() {
            return Err(Error::syntax(format!("each {construct} query must have the same number of columns")));
        }
        let mut attributes = Vec::new();
        for (left, right) in left.outputs.iter_mut().zip(&mut right.outputs) {
            let (ty, mut both) = self.unify(vec![left.value.clone(), right.value.clone()], construct)?;
            attributes.push(self.copy_of(ty, &both));
            (left.value, right.value) = (both.remove(0), both.remove(0));
        }
        Ok(attributes)
    }

    /// The query with each result column as a column of its relation.
    pub(super) fn computed(
        &mut self,
        Selection { relation, mut outputs, .. }: Selection,
    ) -> Result<(Relation, Vec<Named>)> {
        for output in &mut outputs {
            output.value = self.settle(output.value.clone())?;
        }
        let relation = self.materialize(relation, outputs.iter_mut().map(|output| &mut output.value).collect());
        Ok((relation, outputs))
    }

    pub(super) fn branch(&mut self, selection: Selection) -> Result<Branch> {
        let (relation, outputs) = self.computed(selection)?;
        let attribute =
            |output: &Named| Some(RelationAttribute { id: output.value.as_column()?, ty: output.value.ty() });
        Ok(Branch { relation, outputs: outputs.iter().filter_map(attribute).collect() })
    }
}

pub(super) fn keeps_duplicates(quantifier: SetQuantifier) -> Result<bool> {
    match quantifier {
        SetQuantifier::All => Ok(true),
        SetQuantifier::Distinct | SetQuantifier::None => Ok(false),
        other => Err(unsupported(other)),
    }
}
