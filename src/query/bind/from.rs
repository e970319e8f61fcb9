//! The items of FROM, and joins.

use pgaq_storage::Queue;
use pgaq_values::{Error, Kind, Result, Type};
use sqlparser::ast::{self, JoinConstraint, JoinOperator, TableAlias, TableFactor};

use super::call::function_name;
use super::json::record_function;
use super::query::Selection;
use super::scope::{Clause, NameScope, Named, find};
use super::{Binder, too_complex, unsupported};
use crate::catalog;
use crate::context::requirements::TableUse;
use crate::schema::messages;
use crate::schema::payload::PayloadForm;
use crate::syntax::{name, recurse};
use crate::tree::function::FunctionBody;
use crate::tree::relation::{JoinKind, Node, Relation};
use crate::tree::scalar::{Op, Scalar};

const MAX_TABLES: usize = 200;

/// The schema, if one is written, and the name.
pub(super) fn split_name(written: &ast::ObjectName) -> Result<(Option<String>, String)> {
    let mut parts = written.0.iter().rev().filter_map(ast::ObjectNamePart::as_ident).map(name);
    match (parts.next(), parts.next(), parts.next().as_deref(), parts.next()) {
        (Some(name), schema, None | Some(catalog::DATABASE), None) => Ok((schema, name)),
        _ => Err(unsupported(format_args!("the cross-database reference {written}"))),
    }
}

/// Gives the first columns the names that an alias lists.
pub(super) fn rename(columns: &mut [Named], alias: &TableAlias) -> Result<()> {
    if alias.columns.len() > columns.len() {
        let (table, available, specified) = (name(&alias.name), columns.len(), alias.columns.len());
        let message = format!("table \"{table}\" has {available} columns available but {specified} columns specified");
        return Err(Error::new(Kind::InvalidColumnReference, message));
    }
    if alias.columns.iter().any(|column| column.data_type.is_some()) {
        return Err(unsupported("a column definition list"));
    }
    columns.iter_mut().zip(&alias.columns).for_each(|(column, written)| column.name = name(&written.name));
    Ok(())
}

fn aliased(default: &str, mut columns: Vec<Named>, alias: Option<&TableAlias>) -> Result<NameScope> {
    let Some(alias) = alias else { return Ok(NameScope::table(default, columns)) };
    rename(&mut columns, alias)?;
    Ok(NameScope::table(&name(&alias.name), columns))
}

impl Binder<'_> {
    pub(super) fn table_list(&mut self, items: &[ast::TableWithJoins]) -> Result<(Vec<Relation>, NameScope)> {
        if items.iter().map(|item| 1 + item.joins.len()).sum::<usize>() > MAX_TABLES {
            return Err(too_complex());
        }
        let (mut relations, mut scope) = (Vec::new(), NameScope::default());
        for item in items {
            let (relation, added) = self.joined(item, &scope)?;
            relations.push(relation);
            scope.add(added)?;
        }
        Ok((relations, scope))
    }

    /// `before` is what a lateral item sees of the items before this one.
    fn joined(&mut self, item: &ast::TableWithJoins, before: &NameScope) -> Result<(Relation, NameScope)> {
        let mut left = self.factor(&item.relation, before)?;
        for join in &item.joins {
            let mut lateral = before.clone();
            lateral.add(left.1.clone())?;
            let right = self.factor(&join.relation, &lateral)?;
            left = self.join(left, &join.join_operator, right)?;
            self.admit(&left.0)?;
        }
        Ok(left)
    }

    fn factor(&mut self, factor: &TableFactor, before: &NameScope) -> Result<(Relation, NameScope)> {
        let clause = Clause::Plain("FROM");
        match factor {
            TableFactor::Table { name, alias, args: None, sample: None, with_ordinality: false, .. } => {
                let (schema, name) = split_name(name)?;
                let table = self.table(schema.as_deref(), &name)?;
                Ok((table.relation, aliased(&name, table.outputs, alias.as_ref())?))
            }
            TableFactor::Table {
                name,
                alias,
                args: Some(ast::TableFunctionArgs { args, .. }),
                with_ordinality,
                ..
            }
            | TableFactor::Function { name, alias, args, with_ordinality, .. } => {
                let name = function_name(name)?;
                let arguments = self.within(&mut before.clone(), clause, |binder| binder.arguments(&name, args))?;
                self.table_function(&name, arguments, *with_ordinality, alias.as_ref())
            }
            TableFactor::UNNEST { alias, array_exprs, with_ordinality, with_offset: false, .. } => {
                let arrays = self.within(&mut before.clone(), clause, |binder| binder.expressions(array_exprs))?;
                self.table_function("unnest", arrays, *with_ordinality, alias.as_ref())
            }
            TableFactor::TableFunction { expr, alias } => {
                let collection = self.within(&mut before.clone(), clause, |binder| binder.expression(expr))?;
                let (relation, columns) = self.collection_rows(collection)?;
                Ok((relation, aliased("", columns, alias.as_ref())?))
            }
            TableFactor::Derived { lateral, subquery, alias, sample: None } => {
                let mut visible = if *lateral { before.clone() } else { NameScope::default() };
                let selection = self.within(&mut visible, clause, |binder| binder.query(subquery))?;
                let (relation, columns) = self.computed(selection)?;
                Ok((relation, aliased("", columns, alias.as_ref())?))
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let (relation, scope) = recurse(|| self.joined(table_with_joins, before))?;
                Ok((relation, if alias.is_some() { aliased("", scope.columns, alias.as_ref())? } else { scope }))
            }
            other => Err(unsupported(other)),
        }
    }

    fn table(&mut self, schema: Option<&str>, name: &str) -> Result<Selection> {
        if let Some(selection) = schema.is_none().then(|| self.with_query(name)).flatten() {
            return Ok(selection);
        }
        let Some(table) = catalog::table(schema, name) else { return self.queue_table(schema, name) };
        let node = if table.is_always_empty() { Node::Values(Vec::new()) } else { Node::System(table) };
        self.requirements.reads_catalog |= !name.eq_ignore_ascii_case("dual");
        let columns = table.columns();
        let attributes = columns.iter().map(|&(_, ty)| self.attribute(ty)).collect();
        Ok(Selection::new(Relation::new(node, attributes), columns.into_iter().map(|(name, _)| name.to_owned())))
    }

    fn queue_table(&mut self, schema: Option<&str>, written: &str) -> Result<Selection> {
        let Some((table, per_consumer)) = messages::find_queue_table(self.engine, schema, written) else {
            let (name, _) = messages::split_view_name(written);
            let qualified = schema.map_or(written.to_owned(), |schema| format!("{schema}.{written}"));
            let error = messages::no_such_table(&qualified);
            let is_seen =
                |queue: &Queue| self.engine.access(&self.environment.user).is_some_and(|it| it.may_see(queue));
            return Err(match self.engine.queue(&name).filter(|queue| *queue.table.name != name && is_seen(queue)) {
                Some(queue) => error.with_hint(format!("That queue is in the queue table \"{}\".", queue.table.name)),
                None => error,
            });
        };
        let (name, payload) = (&*table.name, &table.spec.payload_type);
        self.requirements.tables.push(TableUse { name: name.to_owned(), payload: PayloadForm::of_payload(payload) });
        let (attributes, outputs) = self.message_columns(messages::columns(per_consumer), payload)?;
        let node = Node::Messages { table: name.to_owned(), per_consumer, conjuncts: Vec::new() };
        Ok(Selection { relation: Relation::new(node, attributes), outputs, order: Vec::new() })
    }

    fn table_function(
        &mut self,
        function: &str,
        arguments: Vec<Scalar>,
        ordinality: bool,
        alias: Option<&TableAlias>,
    ) -> Result<(Relation, NameScope)> {
        if let Some(kind) = record_function(function).filter(|_| !ordinality) {
            return self.json_records(kind, arguments, alias);
        }
        let short = function.rsplit('.').next().unwrap_or(function);
        let number = self.attribute(Type::Int8);
        let (relation, mut columns) = match catalog::overloads(function).first().map(|function| &function.body) {
            Some(FunctionBody::Table(_)) => {
                let lists = if function == "unnest" {
                    arguments.into_iter().map(|it| vec![it]).collect()
                } else {
                    vec![arguments]
                };
                let calls = lists.into_iter().map(|list| self.series_call(function, list));
                let (attributes, calls): (Vec<_>, Vec<_>) = calls.collect::<Result<Vec<_>>>()?.into_iter().unzip();
                let names = calls.iter().flat_map(|call| &call.function.columns).map(|&(name, _)| name);
                let columns: Vec<_> =
                    names.zip(attributes.concat()).map(|(name, each)| Named::new(name, each)).collect();
                (Relation::new(Node::Series(calls), [attributes.concat(), vec![number]].concat()), columns)
            }
            Some(FunctionBody::Aggregate(_) | FunctionBody::Window(_)) => {
                return Err(unsupported(format_args!("{function} in FROM")));
            }
            _ => {
                let value = self.call(function, arguments)?;
                let attribute = self.attribute(value.ty());
                let row = vec![value, Scalar::of(1i64)];
                (Relation::new(Node::Values(vec![row]), vec![attribute, number]), vec![Named::new("", attribute)])
            }
        };
        let bare = columns.len() == 1;
        let unnamed = alias.filter(|_| bare).map_or(short.to_owned(), |alias| name(&alias.name));
        columns.iter_mut().filter(|column| column.name.is_empty()).for_each(|column| column.name = unnamed.clone());
        columns.extend(ordinality.then(|| Named::new("ordinality", number)));
        let mut scope = aliased(short, columns, alias)?;
        scope.tables[0].bare = bare && !ordinality;
        Ok((relation, scope))
    }

    fn join(
        &mut self,
        (left, mut scope): (Relation, NameScope),
        operator: &JoinOperator,
        (right, mut added): (Relation, NameScope),
    ) -> Result<(Relation, NameScope)> {
        let (constraint, left_optional, right_optional) = match operator {
            JoinOperator::CrossJoin(constraint @ JoinConstraint::None) => (constraint, false, false),
            JoinOperator::Join(constraint) | JoinOperator::Inner(constraint) => (constraint, false, false),
            JoinOperator::Left(constraint) | JoinOperator::LeftOuter(constraint) => (constraint, false, true),
            JoinOperator::Right(constraint) | JoinOperator::RightOuter(constraint) => (constraint, true, false),
            JoinOperator::FullOuter(constraint) => (constraint, true, true),
            _ => return Err(unsupported("this kind of join")),
        };
        let shared = match constraint {
            JoinConstraint::Using(names) => names.iter().map(|it| Ok(split_name(it)?.1)).collect::<Result<_>>()?,
            JoinConstraint::Natural => {
                let names = scope.columns.iter().map(|column| column.name.clone());
                names.filter(|name| added.columns.iter().any(|other| other.name == *name)).collect()
            }
            JoinConstraint::None if !matches!(operator, JoinOperator::CrossJoin(_)) => {
                return Err(Error::syntax("a JOIN needs ON or USING"));
            }
            JoinConstraint::UsingAlias(..) => return Err(unsupported("an alias after USING")),
            JoinConstraint::On(_) | JoinConstraint::None => Vec::new(),
        };
        let (mut conjuncts, mut merged) = (Vec::new(), Vec::new());
        for name in shared {
            let (a, b) = (take_column(&mut scope, &name, "left")?, take_column(&mut added, &name, "right")?);
            conjuncts.push(self.operator("=", a.clone(), b.clone())?);
            let (ty, mut sides) = self.unify(vec![a, b], "JOIN/USING")?;
            let value = match (left_optional, right_optional) {
                (true, true) => self.make(Op::Coalesce, ty, sides)?,
                _ => sides.remove(usize::from(left_optional)),
            };
            merged.push(Named::new(name, value));
        }
        scope.tables.iter_mut().for_each(|table| table.optional |= left_optional);
        added.tables.iter_mut().for_each(|table| table.optional |= right_optional);
        scope.add(added)?;
        scope.columns.splice(..0, merged);
        if let JoinConstraint::On(on) = constraint {
            conjuncts =
                self.within(&mut scope, Clause::Plain("JOIN conditions"), |it| it.conjuncts(Some(on), "JOIN/ON"))?;
        }
        let relation = match (left_optional, right_optional) {
            (true, _) if right.depends_on(&left) => {
                let message = "the combining JOIN type must be INNER or LEFT for a LATERAL reference";
                return Err(Error::new(Kind::InvalidColumnReference, message));
            }
            (false, false) => left.join(JoinKind::Inner, right, conjuncts),
            (false, true) => left.join(JoinKind::Left, right, conjuncts),
            (true, false) => right.join(JoinKind::Left, left, conjuncts),
            (true, true) => left.join(JoinKind::Full, right, conjuncts),
        };
        Ok((relation, scope))
    }
}

/// Removes a column named in USING from what `*` shows.
fn take_column(scope: &mut NameScope, name: &str, side: &str) -> Result<Scalar> {
    let missing = format!("column \"{name}\" specified in USING clause does not exist in {side} table");
    let value = find(&scope.columns, name)?.cloned().ok_or_else(|| Error::new(Kind::UndefinedColumn, missing))?;
    scope.columns.retain(|column| column.name != name);
    Ok(value)
}
