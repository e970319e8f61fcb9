//! Runs a portal, and the statements that act on other statements: PREPARE, EXECUTE, DECLARE, FETCH and MOVE.

use std::sync::Arc;

use pgaq_values::{Error, Kind, Result, Type, Value, coerce};

use super::Executor;
use super::portal::{Formats, Portal};
use super::prepared::{ExecuteOperand, PreparedStatement, StatementAction};
use super::rows::CallHooks;
use super::transaction::only_in_blocks;
use crate::packages::RoutineCall;
use crate::sql::{CopyOptions, CursorDeclaration, FetchStatement};

/// What is left for the owner to do after [`Executor::execute`].
pub enum Execution {
    /// There was no statement.
    Empty,
    /// Nothing. This is the command tag.
    Done(&'static str),
    /// To read the portal with `next_rows`. Nothing has run yet, and a routine with no result is read too.
    Rows,
    /// To read or skip the rows of a cursor, between `take_cursor` and `return_cursor`.
    Fetch(FetchStatement),
    Copy(Box<CopyOut>),
}

/// Rows that are wanted as the lines of `COPY ... TO STDOUT`.
pub struct CopyOut {
    pub source: Portal,
    pub options: CopyOptions,
}

impl Executor {
    /// Runs a statement that gives no rows, or readies one that does.
    #[inline]
    pub async fn execute(&mut self, portal: &mut Portal) -> Result<Execution> {
        if !portal.prepared.runs_in_failed_transaction() {
            self.transaction.check_not_failed()?;
        }
        if portal.prepared.is_empty() {
            return Ok(Execution::Empty);
        }
        self.blocks.note_statement();
        if matches!(portal.prepared.action, StatementAction::Execute { .. }) {
            Box::pin(self.resolve(portal)).await?;
        }
        portal.take_literals();
        if portal.is_done() && portal.prepared.columns().is_none() {
            return Err(Error::new(Kind::ObjectNotInPrerequisiteState, "this portal has already been run"));
        }
        let execution = match &portal.prepared.action {
            StatementAction::Command(command) => {
                Execution::Done(self.run_command(command, self.follows_autocommitted_block()).await?)
            }
            StatementAction::Prepare { name, body } => {
                self.statements.insert(name, body.clone())?;
                Execution::Done("PREPARE")
            }
            StatementAction::Declare { cursor, query } => {
                self.declare(cursor, query, std::mem::take(&mut portal.parameters))?;
                Execution::Done("DECLARE CURSOR")
            }
            StatementAction::Copy { query, options } => {
                let source = Portal::new(query.clone(), std::mem::take(&mut portal.parameters), Formats::default());
                Execution::Copy(Box::new(CopyOut { source, options: options.clone() }))
            }
            StatementAction::Fetch(fetch) => return Ok(Execution::Fetch(fetch.clone())),
            _ => return Ok(Execution::Rows),
        };
        portal.set_done();
        Ok(execution)
    }

    /// The statement whose columns are this one's.
    pub fn described(&self, prepared: &Arc<PreparedStatement>) -> Result<Arc<PreparedStatement>> {
        let source = match &prepared.action {
            StatementAction::Fetch(fetch) if !fetch.skips => {
                self.transaction.portals.get(&fetch.cursor, "cursor").map_or(prepared, |cursor| &cursor.prepared)
            }
            _ => prepared,
        };
        let source = match &source.action {
            StatementAction::Execute { name, .. } => self.statements.executable(name)?,
            _ => source.clone(),
        };
        Ok(if let StatementAction::Inlined { call, .. } = &source.action { call.clone() } else { source })
    }

    /// Makes a portal that stands for another statement into a portal of that statement.
    pub async fn resolve(&mut self, portal: &mut Portal) -> Result<()> {
        let prepared = portal.prepared.clone();
        if let StatementAction::Execute { name, arguments } = &prepared.action {
            portal.prepared = self.statements.executable(name)?;
            portal.parameters = self.evaluate(name, &portal.prepared, arguments).await?;
        }
        portal.take_literals();
        Ok(())
    }

    /// The values of the arguments of EXECUTE.
    async fn evaluate(
        &mut self,
        name: &str,
        target: &PreparedStatement,
        arguments: &[ExecuteOperand],
    ) -> Result<Vec<Value>> {
        let (given, expected) = (arguments.len(), target.parameters().len());
        if given != expected {
            return Err(Error::syntax(format!("wrong number of parameters for prepared statement \"{name}\""))
                .with_detail(format!("Expected {expected} parameters but got {given}.")));
        }
        let mut values = Vec::with_capacity(given);
        for (index, argument) in arguments.iter().enumerate() {
            let value = match argument {
                ExecuteOperand::Literal(value) => value.clone(),
                ExecuteOperand::Computed(select) => {
                    let mut portal = Portal::new(select.clone(), Vec::new(), Formats::default());
                    self.next_rows(&mut portal, Some(1), CallHooks::default())
                        .await?
                        .into_values()
                        .pop()
                        .unwrap_or_default()
                }
            };
            values.push(match target.text_type(index) {
                Type::Unknown => value,
                ty => coerce(value, ty, &self.settings().formatting)?,
            });
        }
        Ok(values)
    }

    fn declare(
        &mut self,
        cursor: &CursorDeclaration,
        query: &Arc<PreparedStatement>,
        parameters: Vec<Value>,
    ) -> Result<()> {
        if !cursor.hold && !self.transaction.is_block() {
            return Err(Error::new(Kind::NoActiveSqlTransaction, only_in_blocks("DECLARE CURSOR")));
        }
        let mut portal = Portal::new(query.clone(), parameters, Formats::all(cursor.binary));
        portal.hold = cursor.hold;
        self.start(&mut portal)?;
        self.open_portal(&cursor.name, portal)
    }

    /// Keeps a portal under a name, by which FETCH and CLOSE know it too.
    pub fn open_portal(&mut self, name: &str, portal: Portal) -> Result<()> {
        self.transaction.portals.open(name, portal, &self.backend.memory)
    }

    /// Takes out the cursor that a FETCH or MOVE names, if that may read it. It has yet to be resolved.
    pub fn take_cursor(&mut self, fetch: &FetchStatement) -> Result<Portal> {
        let source = self.described(&self.transaction.portals.get(&fetch.cursor, "cursor")?.prepared)?;
        if source.columns().is_none() {
            let message = format!("portal \"{}\" returns no rows to fetch", fetch.cursor);
            return Err(Error::new(Kind::ObjectNotInPrerequisiteState, message));
        }
        if fetch.skips && source.as_call().is_some_and(RoutineCall::is_dequeue) {
            return Err(Error::unsupported(
                "MOVE would remove messages unseen",
                "Use FETCH on a cursor over a dequeue.",
            ));
        }
        self.transaction.portals.take(&fetch.cursor, "cursor")
    }

    /// Puts it back. If reading it `has_failed`, it can only be closed from now on.
    pub fn return_cursor(&mut self, fetch: &FetchStatement, mut cursor: Portal, has_failed: bool) {
        if has_failed {
            cursor.set_failed();
        }
        self.transaction.portals.put_back(&fetch.cursor, cursor);
    }

    /// Passes over `limit` rows at most, and counts them.
    pub async fn skip_rows(&mut self, cursor: &mut Portal, limit: Option<usize>) -> Result<usize> {
        let mut skipped = 0;
        while !cursor.is_done() && limit.is_none_or(|limit| skipped < limit) {
            skipped += self.next_rows(cursor, limit.map(|limit| limit - skipped), CallHooks::default()).await?.len();
        }
        Ok(skipped)
    }
}
