//! A statement that is parsed and bound.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use pgaq_query::Plan;
use pgaq_values::{Column, Error, Result, Type, Value};

use crate::memory::{Charge, MemoryAccount, weight};
use crate::packages::RoutineCall;
use crate::sql::{CopyOptions, CursorDeclaration, FetchStatement, SqlCommand};

/// What a token takes once its statement is bound. It is measured on long lists.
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

#[expect(
    clippy::large_enum_variant,
    reason = "it only lives inside a PreparedStatement, and calls are the common case"
)]
pub(super) enum StatementAction {
    Empty,
    /// Part of a PL/SQL block, or all of one. It is only kept here: the owner joins the pieces and runs the block.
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
    /// `tokens` is how many of them `action` was bound from.
    pub(super) fn new(
        text: &str,
        declared: &[Type],
        action: StatementAction,
        tokens: usize,
        memory: &MemoryAccount,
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
        let charge = memory.charge_if_large(bytes)?;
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

    /// Holds a piece of a block, so that it can be named and given values like any statement.
    pub fn piece(text: &str, declared: &[Type], memory: &MemoryAccount) -> Result<Arc<PreparedStatement>> {
        PreparedStatement::new(text, declared, StatementAction::Piece, 0, memory)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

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

    /// Whether nothing says what type a parameter has. Nothing is inferred for a block, so that is so of an undeclared
    /// one there, until `describe_parameters` has called it text.
    pub fn is_untyped(&self, index: usize) -> bool {
        self.is_piece() && self.text_type(index) == Type::Unknown && !self.was_described.load(Ordering::Relaxed)
    }

    /// The type by which a parameter that is given as text is read. A routine must know that none was declared, because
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

    /// The command tag of a statement that gives rows.
    pub fn rows_tag(&self) -> &'static str {
        match &self.action {
            StatementAction::Call(call) if !call.is_select() => "CALL",
            StatementAction::Show { .. } => "SHOW",
            _ => "SELECT",
        }
    }

    pub fn as_call(&self) -> Option<&RoutineCall> {
        if let StatementAction::Call(call) = &self.action { Some(call) } else { None }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self.action, StatementAction::Empty)
    }

    pub fn is_piece(&self) -> bool {
        matches!(self.action, StatementAction::Piece)
    }

    /// Whether the values of its parameters outlast its run, as those of a cursor or of a block's piece do.
    pub fn keeps_parameters(&self) -> bool {
        matches!(self.action, StatementAction::Piece | StatementAction::Declare { .. })
    }

    /// Fails unless `given` values are enough for its parameters.
    pub fn check_parameters(&self, given: usize) -> Result<()> {
        (self.parameters.len() <= given).ok_or_else(|| Error::no_parameter(self.parameters.len()))
    }

    pub fn runs_in_failed_transaction(&self) -> bool {
        match &self.action {
            StatementAction::Empty | StatementAction::Piece => true,
            StatementAction::Command(command) => command.ends_failure(),
            _ => false,
        }
    }
}
