//! The grammar of PREPARE and EXECUTE.

use pgaq_values::{Error, Kind, Result, Type, Value};

use super::statement::{ExecuteArgument, Statement};
use super::words::{self, Words};
use super::{rest_as_query, sql};

pub fn prepare(words: &mut Words<'_>) -> Result<Statement> {
    let name = words.name()?;
    let types = optional_list(words, |words| {
        let name = words.until(b",)").trim();
        Type::from_name(name)
            .ok_or_else(|| Error::new(Kind::UndefinedObject, format!("type \"{name}\" does not exist")))
    })?;
    words.expect("as")?;
    Ok(Statement::Prepare { name, types, body: rest_as_query(words)? })
}

pub fn execute(words: &mut Words<'_>) -> Result<Statement> {
    Ok(Statement::Execute { name: words.name()?, arguments: optional_list(words, argument)? })
}

fn argument(words: &mut Words<'_>) -> Result<ExecuteArgument> {
    let text = words.until(b",)");
    let mut alone = Words::new(text, 0);
    if alone.peek().is_none() {
        return Err(words.unexpected());
    }
    let literal = if alone.eat("null") { Some(Value::Null) } else { alone.take(words::literal) };
    match literal {
        Some(value) if alone.peek().is_none() => Ok(ExecuteArgument::Literal(value)),
        _ => sql(&format!("SELECT ({text})")).map(ExecuteArgument::Computed),
    }
}

fn optional_list<'a, T>(words: &mut Words<'a>, item: impl FnMut(&mut Words<'a>) -> Result<T>) -> Result<Vec<T>> {
    if !words.eat_symbol(b'(') {
        return Ok(Vec::new());
    }
    let items = words.comma_separated(item)?;
    words.expect_symbol(b')')?;
    Ok(items)
}
