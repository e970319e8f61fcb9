//! The syntax tree to a [`Program`]: names become slots, calls are bound, and control flow becomes jumps.

mod calls;
mod declarations;
mod expressions;
mod local_calls;
mod members;
mod references;
mod scope;
mod sql;
mod statements;
mod stored_types;
mod types;

use pgaq_storage::Engine;
use pgaq_values::Result;

use super::data::objects::Importer;
use super::data::{Datum, Ty};
use super::limits::{self, MAX_CONSTANT_BYTES, MAX_OPERATIONS};
use super::program::{CodeAddress, Effect, Handlers, Instruction, LocalRoutine, Program, Site, VariableSlot};
use super::syntax::tokens::{Spanned, tokenize};
use super::syntax::{Checked, Offset, Parser, SourceError, without_do};
use scope::Scopes;
pub use stored_types::{TypeChange, compile_type_statement};

pub fn compile(text: &str, engine: &Engine) -> Result<Program> {
    let text = without_do(text)?;
    compile_block(&text, engine).map_err(|fault| fault.into_error(&text))
}

fn compile_block(text: &str, engine: &Engine) -> Checked<Program> {
    let tokens = tokenize(text)?;
    let block = Parser::new(text, &tokens.list, 0).script()?;
    let mut compiler = Compiler {
        text,
        tokens: &tokens.list,
        code: Vec::new(),
        sites: Vec::new(),
        routines: vec![LocalRoutine::default()],
        handlers: Vec::new(),
        assigns_binds: false,
        constant_bytes: 0,
        scopes: Scopes::default(),
        engine,
        catalog_version: None,
        importer: Importer::default(),
        frame: RoutineScope { variables: tokens.binds, ..RoutineScope::default() },
        at: 0,
    };
    compiler.block(&block)?;
    compiler.emit(Instruction::Return(0));
    let Compiler { code, sites, mut routines, handlers, assigns_binds, constant_bytes, catalog_version, frame, .. } =
        compiler;
    routines[0].variables = frame.variables;
    Ok(Program {
        text: text.to_owned(),
        code,
        sites,
        routines,
        handlers,
        binds: tokens.binds,
        assigns_binds,
        constant_bytes,
        catalog_version,
    })
}

struct Compiler<'a> {
    text: &'a str,
    tokens: &'a [Spanned],
    code: Vec<Instruction>,
    sites: Vec<Site>,
    routines: Vec<LocalRoutine>,
    handlers: Vec<Handlers>,
    assigns_binds: bool,
    constant_bytes: usize,
    scopes: Scopes,
    /// Reached through `catalog`.
    engine: &'a Engine,
    catalog_version: Option<u64>,
    importer: Importer,
    frame: RoutineScope,
    /// The statement that is being compiled.
    at: Offset,
}

/// The routine that is being compiled.
#[derive(Default)]
struct RoutineScope {
    level: usize,
    variables: usize,
    returns: Option<Ty>,
    outs: Vec<VariableSlot>,
    /// The EXCEPTION section that guards the code now being emitted.
    handlers: Option<u32>,
    /// How many handlers that code lies within.
    handler_depth: usize,
    loops: Vec<Loop>,
}

struct Loop {
    label: Option<String>,
    handler_depth: usize,
    exits: Vec<CodeAddress>,
    continues: Vec<CodeAddress>,
}

impl Compiler<'_> {
    /// Notes that the program depends on the catalog, even if what is looked up there is missing.
    fn catalog(&mut self) -> &Engine {
        self.catalog_version.get_or_insert_with(|| self.engine.catalog_version());
        self.engine
    }

    fn emit(&mut self, op: Instruction) -> CodeAddress {
        self.code.push(op);
        self.sites.push(Site { at: self.at, handlers: self.frame.handlers });
        self.code.len() - 1
    }

    fn effect(&mut self, effect: Effect) {
        self.emit(Instruction::Effect(Box::new(effect)));
    }

    fn push(&mut self, value: Datum) {
        self.emit(Instruction::Push(value));
    }

    fn discard_from(&mut self, start: CodeAddress) {
        self.code.truncate(start);
        self.sites.truncate(start);
    }

    /// Points jumps that were emitted earlier at the next instruction.
    fn land(&mut self, jumps: impl IntoIterator<Item = CodeAddress>) {
        let here = self.code.len();
        for jump in jumps {
            if let Instruction::Jump(target)
            | Instruction::JumpUnless(target)
            | Instruction::JumpIfKept(_, target)
            | Instruction::JumpIfValue(target)
            | Instruction::StartRange { empty: target, .. } = &mut self.code[jump]
            {
                *target = here;
            }
        }
    }

    fn new_slot(&mut self) -> VariableSlot {
        self.frame.variables += 1;
        VariableSlot { level: self.frame.level as u32, index: self.frame.variables as u32 - 1, is_alias: false }
    }

    /// Moves the top of the stack to a new variable, to be used several times.
    fn store_temporary(&mut self) -> VariableSlot {
        let slot = self.new_slot();
        self.emit(Instruction::Set(slot));
        slot
    }

    fn check_size(&self, at: Offset) -> Checked<()> {
        if self.code.len() > MAX_OPERATIONS {
            return Err(SourceError {
                at,
                error: limits::exceeded("the compiled block", MAX_OPERATIONS, "operations"),
            });
        }
        Ok(())
    }

    /// Counts a value that takes more room than the text that asked for it, such as a record's defaults.
    fn constant(&mut self, value: Datum) -> Checked<Datum> {
        self.constant_bytes = self.constant_bytes.saturating_add(value.weight());
        if self.constant_bytes > MAX_CONSTANT_BYTES {
            return Err(SourceError {
                at: self.at,
                error: limits::exceeded("what the block declares", MAX_CONSTANT_BYTES, "bytes"),
            });
        }
        Ok(value)
    }

    fn initialize(&mut self, slot: VariableSlot, ty: &Ty) -> Checked<()> {
        let initial = self.constant(ty.initial())?;
        self.push(initial);
        self.emit(Instruction::Set(slot));
        Ok(())
    }

    fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        self.scopes.enter();
        let outcome = work(self);
        self.scopes.leave();
        outcome
    }
}
