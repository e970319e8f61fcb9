//! The calls of the JSON functions, whose arguments have keywords between them.

use super::ast::{Expr, Identifier, Term};
use super::{Checked, Parser, SourceError};
use crate::plsql::data::Datum;

pub const FUNCTIONS: &[&str] =
    &["json_object", "json_array", "json_serialize", "json_value", "json_query", "json_exists"];

impl Parser<'_> {
    /// An ordinary call whose last argument says whether the function's one clause holds. RETURNING becomes a cast.
    pub(super) fn json_call(&mut self) -> Checked<Term> {
        let head = self.any_word()?;
        self.advance();
        let mut values = match head.text.as_str() {
            _ if self.peek().is(")") => Vec::new(),
            "json_object" => self.separated(Self::json_member)?.into_iter().flatten().collect(),
            _ => self.separated(Self::json_operand)?,
        };
        let (on, off): (&[&str], &[&str]) = match head.text.as_str() {
            "json_object" | "json_array" => (&["absent", "on", "null"], &["null", "on", "null"]),
            "json_serialize" => (&["pretty"], &["compact"]),
            _ => (&["error", "on", "error"], &["null", "on", "error"]),
        };
        let (mut holds, mut returning) = (head.text == "json_array", None);
        while !self.eat(")") {
            if self.eat("returning") {
                returning = Some(self.type_name()?);
            } else if self.eat_all(on) {
                holds = true;
            } else if self.eat_all(off) {
                holds = false;
            } else if self.peek().name().is_some() {
                let message = format!("this clause of {} is not supported", head.text);
                let hint = format!("It takes RETURNING and {}.", on.join(" ").to_uppercase());
                return Err(SourceError::unsupported(self.at(), message, &hint));
            } else {
                return Err(self.expected("\")\""));
            }
        }
        values.push(Expr { at: head.at, kind: Term::Literal(Datum::Bool(holds)) });
        let call = Expr::call(head, values);
        Ok(match returning {
            Some(ty) => Term::Cast(Box::new(call), Box::new(ty)),
            None => call.kind,
        })
    }

    fn json_member(&mut self) -> Checked<[Expr; 2]> {
        if !self.ahead(1).is_any(&["value", "is", ":"]) {
            self.eat("key");
        }
        let key = self.operand()?;
        if !self.eat_any(&["is", ":"]) {
            self.expect("value")?;
        }
        Ok([key, self.json_operand()?])
    }

    fn json_operand(&mut self) -> Checked<Expr> {
        let value = self.expression()?;
        let is_json = self.eat_all(&["format", "json"]);
        Ok(if is_json { Expr::call(Identifier { at: value.at, text: "json".to_owned() }, vec![value]) } else { value })
    }
}
