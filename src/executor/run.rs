//! The plain way to use an executor: a statement and its values in, and its rows out.

use std::pin::pin;

use pgaq_values::{Error, Result, Rows, Value};

use super::Executor;
use super::blocks::refuse_stored;
use super::execute::Execution;
use super::notices::DiscardNotices;
use super::portal::{Formats, Portal};
use super::rows::CallHooks;
use crate::memory::weight;
use crate::sql::FetchStatement;
use crate::sql::block::{Dynamic, classify_dynamic};

impl Executor {
    /// Runs one statement or one whole PL/SQL block, with `values` for `$1` and so on, and returns all its rows at
    /// once. Notices are dropped.
    ///
    /// Outside a BEGIN the statement has committed when this returns. An error rolls it back, or within a BEGIN fails
    /// the transaction, just as a client's would. After a fatal error the executor can only be closed.
    pub async fn run(&mut self, text: &str, values: Vec<Value>) -> Result<Rows> {
        // A cancel that found nothing running is not meant for this statement.
        self.backend.interrupt.reset();
        self.begin_statement(text);
        let outcome = Box::pin(self.run_and_autocommit(text, values)).await;
        self.notices.clear();
        if outcome.as_ref().is_err_and(|error| !error.is_fatal()) {
            self.fail().await.map_err(Error::fatal)?;
        }
        self.show_idle(self.transaction.status());
        outcome
    }

    async fn run_and_autocommit(&mut self, text: &str, values: Vec<Value>) -> Result<Rows> {
        let timeout = self.admit(&self.settings())?;
        let rows = timeout.run(pin!(self.run_any(text, values))).await?;
        self.transaction.end_implicit().await?;
        Ok(rows)
    }

    async fn run_any(&mut self, text: &str, values: Vec<Value>) -> Result<Rows> {
        match classify_dynamic(text).map_err(refuse_stored)? {
            Dynamic::Sql => return self.run_sql(text, values).await,
            Dynamic::Block => self.run_block(text.to_owned(), values, &mut DiscardNotices).await?,
            Dynamic::Definition => self.define(text.to_owned(), &mut DiscardNotices).await.map(drop)?,
        }
        Ok(Rows::default())
    }

    async fn run_sql(&mut self, text: &str, values: Vec<Value>) -> Result<Rows> {
        let types: Vec<_> = values.iter().map(Value::ty).collect();
        let prepared = self.preparer().prepare(text, 0, &types)?;
        prepared.check_parameters(values.len())?;
        let _values = self.memory().charge_if_large(weight(&values))?;
        let mut portal = Portal::new(prepared, values, Formats::default());
        match self.execute(&mut portal).await? {
            Execution::Empty | Execution::Done(_) => Ok(Rows::default()),
            Execution::Rows => self.collect_rows(&mut portal, None).await,
            Execution::Fetch(fetch) => {
                let mut cursor = self.take_cursor(&fetch)?;
                let rows = self.read_cursor(&mut cursor, &fetch).await;
                self.return_cursor(&fetch, cursor, rows.is_err());
                rows
            }
            Execution::Copy(_) => Err(Error::unsupported("COPY needs a client to send its lines to", "Use SELECT.")),
        }
    }

    async fn read_cursor(&mut self, cursor: &mut Portal, fetch: &FetchStatement) -> Result<Rows> {
        self.resolve(cursor).await?;
        if fetch.skips {
            self.skip_rows(cursor, fetch.rows).await.map(|_| Rows::default())
        } else {
            self.collect_rows(cursor, fetch.rows).await
        }
    }

    async fn collect_rows(&mut self, portal: &mut Portal, limit: Option<usize>) -> Result<Rows> {
        let mut rows = Rows::new(portal.prepared.columns().map_or(0, <[_]>::len));
        while !portal.is_done() && limit.is_none_or(|limit| rows.len() < limit) {
            let wanted = limit.map(|limit| limit - rows.len());
            rows.append(self.next_rows(portal, wanted, CallHooks::default()).await?);
        }
        Ok(rows)
    }
}
