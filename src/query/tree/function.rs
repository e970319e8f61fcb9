//! How a function, operator, aggregate or window function is declared.

use std::cmp::Ordering;

use pgaq_values::{Result, Type, Value};

use super::scalar::Traits;
use crate::context::QueryContext;

/// The rows of a set-returning function, made as they are read.
pub(crate) type RowIterator = Box<dyn Iterator<Item = Result<Vec<Value>>> + Send>;

type Compute<T> = Box<dyn Fn(&QueryContext, &[Value]) -> Result<T> + Send + Sync>;

/// The type of a parameter or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TypePattern {
    Exact(Type),
    /// Any type, unrelated to the other parameters.
    Any,
    /// The one type that all of a call's `Element`s and the elements of its `Array`s share.
    Element,
    Array,
}

pub(crate) enum FunctionBody {
    Scalar(Compute<Value>),
    Table(Compute<RowIterator>),
    Aggregate(Fold),
    Window(Ranking),
}

/// Each row's arguments, in the order that the call asks for. There is at least one row.
pub(crate) type CollectedRows = [Vec<Value>];

/// How an aggregate makes one value of many.
#[derive(Clone, Copy)]
pub(crate) enum Fold {
    Count,
    Sum,
    Average,
    /// Keeps the value that compares so with all others.
    Extreme(Ordering),
    Collect(fn(&QueryContext, &CollectedRows) -> Result<Value>),
}

/// A function that only a window can call.
#[derive(Clone, Copy)]
pub(crate) enum Ranking {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile,
    /// Looks back if negative, and ahead if positive.
    Shift(isize),
    First,
    Last,
    Nth,
}

/// One overload. An operator is a function named by its symbol.
pub(crate) struct SqlFunction {
    pub(crate) name: &'static str,
    pub(crate) parameters: Vec<TypePattern>,
    /// Whether the last parameter may be given any number of times, or none.
    pub(crate) variadic: bool,
    pub(crate) returns: TypePattern,
    /// The columns of a set-returning function. One that is unnamed takes the function's name or alias.
    pub(crate) columns: Vec<(&'static str, TypePattern)>,
    /// Whether a NULL argument gives NULL, or no rows, without a call.
    pub(crate) strict: bool,
    pub(crate) traits: Traits,
    pub(crate) body: FunctionBody,
}

pub(crate) fn exact(types: &[Type]) -> Vec<TypePattern> {
    types.iter().copied().map(TypePattern::Exact).collect()
}

impl SqlFunction {
    pub(crate) fn with_body(
        name: &'static str,
        parameters: &[TypePattern],
        returns: TypePattern,
        body: FunctionBody,
    ) -> SqlFunction {
        let (parameters, traits) = (parameters.to_vec(), Traits::FALLIBLE);
        SqlFunction { name, parameters, variadic: false, returns, columns: Vec::new(), strict: true, traits, body }
    }

    /// A strict function that gives the same result for the same arguments throughout a statement.
    pub(crate) fn new(
        name: &'static str,
        parameters: &[Type],
        returns: Type,
        compute: impl Fn(&QueryContext, &[Value]) -> Result<Value> + Send + Sync + 'static,
    ) -> SqlFunction {
        SqlFunction::generic(name, &exact(parameters), TypePattern::Exact(returns), compute)
    }

    pub(crate) fn generic(
        name: &'static str,
        parameters: &[TypePattern],
        returns: TypePattern,
        compute: impl Fn(&QueryContext, &[Value]) -> Result<Value> + Send + Sync + 'static,
    ) -> SqlFunction {
        SqlFunction::with_body(name, parameters, returns, FunctionBody::Scalar(Box::new(compute)))
    }

    /// A set-returning function whose rows are few enough to make at once.
    pub(crate) fn table(
        name: &'static str,
        parameters: &[Type],
        columns: &[(&'static str, Type)],
        compute: impl Fn(&QueryContext, &[Value]) -> Result<Vec<Vec<Value>>> + Send + Sync + 'static,
    ) -> SqlFunction {
        let columns: Vec<_> = columns.iter().map(|&(name, ty)| (name, TypePattern::Exact(ty))).collect();
        SqlFunction::series(name, &exact(parameters), &columns, move |cx, arguments| {
            Ok(Box::new(compute(cx, arguments)?.into_iter().map(Ok)))
        })
    }

    pub(crate) fn series(
        name: &'static str,
        parameters: &[TypePattern],
        columns: &[(&'static str, TypePattern)],
        compute: impl Fn(&QueryContext, &[Value]) -> Result<RowIterator> + Send + Sync + 'static,
    ) -> SqlFunction {
        let returns = if let [(_, only)] = columns { *only } else { TypePattern::Exact(Type::Record) };
        let function = SqlFunction::with_body(name, parameters, returns, FunctionBody::Table(Box::new(compute)));
        SqlFunction { columns: columns.to_vec(), ..function }
    }

    /// It is called with NULL arguments too.
    pub(crate) fn lenient(self) -> SqlFunction {
        SqlFunction { strict: false, ..self }
    }

    pub(crate) fn variadic(self) -> SqlFunction {
        SqlFunction { variadic: true, ..self }
    }

    pub(crate) fn with(self, traits: Traits) -> SqlFunction {
        SqlFunction { traits: self.traits | traits, ..self }
    }

    /// It can wait, or take far longer than its arguments are long.
    pub(crate) fn slow(self) -> SqlFunction {
        self.with(Traits::SLOW)
    }
}

impl PartialEq for SqlFunction {
    fn eq(&self, other: &SqlFunction) -> bool {
        std::ptr::eq(self, other)
    }
}
