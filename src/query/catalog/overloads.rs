//! Every function and operator by its name: the built-in ones and the catalog's own.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::functions::built_in;
use crate::tree::function::SqlFunction;

static FUNCTIONS: LazyLock<HashMap<&'static str, Vec<SqlFunction>>> = LazyLock::new(|| {
    let mut named: HashMap<_, Vec<_>> = HashMap::default();
    for function in built_in().chain(super::functions::functions()) {
        named.entry(function.name).or_default().push(function);
    }
    named
});

/// The overloads of a name, in the order in which they were declared.
pub(crate) fn overloads(name: &str) -> &'static [SqlFunction] {
    FUNCTIONS.get(name).map_or_default(Vec::as_slice)
}

/// The functions that are called by name.
pub(super) fn all() -> impl Iterator<Item = &'static SqlFunction> {
    let is_name = |name: &str| name.chars().all(|each| each.is_alphanumeric() || matches!(each, '_' | '.'));
    let mut all: Vec<_> = FUNCTIONS.values().flatten().filter(|function| is_name(function.name)).collect();
    all.sort_by_key(|function| function.name);
    all.into_iter()
}
