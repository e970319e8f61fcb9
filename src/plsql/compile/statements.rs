//! Assignment and control flow.

use pgaq_values::Kind;

use super::scope::{Symbol, Variable, misused};
use super::{Compiler, Loop};
use crate::plsql::data::{BinaryOperator, Datum, Ty};
use crate::plsql::exceptions::CASE_NOT_FOUND;
use crate::plsql::program::{
    CodeAddress, CursorAttribute, Effect, Instruction, Place, TargetForm, Targets, VariableSlot,
};
use crate::plsql::syntax::ast::{
    BlockStatement, ChainStep, Expr, Identifier, Iteration, Reference, StatementKind, Term,
};
use crate::plsql::syntax::{Checked, SourceError};

impl Compiler<'_> {
    pub(super) fn statements(&mut self, statements: &[BlockStatement]) -> Checked<()> {
        statements.iter().try_for_each(|statement| {
            self.at = statement.at;
            self.check_size(statement.at)?;
            match &statement.kind {
                StatementKind::Block(block) => self.block(block),
                StatementKind::Choose { subject, arms, otherwise } => {
                    self.choose(subject.as_ref(), arms, otherwise.as_deref())
                }
                StatementKind::Loop { label, kind, statements } => {
                    self.scoped(|compiler| compiler.repeat(label, kind, statements))
                }
                simple => self.simple_statement(simple),
            }
        })
    }

    /// Apart from the statements that nest, so that each level of those takes little stack.
    fn simple_statement(&mut self, action: &StatementKind) -> Checked<()> {
        match action {
            StatementKind::Null
            | StatementKind::Block(_)
            | StatementKind::Choose { .. }
            | StatementKind::Loop { .. } => {}
            StatementKind::Assign { target, value } => self.assign(target, value)?,
            StatementKind::Call(reference) => self.call_statement(reference)?,
            StatementKind::Leave { continues, label, when } => self.leave(*continues, label.as_ref(), when.as_ref())?,
            StatementKind::Return(value) => self.return_statement(value.as_ref())?,
            StatementKind::Raise(Some(name)) => {
                self.emit(Instruction::Raise(self.exception(name)?, name.text.as_str().into()));
            }
            StatementKind::Raise(None) if self.frame.handler_depth > 0 => drop(self.emit(Instruction::Reraise)),
            StatementKind::Raise(None) => {
                return Err(SourceError::syntax(self.at, "outside a handler, RAISE needs an exception"));
            }
            StatementKind::Transaction(control) => self.effect(Effect::Transaction(control.clone())),
            StatementKind::Select { query, into, from_dual } => self.select_into(query, into, from_dual.as_deref())?,
            StatementKind::Open(cursor) => drop(self.open(cursor, false)?),
            StatementKind::Fetch { cursor, into, limit } => self.fetch(cursor, into, limit.as_ref())?,
            StatementKind::Close(cursor) => drop(self.emit(Instruction::Close(self.find_cursor(cursor)?.0, true))),
            StatementKind::Execute { text, into, using } => self.execute_immediate(text, into.as_ref(), using)?,
        }
        Ok(())
    }

    fn assign(&mut self, target: &Reference, value: &Expr) -> Checked<()> {
        let (place, ty) = self.place(target)?;
        if let (Ty::Text { max, padded: false, .. }, Some(tail)) = (&ty, appended_to(&place, value)) {
            for (index, part) in tail.into_iter().enumerate() {
                self.scalar(part)?;
                if index > 0 {
                    self.emit(Instruction::Binary(BinaryOperator::Concatenate));
                }
            }
            self.emit(Instruction::Append(Box::new(place), *max));
        } else {
            self.expression_for(value, &ty)?;
            self.emit(Instruction::Store(Box::new(place)));
        }
        Ok(())
    }

    fn choose(
        &mut self,
        subject: Option<&Expr>,
        arms: &[(Expr, Vec<BlockStatement>)],
        otherwise: Option<&[BlockStatement]>,
    ) -> Checked<()> {
        let (at, subject) = (self.at, self.subject(subject)?);
        let mut ends = Vec::new();
        for (test, statements) in arms {
            self.at = test.at;
            let next = self.arm(subject.as_ref(), test)?;
            self.statements(statements)?;
            ends.push(self.emit(Instruction::Jump(0)));
            self.land([next]);
        }
        self.at = at;
        match otherwise {
            Some(statements) => self.statements(statements)?,
            None => drop(self.emit(Instruction::Fail(CASE_NOT_FOUND.error()))),
        }
        self.land(ends);
        Ok(())
    }

    fn repeat(&mut self, label: &Option<String>, kind: &Iteration, statements: &[BlockStatement]) -> Checked<()> {
        let (at, head) = (self.at, self.loop_head(kind)?);
        let handler_depth = self.frame.handler_depth;
        self.frame.loops.push(Loop { label: label.clone(), handler_depth, exits: Vec::new(), continues: Vec::new() });
        self.statements(statements)?;
        let (exits, continues) = self.frame.loops.pop().map_or_default(|done| (done.exits, done.continues));
        self.at = at;
        self.land(continues);
        self.emit(head.again);
        self.land(exits.into_iter().chain(head.exit));
        if let Some(cursor) = head.cursor {
            self.emit(Instruction::Close(cursor, false));
        }
        Ok(())
    }

    fn loop_head(&mut self, kind: &Iteration) -> Checked<LoopHead> {
        let again = Instruction::Jump(self.code.len());
        Ok(match kind {
            Iteration::Forever => LoopHead { again, exit: None, cursor: None },
            Iteration::While(condition) => LoopHead { again, exit: Some(self.arm(None, condition)?), cursor: None },
            Iteration::Range { counter: name, reverse, low, high } => {
                self.expression_for(low, &Ty::Number)?;
                self.expression_for(high, &Ty::Number)?;
                let (counter, _last) = (self.new_slot(), self.new_slot());
                self.scopes.declare(name, Symbol::Variable(Variable::new(counter, Ty::INTEGER, false)))?;
                let start = self.emit(Instruction::StartRange { counter, reverse: *reverse, empty: 0 });
                LoopHead {
                    again: Instruction::NextInRange { counter, body: start + 1 },
                    exit: Some(start),
                    cursor: None,
                }
            }
            Iteration::Query { row, query } => {
                let (cursor, query) = (self.new_slot(), self.query(query)?);
                self.push(Datum::Bool(true));
                self.effect(Effect::Open(cursor, query));
                self.cursor_loop_head(row, cursor)?
            }
            Iteration::Cursor { row, cursor } => {
                let cursor = self.open(cursor, true)?;
                self.cursor_loop_head(row, cursor)?
            }
        })
    }

    fn cursor_loop_head(&mut self, name: &Identifier, cursor: VariableSlot) -> Checked<LoopHead> {
        let row = Variable::new(self.new_slot(), Ty::Row, true);
        let (again, into) = (
            Instruction::Jump(self.code.len()),
            Targets { places: vec![row.place(&name.text)], form: TargetForm::Row },
        );
        self.effect(Effect::Fetch { cursor, into, has_limit: false });
        self.emit(Instruction::Cursor(cursor, CursorAttribute::Found));
        self.scopes.declare(name, Symbol::Variable(row))?;
        Ok(LoopHead { again, exit: Some(self.emit(Instruction::JumpUnless(0))), cursor: Some(cursor) })
    }

    fn leave(&mut self, continues: bool, label: Option<&Identifier>, when: Option<&Expr>) -> Checked<()> {
        let is_meant = |candidate: &Loop| label.is_none_or(|label| candidate.label.as_ref() == Some(&label.text));
        let index = self.frame.loops.iter().rposition(is_meant).ok_or_else(|| match label {
            Some(label) => misused(label, "is not the label of a loop around this statement"),
            None => SourceError::syntax(self.at, "EXIT and CONTINUE must be inside a loop"),
        })?;
        let stay = when.map(|condition| self.arm(None, condition)).transpose()?;
        let handler_depth = self.frame.loops[index].handler_depth;
        if handler_depth < self.frame.handler_depth {
            self.emit(Instruction::LeaveHandlers(handler_depth));
        }
        let (jump, left) = (self.emit(Instruction::Jump(0)), &mut self.frame.loops[index]);
        if continues {
            left.continues.push(jump)
        } else {
            left.exits.push(jump)
        }
        self.land(stay);
        Ok(())
    }

    fn return_statement(&mut self, value: Option<&Expr>) -> Checked<()> {
        match (value, self.frame.returns.clone()) {
            (Some(value), Some(ty)) => self.converted(value, &ty)?,
            (None, None) => {}
            _ => {
                return Err(SourceError::new(
                    self.at,
                    Kind::SyntaxError,
                    "RETURN takes a value in a function, and only there",
                ));
            }
        }
        self.return_from_routine();
        Ok(())
    }
}

struct LoopHead {
    /// Comes after the loop's body, and goes back for the next round.
    again: Instruction,
    exit: Option<CodeAddress>,
    cursor: Option<VariableSlot>,
}

/// The `a` and `b` of `v := v || a || b`.
fn appended_to<'a>(place: &Place, value: &'a Expr) -> Option<Vec<&'a Expr>> {
    let Term::Chain(first, steps) = &value.kind else { return None };
    let Term::Reference(reference) = &first.kind else { return None };
    if reference.head.text != place.name || !reference.suffixes.is_empty() || !place.path.is_empty() {
        return None;
    }
    steps
        .iter()
        .map(|step| if let ChainStep::Binary(BinaryOperator::Concatenate, part) = step { Some(part) } else { None })
        .collect()
}
