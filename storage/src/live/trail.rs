//! What a search has already ruled out, so that repeating it costs only what is new.
//!
//! A worker that waits for `priority > 5` in a backlog of a million that do not match scans them once. Its trail
//! then has no known positions and has searched to the end, and each later try looks only at arrivals.

use std::collections::BTreeSet;

use crate::format::ids::Position;

/// Invariant: as of arrival number `heard`, every match before `searched_to` is at one of the `known` positions.
#[derive(Clone, Debug)]
pub struct Trail {
    pub searched_to: Position,
    pub known: BTreeSet<Position>,
    pub heard: u64,
    /// Roughly how many keys starting afresh would have to pass.
    pub passed: usize,
}

impl Default for Trail {
    fn default() -> Trail {
        Trail { searched_to: Position::START, known: BTreeSet::new(), heard: 0, passed: 0 }
    }
}

impl Trail {
    /// The trail of a search that can match only what arrives after number `heard`.
    pub fn since(heard: u64) -> Trail {
        Trail { searched_to: Position::END, heard, ..Trail::default() }
    }

    /// Keeps at most `count` known positions, by forgetting that it searched beyond them.
    pub fn shorten(&mut self, count: usize) {
        if let Some(&first_cut) = self.known.iter().nth(count) {
            self.known.split_off(&first_cut);
            self.searched_to = first_cut;
        }
    }
}
