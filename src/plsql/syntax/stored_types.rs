//! `CREATE TYPE`, `DROP TYPE` and `GRANT EXECUTE`.

use super::ast::{CollectionShape, DeclarationKind, Identifier, TypeName};
use super::tokens::BlockToken;
use super::{Checked, Parser, SourceError};

/// Two of these in a row start a method, whereas one may be an attribute's name.
const METHOD_WORDS: &[&str] = &[
    "member",
    "static",
    "constructor",
    "map",
    "order",
    "overriding",
    "final",
    "instantiable",
    "not",
    "function",
    "procedure",
    "pragma",
    "restrict_references",
];
const FORMS: &str = "Write AS OBJECT (name type, ...), AS VARRAY(n) OF type, or AS TABLE OF type.";

pub enum TypeStatement {
    Create { name: Identifier, body: TypeBody, replace: bool, if_not_exists: bool },
    Drop { name: Identifier, if_exists: bool },
    Grant { object: Identifier, grantees: Vec<Identifier> },
}

pub enum TypeBody {
    Object(Vec<(Identifier, TypeName)>),
    /// A nested table has no limit.
    Collection {
        element: TypeName,
        limit: Option<i64>,
    },
}

impl Parser<'_> {
    pub fn type_statement(&mut self) -> Checked<TypeStatement> {
        let verb = self.any_word()?;
        let statement = match verb.text.as_str() {
            "create" => self.create_type()?,
            "drop" => self.drop_type()?,
            "grant" => self.grant_execute()?,
            "revoke" => {
                let hint = "Every role may use every type and package. Revoke its privileges on the queues instead.";
                return Err(SourceError::unsupported(verb.at, "REVOKE EXECUTE is not supported", hint));
            }
            _ => {
                let hint = "Use CREATE OR REPLACE TYPE while nothing uses the type, or make a new type and queue.";
                return Err(SourceError::unsupported(verb.at, "ALTER TYPE is not supported", hint));
            }
        };
        self.eat(";");
        if *self.peek() == BlockToken::End { Ok(statement) } else { Err(self.expected("\";\" or a / line")) }
    }

    fn create_type(&mut self) -> Checked<TypeStatement> {
        let replace = self.eat_all(&["or", "replace"]);
        self.eat_any(&["editionable", "noneditionable"]);
        self.expect("type")?;
        let (if_not_exists, name) = (self.eat_all(&["if", "not", "exists"]), self.qualified_name()?);
        self.eat("force");
        while self.eat_any(&["oid", "authid"]) {
            self.advance();
        }
        if self.peek().is("under") {
            let hint = "Declare one type AS OBJECT with all the attributes.";
            return Err(SourceError::unsupported(self.at(), "subtypes are not supported", hint));
        } else if self.peek().is(";") || *self.peek() == BlockToken::End {
            return Err(SourceError::unsupported(name.at, "a type cannot be declared ahead of its definition", FORMS));
        } else if !self.eat("is") {
            self.expect("as")?;
        }
        let body = if self.eat("object") { self.object_body()? } else { self.collection_body()? };
        Ok(TypeStatement::Create { name, body, replace, if_not_exists })
    }

    fn object_body(&mut self) -> Checked<TypeBody> {
        self.expect("(")?;
        let attributes = self.separated(Self::attribute)?;
        self.expect(")")?;
        while self.eat_any(&["final", "instantiable"]) || self.eat_all(&["not", "final"]) {}
        Ok(TypeBody::Object(attributes))
    }

    fn attribute(&mut self) -> Checked<(Identifier, TypeName)> {
        if self.peek().is_any(METHOD_WORDS) && self.ahead(1).is_any(METHOD_WORDS) {
            let hint = "Leave out the methods, since a type here is only data. A block may declare local functions.";
            return Err(SourceError::unsupported(self.at(), "member methods are not supported", hint));
        }
        let (name, ty) = (self.any_word()?, self.type_name()?);
        if ty.name.text == "ref" || self.peek().is_any(&["not", "default", ":="]) {
            let message = "an attribute cannot be a REF, be NOT NULL or have a default";
            return Err(SourceError::unsupported(name.at, message, "Give it only a name and a type."));
        }
        Ok((name, ty))
    }

    fn collection_body(&mut self) -> Checked<TypeBody> {
        let refusal = SourceError::unsupported(self.at(), "this kind of type is not supported", FORMS);
        if !self.peek().is_any(&["varray", "varying", "array", "table"]) {
            return Err(refusal);
        }
        match self.type_definition()? {
            DeclarationKind::Collection { element, shape: CollectionShape::Varray(limit) } => {
                Ok(TypeBody::Collection { element, limit: Some(limit) })
            }
            DeclarationKind::Collection { element, shape: CollectionShape::Nested } => {
                Ok(TypeBody::Collection { element, limit: None })
            }
            _ => Err(refusal),
        }
    }

    fn drop_type(&mut self) -> Checked<TypeStatement> {
        self.expect("type")?;
        if self.peek().is("body") && self.ahead(1).name().is_some() {
            return Err(SourceError::unsupported(
                self.at(),
                "type bodies are not supported",
                "Leave out the statement.",
            ));
        }
        let (if_exists, name) = (self.eat_all(&["if", "exists"]), self.qualified_name()?);
        // None of these drops a type that is in use.
        self.eat_any(&["force", "validate", "restrict", "cascade"]);
        Ok(TypeStatement::Drop { name, if_exists })
    }

    fn grant_execute(&mut self) -> Checked<TypeStatement> {
        self.expect("execute")?;
        self.expect("on")?;
        if !self.ahead(1).is("to") {
            self.eat_any(&["type", "package"]);
        }
        let object = self.qualified_name()?;
        self.expect("to")?;
        let grantees = self.separated(Self::name)?;
        self.eat_all(&["with", "grant", "option"]);
        Ok(TypeStatement::Grant { object, grantees })
    }
}
