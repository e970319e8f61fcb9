//! LIKE, for queries and blocks.

use crate::{Error, Kind, Result};

/// The pattern's escape is a backslash. With `is_text`, `_` stands for a character of UTF-8 and not a byte.
///
/// Matches from the left. On a mismatch only the latest `%` takes one more character, which is enough. `spend` is told
/// how many bytes each such try has cost, and stops the match by failing.
pub fn matches(text: &[u8], pattern: &[u8], is_text: bool, mut spend: impl FnMut(usize) -> Result<()>) -> Result<bool> {
    let after = |at: usize| at + 1 + text[at + 1..].iter().take_while(|&&byte| is_text && byte & 0xc0 == 0x80).count();
    let (mut at, mut next, mut retry) = (0, 0, None);
    loop {
        match (&pattern[next..], text.get(at)) {
            ([], None) | ([b'%'], _) => return Ok(true),
            ([b'%', ..], _) => (next, retry) = (next + 1, Some((at, next + 1))),
            ([b'\\'], Some(_)) => {
                return Err(Error::new(Kind::InvalidEscapeSequence, "LIKE pattern must not end with escape character"));
            }
            ([b'_', ..], Some(_)) => (at, next) = (after(at), next + 1),
            ([b'\\', wanted, ..], Some(found)) if wanted == found => (at, next) = (at + 1, next + 2),
            ([wanted, ..], Some(found)) if wanted == found && *wanted != b'\\' => (at, next) = (at + 1, next + 1),
            (_, found) => {
                let Some((start, resume)) = retry.filter(|_| found.is_some()) else { return Ok(false) };
                spend(1 + at - start)?;
                (at, next, retry) = (after(start), resume, Some((after(start), resume)));
            }
        }
    }
}

/// The same pattern with a backslash as its escape.
pub fn with_backslashes(pattern: &str, escape: Option<char>) -> String {
    let (mut out, mut escaped) = (String::new(), false);
    for character in pattern.chars() {
        let starts_escape = !escaped && Some(character) == escape;
        if starts_escape || !escaped && character == '\\' {
            out.push('\\');
        }
        out.extend((!starts_escape).then_some(character));
        escaped = starts_escape;
    }
    out
}
