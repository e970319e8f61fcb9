//! One SELECT, from FROM to DISTINCT.

use pgaq_values::{Error, Kind, Result, Type};
use sqlparser::ast::{self, Distinct, Expr, OrderBySort, SelectItem, SelectItemQualifiedWildcardKind};

use super::from::split_name;
use super::grouping::Grouping;
use super::query::Selection;
use super::scope::{Clause, Named, QueryLevel};
use super::types::check_comparable;
use super::{Binder, check_length, unsupported};
use crate::syntax::name;
use crate::tree::relation::{Call, JoinKind, Node, Relation, RelationAttribute, SortKey};
use crate::tree::scalar::{Op, Scalar};

impl Binder<'_> {
    pub(super) fn select(&mut self, select: &ast::Select, order_by: &[ast::OrderByExpr]) -> Result<Selection> {
        check_clauses(select)?;
        let (items, scope) = self.table_list(&select.from)?;
        self.levels.push(QueryLevel::new(scope, Clause::Plain("WHERE")));
        let mut conjuncts = self.conjuncts(select.selection.as_ref(), "WHERE")?;
        let counts = self.take_rownum_limits(&mut conjuncts, &items)?;
        let mut relation = counts.into_iter().fold(Relation::product(items, conjuncts), |rows, count| {
            rows.wrap(|input| Node::Limit { input, offset: Scalar::null(Type::Int8), count, ties: Vec::new() })
        });

        self.level().clause = Clause::Select;
        self.name_windows(&select.named_window)?;
        let mut outputs = self.select_list(&select.projection)?;
        let grouping = self.group_by(&select.group_by, &mut outputs)?;
        let mut order = self.result_order(order_by, &mut outputs)?;
        let mut distinct = self.distinct_keys(select.distinct.as_ref(), &mut outputs, &order)?;
        let mut having =
            self.in_clause(Clause::Grouped("HAVING"), |it| it.conjuncts(select.having.as_ref(), "HAVING"))?;
        let mut level = self.levels.pop().expect("pushed above");

        let aggregates = !level.aggregates.is_empty() || !level.groupings.is_empty() || select.having.is_some();
        if let Some(grouping) = grouping.or_else(|| aggregates.then(Grouping::whole)) {
            let is_key =
                |attribute: &RelationAttribute| grouping.keys.iter().any(|key| key.columns().contains(&attribute.id));
            if level.series.iter().flat_map(|(attributes, _)| attributes).any(is_key) {
                relation = self.expand(relation, std::mem::take(&mut level.series));
            }
            let later = outputs.iter_mut().map(|output| &mut output.value).chain(&mut having);
            let later = later.chain(order.iter_mut().map(|key| &mut key.value)).chain(distinct.iter_mut().flatten());
            relation = self.group(relation, grouping, &mut level, later)?.filter(having);
        }
        let relation = self.add_windows(relation, level.windows)?;
        let relation = self.expand(relation, level.series);
        self.admit(&relation)?;
        let first_of_each = matches!(select.distinct, Some(Distinct::On(_)));
        Ok(self.arrange(Selection { relation, outputs, order }, distinct, first_of_each))
    }

    pub(super) fn conjuncts(&mut self, condition: Option<&Expr>, construct: &str) -> Result<Vec<Scalar>> {
        condition.map_or(Ok(Vec::new()), |condition| Ok(self.boolean(condition, construct)?.conjuncts()))
    }

    fn select_list(&mut self, items: &[SelectItem]) -> Result<Vec<Named>> {
        let mut outputs = Vec::new();
        for item in items {
            match item {
                SelectItem::UnnamedExpr(expr) => {
                    let value = self.expression(expr)?;
                    outputs.push(Named::new(self.column_name(expr), value));
                }
                SelectItem::ExprWithAlias { expr, alias } if alias.quote_style != Some('\'') => {
                    outputs.push(Named::new(name(alias), self.expression(expr)?));
                }
                SelectItem::Wildcard(_) if self.level().scope.tables.is_empty() => {
                    return Err(Error::syntax("SELECT * with no tables specified is not valid"));
                }
                SelectItem::Wildcard(_) => outputs.extend(self.level().scope.columns.iter().cloned()),
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), _) => {
                    outputs.extend(self.table_in_scope(&split_name(table)?.1)?.columns.iter().cloned());
                }
                other => return Err(Error::syntax(format!("syntax error at or near \"{other}\""))),
            }
            check_length(&outputs, "result columns")?;
        }
        Ok(outputs)
    }

    /// The result column that a bare name or number stands for in `clause`, if it does.
    pub(super) fn result_reference(
        &mut self,
        written: &Expr,
        outputs: &mut [Named],
        clause: &str,
    ) -> Result<Option<Scalar>> {
        let absent = |number| {
            Error::new(Kind::InvalidColumnReference, format!("{clause} position {number} is not in select list"))
        };
        let position = match written {
            Expr::Nested(inner) => return self.result_reference(inner, outputs, clause),
            Expr::UnaryOp { op: ast::UnaryOperator::Minus, expr } if matches!(&**expr, Expr::Value(it) if matches!(it.value, ast::Value::Number(..))) =>
            {
                return Err(absent(written));
            }
            Expr::Identifier(identifier) => {
                let wanted = name(identifier);
                let Some(first) = outputs.iter().position(|output| output.name == wanted) else { return Ok(None) };
                if outputs.iter().any(|other| other.name == wanted && other.value != outputs[first].value) {
                    return Err(Error::new(Kind::AmbiguousColumn, format!("{clause} \"{wanted}\" is ambiguous")));
                }
                first
            }
            Expr::Value(literal) => match &literal.value {
                ast::Value::Placeholder(_) => return Ok(None),
                ast::Value::Number(digits, _) if let Ok(number) = digits.parse::<usize>() => {
                    number.checked_sub(1).filter(|&position| position < outputs.len()).ok_or_else(|| absent(written))?
                }
                _ => return Err(Error::syntax(format!("non-integer constant in {clause}"))),
            },
            _ => return Ok(None),
        };
        outputs[position].value = self.settle(outputs[position].value.clone())?;
        Ok(Some(outputs[position].value.clone()))
    }

    fn result_key(&mut self, written: &Expr, outputs: &mut [Named], clause: &str) -> Result<Scalar> {
        let key = self.result_reference(written, outputs, clause)?.map_or_else(|| self.expression(written), Ok)?;
        // `SELECT random() ORDER BY random()` sorts by the value that it shows.
        let shown = outputs.iter().map(|output| &output.value).filter(|&value| *value == key);
        Ok(shown.min_by_key(|value| !value.is_same(&key)).cloned().unwrap_or(key))
    }

    /// An ORDER BY that may name or number result columns.
    pub(super) fn result_order(&mut self, written: &[ast::OrderByExpr], outputs: &mut [Named]) -> Result<Vec<SortKey>> {
        check_length(written, "sort keys")?;
        let key = |key: &ast::OrderByExpr| {
            self.result_key(&key.expr, outputs, "ORDER BY").and_then(|it| self.sort_key(it, key))
        };
        written.iter().map(key).collect()
    }

    pub(super) fn sort_keys(&mut self, written: &[ast::OrderByExpr]) -> Result<Vec<SortKey>> {
        written.iter().map(|key| self.expression(&key.expr).and_then(|value| self.sort_key(value, key))).collect()
    }

    fn sort_key(&mut self, value: Scalar, written: &ast::OrderByExpr) -> Result<SortKey> {
        check_comparable(value.ty())?;
        let descending = written.options.sort == Some(OrderBySort::Desc);
        Ok(SortKey {
            value: self.settle(value)?,
            descending,
            nulls_first: written.options.nulls_first.unwrap_or(descending),
        })
    }

    fn distinct_keys(
        &mut self,
        distinct: Option<&Distinct>,
        outputs: &mut [Named],
        order: &[SortKey],
    ) -> Result<Option<Vec<Scalar>>> {
        let mut keys = Vec::new();
        let (sorted, complaint) = match distinct {
            None | Some(Distinct::All) => return Ok(None),
            Some(Distinct::Distinct) => {
                for output in outputs {
                    output.value = self.settle(output.value.clone())?;
                    keys.push(output.value.clone());
                }
                (order, "for SELECT DISTINCT, ORDER BY expressions must appear in select list")
            }
            Some(Distinct::On(written)) => {
                check_length(written, "distinct keys")?;
                for key in written {
                    keys.push(self.result_key(key, outputs, "DISTINCT ON").and_then(|key| self.settle(key))?);
                }
                (
                    &order[..order.len().min(keys.len())],
                    "SELECT DISTINCT ON expressions must match initial ORDER BY expressions",
                )
            }
        };
        keys.iter().try_for_each(|key| check_comparable(key.ty()))?;
        if sorted.iter().any(|key| !keys.contains(&key.value)) {
            return Err(Error::new(Kind::InvalidColumnReference, complaint));
        }
        Ok(Some(keys))
    }

    /// Repeats each row for the select list's set-returning functions. One that reads another's rows comes after it.
    fn expand(&mut self, mut relation: Relation, mut series: Vec<(Vec<RelationAttribute>, Call)>) -> Relation {
        while !series.is_empty() {
            let pending: Vec<_> = series.iter().flat_map(|(attributes, _)| attributes).map(|each| each.id).collect();
            let is_ready = |call: &Call| !call.scalars().flat_map(Scalar::columns).any(|id| pending.contains(id));
            let (attributes, calls): (Vec<_>, _) = series.extract_if(.., |(_, call)| is_ready(call)).unzip();
            let attributes = [attributes.concat(), vec![self.attribute(Type::Int8)]].concat();
            relation = relation.join(JoinKind::Inner, Relation::new(Node::Series(calls), attributes), Vec::new());
        }
        relation
    }

    /// Applies DISTINCT and ORDER BY.
    pub(super) fn arrange(
        &mut self,
        selection: Selection,
        mut distinct: Option<Vec<Scalar>>,
        first_of_each: bool,
    ) -> Selection {
        let Selection { relation, mut outputs, mut order } = selection;
        if order.is_empty() && distinct.is_none() {
            return Selection { relation, outputs, order };
        }
        // Result columns are computed before the sort, which then holds them and not the whole payloads that they come
        // from. Those with side effects are computed after it, since LIMIT may drop the row.
        let keys = order.iter_mut().map(|key| &mut key.value).chain(distinct.iter_mut().flatten());
        let mut keys: Vec<_> = keys.collect();
        let is_early = |value: &Scalar| match value.op() {
            Op::Constant(_) | Op::Parameter(_) => false,
            // The payload's bytes are no larger than its jsonb, which only the rows that pass a LIMIT need.
            Op::Part(_) if value.ty() == Type::Jsonb => keys.iter().any(|key| key.is_same(value)),
            _ => !value.is_volatile() || keys.iter().any(|key| key.is_same(value)),
        };
        let early: Vec<_> =
            outputs.iter_mut().map(|output| &mut output.value).filter(|value| is_early(value)).collect();
        keys.extend(early);
        let relation = self.materialize(relation, keys);
        let relation = match distinct {
            None => relation.sort(order.clone()),
            Some(keys) if first_of_each => {
                let sorted = [order.clone(), keys.iter().cloned().map(SortKey::ascending).collect()].concat();
                relation.sort(sorted).wrap(|input| Node::Distinct { input, keys })
            }
            Some(keys) => relation.wrap(|input| Node::Distinct { input, keys }).sort(order.clone()),
        };
        Selection { relation, outputs, order }
    }

    /// Makes a column of `relation` of each scalar, and replaces the scalar with it.
    pub(super) fn materialize(&mut self, relation: Relation, scalars: Vec<&mut Scalar>) -> Relation {
        let mut added: Vec<(RelationAttribute, Scalar)> = Vec::new();
        for scalar in scalars.into_iter().filter(|scalar| !scalar.as_column().is_some_and(|id| relation.has(id))) {
            let known = added.iter().find(|(_, known)| known.is_same(scalar));
            let attribute = known.map(|(attribute, _)| *attribute).unwrap_or_else(|| {
                let attribute = self.copy_of(scalar.ty(), std::slice::from_ref(scalar));
                added.push((attribute, scalar.clone()));
                attribute
            });
            *scalar = attribute.into();
        }
        relation.extend(added)
    }
}

fn check_clauses(select: &ast::Select) -> Result<()> {
    if select.into.is_some() {
        return Err(Error::unsupported("SELECT INTO is not supported", "pgaq stores queues only."));
    }
    let foreign = [
        (select.top.is_some(), "TOP"),
        (!select.lateral_views.is_empty(), "LATERAL VIEW"),
        (select.prewhere.is_some(), "PREWHERE"),
        (!select.connect_by.is_empty(), "CONNECT BY"),
        (!select.cluster_by.is_empty(), "CLUSTER BY"),
        (!select.distribute_by.is_empty(), "DISTRIBUTE BY"),
        (!select.sort_by.is_empty(), "SORT BY"),
        (select.qualify.is_some(), "QUALIFY"),
    ];
    foreign.into_iter().find(|(present, _)| *present).map_or(Ok(()), |(_, clause)| Err(unsupported(clause)))
}
