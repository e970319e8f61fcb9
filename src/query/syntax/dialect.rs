//! sqlparser's PostgreSQL dialect, with PostgreSQL's own precedence and the forms that it lacks.

use std::any::TypeId;
use std::cell::Cell;

use sqlparser::ast::{BinaryOperator, Expr, InTarget, UnaryOperator};
use sqlparser::dialect::{Dialect, PostgreSqlDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

const BASE: PostgreSqlDialect = PostgreSqlDialect {};

#[derive(Debug, Default)]
pub(super) struct Postgres {
    /// How many more operands the parser may try. It backtracks, and on some nested calls takes exponential time.
    pub(super) attempts: Cell<usize>,
}

macro_rules! supported {
    ($($feature:ident),* $(,)?) => { $(fn $feature(&self) -> bool { true })* };
}

impl Dialect for Postgres {
    supported!(
        allow_extract_custom,
        allow_extract_single_quotes,
        supports_alter_user_as_alter_role,
        supports_array_typedef_with_brackets,
        supports_bitwise_shift_operators,
        supports_comma_separated_trim,
        supports_comment_on,
        supports_cte_materialization,
        supports_empty_projections,
        supports_explain_with_utility_options,
        supports_filter_during_aggregation,
        supports_geometric_types,
        supports_group_by_expr,
        supports_listen_notify,
        supports_named_fn_args_with_assignment_operator,
        supports_named_fn_args_with_expr_name,
        supports_nested_comments,
        supports_notnull_operator,
        supports_numeric_literal_underscores,
        supports_set_names,
        supports_string_escape_constant,
        supports_tilde_like_match_operator,
        supports_unicode_string_literal,
    );

    /// The parser asks this wherever it knows PostgreSQL by name.
    fn dialect(&self) -> TypeId {
        BASE.dialect()
    }

    fn supports_left_associative_joins_without_parens(&self) -> bool {
        false
    }

    fn identifier_quote_style(&self, identifier: &str) -> Option<char> {
        BASE.identifier_quote_style(identifier)
    }

    fn is_delimited_identifier_start(&self, character: char) -> bool {
        BASE.is_delimited_identifier_start(character)
    }

    fn is_identifier_start(&self, character: char) -> bool {
        character != '\u{feff}' && BASE.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        BASE.is_identifier_part(character)
    }

    fn is_custom_operator_part(&self, character: char) -> bool {
        BASE.is_custom_operator_part(character)
    }

    fn is_reserved_for_identifier(&self, keyword: Keyword) -> bool {
        BASE.is_reserved_for_identifier(keyword)
    }

    fn is_table_alias(&self, keyword: &Keyword, parser: &mut Parser) -> bool {
        BASE.is_table_alias(keyword, parser)
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        match precedence {
            // Only the bounds of a slice are parsed at this level, and each is a whole expression.
            Precedence::Colon => self.prec_unknown(),
            _ => BASE.prec_value(precedence),
        }
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        match &parser.peek_token_ref().token {
            Token::Assignment => Some(Ok(self.prec_unknown())),
            token if is_isnull(token) => Some(Ok(self.prec_value(Precedence::Is))),
            token if is_keyword(token, Keyword::OPERATOR) => Some(Ok(self.prec_value(Precedence::PgOther))),
            Token::Tilde
            | Token::TildeAsterisk
            | Token::ExclamationMarkTilde
            | Token::ExclamationMarkTildeAsterisk
            | Token::DoubleTilde
            | Token::DoubleTildeAsterisk
            | Token::ExclamationMarkDoubleTilde
            | Token::ExclamationMarkDoubleTildeAsterisk => Some(Ok(self.prec_value(Precedence::PgOther))),
            _ => BASE.get_next_precedence(parser),
        }
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        let Some(left) = self.attempts.get().checked_sub(1) else {
            return Some(Err(ParserError::RecursionLimitExceeded));
        };
        self.attempts.set(left);
        match &parser.peek_token_ref().token {
            // A sign binds more tightly than `^`.
            Token::Minus => {
                parser.advance_token();
                let operand = parser.parse_subexpr(self.prec_value(Precedence::Caret));
                Some(operand.map(|operand| Expr::UnaryOp { op: UnaryOperator::Minus, expr: Box::new(operand) }))
            }
            // The parser tries every operand as a type name first, which costs more than the rest of a short call.
            Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_) => {
                Some(parser.parse_value().map(Expr::Value))
            }
            Token::Word(word) if is_column(word.keyword, &parser.peek_nth_token_ref(1).token) => {
                Some(parser.parse_identifier().map(Expr::Identifier))
            }
            _ => None,
        }
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, _: u8) -> Option<Result<Expr, ParserError>> {
        let left = || Box::new(super::with_stack(|| left.clone()));
        if is_isnull(&parser.peek_token_ref().token) {
            parser.advance_token();
            return Some(Ok(Expr::IsNull(left())));
        }
        if parser.parse_keyword(Keyword::COLLATE) {
            return Some(parser.parse_object_name(false).map(|collation| Expr::Collate { expr: left(), collation }));
        }
        if let Some(negated) = list_that_opens_with_bracket(parser) {
            let list = parser.parse_comma_separated(Parser::parse_expr);
            let list = list.and_then(|list| parser.expect_token(&Token::RParen).map(|_| list));
            return Some(list.map(|list| Expr::In {
                expr: left(),
                target: InTarget::List(list),
                negated,
                global: false,
            }));
        }
        let (compare_op, all) = quantified_like(parser)?;
        Some(parser.parse_prefix().map(Box::new).map(|right| match all {
            true => Expr::AllOp { left: left(), compare_op, right },
            false => Expr::AnyOp { left: left(), compare_op, right, is_some: false },
        }))
    }
}

fn is_keyword(token: &Token, keyword: Keyword) -> bool {
    matches!(token, Token::Word(word) if word.keyword == keyword)
}

/// Whether a type's name is a column's here, though the parser would read a literal after it.
fn is_column(keyword: Keyword, next: &Token) -> bool {
    use Keyword::{DATE, INTERVAL, LINE, PATH, TEXT, TIME, TIMESTAMP};
    match (keyword, next) {
        (INTERVAL, Token::Word(_) | Token::Comma | Token::RParen) => true,
        (DATE | LINE | PATH | TEXT | TIME | TIMESTAMP, Token::Word(alias)) => alias.quote_style.is_some(),
        _ => false,
    }
}

fn is_isnull(token: &Token) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("isnull"))
}

/// Consumes the `IN (` of `IN ((SELECT 1), 2)`, which the parser would take for a subquery's, and says whether NOT came
/// before it.
fn list_that_opens_with_bracket(parser: &mut Parser) -> Option<bool> {
    use Keyword::{EXCEPT, FETCH, INTERSECT, LIMIT, OFFSET, ORDER, UNION};
    let negated = is_keyword(&parser.peek_token_ref().token, Keyword::NOT);
    let start = parser.index() + usize::from(negated);
    let token = |offset: usize| &parser.token_at(start + offset).token;
    if !is_keyword(token(0), Keyword::IN) || [token(1), token(2)] != [&Token::LParen; 2] {
        return None;
    }
    let mut depth = 0;
    let closing = (2..).find(|&offset| {
        depth += i32::from(*token(offset) == Token::LParen) - i32::from(*token(offset) == Token::RParen);
        depth == 0 || *token(offset) == Token::EOF
    })?;
    let goes_on = |keyword| is_keyword(token(closing + 1), keyword);
    if *token(closing + 1) == Token::RParen
        || [UNION, INTERSECT, EXCEPT, ORDER, LIMIT, OFFSET, FETCH].into_iter().any(goes_on)
    {
        return None;
    }
    (0..2 + usize::from(negated)).for_each(|_| parser.advance_token());
    Some(negated)
}

/// Consumes `LIKE ANY`, `NOT ILIKE ALL` and the like, and says whether it ends in ALL.
fn quantified_like(parser: &mut Parser) -> Option<(BinaryOperator, bool)> {
    let negated = is_keyword(&parser.peek_token_ref().token, Keyword::NOT);
    let start = usize::from(negated);
    let operator = match (&parser.peek_nth_token_ref(start).token, negated) {
        (token, false) if is_keyword(token, Keyword::LIKE) => BinaryOperator::PGLikeMatch,
        (token, true) if is_keyword(token, Keyword::LIKE) => BinaryOperator::PGNotLikeMatch,
        (token, false) if is_keyword(token, Keyword::ILIKE) => BinaryOperator::PGILikeMatch,
        (token, true) if is_keyword(token, Keyword::ILIKE) => BinaryOperator::PGNotILikeMatch,
        _ => return None,
    };
    let quantifier = &parser.peek_nth_token_ref(start + 1).token;
    let all = is_keyword(quantifier, Keyword::ALL);
    if !(all || is_keyword(quantifier, Keyword::ANY) || is_keyword(quantifier, Keyword::SOME)) {
        return None;
    }
    (0..start + 2).for_each(|_| parser.advance_token());
    Some((operator, all))
}
