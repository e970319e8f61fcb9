//! Blocks, and what they declare.

use super::ast::{
    Anchor, Block, CollectionShape, Declaration, DeclarationKind, Handler, ParameterDeclaration, PassingMode, TypeName,
    VariableDefinition,
};
use super::tokens::BlockToken;
use super::{Checked, Parser, SourceError};

impl Parser<'_> {
    pub(super) fn block(&mut self) -> Checked<Block> {
        if self.eat("declare") || self.peek().is("begin") {
            self.body()
        } else {
            Err(self.expected("DECLARE or BEGIN"))
        }
    }

    /// From the declarations to the END and its name.
    fn body(&mut self) -> Checked<Block> {
        let mut block = Block::default();
        while !self.eat("begin") {
            block.declarations.push(self.nested(Self::declaration)?);
            self.expect(";")?;
        }
        block.statements = self.statements()?;
        if self.eat("exception") {
            block.handlers = self.handlers()?;
        }
        self.expect("end")?;
        if self.is_at_name() {
            self.advance();
        }
        Ok(block)
    }

    fn handlers(&mut self) -> Checked<Vec<Handler>> {
        let mut handlers = Vec::new();
        self.expect("when")?;
        loop {
            let mut exceptions = Vec::new();
            let is_others = self.eat("others");
            while !is_others && (exceptions.is_empty() || self.eat("or")) {
                exceptions.push(self.qualified_name()?);
            }
            self.expect("then")?;
            handlers.push(Handler { exceptions, statements: self.statements()? });
            if is_others && self.peek().is("when") {
                return Err(SourceError::syntax(self.at(), "WHEN OTHERS must be the last handler"));
            }
            if !self.eat("when") {
                return Ok(handlers);
            }
        }
    }

    fn declaration(&mut self) -> Checked<Declaration> {
        if !self.is_at_name() {
            return Err(self.expected("a declaration or BEGIN"));
        }
        if self.eat("pragma") {
            return self.pragma();
        }
        let keyword = self.peek();
        let is_type = keyword.is_any(&["type", "subtype"]) && self.ahead(2).is("is");
        if is_type || keyword.is_any(&["cursor", "procedure", "function"]) {
            self.advance();
        }
        let name = self.name()?;
        let kind = if is_type {
            self.advance();
            if keyword.is("type") { self.type_definition()? } else { DeclarationKind::Subtype(self.type_name()?) }
        } else if keyword.is("cursor") {
            self.cursor()?
        } else if keyword.is_any(&["procedure", "function"]) {
            self.routine(keyword.is("function"))?
        } else if self.eat("exception") {
            DeclarationKind::Exception
        } else {
            DeclarationKind::Variable { is_constant: self.eat("constant"), definition: self.definition()? }
        };
        Ok(Declaration { name, kind })
    }

    fn pragma(&mut self) -> Checked<Declaration> {
        if !self.eat("exception_init") {
            let pragma = self.name()?;
            let hint =
                "Only EXCEPTION_INIT is. For work that outlives a rollback, use visibility => dbms_aq.immediate.";
            return Err(SourceError::unsupported(
                pragma.at,
                format!("PRAGMA {} is not supported", pragma.text.to_uppercase()),
                hint,
            ));
        }
        self.expect("(")?;
        let name = self.name()?;
        self.expect(",")?;
        let number = self.integer()?;
        self.expect(")")?;
        Ok(Declaration { name, kind: DeclarationKind::ExceptionInit(number) })
    }

    fn definition(&mut self) -> Checked<VariableDefinition> {
        let ty = self.type_name()?;
        let not_null = self.eat_all(&["not", "null"])
            || matches!(ty.name.text.as_str(), "naturaln" | "positiven" | "simple_integer");
        self.eat("null");
        let default = if self.eat_any(&[":=", "default"]) { Some(self.expression()?) } else { None };
        Ok(VariableDefinition { ty, not_null, default })
    }

    pub(super) fn type_definition(&mut self) -> Checked<DeclarationKind> {
        if self.eat_all(&["record", "("]) {
            let fields = self.separated(|parser| Ok((parser.name()?, parser.definition()?)))?;
            self.expect(")")?;
            return Ok(DeclarationKind::Record(fields));
        }
        if self.peek().is("ref") {
            return Err(SourceError::unsupported(
                self.at(),
                "REF CURSOR is not supported",
                "Declare CURSOR name IS SELECT ...",
            ));
        }
        let mut shape = CollectionShape::Nested;
        if self.eat_any(&["varray", "array"]) || self.eat_all(&["varying", "array"]) {
            self.expect("(")?;
            shape = CollectionShape::Varray(self.integer()?);
            self.expect(")")?;
        } else if !self.eat("table") {
            return Err(self.expected("RECORD, TABLE or VARRAY"));
        }
        self.expect("of")?;
        let element = self.type_name()?;
        if self.peek().is("not") {
            return Err(SourceError::unsupported(
                self.at(),
                "NOT NULL elements are not supported",
                "Leave out NOT NULL.",
            ));
        }
        if matches!(shape, CollectionShape::Nested) && self.eat_all(&["index", "by"]) {
            shape = CollectionShape::Indexed(self.type_name()?);
        }
        Ok(DeclarationKind::Collection { element, shape })
    }

    pub(super) fn type_name(&mut self) -> Checked<TypeName> {
        let mut ty = TypeName::plain(self.qualified_name()?);
        if self.eat("%") {
            let anchor = if self.peek().is("rowtype") { Anchor::Rowtype } else { Anchor::Type };
            self.expect(if anchor == Anchor::Rowtype { "rowtype" } else { "type" })?;
            return Ok(TypeName { anchor: Some(anchor), ..ty });
        }
        for (first, second, meaning) in
            [("double", "precision", "number"), ("long", "raw", "blob"), ("character", "varying", "varchar2")]
        {
            if ty.name.text == first && self.eat(second) {
                ty.name.text = meaning.to_owned();
            }
        }
        if ty.name.text == "interval" {
            self.interval_fields()?;
        } else if self.eat("(") {
            ty.size = if self.eat("*") { None } else { Some(self.integer()?) };
            ty.scale = if self.eat(",") { Some(self.integer()?) } else { None };
            ty.in_characters = self.eat("char");
            self.eat("byte");
            self.expect(")")?;
        }
        if ty.name.text == "timestamp"
            && (self.eat_all(&["with", "time", "zone"]) || self.eat_all(&["with", "local", "time", "zone"]))
        {
            ty.name.text = "timestamptz".to_owned();
        }
        Ok(ty)
    }

    /// `DAY(3) TO SECOND` and its like. Returns the first field, and whether there is a second.
    pub(super) fn interval_fields(&mut self) -> Checked<Option<(String, bool)>> {
        let mut fields = Vec::new();
        while self.peek().is_any(&["year", "month", "day", "hour", "minute", "second"]) {
            fields.push(self.any_word()?.text);
            if self.eat("(") {
                self.enclosed(")", Self::integer)?;
            }
            if !self.eat("to") {
                break;
            }
        }
        let is_range = fields.len() > 1;
        Ok(fields.into_iter().next().map(|first| (first, is_range)))
    }

    fn parameters(&mut self) -> Checked<Vec<ParameterDeclaration>> {
        if !self.eat("(") {
            return Ok(Vec::new());
        }
        self.enclosed(")", |parser| {
            let (name, mode) = (parser.name()?, parser.mode());
            Ok(ParameterDeclaration { name, mode, no_copy: parser.eat("nocopy"), definition: parser.definition()? })
        })
    }

    pub(super) fn mode(&mut self) -> PassingMode {
        match (self.eat("in"), self.eat("out")) {
            (true, true) => PassingMode::InOut,
            (false, true) => PassingMode::Out,
            (_, false) => PassingMode::In,
        }
    }

    fn cursor(&mut self) -> Checked<DeclarationKind> {
        let parameters = self.parameters()?;
        if self.eat("return") {
            self.type_name()?;
        }
        self.expect("is")?;
        Ok(DeclarationKind::Cursor { parameters, query: self.query()? })
    }

    fn routine(&mut self, is_function: bool) -> Checked<DeclarationKind> {
        let parameters = self.parameters()?;
        let mut returns = None;
        if is_function {
            self.expect("return")?;
            returns = Some(self.type_name()?);
            self.eat("deterministic");
        }
        let body = match self.peek() {
            BlockToken::Symbol(";") => None,
            _ if self.eat_any(&["is", "as"]) => Some(self.body()?),
            _ => return Err(self.expected("IS")),
        };
        Ok(DeclarationKind::Routine { parameters, returns, body })
    }
}
