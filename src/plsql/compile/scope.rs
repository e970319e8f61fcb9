//! What the names in a block stand for.

use std::collections::HashMap;
use std::rc::Rc;

use pgaq_values::Kind;

use crate::plsql::data::{Datum, Ty};
use crate::plsql::program::{Place, VariableSlot};
use crate::plsql::raised::Exception;
use crate::plsql::syntax::ast::{BIND_PREFIX, Identifier, PassingMode};
use crate::plsql::syntax::{Checked, SourceError};

#[derive(Clone)]
pub enum Symbol {
    Variable(Variable),
    Type(Ty),
    Exception(Exception),
    Routine(Rc<Signature>),
    /// The routine opens the cursor.
    Cursor(VariableSlot, Rc<Signature>),
}

#[derive(Clone)]
pub struct Variable {
    pub slot: VariableSlot,
    pub ty: Ty,
    pub not_null: bool,
    pub is_writable: bool,
    /// The value of a constant, if it is known before the block runs.
    pub known: Option<Datum>,
}

/// Each parameter has two variables: its value, and then whether the caller gave one.
pub struct Signature {
    pub routine: usize,
    pub parameters: Vec<Formal>,
    pub returns: Option<Ty>,
}

pub struct Formal {
    pub name: String,
    pub ty: Ty,
    pub mode: PassingMode,
    pub has_default: bool,
    /// A NOCOPY collection or a JSON tree, which the routine changes where it is.
    pub is_alias: bool,
}

impl Variable {
    pub fn new(slot: VariableSlot, ty: Ty, is_writable: bool) -> Variable {
        Variable { slot, ty, not_null: false, is_writable, known: None }
    }

    pub fn place(&self, name: &str) -> Place {
        Place { slot: self.slot, name: name.to_owned(), ty: self.ty.clone(), not_null: self.not_null, path: Vec::new() }
    }
}

#[derive(Default)]
pub struct Scopes {
    /// Each name's meanings, the innermost last, with the depth of the scope that declared it.
    meanings: HashMap<String, Vec<(usize, Symbol)>>,
    declared: Vec<Vec<String>>,
}

impl Scopes {
    pub fn enter(&mut self) {
        self.declared.push(Vec::new());
    }

    pub fn leave(&mut self) {
        for name in self.declared.pop().unwrap_or_default() {
            self.meanings.get_mut(&name).and_then(Vec::pop);
        }
    }

    pub fn declare(&mut self, name: &Identifier, symbol: Symbol) -> Checked<()> {
        if self.innermost(&name.text).is_some() {
            return Err(SourceError::new(
                name.at,
                Kind::DuplicateObject,
                format!("\"{}\" is declared twice", name.text),
            ));
        }
        self.meanings.entry(name.text.clone()).or_default().push((self.declared.len(), symbol));
        self.declared.last_mut().into_iter().for_each(|names| names.push(name.text.clone()));
        Ok(())
    }

    /// What the name means, if the innermost scope declared it.
    pub fn innermost(&mut self, name: &str) -> Option<&mut Symbol> {
        let (depth, symbol) = self.meanings.get_mut(name)?.last_mut()?;
        (*depth == self.declared.len()).then_some(symbol)
    }

    pub fn find(&self, name: &str) -> Option<Symbol> {
        if let Some(index) = bind_index(name) {
            return Some(Symbol::Variable(Variable::new(
                VariableSlot { level: 0, index: index as u32, is_alias: false },
                Ty::Any,
                true,
            )));
        }
        self.meanings.get(name)?.last().map(|(_, symbol)| symbol.clone())
    }
}

pub fn bind_index(name: &str) -> Option<usize> {
    name.strip_prefix(BIND_PREFIX)?.parse::<usize>().ok()?.checked_sub(1)
}

pub fn undeclared(name: &Identifier) -> SourceError {
    SourceError::new(name.at, Kind::UndefinedObject, format!("\"{}\" is not declared", name.text))
}

pub fn misused(name: &Identifier, how: &str) -> SourceError {
    SourceError::new(name.at, Kind::WrongObjectType, format!("\"{}\" {how}", name.text))
}
