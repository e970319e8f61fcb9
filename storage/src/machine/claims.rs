//! Counting the entries that claim a run, and checking that count.
//!
//! The last claim to go deletes the run's body. A count that is too low therefore loses messages, and it does so before
//! any subtraction fails: with two entries and a count of one, the first dequeue reaches zero quite legally. So a wrong
//! count must be caught where it is made. Each record must change the claims by as much as it changes the number of
//! entries, and the [`ClaimLedger`] adds up both, each where it is written.
//!
//! A stored count has passed that check, and has a checksum. To compare it with the entries again would cost the
//! committer a read for each consumer, so that is left to `pgaq check`.

use super::Applier;
use crate::failure::ensure;
use crate::format::entry::Header;
use crate::format::ids::RunId;
use crate::{Error, Result};

/// What one batch has added, less what it has removed.
#[derive(Default)]
pub struct ClaimLedger {
    entries: i64,
    claims: i64,
}

impl ClaimLedger {
    pub fn note_entry(&mut self, existed: bool, exists: bool) {
        self.entries += i64::from(exists) - i64::from(existed);
    }

    pub fn note_claims(&mut self, old: u32, new: u32) {
        self.claims += i64::from(new) - i64::from(old);
    }

    pub fn check(&self) -> Result<()> {
        ensure(self.entries == self.claims, "a run has one claim for each entry that names it")
    }
}

pub fn too_few_claims(run: RunId) -> Error {
    Error::Damaged(format!("run {} has fewer claims than entries", run.message(0)))
}

impl Applier<'_> {
    fn claimed_header(&self, run: RunId) -> Result<Header> {
        self.header(run)?.ok_or_else(|| Error::Damaged(format!("run {} has no header", run.message(0))))
    }

    pub(super) fn add_claim(&mut self, run: RunId) -> Result<()> {
        let header = self.claimed_header(run)?;
        let too_many = || Error::Damaged(format!("run {} has more claims than it can have entries", run.message(0)));
        let claims = header.claims.checked_add(1).ok_or_else(too_many)?;
        self.replace_header(run, &header, Header { claims, ..header });
        Ok(())
    }

    /// One of its entries has gone. Returns whether the run lives on.
    pub(super) fn release_claim(&mut self, run: RunId) -> Result<bool> {
        let header = self.claimed_header(run)?;
        let claims = header.claims.checked_sub(1).ok_or_else(|| too_few_claims(run))?;
        if claims > 0 {
            self.replace_header(run, &header, Header { claims, ..header });
        } else {
            self.free(run, &header)?;
        }
        Ok(claims > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::ClaimLedger;

    #[test]
    fn a_run_must_get_one_claim_for_each_entry() {
        for (claims, is_right) in [(1, false), (2, true), (3, false)] {
            let mut ledger = ClaimLedger::default();
            (0..2).for_each(|_| ledger.note_entry(false, true));
            ledger.note_claims(0, claims);
            assert_eq!(ledger.check().is_ok(), is_right);
        }
    }
}
