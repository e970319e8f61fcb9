//! An exception as handlers name it, and one that has been raised.

use pgaq_values::Error;

use super::exceptions::NO_DATA_FOUND;
use super::syntax::Offset;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exception {
    Numbered(u32),
    /// Known by where it was declared.
    Declared(Offset),
}

/// An exception on its way to a handler, or in one.
#[derive(Clone)]
pub struct Raised {
    pub exception: Exception,
    pub error: Error,
    pub at: Offset,
}

impl Raised {
    /// What SQLCODE gives.
    pub fn code(&self) -> i64 {
        match self.exception {
            Exception::Declared(_) => 1,
            Exception::Numbered(number) if number == NO_DATA_FOUND.number => 100,
            Exception::Numbered(number) => -i64::from(number),
        }
    }

    /// What SQLERRM gives.
    pub fn message(&self) -> String {
        match self.exception {
            Exception::Declared(_) => "User-Defined Exception".to_owned(),
            Exception::Numbered(number) => format!("ORA-{number:05}: {}", self.error.message()),
        }
    }
}
