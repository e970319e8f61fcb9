//! The superuser's password, and `pgaq reset-password`.

use std::env::{self, VarError};
use std::io::{self, Write};
use std::path::Path;

use super::failure::{Failure, Result, ensure_own_store};
use super::maintenance::STORE_ADVICE;
use super::serve::runtime;

/// It has no flag, because any user of the machine can read a command line.
pub fn given() -> Result<Option<String>> {
    let unusable =
        |cause| Err(Failure::of_setting(format!("PGAQ_PASSWORD is {cause}"), "Unset it to get a random password."));
    match env::var("PGAQ_PASSWORD") {
        Ok(password) if password.is_empty() => unusable("empty"),
        Ok(password) => Ok(Some(password)),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => unusable("not valid UTF-8"),
    }
}

pub fn reset(data: &Path) -> Result<()> {
    let password = given()?;
    if !pgaq_storage::has_store(data).map_err(|error| Failure::new(error, STORE_ADVICE))? {
        return Err(Failure::new(format!("there is no store in {}", data.display()), STORE_ADVICE));
    }
    ensure_own_store(data)?;
    let file = runtime(1)?.block_on(pgaq::reset_password(data, password.as_deref()))?;
    let place = file.map_or_else(|| "PGAQ_PASSWORD".to_owned(), |file| file.display().to_string());
    Ok(writeln!(io::stdout(), "The superuser postgres now has the password in {place}")?)
}
