//! Calls of methods, and of the procedures that change an argument.

use super::Compiler;
use super::calls::{match_arguments, missing_argument};
use super::scope::misused;
use super::types::mismatch;
use crate::plsql::builtins::{Builtin, BuiltinProcedure, Member};
use crate::plsql::data::{Datum, Ty};
use crate::plsql::limits::MAX_VALUE_BYTES;
use crate::plsql::program::{Instruction, Place};
use crate::plsql::syntax::Checked;
use crate::plsql::syntax::ast::{Argument, Expr, Identifier};

impl Compiler<'_> {
    /// The object is on the stack.
    pub(super) fn member_function(
        &mut self,
        name: &Identifier,
        member: &'static Member,
        given: &[Argument],
    ) -> Checked<Ty> {
        let Member::Function(builtin, parameters) = member else {
            return Err(misused(name, "is a procedure, so it has no value"));
        };
        self.operands(&in_order(name, parameters, parameters.len(), given)?)?;
        Ok(self.yields(Instruction::Builtin(builtin, 1 + parameters.len()), (builtin.returns)()))
    }

    /// The subscripts of the object's place are on the stack.
    pub(super) fn member_procedure(
        &mut self,
        name: &Identifier,
        place: Place,
        procedure: &'static BuiltinProcedure,
        given: &[Argument],
    ) -> Checked<()> {
        self.change(place, procedure, &in_order(name, procedure.parameters, procedure.required, given)?)
    }

    /// `object` emits the object, which must come after the subscripts of the OUT argument.
    pub(super) fn member_output(
        &mut self,
        name: &Identifier,
        (builtin, parameter): (&'static Builtin, &str),
        given: &[Argument],
        object: impl FnOnce(&mut Self) -> Checked<Ty>,
    ) -> Checked<()> {
        let [Some(target)] = in_order(name, &[parameter], 1, given)?[..] else {
            return Err(missing_argument(name, parameter));
        };
        let place = self.out_argument(target, Some(&Ty::TEXT))?;
        object(self)?;
        self.emit(Instruction::Builtin(builtin, 1));
        self.emit(Instruction::Store(Box::new(place)));
        Ok(())
    }

    pub(super) fn lob_procedure(
        &mut self,
        name: &Identifier,
        procedure: &'static BuiltinProcedure,
        given: &[Argument],
    ) -> Checked<()> {
        let [Some(lob), ref others @ ..] = in_order(name, procedure.parameters, procedure.required, given)?[..] else {
            return Err(missing_argument(name, procedure.parameters[0]));
        };
        match self.target(lob)? {
            (place, Ty::Text { max: MAX_VALUE_BYTES, .. } | Ty::Raw { max: MAX_VALUE_BYTES }) => {
                self.change(place, procedure, others)
            }
            (_, ty) => Err(mismatch(lob.at, &ty, "a CLOB or a BLOB")),
        }
    }

    fn change(&mut self, place: Place, procedure: &'static BuiltinProcedure, values: &[Option<&Expr>]) -> Checked<()> {
        self.operands(values)?;
        self.emit(Instruction::Change(Box::new(place), procedure, values.len()));
        Ok(())
    }

    fn operands(&mut self, values: &[Option<&Expr>]) -> Checked<()> {
        for value in values {
            match value {
                Some(value) => drop(self.expression(value)?),
                None => self.push(Datum::Null),
            }
        }
        Ok(())
    }
}

/// The argument for each parameter. The first `required` must have one.
pub fn in_order<'a>(
    name: &Identifier,
    parameters: &[&str],
    required: usize,
    given: &'a [Argument],
) -> Checked<Vec<Option<&'a Expr>>> {
    let mut values = vec![None; parameters.len()];
    for (position, argument) in match_arguments(name, parameters, given)?.into_iter().zip(given) {
        values[position] = Some(&argument.value);
    }
    match values[..required].iter().position(Option::is_none) {
        Some(missing) => Err(missing_argument(name, parameters[missing])),
        None => Ok(values),
    }
}
