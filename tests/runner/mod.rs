//! Runs the text scripts and the docs' examples, both read at run time. docs/testing.md has the formats.

mod check;
mod docs;
mod parse;
mod pattern;
mod play;
mod script;
mod self_test;

use std::path::Path;

use anyhow::Result;
use libtest_mimic::Trial;

use crate::support::{files_under, repository, trial};
use script::Case;

pub fn trials() -> Vec<Trial> {
    let scripts = files_under(&repository("tests/behaviour"), "test").expect("tests/behaviour is readable");
    let pages = files_under(&repository("docs"), "md").expect("docs is readable");
    let mut trials = self_test::trials();
    trials.extend(scripts.iter().flat_map(|path| trials_of(path, parse::script)));
    trials.extend(pages.iter().chain([&repository("README.md")]).flat_map(|path| trials_of(path, docs::page)));
    trials
}

/// A trial for each case in a file, or one that fails if the file cannot be understood.
fn trials_of(path: &Path, read: fn(&str, &str) -> Result<Vec<Case>>) -> Vec<Trial> {
    let file = path.strip_prefix(repository("")).unwrap_or(path).display().to_string();
    let name = file.trim_start_matches("tests/").trim_end_matches(".test");
    match std::fs::read_to_string(path).map_err(Into::into).and_then(|text| read(&file, &text)) {
        Ok(cases) => {
            cases.into_iter().map(|case| trial(format!("{name}{}", case.title), move || play::case(&case))).collect()
        }
        Err(error) => vec![trial(name, || Err(error))],
    }
}
