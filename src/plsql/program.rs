//! A compiled block: instructions on a stack, on which the variables of each running routine lie too.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use pgaq_storage::PayloadType;
use pgaq_values::functions::Function;
use pgaq_values::{Type, Value};

use super::builtins::{Builtin, BuiltinProcedure};
use super::data::{BinaryOperator, CollectionType, Datum, Method, RecordType, Ty};
use super::host::TransactionControl;
use super::raised::Exception;
use super::syntax::Offset;
use crate::packages::Invocation;

/// An index into [`Program::code`].
pub type CodeAddress = usize;

pub struct Program {
    /// The text that offsets refer to.
    pub text: String,
    pub code: Vec<Instruction>,
    /// One for each instruction.
    pub sites: Vec<Site>,
    /// The first is the block itself.
    pub routines: Vec<LocalRoutine>,
    pub handlers: Vec<Handlers>,
    /// Binds are the first variables of the block.
    pub binds: usize,
    pub assigns_binds: bool,
    /// The weight of its initial values.
    pub constant_bytes: usize,
    /// The catalog that it was compiled against, if it looked anything up there.
    pub catalog_version: Option<u64>,
}

#[derive(Clone, Copy)]
pub struct Site {
    /// The start of the statement.
    pub at: Offset,
    /// The nearest EXCEPTION section around it in the same routine.
    pub handlers: Option<u32>,
}

#[derive(Clone, Copy, Default)]
pub struct LocalRoutine {
    pub entry: CodeAddress,
    /// How many routines it is declared within.
    pub level: usize,
    pub variables: usize,
}

/// One EXCEPTION section.
#[derive(Default)]
pub struct Handlers {
    /// An empty list is OTHERS.
    pub cases: Vec<(Vec<Exception>, CodeAddress)>,
    pub outer: Option<u32>,
    /// How many handlers of the same routine it lies within.
    pub depth: usize,
}

/// A variable of the latest running routine of a level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VariableSlot {
    pub level: u32,
    pub index: u32,
    /// It holds the place on the stack of the variable that it stands for, as a NOCOPY parameter does.
    pub is_alias: bool,
}

#[derive(Clone, Debug)]
pub enum PathStep {
    Field(usize),
    /// A field of a query's row, or of an object in one.
    Column(String),
    /// Its subscript is on the stack.
    Element,
}

/// A variable, or a part of one, that can be assigned.
#[derive(Clone, Debug)]
pub struct Place {
    pub slot: VariableSlot,
    pub name: String,
    pub ty: Ty,
    pub not_null: bool,
    pub path: Vec<PathStep>,
}

pub fn subscript_count(path: &[PathStep]) -> usize {
    path.iter().filter(|step| matches!(step, PathStep::Element)).count()
}

/// Operands are taken from the stack, where the last one listed is on top.
pub enum Instruction {
    Push(Datum),
    Pop,
    Load(VariableSlot),
    /// Leaves the variable's place on the stack, for an alias.
    Locate(VariableSlot),
    /// Stores a value as it is.
    Set(VariableSlot),
    /// Takes the subscripts, then the method's argument if it has one. Without a slot the value itself lies below them.
    Read {
        slot: Option<VariableSlot>,
        path: Box<[PathStep]>,
        method: Option<(Method, bool)>,
    },
    /// Takes the subscripts and the value.
    Store(Box<Place>),
    /// `v := v || value`, for a variable of at most this many bytes.
    Append(Box<Place>, usize),
    /// Takes the subscripts and this many arguments.
    Modify(Box<Place>, Method, usize),
    /// The same, for a method of an object or a procedure on a LOB.
    Change(Box<Place>, &'static BuiltinProcedure, usize),
    Convert(Ty),
    Cast(Type),
    Negate,
    Not,
    IsNull,
    Binary(BinaryOperator),
    /// Takes the trailing blanks off the top two values, as comparing CHARs does.
    Unpad,
    /// DECODE's equality, in which NULL equals NULL.
    Same,
    /// AND and OR: the result if either side has this value.
    Logic(bool),
    Like {
        has_escape: bool,
    },
    NewRecord(Arc<RecordType>, Box<[usize]>),
    NewCollection(Arc<CollectionType>, usize),
    Builtin(&'static Builtin, usize),
    Shared(&'static Function, usize),
    Jump(CodeAddress),
    /// Takes a condition, and jumps unless it is TRUE.
    JumpUnless(CodeAddress),
    /// Jumps if the top has this value, and leaves it there.
    JumpIfKept(bool, CodeAddress),
    /// Jumps if the top is not NULL, and otherwise takes it.
    JumpIfValue(CodeAddress),
    /// Takes both bounds. The counter's last value is kept in the variable after it.
    StartRange {
        counter: VariableSlot,
        reverse: bool,
        empty: CodeAddress,
    },
    NextInRange {
        counter: VariableSlot,
        body: CodeAddress,
    },
    /// Takes the arguments, which go to the routine's variables of these indexes.
    Call {
        routine: usize,
        given: Box<[usize]>,
    },
    /// Leaves this many values: the result, then the OUT parameters.
    Return(usize),
    /// Takes the subscripts of all the places, a result if there is one, and a value for each place. Leaves the result.
    Receive {
        places: Box<[Place]>,
        keeps_result: bool,
    },
    Raise(Exception, Box<str>),
    Fail(pgaq_values::Error),
    Reraise,
    /// Leaves all handlers of this routine but so many.
    LeaveHandlers(usize),
    Cursor(VariableSlot, CursorAttribute),
    /// `SQL%ROWCOUNT`.
    RowCount,
    CountOneRow,
    /// With `true`, it must be open.
    Close(VariableSlot, bool),
    Invoke(Box<PackageCall>),
    Effect(Box<Effect>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CursorAttribute {
    Found,
    IsOpen,
    RowCount,
}

/// The instructions that may wait, apart from calls of the packages.
pub enum Effect {
    /// Takes a text. `true` ends the line.
    Output(bool),
    /// Takes a buffer size, which does not matter.
    EnableOutput(bool),
    /// Takes seconds.
    Sleep,
    Transaction(TransactionControl),
    /// Leaves a row of NULLs with the query's columns.
    Describe(String),
    /// Takes the subscripts of the targets, and the query's variables.
    Select(Query, Targets),
    /// Takes the query's variables, and whether a FOR loop is opening it.
    Open(VariableSlot, Query),
    /// Takes the subscripts of the targets, and the limit if there is one.
    Fetch {
        cursor: VariableSlot,
        into: Targets,
        has_limit: bool,
    },
    /// Takes the subscripts of the targets and of the OUT binds, the text, and a value for each bind.
    Execute {
        into: Option<Targets>,
        binds: usize,
        outs: Vec<(usize, Place)>,
    },
}

/// A call of a routine of the packages. It takes the subscripts of the OUT arguments, then the computed ones.
pub struct PackageCall {
    pub invocation: Invocation,
    pub arguments: Vec<ValueSource>,
    /// The position and declared type of each OUT argument, for which `places` has the variable.
    pub outs: Vec<(usize, Ty)>,
    pub places: Vec<Place>,
    pub keeps_result: bool,
    /// Unless the payload is a RAW variable: the position of the queue's name, and the type that the queue must have.
    pub typed: Option<(usize, PayloadType)>,
}

/// Where a value for SQL or the packages comes from.
pub enum ValueSource {
    Computed,
    Fixed(Value),
    /// As the client sent it, since a payload is read by its declared type.
    Bind(usize),
}

pub struct Targets {
    pub places: Vec<Place>,
    pub form: TargetForm,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TargetForm {
    Columns,
    /// One record takes the whole row.
    Row,
    BulkColumns,
    BulkRows,
}

/// SQL with a block's variables in it.
pub struct Query {
    pub fragments: Vec<Fragment>,
    /// The tables and functions that it reads, whose columns hide variables of the same name.
    pub relations: Vec<Range<usize>>,
    /// Found at the first run that succeeds. A relation's columns never change.
    pub hidden: OnceLock<Vec<String>>,
}

pub enum Fragment {
    Text(String),
    /// `name` is set where a column could be meant instead.
    Variable {
        input: ValueSource,
        name: Option<String>,
    },
}
