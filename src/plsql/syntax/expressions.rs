//! Expressions, by precedence climbing.

use pgaq_values::{Formatting, Interval, Type};

use super::ast::{Argument, BIND_PREFIX, ChainStep, Expr, Identifier, Reference, Suffix, Term};
use super::tokens::BlockToken;
use super::{Checked, Parser, SourceError, json};
use crate::plsql::data::{BinaryOperator, Datum, Ty, number};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Any,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Power,
    Cast,
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Checked<Expr> {
        self.tighter_than(Precedence::Any)
    }

    /// One side of a comparison.
    pub fn operand(&mut self) -> Checked<Expr> {
        self.tighter_than(Precedence::Comparison)
    }

    fn tighter_than(&mut self, floor: Precedence) -> Checked<Expr> {
        self.nested(|parser| {
            let first = Expr { at: parser.at(), kind: parser.term()? };
            let mut steps = Vec::new();
            while let Some(precedence) = parser.precedence().filter(|precedence| *precedence > floor) {
                parser.chain_step(precedence, &mut steps)?;
            }
            if parser.peek().is("at") && parser.ahead(1).is("time") {
                let hint = "Use sys_extract_utc, or set the session's TimeZone.";
                return Err(SourceError::unsupported(parser.at(), "AT TIME ZONE is not supported in a block", hint));
            }
            Ok(if steps.is_empty() { first } else { Expr { at: first.at, kind: Term::Chain(Box::new(first), steps) } })
        })
    }

    fn precedence(&self) -> Option<Precedence> {
        let text = match self.peek() {
            BlockToken::Word(word) => word,
            BlockToken::Symbol(symbol) => *symbol,
            _ => return None,
        };
        Some(match text {
            "or" => Precedence::Or,
            "and" => Precedence::And,
            "=" | "<>" | "!=" | "~" | "^" | "<" | "<=" | ">" | ">=" => Precedence::Comparison,
            "is" | "not" | "like" | "between" | "in" => Precedence::Comparison,
            "+" | "-" | "||" => Precedence::Sum,
            "*" if self.ahead(1).is("*") => Precedence::Power,
            "*" | "/" | "mod" => Precedence::Product,
            "::" => Precedence::Cast,
            _ => return None,
        })
    }

    fn chain_step(&mut self, precedence: Precedence, steps: &mut Vec<ChainStep>) -> Checked<()> {
        if let Some(operator) = self.operator() {
            steps.push(ChainStep::Binary(operator, self.tighter_than(precedence)?));
        } else if self.eat("and") {
            steps.push(ChainStep::And(self.tighter_than(precedence)?));
        } else if self.eat("or") {
            steps.push(ChainStep::Or(self.tighter_than(precedence)?));
        } else if self.eat("::") {
            steps.push(ChainStep::Cast(self.sql_type()?));
        } else {
            let (is, is_negated) = (self.eat("is"), self.eat("not"));
            steps.push(match is {
                true if self.eat("json") => ChainStep::IsJson,
                true => self.expect("null").map(|()| ChainStep::IsNull)?,
                false => self.test()?,
            });
            steps.extend(is_negated.then_some(ChainStep::Not));
        }
        Ok(())
    }

    fn operator(&mut self) -> Option<BinaryOperator> {
        const OPERATORS: &[(&[&str], BinaryOperator)] = &[
            (&["||"], BinaryOperator::Concatenate),
            (&["+"], BinaryOperator::Add),
            (&["-"], BinaryOperator::Subtract),
            (&["*", "*"], BinaryOperator::Power),
            (&["*"], BinaryOperator::Multiply),
            (&["/"], BinaryOperator::Divide),
            (&["mod"], BinaryOperator::Modulo),
            (&["="], BinaryOperator::Equal),
            (&["<>"], BinaryOperator::NotEqual),
            (&["!="], BinaryOperator::NotEqual),
            (&["~", "="], BinaryOperator::NotEqual),
            (&["^", "="], BinaryOperator::NotEqual),
            (&["<"], BinaryOperator::Less),
            (&["<="], BinaryOperator::LessOrEqual),
            (&[">"], BinaryOperator::Greater),
            (&[">="], BinaryOperator::GreaterOrEqual),
        ];
        OPERATORS.iter().find(|(spelling, _)| self.eat_all(spelling)).map(|(_, operator)| *operator)
    }

    fn test(&mut self) -> Checked<ChainStep> {
        if self.eat("like") {
            let pattern = self.operand()?;
            Ok(ChainStep::Like(pattern, if self.eat("escape") { Some(self.operand()?) } else { None }))
        } else if self.eat("between") {
            let low = self.operand()?;
            self.expect("and")?;
            Ok(ChainStep::Between(low, self.operand()?))
        } else if self.eat_all(&["in", "("]) {
            let items = self.separated(Self::expression)?;
            self.expect(")")?;
            Ok(ChainStep::In(items))
        } else {
            Err(self.expected("LIKE, BETWEEN or IN (...)"))
        }
    }

    fn sql_type(&mut self) -> Checked<Type> {
        let mut name = self.name()?;
        if self.eat_all(&["[", "]"]) {
            name.text.push_str("[]");
        }
        let unknown = || {
            SourceError::new(
                name.at,
                pgaq_values::Kind::UndefinedObject,
                format!("type \"{}\" does not exist", name.text),
            )
        };
        Type::from_name(&name.text).ok_or_else(unknown)
    }

    fn term(&mut self) -> Checked<Term> {
        if let Some(literal) = self.literal()? {
            return Ok(Term::Literal(literal));
        }
        if self.eat("(") {
            let inner = self.expression()?;
            self.expect(")")?;
            Ok(inner.kind)
        } else if self.eat("not") {
            Ok(Term::Not(Box::new(self.tighter_than(Precedence::And)?)))
        } else if self.eat("-") {
            Ok(Term::Negate(Box::new(self.tighter_than(Precedence::Product)?)))
        } else if self.eat("+") {
            Ok(self.tighter_than(Precedence::Product)?.kind)
        } else if self.eat("case") {
            self.case_expression()
        } else if self.eat_all(&["array", "["]) {
            self.enclosed("]", Self::expression).map(Term::Array)
        } else if self.peek().is_any(&["cast", "treat", "extract", "trim"]) && self.ahead(1).is("(") {
            self.call_with_keywords()
        } else if self.peek().is_any(json::FUNCTIONS) && self.ahead(1).is("(") {
            self.json_call()
        } else if self.is_at_name() || matches!(self.peek(), BlockToken::Bind(_)) {
            if self.is_name_ahead(1) && self.ahead(2).is_any(&["(", ".", ";"]) {
                self.eat("new");
            }
            self.reference().map(Term::Reference)
        } else {
            Err(self.expected("an expression"))
        }
    }

    fn literal(&mut self) -> Checked<Option<Datum>> {
        let at = self.at();
        let value = match (self.peek(), self.ahead(1)) {
            (BlockToken::Number, _) => number::parse(self.written()),
            (BlockToken::Text(text), _) => Ok(Datum::text(&**text)),
            (word, _) if word.is("null") => Ok(Datum::Null),
            (word, _) if word.is_any(&["true", "false"]) => Ok(Datum::Bool(word.is("true"))),
            (word, BlockToken::Text(text)) if word.is_any(&["date", "timestamp"]) => {
                self.advance();
                let ty = if word.is("date") { Ty::Date } else { Ty::Timestamp { zoned: false, digits: 6 } };
                ty.convert(Datum::text(&**text), &Formatting::DEFAULT)
            }
            (word, BlockToken::Text(text)) if word.is("interval") => {
                self.position += 2;
                let interval = Interval::parse(&match self.interval_fields()? {
                    Some((unit, false)) => format!("{text} {unit}"),
                    Some((unit, true)) if unit == "minute" => format!("0:{text}"),
                    Some((unit, true)) if unit == "day" && !text.contains(':') => format!("{text}:00"),
                    _ => text.to_string(),
                });
                return interval
                    .map(|interval| Some(Datum::Interval(interval)))
                    .map_err(|error| SourceError { at, error });
            }
            _ => return Ok(None),
        };
        self.advance();
        value.map(Some).map_err(|error| SourceError { at, error })
    }

    fn case_expression(&mut self) -> Checked<Term> {
        let subject = if self.peek().is("when") { None } else { Some(Box::new(self.expression()?)) };
        let mut arms = Vec::new();
        while arms.is_empty() || self.peek().is("when") {
            self.expect("when")?;
            let condition = self.expression()?;
            self.expect("then")?;
            arms.push((condition, self.expression()?));
        }
        let otherwise = if self.eat("else") { Some(Box::new(self.expression()?)) } else { None };
        self.expect("end")?;
        Ok(Term::Case { subject, arms, otherwise })
    }

    /// CAST, TREAT, EXTRACT and TRIM. The last three become ordinary calls.
    fn call_with_keywords(&mut self) -> Checked<Term> {
        let mut head = self.any_word()?;
        self.advance();
        let mut values = Vec::new();
        if head.text == "cast" || head.text == "treat" {
            let value = self.expression()?;
            self.expect("as")?;
            let ty = self.type_name()?;
            self.expect(")")?;
            if head.text == "cast" {
                return Ok(Term::Cast(Box::new(value), Box::new(ty)));
            }
            if !matches!(ty.name.text.as_str(), "json_object_t" | "json_array_t") {
                let hint = "Stored types have no subtypes, so leave it out.";
                return Err(SourceError::unsupported(head.at, "TREAT takes only JSON_OBJECT_T and JSON_ARRAY_T", hint));
            }
            // The constructors of those two types do the conversion, so TREAT becomes a call of one.
            let suffixes = vec![Suffix::Arguments(vec![Argument { name: None, value }])];
            return self.with_suffixes(Reference { head: ty.name, suffixes }).map(Term::Reference);
        } else if head.text == "extract" {
            let field = self.any_word()?;
            values.push(Expr { at: field.at, kind: Term::Literal(Datum::text(field.text)) });
        } else {
            let sides = [("leading", "ltrim"), ("trailing", "rtrim"), ("both", "trim")];
            head.text = sides.into_iter().find(|(side, _)| self.eat(side)).map_or("trim", |(_, name)| name).to_owned();
            if !self.peek().is("from") {
                values.push(self.expression()?);
            }
        }
        if self.eat("from") {
            values.insert(0, self.expression()?);
        }
        self.expect(")")?;
        Ok(Expr::call(head, values).kind)
    }

    pub fn reference(&mut self) -> Checked<Reference> {
        let head = match self.peek() {
            BlockToken::Bind(index) => {
                let name = Identifier { at: self.at(), text: format!("{BIND_PREFIX}{}", index + 1) };
                self.advance();
                name
            }
            _ => self.name()?,
        };
        self.with_suffixes(Reference { head, suffixes: Vec::new() })
    }

    fn with_suffixes(&mut self, Reference { head, mut suffixes }: Reference) -> Checked<Reference> {
        loop {
            suffixes.push(if self.eat(".") {
                Suffix::Member(self.any_word()?)
            } else if self.eat("(") {
                Suffix::Arguments(self.enclosed(")", Self::argument)?)
            } else if self.ahead(1).is_any(&["found", "notfound", "isopen", "rowcount"]) && self.eat("%") {
                Suffix::Attribute(self.any_word()?)
            } else {
                return Ok(Reference { head, suffixes });
            });
        }
    }

    fn argument(&mut self) -> Checked<Argument> {
        let mut name = None;
        if self.ahead(1).is_any(&["=>", ":="]) {
            name = Some(self.any_word()?);
            self.advance();
        }
        Ok(Argument { name, value: self.expression()? })
    }
}
