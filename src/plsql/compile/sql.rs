//! SQL inside a block. Its text goes to the session as written, with a parameter in place of each variable.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::OnceLock;

use pgaq_values::text::quoted_name;

use super::Compiler;
use super::scope::{Signature, Symbol, misused, undeclared};
use super::types::mismatch;
use crate::plsql::data::{Datum, Ty};
use crate::plsql::program::{Effect, Fragment, Instruction, Query, TargetForm, Targets, ValueSource, VariableSlot};
use crate::plsql::syntax::ast::{self, Expr, Identifier, PassingMode, Reference, Sql, Suffix};
use crate::plsql::syntax::tokens::BlockToken;
use crate::plsql::syntax::{Checked, Parser};

/// The words after which a name is a value, and not an alias, a type or a table.
const BEFORE_A_VALUE: &[&str] = &[
    "select", "distinct", "all", "where", "having", "on", "by", "and", "or", "not", "case", "when", "then", "else",
    "like", "ilike", "escape", "between", "in", "from", "for", "limit", "offset", "first", "next", "zone",
];
const AFTER_FROM: &[&str] =
    &["where", "group", "having", "order", "limit", "offset", "fetch", "union", "except", "intersect"];
const CLOCKS: &[&str] = &["sysdate", "systimestamp"];

/// One level of parentheses.
#[derive(Clone, Copy, Default)]
struct ParenthesisLevel {
    has_select: bool,
    in_from: bool,
    in_order_by: bool,
    /// The arguments of a function in FROM, where no column can be meant.
    in_arguments: bool,
    /// The fragment at which the relation began whose arguments these are.
    relation: Option<usize>,
}

/// What a token is to the block.
#[derive(Clone, Copy, PartialEq)]
enum TokenRole {
    Relation,
    Value,
    Alias,
    Other,
}

#[derive(Default)]
struct SqlScan {
    level: ParenthesisLevel,
    outer: Vec<ParenthesisLevel>,
    fragments: Vec<Fragment>,
    relations: Vec<Range<usize>>,
    /// Within `user_data.a.b`, where a name may be a JSON key, which minds letter case.
    in_payload: bool,
    after_point: bool,
}

impl Compiler<'_> {
    pub(super) fn find_cursor(&self, name: &Identifier) -> Checked<(VariableSlot, Rc<Signature>)> {
        match self.scopes.find(&name.text) {
            Some(Symbol::Cursor(slot, signature)) => Ok((slot, signature)),
            Some(_) => Err(misused(name, "is not a cursor")),
            None => Err(undeclared(name)),
        }
    }

    pub(super) fn open(
        &mut self,
        Reference { head, suffixes }: &Reference,
        is_for_loop: bool,
    ) -> Checked<VariableSlot> {
        let (slot, signature) = self.find_cursor(head)?;
        let arguments = match &suffixes[..] {
            [] => &[][..],
            [Suffix::Arguments(arguments)] => arguments,
            _ => return Err(misused(head, "is a cursor, which has no fields")),
        };
        self.call_local(head, &signature, arguments, Some(Datum::Bool(is_for_loop)))?;
        Ok(slot)
    }

    pub(super) fn fetch(&mut self, cursor: &Identifier, into: &ast::IntoClause, limit: Option<&Expr>) -> Checked<()> {
        let (cursor, into) = (self.find_cursor(cursor)?.0, self.targets(into)?);
        limit.map_or(Ok(()), |limit| self.expression_for(limit, &Ty::Number))?;
        self.effect(Effect::Fetch { cursor, into, has_limit: limit.is_some() });
        Ok(())
    }

    fn targets(&mut self, written: &ast::IntoClause) -> Checked<Targets> {
        let (mut places, mut takes_row) = (Vec::new(), false);
        for reference in &written.places {
            let (place, ty) = self.place(reference)?;
            let item = match &ty {
                Ty::Collection(collection) if written.is_bulk => &collection.element,
                _ if written.is_bulk => return Err(mismatch(reference.head.at, &ty, "a collection")),
                _ => &ty,
            };
            takes_row = written.places.len() == 1
                && (matches!(item, Ty::Row) || matches!(item, Ty::Record(record) if !record.is_object()));
            places.push(place);
        }
        let forms = if takes_row {
            [TargetForm::Row, TargetForm::BulkRows]
        } else {
            [TargetForm::Columns, TargetForm::BulkColumns]
        };
        Ok(Targets { places, form: forms[usize::from(written.is_bulk)] })
    }

    pub(super) fn select_into(
        &mut self,
        query: &Sql,
        into: &ast::IntoClause,
        from_dual: Option<&[Expr]>,
    ) -> Checked<()> {
        let into = self.targets(into)?;
        // Scripts use dual to evaluate an expression, so one that PL/SQL knows keeps PL/SQL's meaning.
        let items = from_dual.filter(|items| into.form == TargetForm::Columns && items.len() == into.places.len());
        if items.is_some_and(|items| self.try_expressions(items)) {
            self.emit(Instruction::Receive { places: into.places.into(), keeps_result: false });
            self.emit(Instruction::CountOneRow);
            return Ok(());
        }
        let query = self.query(query)?;
        self.effect(Effect::Select(query, into));
        Ok(())
    }

    pub(super) fn execute_immediate(
        &mut self,
        text: &Expr,
        into: Option<&ast::IntoClause>,
        using: &[(PassingMode, Expr)],
    ) -> Checked<()> {
        let into = into.map(|into| self.targets(into)).transpose()?;
        let mut outs = Vec::new();
        for (index, (_, value)) in using.iter().enumerate().filter(|(_, (mode, _))| *mode != PassingMode::In) {
            outs.push((index, self.out_argument(value, None)?));
        }
        self.scalar(text)?;
        for (mode, value) in using {
            if *mode == PassingMode::Out { self.push(Datum::Null) } else { drop(self.expression(value)?) }
        }
        self.effect(Effect::Execute { into, binds: using.len(), outs });
        Ok(())
    }

    /// Emits the values of the query's variables.
    pub(super) fn query(&mut self, Sql(ranges): &Sql) -> Checked<Query> {
        let aliases = self.aliases(ranges);
        let mut reading = SqlScan::default();
        for range in ranges {
            let mut position = range.start;
            while position < range.end {
                position = self.fragment(&mut reading, position, position > range.start, &aliases)?;
            }
        }
        Ok(Query { fragments: reading.fragments, relations: reading.relations, hidden: OnceLock::new() })
    }

    /// Each alias, and whether it is given in a subquery, from where it hides a variable everywhere.
    fn aliases(&self, ranges: &[Range<usize>]) -> HashMap<String, bool> {
        let (mut aliases, mut reading) = (HashMap::new(), SqlScan::default());
        for position in ranges.iter().cloned().flatten() {
            if let (TokenRole::Alias, Some(name)) =
                (self.role(&reading.level, position), self.tokens[position].token.name())
            {
                *aliases.entry(name.to_owned()).or_default() |= !reading.outer.is_empty();
            }
            reading.follow(&self.tokens[position].token);
        }
        aliases
    }

    fn role(&self, level: &ParenthesisLevel, position: usize) -> TokenRole {
        let before = |count: usize| position.checked_sub(count).map_or(&BlockToken::End, |at| &self.tokens[at].token);
        let (token, previous) = (before(0), before(1));
        if matches!(token, BlockToken::Bind(_)) {
            TokenRole::Value
        } else if token.name().is_none() || previous.is_any(&[".", "::"]) || token.is_any(BEFORE_A_VALUE) {
            TokenRole::Other
        } else if level.in_from && previous.is_any(&["from", "join", ","]) && !before(2).is("distinct") {
            TokenRole::Relation
        } else if self.tokens[position + 1].token.is_any(&["=>", ":="]) || (previous.is("(") && before(2).is("extract"))
        {
            TokenRole::Other
        } else if previous.is_any(BEFORE_A_VALUE)
            || (matches!(previous, BlockToken::Symbol(_) | BlockToken::Other) && !previous.is(")"))
        {
            TokenRole::Value
        } else {
            TokenRole::Alias
        }
    }

    /// Reads one token, or one reference to a variable. Returns the position after it.
    fn fragment(
        &mut self,
        reading: &mut SqlScan,
        position: usize,
        follows: bool,
        aliases: &HashMap<String, bool>,
    ) -> Checked<usize> {
        let (tokens, role) = (self.tokens, self.role(&reading.level, position));
        let (spanned, next) = (&tokens[position], &tokens[position + 1].token);
        if !follows || tokens[position - 1].end < spanned.start {
            reading.fragments.push(Fragment::Text(" ".to_owned()));
        }
        if role == TokenRole::Value
            && let Some(end) = self.date_arithmetic(position)
        {
            reading.fragments.push(Fragment::Variable { input: ValueSource::Computed, name: None });
            return Ok(end);
        }
        if role == TokenRole::Value && self.is_variable(&spanned.token, next, &reading.level, aliases) {
            let mut parser = Parser::new(self.text, tokens, position);
            let reference = parser.reference()?;
            let is_ambiguous =
                reference.suffixes.is_empty() && !reading.level.in_arguments && spanned.token.name().is_some();
            let input = match spanned.token {
                BlockToken::Bind(index) if reference.suffixes.is_empty() => ValueSource::Bind(index),
                _ => self.value_of(&reference).map(|_| ValueSource::Computed)?,
            };
            reading.fragments.push(Fragment::Variable { input, name: is_ambiguous.then_some(reference.head.text) });
            return Ok(parser.position);
        }
        if role == TokenRole::Relation {
            reading.level.relation = Some(reading.fragments.len());
        }
        reading.fragments.push(Fragment::Text(match &spanned.token {
            BlockToken::Text(text) => format!("'{}'", text.replace('\'', "''")),
            BlockToken::QuotedName(name) if !(reading.in_payload && reading.after_point) => quoted_name(name),
            _ => self.text[spanned.start as usize..spanned.end as usize].to_owned(),
        }));
        reading.follow(&spanned.token);
        if !spanned.token.is(".") && !next.is_any(&[".", "("]) {
            reading.relations.extend(reading.level.relation.take().map(|start| start..reading.fragments.len()));
        }
        Ok(position + 1)
    }

    /// Emits a whole operand such as `trunc(sysdate) - 1/24`, if it reads the clock and no column. SQL cannot add a
    /// number to a date. Returns the position after it.
    fn date_arithmetic(&mut self, position: usize) -> Option<usize> {
        if self.tokens[position - 1].token.is_any(&["+", "-", "*", "/", "%", "||"]) {
            return None;
        }
        let mut parser = Parser::new(self.text, self.tokens, position);
        let operand = parser.operand().ok()?;
        let reads_clock = self.tokens[position..parser.position].iter().any(|spanned| spanned.token.is_any(CLOCKS));
        (reads_clock && self.try_expressions(&[operand])).then_some(parser.position)
    }

    /// Emits all the expressions, or none if one of them is not PL/SQL's.
    fn try_expressions(&mut self, expressions: &[Expr]) -> bool {
        let start = self.code.len();
        let are_known = expressions.iter().all(|expression| self.expression(expression).is_ok());
        if !are_known {
            self.discard_from(start);
        }
        are_known
    }

    fn is_variable(
        &self,
        token: &BlockToken,
        next: &BlockToken,
        level: &ParenthesisLevel,
        aliases: &HashMap<String, bool>,
    ) -> bool {
        let Some(name) = token.name() else { return true };
        let is_alias = aliases.get(name).is_some_and(|is_inner| *is_inner || level.in_order_by || next.is("."));
        match self.scopes.find(name) {
            _ if is_alias && !level.in_arguments => false,
            Some(Symbol::Variable(variable)) => match variable.ty {
                Ty::Collection(_) => true,
                Ty::Record(_) | Ty::Row | Ty::Tree(_) => !next.is("("),
                _ => !next.is_any(&["(", "."]),
            },
            // Oracle's views have names in capitals, as PL/SQL's USER does.
            _ => token.is_any(CLOCKS) || token.is("user"),
        }
    }
}

impl SqlScan {
    fn follow(&mut self, token: &BlockToken) {
        let goes_on = token.is_any(&[".", "[", "]"]) || matches!(token, BlockToken::QuotedName(_) | BlockToken::Number);
        self.in_payload = token.name() == Some("user_data") || (self.in_payload && (goes_on || self.after_point));
        self.after_point = token.is(".");
        if token.is("(") {
            let in_arguments = self.level.in_arguments || self.level.relation.is_some();
            self.outer.push(std::mem::replace(
                &mut self.level,
                ParenthesisLevel { in_arguments, ..ParenthesisLevel::default() },
            ));
        } else if token.is(")") {
            self.level = self.outer.pop().unwrap_or_default();
        } else if token.is("select") {
            self.level = ParenthesisLevel { has_select: true, ..ParenthesisLevel::default() };
        } else if token.is("from") {
            self.level.in_from = self.level.has_select;
        } else if token.is_any(AFTER_FROM) {
            (self.level.has_select, self.level.in_from, self.level.in_order_by) = (false, false, token.is("order"));
        }
    }
}
