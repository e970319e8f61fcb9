//! SELECT INTO, cursors and EXECUTE IMMEDIATE.

use std::fmt::Write;
use std::sync::Arc;

use futures::future::BoxFuture;
use pgaq_values::{Error, Kind, Result, Value};

use super::stack::{ValueStack, with_subscripts};
use super::{Interpreter, payloads};
use crate::plsql::data::{Collection, Datum, RecordType, Ty, number};
use crate::plsql::exceptions::{
    CURSOR_ALREADY_OPEN, INVALID_CURSOR, NO_DATA_FOUND, ROWTYPE_MISMATCH, TOO_MANY_ROWS, VALUE_ERROR,
};
use crate::plsql::host::Host;
use crate::plsql::limits::{self, MAX_DYNAMIC_DEPTH, MAX_OPEN_CURSORS};
use crate::plsql::program::{Fragment, Place, Query, TargetForm, Targets, VariableSlot};
use crate::sql::block::Dynamic;
use crate::sql::lexer::{Lexer, Token};

pub struct OpenCursor<C> {
    rows: C,
    row_type: Arc<RecordType>,
    /// A FOR loop opened it, and may have been left without closing it.
    is_for_loop: bool,
    pub found: Option<bool>,
    pub row_count: usize,
}

/// Where fetched rows go.
struct Sink<'a> {
    into: &'a Targets,
    subscripts: &'a [Datum],
}

impl<H: Host> Interpreter<'_, H> {
    pub(super) async fn describe(&mut self, sql: &str, host: &mut H) -> Result<()> {
        let columns = host.describe(sql, &[]).await?;
        self.stack.push(Ty::Record(RecordType::of_columns(&columns)).initial());
        Ok(())
    }

    pub(super) async fn select(&mut self, query: &Query, into: &Targets, host: &mut H) -> Result<()> {
        let mut cursor = self.start(query, host).await?;
        let subscripts = self.stack.pop_subscripts(&into.places);
        self.read_result(&mut cursor, Sink { into, subscripts: &subscripts }, host).await
    }

    pub(super) async fn open(&mut self, slot: VariableSlot, query: &Query, host: &mut H) -> Result<()> {
        let (address, is_for_loop) = (self.stack.address(slot), self.stack.pop().to_truth()? == Some(true));
        match self.cursors.get(&address) {
            Some(open) if !open.is_for_loop => return Err(CURSOR_ALREADY_OPEN.error()),
            None if self.cursors.len() >= MAX_OPEN_CURSORS => {
                return Err(limits::exceeded("the block", MAX_OPEN_CURSORS, "open cursors").with_ora(1000));
            }
            _ => {}
        }
        let cursor = self.start(query, host).await?;
        self.cursors.insert(address, OpenCursor { is_for_loop, ..cursor });
        Ok(())
    }

    pub(super) async fn fetch(
        &mut self,
        slot: VariableSlot,
        into: &Targets,
        has_limit: bool,
        host: &mut H,
    ) -> Result<()> {
        let limit = match has_limit {
            true => usize::try_from(number::small_integer(&self.stack.pop())?).unwrap_or(0),
            false if into.is_bulk() => usize::MAX,
            false => 1,
        };
        if limit == 0 {
            return Err(VALUE_ERROR.saying("the LIMIT must be positive"));
        }
        let (address, subscripts) = (self.stack.address(slot), self.stack.pop_subscripts(&into.places));
        let mut cursor = self.cursors.remove(&address).ok_or_else(|| INVALID_CURSOR.error())?;
        let outcome = self.read_rows(&mut cursor, Sink { into, subscripts: &subscripts }, limit, host).await;
        cursor.found = Some(outcome == Ok(limit));
        self.cursors.insert(address, cursor);
        outcome.map(drop)
    }

    /// Takes the query's variables from the stack.
    async fn start(&mut self, query: &Query, host: &mut H) -> Result<OpenCursor<H::Cursor>> {
        let inputs = query.fragments.iter().filter_map(|fragment| match fragment {
            Fragment::Variable { input, .. } => Some(input),
            Fragment::Text(_) => None,
        });
        let values = self.inputs(inputs);
        let hidden = match query.hidden.get() {
            Some(hidden) => hidden.clone(),
            None => hidden_variables(query, &values, host).await?,
        };
        let (sql, parameters) = render(&query.fragments, &values, &hidden);
        let cursor = open(&sql, parameters, Some(query), host).await?;
        query.hidden.get_or_init(|| hidden);
        Ok(cursor)
    }

    /// Reads what INTO must: one row, or all of them in bulk.
    async fn read_result(&mut self, cursor: &mut OpenCursor<H::Cursor>, sink: Sink<'_>, host: &mut H) -> Result<()> {
        let is_bulk = sink.into.is_bulk();
        let outcome = self.read_rows(cursor, sink, if is_bulk { usize::MAX } else { 2 }, host).await;
        self.row_count = Some(cursor.row_count);
        if outcome? == 0 && !is_bulk { Err(NO_DATA_FOUND.saying("the query returned no row")) } else { Ok(()) }
    }

    /// Returns how many rows it stored. Unless in bulk, a second one is an error.
    async fn read_rows(
        &mut self,
        cursor: &mut OpenCursor<H::Cursor>,
        sink: Sink<'_>,
        limit: usize,
        host: &mut H,
    ) -> Result<usize> {
        sink.prepare(&mut self.stack, &cursor.row_type)?;
        let mut count = 0;
        while count < limit {
            let mut is_stored = false;
            let mut store = |values: &[Value]| sink.store(&mut self.stack, &cursor.row_type, values, count);
            let mut receiver = |values: &[Value]| {
                is_stored = true;
                store(values)
            };
            let savepoint = host.savepoint();
            let rows = host.fetch(&mut cursor.rows, limit - count, &mut receiver).await?;
            let fetched = rows.len();
            if !is_stored && let Err(error) = store(&rows.into_values()) {
                return host.undo(savepoint).await.and(Err(error));
            }
            count += fetched;
            cursor.row_count += fetched;
            // A dequeue gives all that it has at once.
            if fetched == 0 || is_stored {
                break;
            }
            self.checkpoint(host).await?;
        }
        Ok(count)
    }

    pub(super) async fn execute(
        &mut self,
        into: Option<&Targets>,
        binds: usize,
        outs: &[(usize, Place)],
        host: &mut H,
    ) -> Result<()> {
        let formatting = self.stack.formatting;
        let binds: Vec<Value> = self.stack.pop_many(binds).iter().map(|bind| bind.to_value(&formatting)).collect();
        let text = self.stack.pop().to_text(&formatting)?.into_owned();
        let out_places = outs.iter().map(|(_, place)| place);
        let out_subscripts = self.stack.pop_subscripts(out_places.clone());
        let subscripts = self.stack.pop_subscripts(into.map_or(&[][..], |into| &into.places));
        if text.is_empty() {
            return Err(Error::syntax("the statement is NULL").with_ora(6535));
        }
        let kind = host.classify(&text)?;
        if kind == Dynamic::Definition {
            if into.is_some() || !binds.is_empty() {
                return Err(Error::syntax("a statement on types takes neither INTO nor USING"));
            }
            return self.runtime.define(host, text).await.map(drop);
        } else if kind == Dynamic::Block {
            if into.is_some() {
                return Err(Error::syntax("a block returns no row").with_hint("Bind a variable with USING OUT."));
            }
            let ends = self.run_nested(text, binds, host).await?;
            let values = outs.iter().map(|(index, _)| Ok(ends[*index].clone()));
            return self.stack.store_all(out_places, &out_subscripts, values);
        }
        if !outs.is_empty() {
            return Err(Error::unsupported("only a block takes OUT binds", "Read a statement's row with INTO."));
        }
        let mut cursor = open(&number_binds(&text), binds, None, host).await?;
        match into {
            Some(into) => self.read_result(&mut cursor, Sink { into, subscripts: &subscripts }, host).await,
            None => self.discard_result(&mut cursor, host).await,
        }
    }

    async fn discard_result(&mut self, cursor: &mut OpenCursor<H::Cursor>, host: &mut H) -> Result<()> {
        let mut unseen =
            |_: &[Value]| Err(Error::unsupported("the dequeued message would go unseen", "Read it with INTO."));
        while !host.fetch(&mut cursor.rows, usize::MAX, &mut unseen).await?.is_empty() {
            self.checkpoint(host).await?;
        }
        self.row_count = Some(0);
        Ok(())
    }

    fn run_nested<'f>(
        &'f mut self,
        text: String,
        binds: Vec<Value>,
        host: &'f mut H,
    ) -> BoxFuture<'f, Result<Vec<Datum>>> {
        Box::pin(async move {
            if self.depth == MAX_DYNAMIC_DEPTH {
                return Err(limits::too_deep("EXECUTE IMMEDIATE nests", MAX_DYNAMIC_DEPTH));
            }
            let program = self.runtime.program(text, host.storage().engine()).await?;
            if binds.len() > program.binds {
                let message =
                    format!("the block uses {} bind variables, but {} were given", program.binds, binds.len());
                return Err(Error::new(Kind::UndefinedParameter, message).with_ora(1006));
            }
            Interpreter::new(self.runtime, &program, host, binds, self.depth + 1)?.run(host).await
        })
    }
}

async fn open<H: Host>(
    sql: &str,
    parameters: Vec<Value>,
    query: Option<&Query>,
    host: &mut H,
) -> Result<OpenCursor<H::Cursor>> {
    let (rows, columns) = host.open(sql, parameters).await?;
    let typed = query.and_then(|query| payloads::row_with_object(query, &columns, host.storage()));
    let row_type = typed.unwrap_or_else(|| RecordType::of_columns(&columns));
    Ok(OpenCursor { rows, row_type, is_for_loop: false, found: None, row_count: 0 })
}

impl Sink<'_> {
    /// Checks the number of columns before anything is fetched, and empties the collections of a bulk fetch.
    fn prepare(&self, stack: &mut ValueStack, row_type: &RecordType) -> Result<()> {
        let (columns, places) = (row_type.fields.len(), self.into.places.len());
        if columns == 0 || (columns != places && !self.into.takes_rows()) {
            return Err(
                ROWTYPE_MISMATCH.saying(format!("the statement returns {columns} columns for {places} variables"))
            );
        }
        for (place, subscripts) in with_subscripts(&self.into.places, self.subscripts).filter(|_| self.into.is_bulk()) {
            stack.update(place, subscripts, |target, declared| {
                if let Ty::Collection(ty) = declared.ty {
                    *target = Datum::Collection(Arc::new(Collection::new(ty.clone())));
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// `values` are whole rows, which follow the `earlier` ones.
    fn store(
        &self,
        stack: &mut ValueStack,
        row_type: &Arc<RecordType>,
        values: &[Value],
        earlier: usize,
    ) -> Result<()> {
        let (formatting, rows) = (stack.formatting, values.chunks(row_type.fields.len()));
        if !self.into.is_bulk() && earlier + rows.len() > 1 {
            return Err(TOO_MANY_ROWS.error());
        }
        for row in rows {
            let mut items: Vec<Datum> =
                row.iter().map(|value| Datum::from_value(value, &formatting)).collect::<Result<_>>()?;
            if self.into.takes_rows() {
                let row = match row_type.depth {
                    1 => Datum::record(row_type.clone(), items),
                    _ => row_type.build(items.into_iter(), &formatting)?,
                };
                items = vec![row];
            }
            for ((place, subscripts), item) in with_subscripts(&self.into.places, self.subscripts).zip(items) {
                if self.into.is_bulk() {
                    stack.update_collection(place, subscripts, |all| {
                        all.push(all.ty.element.convert(item, &formatting)?)
                    })?;
                } else {
                    stack.store(place, subscripts, item)?;
                }
            }
        }
        Ok(())
    }
}

impl Targets {
    fn is_bulk(&self) -> bool {
        matches!(self.form, TargetForm::BulkColumns | TargetForm::BulkRows)
    }

    fn takes_rows(&self) -> bool {
        matches!(self.form, TargetForm::Row | TargetForm::BulkRows)
    }
}

/// The SQL and its parameters. `values` has one for each variable, hidden or not.
fn render(fragments: &[Fragment], values: &[Value], hidden: &[String]) -> (String, Vec<Value>) {
    let (mut sql, mut parameters, mut values) = (String::new(), Vec::new(), values.iter());
    for fragment in fragments {
        match fragment {
            Fragment::Text(text) => sql.push_str(text),
            Fragment::Variable { name, .. } => match (name, values.next()) {
                (Some(name), _) if hidden.contains(name) => drop(write!(sql, "\"{name}\"")),
                (_, value) => {
                    parameters.extend(value.cloned());
                    let _ = write!(sql, " ${} ", parameters.len());
                }
            },
        }
    }
    (sql, parameters)
}

/// As in Oracle, a name that is both a column and a variable means the column.
async fn hidden_variables(query: &Query, values: &[Value], host: &mut impl Host) -> Result<Vec<String>> {
    let (mut names, mut variables_before) = (std::collections::HashSet::new(), vec![0]);
    for fragment in &query.fragments {
        if let Fragment::Variable { name: Some(name), .. } = fragment {
            names.insert(name);
        }
        let count = variables_before.last().copied().unwrap_or(0);
        variables_before.push(count + usize::from(matches!(fragment, Fragment::Variable { .. })));
    }
    let mut hidden = Vec::new();
    for relation in &query.relations {
        if names.is_empty() {
            break;
        }
        let (sql, parameters) =
            render(&query.fragments[relation.clone()], &values[variables_before[relation.start]..], &[]);
        // What is not a table, such as the name of a WITH query, has no columns of its own.
        let columns = host.describe(&format!("SELECT * FROM {sql}"), &parameters).await.unwrap_or_default();
        hidden.extend(columns.into_iter().map(|column| column.name).filter(|name| names.remove(name)));
        host.pause(std::time::Duration::ZERO).await?;
    }
    Ok(hidden)
}

/// Turns each `:name` or `:1` into the next `$n`, for in SQL Oracle binds by position whatever the names.
fn number_binds(text: &str) -> String {
    let (mut sql, mut copied, mut count) = (String::new(), 0, 0);
    let mut lexer = Lexer::sql(text, 0);
    while let Some(token) = lexer.next() {
        let (start, end) = (lexer.start, lexer.position);
        let is_bind = token == Token::Symbol(b':')
            && !text[..start].ends_with(':')
            && text[end..].starts_with(|next: char| next.is_alphanumeric());
        if is_bind && lexer.next().is_some() {
            count += 1;
            let _ = write!(sql, "{} ${count}", &text[copied..start]);
            copied = lexer.position;
        }
    }
    sql + &text[copied..]
}
