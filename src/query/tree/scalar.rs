//! A bound expression: typed, with every name resolved and every conversion written out.

use std::cmp::Ordering;
use std::ops::BitOr;
use std::sync::Arc;

use pgaq_values::{Result, Type, Value};

use super::function::SqlFunction;
use super::relation::{Relation, RelationAttribute};
use crate::schema::payload::PayloadPart;
use crate::syntax::recurse;

/// Names a column throughout one statement. A column that the current row lacks belongs to an outer query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ColumnId(pub(crate) usize);

/// What evaluating something may involve. The traits of a whole include those of its parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Traits(u8);

impl Traits {
    pub(crate) const NONE: Traits = Traits(0);
    pub(crate) const FALLIBLE: Traits = Traits(1);
    /// Each evaluation counts: the result varies, or there is a side effect.
    pub(crate) const VOLATILE: Traits = Traits(2);
    pub(crate) const CLOCK: Traits = Traits(4);
    /// Needs the session or a snapshot, which a condition lacks.
    pub(crate) const SESSION: Traits = Traits(8);
    /// Must not run on a thread that serves connections.
    pub(crate) const SLOW: Traits = Traits(16);
    /// Reads the catalog, which shows each role its own part. A condition has no role.
    pub(crate) const CATALOG: Traits = Traits(32);

    /// Whether it has any of `these`.
    pub(crate) fn has(self, these: Traits) -> bool {
        self.0 & these.0 != 0
    }
}

impl BitOr for Traits {
    type Output = Traits;

    fn bitor(self, other: Traits) -> Traits {
        Traits(self.0 | other.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    const SYMBOLS: [(&str, Comparison); 6] = [
        ("=", Comparison::Equal),
        ("<>", Comparison::NotEqual),
        ("<", Comparison::Less),
        ("<=", Comparison::LessOrEqual),
        (">", Comparison::Greater),
        (">=", Comparison::GreaterOrEqual),
    ];

    pub(crate) fn from_symbol(symbol: &str) -> Option<Comparison> {
        Comparison::SYMBOLS.iter().find(|(known, _)| *known == symbol).map(|&(_, comparison)| comparison)
    }

    pub(crate) fn accepts(self, ordering: Ordering) -> bool {
        match self {
            Comparison::Equal => ordering.is_eq(),
            Comparison::NotEqual => ordering.is_ne(),
            Comparison::Less => ordering.is_lt(),
            Comparison::LessOrEqual => ordering.is_le(),
            Comparison::Greater => ordering.is_gt(),
            Comparison::GreaterOrEqual => ordering.is_ge(),
        }
    }
}

/// A boolean operator on two values.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Test {
    Compare(Comparison),
    /// On two row constructors, where a NULL field can make the answer NULL.
    CompareRows(Comparison),
    Call(&'static SqlFunction),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SubqueryKind {
    Value,
    Exists,
    Array,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Subquery {
    pub(crate) kind: SubqueryKind,
    pub(crate) relation: Relation,
    /// What to take from each row.
    pub(crate) output: Scalar,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Op {
    Constant(Value),
    Parameter(usize),
    Column(ColumnId),
    Call(&'static SqlFunction),
    Cast,
    Test(Test),
    /// Tests the first argument against any or all elements of the second.
    Quantified {
        test: Test,
        all: bool,
    },
    And,
    Or,
    Not,
    IsNull,
    IsDistinct,
    /// Conditions and results in turn, then the ELSE.
    Case,
    Coalesce,
    /// The second argument, in which this column stands for the value of the first.
    Let(ColumnId),
    Array,
    /// With the names of its fields.
    Record(Vec<String>),
    Field(usize),
    /// A value within the payload or the jsonb that its argument gives.
    Part(Arc<PayloadPart>),
    /// An untyped part as the scalar's type, or NULL.
    ReadAs,
    Subquery(Subquery),
}

/// Cloning it is cheap.
#[derive(Clone)]
pub(crate) struct Scalar(Arc<ScalarInner>);

#[derive(Clone)]
struct ScalarInner {
    ty: Type,
    op: Op,
    arguments: Vec<Scalar>,
    traits: Traits,
    columns: Vec<ColumnId>,
    depth: usize,
    size: usize,
    /// Where a run keeps its value, if that is the same for all rows.
    place: Option<usize>,
}

impl Scalar {
    pub(crate) fn new(op: Op, ty: Type, arguments: Vec<Scalar>) -> Scalar {
        let (mut traits, mut columns, mut depth, mut size) = (Traits::NONE, Vec::new(), 0, 1usize);
        match &op {
            Op::Column(id) => columns.push(*id),
            Op::Call(function) | Op::Quantified { test: Test::Call(function), .. } => traits = function.traits,
            Op::Cast if names_object(arguments[0].ty()) || names_object(ty) => {
                traits = Traits::FALLIBLE | Traits::CATALOG
            }
            Op::Cast if !widens(arguments[0].ty(), ty) => traits = Traits::FALLIBLE,
            Op::Part(_) => traits = Traits::FALLIBLE,
            Op::Subquery(Subquery { relation, output, .. }) => {
                traits = relation.traits() | output.traits() | Traits::FALLIBLE | Traits::SLOW | Traits::SESSION;
                columns.extend(relation.free());
                columns.extend(output.columns().iter().filter(|&&id| !relation.has(id)));
                depth = relation.depth().max(output.depth());
            }
            _ => {}
        }
        for argument in &arguments {
            traits = traits | argument.traits();
            columns.extend(argument.columns());
            depth = depth.max(argument.depth());
            size = size.saturating_add(argument.size());
        }
        columns.sort_unstable();
        columns.dedup();
        columns.retain(|&id| !matches!(op, Op::Let(own) if own == id));
        Scalar(Arc::new(ScalarInner { ty, op, arguments, traits, columns, depth: depth + 1, size, place: None }))
    }

    pub(crate) fn constant(value: Value, ty: Type) -> Scalar {
        Scalar::new(Op::Constant(value), ty, Vec::new())
    }

    pub(crate) fn null(ty: Type) -> Scalar {
        Scalar::constant(Value::Null, ty)
    }

    /// A constant of the value's own type.
    pub(crate) fn of(value: impl Into<Value>) -> Scalar {
        let value = value.into();
        let ty = value.ty();
        Scalar::constant(value, ty)
    }

    pub(crate) fn kept_at(self, place: usize) -> Scalar {
        Scalar(Arc::new(ScalarInner { place: Some(place), ..Arc::unwrap_or_clone(self.0) }))
    }

    pub(crate) fn ty(&self) -> Type {
        self.0.ty
    }

    pub(crate) fn op(&self) -> &Op {
        &self.0.op
    }

    pub(crate) fn arguments(&self) -> &[Scalar] {
        &self.0.arguments
    }

    pub(crate) fn traits(&self) -> Traits {
        self.0.traits
    }

    /// The columns that it reads, but for those of its own subqueries.
    pub(crate) fn columns(&self) -> &[ColumnId] {
        &self.0.columns
    }

    pub(crate) fn depth(&self) -> usize {
        self.0.depth
    }

    /// How many steps one evaluation may take. A part that is shared counts at each use.
    pub(crate) fn size(&self) -> usize {
        self.0.size
    }

    pub(crate) fn place(&self) -> Option<usize> {
        self.0.place
    }

    /// Tells it from every other scalar of its statement.
    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(crate) fn is_volatile(&self) -> bool {
        self.traits().has(Traits::VOLATILE)
    }

    /// Whether one evaluation can serve for both. Two calls of `random()` are equal, but not the same.
    pub(crate) fn is_same(&self, other: &Scalar) -> bool {
        if self.is_volatile() { self.identity() == other.identity() } else { self == other }
    }

    pub(crate) fn as_column(&self) -> Option<ColumnId> {
        if let Op::Column(id) = self.op() { Some(*id) } else { None }
    }

    /// Whether it reads any column of `relation`.
    pub(crate) fn reads(&self, relation: &Relation) -> bool {
        self.columns().iter().any(|&id| relation.has(id))
    }

    /// The two sides, if it is an equality whose first side passes `first` and whose second passes `second`.
    pub(crate) fn equates(
        &self,
        first: impl Fn(&Scalar) -> bool,
        second: impl Fn(&Scalar) -> bool,
    ) -> Option<(Scalar, Scalar)> {
        let (Op::Test(Test::Compare(Comparison::Equal)), [a, b]) = (self.op(), self.arguments()) else { return None };
        let sides = [(a, b), (b, a)].into_iter().find(|&(a, b)| first(a) && second(b) && !self.is_volatile());
        sides.map(|(a, b)| (a.clone(), b.clone()))
    }

    /// The conditions that must all hold for this one to.
    pub(crate) fn conjuncts(&self) -> Vec<Scalar> {
        match self.op() {
            Op::And => self.arguments().iter().flat_map(Scalar::conjuncts).collect(),
            Op::Constant(Value::Bool(true)) => Vec::new(),
            _ => vec![self.clone()],
        }
    }

    /// Replaces each outermost part that reads a column and for which `replace` gives something.
    pub(crate) fn rewrite(&self, replace: &impl Fn(&Scalar) -> Result<Option<Scalar>>) -> Result<Scalar> {
        if self.columns().is_empty() && !self.is_volatile() {
            return Ok(self.clone());
        }
        if let Some(replacement) = replace(self)? {
            return Ok(replacement);
        }
        let arguments = self.arguments().iter().map(|argument| recurse(|| argument.rewrite(replace)));
        Ok(Scalar::new(self.op().clone(), self.ty(), arguments.collect::<Result<_>>()?))
    }
}

impl From<RelationAttribute> for Scalar {
    fn from(attribute: RelationAttribute) -> Scalar {
        Scalar::new(Op::Column(attribute.id), attribute.ty, Vec::new())
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Scalar) -> bool {
        if let (Op::Constant(Value::Numeric(a)), Op::Constant(Value::Numeric(b))) = (self.op(), other.op()) {
            return a == b && a.fractional_digit_count() == b.fractional_digit_count();
        }
        Arc::ptr_eq(&self.0, &other.0)
            || (self.ty(), self.size()) == (other.ty(), other.size())
                && recurse(|| self.op() == other.op() && self.arguments() == other.arguments())
    }
}

/// Whether a cast to or from it reads the catalog.
fn names_object(ty: Type) -> bool {
    matches!(ty.element().unwrap_or(ty), Type::Regclass | Type::Regnamespace | Type::Regproc | Type::Regrole)
}

/// Whether a cast cannot fail.
fn widens(from: Type, to: Type) -> bool {
    to.is_text()
        || from.is_oid() && to.is_oid()
        || matches!(
            (from, to),
            (Type::Int2, Type::Int4)
                | (Type::Int2 | Type::Int4, Type::Int8 | Type::Oid)
                | (Type::Int2 | Type::Int4 | Type::Int8, Type::Numeric | Type::Float8)
        )
}

/// Whether computing these once costs less than a change of thread would.
pub(crate) fn are_quick(scalars: &[Scalar]) -> bool {
    const MAX_STEPS: usize = 100;
    scalars.iter().map(Scalar::size).sum::<usize>() <= MAX_STEPS
        && !scalars.iter().any(|it| it.traits().has(Traits::SLOW))
}

/// Puts the conditions that cannot fail first, so that they guard the others however the WHERE was written.
pub(crate) fn guards_first(mut conjuncts: Vec<Scalar>) -> Vec<Scalar> {
    conjuncts.sort_by_key(|conjunct| conjunct.traits().has(Traits::FALLIBLE) && !is_plain_comparison(conjunct));
    conjuncts
}

/// A comparison of columns and constants fails for all rows or for none.
fn is_plain_comparison(conjunct: &Scalar) -> bool {
    let is_plain = |side: &Scalar| side.place().is_some() || !side.traits().has(Traits::FALLIBLE);
    matches!(conjunct.op(), Op::Test(_)) && conjunct.arguments().iter().all(is_plain)
}
