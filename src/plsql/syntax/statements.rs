//! The statements of a block.

use super::ast::{BlockStatement, Expr, IntoClause, Iteration, Sql, StatementKind, Term};
use super::tokens::BlockToken;
use super::{Checked, Parser, SourceError};
use crate::plsql::host::TransactionControl;

impl Parser<'_> {
    pub(super) fn statements(&mut self) -> Checked<Vec<BlockStatement>> {
        let mut statements = Vec::new();
        while statements.is_empty() || !self.peek().is_any(&["end", "else", "elsif", "when", "exception"]) {
            statements.push(self.nested(Self::statement)?);
            self.expect(";")?;
        }
        Ok(statements)
    }

    pub(super) fn statement(&mut self) -> Checked<BlockStatement> {
        let label = self.label()?;
        let at = self.at();
        // Most of these words are not reserved, so a variable may have one for a name.
        let keyword = match self.peek() {
            BlockToken::Word(word) if !self.ahead(1).is_any(&[":=", "."]) => word,
            _ => "",
        };
        let kind = match keyword {
            "declare" | "begin" => self.block().map(StatementKind::Block),
            "if" => self.if_statement(),
            "case" => self.case_statement(),
            "loop" | "while" | "for" => self.loop_statement(label),
            _ => self.simple_statement(keyword),
        };
        Ok(BlockStatement { at, kind: kind? })
    }

    fn simple_statement(&mut self, keyword: &str) -> Checked<StatementKind> {
        let start = self.position;
        self.advance();
        Ok(match keyword {
            "null" => StatementKind::Null,
            "exit" | "continue" => {
                let label = if self.is_at_name() { Some(self.name()?) } else { None };
                StatementKind::Leave { continues: keyword == "continue", label, when: self.clause("when")? }
            }
            "return" => StatementKind::Return(if self.peek().is(";") { None } else { Some(self.expression()?) }),
            "raise" => self.raise()?,
            "commit" | "rollback" | "savepoint" => StatementKind::Transaction(self.transaction_control(keyword)?),
            "execute" if self.eat("immediate") => self.execute_immediate()?,
            "open" if self.is_at_name() => StatementKind::Open(self.reference()?),
            "close" if self.is_at_name() => StatementKind::Close(self.name()?),
            "fetch" if self.is_at_name() => {
                let (cursor, into) = (self.name()?, self.targets()?);
                let limit = if into.is_bulk { self.clause("limit")? } else { None };
                StatementKind::Fetch { cursor, into, limit }
            }
            "call" if self.is_at_name() => StatementKind::Call(self.reference()?),
            _ => {
                self.position = start;
                self.refuse(keyword)?;
                if matches!(keyword, "select" | "with") { self.select_into()? } else { self.assignment_or_call()? }
            }
        })
    }

    fn refuse(&self, keyword: &str) -> Checked<()> {
        let hint = match keyword {
            _ if self.ahead(1).name().is_none() => return Ok(()),
            "insert" | "update" | "delete" | "merge" | "forall" | "lock" => {
                "pgaq stores queues only. Change them with dbms_aq, and keep other tables in your own database."
            }
            "goto" => "Use EXIT, CONTINUE or an exception.",
            "perform" => "Blocks are PL/SQL, not PL/pgSQL. Write the call without PERFORM.",
            "set" => "Use EXECUTE IMMEDIATE, or send it before the block.",
            _ => return Ok(()),
        };
        Err(SourceError::unsupported(
            self.at(),
            format!("{} is not supported in a block", keyword.to_uppercase()),
            hint,
        ))
    }

    fn assignment_or_call(&mut self) -> Checked<StatementKind> {
        if !self.is_at_name() && !matches!(self.peek(), BlockToken::Bind(_)) {
            return Err(self.expected("a statement"));
        }
        let target = self.reference()?;
        if self.peek().is("=") {
            return Err(self.expected("\":=\""));
        }
        Ok(match self.clause(":=")? {
            Some(value) => StatementKind::Assign { target, value },
            None => StatementKind::Call(target),
        })
    }

    fn clause(&mut self, keyword: &str) -> Checked<Option<Expr>> {
        if self.eat(keyword) { self.expression().map(Some) } else { Ok(None) }
    }

    fn raise(&mut self) -> Checked<StatementKind> {
        if matches!(self.ahead(1), BlockToken::Text(_)) {
            let hint = "Blocks are PL/SQL, not PL/pgSQL. Use dbms_output.put_line or raise_application_error.";
            return Err(SourceError::unsupported(self.at(), "RAISE with a message is not supported", hint));
        }
        Ok(StatementKind::Raise(if self.peek().is(";") { None } else { Some(self.qualified_name()?) }))
    }

    fn transaction_control(&mut self, keyword: &str) -> Checked<TransactionControl> {
        if keyword == "savepoint" {
            return Ok(TransactionControl::Savepoint(self.name()?.text));
        }
        self.eat("work");
        if keyword == "commit" {
            if self.eat("comment") {
                self.expression()?;
            }
            // Every commit is synced, whatever these ask for.
            while self.eat_any(&["write", "immediate", "batch", "wait", "nowait"]) {}
            return Ok(TransactionControl::Commit);
        }
        if !self.eat("to") {
            return Ok(TransactionControl::Rollback);
        }
        self.eat("savepoint");
        Ok(TransactionControl::RollbackTo(self.name()?.text))
    }

    fn arm(&mut self) -> Checked<(Expr, Vec<BlockStatement>)> {
        let condition = self.expression()?;
        self.expect("then")?;
        Ok((condition, self.statements()?))
    }

    fn end(&mut self, keyword: &str) -> Checked<()> {
        self.expect("end")?;
        self.expect(keyword)?;
        if keyword != "if" && self.is_at_name() {
            self.advance();
        }
        Ok(())
    }

    fn if_statement(&mut self) -> Checked<StatementKind> {
        let mut arms = Vec::new();
        while self.eat(if arms.is_empty() { "if" } else { "elsif" }) {
            arms.push(self.arm()?);
        }
        let otherwise = if self.eat("else") { self.statements()? } else { Vec::new() };
        self.end("if")?;
        Ok(StatementKind::Choose { subject: None, arms, otherwise: Some(otherwise) })
    }

    fn case_statement(&mut self) -> Checked<StatementKind> {
        self.advance();
        let subject = if self.peek().is("when") { None } else { Some(self.expression()?) };
        let mut arms = Vec::new();
        while arms.is_empty() || self.peek().is("when") {
            self.expect("when")?;
            arms.push(self.arm()?);
        }
        let otherwise = if self.eat("else") { Some(self.statements()?) } else { None };
        self.end("case")?;
        Ok(StatementKind::Choose { subject, arms, otherwise })
    }

    fn loop_statement(&mut self, label: Option<String>) -> Checked<StatementKind> {
        let kind = self.iteration()?;
        self.expect("loop")?;
        let statements = self.statements()?;
        self.end("loop")?;
        Ok(StatementKind::Loop { label, kind, statements })
    }

    fn iteration(&mut self) -> Checked<Box<Iteration>> {
        if !self.eat("for") {
            return Ok(Box::new(self.clause("while")?.map_or(Iteration::Forever, Iteration::While)));
        }
        let name = self.name()?;
        self.expect("in")?;
        if self.peek().is("(") && self.ahead(1).is_any(&["select", "with"]) {
            self.advance();
            let query = self.query()?;
            self.expect(")")?;
            return Ok(Box::new(Iteration::Query { row: name, query }));
        }
        let (reverse, low) = (self.eat("reverse"), self.expression()?);
        Ok(Box::new(match (self.clause("..")?, low) {
            (Some(high), low) => Iteration::Range { counter: name, reverse, low, high },
            (None, Expr { kind: Term::Reference(cursor), .. }) if !reverse => Iteration::Cursor { row: name, cursor },
            _ => return Err(self.expected("\"..\"")),
        }))
    }

    /// Passes SQL up to its semicolon, its closing parenthesis, or one of the words outside parentheses.
    fn skip_sql(&mut self, stops: &[&str]) -> std::ops::Range<usize> {
        let (start, mut depth) = (self.position, 0usize);
        loop {
            match self.peek() {
                BlockToken::End | BlockToken::Symbol(";") => break,
                token if depth == 0 && (token.is(")") || token.is_any(stops)) => break,
                BlockToken::Symbol("(") => depth += 1,
                BlockToken::Symbol(")") => depth -= 1,
                _ => {}
            }
            self.advance();
        }
        start..self.position
    }

    pub(super) fn query(&mut self) -> Checked<Sql> {
        if !self.peek().is_any(&["select", "with", "("]) {
            return Err(self.expected("SELECT"));
        }
        Ok(Sql([self.skip_sql(&[]), 0..0]))
    }

    fn select_into(&mut self) -> Checked<StatementKind> {
        let before = self.skip_sql(&["into", "bulk"]);
        let into = self.targets()?;
        let is_from_dual = self.peek().is("from") && self.ahead(1).is("dual") && self.ahead(2).is(";");
        let after = self.skip_sql(&[]);
        let mut from_dual = None;
        if is_from_dual && !into.is_bulk {
            self.position = before.start + 1;
            from_dual = self.separated(Self::expression).ok().filter(|_| self.position == before.end);
            self.position = after.end;
        }
        Ok(StatementKind::Select { query: Sql([before, after]), into, from_dual })
    }

    fn targets(&mut self) -> Checked<IntoClause> {
        let is_bulk = self.eat_all(&["bulk", "collect"]);
        self.expect("into")?;
        Ok(IntoClause { is_bulk, places: self.separated(Self::reference)? })
    }

    fn execute_immediate(&mut self) -> Checked<StatementKind> {
        let text = self.expression()?;
        let into = if self.peek().is_any(&["into", "bulk"]) { Some(self.targets()?) } else { None };
        let using = if self.eat("using") {
            self.separated(|parser| Ok((parser.mode(), parser.expression()?)))?
        } else {
            Vec::new()
        };
        Ok(StatementKind::Execute { text, into, using })
    }
}
