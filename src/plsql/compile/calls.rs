//! Calls of constructors, the packages and the built-ins.

use std::sync::Arc;

use pgaq_storage::PayloadType;
use pgaq_values::{Formatting, Kind, Type, Value, constants, functions};

use super::Compiler;
use super::members::in_order;
use super::scope::{Symbol, bind_index, misused, undeclared};
use super::types::{check_assignable, mismatch};
use crate::packages::{self, DataType, Routine};
use crate::plsql::builtins::{self, Builtin};
use crate::plsql::data::{BinaryOperator, Datum, RecordType, Ty, supplied};
use crate::plsql::program::{CursorAttribute, Effect, Instruction, PackageCall, Place, ValueSource, VariableSlot};
use crate::plsql::syntax::ast::{Argument, Expr, Identifier, Reference, Suffix, Term};
use crate::plsql::syntax::{Checked, SourceError};

impl Compiler<'_> {
    /// Compiles a reference that is not to a variable. Returns the type of its value if it left one, and the suffixes
    /// that apply to that value.
    pub(super) fn call<'r>(
        &mut self,
        reference: &'r Reference,
        wants_value: bool,
    ) -> Checked<(Option<Ty>, &'r [Suffix])> {
        let (mut name, mut rest) = (reference.head.clone(), &reference.suffixes[..]);
        let symbol = self.scopes.find(&name.text);
        if let [Suffix::Attribute(attribute)] = rest {
            let cursor = if name.text == "sql" { None } else { Some(self.find_cursor(&name)?.0) };
            return Ok((Some(self.cursor_attribute(cursor, attribute)), &[]));
        }
        while let (None, [Suffix::Member(member), after @ ..]) = (&symbol, rest) {
            name.text.extend([".", &member.text]);
            rest = after;
        }
        let (arguments, rest) = match rest {
            [Suffix::Arguments(arguments), after @ ..] => (&arguments[..], after),
            _ => (&[][..], rest),
        };
        let ty = match symbol {
            Some(Symbol::Routine(signature)) => self.call_local(&name, &signature, arguments, None)?,
            Some(Symbol::Type(ty)) => Some(self.construct(&name, ty, arguments)?),
            Some(_) => return Err(misused(&name, "cannot be used here")),
            None => self.call_global(&name, arguments, wants_value)?,
        };
        Ok((ty, rest))
    }

    fn call_global(&mut self, name: &Identifier, arguments: &[Argument], wants_value: bool) -> Checked<Option<Ty>> {
        let bare = name.text.trim_start_matches("sys.").trim_start_matches("standard.");
        let (package, member) = bare.split_once('.').unwrap_or_default();
        if let Some(value) = package_constant(package, member).filter(|_| arguments.is_empty()) {
            let ty = if matches!(value, Datum::Text(_)) { Ty::TEXT } else { Ty::INTEGER };
            return Ok(Some(self.yields(Instruction::Push(value), ty)));
        } else if let Some(routine) = packages::find_routine(package, member) {
            return self.invoke(name, routine, arguments, wants_value);
        } else if let Some(ty) = supplied::find(&name.text) {
            return self.construct(name, ty, arguments).map(Some);
        } else if let Some(error) = packages::refuse_unbuilt(package, member) {
            return Err(SourceError { at: name.at, error });
        } else if let Some(procedure) = builtins::find_procedure(bare) {
            return self.lob_procedure(name, procedure, arguments).map(|()| None);
        } else if self.built_in_procedure(name, bare, arguments)? {
            return Ok(None);
        }
        let values: Vec<&Expr> = arguments.iter().map(|argument| &argument.value).collect();
        let by_position = || match arguments.iter().find_map(|argument| argument.name.as_ref()) {
            Some(named) => Err(SourceError::unsupported(
                named.at,
                format!("{bare} takes no named arguments"),
                "Give them by position.",
            )),
            None => Ok(()),
        };
        match (bare, &values[..]) {
            ("decode", [subject, rest @ ..]) if rest.len() > 1 => {
                by_position().and_then(|()| self.decode(subject, rest))
            }
            ("nvl", [_, _]) | ("coalesce", [_, ..]) => by_position().and_then(|()| self.coalesce(&values)),
            ("nvl" | "coalesce", _) => Err(wrong_arguments(name)),
            _ if builtins::find(bare).is_none() && functions::find(bare).is_none() => {
                let ty = self.stored_type(&name.text).ok_or_else(|| unknown(name, arguments))?;
                self.construct(name, ty, arguments)
            }
            _ => by_position().and_then(|()| self.built_in_function(name, bare, &values)),
        }
        .map(Some)
    }

    fn built_in_function(&mut self, name: &Identifier, bare: &str, values: &[&Expr]) -> Checked<Ty> {
        // The JSON functions can write objects and collections too. All others take only scalars.
        let operand = if bare.starts_with("json") { Self::expression } else { Self::scalar };
        values.iter().try_for_each(|value| operand(self, value).map(drop))?;
        let count = values.len();
        let (op, ty) = match (builtins::find(bare), functions::find(bare)) {
            (Some(builtin), _) if builtin.arguments.contains(&count) => {
                (Instruction::Builtin(builtin, count), (builtin.returns)())
            }
            (None, Some(shared)) if (shared.required..=shared.parameters.len()).contains(&count) => {
                (Instruction::Shared(shared, count), Ty::Any)
            }
            _ => return Err(wrong_arguments(name)),
        };
        Ok(self.yields(op, ty))
    }

    /// Returns whether there is such a procedure.
    fn built_in_procedure(&mut self, name: &Identifier, bare: &str, arguments: &[Argument]) -> Checked<bool> {
        let (parameters, required, op): (&[&str], _, _) = match bare {
            "dbms_output.put_line" => (&["item"], 1, Instruction::Effect(Box::new(Effect::Output(true)))),
            "dbms_output.put" => (&["item"], 1, Instruction::Effect(Box::new(Effect::Output(false)))),
            "dbms_output.new_line" => (&[], 0, Instruction::Effect(Box::new(Effect::Output(true)))),
            "dbms_output.enable" => (&["buffer_size"], 0, Instruction::Effect(Box::new(Effect::EnableOutput(true)))),
            "dbms_output.disable" => (&[], 0, Instruction::Effect(Box::new(Effect::EnableOutput(false)))),
            "dbms_lock.sleep" | "dbms_session.sleep" => (&["seconds"], 1, Instruction::Effect(Box::new(Effect::Sleep))),
            "raise_application_error" | "dbms_standard.raise_application_error" => {
                let builtin: &'static Builtin = &builtins::RAISE_APPLICATION_ERROR;
                (&["num", "msg", "keeperrorstack"], 2, Instruction::Builtin(builtin, 3))
            }
            _ => return Ok(false),
        };
        for value in in_order(name, parameters, required, arguments)? {
            match value {
                Some(value) => drop(self.scalar(value)?),
                None => self.push(Datum::Null),
            }
        }
        // Each of the effects takes one operand.
        if parameters.is_empty() {
            self.push(Datum::Null);
        }
        self.emit(op);
        Ok(true)
    }

    /// `None` is the implicit cursor, SQL.
    fn cursor_attribute(&mut self, cursor: Option<VariableSlot>, attribute: &Identifier) -> Ty {
        match (cursor, attribute.text.as_str()) {
            (Some(cursor), "rowcount") => {
                return self.yields(Instruction::Cursor(cursor, CursorAttribute::RowCount), Ty::Number);
            }
            (None, "rowcount") => return self.yields(Instruction::RowCount, Ty::Number),
            (Some(cursor), "isopen") => drop(self.emit(Instruction::Cursor(cursor, CursorAttribute::IsOpen))),
            (None, "isopen") => self.push(Datum::Bool(false)),
            (Some(cursor), _) => drop(self.emit(Instruction::Cursor(cursor, CursorAttribute::Found))),
            (None, _) => {
                self.emit(Instruction::RowCount);
                self.push(Datum::Integer(0));
                self.emit(Instruction::Binary(BinaryOperator::Greater));
            }
        }
        if attribute.text == "notfound" {
            self.emit(Instruction::Not);
        }
        Ty::Bool
    }

    fn construct(&mut self, name: &Identifier, ty: Ty, arguments: &[Argument]) -> Checked<Ty> {
        let op = match &ty {
            Ty::Record(record) => self.record_fields(name, record, arguments)?,
            Ty::Collection(collection) if arguments.iter().all(|argument| argument.name.is_none()) => {
                arguments.iter().try_for_each(|argument| self.expression_for(&argument.value, &collection.element))?;
                Instruction::NewCollection(collection.clone(), arguments.len())
            }
            _ => return Err(misused(name, "has no constructor that takes these arguments")),
        };
        Ok(self.yields(op, ty))
    }

    fn record_fields(
        &mut self,
        name: &Identifier,
        record: &Arc<RecordType>,
        arguments: &[Argument],
    ) -> Checked<Instruction> {
        let names: Vec<&str> = record.fields.iter().map(|field| field.name.as_str()).collect();
        let positions = match_arguments(name, &names, arguments)?;
        if record.is_object() {
            in_order(name, &names, names.len(), arguments)?;
        }
        for (argument, position) in arguments.iter().zip(&positions) {
            self.expression_for(&argument.value, &record.fields[*position].ty)?;
        }
        Ok(Instruction::NewRecord(record.clone(), positions.into()))
    }

    /// Emits the subscripts of a variable that is to receive a value, of this type if that is known.
    pub(super) fn out_argument(&mut self, value: &Expr, from: Option<&Ty>) -> Checked<Place> {
        let (place, ty) = self.target(value)?;
        from.map_or(Ok(()), |from| check_assignable(value.at, from, &ty))?;
        Ok(place)
    }

    /// The same for a value of any type. Returns the variable's own.
    pub(super) fn target(&mut self, value: &Expr) -> Checked<(Place, Ty)> {
        let Term::Reference(reference) = &value.kind else {
            return Err(SourceError::new(value.at, Kind::WrongObjectType, "an OUT argument must be a variable"));
        };
        // The subscripts of an IN OUT argument are compiled twice, which nesting would double again and again.
        self.check_size(value.at)?;
        self.place(reference)
    }

    fn invoke(
        &mut self,
        name: &Identifier,
        routine: &'static Routine,
        arguments: &[Argument],
        wants_value: bool,
    ) -> Checked<Option<Ty>> {
        let names: Vec<_> =
            arguments.iter().map(|argument| argument.name.as_ref().map(|name| name.text.as_str())).collect();
        let invocation = routine.resolve(&names).map_err(|error| SourceError { at: name.at, error })?;
        let (mut outs, mut places, mut inputs) = (Vec::new(), Vec::new(), Vec::new());
        let mut typed = None;
        for (index, Argument { value, .. }) in arguments.iter().enumerate() {
            let parameter = invocation.parameter(index);
            if parameter.out && !matches!(value.kind, Term::Literal(Datum::Null)) {
                let (ty, (place, declared)) = (supplied::import(parameter.ty), self.target(value)?);
                match payload_type(parameter.ty, &declared) {
                    Some(payload_type) => typed = Some(payload_type),
                    // Any collection may take an array, as Oracle's generic signatures allow.
                    None if matches!(ty, Ty::Collection(_)) => {}
                    // A text variable would get a typed payload's JSON in hex, so it is only allowed for a RAW queue.
                    None if matches!((parameter.ty, &declared), (DataType::Payload, Ty::Text { .. })) => {
                        typed = Some(PayloadType::Raw)
                    }
                    None => check_assignable(value.at, &ty, &declared)?,
                }
                places.push(place);
                outs.push((index, ty));
            }
        }
        for (index, Argument { value, .. }) in arguments.iter().enumerate() {
            let parameter = invocation.parameter(index);
            inputs.push(match parameter.out {
                true => ValueSource::Fixed(Value::Null),
                false => self.routine_input(value, parameter.ty, invocation.is_manual(), &mut typed)?,
            });
        }
        let keeps_result = wants_value && invocation.returns().is_some();
        let typed = (0..arguments.len()).find(|index| invocation.parameter(*index).name == "queue_name").zip(typed);
        self.emit(Instruction::Invoke(Box::new(PackageCall {
            invocation,
            arguments: inputs,
            outs,
            places,
            keeps_result,
            typed,
        })));
        Ok(keeps_result.then_some(Ty::Any))
    }

    fn routine_input(
        &mut self,
        value: &Expr,
        wanted: DataType,
        is_manual: bool,
        typed: &mut Option<PayloadType>,
    ) -> Checked<ValueSource> {
        let element = if let DataType::List(list) = wanted { list.element } else { wanted };
        let reads_hex = is_manual && matches!(element, DataType::Payload | DataType::Sql(Type::Bytea));
        if let Some(input) = self.direct_input(value).filter(|_| !reads_hex) {
            return Ok(input);
        }
        let given = self.expression(value)?;
        let (payload_type, wanted) = (payload_type(wanted, &given), supplied::import(wanted));
        if payload_type.is_some() {
            *typed = payload_type;
            self.emit(Instruction::Convert(wanted));
            return Ok(ValueSource::Computed);
        }
        match (&given, &wanted) {
            // A flat option may be an array, and a text may name an agent or list several.
            (Ty::Collection(_), Ty::Collection(_)) | (Ty::Text { .. }, _) => {}
            (Ty::Collection(_), _) if !is_manual => {}
            (Ty::Row, _) => return Err(mismatch(value.at, &given, wanted.name())),
            _ => check_assignable(value.at, &given, &wanted)?,
        }
        if reads_hex && !matches!(given, Ty::Raw { .. }) {
            self.emit(Instruction::Convert(wanted));
        }
        Ok(ValueSource::Computed)
    }

    /// A literal or a bind goes to a routine as it would in a CALL, with no type but what its client gave it.
    pub(super) fn direct_input(&self, value: &Expr) -> Option<ValueSource> {
        match &value.kind {
            Term::Literal(Datum::Text(text)) => Some(ValueSource::Fixed(Value::Unknown(String::clone(text)))),
            Term::Reference(Reference { head, suffixes })
                if suffixes.is_empty() && bind_index(&head.text).is_some() =>
            {
                bind_index(&head.text).map(ValueSource::Bind)
            }
            _ => match self.known_value(value)? {
                known @ (Datum::Null | Datum::Bool(_) | Datum::Integer(_)) => {
                    Some(ValueSource::Fixed(known.to_value(&Formatting::DEFAULT)))
                }
                _ => None,
            },
        }
    }
}

pub fn package_constant(package: &str, name: &str) -> Option<Datum> {
    Datum::from_value(&constants::find(package, name)?, &Formatting::DEFAULT).ok()
}

/// The type of queue that an argument is meant for, if it is a payload or an array of them, and is not RAW.
fn payload_type(parameter: DataType, argument: &Ty) -> Option<PayloadType> {
    match (parameter, argument) {
        (DataType::Payload, _) => argument.payload_type(),
        (DataType::List(list), Ty::Collection(collection)) => payload_type(list.element, &collection.element),
        _ => None,
    }
}

/// The position of the parameter that each argument is for.
pub fn match_arguments(name: &Identifier, parameters: &[&str], arguments: &[Argument]) -> Checked<Vec<usize>> {
    let mut is_given = vec![false; parameters.len()];
    let mut has_named = false;
    let position = |(index, argument): (usize, &Argument)| {
        let position = match &argument.name {
            Some(named) => parameters.iter().position(|parameter| *parameter == named.text).ok_or_else(|| {
                SourceError::new(
                    named.at,
                    Kind::UndefinedFunction,
                    format!("{} has no parameter \"{}\"", name.text, named.text),
                )
            })?,
            None if has_named => {
                return Err(SourceError::syntax(argument.value.at, "a positional argument follows a named one"));
            }
            None => index,
        };
        has_named |= argument.name.is_some();
        match is_given.get_mut(position).map(|given| std::mem::replace(given, true)) {
            Some(false) => Ok(position),
            _ => Err(wrong_arguments(name)),
        }
    };
    arguments.iter().enumerate().map(position).collect()
}

fn wrong_arguments(name: &Identifier) -> SourceError {
    SourceError::new(name.at, Kind::UndefinedFunction, format!("{} does not take these arguments", name.text))
}

pub fn missing_argument(name: &Identifier, parameter: &str) -> SourceError {
    SourceError::new(name.at, Kind::UndefinedFunction, format!("{} needs the argument \"{parameter}\"", name.text))
}

fn unknown(name: &Identifier, arguments: &[Argument]) -> SourceError {
    if arguments.is_empty() {
        return undeclared(name);
    }
    SourceError::new(name.at, Kind::UndefinedFunction, format!("there is no procedure or function \"{}\"", name.text))
}
