//! Variables, and the fields, elements and methods that follow a name.

use super::Compiler;
use super::scope::{Symbol, Variable, bind_index, misused, undeclared};
use crate::plsql::builtins::{Member, find_member};
use crate::plsql::data::{Method, Ty, jms};
use crate::plsql::program::{Instruction, PathStep, Place, VariableSlot};
use crate::plsql::syntax::ast::{Argument, Identifier, Reference, Suffix};
use crate::plsql::syntax::{Checked, SourceError};

/// How far the fields and subscripts of a reference lead. The subscripts have been emitted.
struct Path<'a> {
    steps: Vec<PathStep>,
    ty: Ty,
    /// A method, with whatever follows it.
    rest: &'a [Suffix],
}

/// The call of an object's method, and the suffixes that apply to its result.
struct MemberCall<'a> {
    name: &'a Identifier,
    member: &'static Member,
    arguments: &'a [Argument],
    rest: &'a [Suffix],
}

impl Compiler<'_> {
    pub(super) fn value_of(&mut self, reference: &Reference) -> Checked<Ty> {
        let Reference { head, suffixes } = reference;
        if let Some(Symbol::Variable(variable)) = self.scopes.find(&head.text) {
            return self.read(head, Some(variable.slot), variable.ty, suffixes);
        }
        match self.call(reference, true)? {
            (Some(ty), rest) => self.read(head, None, ty, rest),
            (None, _) => Err(misused(head, "is a procedure, so it has no value")),
        }
    }

    /// Without a slot, it reads from the value on top of the stack.
    fn read(&mut self, head: &Identifier, mut slot: Option<VariableSlot>, ty: Ty, suffixes: &[Suffix]) -> Checked<Ty> {
        let mut path = self.path(head, ty, suffixes)?;
        while let Some(MemberCall { name, member, arguments, rest }) = member_call(&path.ty, path.rest) {
            let object = self.follow(head, slot.take(), Path { rest: &[], ..path })?;
            self.emit(Instruction::Convert(object));
            let result = self.member_function(name, member, arguments)?;
            path = self.path(head, result, rest)?;
        }
        self.follow(head, slot, path)
    }

    fn follow(
        &mut self,
        head: &Identifier,
        slot: Option<VariableSlot>,
        Path { steps, mut ty, rest }: Path<'_>,
    ) -> Checked<Ty> {
        let mut method = None;
        if !rest.is_empty() {
            let (found, arguments) = self.method(head, &ty, rest, false)?;
            (method, ty) = (Some((found, arguments > 0)), if found == Method::Exists { Ty::Bool } else { Ty::Any });
        }
        match (slot, steps.is_empty() && method.is_none()) {
            (None, true) => {}
            (Some(slot), true) => drop(self.emit(Instruction::Load(slot))),
            (_, false) => drop(self.emit(Instruction::Read { slot, path: steps.into(), method })),
        }
        Ok(ty)
    }

    fn path<'r>(&mut self, head: &Identifier, mut ty: Ty, mut rest: &'r [Suffix]) -> Checked<Path<'r>> {
        // What lies in a row's column shows only when the block runs.
        let (mut steps, mut is_in_row) = (Vec::new(), false);
        while let Some((suffix, after)) = rest.split_first() {
            let (step, inner) = match (&ty, suffix) {
                (_, Suffix::Member(name)) if find_member(&ty, &name.text).is_some() => break,
                (_, Suffix::Member(name)) if is_in_row && reads_jms_message(&name.text) => {
                    ty = Ty::Record(jms::MESSAGE.clone());
                    break;
                }
                (_, Suffix::Member(name)) if is_in_row => (PathStep::Column(name.text.clone()), Ty::Any),
                (_, Suffix::Arguments(arguments)) if is_in_row => (self.subscript(head, arguments)?, Ty::Any),
                (Ty::Record(record), Suffix::Member(name)) => {
                    let index = record.position(&name.text).map_err(|error| SourceError { at: name.at, error })?;
                    (PathStep::Field(index), record.fields[index].ty.clone())
                }
                (Ty::Row, Suffix::Member(name)) => (PathStep::Column(name.text.clone()), Ty::Any),
                (Ty::Collection(collection), Suffix::Arguments(arguments)) => {
                    (self.subscript(head, arguments)?, collection.element.clone())
                }
                (Ty::Collection(_), Suffix::Member(_)) => break,
                (Ty::Tree(node), Suffix::Member(name)) => {
                    let message = format!("{} has no method \"{}\" here", node.name(), name.text);
                    return Err(SourceError::unsupported(name.at, message, "docs/payloads.md lists its methods."));
                }
                (_, Suffix::Member(name)) => return Err(misused(name, &format!("is not a field of {}", ty.name()))),
                (_, Suffix::Arguments(_)) => return Err(misused(head, "is neither a collection nor a function")),
                (_, Suffix::Attribute(_)) => return Err(misused(head, "is not a cursor")),
            };
            is_in_row |= matches!(step, PathStep::Column(_));
            steps.push(step);
            (ty, rest) = (inner, after);
        }
        Ok(Path { steps, ty, rest })
    }

    fn subscript(&mut self, head: &Identifier, arguments: &[Argument]) -> Checked<PathStep> {
        let [Argument { name: None, value }] = arguments else { return Err(misused(head, "takes one subscript")) };
        self.scalar(value).map(|_| PathStep::Element)
    }

    /// Emits a method's arguments, and returns how many there are.
    fn method(
        &mut self,
        head: &Identifier,
        ty: &Ty,
        suffixes: &[Suffix],
        as_procedure: bool,
    ) -> Checked<(Method, usize)> {
        let (name, arguments) = match suffixes {
            [Suffix::Member(name)] => (name, &[][..]),
            [Suffix::Member(name), Suffix::Arguments(arguments)] => (name, &arguments[..]),
            _ => return Err(misused(head, "is neither a procedure nor followed by a collection's method")),
        };
        let (method, least, most) =
            Method::find(&name.text).ok_or_else(|| misused(name, "is not a collection's method"))?;
        let is_indexed = matches!(ty, Ty::Collection(collection) if collection.kind.is_indexed());
        if method.is_procedure() != as_procedure {
            return Err(misused(
                name,
                if as_procedure { "is a function, so its value must be used" } else { "has no value" },
            ));
        } else if !(least..=most).contains(&arguments.len()) || arguments.iter().any(|argument| argument.name.is_some())
        {
            return Err(misused(name, "does not take these arguments"));
        } else if is_indexed && matches!(method, Method::Extend | Method::Trim) {
            return Err(misused(name, "is not a method of an index-by table"));
        }
        arguments.iter().try_for_each(|argument| self.scalar(&argument.value).map(drop))?;
        Ok((method, arguments.len()))
    }

    fn writable(&mut self, name: &Identifier) -> Checked<Variable> {
        self.assigns_binds |= bind_index(&name.text).is_some();
        match self.scopes.find(&name.text) {
            Some(Symbol::Variable(variable)) if variable.is_writable => Ok(variable),
            Some(_) => Err(misused(name, "cannot be assigned")),
            None => Err(undeclared(name)),
        }
    }

    /// Emits the subscripts of something to be assigned, and returns it with its type.
    pub(super) fn place(&mut self, Reference { head, suffixes }: &Reference) -> Checked<(Place, Ty)> {
        let variable = self.writable(head)?;
        match self.path(head, variable.ty.clone(), suffixes)? {
            Path { steps, ty, rest: [] } => Ok((Place { path: steps, ..variable.place(&head.text) }, ty)),
            _ => Err(misused(head, "is followed by a method, which cannot be assigned")),
        }
    }

    pub(super) fn call_statement(&mut self, reference: &Reference) -> Checked<()> {
        let Reference { head, suffixes } = reference;
        if let Some(Symbol::Variable(variable)) = self.scopes.find(&head.text) {
            return self.method_statement(head, variable, suffixes);
        }
        match self.call(reference, false)? {
            (None, []) => Ok(()),
            (None, _) => Err(misused(head, "is a procedure, so it has no value")),
            (Some(_), _) => Err(misused(head, "is not a procedure, so its value must be used")),
        }
    }

    fn method_statement(&mut self, head: &Identifier, variable: Variable, suffixes: &[Suffix]) -> Checked<()> {
        let start = self.code.len();
        let Path { steps, ty, rest } = self.path(head, variable.ty.clone(), suffixes)?;
        let place = Place { path: steps, ..variable.place(&head.text) };
        match member_call(&ty, rest) {
            Some(MemberCall { name, member: Member::Output(builtin, parameter), arguments, rest: [] }) => {
                self.discard_from(start);
                let object = &suffixes[..suffixes.len() - rest.len()];
                let object = |compiler: &mut Self| {
                    compiler.read(head, Some(variable.slot), variable.ty, object)?;
                    Ok(compiler.yields(Instruction::Convert(ty.clone()), ty))
                };
                self.member_output(name, (builtin, parameter), arguments, object)
            }
            Some(MemberCall { name, member: Member::Procedure(procedure), arguments, rest: [] }) => {
                self.writable(head)?;
                self.member_procedure(name, place, procedure, arguments)
            }
            Some(MemberCall { name, .. }) => Err(misused(name, "is not a procedure, so its value must be used")),
            None => {
                self.writable(head)?;
                let (method, arguments) = self.method(head, &ty, rest, true)?;
                self.emit(Instruction::Modify(Box::new(place), method, arguments));
                Ok(())
            }
        }
    }
}

fn reads_jms_message(name: &str) -> bool {
    matches!(find_member(&Ty::Record(jms::MESSAGE.clone()), name), Some(Member::Function(..) | Member::Output(..)))
}

fn member_call<'a>(ty: &Ty, suffixes: &'a [Suffix]) -> Option<MemberCall<'a>> {
    let (name, arguments, rest) = match suffixes {
        [Suffix::Member(name), Suffix::Arguments(arguments), rest @ ..] => (name, &arguments[..], rest),
        [Suffix::Member(name), rest @ ..] => (name, &[][..], rest),
        _ => return None,
    };
    Some(MemberCall { name, member: find_member(ty, &name.text)?, arguments, rest })
}
