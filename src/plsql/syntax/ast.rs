//! The syntax tree. Names are in lower case. Chains of operators and of `.field(index)` are flat, so the tree is never
//! deeper than the nesting limit.

use std::ops::Range;

use super::Offset;
use crate::plsql::data::{BinaryOperator, Datum};
use crate::plsql::host::TransactionControl;

/// A bind is named by this and its number. No name in a block may start with it.
pub const BIND_PREFIX: char = '$';

#[derive(Clone, Debug)]
pub struct Identifier {
    pub at: Offset,
    pub text: String,
}

#[derive(Debug, Default)]
pub struct Block {
    pub declarations: Vec<Declaration>,
    pub statements: Vec<BlockStatement>,
    pub handlers: Vec<Handler>,
}

#[derive(Debug)]
pub struct Handler {
    /// Empty for OTHERS.
    pub exceptions: Vec<Identifier>,
    pub statements: Vec<BlockStatement>,
}

#[derive(Debug)]
pub struct Declaration {
    pub name: Identifier,
    pub kind: DeclarationKind,
}

#[derive(Debug)]
pub enum DeclarationKind {
    Variable {
        is_constant: bool,
        definition: VariableDefinition,
    },
    Record(Vec<(Identifier, VariableDefinition)>),
    Collection {
        element: TypeName,
        shape: CollectionShape,
    },
    Subtype(TypeName),
    Exception,
    ExceptionInit(i64),
    Cursor {
        parameters: Vec<ParameterDeclaration>,
        query: Sql,
    },
    /// A forward declaration has no body.
    Routine {
        parameters: Vec<ParameterDeclaration>,
        returns: Option<TypeName>,
        body: Option<Block>,
    },
}

#[derive(Debug)]
pub struct VariableDefinition {
    pub ty: TypeName,
    pub not_null: bool,
    pub default: Option<Expr>,
}

#[derive(Debug)]
pub enum CollectionShape {
    Varray(i64),
    Nested,
    Indexed(TypeName),
}

#[derive(Debug)]
pub struct TypeName {
    /// With its qualifiers, or its several words.
    pub name: Identifier,
    pub size: Option<i64>,
    pub scale: Option<i64>,
    pub in_characters: bool,
    pub anchor: Option<Anchor>,
}

impl TypeName {
    pub fn plain(name: Identifier) -> TypeName {
        TypeName { name, size: None, scale: None, in_characters: false, anchor: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    Type,
    Rowtype,
}

#[derive(Debug)]
pub struct ParameterDeclaration {
    pub name: Identifier,
    pub mode: PassingMode,
    pub no_copy: bool,
    pub definition: VariableDefinition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PassingMode {
    In,
    Out,
    InOut,
}

#[derive(Debug)]
pub struct BlockStatement {
    pub at: Offset,
    pub kind: StatementKind,
}

#[derive(Debug)]
pub enum StatementKind {
    Null,
    Assign {
        target: Reference,
        value: Expr,
    },
    Call(Reference),
    Block(Block),
    /// IF has no subject, and an empty ELSE where none is written.
    Choose {
        subject: Option<Expr>,
        arms: Vec<(Expr, Vec<BlockStatement>)>,
        otherwise: Option<Vec<BlockStatement>>,
    },
    Loop {
        label: Option<String>,
        kind: Box<Iteration>,
        statements: Vec<BlockStatement>,
    },
    Leave {
        continues: bool,
        label: Option<Identifier>,
        when: Option<Expr>,
    },
    Return(Option<Expr>),
    Raise(Option<Identifier>),
    Transaction(TransactionControl),
    /// `from_dual` is the select list, if that is all there is to the query.
    Select {
        query: Sql,
        into: IntoClause,
        from_dual: Option<Vec<Expr>>,
    },
    Open(Reference),
    Fetch {
        cursor: Identifier,
        into: IntoClause,
        limit: Option<Expr>,
    },
    Close(Identifier),
    Execute {
        text: Expr,
        into: Option<IntoClause>,
        using: Vec<(PassingMode, Expr)>,
    },
}

#[derive(Debug)]
pub enum Iteration {
    Forever,
    While(Expr),
    Range { counter: Identifier, reverse: bool, low: Expr, high: Expr },
    Query { row: Identifier, query: Sql },
    Cursor { row: Identifier, cursor: Reference },
}

#[derive(Debug)]
pub struct IntoClause {
    pub is_bulk: bool,
    pub places: Vec<Reference>,
}

/// A query, as the tokens before and after its INTO clause.
#[derive(Debug)]
pub struct Sql(pub [Range<usize>; 2]);

#[derive(Debug)]
pub struct Expr {
    pub at: Offset,
    pub kind: Term,
}

impl Expr {
    pub fn call(head: Identifier, values: Vec<Expr>) -> Expr {
        let (at, arguments) = (head.at, values.into_iter().map(|value| Argument { name: None, value }).collect());
        Expr { at, kind: Term::Reference(Reference { head, suffixes: vec![Suffix::Arguments(arguments)] }) }
    }
}

#[derive(Debug)]
pub enum Term {
    Literal(Datum),
    Reference(Reference),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    /// Each step applies to the result of all before it.
    Chain(Box<Expr>, Vec<ChainStep>),
    Case {
        subject: Option<Box<Expr>>,
        arms: Vec<(Expr, Expr)>,
        otherwise: Option<Box<Expr>>,
    },
    Cast(Box<Expr>, Box<TypeName>),
    Array(Vec<Expr>),
}

#[derive(Debug)]
pub enum ChainStep {
    Binary(BinaryOperator, Expr),
    And(Expr),
    Or(Expr),
    IsNull,
    IsJson,
    Like(Expr, Option<Expr>),
    Between(Expr, Expr),
    In(Vec<Expr>),
    /// Negates the test before it.
    Not,
    /// PostgreSQL's `::type`.
    Cast(pgaq_values::Type),
}

/// A variable, constant or call, with whatever follows it: `props(i).priority`.
#[derive(Debug)]
pub struct Reference {
    pub head: Identifier,
    pub suffixes: Vec<Suffix>,
}

#[derive(Debug)]
pub enum Suffix {
    Member(Identifier),
    Arguments(Vec<Argument>),
    /// `%FOUND` and its like.
    Attribute(Identifier),
}

#[derive(Debug)]
pub struct Argument {
    pub name: Option<Identifier>,
    pub value: Expr,
}
