//! Blocks with their handlers, and what they declare.

use std::rc::Rc;

use pgaq_values::{Error, Formatting, Kind};

use super::scope::{Formal, Signature, Symbol, Variable, misused, undeclared};
use super::{Compiler, RoutineScope};
use crate::plsql::data::Ty;
use crate::plsql::exceptions::predefined_number;
use crate::plsql::limits::{self, MAX_FIELDS};
use crate::plsql::program::{Effect, Handlers, Instruction, LocalRoutine, VariableSlot};
use crate::plsql::raised::Exception;
use crate::plsql::syntax::ast::{
    Block, Declaration, DeclarationKind, Identifier, ParameterDeclaration, PassingMode, Sql, TypeName,
    VariableDefinition,
};
use crate::plsql::syntax::{Checked, SourceError};

impl Compiler<'_> {
    pub(super) fn block(&mut self, block: &Block) -> Checked<()> {
        self.scoped(|compiler| {
            block.declarations.iter().try_for_each(|declaration| compiler.declaration(declaration))?;
            compiler.check_bodies(&block.declarations)?;
            if block.handlers.is_empty() { compiler.statements(&block.statements) } else { compiler.guarded(block) }
        })
    }

    fn guarded(&mut self, block: &Block) -> Checked<()> {
        let (index, outer, depth) = (self.handlers.len(), self.frame.handlers, self.frame.handler_depth);
        self.handlers.push(Handlers { cases: Vec::new(), outer, depth });
        self.frame.handlers = Some(index as u32);
        self.statements(&block.statements)?;
        self.frame.handlers = outer;
        let mut ends = vec![self.emit(Instruction::Jump(0))];
        self.frame.handler_depth += 1;
        for handler in &block.handlers {
            let exceptions = handler.exceptions.iter().map(|name| self.exception(name)).collect::<Checked<_>>()?;
            self.handlers[index].cases.push((exceptions, self.code.len()));
            self.statements(&handler.statements)?;
            self.emit(Instruction::LeaveHandlers(depth));
            ends.push(self.emit(Instruction::Jump(0)));
        }
        self.frame.handler_depth = depth;
        self.land(ends);
        Ok(())
    }

    pub(super) fn exception(&self, name: &Identifier) -> Checked<Exception> {
        match self.scopes.find(&name.text) {
            Some(Symbol::Exception(exception)) => Ok(exception),
            Some(_) => Err(misused(name, "is not an exception")),
            None => predefined_number(&name.text).map(Exception::Numbered).ok_or_else(|| undeclared(name)),
        }
    }

    fn declaration(&mut self, Declaration { name, kind }: &Declaration) -> Checked<()> {
        self.at = name.at;
        let symbol = match kind {
            DeclarationKind::Variable { is_constant, definition } => self.variable(name, *is_constant, definition)?,
            DeclarationKind::Record(fields) => Symbol::Type(self.record_type(name, fields)?),
            DeclarationKind::Collection { element, shape } => Symbol::Type(self.collection_type(name, element, shape)?),
            DeclarationKind::Subtype(ty) => Symbol::Type(self.resolve_type(ty)?),
            DeclarationKind::Exception => Symbol::Exception(Exception::Declared(name.at)),
            DeclarationKind::ExceptionInit(code) => return self.number_exception(name, *code),
            DeclarationKind::Cursor { parameters, query } => self.cursor(name, parameters, query)?,
            DeclarationKind::Routine { parameters, returns, body } => {
                return self.routine(name, parameters, returns.as_ref(), body.as_ref());
            }
        };
        self.scopes.declare(name, symbol)
    }

    fn variable(&mut self, name: &Identifier, is_constant: bool, definition: &VariableDefinition) -> Checked<Symbol> {
        let (ty, slot) = (self.resolve_type(&definition.ty)?, self.new_slot());
        let mut variable = Variable { not_null: definition.not_null, ..Variable::new(slot, ty, !is_constant) };
        let anchor = self.anchor_query(&definition.ty);
        let has_row = anchor.is_some() && matches!(variable.ty, Ty::Row);
        if let Some(query) = anchor {
            self.effect(Effect::Describe(query));
            self.emit(if has_row { Instruction::Set(slot) } else { Instruction::Pop });
        }
        if let Some(default) = &definition.default {
            self.expression_for(default, &variable.ty)?;
            self.emit(Instruction::Store(Box::new(variable.place(&name.text))));
            let known = self.known_value(default).filter(|_| is_constant);
            let known = known.and_then(|value| variable.ty.convert(value, &Formatting::DEFAULT).ok());
            variable.known = known.map(|value| self.constant(value)).transpose()?;
        } else if is_constant || definition.not_null {
            return Err(SourceError::syntax(name.at, format!("\"{}\" needs an initial value", name.text)));
        } else if !has_row {
            self.initialize(slot, &variable.ty)?;
        }
        Ok(Symbol::Variable(variable))
    }

    fn number_exception(&mut self, name: &Identifier, code: i64) -> Checked<()> {
        let number = match code {
            100 => 1403,
            -9_999_999..0 => code.unsigned_abs() as u32,
            _ => {
                return Err(SourceError::new(
                    name.at,
                    Kind::InvalidParameterValue,
                    format!("{code} is not an error code"),
                ));
            }
        };
        match self.scopes.innermost(&name.text) {
            Some(Symbol::Exception(exception)) => *exception = Exception::Numbered(number),
            _ => return Err(misused(name, "is not an exception of this block")),
        }
        Ok(())
    }

    fn cursor(&mut self, name: &Identifier, parameters: &[ParameterDeclaration], query: &Sql) -> Checked<Symbol> {
        if let Some(parameter) = parameters.iter().find(|parameter| parameter.mode != PassingMode::In) {
            return Err(misused(&parameter.name, "is a cursor's parameter, so it must be IN"));
        }
        let slot = self.new_slot();
        self.emit(Instruction::Close(slot, false));
        let signature = self.signature(name, parameters, None)?;
        self.define(&signature, parameters, |compiler| {
            let is_for_loop = compiler.new_slot();
            let query = compiler.query(query)?;
            compiler.emit(Instruction::Load(is_for_loop));
            compiler.effect(Effect::Open(slot, query));
            Ok(())
        })?;
        Ok(Symbol::Cursor(slot, signature))
    }

    fn signature(
        &mut self,
        name: &Identifier,
        parameters: &[ParameterDeclaration],
        returns: Option<&TypeName>,
    ) -> Checked<Rc<Signature>> {
        if parameters.len() > MAX_FIELDS {
            return Err(SourceError { at: name.at, error: limits::exceeded("the routine", MAX_FIELDS, "parameters") });
        }
        let mut formals = Vec::new();
        for ParameterDeclaration { name, mode, no_copy, definition } in parameters {
            let (ty, has_default) = (self.resolve_unconstrained(&definition.ty)?, definition.default.is_some());
            if has_default && *mode != PassingMode::In {
                return Err(misused(name, "is an OUT parameter, so it cannot have a default"));
            }
            let is_alias =
                *mode != PassingMode::In && (matches!(ty, Ty::Tree(_)) || *no_copy && matches!(ty, Ty::Collection(_)));
            formals.push(Formal { name: name.text.clone(), ty, mode: *mode, has_default, is_alias });
        }
        let returns = returns.map(|ty| self.resolve_unconstrained(ty)).transpose()?;
        self.routines.push(LocalRoutine::default());
        Ok(Rc::new(Signature { routine: self.routines.len() - 1, parameters: formals, returns }))
    }

    fn routine(
        &mut self,
        name: &Identifier,
        parameters: &[ParameterDeclaration],
        returns: Option<&TypeName>,
        body: Option<&Block>,
    ) -> Checked<()> {
        let mut signature = self.signature(name, parameters, returns)?;
        match self.scopes.innermost(&name.text).cloned() {
            Some(Symbol::Routine(forward)) if self.lacks_body(&forward) && agree(&forward, &signature) => {
                signature = forward
            }
            Some(Symbol::Routine(_)) => {
                let message = format!("\"{}\" is declared twice, and overloading is not supported", name.text);
                return Err(SourceError::unsupported(name.at, message, "Give each routine its own name."));
            }
            _ => self.scopes.declare(name, Symbol::Routine(signature.clone()))?,
        }
        body.map_or(Ok(()), |body| self.define(&signature, parameters, |compiler| compiler.block(body)))
    }

    /// Whether it has only been declared so far. Its entry is then still 0, where only the block itself can start.
    fn lacks_body(&self, signature: &Signature) -> bool {
        self.routines[signature.routine].entry == 0
    }

    fn check_bodies(&self, declarations: &[Declaration]) -> Checked<()> {
        declarations.iter().try_for_each(|Declaration { name, .. }| match self.scopes.find(&name.text) {
            Some(Symbol::Routine(signature)) if self.lacks_body(&signature) => Err(misused(name, "has no body")),
            _ => Ok(()),
        })
    }

    /// Emits a routine where it is declared, with a jump around it.
    fn define(
        &mut self,
        signature: &Signature,
        parameters: &[ParameterDeclaration],
        body: impl FnOnce(&mut Self) -> Checked<()>,
    ) -> Checked<()> {
        let (around, at) = (self.emit(Instruction::Jump(0)), self.at);
        let inner =
            RoutineScope { level: self.frame.level + 1, returns: signature.returns.clone(), ..RoutineScope::default() };
        let outer = std::mem::replace(&mut self.frame, inner);
        self.scoped(|compiler| {
            signature
                .parameters
                .iter()
                .zip(parameters)
                .try_for_each(|(formal, written)| compiler.parameter(formal, written))?;
            body(compiler)
        })?;
        self.at = at;
        if signature.returns.is_some() {
            let error = Error::new(Kind::FunctionExecutedNoReturnStatement, "the function ended without a RETURN");
            self.emit(Instruction::Fail(error.with_ora(6503)));
        } else {
            self.return_from_routine();
        }
        let RoutineScope { level, variables, .. } = std::mem::replace(&mut self.frame, outer);
        self.routines[signature.routine] = LocalRoutine { entry: around + 1, level, variables };
        self.land([around]);
        Ok(())
    }

    fn parameter(&mut self, formal: &Formal, written: &ParameterDeclaration) -> Checked<()> {
        let (slot, is_given) = (VariableSlot { is_alias: formal.is_alias, ..self.new_slot() }, self.new_slot());
        let variable = Variable::new(slot, formal.ty.clone(), formal.mode != PassingMode::In);
        if let Some(default) = &written.definition.default {
            self.emit(Instruction::Load(is_given));
            self.emit(Instruction::IsNull);
            let given = self.emit(Instruction::JumpUnless(0));
            self.expression_for(default, &formal.ty)?;
            self.emit(Instruction::Store(Box::new(variable.place(&formal.name))));
            self.land([given]);
        } else if formal.mode == PassingMode::Out {
            self.initialize(slot, &formal.ty)?;
        }
        self.frame.outs.extend((variable.is_writable && !formal.is_alias).then_some(slot));
        self.scopes.declare(&written.name, Symbol::Variable(variable))
    }

    /// A function's result is already on the stack.
    pub(super) fn return_from_routine(&mut self) {
        for slot in self.frame.outs.clone() {
            self.emit(Instruction::Load(slot));
        }
        self.emit(Instruction::Return(usize::from(self.frame.returns.is_some()) + self.frame.outs.len()));
    }
}

fn agree(forward: &Signature, defined: &Signature) -> bool {
    let essentials = |signature: &Signature| -> (Vec<_>, _) {
        let formal =
            |formal: &Formal| (formal.name.clone(), formal.mode, formal.has_default, formal.ty.name().to_owned());
        (signature.parameters.iter().map(formal).collect(), signature.returns.as_ref().map(|ty| ty.name().to_owned()))
    };
    essentials(forward) == essentials(defined)
}
