//! SQL/JSON paths of keys and subscripts, such as `$.lines[*].sku`, in lax mode. Filters and methods are refused.

use crate::json::MAX_DEPTH;
use crate::text::excerpt;
use crate::{Error, Result};

pub enum Step<'a> {
    Key(&'a str),
    Index(usize),
    EveryElement,
}

pub fn parse(path: &str) -> Result<Vec<Step<'_>>> {
    steps(path).ok_or_else(|| {
        let message = format!("the JSON path \"{}\" is not supported", excerpt(path));
        Error::unsupported(message, "A path is $ followed by any of .key, .\"key\", [0] and [*].")
    })
}

fn steps(path: &str) -> Option<Vec<Step<'_>>> {
    let (mut rest, mut steps) = (path.trim().trim_start_matches("lax ").trim_start().strip_prefix('$')?, Vec::new());
    while !rest.is_empty() && steps.len() < MAX_DEPTH {
        let step;
        (step, rest) = match rest.trim_start().split_at_checked(1)? {
            (".", after) => key(after.trim_start()).map(|(key, after)| (Step::Key(key), after))?,
            ("[", after) => match after.split_once(']').map(|(index, after)| (index.trim(), after))? {
                ("*", after) => (Step::EveryElement, after),
                (index, after) => (Step::Index(index.parse().ok()?), after),
            },
            _ => return None,
        };
        steps.push(step);
    }
    rest.is_empty().then_some(steps)
}

/// A bare or quoted key, and what follows it.
fn key(text: &str) -> Option<(&str, &str)> {
    if let Some(quoted) = text.strip_prefix('"') {
        return quoted.split_once('"').filter(|(key, _)| !key.contains('\\'));
    }
    let ends = |next: char| next.is_whitespace() || next.is_ascii() && !next.is_ascii_alphanumeric() && next != '_';
    Some(text.split_at(text.find(ends).unwrap_or(text.len()))).filter(|(key, _)| !key.is_empty())
}

impl Step<'_> {
    /// Where it leads from the values found so far. Each comes as a list: an array's elements, or else the value alone.
    pub fn follow<T>(
        &self,
        lists: impl Iterator<Item: IntoIterator<Item = T>>,
        member: impl Fn(T, &str) -> Option<T>,
    ) -> Vec<T> {
        match *self {
            Step::Key(key) => lists.flatten().filter_map(|value| member(value, key)).collect(),
            Step::Index(index) => lists.filter_map(|list| list.into_iter().nth(index)).collect(),
            Step::EveryElement => lists.flatten().collect(),
        }
    }
}
