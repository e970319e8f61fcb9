//! Why a command failed, and what to do about it.

use std::fmt::Display;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use pgaq::ServeError;
use pgaq_storage::Error;

pub type Result<T> = std::result::Result<T, Failure>;

pub struct Failure {
    pub cause: String,
    pub advice: Option<String>,
    /// Whether a flag or variable is at fault, so that trying again is pointless.
    pub is_of_setting: bool,
}

impl Failure {
    pub fn new(cause: impl Display, advice: impl Into<String>) -> Failure {
        Failure { cause: cause.to_string(), advice: Some(advice.into()), is_of_setting: false }
    }

    pub fn of_setting(cause: impl Display, advice: impl Into<String>) -> Failure {
        Failure { is_of_setting: true, ..Failure::new(cause, advice) }
    }

    /// `flag` is the one that chose the address.
    pub fn of_listening(cause: impl Display, error: &io::Error, flag: &str) -> Failure {
        let advice = match error.kind() {
            io::ErrorKind::AddrInUse => format!("Stop the program that uses this port, or choose another with {flag}."),
            io::ErrorKind::PermissionDenied => format!("Choose a port above 1023 with {flag}."),
            _ => format!("Choose an address of this machine with {flag}."),
        };
        Failure::new(cause, advice)
    }

    pub fn of_store(cause: impl Display, error: &Error) -> Failure {
        let advice = match error {
            Error::Locked(_) => Some("Stop that server first, or choose another directory with --data."),
            Error::NewerFormat { .. } => Some("Use the release that wrote this store, or a later one."),
            Error::Damaged(_) => Some(
                "Keep this directory. Copy what can be read of it to a new one with \"pgaq salvage\", \
                 or go back to a backup with \"pgaq restore\".",
            ),
            Error::Unusable { .. } | Error::Io(_) => {
                Some("Give --data a directory that this user can write to, on a disk that has room.")
            }
            Error::Failed(_) => Some(
                "If the cause is the disk, see to that, and otherwise report it as a bug. \
                 Then start the server again. It keeps all that it acknowledged.",
            ),
            _ => None,
        };
        Failure { cause: cause.to_string(), advice: advice.map(Into::into), is_of_setting: false }
    }
}

impl From<ServeError> for Failure {
    fn from(error: ServeError) -> Failure {
        match &error {
            ServeError::Open { source, .. } | ServeError::Store(source) => Failure::of_store(&error, source),
            ServeError::Http { source, .. } => Failure::of_listening(&error, source, "--http (or give --http off)"),
            ServeError::PasswordFile { .. } => Failure::new(error, "Make room for it, or set PGAQ_PASSWORD."),
            ServeError::Listener(_) | ServeError::Other(_) => {
                Failure { cause: error.to_string(), advice: None, is_of_setting: false }
            }
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Failure { cause: error.to_string(), advice: None, is_of_setting: false }
    }
}

/// Root may write to any store, but would leave files in it that its owner cannot read.
pub fn ensure_own_store(data: &Path) -> Result<()> {
    match data.join(pgaq_storage::MARK_FILE).metadata().map(|mark| mark.uid()) {
        Ok(owner) if owner != 0 && rustix::process::geteuid().is_root() => Err(Failure::new(
            format!("the store in {} belongs to user {owner}, who could not read what root wrote", data.display()),
            format!("Run this as that user, such as with: sudo -u '#{owner}' pgaq ..."),
        )),
        _ => Ok(()),
    }
}
