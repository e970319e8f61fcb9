//! A statement that is parsed and bound, and the way from text to one.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use pgaq_query::Plan;
use pgaq_values::limits::MAX_COLUMNS;
use pgaq_values::{Column, Error, Kind, Result, Type, Value};
use sqlparser::ast;

use super::Executor;
use crate::blocking::{block_in_place_if, is_long};
use crate::memory::{Charge, weight};
use crate::packages::RoutineCall;
use crate::settings;
use crate::sql::{
    self, CallTemplate, CopyOptions, CursorDeclaration, ExecuteArgument, FetchStatement, SqlCommand, Statement,
};

/// What a token takes while its statement is parsed and bound, and from then on. Both are measured on long lists.
const PARSING_TOKEN_BYTES: usize = 1000;
const BOUND_TOKEN_BYTES: usize = 256;

pub struct PreparedStatement {
    pub(super) text: String,
    /// As the client gave them, with `Unknown` where it left a type open.
    pub(super) declared: Vec<Type>,
    parameters: Vec<Type>,
    was_described: AtomicBool,
    pub(super) action: StatementAction,
    /// About how much memory it takes.
    bytes: usize,
    /// A large statement pays for itself. A small one is paid for by whatever keeps it beyond its run.
    charge: Option<Charge>,
}

#[expect(clippy::large_enum_variant, reason = "it only lives inside a Prepared, and calls are the common case")]
pub(super) enum StatementAction {
    Empty,
    /// Part of a PL/SQL block, or all of one.
    Piece,
    Command(SqlCommand),
    Call(RoutineCall),
    Query(Plan),
    Show {
        name: Option<String>,
        columns: Vec<Column>,
    },
    /// A call whose literals were lifted out of its text.
    Inlined {
        call: Arc<PreparedStatement>,
        literals: Vec<Value>,
    },
    Prepare {
        name: String,
        body: Arc<PreparedStatement>,
    },
    Execute {
        name: String,
        arguments: Vec<ExecuteOperand>,
    },
    Declare {
        cursor: CursorDeclaration,
        query: Arc<PreparedStatement>,
    },
    Fetch(FetchStatement),
    Copy {
        query: Arc<PreparedStatement>,
        options: CopyOptions,
    },
}

/// An argument of EXECUTE.
pub(super) enum ExecuteOperand {
    Literal(Value),
    Computed(Arc<PreparedStatement>),
}

impl PreparedStatement {
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn uncharged_bytes(&self) -> usize {
        if self.charge.is_some() { 0 } else { self.bytes }
    }

    pub fn parameters(&self) -> &[Type] {
        &self.parameters
    }

    /// The parameters' types, for a client that will encode its values by them.
    pub fn describe_parameters(&self) -> &[Type] {
        self.was_described.store(true, Ordering::Relaxed);
        &self.parameters
    }

    /// The type by which a parameter in binary format is read. Nothing is inferred for a block, so there an undeclared
    /// one is bytes, unless the client has been told that it is text.
    pub fn binary_type(&self, index: usize) -> Type {
        let is_untyped = matches!(self.action, StatementAction::Piece) && self.text_type(index) == Type::Unknown;
        if is_untyped && !self.was_described.load(Ordering::Relaxed) { Type::Bytea } else { self.parameters[index] }
    }

    /// The type by which a parameter in text format is read. A routine must know that its client declared none, because
    /// an untyped payload is not read as bytea.
    pub fn text_type(&self, index: usize) -> Type {
        match &self.action {
            StatementAction::Query(_) => self.parameters[index],
            StatementAction::Declare { query, .. } | StatementAction::Copy { query, .. } => query.text_type(index),
            _ => self.declared.get(index).copied().unwrap_or(Type::Unknown),
        }
    }

    /// The columns of the rows that it makes itself.
    pub fn columns(&self) -> Option<&[Column]> {
        match &self.action {
            StatementAction::Call(call) => call.columns(),
            StatementAction::Query(plan) => Some(plan.columns()),
            StatementAction::Show { columns, .. } => Some(columns),
            _ => None,
        }
    }

    pub(super) fn runs_in_failed_transaction(&self) -> bool {
        match &self.action {
            StatementAction::Empty | StatementAction::Piece => true,
            StatementAction::Command(command) => command.ends_failure(),
            _ => false,
        }
    }
}

impl Executor {
    /// `tokens` is how many of them `action` was bound from.
    pub(super) fn prepared(
        &self,
        text: &str,
        declared: &[Type],
        action: StatementAction,
        tokens: usize,
    ) -> Result<Arc<PreparedStatement>> {
        let mut parameters = match &action {
            StatementAction::Call(call) => call.parameters(),
            StatementAction::Query(plan) => plan.parameters(),
            StatementAction::Declare { query, .. } | StatementAction::Copy { query, .. } => query.parameters(),
            _ => &[],
        }
        .to_vec();
        let unused = declared.iter().skip(parameters.len());
        parameters.extend(unused.map(|&ty| if ty == Type::Unknown { Type::Text } else { ty }));
        let mut bytes =
            size_of::<PreparedStatement>() + 2 * (text.len() + size_of_val(&*parameters)) + tokens * BOUND_TOKEN_BYTES;
        if let StatementAction::Inlined { call, literals } = &action {
            bytes += call.uncharged_bytes() + weight(literals);
        }
        let charge = self.memory().charge_if_large(bytes)?;
        let (text, declared) = (text.to_owned(), declared.to_vec());
        Ok(Arc::new(PreparedStatement {
            text,
            declared,
            parameters,
            was_described: false.into(),
            action,
            bytes,
            charge,
        }))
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
            // A short statement is done with before its thread takes another connection's.
            let bytes = if is_long(statement) { tokens * PARSING_TOKEN_BYTES + 3 * statement.len() } else { 0 };
            let _parsing = self.memory().charge_if_large(bytes)?;
            bind(sql::parse(text, range)?, tokens)
        })
    }

    /// Prepares the one statement, or none, that `text` holds from `start` on.
    pub(super) fn prepare(&mut self, text: &str, start: usize, declared: &[Type]) -> Result<Arc<PreparedStatement>> {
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
    pub(super) fn prepare_range(
        &mut self,
        text: &str,
        range: Range<usize>,
        declared: &[Type],
    ) -> Result<(Arc<PreparedStatement>, Vec<Value>)> {
        self.statements.cache.validate(self.settings().formatting, self.instance.engine.catalog_version());
        let statement = &text[range.clone()];
        if let Some(prepared) = self.statements.cache.get(statement, declared) {
            return Ok((prepared, Vec::new()));
        }
        if declared.is_empty() {
            let inlined = self.template.lift(statement).and_then(|literals| {
                let cached = self.statements.cache.get(&self.template.text, &self.template.types);
                Some((cached.or_else(|| self.bind_template())?, literals))
            });
            self.template.trim();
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
            self.statements.cache.insert(&prepared);
        }
        Ok((prepared, Vec::new()))
    }

    /// Whether a statement parses. One that is cached does.
    pub(super) fn check_syntax(&mut self, text: &str, range: Range<usize>) -> Result<()> {
        let (statement, cache) = (&text[range.clone()], &self.statements.cache);
        let is_known = cache.get(statement, &[]).is_some()
            || (self.template.lift(statement).is_some()
                && cache.get(&self.template.text, &self.template.types).is_some());
        self.template.trim();
        if is_known { Ok(()) } else { self.parse_then(text, range, |_, _| Ok(())) }
    }

    /// Binds the latest template. If that fails, the statement is bound as written, so that its error speaks of its text.
    fn bind_template(&mut self) -> Option<Arc<PreparedStatement>> {
        let CallTemplate { text, types } = &self.template;
        let bound = self.parse_then(text, 0..text.len(), |parsed, tokens| match parsed {
            Statement::Sql(tree) => Ok(self.bind_call(&tree, types)?.zip(Some(tokens))),
            _ => Ok(None),
        });
        let (call, tokens) = bound.ok()??;
        let prepared = self.prepared(text, types, StatementAction::Call(call), tokens).ok()?;
        self.statements.cache.insert(&prepared);
        Some(prepared)
    }

    fn bind_statement(
        &self,
        statement: Statement,
        text: &str,
        declared: &[Type],
        tokens: usize,
    ) -> Result<StatementAction> {
        if !matches!(statement, Statement::Command(_)) {
            self.check_not_failed()?;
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
        let (activity, began, now) = (&self.activity, self.transaction.started, self.statement_start);
        let call = RoutineCall::bind(tree, declared, &self.instance.queries, &|| activity.environment(began, now))?;
        check_width(call.as_ref().and_then(RoutineCall::columns).unwrap_or_default())?;
        Ok(call)
    }

    fn plan(&self, tree: &ast::Statement, declared: &[Type]) -> Result<StatementAction> {
        let ast::Statement::Query(query) = tree else {
            return Err(Error::unsupported("this statement is not supported", "Use SELECT, or CALL a routine."));
        };
        let plan = self.instance.queries.plan(query, declared, &self.environment())?;
        check_width(plan.columns())?;
        Ok(StatementAction::Query(plan))
    }

    fn bind_operand(&self, tree: &ast::Statement) -> Result<Arc<PreparedStatement>> {
        let operand = self.prepared("", &[], self.plan(tree, &[])?, 0)?;
        check_no_parameters(&operand)?;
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
}

/// For a statement that came with no way to bind values.
pub(super) fn check_no_parameters(prepared: &PreparedStatement) -> Result<()> {
    match prepared.parameters.len() {
        0 => Ok(()),
        highest => Err(Error::no_parameter(highest)),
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
