//! Runs CREATE, ALTER and DROP ROLE. The engine decides who may.

use std::collections::BTreeSet;

use pgaq_storage::RoleOptions;
use pgaq_values::limits::MAX_IDENTIFIER_BYTES;
use pgaq_values::{Error, Kind, Notice, Result};

use super::backend::{Backend, Backends};
use super::transaction::{SqlTransaction, TransactionState};
use crate::blocking::block_in_place_if;
use crate::scram;
use crate::sql::{Password, RoleAttributes, RoleCommand};

/// PostgreSQL's limit.
const MAX_PASSWORD_BYTES: usize = 1024;

/// What a statement on roles needs of its executor.
pub struct RoleEditor<'a> {
    pub transaction: &'a mut SqlTransaction,
    pub backend: &'a Backend,
    /// The sessions of a role end when it is dropped.
    pub backends: &'a Backends,
    pub notices: &'a mut Vec<Notice>,
}

impl RoleEditor<'_> {
    /// Returns the command tag.
    pub async fn run(mut self, command: &RoleCommand) -> Result<&'static str> {
        let tag = match command {
            RoleCommand::Create { .. } => "CREATE ROLE",
            RoleCommand::Alter { .. } => "ALTER ROLE",
            RoleCommand::Drop { .. } => "DROP ROLE",
        };
        if self.backend.settings.lock().modes().read_only {
            return Err(Error::read_only(tag));
        }
        match command {
            RoleCommand::Create { name, change } => {
                check_new_name(name)?;
                let options = self.role_options(change)?;
                self.transaction.work.create_role(name, options).await?;
            }
            RoleCommand::Alter { name, change } => {
                let options = self.role_options(change)?;
                self.transaction.work.alter_role(name.as_ref().unwrap_or(&self.backend.user), options).await?;
            }
            RoleCommand::Drop { names, if_exists } => self.drop_roles(names, *if_exists).await?,
        }
        if self.transaction.state() == TransactionState::Explicit {
            self.notices.push(Notice::new(format!("{tag} has taken effect, and a rollback will not undo it")));
        }
        Ok(tag)
    }

    async fn drop_roles(&mut self, names: &[String], if_exists: bool) -> Result<()> {
        let is_missing = |name: &&String| self.transaction.work.engine().access(name).is_none();
        let (missing, present): (Vec<_>, Vec<_>) = BTreeSet::from_iter(names).into_iter().partition(is_missing);
        // A misspelt name comes first, so that it fails the statement before any role is dropped.
        for name in missing.iter().filter(|_| !if_exists).chain(&present) {
            self.transaction.work.drop_role(name).await?;
            self.backends.end_those_of_dropped_roles();
        }
        let skipped = missing.iter().map(|name| Notice::new(format!("role \"{name}\" does not exist, skipping")));
        self.notices.extend(skipped);
        Ok(())
    }

    fn role_options(&mut self, change: &RoleAttributes) -> Result<RoleOptions> {
        let verifier = match &change.password {
            None => None,
            Some(None) => Some(None),
            Some(Some(Password(password))) => {
                let verifier = block_in_place_if(true, || verifier(password))?;
                if verifier.is_none() {
                    self.notices.push(Notice::new("empty string is not a valid password, clearing password"));
                }
                Some(verifier)
            }
        };
        Ok(RoleOptions { superuser: change.superuser, verifier })
    }
}

fn check_new_name(name: &str) -> Result<()> {
    let lower = name.to_ascii_lowercase();
    if name.len() > MAX_IDENTIFIER_BYTES {
        Err(Error::new(Kind::NameTooLong, format!("a role's name may have {MAX_IDENTIFIER_BYTES} bytes at most")))
    } else if name.contains(char::is_control) {
        Err(Error::new(Kind::InvalidName, "a role's name may not hold control characters"))
    } else if lower == "public" || lower == "none" || lower.starts_with("pg_") {
        Err(Error::new(Kind::ReservedName, format!("role name \"{name}\" is reserved")))
    } else {
        Ok(())
    }
}

/// What is stored for a password, which may be a verifier already, as psql's `\password` sends. None if it is empty.
fn verifier(password: &str) -> Result<Option<String>> {
    let invalid = |message: String| Err(Error::new(Kind::InvalidParameterValue, message));
    let is_md5 = |digits: &str| digits.len() == 32 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    if password.len() > MAX_PASSWORD_BYTES {
        invalid(format!("a password may have {MAX_PASSWORD_BYTES} bytes at most"))
    } else if password.strip_prefix("md5").is_some_and(is_md5) {
        Err(Error::unsupported("MD5 password hashes are not supported", "Give the password, or its SCRAM verifier."))
    } else if !scram::looks_like_verifier(password) {
        (!password.is_empty()).then(|| scram::verifier(password)).transpose()
    } else if scram::secret(password).is_some() {
        Ok((!scram::is_password_of(password, "")).then(|| password.to_owned()))
    } else {
        let (least, most) = scram::ITERATIONS.into_inner();
        invalid(format!("the SCRAM verifier is malformed, or does not have {least} to {most} iterations"))
    }
}
