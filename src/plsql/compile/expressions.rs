//! Expressions. Each leaves one value on the stack, and has the type that can be known before it runs.

use pgaq_values::Formatting;

use super::Compiler;
use super::calls::package_constant;
use super::scope::Symbol;
use super::types::{check_assignable, mismatch};
use crate::plsql::builtins;
use crate::plsql::data::{BinaryOperator, CollectionType, Datum, Ty, negate};
use crate::plsql::program::{CodeAddress, Instruction, VariableSlot};
use crate::plsql::syntax::Checked;
use crate::plsql::syntax::ast::{ChainStep, Expr, Reference, Suffix, Term};

/// A value that several others are compared with.
pub type Comparand = (VariableSlot, Ty);

impl Compiler<'_> {
    pub(super) fn expression(&mut self, expr: &Expr) -> Checked<Ty> {
        match &expr.kind {
            Term::Literal(value) => {
                self.push(value.clone());
                Ok(literal_type(value))
            }
            Term::Reference(reference) => self.value_of(reference),
            Term::Negate(operand) => self.scalar(operand).map(|_| self.yields(Instruction::Negate, Ty::Any)),
            Term::Not(operand) => self.condition(operand).map(|()| self.yields(Instruction::Not, Ty::Bool)),
            Term::Chain(first, steps) => {
                let ty = self.expression(first)?;
                steps.iter().try_fold(ty, |ty, step| self.chain_step(expr, ty, step))
            }
            Term::Case { subject, arms, otherwise } => self.case(subject.as_deref(), arms, otherwise.as_deref()),
            Term::Cast(operand, ty) => {
                let ty = self.resolve_type(ty)?;
                self.scalar(operand)?;
                Ok(self.yields(Instruction::Convert(ty.clone()), ty))
            }
            Term::Array(items) => {
                items.iter().try_for_each(|item| self.scalar(item).map(drop))?;
                Ok(self.yields(Instruction::NewCollection(CollectionType::sql_array(), items.len()), Ty::Any))
            }
        }
    }

    pub(super) fn yields(&mut self, op: Instruction, ty: Ty) -> Ty {
        self.emit(op);
        ty
    }

    /// An expression that is to be converted to this type.
    pub(super) fn expression_for(&mut self, expr: &Expr, ty: &Ty) -> Checked<()> {
        let given = self.expression(expr)?;
        match (&expr.kind, ty) {
            // psqlODBC writes a bound boolean into the block so.
            (Term::Literal(Datum::Text(digit)), Ty::Bool) if matches!(digit.as_str(), "0" | "1") => {
                self.emit(Instruction::Convert(Ty::Bool));
                Ok(())
            }
            _ => check_assignable(expr.at, &given, ty),
        }
    }

    pub(super) fn scalar(&mut self, expr: &Expr) -> Checked<Ty> {
        let ty = self.expression(expr)?;
        if ty.depth() == 0 { Ok(ty) } else { Err(mismatch(expr.at, &ty, "a scalar")) }
    }

    fn condition(&mut self, expr: &Expr) -> Checked<()> {
        self.expression_for(expr, &Ty::Bool)
    }

    fn chain_step(&mut self, chain: &Expr, left: Ty, step: &ChainStep) -> Checked<Ty> {
        if left.depth() > 0 && !matches!(step, ChainStep::IsNull) {
            return Err(mismatch(chain.at, &left, "a scalar"));
        }
        match step {
            ChainStep::Binary(operator, right) => return self.binary(*operator, &left, right),
            ChainStep::Cast(ty) => return Ok(self.yields(Instruction::Cast(*ty), Ty::Any)),
            ChainStep::And(right) | ChainStep::Or(right) => {
                check_assignable(chain.at, &left, &Ty::Bool)?;
                self.logic(matches!(step, ChainStep::Or(_)), |compiler| compiler.condition(right))?;
            }
            ChainStep::IsNull => drop(self.emit(Instruction::IsNull)),
            ChainStep::IsJson => drop(self.emit(Instruction::Builtin(&builtins::IS_JSON, 1))),
            ChainStep::Not => drop(self.emit(Instruction::Not)),
            ChainStep::Like(pattern, escape) => {
                [Some(pattern), escape.as_ref()]
                    .into_iter()
                    .flatten()
                    .try_for_each(|operand| self.scalar(operand).map(drop))?;
                self.emit(Instruction::Like { has_escape: escape.is_some() });
            }
            ChainStep::Between(low, high) => {
                let subject = (self.store_temporary(), left);
                self.test(&subject, BinaryOperator::GreaterOrEqual, low)?;
                self.logic(false, |compiler| compiler.test(&subject, BinaryOperator::LessOrEqual, high))?;
            }
            ChainStep::In(items) => {
                let subject = (self.store_temporary(), left);
                self.push(Datum::Bool(false));
                for item in items {
                    self.logic(true, |compiler| compiler.test(&subject, BinaryOperator::Equal, item))?;
                }
            }
        }
        Ok(Ty::Bool)
    }

    fn binary(&mut self, operator: BinaryOperator, left: &Ty, right: &Expr) -> Checked<Ty> {
        let right = self.scalar(right)?;
        if operator.is_comparison() && [left, &right].iter().all(|ty| matches!(ty, Ty::Text { padded: true, .. })) {
            self.emit(Instruction::Unpad);
        }
        let result = match operator {
            BinaryOperator::Concatenate => Ty::TEXT,
            _ if operator.is_comparison() => Ty::Bool,
            _ => Ty::Any,
        };
        Ok(self.yields(Instruction::Binary(operator), result))
    }

    /// AND or OR, whose right side is skipped if the left has the deciding value.
    fn logic(&mut self, deciding: bool, right: impl FnOnce(&mut Self) -> Checked<()>) -> Checked<()> {
        let decided = self.emit(Instruction::JumpIfKept(deciding, 0));
        right(self)?;
        self.emit(Instruction::Logic(deciding));
        self.land([decided]);
        Ok(())
    }

    fn test(&mut self, (slot, ty): &Comparand, operator: BinaryOperator, other: &Expr) -> Checked<()> {
        self.emit(Instruction::Load(*slot));
        self.binary(operator, ty, other).map(drop)
    }

    pub(super) fn subject(&mut self, subject: Option<&Expr>) -> Checked<Option<Comparand>> {
        subject.map(|subject| self.scalar(subject).map(|ty| (self.store_temporary(), ty))).transpose()
    }

    /// Tests a condition or a WHEN, and returns the jump that is taken if it does not hold.
    pub(super) fn arm(&mut self, subject: Option<&Comparand>, test: &Expr) -> Checked<CodeAddress> {
        match subject {
            Some(subject) => self.test(subject, BinaryOperator::Equal, test)?,
            None => self.condition(test)?,
        }
        Ok(self.emit(Instruction::JumpUnless(0)))
    }

    fn case(&mut self, subject: Option<&Expr>, arms: &[(Expr, Expr)], otherwise: Option<&Expr>) -> Checked<Ty> {
        let subject = self.subject(subject)?;
        self.select(arms.iter().map(|(test, result)| (test, result)), otherwise, |compiler, test| {
            compiler.arm(subject.as_ref(), test)
        })
    }

    /// Evaluates only the result of the first arm whose test holds.
    fn select<'e>(
        &mut self,
        arms: impl Iterator<Item = (&'e Expr, &'e Expr)>,
        otherwise: Option<&Expr>,
        mut test: impl FnMut(&mut Self, &Expr) -> Checked<CodeAddress>,
    ) -> Checked<Ty> {
        let mut ends = Vec::new();
        for (tested, result) in arms {
            let next = test(self, tested)?;
            self.expression(result)?;
            ends.push(self.emit(Instruction::Jump(0)));
            self.land([next]);
        }
        match otherwise {
            Some(result) => drop(self.expression(result)?),
            None => self.push(Datum::Null),
        }
        self.land(ends);
        Ok(Ty::Any)
    }

    pub(super) fn decode(&mut self, subject: &Expr, rest: &[&Expr]) -> Checked<Ty> {
        self.scalar(subject)?;
        let (slot, (pairs, otherwise)) = (self.store_temporary(), rest.as_chunks::<2>());
        self.select(
            pairs.iter().map(|[search, result]| (*search, *result)),
            otherwise.first().copied(),
            |compiler, search| {
                compiler.emit(Instruction::Load(slot));
                compiler.scalar(search)?;
                compiler.emit(Instruction::Same);
                Ok(compiler.emit(Instruction::JumpUnless(0)))
            },
        )
    }

    pub(super) fn coalesce(&mut self, options: &[&Expr]) -> Checked<Ty> {
        let mut found = Vec::new();
        for option in options {
            self.expression(option)?;
            found.push(self.emit(Instruction::JumpIfValue(0)));
        }
        self.push(Datum::Null);
        self.land(found);
        Ok(Ty::Any)
    }

    /// The value of a literal or a constant.
    pub(super) fn known_value(&self, expr: &Expr) -> Option<Datum> {
        match &expr.kind {
            Term::Literal(value) => Some(value.clone()),
            Term::Negate(operand) => negate(&self.known_value(operand)?, &Formatting::DEFAULT).ok(),
            Term::Reference(Reference { head, suffixes }) => match (self.scopes.find(&head.text), &suffixes[..]) {
                (Some(Symbol::Variable(variable)), []) => variable.known,
                (None, [Suffix::Member(name)]) => package_constant(&head.text, &name.text),
                _ => None,
            },
            _ => None,
        }
    }
}

fn literal_type(value: &Datum) -> Ty {
    match value {
        Datum::Bool(_) => Ty::Bool,
        Datum::Integer(_) | Datum::Decimal(_) => Ty::Number,
        Datum::Text(text) => Ty::Text { max: text.len(), in_characters: false, padded: true },
        _ => Ty::Any,
    }
}
