//! The role that a new store starts with, and the way back in when its password is lost.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use pgaq_query::catalog::BOOTSTRAP_ROLE;
use pgaq_storage::Engine;

use super::{ServeError, open_store};
use crate::scram;

const PASSWORD_FILE: &str = "password";

/// Creates the superuser if there is none. Returns the file that holds its password, if one does.
pub async fn ensure(engine: &Engine, directory: &Path, given: Option<&str>) -> Result<Option<PathBuf>, ServeError> {
    // Another role may have taken the first one's place, which must then stay dropped.
    if !engine.roles().iter().any(|role| role.superuser) {
        return set_password(engine, directory, given).await;
    }
    let verifier = engine.role(BOOTSTRAP_ROLE).and_then(|role| role.verifier.clone());
    let is_current = |password: &str| verifier.as_ref().is_some_and(|kept| scram::is_password_of(kept, password));
    if given.is_some_and(|password| !is_current(password)) {
        tracing::warn!("PGAQ_PASSWORD is ignored: it counts only at the first start, and in \"pgaq reset-password\"");
    }
    let path = directory.join(PASSWORD_FILE);
    Ok(fs::read_to_string(&path).is_ok_and(|kept| is_current(kept.trim_end())).then_some(path))
}

/// Makes `postgres` a superuser of a stopped store, with the given password or else a random one. Returns the file that
/// holds a random one. It needs a multi-thread runtime.
pub async fn reset_password(directory: &Path, given: Option<&str>) -> Result<Option<PathBuf>, ServeError> {
    let mut config = pgaq_storage::Config::new(directory);
    config.tuning.prime_log = false;
    let engine = open_store(config).await?;
    let file = set_password(&engine, directory, given).await?;
    engine.close().await?;
    Ok(file)
}

async fn set_password(engine: &Engine, directory: &Path, given: Option<&str>) -> Result<Option<PathBuf>, ServeError> {
    let (password, file) = match given {
        Some(password) => (password.to_owned(), None),
        None => {
            let (password, path) = (const_hex::encode(rand::random::<[u8; 16]>()), directory.join(PASSWORD_FILE));
            // The file comes first, so that no crash can leave a superuser whose password nobody knows.
            let written = write_secret(directory, &path, &password);
            written.map_err(|source| ServeError::PasswordFile { path: path.clone(), source })?;
            (password, Some(path))
        }
    };
    engine.set_superuser(BOOTSTRAP_ROLE, scram::verifier(&password)?).await?;
    Ok(file)
}

fn write_secret(directory: &Path, path: &Path, secret: &str) -> io::Result<()> {
    // A file that is already there would keep its own permissions.
    if path.symlink_metadata().is_ok() {
        fs::remove_file(path)?;
    }
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    writeln!(file, "{secret}")?;
    file.sync_all()?;
    File::open(directory)?.sync_all()
}
