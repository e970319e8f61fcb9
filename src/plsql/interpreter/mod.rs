//! Runs a [`Program`].
//!
//! `compute` runs instructions until one of them may wait, or until a quantum of work is spent. Between quanta the
//! interpreter looks at the Interrupt, weighs its values against the memory limits, and lets other connections run.
//! Work is counted in instructions and in bytes, so neither time nor memory can grow far within one quantum.

mod compute;
mod effects;
mod payloads;
mod sql;
mod stack;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use pgaq_values::{Error, Kind, Result, Value};

use super::data::Datum;
use super::exceptions;
use super::host::Host;
use super::program::{CodeAddress, Effect, PackageCall, Program};
use super::raised::{Exception, Raised};
use super::runtime::{Reservation, Runtime};
use super::syntax::LineColumn;
use sql::OpenCursor;
use stack::ValueStack;

const QUANTUM: usize = 2_048;
/// How long a block may keep its thread from other connections.
const TURN: Duration = Duration::from_micros(100);

/// Runs a block, a `DO` or an `EXEC`.
pub async fn run_block(runtime: &Runtime, host: &mut impl Host, text: String, binds: Vec<Value>) -> Result<()> {
    let program = runtime.program(text, host.storage().engine()).await?;
    if program.assigns_binds {
        let hint = "Declare a variable and print it with dbms_output, or use CALL, which returns its OUT arguments.";
        return Err(Error::unsupported("a block cannot assign to a bind parameter", hint));
    }
    Interpreter::new(runtime, &program, host, binds, 0)?.run(host).await.map(drop)
}

pub struct Interpreter<'a, H: Host> {
    runtime: &'a Runtime,
    program: &'a Program,
    binds: Vec<Value>,
    /// How many blocks are running this one with EXECUTE IMMEDIATE.
    depth: usize,
    next: CodeAddress,
    stack: ValueStack,
    frames: Vec<CallFrame>,
    /// The exceptions whose handlers are running, the innermost last.
    handling: Vec<Raised>,
    /// By the place of the cursor's variable on the stack.
    cursors: BTreeMap<usize, OpenCursor<H::Cursor>>,
    row_count: Option<usize>,
    /// What `dbms_output.put` has gathered.
    line: String,
    reservation: Reservation<'a>,
    /// Work done since the values were last weighed.
    unweighed: usize,
    turn_started: Instant,
}

/// A running routine.
struct CallFrame {
    level: usize,
    /// Where its variables start and end on the stack.
    base: usize,
    top: usize,
    /// The base that its level had before.
    shadowed_base: usize,
    return_to: CodeAddress,
    /// How many handlers were running when it was called.
    handling: usize,
}

/// Why `compute` stopped.
enum StopReason<'a> {
    Invoke(&'a PackageCall),
    Effect(&'a Effect),
    QuantumSpent,
    Finished,
    Raised(Raised),
}

impl<'a, H: Host> Interpreter<'a, H> {
    pub fn new(runtime: &'a Runtime, program: &'a Program, host: &H, binds: Vec<Value>, depth: usize) -> Result<Self> {
        if binds.len() < program.binds {
            let message = format!("the block uses {} bind variables, but {} were given", program.binds, binds.len());
            let hint = "Drivers bind $1 or ?. In place of SQL*Plus's VARIABLE, declare a variable in the block.";
            return Err(Error::new(Kind::UndefinedParameter, message).with_ora(1008).with_hint(hint));
        }
        let (formatting, top) = (host.formatting(), program.routines[0].variables);
        let mut stack: Vec<Datum> =
            binds[..program.binds].iter().map(|bind| Datum::from_value(bind, &formatting)).collect::<Result<_>>()?;
        stack.resize(top, Datum::Null);
        Ok(Interpreter {
            runtime,
            program,
            binds,
            depth,
            next: 0,
            stack: ValueStack { values: stack, bases: vec![0], formatting, work: 0 },
            frames: vec![CallFrame { level: 0, base: 0, top, shadowed_base: 0, return_to: 0, handling: 0 }],
            handling: Vec::new(),
            cursors: BTreeMap::new(),
            row_count: None,
            line: String::new(),
            reservation: runtime.reservation(),
            unweighed: 0,
            turn_started: Instant::now(),
        })
    }

    /// Returns the values that the binds have at the end.
    pub async fn run(mut self, host: &mut H) -> Result<Vec<Datum>> {
        let outcome = self.run_to_end(host).await;
        let flushed = if self.line.is_empty() { Ok(()) } else { host.output(std::mem::take(&mut self.line)).await };
        outcome.map_err(|raised| self.locate(raised)).and(flushed)?;
        self.stack.values.truncate(self.program.binds);
        Ok(self.stack.values)
    }

    async fn run_to_end(&mut self, host: &mut H) -> Result<(), Raised> {
        loop {
            let outcome = match self.compute(host) {
                Ok(StopReason::Finished) => return Ok(()),
                // No handler sees what a checkpoint raises, so none can keep a block going past its limits.
                Ok(StopReason::QuantumSpent) => {
                    self.checkpoint(host).await.map(Ok).map_err(|error| self.raised(error))?
                }
                Ok(StopReason::Invoke(call)) => self.invoke(call, host).await,
                Ok(StopReason::Effect(effect)) => self.perform(effect, host).await,
                Ok(StopReason::Raised(raised)) => self.unwind(raised).map(Ok)?,
                Err(error) => Err(error),
            };
            outcome.or_else(|error| self.unwind(self.raised(error)))?;
        }
    }

    async fn checkpoint(&mut self, host: &mut H) -> Result<()> {
        host.interrupt().check()?;
        self.unweighed = self.unweighed.saturating_add(std::mem::take(&mut self.stack.work));
        if self.unweighed >= self.stack.values.len() / 8 {
            self.unweighed = 0;
            self.reservation.resize(self.stack.weight().saturating_add(self.line.len()))?;
        }
        if self.turn_started.elapsed() >= TURN {
            host.pause(Duration::ZERO).await?;
            self.turn_started = Instant::now();
        }
        Ok(())
    }

    /// An error of the latest instruction.
    fn raised(&self, error: Error) -> Raised {
        let at = self.program.sites[self.next.saturating_sub(1)].at;
        Raised { exception: Exception::Numbered(exceptions::number_of(&error)), error, at }
    }

    fn locate(&self, Raised { error, at, .. }: Raised) -> Error {
        let here = format!("PL/SQL block {}", LineColumn::of(&self.program.text, at));
        let context = error.context().map_or(here.clone(), |inner| format!("{inner}\n{here}"));
        // A position would point into the block, though it is one in a statement that the block ran.
        error.without_position().with_context(context)
    }

    /// Goes on at the nearest handler for the exception, or gives it back if there is none.
    fn unwind(&mut self, raised: Raised) -> Result<(), Raised> {
        if !exceptions::can_be_handled(&raised.error) {
            return Err(raised);
        }
        while let Some(frame) = self.frames.last() {
            let mut section = self.program.sites[self.next - 1].handlers;
            while let Some(handlers) = section.map(|index| &self.program.handlers[index as usize]) {
                self.stack.work += handlers.cases.len();
                let catches = |named: &[Exception]| named.is_empty() || named.contains(&raised.exception);
                if let Some((_, address)) = handlers.cases.iter().find(|(named, _)| catches(named)) {
                    self.stack.values.truncate(frame.top);
                    self.handling.truncate(frame.handling + handlers.depth);
                    self.handling.push(raised);
                    self.next = *address;
                    return Ok(());
                }
                section = handlers.outer;
            }
            self.leave_frame();
        }
        Err(raised)
    }

    /// Returns where its variables began. They are still on the stack.
    fn leave_frame(&mut self) -> usize {
        let Some(frame) = self.frames.pop() else { return 0 };
        self.stack.bases[frame.level] = frame.shadowed_base;
        self.handling.truncate(frame.handling);
        if !self.cursors.is_empty() {
            self.cursors.split_off(&frame.base);
        }
        self.next = frame.return_to;
        frame.base
    }
}
