//! The settings that a session begins with.

use pgaq_values::{Error, Result, text};

use super::definitions::on_or_off;
use super::{Layer, Settings, Texts};
use crate::executor::Client;

impl Settings {
    /// Applies a start-up message: first its `options`, then its other parameters.
    pub fn at_login(client: &Client, max_connections: usize) -> Result<Settings> {
        let facts = [
            ("session_authorization", client.access.name()),
            ("is_superuser", on_or_off(client.access.is_superuser())),
            ("max_connections", &max_connections.to_string()),
        ];
        let facts: Texts = facts.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect();
        let mut settings = Settings::from_layer(Layer::new(facts, &client.memory)?);
        for (name, value) in options(client.parameters.get("options").map_or_default(String::as_str))? {
            settings.set(&name, Some(&value), false)?;
        }
        for (name, value) in &client.parameters {
            match name.as_str() {
                "options" => {}
                "replication" if text::parse_bool(value) == Some(false) => {}
                "replication" => {
                    return Err(Error::unsupported("replication is not supported", "Connect as an ordinary client."));
                }
                _ => settings.set(name, Some(value), false)?,
            }
        }
        Ok(Settings::from_layer(settings.session))
    }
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
