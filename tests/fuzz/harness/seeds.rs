//! Finds inputs in the other tests, so that the seeds follow the product and no corpus is kept.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pgaq_values::Type;
use regex::Regex;

use crate::MAX_INPUT_BYTES;

/// Every statement, block and script, each once and in a fixed order.
pub fn statements() -> Result<Vec<String>> {
    let mut found = BTreeSet::from_iter(files("tests/clients/blocks", "sql")?);
    for (directory, extension, pattern) in [
        ("tests/behaviour", "test", r"(?m)^[a-z][a-z0-9 ]*: (.*(?:\n  .*)*)"),
        ("tests/differential/queries", "sql", r"(?m)^([^-\n](?s:.*?);)$"),
        ("docs", "md", r"(?s)```sql[^\n]*\n(.*?)```"),
    ] {
        let pattern = Regex::new(pattern)?;
        for text in files(directory, extension)? {
            found.extend(pattern.captures_iter(&text).map(|statement| statement[1].to_owned()));
        }
    }
    let table = fs::read_to_string(repository("tests/behaviour/blocks/expressions.txt"))?;
    let expressions = table.lines().filter_map(|line| line.split_once(" -> "));
    found.extend(expressions.map(|(expression, _)| format!("BEGIN dbms_output.put_line({expression}); END;")));
    // The tests call their queue q whatever its payloads are.
    for (ty, queue) in [("order_t", "'objects'"), ("jms_text_message", "'texts'")] {
        let typed = found.iter().filter(|statement| statement.contains(ty));
        found.extend(Vec::from_iter(typed.map(|statement| statement.replace("'q'", queue))));
    }
    Ok(found.into_iter().filter(|statement| statement.len() < MAX_INPUT_BYTES).collect())
}

/// One way to write a value.
pub struct Form {
    pub ty: Type,
    pub text: String,
    /// `None` if the text is not valid.
    pub binary: Option<Vec<u8>>,
}

pub fn forms() -> Result<Vec<Form>> {
    let form = |line: &str| {
        let mut fields = line.split('\t');
        let (ty, text) = (Type::from_name(fields.next()?)?, fields.next()?.to_owned());
        Some(Form { ty, text, binary: fields.nth(1).and_then(|hex| const_hex::decode(hex).ok()) })
    };
    let table = fs::read_to_string(repository("src/values/tests/forms.tsv"))?;
    table.lines().filter(|line| !line.starts_with('#')).map(|line| form(line).context(line.to_owned())).collect()
}

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// The text of each file with this extension anywhere under a directory.
fn files(directory: &str, extension: &str) -> Result<Vec<String>> {
    let (mut pending, mut texts) = (vec![repository(directory)], Vec::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir()?.flatten().map(|entry| entry.path()));
        } else if path.extension().is_some_and(|found| found == extension) {
            texts.push(fs::read_to_string(path)?);
        }
    }
    Ok(texts)
}
