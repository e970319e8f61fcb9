//! The instructions that never wait.

use std::sync::Arc;

use pgaq_values::functions::Function;
use pgaq_values::{Error, Formatting, Kind, Result, Type, Value, cast};

use super::{CallFrame, Interpreter, QUANTUM, StopReason};
use crate::plsql::builtins::{Builtin, BuiltinArguments, ProcedureArguments};
use crate::plsql::data::{BinaryOperator, Collection, Datum, RecordType, compare, like, negate, number};
use crate::plsql::exceptions::{self, INVALID_CURSOR, VALUE_ERROR, value_error};
use crate::plsql::host::Host;
use crate::plsql::limits::{self, MAX_CALL_DEPTH};
use crate::plsql::program::{CursorAttribute, Instruction, Place, VariableSlot};
use crate::plsql::raised::{Exception, Raised};

/// What a built-in counts as, in instructions.
const BUILT_IN_WORK: usize = 8;

impl<'a, H: Host> Interpreter<'a, H> {
    pub(super) fn compute(&mut self, host: &H) -> Result<StopReason<'a>> {
        let code = &self.program.code;
        while self.stack.work < QUANTUM {
            let (op, stack) = (&code[self.next], &mut self.stack);
            self.next += 1;
            stack.work += 1;
            match op {
                Instruction::Push(value) => stack.push(value.clone()),
                Instruction::Load(slot) => {
                    let value = stack.variable(*slot).clone();
                    stack.push(value);
                }
                Instruction::Set(slot) => *stack.variable(*slot) = stack.pop(),
                Instruction::Store(place) => {
                    let (value, subscripts) = (stack.pop(), stack.pop_subscripts([&**place]));
                    stack.store(place, &subscripts, value)?;
                }
                Instruction::Binary(operator) => {
                    let (right, mut left) = (stack.pop(), stack.pop());
                    operator.apply(&mut left, &right, &stack.formatting)?;
                    stack.push(left);
                }
                Instruction::Jump(target) => self.next = *target,
                Instruction::JumpUnless(target) if stack.pop().to_truth()? != Some(true) => self.next = *target,
                Instruction::JumpUnless(_) => {}
                Instruction::NextInRange { counter, body } => {
                    let address = stack.address(*counter);
                    if let [Datum::Integer(count), Datum::Integer(last), ..] = &mut stack.values[address..]
                        && count != last
                    {
                        *count += (*last - *count).signum();
                        self.next = *body;
                    }
                }
                Instruction::Invoke(call) => return Ok(StopReason::Invoke(call)),
                Instruction::Effect(effect) => return Ok(StopReason::Effect(effect)),
                Instruction::Return(_) if self.frames.len() == 1 => return Ok(StopReason::Finished),
                Instruction::Raise(exception, name) => return Ok(StopReason::Raised(self.raise(*exception, name))),
                Instruction::Reraise if let Some(raised) = self.handling.last() => {
                    return Ok(StopReason::Raised(raised.clone()));
                }
                _ => self.control(op, host)?,
            }
        }
        Ok(StopReason::QuantumSpent)
    }

    /// Calls, cursors, and the less frequent jumps.
    fn control(&mut self, op: &Instruction, host: &H) -> Result<()> {
        let stack = &mut self.stack;
        match op {
            Instruction::JumpIfKept(deciding, target) => {
                if stack.values.last().unwrap_or(&Datum::Null).to_truth()? == Some(*deciding) {
                    self.next = *target;
                }
            }
            Instruction::JumpIfValue(target) => {
                if stack.values.pop_if(|top| top.is_null()).is_none() {
                    self.next = *target;
                }
            }
            Instruction::StartRange { counter, reverse, empty } => {
                if !self.start_range(*counter, *reverse)? {
                    self.next = *empty;
                }
            }
            Instruction::Call { routine, given } => self.call(*routine, given)?,
            Instruction::Return(count) => {
                let (base, results) = (self.leave_frame(), self.stack.values.len() - count);
                self.stack.values.drain(base..results);
            }
            Instruction::Receive { places, keeps_result } => {
                let values = stack.pop_many(places.len());
                let result = keeps_result.then(|| stack.pop());
                let subscripts = stack.pop_subscripts(places);
                stack.store_all(places, &subscripts, values.into_iter().map(Ok))?;
                stack.values.extend(result);
            }
            Instruction::Fail(error) => return Err(error.clone()),
            Instruction::LeaveHandlers(kept) => {
                self.handling.truncate(self.frames.last().map_or(0, |frame| frame.handling) + kept)
            }
            Instruction::Builtin(builtin, count) => self.built_in(builtin, *count, host)?,
            Instruction::Cursor(slot, attribute) => {
                let value = match (self.cursors.get(&stack.address(*slot)), attribute) {
                    (cursor, CursorAttribute::IsOpen) => Datum::Bool(cursor.is_some()),
                    (Some(cursor), CursorAttribute::Found) => cursor.found.into(),
                    (Some(cursor), CursorAttribute::RowCount) => cursor.row_count.into(),
                    (None, _) => return Err(INVALID_CURSOR.error()),
                };
                stack.push(value);
            }
            Instruction::RowCount => stack.push(self.row_count.map_or(Datum::Null, Datum::from)),
            Instruction::CountOneRow => self.row_count = Some(1),
            Instruction::Close(slot, must_be_open) => {
                if self.cursors.remove(&stack.address(*slot)).is_none() && *must_be_open {
                    return Err(INVALID_CURSOR.error());
                }
            }
            _ => self.evaluate(op)?,
        }
        Ok(())
    }

    /// The instructions on values alone.
    fn evaluate(&mut self, op: &Instruction) -> Result<()> {
        let stack = &mut self.stack;
        let formatting = &{ stack.formatting };
        match op {
            Instruction::Pop => drop(stack.pop()),
            Instruction::Locate(slot) => stack.push(stack.address(*slot).into()),
            Instruction::Read { slot, path, method } => stack.read(*slot, path, *method)?,
            Instruction::Append(place, max) => self.append(place, *max)?,
            Instruction::Modify(place, method, count) => {
                let (arguments, subscripts) = (stack.pop_many(*count), stack.pop_subscripts([&**place]));
                stack.update_collection(place, &subscripts, |items| items.modify(*method, &arguments, formatting))?;
            }
            Instruction::Change(place, procedure, count) => {
                let (values, subscripts) = (&stack.pop_many(*count), stack.pop_subscripts([&**place]));
                stack.update(place, &subscripts, |target, declared| {
                    (procedure.body)(target, &ProcedureArguments { ty: declared.ty, values, formatting })
                })?;
                // The procedure may have copied or moved the whole variable, so all of that counts as work.
                let weight = stack.variable(place.slot).weight();
                stack.charge(weight);
            }
            Instruction::Convert(ty) => {
                let converted = ty.convert(stack.pop(), formatting)?;
                stack.push(converted);
            }
            Instruction::Cast(ty) => stack.reduce(1, |top, _| cast_as_sql(&top[0], *ty, formatting))?,
            Instruction::Negate => stack.reduce(1, |top, _| negate(&top[0], formatting))?,
            Instruction::Not => stack.reduce(1, |top, _| Ok(top[0].to_truth()?.map(|truth| !truth).into()))?,
            Instruction::IsNull => stack.reduce(1, |top, _| Ok(Datum::Bool(top[0].is_null())))?,
            Instruction::Unpad => stack.values.iter_mut().rev().take(2).for_each(unpad),
            Instruction::Same => stack.reduce(2, |top, _| match (top[0].is_null(), top[1].is_null()) {
                (false, false) => Ok(Datum::Bool(compare(&top[0], &top[1], formatting)?.is_eq())),
                (left, right) => Ok(Datum::Bool(left && right)),
            })?,
            Instruction::Logic(deciding) => stack.reduce(2, |top, _| {
                let (left, right) = (top[0].to_truth()?, top[1].to_truth()?);
                Ok(if right == Some(*deciding) { right } else { left.and(right) }.into())
            })?,
            Instruction::Like { has_escape } => {
                stack.work += QUANTUM;
                stack.reduce(2 + usize::from(*has_escape), |top, _| matches_pattern(top, formatting))?;
            }
            Instruction::NewRecord(ty, given) => {
                stack.reduce(given.len(), |top, _| new_record(ty, given, top, formatting))?
            }
            Instruction::NewCollection(ty, count) => stack.reduce(*count, |top, _| {
                Collection::of(ty.clone(), top.iter().map(|item| ty.element.convert(item.clone(), formatting)))
            })?,
            Instruction::Shared(function, count) => {
                stack.reduce(*count, |top, _| call_shared(function, top, formatting))?
            }
            _ => return Err(Error::internal("the block has an operation that cannot run here")),
        }
        Ok(())
    }

    fn raise(&self, exception: Exception, name: &str) -> Raised {
        let error = match exception {
            Exception::Numbered(number) => exceptions::numbered(number, name),
            Exception::Declared(_) => {
                Error::new(Kind::RaiseException, format!("unhandled exception \"{name}\"")).with_ora(6510)
            }
        };
        Raised { exception, ..self.raised(error) }
    }

    /// Returns whether the loop runs at all.
    fn start_range(&mut self, counter: VariableSlot, reverse: bool) -> Result<bool> {
        let (high, low) = (self.stack.pop(), self.stack.pop());
        if low.is_null() || high.is_null() {
            return Err(value_error(Kind::NullValueNotAllowed, "a bound of the FOR loop is NULL"));
        }
        let (low, high) = (number::small_integer(&low)?, number::small_integer(&high)?);
        let (address, (first, last)) = (self.stack.address(counter), if reverse { (high, low) } else { (low, high) });
        self.stack.values[address] = Datum::Integer(first);
        self.stack.values[address + 1] = Datum::Integer(last);
        Ok(low <= high)
    }

    fn call(&mut self, routine: usize, given: &[usize]) -> Result<()> {
        if self.frames.len() > MAX_CALL_DEPTH {
            return Err(limits::too_deep("calls nest", MAX_CALL_DEPTH).with_ora(6500));
        }
        let (routine, stack) = (self.program.routines[routine], &mut self.stack);
        let base = stack.values.len() - given.len();
        let arguments: smallvec::SmallVec<Datum, 4> = stack.values.drain(base..).collect();
        let top = base + routine.variables;
        stack.values.resize(top, Datum::Null);
        stack.work += routine.variables;
        given.iter().zip(arguments).for_each(|(index, argument)| stack.values[base + index] = argument);
        if stack.bases.len() <= routine.level {
            stack.bases.resize(routine.level + 1, 0);
        }
        let shadowed_base = std::mem::replace(&mut stack.bases[routine.level], base);
        let (level, return_to, handling) = (routine.level, self.next, self.handling.len());
        self.frames.push(CallFrame { level, base, top, shadowed_base, return_to, handling });
        self.next = routine.entry;
        Ok(())
    }

    fn built_in(&mut self, builtin: &Builtin, count: usize, host: &H) -> Result<()> {
        let (handling, block) = (self.handling.last(), self.program.text.as_str());
        self.stack.work += if builtin.is_slow { QUANTUM } else { BUILT_IN_WORK };
        self.stack.reduce(count, |values, stack| {
            let formatting = &stack.formatting;
            builtin.call(&BuiltinArguments {
                values,
                formatting,
                user: host.user(),
                now: &|| host.now(),
                handling,
                block,
            })
        })
    }

    fn append(&mut self, place: &Place, max_bytes: usize) -> Result<()> {
        let (tail, formatting) = (self.stack.pop(), self.stack.formatting);
        let tail_bytes = tail.to_text(&formatting)?.len();
        let variable = self.stack.variable(place.slot);
        if variable.to_text(&formatting)?.len() + tail_bytes <= max_bytes {
            return BinaryOperator::Concatenate.apply(variable, &tail, &formatting);
        }
        let mut whole = variable.clone();
        BinaryOperator::Concatenate.apply(&mut whole, &tail, &formatting)?;
        self.stack.charge(whole.weight());
        self.stack.store(place, &[], whole)
    }
}

/// A text of blanks keeps one, so as not to become NULL.
fn unpad(value: &mut Datum) {
    if let Datum::Text(text) = value
        && text.ends_with(' ')
    {
        *value = Datum::text(&text[..text.trim_end_matches(' ').len().max(1)]);
    }
}

fn matches_pattern(operands: &[Datum], formatting: &Formatting) -> Result<Datum> {
    if operands.iter().any(Datum::is_null) {
        return Ok(Datum::Null);
    }
    let escape = operands.get(2).map(|escape| escape.to_text(formatting)).transpose()?;
    let escape = escape.map(|text| text.parse().map_err(|_| VALUE_ERROR.saying("the escape must be one character")));
    like(&operands[0].to_text(formatting)?, &operands[1].to_text(formatting)?, escape.transpose()?).map(Datum::Bool)
}

fn new_record(ty: &Arc<RecordType>, given: &[usize], values: &[Datum], formatting: &Formatting) -> Result<Datum> {
    let mut fields: Vec<Datum> = ty.fields.iter().map(|field| field.initial.clone()).collect();
    given.iter().zip(values).for_each(|(index, value)| fields[*index] = value.clone());
    ty.build(fields.into_iter(), formatting)
}

/// A text is read as a quoted literal would be, which is how psycopg2 inlines its values.
fn cast_as_sql(value: &Datum, ty: Type, formatting: &Formatting) -> Result<Datum> {
    Datum::from_value(&cast(value.to_value(formatting), ty, formatting)?, formatting)
}

/// Calls a function that queries have too, with PL/SQL's conversions between text and RAW.
fn call_shared(function: &Function, arguments: &[Datum], formatting: &Formatting) -> Result<Datum> {
    let argument = |(value, ty): (&Datum, &Type)| match ty {
        _ if value.is_null() => Ok(Value::Null),
        Type::Bytea => value.to_raw().map(Value::Bytea),
        Type::Text => value.to_text(formatting).map(|text| Value::Text(text.into_owned())),
        _ => Ok(value.to_value(formatting)),
    };
    let arguments: Vec<Value> = arguments.iter().zip(function.parameters).map(argument).collect::<Result<_>>()?;
    let result = function.call(&arguments).map_err(|error| error.with_ora(VALUE_ERROR.number))?;
    let result = Datum::from_value(&result, formatting)?;
    Datum::check_length(result.weight() - Datum::Null.weight())?;
    Ok(result)
}
