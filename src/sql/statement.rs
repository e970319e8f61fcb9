//! What a statement asks for, before any name in it is looked up.

use std::fmt;

use pgaq_values::{Error, Type, Value};
use sqlparser::ast;

#[derive(Debug)]
pub enum Statement {
    /// A query or a routine call.
    Sql(Box<ast::Statement>),
    Command(SqlCommand),
    /// `None` shows every setting.
    Show(Option<String>),
    Prepare {
        name: String,
        types: Vec<Type>,
        body: Box<ast::Statement>,
    },
    Execute {
        name: String,
        arguments: Vec<ExecuteArgument>,
    },
    Declare {
        cursor: CursorDeclaration,
        query: Box<ast::Statement>,
    },
    Fetch(FetchStatement),
    Copy {
        query: Box<ast::Statement>,
        options: CopyOptions,
    },
    /// Valid in PostgreSQL but not offered here. Unlike a syntax error, it lets the statements before it run.
    Refused(Error),
}

/// A statement that returns no rows and needs no binding. Where a name is optional, `None` means all.
#[derive(Debug, PartialEq)]
pub enum SqlCommand {
    Begin {
        modes: TransactionModes,
        tag: &'static str,
    },
    Commit {
        chain: bool,
    },
    Rollback {
        chain: bool,
    },
    Savepoint(String),
    Release(String),
    RollbackTo(String),
    PrepareTransaction(String),
    FinishPrepared {
        gid: String,
        commit: bool,
    },
    SetTransaction(TransactionModes),
    SetSessionCharacteristics(TransactionModes),
    /// A value of `None` is DEFAULT.
    Set {
        name: String,
        value: Option<String>,
        local: bool,
    },
    Reset(Option<String>),
    DiscardAll,
    Deallocate(Option<String>),
    Close(Option<String>),
    Listen(String),
    Unlisten(Option<String>),
    Notify {
        channel: String,
        payload: String,
    },
    Role(RoleCommand),
    /// It concerns something that pgaq never has, such as temporary tables, so only its tag is left.
    Nothing(&'static str),
}

impl SqlCommand {
    /// Whether it may run in a transaction that has failed.
    pub fn ends_failure(&self) -> bool {
        matches!(
            self,
            SqlCommand::Commit { .. }
                | SqlCommand::Rollback { .. }
                | SqlCommand::RollbackTo(_)
                | SqlCommand::PrepareTransaction(_)
        )
    }
}

#[derive(Debug, PartialEq)]
pub enum RoleCommand {
    Create {
        name: String,
        change: RoleAttributes,
    },
    /// With no name, it is the session's own role.
    Alter {
        name: Option<String>,
        change: RoleAttributes,
    },
    Drop {
        names: Vec<String>,
        if_exists: bool,
    },
}

/// `None` leaves an option as it is.
#[derive(Debug, Default, PartialEq)]
pub struct RoleAttributes {
    pub superuser: Option<bool>,
    pub password: Option<Option<Password>>,
}

#[derive(PartialEq)]
pub struct Password(pub String);

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TransactionModes {
    pub isolation: Option<Isolation>,
    pub read_only: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Isolation {
    ReadUncommitted,
    #[default]
    ReadCommitted,
    RepeatableRead,
}

impl Isolation {
    pub fn from_name(name: &str) -> Option<Result<Isolation, Error>> {
        if name.eq_ignore_ascii_case("serializable") {
            return Some(Err(Error::unsupported(
                "isolation level SERIALIZABLE is not supported",
                "Use READ COMMITTED or REPEATABLE READ. At either, a message goes to one transaction only.",
            )));
        }
        let all = [Isolation::ReadUncommitted, Isolation::ReadCommitted, Isolation::RepeatableRead];
        all.into_iter().find(|level| level.name().eq_ignore_ascii_case(name)).map(Ok)
    }

    pub fn name(self) -> &'static str {
        match self {
            Isolation::ReadUncommitted => "read uncommitted",
            Isolation::ReadCommitted => "read committed",
            Isolation::RepeatableRead => "repeatable read",
        }
    }
}

/// An argument of EXECUTE.
#[derive(Debug)]
pub enum ExecuteArgument {
    Literal(Value),
    /// Any other expression, as a SELECT of it.
    Computed(Box<ast::Statement>),
}

#[derive(Debug)]
pub struct CursorDeclaration {
    pub name: String,
    pub binary: bool,
    pub hold: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FetchStatement {
    pub cursor: String,
    /// `None` is ALL.
    pub rows: Option<usize>,
    /// MOVE, which passes over the rows.
    pub skips: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CopyOptions {
    pub csv: bool,
    pub header: bool,
    pub delimiter: char,
    pub null: String,
    pub quote: char,
    pub escape: char,
    pub force_quote: ForceQuote,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ForceQuote {
    All,
    Columns(Vec<String>),
}
