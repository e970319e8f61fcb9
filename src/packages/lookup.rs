//! Finds the packages' routines and types by name.

use super::parameter::DataType;
use super::routine::Routine;
use super::{aq, aqadm};

/// The routines of each package.
pub(super) fn packages() -> [&'static [Routine]; 2] {
    [aq::ROUTINES, aqadm::ROUTINES]
}

/// Empty if there is no such package.
pub(super) fn routines_of(package: &str) -> &'static [Routine] {
    packages().into_iter().find(|routines| routines[0].package.eq_ignore_ascii_case(package)).unwrap_or_default()
}

/// Finds a routine, in any letter case.
pub fn find_routine(package: &str, name: &str) -> Option<&'static Routine> {
    routines_of(package).iter().find(|routine| routine.name.eq_ignore_ascii_case(name))
}

/// Finds a record or list type, in any letter case. Those that start with `aq$_` are in `sys` and in both packages, and
/// need no qualifier.
pub fn find_type(name: &str) -> Option<DataType> {
    let name = name.to_ascii_lowercase();
    let name = name.trim_prefix("sys.");
    let shared = match name.split_once('.') {
        Some((package, bare)) if !routines_of(package).is_empty() => bare,
        _ => name,
    };
    aq::TYPES.iter().chain(aqadm::TYPES).copied().find(|ty| {
        ty.name() == name
            || shared.starts_with("aq$_") && ty.name().split_once('.').is_some_and(|(_, bare)| bare == shared)
    })
}
