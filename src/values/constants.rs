//! The constants of `dbms_aq` and `dbms_aqadm`, which calls, queries and blocks all know.

use crate::Value;

/// The constants that one option takes, by name.
pub type Constants = &'static [(&'static str, i32)];

pub const IMMEDIATE: i32 = 0;
pub const ON_COMMIT: i32 = 1;
pub const BROWSE: i32 = 1;
pub const LOCKED: i32 = 2;
pub const REMOVE: i32 = 3;
pub const REMOVE_NODATA: i32 = 4;
pub const FIRST_MESSAGE: i32 = 1;
pub const NEXT_TRANSACTION: i32 = 2;
pub const NEXT_MESSAGE: i32 = 3;
pub const FOREVER: i32 = -1;
pub const NEVER: i32 = -1;
pub const INFINITE: i32 = -1;
pub const PERSISTENT: i32 = 1;
pub const NONE: i32 = 0;
pub const NORMAL_QUEUE: i32 = 0;
pub const EXCEPTION_QUEUE: i32 = 1;
pub const JMS_TYPE: &str = "JMS";

pub const VISIBILITIES: Constants = &[("IMMEDIATE", IMMEDIATE), ("ON_COMMIT", ON_COMMIT)];
pub const DEQUEUE_MODES: Constants =
    &[("BROWSE", BROWSE), ("LOCKED", LOCKED), ("REMOVE", REMOVE), ("REMOVE_NODATA", REMOVE_NODATA)];
pub const NAVIGATIONS: Constants =
    &[("FIRST_MESSAGE", FIRST_MESSAGE), ("NEXT_TRANSACTION", NEXT_TRANSACTION), ("NEXT_MESSAGE", NEXT_MESSAGE)];
pub const WAITS: Constants = &[("FOREVER", FOREVER), ("NO_WAIT", 0)];
pub const DELAYS: Constants = &[("NO_DELAY", 0)];
pub const EXPIRATIONS: Constants = &[("NEVER", NEVER)];
pub const STATES: Constants = &[("READY", 0), ("WAITING", 1), ("PROCESSED", 2), ("EXPIRED", 3)];
pub const DELIVERY_MODES: Constants = &[("PERSISTENT", PERSISTENT), ("BUFFERED", 2), ("PERSISTENT_OR_BUFFERED", 3)];
const NAMESPACES: Constants = &[("NAMESPACE_AQ", 1)];
pub const UNLIMITED: Constants = &[("INFINITE", INFINITE)];
pub const GROUPINGS: Constants = &[("NONE", NONE), ("TRANSACTIONAL", 1)];
pub const QUEUE_TYPES: Constants = &[("NORMAL_QUEUE", NORMAL_QUEUE), ("EXCEPTION_QUEUE", EXCEPTION_QUEUE)];

const PAYLOAD_TYPES: &[(&str, &str)] = &[("JMS_TYPE", JMS_TYPE), ("JSON_TYPE", "JSON")];

const PACKAGES: &[(&str, &[Constants])] = &[
    (
        "dbms_aq",
        &[VISIBILITIES, DEQUEUE_MODES, NAVIGATIONS, WAITS, DELAYS, EXPIRATIONS, STATES, DELIVERY_MODES, NAMESPACES],
    ),
    ("dbms_aqadm", &[UNLIMITED, GROUPINGS, QUEUE_TYPES, DELIVERY_MODES]),
];

/// The value of `package.name`, in any letter case.
pub fn find(package: &str, name: &str) -> Option<Value> {
    let (_, groups) = PACKAGES.iter().find(|(known, _)| known.eq_ignore_ascii_case(package))?;
    let text = || among(PAYLOAD_TYPES, name).filter(|_| package.eq_ignore_ascii_case("dbms_aqadm")).map(Value::from);
    groups.iter().find_map(|group| among(group, name)).map(Value::Int4).or_else(text)
}

/// The value of the constant among `constants` that has this name, in any letter case.
pub fn among<T: Copy>(constants: &[(&str, T)], name: &str) -> Option<T> {
    constants.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| *value)
}
