//! The built program as an operator meets it: starting, stopping, backups, damage and a disk that fills.

mod backup;
mod damage;
mod disk;
mod load;
mod packages;
mod password;
mod site;
mod starting;
mod stopping;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let suites = [
        starting::trials(),
        stopping::trials(),
        password::trials(),
        backup::trials(),
        damage::trials(),
        disk::trials(),
        packages::trials(),
    ];
    suites.into_iter().flatten().collect()
}
