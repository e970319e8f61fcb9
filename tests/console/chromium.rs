//! The page itself, in headless Chromium. `tour.js` has the steps.

use anyhow::Result;
use libtest_mimic::Trial;

use super::http::Site;
use crate::support::{Process, installed, repository, trial};

pub fn trials() -> Vec<Trial> {
    let tours = ["operator", "payloads", "changes", "crowd"];
    tours.map(|name| trial(format!("console::chromium::{name}"), move || tour(name))).into()
}

fn tour(name: &str) -> Result<()> {
    let site = Site::start("")?;
    let mut node = site.server.command(crate::clients::node());
    node.env("NODE_PATH", std::env::join_paths([installed("node_modules"), installed("console/node_modules")])?);
    node.arg(repository("tests/console/tour.js")).args([name, &format!("http://{}/", site.address)]);
    let mut tour = Process::spawn(&mut node, b"")?;
    // Each of its steps has a limit of its own, and on a slow machine they may add up to more than one wait.
    tour.wait().or_else(|_| tour.wait()).or_else(|_| tour.wait())?.ok().map(drop)
}
