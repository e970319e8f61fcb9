//! What SQL does, in a folder for each subject.
//!
//! Most cases are `.test` scripts, which `runner` finds by itself. A subject has Rust beside them only for what a script
//! cannot say, such as input that is generated.

mod access;
mod blocks {
    pub mod expressions;
    pub mod odd_arguments;
}
mod payloads {
    pub mod round_trip;
}
mod queries {
    pub mod limits;
}

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let suites = [
        access::trials(),
        blocks::expressions::trials(),
        blocks::odd_arguments::trials(),
        payloads::round_trip::trials(),
        queries::limits::trials(),
    ];
    suites.into_iter().flatten().collect()
}
