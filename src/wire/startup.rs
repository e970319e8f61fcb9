//! The settings in a client's start-up message.

use std::collections::BTreeMap;

use pgaq_values::{Error, Result, text};

/// Names and values in the order in which they apply: first those within `options`, then the other parameters.
pub fn settings(mut parameters: BTreeMap<String, String>) -> Result<Vec<(String, String)>> {
    let mut settings = options(&parameters.remove("options").unwrap_or_default())?;
    if parameters.remove("replication").is_some_and(|value| text::parse_bool(&value) != Some(false)) {
        return Err(Error::unsupported("replication is not supported", "Connect as an ordinary client."));
    }
    settings.extend(parameters);
    Ok(settings)
}

/// Reads `-c name=value` and `--name=value`, as PGOPTIONS holds them.
fn options(text: &str) -> Result<Vec<(String, String)>> {
    let mut settings = Vec::new();
    let mut words = split_words(text).into_iter();
    while let Some(word) = words.next() {
        let assignment = match word.strip_prefix("-c").or(word.strip_prefix("--")) {
            Some("") => words.next(),
            attached => attached.map(str::to_owned),
        };
        let Some((name, value)) = assignment.as_deref().and_then(|assignment| assignment.split_once('=')) else {
            return Err(Error::syntax(format!("invalid start-up option \"{word}\"")).with_hint("Write -c name=value."));
        };
        settings.push((name.replace('-', "_"), value.to_owned()));
    }
    Ok(settings)
}

/// Splits at white space. A backslash makes the next character part of its word.
fn split_words(text: &str) -> Vec<String> {
    let (mut words, mut word) = (Vec::new(), String::new());
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.extend(characters.next()),
            _ if character.is_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}
