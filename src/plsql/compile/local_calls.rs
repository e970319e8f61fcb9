//! Calls of a block's own routines. OUT values are copied back after the return, so a call that fails changes none.

use super::Compiler;
use super::calls::missing_argument;
use super::members::in_order;
use super::scope::{Formal, Signature};
use crate::plsql::data::{Datum, Ty};
use crate::plsql::program::{Instruction, Place, VariableSlot};
use crate::plsql::syntax::Checked;
use crate::plsql::syntax::ast::{Argument, Expr, Identifier, PassingMode};

impl Compiler<'_> {
    /// `extra` goes to the first variable after the parameters.
    pub(super) fn call_local(
        &mut self,
        name: &Identifier,
        signature: &Signature,
        arguments: &[Argument],
        extra: Option<Datum>,
    ) -> Checked<Option<Ty>> {
        let passed = pair_arguments(name, signature, arguments)?;
        let (mut places, mut stand_ins, mut aliased) = (Vec::new(), Vec::new(), Vec::new());
        for (_, formal, value) in
            passed.iter().filter(|(_, formal, _)| formal.mode != PassingMode::In && !formal.is_alias)
        {
            places.push(self.out_argument(value, Some(&formal.ty))?);
        }
        for (position, formal, value) in passed.iter().filter(|(_, formal, _)| formal.is_alias) {
            aliased.push((*position, self.aliased(formal, value, &mut places, &mut stand_ins)?));
        }
        // The subscripts of all the places are now on the stack, and the arguments go above them.
        let mut indexes = Vec::new();
        for (position, slot) in aliased {
            self.emit(Instruction::Locate(slot));
            indexes.push(2 * position);
        }
        for (position, formal, value) in
            passed.into_iter().filter(|(_, formal, _)| formal.mode != PassingMode::Out && !formal.is_alias)
        {
            self.converted(value, &formal.ty)?;
            indexes.push(2 * position);
            if formal.has_default {
                self.push(Datum::Bool(true));
                indexes.push(2 * position + 1);
            }
        }
        if let Some(extra) = extra {
            self.push(extra);
            indexes.push(2 * signature.parameters.len());
        }
        self.emit(Instruction::Call { routine: signature.routine, given: indexes.into() });
        for stand_in in stand_ins {
            self.emit(Instruction::Load(stand_in));
        }
        if !places.is_empty() {
            self.emit(Instruction::Receive { places: places.into(), keeps_result: signature.returns.is_some() });
        }
        Ok(signature.returns.clone())
    }

    pub(super) fn converted(&mut self, value: &Expr, ty: &Ty) -> Checked<()> {
        self.expression_for(value, ty)?;
        self.emit(Instruction::Convert(ty.clone()));
        Ok(())
    }

    /// The variable for a NOCOPY parameter. Anything but a whole variable is copied to one that stands in for it.
    fn aliased(
        &mut self,
        formal: &Formal,
        value: &Expr,
        places: &mut Vec<Place>,
        stand_ins: &mut Vec<VariableSlot>,
    ) -> Checked<VariableSlot> {
        let place = self.out_argument(value, Some(&formal.ty))?;
        if place.path.is_empty() && place.ty.name() == formal.ty.name() {
            return Ok(place.slot);
        }
        self.converted(value, &formal.ty)?;
        let stand_in = self.store_temporary();
        places.push(place);
        stand_ins.push(stand_in);
        Ok(stand_in)
    }
}

/// The parameters that were given an argument, in their own order.
fn pair_arguments<'a>(
    name: &Identifier,
    signature: &'a Signature,
    arguments: &'a [Argument],
) -> Checked<Vec<(usize, &'a Formal, &'a Expr)>> {
    let names: Vec<&str> = signature.parameters.iter().map(|formal| formal.name.as_str()).collect();
    let values = in_order(name, &names, 0, arguments)?;
    let pair = |(position, (formal, value)): (usize, (&'a Formal, Option<&'a Expr>))| match value {
        Some(value) => Some(Ok((position, formal, value))),
        None => (!formal.has_default).then(|| Err(missing_argument(name, &formal.name))),
    };
    signature.parameters.iter().zip(values).enumerate().filter_map(pair).collect()
}
