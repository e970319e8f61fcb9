//! Finds the routine call in a statement, and refuses the places where one cannot stand.

use std::ops::ControlFlow;
use std::sync::LazyLock;

use pgaq_query::syntax;
use pgaq_values::{Error, Kind, Result};
use sqlparser::ast::{
    self, BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, GroupByExpr, LimitClause, ObjectName,
    SelectItem, SetExpr, TableAlias, TableFactor, Visit, Visitor,
};

use crate::packages::lookup::{find_routine, find_type, packages, routines_of};
use crate::packages::refuse_unbuilt;
use crate::packages::routine::Routine;

pub(super) const DEQUEUE_HINT: &str = "Make it the only FROM item of the outermost SELECT. \
                                       Choose messages with deq_condition, and their number with array_size.";

pub(super) struct CallSite<'a> {
    pub routine: &'static Routine,
    pub arguments: &'a [FunctionArg],
    pub position: CallPosition<'a>,
    /// The LIMIT on the routine's own rows.
    pub limit: Option<&'a Expr>,
    /// The select item of an outer query that only counts the rows: `SELECT count(*) FROM (...) s`.
    pub count: Option<&'a SelectItem>,
}

/// What `FETCH FIRST ROW ONLY` leaves unsaid.
static ONE: LazyLock<Expr> = LazyLock::new(|| Expr::value(ast::Value::Number("1".into(), false)));

pub(super) enum CallPosition<'a> {
    /// `CALL f(...)`.
    Call,
    /// `SELECT items FROM f(...) AS alias`.
    From { items: &'a [SelectItem], alias: Option<&'a TableAlias> },
    /// `SELECT ..., f(...), ...`, where `f` is in the item at `index`. With `per_row`, it runs for each row of the
    /// query.
    Item { items: &'a [SelectItem], index: usize, query: &'a ast::Query, per_row: bool },
}

impl<'a> CallSite<'a> {
    pub fn of(statement: &'a ast::Statement) -> Result<Option<CallSite<'a>>> {
        let mut finder = RoutineFinder::default();
        let _ = match statement {
            ast::Statement::Call(function) => {
                finder.routines.push(routine(&function.name)?.ok_or_else(|| no_such_routine(&function.name))?);
                function.visit(&mut finder)
            }
            ast::Statement::Query(query) => query.visit(&mut finder),
            _ => ControlFlow::Continue(()),
        };
        match (statement, finder.fault, &finder.routines[..]) {
            (_, Some(fault), _) => Err(fault),
            (_, _, []) => Ok(None),
            (ast::Statement::Call(function), _, &[routine]) => Ok(Some(CallSite {
                routine,
                arguments: plain_arguments(function)?,
                position: CallPosition::Call,
                limit: None,
                count: None,
            })),
            (ast::Statement::Query(query), _, &[routine]) => CallSite::of_query(query, routine).map(Some),
            (_, _, routines) if routines.iter().any(|routine| routine.is_dequeue()) => {
                Err(would_hide_messages("another routine"))
            }
            _ => Err(Error::unsupported("a statement can call only one routine", "Send a statement for each call.")),
        }
    }

    /// The same call, made for each row of its query although that has no FROM.
    pub fn per_row(&self) -> Option<CallSite<'a>> {
        let CallPosition::Item { items, index, query, per_row: false } = self.position else {
            return None;
        };
        let position = CallPosition::Item { items, index, query, per_row: true };
        (!self.routine.is_dequeue()).then_some(CallSite { position, limit: None, ..*self })
    }

    fn of_query(query: &'a ast::Query, routine: &'static Routine) -> Result<CallSite<'a>> {
        let SetExpr::Select(select) = &*query.body else {
            return Err(misplaced(routine, "a set operation or nested query"));
        };
        let (items, clause) = (&select.projection[..], extra_clause(query, select));
        let limit = match &query.limit_clause {
            Some(LimitClause::LimitOffset { limit, .. }) => limit.as_ref(),
            _ => None,
        };
        let limit = limit.or(query.fetch.as_ref().map(|fetch| fetch.quantity.as_ref().unwrap_or(&ONE)));
        if let [from] = &select.from[..]
            && let Some((name, arguments, alias)) = table_function(&from.relation)
            && is_routine(name)
        {
            return match clause.or((!from.joins.is_empty()).then_some("a join")) {
                Some(clause) => Err(misplaced(routine, clause)),
                None => Ok(CallSite {
                    routine,
                    arguments,
                    position: CallPosition::From { items, alias },
                    limit,
                    count: None,
                }),
            };
        }
        if let ([item], [from], None, None) = (items, &select.from[..], clause, limit)
            && let TableFactor::Derived { subquery, sample: None, .. } = &from.relation
            && from.joins.is_empty()
            && !routine.is_dequeue()
            && item_parts(item).is_some_and(|(item, _)| matches!(counted(item), Some(FunctionArgExpr::Wildcard)))
            && let inner @ CallSite { limit: None, count: None, .. } = CallSite::of_query(subquery, routine)?
        {
            return Ok(CallSite { count: Some(item), ..inner });
        }
        let found = items.iter().enumerate().find_map(|(index, item)| Some((index, find_call(item_parts(item)?.0)?)));
        let (index, function) = found.ok_or_else(|| misplaced(routine, "a join, a subquery or a condition"))?;
        let clause = clause.or((!select.from.is_empty()).then_some("FROM"));
        if routine.is_dequeue() {
            let alone = matches!(items, [item] if item_parts(item).is_some_and(|(item, _)| is_call(item)));
            if let Some(clause) = clause.or((!alone).then_some("another select item or an expression around it")) {
                return Err(would_hide_messages(clause));
            }
        }
        if select.distinct.is_some() || select.into.is_some() {
            return Err(misplaced(routine, "DISTINCT or INTO"));
        }
        let arguments = plain_arguments(function)?;
        let per_row = clause.is_some();
        let limit = limit.filter(|_| !per_row);
        Ok(CallSite {
            routine,
            arguments,
            position: CallPosition::Item { items, index, query, per_row },
            limit,
            count: None,
        })
    }
}

/// The argument of `count(...)`.
pub(super) fn counted(expression: &Expr) -> Option<&FunctionArgExpr> {
    match expression {
        Expr::Function(function) if function.name.to_string().eq_ignore_ascii_case("count") => {
            match plain_arguments(function) {
                Ok([FunctionArg::Unnamed(argument)]) => Some(argument),
                _ => None,
            }
        }
        _ => None,
    }
}

/// The first clause besides the select list, FROM and a plain LIMIT.
fn extra_clause(query: &ast::Query, select: &ast::Select) -> Option<&'static str> {
    let grouped = !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty());
    let clauses = [
        (query.with.is_some(), "WITH"),
        (select.distinct.is_some(), "DISTINCT"),
        (select.into.is_some(), "INTO"),
        (select.selection.is_some(), "WHERE"),
        (grouped || select.having.is_some(), "GROUP BY or HAVING"),
        (!select.named_window.is_empty(), "WINDOW"),
        (query.order_by.is_some(), "ORDER BY"),
        (!matches!(query.limit_clause, None | Some(LimitClause::LimitOffset { offset: None, .. })), "OFFSET"),
        (query.fetch.as_ref().is_some_and(|fetch| fetch.percent), "PERCENT"),
        (!query.locks.is_empty(), "FOR UPDATE"),
        (select.top.is_some() || select.qualify.is_some() || !select.connect_by.is_empty(), "this clause"),
    ];
    clauses.into_iter().find_map(|(present, clause)| present.then_some(clause))
}

fn table_function(factor: &TableFactor) -> Option<(&ObjectName, &[FunctionArg], Option<&TableAlias>)> {
    match factor {
        TableFactor::Table { name, alias, args: Some(arguments), with_ordinality: false, sample: None, .. } => {
            Some((name, &arguments.args, alias.as_ref()))
        }
        TableFactor::Function { name, args, alias, with_ordinality: false, .. } => Some((name, args, alias.as_ref())),
        _ => None,
    }
}

/// A select item's expression and its alias; `None` for a `*`.
pub(super) fn item_parts(item: &SelectItem) -> Option<(&Expr, Option<&ast::Ident>)> {
    match item {
        SelectItem::UnnamedExpr(expr) => Some((expr, None)),
        SelectItem::ExprWithAlias { expr, alias } => Some((expr, Some(alias))),
        _ => None,
    }
}

pub(super) fn is_call(expression: &Expr) -> bool {
    matches!(expression, Expr::Function(function) if is_routine(&function.name))
}

/// The routine call in an expression, if the expression is sure to evaluate it exactly once.
fn find_call(expression: &Expr) -> Option<&ast::Function> {
    match expression {
        Expr::Function(function) if is_routine(&function.name) => Some(function),
        Expr::Function(function) if !function.name.to_string().eq_ignore_ascii_case("coalesce") => {
            plain_arguments(function).ok()?.iter().find_map(|argument| find_call(argument_parts(argument).ok()?.1))
        }
        Expr::Nested(inner) | Expr::Cast { expr: inner, .. } | Expr::IsNull(inner) | Expr::IsNotNull(inner) => {
            find_call(inner)
        }
        Expr::BinaryOp { left, op, right } if !matches!(op, BinaryOperator::And | BinaryOperator::Or) => {
            find_call(right).or_else(|| find_call(left))
        }
        _ => None,
    }
}

/// The arguments of a function that has no FILTER, OVER, DISTINCT or the like.
pub(super) fn plain_arguments(function: &ast::Function) -> Result<&[FunctionArg]> {
    let plain = function.filter.is_none() && function.over.is_none() && function.within_group.is_empty();
    match &function.args {
        FunctionArguments::None if plain => Ok(&[]),
        FunctionArguments::List(list) if plain && list.duplicate_treatment.is_none() && list.clauses.is_empty() => {
            Ok(&list.args)
        }
        _ => Err(Error::new(Kind::WrongObjectType, format!("{} is not an aggregate function", function.name))),
    }
}

/// An argument's name, if it has one, and its expression.
pub(super) fn argument_parts(argument: &FunctionArg) -> Result<(Option<&str>, &Expr)> {
    match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expression)) => Ok((None, expression)),
        FunctionArg::Named { name, arg: FunctionArgExpr::Expr(expression), .. }
        | FunctionArg::ExprNamed { name: Expr::Identifier(name), arg: FunctionArgExpr::Expr(expression), .. } => {
            Ok((Some(&name.value), expression))
        }
        _ => Err(Error::syntax(format!("syntax error at or near \"{argument}\""))),
    }
}

/// The package and the member that a name stands for, if it is in one of the packages, perhaps as `sys.package.member`.
fn member(name: &ObjectName) -> Option<(&str, &str)> {
    let (package, member) = match &name.0[..] {
        [package, member] => (package, member),
        [schema, package, member] if syntax::name(schema.as_ident()?) == "sys" => (package, member),
        _ => return None,
    };
    let (package, member) = (&package.as_ident()?.value, &member.as_ident()?.value);
    (!routines_of(package).is_empty()).then_some((package, member))
}

fn is_routine(name: &ObjectName) -> bool {
    member(name).is_some_and(|(package, member)| find_routine(package, member).is_some())
}

/// `None` for a function outside the packages, and for a type's constructor.
fn routine(name: &ObjectName) -> Result<Option<&'static Routine>> {
    let Some((package, member)) = member(name) else {
        return Ok(None);
    };
    match find_routine(package, member) {
        None if find_type(&format!("{package}.{member}")).is_none() => Err(no_such_routine(name)),
        found => Ok(found),
    }
}

fn no_such_routine(name: &ObjectName) -> Error {
    if let Some(refusal) = member(name).and_then(|(package, member)| refuse_unbuilt(package, member)) {
        return refusal;
    }
    let written = name.0.last().and_then(|part| part.as_ident()).map_or("", |last| &last.value);
    let meant = packages().into_iter().flatten().find(|other| other.name.eq_ignore_ascii_case(written));
    let hint = match (meant, member(name)) {
        (Some(meant), _) => format!("Write {meant}."),
        (None, Some((package, _))) => {
            let names: Vec<&str> = routines_of(package).iter().map(|routine| routine.name).collect();
            format!("The routines of {package} are {}.", names.join(", "))
        }
        (None, None) => "The routines are in the packages dbms_aq and dbms_aqadm.".into(),
    };
    Error::new(Kind::UndefinedFunction, format!("procedure {name} does not exist")).with_hint(hint)
}

/// Every routine that a statement calls, wherever it stands.
#[derive(Default)]
struct RoutineFinder {
    routines: smallvec::SmallVec<&'static Routine, 2>,
    fault: Option<Error>,
}

impl RoutineFinder {
    fn note(&mut self, name: &ObjectName) -> ControlFlow<()> {
        match routine(name) {
            Ok(found) => self.routines.extend(found),
            Err(fault) => self.fault = Some(fault),
        }
        if self.fault.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

impl Visitor for RoutineFinder {
    type Break = ();

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<()> {
        match expression {
            Expr::Function(function) => self.note(&function.name),
            _ => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        match factor {
            TableFactor::Table { name, args: Some(_), .. } | TableFactor::Function { name, .. } => self.note(name),
            _ => ControlFlow::Continue(()),
        }
    }
}

pub(super) fn misplaced(routine: &Routine, with: &str) -> Error {
    if routine.is_dequeue() {
        return would_hide_messages(with);
    }
    Error::unsupported(
        format!("{routine} cannot be combined with {with}"),
        format!("Call it in the select list of the outermost query: SELECT {routine}(...) FROM ..."),
    )
}

pub(super) fn would_hide_messages(with: &str) -> Error {
    Error::unsupported(
        format!("a dequeue cannot be combined with {with}, since a removed message could go unseen"),
        DEQUEUE_HINT,
    )
}
