//! The instructions that may wait: calls of the packages, output, sleep and transaction control.

use std::time::Duration;

use pgaq_values::{Kind, Result, Value};
use smallvec::SmallVec;

use super::{Interpreter, QUANTUM, payloads};
use crate::plsql::data::{Datum, number};
use crate::plsql::exceptions::value_error;
use crate::plsql::host::Host;
use crate::plsql::program::{Effect, PackageCall, ValueSource};

/// What a call of a routine counts as, in instructions.
const CALL_WORK: usize = 32;

pub type InputValues = SmallVec<Value, 6>;

impl<H: Host> Interpreter<'_, H> {
    pub(super) async fn perform(&mut self, effect: &Effect, host: &mut H) -> Result<()> {
        self.stack.work += if matches!(effect, Effect::Output(_)) { CALL_WORK } else { QUANTUM };
        let outcome = match effect {
            Effect::Output(ends_line) => return self.output(*ends_line, host).await,
            Effect::EnableOutput(is_enabled) => {
                self.stack.pop();
                host.enable_output(*is_enabled);
                Ok(())
            }
            Effect::Sleep => self.sleep(host).await,
            Effect::Transaction(control) => host.control(control).await,
            Effect::Describe(sql) => self.describe(sql, host).await,
            Effect::Select(query, into) => self.select(query, into, host).await,
            Effect::Open(cursor, query) => self.open(*cursor, query, host).await,
            Effect::Fetch { cursor, into, has_limit } => self.fetch(*cursor, into, *has_limit, host).await,
            Effect::Execute { into, binds, outs } => self.execute(into.as_ref(), *binds, outs, host).await,
        };
        // SQL may have changed the time zone, and so may the end of a transaction.
        self.stack.formatting = host.formatting();
        outcome
    }

    async fn output(&mut self, ends_line: bool, host: &mut H) -> Result<()> {
        let item = self.stack.pop();
        let text = item.to_text(&self.stack.formatting)?;
        Datum::check_length(self.line.len() + text.len())?;
        self.line.push_str(&text);
        if ends_line { host.output(std::mem::take(&mut self.line)).await } else { Ok(()) }
    }

    async fn sleep(&mut self, host: &mut H) -> Result<()> {
        let seconds = number::float(&self.stack.pop())?;
        let invalid = |_| value_error(Kind::InvalidParameterValue, format!("cannot sleep for {seconds} seconds"));
        host.pause(Duration::try_from_secs_f64(seconds).map_err(invalid)?).await
    }

    /// Takes the computed ones from the stack.
    pub(super) fn inputs<'i>(&mut self, inputs: impl Iterator<Item = &'i ValueSource> + Clone) -> InputValues {
        let count = inputs.clone().filter(|input| matches!(input, ValueSource::Computed)).count();
        let (stack, formatting) = (&mut self.stack.values, &self.stack.formatting);
        let start = stack.len() - count;
        let mut computed = stack[start..].iter();
        let values = inputs.map(|input| match input {
            ValueSource::Computed => computed.next().map_or(Value::Null, |value| value.to_value(formatting)),
            ValueSource::Fixed(value) => value.clone(),
            ValueSource::Bind(index) if self.program.assigns_binds => stack[*index].to_value(formatting),
            ValueSource::Bind(index) => self.binds[*index].clone(),
        });
        let values = values.collect();
        stack.truncate(start);
        values
    }

    pub(super) async fn invoke(&mut self, call: &PackageCall, host: &mut H) -> Result<()> {
        self.stack.work += CALL_WORK;
        let mut arguments = self.inputs(call.arguments.iter());
        if let Some((queue, payload_type)) = &call.typed {
            payloads::check_type(&arguments[*queue], payload_type, host.storage())?;
        }
        let subscripts = self.stack.pop_subscripts(&call.places);
        let (stack, mut is_stored) = (&mut self.stack, false);
        let formatting = stack.formatting;
        let mut store = |arguments: &[Value]| {
            let values = call.outs.iter().map(|(index, ty)| ty.read(&arguments[*index], &formatting));
            stack.store_all(&call.places, &subscripts, values)
        };
        let mut receiver = |arguments: &[Value]| {
            is_stored = true;
            store(arguments)
        };
        let savepoint = host.savepoint();
        let result = host.invoke(&call.invocation, &mut arguments, &mut receiver).await?;
        if !is_stored && let Err(error) = store(&arguments) {
            return host.undo(savepoint).await.and(Err(error));
        }
        if call.keeps_result {
            self.stack.push(Datum::from_value(&result, &formatting)?);
        }
        Ok(())
    }
}
