//! A call's arguments matched to one form of a routine, and running it.

use std::borrow::Cow;

use pgaq_values::{Error, Kind, Result, Rows, Type, Value};
use smallvec::SmallVec;

use super::aq::{self, dequeue, enqueue, listen};
use super::arguments::RoutineArguments;
use super::conversion::convert;
use super::parameter::{DataType, Parameter, Preset};
use super::routine::{CallVariant, Routine, RoutineAction, RoutineForm};
use super::{CallContext, aqadm};

/// The values of one call's arguments, in the order written.
pub(super) type ArgumentValues<'a> = SmallVec<Cow<'a, Value>, 6>;

pub(super) enum Started {
    /// A routine with no result columns gives one empty row.
    Done(Rows),
    /// Nothing has been dequeued yet: only the caller knows how many messages it can show.
    Dequeue(dequeue::DequeueRequest),
}

pub struct Invocation {
    pub(super) routine: &'static Routine,
    pub(super) form: &'static RoutineForm,
    manual: bool,
    /// The parameter of each argument, in the order written.
    parameters: SmallVec<&'static Parameter, 6>,
    positional: usize,
}

impl Routine {
    /// Matches the arguments of a call in a block. `names` has `None` for each that is given by position.
    pub fn resolve(&'static self, names: &[Option<&str>]) -> Result<Invocation> {
        self.match_arguments(names, matches!(self.action, RoutineAction::Listen) || self.wants_records(names))
    }

    /// Matches the arguments of a CALL or a SELECT, where `listen` has only its flat form.
    pub(super) fn resolve_statement(&'static self, names: &[Option<&str>]) -> Result<Invocation> {
        let manual = !matches!(self.action, RoutineAction::Listen) && self.wants_records(names);
        self.match_arguments(names, manual).map_err(|error| match self.flat.positional {
            most if manual && names.get(most) == Some(&None) => {
                error.with_detail(format!("Without records, every argument after the first {most} must be named."))
            }
            _ => error,
        })
    }

    /// A call is in the manual's form if it names a record or has more positions than the flat form. Values never
    /// decide.
    fn wants_records(&self, names: &[Option<&str>]) -> bool {
        let is_record = |parameter: &&Parameter| match parameter.ty {
            DataType::List(list) => matches!(list.element, DataType::Record(_)),
            ty => matches!(ty, DataType::Record(_)),
        };
        self.manual.as_ref().is_some_and(|manual| {
            let named = |record: &Parameter| names.iter().flatten().any(|name| name.eq_ignore_ascii_case(record.name));
            names.get(self.flat.positional) == Some(&None) || manual.parameters.iter().filter(is_record).any(named)
        })
    }

    fn match_arguments(&'static self, names: &[Option<&str>], manual: bool) -> Result<Invocation> {
        let form = self.manual.as_ref().filter(|_| manual).unwrap_or(&self.flat);
        let positional = names.iter().take_while(|name| name.is_none()).count();
        if positional > form.positional {
            let plural = if form.positional == 1 { "" } else { "s" };
            return Err(self.mismatch(format_args!("takes at most {} argument{plural} by position", form.positional)));
        }
        let mut parameters: SmallVec<&'static Parameter, 6> = form.parameters[..positional].iter().collect();
        let in_form = if manual { " in the form that takes records" } else { "" };
        for name in &names[positional..] {
            let name = name.ok_or_else(|| Error::syntax("positional argument cannot follow named argument"))?;
            let parameter = form.parameters.iter().find(|parameter| parameter.name.eq_ignore_ascii_case(name));
            let parameter =
                parameter.ok_or_else(|| self.mismatch(format_args!("has no parameter \"{name}\"{in_form}")))?;
            if parameters.iter().any(|given| given.name == parameter.name) {
                return Err(self.mismatch(format_args!("was given \"{name}\" twice")));
            }
            parameters.push(parameter);
        }
        let invocation = Invocation { routine: self, form, manual, parameters, positional };
        match form
            .parameters
            .iter()
            .find(|parameter| parameter.preset == Preset::Required && !invocation.has(parameter))
        {
            Some(missing) => Err(self.mismatch(format_args!("needs the argument \"{}\"{in_form}", missing.name))),
            None => Ok(invocation),
        }
    }

    pub(super) fn mismatch(&self, fault: std::fmt::Arguments<'_>) -> Error {
        let manual = self.manual.as_ref().map_or_default(|manual| format!(" With records, it takes {manual}."));
        Error::new(Kind::UndefinedFunction, format!("{self} {fault}"))
            .with_hint(format!("It takes {}.{manual}", self.flat))
    }
}

impl Invocation {
    /// The parameter of the argument written at `index`.
    pub fn parameter(&self, index: usize) -> &'static Parameter {
        self.parameters[index]
    }

    pub fn is_manual(&self) -> bool {
        self.manual
    }

    pub(super) fn variant(&self) -> CallVariant {
        let array = matches!(self.routine.action, RoutineAction::EnqueueArray | RoutineAction::DequeueArray);
        CallVariant { manual: self.manual, array }
    }

    /// The type of the call as an expression in a block, if it is a function.
    pub fn returns(&self) -> Option<Type> {
        match (self.routine.action, self.form.results) {
            (RoutineAction::EnqueueArray, _) => Some(Type::Int4),
            (RoutineAction::DequeueArray, _) if self.manual => Some(Type::Int4),
            (_, [only]) if !self.manual => Some(only.ty.sql()),
            _ => None,
        }
    }

    /// Runs it for a block: overwrites the OUT arguments, and gives a function's result or else NULL.
    #[inline]
    pub async fn invoke(&self, context: &mut CallContext<'_>, arguments: &mut [Value]) -> Result<Value> {
        if self.routine.is_dequeue() && !self.manual {
            let message = format!("{} returns rows unless it is called with records", self.routine);
            return Err(Error::unsupported(message, "Read them with SELECT ... INTO or a cursor FOR loop."));
        }
        let mut request = {
            let mut values: ArgumentValues = arguments.iter().map(Cow::Borrowed).collect();
            self.convert(&mut values)?;
            let started = self.start(context, &values).await?;
            drop(values);
            match started {
                Started::Done(rows) => return Ok(self.assign(rows, arguments)),
                Started::Dequeue(request) => request,
            }
        };
        let (rows, dequeued) = request.take(context.session, context.in_block).await?;
        let result = self.assign(rows, arguments);
        if let Some(receiver) = &mut context.receiver {
            receiver(arguments)?;
        }
        dequeued.confirm().await?;
        Ok(result)
    }

    /// Moves the result columns into the OUT arguments, and returns the function's result.
    fn assign(&self, rows: Rows, arguments: &mut [Value]) -> Value {
        let spread = !self.manual && matches!(self.routine.action, RoutineAction::EnqueueArray);
        let (results, mut row) = match rows.into_values() {
            ids if spread => (aq::COUNTED_IDS, vec![Value::Int4(ids.len() as i32), Value::Array(ids)]),
            row => (self.form.results, row),
        };
        let result = self.returns().and(row.first()).cloned().unwrap_or_default();
        for (argument, parameter) in arguments.iter_mut().zip(&self.parameters).filter(|(_, parameter)| parameter.out) {
            let column = results.iter().position(|result| result.name == parameter.name).unwrap_or(results.len() - 1);
            *argument = row.get_mut(column).map_or_default(std::mem::take);
        }
        result
    }

    pub(super) fn has(&self, wanted: &Parameter) -> bool {
        self.parameters.iter().any(|parameter| parameter.name == wanted.name)
    }

    /// The result columns. A dequeue's last, the receipt, comes only with a lease.
    pub(super) fn results(&self) -> &'static [Parameter] {
        let leaseless = self.routine.is_dequeue() && !self.manual && !self.has(&aq::LEASE);
        &self.form.results[..self.form.results.len() - usize::from(leaseless)]
    }

    /// Gives each IN argument its parameter's type.
    pub(super) fn convert(&self, values: &mut ArgumentValues<'_>) -> Result<()> {
        for (index, (value, parameter)) in values.iter_mut().zip(&self.parameters).enumerate() {
            if !parameter.out
                && let Some(converted) =
                    convert(value, parameter, index < self.positional).map_err(|error| parameter.blame(error))?
            {
                *value = Cow::Owned(converted);
            }
        }
        Ok(())
    }

    /// Refuses a write in a read-only transaction. Privileges are the engine's to check.
    pub(super) fn admit<'a>(
        &'a self,
        context: &CallContext<'_>,
        values: &'a [Cow<'a, Value>],
    ) -> Result<RoutineArguments<'a>> {
        let arguments = RoutineArguments::new(&self.parameters, values);
        let writes = || match self.routine.action {
            RoutineAction::Dequeue | RoutineAction::DequeueArray => !dequeue::only_browses(arguments, self.manual),
            RoutineAction::Listen => false,
            _ => true,
        };
        if context.read_only && writes() {
            return Err(Error::read_only(self.routine));
        }
        Ok(arguments)
    }

    /// Runs it on converted arguments, unless it is a dequeue.
    #[inline]
    pub(super) async fn start(&self, context: &mut CallContext<'_>, values: &[Cow<'_, Value>]) -> Result<Started> {
        let arguments = self.admit(context, values)?;
        Ok(Started::Done(match self.routine.action {
            RoutineAction::Enqueue | RoutineAction::EnqueueArray => {
                let request = enqueue::EnqueueRequest::new(self.variant(), arguments, context.session)?;
                request.run(context.session, context.queries).await?
            }
            RoutineAction::Dequeue | RoutineAction::DequeueArray => {
                return dequeue::DequeueRequest::new(self.variant(), arguments, context).map(Started::Dequeue);
            }
            RoutineAction::Listen => Box::pin(listen::run(context, arguments, self.manual)).await?,
            RoutineAction::Run(body) => body(context, arguments).await.map_err(|error| match error.kind() {
                Kind::NoSuchQueue if self.routine.package == aqadm::PACKAGE => {
                    error.with_kind(Kind::NoSuchQueueToAdminister)
                }
                _ => error,
            })?,
        }))
    }
}
