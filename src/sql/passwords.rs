//! Keeps passwords out of the statements that are shown to others.

use std::borrow::Cow;

use super::lexer::{Lexer, Token};

const SECRET_KEYWORDS: &[&str] = &["password", "identified"];

/// Hides all that follows the keyword PASSWORD or IDENTIFIED. Where a block builds such a statement as a string, any
/// string may be part of the password, so all from the first is hidden. `text` may be cut short anywhere.
pub fn mask_passwords(text: &str) -> Cow<'_, str> {
    let (mut lexer, mut first_string) = (Lexer::sql(text, 0), None);
    while let Some(token) = lexer.next() {
        if token.is_any(SECRET_KEYWORDS) {
            return Cow::Owned(format!("{} '***'", &text[..lexer.position]));
        }
        if token == Token::Text {
            first_string.get_or_insert(lexer.start);
        }
    }
    let has_any = |keywords: &[&str]| {
        text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| Token::Word(word).is_any(keywords))
    };
    if has_any(SECRET_KEYWORDS) && has_any(&["create", "alter"]) {
        let start = first_string.unwrap_or(0);
        return Cow::Owned(format!("{}'***'", &text[..start]));
    }
    Cow::Borrowed(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_password_is_shown() {
        for text in [
            "CREATE USER kim PASSWORD 'hunter2'",
            "alter role kim password E'hunter2",
            "ALTER ROLE kim PASSWORD /* new */ $x$hunter2$x$",
            "ALTER ROLE kim PASSWORD hunter2",
            "CREATE USER kim IDENTIFIED BY \"hunter2\"",
            "DO $$ BEGIN EXECUTE IMMEDIATE 'ALTER USER kim PASSWORD ''hunter2'''; END $$",
            "DECLARE p text := 'hunter2'; BEGIN EXECUTE IMMEDIATE 'ALTER USER kim IDENTIFIED BY ' || p; END;",
            "-- ALTER USER kim PASSWORD 'hunter2'\nSELECT 1",
        ] {
            assert!(!mask_passwords(text).contains("hunter2"), "{text}");
        }
        let harmless = "CALL dbms_aq.enqueue('password_resets', 'reset your password')";
        assert_eq!(mask_passwords(harmless), harmless);
    }
}
