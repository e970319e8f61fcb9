//! Fuzz targets for every decoder and parser. `libfuzzer.rs` drives them by coverage, and the tests here by a seeded
//! run of the same mutations. See docs/fuzzing.md.

mod harness;
mod targets;

use anyhow::{Result, bail};
// Only the example uses it, but an example cannot have an optional dependency of its own.
#[cfg(feature = "libfuzzer")]
use libfuzzer_sys as _;

pub use harness::mutator::Mutator;

/// Longer inputs cost more time than they find faults. The limits on size have tests of their own.
pub const MAX_INPUT_BYTES: usize = 4096;

pub trait Target {
    /// Inputs to start from, made of the project's other tests.
    fn seeds(&mut self) -> Result<Vec<Vec<u8>>>;

    /// An error is a fault in pgaq. The input's first byte picks the decoder, or the way to send the rest.
    fn run(&mut self, input: &[u8]) -> Result<()>;
}

pub fn target(name: &str) -> Result<Box<dyn Target>> {
    Ok(match name {
        "wire" => Box::new(targets::Wire::start()?),
        "statements" => Box::new(targets::Statements::start()?),
        "values" => Box::new(targets::Values::start()?),
        "stored" => Box::new(targets::Stored::start()?),
        _ => bail!("there is no fuzz target \"{name}\": choose wire, statements, values or stored"),
    })
}

#[cfg(test)]
mod tests {
    use anyhow::{Context, ensure};

    use super::*;

    fn survives(name: &str, rounds: usize) -> Result<()> {
        let mut target = target(name)?;
        let seeds = target.seeds()?;
        ensure!(seeds.len() > 50, "only {} seeds were found", seeds.len());
        let seed = std::env::var("PGAQ_TEST_SEED").map_or(Ok(1), |seed| seed.parse())?;
        let (mutator, mut rng) = (Mutator::new(&seeds), fastrand::Rng::with_seed(seed));
        for _ in 0..rounds {
            let input = mutator.mutate(&seeds[rng.usize(..seeds.len())], &mut rng);
            target.run(&input).with_context(|| format!("with PGAQ_TEST_SEED={seed}, on {}", input.escape_ascii()))?;
        }
        Ok(())
    }

    #[test]
    fn wire() -> Result<()> {
        survives("wire", 500)
    }

    #[test]
    fn statements() -> Result<()> {
        survives("statements", 1_000)
    }

    #[test]
    fn values() -> Result<()> {
        survives("values", 10_000)
    }

    #[test]
    fn stored() -> Result<()> {
        survives("stored", 10_000)
    }
}
