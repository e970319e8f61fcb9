//! Correlation patterns: LIKE with no escape character, and their use of the correlation index.

use std::borrow::{Borrow, Cow};
use std::sync::Arc;

use crate::cache::reader::{Read, Reader};
use crate::config::MAX_CORRELATION_CHARS;
use crate::format::entry::Readiness;
use crate::format::ids::Id;
use crate::format::keys::{CORRELATION_END, Family, Span, correlation_prefix};
use crate::{Error, Result};

/// Past this many seeks, a pattern is too loose for the index to help.
const MAX_SEEKS: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern(Arc<str>);

impl Borrow<str> for Pattern {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// The length of a pattern without `%`, and where its `_` are.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PatternShape {
    chars: usize,
    underscores: u128,
}

impl PatternShape {
    /// The one pattern of this shape that matches `correlation`, if any.
    pub fn pattern_for(self, correlation: &str) -> Option<Cow<'_, str>> {
        let mask = |(index, c): (usize, char)| if (self.underscores >> index) & 1 == 1 { '_' } else { c };
        (correlation.chars().count() == self.chars).then(|| match self.underscores {
            0 => correlation.into(),
            _ => correlation.chars().enumerate().map(mask).collect(),
        })
    }
}

pub fn check_correlation(text: &str) -> Result<()> {
    Error::check_limit(text.chars().count(), MAX_CORRELATION_CHARS, "the correlation", "characters")
}

impl Pattern {
    pub fn new(text: &str) -> Result<Pattern> {
        check_correlation(text).map(|()| Pattern(text.into()))
    }

    /// `None` if the pattern has a `%`.
    pub fn shape(&self) -> Option<PatternShape> {
        let underscores = self.0.chars().enumerate().map(|(index, c)| u128::from(c == '_') << index).sum();
        (!self.0.contains('%')).then(|| PatternShape { chars: self.0.chars().count(), underscores })
    }

    pub fn matches(&self, text: &str) -> bool {
        let (mut pattern, mut text) = (self.0.chars(), text.chars());
        // The pattern after the last `%`, and the text that this has not swallowed yet.
        let mut retry = None;
        loop {
            let rest = text.clone();
            match (pattern.next(), text.next()) {
                (None, None) => return true,
                (Some('%'), _) => {
                    text = rest.clone();
                    retry = Some((pattern.clone(), rest));
                }
                (Some(wanted), Some(found)) if wanted == '_' || wanted == found => {}
                _ => {
                    let Some((after, unswallowed)) = &mut retry else { return false };
                    if unswallowed.next().is_none() {
                        return false;
                    }
                    (pattern, text) = (after.clone(), unswallowed.clone());
                }
            }
        }
    }

    /// Correlations that include all the consumer's ready ones that match. `None` if the index cannot tell cheaply.
    pub fn expand(&self, reader: Reader<'_>, consumer: Id) -> Read<Option<Vec<String>>> {
        let Some(shape) = self.shape() else { return Ok(None) };
        let index = correlation_prefix(consumer, Readiness::Ready, shape.chars);
        let mut prefixes = vec![String::new()];
        let mut seeks = 0;
        for c in self.0.chars() {
            let mut others = Vec::new();
            for prefix in prefixes.iter().filter(|_| c == '_') {
                // Nearly always `_` stands for itself, so that branch is followed unseen: a seek into it would pass
                // every deleted key. The seeks on either side of it then find nothing, at once.
                let stem = [&index, prefix.as_bytes()].concat();
                for (mut from, end) in [(Vec::new(), b'_'), (vec![b'_' + 1], CORRELATION_END)] {
                    loop {
                        seeks += 1;
                        if seeks > MAX_SEEKS {
                            return Ok(None);
                        }
                        let Some(other) = next_character(reader, &stem, &from, end)? else { break };
                        others.push(format!("{prefix}{other}"));
                        // Beyond every key that goes on with `other`.
                        from = other.to_string().into_bytes();
                        from.last_mut().into_iter().for_each(|byte| *byte += 1);
                    }
                }
            }
            prefixes.iter_mut().for_each(|prefix| prefix.push(c));
            prefixes.append(&mut others);
        }
        Ok(Some(prefixes))
    }
}

/// The character after `stem` in the first key from `stem` + `from` up to `stem` + `end`.
fn next_character(reader: Reader<'_>, stem: &[u8], from: &[u8], end: u8) -> Read<Option<char>> {
    let span = Span { family: Family::Index, start: [stem, from].concat().into(), end: [stem, &[end]].concat().into() };
    let character = |key: &[u8], _: &[u8]| {
        Ok(key[stem.len()..].utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next()))
    };
    Ok(reader.collect(&span, 1, character)?.pop().flatten())
}
