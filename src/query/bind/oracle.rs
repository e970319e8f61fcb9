//! `sysdate - 7`, ROWNUM and `decode`, as SQL from Oracle has them. PostgreSQL has none, so no answer of its changes.

use pgaq_values::{Error, Interval, Result, Type};

use super::Binder;
use super::scope::Clause;
use crate::schema::payload::PayloadForm;
use crate::syntax::recurse;
use crate::tree::relation::Relation;
use crate::tree::scalar::{Comparison, Op, Scalar, Test};

/// Whether it is `sysdate`, `systimestamp` or a payload's date, perhaps truncated or moved.
fn is_sysdate(mut scalar: &Scalar) -> bool {
    loop {
        match (scalar.op(), scalar.arguments()) {
            (Op::Call(function), []) => return matches!(function.name, "sysdate" | "systimestamp"),
            (Op::Part(part), _) => return matches!(part.form, PayloadForm::Declared(_)) && is_moment(scalar),
            (Op::Cast, [first]) if is_moment(scalar) => scalar = first,
            (Op::Call(function), [first, ..]) if is_moment(scalar) && matches!(function.name, "+" | "-" | "trunc") => {
                scalar = first
            }
            _ => return false,
        }
    }
}

fn is_moment(scalar: &Scalar) -> bool {
    matches!(scalar.ty(), Type::Timestamp | Type::Timestamptz)
}

/// Oracle and PostgreSQL read a position below 1 differently, so a rule that has one could skip messages with no error.
pub(super) fn check_position(position: &Scalar) -> Result<()> {
    match position.op() {
        Op::Constant(value) if value.as_i64().is_some_and(|position| position < 1) => Err(Error::unsupported(
            "in a condition, substr must start at position 1 or later",
            "Write left(text, n) for the first characters, and right(text, n) for the last.",
        )),
        _ => Ok(()),
    }
}

fn misplaced_rownum() -> Error {
    let hint = "Write WHERE ... AND rownum <= n, or use LIMIT or row_number() OVER ().";
    Error::unsupported("ROWNUM is supported only as an upper limit in WHERE", hint)
}

impl Binder<'_> {
    pub(super) fn rownum(&mut self) -> Result<Scalar> {
        if self.level().clause != Clause::Plain("WHERE") {
            return Err(misplaced_rownum());
        }
        let fresh = self.attribute(Type::Numeric);
        Ok((*self.level().rownum.get_or_insert(fresh)).into())
    }

    /// Removes `rownum <= n` and its like from a WHERE, and gives the most rows that each lets through.
    pub(super) fn take_rownum_limits(
        &mut self,
        conjuncts: &mut Vec<Scalar>,
        sources: &[Relation],
    ) -> Result<Vec<Scalar>> {
        let Some(rownum) = self.level().rownum else { return Ok(Vec::new()) };
        let tests: Vec<_> = conjuncts.extract_if(.., |test| test.columns().contains(&rownum.id)).collect();
        let varies = |bound: &Scalar| bound.columns().contains(&rownum.id) || sources.iter().any(|it| bound.reads(it));
        let count = |test: Scalar| {
            let (Op::Test(Test::Compare(comparison)), [left, bound]) = (test.op(), test.arguments()) else {
                return Err(misplaced_rownum());
            };
            let count = match comparison {
                _ if left.as_column() != Some(rownum.id) || varies(bound) => {
                    return Err(misplaced_rownum());
                }
                Comparison::LessOrEqual => self.call("floor", vec![bound.clone()])?,
                Comparison::Less => {
                    let above = self.call("ceil", vec![bound.clone()])?;
                    self.call("-", vec![above, Scalar::of(1)])?
                }
                // Oracle numbers only the rows that pass, so `rownum = 1` gives one row and `rownum = 2` gives none.
                Comparison::Equal => {
                    let is_first = self.operator("=", bound.clone(), Scalar::of(1))?;
                    self.convert(is_first, Type::Int4)?
                }
                _ => return Err(misplaced_rownum()),
            };
            let bounds = vec![self.convert(count, Type::Int8)?, Scalar::of(0i64)];
            self.call("greatest of", bounds)
        };
        tests.into_iter().map(count).collect()
    }

    /// `decode(value, search, result, ... [, default])`, in which NULL matches NULL.
    pub(super) fn decode(&mut self, mut arguments: Vec<Scalar>) -> Result<Scalar> {
        let value = self.settle(arguments.remove(0))?;
        self.once(value, |binder, value| {
            let (arms, default) = arguments.as_chunks::<2>();
            let mut conditions = Vec::new();
            for [search, _] in arms {
                let differs = binder.is_distinct(value.clone(), search.clone())?;
                conditions.push(binder.negate_if(true, differs)?);
            }
            let results = arms.iter().map(|[_, result]| result.clone()).collect();
            binder.choice(conditions, results, default.first().cloned().unwrap_or_else(|| Scalar::null(Type::Unknown)))
        })
    }

    /// What to add to or take from `left`: a number counts days if that is `sysdate`.
    pub(super) fn days_if_after_sysdate(&mut self, left: &Scalar, right: Scalar) -> Result<Scalar> {
        if !right.ty().is_number() || !is_sysdate(left) {
            return Ok(right);
        }
        let days = self.with_fractions(right)?;
        self.call("*", vec![days, Scalar::of(Interval { days: 1, ..Interval::default() })])
    }

    /// Redoes arithmetic so that `1/24` is an hour's worth, and not 0.
    fn with_fractions(&mut self, number: Scalar) -> Result<Scalar> {
        match (number.op(), number.arguments()) {
            (Op::Call(function), operands)
                if matches!(function.name, "+" | "-" | "*" | "/") && operands[0].ty().is_number() =>
            {
                let operands = operands.iter().map(|operand| recurse(|| self.with_fractions(operand.clone())));
                let operands = operands.collect::<Result<_>>()?;
                self.call(function.name, operands)
            }
            (Op::Cast, [whole]) if whole.ty() == Type::Int4 => self.with_fractions(whole.clone()),
            _ => self.convert(number, Type::Float8),
        }
    }
}
