//! From a routine's rows to its statement's: OUT placeholders first, then the select list.

use std::borrow::Cow;
use std::ops::ControlFlow;

use pgaq_query::{Environment, Expressions, syntax};
use pgaq_storage::View;
use pgaq_values::{Column, Error, Formatting, Kind, Result, Rows, Type, Value, cast};
use sqlparser::ast::{self, Expr, FunctionArgExpr, Ident, SelectItem, SelectItemQualifiedWildcardKind};

use super::binder::{CallBinder, Uses};
use super::site::{CallPosition, CallSite, counted, is_call, item_parts, misplaced};
use crate::packages::invocation::Invocation;
use crate::packages::parameter::Parameter;
use crate::packages::routine::RoutineAction;
use crate::packages::{CallContext, aq};

/// A parameter of type void, with which JDBC and ODBC ask for an OUT value.
#[derive(Clone, Copy)]
pub(super) enum Placeholder<'a> {
    Name(&'a str),
    /// Its place among all the arguments written.
    Position(usize),
}

pub(super) struct CallOutput {
    /// `None` if the statement returns no rows.
    pub columns: Option<Vec<Column>>,
    /// The routine's result columns, if any of them holds records, which are sent as text.
    records: Option<&'static [Parameter]>,
    /// The result column of each placeholder.
    placeholders: Vec<usize>,
    selection: SelectList,
}

enum SelectList {
    All,
    Columns(Vec<usize>),
    Expressions(Box<Uses<Expressions>>),
    /// `count(...)` of what the routine returns.
    Count,
}

/// What the select list needs of the session. It is gathered beforehand, because a dequeue borrows the session.
pub(super) type Surroundings = Option<Box<(Environment, Option<View>)>>;

/// A select item with its `*` spelled out, and the name that it was given.
type SelectedItem<'a> = (Cow<'a, Expr>, Option<String>);

impl CallOutput {
    /// `beside` are the columns that a FROM clause gives to the other select items. They follow the routine's own.
    pub fn bind(
        site: &CallSite<'_>,
        invocation: &Invocation,
        placeholders: Vec<Placeholder<'_>>,
        beside: Vec<Column>,
        binder: &mut CallBinder<'_>,
    ) -> Result<CallOutput> {
        let results = invocation.results();
        let placeholders = place(&placeholders, invocation)?;
        let mut input: Vec<Column> = match (results, &placeholders[..]) {
            ([], _) => vec![Column::new(site.routine.name, Type::Void)],
            (_, []) => results.iter().map(Parameter::column).collect(),
            (_, chosen) => chosen.iter().map(|&index| results[index].column()).collect(),
        };
        let (columns, selection) = match site.position {
            CallPosition::Call => {
                ((!placeholders.is_empty() || call_returns_rows(invocation)).then_some(input), SelectList::All)
            }
            CallPosition::From { items, alias } => {
                let name = alias.map_or(site.routine.name.into(), |alias| syntax::name(&alias.name));
                rename(&mut input, alias)?;
                let items = spell_out(items, &name, &input)?;
                let (columns, selection) = select(site, items, &name, &input, binder)?;
                (Some(columns), selection)
            }
            CallPosition::Item { items, index, per_row, .. } => {
                let items = around_call(site, items, index, &input, per_row.then_some(&beside[..]))?;
                input.extend(
                    beside.iter().enumerate().map(|(at, column)| Column { name: hidden_name(at), ..column.clone() }),
                );
                let (columns, selection) = select(site, items, "", &input, binder)?;
                (Some(columns), selection)
            }
        };
        let (columns, selection) = match (site.count.and_then(item_parts), selection) {
            (Some(_), SelectList::Count) => return Err(misplaced(site.routine, "a count of its count")),
            (Some((_, alias)), _) => {
                (Some(vec![Column::new(alias.map_or("count".into(), syntax::name), Type::Int8)]), SelectList::Count)
            }
            (None, selection) => (columns, selection),
        };
        let records = (invocation.is_manual() && site.routine.is_dequeue()).then_some(results);
        Ok(CallOutput { columns, records, placeholders, selection })
    }

    pub fn width(&self) -> usize {
        self.columns.as_ref().map_or(0, Vec::len)
    }

    /// Gives the routine's rows the columns that the select list was bound to.
    pub fn arrange(&self, mut rows: Rows, formatting: &Formatting) -> Result<Rows> {
        if self.columns.is_none() {
            return Ok(Rows::new(0));
        }
        if let Some(results) = self.records.filter(|_| !rows.is_empty()) {
            let values = rows.into_values().into_iter().zip(results);
            rows = Rows::single(
                values.map(|(value, result)| cast(value, result.ty.sql(), formatting)).collect::<Result<_>>()?,
            );
        }
        Ok(match (&self.placeholders[..], rows.is_empty()) {
            ([], false) if rows.width() == 0 => Rows::single(vec![Value::Text(String::new())]),
            ([], _) => rows,
            (placeholders, true) => Rows::single(vec![Value::Null; placeholders.len()]),
            (placeholders, false) => pick(&rows, placeholders),
        })
    }

    pub fn surroundings(&self, context: &CallContext<'_>) -> Surroundings {
        let SelectList::Expressions(expressions) = &self.selection else {
            return None;
        };
        Some(Box::new(((context.environment)(), expressions.bound.needs_view().then(|| context.view()))))
    }

    pub fn counts(&self) -> bool {
        matches!(self.selection, SelectList::Count)
    }

    #[inline]
    pub async fn select(&self, rows: Rows, parameters: &[Value], surroundings: Surroundings) -> Result<Rows> {
        match (&self.selection, surroundings) {
            (SelectList::Count, _) => Ok(Rows::single(vec![Value::Int8(rows.len() as i64)])),
            _ if rows.is_empty() => Ok(Rows::new(self.width())),
            (SelectList::Columns(columns), _) => Ok(pick(&rows, columns)),
            (SelectList::Expressions(expressions), Some(surroundings)) => {
                let (environment, view) = *surroundings;
                Box::pin(expressions.evaluate(rows, view, parameters, &environment)).await
            }
            _ => Ok(rows),
        }
    }
}

fn pick(rows: &Rows, columns: &[usize]) -> Rows {
    let mut picked = Rows::with_capacity(columns.len(), rows.len());
    rows.iter().for_each(|row| picked.push(columns.iter().map(|&column| row[column].clone())));
    picked
}

/// `CALL enqueue` returns a row only when asked to, because JDBC's `executeUpdate` throws on one after the commit.
fn call_returns_rows(invocation: &Invocation) -> bool {
    match invocation.routine.action {
        RoutineAction::Enqueue | RoutineAction::EnqueueArray => {
            invocation.has(&aq::MSGID) || invocation.has(&aq::MSGID_ARRAY)
        }
        _ => !invocation.results().is_empty(),
    }
}

/// The result column that each placeholder stands for.
fn place(placeholders: &[Placeholder<'_>], invocation: &Invocation) -> Result<Vec<usize>> {
    let (routine, results) = (invocation.routine, invocation.results());
    let is_array = matches!(routine.action, RoutineAction::EnqueueArray | RoutineAction::DequeueArray);
    if is_array && !invocation.is_manual() && !placeholders.is_empty() {
        let message = format!("{routine} returns a row for each message, so it has no OUT parameters");
        return Err(Error::unsupported(message, "Run it as a query, or use the form that takes records."));
    }
    let column = |name: &str| results.iter().position(|result| result.name.eq_ignore_ascii_case(name));
    // `{? = call f(...)}` puts a function's count before the arguments; `{call f(...)}` leaves it out.
    let leading = matches!(placeholders.first(), Some(Placeholder::Position(0)));
    let mut next = usize::from(is_array && !leading && placeholders.len() < results.len());
    let by_position = invocation.is_manual() && (next == 1 || !is_array && !leading);
    let mut find = |placeholder: &Placeholder<'_>| match *placeholder {
        Placeholder::Name(name) => {
            column(name).ok_or_else(|| routine.mismatch(format_args!("does not return \"{name}\"")))
        }
        Placeholder::Position(position) => {
            let own = invocation.form.parameters.get(position).filter(|parameter| by_position && parameter.out);
            let index = own.and_then(|parameter| column(parameter.name)).unwrap_or(next).max(next);
            next = index + 1;
            let surplus = || routine.mismatch(format_args!("has only {} OUT values", results.len()));
            (index < results.len()).then_some(index).ok_or_else(surplus)
        }
    };
    placeholders.iter().map(&mut find).collect()
}

fn rename(input: &mut [Column], alias: Option<&ast::TableAlias>) -> Result<()> {
    let names = alias.map_or(&[][..], |alias| &alias.columns);
    if names.len() > input.len() {
        let message =
            format!("the routine has {} columns available but {} columns specified", input.len(), names.len());
        return Err(Error::new(Kind::InvalidColumnReference, message));
    }
    input.iter_mut().zip(names).for_each(|(column, alias)| column.name = syntax::name(&alias.name));
    Ok(())
}

fn reference(name: &str) -> Expr {
    Expr::Identifier(Ident::with_quote('"', name))
}

/// The name under which a column of `beside` reaches the select list.
fn hidden_name(index: usize) -> String {
    format!("?{index}")
}

fn all_columns<'a>(input: &[Column]) -> impl Iterator<Item = SelectedItem<'a>> {
    input.iter().map(|column| (Cow::Owned(reference(&column.name)), None))
}

/// The select list of `SELECT items FROM f(...) AS table`.
fn spell_out<'a>(items: &'a [SelectItem], table: &str, input: &[Column]) -> Result<Vec<SelectedItem<'a>>> {
    let mut spelled = Vec::with_capacity(input.len());
    for item in items {
        match (item, item_parts(item), input) {
            // The alias of a function with one column also names that column.
            (_, Some((Expr::Identifier(name), alias)), [only]) if syntax::name(name) == table => {
                spelled.push((Cow::Owned(reference(&only.name)), Some(syntax::name(alias.unwrap_or(name)))));
            }
            (_, Some((expression, alias)), _) => spelled.push((Cow::Borrowed(expression), alias.map(syntax::name))),
            (SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), _), ..)
                if name.0.last().and_then(|part| part.as_ident()).is_some_and(|name| syntax::name(name) == table) =>
            {
                spelled.extend(all_columns(input));
            }
            (SelectItem::Wildcard(_), ..) => spelled.extend(all_columns(input)),
            _ => return Err(Error::new(Kind::UndefinedTable, format!("missing FROM-clause entry for {item}"))),
        }
    }
    Ok(spelled)
}

/// The select list of `SELECT items`, where the routine's columns take the place of the call in the item at `index`.
fn around_call<'a>(
    site: &CallSite<'_>,
    items: &'a [SelectItem],
    index: usize,
    results: &[Column],
    beside: Option<&[Column]>,
) -> Result<Vec<SelectedItem<'a>>> {
    let mut spelled = Vec::with_capacity(results.len());
    for (position, item) in items.iter().enumerate() {
        let (expression, alias) = item_parts(item).ok_or_else(|| misplaced(site.routine, "*"))?;
        let alias = alias.map(syntax::name);
        match (results, beside) {
            (_, Some(beside)) if position != index => {
                let at = position - usize::from(position > index);
                spelled.push((Cow::Owned(reference(&hidden_name(at))), Some(beside[at].name.clone())));
            }
            _ if position != index => spelled.push((Cow::Borrowed(expression), alias)),
            ([only], _) if is_call(expression) => spelled.push((Cow::Owned(reference(&only.name)), alias)),
            _ if is_call(expression) => spelled.extend(all_columns(results)),
            ([only], _) => {
                let mut expression = syntax::with_stack(|| expression.clone());
                let _ = ast::visit_expressions_mut(&mut expression, |part| {
                    if is_call(part) {
                        *part = reference(&only.name);
                    }
                    ControlFlow::<()>::Continue(())
                });
                spelled.push((Cow::Owned(expression), alias));
            }
            _ => return Err(misplaced(site.routine, "an expression around it")),
        }
    }
    Ok(spelled)
}

/// Binds a select list. One that only names columns needs no query engine.
fn select(
    site: &CallSite<'_>,
    items: Vec<SelectedItem<'_>>,
    table: &str,
    input: &[Column],
    binder: &mut CallBinder<'_>,
) -> Result<(Vec<Column>, SelectList)> {
    let named: Option<Vec<usize>> = items.iter().map(|(expression, _)| column_of(expression, table, input)).collect();
    let (mut columns, selection) = match (named, &items[..]) {
        (Some(named), _) if named.iter().copied().eq(0..input.len()) => (input.to_vec(), SelectList::All),
        (Some(named), _) => (named.iter().map(|&index| input[index].clone()).collect(), SelectList::Columns(named)),
        (None, [(only, _)]) if !site.routine.is_dequeue() && is_count(only, table, input) => {
            (vec![Column::new("count", Type::Int8)], SelectList::Count)
        }
        (None, _) => {
            let expressions: Vec<&Expr> = items.iter().map(|(expression, _)| &**expression).collect();
            let bound = binder.expressions(&expressions, table, input).map_err(|error| match error.kind() {
                Kind::FeatureNotSupported if site.routine.is_dequeue() => error.with_hint(super::site::DEQUEUE_HINT),
                _ => error,
            })?;
            (bound.bound.columns().to_vec(), SelectList::Expressions(Box::new(bound)))
        }
    };
    for (column, (_, alias)) in columns.iter_mut().zip(items) {
        if let Some(alias) = alias {
            column.name = alias;
        }
    }
    Ok((columns, selection))
}

fn column_of(expression: &Expr, table: &str, input: &[Column]) -> Option<usize> {
    let name = match expression {
        Expr::Identifier(name) => name,
        Expr::CompoundIdentifier(parts) if parts.len() == 2 && syntax::name(&parts[0]) == table => &parts[1],
        _ => return None,
    };
    let name = syntax::name(name);
    input.iter().position(|column| column.name == name)
}

/// Whether it is `count(*)`, or the count of a result that is never NULL.
fn is_count(expression: &Expr, table: &str, input: &[Column]) -> bool {
    match counted(expression) {
        Some(FunctionArgExpr::Expr(argument)) => column_of(argument, table, input) == Some(0),
        argument => matches!(argument, Some(FunctionArgExpr::Wildcard)),
    }
}
