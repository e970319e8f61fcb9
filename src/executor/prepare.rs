//! From text to a prepared statement: found in the cache, or else parsed and bound.

use std::ops::Range;
use std::sync::Arc;

use pgaq_query::Environment;
use pgaq_values::limits::MAX_COLUMNS;
use pgaq_values::{Column, Error, Kind, Result, Type, Value};
use sqlparser::ast;

use super::activity::SessionActivity;
use super::prepared::{ExecuteOperand, PreparedStatement, StatementAction};
use super::statements::StatementCache;
use super::transaction::SqlTransaction;
use crate::blocking::{block_in_place_if, is_long};
use crate::packages::RoutineCall;
use crate::settings;
use crate::sql::{self, CallTemplate, ExecuteArgument, SqlCommand, Statement};

/// What a token takes while its statement is parsed and bound. It is measured on long lists.
const PARSING_TOKEN_BYTES: usize = 1000;

/// What preparing a statement needs of its executor.
pub struct Preparer<'a> {
    cache: &'a mut StatementCache,
    activity: &'a Arc<SessionActivity>,
    transaction: &'a SqlTransaction,
}

impl<'a> Preparer<'a> {
    pub(super) fn new(
        cache: &'a mut StatementCache,
        activity: &'a Arc<SessionActivity>,
        transaction: &'a SqlTransaction,
    ) -> Self {
        Preparer { cache, activity, transaction }
    }

    /// Prepares the one statement, or none, that `text` holds from `start` on.
    pub fn prepare(&mut self, text: &str, start: usize, declared: &[Type]) -> Result<Arc<PreparedStatement>> {
        let mut statements = sql::split(text, start);
        let Some(statement) = statements.next() else {
            return self.prepared(text, declared, StatementAction::Empty, 0);
        };
        if statements.next().is_some() {
            return Err(Error::syntax("cannot insert multiple commands into a prepared statement"));
        }
        Ok(match self.prepare_range(text, statement, declared)? {
            (prepared, literals) if literals.is_empty() => prepared,
            (call, literals) => self.prepared(text, declared, StatementAction::Inlined { call, literals }, 0)?,
        })
    }

    /// Returns a statement, and the values of the parameters that stand for its literals.
    pub fn prepare_range(
        &mut self,
        text: &str,
        range: Range<usize>,
        declared: &[Type],
    ) -> Result<(Arc<PreparedStatement>, Vec<Value>)> {
        let formatting = self.activity.backend.settings.lock().effective().formatting;
        self.cache.validate(formatting, self.activity.instance.engine.catalog_version());
        let statement = &text[range.clone()];
        if let Some(prepared) = self.cache.get(statement, declared) {
            return Ok((prepared, Vec::new()));
        }
        if declared.is_empty() {
            let inlined = self.cache.template.lift(statement).and_then(|literals| {
                let cached = self.cache.get(&self.cache.template.text, &self.cache.template.types);
                Some((cached.or_else(|| self.bind_template())?, literals))
            });
            self.cache.template.trim();
            if let Some(inlined) = inlined {
                return Ok(inlined);
            }
        }
        let (action, tokens) = self.parse_then(text, range, |parsed, tokens| {
            Ok((self.bind_statement(parsed, statement, declared, tokens)?, tokens))
        })?;
        let prepared = self.prepared(statement, declared, action, tokens)?;
        // A password is not kept.
        if !matches!(prepared.action, StatementAction::Command(SqlCommand::Role(_))) {
            self.cache.insert(&prepared);
        }
        Ok((prepared, Vec::new()))
    }

    /// Whether a statement parses. One that is cached does.
    pub fn check_syntax(&mut self, text: &str, range: Range<usize>) -> Result<()> {
        let (statement, cache) = (&text[range.clone()], &mut *self.cache);
        let is_known = cache.get(statement, &[]).is_some()
            || (cache.template.lift(statement).is_some()
                && cache.get(&cache.template.text, &cache.template.types).is_some());
        self.cache.template.trim();
        if is_known { Ok(()) } else { self.parse_then(text, range, |_, _| Ok(())) }
    }

    /// Binds the latest template. If that fails, the statement is bound as written, so that its error speaks of its
    /// text.
    fn bind_template(&mut self) -> Option<Arc<PreparedStatement>> {
        let CallTemplate { text, types } = &self.cache.template;
        let bound = self.parse_then(text, 0..text.len(), |parsed, tokens| match parsed {
            Statement::Sql(tree) => Ok(self.bind_call(&tree, types)?.zip(Some(tokens))),
            _ => Ok(None),
        });
        let (call, tokens) = bound.ok()??;
        let prepared = self.prepared(text, types, StatementAction::Call(call), tokens).ok()?;
        self.cache.insert(&prepared);
        Some(prepared)
    }

    /// Parses a statement and hands it to `bind` with its number of tokens, if there is memory for both.
    fn parse_then<T>(
        &self,
        text: &str,
        range: Range<usize>,
        bind: impl FnOnce(Statement, usize) -> Result<T>,
    ) -> Result<T> {
        let statement = &text[range.clone()];
        block_in_place_if(is_long(statement), || {
            let tokens = sql::count_tokens(statement)?;
            // A thread parses one short statement at a time, so those cannot add up and need no charge.
            let bytes = if is_long(statement) { tokens * PARSING_TOKEN_BYTES + 3 * statement.len() } else { 0 };
            let _parsing = self.activity.backend.memory.charge_if_large(bytes)?;
            bind(sql::parse(text, range)?, tokens)
        })
    }

    fn bind_statement(
        &self,
        statement: Statement,
        text: &str,
        declared: &[Type],
        tokens: usize,
    ) -> Result<StatementAction> {
        if !matches!(statement, Statement::Command(_)) {
            self.transaction.check_not_failed()?;
        }
        Ok(match statement {
            Statement::Sql(tree) => self.bind_tree(&tree, declared)?,
            Statement::Command(command) => StatementAction::Command(command),
            Statement::Show(name) => show(name),
            Statement::Prepare { name, types, body } => StatementAction::Prepare {
                name,
                body: self.prepared(text, &types, self.bind_tree(&body, &types)?, tokens)?,
            },
            Statement::Execute { name, arguments } => {
                let mut operands = Vec::with_capacity(arguments.len());
                for argument in arguments {
                    operands.push(match argument {
                        ExecuteArgument::Literal(value) => ExecuteOperand::Literal(value),
                        ExecuteArgument::Computed(tree) => ExecuteOperand::Computed(self.bind_operand(&tree)?),
                    });
                }
                StatementAction::Execute { name, arguments: operands }
            }
            Statement::Declare { cursor, query } => {
                StatementAction::Declare { cursor, query: self.bind_rows(&query, declared, tokens)? }
            }
            Statement::Fetch(fetch) => StatementAction::Fetch(fetch),
            Statement::Copy { query, options } => {
                StatementAction::Copy { query: self.bind_rows(&query, declared, tokens)?, options }
            }
            Statement::Refused(refusal) => return Err(refusal),
        })
    }

    fn bind_tree(&self, tree: &ast::Statement, declared: &[Type]) -> Result<StatementAction> {
        let call = self.bind_call(tree, declared)?;
        call.map_or_else(|| self.plan(tree, declared), |call| Ok(StatementAction::Call(call)))
    }

    fn bind_call(&self, tree: &ast::Statement, declared: &[Type]) -> Result<Option<RoutineCall>> {
        let call = RoutineCall::bind(tree, declared, &self.activity.instance.queries, &self.environment_maker())?;
        check_width(call.as_ref().and_then(RoutineCall::columns).unwrap_or_default())?;
        Ok(call)
    }

    fn plan(&self, tree: &ast::Statement, declared: &[Type]) -> Result<StatementAction> {
        let ast::Statement::Query(query) = tree else {
            return Err(Error::unsupported("this statement is not supported", "Use SELECT, or CALL a routine."));
        };
        let make_environment = self.environment_maker();
        let plan = self.activity.instance.queries.plan(query, declared, &make_environment())?;
        check_width(plan.columns())?;
        Ok(StatementAction::Query(plan))
    }

    fn bind_operand(&self, tree: &ast::Statement) -> Result<Arc<PreparedStatement>> {
        let operand = self.prepared("", &[], self.plan(tree, &[])?, 0)?;
        operand.check_parameters(0)?;
        Ok(operand)
    }

    /// Binds the query of a cursor or of COPY.
    fn bind_rows(&self, tree: &ast::Statement, declared: &[Type], tokens: usize) -> Result<Arc<PreparedStatement>> {
        let query = self.prepared("", declared, self.bind_tree(tree, declared)?, tokens)?;
        match query.columns() {
            Some(_) => Ok(query),
            None => Err(Error::unsupported("a cursor or COPY needs a statement that returns rows", "Use SELECT.")),
        }
    }

    fn prepared(
        &self,
        text: &str,
        declared: &[Type],
        action: StatementAction,
        tokens: usize,
    ) -> Result<Arc<PreparedStatement>> {
        PreparedStatement::new(text, declared, action, tokens, &self.activity.backend.memory)
    }

    /// Makes the statement's environment when it is called. Most calls of routines never need one.
    fn environment_maker(&self) -> impl Fn() -> Environment + Sync + use<'a> {
        let (activity, started, statement_started) =
            (self.activity, self.transaction.started, self.transaction.statement_started);
        move || activity.environment(started, statement_started)
    }
}

fn check_width(columns: &[Column]) -> Result<()> {
    if columns.len() > MAX_COLUMNS {
        return Err(Error::new(Kind::TooManyColumns, format!("target lists can have at most {MAX_COLUMNS} entries")));
    }
    Ok(())
}

fn show(name: Option<String>) -> StatementAction {
    let columns = match &name {
        Some(name) => vec![Column::new(settings::display_name(name), Type::Text)],
        None => ["name", "setting", "description"].map(|name| Column::new(name, Type::Text)).into(),
    };
    StatementAction::Show { name, columns }
}
